"""Generates the calibration's training data: mated and non-mated walks on galleries of several sizes."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.recognition.scoring.evidence import SiteModel
from footfall.processing.recognition.scoring.foot_reference import FootReference
from footfall.processing.recognition.scoring.probes import ProbeBatch
from footfall.processing.recognition.scoring.reference_matrix import ReferenceMatrix
from footfall.processing.training.recognition.protocol import Cohort, ProbeCondition, Stride, Subject

MAX_NON_MATED_SUBJECTS = 16
NON_MATED = -1


class GalleryDesign(NamedTuple):
    subjects: float
    """A count or, if it is below 1, a fraction of the cohort."""
    stride_count: int = 5
    weight: float = 1
    has_one_foot: bool = False
    is_adapted: bool = True
    """If False, the prior alone scores the gallery, as in the checks of an enrolment."""


GALLERY_DESIGNS = (
    GalleryDesign(2 / 3, weight=4),
    GalleryDesign(1 / 2, stride_count=2, weight=2),
    GalleryDesign(1 / 4, stride_count=3, weight=0.5, has_one_foot=True),
    GalleryDesign(6),
    GalleryDesign(3, stride_count=3),
    GalleryDesign(1),
    GalleryDesign(1, stride_count=2, weight=0.5),
    GalleryDesign(1 / 3, stride_count=4, is_adapted=False),
    GalleryDesign(1 / 3, stride_count=1, weight=0.5, is_adapted=False),
)


class Attempts(NamedTuple):
    """The walks that probe one gallery."""

    site: SiteModel
    references: ReferenceMatrix
    probes: ProbeBatch
    subject_indices: Array
    """The walker's index in the gallery, or `NON_MATED`."""
    weights: Array
    """Give each condition its weight, once among the mated walks and once among the non-mated."""


def generate_attempts(cohorts: Sequence[Cohort], seed: int) -> Iterator[Attempts]:
    """Yield galleries of the development subjects. The same `seed` gives the same galleries."""
    rng = np.random.default_rng(seed)
    for cohort in cohorts:
        for enrolment, conditions in cohort.group_conditions().items():
            subjects = [subject for subject in cohort.subjects if all(name in subject for name in enrolment)]
            probes = [[_build_probes(subject, condition) for condition in conditions] for subject in subjects]
            for design in GALLERY_DESIGNS:
                size = round(design.subjects * (len(subjects) if design.subjects < 1 else 1))
                order = rng.permutation(len(subjects))[: size + MAX_NON_MATED_SUBJECTS]
                enrolled = [
                    FootReference.from_walks(
                        select_enrolment(subjects[index], enrolment, design), cohort.prior.image.whitening
                    )
                    for index in order[:size]
                ]
                if 0 < size < len(order) and all(enrolled):
                    selected = [probes[index] for index in order]
                    yield from _build_attempts(
                        cohort, design, list(filter(None, enrolled)), conditions, selected
                    )


def select_enrolment(subject: Subject, conditions: Sequence[str], design: GalleryDesign) -> list[Stride]:
    return [
        [step for step in stride if not design.has_one_foot or step.step.side == "left"]
        for name in conditions
        for stride in subject[name].enrolment[: design.stride_count]
    ]


def _build_attempts(
    cohort: Cohort,
    design: GalleryDesign,
    enrolled: list[FootReference],
    conditions: Sequence[ProbeCondition],
    probes: Sequence[Sequence[ProbeBatch | None]],
) -> Iterator[Attempts]:
    """`probes` is (subjects, conditions), with the enrolled first. Yields nothing if a class has no walk."""
    batches, subject_indices, weights = [], [], []
    for column, condition in enumerate(conditions):
        rows = [(index, batch) for index, row in enumerate(probes) if (batch := row[column])]
        indices = np.repeat(
            [index for index, _ in rows], [len(batch.step_counts) for _, batch in rows]
        ).astype(int)
        is_mated = indices < len(enrolled)
        if 0 < is_mated.sum() < len(is_mated):
            batches += [batch for _, batch in rows]
            subject_indices.append(np.where(is_mated, indices, NON_MATED))
            class_sizes = np.where(is_mated, is_mated.sum(), (~is_mated).sum())
            weights.append(design.weight * condition.weight / class_sizes)
    if batches:
        references = ReferenceMatrix.from_references(enrolled)
        yield Attempts(
            SiteModel(cohort.prior, enrolled if design.is_adapted else []),
            references,
            references.normalise_probes(ProbeBatch._make(map(np.concatenate, zip(*batches, strict=True)))),
            np.concatenate(subject_indices),
            np.concatenate(weights),
        )


def _build_probes(subject: Subject, condition: ProbeCondition) -> ProbeBatch | None:
    """Return walks of one step, one stride and several, and one that changes condition after a step."""
    strides = subject[condition.probe].probes if condition.probe in subject else []
    if len(strides) < 2:
        return None
    walks = [[step] for stride in strides[:2] for step in stride]
    walks += [*strides[-3:], list(itertools.chain(*strides[:3]))]
    if unchanged := subject[condition.enrolment[-1]].probes:
        walks.append([*unchanged[-1][:1], *strides[-1][1:]])
    return ProbeBatch.from_walks([walk for walk in walks if walk])
