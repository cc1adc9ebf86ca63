"""A batch of walks in the form in which they are scored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.recognition.covariates import STEP_PARTS, StepPart
from footfall.processing.recognition.encoding.dynamics import (
    StrideParts,
    average_strides,
    build_strides,
    select_parts,
)
from footfall.processing.recognition.scoring.foot_reference import FootReference, to_feature_matrix
from footfall.processing.recognition.types import EncodedStep

MAX_STEP_COUNT = 12
"""Only this many of a walk's latest steps are scored. More would add no accuracy."""


def select_probe_steps(footprints: Sequence[EncodedStep]) -> list[EncodedStep]:
    return [step for step in footprints if not step.problem][-MAX_STEP_COUNT:]


class ProbeBatch(NamedTuple):
    """The first four fields have one row for each step, and the others one for each walk."""

    features: Array
    right: Array
    calibrated: Array
    part_indices: Array
    """Indices into `STEP_PARTS`."""
    step_counts: Array
    dynamics: Array
    """The mean stride vector, with NaN for the parts that the walk lacks."""

    @property
    def start_indices(self) -> Array:
        """The index of each walk's first step."""
        return np.asarray(self.step_counts.cumsum() - self.step_counts)

    @staticmethod
    def from_walks(walks: Sequence[Sequence[EncodedStep]]) -> ProbeBatch:
        """Each of `walks` must have at least one step, and no step may have a problem."""
        steps = [step for walk in walks for step in walk]
        return ProbeBatch(
            features=to_feature_matrix(steps),
            right=np.array([encoded.step.side == "right" for encoded in steps]),
            calibrated=np.array([encoded.step.calibrated for encoded in steps]),
            part_indices=np.array([STEP_PARTS.index(encoded.part) for encoded in steps]),
            step_counts=np.array([len(walk) for walk in walks]),
            dynamics=np.array([average_strides(build_strides([walk])) for walk in walks]),
        )

    @staticmethod
    def from_references(references: Sequence[FootReference]) -> ProbeBatch:
        """Make a walk of each sample step of each reference, and one of both."""
        walks = [
            (reference, feet, parts)
            for reference in references
            for feet, parts in (([0], StrideParts.LEFT), ([1], StrideParts.RIGHT), ([0, 1], ~StrideParts(0)))
            if np.isfinite(reference.sample_features[feet, 0]).all()
        ]
        step_counts = np.array([len(feet) for _, feet, _ in walks])
        return ProbeBatch(
            features=np.concatenate(
                [reference.sample_features[feet] for reference, feet, _ in walks], dtype=np.float32
            ),
            right=np.concatenate([feet for _, feet, _ in walks]) == 1,
            calibrated=np.repeat([reference.dynamics_calibrated for reference, *_ in walks], step_counts),
            part_indices=np.full(step_counts.sum(), STEP_PARTS.index(StepPart.COMPLETE)),
            step_counts=step_counts,
            dynamics=np.array(
                [select_parts(reference.sample_dynamics, parts) for reference, _, parts in walks]
            ),
        )
