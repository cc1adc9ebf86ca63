"""Pages of the event log, newest first, and the acknowledgement of alerts.

A page takes time in proportion to its size and not to the log's, so that it holds up no station's writes.
"""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from footfall.daemon.definitions.gallery_location import GalleryLocation
from footfall.daemon.gallery.event_log import LOG_ENTRY_KINDS, LogEntry, log_change
from footfall.daemon.gallery.names import normalise_name
from footfall.daemon.gallery.storage.connection import open_transaction
from footfall.daemon.gallery.storage.database import Database, DatabaseRow, format_placeholders
from footfall.daemon.gallery.storage.schema import LogEntryKind
from footfall.drivers.errors import InputError

MAX_NOTE_LENGTH = 500
_ID_PATTERN = re.compile(r"(-?[0-9]{1,12}\.[0-9]{1,20})_([0-9]{1,19})")
_ENTRY_COLUMNS = ", ".join(LogEntry._fields).replace("person", "name")
_IS_OPEN_CONDITION = "NOT EXISTS (SELECT 1 FROM log AS later WHERE later.acknowledges = log.serial)"

_PrimaryKey = tuple[float, int]


@dataclass(frozen=True, slots=True, kw_only=True)
class LogFilter:
    """The arguments of `EventLog.iter_entries` that select entries."""

    kinds: Collection[LogEntryKind] = LOG_ENTRY_KINDS
    person: str | None = None
    station: str | None = None
    since_s: float | None = None
    until_s: float | None = None


class LogItem(NamedTuple):
    id: str
    """The entry's primary key as text."""
    entry: LogEntry
    person_uid: str | None
    """None unless the entry is of an enrolled person."""
    acknowledgement: LogEntry | None
    """Of an alert. Its `reason` is the note."""


class LogPage(NamedTuple):
    items: list[LogItem]
    next_id: str | None
    """The `before_id` of the next page, or None on the last."""


class LogBrowser:
    def __init__(self, location: GalleryLocation, *, actor: str) -> None:
        self._location = location
        self._actor = actor

    def fetch_page(
        self, log_filter: LogFilter, *, limit: int, before_id: str | None = None, only_open: bool = False
    ) -> LogPage:
        """Return the `limit` newest matches before `before_id`. `only_open` omits acknowledged alerts."""
        until_key = (math.inf if log_filter.until_s is None else log_filter.until_s, 0)
        end_key = min(until_key, _parse_id(before_id) if before_id else until_key)
        since_s = -math.inf if log_filter.since_s is None else log_filter.since_s
        keys: list[_PrimaryKey] = []
        with open_transaction(self._location) as db:
            for condition, parameters in _iter_index_ranges(db, log_filter):
                query = f"""SELECT unix_s, serial FROM log WHERE {condition}
                    AND unix_s BETWEEN ? AND ? AND (unix_s < ? OR serial < ?)
                    AND {_IS_OPEN_CONDITION if only_open else "TRUE"}
                    ORDER BY unix_s DESC, serial DESC LIMIT ?"""
                keys += db.execute_statement(query, *parameters, since_s, end_key[0], *end_key, limit + 1)
                keys = sorted(keys, reverse=True)[: limit + 1]
                since_s = keys[-1][0] if len(keys) > limit else since_s
            items = _fetch_items(db, keys[:limit])
        return LogPage(items, items[-1].id if len(keys) > limit else None)

    def list_stations(self) -> list[str]:
        """Return the name of each station that has an entry."""
        with open_transaction(self._location) as db:
            return sorted({name for kind in LOG_ENTRY_KINDS for name in _iter_stations(db, kind)} - {""})

    def log_export(self) -> None:
        with open_transaction(self._location, write=True) as db:
            log_change(db, "exported", None, self._actor, "event log")

    def acknowledge_alert(self, alert_id: str, note: str) -> LogItem:
        """Log the acknowledgement with the alert's station and person, so that both are erased alike."""
        key, note = _parse_id(alert_id), " ".join(note.split())
        if len(note) > MAX_NOTE_LENGTH or "\0" in note:
            raise InputError(f"a note is text of at most {MAX_NOTE_LENGTH} characters. Shorten it.")
        with open_transaction(self._location, write=True) as db:
            query = "SELECT person, station, walk FROM log WHERE unix_s = ? AND serial = ? AND kind = 'alert'"
            if not (rows := db.execute_statement(query, *key)):
                raise InputError("that alert is not in the event log. List the alerts again.")
            if earlier := _fetch_items(db, [key])[0].acknowledgement:
                raise InputError(
                    f"{earlier.actor} has already acknowledged that alert. Your note was not saved."
                )
            person_id, station, walk = rows[0]
            log_change(
                db,
                "acknowledged",
                person_id,
                self._actor,
                note,
                station=station,
                walk=walk,
                acknowledges=key[1],
            )
            return _fetch_items(db, [key])[0]


def _iter_index_ranges(db: Database, log_filter: LogFilter) -> Iterator[tuple[str, DatabaseRow]]:
    """Yield disjoint SQL conditions with their parameters. An index has each one's rows in order of time."""
    kinds = [kind for kind in LOG_ENTRY_KINDS if kind in log_filter.kinds]
    if log_filter.person:
        if record := db.find_person_record(normalise_name(log_filter.person)):
            stations = [log_filter.station] if log_filter.station else []
            condition = f"person = ? AND kind || '' IN ({format_placeholders(len(kinds))})"
            yield condition + " AND station = ?" * len(stations), (record.id, *kinds, *stations)
    elif len(kinds) == len(LOG_ENTRY_KINDS) and not log_filter.station:
        yield "TRUE", ()
    else:
        for kind in kinds:
            for station in _iter_stations(db, kind):
                if log_filter.station in (None, "", station):
                    yield "kind = ? AND station = ?", (kind, station)


def _iter_stations(db: Database, kind: LogEntryKind) -> Iterator[str]:
    """Yield the distinct stations of the entries of `kind`, by a loose scan of the index `log_by_kind`."""
    query = "SELECT station FROM log WHERE kind = ? AND station {} ? ORDER BY station LIMIT 1"
    station = db.fetch_scalar(query.format(">="), kind, "")
    while station is not None:
        yield station
        station = db.fetch_scalar(query.format(">"), kind, station)


def _fetch_items(db: Database, keys: list[_PrimaryKey]) -> list[LogItem]:
    if not keys:
        return []
    times_s, serials = zip(*keys, strict=True)
    query = f"""SELECT serial, acknowledges, CASE WHEN state != 'logged' THEN uid END, {_ENTRY_COLUMNS}
        FROM log LEFT JOIN people ON id = person WHERE {{}} IN ({format_placeholders(len(keys))})"""
    acknowledgements = {
        alert_serial: LogEntry(*fields)
        for _, alert_serial, _, *fields in db.execute_statement(query.format("acknowledges"), *serials)
    }
    items = {
        (fields[0], serial): LogItem(
            f"{fields[0]!r}_{serial}", LogEntry(*fields), uid, acknowledgements.get(serial)
        )
        for serial, _, uid, *fields in db.execute_statement(query.format("unix_s"), *times_s)
    }
    return [items[key] for key in keys]


def _parse_id(text: str) -> _PrimaryKey:
    if not (match := _ID_PATTERN.fullmatch(text)) or int(match[2]) >= 2**63:
        raise InputError("that is not the `id` of a log entry. Copy it from a listing.")
    return float(match[1]), int(match[2])
