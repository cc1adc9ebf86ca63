"""Estimates a gallery's error rates from its own enrolment walks, by cross-validation.

In each fold some people are removed from the gallery, and their walks are the non-mated probes. Each of the
others is enrolled without one walk, which is the mated probe. People who are not sampled stay enrolled, so
every search is at nearly the true gallery size.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from footfall.drivers.errors import InputError
from footfall.processing.recognition.cascade import Cascade
from footfall.processing.recognition.evaluation.metrics import RateEstimate, estimate_rate
from footfall.processing.recognition.template import BiometricTemplate
from footfall.processing.recognition.types import Decision, Walk

FOLD_COUNT = 5
MIN_PERSON_COUNT = 3
MAX_NON_MATED_WALKS = 10
"""For each person."""
CONFUSION_MARGIN = 1.0
"""A pair is confusable if one's walk scores within this of the threshold, or above it, as the other."""

type FoldTracker = Callable[[range], Iterable[int]]


class ConfusablePair(NamedTuple):
    walker: str
    mistaken_for: str
    score: float


@dataclass(frozen=True, slots=True, kw_only=True)
class SitePerformance:
    """A rate is None if there was no search of its kind. The `door_` rates count only `certain` names."""

    fpir: RateEstimate | None
    door_fpir: RateEstimate | None
    fnir: RateEstimate | None
    door_fnir: RateEstimate | None
    confusable_pairs: list[ConfusablePair]
    """By descending score."""


def cross_validate_site(
    cascade: Cascade, walks_by_person: Mapping[str, Sequence[Walk]], progress: FoldTracker = iter
) -> SitePerformance:
    """Estimate the rates of `cascade` from the enrolment walks of some or all of its people."""
    if len(cascade.names) < MIN_PERSON_COUNT:
        raise InputError(
            f"{len(cascade.names)} people are enrolled; an estimate needs at least {MIN_PERSON_COUNT}. "
            "Enrol more people."
        )
    mated: list[tuple[str, Decision]] = []
    non_mated: list[tuple[str, Decision]] = []
    pair_scores: dict[tuple[str, str], float] = {}
    for name, is_mated, decision in _run_searches(cascade, walks_by_person, progress):
        (mated if is_mated else non_mated).append((name, decision))
        for candidate in decision.candidates:
            if candidate.person != name and candidate.score >= cascade.threshold - CONFUSION_MARGIN:
                pair = name, candidate.person
                pair_scores[pair] = max(candidate.score, pair_scores.get(pair, candidate.score))
    pairs: dict[frozenset[str], ConfusablePair] = {}
    for pair, score in sorted(pair_scores.items(), key=lambda item: -item[1]):
        pairs.setdefault(frozenset(pair), ConfusablePair(*pair, score))
    return SitePerformance(
        fpir=estimate_rate((name, decision.person is not None) for name, decision in non_mated),
        door_fpir=estimate_rate((name, decision.certain) for name, decision in non_mated),
        fnir=estimate_rate((name, decision.person != name) for name, decision in mated),
        door_fnir=estimate_rate(
            (name, decision.person != name or not decision.certain) for name, decision in mated
        ),
        confusable_pairs=list(pairs.values()),
    )


def _run_searches(
    cascade: Cascade, walks_by_person: Mapping[str, Sequence[Walk]], progress: FoldTracker
) -> Iterator[tuple[str, bool, Decision]]:
    """Yield (walker, whether the search is mated, decision)."""
    held_out_counts = Counter[str]()
    for fold in progress(range(FOLD_COUNT)):
        templates = dict(cascade.templates)
        probes: list[tuple[str, Walk]] = []
        for index, (name, walks) in enumerate(walks_by_person.items()):
            if index % FOLD_COUNT == fold:
                del templates[name]
                probes += [(name, walk) for walk in walks[-MAX_NON_MATED_WALKS:]]
            elif len(walks) > max(held_out_counts[name], 1):
                held_out_counts[name] += 1
                enrolled_walks = list(walks)
                probes.append((name, enrolled_walks.pop(-held_out_counts[name])))
                templates[name] = BiometricTemplate.from_walks(enrolled_walks, cascade.models.scorer)
        fold_cascade = Cascade(
            templates,
            cascade.models,
            threshold=cascade.threshold,
            certain_threshold=cascade.certain_threshold,
            settings=cascade.settings,
        )
        for name, walk in probes:
            yield name, name in templates, fold_cascade.decide(walk)
