"""The tail model, and the thresholds that the settings derive from it."""

import numpy as np
import pytest

from footfall.processing.recognition.scoring.tail import TailModel, convert_fpir_to_threshold, fit_tail
from footfall.processing.recognition.settings import RecognitionSettings

PRIOR = TailModel(0, 1)


def sample_top_scores(tail, search_count, gallery_size, seed=0):
    scores = np.random.default_rng(seed).exponential(tail.scale, (search_count, gallery_size))
    return tail.location + scores.max(1)


@pytest.mark.parametrize("gallery_size", [5, 200])
def test_threshold_has_the_stated_fpir_at_another_gallery_size(gallery_size):
    site = TailModel(3, 1.3)
    tail = fit_tail(sample_top_scores(site, 8000, 50), 50, PRIOR)
    scores = tail.normalise_scores(sample_top_scores(site, 20_000, gallery_size, seed=1), gallery_size)
    assert np.mean(scores >= convert_fpir_to_threshold(0.01)) == pytest.approx(0.01, rel=0.35)


def test_few_scores_give_the_prior_and_more_move_away_from_it_gradually():
    scores = sample_top_scores(TailModel(3, 1), 300, 20)
    assert fit_tail([], 20, PRIOR) == fit_tail([-np.inf] * 50, 20, PRIOR) == PRIOR
    locations = [fit_tail(scores[:count], 20, PRIOR).location for count in range(5, 300)]
    assert np.abs(np.diff(locations)).max() < 1 and locations[-1] > 2


def test_a_site_with_low_scores_keeps_the_start_of_the_prior_tail():
    assert fit_tail(sample_top_scores(TailModel(-9, 1), 3000, 20), 20, PRIOR).location == pytest.approx(
        0, abs=0.6
    )


@pytest.mark.parametrize(
    ("options", "expected_thresholds"),
    [
        ({}, (1.2, 3.91)),
        ({"fpir": 0.01, "door_fpir": 1e-5}, (0, 6.91)),
        ({"fpir": 1e-5}, (6.91, 6.91)),
        ({"threshold": 5}, (5, 7.71)),
        ({"threshold": -5}, (-5, 3.91)),
    ],
)
def test_rates_and_a_configured_threshold_set_both_thresholds(options, expected_thresholds):
    settings = RecognitionSettings(**options)
    assert (settings.match_threshold, settings.certain_threshold) == pytest.approx(expected_thresholds)
