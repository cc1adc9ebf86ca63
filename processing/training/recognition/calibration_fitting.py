"""Fits the score calibration by logistic regression: the two terms, then their fusion, then the tail."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from footfall.drivers.frames import Array
from footfall.processing.recognition.covariates import COVARIATES, DynamicsCovariate
from footfall.processing.recognition.scoring.calibration import Hypotheses, ScoreCalibration, TermCalibration
from footfall.processing.recognition.scoring.plda import compute_whitening
from footfall.processing.recognition.scoring.tail import TailModel, fit_tail
from footfall.processing.training.progress import ProgressTracker, skip_progress
from footfall.processing.training.recognition.attempts import NON_MATED, Attempts, generate_attempts
from footfall.processing.training.recognition.protocol import FORCE_CONDITIONS, Cohort

NON_MATED_ODDS = 30
"""The weight of all non-mated comparisons relative to the mated. It sets the operating point of the fit."""
HARD_NEGATIVE_COUNT = 2
"""A probe's nearest non-mated subjects are always sampled. The others are sampled sparsely."""
STEP_SAMPLE_FRACTION = 0.4
"""The fraction of the steps on which the image term is fitted."""
PRIOR_TAIL_FRACTION = 0.02
SHRINKAGE = 1e-5
"""L2 regularisation of the log gains and the offsets, which determines those of a rare covariate."""
_MAX_ITERATIONS, _MAX_LOG_ODDS = 300, 60


class TrainingSet(NamedTuple):
    """Sampled comparisons. The first three fields have a row for each hypothesis, as in `Hypotheses`."""

    features: dict[str, Array]
    covariate_indices: Array
    comparison_indices: Array
    is_mated: Array
    weights: Array


def fit_calibration(
    cohorts: Sequence[Cohort],
    seed: int,
    default_dynamics: TermCalibration,
    progress: ProgressTracker = skip_progress,
) -> ScoreCalibration:
    """Fit on the development subjects. Without force curves, the dynamics term is `default_dynamics`."""
    image = fit_term(sample_images(cohorts, seed, progress), len(COVARIATES), has_gains=True)
    dynamics = default_dynamics
    if force_cohorts := [cohort for cohort in cohorts if cohort.conditions is FORCE_CONDITIONS]:
        dynamics = fit_term(sample_dynamics(force_cohorts, seed), len(DynamicsCovariate))
    fusion_set, searches = sample_fusion(cohorts, seed, image, dynamics, progress)
    fusion = fit_term(fusion_set, 1)
    tail = _fit_prior_tail(fusion, searches)
    return ScoreCalibration(image=image, dynamics=dynamics, fusion=fusion, tail=tail)


def sample_images(
    cohorts: Sequence[Cohort], seed: int, progress: ProgressTracker = skip_progress
) -> TrainingSet:
    rng, sets = np.random.default_rng(seed), []
    for site, references, probes, *labels in progress(generate_attempts(cohorts, seed), "Comparing steps"):
        hypotheses = site.compare_images(probes, references)
        step_labels = (np.repeat(column, probes.step_counts) for column in labels)
        sets.append(
            _sample_comparisons(hypotheses, "distance_ratio", STEP_SAMPLE_FRACTION, rng, *step_labels)
        )
    return _merge_sets(sets)


def sample_dynamics(cohorts: Sequence[Cohort], seed: int) -> TrainingSet:
    rng = np.random.default_rng(seed)
    return _merge_sets(
        [
            _sample_comparisons(site.compare_dynamics(probes, references), "distance_ratio", 1, rng, *labels)
            for site, references, probes, *labels in generate_attempts(cohorts, seed)
        ]
    )


def sample_fusion(
    cohorts: Sequence[Cohort],
    seed: int,
    image: TermCalibration,
    dynamics: TermCalibration,
    progress: ProgressTracker = skip_progress,
) -> tuple[TrainingSet, list[tuple[Hypotheses, Array]]]:
    """Return the fusion's training set, and each adapted gallery's comparisons with its non-mated mask."""
    rng, fusion_sets, searches = np.random.default_rng(seed), [], []
    for attempts in progress(generate_attempts(cohorts, seed), "Comparing walks"):
        hypotheses = combine_terms(attempts, image, dynamics)
        fusion_sets.append(
            _sample_comparisons(hypotheses, "image", 1, rng, attempts.subject_indices, attempts.weights)
        )
        if attempts.site.references:
            searches.append((hypotheses, attempts.subject_indices == NON_MATED))
    return _merge_sets(fusion_sets), searches


def combine_terms(attempts: Attempts, image: TermCalibration, dynamics: TermCalibration) -> Hypotheses:
    site, references, probes, *_ = attempts
    return site.combine_terms(
        probes,
        image.compute_log_ratios(site.compare_images(probes, references)),
        dynamics.compute_log_ratios(site.compare_dynamics(probes, references)),
    )


