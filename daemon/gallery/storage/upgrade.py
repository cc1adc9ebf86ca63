"""The backend-independent steps that bring a database of any earlier format version to `FORMAT_VERSION`."""

from footfall.daemon.gallery.storage.database import Database
from footfall.daemon.gallery.storage.schema import (
    MIGRATED_BATCH_ID,
    BatchOrigin,
    Tombstone,
    TombstoneKind,
    derive_legacy_uid,
)
from footfall.daemon.gallery.storage.tables import INDEXES, TABLES, get_column_definitions

LEGACY_TOMBSTONE_QUERY = "SELECT person FROM forgotten"


def upgrade_schema(db: Database, old_version: int) -> None:
    """Create the missing tables, columns and indexes, and fill them. `old_version` is 0 for no gallery.

    No sample is rewritten, so the time does not depend on the size of the file, and no residue is left in it.
    """
    if old_version == 1:
        db.execute_statement("DROP TABLE templates")  # its primary key would not allow blanked rows
    for table in TABLES:
        if existing_columns := db.list_columns(table):
            for name, definition in get_column_definitions(table).items():
                if name not in existing_columns:
                    db.execute_statement(f"ALTER TABLE {table} ADD {definition.format(**db.column_types)}")
        else:
            create_table(db, table)
    for index in INDEXES:
        db.execute_statement(f"CREATE INDEX IF NOT EXISTS {index}")
    if old_version < 2:
        db.execute_statement("INSERT INTO revision (number) VALUES (0)")
    convert_legacy_rows(db, old_version)
    db.execute_statement("DROP TABLE IF EXISTS forgotten")
    if old_version == 1 or db.get_revision():
        db.advance_revision()


def create_table(db: Database, table: str, *, is_temporary: bool = False) -> None:
    definitions = ", ".join(TABLES[table]).format(**db.column_types)
    db.execute_statement(f"CREATE {'TEMP ' if is_temporary else ''}TABLE {table} ({definitions})")


def convert_legacy_rows(db: Database, old_version: int) -> None:
    """Give each person a UID and one batch, and convert the tombstones of version 2."""
    first_digests: dict[int, bytes] = dict(
        db.execute_statement(
            "SELECT person, digest FROM measured WHERE rowid IN"
            " (SELECT min(rowid) FROM measured WHERE person IN (SELECT id FROM people) GROUP BY person)"
        )
    )
    db.execute_many(
        "UPDATE people SET uid = ? WHERE id = ?",
        [
            (derive_legacy_uid(person_id, first_digests.get(person_id, b"")), person_id)
            for (person_id,) in db.execute_statement("SELECT id FROM people")
        ],
    )
    db.execute_many(
        "INSERT INTO batches (person, id, origin) VALUES (?, ?, ?)",
        [(person_id, MIGRATED_BATCH_ID, BatchOrigin.MIGRATED) for person_id in first_digests],
    )
    if old_version == 2:
        db.add_tombstones(
            Tombstone(derive_legacy_uid(person_id), TombstoneKind.FORGOTTEN)
            for (person_id,) in db.execute_statement(LEGACY_TOMBSTONE_QUERY)
        )
