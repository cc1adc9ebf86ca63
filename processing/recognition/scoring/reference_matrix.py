"""The `FootReference`s of a gallery concatenated into matrices."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.recognition.encoding.dynamics import STRIDE_FORCE_INDICES
from footfall.processing.recognition.scoring.foot_reference import FootReference
from footfall.processing.recognition.scoring.probes import ProbeBatch
from footfall.processing.recognition.types import FORCE_INDEX

_MAX_FORCE_OFFSET_ROWS = 600
"""More rows would barely improve `raw_force_offset`, and would change it with every enrolment."""


class ReferenceMatrix(NamedTuple):
    """See `FootReference`. The first six fields have a row for each cluster, and the next three for each
    subject. Forces in raw counts are relative to `raw_force_offset`."""

    means: Array
    subject_indices: Array
    right: Array
    calibrated: Array
    counts: Array
    has_contralateral: Array
    """Whether the subject's other foot is also enrolled."""
    dynamics: Array
    dynamics_calibrated: Array
    stride_counts: Array
    raw_force_offset: float | None
    """Mean force feature of the uncalibrated rows. Raw counts have no scale, so this is taken as typical."""

    @staticmethod
    def from_references(
        references: Sequence[FootReference], raw_force_offset: float | None = None
    ) -> ReferenceMatrix:
        """Concatenate `references`. By default `raw_force_offset` is estimated from them."""
        means = np.concatenate([reference.means for reference in references], dtype=np.float32)
        right = np.concatenate([reference.right for reference in references])
        calibrated = np.concatenate([reference.calibrated for reference in references])
        subject_indices = np.repeat(
            np.arange(len(references)), [len(reference.means) for reference in references]
        )
        is_foot_enrolled = np.bincount(2 * subject_indices + right, minlength=2 * len(references)) > 0
        dynamics = np.array([reference.dynamics for reference in references], np.float32)
        dynamics_calibrated = np.array([reference.dynamics_calibrated for reference in references])
        if raw_force_offset is None and not calibrated.all():
            raw_force_offset = float(means[~calibrated, FORCE_INDEX][:_MAX_FORCE_OFFSET_ROWS].mean())
        if raw_force_offset is not None:
            means[~calibrated, FORCE_INDEX] -= raw_force_offset
            dynamics[np.ix_(~dynamics_calibrated, STRIDE_FORCE_INDICES)] -= raw_force_offset
        return ReferenceMatrix(
            means=means,
            subject_indices=subject_indices,
            right=right,
            calibrated=calibrated,
            counts=np.concatenate([reference.counts for reference in references]),
            has_contralateral=is_foot_enrolled[2 * subject_indices + ~right],
            dynamics=dynamics,
            dynamics_calibrated=dynamics_calibrated,
            stride_counts=np.array([reference.stride_count for reference in references]),
            raw_force_offset=raw_force_offset,
        )

    def normalise_probes(self, probes: ProbeBatch) -> ProbeBatch:
        """Return `probes` with `raw_force_offset` subtracted from the forces that are in raw counts."""
        if probes.calibrated.all():
            return probes
        features, dynamics, is_raw = probes.features.copy(), probes.dynamics.copy(), ~probes.calibrated
        if self.raw_force_offset is None:
            features[is_raw, FORCE_INDEX] = 0
        else:
            features[is_raw, FORCE_INDEX] -= self.raw_force_offset
            dynamics[np.ix_(is_raw[probes.start_indices], STRIDE_FORCE_INDICES)] -= self.raw_force_offset
        return probes._replace(features=features, dynamics=dynamics)
