"""The People page: view the mean footprints of an enrolled person, and rename, suspend or forget them."""

from collections.abc import Callable

from PySide6.QtWidgets import QLineEdit, QWidget

from footfall.processing.recognition.enrolment import EnrolmentSummary
from footfall.ui.monitor import dialogs
from footfall.ui.monitor.state.gallery_model import GalleryModel
from footfall.ui.monitor.views.footprints_view import FootprintPair
from footfall.ui.monitor.views.table import TextTable
from footfall.ui.monitor.views.widgets import (
    AutoSizeLabel,
    Card,
    ElidedLabel,
    create_button,
    create_column,
    create_panel,
    create_row,
)
from footfall.ui.phrases import format_count, to_sentence_case


class PeoplePage(QWidget):
    def __init__(self, gallery: GalleryModel, show_message: Callable[[str], object]) -> None:
        super().__init__()
        self._gallery = gallery
        self._show_message = show_message
        self.selected_name: str | None = None
        """The name of the selected person."""
        self.search_field = QLineEdit(placeholderText="Find a name", clearButtonEnabled=True)
        self.search_field.textChanged.connect(lambda: self.refresh_page())
        self.table = TextTable(("Name", "State", "Left steps", "Right steps", "Gait cycles"), width_px=90)
        self.table.current_row_changed.connect(self._on_selection_changed)
        self.list_card = Card("Enrolled people", create_panel(create_column(self.search_field, self.table)))

        self.headline = AutoSizeLabel()
        self.footprint_pair = FootprintPair("Mean registered footprints")
        self.rename_button = create_button("Rename…", self._request_new_name)
        self.suspend_button = create_button(
            "Suspend", self._toggle_suspension, tooltip="Whether the door opens for them"
        )
        self.state_label = ElidedLabel(style_name="muted")
        self.forget_button = create_button("Forget…", self._confirm_forget, style_name="danger")
        body = create_column(
            (self.headline, 1),
            self.state_label,
            (self.footprint_pair, 9),
            create_row(None, self.rename_button, self.suspend_button, self.forget_button),
        )
        self.person_card = Card("Person", create_panel(body))
        self.setLayout(create_row((self.list_card, 1), (self.person_card, 1)))

    def refresh_page(self) -> None:
        people = self._gallery.people
        query = self.search_field.text().strip().casefold()
        names = [name for name in people if query in name.casefold()]
        if self.selected_name not in names:
            self.selected_name = names[0] if names else None
        rows = [self._format_row(people[name]) for name in names]
        self.table.set_rows(rows, names.index(self.selected_name) if self.selected_name else None)
        if self._gallery.error_message:
            self.list_card.show_placeholder(
                "The gallery can't be read", to_sentence_case(self._gallery.error_message)
            )
        elif not people:
            self.list_card.show_placeholder(
                "Nobody is enrolled", "Click Enrol, type a name and walk across the mat."
            )
        else:
            self.list_card.note_label.setText(format_count(len(people), "person", "people"))
            self.list_card.show_body()
        self._show_person()

    def _format_row(self, person: EnrolmentSummary) -> tuple[str, ...]:
        if person.name in self._gallery.suspended_names:
            state = "Suspended"
        else:
            state = "" if person.is_sufficient else "Too few"
        return person.name, state, str(person.left), str(person.right), str(person.cycles)

    def _on_selection_changed(self) -> None:
        if (row_index := self.table.current_row) is not None:
            self.selected_name = self.table.rows[row_index][0]
            self._show_person()

    def _show_person(self) -> None:
        self.headline.setText(self.selected_name or "")
        self.footprint_pair.show_cfpis(
            self._gallery.get_mean_cfpis(self.selected_name) if self.selected_name else {}
        )
        if self.selected_name is None or self._gallery.error_message:
            self.person_card.show_placeholder("No one is chosen", "Choose a person to see their footprints.")
        else:
            has_steps = self._gallery.people[self.selected_name].step_count > 0
            self.footprint_pair.caption_label.setText(
                "Mean registered footprints" if has_steps else "Enrolled by the camera alone"
            )
            is_suspended = self.selected_name in self._gallery.suspended_names
            self.suspend_button.setText("Resume" if is_suspended else "Suspend")
            self.state_label.setText("Suspended: recognised, and never admitted" if is_suspended else "")
            self.person_card.show_body()

    def _toggle_suspension(self) -> None:
        name = self.selected_name or ""
        should_suspend = name not in self._gallery.suspended_names
        message = f"{name} is suspended." if should_suspend else f"{name} is admitted again."
        self._gallery.set_suspended(name, should_suspend, lambda: self._show_message(message))

    def _request_new_name(self) -> None:
        old_name = self.selected_name or ""

        def rename_person(new_name: str) -> None:
            def on_renamed() -> None:
                self.selected_name = new_name
                self._show_message(f"{old_name} is now called {new_name}.")

            self._gallery.rename_person(old_name, new_name, on_renamed)

        text = "The name changes in the gallery, the event log and this window's history."
        dialogs.request_name(self, f"Rename {old_name}", text, "Rename", rename_person, name=old_name)

    def _confirm_forget(self) -> None:
        name = self.selected_name or ""
        text = (
            "Their footsteps and pictures are erased from the gallery, and their name from the event log and "
            "this window's history. This can't be undone. Recordings and saved reports stay as they are."
        )

        def delete_person() -> None:
            self._gallery.delete_person(name, lambda: self._show_message(f"{name} is forgotten."))

        dialogs.request_confirmation(self, f"Forget {name}?", text, "Forget", delete_person)
