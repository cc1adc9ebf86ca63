"""The hypothesis test of whether steps are all one subject's, on the model's log-likelihood ratio.

Enrolment and the gait measures have no trusted reference, so they test groups of steps against each other
with `find_non_mated_groups`. The cascade tests a walk against its top candidate with `has_multiple_walkers`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from footfall.processing.recognition.scoring.matcher import SearchResult
from footfall.processing.recognition.scoring.scorer import FootScorer
from footfall.processing.recognition.types import EncodedStep


@dataclass(frozen=True, slots=True, kw_only=True)
class SingleSubjectSettings:
    """Parameters of the test. Thresholds are natural log-likelihood ratios."""

    step_threshold: float = -4.0
    """A single step below this is non-mated, or severely atypical."""
    group_threshold: float = -2.5
    """Several steps that are jointly below this are non-mated."""
    inlier_threshold: float = 0.5
    """A group that reaches this joins the reference."""
    candidate_step_threshold: float = -6.0
    """`step_threshold` against a gallery's candidate. A site's model gives ratios of a wider range."""
    min_probe_count: int = 1
    """Fewer steps are never non-mated."""


DEFAULT_SINGLE_SUBJECT_SETTINGS = SingleSubjectSettings()


def is_non_mated(log_ratio: float, step_count: int, settings: SingleSubjectSettings) -> bool:
    threshold = settings.step_threshold if step_count == 1 else settings.group_threshold
    return step_count >= settings.min_probe_count and log_ratio < threshold


def compare_groups(
    probes: Sequence[EncodedStep], reference_steps: Sequence[EncodedStep], scorer: FootScorer
) -> tuple[float, int]:
    """Return the log-likelihood ratio of the complete `probes` whose side occurs in `reference_steps`, and
    their number. The ratio is 0 if there are none."""
    sides = {encoded.step.side for encoded in reference_steps}
    probes = [probe for probe in probes if probe.step.side in sides]
    reference = scorer.build_reference([reference_steps]) if probes else None
    return scorer.compare_steps(reference, probes) or 0.0, len(probes)


def find_non_mated_groups(
    groups: Sequence[Sequence[EncodedStep]],
    reference_steps: Sequence[EncodedStep],
    scorer: FootScorer,
    settings: SingleSubjectSettings,
) -> list[int]:
    """Return the indices of the `groups` of complete steps that are not of the main subject.

    Groups are tested from the largest to the smallest. The reference starts as `reference_steps`, which may
    be empty, and grows by each group that matches it or has no foot in common with it. Inconclusive groups
    are tested jointly at the end.
    """
    inliers = list(reference_steps)
    non_mated_indices: list[int] = []
    inconclusive_indices: list[int] = []
    for index, group in sorted(enumerate(groups), key=lambda item: len(item[1]), reverse=True):
        log_ratio, step_count = compare_groups(group, inliers, scorer)
        if is_non_mated(log_ratio, step_count, settings):
            non_mated_indices.append(index)
        elif step_count and log_ratio < settings.inlier_threshold:
            inconclusive_indices.append(index)
        else:
            inliers += group
    inconclusive_steps = [step for index in inconclusive_indices for step in groups[index]]
    if is_non_mated(*compare_groups(inconclusive_steps, inliers, scorer), settings):
        non_mated_indices += inconclusive_indices
    return non_mated_indices


def has_multiple_walkers(
    steps: Sequence[EncodedStep],
    result: SearchResult,
    column: int,
    certain_threshold: float,
    settings: SingleSubjectSettings,
) -> bool:
    """Return whether some of `steps` are not of the subject in `column` of their search `result`.

    Each complete step is tested alone, and both feet must reject, because an injury can affect one. A step
    with a negative ratio that reaches `certain_threshold` for another subject also suffices.
    """
    ratios = result.step_ratios[:, column]
    non_mated_sides = {
        encoded.step.side
        for encoded, ratio in zip(steps, ratios.tolist(), strict=True)
        if encoded.is_complete and -math.inf < ratio < settings.candidate_step_threshold
    }
    return len(non_mated_sides) > 1 or bool((result.step_scores[ratios < 0] >= certain_threshold).any())
