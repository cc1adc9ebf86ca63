"""The difference between a backup and a gallery, and its application to the gallery."""

from dataclasses import dataclass, field

from footfall.daemon.gallery.event_log import insert_log_rows, iter_log_pages, log_change
from footfall.daemon.gallery.names import format_names
from footfall.daemon.gallery.replication import replicator
from footfall.daemon.gallery.replication.access_merge import AccessMerger
from footfall.daemon.gallery.storage.database import Database
from footfall.daemon.gallery.storage.schema import (
    PERSON_TOMBSTONE_KINDS,
    AccessFlag,
    PersonRecord,
    PersonState,
    Tombstone,
    TombstoneKind,
)

_ACCESS_COLUMNS = ("expires_s", "doors", "flags")


@dataclass(kw_only=True)
class RestoreReport:
    """The changes that a restore made. The field names are the keys of `footfall restore --json`."""

    people: int = 0
    """The number of people who are enrolled after the restore."""
    brought_back: list[str] = field(default_factory=list)
    """The names that were in the backup and not enrolled."""
    suspended: list[str] = field(default_factory=list)
    """The names that are suspended now and were not listed as suspended before."""
    forgotten: int = 0
    """The number of people in the backup who were forgotten since, and therefore not restored."""
    unchecked: bool = False
    """The gallery was missing or unreadable, so deletions and suspensions since the backup are unknown."""
    removed: list[str] = field(default_factory=list)
    reverted: list[str] = field(default_factory=list)
    """The names that stay enrolled, without the samples or cards that were added after the backup."""
    restricted: list[str] = field(default_factory=list)
    """The names whose cards, access rights or consent stay more restricted than in the backup."""
    renamed: dict[str, str] = field(default_factory=dict)


