"""One-to-many search of a walk in a gallery, with scores that are normalised to the site."""

import functools
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.recognition.covariates import DynamicsCovariate
from footfall.processing.recognition.encoding.dynamics import STRIDE_VIEWS, StrideParts, find_parts
from footfall.processing.recognition.scoring.evidence import SiteModel
from footfall.processing.recognition.scoring.foot_reference import FootReference
from footfall.processing.recognition.scoring.probes import ProbeBatch
from footfall.processing.recognition.scoring.reference_matrix import ReferenceMatrix
from footfall.processing.recognition.scoring.scorer import FootScorer
from footfall.processing.recognition.scoring.tail import TAIL_FRACTION, TailModel, fit_tail
from footfall.processing.recognition.types import EMBEDDING_SIZE, EncodedStep

HAMMING_SHORTLIST_SIZE, COSINE_SHORTLIST_SIZE = 600, 16
"""Rows kept for each step by Hamming distance on the embedding's signs, and then by cosine similarity."""
DYNAMICS_SHORTLIST_SIZE, DYNAMICS_INDEX_SIZE = 10, 32
"""Subjects kept for each walk by its dynamics, and the number of discriminants that rank them."""
MAX_FITTED_SUBJECTS = 200
"""The site is fitted on the first of the subjects, so the time to refit it is bounded."""
GALLERY_SIZE_OFFSET = 2
"""Added to the gallery size. The few references of a tiny gallery leave it with a heavier non-mated tail."""
MAX_STALE_FRACTION = 0.02
"""A site is reused until more than this fraction of the subjects that it was fitted on have changed."""


class SearchResult(NamedTuple):
    subject_indices: Array
    """The shortlist. The other fields have one column for each of these."""
    scores: Array
    """The walk's normalised scores: see `TailModel.normalise_scores`."""
    step_scores: Array
    step_ratios: Array
    """The normalised score and the log-likelihood ratio of each step's images."""


class CalibratedSite(SiteModel):
    """A site's model together with the tail of its non-mated scores."""

    def __init__(self, scorer: FootScorer, references: Sequence[FootReference]) -> None:
        super().__init__(scorer.prior, references)
        self.scorer = scorer
        self._fitted_count = len(references)

    def count_stale_references(self, references: Sequence[FootReference]) -> int:
        """Return how many of `references` this site was not fitted on, or the reverse if that is more."""
        return max(len(references), self._fitted_count) - len(set(references) & set(self.references))

    def discard_stale_references(self, references: Sequence[FootReference]) -> None:
        """Keep only those in `references`. The others remain only in the pooled statistics of the models."""
        current = set(references)
        if not current.issuperset(self.references):
            _ = self.tail
            self.fit_metrics()
            self.references, self._matrix = [item for item in self.references if item in current], None

    @functools.cached_property
    def tail(self) -> TailModel:
        """Search each half of the subjects in a gallery of the other half, which is fitted without them."""
        prior, halves = self.scorer.calibration.tail, (self.references[::2], self.references[1::2])
        if 3 * len(self.references) * TAIL_FRACTION < 1:
            return prior
        top_ratios = []
        for enrolled, held_out in (halves, halves[::-1]):
            site = SiteModel(self.prior, enrolled)
            references = ReferenceMatrix.from_references(enrolled)
            ratios = self.scorer.score_probes(ProbeBatch.from_references(held_out), references, site)
            top_ratios.append(ratios.walks.max(1))
        return fit_tail(np.concatenate(top_ratios), len(self.references) / 2, prior)


