"""`Gallery`: enrolment, and fitting the recognition cascade to the enrolled people.

The measured samples are the stored data. Templates are a cache, and the cascade is fitted on loading.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from footfall.daemon.definitions.gallery_location import GalleryLocation
from footfall.daemon.gallery.enrolment import PendingEnrolment, prepare_enrolment, save_enrolments
from footfall.daemon.gallery.person_repository import PersonRepository
from footfall.daemon.gallery.sample_serialization import decode_walks
from footfall.daemon.gallery.storage.connection import open_database, open_transaction
from footfall.daemon.gallery.storage.database import Database, merge_person_records
from footfall.daemon.gallery.storage.schema import MAX_PERSON_COUNT, BatchOrigin, PersonRecord, RevisionRow
from footfall.daemon.gallery.template_cache import decode_mean_cfpis, decode_template, load_templates
from footfall.drivers.errors import InputError
from footfall.drivers.frames import Array, Side
from footfall.processing.recognition import baselines
from footfall.processing.recognition.cascade import Cascade
from footfall.processing.recognition.enrolment import EnrolmentReport, EnrolmentSummary
from footfall.processing.recognition.models import DEFAULT_MODELS, RecognitionModels
from footfall.processing.recognition.settings import RecognitionSettings
from footfall.processing.recognition.template import BiometricTemplate
from footfall.processing.recognition.types import Walk

_DUPLICATE_CHECK_STEP_COUNT = 4
"""The number of probe steps in the duplicate enrolment check, which is that of a typical walk."""


class FittedCascade(NamedTuple):
    cascade: Cascade
    person_records: list[PersonRecord]
    """The enrolled people at the time of fitting."""
    revision: RevisionRow


class Gallery(PersonRepository):
    """The enrolled people, with their steps and gait cycles. The first enrolment creates the database.

    Args:
        path: The path of an SQLite file, or a PostgreSQL URL.
        models: The recognition models that compute features and templates.
        actor: Who is recorded as making the changes. The default is the operating system's user.
    """

    def __init__(
        self,
        path: GalleryLocation | str,
        models: RecognitionModels = DEFAULT_MODELS,
        *,
        actor: str | None = None,
    ) -> None:
        super().__init__(path, actor=actor)
        self.models = models

    def people(self) -> list[EnrolmentSummary]:
        """Return each enrolled person's name and sample counts, sorted by name."""
        return [EnrolmentSummary(**counts._asdict()) for counts in self.count_samples()]

    def load_walks(self, name: str) -> list[Walk]:
        """Return the enrolled walks of `name`, with features computed by `models`."""
        with open_transaction(self.path) as db:
            rows = db.fetch_sample_rows(self._require_person(db, name).id)
        return decode_walks(name, rows, self.models)

    def load_mean_cfpis(self, name: str) -> dict[Side, Array]:
        """Return the mean registered CFPI of each enrolled foot of `name`."""
        with open_database(self.path) as db:
            with db.open_transaction():
                record = self._require_person(db, name)
            for _, row in load_templates(db, self.path, [record], self.models):
                return decode_mean_cfpis(name, row.prints_header, row.prints_buffer)
        return {}

    def cascade(self, settings: RecognitionSettings | None = None) -> Cascade:
        """Load the templates and fit the recognition cascade. Reuse the result for many walks.

        Args:
            settings: The recognition method and threshold. None selects the defaults.

        Returns:
            A cascade over the people who are enrolled now. Later changes to the gallery do not affect it.

        Raises:
            InputError: If the gallery is unreadable or corrupt.
        """
        return self.fit_cascade(settings or RecognitionSettings()).cascade

    def fit_cascade(
        self, settings: RecognitionSettings, previous: FittedCascade | None = None
    ) -> FittedCascade:
        """Fit the cascade, reusing the templates in `previous` of the people who have not changed."""
        with open_database(self.path) as db:
            with db.open_transaction():
                revision = db.fetch_revision_row()
                records, changed_records, templates = _find_reusable_templates(db, previous)
            for record, row in load_templates(db, self.path, changed_records, self.models):
                templates[record.name] = decode_template(record.name, row)
        templates_by_name = {
            record.name: templates[record.name] for record in records if record.name in templates
        }
        ranker = None
        if settings.uses_baseline:
            walks_by_name = {name: self.load_walks(name) for name in templates_by_name}
            ranker = baselines.fit_baseline(settings.method, walks_by_name)
        cascade = Cascade(
            templates_by_name,
            self.models,
            threshold=settings.match_threshold,
            certain_threshold=settings.certain_threshold,
            ranker=ranker,
            previous=previous.cascade if previous else None,
        )
        return FittedCascade(cascade, records, revision)

    def enroll(
        self,
        people: Mapping[str, Sequence[Walk]],
        *,
        strict: bool = True,
        require_sufficient: bool = False,
        origin: BatchOrigin = BatchOrigin.FILES,
        station: str | None = None,
    ) -> list[EnrolmentReport]:
        """Add walks to new or already enrolled people, in one transaction and as one batch for each person.

        Args:
            people: The walks to enrol, by person name.
            strict: If any person's walks are rejected, enrol nobody and raise. If false, enrol the others.
            require_sufficient: Reject a person unless the new samples alone are a sufficient enrolment.
            origin: How the walks were obtained.
            station: The name of the station that measured them, if known.

        Returns:
            A report for each person, in the order of `people`.

        Raises:
            InputError: If `strict` is set and a person is rejected, if two names are equal after
                normalisation, or if the gallery cannot be written.
        """
        fitted = None

        def get_cascade() -> Cascade:
            nonlocal fitted
            fitted = fitted or self.fit_cascade(RecognitionSettings())
            return fitted.cascade

        while True:  # retry if another process changes one of these people concurrently
            with open_database(self.path) as db:
                enrolments = self._prepare_enrolments(db, people, require_sufficient, get_cascade)
            rejected_reports = [pending.report for pending in enrolments if pending.report.rejection_reason]
            if strict and rejected_reports:
                raise InputError(str(rejected_reports[0]))
            changes = [pending for pending in enrolments if pending.sample_rows]
            if not changes:
                break
            with open_transaction(self.path, write=True) as db:
                if save_enrolments(db, changes, origin, station, self.actor):
                    break
        cascade = self.fit_cascade(RecognitionSettings(), fitted).cascade
        return [
            _check_duplicate_enrolment(pending.report, walks, cascade)
            for pending, walks in zip(enrolments, people.values(), strict=True)
        ]

    def _prepare_enrolments(
        self,
        db: Database,
        people: Mapping[str, Sequence[Walk]],
        require_sufficient: bool,
        get_cascade: Callable[[], Cascade],
    ) -> list[PendingEnrolment]:
        with db.open_transaction():
            person_count = db.fetch_scalar("SELECT count(*) FROM people WHERE state != 'logged'")
        enrolments = []
        raw_names: dict[str, str] = {}
        for raw_name, walks in people.items():
            is_gallery_full = person_count >= MAX_PERSON_COUNT
            pending = prepare_enrolment(
                db,
                raw_name,
                walks,
                self.models,
                is_gallery_full=is_gallery_full,
                require_sufficient=require_sufficient,
                get_cascade=get_cascade,
            )
            first_raw_name = raw_names.setdefault(pending.name, raw_name)
            if first_raw_name != raw_name:
                raise InputError(f"{first_raw_name!a} and {raw_name!a} are the same name. Merge their walks.")
            person_count += pending.is_new_person
            enrolments.append(pending)
        return enrolments


