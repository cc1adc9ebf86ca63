"""The table `unassigned_samples`: walks that await confirmation, and the times of mismatches."""

import secrets
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from footfall.daemon.gallery.storage.database import Database
from footfall.daemon.gallery.storage.schema import SampleRow

_COLUMNS = "walk, credential, unix_s, station, kind, digest, header, buffer"
_MISMATCH_KIND = "mismatch"
"""The `kind` of a row that has only the time of a mismatch: the walker's steps are never stored."""


class PendingWalk(NamedTuple):
    id: int
    credential_id: str
    unix_s: float
    station: str
    sample_rows: Sequence[SampleRow]
    """Empty for a mismatch."""

    @staticmethod
    def from_samples(
        credential_id: str, unix_s: float, station: str, sample_rows: Sequence[SampleRow]
    ) -> PendingWalk:
        return PendingWalk(secrets.randbits(62), credential_id, unix_s, station, sample_rows)


def fetch_pending_walks(db: Database, person_id: int) -> list[PendingWalk]:
    """Return the person's pending walks and mismatches, in the order in which they were stored."""
    query = f"SELECT {_COLUMNS} FROM unassigned_samples WHERE person = ? ORDER BY rowid"
    rows_by_walk: dict[tuple[int, str, float, str], list[SampleRow]] = defaultdict(list)
    for walk_id, credential_id, unix_s, station, kind, digest, header, buffer in db.execute_statement(
        query, person_id
    ):
        sample_rows = rows_by_walk[walk_id, credential_id, unix_s, station]
        if kind != _MISMATCH_KIND:
            sample_rows.append(SampleRow(0, kind, digest, header, buffer, ""))
    return [PendingWalk(*key, sample_rows) for key, sample_rows in rows_by_walk.items()]


def add_pending_walk(db: Database, person_id: int, walk: PendingWalk) -> None:
    samples: list[tuple[str, bytes, bytes, bytes]] = [
        (row.kind, row.digest, row.header, row.buffer) for row in walk.sample_rows
    ]
    db.execute_many(
        f"INSERT INTO unassigned_samples (person, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [
            (person_id, walk.id, walk.credential_id, walk.unix_s, walk.station, *sample)
            for sample in samples or [(_MISMATCH_KIND, b"", b"", b"")]
        ],
    )


def erase_pending_walks(db: Database, person_id: int, walks: Sequence[PendingWalk]) -> None:
    for walk in walks:
        db.delete_rows("unassigned_samples", "person = ? AND walk = ?", person_id, walk.id)


def expire_pending_walks(db: Database, cutoff_s: float) -> None:
    """Erase everyone's rows from before `cutoff_s`."""
    erase_rows_if_any(db, "person > 0 AND unix_s < ?", cutoff_s)


def erase_rows_if_any(db: Database, condition: str, *parameters: object) -> None:
    """Erase the rows that meet the SQL `condition`. The write lock is taken only if there are any."""
    with db.open_transaction():
        has_rows = db.fetch_scalar(f"SELECT 1 FROM unassigned_samples WHERE {condition} LIMIT 1", *parameters)
    if has_rows:
        with db.open_transaction(write=True):
            db.delete_rows("unassigned_samples", condition, *parameters)
