"""The clinic window."""

import contextlib
import time
from pathlib import Path
from typing import override

from PySide6.QtCore import QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow

from footfall.drivers.camera import CameraSettings
from footfall.drivers.common.device_status import DeviceState
from footfall.drivers.errors import InputError
from footfall.drivers.mat.settings import MatSettings
from footfall.ui.clinic.devices import DeviceChoice, LiveDevices, apply_overrides, write_device_choice
from footfall.ui.clinic.dialogs import request_devices
from footfall.ui.clinic.patients_page import PatientsPage
from footfall.ui.clinic.reports import ReportSaver
from footfall.ui.clinic.store import Patient, PatientStore, TrialKind, Visit
from footfall.ui.clinic.visit_page import VisitPage
from footfall.ui.clinic.visit_session import VisitSession, load_trials
from footfall.ui.monitor import theme
from footfall.ui.monitor.state.background_jobs import BackgroundJobs
from footfall.ui.monitor.theme import StatusTone
from footfall.ui.monitor.views.health_view import NotificationBar
from footfall.ui.monitor.views.widgets import (
    PlainLabel,
    create_button,
    create_column,
    create_panel,
    create_row,
    create_stack,
)

TICK_INTERVAL_MS = 33
_FOOTER_HEIGHT_PX = 38
_DEVICE_TEXTS = {
    DeviceState.OK: (StatusTone.GOOD, "ready"),
    DeviceState.STARTING: (StatusTone.BUSY, "connecting"),
    DeviceState.LOST: (StatusTone.BAD, "not working"),
    DeviceState.OFF: (StatusTone.IDLE, "none"),
}


