"""A named tuple for the rows of each table of the gallery, and the values of its enumerated columns."""

import hashlib
import json
import os
from enum import StrEnum
from typing import Literal, NamedTuple

FORMAT_VERSION = 3
MAX_PERSON_COUNT = 100_000
MIGRATED_BATCH_ID = "000000000000"
"""The batch of all samples that a person had in format version 1 or 2."""

SampleKind = Literal["left", "right", "cycle"]
LogEntryKind = Literal[
    "decision",
    "admit",
    "deny",
    "alert",
    "outage",
    "enrolled",
    "removed",
    "renamed",
    "suspended",
    "resumed",
    "forgotten",
    "restored",
    "issued",
    "revoked",
    "consent",
    "access",
    "learnt",
    "exported",
    "verification",
    "acknowledged",
    "discarded",
    "account",
]


class PersonState(StrEnum):
    """The values of `people.state`."""

    ACTIVE = "active"
    SUSPENDED = "suspended"
    """Recognised, but never admitted."""
    LOG_ONLY = "logged"
    """Not enrolled: the name was imported with an event log of format version 1."""


class AccessFlag(StrEnum):
    """The words of `people.flags`."""

    EXEMPT = "exempt"
    """The card alone admits the person, even in the mode `both`."""
    WATCHLIST = "watchlist"
    """The person raises an alert, and is not admitted."""
    DISPUTED = "disputed"
    """The card mismatched on as many days as the reference was learnt from. Only a card admits the person."""


class CardState(StrEnum):
    """Each state but `VALID` has the value of the `DenyReason` that it causes."""

    VALID = "valid"
    EXPIRED = "expired"
    REVOKED = "revoked"
    LOST = "lost"


class BatchOrigin(StrEnum):
    """The values of `batches.origin`."""

    FILES = "files"
    LIVE = "live"
    HISTORY = "history"
    """A past walk that an operator assigned to the person."""
    MIGRATED = "migrated"
    LEARNT = "learnt"
    """One walk that the person's card confirmed."""


class TombstoneKind(StrEnum):
    """The values of `tombstones.kind`."""

    FORGOTTEN = "forgotten"
    BATCH = "batch"
    """The batch `item` was removed."""
    DROPPED = "dropped"
    """A restore erased the person, whom a later restore may bring back."""
    SUSPENDED = "suspended"
    """As `DROPPED`, for a person who was suspended and comes back so."""
    REVOKED = "revoked"
    """The card with the ID `item` was revoked."""
    LOST = "lost"
    """`item` is the ID of a card, a space, and the Unix time at which it was lost."""
    CONSENT = "consent"
    """The person withdrew their consent at the Unix time `item`."""


PERSON_TOMBSTONE_KINDS = (TombstoneKind.FORGOTTEN, TombstoneKind.DROPPED, TombstoneKind.SUSPENDED)
"""The kinds that record the erasure of a whole person."""


class PersonRecord(NamedTuple):
    """A row of `people`."""

    id: int
    """The key that the other tables of this gallery refer to."""
    name: str
    state: str
    """A `PersonState` value."""
    data_revision: int
    """The column `changed`: the gallery revision at which the person's samples last changed."""
    uid: str
    """The globally unique ID, by which a person is matched between galleries."""
    consent_s: float | None = None
    """The Unix time at which the person consented to learning."""
    expires_s: float | None = None
    """The Unix time at which the person's access ends."""
    doors: str | None = None
    """A JSON array of the stations that the person may use, or None for all."""
    flags: str = ""
    """Space-separated `AccessFlag` values."""

    @staticmethod
    def from_revision(revision: int, name: str, log_only: PersonRecord | None = None) -> PersonRecord:
        """Return the record of a person who is first enrolled at `revision`.

        They take over the ID, and so the log entries, of a `log_only` record with their name.
        """
        return PersonRecord(
            log_only.id if log_only else revision, name, PersonState.ACTIVE, revision, os.urandom(16).hex()
        )

    @property
    def is_enrolled(self) -> bool:
        return self.state != PersonState.LOG_ONLY

    @property
    def data_key(self) -> tuple[str, int]:
        """A value that changes whenever the person's samples do."""
        return self.uid, self.data_revision

    @property
    def access_flags(self) -> set[str]:
        return set(self.flags.split())

    @property
    def door_names(self) -> list[str] | None:
        names: list[str] | None = None if self.doors is None else json.loads(self.doors)
        return names

    @property
    def known_uids(self) -> tuple[str, str]:
        """`uid`, and the UID of this person in a migrated tombstone or replica, which has no samples."""
        return self.uid, derive_legacy_uid(self.id)


