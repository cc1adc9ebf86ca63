"""The event log: decisions, admits, alerts, outages and changes to the people. It has no biometric data."""

import getpass
import itertools
import math
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple, get_args

from footfall.daemon.definitions.gallery_location import DatabaseUrl, GalleryLocation
from footfall.daemon.gallery.names import normalise_name
from footfall.daemon.gallery.storage.connection import open_database, open_transaction
from footfall.daemon.gallery.storage.database import (
    LOCK_TIMEOUT_S,
    Database,
    DatabaseRow,
    format_placeholders,
)
from footfall.daemon.gallery.storage.migration import find_legacy_logs
from footfall.daemon.gallery.storage.schema import LogEntryKind, LogRow
from footfall.processing.recognition.types import DecisionReason

LOG_ENTRY_KINDS: tuple[LogEntryKind, ...] = get_args(LogEntryKind)
_DEFAULT_KINDS: tuple[LogEntryKind, ...] = ("decision",)
DAY_S = 86_400
_ROWS_PER_TRANSACTION = 5000
"""The page size. Each page is a separate transaction, so a slow reader does not block the station."""
_OCCUPANTS_PER_TRANSACTION = 500
_SELECT_ENTRIES = """SELECT unix_s, station, name, reason, score, steps, cycles, direction, walk, kind, actor,
    serial FROM log LEFT JOIN people ON id = person"""
"""Selects the fields of `LogEntry`, followed by `serial`."""
_LOG_COLUMNS = ", ".join(LogRow._fields)
_serial_counter = itertools.count(time.time_ns())


class LogEntry(NamedTuple):
    """One event. A decision's other candidates are not logged, because those people were not present."""

    unix_s: float
    station: str
    """The station's name, or empty for a change to the people."""
    person: str | None
    reason: str
    """The reason of a decision, the kind of an alert, what changed in an outage, or the ID of a batch."""
    score: float | None = None
    steps: int | None = None
    cycles: int | None = None
    direction: str | None = None
    walk: int | None = None
    kind: LogEntryKind = "decision"
    actor: str | None = None
    """Who made a change to the people."""

    @property
    def time(self) -> str:
        """The local time in ISO 8601 format."""
        return datetime.fromtimestamp(self.unix_s).astimezone().isoformat(timespec="seconds")


class _PageKey(NamedTuple):
    """The primary key of `log`, used as a cursor for keyset pagination."""

    unix_s: float
    serial: int

    @staticmethod
    def from_row(row: DatabaseRow) -> _PageKey:
        unix_s, *_, serial = row
        return _PageKey(unix_s, serial)


_FIRST_PAGE_KEY = _PageKey(-math.inf, 0)


class _ExpiryRule(NamedTuple):
    """Selects the rows of `log` that are older than `cutoff_s` and belong to `station`."""

    cutoff_s: float
    station: str
    include_unowned: bool
    """Also select the rows of no station, and of stations that have registered no retention period."""

    @property
    def condition(self) -> str:
        """The SQL condition, whose parameters are `cutoff_s` and `station`."""
        if self.include_unowned:
            return "unix_s < ? AND station NOT IN (SELECT name FROM stations WHERE name != ?)"
        return "unix_s < ? AND station = ?"


