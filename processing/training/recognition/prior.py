"""Fits the encoder's PCA basis and the prior of the image features."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from footfall.drivers.frames import Array
from footfall.processing.recognition.covariates import (
    COVARIATE_ARRAY_KEYS,
    LEARNED_COVARIATES,
    PARTIAL_STANCE_FRACTIONS,
    Covariate,
    CovariateExamples,
    CovariateModel,
)
from footfall.processing.recognition.encoding.encoder import StepEncoder, to_pca_input
from footfall.processing.recognition.encoding.sample_quality import CanonicalSample, extract_sample
from footfall.processing.recognition.scoring.plda import compute_whitening
from footfall.processing.recognition.types import FORCE_INDEX, FORCE_WEIGHT

BASIS_SIZE = 256
MIN_PIXEL_STD = 0.02
"""A pixel with a smaller standard deviation is outside every foot, and is dropped."""
COVARIATE_RANK = 96
"""A covariate model keeps this many directions: the most discriminative ones under that covariate."""
ISOTROPIC_NOISE_FRACTION = 1 / 1000
"""Covariance regularisation: this fraction of the trace is added in every direction."""
SOLE_PENALTY = 10
"""L2 regularisation of the sole classifier."""
RIDGE = 300
"""Shrinks a covariate model towards the identity, as the within-foot variation of this many steps would."""


def fit_basis(samples: Sequence[CanonicalSample]) -> dict[str, Array]:
    """Return the arrays of `basis.npz`."""
    pixel_indices = np.flatnonzero(np.std([sample.stack.ravel() for sample in samples], 0) > MIN_PIXEL_STD)
    vectors = np.array([to_pca_input(sample, pixel_indices) for sample in samples])
    pca = PCA(min(BASIS_SIZE, len(samples)), svd_solver="randomized", iterated_power=3, random_state=0)
    pca.fit(vectors)
    return {"used": pixel_indices, "mean": pca.mean_, "basis": pca.components_.T.round(4).astype(np.float16)}


def fit_prior(encoder: StepEncoder, feet: Iterable[CovariateExamples]) -> dict[str, Array]:
    """Return the arrays of `prior.npz`."""
    repeats, pairs, soles = _encode_examples(encoder, feet)
    means = np.array([features.mean(0) for features in repeats])
    residuals = np.concatenate([features - features.mean(0) for features in repeats])
    within = residuals.T @ residuals / (len(residuals) - len(means))
    between = np.cov(means.T)
    # Force is uninformative between different units. Replacing it with noise makes the model ignore it.
    force_noise = np.random.default_rng(0).normal(0, 5 * FORCE_WEIGHT, (len(pairs[Covariate.OTHER_UNITS]), 2))
    pairs[Covariate.OTHER_UNITS][..., FORCE_INDEX] = force_noise

    arrays = {
        "within": within.astype(np.float32),
        "between": between.astype(np.float32),
        "mean": means.mean(0),
        "soles": fit_sole_classifier(soles),
    }
    models = [
        _fit_covariate_model(pairs[name][:, 0], pairs[name][:, 1], within, between)
        for name in LEARNED_COVARIATES
    ]
    for index, key in enumerate(COVARIATE_ARRAY_KEYS):
        arrays[key] = np.array([model[index] for model in models], np.float16)
    return arrays


def _encode_examples(
    encoder: StepEncoder, feet: Iterable[CovariateExamples]
) -> tuple[list[Array], dict[Covariate, Array], list[tuple[int, Array]]]:
    """Return (steps, features) for each foot's repeats, (pairs, 2, features) for each covariate, and the
    class and features of each sole."""
    repeats = []
    soles: list[tuple[int, Array]] = []
    pairs = defaultdict(list)
    for foot in feet:
        features, parts = {}, {}
        for step in {*foot.repeats, *foot.soles, *(step for _, *pair in foot.pairs for step in pair)}:
            sample = extract_sample(encoder.locator, step)
            if isinstance(sample, CanonicalSample):
                features[step] = encoder.compute_features(sample)
                parts[step] = sample.part
        soles += [(label, features[step]) for label, step in enumerate(foot.soles) if step in features]
        repeat_features = [features[step] for step in foot.repeats if step in features]
        if len(repeat_features) > 1:
            repeats.append(np.array(repeat_features))
        for name, reference, probe in foot.pairs:
            if reference in features and probe in features:
                covariate = Covariate(parts[probe]) if parts[probe] in PARTIAL_STANCE_FRACTIONS else name
                pairs[covariate].append((features[reference], features[probe]))
    return repeats, {covariate: np.array(rows) for covariate, rows in pairs.items()}, soles


def fit_sole_classifier(soles: Sequence[tuple[int, Array]]) -> Array:
    """Return `PopulationPrior.sole_weights`, from the class and the features of each step."""
    labels, features = map(np.array, zip(*soles, strict=True))
    model = LogisticRegression(alpha=SOLE_PENALTY, max_iter=300).fit(features[:, :-1], labels)
    return np.vstack([model.coef_.T, model.intercept_]).astype(np.float32)


def _fit_covariate_model(references: Array, probes: Array, within: Array, between: Array) -> CovariateModel:
    """Regress `probes` on `references` with a ridge, and keep the leading discriminant directions.

    The noise covariance is that of the leave-one-out residuals. `within` and `between` are the within-foot
    and between-foot covariances.
    """
    identity = np.eye(len(within))
    regulariser = ISOTROPIC_NOISE_FRACTION * within.trace() * identity
    whitening = compute_whitening(within + regulariser)
    predictors = (references - references.mean(0)) @ whitening
    differences = probes - references
    inverse_gram = np.linalg.inv(predictors.T @ predictors + RIDGE * identity)
    transfer = identity + whitening @ inverse_gram @ (predictors.T @ (differences - differences.mean(0)))
    offset = probes.mean(0) - references.mean(0) @ transfer

    leverages = ((predictors @ inverse_gram) * predictors).sum(1, keepdims=True)
    residuals = (probes - references @ transfer - offset) / (1 - leverages)
    noise = residuals.T @ residuals / len(residuals)

    whitening = compute_whitening(transfer.T @ within @ transfer + noise + regulariser)
    _, eigenvectors = np.linalg.eigh(whitening.T @ transfer.T @ between @ transfer @ whitening)
    projection = whitening @ eigenvectors[:, -COVARIATE_RANK:]
    return CovariateModel(
        projection, transfer @ projection, offset @ projection, projection.T @ noise @ projection
    )
