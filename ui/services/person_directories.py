"""Data sets with one subdirectory of walks per person, as `enroll --from` and `evaluate recognition` read."""

import functools
import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from footfall.daemon.gallery.names import normalise_name
from footfall.drivers.errors import InputError
from footfall.drivers.readers import Hints, input_tree
from footfall.drivers.readers.walk_discovery import WalkFiles, find_walks, list_subdirectories
from footfall.processing.recognition.models import DEFAULT_MODELS, RecognitionModels
from footfall.processing.recognition.types import Walk
from footfall.processing.steps.duplicates import compute_step_digest
from footfall.ui.services.batch import BatchRunner
lazy from footfall.processing.pipeline import collect
lazy from footfall.ui.corrections import read_corrections

log = logging.getLogger(__name__)


def find_walks_by_person(root: Path) -> dict[str, list[WalkFiles]]:
    """Return the walks under `root` by name. Raise `InputError` for the first unusable subdirectory."""
    walks_by_person, error_messages = scan_person_directories(root)
    if error_messages:
        raise InputError(error_messages[0])
    return walks_by_person


def scan_person_directories(root: Path) -> tuple[dict[str, list[WalkFiles]], list[str]]:
    """Return the walks under `root` by name, and an error message for each unusable subdirectory."""
    subdirectories = list_subdirectories(root)
    if not subdirectories:
        if input_tree.list_directory(root) is None:
            raise InputError(f"{root} is neither a directory nor a zip archive. Check the path.")
        raise InputError(
            f"{root} has no subdirectories. Put each person's walks in a directory named after them."
        )
    subdirectory_names = {directory.name for _, directory in subdirectories}
    names = input_tree.list_directory(input_tree.resolve_directory(root)) or []
    if file_names := [name for name in names if name not in subdirectory_names]:
        log.info(
            "%s: skipped %d file(s) in no person's directory, such as %s",
            root,
            len(file_names),
            file_names[0],
        )

    error_messages = []
    directories_by_name = defaultdict(list)
    for name, directory in subdirectories:
        try:
            directories_by_name[normalise_name(name)].append(directory)
        except InputError as error:
            error_messages.append(f"a directory in {root} has an invalid person name: {error}")
    walks_by_person = {}
    for name, directories in directories_by_name.items():
        if len(directories) > 1:
            directory_names = " and ".join(ascii(directory.name) for directory in directories)
            error_messages.append(
                f"the directories {directory_names} in {root} are both {name}'s. Merge them, or rename one."
            )
            continue
        try:
            walks_by_person[name] = find_walks(directories)
        except InputError as error:
            error_messages.append(str(error))
    return walks_by_person, error_messages


def collect_walk(walk: WalkFiles, hints: Hints, models: RecognitionModels = DEFAULT_MODELS) -> Walk:
    """Read `walk`, apply its corrections, and encode its steps and gait cycles as one person's."""
    return collect(walk.read_frames(hints), models.encoder, read_corrections(walk.pressure))


def collect_distinct_walks(
    files: Sequence[WalkFiles], hints: Hints, batch: BatchRunner, models: RecognitionModels = DEFAULT_MODELS
) -> dict[WalkFiles, Walk]:
    """Collect each of `files`, except those whose steps all repeat the steps of earlier files."""
    walks_by_file = {}
    known_digests: set[bytes] = set()
    for file, walk in batch.map_walks(functools.partial(collect_walk, hints=hints, models=models), files):
        digests = {compute_step_digest(encoded.step) for encoded in walk.footprints}
        if digests and digests <= known_digests:
            log.info("%s is excluded: it repeats the steps of another file.", file.source)
        else:
            walks_by_file[file] = walk
        known_digests |= digests
    return walks_by_file