class ClinicWindow(QMainWindow):
    def __init__(
        self,
        store: PatientStore,
        mat_settings: MatSettings,
        camera_settings: CameraSettings,
        *,
        choice: DeviceChoice | None = None,
        reference: Path | None = None,
    ) -> None:
        """`choice` overrides the settings. `reference` is the directory of the lab's normal data."""
        super().__init__()
        self._configured_settings = mat_settings, camera_settings
        self.devices = LiveDevices()
        self.jobs = BackgroundJobs()
        self._visit_lock = contextlib.ExitStack()
        self.notification_bar = NotificationBar()
        self.reports = ReportSaver(self, self.jobs, self.notification_bar, reference)
        self.visit_page = VisitPage(
            self.devices, self.jobs, self.reports, self.notification_bar, on_close=self._close_visit
        )
        self.patients_page = PatientsPage(
            store,
            self.jobs,
            self.reports,
            on_open_visit=self._open_visit,
            on_error=self.notification_bar.show_error,
        )
        self.devices_button = create_button(
            "Devices…", self._request_devices, tooltip="The mat and the camera"
        )
        self.device_labels = {name: PlainLabel() for name in self.devices.statuses}
        self._fault_messages = dict.fromkeys(self.devices.statuses, "")
        self._pages = create_stack(self.patients_page, self.visit_page)
        self._build_layout()
        try:
            self._open_devices(choice or DeviceChoice())
        except InputError as error:
            self.notification_bar.show_error(f"Choose the devices again: {error}")
        self._timer = QTimer(self, interval=TICK_INTERVAL_MS)
        self._timer.timeout.connect(self._update_window)
        self._timer.start()
        self._update_window()

    @override
    def closeEvent(self, event: QCloseEvent) -> None:
        """Save the trial in progress, and complete every job."""
        self._timer.stop()
        self.devices.close()
        self.visit_page.sources.stop_recording()
        while len(self.jobs):
            time.sleep(TICK_INTERVAL_MS / 1000)
            self.jobs.dispatch_results()
        self.jobs.close()
        self._visit_lock.close()

    @override
    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(self.visit_page.session is not None and event.mimeData().hasUrls())

    @override
    def dropEvent(self, event: QDropEvent) -> None:
        urls = event.mimeData().urls()
        self.visit_page.sources.import_paths([Path(url.toLocalFile()) for url in urls if url.isLocalFile()])

    def _build_layout(self) -> None:
        self.notification_bar.setMinimumHeight(_FOOTER_HEIGHT_PX)
        self._footer = create_panel(
            create_row(
                (self.notification_bar, 1000),
                None,
                self.reports.open_button,
                *self.device_labels.values(),
                self.devices_button,
                spacing_px=14,
            )
        )
        self._footer.setMinimumHeight(_FOOTER_HEIGHT_PX)
        layout = create_column((self._pages, 1), self._footer, spacing_px=6)
        layout.setContentsMargins(10, 10, 10, 6)
        self.setCentralWidget(create_panel(layout))
        self.setStyleSheet(theme.load_style_sheet())
        self.setWindowTitle("footfall clinic")
        self.setAcceptDrops(True)
        self.setMinimumSize(1100, 620)
        self.resize(self.screen().availableSize().boundedTo(self.minimumSize() * 1.5))
        self.patients_page.search_field.setFocus()

    def _update_window(self) -> None:
        self.jobs.dispatch_results()
        if self.visit_page.session:
            self.visit_page.update_live_views()
        for name, status in self.devices.statuses.items():
            tone, text = _DEVICE_TEXTS[status.state]
            if (label := self.device_labels[name]).text() != (
                text := f"{tone.symbol} {name.title()}: {text}"
            ):
                label.setText(text)
                label.setStyleSheet(f"color: {tone.colour}")
            if status.detail != (previous_message := self._fault_messages[name]):
                self._fault_messages[name] = status.detail
                if status.detail:
                    self.notification_bar.show_error(status.detail)
                elif self.notification_bar.message_label.text() == previous_message:
                    self.notification_bar.hide()

    def _open_devices(self, choice: DeviceChoice) -> None:
        mat_settings, camera_settings = self._configured_settings
        self.devices.open_devices(
            apply_overrides(mat_settings, choice.mat), apply_overrides(camera_settings, choice.camera)
        )

    def _request_devices(self) -> None:
        def apply_choice(choice: DeviceChoice) -> None:
            self.visit_page.sources.stop_recording()
            self._open_devices(choice)
            write_device_choice(choice)

        request_devices(self, self.devices.mat_settings, self.devices.camera_settings, apply_choice)

    def _open_visit(self, patient: Patient, visit: Visit) -> None:
        def show_visit(session: VisitSession) -> None:
            self._pages.setEnabled(True)
            self._pages.setCurrentWidget(self.visit_page)
            self.visit_page.show_visit(patient, session)
            # Quiet standing has many more frames than the walks, so the page does not wait for it.
            self.jobs.submit_job(
                lambda: load_trials(visit, [TrialKind.STANDING]),
                on_success=self.visit_page.insert_trials,
                on_error=self._show_page_error,
            )

        def load_session() -> VisitSession:
            self._visit_lock.enter_context(visit.acquire_lock())
            return VisitSession(visit, [TrialKind.WALK])

        def show_error(message: str) -> None:
            self._visit_lock.close()
            self.patients_page.show_patient()
            self._show_page_error(f"The visit was not opened: {message}")

        self._pages.setEnabled(False)
        self.reports.clear_report()
        self.jobs.submit_job(load_session, on_success=show_visit, on_error=show_error)

    def _close_visit(self) -> None:
        """Return to the list once the visit's jobs are complete, so that none arrives in another visit."""

        def show_patients(_: None) -> None:
            if len(self.jobs):
                self._close_visit()
                return
            self.visit_page.show_visit(None, None)
            self._visit_lock.close()
            self._pages.setEnabled(True)
            self._pages.setCurrentWidget(self.patients_page)
            self.patients_page.show_patient()

        self._pages.setEnabled(False)
        self.visit_page.sources.stop_recording()
        self.jobs.submit_job(lambda: None, on_success=show_patients, on_error=self._show_page_error)

    def _show_page_error(self, message: str) -> None:
        self._pages.setEnabled(True)
        self.notification_bar.show_error(message)
