"""Scoring of a walk's gait cycles against enrolled subjects.

Two measures compare a walk with a template:

- the whitened cosine similarity about the gallery's mean, which ranks well in any scene;
- the tangent distance, which needs no population and so serves small galleries.

Each has a `TailModel` of its non-mated values, which gives the probability p that a non-mated comparison does
as well. The raw score is ln(1 / p_similarity + 1 / p_distance). The gallery's own tail model then converts
that to ln(0.01 / FPIR), the scale of the foot score.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.gait.clip import EncodedGaitCycle
from footfall.processing.gait.features.descriptor import load_variation_model
from footfall.processing.gait.features.tangent_distance import (
    PART_INDICES,
    PART_WEIGHTS,
    compute_log_distances,
    compute_tangent_vectors,
)
from footfall.processing.recognition.scoring.tail import TailModel, fit_tail

# `python benchmarks/gait.py calibration` fits these two. They bound the fits to both halves of KTH.
SIMILARITY_TAIL = TailModel(location=0.02, scale=0.022)
CLOSENESS_TAIL = TailModel(location=1.6, scale=0.122)
PRIOR_TAIL = TailModel(location=float(np.log(2)), scale=1.0)
"""The tail of the raw score if both models hold, by the union bound."""
SITE_TAIL_FRACTION = 0.25
MAX_SITE_SCORE = 4.0
"""Caps the scores in the site's fit, so that a duplicate enrolment does not dominate it."""
LOW_NOISE_SPREAD, LOW_NOISE_SLOPE = -2.3, 0.7
"""Below this spread the images have little noise, and non-mated log distances fall with this slope."""
DEFAULT_SPREAD = -5.0
"""Spread assumed for a subject who is enrolled from one cycle: the lowest of any walker."""

MAX_FITTED_SUBJECT_COUNT = 32
MAX_DIRECTION_COUNT = 96
COVARIATE_SCALE = 30
"""Scale of simulated within-subject variation (clothing, speed, lighting) in the whitened scatter."""
BETWEEN_SUBJECT_SCALE = 8
"""Scale of between-subject variation in that scatter. It down-weights traits that many subjects have."""
SHORTLIST_SIZE = 16
"""Number of most similar subjects for whom the tangent distance is computed."""
MAX_SPREAD_SAMPLE_COUNT = 8


def build_gait_template(passes: Sequence[Array]) -> Array:
    """Return one subject's template: the mean descriptor, with the spread appended.

    The spread is the mean leave-one-out log distance of the passes, or of the cycles of a single pass.

    Args:
        passes: For each enrolment pass, its (cycles, n) descriptors.
    """
    samples = np.stack([cycles.mean(0) for cycles in passes]) if len(passes) > 1 else passes[0]
    spread = DEFAULT_SPREAD
    if len(samples) > 1:
        total = samples.sum(0)
        recent = samples[-MAX_SPREAD_SAMPLE_COUNT:]
        spread = float(np.mean([compute_log_distances(sample, (total - sample)[None]) for sample in recent]))
    return np.append(samples.mean(0), spread).astype(np.float32)


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class _WhitenedPart:
    """One descriptor part of all templates, whitened against within- and between-subject variation."""

    mean: Array
    directions: Array
    """(directions, n), scaled so that `1 - directions.T @ directions` is the inverse of the scatter."""
    offsets: Array
    """(subjects, n): the templates minus `mean`."""
    norms: Array
    """Norms of the whitened offsets."""

    @classmethod
    def fit(cls, templates: Array, fitted_indices: Array, tangents: Array) -> Self:
        """Fit the part. `templates` is overwritten with the offsets, to save memory in a large gallery."""
        mean = templates.mean(0)
        offsets = np.subtract(templates, mean, out=templates)
        fitted_offsets = offsets[fitted_indices]
        scatter = np.vstack([tangents, BETWEEN_SUBJECT_SCALE * fitted_offsets])
        scatter = scatter / (np.linalg.norm(fitted_offsets) + 1e-3)
        eigenvalues, eigenvectors = np.linalg.eigh(scatter @ scatter.T)
        eigenvalues, eigenvectors = eigenvalues[-MAX_DIRECTION_COUNT:], eigenvectors[:, -MAX_DIRECTION_COUNT:]
        directions = (eigenvectors / np.sqrt(1 + np.abs(eigenvalues))).T @ scatter
        return cls(
            mean=mean,
            directions=directions,
            offsets=offsets,
            norms=_compute_whitened_norms(offsets, directions),
        )

    def compute_similarities(self, features: Array) -> Array:
        offset = features - self.mean
        whitened = offset - self.directions @ offset @ self.directions
        probe_norm = _compute_whitened_norms(offset[None], self.directions)
        return np.asarray(self.offsets @ whitened / (self.norms * probe_norm))


