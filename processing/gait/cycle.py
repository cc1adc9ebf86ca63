"""Estimation of the gait period and of the step phase."""

import functools
import math
from typing import NamedTuple

import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.gait.clip import CROP_SHAPE, GaitClip
from footfall.processing.gait.settings import DEFAULT_GAIT_SETTINGS, CycleSettings

CANDIDATE_COUNT = 90
"""Number of step times that are tested, spaced geometrically."""
SHIN_ROWS = slice(48, 61)
"""Rows of a crop that contain the shins."""


class StepRhythm(NamedTuple):
    """A constant cadence."""

    period_s: float
    """Duration of two steps."""
    amplitude: float
    """RMS of the fitted sinusoid, from 0 to 1."""


def fit_step_rhythm(
    time_s: Array, phasors: Array, settings: CycleSettings = DEFAULT_GAIT_SETTINGS.cycles
) -> StepRhythm:
    """Return the cadence whose sinusoid fits the detector's step `phasors` best, by least squares.

    Zheng et al. (2012) count the peaks of the bounding box's width. A fit gives sub-frame precision.
    """
    rates_rad_s = _get_candidate_rates_rad_s(settings.min_step_time_s, settings.max_step_time_s)
    angle = np.outer(rates_rad_s, time_s - time_s[-1])
    cos, sin = (wave - wave.mean(1, keepdims=True) for wave in (np.cos(angle), np.sin(angle)))
    # Closed-form solution of the 2 x 2 normal equations, for each candidate.
    cc, ss, cs = (cos * cos).sum(1), (sin * sin).sum(1), (cos * sin).sum(1)
    c, s = cos @ phasors, sin @ phasors
    energy = (ss * np.abs(c) ** 2 - 2 * cs * (c * s.conj()).real + cc * np.abs(s) ** 2) / (
        cc * ss - cs * cs + 1e-3
    )
    best_index = energy.argmax()
    return StepRhythm(
        4 * math.pi / float(rates_rad_s[best_index]), math.sqrt(abs(energy[best_index]) / len(phasors))
    )


def estimate_step_phase(clip: GaitClip) -> Array:
    """Return each frame's phase in radians: 2π per step, and 0 at maximum leg separation."""
    angle = 4 * np.pi * (clip.time_s - clip.time_s[0]) / clip.period_s
    column_count = CROP_SHAPE[1]
    leg_profiles = clip.masks[:, SHIN_ROWS].sum(1, dtype=np.float32) + 1
    offsets = np.arange(column_count) - (column_count - 1) / 2
    leg_spread = np.sqrt(leg_profiles @ offsets**2 / leg_profiles.sum(1))
    design_matrix = np.stack([np.cos(angle), np.sin(angle), np.ones_like(angle)], 1)
    cos, sin, _ = np.linalg.lstsq(design_matrix, leg_spread)[0]
    return np.asarray(angle - np.arctan2(sin, cos))


@functools.cache
def _get_candidate_rates_rad_s(min_step_time_s: float, max_step_time_s: float) -> Array:
    return 2 * np.pi / np.geomspace(min_step_time_s, max_step_time_s, CANDIDATE_COUNT)
