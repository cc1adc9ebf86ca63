import numpy as np
import pytest
from scipy import ndimage

from footfall.processing.statistics.linear_model import LinearModel

PERSON_COUNT = 8
CONDITIONS, PEOPLE = np.repeat(range(3), PERSON_COUNT), np.tile(range(PERSON_COUNT), 3)
NO_BLOCKS, NO_COVARIATES = np.zeros(len(PEOPLE), int), np.zeros((len(PEOPLE), 0))


@pytest.fixture
def spm1d():
    return pytest.importorskip("spm1d")


def simulate_curves(seed, effect=0.0):
    """Return smooth curves with an SD near 1, and a peak at 70% that grows by `effect` per condition."""
    noise = 4 * ndimage.gaussian_filter1d(np.random.default_rng(seed).normal(size=(len(PEOPLE), 101)), 5)
    return noise + effect * CONDITIONS[:, None] * np.exp(-0.5 * ((np.arange(101) - 70) / 6) ** 2)


def test_f_and_its_threshold_match_spm1ds_anova(spm1d):
    curves = simulate_curves(0, effect=1.5)
    result = LinearModel(CONDITIONS, NO_BLOCKS, NO_COVARIATES).run_f_test(curves)
    expected = spm1d.stats.anova1(curves, CONDITIONS, equal_var=True)
    np.testing.assert_allclose(result.f, expected.z, rtol=1e-3, atol=1e-4)
    np.random.seed(0)  # noqa: NPY002 (spm1d uses the global generator)
    threshold = spm1d.stats.nonparam.anova1(curves, CONDITIONS).inference(0.05, iterations=1000).zstar
    assert result.f[result.p > 0.05].max() < 1.1 * threshold
    assert result.f[result.p <= 0.05].min() > 0.9 * threshold
    assert result.p[70] < 0.01


@pytest.mark.filterwarnings("ignore::UserWarning")  # spm1d warns about residuals, which F does not use
def test_f_matches_spm1ds_repeated_measures_anova(spm1d):
    curves = simulate_curves(1, effect=1.0) + 5 * PEOPLE[:, None]
    result = LinearModel(CONDITIONS, PEOPLE, NO_COVARIATES).run_f_test(curves, permutations=100)
    expected = spm1d.stats.anova1rm(curves, CONDITIONS, PEOPLE, equal_var=True)
    np.testing.assert_allclose(result.f, expected.z, rtol=1e-3, atol=1e-4)


def test_f_and_the_adjusted_means_match_spm1ds_linear_model(spm1d):
    groups = (CONDITIONS > 0).astype(int)
    speeds = np.random.default_rng(2).normal(1.2 + 0.2 * groups, 0.2)
    curves = simulate_curves(2, effect=1.0) + 8 * speeds[:, None]
    model = LinearModel(groups, NO_BLOCKS, speeds[:, None])
    expected = spm1d.stats.glm(curves, np.column_stack([groups, speeds, np.ones(len(groups))]), [1, 0, 0])
    np.testing.assert_allclose(
        model.run_f_test(curves, permutations=100).f, expected.z**2, rtol=1e-3, atol=1e-4
    )
    means = model.compute_adjusted_means(curves)
    np.testing.assert_allclose(means[1] - means[0], expected.beta[0], atol=1e-8)
    np.testing.assert_allclose(np.average(means, 0, np.bincount(groups)), curves.mean(0))


@pytest.mark.parametrize("blocks", [NO_BLOCKS, PEOPLE], ids=["groups", "repeated measures"])
def test_a_covariate_that_explains_the_difference_holds_the_error_rate(blocks):
    detections = []
    for seed in range(300):
        speeds = np.random.default_rng([seed, 1]).normal(1.2 + 0.2 * CONDITIONS, 0.2)[:, None]
        curves = simulate_curves(seed) + 10 * speeds
        models = (LinearModel(CONDITIONS, blocks, covariates) for covariates in (speeds, NO_COVARIATES))
        detections.append([model.run_f_test(curves, permutations=199).p.min() <= 0.05 for model in models])
    adjusted_rate, unadjusted_rate = np.mean(detections, 0)
    assert 0.02 < adjusted_rate < 0.085 and unadjusted_rate > 0.5


def test_confounding_and_too_few_units_are_recognised():
    assert LinearModel(CONDITIONS, NO_BLOCKS, 60.0 + CONDITIONS[:, None]).is_confounded
    assert not LinearModel(CONDITIONS, PEOPLE, 60.0 + PEOPLE[:, None]).is_confounded
    two_people = PEOPLE < 2
    model = LinearModel(CONDITIONS[two_people], PEOPLE[two_people], NO_COVARIATES[two_people])
    assert model.run_f_test(simulate_curves(0)[two_people]).min_attainable_p == pytest.approx(1 / 6, abs=0.02)
