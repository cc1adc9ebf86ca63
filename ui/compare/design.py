"""Infers the study design from the conditions' directories: visits or groups, and paired or unpaired."""

import string
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import click

from footfall.drivers.errors import InputError
from footfall.drivers.readers.walk_discovery import WalkFiles, find_walks, list_subdirectories
from footfall.ui.clinic.store import find_patient

CONDITION_LABELS = string.ascii_uppercase
MAX_LISTED_NAME_COUNT = 5
"""Maximum number of people or files that a message lists."""

WalksByPerson = dict[str, list[WalkFiles]]


def find_pressure_walks(path: Path) -> list[WalkFiles]:
    if not (walks := [walk for walk in find_walks([path]) if walk.pressure]):
        raise InputError(f"{path}: contains no pressure file. Specify the walks of a visit or a group.")
    return walks


def group_walks_by_person(path: Path) -> WalksByPerson:
    """Group the walks in `path` by subdirectory. Walks directly in `path` (a visit) have an empty key.

    So have all the walks of a patient, whose subdirectories are visits and not people.
    """
    people: WalksByPerson = {}
    walks = find_pressure_walks(path)
    if find_patient(path):
        return {"": walks}
    name_by_directory = {directory: name for name, directory in list_subdirectories(path)}
    for walk in walks:
        name = next(filter(None, map(name_by_directory.get, Path(walk.source).parents)), "")
        people.setdefault(click.format_filename(name), []).append(walk)
    if "" in people and len(people) > 1:
        raise InputError(
            f"{path}: contains both walks and directories of walks. For a group, move every walk into its "
            "person's directory; for one person, give --visits."
        )
    return people


def resolve_pairing(groups: Sequence[WalksByPerson], paired: bool | None) -> bool:
    """Return whether the test is paired. If `paired` is None, infer it from the names in `groups`."""
    if len({"" in group for group in groups}) > 1:
        raise InputError(
            "one path has a directory per person and another has not. Give only groups, or --visits."
        )
    name_counts = Counter(name for group in groups for name in group)
    common_names = [name for name, count in name_counts.items() if count > 1]
    if "" in groups[0] and paired:
        raise InputError("the steps of visits have no pairs. Omit --paired, or give groups.")
    if paired and not common_names:
        raise InputError("no name is in two groups. Use matching directory names, or give --unpaired.")
    if paired is None and common_names and min(name_counts.values()) < len(groups):
        raise InputError(
            f"only some names are in all groups ({format_name_list(common_names)} repeat). Give --paired "
            "if they are the same people, or --unpaired if not."
        )
    return bool(common_names) if paired is None else paired


def check_disjoint_paths(walks: Sequence[WalkFiles], paths: Sequence[Path], output: Path) -> None:
    """Raise `InputError` if a walk is under two of `paths`, or if `output` is inside one."""
    if len({Path(walk.source).absolute() for walk in walks}) < len(walks):
        raise InputError(f"{' and '.join(map(str, paths))} share walks. Give each walk in only one of them.")
    for path in paths:
        if output.resolve().is_relative_to(path.resolve()):
            raise InputError(f"{output} is in {path}, among the walks. Give another directory to --output.")


def format_name_list(names: Collection[str]) -> str:
    text = ", ".join(sorted(names)[:MAX_LISTED_NAME_COUNT])
    omitted_count = len(names) - MAX_LISTED_NAME_COUNT
    return f"{text} and {omitted_count} more" if omitted_count > 0 else text
