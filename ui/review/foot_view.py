"""A view of one step with draggable region borders."""

import math
from typing import override

import numpy as np
from PySide6.QtCore import QLineF, QPointF, Qt, Signal
from PySide6.QtGui import QMouseEvent

from footfall.processing.corrections import RegionBorder
from footfall.processing.measures.gait_line import compute_gait_line_mm
from footfall.processing.measures.regions import FootRegions
from footfall.processing.steps.step import Step
from footfall.ui.monitor import theme
from footfall.ui.review.ground_canvas import (
    MARGIN_MM,
    GroundCanvas,
    create_cosmetic_pen,
    create_polygon,
    draw_cells,
)
from footfall.ui.review.session import ReviewEntry

GRAB_RADIUS_PX = 10


class FootView(GroundCanvas):
    """Shows the peak pressure image, or one frame over it, with the toes pointing up."""

    border_moved = Signal(str, float)

    def __init__(self) -> None:
        super().__init__()
        self._step: Step | None = None
        self._regions: FootRegions | None = None
        self._active_border: RegionBorder | None = None
        self._frame_index: int | None = None
        self.setMouseTracking(True)

    def show_step(self, entry: ReviewEntry | None) -> None:
        self._step = entry.step if entry else None
        self._regions = None
        self._frame_index = None
        if entry:
            step = entry.step
            visible_points_mm = [np.argwhere(step.peak_kpa)[:, ::-1] * step.pitch_mm[::-1] + step.origin_mm]
            if (stance := entry.stance) and stance.side and step.complete:
                self._regions = FootRegions(stance.foot, stance.side)
                visible_points_mm += self._regions.compute_border_lines_mm().values()
            self.set_viewport(
                create_polygon(np.concatenate(visible_points_mm)),
                -math.degrees(step.heading_rad),
                MARGIN_MM / 2,
            )
        self.update()

    def show_frame(self, frame_index: int | None) -> None:
        self._frame_index = frame_index
        self.update()

    @override
    def paintEvent(self, _: object) -> None:
        with self.create_painter() as painter:
            if not (step := self._step):
                return
            painter.setOpacity(1 if self._frame_index is None else 0.15)
            draw_cells(painter, step, step.peak_kpa, self.full_scale_kpa)
            painter.setOpacity(1)
            painter.setPen(create_cosmetic_pen(theme.GREEN, 2))
            if self._frame_index is not None:
                draw_cells(painter, step, step.pressure_kpa[self._frame_index], self.full_scale_kpa)
                painter.drawEllipse(QPointF(*step.cop_mm[self._frame_index]), 3, 3)
            painter.drawPolyline(create_polygon(compute_gait_line_mm(step)))
            if self._regions:
                for border, line_mm in self._regions.compute_border_lines_mm().items():
                    colour, width_px = (theme.ACCENT, 3) if border == self._active_border else (theme.TEXT, 1)
                    painter.setPen(create_cosmetic_pen(colour, width_px))
                    painter.drawPolyline(create_polygon(line_mm))

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._active_border = self._find_border(event)
        self.drag_line = (
            QLineF(self.map_to_ground(event), self.map_to_ground(event)) if self._active_border else None
        )

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.drag_line is not None and self._active_border and self._regions:
            point = self.map_to_ground(event)
            self.drag_line.setP2(point)
            self._regions.borders[self._active_border] = self._regions.compute_border_value(
                self._active_border, np.array(point.toTuple())
            )
        else:
            self._active_border = self._find_border(event)
            self.setCursor(
                Qt.CursorShape.OpenHandCursor if self._active_border else Qt.CursorShape.ArrowCursor
            )
        self.update()

    @override
    def mouseReleaseEvent(self, _: QMouseEvent) -> None:
        drag = self.drag_line
        self.drag_line = None
        if drag is not None and drag.length() and self._active_border and self._regions:
            self.border_moved.emit(self._active_border, round(self._regions.borders[self._active_border], 3))

    def _find_border(self, event: QMouseEvent) -> RegionBorder | None:
        if not self._regions:
            return None
        point_mm = self.map_to_ground(event).toTuple()
        px_per_mm = math.sqrt(self.compute_screen_transform().determinant())
        distances_px = {}
        for border, line_mm in self._regions.compute_border_lines_mm().items():
            samples_mm = np.linspace(line_mm[:-1], line_mm[1:], 100)
            distances_px[border] = px_per_mm * np.hypot(*(samples_mm - point_mm).T).min()
        nearest = min(distances_px, key=distances_px.__getitem__)
        return nearest if distances_px[nearest] <= GRAB_RADIUS_PX else None
