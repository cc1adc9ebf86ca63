"""The review store: unmatched walks, kept for a limited time so that an operator can say whose they were.

They are the rows of `unassigned_samples` that have no person. No backup or replica has them.
"""

import secrets
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from footfall.daemon.gallery.event_log import DAY_S, log_change
from footfall.daemon.gallery.learning.pending_walks import erase_rows_if_any
from footfall.daemon.gallery.names import normalise_name
from footfall.daemon.gallery.people import Gallery
from footfall.daemon.gallery.person_repository import PersonRepository
from footfall.daemon.gallery.sample_serialization import StoredStep, decode_compressed, encode_compressed
from footfall.daemon.gallery.storage.connection import open_transaction
from footfall.daemon.gallery.storage.database import Database, compute_digest, format_placeholders
from footfall.daemon.gallery.storage.schema import BatchOrigin
from footfall.drivers.errors import InputError
from footfall.processing.recognition.enrolment import EnrolmentReport
from footfall.processing.recognition.types import Walk
from footfall.processing.steps.step import Step

MAX_WALK_COUNT = 1000
"""Each station keeps this many of its newest walks at most."""
MAX_STEP_COUNT = 6
"""The number of steps that are kept of a longer walk."""
_TABLE = "unassigned_samples"


class UnmatchedWalk(NamedTuple):
    id: int
    unix_s: float
    station: str
    expires_s: float
    step_count: int


class ReviewStore(PersonRepository):
    def add_walk(self, steps: Sequence[Step], station: str, unix_s: float, max_days: float) -> None:
        """Store the first of `steps`, whose sides must be known, with their times relative to the walk."""
        walk_columns = secrets.randbits(52), unix_s, station, unix_s + max_days * DAY_S
        rows = [
            (
                *walk_columns,
                step.side,
                _compute_step_digest(step),
                *encode_compressed(
                    replace(StoredStep.from_step(step), time_s=step.time_s - steps[0].start_s)
                ),
            )
            for step in steps[:MAX_STEP_COUNT]
        ]
        columns = "walk, unix_s, station, expires_s, kind, digest, header, buffer"
        with open_transaction(self.path, write=True) as db:
            db.execute_many(f"INSERT INTO {_TABLE} ({columns}) VALUES ({format_placeholders(8)})", rows)
            for walk in _fetch_walks(db, "station = ?", station)[MAX_WALK_COUNT:]:
                _erase_walk(db, walk.id)

    def list_walks(self) -> list[UnmatchedWalk]:
        """Return the walks of all stations that have not expired, newest first."""
        with open_transaction(self.path) as db:
            return _fetch_walks(db, "TRUE")

    def load_walk(self, walk_id: int) -> tuple[UnmatchedWalk, list[Step]]:
        """Return the walk and its steps, or raise `InputError`."""
        with open_transaction(self.path) as db:
            walk = _require_walk(db, walk_id)
            query = f"""SELECT kind, header, buffer FROM {_TABLE}
                WHERE person IS NULL AND unix_s = ? AND walk = ? ORDER BY rowid"""
            rows = db.execute_statement(query, walk.unix_s, walk.id)
        return walk, [
            decode_compressed(header, buffer, StoredStep).to_step(side) for side, header, buffer in rows
        ]

    def discard_walk(self, walk_id: int) -> None:
        with open_transaction(self.path, write=True) as db:
            walk = _require_walk(db, walk_id)
            _erase_walk(db, walk_id)
            log_change(db, "discarded", None, self.actor, station=walk.station)


def assign_steps(gallery: Gallery, name: str, steps: Sequence[Step], station: str | None) -> EnrolmentReport:
    """Add the steps of one walk to the enrolled person `name`, and erase that walk from the review store.

    Raises:
        InputError: If `name` is not enrolled, or the steps are clearly someone else's.
    """
    with open_transaction(gallery.path) as db:
        record = db.find_person_record(normalise_name(name))
    if not (record and record.is_enrolled):
        raise InputError(f"{name} is not enrolled, so the walk was not added. Choose a listed name.")
    walk = Walk([gallery.models.encoder.encode_step(step) for step in steps])
    (report,) = gallery.enroll({name: [walk]}, strict=False, origin=BatchOrigin.HISTORY, station=station)
    if report.rejection_reason:
        raise InputError(f"The walk was not added to {name}: {report.rejection_reason}")
    condition = f"digest IN ({format_placeholders(len(steps))})"
    with open_transaction(gallery.path, write=True) as db:
        for stored_walk in _fetch_walks(db, condition, *map(_compute_step_digest, steps)):
            _erase_walk(db, stored_walk.id)
    return report


def expire_walks(db: Database, station: str, max_days: float | None) -> None:
    """Erase the expired walks of all stations, and those of `station` that `max_days` no longer allows."""
    condition = "person IS NULL AND (expires_s <= ? OR station = ? AND unix_s <= ?)"
    erase_rows_if_any(db, condition, time.time(), station, time.time() - (max_days or 0) * DAY_S)


def _compute_step_digest(step: Step) -> bytes:
    """Return a value that is equal for a live step and its stored copy."""
    return compute_digest(step.pressure_kpa.tobytes())


def _fetch_walks(db: Database, condition: str, *parameters: object) -> list[UnmatchedWalk]:
    query = f"""SELECT walk, unix_s, station, expires_s, count(*) FROM {_TABLE}
        WHERE person IS NULL AND expires_s > ? AND {condition}
        GROUP BY unix_s, walk, station, expires_s ORDER BY unix_s DESC"""
    return list(map(UnmatchedWalk._make, db.execute_statement(query, time.time(), *parameters)))


def _require_walk(db: Database, walk_id: int) -> UnmatchedWalk:
    if not (0 <= walk_id < 2**63 and (walks := _fetch_walks(db, "walk = ?", walk_id))):
        raise InputError("that walk has been assigned or erased. List the walks again.")
    return walks[0]


def _erase_walk(db: Database, walk_id: int) -> None:
    db.delete_rows(_TABLE, "person IS NULL AND walk = ?", walk_id)
