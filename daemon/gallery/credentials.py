"""Edits of the people's cards, access rights and consent. No message or log entry has a card number."""

import json
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import UNSET, UnsetType

from footfall.daemon.gallery.event_log import log_change
from footfall.daemon.gallery.names import normalise_name
from footfall.daemon.gallery.person_repository import PersonRepository
from footfall.daemon.gallery.storage.connection import open_transaction
from footfall.daemon.gallery.storage.database import Database
from footfall.daemon.gallery.storage.schema import (
    MAX_PERSON_COUNT,
    AccessFlag,
    CredentialRow,
    PersonRecord,
    Tombstone,
    TombstoneKind,
)
from footfall.drivers.card_number import is_same_card, normalise_card_number
from footfall.drivers.errors import InputError

MAX_CARD_COUNT = 20
"""The maximum number of one person's cards that are not revoked."""
UNKNOWN_LOSS_TIME_S = 0.0
"""The `lost_s` of a card that may have been lost at any time."""
_ID_BYTES = 6
_MAX_UNMASKED_DIGIT_COUNT = 2


@dataclass(frozen=True, slots=True, kw_only=True)
class AccessChanges:
    """New values of a person's access rights. A field that is `UNSET` keeps its value."""

    has_consent: bool | UnsetType = UNSET
    """Whether walks may be learnt. Withdrawing it erases the learnt batches and the pending walks."""
    expires_s: float | UnsetType | None = UNSET
    """The Unix time at which access ends, or None for never."""
    doors: Sequence[str] | UnsetType | None = UNSET
    """The names of the stations that admit the person, or None for all."""
    is_exempt: bool | UnsetType = UNSET
    is_watchlisted: bool | UnsetType = UNSET


NO_CHANGES = AccessChanges()


