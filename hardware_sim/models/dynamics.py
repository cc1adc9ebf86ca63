"""A Gaussian model of a step's force curve, centre-of-pressure path and toe-out, fitted on real walkers.

A step's dynamics are one vector: the population mean, plus an independent deviation for each
`VariationSource`. `datasets/dynamics_fitting.py` estimates the means and covariances in `dynamics.npz` from
GaitRec (Horsak et al., Scientific Data 7, 2020) and the Gutenberg Gait Database (Horst et al., Scientific
Data 8, 2021), as prepared by Duncanson et al. for ForceID. The file holds no measured curve.
"""

import cmath
import functools
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from footfall.drivers.frames import Array

MODEL_PATH = Path(__file__).with_name("dynamics.npz")
PHASES = np.linspace(0, 1, 51)
LOG_FORCE, PHASE_ADVANCE, LATERAL = (slice(i * len(PHASES), (i + 1) * len(PHASES)) for i in range(3))
"""The curves of a dynamics vector, at `PHASES`: the log force in body weights, the lead of the centre of
pressure over the mean progress in fractions of the stance, and its offset from its chord in foot lengths."""
TOE_OUT = -1
"""The index of the chord's outward angle from the direction of travel, in radians."""
PATH_WINDOW = (0.06, 0.9)
"""Outside these phases the force is too low for a force plate to locate it, so the path is not modelled."""
CHORD_PHASES = (0.1, 0.8)
LATERAL_TAPER = np.interp(PHASES, (0, *PATH_WINDOW, 0.96), (0, 1, 1, 0))
TIME_WEIGHT = 0.3
"""The weight of elapsed time in the progress, which keeps it invertible where the path stalls."""
MIN_LATERAL_VARIANCE = 0.03**2
"""In squared foot lengths. Limits the tilt of a narrow contact area."""


class VariationSource(IntEnum):
    PERSON = 0
    STEP = 1
    SESSION = 2
    """The difference between two sessions."""
    SPEED = 3
    """The individual response to one unit of relative speed."""
    FOOTWEAR = 4
    """The individual response to a pair of shoes."""


class DynamicsModel(NamedTuple):
    mean: Array
    """Barefoot, at the preferred speed."""
    mean_progress: Array
    slow_effect: Array
    fast_effect: Array
    shod_effect: Array
    loadings: Array
    """(source, 2, factors, vector): the factors that both feet share, then those of each foot alone."""

    def sample_deviation(self, source: VariationSource, rng: np.random.Generator) -> Array:
        """Return (2 feet, vector)."""
        shared, unilateral = self.loadings[source]
        scores = rng.standard_normal((3, len(shared)))
        return np.asarray(scores[0] @ shared + scores[1:] @ unilateral)

    def sample_person(self, speed_score: float, rng: np.random.Generator) -> Array:
        """Return the mean dynamics of two feet, given the standard score of the preferred speed."""
        shared, unilateral = self.loadings[VariationSource.PERSON]
        speed_effect = (self.fast_effect - self.slow_effect)[LOG_FORCE] * np.exp(2 * self.mean[LOG_FORCE])
        speed_axis = shared[:, LOG_FORCE] @ speed_effect
        speed_axis /= np.linalg.norm(speed_axis)
        scores = rng.standard_normal((3, len(shared)))
        scores[0] += (speed_score - scores[0] @ speed_axis) * speed_axis
        return np.asarray(self.mean + scores[0] @ shared + scores[1:] @ unilateral)

    def sample_change(
        self,
        rng: np.random.Generator,
        *,
        relative_speed: float = 0.0,
        shod: bool = False,
        new_session: bool = False,
    ) -> Array:
        """Return one person's change from barefoot walking at the preferred speed, as (2 feet, vector)."""
        speed_effect = self.fast_effect if relative_speed > 0 else self.slow_effect
        return np.asarray(
            abs(relative_speed) * (speed_effect + self.sample_deviation(VariationSource.SPEED, rng))
            + shod * (self.shod_effect + self.sample_deviation(VariationSource.FOOTWEAR, rng))
            + new_session * self.sample_deviation(VariationSource.SESSION, rng)
        )

    def get_toe_out_sds_rad(self, source: VariationSource) -> Array:
        """Return the standard deviations of the shared and the unilateral part of the toe-out."""
        return np.asarray(np.linalg.norm(self.loadings[source, :, :, TOE_OUT], axis=1))


@functools.cache
def load_dynamics_model() -> DynamicsModel:
    with np.load(MODEL_PATH) as arrays:
        return DynamicsModel(*(arrays[name].astype(float) for name in DynamicsModel._fields))


def decompose_path(path: Array) -> tuple[Array, Array, float]:
    """Return the progress, the offset from the chord and the chord's angle, of a centre-of-pressure path.

    `path` is forward + i * lateral at `PHASES`. The progress increases strictly, and equals the phase outside
    `PATH_WINDOW`.
    """
    chord_start, chord_end = np.interp(CHORD_PHASES, PHASES, path)
    angle_rad = cmath.phase(chord_end - chord_start)
    aligned = (path - chord_start) * cmath.rect(1, -angle_rad)
    clipped_phases = PHASES.clip(*PATH_WINDOW)
    forward = np.maximum.accumulate(np.interp(clipped_phases, PHASES, aligned.real))
    travel = np.interp(forward, forward[[0, -1]], PATH_WINDOW)
    return PHASES + (1 - TIME_WEIGHT) * (travel - clipped_phases), aligned.imag * LATERAL_TAPER, angle_rad


def shift_laterally(cells: Array, across: Array, shifts: Array) -> None:
    """Tilt `cells` (frames, cells) in place, to move each frame's centre of pressure by `shifts`.

    `across` is each cell's lateral position. It and `shifts` are in foot lengths. The force is not preserved.
    """
    totals = cells.sum(1) + 1e-6
    means = cells @ across / totals
    slopes = shifts / np.maximum(cells @ across**2 / totals - means**2, MIN_LATERAL_VARIANCE)
    cells *= np.exp(slopes.astype(np.float32)[:, None] * (across - means[:, None]))
