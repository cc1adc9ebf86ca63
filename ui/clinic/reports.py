"""Saves a report from the window: asks for its path, writes it in the background, and offers to open it."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path

import platformdirs
from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QWidget

from footfall.ui.clinic.store import Patient, Visit
from footfall.ui.monitor.dialogs import request_report_path
from footfall.ui.monitor.state.background_jobs import BackgroundJobs
from footfall.ui.monitor.theme import StatusTone
from footfall.ui.monitor.views.health_view import NotificationBar
from footfall.ui.monitor.views.widgets import create_button
from footfall.ui.report.key_frames import KeyFrame
lazy from footfall.ui.services.gait_report import write_visit_report
lazy from footfall.ui.services.reference_group import ReferenceReader

_MAX_NAME_PART_LENGTH = 50


class ReportSaver:
    def __init__(
        self, parent: QWidget, jobs: BackgroundJobs, notification_bar: NotificationBar, reference: Path | None
    ) -> None:
        """`reference` is the directory of the lab's normal data, if it has one."""
        self._parent = parent
        self._jobs = jobs
        self._notification_bar = notification_bar
        self._reference_directory = reference
        self._offered_job: object = None
        """The job whose report may be offered, or None once another patient or visit is shown."""
        documents_directory = platformdirs.user_documents_path()
        self._directory = documents_directory if documents_directory.is_dir() else Path.home()
        self.saved_path: Path | None = None
        self.open_button = create_button("Open the PDF", self._open_report, tooltip="To read or print it")
        self.open_button.hide()

    @cached_property
    def _reference(self) -> ReferenceReader | None:
        return ReferenceReader(self._reference_directory) if self._reference_directory else None

    def request_report(
        self,
        patient: Patient,
        visits: Sequence[Visit],
        get_key_frames: Callable[[], Sequence[KeyFrame]],
        *,
        top_kpa: float | None = None,
        measure_names: Sequence[str] = (),
    ) -> None:
        def write_report(path: Path) -> None:
            write_visit_report(
                path,
                visits,
                key_frames=get_key_frames(),
                top_kpa=top_kpa,
                reference=self._reference,
                measure_names=measure_names,
            )

        def start_job(path: Path) -> None:
            self._directory = path.parent
            self.clear_report()
            self._offered_job = job = partial(write_report, path)
            self._notification_bar.show_message("Writing the report…", StatusTone.BUSY)
            self._jobs.submit_job(
                job,
                on_success=lambda _: self._show_report(path, job),
                on_error=lambda message: self._notification_bar.show_error(f"No report was saved: {message}"),
            )

        request_report_path(self._parent, str(self._directory / build_file_name(patient, visits)), start_job)

    def clear_report(self) -> None:
        """Stop offering the last report, so that it is not mistaken for that of another patient."""
        self.saved_path = self._offered_job = None
        self.open_button.hide()

    def _show_report(self, path: Path, job: object) -> None:
        if job is self._offered_job:
            self.saved_path = path
            self.open_button.show()
        self._notification_bar.show_message(f"Saved {path}")

    def _open_report(self) -> None:
        if not QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.saved_path))):
            self._notification_bar.show_error(f"No program opened {self.saved_path}. Install a PDF reader.")


def build_file_name(patient: Patient, visits: Sequence[Visit]) -> str:
    """Return a name that is valid on every system: only letters and digits are taken from the patient's."""
    name = "-".join(re.findall(r"\w+", patient.record.name))[:_MAX_NAME_PART_LENGTH]
    record = visits[-1].record
    parts = name, str(record.date), "trend" if len(visits) > 1 else record.condition
    return "-".join(filter(None, parts)) + ".pdf"
