"""The timeline of a replayed file, with its walks, steps, faults and time ticks. A click or a drag seeks."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import override

from PySide6.QtCore import QElapsedTimer, QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPixmap, QResizeEvent
from PySide6.QtWidgets import QToolTip, QWidget

from footfall.daemon.definitions.messages import Timeline, TimelineMarker
from footfall.ui.monitor import status_text, theme
from footfall.ui.monitor.views.widgets import ALIGN_CENTRE, ALIGN_LEFT, draw_elided_text, format_tooltip
from footfall.ui.phrases import to_sentence_case

_MARGIN_PX = 18
_TOOLTIP_RADIUS_PX = 5
_SEEK_INTERVAL_MS = 100
_ROW_HEIGHT_PX = 14
"""The layout has two rows of walk labels above the step marks, and one row of tick labels below them."""
_AXIS_Y_PX = 3 * _ROW_HEIGHT_PX + 1
_MIN_TICK_SPACING_PX = 80
_MAX_LABEL_WIDTH_PX = 140
_TICK_INTERVALS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 86_400)
_COLOUR_BY_WALK_KIND = {"alert": theme.RED, "named": theme.TEXT, "unknown": theme.AMBER}
"""Colour of each kind of walk mark, in descending order of priority for label space."""

_Label = tuple[float, str, str]
"""(time_s, text, colour)"""


class TimelineView(QWidget):
    """Left steps are drawn above the axis and right steps below it. A fault is a triangle."""

    seek_requested = Signal(float)

    def __init__(self) -> None:
        super().__init__()
        self.timeline = Timeline()
        self._position_s = self._requested_s = 0.0
        self._background: QPixmap | None = None
        self._is_dragging = False
        self._seek_timer = QElapsedTimer()
        self.setFixedHeight(_AXIS_Y_PX + 2 * _ROW_HEIGHT_PX + 1)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def show_timeline(self, timeline: Timeline) -> None:
        if timeline != self.timeline:
            self.timeline = timeline
            self._background = None
            self.update()

    def show_position(self, position_s: float) -> None:
        if not self._is_dragging:
            self._move_cursor(position_s)

    def map_time_to_px(self, time_s: float) -> float:
        fraction = min(max(time_s / max(self.timeline.duration_s, 1e-9), 0), 1)
        return _MARGIN_PX + fraction * (self.width() - 2 * _MARGIN_PX)

    def iter_walk_labels(self) -> Iterator[_Label]:
        """Yield one label for each walk. An alert replaces the label of the walk at the same time."""
        alert_times_s = {mark.time_s for mark in self.timeline.marks if mark.kind == "alert"}
        for kind, colour in _COLOUR_BY_WALK_KIND.items():
            for mark in self.timeline.marks:
                if mark.kind == kind and (kind == "alert" or mark.time_s not in alert_times_s):
                    yield mark.time_s, _format_mark(mark), colour

    def iter_tick_labels(self) -> Iterator[_Label]:
        """Yield the tick labels: wall-clock times for a recording, elapsed times for any other file."""
        runs = self.timeline.runs
        duration_s = self.timeline.duration_s
        min_interval_s = duration_s * _MIN_TICK_SPACING_PX / self.width()
        interval_s = next(
            (option_s for option_s in _TICK_INTERVALS_S if option_s >= min_interval_s), min_interval_s
        )
        if interval_s < 60:
            time_format = "%H:%M:%S"
        elif duration_s < 86_400:
            time_format = "%H:%M"
        else:
            time_format = "%d %b %H:%M"
        ends_s = [*(start_s for start_s, _ in runs[1:]), duration_s]
        for (start_s, unix_s), end_s in zip(runs or [(0.0, 0.0)], ends_s, strict=True):
            first_index = math.ceil(unix_s / interval_s)
            last_index = int((unix_s + end_s - start_s) / interval_s)
            for tick_index in range(first_index, last_index + 1):
                tick_s = tick_index * interval_s
                text = (
                    datetime.fromtimestamp(tick_s).strftime(time_format)
                    if runs
                    else status_text.format_duration(tick_s)[:-3]
                )
                yield start_s + tick_s - unix_s, text, theme.MUTED

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._is_dragging = True
        self._move_cursor_to_mouse(event)
        self._request_seek()

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._is_dragging:
            self._move_cursor_to_mouse(event)
            if self._seek_timer.hasExpired(_SEEK_INTERVAL_MS):
                self._request_seek()

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._is_dragging = False
        if self._position_s != self._requested_s:
            self._request_seek()

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._background = None

    @override
    def event(self, event: QEvent) -> bool:
        if not isinstance(event, QHelpEvent):
            return super().event(event)
        nearby_marks = [
            mark
            for mark in self.timeline.marks
            if abs(self.map_time_to_px(mark.time_s) - event.x()) <= _TOOLTIP_RADIUS_PX
        ]
        nearby_marks.sort(key=lambda mark: mark.kind not in ("fault", *_COLOUR_BY_WALK_KIND))
        QToolTip.showText(
            event.globalPos(), format_tooltip("\n".join(map(self._describe_mark, nearby_marks[:8]))), self
        )
        return True

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        if self._background is None or self._background.devicePixelRatio() != self.devicePixelRatio():
            self._background = self._render_background()
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._background)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(theme.TEXT))
            x_px = self.map_time_to_px(self._position_s)
            painter.drawRect(QRectF(x_px - 1, _AXIS_Y_PX - _ROW_HEIGHT_PX, 2, 2 * _ROW_HEIGHT_PX))
            painter.drawEllipse(QPointF(x_px, _AXIS_Y_PX), 6, 6)

    def _move_cursor(self, position_s: float) -> None:
        if position_s != self._position_s:
            for time_s in (self._position_s, position_s):
                self.update(int(self.map_time_to_px(time_s)) - 8, 0, 17, self.height())
        self._position_s = position_s

    def _move_cursor_to_mouse(self, event: QMouseEvent) -> None:
        fraction = (event.position().x() - _MARGIN_PX) / (self.width() - 2 * _MARGIN_PX)
        self._move_cursor(min(max(fraction, 0), 1) * self.timeline.duration_s)

    def _request_seek(self) -> None:
        self._requested_s = self._position_s
        self._seek_timer.start()
        self.seek_requested.emit(self._position_s)

    def _render_background(self) -> QPixmap:
        pixmap = QPixmap(self.size() * self.devicePixelRatio())
        pixmap.setDevicePixelRatio(self.devicePixelRatio())
        pixmap.fill(QColor(theme.CARD))
        marks = self.timeline.marks
        positions = {
            (round(self.map_time_to_px(mark.time_s)), mark.kind)
            for mark in marks
            if mark.kind not in _COLOUR_BY_WALK_KIND
        }
        with QPainter(pixmap) as painter:
            axis_rect = QRectF(_MARGIN_PX, _AXIS_Y_PX - 2, self.width() - 2 * _MARGIN_PX, 4)
            painter.fillRect(axis_rect, QColor(theme.LINE))
            painter.setFont(theme.create_font(11))
            painter.setPen(QColor(theme.MUTED))
            painter.drawText(QRectF(0, _AXIS_Y_PX - _ROW_HEIGHT_PX, 12, _ROW_HEIGHT_PX), ALIGN_CENTRE, "L")
            painter.drawText(QRectF(0, _AXIS_Y_PX, 12, _ROW_HEIGHT_PX), ALIGN_CENTRE, "R")
            self._draw_labels(painter, self.iter_tick_labels(), [_AXIS_Y_PX + _ROW_HEIGHT_PX])
            self._draw_labels(painter, self.iter_walk_labels(), [_ROW_HEIGHT_PX, 0])
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for x_px, kind in sorted(positions, key=lambda position: position[1] == "fault"):
                _draw_mark(painter, QPointF(x_px, _AXIS_Y_PX), kind)
        return pixmap

    def _draw_labels(self, painter: QPainter, labels: Iterator[_Label], tops_px: Sequence[int]) -> None:
        """Draw each label in the first row of `tops_px` with free space.

        Other labels appear only in the tooltip.
        """
        occupied_rects: list[QRectF] = []
        for time_s, text, colour in labels:
            width_px = min(painter.fontMetrics().horizontalAdvance(text) + 10, _MAX_LABEL_WIDTH_PX)
            x_px = self.map_time_to_px(time_s)
            left_px = x_px if x_px + width_px <= self.width() else x_px - width_px
            candidate_rects = (QRectF(left_px, top_px, width_px, _ROW_HEIGHT_PX) for top_px in tops_px)
            free_rects = (rect for rect in candidate_rects if not any(map(rect.intersects, occupied_rects)))
            if rect := next(free_rects, None):
                occupied_rects.append(rect)
                painter.setPen(QColor(colour))
                draw_elided_text(painter, rect.adjusted(5, 0, 0, 0), text, ALIGN_LEFT)
                painter.fillRect(QRectF(x_px, rect.top() + 1, 1, _ROW_HEIGHT_PX - 2), QColor(colour))

    def _describe_mark(self, mark: TimelineMarker) -> str:
        date = self.timeline.to_datetime(mark.time_s)
        time_text = f"{date:%Y-%m-%d %H:%M:%S}" if date else status_text.format_duration(mark.time_s)
        return f"{time_text}  {_format_mark(mark)}"


def _draw_mark(painter: QPainter, point: QPointF, kind: str) -> None:
    if kind == "fault":
        painter.setPen(QColor(theme.CARD))
        painter.setBrush(QColor(theme.RED))
        painter.drawPolygon([point + QPointF(-8, 7), point + QPointF(8, 7), point + QPointF(0, -9)])
        painter.drawText(QRectF(point.x() - 8, point.y() - 6, 16, 14), ALIGN_CENTRE, "!")
        return
    top_px, colour = {"left": (-13, theme.LEFT), "right": (3, theme.RIGHT)}.get(kind, (-5, theme.MUTED))
    painter.fillRect(QRectF(point.x() - 1, point.y() + top_px, 3, 10), QColor(colour))


def _format_mark(mark: TimelineMarker) -> str:
    if mark.kind == "named":
        return mark.text or "No longer enrolled"
    if mark.kind == "alert":
        return f"{theme.StatusTone.ALERT.symbol} Tailgater"
    return to_sentence_case(f"{mark.kind} step" if mark.kind in ("left", "right") else mark.text or mark.kind)
