"""The review state of one file: its steps, its corrections and the undo history."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from footfall.drivers.errors import InputError
from footfall.drivers.frames import Side
from footfall.drivers.readers import Hints
from footfall.drivers.readers.walk_discovery import WalkFiles
from footfall.processing.corrections import (
    Correction,
    ExcludeCorrection,
    JoinCorrection,
    OrientCorrection,
    SplitAlongLineCorrection,
    SplitAtTimeCorrection,
    StepCorrector,
    StepReference,
    VerdictCorrection,
)
from footfall.processing.measures.stance import Stance
from footfall.processing.measures.summary import measure_source
from footfall.processing.steps.segmenter import stream_steps
from footfall.processing.steps.step import Step, StepVerdict
from footfall.ui.corrections import read_corrections, write_corrections

MAX_STEP_COUNT = 3000
"""About half an hour on a treadmill. All frames are held in memory, and each edit recomputes all measures."""


@dataclass(frozen=True, slots=True, eq=False)
class ReviewEntry:
    step: Step
    """The step after offline tracking and laterality assignment, with its pressure frames."""
    stance: Stance | None
    """None for an excluded step."""

    @property
    def step_reference(self) -> StepReference:
        return StepReference.from_step(self.step)


class ReviewSession:
    """Each edit is written to the corrections file before it is displayed, so there is no unsaved state."""

    def __init__(self, walk: WalkFiles, hints: Hints, *, max_full_step_count: int = 0) -> None:
        """A file with more than `max_full_step_count` steps lacks the slow measures: shape and regions."""
        self._detected_steps = list(
            itertools.islice(stream_steps(walk.read_frames(hints, video=False)), MAX_STEP_COUNT + 1)
        )
        if len(self._detected_steps) > MAX_STEP_COUNT:
            raise InputError(
                f"{walk.source}: it holds over {MAX_STEP_COUNT:,} steps. Review a shorter recording."
            )
        if not self._detected_steps or walk.pressure is None:
            raise InputError(f"{walk.source}: no step was found in it. Check its pitch and unit.")
        self.is_brief = len(self._detected_steps) > max_full_step_count
        self._source_path: Path = walk.pressure
        saved_corrections = read_corrections(self._source_path)
        self._history = [saved_corrections[:count] for count in range(len(saved_corrections) + 1)]
        self._rebuild_entries(len(saved_corrections))

    @property
    def corrections(self) -> list[Correction]:
        return self._history[self._history_index]

    @property
    def can_undo(self) -> bool:
        return self._history_index > 0

    @property
    def can_redo(self) -> bool:
        return self._history_index < len(self._history) - 1

    def undo_edit(self) -> None:
        self._restore_state(max(self._history_index - 1, 0))

    def redo_edit(self) -> None:
        self._restore_state(min(self._history_index + 1, len(self._history) - 1))

    def add_correction(self, correction: Correction) -> None:
        self._save_corrections([*self.corrections, correction])

    def set_side(self, entry: ReviewEntry, side: Side) -> None:
        self.add_correction(
            OrientCorrection(entry.step_reference, side, round(math.degrees(entry.step.heading_rad), 2))
        )

    def invert_heading(self, entry: ReviewEntry) -> None:
        """Rotate the heading by 180 degrees and swap the side, which was inferred from that heading."""
        heading_deg = round(math.remainder(math.degrees(entry.step.heading_rad) + 180, 360), 2)
        opposite_side: dict[Side | None, Side] = {"left": "right", "right": "left"}
        self.add_correction(
            OrientCorrection(entry.step_reference, opposite_side.get(entry.step.side), heading_deg)
        )

    def toggle_exclusion(self, entry: ReviewEntry) -> None:
        if entry.stance:
            self.add_correction(ExcludeCorrection(entry.step_reference))
            return
        self._save_corrections(
            [correction for correction in self.corrections if not _is_exclusion_of(correction, entry.step)]
        )

    def set_verdict(self, entry: ReviewEntry, verdict: StepVerdict) -> None:
        """Accept or reject a step. One that was left out is restored."""
        corrections = [
            correction for correction in self.corrections if not _is_exclusion_of(correction, entry.step)
        ]
        self._save_corrections([*corrections, VerdictCorrection(entry.step_reference, verdict)])

    def set_outliers(self, entries: Iterable[ReviewEntry]) -> None:
        """Make `entries` the only steps with the verdict `OUTLIER`. No change means no write."""
        entries = set(entries)
        if entries == {entry for entry in self.entries if entry.step.verdict is StepVerdict.OUTLIER}:
            return
        manual_corrections = [
            correction
            for correction in self.corrections
            if not (isinstance(correction, VerdictCorrection) and correction.verdict is StepVerdict.OUTLIER)
        ]
        references = [entry.step_reference for entry in self.entries if entry in entries]
        outliers = [VerdictCorrection(reference, StepVerdict.OUTLIER) for reference in references]
        self._save_corrections([*manual_corrections, *outliers])

    def split_step(self, entry: ReviewEntry, split: SplitAlongLineCorrection | SplitAtTimeCorrection) -> None:
        if len(split.apply_to_steps([entry.step])) < 2:
            raise InputError("one of the two parts would be empty. Choose a line or a frame within the step.")
        self.add_correction(split)

    def join_steps(self, entry: ReviewEntry, other: ReviewEntry) -> None:
        if other is entry or not other.stance:
            raise InputError("a step cannot be joined to itself or to a left-out step. Click another step.")
        self.add_correction(JoinCorrection(entry.step_reference, other.step_reference))

    def remove_unmatched_corrections(self) -> None:
        self._save_corrections(
            [correction for correction in self.corrections if correction not in self.unmatched_corrections]
        )

    def _save_corrections(self, corrections: list[Correction]) -> None:
        write_corrections(self._source_path, corrections)
        self._history[self._history_index + 1 :] = [corrections]
        self._rebuild_entries(self._history_index + 1)

    def _restore_state(self, history_index: int) -> None:
        write_corrections(self._source_path, self._history[history_index])
        self._rebuild_entries(history_index)

    def _rebuild_entries(self, history_index: int) -> None:
        self._history_index = history_index
        corrector = StepCorrector(self.corrections)
        included_steps = corrector.push(self._detected_steps) + corrector.deferred_steps
        self.unmatched_corrections = corrector.pending_corrections
        """The corrections that match no step."""
        steps_by_key = {(step.start_s, step.origin_mm): step for step in included_steps}
        entries = [
            ReviewEntry(
                _restore_readings(stance.step, steps_by_key[stance.step.start_s, stance.step.origin_mm]),
                stance,
            )
            for stance in measure_source(included_steps, None, brief=self.is_brief).stances
        ]
        entries += [ReviewEntry(step, None) for step in corrector.excluded_steps]
        self.entries = sorted(entries, key=lambda entry: entry.step.start_s)


def _restore_readings(measured: Step, original: Step) -> Step:
    """Return `measured` with the frames and images that measuring dropped or thresholded."""
    return replace(
        measured,
        pressure_kpa=original.pressure_kpa,
        peak_kpa=original.peak_kpa,
        cfpi_kpa_s=original.cfpi_kpa_s,
    )


def _is_exclusion_of(correction: Correction, step: Step) -> bool:
    return isinstance(correction, ExcludeCorrection) and correction.step.matches_step(step)
