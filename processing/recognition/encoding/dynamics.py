"""Features of how a person walks, which any sole transmits: force, centre of pressure and foot placement."""

import cmath
import functools
import itertools
from collections.abc import Sequence
from enum import IntFlag

import numpy as np

from footfall.drivers.frames import SIDES, ZEBRIS_PITCH_MM, Array
from footfall.processing.recognition.types import FORCE_WEIGHT, STANCE_TIME_WEIGHT, EncodedStep
from footfall.processing.steps.step import Step

FORCE_BIN_COUNT, FORWARD_BIN_COUNT, LATERAL_BIN_COUNT = 32, 24, 16
STANCE_FORCE_FRACTION = 0.1
"""The stance is timed where the force crosses this fraction of its peak, which every mat can measure."""
FORCE_CURVE_WEIGHT, FORWARD_WEIGHT, LENGTH_WEIGHT = 40, 0.5, 0.3
"""Bring the step-to-step variation of each feature to the order of 1."""
CHORD_PHASES = (0.1, 0.8)
OUTLINE_LEVEL = 0.25
"""The value of the peak image, relative to its maximum, at which a row counts as fully within the print."""
STEP_LENGTH_RANGE_MM, MAX_STEP_WIDTH_MM, MAX_FOOT_ANGLE_DEG = (250, 1100), 350, 70
"""Two steps outside these limits are not consecutive steps of a straight walk."""
GEOMETRY_SCALES = np.array([3.0, 25.0, 20.0])
"""Typical step-to-step variation of the angle between the feet in degrees, and of step length and width."""
STEP_SIZE = FORCE_BIN_COUNT + FORWARD_BIN_COUNT + LATERAL_BIN_COUNT + 3
STRIDE_SIZE = 2 * STEP_SIZE + len(GEOMETRY_SCALES)
"""A stride vector is the dynamics of a left step, those of a right step, and their geometry."""
STRIDE_FORCE_INDICES = np.array([STEP_SIZE - 1, 2 * STEP_SIZE - 1])
_PART_STARTS = 0, STEP_SIZE, 2 * STEP_SIZE


class StrideParts(IntFlag):
    """The parts of a stride vector that were measured. The others are NaN."""

    LEFT = 1
    RIGHT = 2
    GEOMETRY = 4
    BOTH_FEET = LEFT | RIGHT

    @functools.cached_property
    def indices(self) -> Array:
        return np.flatnonzero(np.repeat([1, 2, 4], np.diff([*_PART_STARTS, STRIDE_SIZE])) & self.value)


STRIDE_VIEWS = StrideParts.LEFT, StrideParts.RIGHT, StrideParts.BOTH_FEET, ~StrideParts(0)
"""The combinations that occur: a geometry needs both feet."""


def compute_dynamics(step: Step, stack: Array) -> Array:
    """Return the force curve, the centre-of-pressure path, print length, log stance time and log mean force.

    `step` must be complete, and `stack` is its canonical image stack. The path is relative to its own mean
    and chord, with a left foot mirrored, so it does not depend on an estimate of the foot's pose.
    """
    start_s, end_s = _find_stance_limits_s(step)

    def average_bins(values: Array, bin_count: int) -> Array:
        times_s = start_s + (np.arange(4 * bin_count) + 0.5) * (end_s - start_s) / (4 * bin_count)
        return np.asarray(np.interp(times_s, step.time_s, values).reshape(-1, 4).mean(1))

    force_n = average_bins(step.force_n, FORCE_BIN_COUNT)
    path_mm = step.cop_mm @ (1, 1j) / _compute_chord_direction(step)
    forward_mm = average_bins(path_mm.real, FORWARD_BIN_COUNT)
    lateral_mm = average_bins(path_mm.imag, LATERAL_BIN_COUNT) * (1 if step.side == "right" else -1)
    row_peaks = stack[..., 0].max(1)
    length_mm = ZEBRIS_PITCH_MM * np.clip(row_peaks / (OUTLINE_LEVEL * row_peaks.max()), 0, 1).sum()
    parts = (
        FORCE_CURVE_WEIGHT * (force_n / force_n.mean() - 1),
        FORWARD_WEIGHT * (forward_mm - forward_mm.mean()),
        lateral_mm - lateral_mm.mean(),
        [
            LENGTH_WEIGHT * (length_mm - 280),
            STANCE_TIME_WEIGHT * np.log((end_s - start_s) / 0.7),
            FORCE_WEIGHT * np.log(force_n.mean() / 500),
        ],
    )
    return np.concatenate(parts, dtype=np.float32)


