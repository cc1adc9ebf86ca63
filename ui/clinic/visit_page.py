"""The page of one visit: its trials arrive in the strip, are reviewed above it, and become a report."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace
from PySide6.QtWidgets import QCheckBox, QComboBox, QFrame, QWidget

from footfall.drivers.errors import InputError
from footfall.drivers.frames import SIDES
from footfall.processing.measures.stance import StepMark
from footfall.processing.steps.step import StepVerdict
from footfall.ui.clinic.devices import LiveDevices
from footfall.ui.clinic.dialogs import request_visit
from footfall.ui.clinic.patients_page import describe_patient
from footfall.ui.clinic.reports import ReportSaver
from footfall.ui.clinic.store import Patient, VisitRecord
from footfall.ui.clinic.trial_session import TrialSession
from footfall.ui.clinic.trial_sources import TrialSources
from footfall.ui.clinic.views.live_panel import LivePanel
from footfall.ui.clinic.views.step_strip import StepCounter, StepStrip
from footfall.ui.clinic.views.trial_panel import TrialPanel
from footfall.ui.clinic.visit_session import StripItem, VisitSession
from footfall.ui.monitor import theme
from footfall.ui.monitor.dialogs import request_confirmation
from footfall.ui.monitor.state.background_jobs import BackgroundJobs
from footfall.ui.monitor.views.health_view import NotificationBar
from footfall.ui.monitor.views.widgets import (
    ElidedLabel,
    create_button,
    create_column,
    create_row,
    create_stack,
)
from footfall.ui.review.editor import StepEditor, Tool, compute_full_scale_kpa

FULL_SCALES_KPA = (300, 600, 900, 1200)


class VisitPage(QWidget):
    def __init__(
        self,
        devices: LiveDevices,
        jobs: BackgroundJobs,
        reports: ReportSaver,
        notification_bar: NotificationBar,
        *,
        on_close: Callable[[], object],
    ) -> None:
        super().__init__()
        self._devices = devices
        self._jobs = jobs
        self._reports = reports
        self._notification_bar = notification_bar
        self._patient: Patient | None = None
        self._trial: TrialSession | None = None
        self.sources = TrialSources(devices, jobs, notification_bar)
        self.editor = StepEditor(
            self,
            {
                "Accept": Tool(
                    "A",
                    lambda session, entry: session.set_verdict(entry, StepVerdict.ACCEPTED),
                    lambda *_: self._can_accept(),
                ),
                "Reject": Tool(
                    "Del",
                    lambda session, entry: session.set_verdict(entry, StepVerdict.REJECTED),
                    lambda *_: self._can_reject(),
                ),
            },
        )
        self.strip = StepStrip()
        self.counters = {side: StepCounter(side) for side in SIDES}
        self.live_panel = LivePanel(devices)
        self.trial_panel = TrialPanel(self.editor, jobs)
        self.back_button = create_button("‹ Patients", on_close)
        self.edit_button = create_button(
            "Edit…", self._request_edit, tooltip="The condition, date, mass and notes"
        )
        self.video_checkbox = QCheckBox("Keep video")
        self.video_checkbox.setToolTip("Otherwise it is discarded when the visit is closed")
        self.scale_selector = QComboBox()
        self.scale_selector.setToolTip("The upper limit of the colour scale, here and in the report")
        self.scale_selector.addItem("Scale: automatic")
        for full_scale_kpa in FULL_SCALES_KPA:
            self.scale_selector.addItem(f"Scale: {full_scale_kpa} kPa", full_scale_kpa)
        self.save_button = create_button("Save PDF…", self._request_report, style_name="primary")
        self.delete_button = create_button("Delete the trial…", self._request_deletion, style_name="danger")
        self._name_label = ElidedLabel(style_name="heading")
        self._details_label = ElidedLabel(style_name="muted")
        self._gesture_label = ElidedLabel(style_name="title")
        self._panels = create_stack(self.live_panel, self.trial_panel)
        self._build_layout()
        self.sources.trial_added.connect(self._show_last_trial)
        self.sources.videos_written.connect(self._show_selection)
        self.sources.recording_toggled.connect(self._show_panel)
        self.strip.item_selected.connect(self._select_item)
        self.editor.edited.connect(self._on_edited)
        self.editor.selection_shown.connect(self._show_selection)
        self.editor.status_changed.connect(self._show_editor_status)
        self.scale_selector.currentIndexChanged.connect(self._on_scale_changed)
        self.video_checkbox.clicked.connect(self._on_video_clicked)

    @property
    def session(self) -> VisitSession | None:
        return self.sources.session

    @property
    def selected_item(self) -> StripItem | None:
        """The tile of the editor's step, or else that of its whole trial."""
        items = [item for item in self.strip.items if item.trial is self._trial]
        return next((item for item in items if item.row == self.editor.row), items[0] if items else None)

    def show_visit(self, patient: Patient | None, session: VisitSession | None) -> None:
        """Show a visit. With None, release the previous one and any video that was not kept."""
        self._patient, self.sources.session = patient, session
        self.trial_panel.clear_trial()
        self._show_header()
        self._show_items()
        self._select_item(next(iter(self.strip.items), None))
        self.update_live_views()
        self.strip.setFocus()

    def insert_trials(self, trials: Sequence[TrialSession]) -> None:
        """Show trials of the visit that were loaded later, and keep the selection."""
        if self.session and trials:
            self.session.insert_trials(trials)
            self._show_items()
            self._select_item(self.selected_item or self.strip.items[0])

    def update_live_views(self) -> None:
        self.sources.update_controls()
        if self._panels.currentWidget() is self.live_panel:
            self.live_panel.update_views()

    def _build_layout(self) -> None:
        header = create_row(
            self.back_button,
            self._name_label,
            (self._details_label, 1),
            self.edit_button,
            self.video_checkbox,
            self.scale_selector,
            self.save_button,
            spacing_px=12,
        )
        self._name_label.setMaximumWidth(360)
        tools = create_row(
            *self.editor.buttons.values(), (self._gesture_label, 1), self.delete_button, spacing_px=6
        )
        strip_card = QFrame()
        strip_card.setObjectName("card")
        strip_layout = create_column(tools, self.strip)
        strip_layout.setContentsMargins(8, 8, 8, 2)
        strip_card.setLayout(strip_layout)
        sources = create_row((self.sources, 1), *self.counters.values())
        self.setLayout(create_column(header, sources, (self._panels, 1), strip_card))

    def _show_header(self) -> None:
        if self._patient and self.session:
            record = self.session.visit.record
            details = [
                f"{record.condition.capitalize()}, {record.date}",
                *describe_patient(self._patient.record),
                " ".join(record.notes.split()),
            ]
            self._name_label.setText(self._patient.record.name)
            self._details_label.setText(theme.ITEM_SEPARATOR.join(filter(None, details)))
            self.video_checkbox.setChecked(record.keep_video)

    def _show_items(self) -> None:
        session = self.session
        entries = [entry for trial in session.trials for entry in trial.entries] if session else []
        self.editor.full_scale_kpa = self.scale_selector.currentData() or compute_full_scale_kpa(entries)
        self.strip.show_items(session.items if session else [], self.editor.full_scale_kpa)
        self.save_button.setEnabled(bool(entries))
        if session:
            self.trial_panel.show_measures(session)
            for side, counter in self.counters.items():
                counter.show_count(session.count_steps(side))
        self._show_panel()

    def _show_panel(self) -> None:
        is_live = self._devices.recorder is not None or not self.strip.items
        self._panels.setCurrentWidget(self.live_panel if is_live else self.trial_panel)

    def _show_last_trial(self) -> None:
        self._show_items()
        if items := self.strip.items:
            self.strip.set_current_item(items[-1])  # scrolls to the end
            last_items = [item for item in items if item.trial is items[-1].trial]
            self._select_item(max(last_items, key=lambda item: item.is_counted))

    def _select_item(self, item: StripItem | None) -> None:
        self._trial = item.trial if item else None
        self.editor.session = item.trial.review if item else None
        self.editor.select_row(item.row or 0 if item else 0)

    def _show_selection(self) -> None:
        item = self.selected_item
        self.delete_button.setEnabled(item is not None)
        if item:
            self.strip.set_current_item(item)
            self.trial_panel.show_item(item)

    def _show_editor_status(self, text: str, colour: str) -> None:
        is_instruction = colour == theme.ACCENT
        self._gesture_label.setText(text if is_instruction else "")
        if text and not is_instruction:
            self._notification_bar.show_message(text, theme.StatusTone.WARNING)

    def _can_accept(self) -> bool:
        """A step that is truncated, or that repeats another, can't be counted."""
        item = self.selected_item
        if not (item and item.entry and item.entry.step.complete and item.entry.step.human):
            return False
        return not item.is_counted and not (item.stance and item.stance.mark is StepMark.DUPLICATE)

    def _can_reject(self) -> bool:
        """An outlier can be rejected too, because later trials may make it count again."""
        item = self.selected_item
        return bool(item and item.stance and (item.is_counted or item.stance.mark is StepMark.OUTLIER))

    def _on_edited(self) -> None:
        if self.session:
            self.session.rebuild_items()
            self._show_items()
            self.strip.setFocus()

    def _on_scale_changed(self) -> None:
        self._show_items()
        self.editor.select_row(self.editor.row)

    def _request_edit(self) -> None:
        if session := self.session:

            def update_record(record: VisitRecord) -> None:
                session.visit.update_record(replace(record, keep_video=session.visit.record.keep_video))
                self._show_header()

            request_visit(self, session.visit.record, update_record, is_new=False)

    def _request_report(self) -> None:
        if self._patient and (session := self.session):
            self.sources.stop_recording()
            top_kpa = self.scale_selector.currentData()
            self._reports.request_report(
                self._patient, [session.visit], session.select_key_frames, top_kpa=top_kpa
            )

    def _request_deletion(self) -> None:
        if not ((session := self.session) and (trial := self._trial)):
            return

        def restore_trial(message: str) -> None:
            self.insert_trials([trial])
            self._notification_bar.show_error(message)

        def delete_trial() -> None:
            try:
                session.remove_trial(trial)
            except InputError as error:
                self._notification_bar.show_error(str(error))
            # In the queue, so that no earlier job writes the trial's video afterwards.
            self._jobs.submit_job(lambda: session.visit.delete_trial(trial.trial), on_error=restore_trial)
            self._select_item(None)
            self._show_last_trial()

        text = "This deletes its steps and its video. It can't be undone. To set one step aside, reject it."
        request_confirmation(self, f"Delete trial {trial.trial.number}?", text, "Delete", delete_trial)

    def _on_video_clicked(self, is_checked: bool) -> None:
        if not (session := self.session):
            return

        def finish_job(error_message: str = "") -> None:
            self._show_header()
            self._show_selection()
            if error_message:
                self._notification_bar.show_error(error_message)

        def start_job() -> None:
            self.video_checkbox.setChecked(is_checked)
            self._jobs.submit_job(
                lambda: session.set_keep_video(is_checked),
                on_success=lambda _: finish_job(),
                on_error=finish_job,
            )

        if is_checked or not any(trial.trial.video_path.exists() for trial in session.trials):
            start_job()
        else:
            self.video_checkbox.setChecked(True)
            request_confirmation(
                self, "Delete this visit's video?", "It can't be undone.", "Delete", start_job
            )