def _find_reusable_templates(
    db: Database, previous: FittedCascade | None
) -> tuple[list[PersonRecord], list[PersonRecord], dict[str, BiometricTemplate]]:
    """Return all people, those whose samples differ from `previous`, and the others' templates by name."""
    if previous is None:
        records = db.list_person_records()
        return records, records, {}
    templates = dict(previous.cascade.templates)
    if (changed_records := db.list_changed_records(previous.revision)) is not None:
        for record in changed_records:
            templates.pop(record.name, None)
        return merge_person_records(previous.person_records, changed_records), changed_records, templates
    records = db.list_person_records()
    previous_names = {record.data_key: record.name for record in previous.person_records}
    return (
        records,
        [record for record in records if record.data_key not in previous_names],
        {
            record.name: templates[name]
            for record in records
            if (name := previous_names.get(record.data_key, "")) in templates
        },
    )


def _check_duplicate_enrolment(
    report: EnrolmentReport, walks: Sequence[Walk], cascade: Cascade
) -> EnrolmentReport:
    """Return `report` with `duplicate_of` set if `walks` also match another enrolled person."""
    if report.rejection_reason or not report.person.step_count or report.person.name not in cascade.names:
        return report
    usable_steps = [
        step
        for walk in walks
        for step in walk.footprints
        if step.is_complete and step not in report.excluded_samples
    ]
    probe_steps = usable_steps[:_DUPLICATE_CHECK_STEP_COUNT]
    return replace(report, duplicate_of=cascade.find_duplicate_enrolment(report.person.name, probe_steps))
