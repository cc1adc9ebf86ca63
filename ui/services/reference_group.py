"""Reads a lab's reference group: a directory for each person, with a directory for each repeat visit."""

import contextlib
import functools
import logging
from collections.abc import Sequence
from pathlib import Path

from footfall.drivers.errors import InputError
from footfall.drivers.readers import Hints
from footfall.drivers.readers.walk_discovery import WalkFiles, list_corrections_paths
from footfall.processing.measures.stance import Stance
from footfall.processing.measures.visit import DuplicateFilter, mark_visit
from footfall.processing.statistics.reference import ReferenceGroup, ReferenceVisit
from footfall.processing.statistics.reliability import MIN_PERSON_COUNT
from footfall.ui.clinic.records import Condition
from footfall.ui.services.batch import BatchRunner
from footfall.ui.services.measurement import read_stances
from footfall.ui.services.person_directories import scan_person_directories
from footfall.ui.services.visit_files import VisitFiles, group_walks_by_visit
from footfall.ui.services.walk_selection import WalkSelection

log = logging.getLogger(__name__)


class ReferenceReader:
    """Measures the people under `root`: a directory, an archive or the clinic's store.

    It keeps each file's stances, and reads a file again only if it or its corrections have changed.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._cache: dict[WalkFiles, tuple[object, list[Stance]]] = {}

    def load_group(
        self, condition: Condition | None, *, hints: Hints, selection: WalkSelection, batch: BatchRunner
    ) -> ReferenceGroup:
        """Return the group, without the stored visits in another `condition`. None stands for barefoot.

        Raises:
            InputError: Fewer than `MIN_PERSON_COUNT` people have a complete step.
        """
        walks_by_person, error_messages = scan_person_directories(self._root)
        for message in error_messages:
            log.warning("%s", message)
        condition = condition or Condition.BAREFOOT
        people = [_select_visits(walks, condition) for walks in walks_by_person.values()]
        _check_person_count(self._root, sum(map(bool, people)), condition)
        walks = [walk for visits in people for visit in visits for walk in visit.walks]
        stances_by_walk = self._read_walks(walks, hints, selection, batch)
        duplicates, measured_people = DuplicateFilter(), []
        for visits in people:
            measured_visits = []
            for visit in visits:
                sources = mark_visit([stances_by_walk.get(walk, []) for walk in visit.walks], duplicates)
                if stances := [stance for source in sources for stance in source if stance.is_steady]:
                    measured_visits.append(ReferenceVisit(visit.details.date, stances))
            if measured_visits:
                measured_people.append(measured_visits)
        _check_person_count(self._root, len(measured_people), condition)
        return ReferenceGroup(measured_people)

    def _read_walks(
        self, walks: Sequence[WalkFiles], hints: Hints, selection: WalkSelection, batch: BatchRunner
    ) -> dict[WalkFiles, list[Stance]]:
        keys = {walk: (hints, selection, _read_file_versions(walk)) for walk in walks}
        results = {walk: stances for walk, (key, stances) in self._cache.items() if keys.get(walk) == key}
        if stale_walks := [walk for walk in walks if walk not in results]:
            task = functools.partial(read_stances, hints=hints, selection=selection)
            # `map_walks` exits if every walk fails, as it does when only unreadable files are stale.
            with contextlib.suppress(SystemExit) if results else contextlib.nullcontext():
                results.update(batch.map_walks(task, stale_walks, "Reading the reference"))
        self._cache |= {walk: (keys[walk], stances) for walk, stances in results.items()}
        return results


def _read_file_versions(walk: WalkFiles) -> list[tuple[int, int] | None]:
    """Return the modification time and size of the pressure file or its archive, and of its corrections."""
    if not walk.pressure:
        return []
    source = next(filter(Path.exists, (walk.pressure, *walk.pressure.parents)))
    return [
        (path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None
        for path in (source, *list_corrections_paths(walk.pressure))
    ]


def _select_visits(walks: Sequence[WalkFiles], condition: Condition) -> list[VisitFiles]:
    try:
        visits = group_walks_by_visit(walks)
    except InputError as error:  # one corrupt record must not prevent every patient's report
        log.warning("a person is left out of the reference group: %s", error)
        return []
    return [visit for visit in visits if visit.details.condition in (None, condition)]


def _check_person_count(root: Path, person_count: int, condition: Condition) -> None:
    if person_count < MIN_PERSON_COUNT:
        raise InputError(
            f"{root} has usable steps of {person_count} people (condition: {condition}). "
            f"Give a directory for each of {MIN_PERSON_COUNT} people or more."
        )
