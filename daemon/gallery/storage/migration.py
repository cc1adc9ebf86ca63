"""Migrates an SQLite gallery to `FORMAT_VERSION`.

Version 1 stored the event log, including names, in a second file: the legacy log. The first write migrates
the gallery on disk. Until then, and if the file is read-only, each reader migrates it in memory.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from footfall.daemon.gallery.storage.database import LOCK_TIMEOUT_S, Database
from footfall.daemon.gallery.storage.schema import (
    FORMAT_VERSION,
    PersonRecord,
    PersonState,
    derive_legacy_uid,
)
from footfall.daemon.gallery.storage.secure_delete import erase_file
from footfall.daemon.gallery.storage.tables import TABLES, get_column_definitions
from footfall.daemon.gallery.storage.upgrade import convert_legacy_rows, create_table, upgrade_schema
from footfall.drivers.errors import InputError

APPLICATION_ID = int.from_bytes(b"ffga")
_LEGACY_LOG_SUFFIX = ".log"
_MIGRATED_LOG_SUFFIX = ".log-migrated"
_PAGE_ROW_COUNT = 5000


class _LegacyLogRow(NamedTuple):
    """A row of the legacy log's table `decisions`."""

    unix_s: float
    station: str
    person: str | None
    reason: str
    score: float | None
    steps: int
    cycles: int
    id: int


def check_format(db: Database, path: Path) -> None:
    """Raise `InputError` unless the database is empty or a gallery of a supported version."""
    with db.open_transaction():
        has_tables = bool(db.execute_statement("SELECT 1 FROM sqlite_master"))
        if has_tables and db.fetch_scalar("PRAGMA application_id") != APPLICATION_ID:
            raise InputError(f"{path} is not a footfall gallery. Give another path with --gallery.")
        if _get_format_version(db) > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer footfall. Upgrade to use it.")


def migrate_file(db: Database, path: Path) -> None:
    """Migrate the file on disk. This is crash-safe, because importing a legacy log is idempotent."""
    if _get_format_version(db) < FORMAT_VERSION or find_legacy_logs(path):
        with db.open_transaction(write=True):
            if (version := _get_format_version(db)) < FORMAT_VERSION:
                upgrade_schema(db, version)
                db.execute_statement(f"PRAGMA application_id = {APPLICATION_ID}")
                db.execute_statement(f"PRAGMA user_version = {FORMAT_VERSION}")
            log_paths = find_legacy_logs(path)
            for log_path in log_paths:
                _import_legacy_log(db, log_path)
        with db.open_transaction(write=True):  # the lock excludes other processes that import these logs
            for log_path in filter(Path.exists, log_paths):
                log_path.rename(log_path.with_suffix(_MIGRATED_LOG_SUFFIX))
    for log_path in _find_sidecar_files(path, _MIGRATED_LOG_SUFFIX):
        erase_file(log_path)


def migrate_in_memory(db: Database, path: Path, *, include_legacy_log: bool) -> None:
    """Migrate without writing, through temporary tables and views that shadow the file's tables."""
    log_paths = find_legacy_logs(path) if include_legacy_log else []
    with db.open_transaction():
        version = _get_format_version(db)
        if version == FORMAT_VERSION and not log_paths:
            return
        for table in TABLES:
            _shadow_table(db, table, is_writable=table == "people" or (table == "log" and bool(log_paths)))
        if version < 2:
            revision = path.stat().st_mtime_ns // 1000 if version else 0
            db.execute_statement("INSERT INTO revision (number) VALUES (?)", revision)
        if version < FORMAT_VERSION:
            convert_legacy_rows(db, version)
        for log_path in log_paths:
            _import_legacy_log(db, log_path)


def find_legacy_logs(path: Path) -> list[Path]:
    """Return the legacy logs of the gallery at `path`. Unrelated files of the same name are excluded."""
    return [
        log_path
        for log_path in _find_sidecar_files(path, _LEGACY_LOG_SUFFIX)
        if next(_iter_legacy_pages(log_path, "LIMIT 1"), None) is not None
    ]


def _find_sidecar_files(path: Path, suffix: str) -> list[Path]:
    """Look beside both `path` and its link target, since version 1 did not resolve symbolic links."""
    candidates = {Path(f"{base_path}{suffix}").resolve() for base_path in (path, path.resolve())}
    return sorted(filter(Path.is_file, candidates))


def _get_format_version(db: Database) -> int:
    return int(db.fetch_scalar("PRAGMA main.user_version"))


def _shadow_table(db: Database, table: str, *, is_writable: bool) -> None:
    """Make `table` readable with its current columns. Only a table that `is_writable` is copied."""
    existing_columns = db.list_columns(table)
    column_list = ", ".join(existing_columns)
    defaults = [
        f"{definition.partition(' DEFAULT ')[2] or 'NULL'} AS {name}"
        for name, definition in get_column_definitions(table).items()
        if name not in existing_columns
    ]
    if is_writable or not existing_columns:
        create_table(db, table, is_temporary=True)
        if existing_columns:
            db.execute_statement(f"INSERT INTO temp.{table} ({column_list}) SELECT * FROM main.{table}")
    elif defaults:
        db.execute_statement(
            f"CREATE TEMP VIEW {table} AS SELECT rowid AS rowid, *, {', '.join(defaults)} FROM main.{table}"
        )


def _import_legacy_log(db: Database, log_path: Path) -> None:
    """Copy the legacy log into `log`. A name that is not enrolled gets a `LOG_ONLY` record for `forget`."""
    person_ids = {record.name: record.id for record in db.list_person_records(include_log_only=True)}
    for rows in _iter_legacy_pages(log_path):
        names = {row.person for row in rows if row.person is not None}
        for name in sorted(names - person_ids.keys()):
            person_ids[name] = max(db.get_revision(), *person_ids.values(), 0) + 1
            uid = derive_legacy_uid(person_ids[name])
            db.put_person_record(PersonRecord(person_ids[name], name, PersonState.LOG_ONLY, 0, uid))
        db.execute_many(
            "INSERT OR IGNORE INTO log (unix_s, station, person, reason, score, steps, cycles, serial, kind)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'decision')",
            [
                (unix_s, station, None if name is None else person_ids[name], *other_columns)
                for unix_s, station, name, *other_columns in rows
            ],
        )


def _iter_legacy_pages(log_path: Path, limit_clause: str = "") -> Iterator[list[_LegacyLogRow]]:
    """Yield pages of rows and then an empty page. Yield nothing if the file is not a legacy log."""
    try:
        uri = f"{log_path.as_uri()}?mode=rw"
        with closing(sqlite3.connect(uri, timeout=LOCK_TIMEOUT_S, uri=True)) as connection:
            if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'decisions'").fetchone():
                return
            columns = ", ".join(_LegacyLogRow._fields)
            cursor = connection.execute(f"SELECT {columns} FROM decisions {limit_clause}")
            while rows := cursor.fetchmany(_PAGE_ROW_COUNT):
                yield list(map(_LegacyLogRow._make, rows))
            yield []
    except sqlite3.Error as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_NOTADB and log_path.exists():
            raise InputError(f"can't read the event log {log_path}: {error}. Move that file away.") from error
