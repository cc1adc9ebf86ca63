"""The foot reference of one subject: mean image features for each foot and footwear, and mean dynamics."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from footfall.drivers.frames import SIDES, Array
from footfall.processing.recognition.encoding.dynamics import average_strides, build_strides
from footfall.processing.recognition.types import EncodedStep

CONTRALATERAL_MEAN_WEIGHT = 0.15
"""Shrinkage of a cluster's mean towards that of the other foot, with which it correlates."""
SPREAD_RANGE = (0.3, 2.5)
"""Bounds on the nearest-neighbour distance of a subject's steps, relative to the within-foot variance."""
FOOTWEAR_CLUSTER_DISTANCE = 4.0
"""Default `max_distance` of `cluster_steps`. Steps further apart are assumed to differ in footwear."""
MAX_CLUSTERS_PER_FOOT = 8
MAX_RESIDUALS_PER_CLUSTER = 12


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class FootReference:
    """One row for each cluster of steps. It is independent of other subjects, so a gallery can cache it.

    The field names are stored in the gallery's template cache.
    """

    means: Array
    right: Array
    """Whether each cluster is of the right foot."""
    calibrated: Array
    counts: Array
    """Number of steps in each cluster."""
    residuals: Array
    """(steps, features): Helmert contrasts, each of which is one degree of freedom of the covariance."""
    dynamics: Array
    """The mean stride vector of the steps in the subject's most frequent unit."""
    dynamics_calibrated: bool
    stride_count: int
    dynamics_residuals: Array
    sample_features: Array
    sample_dynamics: Array
    """The first left and right step, or NaN, and their stride vector: a non-mated probe for other people."""

    @classmethod
    def from_walks(cls, walks: Sequence[Sequence[EncodedStep]], whitening: Array) -> Self | None:
        """Summarise the complete steps, if any. `whitening` must scale a typical residual to unit length."""
        steps = [step for walk in walks for step in walk if step.is_complete]
        if not steps:
            return None
        clusters = cluster_steps(steps, whitening, FOOTWEAR_CLUSTER_DISTANCE)
        cluster_features = [to_feature_matrix(cluster) for cluster in clusters]
        means = np.array([features.mean(0) for features in cluster_features])
        right = np.array([cluster[0].step.side == "right" for cluster in clusters])
        calibrated = np.array([cluster[0].step.calibrated for cluster in clusters])

        # Pair each cluster with the nearest one of the other foot, or with itself if there is none.
        is_contralateral = (right[:, None] != right) & (calibrated[:, None] == calibrated)
        nearest = np.where(is_contralateral, compute_squared_distances(means @ whitening), np.inf).argmin(1)
        paired = np.where(is_contralateral.any(1), nearest, np.arange(len(means)))

        unit = 2 * sum(encoded.step.calibrated for encoded in steps) >= len(steps)
        strides = build_strides([[item for item in walk if item.step.calibrated == unit] for walk in walks])
        sample_features = np.full((len(SIDES), means.shape[1]), np.nan, np.float16)
        for encoded in reversed(steps):
            if encoded.step.calibrated == unit:
                sample_features[int(encoded.step.side == "right")] = encoded.features
        return cls(
            means=(means + CONTRALATERAL_MEAN_WEIGHT * (means[paired] - means)).astype(np.float16),
            right=right,
            calibrated=calibrated,
            counts=np.array([len(cluster) for cluster in clusters], np.float32),
            residuals=np.concatenate([_compute_helmert_contrasts(rows) for rows in cluster_features]),
            dynamics=average_strides(strides),
            dynamics_calibrated=unit,
            stride_count=len(strides),
            dynamics_residuals=_compute_helmert_contrasts(strides),
            sample_features=sample_features,
            sample_dynamics=strides[0].copy(),
        )


def cluster_steps(
    footprints: Sequence[EncodedStep], whitening: Array, max_distance: float
) -> list[list[EncodedStep]]:
    """Partition the complete steps by side and pressure unit, then cluster each partition.

    A step starts a new cluster if its mean squared distance to every cluster is at least `max_distance` times
    the median nearest-neighbour distance.
    """
    partitions: dict[object, list[EncodedStep]] = {}
    for footprint in footprints:
        if footprint.is_complete:
            partitions.setdefault((footprint.step.side, footprint.step.calibrated), []).append(footprint)
    return [
        [steps[index] for index in indices]
        for steps in partitions.values()
        for indices in _find_clusters(to_feature_matrix(steps) @ whitening, max_distance)
    ]


def to_feature_matrix(footprints: Sequence[EncodedStep]) -> Array:
    return np.array([footprint.features for footprint in footprints], np.float32)


def compute_squared_distances(points: Array) -> Array:
    squared_norms = np.square(points).sum(1)
    return np.asarray(squared_norms[:, None] + squared_norms - 2 * points @ points.T)


def _find_clusters(points: Array, max_distance: float) -> list[list[int]]:
    """Cluster greedily by average linkage, densest points first, so that an outlier seeds no cluster."""
    pairwise_distances = compute_squared_distances(points) / 2
    np.fill_diagonal(pairwise_distances, np.inf)
    nearest_distances = pairwise_distances.min(1)
    limit = max_distance * np.clip(np.median(nearest_distances), *SPREAD_RANGE)
    clusters: list[list[int]] = []
    for index in np.argsort(nearest_distances, kind="stable").tolist():
        distances = [pairwise_distances[index, cluster].mean() for cluster in clusters]
        if distances and (min(distances) < limit or len(clusters) == MAX_CLUSTERS_PER_FOOT):
            clusters[int(np.argmin(distances))].append(index)
        else:
            clusters.append([index])
    return [sorted(cluster) for cluster in clusters]


def _compute_helmert_contrasts(features: Array) -> Array:
    """Return each row minus the mean of the preceding rows, scaled to be orthonormal contrasts."""
    features = features[: MAX_RESIDUALS_PER_CLUSTER + 1]
    counts = np.arange(1, len(features), dtype=np.float32)[:, None]
    contrasts = (features[1:] - features.cumsum(0)[:-1] / counts) * np.sqrt(counts / (counts + 1))
    return np.asarray(contrasts, np.float16)
