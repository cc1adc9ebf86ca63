"""The review window."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QComboBox, QGridLayout, QMainWindow, QWidget

from footfall.drivers.errors import InputError, collect_log_records
from footfall.drivers.readers import Hints
from footfall.drivers.readers.walk_discovery import WalkFiles
from footfall.processing.measures.catalogue import MEASURES
from footfall.ui.monitor import theme
from footfall.ui.monitor.event_loop import create_application, run_event_loop
from footfall.ui.monitor.views.table import TextTable
from footfall.ui.monitor.views.widgets import PlainLabel, create_row
from footfall.ui.review.editor import StepEditor, Tool, compute_full_scale_kpa
from footfall.ui.review.session import ReviewEntry, ReviewSession

HEADING_BY_MEASURE = {"stance_s": "Stance, s", "step_length_mm": "Step, mm", "peak_kpa": "Peak, kPa"}


class ReviewWindow(QMainWindow):
    def __init__(
        self, walks: Sequence[WalkFiles], hints: Hints, first_session: ReviewSession | None = None
    ) -> None:
        super().__init__()
        self._walks = walks
        self._hints = hints
        self.editor = StepEditor(
            self, {"Leave out": Tool("Del", ReviewSession.toggle_exclusion, lambda *_: True)}
        )
        self.file_selector = QComboBox()
        self.status_label = PlainLabel(wrap=True)
        self.file_selector.addItems([walk.source for walk in walks])
        self.file_selector.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.table = TextTable(
            ("Step", "Side", "Note", "Walk", "Start, s", *HEADING_BY_MEASURE.values()),
            stretch_column=2,
            width_px=72,
        )
        self._build_layout()
        self.file_selector.currentIndexChanged.connect(self._open_walk)
        self.table.current_row_changed.connect(lambda: self.editor.select_row(self.table.current_row or 0))
        self.editor.edited.connect(self._fill_table)
        self.editor.selection_shown.connect(self._show_selection)
        self.editor.status_changed.connect(self._show_status)
        self.setStyleSheet(theme.load_style_sheet())
        self.resize(1280, 800)
        self._open_walk(0, first_session)

    def _build_layout(self) -> None:
        editor = self.editor
        central_widget = QWidget()
        self.setCentralWidget(central_widget)
        grid = QGridLayout(central_widget)
        grid.addLayout(create_row((self.file_selector, 1), *editor.buttons.values()), 0, 0, 1, 4)
        grid.addWidget(editor.plate_view, 1, 0, 1, 2)
        grid.addWidget(editor.foot_view, 1, 2, 2, 1)
        grid.addWidget(editor.colour_bar, 1, 3)
        grid.addWidget(self.table, 2, 0)
        grid.addWidget(editor.player, 2, 1)
        grid.addWidget(self.status_label, 3, 0, 1, 4)
        for column, stretch in enumerate((6, 4, 3)):
            grid.setColumnStretch(column, stretch)
        grid.setRowStretch(1, 3)
        grid.setRowStretch(2, 2)

    def _open_walk(self, index: int, session: ReviewSession | None = None) -> None:
        self.setWindowTitle(f"{Path(self._walks[index].source).name} · footfall review")
        with collect_log_records() as records:
            try:
                self.editor.session = session or ReviewSession(self._walks[index], self._hints)
                error_messages = []
            except (InputError, OSError) as error:
                self.editor.session = None
                error_messages = [str(error)]
        self.editor.full_scale_kpa = compute_full_scale_kpa(self.editor.entries)
        self._fill_table()
        self.editor.select_row(0)
        if messages := error_messages + [record.getMessage() for record in records]:
            self._show_status(" ".join(messages), theme.AMBER)

    def _fill_table(self) -> None:
        rows = [_format_row(number, entry) for number, entry in enumerate(self.editor.entries, 1)]
        self.table.set_rows(rows, 0)
        self.table.setFocus()

    def _show_selection(self) -> None:
        with QSignalBlocker(self.table):
            self.table.setCurrentIndex(self.table.model().index(self.editor.row, 0))
        if entry := self.editor.selected_entry:
            self.editor.buttons["Leave out"].setText("Leave out" if entry.stance else "Restore")

    def _show_status(self, text: str, colour: str) -> None:
        if not text and (session := self.editor.session):
            summary = f"Corrections saved beside the file: {len(session.corrections)}."
            text, colour = f"{summary} Drag a border on the foot to move it.", theme.MUTED
        self.status_label.setText(text)
        self.status_label.setStyleSheet(f"color: {colour}")


def show_window(walks: Sequence[WalkFiles], hints: Hints, first_session: ReviewSession | None) -> int:
    create_application()
    return run_event_loop(ReviewWindow(walks, hints, first_session))


def _format_row(number: int, entry: ReviewEntry) -> list[str]:
    step = entry.step
    stance = entry.stance
    notes = [stance.exclusion_reason, stance.partial_contact_label] if stance else ["left out"]
    notes.append("set" if step.pinned or step.borders else "")
    values = [
        MEASURES[name].format_value(stance.values.get(name) if stance else None)
        for name in HEADING_BY_MEASURE
    ]
    start = f"{step.start_s:.2f}" if step.timed else ""
    return [
        str(number),
        step.side or "?",
        ", ".join(filter(None, notes)),
        str(step.walk or ""),
        start,
        *values,
    ]