def derive_legacy_uid(person_id: int, first_digest: bytes = b"") -> str:
    """Return the UID of a person of format version 1 or 2, which is equal in all copies of the gallery.

    `person_id` alone is ambiguous, because version 1 counted from 1 and reused IDs. Those versions only
    appended samples, so `first_digest`, the digest of the person's first sample, is constant.
    """
    return hashlib.sha256(b"%d:%b" % (person_id, first_digest)).hexdigest()[:32]


class SampleRow(NamedTuple):
    """A row of `measured`, without `person`: one enrolled step or gait cycle."""

    walk: int
    """The index of the walk among the person's walks."""
    kind: SampleKind
    digest: bytes
    """The hash of `buffer`."""
    header: bytes
    buffer: bytes
    batch: str
    """The `id` of one of the person's batches."""


class BatchRow(NamedTuple):
    """A row of `batches`, without `person`: the provenance of the samples that one enrolment added."""

    id: str
    origin: str
    """A `BatchOrigin` value."""
    unix_s: float | None = None
    station: str | None = None
    actor: str | None = None
    credential: str | None = None
    """The `credentials.id` that confirmed a learnt batch."""


class CredentialRow(NamedTuple):
    """A row of `credentials`: one issue of a card number. At most one row of a number is not revoked."""

    person: int
    id: str
    number: str
    issued_s: float
    revoked_s: float | None = None
    lost_s: float | None = None
    """The Unix time from which someone else may have had the card. It is only set on a revoked card."""
    expires_s: float | None = None
    """The card's own expiry, if it is earlier than the person's."""

    def get_state(self, unix_s: float) -> CardState:
        if self.revoked_s is not None:
            return CardState.REVOKED if self.lost_s is None else CardState.LOST
        return CardState.EXPIRED if self.expires_s and unix_s >= self.expires_s else CardState.VALID

    def was_lost_at(self, batch: BatchRow) -> bool:
        """Return whether this card confirmed `batch` after it was lost."""
        return batch.credential == self.id and self.lost_s is not None and (batch.unix_s or 0) >= self.lost_s

    def __repr__(self) -> str:
        return f"CredentialRow(id={self.id!r})"  # without the secret `number`


class TemplateRow(NamedTuple):
    """A row of `templates`, without `person`: the encoded template and the mean CFPI of each foot."""

    version: str
    """The version of the recognition models that computed the template."""
    header: bytes
    buffer: bytes
    prints_header: bytes
    prints_buffer: bytes


class Tombstone(NamedTuple):
    """A row of `tombstones`: a deletion that a restore must not undo. It holds no name, number or sample."""

    uid: str
    kind: str
    """A `TombstoneKind` value."""
    item: str = ""


class RevisionRow(NamedTuple):
    """The row of `revision`."""

    number: int
    baseline: int
    """The latest revision that did more than change people's samples or enrol new ones, or 0 if unknown.

    While it is constant, a reader need only fetch the people whose `data_revision` is new.
    """


class LogRow(NamedTuple):
    """A row of `log`. `LogEntry` documents the columns."""

    unix_s: float
    station: str
    person: int | None
    reason: str
    score: float | None = None
    steps: int | None = None
    cycles: int | None = None
    direction: str | None = None
    walk: int | None = None
    kind: LogEntryKind = "decision"
    actor: str | None = None
    acknowledges: int | None = None
    """The `serial` of the alert that this entry acknowledges, with a note as its `reason`."""
    serial: int = 0
    """With `unix_s`, the primary key. It makes the insertion of a row idempotent."""


PERSON_DATA_COLUMNS = {
    "measured": SampleRow._fields,
    "batches": BatchRow._fields,
    "templates": TemplateRow._fields,
}
"""The tables that store a person's enrolment, each with its columns other than `person`."""