class FootMatcher:
    """Shortlists subjects by two cheap indices, and scores the shortlist with the whole model."""

    def __init__(
        self, scorer: FootScorer, subjects: Sequence[FootReference], previous: FootMatcher | None = None
    ) -> None:
        """Index `subjects`. The site of `previous` is reused if few subjects have changed."""
        self._scorer, self._subjects = scorer, subjects
        fitted = subjects[:MAX_FITTED_SUBJECTS]
        is_reusable = (
            previous
            and previous._scorer is scorer
            and previous.site.count_stale_references(fitted) <= MAX_STALE_FRACTION * len(fitted)
        )
        self.site: CalibratedSite = (
            previous.site if previous and is_reusable else CalibratedSite(scorer, fitted)
        )
        self.site.discard_stale_references(subjects)

        embeddings = np.concatenate(
            [subject.means[:, :EMBEDDING_SIZE] for subject in subjects], dtype=np.float32
        )
        self._unit_embeddings = embeddings / np.sqrt(np.vecdot(embeddings, embeddings))[:, None]
        self._sign_bits = _pack_sign_bits(embeddings).T.copy()
        self._row_subjects = np.repeat(np.arange(len(subjects)), [len(subject.means) for subject in subjects])
        self.units = set(np.concatenate([subject.calibrated for subject in subjects]).tolist())
        """The values of `Step.calibrated` that are enrolled."""
        self._dynamics_indices: dict[StrideParts, tuple[Array, Array, Array]] = {}
        # A walk is searched again after each step, so a shortlist is cached for the lifetime of its step.
        self._step_shortlists: WeakKeyDictionary[EncodedStep, Array] = WeakKeyDictionary()

    def warm_up(self) -> None:
        """Fit everything that is lazy, so that the first step has no extra latency."""
        _ = self.site.tail
        self.site.fit_metrics()
        for parts in STRIDE_VIEWS:
            self._get_dynamics_index(parts & StrideParts.BOTH_FEET)

    def search_walk(self, steps: Sequence[EncodedStep]) -> SearchResult:
        """Score `steps`, which must be usable. A subject with nothing comparable scores -inf."""
        probes = ProbeBatch.from_walks([steps])
        shortlists = [
            *map(self._select_image_shortlist, steps),
            self._select_dynamics_shortlist(probes.dynamics[0]),
        ]
        subject_indices = np.unique(np.concatenate(shortlists))
        references = ReferenceMatrix.from_references(
            [self._subjects[index] for index in subject_indices.tolist()], self.site.raw_force_offset
        )
        ratios = self._scorer.score_probes(probes, references, self.site)
        scores, step_scores = (
            self.site.tail.normalise_scores(rows, len(self._subjects) + GALLERY_SIZE_OFFSET)
            for rows in ratios
        )
        return SearchResult(subject_indices, scores[0], step_scores, ratios.steps)

    def _select_image_shortlist(self, step: EncodedStep) -> Array:
        if step not in self._step_shortlists:
            assert step.features is not None
            embedding = step.features[:EMBEDDING_SIZE]
            differing_bits = self._sign_bits ^ _pack_sign_bits(embedding)[:, None]
            distances = np.bitwise_count(differing_bits).sum(0, np.uint8).astype(np.int32)
            rows = _find_smallest(distances, HAMMING_SHORTLIST_SIZE)
            rows = rows[
                _find_smallest(self._unit_embeddings.take(rows, 0) @ -embedding, COSINE_SHORTLIST_SIZE)
            ]
            self._step_shortlists[step] = self._row_subjects[rows]
        return self._step_shortlists[step]

    def _select_dynamics_shortlist(self, dynamics: Array) -> Array:
        parts = StrideParts(find_parts(dynamics).item()) & StrideParts.BOTH_FEET
        if not parts:
            return self._row_subjects[:0]
        projection, centres, squared_norms = self._get_dynamics_index(parts)
        point = dynamics[parts.indices] @ projection
        return _find_smallest(squared_norms - centres @ (2 * point), DYNAMICS_SHORTLIST_SIZE)

    def _get_dynamics_index(self, parts: StrideParts) -> tuple[Array, Array, Array]:
        """Return a projection, each subject's projected dynamics, and their squared norm or NaN."""
        if parts not in self._dynamics_indices:
            projection = self.site.get_dynamics_model(parts).compute_discriminants(
                DynamicsCovariate.ANY, DYNAMICS_INDEX_SIZE
            )
            centres = np.asfortranarray(self._dynamics[:, parts.indices] @ projection)
            self._dynamics_indices[parts] = projection, centres, np.vecdot(centres, centres)
        return self._dynamics_indices[parts]

    @functools.cached_property
    def _dynamics(self) -> Array:
        return np.array([subject.dynamics for subject in self._subjects], np.float32)


def _pack_sign_bits(embeddings: Array) -> Array:
    return np.packbits(embeddings > 0, axis=-1).view(np.uint64)


def _find_smallest(values: Array, count: int) -> Array:
    """Return the indices of the `count` smallest values, in no particular order. NaN counts as largest."""
    return values.argpartition(min(count, len(values)) - 1)[:count]
