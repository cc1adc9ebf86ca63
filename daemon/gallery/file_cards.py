"""Looks up the cards of a walk file or a recording in the gallery, for `identify` and for a replay."""

import time
from collections.abc import Iterable
from pathlib import Path

from footfall.daemon.definitions.launch import ReplayOptions
from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery.access_list import AccessList
from footfall.drivers.frames import Frame
from footfall.drivers.readers import Hints, stream
from footfall.drivers.readers.stored_cards import StoredCards, read_stored_cards
from footfall.processing.access_control.access_rights import UNKNOWN_CARD
from footfall.processing.access_control.actions import CardPresentation
lazy from footfall.processing.steps.segmenter import stream_steps


def load_replay_cards(replay: ReplayOptions, config: Config) -> list[CardPresentation]:
    path = Path(replay.path)
    segment_paths = sorted(segment for segment in path.glob("*.mcap") if segment.stat().st_size)
    stored = read_stored_cards(segment_paths or [path])
    if not (stored.final_number or stored.credential_ids):
        return []
    frames = stream(path, Hints(replay.pitch_mm, replay.unit, replay.rate_hz), video=False)
    return look_up_stored_cards(stored, frames, AccessList.from_location(config.gallery, config.name), config)


def look_up_stored_cards(
    stored: StoredCards, frames: Iterable[Frame], access_list: AccessList, config: Config
) -> list[CardPresentation]:
    """Return the cards with today's rights, whose expiry is checked against the file's date if it has one.

    `frames` are the file's. They are read only for a walk file with a card, to find its last toe-off.
    """
    start_unix_s = stored.start_unix_s or time.time()
    if stored.final_number:
        time_s = round(max((step.end_s for step in stream_steps(frames)), default=0.0), 4)
        rights = access_list.find_card(stored.final_number, start_unix_s + time_s, config.cards.facility_code)
        return [CardPresentation(rights=rights or UNKNOWN_CARD, time_s=time_s)]
    return [
        CardPresentation(
            rights=access_list.find_credential(credential_id or "", start_unix_s + time_s) or UNKNOWN_CARD,
            time_s=round(time_s, 4),
        )
        for time_s, credential_id in stored.credential_ids
    ]
