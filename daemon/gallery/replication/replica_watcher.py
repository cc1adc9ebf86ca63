"""Synchronises a door's local replica with the PostgreSQL primary, and the cascade with the replica."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from footfall.daemon.definitions.gallery_location import DatabaseUrl
from footfall.daemon.definitions.problems import Problem, ProblemState
from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery.access_list import AccessList
from footfall.daemon.gallery.people import Gallery
from footfall.daemon.gallery.replication.local_replica import LocalReplica, fetch_undelivered_suspensions
from footfall.daemon.gallery.replication.replicator import PersonData, replicate_new_samples, replicate_people
from footfall.daemon.gallery.storage.connection import open_database
from footfall.daemon.gallery.storage.database import Database, DatabaseUnavailableError
from footfall.daemon.gallery.storage.schema import CredentialRow, PersonRecord, PersonState
from footfall.daemon.gallery.template_cache import load_templates
from footfall.daemon.gallery.watcher import GalleryWatcher
from footfall.drivers.errors import InputError
from footfall.processing.access_control.access_rights import AccessRights
from footfall.processing.recognition.types import DenyReason

log = logging.getLogger(__name__)

POLL_INTERVAL_S = 0.25
"""A change must take effect at every door within 2 s. Most of that budget is needed to refit the cascade."""
RETRY_INTERVAL_S = 1.0
_RESPONSE_TIMEOUT_S = 15.0
"""The replica age at which a hung server, which raises no error, is reported. It exceeds the TCP timeouts."""
WRITE_RETRY_INTERVAL_S = 5.0
"""The interval between attempts to update a replica that could not be written."""
_LOCK_TIMEOUT_S = 2.0


class _MemoryCopy(NamedTuple):
    """The primary's people, which replace the replica's while it cannot be written."""

    revision: int
    person_records: list[PersonRecord]
    cards: list[CredentialRow]
    synchronised_s: float
    """The monotonic time of the last contact with the primary."""
    error_message: str


def create_gallery_watcher(
    gallery: Gallery, config: Config, executor: Executor, *, live: bool
) -> GalleryWatcher:
    """Return a watcher for `gallery`, with a replica if it is on PostgreSQL and the station is `live`.

    A replay gets no replica, because it would leave a file behind that `forget` never updates.
    """
    if live and isinstance(gallery.path, DatabaseUrl):
        return ReplicaWatcher(gallery, config, executor)
    return GalleryWatcher(gallery, config.recognition, executor, config.name)


class ReplicaWatcher(GalleryWatcher):
    """Keeps recognising while the primary is unreachable, but admits nobody after `site.offline_s`.

    While the replica cannot be written, as on a full disk, the primary's changes are applied in memory.
    """

    def __init__(self, gallery: Gallery, config: Config, executor: Executor) -> None:
        open_database(gallery.path)  # does not connect, but raises immediately if psycopg is missing
        self._primary_gallery = gallery
        self._models = gallery.models
        self._max_offline_s = config.site.offline_s
        self._needs_samples = config.recognition.uses_baseline
        self._replica = LocalReplica(config)
        self._replication_error = ""
        self._reported_state: ProblemState | None = None
        self._first_attempt_done = threading.Event()
        self._stop_event = threading.Event()
        self._memory_copy: _MemoryCopy | None = None
        self._applied_memory_key: object = None
        self._is_replica_validated = False
        self._needs_full_pass = True
        self._next_write_s = 0.0
        self._thread = threading.Thread(target=self._run_replication_loop, name="site", daemon=True)
        self._thread.start()
        self._first_attempt_done.wait()
        super().__init__(
            Gallery(self._replica.path, gallery.models), config.recognition, executor, config.name
        )

    @property
    def error_message(self) -> str:
        outage = self._describe_outage()
        if not outage:
            return super().error_message
        if self._is_expired():
            return f"{outage} Until then this door admits nobody."
        return f"{outage} This door continues from its last copy, for {self._max_offline_s:g} s at most."

    @property
    def problems(self) -> tuple[Problem, ...]:
        state = self._get_state()
        problems = (Problem("gallery", state, self.error_message),) if state else super().problems
        if memory_copy := self._memory_copy:
            problems += (Problem("gallery copy", ProblemState.FAILING, memory_copy.error_message),)
        return problems

    def poll_changes(self) -> None:
        super().poll_changes()
        state = self._get_state()
        if state == self._reported_state:
            return
        self._reported_state = state
        if state is None:
            log.warning("the gallery %s is reachable again.", self._replica.primary_location)
        else:
            log.warning("%s", self.error_message)

    def find_person(self, name: str) -> AccessRights | None:
        rights = super().find_person(name)
        if rights and not rights.deny_reason and self._is_expired():
            return replace(rights, deny_reason=DenyReason.OFFLINE)
        return rights

    def close(self) -> None:
        self._stop_event.set()
        self._thread.join()

    def _get_state(self) -> ProblemState | None:
        if not self._describe_outage():
            return None
        return ProblemState.EXPIRED if self._is_expired() else ProblemState.OFFLINE

    def _describe_outage(self) -> str:
        """Return why the replica is out of date, or an empty string if it is current."""
        if self._replication_error:
            return self._replication_error
        if self._get_age_s() > min(_RESPONSE_TIMEOUT_S, self._max_offline_s):
            return f"the gallery {self._replica.primary_location} is slow to respond. Check the server."
        return ""

    def _is_expired(self) -> bool:
        return self._get_age_s() > self._max_offline_s

    def _get_age_s(self) -> float:
        memory_copy = self._memory_copy
        return time.monotonic() - memory_copy.synchronised_s if memory_copy else self._replica.get_age_s()

    def _get_template_source(self) -> Gallery:
        return self._primary_gallery if self._memory_copy else self._gallery

    def _get_file_signature(self) -> object:
        memory_copy = self._memory_copy
        return super()._get_file_signature(), memory_copy and memory_copy.revision

    def _read_people(self, lock_timeout_s: float) -> None:
        if not (memory_copy := self._memory_copy):
            self._applied_memory_key = None
            return super()._read_people(lock_timeout_s)
        suspended_ids = set()
        with (
            suppress(InputError, OSError),
            open_database(self._replica.path, lock_timeout_s=lock_timeout_s) as replica,
        ):
            suspended_ids = fetch_undelivered_suspensions(replica)
        if self._applied_memory_key != (memory_key := (memory_copy.revision, suspended_ids)):
            self._applied_memory_key = memory_key
            self._revision = -1  # differs from any revision of the replica
            records = [
                record._replace(state=PersonState.SUSPENDED) if record.id in suspended_ids else record
                for record in memory_copy.person_records
            ]
            self._update_people(AccessList(records, memory_copy.cards, self._station))

    def _invalidate_incomplete_people(self, replica: Database) -> None:
        """Force a new fetch of the people whose rows lack what the current models or method need."""
        condition = "id NOT IN (SELECT person FROM templates WHERE version = ?)"
        if self._needs_samples:
            condition += " OR id NOT IN (SELECT person FROM measured)"
        with replica.open_transaction():
            if not replica.execute_statement(
                f"SELECT 1 FROM people WHERE {condition} LIMIT 1", self._models.version
            ):
                return
        with replica.open_transaction(write=True):
            replica.execute_statement(
                f"UPDATE people SET changed = -1 WHERE {condition}", self._models.version
            )
            replica.advance_revision()

    def _run_replication_loop(self) -> None:
        while not self._stop_event.is_set():
            try:
                with open_database(self._replica.primary_location, write=True) as primary:
                    self._needs_full_pass = True  # the server may have been restored to an earlier state
                    self._poll_primary(primary)
            except InputError as error:
                self._replication_error = str(error)
            except Exception as error:  # the thread must survive any error; the replica then ages
                self._replication_error = f"can't replicate the gallery: {error!r}."
            self._first_attempt_done.set()
            self._stop_event.wait(RETRY_INTERVAL_S)

    def _poll_primary(self, primary: Database) -> None:
        while not self._stop_event.is_set():
            if self._memory_copy and time.monotonic() < self._next_write_s:
                self._update_memory_copy(primary, self._memory_copy.error_message)
            else:
                self._synchronise_people(primary)
            self._replication_error = ""
            self._first_attempt_done.set()
            self._stop_event.wait(POLL_INTERVAL_S)

    def _synchronise_people(self, primary: Database) -> None:
        """Update the replica or, if that fails, the copy in memory."""
        try:
            self._update_replica(primary)
        except DatabaseUnavailableError:
            raise
        except (InputError, OSError) as error:
            message = f"this door's copy of the gallery can't be updated: {error}"
            if not self._memory_copy:
                log.error("%s", message)
            self._next_write_s = time.monotonic() + WRITE_RETRY_INTERVAL_S
            self._update_memory_copy(primary, message)
            self._replica.mark_outdated()
        else:
            self._memory_copy = None

    def _update_replica(self, primary: Database) -> None:
        with open_database(self._replica.path, write=True, lock_timeout_s=_LOCK_TIMEOUT_S) as replica:
            if not self._is_replica_validated:
                self._invalidate_incomplete_people(replica)
                self._is_replica_validated = True
            if fetch_undelivered_suspensions(replica):  # first, or replication would lift them
                self._replica.deliver_log(_LOCK_TIMEOUT_S)
            fetch_data = partial(self._fetch_person_data, primary)
            if self._needs_full_pass or not replicate_new_samples(primary, replica, fetch_data):
                replicate_people(primary, replica, fetch_data)
            self._needs_full_pass = False
        self._replica.mark_synchronised()

    def _update_memory_copy(self, primary: Database, error_message: str) -> None:
        previous = self._memory_copy
        with primary.open_transaction():
            revision = primary.get_revision()
            if previous and previous.revision == revision:
                records, cards = previous.person_records, previous.cards
            else:
                records, cards = primary.list_person_records(), primary.fetch_credential_rows()
        self._memory_copy = _MemoryCopy(revision, records, cards, time.monotonic(), error_message)

    def _fetch_person_data(
        self, primary: Database, records: Sequence[PersonRecord]
    ) -> Iterator[tuple[PersonRecord, PersonData]]:
        """Yield each person's template, with the samples only if a baseline method needs them."""
        location = self._replica.primary_location
        for record, template_row in load_templates(primary, location, records, self._models):
            with primary.open_transaction():
                sample_rows = primary.fetch_sample_rows(record.id) if self._needs_samples else []
            yield record, PersonData(sample_rows, [template_row])
