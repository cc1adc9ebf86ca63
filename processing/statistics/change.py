"""A measure's change between two visits, its confidence interval and the minimal detectable change (MDC).

The interval is Welch's, from the steps of the two visits. The MDC also allows for the drift between visits
with no true change, so it is the larger of the two.
"""

import math
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
lazy from scipy import special

from footfall.drivers.frames import Side
from footfall.processing.measures.stance import Stance
from footfall.processing.statistics.comparison import VISIT_VARIANCE_RATIO

UPPER_QUANTILE = 0.975
"""The upper end of a two-sided 95% interval."""
MIN_OBSERVATION_COUNT = 3
"""The fewest steps, or walks, from which a variance is estimated."""


class RetestInterval(StrEnum):
    """The time between the repeats from which an MDC was estimated."""

    BETWEEN_DAY = "between-day"
    UNDATED = "between-visit"
    SAME_DAY = "same-day"


class MeanEstimate(NamedTuple):
    """One foot's mean of a measure at one visit. The variances are 0 if there are too few steps."""

    step_count: int
    mean: float
    sampling_variance: float = 0.0
    drift_variance: float = 0.0
    """The expected variance between same-day visits, beyond `sampling_variance`."""
    degrees_of_freedom: int = 0

    @property
    def margin(self) -> float:
        """Half the width of the mean's confidence interval, or 0 if it has none."""
        return _compute_margin(self.sampling_variance, self.degrees_of_freedom)


class Change(NamedTuple):
    difference: float
    margin: float | None = None
    """Half the width of the confidence interval. None if the steps give no variance."""
    mdc: float | None = None
    mdc_interval: RetestInterval = RetestInterval.SAME_DAY

    @property
    def is_detectable(self) -> bool:
        """Whether the difference exceeds the MDC, and its confidence interval excludes 0."""
        if self.margin is None or self.mdc is None:
            return False
        return abs(self.difference) > max(self.margin, self.mdc)


def estimate_mean(stances: Sequence[Stance], name: str, side: Side) -> MeanEstimate | None:
    """Return the mean of the measure `name` over the steady steps of `side`, or None if none has it."""
    walks: dict[tuple[str | None, int], list[float]] = {}
    for stance in stances:
        if stance.side == side and (value := stance.values.get(name)) is not None and stance.is_steady:
            walks.setdefault((stance.source, stance.step.walk), []).append(float(value))
    return estimate_clustered_mean(list(walks.values()))


def estimate_clustered_mean(walks: Sequence[Sequence[float]]) -> MeanEstimate | None:
    """Return the mean of the values of all `walks`, or None if there is no walk.

    The steps of one walk share its pace, so the variance is cluster-robust, with the walk as the cluster.
    With too few walks for that, walks are assumed to differ from each other as much as their steps do.
    """
    if not walks:
        return None
    values = np.concatenate(walks)
    count, walk_count, mean = len(values), len(walks), float(values.mean())
    if count < MIN_OBSERVATION_COUNT:
        return MeanEstimate(count, mean)
    step_variance = float(values.var(ddof=1)) if np.ptp(values) else 0.0
    drift_variance = VISIT_VARIANCE_RATIO * step_variance
    if walk_count < MIN_OBSERVATION_COUNT:
        return MeanEstimate(
            count, mean, step_variance / count, drift_variance + step_variance / walk_count, count - 1
        )
    residuals = np.array([sum(walk) - mean * len(walk) for walk in walks])
    cluster_variance = float(residuals @ residuals) / count**2 * walk_count / (walk_count - 1)
    variance = max(cluster_variance, step_variance / count) if step_variance else 0.0
    return MeanEstimate(count, mean, variance, drift_variance, walk_count - 1)


def estimate_change(before: MeanEstimate, after: MeanEstimate) -> Change:
    """Return `after` minus `before`, with the same-day MDC that follows from their own variances."""
    difference, variance = after.mean - before.mean, before.sampling_variance + after.sampling_variance
    if not (variance and before.degrees_of_freedom and after.degrees_of_freedom):
        return Change(difference)
    degrees_of_freedom = variance**2 / sum(
        visit.sampling_variance**2 / visit.degrees_of_freedom for visit in (before, after)
    )
    retest_variance = variance + before.drift_variance + after.drift_variance
    return Change(
        difference,
        _compute_margin(variance, degrees_of_freedom),
        _compute_margin(retest_variance, degrees_of_freedom),
    )


def _compute_margin(variance: float, degrees_of_freedom: float) -> float:
    return (
        float(special.stdtrit(degrees_of_freedom, UPPER_QUANTILE)) * math.sqrt(variance) if variance else 0.0
    )
