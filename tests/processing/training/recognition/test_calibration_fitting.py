import numpy as np
import pytest

from footfall.processing.recognition.scoring.calibration import Hypotheses
from footfall.processing.training.recognition.calibration_fitting import NON_MATED_ODDS, TrainingSet, fit_term


def test_fitted_term_is_the_true_log_likelihood_ratio():
    """For unit Gaussians at -1 and 1, the log-likelihood ratio of x is 2x."""
    rng, count = np.random.default_rng(0), 40_000
    is_mated = np.arange(count) % 2 == 0
    features = {"signal": rng.normal(np.where(is_mated, 1, -1)), "noise": rng.normal(size=count)}
    weights = np.where(is_mated, 1, NON_MATED_ODDS)
    term = fit_term(TrainingSet(features, np.zeros(count, int), np.arange(count), is_mated, weights), 1)
    probes = {"signal": np.array([-1.0, 0, 2]), "noise": np.ones(3)}
    ratios = term.compute_log_ratios(Hypotheses(probes, np.zeros(3, int), np.arange(3), (4,)))
    assert ratios == pytest.approx([-2, 0, 4, -np.inf], abs=0.2)
