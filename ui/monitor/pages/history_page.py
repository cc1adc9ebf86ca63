"""The History page: inspect a past walk, save its report, or assign it to a person."""

from collections.abc import Callable
from datetime import date
from pathlib import Path

from PySide6.QtWidgets import QWidget

from footfall.ui.monitor import dialogs, status_text
from footfall.ui.monitor.state.gallery_model import GalleryModel
from footfall.ui.monitor.state.history import MAX_ENTRY_COUNT, HistoryEntry, WalkHistory
from footfall.ui.monitor.views.banner import Banner
from footfall.ui.monitor.views.footprints_view import FootprintsView
from footfall.ui.monitor.views.force_view import ForceView, format_side_letter
from footfall.ui.monitor.views.ground_view import GroundView
from footfall.ui.monitor.views.measures_view import MeasuresView
from footfall.ui.monitor.views.table import TextTable
from footfall.ui.monitor.views.widgets import (
    Card,
    PlainLabel,
    create_button,
    create_column,
    create_panel,
    create_row,
    create_stack,
)

_MAX_DRAWN_STEP_COUNT = 4
"""More steps would be too small to read. The measures and the report use all steps."""


class HistoryPage(QWidget):
    def __init__(
        self,
        history: WalkHistory,
        gallery: GalleryModel,
        *,
        on_save: Callable[[HistoryEntry, Path], object],
        on_add: Callable[[HistoryEntry], object],
        on_undo: Callable[[HistoryEntry], object],
    ) -> None:
        super().__init__()
        self._history = history
        self._gallery = gallery
        self._on_save = on_save
        self._entries: list[HistoryEntry] = []
        self._selected_entry: HistoryEntry | None = None
        """None selects the newest entry."""
        self._drawn_footprints: object = None
        self.table = TextTable(("Time", "Who", "Steps"), stretch_column=1, width_px=48)
        self.table.setColumnWidth(0, 74)
        self.table.current_row_changed.connect(self._on_selection_changed)
        caption = PlainLabel(f"Up to {MAX_ENTRY_COUNT}, until the window closes.", "caption", wrap=True)
        self.list_card = Card("Walks", create_panel(create_column(self.table, caption)))

        self.save_button = create_button(
            "Save report…", self._request_report_path, tooltip="A printable page on this walk"
        )
        self.add_button = create_button(
            "This was…", lambda: on_add(self._lock_selection()), tooltip="Add this walk to an enrolled person"
        )
        self.undo_button = create_button(
            "Undo", lambda: on_undo(self._lock_selection()), tooltip="Remove this walk from that person again"
        )
        self.banner = Banner(
            sidebar=create_column(None, self.add_button, self.undo_button, self.save_button, None)
        )
        self.ground_view = GroundView()
        self.footprints_view = FootprintsView()
        self.force_view = ForceView()
        self.measures_view = MeasuresView()
        self._ground_card = Card("On the ground", self.ground_view)
        plot_layout = create_column((self._ground_card, 1), (self.footprints_view, 1), (self.force_view, 1))
        detail_panel = create_panel(
            create_column((self.banner, 19), (create_row((plot_layout, 52), (self.measures_view, 48)), 81))
        )
        placeholder = Card("Walk", QWidget())
        placeholder.show_placeholder(
            "Nothing to show yet", "Click a walk to see its images, curves and measures."
        )
        self._stack = create_stack(placeholder, detail_panel)
        self.setLayout(create_row((self.list_card, 23), (self._stack, 77)))

    @property
    def current_entry(self) -> HistoryEntry:
        return self._selected_entry or next(iter(self._entries), HistoryEntry())

    def show_measures(self, is_visible: bool) -> None:
        """Show or hide everything clinical. It is health data, which a door's operator has no use for."""
        for widget in (self.measures_view, self.force_view, self.save_button):
            widget.setVisible(is_visible)

    def refresh_page(self) -> None:
        self._entries = self._history.entries[::-1]
        if self._selected_entry not in self._entries:
            self._selected_entry = None
        row_index = self._entries.index(self._selected_entry) if self._selected_entry else 0
        self.table.set_rows([_format_row(entry) for entry in self._entries], row_index)
        if self._entries:
            self.list_card.show_body()
        else:
            self.list_card.show_placeholder("No walks yet", "Each walk is listed here as it happens.")
        self._show_entry()

    def _on_selection_changed(self) -> None:
        if (row_index := self.table.current_row) is not None:
            self._selected_entry = self._entries[row_index]
            self._show_entry()

    def _lock_selection(self) -> HistoryEntry:
        """Select the displayed entry, so that a new walk does not replace it while a dialog is open."""
        self._selected_entry = self.current_entry
        return self._selected_entry

    def _show_entry(self) -> None:
        self._stack.setCurrentIndex(bool(self._entries))
        entry = self.current_entry
        self.banner.show_text(status_text.describe_entry(entry))
        self.add_button.setEnabled(
            bool(entry.footprints and self._gallery.people and not (entry.is_open or entry.assigned_name))
        )
        self.add_button.setVisible(not entry.assigned_batch_id)
        self.undo_button.setVisible(bool(entry.assigned_batch_id))
        self.footprints_view.show_reference(entry, self._gallery.get_mean_cfpis)
        if entry.footprints is self._drawn_footprints:
            return
        self._drawn_footprints = entry.footprints
        steps = entry.steps[-_MAX_DRAWN_STEP_COUNT:]
        self.save_button.setEnabled(bool(steps))
        if steps:
            self.ground_view.fit_to_steps(steps)
            self.ground_view.show_steps({step: format_side_letter(step) for step in steps})
            self._ground_card.note_label.setText(
                f"the last {len(steps)} steps" if len(steps) < len(entry.steps) else ""
            )
            self._ground_card.show_body()
        else:
            is_camera_only = entry.decision and entry.decision.cycles and not entry.is_open
            self._ground_card.show_placeholder(
                "No steps", "Only the camera saw this walk." if is_camera_only else ""
            )
        self.footprints_view.show_footprints(entry.footprints, rotated=self.ground_view.rotated)
        self.force_view.show_steps(steps)
        self.measures_view.show_steps([] if self.measures_view.isHidden() else entry.steps)

    def _request_report_path(self) -> None:
        walk = self._lock_selection()
        default_name = f"walk-{walk.date:%Y%m%d-%H%M%S}.html"
        dialogs.request_report_path(self, default_name, lambda path: self._on_save(walk, path))


def _format_row(entry: HistoryEntry) -> tuple[str, str, str]:
    text = status_text.describe_entry(entry)
    steps = str(len(entry.footprints)) if entry.decision or entry.stored_walk else ""
    is_earlier_day = entry.stored_walk and entry.date.date() < date.today()
    time_text = f"{entry.date:%d %b}" if is_earlier_day else f"{entry.date:%H:%M:%S}"
    return time_text, f"{text.tone.symbol}  {text.headline}", steps