class RestorePlan:
    """Compares a backup, `source`, with a gallery, `target`, and applies the difference."""

    def __init__(self, source: Database, target: Database, actor: str) -> None:
        with source.open_transaction():
            backup_records = source.list_person_records(include_log_only=True)
            backup_items = _fetch_item_keys(source)
            self._backup_cards = source.fetch_credential_rows()
            self._tombstones = source.fetch_tombstones() | target.fetch_tombstones()
        self._current = {record.uid: record for record in target.list_person_records(include_log_only=True)}
        self._report = RestoreReport(unchecked=not target.get_revision())
        self._actor = actor
        self._merger = AccessMerger(self._tombstones, target.fetch_credential_rows())

        self._records = []
        for record in backup_records:
            if self._has_tombstone(record, TombstoneKind.FORGOTTEN):
                self._report.forgotten += record.is_enrolled
            elif record.is_enrolled or record.uid in self._current or self._report.unchecked:
                self._records.append(record)  # a log-only record has no stable UID, and may be forgotten
        restored_uids = {record.uid for record in self._records}
        self._unmatched = [record for uid, record in self._current.items() if uid not in restored_uids]
        self.lost_items = _fetch_item_keys(target) - backup_items
        reverted_uids = {uid for uid, _ in self.lost_items} & restored_uids
        self._report.removed = [record.name for record in self._unmatched if record.is_enrolled]
        self._report.reverted = [record.name for uid, record in self._current.items() if uid in reverted_uids]

    def describe_loss(self) -> str:
        """Return a sentence that names who loses data, or an empty string if nobody does."""
        losses = []
        if self._report.removed:
            losses.append(format_names(self._report.removed))
        if self._report.reverted:
            losses.append(f"the later samples or cards of {format_names(self._report.reverted)}")
        return f"The restore erases what the backup lacks: {'; '.join(losses)}." if losses else ""

    def apply_changes(self, source: Database, target: Database) -> RestoreReport:
        replicator.copy_metadata_tables(source, target)
        self._remove_unmatched_people(target)
        restored_ids = self._restore_people(source, target)
        self._restore_cards(target, restored_ids)
        target.delete_rows("unassigned_samples", "person IS NULL OR person != 0")
        target_ids = {None: None} | restored_ids
        for rows in iter_log_pages(source):
            restored_rows = [
                row if target_ids[row.person] == row.person else row._replace(person=target_ids[row.person])
                for row in rows
                if row.person in target_ids
            ]
            insert_log_rows(target, restored_rows)
        log_change(target, "restored", None, self._actor)
        target.erase_old_names()
        target.advance_revision()
        return self._report

    def _has_tombstone(self, record: PersonRecord, kind: TombstoneKind, item: str = "") -> bool:
        return any(Tombstone(uid, kind, item) in self._tombstones for uid in record.known_uids)

    def _remove_unmatched_people(self, target: Database) -> None:
        """Erase the people whom the backup lacks. A log-only record stays unless its name is needed."""
        backup_names = {record.name for record in self._records}
        for record in self._unmatched:
            if record.is_enrolled or record.name in backup_names:
                target.erase_person(record.id)
            if record.is_enrolled:
                is_suspended = (
                    record.state == PersonState.SUSPENDED or AccessFlag.WATCHLIST in record.access_flags
                )
                kind = TombstoneKind.SUSPENDED if is_suspended else TombstoneKind.DROPPED
                target.add_tombstones([Tombstone(record.uid, kind)])
                log_change(target, "forgotten", None, self._actor)

    def _restore_people(self, source: Database, target: Database) -> dict[int, int]:
        """Write the backup's people to `target`, and return their IDs there by backup ID."""
        used_ids = {record.id for record in self._current.values()}
        # Delete all before inserting any, because two people may have swapped their unique names.
        matched_records = [
            self._current[record.uid] for record in self._records if record.uid in self._current
        ]
        target.execute_many("DELETE FROM people WHERE id = ?", [(record.id,) for record in matched_records])
        target_ids = {}
        for record, backup_data in replicator.fetch_person_data(source, self._records):
            person_data = self._omit_removed_batches(record, backup_data)
            revision = target.advance_revision()
            if current := self._current.get(record.uid):
                person_id = current.id
            else:
                person_id = revision if record.id in used_ids else record.id
            if current and _has_same_data(target, person_id, person_data):
                revision = current.data_revision
            else:
                replicator.replace_person_data(target, person_id, person_data)
            restored = self._merger.merge_record(record, current)
            if restored != record:
                self._report.restricted.append(record.name)
            restored = restored._replace(id=person_id, data_revision=revision)
            if current:
                was_suspended = current.state == PersonState.SUSPENDED
            else:
                was_suspended = self._has_tombstone(record, TombstoneKind.SUSPENDED)
                statement = "DELETE FROM tombstones WHERE uid IN (?, ?) AND kind IN (?, ?, ?)"
                target.execute_statement(statement, *record.known_uids, *PERSON_TOMBSTONE_KINDS)
            if was_suspended:
                restored = restored._replace(state=PersonState.SUSPENDED)
            target.put_person_record(restored)
            target_ids[record.id] = person_id
            if restored.is_enrolled:
                self._record_changes(target, restored, current)
        return target_ids

    def _restore_cards(self, target: Database, target_ids: dict[int, int]) -> None:
        cards = self._merger.merge_cards(self._backup_cards, target_ids)
        valid_ids = {card.id for card in cards if card.revoked_s is None}
        previous_cards = {card.id: card for card in target.fetch_credential_rows("revoked_s IS NULL")}
        for card in (previous_cards | {card.id: card for card in cards}).values():
            if (card.id in valid_ids) != (card.id in previous_cards):
                log_change(
                    target, "issued" if card.id in valid_ids else "revoked", card.person, self._actor, card.id
                )
        replicator.replace_credentials(target, cards)
        holder_ids = {
            card.person for card in self._backup_cards if card.revoked_s is None and card.id not in valid_ids
        }
        names = {record.name for record in self._records if record.id in holder_ids}
        self._report.restricted = sorted(names.union(self._report.restricted))

    def _omit_removed_batches(
        self, record: PersonRecord, data: replicator.PersonData
    ) -> replicator.PersonData:
        batches = [
            batch
            for batch in data.batches
            if not self._has_tombstone(record, TombstoneKind.BATCH, batch.id)
            and not self._merger.is_erased(record, batch)
        ]
        if batches == data.batches:
            return data
        batch_ids = {batch.id for batch in batches}
        return replicator.PersonData([row for row in data.samples if row.batch in batch_ids], [], batches)

    def _record_changes(self, target: Database, restored: PersonRecord, current: PersonRecord | None) -> None:
        """Add the differences between `current` and `restored` to the report and the event log."""
        self._report.people += 1
        if not current:
            self._report.brought_back.append(restored.name)
            log_change(target, "enrolled", restored.id, self._actor)
        elif current.name != restored.name:
            self._report.renamed[current.name] = restored.name
            log_change(target, "renamed", restored.id, self._actor)
        if current and (restored.consent_s is None) != (current.consent_s is None):
            log_change(target, "consent", restored.id, self._actor, "restored")
        if current and any(getattr(restored, name) != getattr(current, name) for name in _ACCESS_COLUMNS):
            log_change(target, "access", restored.id, self._actor, "restored")
        if restored.state == PersonState.SUSPENDED and not (current and current.state == restored.state):
            self._report.suspended.append(restored.name)
            log_change(target, "suspended", restored.id, self._actor)


def _fetch_item_keys(db: Database) -> set[tuple[str, bytes | str]]:
    """Return the person's UID with the digest of each sample, and with the ID of each valid card."""
    sample_query = "SELECT uid, digest FROM people JOIN measured ON person = id"
    card_query = """SELECT uid, credentials.id FROM people JOIN credentials ON person = people.id
        WHERE revoked_s IS NULL"""
    return {*db.execute_statement(sample_query), *db.execute_statement(card_query)}


def _has_same_data(db: Database, person_id: int, backup_data: replicator.PersonData) -> bool:
    """Return whether the person's rows equal `backup_data`, ignoring templates of another model version."""
    templates = {row.version: row for row in db.fetch_template_rows(person_id)}
    has_same_templates = all(templates.get(row.version, row) == row for row in backup_data.templates)
    return has_same_templates and db.fetch_sample_rows(person_id) == backup_data.samples
