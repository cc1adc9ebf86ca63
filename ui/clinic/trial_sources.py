"""The controls that add trials to the open visit: recording and importing."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QComboBox, QWidget

from footfall.daemon.definitions.launch import ReplayOptions
from footfall.drivers.common.device_status import DeviceState
from footfall.drivers.errors import InputError, collect_log_records
from footfall.drivers.readers.hints import NO_HINTS, Hints
from footfall.drivers.readers.walk_discovery import WalkFiles, find_walks
from footfall.ui.clinic.devices import LiveDevices
from footfall.ui.clinic.dialogs import request_import_paths
from footfall.ui.clinic.recorder import TrialRecorder
from footfall.ui.clinic.store import TrialKind
from footfall.ui.clinic.trial_session import TrialSession, import_trial, save_recorded_trial
from footfall.ui.clinic.visit_session import VisitSession
from footfall.ui.monitor.dialogs import request_missing_hints
from footfall.ui.monitor.state.background_jobs import BackgroundJobs
from footfall.ui.monitor.theme import StatusTone
from footfall.ui.monitor.views.health_view import NotificationBar
from footfall.ui.monitor.views.widgets import ElidedLabel, create_button, create_row

STANDING_DURATIONS_S = (10, 20, 30, 60)
DEFAULT_STANDING_S = 20
MAX_IMPORT_COUNT = 200
"""A larger selection is more probably an archive of many patients than one visit."""
_MAX_LISTED_MESSAGE_COUNT = 2


class TrialSources(QWidget):
    trial_added = Signal()
    videos_written = Signal()
    recording_toggled = Signal()

    def __init__(self, devices: LiveDevices, jobs: BackgroundJobs, notification_bar: NotificationBar) -> None:
        super().__init__()
        self._devices = devices
        self._jobs = jobs
        self._notification_bar = notification_bar
        self.session: VisitSession | None = None
        self.record_buttons = {
            kind: create_button("", partial(self._toggle_recording, kind)) for kind in TrialKind
        }
        self.record_buttons[TrialKind.WALK].setObjectName("primary")
        for button in self.record_buttons.values():
            button.setMinimumWidth(150)
        QShortcut(QKeySequence("Ctrl+R"), self, self.record_buttons[TrialKind.WALK].click)
        self.duration_selector = QComboBox()
        self.duration_selector.setToolTip("The duration of quiet standing")
        for duration_s in STANDING_DURATIONS_S:
            self.duration_selector.addItem(f"{duration_s} s", duration_s)
        self.duration_selector.setCurrentIndex(STANDING_DURATIONS_S.index(DEFAULT_STANDING_S))
        self.import_button = create_button(
            "Import…",
            lambda: request_import_paths(self, self.import_paths),
            tooltip="Or drop files on the window",
        )
        self.instruction_label = ElidedLabel(style_name="title")
        controls = *self.record_buttons.values(), self.duration_selector, self.import_button
        self.setLayout(create_row(*controls, (self.instruction_label, 1)))

    def update_controls(self) -> None:
        """Save the trials that have ended, and show the recorder's state. Call it periodically."""
        if (recorder := self._devices.recorder) and recorder.is_finished:
            self.stop_recording()
        self._save_recorded_trials()
        recorder = self._devices.recorder
        is_mat_ready = self._devices.statuses["mat"].state is DeviceState.OK
        for kind, button in self.record_buttons.items():
            is_active = recorder is not None and recorder.kind is kind
            activity = "walking" if kind is TrialKind.WALK else "standing"
            button.setText("■ Stop" if is_active else f"● Record {activity}")
            button.setEnabled(is_active or (is_mat_ready and recorder is None))
        self.duration_selector.setEnabled(is_mat_ready and recorder is None)
        self.instruction_label.setText(_get_instruction(recorder) if recorder and is_mat_ready else "")

    def stop_recording(self) -> None:
        if self._devices.recorder:
            self._devices.stop_recording()
            self.recording_toggled.emit()
        self._save_recorded_trials()

    def import_paths(self, paths: Sequence[Path]) -> None:
        """Import files, or the files in directories and archives."""

        def find_pressure_walks() -> list[WalkFiles]:
            walks = [walk for walk in find_walks(paths) if walk.pressure]
            if not 0 < len(walks) <= MAX_IMPORT_COUNT:
                raise InputError(
                    f"{len(walks):,} pressure files were given. Give 1 to {MAX_IMPORT_COUNT}, of this visit."
                )
            return walks

        if session := self.session:
            self._notification_bar.show_message("Importing…", StatusTone.BUSY)
            self._jobs.submit_job(
                find_pressure_walks,
                on_success=lambda walks: self._import_walks(session, walks, NO_HINTS),
                on_error=lambda message: self._notification_bar.show_error(
                    f"Nothing was imported: {message}"
                ),
            )

    def _toggle_recording(self, kind: TrialKind) -> None:
        if self._devices.recorder:
            self.stop_recording()
        else:
            self._devices.start_recording(TrialRecorder(kind, self.duration_selector.currentData()))
            self.recording_toggled.emit()
        self.update_controls()

    def _save_recorded_trials(self) -> None:
        def on_error(message: str) -> None:
            self.stop_recording()
            self._notification_bar.show_error(
                f"The trial was not saved, and recording has stopped: {message}"
            )

        while (session := self.session) and not self._devices.trials.empty():
            self._jobs.submit_job(
                partial(save_recorded_trial, session.visit, self._devices.trials.get()),
                on_success=lambda trial: self._add_trials(session, [trial]),
                on_error=on_error,
            )

    def _add_trials(self, session: VisitSession, trials: Sequence[TrialSession]) -> None:
        def show_error(subject: str, message: object) -> None:
            self._notification_bar.show_error(f"The steps were saved, but not {subject}: {message}")

        try:
            session.add_trials(trials)
        except InputError as error:
            show_error("their outliers", error)
        self.trial_added.emit()
        # A job of its own, because Keep video may have been ticked before `trials` were in the session.
        self._jobs.submit_job(
            session.write_kept_videos,
            on_success=lambda _: self.videos_written.emit(),
            on_error=partial(show_error, "their video"),
        )

    def _import_walks(self, session: VisitSession, walks: Sequence[WalkFiles], hints: Hints) -> None:
        trials: list[TrialSession] = []
        errors: dict[WalkFiles, str] = {}
        warnings = [
            f"{walk.video.name} is not on the mat's clock, so it was left out."
            for walk in walks
            if walk.video
        ]

        def import_walk(walk: WalkFiles) -> TrialSession:
            with collect_log_records() as records:
                trial = import_trial(session.visit, walk, hints)
            warnings.extend(record.getMessage() for record in records)
            return trial

        def collect_trial(trial: TrialSession) -> None:
            trials.append(trial)
            self._notification_bar.show_message(f"Importing… {len(trials)} of {len(walks)}", StatusTone.BUSY)

        def retry_with_hints(options: ReplayOptions) -> None:
            self._import_walks(session, list(errors), Hints(options.pitch_mm, options.unit, options.rate_hz))

        def show_summary(_: None) -> None:
            messages = list(dict.fromkeys([*errors.values(), *warnings]))
            summary = [
                f"Imported {len(walks) - len(errors)} of {len(walks)}.",
                *messages[:_MAX_LISTED_MESSAGE_COUNT],
            ]
            tone = StatusTone.BAD if errors else StatusTone.WARNING if warnings else StatusTone.GOOD
            self._notification_bar.show_message(" ".join(summary), tone)
            self._add_trials(session, trials)  # once, because it measures the whole visit again
            options = ReplayOptions("", pitch_mm=hints.pitch_mm, unit=hints.unit, rate_hz=hints.rate_hz)
            if self.isEnabled():  # the visit is not being closed
                any(
                    request_missing_hints(self, options, message, retry_with_hints)
                    for message in errors.values()
                )

        for walk in walks:
            self._jobs.submit_job(
                partial(import_walk, walk),
                on_success=collect_trial,
                on_error=partial(errors.__setitem__, walk),
            )
        self._jobs.submit_job(
            lambda: None, on_success=show_summary, on_error=self._notification_bar.show_error
        )


def _get_instruction(recorder: TrialRecorder) -> str:
    if recorder.kind is TrialKind.WALK:
        return "Walk across the mat. Each pass is saved."
    if (elapsed_s := recorder.elapsed_s) is None:
        return "Step on the mat, and stand still."
    return f"Stand still: {min(recorder.standing_s - elapsed_s, recorder.standing_s):.0f} s to go"
