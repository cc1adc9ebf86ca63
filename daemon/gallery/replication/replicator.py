"""Incremental replication from one gallery to another while both are in use."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from footfall.daemon.gallery.event_log import insert_log_rows, iter_log_pages
from footfall.daemon.gallery.storage.database import (
    PEOPLE_PER_TRANSACTION,
    Database,
    compute_digest,
    make_corrupt_person_error,
    split_chunks,
)
from footfall.daemon.gallery.storage.schema import (
    BatchRow,
    CredentialRow,
    PersonRecord,
    SampleRow,
    TemplateRow,
)


class PersonData(NamedTuple):
    """One person's biometric data."""

    samples: list[SampleRow]
    templates: list[TemplateRow]
    batches: Sequence[BatchRow] = ()
    """A door's replica has none."""


PersonDataFetcher = Callable[[Sequence[PersonRecord]], Iterable[tuple[PersonRecord, PersonData]]]


def fetch_person_data(
    source: Database, records: Sequence[PersonRecord]
) -> Iterator[tuple[PersonRecord, PersonData]]:
    """Yield each person's data. Raise `InputError` if a sample does not match its digest."""
    for record in records:
        with source.open_transaction():
            person_data = PersonData(
                source.fetch_sample_rows(record.id),
                source.fetch_template_rows(record.id),
                source.fetch_batch_rows(record.id),
            )
        if any(compute_digest(row.buffer) != row.digest for row in person_data.samples):
            raise make_corrupt_person_error(record.name)
        yield record, person_data


def replace_person_data(target: Database, person_id: int, person_data: PersonData) -> None:
    rows: Sequence[SampleRow | BatchRow | TemplateRow]
    for table, rows in (
        ("measured", person_data.samples),
        ("batches", person_data.batches),
        ("templates", person_data.templates),
    ):
        target.delete_person_rows(table, person_id)
        target.append_person_rows(table, person_id, rows)


def replace_credentials(target: Database, cards: Sequence[CredentialRow]) -> None:
    """Make the cards of `target` equal to `cards`, writing only the differences."""
    current_cards = set(target.fetch_credential_rows())
    removed_ids = {card.id for card in current_cards} - {card.id for card in cards}
    changed_cards = [card for card in cards if card not in current_cards]
    target.execute_many("DELETE FROM credentials WHERE id = ?", [(card_id,) for card_id in removed_ids])
    target.put_credential_rows(changed_cards)
    if removed_ids:
        target.erase_old_names()
    if removed_ids or changed_cards:
        target.advance_revision()


def replicate_people(source: Database, target: Database, fetch_data: PersonDataFetcher) -> None:
    """Make the people of `target` equal to those of `source`, calling `fetch_data` only for changed people.

    Passes repeat until the two revisions are equal. Each pass applies deletions, cards and access rights
    before the slower transfer of data.
    """
    while True:
        with source.open_transaction(), target.open_transaction():
            source_revision = source.fetch_revision_row()
            if source_revision.number == target.get_revision():
                return
            source_records = source.list_person_records(include_log_only=True)
            target_records = target.list_person_records(include_log_only=True)
            source_cards = source.fetch_credential_rows()
        target_revisions = _match_data_revisions(source_records, target_records)
        retained_records = [
            record._replace(data_revision=target_revisions[record.id])
            for record in source_records
            if record.id in target_revisions
        ]
        with target.open_transaction(write=True):
            _update_person_records(target, target_records, retained_records)
            replace_credentials(target, source_cards)

        changed_records = [
            record for record in source_records if target_revisions.get(record.id) != record.data_revision
        ]
        for chunk in split_chunks(changed_records):
            data_by_record = dict(fetch_data(chunk))
            with target.open_transaction(write=True):
                _put_people(target, chunk, data_by_record)
                target.advance_revision()
        with target.open_transaction(write=True):
            target.put_revision_row(source_revision)


def replicate_new_samples(source: Database, target: Database, fetch_data: PersonDataFetcher) -> bool:
    """Do the work of `replicate_people` without listing everyone, if only a few people's samples changed.

    Return False, and change nothing, if that is not so.
    """
    with source.open_transaction(), target.open_transaction():
        source_revision, target_revision = source.fetch_revision_row(), target.fetch_revision_row()
        if source_revision == target_revision:
            return True
        records = source.list_changed_records(target_revision)
    if not records or len(records) > PEOPLE_PER_TRANSACTION:
        return False
    data_by_record = dict(fetch_data(records))
    with target.open_transaction(write=True):
        if target.fetch_revision_row() != target_revision:  # someone was suspended at this door meanwhile
            return False
        _put_people(target, records, data_by_record)
        target.put_revision_row(source_revision)
    return True


def copy_gallery(source: Database, target: Database) -> None:
    """Copy the people and the event log of `source` into the empty `target`, in one transaction."""
    with target.open_transaction(write=True):
        for rows in iter_log_pages(source):
            insert_log_rows(target, rows)
        target.execute_statement("UPDATE revision SET number = -1")  # differs from any source revision
        replicate_people(source, target, lambda records: fetch_person_data(source, records))
        target.execute_statement(
            "DELETE FROM log WHERE person NOT IN (SELECT id FROM people) AND person IS NOT NULL"
        )
        copy_metadata_tables(source, target)


def copy_metadata_tables(source: Database, target: Database) -> None:
    """Copy the stations' log retention periods and the tombstones."""
    with source.open_transaction():
        station_rows = source.execute_statement("SELECT * FROM stations")
        target.execute_many("INSERT INTO stations VALUES (?, ?) ON CONFLICT DO NOTHING", station_rows)
        target.add_tombstones(source.fetch_tombstones())


def _put_people(
    target: Database, records: Sequence[PersonRecord], data_by_record: Mapping[PersonRecord, PersonData]
) -> None:
    for record in records:
        replace_person_data(target, record.id, data_by_record.get(record, PersonData([], [])))
        target.put_person_record(record)


def _match_data_revisions(
    source_records: Sequence[PersonRecord], target_records: Sequence[PersonRecord]
) -> dict[int, int]:
    """Return the target's `data_revision` for each ID that belongs to the same person in the source."""
    source_by_id = {record.id: record for record in source_records}
    return {
        record.id: record.data_revision
        for record in target_records
        if (source := source_by_id.get(record.id))
        and (record.uid == source.uid or record.uid in source.known_uids)  # the first test avoids a hash
    }


def _update_person_records(
    target: Database, current_records: Sequence[PersonRecord], retained_records: Sequence[PersonRecord]
) -> None:
    """Erase the people who are not in `retained_records`, and update the others' names and states."""
    outdated_records = set(current_records) - set(retained_records)
    if not outdated_records:
        return
    updated_records = set(retained_records) - set(current_records)
    updated_ids = {record.id for record in updated_records}
    for person_id in {record.id for record in outdated_records} - updated_ids:
        target.erase_person(person_id)
    # Delete all before inserting any, because two people may have swapped their unique names.
    target.execute_many("DELETE FROM people WHERE id = ?", [(person_id,) for person_id in updated_ids])
    for record in updated_records:
        target.put_person_record(record)
    retained_names = {(record.id, record.name) for record in updated_records}
    if any((record.id, record.name) not in retained_names for record in outdated_records):
        target.erase_old_names()
    target.advance_revision()
