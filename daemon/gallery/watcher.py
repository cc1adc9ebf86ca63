"""Refits the cascade in the background when the gallery changes, so that no decision waits for a fit."""

import logging
import time
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from footfall.daemon.definitions.problems import Problem, ProblemState
from footfall.daemon.gallery.access_list import AccessList
from footfall.daemon.gallery.people import FittedCascade, Gallery
from footfall.daemon.gallery.storage.connection import open_transaction
from footfall.daemon.gallery.storage.database import LOCK_TIMEOUT_S
from footfall.daemon.gallery.storage.schema import PersonRecord
from footfall.daemon.gallery.storage.sqlite_backend import DatabaseBusyError
from footfall.drivers.errors import InputError
from footfall.processing.access_control.access_rights import AccessRights
from footfall.processing.recognition.cascade import Cascade
from footfall.processing.recognition.settings import RecognitionSettings
from footfall.processing.recognition.types import Candidate, Decision, DecisionReason, DenyReason

log = logging.getLogger(__name__)

_POLL_INTERVAL_S = 1.0
_IDLE_POLL_INTERVAL_S = 15.0
_MTIME_RESOLUTION_S = 3.0
"""A new mtime reveals a change immediately, but a second change within this time may leave it unchanged.

The revision is therefore also polled: every `_POLL_INTERVAL_S` for this long after a change, and every
`_IDLE_POLL_INTERVAL_S` afterwards.
"""
_RETRY_INTERVAL_S = 5.0
_DECISION_LOCK_TIMEOUT_S = 0.1
"""The maximum time that a decision waits for a concurrent commit: a few writes to a slow disk."""


