"""Detection of passers-by in an enrolment, by cross-validation over its passes.

The outlier test of an enrolment accepts any steps that other footwear could explain, so it misses many single
passes of other people. Here a pass must instead match the enrolment's other passes.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from footfall.processing.gait.clip import EncodedGaitCycle
from footfall.processing.recognition.scoring.scorer import FootScorer
from footfall.processing.recognition.types import Candidate, EncodedStep, Walk
from footfall.processing.sample_problem import SampleProblem

ExcludedSamples = dict[EncodedStep | EncodedGaitCycle, SampleProblem]
"""The reason for the exclusion of each sample."""
OtherPersonFinder = Callable[[Walk], Candidate | None]
"""Returns the enrolled person whom a walk matches, unless that is nobody or the person being enrolled."""


@dataclass(frozen=True, slots=True, kw_only=True)
class PasserBySettings:
    """Scores are the log-likelihood ratios of a pass against the other passes and the enrolled steps."""

    min_pass_gap_s: float = 0.3
    """A step starts a new pass if the mat was unloaded for this long before it."""
    min_pass_count: int = 3
    """Fewer passes have no majority."""
    min_reference_count: int = 2
    """Other steps of its foot that a step needs to be scored. If only two differ, neither is an outlier."""
    min_score: float = 1.0
    """A pass below this score is a passer-by's, provided that the other passes agree."""
    min_agreement_score: float = 4.0
    """The median score of the passes above `min_score` at which they agree."""
    max_fold_count: int = 12


def find_passer_by_samples(
    walks: Sequence[Walk],
    enrolled_steps: Sequence[EncodedStep],
    scorer: FootScorer,
    settings: PasserBySettings,
    find_other_person: OtherPersonFinder,
) -> ExcludedSamples:
    """Return the steps of each pass of another person, and all gait cycles of the walk that contains it."""
    walk_by_pass = {
        single_pass: walk for walk in walks for single_pass in _split_passes(walk, settings.min_pass_gap_s)
    }
    if len(walk_by_pass) < settings.min_pass_count:
        return {}
    matches = _match_other_people(list(walk_by_pass), find_other_person)
    folds: dict[object, list[Walk]] = defaultdict(list)  # one person's passes must not confirm each other
    for index, single_pass in enumerate(walk_by_pass):
        match = matches.get(single_pass)
        folds[match.person if match else index % settings.max_fold_count].append(single_pass)
    scores: dict[Walk, float] = {}
    for fold in folds.values():
        other_passes = [other.footprints for other in walk_by_pass if other not in fold]
        scores |= _score_passes(fold, [enrolled_steps, *other_passes], scorer, settings)

    mated_scores = [score for score in scores.values() if score >= settings.min_score]
    median_score = float(np.median(mated_scores or [0]))
    has_agreement = len(mated_scores) > 1 and median_score >= settings.min_agreement_score
    excluded_samples: ExcludedSamples = {}
    for single_pass, walk in walk_by_pass.items():
        samples: list[EncodedStep | EncodedGaitCycle] = [*single_pass.footprints, *walk.gaits]
        if single_pass in matches and matches[single_pass].score > scores.get(single_pass, -math.inf):
            excluded_samples |= dict.fromkeys(samples, SampleProblem.LIKE_OTHER_PERSON)
        elif has_agreement and scores.get(single_pass, math.inf) < settings.min_score:
            excluded_samples |= dict.fromkeys(samples, SampleProblem.OUTLIER)
    return excluded_samples


def _split_passes(walk: Walk, min_gap_s: float) -> list[Walk]:
    """Group the complete steps of `walk`, which may be a whole recording. Video alone is one pass."""
    if not walk.footprints:
        return [walk] if walk.gaits else []
    passes: list[Walk] = []
    loaded_until_s = -math.inf
    for encoded in sorted(walk.footprints, key=lambda encoded: encoded.step.start_s):
        if encoded.step.start_s - loaded_until_s >= min_gap_s:
            passes.append(Walk())
        loaded_until_s = max(loaded_until_s, encoded.step.end_s)
        if encoded.is_complete:
            passes[-1].footprints.append(encoded)
    return [single_pass for single_pass in passes if single_pass.footprints]


def _match_other_people(passes: list[Walk], find_other_person: OtherPersonFinder) -> dict[Walk, Candidate]:
    """Return the matches, except those of a person with most passes: that is a duplicate enrolment."""
    matches = {single_pass: match for single_pass in passes if (match := find_other_person(single_pass))}
    names = [match.person for match in matches.values()]
    return {key: match for key, match in matches.items() if 2 * names.count(match.person) <= len(passes)}


def _score_passes(
    passes: Sequence[Walk],
    reference_passes: Sequence[Sequence[EncodedStep]],
    scorer: FootScorer,
    settings: PasserBySettings,
) -> dict[Walk, float]:
    """Score each pass that has a step of the same foot and pressure unit as enough reference steps."""
    reference = scorer.build_reference(reference_passes)
    reference_steps = [encoded for steps in reference_passes for encoded in steps]
    reference_counts = Counter((encoded.step.side, encoded.step.calibrated) for encoded in reference_steps)
    scores = {}
    for single_pass in passes:
        probes = [
            encoded
            for encoded in single_pass.footprints
            if reference_counts[encoded.step.side, encoded.step.calibrated] >= settings.min_reference_count
        ]
        if (score := scorer.compare_steps(reference, probes)) is not None:
            scores[single_pass] = score
    return scores
