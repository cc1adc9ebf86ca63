"""The views and tools that correct the steps of one file. A window arranges them, and lists the steps."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QLineF, QObject, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QPushButton, QWidget

from footfall.drivers.errors import InputError
from footfall.processing.corrections import (
    MoveBorderCorrection,
    RegionBorder,
    SplitAlongLineCorrection,
    SplitAtTimeCorrection,
)
from footfall.ui.monitor import theme
from footfall.ui.monitor.views.mat_view import ColourBar
from footfall.ui.monitor.views.widgets import create_button
from footfall.ui.review.foot_view import FootView
from footfall.ui.review.plate_view import PlateView
from footfall.ui.review.session import ReviewEntry, ReviewSession
from footfall.ui.review.stance_player import StancePlayer

type Edit = Callable[[ReviewSession, ReviewEntry], None]

FULL_SCALE_INCREMENT_KPA = 120
"""Each tick of the colour bar is a multiple of 5 kPa if the full scale is a multiple of this."""


class Tool(NamedTuple):
    key: str
    edit: Edit | None
    """None for a tool that needs a gesture on the plate."""
    is_enabled: Callable[[ReviewSession, ReviewEntry], bool] = lambda _, entry: entry.stance is not None


def compute_full_scale_kpa(entries: Iterable[ReviewEntry]) -> float:
    """Return the upper limit of a colour scale that covers `entries`."""
    steps = [entry.step for entry in entries]
    peak_kpa = max((float(step.peak_kpa.max()) for step in steps), default=1.0)
    if not all(step.calibrated for step in steps):
        return peak_kpa
    return math.ceil(peak_kpa / FULL_SCALE_INCREMENT_KPA) * FULL_SCALE_INCREMENT_KPA


class StepEditor(QObject):
    edited = Signal()
    """The session's entries have been rebuilt."""
    selection_shown = Signal()
    status_changed = Signal(str, str)
    """Emits a text, which may be empty, and its colour."""

    def __init__(self, parent: QWidget, leading_tools: Mapping[str, Tool]) -> None:
        """`leading_tools` are the window's own tools by label, which precede the common ones in `buttons`."""
        super().__init__(parent)
        self.session: ReviewSession | None = None
        self.row = 0
        self.full_scale_kpa = 1.0
        """The upper limit of the colour scale. It takes effect at the next selection."""
        self.plate_view = PlateView()
        self.foot_view = FootView()
        self.colour_bar = ColourBar()
        self.player = StancePlayer()
        self._tools = {
            **leading_tools,
            "Left": Tool("L", lambda session, entry: session.set_side(entry, "left")),
            "Right": Tool("R", lambda session, entry: session.set_side(entry, "right")),
            "Turn round": Tool("T", ReviewSession.invert_heading),
            "Split along a line": Tool("S", None),
            "Split at this frame": Tool("F", self._split_at_frame),
            "Join": Tool("J", None),
            "Undo": Tool(
                "Ctrl+Z", lambda session, _: session.undo_edit(), lambda session, _: session.can_undo
            ),
            "Redo": Tool(
                "Ctrl+Shift+Z", lambda session, _: session.redo_edit(), lambda session, _: session.can_redo
            ),
            "Drop the misfits": Tool(
                "", lambda session, _: session.remove_unmatched_corrections(), lambda *_: True
            ),
        }
        self.buttons: dict[str, QPushButton] = {}
        for label, tool in self._tools.items():
            button = create_button(label, partial(self._on_button_clicked, label), tooltip=tool.key)
            button.setParent(parent)
            button.setCheckable(tool.edit is None)
            QShortcut(QKeySequence(tool.key), button).activated.connect(button.click)
            self.buttons[label] = button
        self.plate_view.clicked.connect(self._on_step_clicked)
        self.plate_view.line_drawn.connect(self._split_along)
        self.foot_view.border_moved.connect(self._move_border)
        self.player.frame_changed.connect(self.foot_view.show_frame)
        QShortcut(QKeySequence("Esc"), parent).activated.connect(lambda: self.select_row(self.row))

    @property
    def entries(self) -> list[ReviewEntry]:
        return self.session.entries if self.session else []

    @property
    def selected_entry(self) -> ReviewEntry | None:
        return self.entries[self.row] if self.entries else None

    def select_row(self, row: int) -> None:
        """Show the entry of `session` that is nearest to `row`, and cancel any gesture."""
        self.row = max(min(row, len(self.entries) - 1), 0)
        session, entry = self.session, self.selected_entry
        self.plate_view.is_drawing = False
        self.plate_view.full_scale_kpa = self.foot_view.full_scale_kpa = self.full_scale_kpa
        self.colour_bar.set_scale(
            "counts" if entry and not entry.step.calibrated else "kPa", self.full_scale_kpa
        )
        self.plate_view.show_steps(self.entries, self.row)
        self.foot_view.show_step(entry)
        self.player.show_step(entry.step if entry else None)
        for label, button in self.buttons.items():
            button.setChecked(False)
            button.setEnabled(bool(session and entry and self._tools[label].is_enabled(session, entry)))
        unmatched_count = len(session.unmatched_corrections) if session else 0
        self.buttons["Drop the misfits"].setVisible(unmatched_count > 0)
        message = f"Corrections that fit no step: {unmatched_count}. Was the pitch or rate another?"
        self.status_changed.emit(message if unmatched_count else "", theme.AMBER)
        self.selection_shown.emit()

    def _on_button_clicked(self, label: str) -> None:
        if edit := self._tools[label].edit:
            self._apply_edit(edit)
            return
        is_checked = self.buttons[label].isChecked()
        self.select_row(self.row)
        if is_checked:
            self.buttons[label].setChecked(True)
            self.plate_view.is_drawing = label != "Join"
            instruction = (
                "Drag a line between the two feet" if self.plate_view.is_drawing else "Click the other part"
            )
            self.status_changed.emit(f"{instruction} on the plate. Esc cancels.", theme.ACCENT)

    def _apply_edit(self, edit: Edit) -> None:
        if not (self.session and (entry := self.selected_entry)):
            return
        try:
            edit(self.session, entry)
        except (InputError, OSError) as error:
            self.select_row(self.row)
            self.status_changed.emit(f"Nothing was changed: {error}", theme.AMBER)
            return
        self.edited.emit()
        self.select_row(self.row)

    def _on_step_clicked(self, row: int) -> None:
        if self.buttons["Join"].isChecked():
            self._apply_edit(lambda session, entry: session.join_steps(entry, session.entries[row]))
        else:
            self.select_row(row)

    def _split_along(self, line: QLineF) -> None:
        ends_mm = (round(line.x1(), 1), round(line.y1(), 1)), (round(line.x2(), 1), round(line.y2(), 1))
        self._apply_edit(
            lambda session, entry: session.split_step(
                entry, SplitAlongLineCorrection(entry.step_reference, ends_mm)
            )
        )

    def _split_at_frame(self, session: ReviewSession, entry: ReviewEntry) -> None:
        session.split_step(
            entry,
            SplitAtTimeCorrection(entry.step_reference, round(self.player.time_s or entry.step.start_s, 4)),
        )

    def _move_border(self, border: RegionBorder, position: float) -> None:
        self._apply_edit(
            lambda session, entry: session.add_correction(
                MoveBorderCorrection(entry.step_reference, border, position)
            )
        )
