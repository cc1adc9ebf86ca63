"""Queries and edits of the enrolled people and their batches that need no recognition model."""

import difflib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from footfall.daemon.definitions.gallery_location import GalleryLocation, parse_gallery_location
from footfall.daemon.gallery.event_log import get_default_actor, log_change
from footfall.daemon.gallery.names import normalise_name
from footfall.daemon.gallery.storage.connection import open_transaction
from footfall.daemon.gallery.storage.database import Database
from footfall.daemon.gallery.storage.schema import (
    AccessFlag,
    BatchOrigin,
    PersonRecord,
    PersonState,
    Tombstone,
    TombstoneKind,
)
from footfall.drivers.errors import InputError

_CARD_NUMBER_PATTERN = re.compile(r"[\d\s:/-]+")
_COUNT_COLUMNS = ", ".join(f"count(*) FILTER (WHERE kind = '{kind}')" for kind in ("left", "right", "cycle"))
_SAMPLE_COUNTS_QUERY = f"""SELECT name, {_COUNT_COLUMNS} FROM people LEFT JOIN measured ON person = id
    WHERE state != 'logged' GROUP BY name"""
_BATCHES_QUERY = f"""SELECT id, origin, unix_s, station, actor, {_COUNT_COLUMNS}, credential FROM batches
    JOIN measured ON measured.person = batches.person AND batch = id WHERE batches.person = ?
    GROUP BY batches.rowid, id, origin, unix_s, station, actor, credential ORDER BY batches.rowid"""


class SampleCounts(NamedTuple):
    """The numbers of left steps, right steps and gait cycles that are enrolled under `name`."""

    name: str
    left: int
    right: int
    cycles: int


class BatchSummary(NamedTuple):
    """The provenance of one batch, as in `BatchRow`, and its numbers of steps and gait cycles."""

    id: str
    origin: str
    unix_s: float | None
    station: str | None
    actor: str | None
    left: int
    right: int
    cycles: int
    credential: str | None


