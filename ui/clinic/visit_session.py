"""An open visit: the steps of all its trials, marked as the file commands mark them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from statistics import median

from msgspec.structs import replace

from footfall.drivers.frames import SIDES, Side
from footfall.processing.measures import Measures
from footfall.processing.measures.outliers import find_outliers
from footfall.processing.measures.stance import Stance, StepMark
from footfall.processing.measures.visit import mark_visit
from footfall.processing.steps.step import StepVerdict
from footfall.ui.clinic.store import TrialKind, Visit
from footfall.ui.clinic.trial_session import TrialSession
from footfall.ui.report.key_frames import GaitEvent, KeyFrame
from footfall.ui.review.session import ReviewEntry

TARGET_STEP_COUNT = 8
"""The number of steps of each foot that a visit should have."""


@dataclass(frozen=True, slots=True, eq=False)
class StripItem:
    """One step, or a whole trial if that is quiet standing or is unreadable."""

    trial: TrialSession
    row: int | None = None
    """The index of the step in `trial.entries`, or None for the whole trial."""
    entry: ReviewEntry | None = None
    stance: Stance | None = None
    """The stance of `entry`, with the marks that depend on the other trials."""

    @property
    def is_counted(self) -> bool:
        return bool(self.stance and self.stance.is_steady)


class VisitSession:
    def __init__(self, visit: Visit, kinds: Collection[TrialKind] = tuple(TrialKind)) -> None:
        """Load the trials of `kinds`. `insert_trials` adds the others."""
        self.visit = visit
        self.trials = load_trials(visit, kinds)
        self.items: list[StripItem] = []
        self.rebuild_items()

    @property
    def measures(self) -> Measures:
        return Measures([item.stance for item in self.items if item.stance])

    def count_steps(self, side: Side) -> int:
        return len(self._list_counted_steps(side))

    def insert_trials(self, trials: Iterable[TrialSession]) -> None:
        """Include trials that are already saved. No file is changed."""
        self.trials = sorted([*self.trials, *trials], key=lambda trial: trial.trial.number)
        self.rebuild_items()

    def add_trials(self, trials: Iterable[TrialSession]) -> None:
        """Include new trials that are already saved, and update the outliers."""
        self.insert_trials(trials)
        self._update_outliers()

    def remove_trial(self, trial: TrialSession) -> None:
        """Exclude a trial, and update the outliers of the others. Its files remain."""
        self.trials = [other for other in self.trials if other is not trial]
        self.rebuild_items()
        self._update_outliers()

    def set_keep_video(self, keep_video: bool) -> None:
        """Write or delete the video of every trial, and record the choice for later ones.

        After an error or a crash in between, no video file exists unless the record has `keep_video`.
        """
        if not keep_video:
            for trial in self.visit.list_trials():
                trial.video_path.unlink(missing_ok=True)
        self.visit.update_record(replace(self.visit.record, keep_video=keep_video))
        self.write_kept_videos()

    def write_kept_videos(self) -> None:
        """Write each video that is only in memory, if the visit keeps its video."""
        if self.visit.record.keep_video:
            for trial in self.trials:
                trial.keep_video()

    def rebuild_items(self) -> None:
        """Update `items`. Call it after any correction."""
        stances = [[entry.stance for entry in trial.entries if entry.stance] for trial in self.trials]
        items = []
        for trial, marked_stances in zip(self.trials, map(iter, mark_visit(stances)), strict=True):
            steps = [
                StripItem(trial, row, entry, entry.stance and next(marked_stances))
                for row, entry in enumerate(trial.entries)
            ]
            if trial.trial.kind is TrialKind.STANDING or not steps:
                items.append(StripItem(trial))
                steps = [
                    item for item in steps if item.is_counted or (item.entry and item.entry.step.verdict)
                ]
            items += steps
        self.items = items

    def select_key_frames(self) -> list[KeyFrame]:
        """Return the video frames of one counted step of each foot: the most typical one that was filmed."""
        key_frames = []
        for side in SIDES:
            steps = self._list_counted_steps(side)
            median_s = median([stance.toe_off_s - stance.strike_s for _, stance in steps] or [0])
            steps.sort(key=lambda step: abs(step[1].toe_off_s - step[1].strike_s - median_s))
            key_frames += next(filter(None, (_decode_key_frames(*step, side) for step in steps)), [])
        return key_frames

    def _list_counted_steps(self, side: Side) -> list[tuple[TrialSession, Stance]]:
        return [
            (item.trial, item.stance)
            for item in self.items
            if item.stance and item.is_counted and item.stance.side == side
        ]

    def _update_outliers(self) -> None:
        """Repeat the outlier test on the whole visit. A step that the user accepted or rejected stays so."""
        entries = {
            item.stance: item.entry
            for item in self.items
            if item.entry and item.stance and (item.is_counted or item.stance.mark is StepMark.OUTLIER)
        }
        outliers = {
            entries[stance]
            for stance in find_outliers(list(entries))
            if stance.step.verdict is not StepVerdict.ACCEPTED
        }
        try:
            for trial in self.trials:
                if trial.review:
                    trial.review.set_outliers(outliers.intersection(trial.entries))
        finally:
            self.rebuild_items()


def load_trials(visit: Visit, kinds: Collection[TrialKind]) -> list[TrialSession]:
    return [TrialSession.from_trial(trial) for trial in visit.list_trials() if trial.kind in kinds]


def load_key_frames(visit: Visit) -> list[KeyFrame]:
    """Return the key frames of the video that was kept with `visit`, if any."""
    has_video = any(trial.walk.video for trial in visit.list_trials())
    return VisitSession(visit).select_key_frames() if has_video else []


def _decode_key_frames(trial: TrialSession, stance: Stance, side: Side) -> list[KeyFrame]:
    """Return a frame for every `GaitEvent`, or no frame at all."""
    if not (video := trial.load_video()):
        return []
    times_s = stance.strike_s, (stance.strike_s + stance.toe_off_s) / 2, stance.toe_off_s
    key_frames = [
        KeyFrame(side, event, image)
        for event, time_s in zip(GaitEvent, times_s, strict=True)
        if (image := video.decode_image(time_s)) is not None
    ]
    return key_frames if len(key_frames) == len(GaitEvent) else []
