"""The first page: the list of patients, and the selected patient's card with their visits."""

import datetime
from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QLineEdit, QWidget

from footfall.drivers.errors import InputError
from footfall.ui.clinic import dialogs
from footfall.ui.clinic.reports import ReportSaver
from footfall.ui.clinic.store import Patient, PatientRecord, PatientStore, Visit, VisitRecord, filter_patients
from footfall.ui.clinic.visit_session import load_key_frames
from footfall.ui.monitor import theme
from footfall.ui.monitor.dialogs import request_confirmation
from footfall.ui.monitor.state.background_jobs import BackgroundJobs
from footfall.ui.monitor.views.table import TextTable
from footfall.ui.monitor.views.widgets import (
    Card,
    ElidedLabel,
    create_button,
    create_column,
    create_panel,
    create_row,
)


def describe_patient(record: PatientRecord) -> list[str]:
    born = f"born {record.birth_date}" if record.birth_date else ""
    return list(filter(None, [born, record.record_number]))


class PatientsPage(QWidget):
    def __init__(
        self,
        store: PatientStore,
        jobs: BackgroundJobs,
        reports: ReportSaver,
        *,
        on_open_visit: Callable[[Patient, Visit], object],
        on_error: Callable[[str], object],
    ) -> None:
        super().__init__()
        self._store = store
        self._jobs = jobs
        self._reports = reports
        self._on_open_visit = on_open_visit
        self._on_error = on_error
        self._patients: list[Patient] = []
        self._matches: list[Patient] = []
        self._visits: list[Visit] = []
        """Newest first."""
        self.search_field = QLineEdit(placeholderText="Find by name, date of birth or record number")
        self.search_field.setClearButtonEnabled(True)
        self.patient_table = TextTable(("Name", "Born", "Record"), width_px=96)
        self.visit_table = TextTable(("Date", "Condition", "Notes", "Trials"), stretch_column=2, width_px=100)
        self.new_patient_button = create_button("New patient…", self._request_new_patient, tooltip="Ctrl+N")
        self.new_visit_button = create_button("New visit…", self._request_new_visit, style_name="primary")
        self.open_button = create_button("Open the visit", self._open_visit)
        self.trend_button = create_button(
            "Trend report…", self._request_trend, tooltip="Change over the visits"
        )
        self.edit_button = create_button("Edit…", self._request_edit)
        self.delete_visit_button = create_button(
            "Delete the visit…", self._request_visit_deletion, style_name="danger"
        )
        self.delete_button = create_button("Delete the patient…", self._request_deletion, style_name="danger")
        self._name_label = ElidedLabel(style_name="heading")
        self._details_label = ElidedLabel(style_name="muted")
        self._notes_label = ElidedLabel()
        self._build_layout()
        self.search_field.textChanged.connect(self._on_query_changed)
        self.search_field.returnPressed.connect(self.patient_table.setFocus)
        self.patient_table.current_row_changed.connect(self.show_patient)
        self.visit_table.activated.connect(self._open_visit)
        QShortcut(QKeySequence("Ctrl+N"), self, self._request_new_patient)
        QShortcut(QKeySequence("Ctrl+F"), self, self.search_field.setFocus)
        self.load_patients()

    @property
    def patient(self) -> Patient | None:
        row = self.patient_table.current_row
        return None if row is None else self._matches[row]

    def load_patients(self, selection: Patient | None = None) -> None:
        try:
            self._patients = self._store.list_patients()
        except InputError as error:
            self._on_error(str(error))
        if messages := self._store.error_messages:
            self._on_error(f"Patients who can't be listed: {len(messages)}. {messages[0]}")
        if selection:
            self.search_field.clear()
        self._show_matches(selection)

    def show_patient(self) -> None:
        """Read the selected patient's visits, and show the card."""
        self._reports.clear_report()
        if not (patient := self.patient):
            self._visits = []
            self._patient_card.show_placeholder(
                "No patient is selected", "Find a patient in the list, or add one."
            )
            return
        self._name_label.setText(patient.record.name)
        self._details_label.setText(theme.ITEM_SEPARATOR.join(describe_patient(patient.record)))
        self._notes_label.setText(" ".join(patient.record.notes.split()))
        error_messages: list[str] = []
        self._visits = patient.list_visits(error_messages)[::-1]
        if error_messages:
            self._on_error(f"Visits that can't be listed: {len(error_messages)}. {error_messages[0]}")
        self.visit_table.set_rows([_format_visit_row(visit) for visit in self._visits], 0)
        for button in (self.open_button, self.delete_visit_button):
            button.setEnabled(bool(self._visits))
        self.trend_button.setEnabled(len(self._list_recorded_visits()) > 1)
        self._patient_card.show_body()
        self._patient_card.note_label.setText(str(patient.directory))

    def _build_layout(self) -> None:
        search_row = create_row((self.search_field, 1), self.new_patient_button)
        self._list_card = Card("Patients", create_panel(create_column(search_row, (self.patient_table, 1))))
        labels = create_column(self._name_label, self._details_label, self._notes_label, spacing_px=4)
        card_layout = create_column(
            create_row((labels, 1), self.edit_button, self.delete_button),
            create_row(
                self.new_visit_button, self.open_button, self.trend_button, None, self.delete_visit_button
            ),
            (self.visit_table, 1),
            spacing_px=14,
        )
        self._patient_card = Card("Patient's card", create_panel(card_layout))
        self.setLayout(create_row((self._list_card, 2), (self._patient_card, 3)))

    def _on_query_changed(self) -> None:
        if self._store.is_list_outdated:
            self.load_patients()
        else:
            self._show_matches()

    def _show_matches(self, selection: Patient | None = None) -> None:
        """Without a query or `selection`, no card is shown: a patient may be looking at the screen."""
        query = self.search_field.text()
        self._matches = filter_patients(self._patients, query)
        records = [patient.record for patient in self._matches]
        rows = [(record.name, str(record.birth_date or ""), record.record_number) for record in records]
        row = self._matches.index(selection) if selection in self._matches else 0 if query.strip() else None
        self.patient_table.set_rows(rows, row)
        self.patient_table.scrollTo(self.patient_table.currentIndex())
        total = f"{len(self._patients):,}"
        self._list_card.note_label.setText(f"{len(rows):,} of {total}" if query else total)
        self.show_patient()

    def _list_recorded_visits(self) -> list[Visit]:
        return [visit for visit in reversed(self._visits) if visit.list_trials()]

    def _request_new_patient(self) -> None:
        def add_patient(record: PatientRecord) -> None:
            self._check_distinct(record)
            self.load_patients(self._store.add_patient(record))
            self.new_visit_button.setFocus()

        name = "" if self._matches else self.search_field.text().strip()
        dialogs.request_patient(self, PatientRecord(name), add_patient, is_new=True)

    def _request_edit(self) -> None:
        if not (patient := self.patient):
            return

        def update_patient(record: PatientRecord) -> None:
            self._check_distinct(record, patient)
            patient.update_record(record)
            self.load_patients(patient)

        dialogs.request_patient(self, patient.record, update_patient, is_new=False)

    def _check_distinct(self, record: PatientRecord, edited_patient: Patient | None = None) -> None:
        def get_identity(record: PatientRecord) -> object:
            return record.name.casefold().split(), record.birth_date, record.record_number.strip()

        # Another window may have added the patient since the list was read.
        self._patients = self._store.list_patients()
        edited_directory = edited_patient and edited_patient.directory
        others = (patient.record for patient in self._patients if patient.directory != edited_directory)
        if get_identity(record) in map(get_identity, others):
            raise InputError(
                "this patient is already listed. For a namesake, add a date of birth or a record number."
            )

    def _request_deletion(self) -> None:
        if patient := self.patient:
            text = (
                f"This deletes the record with all its visits ({len(self._visits)}), trials and video. "
                "It can't be undone. Reports that were saved elsewhere, and backups, remain."
            )
            heading = f"Delete {patient.record.name}?"
            self._confirm_deletion(
                heading, text, lambda: self._store.delete_patient(patient), self.load_patients
            )

    def _request_visit_deletion(self) -> None:
        if (patient := self.patient) and (row := self.visit_table.current_row) is not None:
            visit = self._visits[row]
            heading = f"Delete the {visit.record.condition} visit of {visit.record.date}?"
            text = "This deletes its trials and video. It can't be undone."
            self._confirm_deletion(heading, text, lambda: patient.delete_visit(visit), self.show_patient)

    def _confirm_deletion(
        self, heading: str, text: str, delete: Callable[[], None], on_success: Callable[[], None]
    ) -> None:
        request_confirmation(
            self,
            heading,
            text,
            "Delete",
            lambda: self._jobs.submit_job(delete, on_success=lambda _: on_success(), on_error=self._on_error),
        )

    def _request_new_visit(self) -> None:
        if patient := self.patient:
            dialogs.request_visit(
                self,
                VisitRecord(datetime.date.today()),
                lambda record: self._on_open_visit(patient, patient.add_visit(record)),
                is_new=True,
            )

    def _open_visit(self) -> None:
        if (patient := self.patient) and (row := self.visit_table.current_row) is not None:
            self._on_open_visit(patient, self._visits[row])

    def _request_trend(self) -> None:
        if patient := self.patient:

            def request_report(visits: list[Visit], measure_names: list[str]) -> None:
                get_key_frames = partial(load_key_frames, visits[-1])
                self._reports.request_report(patient, visits, get_key_frames, measure_names=measure_names)

            dialogs.request_trend(self, self._list_recorded_visits(), request_report)


def _format_visit_row(visit: Visit) -> tuple[str, ...]:
    record = visit.record
    notes = " ".join(record.notes.split())
    return str(record.date), record.condition.capitalize(), notes, str(len(visit.list_trials()))
