"""The access rights after a restore: of the backup's and the gallery's, the stricter one applies."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from footfall.daemon.gallery.storage.schema import (
    AccessFlag,
    BatchOrigin,
    BatchRow,
    CredentialRow,
    PersonRecord,
    Tombstone,
    TombstoneKind,
)


class AccessMerger:
    """Applies the revocations, losses and withdrawals that `tombstones` and `current_cards` show."""

    def __init__(self, tombstones: Iterable[Tombstone], current_cards: Sequence[CredentialRow]) -> None:
        self._revoked_cards = [card for card in current_cards if card.revoked_s is not None]
        self._revoked_ids = set()
        self._lost_s: dict[str, float] = defaultdict(lambda: math.inf)
        self._withdrawn_s: dict[str, float] = defaultdict(lambda: -math.inf)
        for uid, kind, item in tombstones:
            if kind == TombstoneKind.REVOKED:
                self._revoked_ids.add(item)
            elif kind == TombstoneKind.LOST:
                credential_id, lost_s = item.split()
                self._lost_s[credential_id] = min(self._lost_s[credential_id], float(lost_s))
            elif kind == TombstoneKind.CONSENT:
                self._withdrawn_s[uid] = max(self._withdrawn_s[uid], float(item))

    def merge_record(self, record: PersonRecord, current: PersonRecord | None) -> PersonRecord:
        """Return the backup's `record` with the restrictions that were added since."""
        if not self._has_consent(record):
            record = record._replace(consent_s=None)
        if not current:
            return record
        expiries_s = [person.expires_s for person in (record, current) if person.expires_s is not None]
        door_sets = [set(doors) for person in (record, current) if (doors := person.door_names) is not None]
        flags = record.access_flags & current.access_flags
        flags |= (record.access_flags | current.access_flags) & {AccessFlag.WATCHLIST, AccessFlag.DISPUTED}
        return record._replace(
            expires_s=min(expiries_s, default=None),
            doors=json.dumps(sorted(set.intersection(*door_sets)), ensure_ascii=False) if door_sets else None,
            flags=" ".join(sorted(flags)),
        )

    def is_erased(self, record: PersonRecord, batch: BatchRow) -> bool:
        """Return whether the backup's `batch` was learnt under a withdrawn consent, or from a lost card."""
        if batch.origin != BatchOrigin.LEARNT:
            return False
        return not self._has_consent(record) or (batch.unix_s or 0) >= self._lost_s[batch.credential or ""]

    def merge_cards(
        self, backup_cards: Iterable[CredentialRow], target_ids: Mapping[int, int]
    ) -> list[CredentialRow]:
        """Return the cards after the restore. `target_ids` has each restored person's ID by backup ID."""
        revoked_s_by_number: dict[str, float] = defaultdict(float)
        for card in self._revoked_cards:
            revoked_s_by_number[card.number] = max(revoked_s_by_number[card.number], card.revoked_s or 0)
        cards = {}
        for card in backup_cards:
            if card.person not in target_ids:
                continue
            is_revoked = card.id in self._revoked_ids or revoked_s_by_number[card.number] > card.issued_s
            cards[card.id] = card._replace(
                person=target_ids[card.person],
                revoked_s=card.revoked_s or (time.time() if is_revoked else None),
                lost_s=lost_s if math.isfinite(lost_s := self._lost_s[card.id]) else None,
            )
        person_ids = set(target_ids.values())
        cards |= {card.id: card for card in self._revoked_cards if card.person in person_ids}
        return list(cards.values())

    def _has_consent(self, record: PersonRecord) -> bool:
        return record.consent_s is not None and record.consent_s > self._withdrawn_s[record.uid]