def compute_geometry(steps: Sequence[EncodedStep]) -> Array:
    """Return the angle between the feet, the step length and the step width of each two consecutive steps.

    The angle is the sum of both feet's toe-out, which needs no estimate of the direction of travel.
    """
    rows = []
    for first, second in itertools.pairwise(encoded.step for encoded in steps if encoded.is_complete):
        if first.side == second.side:
            continue
        sign = 1 if second.side == "right" else -1
        first_direction, second_direction = map(_compute_chord_direction, (first, second))
        angle_rad = cmath.phase(second_direction / first_direction)
        first_mm, second_mm = (np.average(step.cop_mm, 0, step.force_n) @ (1, 1j) for step in (first, second))
        offset_mm = (second_mm - first_mm) / (first_direction * cmath.rect(1, angle_rad / 2))
        row = sign * np.degrees(angle_rad), offset_mm.real, sign * offset_mm.imag
        min_length_mm, max_length_mm = STEP_LENGTH_RANGE_MM
        if (
            abs(row[0]) < MAX_FOOT_ANGLE_DEG
            and min_length_mm < row[1] < max_length_mm
            and abs(row[2]) < MAX_STEP_WIDTH_MM
        ):
            rows.append(row / GEOMETRY_SCALES)
    return np.array(rows, np.float32).reshape(-1, len(GEOMETRY_SCALES))


def build_strides(walks: Sequence[Sequence[EncodedStep]]) -> Array:
    """Return stride vectors. Row i has the i-th complete step of each foot and the i-th geometry, or NaN."""
    steps = [step for walk in walks for step in walk if step.is_complete]
    parts = [[encoded.dynamics for encoded in steps if encoded.step.side == side] for side in SIDES]
    parts.append([row for walk in walks for row in compute_geometry(walk)])
    strides = np.full((max(map(len, parts[:2])), STRIDE_SIZE), np.nan, np.float32)
    for part, rows in zip(StrideParts, parts, strict=True):
        if rows:
            strides[: len(rows), part.indices] = rows[: len(strides)]
    return strides


def average_strides(strides: Array) -> Array:
    counts = np.isfinite(strides).sum(0)
    return np.asarray(np.nansum(strides, 0) / np.where(counts, counts, np.nan), np.float32)


def find_parts(strides: Array) -> Array:
    """Return the `StrideParts` of each stride vector, as integers."""
    return np.asarray(np.isfinite(strides[..., _PART_STARTS]) @ (1, 2, 4))


def select_parts(stride: Array, parts: StrideParts) -> Array:
    """Return a copy of `stride` with NaN outside `parts`."""
    selected = np.full(STRIDE_SIZE, np.nan, np.float32)
    selected[parts.indices] = stride[parts.indices]
    return selected


def _find_stance_limits_s(step: Step) -> tuple[float, float]:
    """Return the first and the last time at which the force crosses the threshold, between frames."""
    threshold_n = STANCE_FORCE_FRACTION * step.force_n.max()
    start_s = np.interp(threshold_n, np.maximum.accumulate(step.force_n), step.time_s)
    end_s = np.interp(threshold_n, np.maximum.accumulate(step.force_n[::-1]), step.time_s[::-1])
    return float(start_s), float(end_s)


def _compute_chord_direction(step: Step) -> complex:
    """Return the direction in which the centre of pressure advances, as x + iy of unit length."""
    times_s = np.interp(CHORD_PHASES, (0, 1), (step.start_s, step.end_s))
    start_mm, end_mm = np.interp(times_s, step.time_s, step.cop_mm @ (1, 1j))
    return cmath.rect(1, cmath.phase(end_mm - start_mm))
