"""Measures error rates on the test split, with the enrolment checks and the decisions of a station."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from footfall.processing.recognition.cascade import Cascade
from footfall.processing.recognition.enrolment import validate_enrolment
from footfall.processing.recognition.models import RecognitionModels
from footfall.processing.recognition.template import BiometricTemplate
from footfall.processing.recognition.types import Decision, Walk
from footfall.processing.training.progress import ProgressTracker
from footfall.processing.training.recognition.protocol import Cohort, ProbeCondition, Subject

FOLD_COUNT = 2
"""For the large galleries, each of this many folds of the test subjects is non-mated in turn."""
SMALL_GALLERY_SIZES = (1, 3, 6)


class HeldOutCase(NamedTuple):
    enrolment_condition: str
    probe_condition: str
    gallery_kind: str
    """Either "large" or "small"."""
    steps_per_walk: int


class HeldOutRates(NamedTuple):
    """Error rates, as fractions of the mated or the non-mated walks."""

    mated_count: int
    fnir: float
    """Includes the misidentifications."""
    misidentification_rate: float
    non_mated_count: int
    fpir: float
    certain_fpir: float
    """The FPIR of decisions that are `certain`."""


def evaluate_test_split(
    models: RecognitionModels, cohorts: Sequence[Cohort], seed: int, progress: ProgressTracker
) -> dict[HeldOutCase, HeldOutRates]:
    """Probe with the test subjects only. A failure to enrol counts as false negatives.

    The development subjects fill the large galleries, so that a non-mated walk meets many people.
    """
    rng = np.random.default_rng(seed)
    counts: dict[HeldOutCase, Counter[str]] = defaultdict(Counter)
    enrolments = [(cohort, item) for cohort in cohorts for item in cohort.group_conditions().values()]
    for cohort, conditions in progress(enrolments, "Measuring on held-out people"):
        for case, decision, expected_name in _decide_walks(models, cohort, conditions, rng):
            is_wrong_name = decision.person not in (None, expected_name)
            if expected_name is None:
                counts[case].update(non_mated=1, false_positive=is_wrong_name, certain=decision.certain)
            else:
                is_missed = decision.person != expected_name
                counts[case].update(mated=1, false_negative=is_missed, misidentified=is_wrong_name)
    return {case: _compute_rates(case_counts) for case, case_counts in counts.items()}


def _decide_walks(
    models: RecognitionModels, cohort: Cohort, conditions: Sequence[ProbeCondition], rng: np.random.Generator
) -> Iterator[tuple[HeldOutCase, Decision, str | None]]:
    """Yield each decision with the walker's name, or None if they are not enrolled."""
    enrolment = conditions[0].enrolment
    subjects = {
        str(index): subject
        for index, subject in enumerate([*cohort.test_subjects, *cohort.subjects])
        if all(name in subject for name in enrolment)
    }
    test_names = [name for name in subjects if int(name) < len(cohort.test_subjects)]
    if len(test_names) < FOLD_COUNT:
        return
    templates = {name: _build_template(subject, enrolment, models) for name, subject in subjects.items()}
    large_galleries = [
        [name for name in subjects if name not in test_names[fold::FOLD_COUNT]] for fold in range(FOLD_COUNT)
    ]
    small_galleries = [rng.permutation(test_names)[:size].tolist() for size in SMALL_GALLERY_SIZES]
    for kind, galleries in ("large", large_galleries), ("small", small_galleries):
        for enrolled_names in galleries:
            cascade = Cascade({name: templates[name] for name in enrolled_names}, models)
            for condition, name in itertools.product(conditions, test_names):
                labels = _strip_variant(" and ".join(enrolment)), _strip_variant(condition.probe)
                for walk in _generate_walks(subjects[name], condition.probe):
                    case = HeldOutCase(*labels, kind, len(walk.footprints))
                    yield case, cascade.decide(walk), name if name in enrolled_names else None


def _compute_rates(counts: Counter[str]) -> HeldOutRates:
    mated_count, non_mated_count = counts["mated"], counts["non_mated"]
    return HeldOutRates(
        mated_count=mated_count,
        fnir=counts["false_negative"] / max(mated_count, 1),
        misidentification_rate=counts["misidentified"] / max(mated_count, 1),
        non_mated_count=non_mated_count,
        fpir=counts["false_positive"] / max(non_mated_count, 1),
        certain_fpir=counts["certain"] / max(non_mated_count, 1),
    )


def _strip_variant(condition: str) -> str:
    """Remove the trailing number, which pools all shoe models, and all films, into one condition."""
    return condition.rstrip(" 0123456789")


def _build_template(
    subject: Subject, conditions: Sequence[str], models: RecognitionModels
) -> BiometricTemplate:
    """Enrol the walks of each condition in turn, as a person who returns in other shoes would."""
    enrolled: list[Walk] = []
    for name in conditions:
        walks = [Walk(stride) for stride in subject[name].enrolment]
        enrolled += validate_enrolment(walks, enrolled, models.scorer).accepted_walks
    return BiometricTemplate.from_walks(enrolled, models.scorer)


def _generate_walks(subject: Subject, condition: str) -> Iterator[Walk]:
    """Yield each probe step as a walk, and each stride."""
    for stride in subject[condition].probes if condition in subject else []:
        yield from (Walk([step]) for step in stride)
        if len(stride) > 1:
            yield Walk(stride)
