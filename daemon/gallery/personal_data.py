"""Reads all that a gallery stores about one person."""

from dataclasses import dataclass

from footfall.daemon.gallery.credentials import Card
from footfall.daemon.gallery.event_log import LOG_ENTRY_KINDS, EventLog, LogEntry, log_change
from footfall.daemon.gallery.learning.pending_walks import PendingWalk, fetch_pending_walks
from footfall.daemon.gallery.person_repository import BatchSummary, PersonRepository
from footfall.daemon.gallery.storage.connection import open_transaction
from footfall.daemon.gallery.storage.schema import PersonRecord, SampleRow, TemplateRow


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class PersonalData:
    record: PersonRecord
    cards: list[Card]
    batches: list[BatchSummary]
    sample_rows: list[SampleRow]
    template_rows: list[TemplateRow]
    pending_walks: list[PendingWalk]
    log_entries: list[LogEntry]


class PersonalDataReader(PersonRepository):
    def read_personal_data(self, name: str) -> PersonalData:
        """Return the data of `name`, who is enrolled or occurs in the event log, or raise `InputError`."""
        with open_transaction(self.path, include_legacy_log=True) as db:
            record = self._require_person(db, name, include_log_only=True)
            cards = [Card(record, row) for row in db.fetch_credential_rows("person = ?", record.id)]
            batches = self._fetch_batches(db, record)
            sample_rows, template_rows = db.fetch_sample_rows(record.id), db.fetch_template_rows(record.id)
            pending_walks = fetch_pending_walks(db, record.id)
        return PersonalData(
            record=record,
            cards=sorted(cards, key=lambda card: card.row.issued_s),
            batches=batches,
            sample_rows=sample_rows,
            template_rows=template_rows,
            pending_walks=pending_walks,
            log_entries=list(EventLog(self.path).iter_entries(kinds=LOG_ENTRY_KINDS, person=record.name)),
        )

    def log_export(self, name: str) -> None:
        with open_transaction(self.path, write=True) as db:
            log_change(db, "exported", self._require_person(db, name, include_log_only=True).id, self.actor)
