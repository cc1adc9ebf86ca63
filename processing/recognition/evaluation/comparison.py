"""Evaluates every method on the same enrolment and probe walks.

The CMC, the verification DET and retrieval are closed-set. For FNIR against FPIR, each third of the people is
left out of the gallery in turn, and their walks are the non-mated probes.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from footfall.drivers.errors import InputError
from footfall.drivers.frames import Array
from footfall.processing.gait.hog import pb_hog, plain_hog
from footfall.processing.recognition.baselines import BASELINE_METHODS
from footfall.processing.recognition.baselines.descriptors import compute_descriptors
from footfall.processing.recognition.baselines.model import (
    BaselineModel,
    WalkProbe,
    WalksByPerson,
    fit_foot_space,
    fit_gait_space,
)
from footfall.processing.recognition.baselines.rankers import BaselineRanker
from footfall.processing.recognition.baselines.retrieval import Modality, retrieve_matches
from footfall.processing.recognition.cascade import Cascade
from footfall.processing.recognition.evaluation import metrics
from footfall.processing.recognition.evaluation.metrics import (
    DecisionErrorRates,
    DetCurve,
    IdentificationTrial,
)
from footfall.processing.recognition.models import DEFAULT_MODELS, RecognitionModels
from footfall.processing.recognition.types import Walk

FOLD_COUNT = 3
QUERY_MODALITIES: tuple[Modality, Modality] = ("foot", "gait")
BASELINE_VARIANTS = {method: (method, "pbHOG") for method in BASELINE_METHODS} | {
    f"{method}, plain HOG": (method, "HOG") for method in ("cascade", "gait")
}

BaselineModels = dict[str, tuple[BaselineModel, list[WalkProbe]]]
"""For each gait descriptor, the baseline model and its probes of the test walks."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class MethodResult:
    method: str
    cmc: Array
    verification: DetCurve
    identification: DetCurve
    failure_to_acquire_rate: float
    decision_rates: DecisionErrorRates | None
    """None for the baselines, which only rank."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class RetrievalResult:
    query: Modality
    descriptor: str
    precision: Array
    """Precision at each of `metrics.RECALLS`, averaged over the queries."""


@dataclass(frozen=True, slots=True, eq=False)
class MethodComparison:
    methods: list[MethodResult]
    retrieval: list[RetrievalResult]
    gallery_size: int
    """The mean over the open-set searches, rounded."""
    mated_count: int
    non_mated_count: int


def check_split(enrolment: Mapping[str, Sized], tests: Mapping[str, Sized]) -> None:
    """Raise `InputError` unless at least two people have both enrolment and test walks."""
    if sum(bool(len(enrolment[name]) and len(tests[name])) for name in enrolment) < 2:
        raise InputError(
            "a comparison needs two or more people with walks both to enrol and to test on. "
            "Give a folder for each person, with at least two walks in each."
        )


def compare_methods(
    enrolment: WalksByPerson,
    tests: WalksByPerson,
    progress: Callable[[list[list[str]]], Iterable[list[str]]] = iter,
    recognition_models: RecognitionModels = DEFAULT_MODELS,
) -> MethodComparison:
    """Run each method that the data supports. `progress` wraps the list of galleries to be fitted."""
    check_split(enrolment, tests)
    names = list(enrolment)
    probe_set = _ProbeSet(tests)
    held_out_by_fold = [set(names[fold::FOLD_COUNT]) for fold in range(min(FOLD_COUNT, len(names)))]
    fold_galleries = [[name for name in names if name not in held_out] for held_out in held_out_by_fold]

    trials_by_gallery = []
    retrieval = []
    for gallery in progress([names, *fold_galleries]):
        people = {name: enrolment[name] for name in gallery}
        models = probe_set.fit_baselines(people)
        default_trials = dict(probe_set.run_default(Cascade.fit(people, recognition_models)))
        trials_by_gallery.append(default_trials | dict(probe_set.run_baselines(models)))
        if gallery is names:
            retrieval = list(probe_set.run_retrieval(models))

    closed_set, *folds = trials_by_gallery
    # A fold may lack the data to fit a method. Its trials then have no candidates.
    empty_trials = [IdentificationTrial(name, ()) for name in probe_set.names]
    results = []
    for method, trials in closed_set.items():
        fold_trials = [fold.get(method) or empty_trials for fold in folds]
        results.append(
            _summarise_trials(method, names, trials, list(zip(held_out_by_fold, fold_trials, strict=True)))
        )
    gallery_size, probe_count = round(fmean(map(len, fold_galleries))), len(probe_set.names)
    return MethodComparison(results, retrieval, gallery_size, probe_count * (len(folds) - 1), probe_count)


def _summarise_trials(
    method: str,
    names: list[str],
    trials: list[IdentificationTrial],
    folds: list[tuple[set[str], list[IdentificationTrial]]],
) -> MethodResult:
    mated = [trial for held_out, fold in folds for trial in fold if trial.person not in held_out]
    non_mated = [trial for held_out, fold in folds for trial in fold if trial.person in held_out]
    return MethodResult(
        method=method,
        cmc=metrics.compute_cmc(trials),
        verification=metrics.compute_verification_det(trials, names),
        identification=metrics.compute_identification_det(mated, non_mated),
        failure_to_acquire_rate=fmean(not trial.candidates for trial in trials),
        decision_rates=DecisionErrorRates.from_trials(mated, non_mated)
        if method.startswith("default")
        else None,
    )


class _ProbeSet:
    """The test walks, with a cache of the descriptors, which do not depend on the gallery."""

    def __init__(self, tests: WalksByPerson) -> None:
        self.names = [name for name, walks in tests.items() for _ in walks]
        self._walks = [walk for walks in tests.values() for walk in walks]
        self._compute_foot_descriptors = functools.cache(compute_descriptors)
        self._gait_descriptors = {"pbHOG": functools.cache(pb_hog), "HOG": functools.cache(plain_hog)}

    def run_default(self, cascade: Cascade) -> Iterator[tuple[str, list[IdentificationTrial]]]:
        walks_by_method = {"default": self._walks}
        if any(walk.footprints and walk.gaits for walk in self._walks):
            walks_by_method["default, mat alone"] = [Walk(footprints=walk.footprints) for walk in self._walks]
            walks_by_method["default, camera alone"] = [Walk(gaits=walk.gaits) for walk in self._walks]
        for method, walks in walks_by_method.items():
            decisions = zip(self.names, map(cascade.decide, walks), strict=True)
            yield (
                method,
                [
                    IdentificationTrial(name, decision.candidates, decision.person)
                    for name, decision in decisions
                ],
            )

    def fit_baselines(self, people: WalksByPerson) -> BaselineModels:
        foot_space = fit_foot_space(people, self._compute_foot_descriptors)
        models = {
            name: BaselineModel(list(people), foot_space, fit_gait_space(people, compute_descriptor))
            for name, compute_descriptor in self._gait_descriptors.items()
        }
        if not models["HOG"].gaits:
            del models["HOG"]
        return {
            name: (model, [model.build_probe(walk) for walk in self._walks]) for name, model in models.items()
        }

    def run_baselines(self, models: BaselineModels) -> Iterator[tuple[str, list[IdentificationTrial]]]:
        """Yield the trials of each baseline whose modalities are enrolled."""
        for label, (method, descriptor) in BASELINE_VARIANTS.items():
            model, probes = models.get(descriptor, (None, []))
            if model and (model.gaits if method == "gait" else model.paired_samples):
                yield label, self._rank_probes(BaselineRanker(method, model), probes)
        model, probes = models["pbHOG"]
        if model.feet:
            yield (
                "foot supervector",
                self._rank_probes(BaselineRanker("cascade", replace(model, gaits=None)), probes),
            )

    def run_retrieval(self, models: BaselineModels) -> Iterator[RetrievalResult]:
        for (descriptor, (model, probes)), query in itertools.product(models.items(), QUERY_MODALITIES):
            if not model.is_searchable:
                continue
            queries = zip(self.names, probes, strict=True)
            relevance_lists = (
                [match.person == name for match in retrieve_matches(model, probe, query)]
                for name, probe in queries
            )
            if curves := [
                metrics.compute_precisions(relevant) for relevant in relevance_lists if any(relevant)
            ]:
                yield RetrievalResult(query=query, descriptor=descriptor, precision=np.mean(curves, axis=0))

    def _rank_probes(self, ranker: BaselineRanker, probes: list[WalkProbe]) -> list[IdentificationTrial]:
        rankings = (ranker.rank_probe(probe)[: metrics.MAX_RANK] for probe in probes)
        return [
            IdentificationTrial(name, ranking) for name, ranking in zip(self.names, rankings, strict=True)
        ]
