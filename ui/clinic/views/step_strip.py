"""The strip of a visit's steps, and the counters of its steps of each foot."""

import math
from collections.abc import Sequence
from typing import override

from PySide6.QtCore import QPointF, QRectF, QSignalBlocker, QSize, QStringListModel, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from footfall.drivers.frames import Side
from footfall.processing.steps.step import Step
from footfall.ui.clinic.visit_session import TARGET_STEP_COUNT, StripItem
from footfall.ui.monitor import theme
from footfall.ui.monitor.views.table import ModelIndex
from footfall.ui.monitor.views.widgets import ALIGN_CENTRE, ALIGN_LEFT, draw_elided_text
from footfall.ui.review.ground_canvas import SIDE_COLOURS, compute_step_rect, draw_cells

TILE_SIZE = QSize(72, 118)
_LABEL_HEIGHT_PX = 18
_VIEWPORT_LENGTH_MM = 310
"""All feet have one scale, at which this length fills a tile."""
_SET_ASIDE_OPACITY = 0.35


def describe_item(item: StripItem) -> tuple[str, str]:
    """Return the title of a tile, and the reason why it is not counted."""
    if item.entry is None:
        return ("Standing", "") if item.trial.review else ("Trial", "unreadable")
    reason = item.stance.exclusion_reason if item.stance else "left out"
    return (item.entry.step.side or "?").capitalize(), {"cut": "truncated"}.get(reason, reason)


class StepStrip(QListView):
    item_selected = Signal(object)
    """Emits the `StripItem` that the user chose."""

    def __init__(self) -> None:
        super().__init__(flow=QListView.Flow.LeftToRight, uniformItemSizes=True)
        self.items: Sequence[StripItem] = ()
        self.full_scale_kpa = 1.0
        self._model = QStringListModel(self)
        self.setModel(self._model)
        self.setItemDelegate(_TileDelegate(self))
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setHorizontalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFixedHeight(TILE_SIZE.height() + 12)
        self.selectionModel().currentRowChanged.connect(
            lambda index: self.item_selected.emit(self.items[index.row()]) if index.isValid() else None
        )

    def show_items(self, items: Sequence[StripItem], full_scale_kpa: float) -> None:
        self.items, self.full_scale_kpa = items, full_scale_kpa
        scroll_offset_px = self.horizontalScrollBar().value()
        with QSignalBlocker(self):
            # The texts are for screen readers; the delegate paints the tiles.
            self._model.setStringList([" ".join(describe_item(item)).strip() for item in items])
        self.doItemsLayout()
        self.horizontalScrollBar().setValue(scroll_offset_px)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.items:
            with QPainter(self.viewport()) as painter:
                painter.setPen(QColor(theme.MUTED))
                text = "The steps appear here after each pass or import."
                draw_elided_text(painter, QRectF(self.viewport().rect()), text, ALIGN_CENTRE)

    def set_current_item(self, item: StripItem) -> None:
        with QSignalBlocker(self):
            self.setCurrentIndex(self._model.index(self.items.index(item)))


class _TileDelegate(QStyledItemDelegate):
    def __init__(self, strip: StepStrip) -> None:
        super().__init__(strip)
        self._strip = strip

    @override
    def sizeHint(self, option: QStyleOptionViewItem, index: ModelIndex) -> QSize:
        return TILE_SIZE

    @override
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        items, row = self._strip.items, index.row()
        item = items[row]
        title, reason = describe_item(item)
        # Tiles of one trial are closer together.
        is_first = row == 0 or items[row - 1].trial is not item.trial
        tile = QRectF(option.rect).adjusted(7 if is_first else 1, 1, -1, -1)
        is_selected = option.state & QStyle.StateFlag.State_Selected
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(theme.TEXT), 2) if is_selected else Qt.PenStyle.NoPen)
        painter.setBrush(QColor(theme.PLATE))
        painter.drawRoundedRect(tile, 6, 6)
        painter.setFont(theme.create_font(12, bold=True))
        painter.setPen(QColor(SIDE_COLOURS[item.entry.step.side] if item.entry else theme.TEXT))
        label_rect = QRectF(tile.left(), tile.top() + 2, tile.width(), _LABEL_HEIGHT_PX)
        draw_elided_text(painter, label_rect, title, ALIGN_CENTRE)
        painter.setFont(theme.create_font(11))
        painter.setPen(QColor(theme.AMBER if reason else theme.GREEN))
        label_rect.moveBottom(tile.bottom() - 1)
        draw_elided_text(painter, label_rect, reason or "✓", ALIGN_CENTRE)
        painter.setOpacity(_SET_ASIDE_OPACITY if reason else 1)
        steps = [entry.step for entry in ([item.entry] if item.entry else item.trial.entries)]
        if steps:
            self._draw_steps(painter, tile.adjusted(2, _LABEL_HEIGHT_PX + 2, -2, -_LABEL_HEIGHT_PX), steps)
        painter.restore()

    def _draw_steps(self, painter: QPainter, rect: QRectF, steps: Sequence[Step]) -> None:
        """Draw the peak images of `steps` at their relative positions, with the first one's toes up."""
        bounds = QRectF()
        for step in steps:
            bounds |= compute_step_rect(step)
        scale = rect.height() / _VIEWPORT_LENGTH_MM
        if len(steps) > 1:
            scale = min(scale, rect.width() / max(bounds.width(), bounds.height()))
        painter.setClipRect(rect, Qt.ClipOperation.IntersectClip)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.translate(rect.center())
        painter.scale(scale, scale)
        painter.rotate(-math.degrees(steps[0].heading_rad) if len(steps) == 1 else 0)
        painter.translate(-bounds.center())
        for step in steps:
            draw_cells(painter, step, step.peak_kpa, self._strip.full_scale_kpa)


class StepCounter(QWidget):
    """A row of `TARGET_STEP_COUNT` dots that fill as the steps of one foot are counted."""

    _DOT_PITCH_PX = 15
    _TITLE_WIDTH_PX = 46

    def __init__(self, side: Side) -> None:
        super().__init__()
        self._side = side
        self.count = 0
        self.setFixedSize(self._TITLE_WIDTH_PX + TARGET_STEP_COUNT * self._DOT_PITCH_PX + 78, 24)

    def show_count(self, count: int) -> None:
        self.count = count
        self.setAccessibleName(f"{count} of {TARGET_STEP_COUNT} {self._side} steps")
        self.update()

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        colour = QColor(SIDE_COLOURS[self._side])
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(theme.create_font(13, bold=True))
            painter.setPen(QPen(colour, 1.5))
            draw_elided_text(painter, QRectF(self.rect()), self._side.capitalize(), ALIGN_LEFT)
            for index in range(TARGET_STEP_COUNT):
                painter.setBrush(colour if index < self.count else Qt.BrushStyle.NoBrush)
                x_px = self._TITLE_WIDTH_PX + (index + 0.5) * self._DOT_PITCH_PX
                painter.drawEllipse(QPointF(x_px, self.height() / 2), 5, 5)
            is_complete = self.count >= TARGET_STEP_COUNT
            painter.setPen(QColor(theme.GREEN if is_complete else theme.TEXT))
            text_rect = QRectF(self.rect()).adjusted(x_px + self._DOT_PITCH_PX, 0, 0, 0)
            text = f"{self.count} ✓" if is_complete else f"{self.count} of {TARGET_STEP_COUNT}"
            draw_elided_text(painter, text_rect, text, ALIGN_LEFT)
