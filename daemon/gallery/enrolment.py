"""Enrolment with optimistic concurrency control.

`prepare_enrolment` does the slow computation without a lock. `save_enrolments` then writes the result, unless
the person has changed in the meantime.
"""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from footfall.daemon.gallery.event_log import log_change
from footfall.daemon.gallery.names import normalise_name
from footfall.daemon.gallery.sample_serialization import decode_walks, encode_sample_row
from footfall.daemon.gallery.storage.database import Database
from footfall.daemon.gallery.storage.schema import (
    MAX_PERSON_COUNT,
    BatchOrigin,
    BatchRow,
    PersonRecord,
    SampleRow,
    TemplateRow,
)
from footfall.daemon.gallery.template_cache import build_template_row, save_template
from footfall.drivers.errors import InputError
from footfall.processing.gait.clip import EncodedGaitCycle
from footfall.processing.recognition.cascade import Cascade
from footfall.processing.recognition.enrolment import (
    DEFAULT_ENROLMENT_SETTINGS,
    EnrolmentReport,
    EnrolmentSummary,
    validate_enrolment,
)
from footfall.processing.recognition.models import RecognitionModels
from footfall.processing.recognition.types import Candidate, EncodedStep, Walk
from footfall.processing.sample_problem import SampleProblem

MAX_SAMPLE_COUNT = 5000
"""The maximum number of steps and gait cycles in one enrolment of one person."""
_BATCH_ID_BYTES = 6


@dataclass(frozen=True, kw_only=True)
class PendingEnrolment:
    """The rows to write for one person. There are none if the enrolment is rejected or adds nothing."""

    report: EnrolmentReport
    person_record: PersonRecord | None = None
    """The person's record at the time of preparation."""
    sample_rows: list[SampleRow] = field(default_factory=list)
    template_row: TemplateRow | None = None

    @property
    def name(self) -> str:
        return self.report.person.name

    @property
    def is_new_person(self) -> bool:
        was_enrolled = self.person_record is not None and self.person_record.is_enrolled
        return bool(self.sample_rows) and not was_enrolled


def prepare_enrolment(
    db: Database,
    name: str,
    walks: Sequence[Walk],
    models: RecognitionModels,
    *,
    is_gallery_full: bool,
    require_sufficient: bool,
    get_cascade: Callable[[], Cascade],
) -> PendingEnrolment:
    """Validate `walks` and compute the rows to add under `name`.

    An error that concerns only this person is not raised, but becomes the report's `rejection_reason`. If
    `is_gallery_full`, a new person is rejected. If `require_sufficient`, so are
    `walks` whose accepted samples are too few. `get_cascade` identifies passers-by who are enrolled.
    """
    try:
        name = normalise_name(name)
    except InputError as error:
        return _reject_enrolment(ascii(name), [], str(error))
    with db.open_transaction():
        record = db.find_person_record(name)
        stored_rows = db.fetch_sample_rows(record.id) if record else []
    if is_gallery_full and not (record and record.is_enrolled):
        reason = f"a gallery holds {MAX_PERSON_COUNT:,} people at most. Forget some first."
        return _reject_enrolment(name, stored_rows, reason)
    if sum(len(walk.footprints) + len(walk.gaits) for walk in walks) > MAX_SAMPLE_COUNT:
        reason = f"there are over {MAX_SAMPLE_COUNT} steps and gait cycles. Give fewer walks."
        return _reject_enrolment(name, stored_rows, reason)
    try:
        enrolled_walks = decode_walks(name, stored_rows, models)
    except InputError as error:
        return _reject_enrolment(name, stored_rows, str(error))

    def find_other_person(walk: Walk) -> Candidate | None:
        decision = get_cascade().decide(walk)
        return None if decision.person in (None, name) else decision.candidates[0]

    validation = validate_enrolment(
        walks, enrolled_walks, models.scorer, DEFAULT_ENROLMENT_SETTINGS, find_other_person
    )
    excluded_samples = dict(validation.excluded_samples)
    sample_keys = {(row.kind, row.digest) for row in stored_rows}
    new_rows = []
    batch_id = generate_batch_id()
    first_walk_index = max((row.walk + 1 for row in stored_rows), default=0)

    def add_sample(walk_index: int, sample: EncodedStep | EncodedGaitCycle) -> bool:
        """Append `sample` to `new_rows` unless it is a duplicate. Return whether it was appended."""
        row = encode_sample_row(
            walk_index, sample.step if isinstance(sample, EncodedStep) else sample.clip, batch_id
        )
        if (row.kind, row.digest) in sample_keys:
            excluded_samples[sample] = SampleProblem.ALREADY_ENROLLED
            return False
        sample_keys.add((row.kind, row.digest))
        new_rows.append(row)
        return True

    for walk_index, walk in enumerate(validation.accepted_walks, first_walk_index):
        footprints = [footprint for footprint in walk.footprints if add_sample(walk_index, footprint)]
        gaits = [gait for gait in walk.gaits if add_sample(walk_index, gait)]
        if footprints or gaits:
            enrolled_walks.append(Walk(footprints, gaits))
    rejection_reason = validation.rejection_reason
    if require_sufficient and not (rejection_reason or _summarise_samples(name, new_rows).is_sufficient):
        rejection_reason = "too few of the new samples are usable. Give more walks."
        new_rows = []
    samples = [sample for walk in walks for sample in walk.footprints or walk.gaits]
    report = EnrolmentReport(
        person=_summarise_samples(name, stored_rows + new_rows),
        excluded_samples=excluded_samples,
        rejection_reason=rejection_reason,
        needs_more_walks=bool(rejection_reason) and any(sample not in excluded_samples for sample in samples),
        batch_id=batch_id if new_rows else None,
    )
    return PendingEnrolment(
        report=report,
        person_record=record,
        sample_rows=new_rows,
        template_row=build_template_row(enrolled_walks, models) if new_rows else None,
    )


def save_enrolments(
    db: Database, enrolments: Sequence[PendingEnrolment], origin: BatchOrigin, station: str | None, actor: str
) -> bool:
    """Write `enrolments`, which must all have new samples, as one batch for each person.

    Return False and write nothing if any of these people has changed since `prepare_enrolment`.
    """
    if any(db.find_person_record(pending.name) != pending.person_record for pending in enrolments):
        return False
    for pending in enrolments:
        assert pending.template_row and pending.report.batch_id
        revision = db.advance_revision(samples_only=True)
        record = pending.person_record
        if not (record and record.is_enrolled):
            record = PersonRecord.from_revision(revision, pending.name, record)
        batch = BatchRow(pending.report.batch_id, origin, time.time(), station, actor)
        db.put_person_record(record._replace(data_revision=revision))
        db.append_person_rows("batches", record.id, [batch])
        db.append_person_rows("measured", record.id, pending.sample_rows)
        save_template(db, record.id, pending.template_row)
        log_change(db, "enrolled", record.id, actor, batch.id)
    return True


def generate_batch_id() -> str:
    return os.urandom(_BATCH_ID_BYTES).hex()


def _reject_enrolment(name: str, stored_rows: Sequence[SampleRow], reason: str) -> PendingEnrolment:
    summary = _summarise_samples(name, stored_rows)
    return PendingEnrolment(report=EnrolmentReport(person=summary, rejection_reason=reason))


def _summarise_samples(name: str, rows: Sequence[SampleRow]) -> EnrolmentSummary:
    return EnrolmentSummary.from_kinds(name, [row.kind for row in rows])
