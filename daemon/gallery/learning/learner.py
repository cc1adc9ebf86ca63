"""`Learner`: stores the walks that cards confirm, and turns consistent ones into learnt batches.

As in enrolment, the slow computation runs without a lock, and is repeated if the person changes meanwhile.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from footfall.daemon.gallery.enrolment import generate_batch_id
from footfall.daemon.gallery.event_log import log_change
from footfall.daemon.gallery.learning import pending_walks
from footfall.daemon.gallery.learning.pending_walks import PendingWalk
from footfall.daemon.gallery.people import Gallery
from footfall.daemon.gallery.sample_serialization import decode_walks, encode_sample_row
from footfall.daemon.gallery.storage.connection import open_database
from footfall.daemon.gallery.storage.database import Database
from footfall.daemon.gallery.storage.schema import (
    AccessFlag,
    BatchOrigin,
    BatchRow,
    PersonRecord,
    SampleRow,
    TemplateRow,
)
from footfall.daemon.gallery.template_cache import build_template_row, save_template
from footfall.processing import learning
from footfall.processing.access_control.access_rights import AccessRights
from footfall.processing.learning import DEFAULT_LEARNING_RULES, DatedWalk, LearningRules
from footfall.processing.recognition.cascade import Cascade
from footfall.processing.recognition.types import DecisionReason, VerificationResult, Walk


class LearningOutcome(StrEnum):
    """What became of a walk. Its steps are stored only if it is `LEARNT` or `PENDING`."""

    LEARNT = "learnt"
    PENDING = "pending"
    NO_CONSENT = "no consent"
    DENIED = "denied"
    """The card opens nothing at this door, or is no longer valid."""
    CONCURRENT_WALKER = "concurrent walker"
    UNUSABLE = "unusable"
    """The walk has no complete step, or none that is comparable with the owner's reference."""
    MISMATCH = "mismatch"
    OTHER_PERSON = "other person"
    DISPUTED = "disputed"
    """The person has the flag `AccessFlag.DISPUTED`, possibly because of this walk."""
    REDUNDANT = "redundant"


@dataclass(frozen=True, slots=True)
class _PersonSnapshot:
    record: PersonRecord
    credential_id: str
    batches: list[BatchRow]
    sample_rows: list[SampleRow]
    pending: list[PendingWalk]

    @property
    def learnt_batches(self) -> list[BatchRow]:
        return [batch for batch in self.batches if batch.origin == BatchOrigin.LEARNT]

    @property
    def learnt_times_s(self) -> list[float]:
        return [batch.unix_s or 0 for batch in self.learnt_batches]


@dataclass(frozen=True, slots=True)
class _Update:
    """The changes that one walk causes."""

    outcome: LearningOutcome
    new_pending_walk: PendingWalk | None = None
    erased_pending_walks: Sequence[PendingWalk] = ()
    learnt_walks: Sequence[PendingWalk] = ()
    replaced_batch_ids: Sequence[str] = ()
    template_row: TemplateRow | None = field(default=None, repr=False)


