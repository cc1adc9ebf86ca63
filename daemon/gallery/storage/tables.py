"""The definitions of the gallery's tables and indexes."""

from footfall.daemon.gallery.storage.schema import MIGRATED_BATCH_ID

TABLES = {
    "people": (
        "id {key} PRIMARY KEY",
        "name TEXT NOT NULL UNIQUE",
        "state TEXT NOT NULL DEFAULT 'active'",
        "changed BIGINT NOT NULL DEFAULT 0",
        "uid TEXT NOT NULL DEFAULT ''",
        "consent_s DOUBLE PRECISION",
        "expires_s DOUBLE PRECISION",
        "doors TEXT",
        "flags TEXT NOT NULL DEFAULT ''",
    ),
    "measured": (
        "{rowid} person BIGINT NOT NULL",
        "walk INTEGER NOT NULL",
        "kind TEXT NOT NULL",
        "digest {bytes} NOT NULL",
        "header {bytes} NOT NULL",
        "buffer {bytes} NOT NULL",
        f"batch TEXT NOT NULL DEFAULT '{MIGRATED_BATCH_ID}'",
        "UNIQUE (person, kind, digest)",
    ),
    "templates": (
        "{rowid} person BIGINT NOT NULL",
        "version TEXT NOT NULL",
        "header {bytes} NOT NULL",
        "buffer {bytes} NOT NULL",
        "prints_header {bytes} NOT NULL",
        "prints_buffer {bytes} NOT NULL",
    ),
    "log": (
        "unix_s DOUBLE PRECISION NOT NULL",
        "station TEXT NOT NULL",
        "person BIGINT",
        "reason TEXT NOT NULL",
        "score DOUBLE PRECISION",
        "steps INTEGER",
        "cycles INTEGER",
        "direction TEXT",
        "walk BIGINT",
        "kind TEXT NOT NULL",
        "serial BIGINT NOT NULL",
        "actor TEXT",
        "acknowledges BIGINT",
        "PRIMARY KEY (unix_s, serial)",
    ),
    "stations": ("name TEXT PRIMARY KEY", "max_days DOUBLE PRECISION"),
    "tombstones": (
        "uid TEXT NOT NULL",
        "kind TEXT NOT NULL",
        "item TEXT NOT NULL",
        "PRIMARY KEY (uid, kind, item)",
    ),
    "revision": ("number BIGINT NOT NULL", "baseline BIGINT NOT NULL DEFAULT 0"),
    "batches": (
        "{rowid} person BIGINT NOT NULL",
        "id TEXT NOT NULL",
        "origin TEXT NOT NULL",
        "unix_s DOUBLE PRECISION",
        "station TEXT",
        "actor TEXT",
        "credential TEXT",
        "UNIQUE (person, id)",
    ),
    "walk_digests": (
        "digest {bytes} NOT NULL",
        "station TEXT NOT NULL",
        "unix_s DOUBLE PRECISION NOT NULL",
        "PRIMARY KEY (digest, station)",
    ),
    "credentials": (
        "{rowid} person BIGINT NOT NULL",
        "id TEXT NOT NULL UNIQUE",  # random, so that batches and tombstones need not store the number
        "number TEXT NOT NULL",
        "issued_s DOUBLE PRECISION NOT NULL",
        "revoked_s DOUBLE PRECISION",
        "lost_s DOUBLE PRECISION",
        "expires_s DOUBLE PRECISION",
    ),
    "unassigned_samples": (  # of walks that await learning or review. No backup has them
        "{rowid} person BIGINT",  # the owner of `credential`, or NULL in the review store
        "credential TEXT",
        "unix_s DOUBLE PRECISION NOT NULL",
        "station TEXT NOT NULL",
        "walk BIGINT NOT NULL",
        "expires_s DOUBLE PRECISION",
        "kind TEXT NOT NULL",
        "digest {bytes} NOT NULL",
        "header {bytes} NOT NULL",
        "buffer {bytes} NOT NULL",
    ),
    "station_health": ("name TEXT PRIMARY KEY", "unix_s DOUBLE PRECISION NOT NULL", "problems TEXT NOT NULL"),
    "accounts": (
        "name TEXT NOT NULL",
        "kind TEXT NOT NULL",
        "role TEXT NOT NULL",
        "secret_hash TEXT NOT NULL",
        "created_s DOUBLE PRECISION NOT NULL",
        "PRIMARY KEY (kind, name)",
    ),
}
"""Column definitions and constraints by table. Each backend substitutes the `{...}` types.

Only `people` stores the names of walkers. New columns go last, where a migration adds them.
"""
INDEXES = (
    "templates_by_person ON templates (person, version)",
    "log_by_person ON log (person, unix_s)",
    "log_by_kind ON log (kind, station, unix_s)",
    "log_by_direction ON log (person, unix_s, direction) WHERE direction IS NOT NULL AND person IS NOT NULL",
    "log_by_acknowledged ON log (acknowledges) WHERE acknowledges IS NOT NULL",
    "walk_digests_by_time ON walk_digests (unix_s)",
    "credentials_by_person ON credentials (person)",
    "credentials_by_number ON credentials (number)",
    "unassigned_samples_by_person ON unassigned_samples (person, unix_s)",
)


def get_column_definitions(table: str) -> dict[str, str]:
    """Return the definition of each column of `table` by name, without the table's constraints."""
    definitions = (definition.removeprefix("{rowid} ") for definition in TABLES[table])
    return {definition.split()[0]: definition for definition in definitions if definition[0].islower()}


PERSON_TABLES = tuple(table for table in TABLES if "person" in get_column_definitions(table))
