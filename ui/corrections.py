"""The sidecar file of manual corrections, and loading a file's steps with those corrections applied."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import webencodings

from footfall.drivers.common.atomic import write_file_atomically
from footfall.drivers.errors import InputError
from footfall.drivers.readers import input_tree
from footfall.drivers.readers.format_detection import translate_file_errors
from footfall.drivers.readers.hints import NO_HINTS, Hints
from footfall.drivers.readers.walk_discovery import WalkFiles, find_single_walk, list_corrections_paths
from footfall.processing.corrections import Correction, apply_corrections
from footfall.processing.steps.segmenter import stream_steps
from footfall.processing.steps.step import Step
from footfall.processing.tracking.offline_tracking import iter_tracked_steps
from footfall.ui.clinic.store import find_trial

FILE_HEADER = (
    "# Made with `footfall review`. One correction a line, applied in order; delete a line to undo it."
)
MAX_BYTES = 2**20
"""The size limit of a corrections file: about 8,000 corrections."""


def get_corrections_path(source: Path) -> Path:
    """Return the writable sidecar path of `source`. For an archive member it is beside the archive."""
    return list_corrections_paths(source)[0]


def read_corrections(source: Path | None) -> list[Correction]:
    """Return the corrections of the pressure file `source`, or an empty list if it has no sidecar file."""
    path = source and _find_corrections_file(source)
    if path is None:
        return []
    with translate_file_errors(path), contextlib.ExitStack() as stack:
        data = input_tree.open_source(path, stack).read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(
            f"{path}: it is over {MAX_BYTES // 2**20} MB, too large for a corrections file. Move it."
        )
    text, _ = webencodings.decode(data, "utf-8", errors="replace")
    decoder = msgspec.json.Decoder(Correction)
    corrections = []
    for line_number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        try:
            corrections.append(decoder.decode(line))
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{path}, line {line_number}: {error}. Mend that line, or delete it.") from None
    return corrections


def write_corrections(source: Path, corrections: Sequence[Correction]) -> None:
    """Replace the sidecar file of `source` atomically, or delete it if `corrections` is empty.

    An empty file is kept if it overrides corrections inside an archive.
    """
    path, *archived_paths = list_corrections_paths(source)
    lines = [
        msgspec.json.format(msgspec.json.encode(correction).decode(), indent=0) for correction in corrections
    ]
    try:
        if not corrections and not any(map(input_tree.is_file, archived_paths)):
            path.unlink(missing_ok=True)
            return
        with write_file_atomically(path) as temporary_path:
            temporary_path.write_text("\n".join([FILE_HEADER, *lines, ""]), "utf-8")
    except OSError as error:
        raise InputError(
            f"{path} can't be saved ({error.strerror}). Copy the files to a writable directory."
        ) from error


def iter_corrected_steps(walk: WalkFiles, hints: Hints = NO_HINTS) -> Iterator[Step]:
    """Return an iterator over the corrected steps of `walk`, in order of their end time."""
    find_trial(walk)  # raises InputError for a visit in a newer format
    for segment in walk.later_segments:
        if path := _find_corrections_file(segment):
            raise InputError(
                f"{path} corrects one segment of a longer run. Give that segment alone, or delete it."
            )
    steps = stream_steps(walk.read_frames(hints, video=False))
    return apply_corrections(steps, read_corrections(walk.pressure))


def load_steps(walk: WalkFiles | str | Path, hints: Hints = NO_HINTS) -> list[Step]:
    """Load a file's steps as the commands do.

    Args:
        walk: The path of one pressure file, or its `WalkFiles`.
        hints: The pitch, unit and frame rate, for a file that does not state them.

    Returns:
        The steps in order of their start time, with the corrections from `footfall review` applied. Each has
        its walk's number, and the side and heading estimated from the complete walk.

    Raises:
        InputError: If `walk` holds several walks, or if the file or its corrections cannot be read.
    """
    if not isinstance(walk, WalkFiles):
        walk = find_single_walk(walk)
    return sorted(iter_tracked_steps(iter_corrected_steps(walk, hints)), key=lambda step: step.start_s)


def _find_corrections_file(source: Path) -> Path | None:
    return next(filter(input_tree.is_file, list_corrections_paths(source)), None)