def _compute_whitened_norms(offsets: Array, directions: Array) -> Array:
    squared = np.einsum("ij,ij->i", offsets, offsets) - ((offsets @ directions.T) ** 2).sum(1)
    return np.asarray(np.sqrt(np.maximum(squared, 1e-8)))


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class GaitModel:
    """The whitened templates of a gallery, and each subject's spread."""

    parts: tuple[_WhitenedPart, ...]
    spreads: Array
    site_tail: TailModel = PRIOR_TAIL

    @classmethod
    def fit(cls, templates: Sequence[Array]) -> Self:
        """Fit the model to one or more results of `build_gait_template`."""
        template_matrix = np.stack(templates)
        fitted_count = min(len(templates), MAX_FITTED_SUBJECT_COUNT)
        fitted_indices = np.linspace(0, len(templates) - 1, fitted_count).astype(int)
        covariate_directions = COVARIATE_SCALE * fitted_count**0.5 * load_variation_model()["changes"]
        fitted_means = template_matrix[fitted_indices, :-1]
        tangents = np.vstack([compute_tangent_vectors(fitted_means), covariate_directions])
        parts = (
            _WhitenedPart.fit(template_matrix.take(indices, 1), fitted_indices, tangents[:, indices])
            for indices in PART_INDICES
        )
        model = cls(parts=tuple(parts), spreads=template_matrix[:, -1].copy())
        return replace(model, site_tail=model._fit_site_tail(fitted_indices))

    def compute_scores(self, gaits: Sequence[EncodedGaitCycle]) -> Array | None:
        """Return each subject's score for the mean of `gaits`, or None if none has features."""
        cycles = [gait.features for gait in gaits if gait.features is not None]
        if not cycles:
            return None
        raw_scores = self._compute_raw_scores(np.mean(cycles, 0))
        # The site's fit compares templates that the whitening has seen, so it may only raise the threshold.
        return np.asarray(
            np.minimum(
                *(tail.normalise_scores(raw_scores, len(raw_scores)) for tail in (PRIOR_TAIL, self.site_tail))
            )
        )

    def compare_descriptor(self, probe: Array) -> tuple[Array, Array]:
        """Return each subject's similarity and closeness: minus the log distance, or -inf if dissimilar."""
        similarity = PART_WEIGHTS @ [
            part.compute_similarities(probe[indices])
            for part, indices in zip(self.parts, PART_INDICES, strict=True)
        ]
        closeness = np.full(len(similarity), -np.inf)
        shortlist = np.argsort(-similarity)[:SHORTLIST_SIZE]
        closeness[shortlist] = -compute_log_distances(probe, self._rebuild_templates(shortlist))
        return similarity, closeness + LOW_NOISE_SLOPE * np.minimum(self.spreads - LOW_NOISE_SPREAD, 0)

    def _compute_raw_scores(self, probe: Array) -> Array:
        measures = zip(self.compare_descriptor(probe), (SIMILARITY_TAIL, CLOSENESS_TAIL), strict=True)
        return np.asarray(np.logaddexp(*((values - tail.location) / tail.scale for values, tail in measures)))

    def _fit_site_tail(self, subject_indices: Array) -> TailModel:
        """Fit the best scores of these subjects' templates against everyone else's."""
        other_count = len(self.spreads) - 1
        if SITE_TAIL_FRACTION * other_count < 1:
            return PRIOR_TAIL
        top_scores = [
            np.delete(self._compute_raw_scores(probe), index).max()
            for index, probe in zip(subject_indices, self._rebuild_templates(subject_indices), strict=True)
        ]
        max_score = MAX_SITE_SCORE - PRIOR_TAIL.normalise_scores(np.zeros(1), other_count)
        return fit_tail(
            np.minimum(top_scores, max_score),
            other_count,
            PRIOR_TAIL,
            tail_fraction=SITE_TAIL_FRACTION,
        )

    def _rebuild_templates(self, subject_indices: Array) -> Array:
        means = np.empty((len(subject_indices), sum(map(len, PART_INDICES))), np.float32)
        for part, indices in zip(self.parts, PART_INDICES, strict=True):
            means[:, indices] = part.mean + part.offsets[subject_indices]
        return means
