"""`footfall convert`: plans the output paths, and writes walk files, C3D files or CFPI directories."""

import collections
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from footfall.drivers import walk_file
from footfall.drivers.common.atomic import write_directory_atomically, write_file_atomically
from footfall.drivers.errors import InputError
from footfall.drivers.readers import Hints
from footfall.drivers.readers.format_detection import as_local_file
from footfall.drivers.readers.stored_cards import read_stored_cards
from footfall.drivers.readers.walk_discovery import WalkFiles
lazy from footfall.processing.measures.summary import measure_source
lazy from footfall.ui.corrections import iter_corrected_steps, load_steps, read_corrections, write_corrections
lazy from footfall.ui.services.c3d_export import convert_to_plate_coordinates, write_c3d
lazy from footfall.ui.services.cfpi_export import STEP_FILE_PATTERN, write_cfpis

FILE_SUFFIXES = (".npz", ".c3d")


def build_target_paths(walks: Sequence[WalkFiles], output: Path, suffix: str) -> list[Path]:
    """Return the output path of each walk, which keeps its directories below the walks' common parent.

    `output` is an absolute directory, or for a single walk the path of its file. `suffix` ends the names in a
    directory. Raise `InputError` if an output would overwrite an input.
    """
    if output.suffix.lower() in FILE_SUFFIXES and not output.is_dir():
        if len(walks) > 1 or output.suffix.lower() != suffix:
            raise InputError(f"{output.name} can hold only one walk file. Give a directory to --output.")
        targets = [output]
    else:
        targets = _mirror_source_paths(walks, output, suffix)
    _check_inputs_preserved(walks, targets)
    return targets


def convert_to_walk_file(walk: WalkFiles, *, targets: Mapping[str, str], hints: Hints, force: bool) -> Path:
    """Write `walk` to `targets[walk.source]`, with its date, video and corrections, but no card."""
    target = Path(targets[walk.source])
    frames = walk.read_frames(hints, video=False)
    corrections = read_corrections(walk.pressure)
    start_unix_s = read_stored_cards([walk.pressure]).start_unix_s if walk.pressure else None
    _prepare_target(target, force)
    with write_file_atomically(target) as temporary_path:
        walk_file.write_archive(temporary_path, frames, start_unix_s)
        if walk.video and (video_target := _get_video_target(walk, target)):
            _prepare_target(video_target, force)
            with write_file_atomically(video_target) as video_copy, as_local_file(walk.video) as video:
                shutil.copyfile(video, video_copy)
        if corrections:
            write_corrections(target, corrections)
    return target


def convert_to_c3d(
    walk: WalkFiles, *, targets: Mapping[str, str], hints: Hints, force: bool, force_threshold_n: float
) -> Path:
    """Write the forces, centres of pressure and gait events of `walk` to `targets[walk.source]`."""
    target = Path(targets[walk.source])
    _prepare_target(target, force)
    steps = iter_corrected_steps(walk, hints)
    stances = measure_source(steps, None, force_threshold_n=force_threshold_n, brief=True).stances
    with write_file_atomically(target) as temporary_path:
        write_c3d(temporary_path, convert_to_plate_coordinates(stances, walk.read_frames(hints, video=False)))
    return target


def convert_to_cfpis(
    walk: WalkFiles, *, targets: Mapping[str, str], hints: Hints, force: bool, registered: bool
) -> Path:
    """Write the CFPIs of `walk` to the directory `targets[walk.source]`."""
    target = Path(targets[walk.source])
    _prepare_target(target, force)
    with write_directory_atomically(target, STEP_FILE_PATTERN) as temporary_directory:
        steps = load_steps(walk, hints)
        if not steps:
            raise InputError("no step was found in it. Check its pitch and unit.")
        write_cfpis(temporary_directory, steps, registered=registered)
    return target


def _mirror_source_paths(walks: Sequence[WalkFiles], output_directory: Path, suffix: str) -> list[Path]:
    """Name each target by its walk's stem, or by the full file name if stems collide in a directory."""
    source_paths = [Path(os.path.normpath(Path(walk.source).absolute())) for walk in walks]
    common_parent = os.path.commonpath([path.parent for path in source_paths])
    directories = [
        output_directory.joinpath(*map(_escape_archive_name, path.parent.relative_to(common_parent).parts))
        for path in source_paths
    ]
    stem_counts = collections.Counter(
        (directory, walk.stem.lower()) for directory, walk in zip(directories, walks, strict=True)
    )
    targets = []
    for walk, source_path, directory in zip(walks, source_paths, directories, strict=True):
        name = walk.stem if stem_counts[directory, walk.stem.lower()] == 1 else source_path.name
        targets.append(directory / (name + suffix))
    return targets


def _escape_archive_name(name: str) -> str:
    """Replace `.zip` with `_zip`, so that an archive's output directory can be beside the archive."""
    return re.sub(r"(?i)(?<=.)\.zip$", "_zip", name)


def _check_inputs_preserved(walks: Sequence[WalkFiles], targets: Sequence[Path]) -> None:
    input_paths = {path.resolve() for walk in walks for path in (walk.pressure, walk.video) if path}
    for walk, target in zip(walks, targets, strict=True):
        for path in (target, _get_video_target(walk, target)):
            if path and path.resolve() in input_paths:
                raise InputError(f"{path} is one of the inputs. Give another directory to --output.")


def _get_video_target(walk: WalkFiles, target: Path) -> Path | None:
    """Return the path that pairs the walk's video with `target`, or None if no copy is needed."""
    if not (walk.pressure and walk.video and target.suffix.lower() == ".npz"):
        return None
    video_target = target.with_suffix(walk.video.suffix)
    return None if video_target.resolve() == walk.video.resolve() else video_target


def _prepare_target(target: Path, force: bool) -> None:
    if target.exists() and not force:
        raise InputError(f"{target} exists already. Give --force to replace it, or another --output.")
    target.parent.mkdir(parents=True, exist_ok=True)
