"""Two-covariance probabilistic linear discriminant analysis (PLDA) with Student's t distributions.

A person's mean varies about the population's with the between covariance, and a step about that mean with the
within covariance. Both are maximum a posteriori estimates from a shipped prior and the site's references.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.recognition.covariates import CovariateModel


class PldaSettings(NamedTuple):
    mean_count: float
    between_count: float
    """The weights of the prior's mean and between covariance, as numbers of references."""
    within_count: float
    """The weight of the prior's within covariance, as a number of steps."""
    noise_floor: float
    """This fraction of the mean within variance is added in every direction."""
    reference_noise: float
    """The error variance of a reference, relative to the within covariance. It shrinks to the mean."""
    degrees_of_freedom: float


IMAGE_SETTINGS = PldaSettings(3, 100, 25, noise_floor=0.8, reference_noise=0, degrees_of_freedom=1)
DYNAMICS_SETTINGS = PldaSettings(10, 300, 100, noise_floor=0.04, reference_noise=1.3, degrees_of_freedom=200)


@dataclass(frozen=True, kw_only=True, eq=False)
class PldaPrior:
    mean: Array
    between: Array
    within: Array
    covariate_models: Mapping[str, CovariateModel]
    """A covariate that is absent changes nothing."""
    settings: PldaSettings

    def select_features(self, indices: Array) -> Self:
        """Return the marginal of the features at `indices`. No covariate may have a projection."""
        block = np.ix_(indices, indices)
        models = {
            name: CovariateModel(None, None, model.offset[indices], model.noise_covariance[block])
            for name, model in self.covariate_models.items()
        }
        return replace(
            self,
            mean=self.mean[indices],
            between=self.between[block],
            within=self.within[block],
            covariate_models=models,
        )

    @functools.cached_property
    def whitening(self) -> Array:
        """Whitening matrix, scaled so that a within-person residual has an expected squared norm of 1."""
        floor = self.settings.noise_floor * self.within.diagonal().mean()
        matrix = compute_whitening(self.within + floor * np.eye(len(self.within)))
        return np.asarray(matrix / np.sqrt(np.sum(matrix * (self.within @ matrix))))


class PldaMetric(NamedTuple):
    """The mated and the non-mated distributions, as affine maps that whiten them.

    The first axis of each array is the covariate, so that one matrix product serves several covariates.
    """

    probe_projection: Array
    reference_projection: Array
    mated_offset: Array
    non_mated_projection: Array
    """It applies after `probe_projection`, where it is smaller."""
    non_mated_offset: Array
    log_variance_ratio: Array
    """The mean over the dimensions of ln(non-mated variance / mated variance)."""
    degrees_of_freedom: float

    def compute_log_distances(self, probes: Array, references: Array) -> tuple[Array, Array]:
        """Return ln of the squared Mahalanobis distance per dimension, as it occurs in a t density.

        The first result is (covariates, probes, references). The second, to the population, is (covariates,
        probes).
        """
        points = probes @ self.probe_projection
        centres = references @ self.reference_projection + self.mated_offset
        mated = np.vecdot(points, points)[..., None] + np.vecdot(centres, centres)[:, None]
        mated -= 2 * points @ centres.mT
        deviations = points @ self.non_mated_projection - self.non_mated_offset
        scale = self.degrees_of_freedom + points.shape[-1]
        return (
            np.log((np.maximum(mated, 0) + self.degrees_of_freedom) / scale),
            np.log((np.vecdot(deviations, deviations) + self.degrees_of_freedom) / scale),
        )