@dataclass(frozen=True, slots=True)
class Card:
    """A card and its holder."""

    holder: PersonRecord
    row: CredentialRow = field(repr=False)

    @property
    def masked_number(self) -> str:
        """The last two digits, or fewer if they would be over half of the number."""
        digits = self.row.number.rpartition(":")[2]
        return "***" + digits[len(digits) - min(_MAX_UNMASKED_DIGIT_COUNT, len(digits) // 2) :]


class RevocationReport(NamedTuple):
    cards: list[Card]
    removed_batch_count: int
    """The number of learnt batches that the cards had confirmed since they were lost."""


class CredentialRepository(PersonRepository):
    """The cards and access rights of the people in a gallery. Each edit is logged with `actor`."""

    def add_card(self, name: str, number: str, changes: AccessChanges = NO_CHANGES) -> Card:
        """Give `name` the card `number`, creating the person if necessary, and apply `changes` to them.

        Raises:
            InputError: If `name` or `number` is invalid, or another person holds the card.
        """
        name, number = normalise_name(name), normalise_card_number(number)
        with open_transaction(self.path, write=True) as db:
            record = self._apply_changes(db, self._get_or_create_person(db, name), changes)
            check_person_count(db)
            card = Card(record, self._issue_card(db, record, number))
            db.advance_revision()
        return card

    def update_access(self, name: str, changes: AccessChanges) -> PersonRecord:
        """Apply `changes` to the enrolled person `name`, and return their new record."""
        with self._edit_person(name) as (db, record):
            return self._apply_changes(db, record, changes)

    def revoke_cards(
        self, name: str, card: str | None = None, lost_s: float | None = None
    ) -> RevocationReport:
        """Revoke a card of `name`, and erase the pending walks that it confirmed.

        Args:
            name: The enrolled name.
            card: The card's number or ID. None selects all of the person's cards that are not revoked.
            lost_s: The Unix time from which someone else may have had the card. The batches that it has
                confirmed since then are erased. A card that is already revoked can still be reported lost.

        Raises:
            InputError: If `name` is not enrolled, or has no such card.
        """
        with self._edit_person(name) as (db, record):
            rows = db.fetch_credential_rows("person = ?", record.id)
            if card is None:
                rows = [row for row in rows if row.revoked_s is None]
            elif card in (ids := [row.id for row in rows]):
                rows = [rows[ids.index(card)]]
            else:
                number = normalise_card_number(card)
                rows = [row for row in rows if is_same_card(row.number, number)]
            if not rows:
                cause = "no card that is not revoked" if card is None else "no such card"
                raise InputError(f"{record.name} has {cause}. `footfall credential list` shows their cards.")
            return self._revoke_rows(db, record, rows, lost_s)

    def list_cards(self, name: str | None = None) -> list[Card]:
        """Return the cards of `name` or of everyone, including revoked ones, sorted by name and then age."""
        with open_transaction(self.path) as db:
            if name is None:
                records, rows = db.list_person_records(), db.fetch_credential_rows()
            else:
                records = [self._require_person(db, name)]
                rows = db.fetch_credential_rows("person = ?", records[0].id)
        records_by_id = {record.id: record for record in records}
        cards = [Card(records_by_id[row.person], row) for row in rows if row.person in records_by_id]
        return sorted(cards, key=lambda card: (card.holder.name, card.row.issued_s))

    def _get_or_create_person(self, db: Database, name: str) -> PersonRecord:
        record = db.find_person_record(name)
        if not (record and record.is_enrolled):
            record = PersonRecord.from_revision(db.advance_revision(), name, record)
            db.put_person_record(record)
            log_change(db, "enrolled", record.id, self.actor)
        return record

    def _issue_card(self, db: Database, record: PersonRecord, number: str) -> CredentialRow:
        """Return the person's valid card `number`, adding it if necessary."""
        earlier_rows = db.fetch_credential_rows("number = ?", number)
        for row in earlier_rows:
            if row.revoked_s is None:
                if row.person == record.id:
                    return row
                holder = db.fetch_scalar("SELECT name FROM people WHERE id = ?", row.person)
                raise InputError(f"{holder} holds that card. Revoke it first, or check the number.")
        if len(db.fetch_credential_rows("person = ? AND revoked_s IS NULL", record.id)) >= MAX_CARD_COUNT:
            raise InputError(f"{record.name} has {MAX_CARD_COUNT} cards, which is the maximum. Revoke one.")
        issued_s = _get_time_after(*(row.revoked_s for row in earlier_rows))
        row = CredentialRow(record.id, os.urandom(_ID_BYTES).hex(), number, issued_s)
        db.put_credential_rows([row])
        log_change(db, "issued", record.id, self.actor, row.id)
        return row

    def _revoke_rows(
        self, db: Database, record: PersonRecord, rows: Sequence[CredentialRow], lost_s: float | None
    ) -> RevocationReport:
        cards = []
        for row in rows:
            revoked_row = row._replace(revoked_s=row.revoked_s or _get_time_after(row.issued_s))
            db.add_tombstones([Tombstone(record.uid, TombstoneKind.REVOKED, row.id)])
            if lost_s is not None and (row.lost_s is None or lost_s < row.lost_s):
                revoked_row = revoked_row._replace(lost_s=lost_s)
                db.add_tombstones([Tombstone(record.uid, TombstoneKind.LOST, f"{row.id} {lost_s!r}")])
            if revoked_row != row:
                db.put_credential_rows([revoked_row])
                db.delete_rows("unassigned_samples", "person = ? AND credential = ?", record.id, row.id)
                log_change(
                    db, "revoked", record.id, self.actor, row.id if lost_s is None else f"{row.id} lost"
                )
            cards.append(Card(record, revoked_row))
        batches = db.fetch_batch_rows(record.id)
        batch_ids = [batch.id for batch in batches if any(card.row.was_lost_at(batch) for card in cards)]
        self._remove_batches(db, record, batch_ids)
        return RevocationReport(cards, len(batch_ids))

    def _apply_changes(self, db: Database, record: PersonRecord, changes: AccessChanges) -> PersonRecord:
        updated = record
        if changes.expires_s is not UNSET:
            updated = updated._replace(expires_s=changes.expires_s)
        if changes.doors is not UNSET:
            doors = changes.doors and sorted(set(map(normalise_name, changes.doors)))
            updated = updated._replace(doors=None if doors is None else json.dumps(doors, ensure_ascii=False))
        descriptions = [
            name
            for name, column in (("expires", "expires_s"), ("doors", "doors"))
            if getattr(updated, column) != getattr(record, column)
        ]
        flags = record.access_flags
        for flag, is_set in (
            (AccessFlag.EXEMPT, changes.is_exempt),
            (AccessFlag.WATCHLIST, changes.is_watchlisted),
        ):
            if is_set is not UNSET and is_set != (flag in flags):
                flags ^= {flag}
                descriptions.append(flag if is_set else f"not {flag}")
        if descriptions:
            log_change(db, "access", record.id, self.actor, ", ".join(descriptions))
        updated = updated._replace(flags=" ".join(sorted(flags)))
        if changes.has_consent is not UNSET and changes.has_consent != (record.consent_s is not None):
            updated = updated._replace(consent_s=time.time() if changes.has_consent else None)
            log_change(db, "consent", record.id, self.actor, "given" if changes.has_consent else "withdrawn")
        if updated != record:
            db.put_person_record(updated)
        if record.consent_s is not None and updated.consent_s is None:
            withdrawn_s = _get_time_after(record.consent_s)
            db.add_tombstones([Tombstone(record.uid, TombstoneKind.CONSENT, repr(withdrawn_s))])
            self._erase_learnt_samples(db, updated)
            return self._require_person(db, record.name)
        return updated


def check_person_count(db: Database) -> None:
    if db.fetch_scalar("SELECT count(*) FROM people WHERE state != 'logged'") > MAX_PERSON_COUNT:
        raise InputError(f"a gallery holds {MAX_PERSON_COUNT:,} people at most. Forget some first.")


def _get_time_after(*earlier_times_s: float | None) -> float:
    """Return the Unix time, but later than `earlier_times_s`, which a faster clock may have written."""
    return max([time.time(), *(time_s + 1e-3 for time_s in earlier_times_s if time_s is not None)])
