"""The date of a walk file or a recording, and the cards that were presented during it."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from footfall.drivers.card_number import normalise_card_number
from footfall.drivers.errors import InputError
from footfall.drivers.readers import input_tree
from footfall.drivers.readers.format_detection import as_local_file, detect_reader_name, translate_file_errors
from footfall.drivers.readers.formats import numpy_archive
from footfall.drivers.readers.formats.registry import RECORDING
lazy from footfall.drivers.readers.formats import recording
lazy from footfall.drivers.readers.recording_segments import SegmentedRecording


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredCards:
    start_unix_s: float | None = None
    """When the file begins, if it says."""
    final_number: str | None = field(default=None, repr=False)
    """In a walk file, the number of a card that was presented as the last foot lifted."""
    credential_ids: tuple[tuple[float, str | None], ...] = ()
    """In a recording, the time in the file and the ID of each card. An unknown card has no ID."""


def read_stored_cards(paths: Sequence[Path]) -> StoredCards:
    """Read one pressure file, or the segments of a recording. Most formats hold neither date nor cards."""
    path = paths[0]
    reader_name = detect_reader_name(path) if input_tree.is_file(path) else None
    with translate_file_errors(path), ExitStack() as stack:
        if reader_name == RECORDING.reader:
            return _read_recording([stack.enter_context(as_local_file(segment)) for segment in paths])
        if reader_name == "numpy_archive":
            return _read_walk_file(stack.enter_context(as_local_file(path)))
    return StoredCards()


def _read_walk_file(path: Path) -> StoredCards:
    with path.open("rb") as archive:
        metadata = numpy_archive.MetadataReader(archive)
        recorded_at, credential = metadata.read_text("recorded_at"), metadata.read_text("credential")
    try:
        start_unix_s = datetime.fromisoformat(recorded_at).timestamp() if recorded_at else None
    except ValueError, OverflowError, OSError:
        raise InputError(
            "`recorded_at` is no ISO 8601 time. Save it in the form 2027-03-01T08:00:00+01:00."
        ) from None
    return StoredCards(
        start_unix_s=start_unix_s, final_number=normalise_card_number(credential) if credential else None
    )


def _read_recording(paths: list[Path]) -> StoredCards:
    segments = SegmentedRecording(paths).segments
    credential_ids = {  # a set, because consecutive segments overlap
        (event["time_s"] + segment.offset_s, event["credential_id"])
        for segment in segments
        if _may_hold_cards(segment.path)
        for _, event in recording.read_events(segment.path)
        if event.get("event") == "card"
    }
    return StoredCards(
        start_unix_s=recording.read_header(segments[0].path).start_unix_ns / 1e9,
        credential_ids=tuple(sorted(credential_ids, key=lambda card: card[0])),
    )


def _may_hold_cards(path: Path) -> bool:
    """Check the recorded mode of the door, because finding the events takes a pass over the whole file."""
    try:
        return json.loads(recording.read_header(path).settings)["door"]["mode"] in ("either", "both")
    except ValueError, KeyError, TypeError:
        return False
