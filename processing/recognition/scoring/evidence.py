"""The site's PLDA models, and the features that the calibration weighs.

A feature is a PLDA statistic, a measure of sample quality, or a product of one of each. The feature names are
the keys in `calibration.json`.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.recognition.covariates import (
    COVARIATES,
    COVARIATES_BY_PART,
    FOOTWEAR_COVARIATES,
    STEP_PARTS,
    Covariate,
    DynamicsCovariate,
    StepPart,
)
from footfall.processing.recognition.encoding.dynamics import STRIDE_VIEWS, StrideParts, find_parts
from footfall.processing.recognition.scoring.calibration import Hypotheses
from footfall.processing.recognition.scoring.foot_reference import FootReference
from footfall.processing.recognition.scoring.plda import Plda, PldaMetric, PldaPrior
from footfall.processing.recognition.scoring.probes import ProbeBatch
from footfall.processing.recognition.scoring.reference_matrix import ReferenceMatrix
from footfall.processing.recognition.types import STANCE_TIME_INDEX, STANCE_TIME_WEIGHT

ADAPTATION_STEP_COUNT = 10
"""The number of the site's within-person contrasts at which the squared `prior_weight` is one half."""
SATURATING_LOG_STANCE_RATIO = 0.2
"""Log ratio of probe to reference stance time at which the feature `speed_consistency` reaches 1."""

_UNGROUPED_COVARIATES = Covariate.NONE, Covariate.CONTRALATERAL_FOOT, Covariate.OTHER_UNITS
_COVARIATE_GROUPS = [
    tuple(group)
    for _, group in itertools.groupby(
        COVARIATES,
        lambda name: (
            name
            if name in _UNGROUPED_COVARIATES
            else [name in names for names in COVARIATES_BY_PART.values()]
        ),
    )
]
"""Runs of covariates that have the same dimension and apply to the same pairs. Each is one `PldaMetric`."""
_DYNAMICS_COVARIATES = tuple(DynamicsCovariate)
_IS_TESTED = np.array(
    [[group[0] in COVARIATES_BY_PART[part] for part in STEP_PARTS] for group in _COVARIATE_GROUPS]
)
_STANCE_TIME_SIGNS = np.array(
    [{Covariate.SLOWER: 1, Covariate.FASTER: -1}.get(name, 0) for name in COVARIATES]
)
_IS_SAME_FOOTWEAR = np.array([name not in FOOTWEAR_COVARIATES for name in COVARIATES])


@dataclass(frozen=True, kw_only=True, eq=False)
class PopulationPrior:
    """Gallery-independent statistics: the contents of `prior.npz` and `dynamics.npz`."""

    image: PldaPrior
    dynamics: PldaPrior
    sole_weights: Array
    """(features, 3): a linear classifier of bare feet, cushioned soles and rigid soles. The intercepts
    replace the weights of the force."""

    def classify_soles(self, features: Array) -> tuple[Array, Array]:
        """Return, for each row of `features`, the probabilities of any shoe and of a rigid one."""
        logits = features[:, :-1] @ self.sole_weights[:-1] + self.sole_weights[-1]
        odds = np.exp(logits - logits.max(1, keepdims=True))
        bare, _, rigid = odds.T / odds.sum(1)
        return 1 - bare, rigid


