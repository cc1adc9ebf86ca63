"""The base class and drawing helpers of the review views. Scene coordinates are ground coordinates in mm."""

from typing import override

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPen, QPolygonF, QTransform
from PySide6.QtWidgets import QWidget

from footfall.drivers.frames import Array
from footfall.processing.steps.step import Step
from footfall.ui.monitor import theme

MARGIN_MM = 30.0
SIDE_COLOURS = {"left": theme.LEFT, "right": theme.RIGHT, None: theme.MUTED}


class GroundCanvas(QWidget):
    """A rotated view of a ground area that tracks a mouse drag as a line."""

    def __init__(self) -> None:
        super().__init__()
        self._area = QRectF(0, 0, 1, 1)
        self._rotation = QTransform()
        self.drag_line: QLineF | None = None
        self.full_scale_kpa = 1.0
        self.setMinimumSize(220, 200)

    def set_viewport(self, points_mm: QPolygonF, rotation_deg: float, margin_mm: float) -> None:
        self._rotation = QTransform().rotate(rotation_deg)
        self._area = (
            self._rotation.map(points_mm)
            .boundingRect()
            .adjusted(-margin_mm, -margin_mm, margin_mm, margin_mm)
        )

    def compute_screen_transform(self) -> QTransform:
        scale = min(self.width() / self._area.width(), self.height() / self._area.height())
        transform = QTransform().translate(self.width() / 2, self.height() / 2).scale(scale, scale)
        return self._rotation * transform.translate(-self._area.center().x(), -self._area.center().y())

    def map_to_ground(self, event: QMouseEvent) -> QPointF:
        return self.compute_screen_transform().inverted()[0].map(event.position())

    def create_painter(self) -> QPainter:
        painter = QPainter(self)
        painter.fillRect(self.rect(), QColor(theme.CARD))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setTransform(self.compute_screen_transform())
        return painter

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.drag_line is not None:
            self.drag_line.setP2(self.map_to_ground(event))
            self.update()


def compute_step_rect(step: Step) -> QRectF:
    cell_mm = np.array(step.pitch_mm[::-1])
    return QRectF(*(step.origin_mm - cell_mm / 2), *(cell_mm * step.peak_kpa.shape[::-1]))


def draw_cells(painter: QPainter, step: Step, pressure_kpa: Array, full_scale_kpa: float) -> None:
    pixels = np.ascontiguousarray(
        theme.PRESSURE_COLOURS[theme.compute_colour_indices(pressure_kpa, full_scale_kpa)], np.uint8
    )
    painter.drawImage(
        compute_step_rect(step),
        QImage(pixels.data, pressure_kpa.shape[1], pressure_kpa.shape[0], QImage.Format.Format_RGBA8888),
    )


def create_polygon(points_mm: Array) -> QPolygonF:
    return QPolygonF([QPointF(x, y) for x, y in points_mm.tolist()])


def create_cosmetic_pen(colour: str, width_px: float) -> QPen:
    pen = QPen(QColor(colour), width_px)
    pen.setCosmetic(True)
    return pen