class EventLog:
    """The event log of the gallery at `gallery`. Each method opens its own connection."""

    def __init__(self, gallery: GalleryLocation, *, lock_timeout_s: float = LOCK_TIMEOUT_S) -> None:
        self.path = gallery
        self._lock_timeout_s = lock_timeout_s

    def has_storage(self) -> bool:
        """Return whether the gallery or a legacy log exists. A database URL is assumed to exist."""
        return isinstance(self.path, DatabaseUrl) or self.path.exists() or bool(find_legacy_logs(self.path))

    def add_entries(self, *entries: LogEntry) -> None:
        """Append `entries`. An entry whose person is no longer enrolled is stored without a person."""
        with open_transaction(self.path, write=True, lock_timeout_s=self._lock_timeout_s) as db:
            insert_log_rows(db, [_build_log_row(db, entry) for entry in entries])

    def iter_entries(
        self,
        *,
        kinds: Collection[LogEntryKind] = _DEFAULT_KINDS,
        person: str | None = None,
        station: str | None = None,
        since_s: float | None = None,
        until_s: float | None = None,
        last: int | None = None,
    ) -> Iterator[LogEntry]:
        """Yield the entries that match all filters, oldest first.

        The Unix time `since_s` is inclusive and `until_s` is exclusive. `last` keeps only that many of the
        newest matches.
        """
        filters = {
            "name = ?": person and normalise_name(person),
            "station = ?": station,
            "unix_s >= ?": since_s,
            "unix_s < ?": until_s,
        }
        active_filters = {condition: value for condition, value in filters.items() if value is not None}
        # The concatenation rules out the index `log_by_kind`, with which each page would sort all matches.
        conditions = [f"kind || '' IN ({format_placeholders(len(kinds))})", *active_filters]
        query = f"{_SELECT_ENTRIES} WHERE {' AND '.join(conditions)}"
        parameters = (*kinds, *active_filters.values())
        with open_database(self.path, include_legacy_log=True) as db:
            start_key = _FIRST_PAGE_KEY
            if last:
                boundary_query = f"{query} ORDER BY unix_s DESC, serial DESC LIMIT 1 OFFSET ?"
                with db.open_transaction():
                    if boundary_rows := db.execute_statement(boundary_query, *parameters, last):
                        start_key = _PageKey.from_row(boundary_rows[0])
            for rows in _iter_query_pages(db, query, parameters, start_key):
                yield from map(_build_log_entry, rows)

    def list_occupants(self) -> list[LogEntry]:
        """Return each person's latest entry with a direction, if that direction is "in", oldest first."""
        entry_time_query = """SELECT CASE WHEN direction = 'in' THEN unix_s END FROM log
            WHERE person = everyone.id AND direction IS NOT NULL ORDER BY unix_s DESC LIMIT 1"""
        query = f"""{_SELECT_ENTRIES} WHERE direction = 'in'
            AND (person, unix_s) IN (SELECT id, ({entry_time_query}) FROM people AS everyone
                WHERE id BETWEEN ? AND ?)"""
        rows = []
        with open_database(self.path) as db:
            with db.open_transaction():
                person_ids = [
                    person_id for (person_id,) in db.execute_statement("SELECT id FROM people ORDER BY id")
                ]
            for chunk in itertools.batched(person_ids, _OCCUPANTS_PER_TRANSACTION, strict=False):
                with db.open_transaction():
                    rows += db.execute_statement(query, chunk[0], chunk[-1])
        entries = map(_build_log_entry, sorted(rows, key=_PageKey.from_row))
        return list({entry.person: entry for entry in entries}.values())

    def has_directions(self) -> bool:
        with open_transaction(self.path) as db:
            return bool(db.execute_statement("SELECT 1 FROM log WHERE direction IS NOT NULL LIMIT 1"))

    def expire_entries(self, station: str, *, max_days: float | None, max_entries: int | None = None) -> None:
        """Register `max_days` as the retention period of `station`, and delete the expired entries.

        Each station's entries expire by the period that it last registered. Entries of no registered station
        expire with those of `station`, which `max_entries` also limits.
        """
        with open_database(self.path, write=True, lock_timeout_s=self._lock_timeout_s) as db:
            with db.open_transaction():
                station_rows = db.execute_statement("SELECT name, max_days FROM stations")
                retention_days: dict[str, float | None] = dict(station_rows)
                rules = _find_expiry_rules(db, station, retention_days | {station: max_days}, max_entries)
            if not rules and (station, max_days) in retention_days.items():
                return
            with db.open_transaction(write=True):
                db.execute_statement("DELETE FROM stations WHERE name = ?", station)
                db.execute_statement("INSERT INTO stations VALUES (?, ?)", station, max_days)
                for rule in rules:
                    statement = f"DELETE FROM log WHERE {rule.condition}"
                    db.execute_statement(statement, rule.cutoff_s, rule.station)