class SiteModel:
    """The `prior` adapted to `references`, which may be empty."""

    def __init__(self, prior: PopulationPrior, references: Sequence[FootReference]) -> None:
        self.prior = prior
        self.references = references
        self._matrix = ReferenceMatrix.from_references(references) if references else None
        self.raw_force_offset = self._matrix.raw_force_offset if self._matrix else None
        self._dynamics_models: dict[StrideParts, Plda] = {}
        contrast_count = sum(len(reference.residuals) for reference in references)
        self.prior_weight = math.sqrt(ADAPTATION_STEP_COUNT / (ADAPTATION_STEP_COUNT + contrast_count))
        """A quality measure: 1 for the prior alone, and towards 0 as the site's steps replace it."""

    @functools.cached_property
    def image_model(self) -> Plda:
        empty = self.prior.image.within[:0]
        residuals = np.concatenate([empty, *(reference.residuals for reference in self.references)])
        return Plda(self.prior.image, self._matrix.means if self._matrix else empty, residuals)

    def get_dynamics_model(self, parts: StrideParts) -> Plda:
        """Return the model of the features that `parts` selects, which is fitted on first use."""
        if parts not in self._dynamics_models:
            empty = self.prior.dynamics.within[:0]
            means = self._matrix.dynamics if self._matrix else empty
            residuals = np.concatenate([empty, *(item.dynamics_residuals for item in self.references)])
            self._dynamics_models[parts] = Plda(
                self.prior.dynamics.select_features(parts.indices),
                *(rows[find_parts(rows) & parts == parts][:, parts.indices] for rows in (means, residuals)),
            )
        return self._dynamics_models[parts]

    def fit_metrics(self) -> None:
        """Fit every lazy model now. No later comparison reads `references`."""
        _ = [self.image_model[group] for group in _COVARIATE_GROUPS]
        _ = [self.get_dynamics_model(parts)[_DYNAMICS_COVARIATES] for parts in STRIDE_VIEWS]

    def compare_images(self, probes: ProbeBatch, references: ReferenceMatrix) -> Hypotheses:
        """Compare each step with each subject. `probes` must be normalised by `references`."""
        is_same_side = probes.right[:, None] == references.right
        is_same_unit = probes.calibrated[:, None] == references.calibrated
        is_comparable = is_same_side & is_same_unit
        masks = {
            Covariate.OTHER_UNITS: is_same_side & ~is_same_unit,
            Covariate.CONTRALATERAL_FOOT: ~is_same_side & is_same_unit & ~references.has_contralateral,
        }
        is_tested = _IS_TESTED[:, probes.part_indices]
        blocks = []
        for index in np.flatnonzero(is_tested.any(1)).tolist():
            group = _COVARIATE_GROUPS[index]
            mask = masks.get(group[0], is_comparable) & is_tested[index, :, None]
            if mask.any():
                metric, start_index = self.image_model[group], COVARIATES.index(group[0])
                blocks.append(_compare_rows(metric, start_index, probes.features, references.means, mask))
        steps, rows, covariate_indices, features = _merge_blocks(blocks)

        shod, rigid = (values[rows] for values in self.prior.classify_soles(references.means))
        stance_change = probes.features[steps, STANCE_TIME_INDEX] - references.means[rows, STANCE_TIME_INDEX]
        stance_change /= STANCE_TIME_WEIGHT * SATURATING_LOG_STANCE_RATIO
        is_partial = probes.part_indices[steps] != STEP_PARTS.index(StepPart.COMPLETE)
        features |= {
            "speed_consistency": np.clip(stance_change * _STANCE_TIME_SIGNS[covariate_indices], 0, 1),
            "reference_variance": 1 / references.counts[rows],
            "same_shoes": shod * _IS_SAME_FOOTWEAR[covariate_indices],
            "rigid": rigid,
            "prior_weight": np.full(len(rows), self.prior_weight),
            "prior_weight ** 2": np.full(len(rows), self.prior_weight**2),
            "shod * partial": shod * is_partial,
            "rigid * partial": rigid * is_partial,
            "variance_ratio * prior_weight": features["variance_ratio"] * self.prior_weight,
            "distance_ratio * rigid": features["distance_ratio"] * rigid,
            "distance_ratio * prior_weight": features["distance_ratio"] * self.prior_weight,
        }
        shape = len(probes.features), len(references.dynamics)
        return Hypotheses(
            features, covariate_indices, steps * shape[1] + references.subject_indices[rows], shape
        )

    def compare_dynamics(self, probes: ProbeBatch, references: ReferenceMatrix) -> Hypotheses:
        """Compare each walk with each subject, on the parts of a stride that both have."""
        shared_parts = find_parts(probes.dynamics)[:, None] & find_parts(references.dynamics)
        shared_parts *= probes.calibrated[probes.start_indices, None] == references.dynamics_calibrated
        blocks = []
        for parts in map(StrideParts, set(shared_parts.ravel().tolist()) - {0}):
            metric = self.get_dynamics_model(parts)[_DYNAMICS_COVARIATES]
            walk_rows, subject_rows = (item.dynamics[:, parts.indices] for item in (probes, references))
            blocks.append(_compare_rows(metric, 0, walk_rows, subject_rows, shared_parts == parts.value))
        walks, subjects, covariate_indices, features = _merge_blocks(blocks)

        both_feet = shared_parts[walks, subjects] >= StrideParts.BOTH_FEET.value
        features |= {
            "both_feet": both_feet,
            "distance_ratio * prior_weight": features["distance_ratio"] * self.prior_weight,
            "reference_variance": 1 / references.stride_counts[subjects],
            "prior_weight": np.full(len(walks), self.prior_weight),
            "distance_ratio * both_feet": features["distance_ratio"] * both_feet,
            "variance_ratio * both_feet": features["variance_ratio"] * both_feet,
        }
        return Hypotheses(
            features, covariate_indices, walks * shared_parts.shape[1] + subjects, shared_parts.shape
        )

    def combine_terms(self, probes: ProbeBatch, step_ratios: Array, dynamics_ratios: Array) -> Hypotheses:
        """Return the fusion's features, from the calibrated terms. Each comparison has one row at most."""

        sum_steps = functools.partial(np.add.reduceat, indices=probes.start_indices, dtype=float)
        is_scored = np.isfinite(step_ratios)
        counts = sum_steps(is_scored)
        indices = np.flatnonzero(counts)
        walks = indices // counts.shape[1]
        step_ratios = np.where(is_scored, step_ratios, 0)
        step_counts = counts.flat[indices]
        mean, mean_square = (sum_steps(step_ratios**power).flat[indices] / step_counts for power in (1, 2))
        _, rigid_by_step = self.prior.classify_soles(probes.features)
        rigid = (sum_steps(rigid_by_step) / probes.step_counts)[walks]
        repetition = 1 - 1 / step_counts
        dynamics = dynamics_ratios.flat[indices]
        has_dynamics = np.isfinite(dynamics)
        dynamics[~has_dynamics] = 0
        features = {
            "image": mean,
            "image * repetition": mean * repetition,
            "image * rigid": mean * rigid * has_dynamics,
            "image_spread": np.sqrt(np.maximum(mean_square - mean**2, 0)),
            "dynamics": dynamics,
            "dynamics * rigid": dynamics * rigid,
            "dynamics * prior_weight": dynamics * self.prior_weight,
            "has_dynamics": has_dynamics,
            "repetition": repetition,
            "rigid * prior_weight": rigid * self.prior_weight,
        }
        return Hypotheses(features, np.zeros(len(indices), int), indices, counts.shape)


