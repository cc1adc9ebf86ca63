"""Score calibration: the logistic-regression parameters, which are fitted on real steps."""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.recognition.scoring.tail import TailModel

MAX_LOG_RATIO = 200.0
"""A hypothesis is clipped to plus or minus this, so that its exponential is finite and not 0."""


class Hypotheses(NamedTuple):
    """The inputs of one term. Each row explains one comparison by one reference and one covariate."""

    features: dict[str, Array]
    covariate_indices: Array
    comparison_indices: Array
    """Flat indices into an array of `shape`."""
    shape: tuple[int, ...]
    """(probes, subjects)."""


class TermCalibration(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Maps hypotheses to a log-likelihood ratio: ln sum(exp(gain * (weights . features) + offset))."""

    weights: dict[str, float]
    gains: list[float]
    offsets: list[float]
    """One gain and one offset for each covariate, in the order of its enum."""

    def compute_log_ratios(self, hypotheses: Hypotheses) -> Array:
        """Return an array of `hypotheses.shape`, with -inf for a comparison that has no hypothesis."""
        features = np.array([hypotheses.features[name] for name in self.weights], float)
        sums = np.array([*self.weights.values()]) @ features
        gains, offsets = np.array([self.gains, self.offsets]).take(hypotheses.covariate_indices, 1)
        ratios = np.exp((gains * sums + offsets).clip(-MAX_LOG_RATIO, MAX_LOG_RATIO))
        totals = np.bincount(hypotheses.comparison_indices, ratios, math.prod(hypotheses.shape))
        return np.log(totals, out=np.full(len(totals), -np.inf), where=totals > 0).reshape(hypotheses.shape)


class ScoreCalibration(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The contents of `calibration.json`."""

    image: TermCalibration
    dynamics: TermCalibration
    fusion: TermCalibration
    tail: TailModel
    """The prior of a site's tail of non-mated log-likelihood ratios."""