def get_default_actor() -> str:
    """Return the name of the operating system's user."""
    try:
        return getpass.getuser()
    except OSError:  # a container's user may have no name
        return "unknown user"


def log_change(
    db: Database, kind: LogEntryKind, person_id: int | None, actor: str, reason: str = "", **columns: Any
) -> None:
    """Log what `actor` did, in the caller's transaction. `columns` are further fields of `LogRow`."""
    row = LogRow(time.time(), "", person_id, reason, kind=kind, actor=actor, serial=next(_serial_counter))
    insert_log_rows(db, [row._replace(**columns) if columns else row])


def insert_log_rows(db: Database, rows: Iterable[LogRow]) -> None:
    """Insert `rows`, skipping those whose primary key is already present."""
    placeholders = format_placeholders(len(LogRow._fields))
    db.execute_many(f"INSERT INTO log ({_LOG_COLUMNS}) VALUES ({placeholders}) ON CONFLICT DO NOTHING", rows)


def iter_log_pages(db: Database) -> Iterator[list[LogRow]]:
    """Yield all rows of `log` in pages, oldest first."""
    for rows in _iter_query_pages(db, f"SELECT {_LOG_COLUMNS} FROM log WHERE TRUE", (), _FIRST_PAGE_KEY):
        yield list(map(LogRow._make, rows))


def _iter_query_pages(
    db: Database, query: str, parameters: Sequence[object], start_key: _PageKey
) -> Iterator[list[DatabaseRow]]:
    """Yield the rows after `start_key` in pages. `query` must select `unix_s` first and `serial` last."""
    query += f" AND (unix_s, serial) > (?, ?) ORDER BY unix_s, serial LIMIT {_ROWS_PER_TRANSACTION}"
    page_key = start_key
    while True:
        with db.open_transaction():
            rows = db.execute_statement(query, *parameters, *page_key)
        if not rows:
            return
        yield rows
        page_key = _PageKey.from_row(rows[-1])


def _find_expiry_rules(
    db: Database, station: str, retention_days: dict[str, float | None], max_entries: int | None
) -> list[_ExpiryRule]:
    """Return the rules that currently match at least one row."""
    rules = [
        _ExpiryRule(time.time() - max_days * DAY_S, name, include_unowned=name == station)
        for name, max_days in retention_days.items()
        if max_days
    ]
    if max_entries and db.fetch_scalar("SELECT count(*) FROM log") > max_entries:
        cutoff_query = "SELECT unix_s FROM log WHERE station = ? ORDER BY unix_s DESC LIMIT 1 OFFSET ?"
        cutoff_s = db.fetch_scalar(cutoff_query, station, max_entries - 1)
        if cutoff_s is not None:
            rules.append(_ExpiryRule(cutoff_s, station, include_unowned=True))
    return [
        rule
        for rule in rules
        if db.fetch_scalar(f"SELECT 1 FROM log WHERE {rule.condition} LIMIT 1", rule.cutoff_s, rule.station)
    ]


def _build_log_entry(row: DatabaseRow) -> LogEntry:
    *fields, _serial = row
    return LogEntry(*fields)


def _build_log_row(db: Database, entry: LogEntry) -> LogRow:
    record = db.find_person_record(entry.person) if entry.person else None
    if entry.person and not record and entry.kind == "decision":
        entry = entry._replace(reason=DecisionReason.NO_LONGER_ENROLLED.value, score=None)
    columns: dict[str, Any] = entry._asdict() | {"person": record.id if record else None}
    return LogRow(**columns, serial=next(_serial_counter))
