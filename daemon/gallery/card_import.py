"""Merges a panel's cardholders into a gallery. An outdated list undoes no revocation or withdrawal."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from msgspec import UNSET, UnsetType

from footfall.daemon.gallery.credentials import (
    UNKNOWN_LOSS_TIME_S,
    AccessChanges,
    CredentialRepository,
    check_person_count,
)
from footfall.daemon.gallery.event_log import log_change
from footfall.daemon.gallery.storage.connection import open_transaction
from footfall.daemon.gallery.storage.database import Database
from footfall.daemon.gallery.storage.schema import CardState, PersonRecord, PersonState, TombstoneKind
from footfall.drivers.card_number import is_same_card
from footfall.drivers.errors import InputError


@dataclass(frozen=True, slots=True, kw_only=True)
class ListedCard:
    line_number: int
    number: str = field(repr=False)
    state: CardState = CardState.VALID
    expires_s: float | UnsetType | None = UNSET
    """The card's own expiry, if it is earlier than its holder's."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Cardholder:
    name: str
    changes: AccessChanges
    cards: Sequence[ListedCard]


@dataclass(kw_only=True)
class ImportReport:
    """The field names are the keys of `footfall credential import --json`."""

    new_people: int = 0
    updated_people: int = 0
    new_cards: int = 0
    revoked_cards: int = 0
    suspended: list[str] = field(default_factory=list)
    """The people whose last card the list deactivated, and who must not pass by footsteps either."""
    still_revoked: list[str] = field(default_factory=list)
    """The holders of cards that the list has as valid, and the gallery as revoked."""
    still_without_consent: list[str] = field(default_factory=list)
    """The people who consent in the list, but have withdrawn their consent in the gallery."""


class CardImporter(CredentialRepository):
    def import_cardholders(self, cardholders: Sequence[Cardholder]) -> ImportReport:
        """Add or update `cardholders`, in one transaction. People and cards that they omit are unchanged.

        Raises:
            InputError: If a valid card belongs to another person in the gallery. Nothing is changed.
        """
        report = ImportReport()
        with open_transaction(self.path, write=True) as db:
            withdrawn_uids = {uid for uid, kind, _ in db.fetch_tombstones() if kind == TombstoneKind.CONSENT}
            records_by_name = {record.name: record for record in db.list_person_records()}
            records = list(records_by_name.values())
            cardholders = _use_stored_numbers(db, cardholders, records)
            deactivated_ids = self._revoke_listed_cards(db, cardholders, records, report)
            rows = db.fetch_credential_rows()
            valid_rows = {row.number: row for row in rows if row.revoked_s is None}
            revoked_numbers = {row.number for row in rows} - valid_rows.keys()
            for holder in cardholders:
                valid_cards = [card for card in holder.cards if card.state == CardState.VALID]
                cards = [card for card in valid_cards if card.number not in revoked_numbers]
                if cards != valid_cards:
                    report.still_revoked.append(holder.name)
                existing = records_by_name.get(holder.name)
                if not (existing or cards):
                    continue
                record = existing or self._get_or_create_person(db, holder.name)
                changes = holder.changes
                if changes.has_consent is True and record.consent_s is None and record.uid in withdrawn_uids:
                    changes = replace(changes, has_consent=UNSET)
                    report.still_without_consent.append(holder.name)
                record = self._apply_changes(db, record, changes)
                report.new_people += not existing
                report.updated_people += existing not in (None, record)
                for card in cards:
                    row = valid_rows.get(card.number)
                    if not (row and row.person == record.id):
                        try:
                            row = self._issue_card(db, record, card.number)
                        except InputError as error:
                            raise InputError(
                                f"line {card.line_number}: {error} Nothing was imported."
                            ) from None
                        report.new_cards += 1
                    if card.expires_s is not UNSET and card.expires_s != row.expires_s:
                        db.put_credential_rows([row._replace(expires_s=card.expires_s)])
                        log_change(db, "access", record.id, self.actor, f"{row.id} expires")
            deactivated_ids -= {row.person for row in db.fetch_credential_rows("revoked_s IS NULL")}
            for record in records:
                if record.id in deactivated_ids and record.state == PersonState.ACTIVE:
                    self._write_state(db, record, PersonState.SUSPENDED)
                    report.suspended.append(record.name)
            check_person_count(db)
            db.advance_revision()
        return report

    def _revoke_listed_cards(
        self,
        db: Database,
        cardholders: Sequence[Cardholder],
        records: Sequence[PersonRecord],
        report: ImportReport,
    ) -> set[int]:
        """Revoke the cards that the list has as inactive, and not also as valid for their holder.

        Return the IDs of the people who had a card deactivated, as opposed to lost.
        """
        records_by_id = {record.id: record for record in records}
        cards = [(holder.name, card) for holder in cardholders for card in holder.cards]
        valid_keys = {(name, card.number) for name, card in cards if card.state == CardState.VALID}
        inactive_cards = {card.number: card for _, card in cards if card.state != CardState.VALID}
        lost_keys = {(name, card.number) for name, card in cards if card.state == CardState.LOST}
        deactivated_ids = set()
        for row in db.fetch_credential_rows("lost_s IS NULL"):
            record = records_by_id[row.person]
            key = record.name, row.number
            is_affected = key not in valid_keys and (row.revoked_s is None or key in lost_keys)
            if is_affected and (card := inactive_cards.get(row.number)):
                lost_s = UNKNOWN_LOSS_TIME_S if card.state == CardState.LOST else None
                self._revoke_rows(db, record, [row], lost_s)
                report.revoked_cards += row.revoked_s is None
                if card.state == CardState.REVOKED:
                    deactivated_ids.add(record.id)
        return deactivated_ids


def _use_stored_numbers(
    db: Database, cardholders: Sequence[Cardholder], records: Sequence[PersonRecord]
) -> list[Cardholder]:
    """Write each card's number as the gallery has it for that holder, with or without its facility code."""
    names_by_id = {record.id: record.name for record in records}
    numbers_by_name = defaultdict(list)
    for row in db.fetch_credential_rows():
        numbers_by_name[names_by_id.get(row.person)].append(row.number)

    def use_stored_number(card: ListedCard, name: str) -> ListedCard:
        numbers = [number for number in numbers_by_name[name] if is_same_card(number, card.number)]
        return replace(card, number=numbers[0]) if numbers and card.number not in numbers else card

    return [
        replace(holder, cards=[use_stored_number(card, holder.name) for card in holder.cards])
        for holder in cardholders
    ]