def _compare_rows(
    metric: PldaMetric, start_index: int, probes: Array, references: Array, mask: Array
) -> Array:
    """Return a column for each covariate and each pair in `mask`: three indices, then three PLDA statistics.

    `start_index` is the index of the first covariate of `metric`.
    """
    probe_indices, reference_indices = mask.nonzero()
    is_used = mask.any(0)
    mated, non_mated = metric.compute_log_distances(probes, references[is_used])
    block = np.empty((6, len(mated), len(probe_indices)), np.float32)
    block[0], block[1] = probe_indices, reference_indices
    block[2] = np.arange(start_index, start_index + len(mated))[:, None]
    block[3], block[4] = mated[:, mask[:, is_used]], non_mated[:, probe_indices]
    block[5] = metric.log_variance_ratio[:, None]
    return block.reshape(6, -1)


def _merge_blocks(blocks: list[Array]) -> tuple[Array, Array, Array, dict[str, Array]]:
    columns = np.concatenate([np.empty((6, 0), np.float32), *blocks], 1)
    probe_indices, reference_indices, covariate_indices = columns[:3].astype(int)
    mated, non_mated, variance_ratio = columns[3:]
    features = {"distance_ratio": non_mated - mated, "variance_ratio": variance_ratio, "distance": mated}
    return probe_indices, reference_indices, covariate_indices, features
