"""One trial in the review tools, with its video, and the measures of the visit or of the standing."""

from PySide6.QtWidgets import QWidget

from footfall.drivers.errors import InputError, collect_log_records
from footfall.drivers.frames import VideoFrame
from footfall.drivers.readers.hints import NO_HINTS
from footfall.processing.measures.balance import BalanceResult
from footfall.processing.measures.stance import StepMark
from footfall.ui.clinic.store import Trial
from footfall.ui.clinic.trial_session import TrialSession
from footfall.ui.clinic.views.standing_view import StandingView
from footfall.ui.clinic.visit_session import StripItem, VisitSession
from footfall.ui.monitor.state.background_jobs import BackgroundJobs
from footfall.ui.monitor.views.camera_view import VideoCanvas
from footfall.ui.monitor.views.measures_view import MeasuresView
from footfall.ui.monitor.views.widgets import Card, create_column, create_panel, create_row, create_stack
from footfall.ui.review.editor import StepEditor
from footfall.ui.services.measurement import measure_balance

FULL_MEASURE_NAMES = (
    "heel_peak_kpa",
    "midfoot_peak_kpa",
    "forefoot_peak_kpa",
    "arch_index",
    "contact_area_cm2",
)
BRIEF_MEASURE_NAMES = (
    "peak_kpa",
    "max_force_n",
    "stance_s",
    "step_length_mm",
    "step_width_mm",
    "foot_rotation_deg",
    "speed_m_s",
)
_REASON_TEXTS: dict[str, str] = {
    "": "counted",
    "cut": "not counted: truncated",
    StepMark.STANDING: "standing",
    StepMark.OUTLIER: "not counted: unlike the others",
}


class TrialPanel(QWidget):
    def __init__(self, editor: StepEditor, jobs: BackgroundJobs) -> None:
        super().__init__()
        self._editor = editor
        self._jobs = jobs
        self._trial: TrialSession | None = None
        self._balanced_entries: object = None
        """The entries that `standing_view` shows. A correction replaces the list."""
        self.plate_card = Card("", editor.plate_view)
        self.video_canvas = VideoCanvas()
        self.video_card = Card("Video", self.video_canvas)
        self.foot_card = Card("Roll-over", create_panel(create_row((editor.foot_view, 1), editor.colour_bar)))
        self.measures_view = MeasuresView()
        self.measures_view.title_label.setText("This visit")
        self.standing_view = StandingView()
        self._results = create_stack(self.measures_view, self.standing_view)
        for view in (editor.plate_view, editor.foot_view):
            view.setMinimumSize(1, 1)
        trial_column = create_column(
            (create_row((self.plate_card, 1), (self.video_card, 1)), 5), (Card("Force", editor.player), 4)
        )
        self.setLayout(create_row((trial_column, 47), (self.foot_card, 22), (self._results, 31)))
        editor.player.frame_changed.connect(self._show_video_frame)

    def show_measures(self, session: VisitSession) -> None:
        is_brief = any(trial.review and trial.review.is_brief for trial in session.trials)
        names = BRIEF_MEASURE_NAMES if is_brief else FULL_MEASURE_NAMES + BRIEF_MEASURE_NAMES
        self.measures_view.show_measures(session.measures, names)

    def show_item(self, item: StripItem) -> None:
        """Show the context of the step that the editor has selected."""
        trial = item.trial
        is_new_trial, self._trial = trial is not self._trial, trial
        self.plate_card.title_label.setText(f"Trial {trial.trial.number}")
        if trial.review:
            self.plate_card.show_body()
        else:
            self.plate_card.show_placeholder("This trial can't be read", trial.error_message)
        reason = item.stance.exclusion_reason if item.stance else "left out"
        self.foot_card.note_label.setText(
            _REASON_TEXTS.get(reason, f"not counted: {reason}") if item.entry else ""
        )
        is_standing = item.entry is None and trial.review is not None
        self._results.setCurrentIndex(is_standing)
        self.foot_card.title_label.setText("Pressure" if is_standing else "Roll-over")
        if is_standing and trial.entries is not self._balanced_entries:
            self._start_balance(trial)
        self.video_card.setVisible(trial.has_video)
        if trial.has_video and not trial.video and (is_new_trial or not len(self._jobs)):
            self.video_card.show_placeholder("Loading…")
            self._jobs.submit_job(
                trial.load_video,
                on_success=lambda _: self._show_video_frame(),
                on_error=lambda message: self.video_card.show_placeholder("No video", message),
            )
        self._show_video_frame()

    def clear_trial(self) -> None:
        """Release the trial, and with it any video that was not kept."""
        self._trial = self._balanced_entries = None

    def _show_video_frame(self) -> None:
        """Show the frame at the player's time, or at mid-stance beside the peak image."""
        entry = self._editor.selected_entry
        if not (self._trial and self._trial.video and entry):
            return
        time_s = self._editor.player.time_s
        if time_s is None:
            time_s = (entry.step.start_s + entry.step.end_s) / 2
        if (image := self._trial.video.decode_image(time_s)) is None:
            self.video_card.show_placeholder("No frame", "The camera gave none at this instant.")
            return
        self.video_canvas.show_frame(VideoFrame(time_s=time_s, image=image))
        self.video_card.note_label.setText("kept" if self._trial.trial.video_path.exists() else "not kept")
        self.video_card.show_body()

    def _start_balance(self, trial: TrialSession) -> None:
        self._balanced_entries = trial.entries
        self.standing_view.show_placeholder("Measuring…")
        self._jobs.submit_job(
            lambda: _measure_longest_bout(trial.trial),
            on_success=self.standing_view.show_result,
            on_error=lambda message: self.standing_view.show_placeholder("Not measured", message),
        )


def _measure_longest_bout(trial: Trial) -> BalanceResult:
    """Raise `InputError` with the cause, and without the file's path, if the load is not known."""
    with collect_log_records() as records:
        try:
            results = measure_balance(trial.walk, hints=NO_HINTS)
        except InputError:
            raise InputError("The patient did not stand still for long enough. Record it again.") from None
    result = max(results, key=lambda result: len(result.time_s))
    if records and result.values["force_n"] is None and result.values["left_load_pct"] is None:
        raise InputError(records[0].getMessage().removeprefix(f"{trial.walk.source}: "))
    return result
