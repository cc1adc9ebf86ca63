"""The SQLite backend: one file, in which deleted data leaves no residual copy.

`PRAGMA secure_delete` zeroes deleted content, but misses two kinds of copy:

- The rollback journal. It is therefore persisted at commit and then overwritten.
- Residue in a B-tree page after rebalancing, which any deletion or row growth can cause. Sample and template
  rows are therefore only appended or blanked in place, which moves no rows, and the small tables `people`
  and `credentials` are rewritten whenever a name is removed.
"""

import os
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import ClassVar

from footfall.daemon.gallery.storage import migration
from footfall.daemon.gallery.storage.database import Database, DatabaseRow
from footfall.daemon.gallery.storage.secure_delete import erase_file
from footfall.drivers.common.system import (
    WINDOWS,
    create_private_directory,
    create_private_file,
    make_private,
)
from footfall.drivers.errors import InputError

_BLANKING_ASSIGNMENTS = {
    "measured": "digest = CAST(rowid AS BLOB), header = x'', buffer = x'', batch = ''",
    "unassigned_samples": "credential = NULL, unix_s = 0, walk = 0, digest = x'', header = x'', buffer = x''",
    "templates": "version = '', header = x'', buffer = x'', prints_header = x'', prints_buffer = x''",
}
_SPILL_PAGE_COUNT = 8000
"""A transaction that changes fewer pages, such as an import of cards, locks out readers only to commit."""
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Try again when the other process has released its lock",
    sqlite3.SQLITE_FULL: "Nothing was changed. Free some disk space, and try again",
    sqlite3.SQLITE_READONLY: "Nothing was changed. Make the file and its directory writable",
    sqlite3.SQLITE_CORRUPT: "Replace it with a backup, using `footfall restore`",
    sqlite3.SQLITE_NOTADB: "Check the path. If this was the gallery, move it away and restore a backup",
}
_DEFAULT_REMEDY = "Nothing was changed. Check the path, its permissions and the disk"


class CorruptDatabaseError(InputError):
    """The file is a corrupt SQLite database."""


class DatabaseBusyError(InputError):
    """Another process held a lock for longer than `lock_timeout_s`."""


_ERROR_TYPES = {sqlite3.SQLITE_CORRUPT: CorruptDatabaseError, sqlite3.SQLITE_BUSY: DatabaseBusyError}


class SqliteDatabase(Database):
    column_types: ClassVar = {"key": "INTEGER", "bytes": "BLOB", "rowid": ""}

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection = connection
        self._journal_path = get_journal_path(path)

    @contextmanager
    def _open_backend_transaction(self, write: bool) -> Iterator[None]:
        self.execute_statement("BEGIN IMMEDIATE" if write else "BEGIN")
        try:
            with self._connection:
                if write:
                    _create_private_journal(self._journal_path)
                yield
        finally:
            if write:
                self.erase_journal()

    def execute_statement(self, statement: str, *parameters: object) -> list[DatabaseRow]:
        return self._connection.execute(statement, parameters).fetchall()

    def execute_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        self._connection.executemany(statement, rows)

    def list_columns(self, table: str) -> list[str]:
        return [name for _, name, *_ in self.execute_statement(f"PRAGMA main.table_info({table})")]

    def delete_rows(self, table: str, condition: str, *parameters: object) -> None:
        if assignments := _BLANKING_ASSIGNMENTS.get(table):
            self.execute_statement(
                f"UPDATE {table} SET person = 0, {assignments} WHERE {condition}", *parameters
            )
        else:
            super().delete_rows(table, condition, *parameters)

    def erase_old_names(self) -> None:
        for table in ("people", "credentials"):
            self.execute_statement(f"CREATE TEMP TABLE table_copy AS SELECT * FROM {table}")
            self.execute_statement(f"DELETE FROM {table}")
            self.execute_statement(f"INSERT INTO {table} SELECT * FROM table_copy")
            self.execute_statement("DROP TABLE table_copy")

    def is_corrupt(self) -> bool:
        return bool(self.fetch_scalar("PRAGMA main.quick_check(1)") != "ok")

    def erase_journal(self) -> None:
        """Erase the journal under the write lock, which guarantees that no transaction uses it.

        If another connection holds the lock, that connection erases the journal after its transaction.
        """
        with suppress(sqlite3.Error, OSError):
            if self._journal_path.stat().st_size:
                self.execute_statement("BEGIN IMMEDIATE")
                try:
                    erase_file(self._journal_path)
                finally:
                    self._connection.rollback()