class PersonRepository:
    """The people in a gallery. Each call is atomic and has its own connection, so any thread may call."""

    def __init__(self, path: GalleryLocation | str, *, actor: str | None = None) -> None:
        self.path = parse_gallery_location(path)
        self.actor = actor or get_default_actor()

    def get_revision(self) -> int | None:
        """Return a number that changes with every edit of the people, or None before the first edit."""
        with open_transaction(self.path) as db:
            return db.get_revision() or None

    def list_names(self) -> list[str]:
        with open_transaction(self.path) as db:
            return [record.name for record in db.list_person_records()]

    def count_samples(self) -> list[SampleCounts]:
        """Return each person's sample counts, sorted by name."""
        with open_transaction(self.path) as db:
            return sorted(map(SampleCounts._make, db.execute_statement(_SAMPLE_COUNTS_QUERY)))

    def list_batches(self, name: str) -> list[BatchSummary]:
        """Return the batches of `name`, oldest first. Raise `InputError` if `name` is not enrolled."""
        with open_transaction(self.path) as db:
            return self._fetch_batches(db, self._require_person(db, name))

    def remove_batch(self, name: str, batch_id: str) -> None:
        """Erase the samples that one enrolment added, so that no restore brings them back.

        Args:
            name: The enrolled name. The person stays enrolled, even with no samples left.
            batch_id: The `id` of an item of `list_batches`, or the `batch_id` of an `EnrolmentReport`.

        Raises:
            InputError: If `name` is not enrolled, or has no such batch.
        """
        with self._edit_person(name) as (db, record):
            if batch_id not in [batch.id for batch in db.fetch_batch_rows(record.id)]:
                raise InputError(f"{name} has no batch {batch_id!a}. `footfall batch list` shows the IDs.")
            self._remove_batches(db, record, [batch_id])

    def remove_learnt_batches(self, name: str) -> list[str]:
        """Erase all that was learnt about `name` and end any dispute, so that learning starts again.

        Return the IDs of the erased batches. Raise `InputError` if `name` is not enrolled.
        """
        with self._edit_person(name) as (db, record):
            return self._erase_learnt_samples(db, record)

    def get_encoded_mean_cfpis(self, name: str) -> tuple[bytes, bytes] | None:
        """Return the stored header and buffer of the mean CFPIs, or None if `name` has no template yet."""
        with open_transaction(self.path) as db:
            rows = db.fetch_template_rows(self._require_person(db, name).id)
        return (rows[0].prints_header, rows[0].prints_buffer) if rows else None

    def suspended(self) -> set[str]:
        """Return the names of the suspended people, who are recognised but never admitted."""
        with open_transaction(self.path) as db:
            rows = db.execute_statement("SELECT name FROM people WHERE state = 'suspended'")
        return {name for (name,) in rows}

    def suspend(self, name: str) -> None:
        """Stop admitting a person, who stays enrolled and is still recognised.

        Args:
            name: The enrolled name.

        Raises:
            InputError: If `name` is not enrolled.
        """
        self.set_state(name, PersonState.SUSPENDED)

    def resume(self, name: str) -> None:
        """Lift a person's suspension.

        Args:
            name: The enrolled name.

        Raises:
            InputError: If `name` is not enrolled.
        """
        self.set_state(name, PersonState.ACTIVE)

    def set_state(self, name: str, state: PersonState, *, log_unchanged: bool = False) -> None:
        """Update the person's state and log the change. With `log_unchanged`, log it even if it is none."""
        with self._edit_person(name) as (db, record):
            if log_unchanged or state != record.state:
                self._write_state(db, record, state)

    def forget(self, name: str) -> None:
        """Erase a person's name, cards, samples, templates and event log entries.

        Only the UID is kept, as a tombstone from which a restore knows that the person was forgotten.

        Args:
            name: A name that is enrolled, or that occurs in the event log.

        Raises:
            InputError: If `name` is unknown.
        """
        with self._edit_person(name, include_log_only=True) as (db, record):
            db.erase_person(record.id)
            db.execute_statement("DELETE FROM tombstones WHERE uid = ?", record.uid)
            db.add_tombstones([Tombstone(record.uid, TombstoneKind.FORGOTTEN)])
            log_change(db, "forgotten", None, self.actor)
            db.erase_old_names()

    def rename(self, old: str, new: str) -> None:
        """Change a person's name, in the event log too.

        Args:
            old: The enrolled name.
            new: The new name. Log entries that already have this name become the person's.

        Raises:
            InputError: If `old` is not enrolled, or `new` is invalid or already enrolled.
        """
        new = normalise_name(new)
        with self._edit_person(old) as (db, record):
            conflicting = db.find_person_record(new)
            if conflicting and conflicting != record:
                if conflicting.is_enrolled:
                    raise InputError(f"{new} is already enrolled. Choose another name, or forget them first.")
                db.execute_statement("UPDATE log SET person = ? WHERE person = ?", record.id, conflicting.id)
                db.erase_person(conflicting.id)
            db.execute_statement("UPDATE people SET name = ? WHERE id = ?", new, record.id)
            log_change(db, "renamed", record.id, self.actor)
            db.erase_old_names()

    def _fetch_batches(self, db: Database, record: PersonRecord) -> list[BatchSummary]:
        return list(map(BatchSummary._make, db.execute_statement(_BATCHES_QUERY, record.id)))

    def _write_state(self, db: Database, record: PersonRecord, state: PersonState) -> None:
        db.execute_statement("UPDATE people SET state = ? WHERE id = ?", state, record.id)
        log_change(db, "suspended" if state == PersonState.SUSPENDED else "resumed", record.id, self.actor)

    def _remove_batches(self, db: Database, record: PersonRecord, batch_ids: Sequence[str]) -> None:
        db.erase_batches(record.id, batch_ids)
        db.add_tombstones([Tombstone(record.uid, TombstoneKind.BATCH, batch_id) for batch_id in batch_ids])
        for batch_id in batch_ids:
            log_change(db, "removed", record.id, self.actor, batch_id)
        if AccessFlag.DISPUTED in record.access_flags and not any(
            batch.origin == BatchOrigin.LEARNT for batch in db.fetch_batch_rows(record.id)
        ):
            flags = " ".join(sorted(record.access_flags - {AccessFlag.DISPUTED}))
            db.execute_statement("UPDATE people SET flags = ? WHERE id = ?", flags, record.id)
            log_change(db, "access", record.id, self.actor, f"not {AccessFlag.DISPUTED}")

    def _erase_learnt_samples(self, db: Database, record: PersonRecord) -> list[str]:
        batch_ids = [
            batch.id for batch in db.fetch_batch_rows(record.id) if batch.origin == BatchOrigin.LEARNT
        ]
        self._remove_batches(db, record, batch_ids)
        db.delete_person_rows("unassigned_samples", record.id)
        return batch_ids

    @contextmanager
    def _edit_person(
        self, name: str, *, include_log_only: bool = False
    ) -> Iterator[tuple[Database, PersonRecord]]:
        """Open a write transaction on the person `name`, and advance the revision at its end."""
        # Check read-only first, so that a wrong name or path does not create a gallery.
        with open_transaction(self.path, include_legacy_log=include_log_only) as db:
            self._require_person(db, name, include_log_only=include_log_only)
        with open_transaction(self.path, write=True) as db:
            yield db, self._require_person(db, name, include_log_only=include_log_only)
            db.advance_revision()

    def _require_person(self, db: Database, name: str, *, include_log_only: bool = False) -> PersonRecord:
        """Return the record of `name`, or raise an `InputError` that suggests the closest enrolled name."""
        record = db.find_person_record(normalise_name(name))
        if record and (include_log_only or record.is_enrolled):
            return record
        names = {enrolled.name.casefold(): enrolled.name for enrolled in db.list_person_records()}
        matches = difflib.get_close_matches(name.casefold(), names, 1)
        remedy = f"Did you mean {names[matches[0]]}?" if matches else "`footfall people` lists who is."
        if _CARD_NUMBER_PATTERN.fullmatch(name):
            name = "that number"  # it may be a card's, given in place of the name
        raise InputError(f"{name} is not enrolled in {self.path}. {remedy}")