class Learner:
    """Learns into `gallery` at the door `station`. Several doors may learn into one gallery concurrently."""

    def __init__(self, gallery: Gallery, station: str, rules: LearningRules = DEFAULT_LEARNING_RULES) -> None:
        self._gallery = gallery
        self._station = station
        self._rules = rules

    def learn_walk(
        self, walk: Walk, rights: AccessRights, unix_s: float, cascade: Cascade
    ) -> LearningOutcome:
        """Handle a finished walk that was paired with a card. This blocks on the gallery.

        Args:
            walk: The walk. Only its complete steps are stored, and none of its video.
            rights: The rights of the card.
            unix_s: The time of the walk, by which days are counted and pending walks expire.
            cascade: A cascade of this gallery. It must be refitted after the outcome `LEARNT`.
        """
        if rights.deny_reason or not rights.credential_id:
            return LearningOutcome.DENIED
        if not rights.has_consent:
            return LearningOutcome.NO_CONSENT
        if walk.has_concurrent_walker:
            return LearningOutcome.CONCURRENT_WALKER
        with open_database(self._gallery.path, write=True) as db:
            pending_walks.expire_pending_walks(db, unix_s - self._rules.pending_retention_s)
            while snapshot := _read_snapshot(db, rights.credential_id):
                update = self._compute_update(snapshot, walk, unix_s, cascade)
                if not (update.new_pending_walk or update.erased_pending_walks or update.learnt_walks):
                    return update.outcome
                with db.open_transaction(write=True):
                    if _read_snapshot(db, rights.credential_id) == snapshot:
                        self._write_update(db, snapshot, update)
                        return update.outcome
        return LearningOutcome.DENIED

    def _compute_update(
        self, snapshot: _PersonSnapshot, walk: Walk, unix_s: float, cascade: Cascade
    ) -> _Update:
        record, rules = snapshot.record, self._rules
        if record.consent_s is None:
            return _Update(LearningOutcome.NO_CONSENT)
        if AccessFlag.DISPUTED in record.access_flags:
            return _Update(LearningOutcome.DISPUTED)
        decision, verification = cascade.decide(walk), cascade.verify(walk, record.name)
        if decision.reason == DecisionReason.MULTIPLE_SUBJECTS:
            return _Update(LearningOutcome.CONCURRENT_WALKER)
        if verification.result == VerificationResult.MISMATCH:
            return self._compute_mismatch_update(snapshot, walk, unix_s, cascade)
        if decision.person not in (None, record.name):
            return _Update(LearningOutcome.OTHER_PERSON)
        steps = [step for step in walk.footprints if step.is_complete and step.step.side][
            : rules.max_step_count
        ]
        has_reference = any(row.kind != "cycle" for row in snapshot.sample_rows)
        if not steps or (has_reference and verification.log_likelihood_ratio is None):
            return _Update(LearningOutcome.UNUSABLE)

        sample_rows = [encode_sample_row(0, step.step, "") for step in steps]
        if self._is_redundant(snapshot, sample_rows, unix_s, is_admissible=decision.certain):
            return _Update(LearningOutcome.REDUNDANT)
        dated_newest = DatedWalk(Walk(steps), unix_s)
        pending = self._decode_pending_walks(snapshot)
        if learning.exceeds_daily_limit(dated_newest, list(pending), snapshot.learnt_times_s, cascade, rules):
            return _Update(LearningOutcome.REDUNDANT)
        newest = PendingWalk.from_samples(snapshot.credential_id, unix_s, self._station, sample_rows)
        group = learning.select_walks_to_learn(dated_newest, list(pending), cascade, record.name, rules)
        if not group:
            return _Update(LearningOutcome.PENDING, new_pending_walk=newest)
        group = sorted(group[: rules.max_learnt_walk_count], key=lambda dated: dated.unix_s)
        replaced_batch_ids, template_row = self._rebuild_template(snapshot, group, cascade)
        return _Update(
            LearningOutcome.LEARNT,
            erased_pending_walks=[pending[dated] for dated in group if dated is not dated_newest],
            learnt_walks=[pending.get(dated, newest) for dated in group],
            replaced_batch_ids=replaced_batch_ids,
            template_row=template_row,
        )

    def _compute_mismatch_update(
        self, snapshot: _PersonSnapshot, walk: Walk, unix_s: float, cascade: Cascade
    ) -> _Update:
        """Erase this walker's pending walks, and count the day against a reference that was only learnt."""
        erased_walks = [
            pending
            for dated, pending in self._decode_pending_walks(snapshot).items()
            if (cascade.compare_walks([dated.walk], walk) or 0)
            >= cascade.settings.min_match_log_likelihood_ratio
        ]
        times_s = [pending.unix_s for pending in snapshot.pending if not pending.sample_rows]
        day_count = learning.count_days([*times_s, unix_s], self._rules)
        learnt_ids = {batch.id for batch in snapshot.learnt_batches}
        is_supervised = any(
            row.kind != "cycle" and row.batch not in learnt_ids for row in snapshot.sample_rows
        )
        if is_supervised or day_count == learning.count_days(times_s, self._rules):
            return _Update(LearningOutcome.MISMATCH, erased_pending_walks=erased_walks)
        learnt_day_count = learning.count_days(snapshot.learnt_times_s, self._rules)
        is_disputed = day_count >= max(learnt_day_count, self._rules.min_day_count)
        return _Update(
            LearningOutcome.DISPUTED if is_disputed else LearningOutcome.MISMATCH,
            new_pending_walk=PendingWalk.from_samples(snapshot.credential_id, unix_s, self._station, []),
            erased_pending_walks=erased_walks,
        )

    def _is_redundant(
        self,
        snapshot: _PersonSnapshot,
        sample_rows: Sequence[SampleRow],
        unix_s: float,
        *,
        is_admissible: bool,
    ) -> bool:
        """Return whether the walk is already stored, or adds nothing for now."""
        rules, learnt_times_s = self._rules, snapshot.learnt_times_s
        stored_rows = [*snapshot.sample_rows, *(row for walk in snapshot.pending for row in walk.sample_rows)]
        digests = [row.digest for row in sample_rows]
        is_full = len(learnt_times_s) >= rules.max_learnt_walk_count
        return len(set(digests) - {row.digest for row in stored_rows}) < len(digests) or (
            is_admissible and is_full and unix_s - max(learnt_times_s) < rules.refresh_interval_s
        )

    def _decode_pending_walks(self, snapshot: _PersonSnapshot) -> dict[DatedWalk, PendingWalk]:
        return {
            DatedWalk(walk, pending.unix_s): pending
            for pending in snapshot.pending
            for walk in decode_walks(snapshot.record.name, pending.sample_rows, self._gallery.models)
        }

    def _rebuild_template(
        self, snapshot: _PersonSnapshot, group: Sequence[DatedWalk], cascade: Cascade
    ) -> tuple[list[str], TemplateRow]:
        """Return the learnt batches that `group` replaces, and the template with `group` in their place."""
        rows_by_batch = defaultdict(list)
        for row in snapshot.sample_rows:
            rows_by_batch[row.batch].append(row)
        walks_by_batch = {
            batch_id: decode_walks(snapshot.record.name, rows, self._gallery.models)
            for batch_id, rows in rows_by_batch.items()
        }
        learnt = {
            batch.id: DatedWalk(walks_by_batch[batch.id][0], batch.unix_s or 0)
            for batch in snapshot.learnt_batches
        }
        replaced_ids = learning.select_walks_to_replace(learnt, group, cascade, self._rules)
        kept_walks = [
            walk
            for batch_id, walks in walks_by_batch.items()
            if batch_id not in replaced_ids
            for walk in walks
        ]
        return replaced_ids, build_template_row(
            kept_walks + [dated.walk for dated in group], self._gallery.models
        )

    def _write_update(self, db: Database, snapshot: _PersonSnapshot, update: _Update) -> None:
        record, actor = snapshot.record, f"learning at {self._station}"
        pending_walks.erase_pending_walks(db, record.id, update.erased_pending_walks)
        if update.new_pending_walk:
            pending_walks.add_pending_walk(db, record.id, update.new_pending_walk)
        if update.outcome == LearningOutcome.DISPUTED:
            db.put_person_record(
                record._replace(flags=" ".join(sorted({*record.access_flags, AccessFlag.DISPUTED})))
            )
            db.advance_revision()
            log_change(db, "access", record.id, actor, AccessFlag.DISPUTED)
        if not update.template_row:
            return
        db.erase_batches(record.id, update.replaced_batch_ids)
        for batch_id in update.replaced_batch_ids:
            log_change(db, "removed", record.id, actor, batch_id)
        first_walk_index = max((row.walk + 1 for row in snapshot.sample_rows), default=0)
        for walk_index, walk in enumerate(update.learnt_walks, first_walk_index):
            batch = BatchRow(
                generate_batch_id(), BatchOrigin.LEARNT, walk.unix_s, walk.station, actor, walk.credential_id
            )
            db.append_person_rows("batches", record.id, [batch])
            rows = [row._replace(walk=walk_index, batch=batch.id) for row in walk.sample_rows]
            db.append_person_rows("measured", record.id, rows)
            log_change(db, "learnt", record.id, actor, batch.id)
        save_template(db, record.id, update.template_row)
        db.put_person_record(record._replace(data_revision=db.advance_revision(samples_only=True)))


def _read_snapshot(db: Database, credential_id: str) -> _PersonSnapshot | None:
    """Return the data of the card's holder, or None if the card was revoked or erased."""
    with db.open_transaction():
        query = """SELECT people.* FROM people JOIN credentials ON person = people.id
            WHERE credentials.id = ? AND revoked_s IS NULL"""
        for record in map(PersonRecord._make, db.execute_statement(query, credential_id)):
            return _PersonSnapshot(
                record,
                credential_id,
                db.fetch_batch_rows(record.id),
                db.fetch_sample_rows(record.id),
                pending_walks.fetch_pending_walks(db, record.id),
            )
    return None
