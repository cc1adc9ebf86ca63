from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from footfall.processing.statistics.change import RetestInterval, estimate_mean
from footfall.processing.statistics.comparison import VISIT_VARIANCE_RATIO
from footfall.processing.statistics.reference import ReferenceGroup, ReferenceVisit, measure_change
from footfall.processing.statistics.reliability import compute_icc

NAME = "peak_kpa"


def build_stances(walks):
    """Return stubs of left steps. Each element of `walks` is one step's value, or a walk's values."""
    return [
        SimpleNamespace(
            side="left", is_steady=True, source=str(index), step=SimpleNamespace(walk=1), values={NAME: value}
        )
        for index, walk in enumerate(walks)
        for value in np.atleast_1d(walk)
    ]


def compare_values(before, after, reliability=None):
    return measure_change(build_stances(before), build_stances(after), NAME, "left", reliability)


def simulate_group(days, person_count=300, visit_sd=20, step_count=8):
    """Return people whose true means have an SD of 100, and whose steps have an SD of 40."""
    rng = np.random.default_rng(0)
    return ReferenceGroup(
        [
            [
                ReferenceVisit(day, build_stances(rng.normal(rng.normal(mean, visit_sd), 40, step_count)))
                for day in days
            ]
            for mean in rng.normal(500, 100, person_count)
        ]
    )


def test_the_icc_matches_the_example_of_shrout_and_fleiss():
    """The expected values are those that R and Stata give for the ratings of their 1979 paper."""
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    assert compute_icc(np.array(ratings)) == pytest.approx((0.2897638, 0.0187865, 0.7610844), abs=1e-6)


def test_the_confidence_interval_is_welchs():
    before, after = [410, 455, 390, 470, 430], [300, 390, 280, 350, 420, 310, 335]
    change = compare_values(before, after)
    expected = stats.ttest_ind(after, before, equal_var=False).confidence_interval()
    assert (change.difference - change.margin, change.difference + change.margin) == pytest.approx(expected)
    assert change.mdc > change.margin


@pytest.mark.parametrize(
    ("shape", "walk_sd", "min_rate"), [((8, 1), 0, 0.03), ((4, 4), 1, 0.02), ((1, 12), 1, 0.01)]
)
def test_at_most_5_percent_of_unchanged_measures_are_detectable(shape, walk_sd, min_rate):
    rng = np.random.default_rng(0)

    def simulate_visit():
        drift = rng.normal(0, VISIT_VARIANCE_RATIO**0.5)
        return drift + rng.normal(0, walk_sd, (shape[0], 1)) + rng.normal(size=shape)

    rate = np.mean([compare_values(simulate_visit(), simulate_visit()).is_detectable for _ in range(1500)])
    assert min_rate < rate < 0.062


@pytest.mark.parametrize("before", [[100, 101], [0.1, 0.1, 0.1]], ids=["two steps", "no variance"])
def test_a_change_without_a_variance_estimate_is_untested(before):
    change = compare_values(before, [900, 900, 900])
    assert change.margin is None and not change.is_detectable


def test_the_reference_mdc_recovers_the_variances_and_follows_the_step_counts():
    reliability = simulate_group([1, 2]).estimate_reliability(NAME, "left")
    assert reliability.icc.value == pytest.approx(100**2 / (100**2 + 20**2 + 40**2 / 8), abs=0.02)
    assert reliability.mdc == pytest.approx(1.96 * np.sqrt(2 * (20**2 + 40**2 / 8)), rel=0.08)
    expected_mdc = 1.96 * np.sqrt(2 * 20**2 + 40**2 * (1 / 3 + 1 / 4))
    change = compare_values([500, 501, 502], [550, 551, 552, 553], reliability)
    assert change.mdc == pytest.approx(expected_mdc, rel=0.08)
    assert change.margin < change.difference and not change.is_detectable


@pytest.mark.parametrize(
    ("days", "interval", "step_count"),
    [
        ([1, 1, 2], RetestInterval.BETWEEN_DAY, 8),
        ([1, 1], RetestInterval.SAME_DAY, 8),
        ([None, None], RetestInterval.UNDATED, 8),
        ([None], RetestInterval.SAME_DAY, 4),
    ],
)
def test_the_retest_interval_follows_the_dates(days, interval, step_count):
    reliability = simulate_group(days, person_count=5).estimate_reliability(NAME, "left")
    assert (reliability.interval, reliability.visit_count, reliability.step_count) == (
        interval,
        2,
        step_count,
    )


def test_the_normal_range_holds_95_percent_and_needs_five_people():
    group = simulate_group([1])
    low, high = group.compute_normal_range(NAME)
    means = [estimate_mean(visits[0].stances, NAME, "left").mean for visits in group.people]
    assert np.mean([low <= mean <= high for mean in means]) == pytest.approx(0.95, abs=0.01)
    assert ReferenceGroup(group.people[:4]).compute_normal_range(NAME) is None
