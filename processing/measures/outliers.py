"""Detection of the steps of a visit that are unlike the patient's other steps, such as a stumble.

It uses the modified z-score of Iglewicz and Hoaglin on stance time, maximum force and contact area. Peak
pressure is not tested: it is what a clinic looks for, and it varies widely between normal steps.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from footfall.drivers.frames import SIDES
from footfall.processing.measures.stance import Stance

MIN_STEP_COUNT = 5
"""A foot with fewer steps has no outliers."""
MAX_MODIFIED_Z_SCORE = 3.5
MIN_RELATIVE_DEVIATION = 0.15
"""An outlier also differs from the median by this fraction. A few similar steps can have a MAD near 0."""
_SD_PER_MAD = 1.4826


def find_outliers(stances: Sequence[Stance]) -> list[Stance]:
    """Return those of `stances`, one visit's steps of steady walking, that are outliers for their foot."""
    outliers: list[Stance] = []
    for side in SIDES:
        side_stances = [stance for stance in stances if stance.side == side]
        if len(side_stances) >= MIN_STEP_COUNT:
            features = np.array([_compute_features(stance) for stance in side_stances])
            medians = np.median(features, 0)
            deviations = np.abs(features - medians)
            robust_sds = _SD_PER_MAD * np.median(deviations, 0)
            limits = np.maximum(MAX_MODIFIED_Z_SCORE * robust_sds, MIN_RELATIVE_DEVIATION * medians)
            outliers += compress(side_stances, (deviations > limits).any(1))
    return outliers


def _compute_features(stance: Stance) -> tuple[float, float, float]:
    step = stance.step
    area_mm2 = np.count_nonzero(step.peak_kpa) * step.pitch_mm[0] * step.pitch_mm[1]
    return stance.toe_off_s - stance.strike_s, float(step.force_n.max()), float(area_mm2)
