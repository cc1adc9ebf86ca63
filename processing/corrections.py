"""Manual corrections, and the stage that applies them to the steps of one source."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Literal

import msgspec
import numpy as np

from footfall.drivers.errors import InputError
from footfall.drivers.frames import Side
from footfall.processing.steps.editing import join_steps, split_step, split_step_along_line
from footfall.processing.steps.step import Step, StepVerdict

PointMm = tuple[float, float]
RegionBorder = Literal[
    "heel",
    "midfoot",
    "toes medial",
    "toes middle",
    "toes lateral",
    "middle",
    "metatarsal 1",
    "metatarsal 2",
    "metatarsal 3",
    "metatarsal 4",
    "hallux",
]
"""A border between foot regions. The first five are transverse. The others are longitudinal, on the lateral
side of the region of the same name."""

TIME_TOLERANCE_S = 0.001


class StepReference(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Identifies a step by a time and position that it loads, so that it is independent of step numbering."""

    time_s: float
    x_mm: float
    y_mm: float

    @classmethod
    def from_step(cls, step: Step) -> StepReference:
        """Return a reference to the time and position of the peak pressure of `step`."""
        frame_index, row, column = np.unravel_index(step.pressure_kpa.argmax(), step.pressure_kpa.shape)
        x_mm, y_mm = step.origin_mm + np.array([column, row]) * step.pitch_mm[::-1]
        return cls(round(float(step.time_s[frame_index]), 4), round(float(x_mm), 1), round(float(y_mm), 1))

    def matches_step(self, step: Step) -> bool:
        if not step.start_s - TIME_TOLERANCE_S <= self.time_s <= step.end_s + TIME_TOLERANCE_S:
            return False
        cell = np.rint((np.array([self.y_mm, self.x_mm]) - step.origin_mm[::-1]) / step.pitch_mm)
        if not ((cell >= 0) & (cell < step.peak_kpa.shape)).all():
            return False
        frame_index = np.abs(step.time_s - self.time_s).argmin()
        return bool(step.pressure_kpa[frame_index, int(cell[0]), int(cell[1])] > 0)


class _Correction(msgspec.Struct, frozen=True, tag_field="do", forbid_unknown_fields=True):
    step: StepReference

    @property
    def step_references(self) -> tuple[StepReference, ...]:
        return (self.step,)


class OrientCorrection(_Correction, frozen=True, tag="orient"):
    side: Side | None
    heading_deg: Annotated[float, msgspec.Meta(ge=-360, le=360)]

    def apply_to_steps(self, steps: Sequence[Step]) -> list[Step]:
        heading_rad = math.remainder(math.radians(self.heading_deg), math.tau)
        return [replace(steps[0], side=self.side, heading_rad=heading_rad, pinned=True, human=True)]


class ExcludeCorrection(_Correction, frozen=True, tag="leave out"):
    def apply_to_steps(self, steps: Sequence[Step]) -> list[Step]:
        return []


class VerdictCorrection(_Correction, frozen=True, tag="mark"):
    verdict: StepVerdict = msgspec.field(name="as")

    def apply_to_steps(self, steps: Sequence[Step]) -> list[Step]:
        return [replace(steps[0], verdict=self.verdict)]


class MoveBorderCorrection(_Correction, frozen=True, tag="move border"):
    border: RegionBorder
    to: Annotated[float, msgspec.Meta(ge=0, le=1)]

    def apply_to_steps(self, steps: Sequence[Step]) -> list[Step]:
        return [replace(steps[0], borders=(*steps[0].borders, (self.border, self.to)))]


class SplitAlongLineCorrection(_Correction, frozen=True, tag="split along"):
    line_mm: tuple[PointMm, PointMm]

    def apply_to_steps(self, steps: Sequence[Step]) -> list[Step]:
        return split_step_along_line(steps[0], *np.array(self.line_mm))


class SplitAtTimeCorrection(_Correction, frozen=True, tag="split at"):
    time_s: float

    def apply_to_steps(self, steps: Sequence[Step]) -> list[Step]:
        return split_step(steps[0], steps[0].time_s[:, None, None] >= self.time_s - TIME_TOLERANCE_S)


class JoinCorrection(_Correction, frozen=True, tag="join"):
    other: StepReference

    @property
    def step_references(self) -> tuple[StepReference, ...]:
        return self.step, self.other

    def apply_to_steps(self, steps: Sequence[Step]) -> list[Step]:
        return [steps[0] if steps[0] is steps[1] else join_steps(*steps)]


Correction = (
    OrientCorrection
    | ExcludeCorrection
    | VerdictCorrection
    | MoveBorderCorrection
    | SplitAlongLineCorrection
    | SplitAtTimeCorrection
    | JoinCorrection
)


class StepCorrector:
    """Applies corrections to a stream of steps. A step is deferred only until its join partner arrives."""

    def __init__(self, corrections: Iterable[Correction]) -> None:
        self.pending_corrections = list(corrections)
        """The corrections whose steps have not arrived yet."""
        self.deferred_steps: list[Step] = []
        self.excluded_steps: list[Step] = []

    def push(self, steps: Iterable[Step]) -> list[Step]:
        """Apply each pending correction whose steps have arrived, and return the steps that are final."""
        steps = list(steps)
        if not steps or not self.pending_corrections:
            return steps
        steps = self.deferred_steps + steps
        pending: list[Correction] = []
        deferred: list[Step] = []
        for correction in self.pending_corrections:
            references = correction.step_references
            matches = [next(filter(reference.matches_step, steps), None) for reference in references]
            targets = [step for step in matches if step]
            if len(targets) < len(references) or any(step in deferred for step in targets):
                pending.append(correction)
                deferred += [step for step in targets if step not in deferred]
            else:
                steps = [step for step in steps if step not in targets] + correction.apply_to_steps(targets)
                if isinstance(correction, ExcludeCorrection):
                    self.excluded_steps += targets
        self.pending_corrections = pending
        self.deferred_steps = deferred
        return sorted((step for step in steps if step not in deferred), key=lambda step: step.end_s)

    def check_all_applied(self) -> None:
        """Raise `InputError` if a correction matched no step. Call it at the end of the source."""
        if self.pending_corrections:
            time_s = self.pending_corrections[0].step.time_s
            raise InputError(
                f"its correction at {time_s:g} s fits no step. Give the pitch and rate that it was reviewed "
                "with, or open it in `footfall review` to drop the correction."
            )


def apply_corrections(steps: Iterable[Step], corrections: Iterable[Correction]) -> Iterator[Step]:
    """Yield the corrected steps. `steps` must be all the steps of one source, in the segmenter's order."""
    corrector = StepCorrector(corrections)
    for step in steps:
        yield from corrector.push([step])
    corrector.check_all_applied()
