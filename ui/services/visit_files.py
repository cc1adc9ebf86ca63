"""Resolves paths to visits: those of the clinic's store, or plain directories and files."""

import contextlib
import datetime
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from footfall.drivers.errors import InputError
from footfall.drivers.readers.walk_discovery import WalkFiles, find_walks
from footfall.ui.clinic.store import Visit, find_patient, find_visit
from footfall.ui.report.session import VisitDetails


class VisitFiles(NamedTuple):
    details: VisitDetails
    walks: Sequence[WalkFiles]
    stored: Visit | None = None
    """The visit in the clinic's store, if it is one."""

    @classmethod
    def from_stored(cls, visit: Visit) -> VisitFiles:
        walks = find_walks([visit.directory]) if visit.list_trials() else []
        return cls(_get_stored_details(visit), walks, visit)

    @classmethod
    def from_paths(cls, paths: Sequence[str | Path], name: str = "") -> VisitFiles:
        """Pool `paths` as one visit. A single path gives its date, if its name has one as YYYY-MM-DD."""
        if len(paths) > 1:
            return cls(VisitDetails(name=name), find_walks(paths))
        path = Path(paths[0])
        if visit := find_visit(path):
            return cls.from_stored(visit)
        return cls(VisitDetails(name=name, date=_parse_date(path.absolute().name)), find_walks(paths))


def find_visits(
    paths: Sequence[str], after: Sequence[str] = (), *, separate: bool = False
) -> list[VisitFiles]:
    """Return the visits of a report, in order.

    Args:
        paths: Directories of the clinic's store give their visits, by date. Other paths are pooled.
        after: The paths of a second visit.
        separate: Whether each of `paths` is a visit of its own.
    """
    if after:
        return [VisitFiles.from_paths(paths, "Before"), VisitFiles.from_paths(after, "After")]
    stored = [list_stored_visits(Path(path)) for path in paths]
    if all(stored):
        visits = {visit.directory.resolve(): visit for visits in stored for visit in visits}.values()
        return [
            VisitFiles.from_stored(visit) for visit in sorted(visits, key=lambda visit: visit.record.date)
        ]
    if separate:
        return [VisitFiles.from_paths([path], Path(path).absolute().name) for path in paths]
    return [VisitFiles.from_paths(paths)]


def group_walks_by_visit(walks: Sequence[WalkFiles]) -> list[VisitFiles]:
    """Return a visit for each directory that holds some of `walks`: by date, and then the undated ones."""
    walks_by_directory: dict[Path, list[WalkFiles]] = {}
    for walk in walks:
        walks_by_directory.setdefault(Path(walk.source).parent, []).append(walk)
    visits = []
    for directory, visit_walks in walks_by_directory.items():
        stored = find_visit(directory)
        details = _get_stored_details(stored) if stored else VisitDetails(date=_parse_date(directory.name))
        visits.append(VisitFiles(details, visit_walks, stored))
    return sorted(visits, key=lambda visit: visit.details.date or datetime.date.max)


def list_stored_visits(directory: Path) -> list[Visit]:
    """Return the visits in the directory of a patient or of a visit. Any other path has none."""
    if patient := find_patient(directory):
        if not (visits := patient.list_visits()):
            raise InputError(f"{directory}: this patient has no visit yet. Record one in `footfall clinic`.")
        return visits
    return [visit] if (visit := find_visit(directory)) else []


def _get_stored_details(visit: Visit) -> VisitDetails:
    record = visit.record
    return VisitDetails(
        name=str(record.date),
        date=record.date,
        condition=record.condition,
        notes=record.notes,
        mass_kg=record.mass_kg,
    )


def _parse_date(name: str) -> datetime.date | None:
    if match := re.search(r"(?<!\d)\d{4}-\d\d-\d\d(?!\d)", name):
        with contextlib.suppress(ValueError):
            return datetime.date.fromisoformat(match[0])
    return None
