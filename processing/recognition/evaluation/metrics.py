"""Biometric performance metrics as in ISO/IEC 19795-1, and precision at fixed recalls.

FPIR is the fraction of non-mated searches that return a candidate at or above the threshold. FNIR is the
fraction of mated searches that do not return the mate at rank 1 and at or above the threshold. A failure to
acquire is a search that returns no candidate.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.recognition.types import Candidate

MAX_RANK = 10
NORMAL_QUANTILE_95 = 1.96
RECALLS = np.linspace(0.05, 1, 20).round(2)


class IdentificationTrial(NamedTuple):
    """One probe walk: the true `person`, a method's ranked candidates, and the name that it returned."""

    person: str
    candidates: Sequence[Candidate]
    identified_as: str | None = None

    @property
    def top_candidate(self) -> Candidate:
        return self.candidates[0] if self.candidates else Candidate("", -np.inf)


class DetCurve(NamedTuple):
    """Detection error trade-off: both error rates at each threshold, from the highest threshold down."""

    false_positive_rate: Array
    false_negative_rate: Array
    thresholds: Array
    """The first is infinite."""

    @classmethod
    def from_scores(cls, mated_scores: Sequence[float], non_mated_scores: Sequence[float]) -> DetCurve:
        """Use every finite score as a threshold. A score of -inf is rejected at all of them."""
        scores = np.unique([*mated_scores, *non_mated_scores])
        thresholds = np.r_[np.inf, scores[np.isfinite(scores)][::-1]]
        false_negative_rate = np.searchsorted(np.sort(mated_scores), thresholds) / len(mated_scores)
        true_negative_rate = np.searchsorted(np.sort(non_mated_scores), thresholds) / len(non_mated_scores)
        return cls(np.asarray(1 - true_negative_rate), np.asarray(false_negative_rate), thresholds)

    @property
    def equal_error_rate(self) -> float:
        """The rate at which the curve, extended to the accept-all point, crosses the diagonal."""
        false_positive_rate, false_negative_rate = (
            np.r_[self.false_positive_rate, 1],
            np.r_[self.false_negative_rate, 0],
        )
        return float(np.interp(0, false_positive_rate - false_negative_rate, false_positive_rate))

    def get_false_negative_rate(self, false_positive_rate: float) -> float:
        """Return the lowest false negative rate at or below `false_positive_rate`."""
        return float(self.false_negative_rate[self.false_positive_rate <= false_positive_rate + 1e-12].min())


class DecisionErrorRates(NamedTuple):
    """Error rates of the returned names, as fractions of the walks. `fnir` includes misidentifications."""

    fpir: float
    fnir: float
    misidentification_rate: float

    @classmethod
    def from_trials(
        cls, mated_trials: Sequence[IdentificationTrial], non_mated_trials: Sequence[IdentificationTrial]
    ) -> DecisionErrorRates:
        return cls(
            fmean(trial.identified_as is not None for trial in non_mated_trials),
            fmean(trial.identified_as != trial.person for trial in mated_trials),
            fmean(trial.identified_as not in (trial.person, None) for trial in mated_trials),
        )


class RateEstimate(NamedTuple):
    """An error rate and its 95% confidence interval, as fractions."""

    rate: float
    lower: float
    upper: float
    error_count: int
    search_count: int


def estimate_rate(outcomes: Iterable[tuple[str, bool]]) -> RateEstimate | None:
    """Estimate the error rate of (person, is an error) `outcomes`, or return None if there are none.

    The interval is Wilson's, at the effective sample size that the variance between people implies, because
    one person's errors are correlated.
    """
    errors_by_person = defaultdict(list)
    for person, is_error in outcomes:
        errors_by_person[person].append(is_error)
    if not errors_by_person:
        return None
    error_counts, search_counts = np.array([(sum(row), len(row)) for row in errors_by_person.values()]).T
    search_count = int(search_counts.sum())
    rate = float(error_counts.sum() / search_count)
    variance = np.square(error_counts - rate * search_counts).sum() / search_count**2
    effective_count = min(search_count, rate * (1 - rate) / variance) if variance else search_count
    weight = NORMAL_QUANTILE_95**2 / effective_count
    half_width = np.sqrt(weight * rate * (1 - rate) + weight**2 / 4)
    lower, upper = ((rate + weight / 2 + np.array([-half_width, half_width])) / (1 + weight)).clip(0, 1)
    return RateEstimate(rate, float(lower), float(upper), int(error_counts.sum()), search_count)


def compute_cmc(trials: Sequence[IdentificationTrial]) -> Array:
    """Return the cumulative match characteristic: the identification rate at ranks 1 to `MAX_RANK`."""
    hits = np.zeros((len(trials), MAX_RANK))
    for row, (person, candidates, _) in zip(hits, trials, strict=True):
        row[: len(candidates)] = [candidate.person == person for candidate in candidates[:MAX_RANK]]
    rates: Array = hits.cumsum(axis=1).mean(axis=0)
    return rates


def compute_verification_det(trials: Sequence[IdentificationTrial], people: Sequence[str]) -> DetCurve:
    """Return the DET of every walk claimed as each of `people`. A claim beyond `MAX_RANK` is rejected."""
    mated_scores: list[float] = []
    non_mated_scores: list[float] = []
    for person, candidates, _ in trials:
        scores = {candidate.person: candidate.score for candidate in candidates[:MAX_RANK]}
        for claimed in people:
            (mated_scores if claimed == person else non_mated_scores).append(scores.get(claimed, -np.inf))
    return DetCurve.from_scores(mated_scores, non_mated_scores)


def compute_identification_det(
    mated_trials: Sequence[IdentificationTrial], non_mated_trials: Sequence[IdentificationTrial]
) -> DetCurve:
    """Return FNIR against FPIR. A mated trial with the wrong top candidate is a false negative."""
    mated_scores = [
        trial.top_candidate.score if trial.top_candidate.person == trial.person else -np.inf
        for trial in mated_trials
    ]
    return DetCurve.from_scores(mated_scores, [trial.top_candidate.score for trial in non_mated_trials])


def compute_precisions(is_relevant: Sequence[bool]) -> Array:
    """Return the precision of a ranked list at the first rank that reaches each of `RECALLS`."""
    ranks = np.flatnonzero(is_relevant) + 1
    hit_counts = np.ceil(RECALLS * len(ranks) - 1e-9).astype(int)
    precisions: Array = hit_counts / ranks[hit_counts - 1]
    return precisions
