import numpy as np
import pytest
from sklearn.metrics import det_curve

from footfall.processing.recognition.evaluation import metrics
from footfall.processing.recognition.evaluation.metrics import DetCurve, IdentificationTrial
from footfall.processing.recognition.types import Candidate


def make_trial(person, **scores):
    return IdentificationTrial(person, [Candidate(name, score) for name, score in scores.items()])


def test_cmc_counts_a_trial_without_candidates_as_a_miss_at_every_rank():
    trials = [
        make_trial("a", a=2, b=1),
        make_trial("a", b=2, a=1),
        make_trial("a", b=3, c=2, a=1),
        make_trial("a"),
    ]
    assert metrics.compute_cmc(trials).tolist() == [0.25, 0.5] + [0.75] * 8


def test_the_det_agrees_with_scikit_learn_and_the_eer_with_theory():
    rng = np.random.default_rng(0)
    mated_scores, non_mated_scores = rng.normal(2, 1, 4000).round(2), rng.normal(0, 1, 5000).round(2)
    curve = DetCurve.from_scores(mated_scores, non_mated_scores)
    false_positive_rate, false_negative_rate, _ = det_curve(
        [1] * len(mated_scores) + [0] * len(non_mated_scores), [*mated_scores, *non_mated_scores]
    )
    points = set(map(tuple, np.column_stack(curve[:2]).round(9)))
    assert set(map(tuple, np.c_[false_positive_rate, false_negative_rate].round(9))) <= points
    assert curve.equal_error_rate == pytest.approx(0.1587, abs=0.01)


@pytest.mark.parametrize(
    ("mated_scores", "non_mated_scores", "eer"),
    [([2, 3], [0, 1], 0), ([0], [0], 0.5), ([-np.inf], [-np.inf], 0.5), ([0], [1], 1)],
)
def test_the_eer_at_the_extremes(mated_scores, non_mated_scores, eer):
    assert DetCurve.from_scores(mated_scores, non_mated_scores).equal_error_rate == eer


def test_misidentification_is_a_false_negative_at_every_threshold():
    mated_trials = [make_trial("a", a=5), make_trial("a", a=1), make_trial("a", b=9, a=8), make_trial("a")]
    curve = metrics.compute_identification_det(mated_trials, [make_trial("x", a=3), make_trial("x", a=0)])
    assert (
        curve.get_false_negative_rate(0),
        curve.get_false_negative_rate(0.5),
        curve.get_false_negative_rate(1),
    ) == (0.75, 0.5, 0.5)


def test_verification_det_includes_every_identity_claim():
    curve = metrics.compute_verification_det(
        [make_trial("a", b=2, a=1), make_trial("b", b=3)], ["a", "b", "c"]
    )
    assert np.column_stack(curve[:2]).tolist() == [[0, 1], [0, 0.5], [0.25, 0.5], [0.25, 0]]


def test_precision_is_taken_at_the_first_rank_that_reaches_each_recall():
    precision = metrics.compute_precisions([True, False, False, True, False])
    assert precision.tolist() == [1.0] * 10 + [0.5] * 10


def test_decision_error_rates_count_the_returned_names():
    mated_trials = [IdentificationTrial("a", [], name) for name in ("a", "a", None, "b")]
    assert metrics.DecisionErrorRates.from_trials(
        mated_trials, [IdentificationTrial("x", [], "a"), IdentificationTrial("x", [])]
    ) == (0.5, 0.5, 0.25)
