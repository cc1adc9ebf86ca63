"""Two-stage open-set identification: foot scores retrieve ten candidates, and gait scores re-rank them.

After Zheng et al. (2012). Unlike theirs, the second stage keeps the foot score, and scores are normalised to
the site, so that a threshold has the same false-positive identification rate at any gallery size.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.gait.clip import EncodedGaitCycle
from footfall.processing.gait.evidence_quality import MIN_WEAK_MATCH_SCORE, list_weak_evidence_causes
from footfall.processing.gait.model import GaitModel
from footfall.processing.recognition.models import DEFAULT_MODELS, RecognitionModels
from footfall.processing.recognition.scoring.foot_reference import FootReference
from footfall.processing.recognition.scoring.matcher import FootMatcher
from footfall.processing.recognition.scoring.probes import select_probe_steps
from footfall.processing.recognition.scoring.scorer import FootScorer
from footfall.processing.recognition.scoring.single_subject import (
    DEFAULT_SINGLE_SUBJECT_SETTINGS,
    SingleSubjectSettings,
    has_multiple_walkers,
)
from footfall.processing.recognition.settings import DEFAULT_CERTAIN_THRESHOLD, DEFAULT_THRESHOLD
from footfall.processing.recognition.template import BiometricTemplate
from footfall.processing.recognition.types import (
    Candidate,
    Decision,
    DecisionReason,
    EncodedStep,
    Ranker,
    Verification,
    VerificationResult,
    Walk,
)
from footfall.processing.sample_problem import SampleProblem

MIN_SCORE = -101.0
"""The score of a candidate with nothing comparable. It is finite, and below any configurable threshold."""


@dataclass(frozen=True, slots=True, kw_only=True)
class CascadeSettings:
    """Decision parameters other than the configurable `threshold`."""

    candidate_count: int = 10
    """Length of the candidate list that the foot stage passes to the gait stage."""
    max_gait_contribution: float = 3.0
    """The gait adds 0 to this much to a foot score. It never subtracts: a mismatch may be new clothing."""
    min_rank1_margin: float = 1.5
    """Required lead over a runner-up who also reaches the threshold."""
    min_gait_only_score: float = DEFAULT_THRESHOLD
    """Lower bound on the threshold of a decision from video alone."""
    min_match_log_likelihood_ratio: float = 3.0
    max_mismatch_log_likelihood_ratio: float = -3.0
    """`verify` is inconclusive between these two."""
    single_subject: SingleSubjectSettings = DEFAULT_SINGLE_SUBJECT_SETTINGS


DEFAULT_CASCADE_SETTINGS = CascadeSettings()


class Cascade:
    """Identifies walks in one gallery. `Gallery.cascade()` builds one, which can decide any number of
    walks."""

    def __init__(
        self,
        people: Mapping[str, BiometricTemplate],
        models: RecognitionModels,
        *,
        threshold: float = DEFAULT_THRESHOLD,
        certain_threshold: float = DEFAULT_CERTAIN_THRESHOLD,
        settings: CascadeSettings = DEFAULT_CASCADE_SETTINGS,
        ranker: Ranker | None = None,
        scorer: FootScorer | None = None,
        previous: Cascade | None = None,
    ) -> None:
        """Fit the foot matcher and the gait model.

        Args:
            people: The template of each enrolled person, by name.
            models: The models that the templates were built with.
            threshold: Minimum score for an identification.
            certain_threshold: Minimum foot score for an identification that is `certain`.
            settings: The other decision parameters.
            ranker: A baseline that orders the candidates. Its top candidate is identified only if the default
                method identifies the same person.
            scorer: Replaces `models.scorer`.
            previous: A cascade of the same models. Its fitted parts are reused where they are still valid.
        """
        self.names = list(people)
        self.templates = people
        self.models = models
        self.threshold = threshold
        self.certain_threshold = certain_threshold
        self.settings = settings
        self._ranker = ranker
        self._scorer = scorer or models.scorer

        foot_references = {
            name: template.feet for name, template in people.items() if template.feet is not None
        }
        self._foot_names = list(foot_references)
        self._foot_indices = {name: index for index, name in enumerate(foot_references)}
        self.foot_matcher: FootMatcher | None = None
        if foot_references:
            previous_matcher = previous.foot_matcher if previous else None
            self.foot_matcher = FootMatcher(self._scorer, list(foot_references.values()), previous_matcher)

        gait_templates = {
            name: template.gait for name, template in people.items() if template.gait is not None
        }
        self._gait_names = list(gait_templates)
        self._gait_indices = {name: index for index, name in enumerate(gait_templates)}
        self._gait_templates = list(gait_templates.values())
        self._gait_model: GaitModel | None = None
        if previous and [*map(id, previous._gait_templates)] == [*map(id, self._gait_templates)]:
            self._gait_model = previous._gait_model
        elif gait_templates:
            self._gait_model = GaitModel.fit(self._gait_templates)

        self._gait_score_cache: tuple[list[EncodedGaitCycle], Array | None] = [], None

    @classmethod
    def fit(cls, people: Mapping[str, Sequence[Walk]], models: RecognitionModels = DEFAULT_MODELS) -> Self:
        """Build a cascade with the default settings from each person's enrolment walks."""
        return cls(
            {name: BiometricTemplate.from_walks(walks, models.scorer) for name, walks in people.items()},
            models,
        )

    def warm_up(self) -> None:
        """Fit the lazily computed parts now, so that the first walk has no extra latency."""
        if self.foot_matcher:
            self.foot_matcher.warm_up()

    def decide(self, walk: Walk) -> Decision:
        """Identify the person who walked.

        Args:
            walk: One person's steps and gait cycles, as `pipeline.collect` returns them. Either list may be
                empty. Samples that have a `problem` are ignored.

        Returns:
            The decision with its candidates. If `person` is None, `reason` says why.
        """
        steps = [step for step in walk.footprints if not step.problem]
        problems = [step.problem for step in walk.footprints] + [gait.clip.problem for gait in walk.gaits]
        ignored = tuple(dict.fromkeys(filter(None, problems)))

        gait_scores = self._compute_gait_scores(walk.gaits)
        gait_decision = None
        if gait_scores is not None:
            gait_candidates = self._select_candidates(self._gait_names, gait_scores)
            gait_threshold = max(self.threshold, self.settings.min_gait_only_score)
            gait_decision = self._apply_threshold(gait_candidates, gait_threshold)
            causes = list_weak_evidence_causes(walk.gaits, gait_candidates[0].score)
            if gait_decision.reason == DecisionReason.STRANGER and causes:
                gait_decision = replace(gait_decision, reason=DecisionReason.from_problems(causes))

        if steps and self.foot_matcher:
            decision = self._decide_from_steps(self.foot_matcher, select_probe_steps(steps), gait_scores)
            decision = self._combine_decisions(decision, gait_decision)
        else:
            decision = gait_decision or Decision(person=None, reason=self._get_unscored_reason(walk, ignored))
        if self._ranker and decision.candidates:
            decision = self._apply_ranking(decision, self._ranker.rank_candidates(walk))

        cycle_count = sum(not gait.clip.problem for gait in walk.gaits)
        certain = decision.certain and decision.person is not None
        return replace(decision, certain=certain, steps=len(steps), cycles=cycle_count, ignored=ignored)

    def verify(self, walk: Walk, name: str) -> Verification:
        """Compare the steps of `walk` with those enrolled under `name`, who need not be enrolled."""
        template = self.templates.get(name)
        ratio = self._compare_with_reference(template.feet if template else None, walk.footprints)
        if ratio is not None and ratio >= self.settings.min_match_log_likelihood_ratio:
            return Verification(VerificationResult.MATCH, ratio)
        if ratio is not None and ratio <= self.settings.max_mismatch_log_likelihood_ratio:
            return Verification(VerificationResult.MISMATCH, ratio)
        return Verification(VerificationResult.INCONCLUSIVE, ratio)

    def compare_walks(self, reference_walks: Sequence[Walk], walk: Walk) -> float | None:
        """Return the log-likelihood ratio that `walk` is of the person who walked all `reference_walks`.

        Returns None if `walk` has no usable step, or `reference_walks` have no complete step.
        """
        reference = self._scorer.build_reference([item.footprints for item in reference_walks])
        return self._compare_with_reference(reference, walk.footprints)

    def compute_log_likelihood_ratio(
        self, footprints: Sequence[EncodedStep], footprint: EncodedStep
    ) -> float:
        """Return the log-likelihood ratio that `footprint` and `footprints` are of one person, or 0 if
        unknown."""
        reference = (
            None if footprint.problem else self._scorer.build_reference([select_probe_steps(footprints)])
        )
        return self._compare_with_reference(reference, [footprint]) or 0.0

    def find_duplicate_enrolment(self, name: str, footprints: Sequence[EncodedStep]) -> str | None:
        """Return the best match of `footprints` other than `name`, if it reaches the threshold."""
        if not (self.foot_matcher and footprints):
            return None
        result = self.foot_matcher.search_walk(footprints)
        names = [self._foot_names[index] for index in result.subject_indices]
        others = (item for item in self._select_candidates(names, result.scores) if item.person != name)
        return next((item.person for item in others if item.score >= self.threshold), None)

    def _compare_with_reference(
        self, reference: FootReference | None, footprints: Sequence[EncodedStep]
    ) -> float | None:
        return self._scorer.compare_steps(
            reference, footprints, self.foot_matcher.site if self.foot_matcher else None
        )

    def _compute_gait_scores(self, gaits: list[EncodedGaitCycle]) -> Array | None:
        cached_gaits, scores = self._gait_score_cache
        if self._gait_model and gaits != cached_gaits:
            scores = self._gait_model.compute_scores(gaits)
            self._gait_score_cache = list(gaits), scores
        return scores

    def _decide_from_steps(
        self, matcher: FootMatcher, steps: Sequence[EncodedStep], gait_scores: Array | None
    ) -> Decision:
        result = matcher.search_walk(steps)
        names = [self._foot_names[index] for index in result.subject_indices]
        scores = np.maximum(result.scores, MIN_SCORE)
        foot_candidates = self._select_candidates(names, scores)
        decision = self._apply_threshold(self._add_gait_scores(foot_candidates, gait_scores), self.threshold)

        top_column = names.index(decision.candidates[0].person)
        has_match = decision.person or result.step_scores.max() >= self.threshold
        if has_match and has_multiple_walkers(
            steps, result, top_column, self.certain_threshold, self.settings.single_subject
        ):
            decision = replace(decision, person=None, reason=DecisionReason.MULTIPLE_SUBJECTS)
        elif decision.reason == DecisionReason.STRANGER and steps[-1].step.calibrated not in matcher.units:
            decision = replace(decision, reason=DecisionReason.UNIT_MISMATCH)
        certain = bool(scores[top_column] >= self.certain_threshold)
        return replace(decision, foot_candidates=foot_candidates, certain=certain)

    def _add_gait_scores(
        self, candidates: Sequence[Candidate], gait_scores: Array | None
    ) -> Sequence[Candidate]:
        if gait_scores is None:
            return candidates
        names = [candidate.person for candidate in candidates]
        scores = [
            gait_scores[self._gait_indices[name]] - MIN_WEAK_MATCH_SCORE if name in self._gait_indices else 0
            for name in names
        ]
        contributions = np.clip(scores, 0, self.settings.max_gait_contribution)
        return self._select_candidates(names, contributions + [candidate.score for candidate in candidates])

    def _combine_decisions(self, decision: Decision, gait_decision: Decision | None) -> Decision:
        """Apply the gait-only decision: it can veto a name, or identify a person with no enrolled steps."""
        if gait_decision is None or gait_decision.person in (None, decision.person):
            return decision
        if decision.person:
            return replace(decision, person=None, reason=DecisionReason.MODALITY_CONFLICT)
        if (
            gait_decision.person not in self._foot_indices
            and decision.foot_candidates[0].score < self.threshold
        ):
            return replace(gait_decision, foot_candidates=decision.foot_candidates)
        return decision

    def _get_unscored_reason(self, walk: Walk, ignored: Sequence[SampleProblem]) -> DecisionReason:
        if not self.names:
            return DecisionReason.EMPTY_GALLERY
        if any(not footprint.problem for footprint in walk.footprints):
            return DecisionReason.NO_FOOT_REFERENCES
        if not walk.footprints and any(not gait.clip.problem for gait in walk.gaits):
            return DecisionReason.NO_GAIT_REFERENCES
        return DecisionReason.from_problems(ignored)

    def _select_candidates(self, names: Sequence[str], scores: Array) -> tuple[Candidate, ...]:
        """Return the top candidates by descending score."""
        count = self.settings.candidate_count
        indices = np.argpartition(-scores, min(count, len(scores) - 1))[:count]
        indices = indices[np.argsort(-scores[indices], kind="stable")]
        return tuple(Candidate(names[index], round(float(scores[index]), 3)) for index in indices)

    def _apply_threshold(self, candidates: Sequence[Candidate], threshold: float) -> Decision:
        top, *others = candidates
        if top.score < threshold:
            person, reason = None, DecisionReason.STRANGER
        elif others and others[0].score >= max(threshold, top.score - self.settings.min_rank1_margin):
            person, reason = None, DecisionReason.AMBIGUOUS_MATCH
        else:
            person, reason = top.person, DecisionReason.MATCH
        return Decision(person=person, reason=reason, candidates=tuple(candidates), threshold=threshold)

    def _apply_ranking(self, decision: Decision, ranking: Sequence[Candidate]) -> Decision:
        """Replace the candidates with a baseline's `ranking`, and keep the name only if it ranks first."""
        candidates = tuple(
            Candidate(candidate.person, round(candidate.score, 3))
            for candidate in ranking[: self.settings.candidate_count]
        )
        decision = replace(decision, candidates=candidates, threshold=None)
        if not candidates:
            return replace(decision, person=None, reason=DecisionReason.BASELINE_INSUFFICIENT_EVIDENCE)
        if decision.person not in (None, candidates[0].person):
            return replace(decision, person=None, reason=DecisionReason.BASELINE_CONFLICT)
        return decision
