"""The backend-independent interface to a gallery's database."""

import hashlib
import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, ClassVar

from footfall.daemon.gallery.storage.schema import (
    PERSON_DATA_COLUMNS,
    BatchRow,
    CredentialRow,
    PersonRecord,
    RevisionRow,
    SampleRow,
    TemplateRow,
    Tombstone,
)
from footfall.daemon.gallery.storage.tables import PERSON_TABLES
from footfall.drivers.errors import InputError

LOCK_TIMEOUT_S = 60.0
"""The default timeout for the write lock. It exceeds the time needed to save one chunk of people."""
PEOPLE_PER_TRANSACTION = 100
"""The chunk size of long operations, so that they do not block `forget` or the event log."""
_DIGEST_BYTES = 16
_CREDENTIAL_COLUMNS = ", ".join(CredentialRow._fields)

DatabaseRow = tuple[Any, ...]


class DatabaseUnavailableError(InputError):
    """The database server cannot be reached, or refused an operation."""


class Database(ABC):
    """One connection. Statements use `?` placeholders and must run inside `open_transaction`."""

    column_types: ClassVar[dict[str, str]]
    """The backend's value for each `{...}` in `TABLES`."""
    _in_transaction = False

    @contextmanager
    def open_transaction(self, *, write: bool = False) -> Iterator[None]:
        """Run the block atomically. Writers are serialised, and a nested call joins the outer transaction."""
        if self._in_transaction:
            yield
            return
        self._in_transaction = True
        try:
            with self._open_backend_transaction(write):
                yield
        finally:
            self._in_transaction = False

    @abstractmethod
    def _open_backend_transaction(self, write: bool) -> AbstractContextManager[object]: ...

    @abstractmethod
    def execute_statement(self, statement: str, *parameters: object) -> list[DatabaseRow]:
        """Execute `statement` and return its result rows."""

    @abstractmethod
    def execute_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        """Execute `statement` once for each parameter tuple in `rows`."""

    @abstractmethod
    def list_columns(self, table: str) -> list[str]:
        """Return the names of the columns of `table`, or an empty list if it does not exist."""

    def delete_rows(self, table: str, condition: str, *parameters: object) -> None:
        """Delete the rows of `table` that meet the SQL `condition`, with as little residue as possible."""
        self.execute_statement(f"DELETE FROM {table} WHERE {condition}", *parameters)

    def delete_person_rows(self, table: str, person_id: int) -> None:
        self.delete_rows(table, "person = ?", person_id)

    def erase_old_names(self) -> None:  # noqa: B027 (optional: not every backend supports it)
        """Overwrite any residual bytes of the names and card numbers that were deleted."""

    def is_corrupt(self) -> bool:
        """Return whether the backend's integrity check fails."""
        return False

    def fetch_scalar(self, statement: str, *parameters: object) -> Any:
        """Return the first column of the first result row, or None if there are no rows."""
        rows = self.execute_statement(statement, *parameters)
        return rows[0][0] if rows else None

    def get_revision(self) -> int:
        """Return the revision, which is 0 initially and increases with every change to the people."""
        return int(self.fetch_scalar("SELECT number FROM revision"))

    def fetch_revision_row(self) -> RevisionRow:
        return RevisionRow._make(self.execute_statement("SELECT number, baseline FROM revision")[0])

    def put_revision_row(self, row: RevisionRow) -> None:
        self.execute_statement("UPDATE revision SET number = ?, baseline = ?", *row)

    def advance_revision(self, *, samples_only: bool = False) -> int:
        """Increase the revision and return it. With `samples_only`, it must become one `data_revision`.

        The value is at least the Unix time in microseconds, so a gallery that replaces another one reuses
        none of its revisions.
        """
        previous = self.fetch_revision_row()
        revision = max(previous.number + 1, time.time_ns() // 1000)
        self.put_revision_row(RevisionRow(revision, (samples_only and previous.baseline) or revision))
        return revision

    def list_changed_records(self, since: RevisionRow) -> list[PersonRecord] | None:
        """Return the people whose samples are newer than `since`, or None if more may have changed."""
        current = self.fetch_revision_row()
        if current == since:
            return []
        if not since.baseline or current.baseline != since.baseline:
            return None
        rows = self.execute_statement("SELECT * FROM people WHERE changed > ? ORDER BY id", since.number)
        records = list(map(PersonRecord._make, rows))
        return records if any(record.data_revision == current.number for record in records) else None

    def list_person_records(self, *, include_log_only: bool = False) -> list[PersonRecord]:
        """Return the enrolled people, oldest first. `include_log_only` adds those in state `LOG_ONLY`."""
        where_clause = "" if include_log_only else "WHERE state != 'logged'"
        rows = self.execute_statement(f"SELECT * FROM people {where_clause} ORDER BY id")
        return list(map(PersonRecord._make, rows))

    def find_person_record(self, name: str) -> PersonRecord | None:
        rows = self.execute_statement("SELECT * FROM people WHERE name = ?", name)
        return PersonRecord._make(rows[0]) if rows else None

    def put_person_record(self, record: PersonRecord) -> None:
        """Insert `record`, replacing any row with the same ID."""
        self.execute_statement("DELETE FROM people WHERE id = ?", record.id)
        self.execute_statement(f"INSERT INTO people VALUES ({format_placeholders(len(record))})", *record)

    def fetch_sample_rows(self, person_id: int) -> list[SampleRow]:
        return list(map(SampleRow._make, self._fetch_person_rows("measured", person_id)))

    def fetch_batch_rows(self, person_id: int) -> list[BatchRow]:
        return list(map(BatchRow._make, self._fetch_person_rows("batches", person_id)))

    def fetch_template_rows(self, person_id: int) -> list[TemplateRow]:
        return list(map(TemplateRow._make, self._fetch_person_rows("templates", person_id)))

    def fetch_credential_rows(self, condition: str = "TRUE", *parameters: object) -> list[CredentialRow]:
        """Return the cards that meet the SQL `condition`, in no particular order."""
        query = f"SELECT {_CREDENTIAL_COLUMNS} FROM credentials WHERE {condition}"
        return list(map(CredentialRow._make, self.execute_statement(query, *parameters)))

    def put_credential_rows(self, rows: Collection[CredentialRow]) -> None:
        """Insert `rows`, replacing any rows with the same IDs."""
        self.execute_many("DELETE FROM credentials WHERE id = ?", [(row.id,) for row in rows])
        placeholders = format_placeholders(len(CredentialRow._fields))
        self.execute_many(f"INSERT INTO credentials ({_CREDENTIAL_COLUMNS}) VALUES ({placeholders})", rows)

    def append_person_rows(
        self, table: str, person_id: int, rows: Iterable[SampleRow | BatchRow | TemplateRow]
    ) -> None:
        columns = ("person", *PERSON_DATA_COLUMNS[table])
        statement = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({format_placeholders(len(columns))})"
        self.execute_many(statement, [(person_id, *row) for row in rows])

    def erase_person(self, person_id: int) -> None:
        """Delete a person's rows from every table. The caller must then call `erase_old_names`."""
        for table in PERSON_TABLES:
            self.delete_person_rows(table, person_id)
        self.execute_statement("DELETE FROM people WHERE id = ?", person_id)

    def erase_batches(self, person_id: int, batch_ids: Collection[str]) -> None:
        """Delete the samples of a person's batches, and the template, which the next load rebuilds."""
        if not batch_ids:
            return
        for batch_id in batch_ids:
            self.delete_rows("measured", "person = ? AND batch = ?", person_id, batch_id)
            self.delete_rows("batches", "person = ? AND id = ?", person_id, batch_id)
        self.delete_person_rows("templates", person_id)
        revision = self.advance_revision(samples_only=True)
        self.execute_statement("UPDATE people SET changed = ? WHERE id = ?", revision, person_id)

    def fetch_tombstones(self) -> set[Tombstone]:
        return set(map(Tombstone._make, self.execute_statement("SELECT * FROM tombstones")))

    def add_tombstones(self, tombstones: Iterable[Tombstone]) -> None:
        self.execute_many("INSERT INTO tombstones VALUES (?, ?, ?) ON CONFLICT DO NOTHING", tombstones)

    def _fetch_person_rows(self, table: str, person_id: int) -> list[DatabaseRow]:
        columns = ", ".join(PERSON_DATA_COLUMNS[table])
        query = f"SELECT {columns} FROM {table} WHERE person = ? ORDER BY rowid"
        return self.execute_statement(query, person_id)


def merge_person_records(
    records: Iterable[PersonRecord], changed: Iterable[PersonRecord]
) -> list[PersonRecord]:
    """Return `records` with the result of `Database.list_changed_records` applied, oldest first."""
    return sorted({record.id: record for record in itertools.chain(records, changed)}.values())


def compute_digest(buffer: bytes) -> bytes:
    """Return the truncated SHA-256 of `buffer`, which detects duplicate and corrupt samples."""
    return hashlib.sha256(buffer).digest()[:_DIGEST_BYTES]


def make_corrupt_person_error(name: str) -> InputError:
    """`name` is only in a note, which commands print but a station neither logs nor reports."""
    error = InputError(
        "a person's enrolment data is corrupt. Restore a backup, or forget and enrol them again; "
        "`footfall identify` or `footfall backup` names them."
    )
    error.add_note(f"The data of {name} is corrupt.")
    return error


def format_placeholders(count: int) -> str:
    return ", ".join("?" * count)


def split_chunks(records: Sequence[PersonRecord]) -> Iterator[Sequence[PersonRecord]]:
    for start in range(0, len(records), PEOPLE_PER_TRANSACTION):
        yield records[start : start + PEOPLE_PER_TRANSACTION]