def fit_term(samples: TrainingSet, covariate_count: int, *, has_gains: bool = False) -> TermCalibration:
    """Minimise the weighted cross-entropy of the comparisons. Without `has_gains` every gain is 1."""
    names = list(samples.features)
    covariates, comparisons, is_mated = (
        samples.covariate_indices,
        samples.comparison_indices,
        samples.is_mated,
    )
    sample_weights = samples.weights / samples.weights[is_mated].sum()

    # L-BFGS converges much faster on whitened features.
    values = np.column_stack([samples.features[name] for name in names])
    whitening = compute_whitening(np.cov(values.T) + 1e-5 * np.eye(len(names)))
    centre = values.mean(0)
    features = (values - centre) @ whitening

    def split_parameters(parameters: Array) -> list[Array]:
        return np.split(parameters, [len(names), len(names) + covariate_count])

    def compute_loss_and_gradient(parameters: Array) -> tuple[float, Array]:
        weights, log_gains, offsets = split_parameters(parameters)
        gains = np.exp(log_gains.clip(-3, 3))[covariates]
        sums = features @ weights.astype(np.float32) * gains
        row_odds = np.exp(np.clip(sums + offsets[covariates], -_MAX_LOG_ODDS, _MAX_LOG_ODDS))
        odds = np.bincount(comparisons, row_odds, len(is_mated))
        deviations = np.concatenate([np.zeros(len(names)), 10 * log_gains, offsets - offsets.mean()])
        loss = (
            sample_weights @ (np.log1p(odds) - is_mated * np.log(odds)) + SHRINKAGE * deviations @ deviations
        )
        row_gradients = row_odds * (sample_weights * (1 / (1 + odds) - is_mated / odds))[comparisons]
        gradients = (
            (row_gradients * gains).astype(np.float32) @ features,
            has_gains * np.bincount(covariates, row_gradients * sums, covariate_count)
            + 200 * SHRINKAGE * log_gains,
            np.bincount(covariates, row_gradients, covariate_count)
            + 2 * SHRINKAGE * (offsets - offsets.mean()),
        )
        return float(loss), np.concatenate(gradients)

    initial = np.concatenate([np.zeros(len(names) + covariate_count), np.full(covariate_count, -5.0)])
    options = {"maxiter": _MAX_ITERATIONS, "maxcor": len(initial), "ftol": 1e-7}
    result = minimize(compute_loss_and_gradient, initial, jac=True, method="L-BFGS-B", options=options)
    weights, log_gains, offsets = split_parameters(result.x)
    weights, gains = whitening @ weights, np.exp(log_gains)
    offsets += math.log(NON_MATED_ODDS) - gains * (centre @ weights)
    return TermCalibration(
        weights=dict(zip(names, weights.round(3).tolist(), strict=True)),
        gains=gains.round(3).tolist(),
        offsets=offsets.round(3).tolist(),
    )


def _fit_prior_tail(fusion: TermCalibration, searches: Sequence[tuple[Hypotheses, Array]]) -> TailModel:
    top_ratios = [fusion.compute_log_ratios(hypotheses)[mask].max(1) for hypotheses, mask in searches]
    sizes = np.repeat([hypotheses.shape[1] for hypotheses, _ in searches], list(map(len, top_ratios)))
    return fit_tail(np.concatenate(top_ratios), sizes, None, tail_fraction=PRIOR_TAIL_FRACTION)


def _sample_comparisons(
    hypotheses: Hypotheses,
    similarity_name: str,
    probe_fraction: float,
    rng: np.random.Generator,
    subject_indices: Array,
    probe_weights: Array,
) -> TrainingSet:
    """Sample the mated comparisons, and those of walkers who are not enrolled, with importance weights."""
    subject_count = hypotheses.shape[1]
    similarities = np.full(hypotheses.shape, -np.inf)
    np.maximum.at(similarities.ravel(), hypotheses.comparison_indices, hypotheses.features[similarity_name])
    is_mated = subject_indices[:, None] == np.arange(subject_count)
    is_hard = np.argsort(np.argsort(-similarities)) < HARD_NEGATIVE_COUNT
    probabilities = probe_fraction * np.where(is_hard | is_mated, 1, 1 / subject_count)
    is_eligible = (is_mated | (subject_indices == NON_MATED)[:, None]) & np.isfinite(similarities)
    is_sampled = is_eligible & (rng.random(hypotheses.shape) < probabilities)
    weights = probe_weights[:, None] / probabilities * np.where(is_mated, 1, NON_MATED_ODDS / subject_count)
    rows = is_sampled.flat[hypotheses.comparison_indices]
    return TrainingSet(
        {name: values[rows].astype(np.float32) for name, values in hypotheses.features.items()},
        hypotheses.covariate_indices[rows],
        (is_sampled.cumsum() - 1)[hypotheses.comparison_indices[rows]],
        is_mated[is_sampled],
        weights[is_sampled],
    )


def _merge_sets(sets: Sequence[TrainingSet]) -> TrainingSet:
    starts = np.cumsum([0, *(len(part.is_mated) for part in sets[:-1])])
    return TrainingSet(
        {name: np.concatenate([part.features[name] for part in sets]) for name in sets[0].features},
        np.concatenate([part.covariate_indices for part in sets]),
        np.concatenate([part.comparison_indices + start for part, start in zip(sets, starts, strict=True)]),
        np.concatenate([part.is_mated for part in sets]),
        np.concatenate([part.weights for part in sets]),
    )
