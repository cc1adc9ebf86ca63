"""Decisions that need several sources: truncated prints, duplicate steps, and a common contact threshold."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from statistics import median

import numpy as np

from footfall.drivers.frames import SIDES, Array
from footfall.processing.measures.foot_geometry import FootGeometry
from footfall.processing.measures.stance import Stance, StepMark
from footfall.processing.steps.duplicates import compute_step_digest

Visit = Sequence[Sequence[Stance]]
"""One person's stances, by source."""

LENGTH_TOLERANCE_RATIO, LENGTH_TOLERANCE_CELLS = 0.05, 1.5
"""A print is truncated if it is shorter than the reference length by more than both."""
MAX_EDGE_LOAD_FRACTION, MAX_EDGE_LOAD_RATIO = 0.27, 2.5
"""A print is also truncated if its edge load exceeds both this value and this multiple of the median."""
MIN_REFERENCE_COUNT, MIN_CONSENSUS_FRACTION, CONSENSUS_TOLERANCE_RATIO = 2, 0.6, 0.75
"""The number and fraction of a side's prints that must be within that part of the tolerance of the median.

Without this consensus the prints may be of several people, and there is no reference length.
"""


class DuplicateFilter:
    """Marks the steps that repeat a step of an earlier source, as a copied or converted file does."""

    def __init__(self) -> None:
        self._digests: set[bytes] = set()

    def mark_source(self, stances: Sequence[Stance]) -> list[Stance]:
        digests = [compute_step_digest(stance.step) for stance in stances]
        marked = [
            replace(stance, mark=StepMark.DUPLICATE, loop_mm=None) if digest in self._digests else stance
            for stance, digest in zip(stances, digests, strict=True)
        ]
        self._digests.update(digests)
        return marked


def mark_visit(visit: Visit, duplicates: DuplicateFilter | None = None) -> list[list[Stance]]:
    """Mark duplicates and truncated prints. A shared `duplicates` also finds the copies of earlier visits."""
    return mark_truncated_prints(list(map((duplicates or DuplicateFilter()).mark_source, visit)))


def mark_groups(groups: Iterable[Sequence[Visit]]) -> list[list[list[list[Stance]]]]:
    """Apply `mark_visit` to the visits of each group of a comparison, so that a step counts once in all.

    A group that has only copies of an earlier group's steps keeps them: it would otherwise be empty.
    """
    marked_groups, duplicates = [], DuplicateFilter()
    for visits in groups:
        for duplicate_filter in (duplicates, DuplicateFilter()):
            marked = [mark_visit(visit, duplicate_filter) for visit in visits]
            if any(stance.is_steady for visit in marked for source in visit for stance in source):
                break
        marked_groups.append(marked)
    return marked_groups


def is_cropped_print(stances: Sequence[Stance]) -> bool:
    """Return whether a source is one print without the plate's outline, which the edge check needs."""
    return len(stances) == 1 and stances[0].step.plate_mm is None


def mark_truncated_prints(visit: Visit) -> list[list[Stance]]:
    """Mark each cropped print that is shorter, or ends more abruptly, than the other prints of that foot."""
    candidates = [stances[0] for stances in visit if is_cropped_print(stances) and stances[0].is_steady]
    truncated = {
        stance
        for side in SIDES
        for stance in _find_truncated_prints([stance for stance in candidates if stance.side in (side, None)])
        if not stance.step.verdict
    }
    return [
        [replace(stance, mark=StepMark.TRUNCATED) if stance in truncated else stance for stance in stances]
        for stances in visit
    ]


def find_common_threshold_kpa(people: Iterable[Iterable[Stance]]) -> float:
    """Return the lowest contact threshold at which the steps of all `people`, or visits, are comparable.

    It is at least every threshold that was applied, and the floor of every person on every sensor grid. That
    floor is the median of the steps' floors, rounded down to whole kPa.
    """
    threshold_kpa = 0.0
    for stances in people:
        floors_kpa: dict[tuple[float, ...], list[float]] = {}
        for stance in stances:
            threshold_kpa = max(threshold_kpa, stance.contact_threshold_kpa)
            if stance.step.complete and stance.step.human:
                floors_kpa.setdefault(tuple(sorted(stance.step.pitch_mm)), []).append(stance.floor_kpa)
        for values_kpa in floors_kpa.values():
            threshold_kpa = max(threshold_kpa, float(math.floor(median(values_kpa))))
    return threshold_kpa


def _find_truncated_prints(stances: Sequence[Stance]) -> list[Stance]:
    if not stances:
        return []
    lengths_mm = np.array([FootGeometry(stance.step).length_mm for stance in stances])
    reference_mm = np.median(lengths_mm)
    cell_mm = max(max(stance.step.pitch_mm) for stance in stances)
    tolerance_mm = max(LENGTH_TOLERANCE_RATIO * reference_mm, LENGTH_TOLERANCE_CELLS * cell_mm)
    reference_count = (np.abs(lengths_mm - reference_mm) <= CONSENSUS_TOLERANCE_RATIO * tolerance_mm).sum()
    if reference_count < max(MIN_REFERENCE_COUNT, MIN_CONSENSUS_FRACTION * len(stances)):
        return []
    edge_loads = np.array([_compute_edge_load(stance.step.peak_kpa) for stance in stances])
    max_edge_load = max(MAX_EDGE_LOAD_FRACTION, MAX_EDGE_LOAD_RATIO * np.median(edge_loads))
    return list(compress(stances, (lengths_mm < reference_mm - tolerance_mm) | (edge_loads > max_edge_load)))


def _compute_edge_load(peak_kpa: Array) -> float:
    """Return the highest load of an outermost row or column, relative to the most loaded row or column."""
    profiles = (np.trim_zeros(peak_kpa.sum(axis)) for axis in (0, 1))
    return max(float(profile[[0, -1]].max() / profile.max()) for profile in profiles)