class Plda(dict[tuple[str, ...], PldaMetric]):
    """The model of one site: its metric for each group of covariates, fitted on first access.

    The covariates of a group must project to the same number of dimensions.

    Args:
        prior: The population that is assumed without references.
        means: The means of the site's references, one in each row.
        residuals: Within-person contrasts, each of which is one degree of freedom.
    """

    def __init__(self, prior: PldaPrior, means: Array, residuals: Array) -> None:
        self._prior, settings = prior, prior.settings
        self._mean = (means.sum(0) + settings.mean_count * prior.mean) / (len(means) + settings.mean_count)
        between = _pool_covariance(prior.between, settings.between_count, means - self._mean)
        within = _pool_covariance(prior.within, settings.within_count, residuals.astype(np.float32))
        self._floor = settings.noise_floor * within.diagonal().mean()
        identity = np.eye(len(within), dtype=np.float32)
        self._shrinkage: Array = identity
        self._mated_covariance, self._non_mated_covariance = within, within + between
        if settings.reference_noise:
            noise = settings.reference_noise * (within + self._floor * identity)
            self._shrinkage = np.linalg.solve(between + noise, between)
            self._mated_covariance = within + noise @ self._shrinkage

    def compute_discriminants(self, covariate: str, count: int) -> Array:
        """Return the `count` whitened directions that best separate people. `covariate` must not project."""
        projection = self[covariate,].reference_projection[0]
        _, axes = np.linalg.eigh(projection.T @ self._non_mated_covariance @ projection)
        return np.asarray(projection @ axes[:, -count:])

    def __missing__(self, covariates: tuple[str, ...]) -> PldaMetric:
        probe, reference, *others = map(np.array, zip(*map(self._fit_covariate, covariates), strict=True))
        mated_offset, non_mated, non_mated_offset, log_variance_ratio = others
        self[covariates] = PldaMetric(
            probe_projection=probe,
            # A search is bound by memory bandwidth, so equal matrices share their storage.
            reference_projection=probe if np.array_equal(probe, reference) else reference,
            mated_offset=mated_offset[:, None],
            non_mated_projection=non_mated,
            non_mated_offset=non_mated_offset[:, None],
            log_variance_ratio=log_variance_ratio,
            degrees_of_freedom=self._prior.settings.degrees_of_freedom,
        )
        return self[covariates]

    def _fit_covariate(self, covariate: str) -> tuple[Array, ...]:
        """Return the arrays of `PldaMetric` for one covariate, in the order of its fields."""
        size = len(self._mean)
        model = self._prior.covariate_models.get(covariate) or CovariateModel(
            None, None, np.zeros(size), np.zeros((size, size))
        )
        probe_projection, reference_projection = (
            None if array is None else array.astype(np.float32) for array in model[:2]
        )
        floor = self._floor * _project_covariance(np.eye(size, dtype=np.float32), probe_projection)
        noise = model.noise_covariance.astype(np.float32) + floor
        mated_covariance, non_mated_covariance = (
            _project_covariance(covariance, reference_projection) + noise
            for covariance in (self._mated_covariance, self._non_mated_covariance)
        )
        mated = compute_whitening(mated_covariance)
        non_mated = compute_whitening(_project_covariance(non_mated_covariance, mated))
        centre = _project_rows(self._mean, reference_projection) + model.offset.astype(np.float32)
        transfer = _project_rows(self._shrinkage, reference_projection)
        return (
            np.ascontiguousarray(mated if probe_projection is None else probe_projection @ mated),
            transfer @ mated,
            (centre - self._mean @ transfer) @ mated,
            non_mated,
            centre @ mated @ non_mated,
            np.asarray(-2 * np.log(non_mated.diagonal()).mean()),
        )


def compute_whitening(covariance: Array) -> Array:
    """Return the triangular matrix W for which `W.T @ covariance @ W` is the identity."""
    return np.asarray(_invert_triangular(np.linalg.cholesky(covariance)).T, np.float32)


def _invert_triangular(lower: Array) -> Array:
    """Invert blockwise, which is several times faster than a general inverse and needs no SciPy."""
    half = len(lower) // 2
    if half < 24:
        return np.asarray(np.linalg.inv(lower))
    inverse = np.zeros_like(lower)
    inverse[:half, :half] = _invert_triangular(lower[:half, :half])
    inverse[half:, half:] = _invert_triangular(lower[half:, half:])
    inverse[half:, :half] = -inverse[half:, half:] @ lower[half:, :half] @ inverse[:half, :half]
    return inverse


def _pool_covariance(prior: Array, prior_count: float, deviations: Array) -> Array:
    return np.asarray((deviations.T @ deviations + prior_count * prior) / (len(deviations) + prior_count))


def _project_rows(rows: Array, projection: Array | None) -> Array:
    return rows if projection is None else rows @ projection


def _project_covariance(covariance: Array, projection: Array | None) -> Array:
    return covariance if projection is None else projection.T @ covariance @ projection
