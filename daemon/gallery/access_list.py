"""An in-memory snapshot of who may use one door, and with which cards."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from footfall.daemon.definitions.gallery_location import GalleryLocation
from footfall.daemon.gallery.storage.connection import open_transaction
from footfall.daemon.gallery.storage.database import Database, merge_person_records
from footfall.daemon.gallery.storage.schema import (
    AccessFlag,
    CardState,
    CredentialRow,
    PersonRecord,
    PersonState,
    RevisionRow,
)
from footfall.processing.access_control.access_rights import AccessRights
from footfall.processing.recognition.types import DenyReason

_UNKNOWN_REVISION = RevisionRow(-1, 0)


class AccessList:
    """The access rights at the door `station`, as of the gallery's `revision`. No lookup does any I/O."""

    def __init__(
        self,
        records: Sequence[PersonRecord],
        cards: Iterable[CredentialRow],
        station: str,
        revision_row: RevisionRow = _UNKNOWN_REVISION,
    ) -> None:
        self._station = station
        self._set_records(records, revision_row)
        self._cards_by_id = {card.id: card for card in cards if card.person in self._records_by_id}
        self._cards_by_number = defaultdict(list)
        self._cards_by_person = defaultdict(list)
        for card in self._cards_by_id.values():
            self._cards_by_number[card.number].append(card)
            self._cards_by_person[card.person].append(card)

    @staticmethod
    def from_database(db: Database, station: str, previous: AccessList | None = None) -> AccessList:
        """Read the list. With the door's `previous` one, new samples do not cause everyone to be reread."""
        with db.open_transaction():
            revision_row = db.fetch_revision_row()
            if previous and (changes := db.list_changed_records(previous._revision_row)) is not None:
                access_list = copy.copy(previous)
                access_list._set_records(merge_person_records(previous.person_records, changes), revision_row)
                return access_list
            return AccessList(db.list_person_records(), db.fetch_credential_rows(), station, revision_row)

    @staticmethod
    def from_location(location: GalleryLocation, station: str) -> AccessList:
        with open_transaction(location) as db:
            return AccessList.from_database(db, station)

    def find_card(
        self, card_number: str, unix_s: float, facility_code: int | None = None
    ) -> AccessRights | None:
        """Return the rights of a presented card at the time `unix_s`, or None if the card is unknown.

        `card_number` must be normalised. With the site's `facility_code`, a number is the same card whether
        or not it has that code. If the number was issued several times, its latest state applies.
        """
        numbers = {card_number}
        if facility_code is not None:
            short_number = card_number.removeprefix(f"{facility_code}:")
            numbers = {short_number, f"{facility_code}:{short_number}"}
        cards = [card for number in numbers for card in self._cards_by_number.get(number, ())]
        if not cards:
            return None
        card = max(cards, key=lambda row: row.revoked_s or row.issued_s)
        return self.find_credential(card.id, unix_s)

    def find_person(self, name: str, unix_s: float) -> AccessRights | None:
        """Return the rights of `name` with their newest valid card, or None if `name` is not enrolled."""
        if not (record := self._records_by_name.get(name)):
            return None
        cards = self._cards_by_person.get(record.id, ())
        valid_cards = [card for card in cards if card.get_state(unix_s) == CardState.VALID]
        rights = self._build_rights(
            record, max(valid_cards, key=lambda row: row.issued_s, default=None), unix_s
        )
        if not rights.deny_reason and AccessFlag.DISPUTED in record.access_flags:
            return replace(rights, deny_reason=DenyReason.DISPUTED)
        return rights

    def find_credential(self, credential_id: str, unix_s: float) -> AccessRights | None:
        """Return the rights of the card with this ID, or None if it was erased."""
        card = self._cards_by_id.get(credential_id)
        return self._build_rights(self._records_by_id[card.person], card, unix_s) if card else None

    def find_card_number(self, credential_id: str) -> str | None:
        """Return the number of the card `credential_id`, or None if it was revoked or erased."""
        card = self._cards_by_id.get(credential_id)
        return card.number if card and card.revoked_s is None else None

    def _set_records(self, records: Sequence[PersonRecord], revision_row: RevisionRow) -> None:
        self.person_records = records
        self.revision = revision_row.number
        self._revision_row = revision_row
        self._records_by_id = {record.id: record for record in records}
        self._records_by_name = {record.name: record for record in records}

    def _build_rights(self, record: PersonRecord, card: CredentialRow | None, unix_s: float) -> AccessRights:
        person_reason = get_person_deny_reason(record, unix_s, self._station)
        card_state = card.get_state(unix_s) if card else CardState.VALID
        card_reason = None if card_state == CardState.VALID else DenyReason(card_state)
        return AccessRights(
            person=record.name,
            deny_reason=person_reason
            if person_reason == DenyReason.WATCHLIST
            else card_reason or person_reason,
            is_exempt=AccessFlag.EXEMPT in record.access_flags,
            has_consent=record.consent_s is not None,
            credential_id=card.id if card else None,
        )


def get_person_deny_reason(record: PersonRecord, unix_s: float, station: str | None) -> DenyReason | None:
    """Return why the person may not enter at `station`, or at any door if `station` is None."""
    if AccessFlag.WATCHLIST in record.access_flags:
        return DenyReason.WATCHLIST
    if record.state != PersonState.ACTIVE:
        return DenyReason.SUSPENDED
    if record.expires_s is not None and unix_s >= record.expires_s:
        return DenyReason.EXPIRED
    if (doors := record.door_names) is not None:
        door_keys = {door.casefold() for door in doors}
        if not door_keys or (station is not None and station.casefold() not in door_keys):
            return DenyReason.WRONG_DOOR
    return None