class GalleryWatcher:
    """Holds the fitted cascade, and reconciles its decisions with the gallery's current people."""

    def __init__(
        self, gallery: Gallery, settings: RecognitionSettings, executor: Executor, station: str = ""
    ) -> None:
        self._gallery = gallery
        self._station = station
        self._settings = settings
        self._executor = executor
        self._fitted = self._fit_cascade(None)
        self._error_message = ""
        self._pending_fit: Future[FittedCascade] | None = None
        self._revision: int | None = None
        self._file_signature: object = None
        self._next_poll_s = 0.0
        self._next_retry_s = 0.0
        self._last_change_s = 0.0
        self._update_people(AccessList(self._fitted.person_records, [], station))
        self._refresh_people(LOCK_TIMEOUT_S)

    @property
    def cascade(self) -> Cascade:
        return self._fitted.cascade

    @property
    def person_count(self) -> int:
        return len(self._fitted.person_records)

    @property
    def error_message(self) -> str:
        """The cause and remedy while the gallery is unusable, and otherwise empty."""
        return self._error_message

    @property
    def problems(self) -> tuple[Problem, ...]:
        return (Problem("gallery", ProblemState.FAILING, self.error_message),) if self.error_message else ()

    def poll_changes(self) -> None:
        """Install a finished fit, and start a new one if the cascade is stale. This does not block."""
        if self._pending_fit and self._pending_fit.done():
            finished_fit = self._pending_fit
            self._pending_fit = None
            try:
                self._fitted = finished_fit.result()
                self._update_people(self._access_list)
                self._next_poll_s = 0.0
                if self._revision:
                    self._set_error("")
            except (InputError, OSError) as error:
                self._next_retry_s = time.monotonic() + _RETRY_INTERVAL_S
                self._set_error(str(error))
        self._refresh_people(lock_timeout_s=0)
        if self._is_stale and not self._pending_fit and time.monotonic() >= self._next_retry_s:
            self._pending_fit = self._executor.submit(self._fit_cascade, self._fitted)

    def get_deny_reason(self, name: str) -> DenyReason | None:
        """Return why the person whom the cascade calls `name` may not enter now, or None."""
        rights = self.find_person(name)
        return rights.deny_reason if rights else DenyReason.FORGOTTEN

    def find_person(self, name: str) -> AccessRights | None:
        """Return the current rights of the person whom the cascade calls `name`, or None if erased."""
        self._refresh_people(_DECISION_LOCK_TIMEOUT_S)
        current_name = self._current_names.get(name)
        return self._access_list.find_person(current_name, time.time()) if current_name else None

    def filter_decision(self, decision: Decision) -> Decision:
        """Return `decision` with the deletions and renames applied that the cascade does not reflect yet."""
        self._refresh_people(_DECISION_LOCK_TIMEOUT_S)
        if decision.person is not None:
            person = self._current_names.get(decision.person)
            reason = decision.reason if person else DecisionReason.NO_LONGER_ENROLLED
            decision = replace(decision, person=person, reason=reason)
        return replace(
            decision,
            candidates=self._filter_candidates(decision.candidates),
            foot_candidates=self._filter_candidates(decision.foot_candidates),
        )

    def _filter_candidates(self, candidates: tuple[Candidate, ...]) -> tuple[Candidate, ...]:
        return tuple(
            replace(candidate, person=self._current_names[candidate.person])
            for candidate in candidates
            if candidate.person in self._current_names
        )

    def _get_template_source(self) -> Gallery:
        return self._gallery

    def _fit_cascade(self, previous: FittedCascade | None) -> FittedCascade:
        fitted = self._get_template_source().fit_cascade(self._settings, previous)
        fitted.cascade.warm_up()
        return fitted

    def _refresh_people(self, lock_timeout_s: float) -> None:
        """Reread the people if the file has changed or a poll is due. On failure the cached state stays."""
        file_signature = self._get_file_signature()
        if file_signature == self._file_signature and time.monotonic() < self._next_poll_s:
            return
        try:
            self._read_people(lock_timeout_s)
        except DatabaseBusyError:
            return
        except (InputError, OSError) as error:
            self._revision = None
            self._next_retry_s = time.monotonic() + _RETRY_INTERVAL_S
            self._set_error(str(error))
        now_s = time.monotonic()
        if file_signature != self._file_signature or not file_signature or self._error_message:
            self._last_change_s = now_s
        is_idle = now_s > self._last_change_s + _MTIME_RESOLUTION_S
        self._file_signature = file_signature
        self._next_poll_s = now_s + (_IDLE_POLL_INTERVAL_S if is_idle else _POLL_INTERVAL_S)

    def _get_file_signature(self) -> object:
        """Return the gallery file's inode, size and mtime, or None if there is no file."""
        with suppress(OSError):
            if isinstance(self._gallery.path, Path):
                stat = self._gallery.path.stat()
                return stat.st_ino, stat.st_size, stat.st_mtime_ns
        return None

    def _read_people(self, lock_timeout_s: float) -> None:
        path = self._gallery.path
        with open_transaction(path, lock_timeout_s=lock_timeout_s) as db:
            revision = db.get_revision()
            if revision == self._revision:
                return
            was_deleted = bool(self._access_list.person_records) and not revision
            self._update_people(AccessList.from_database(db, self._station, self._access_list))
            self._revision = revision
            if was_deleted:
                self._set_error(f"the gallery {path} was deleted or emptied. Restore a backup.")
            elif revision:
                self._set_error("")

    def _update_people(self, access_list: AccessList) -> None:
        """Install `access_list`, and map the cascade's names to its current ones."""
        records = access_list.person_records
        names_by_uid = {record.uid: record.name for record in records}
        self._access_list = access_list
        self._current_names = {
            record.name: names_by_uid[record.uid]
            for record in self._fitted.person_records
            if record.uid in names_by_uid
        }
        self._is_stale = _get_fit_key(records) != _get_fit_key(self._fitted.person_records)

    def _set_error(self, message: str) -> None:
        if message and message != self._error_message:
            log.error("%s", message)
        self._error_message = message


def _get_fit_key(records: Sequence[PersonRecord]) -> list[tuple[str, str, int]]:
    """Return the fields of `records` on which a fitted cascade depends."""
    return [(record.uid, record.name, record.data_revision) for record in records]
