"""Test-retest reliability of a measure in a group: the ICC, the standard error of measurement and the MDC."""

import math
from collections.abc import Sequence
from statistics import NormalDist, harmonic_mean
from typing import NamedTuple

import numpy as np
lazy from scipy import special

from footfall.drivers.frames import Array
from footfall.processing.statistics.change import UPPER_QUANTILE, MeanEstimate, RetestInterval

MIN_PERSON_COUNT = 5
NORMAL_QUANTILE = NormalDist().inv_cdf(UPPER_QUANTILE)


class IntraclassCorrelation(NamedTuple):
    """With its 95% confidence interval."""

    value: float
    low: float
    high: float


class Reliability(NamedTuple):
    interval: RetestInterval
    person_count: int
    visit_count: int
    step_count: float
    """The harmonic mean of the number of steps in a visit."""
    icc: IntraclassCorrelation
    sem: float
    """The standard error of measurement: the SD of one person's visit means."""
    sampling_variance: float
    """The part of the squared `sem` that is due to the limited `step_count`."""

    @property
    def mdc(self) -> float:
        return self.compute_mdc(self.step_count, self.step_count)

    def compute_mdc(self, before_count: float, after_count: float) -> float:
        """Return the 95% MDC between two visits with these numbers of steps."""
        count_ratio = self.step_count / before_count + self.step_count / after_count
        return NORMAL_QUANTILE * math.sqrt(2 * self.sem**2 + self.sampling_variance * (count_ratio - 2))


def estimate_reliability(
    people: Sequence[Sequence[MeanEstimate]], interval: RetestInterval
) -> Reliability | None:
    """Return the reliability over each person's first visits, as many as all who have a repeat have.

    It is None if fewer than `MIN_PERSON_COUNT` people have a repeat, or if no repeat differs.
    """
    people = [visits for visits in people if len(visits) > 1]
    if len(people) < MIN_PERSON_COUNT:
        return None
    visit_count = min(map(len, people))
    estimates = [visit for visits in people for visit in visits[:visit_count]]
    means = np.reshape([visit.mean for visit in estimates], (len(people), visit_count))
    if not np.ptp(means, axis=1).any():
        return None
    within_variance = float(means.var(axis=1, ddof=1).mean())
    sampling_variances = [visit.sampling_variance for visit in estimates if visit.degrees_of_freedom]
    return Reliability(
        interval=interval,
        person_count=len(people),
        visit_count=visit_count,
        step_count=harmonic_mean([visit.step_count for visit in estimates]),
        icc=compute_icc(means),
        sem=math.sqrt(within_variance),
        sampling_variance=min(within_variance, float(np.mean(sampling_variances or [0]))),
    )


def compute_icc(ratings: Array) -> IntraclassCorrelation:
    """Return Shrout and Fleiss's ICC(2,1) of (people, visits) `ratings`: absolute agreement of single visits.

    The interval uses Satterthwaite's degrees of freedom.
    """
    n, k = ratings.shape
    person_means, visit_means = ratings.mean(1, keepdims=True), ratings.mean(0)
    person_square, visit_square = k * person_means.var(ddof=1), n * visit_means.var(ddof=1)
    residuals = ratings - person_means - visit_means + ratings.mean()
    error_square = np.square(residuals).sum() / ((n - 1) * (k - 1))

    def evaluate_icc(f_ratio: float) -> float:
        scaled_square = person_square * f_ratio
        within_square = k * visit_square + (k * n - k - n) * error_square
        return float(n * (scaled_square - error_square) / (within_square + n * scaled_square))

    icc = evaluate_icc(1)
    visit_term, error_term = k * icc * visit_square, (n * (1 + (k - 1) * icc) - k * icc) * error_square
    if not visit_term + error_term:  # the people do not differ
        return IntraclassCorrelation(icc, icc, icc)
    degrees_of_freedom = (k - 1) * (visit_term + error_term) ** 2 / (visit_term**2 + error_term**2 / (n - 1))
    f_ratios = special.fdtri(degrees_of_freedom, n - 1, [1 - UPPER_QUANTILE, UPPER_QUANTILE])
    return IntraclassCorrelation(icc, *map(evaluate_icc, f_ratios))
