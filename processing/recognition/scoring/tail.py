"""An exponential model of the upper tail of non-mated scores, for any modality.

It converts a raw score to the false-positive identification rate (FPIR) of a threshold at that score.
"""

import math

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from footfall.drivers.frames import Array

REFERENCE_FPIR = 0.01
"""The FPIR of a threshold at a normalised score of 0."""
TAIL_FRACTION = 0.1
"""The fraction of the probes whose top scores count as the tail."""
PRIOR_CUTOFF_COUNT, PRIOR_SCALE_COUNT = 6, 100
"""The weight of the prior in the tail's start and in its scale, as numbers of scores in the tail."""


class TailModel(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One non-mated comparison exceeds a score s with probability exp(-(s - location) / scale)."""

    location: float
    scale: float

    def normalise_scores(self, scores: Array, gallery_size: int) -> Array:
        """Return ln(REFERENCE_FPIR / FPIR) for thresholds at `scores`, in a search of `gallery_size`."""
        return (scores - self.location) / self.scale + math.log(REFERENCE_FPIR / gallery_size)


def convert_fpir_to_threshold(fpir: float) -> float:
    """Return the threshold on normalised scores that non-mated searches exceed with probability `fpir`."""
    return round(math.log(REFERENCE_FPIR / fpir), 2)


def fit_tail(
    top_scores: ArrayLike,
    comparison_counts: ArrayLike,
    prior: TailModel | None,
    *,
    tail_fraction: float = TAIL_FRACTION,
) -> TailModel:
    """Fit the exceedances over a high quantile (peaks over threshold), and shrink the result to `prior`.

    The tail never starts below the prior's: a few people cannot show that similar pairs are rare.

    Args:
        top_scores: The highest score of each non-mated search. Values that are not finite are ignored.
        comparison_counts: The number of people whom each search, or every search, compared.
        prior: The tail that is expected without data. It is returned if there are too few scores.
        tail_fraction: The fraction of `top_scores` that is fitted.
    """
    scores, counts = np.broadcast_arrays(np.asarray(top_scores, float), comparison_counts)
    scores, counts = scores[np.isfinite(scores)], counts[np.isfinite(scores)]
    exceedance_count = tail_fraction * len(scores)
    if prior and exceedance_count < 1:
        return prior
    cutoff = np.quantile(scores, 1 - tail_fraction)
    scale = max((scores - cutoff).clip(0).sum() / exceedance_count, 1e-3)
    log_rate = math.log(-math.log1p(-tail_fraction) / counts.mean())
    if prior:
        prior_cutoff = prior.location - prior.scale * log_rate
        excess = max(cutoff - prior_cutoff, 0)
        cutoff = prior_cutoff + excess * exceedance_count / (exceedance_count + PRIOR_CUTOFF_COUNT)
        scale += (prior.scale - scale) * PRIOR_SCALE_COUNT / (exceedance_count + PRIOR_SCALE_COUNT)
    return TailModel(round(float(cutoff + scale * log_rate), 3), round(float(scale), 3))
