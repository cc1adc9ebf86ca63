"""A top view of the plate with the steps around the selected one."""

from collections.abc import Sequence
from typing import override

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPolygonF

from footfall.processing.foot_pose.orientation import compute_foot_axes
from footfall.ui.monitor import theme
from footfall.ui.review.ground_canvas import (
    MARGIN_MM,
    SIDE_COLOURS,
    GroundCanvas,
    compute_step_rect,
    create_cosmetic_pen,
    create_polygon,
    draw_cells,
)
from footfall.ui.review.session import ReviewEntry

PLATE_NEIGHBOUR_COUNT = 6
"""Number of steps shown before and after the selected one."""
TREADMILL_NEIGHBOUR_COUNT = 2
"""Fewer steps are shown on a treadmill, where each step extends the viewport."""


class PlateView(GroundCanvas):
    clicked = Signal(int)
    line_drawn = Signal(QLineF)

    def __init__(self) -> None:
        super().__init__()
        self._visible_entries: dict[int, ReviewEntry] = {}
        self._selected_row = 0
        self._plate_rect = QRectF()
        self.is_drawing = False
        """Whether a drag draws a line."""

    def show_steps(self, entries: Sequence[ReviewEntry], selected_row: int) -> None:
        neighbour_count = (
            PLATE_NEIGHBOUR_COUNT if entries and entries[0].step.plate_mm else TREADMILL_NEIGHBOUR_COUNT
        )
        visible_rows = range(
            max(selected_row - neighbour_count, 0), min(selected_row + neighbour_count + 1, len(entries))
        )
        self._visible_entries = {row: entries[row] for row in visible_rows}
        self._selected_row = selected_row
        self._plate_rect = QRectF()
        for step in (entry.step for entry in self._visible_entries.values()):
            corner = QPointF(*step.pitch_mm[::-1]) / -2
            self._plate_rect |= (
                QRectF(corner.x(), corner.y(), *step.plate_mm) if step.plate_mm else compute_step_rect(step)
            )
        self.set_viewport(
            QPolygonF(self._plate_rect),
            90 * (self._plate_rect.height() > self._plate_rect.width()),
            MARGIN_MM,
        )
        self.update()

    @override
    def paintEvent(self, _: object) -> None:
        with self.create_painter() as painter:
            painter.fillRect(self._plate_rect, QColor(theme.PLATE))
            for row in sorted(self._visible_entries, key=lambda row: row == self._selected_row):
                self._draw_step(painter, row)
            if self.drag_line is not None:
                painter.setPen(create_cosmetic_pen(theme.TEXT, 2))
                painter.drawLine(self.drag_line)

    def _draw_step(self, painter: QPainter, row: int) -> None:
        step = self._visible_entries[row].step
        is_included = self._visible_entries[row].stance is not None
        step_rect = compute_step_rect(step)
        painter.save()
        painter.setOpacity(1 if is_included else 0.3)
        draw_cells(painter, step, step.peak_kpa, self.full_scale_kpa)
        painter.setPen(create_cosmetic_pen(SIDE_COLOURS[step.side], 2))
        if row == self._selected_row:
            painter.drawRoundedRect(step_rect.adjusted(-8, -8, 8, 8), 10, 10)
        arrow_mm = (
            np.array([(-50, 0), (50, 0), (30, -12), (50, 0), (30, 12)])
            @ compute_foot_axes(step.heading_rad).T
        )
        painter.setPen(create_cosmetic_pen(theme.TEXT, 1.5))
        painter.drawPolyline(create_polygon(arrow_mm).translated(step_rect.center()))
        label_rect = painter.transform().mapRect(step_rect.adjusted(-8, -8, 8, 8))
        painter.resetTransform()
        painter.setPen(QColor(SIDE_COLOURS[step.side]))
        painter.setFont(theme.create_font(14, bold=True))
        label_y_px = (
            label_rect.bottom() + 15 if label_rect.center().y() > self.height() / 2 else label_rect.top() - 4
        )
        painter.drawText(QPointF(label_rect.left(), label_y_px), f"{row + 1} {(step.side or '?')[0].upper()}")
        painter.restore()

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = self.map_to_ground(event)
        if self.is_drawing:
            self.drag_line = QLineF(point, point)
            return
        distance_mm_by_row = {}
        for row, entry in self._visible_entries.items():
            step_rect = compute_step_rect(entry.step)
            if step_rect.contains(point):
                distance_mm_by_row[row] = QLineF(step_rect.center(), point).length()
        if distance_mm_by_row:
            self.clicked.emit(min(distance_mm_by_row, key=distance_mm_by_row.__getitem__))

    @override
    def mouseReleaseEvent(self, _: QMouseEvent) -> None:
        line = self.drag_line
        self.drag_line = None
        self.update()
        if line is not None and line.length() > MARGIN_MM:
            self.line_drawn.emit(line)