def get_journal_path(path: Path) -> Path:
    return Path(f"{path.resolve()}-journal")


def _create_private_journal(journal_path: Path) -> None:
    """Create the journal on Windows, where it would inherit the directory's ACL instead of the database's."""
    if WINDOWS:
        create_private_file(journal_path)


@contextmanager
def connect_sqlite(
    path: Path, *, write: bool, include_legacy_log: bool, lock_timeout_s: float
) -> Iterator[Database]:
    """Connect to the file at `path`. See `open_database` for the parameters."""
    try:
        real_path = path.resolve()
        exists = real_path.exists() and (real_path.is_dir() or real_path.stat().st_size > 0)
        if write and not exists:
            create_private_directory(real_path.parent)
            create_private_file(real_path)
            make_private(real_path)
            _create_private_journal(get_journal_path(real_path))
        # SQLite rejects a URI with a host, so the host of a UNC path is moved into the URI's path.
        file_uri = re.sub("^file://(?=[^/])", "file:////", real_path.as_uri())
        uri = f"{file_uri}?mode=rw" if exists or write else ":memory:"
        connection = sqlite3.connect(uri, timeout=lock_timeout_s, isolation_level=None, uri=True)
        with closing(connection):
            db = SqliteDatabase(connection, real_path)
            _configure_connection(db)
            migration.check_format(db, path)
            if exists and os.access(real_path, os.W_OK):  # a killed process may have left its journal
                db.execute_statement("PRAGMA busy_timeout = 0")
                db.erase_journal()
                db.execute_statement(f"PRAGMA busy_timeout = {round(lock_timeout_s * 1000)}")
            if write:
                migration.migrate_file(db, path)
            else:
                migration.migrate_in_memory(db, path, include_legacy_log=include_legacy_log)
            yield db
    except sqlite3.Error as error:
        primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        error_type = _ERROR_TYPES.get(primary_code, InputError)
        remedy = _REMEDIES.get(primary_code, _DEFAULT_REMEDY)
        raise error_type(f"can't use the gallery {path}: {error}. {remedy}.") from error


@contextmanager
def open_empty_database() -> Iterator[Database]:
    """Open an empty in-memory gallery, which readers use if the real one does not exist yet."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        db = SqliteDatabase(connection, Path())
        migration.migrate_in_memory(db, Path(), include_legacy_log=False)
        yield db


def query_corrupt_file(path: Path, query: str) -> list[DatabaseRow] | None:
    """Run `query` on a corrupt file. Return None if the pages that it needs are unreadable."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA writable_schema = ON")  # otherwise SQLite rejects a truncated file
        return connection.execute(query).fetchall()
    return None


def _configure_connection(db: Database) -> None:
    # The first read rolls back a hot journal, and keeps the file for erasure only in exclusive locking mode.
    for pragma in ("locking_mode = EXCLUSIVE", "journal_mode = PERSIST", "locking_mode = NORMAL"):
        db.execute_statement(f"PRAGMA main.{pragma}")
    for pragma in (
        "secure_delete = ON",
        "temp_store = MEMORY",
        "foreign_keys = OFF",
        f"cache_spill = {_SPILL_PAGE_COUNT}",
    ):
        db.execute_statement(f"PRAGMA {pragma}")
