"""Writes a live station's events to the event log on a background thread, so that slow I/O delays none."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from footfall.daemon.definitions.gallery_location import DatabaseUrl
from footfall.daemon.definitions.messages import LogStatus
from footfall.daemon.definitions.problems import Problem, ProblemState
from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery.entry_ledger import EntryLedger
from footfall.daemon.gallery.event_log import DAY_S, EventLog, LogEntry
from footfall.daemon.gallery.replication.local_replica import LocalReplica
from footfall.drivers.errors import InputError

log = logging.getLogger(__name__)

MAX_PENDING_ENTRIES = 100_000
"""The capacity of the in-memory queue while the database is unwritable: several weeks at a busy door."""
RETRY_INTERVAL_S = 2.0
"""The interval between attempts to write after a failure."""
LOSS_ALARM_S = 3600.0
"""How long the station stays unhealthy after entries were lost."""
_EXPIRY_INTERVAL_S = 60.0
"""The interval between deletions of expired entries. A tenth of `log.max_days` is used if it is shorter."""
_LOCK_TIMEOUT_S = 5.0
_SHUTDOWN_TIMEOUT_S = 15.0
"""The maximum time that `close` waits for the queue to drain, in case the database hangs."""
_MAX_OVERSHOOT_FRACTION = 0.001
"""Counting rows is slow, so the log may exceed `log.max_entries` by this fraction between counts."""
_REASON_KEYS = {"admit": "method", "deny": "reason", "alert": "kind", "verification": "result"}
"""For each of the door's logged events, the field that becomes the entry's `reason`."""


def is_logged_walk_event(event: Mapping[str, Any]) -> bool:
    """Return whether `event` is one of the recogniser's that becomes a log entry."""
    return event["event"] in _REASON_KEYS or (event["event"] == "identity" and event["final"])


class LogWriter:
    """Queues log entries and writes them. With a PostgreSQL gallery they pass through the local replica."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._event_log = EventLog(config.gallery, lock_timeout_s=_LOCK_TIMEOUT_S)
        self._replica = LocalReplica(config) if isinstance(config.gallery, DatabaseUrl) else None
        self._has_undelivered_entries = self._replica is not None
        self._next_expiry_s = 0.0
        self._pending_entries: deque[LogEntry] = deque()
        self._outage_states: dict[str, str] = {}
        """The logged state of each component whose outage has not ended."""
        self._ledger = EntryLedger(config)
        self._counter_lock = threading.Lock()
        self._received_count = 0
        self._lost_count = 0
        self._logged_lost_count = 0
        """The part of `_lost_count` that an entry in the log reports."""
        self._last_loss_s = -math.inf
        self._write_error = ""
        self._entries_since_count = config.log.max_entries  # forces a count after the first write
        self._failure_state = ""
        self._is_closing = False
        self._wake_event = threading.Event()
        self._thread = threading.Thread(target=self._run_write_loop, name="event log", daemon=True)

    @property
    def status(self) -> LogStatus:
        return LogStatus(pending=len(self._pending_entries), lost=self._lost_count)

    @property
    def problems(self) -> tuple[Problem, ...]:
        if self._write_error:
            return (Problem("event log", ProblemState.FAILING, self._write_error),)
        if time.monotonic() - self._last_loss_s < LOSS_ALARM_S:
            detail = f"{self._lost_count} entries never reached the event log. Its outage entries show when."
            return (Problem("event log", ProblemState.LOST, detail),)
        return ()

    def handle_event(self, event: Mapping[str, Any]) -> None:
        """Queue the entries for a live event. The first call starts the thread, so a replay starts none."""
        self._received_count += is_logged_walk_event(event)
        self._queue_entries(self._convert_event(event))

    def record_outage(self, reason: str, unix_s: float) -> None:
        """Queue an entry for an outage that no status shows."""
        self._queue_entries([LogEntry(unix_s, self._config.name, None, reason, kind="outage")])

    def close(self) -> None:
        self._is_closing = True
        self._wake_event.set()
        if self._thread.ident is None:
            return
        self._thread.join(_SHUTDOWN_TIMEOUT_S)
        if self._config.log.max_entries:
            if unwritten_count := self._ledger.get_lost_count() or len(self._pending_entries):
                log.error("%d events are missing from the event log.", unwritten_count)
            self._ledger.finish_run()

    def _queue_entries(self, entries: Iterable[LogEntry]) -> None:
        if self._thread.ident is None:
            if self._config.log.max_entries:
                self._count_lost_entries(self._ledger.start_run())
            self._thread.start()
        if not self._config.log.max_entries:
            return
        for entry in entries:
            if len(self._pending_entries) < MAX_PENDING_ENTRIES:
                self._pending_entries.append(entry)
            else:
                self._count_lost_entries(1)
            self._update_ledger()
            self._wake_event.set()

    def _count_lost_entries(self, count: int) -> None:
        if count:
            self._lost_count += count
            self._last_loss_s = time.monotonic()

    def _update_ledger(self) -> None:
        with self._counter_lock:
            unwritten_count = len(self._pending_entries) + self._lost_count - self._logged_lost_count
            self._ledger.record_progress(self._received_count, unwritten_count)

    def _convert_event(self, event: Mapping[str, Any]) -> Iterator[LogEntry]:
        entry = LogEntry(
            unix_s=datetime.fromisoformat(event["time"]).timestamp() if "time" in event else time.time(),
            station=self._config.name,
            person=event.get("person"),
            reason="",
            direction=event.get("direction"),
            walk=event.get("walk"),
        )
        if event["event"] == "status":
            if event["processes"]:  # the last status, after a stop, has none
                for component, state in self._update_outages(event):
                    yield entry._replace(kind="outage", reason=f"{component} {state}")
        elif event["event"] == "identity" and event["final"]:
            score = event["candidates"][0]["score"] if event["candidates"] else None
            yield entry._replace(
                reason=event["reason"], score=score, steps=event["steps"], cycles=event["cycles"]
            )
        elif is_logged_walk_event(event):
            yield entry._replace(
                kind=event["event"],
                reason=event.get(_REASON_KEYS[event["event"]], ""),
                score=event.get("score"),
            )

    def _update_outages(self, status: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
        """Yield each component whose outage starts, changes or ends in `status`, with its new state."""
        states = {problem["component"]: problem["state"] for problem in status["problems"]}
        for component in sorted(self._outage_states.keys() - states.keys()):
            if status.get(component, {}).get("state", "ok") == "ok":  # a device is unlisted during a restart
                del self._outage_states[component]
                yield component, "ok"
        for component, state in states.items():
            if state not in (ProblemState.STARTING, self._outage_states.get(component)):
                self._outage_states[component] = state
                yield component, state

    def _run_write_loop(self) -> None:
        while True:
            is_last_iteration = self._is_closing
            self._wake_event.clear()
            try:
                self._flush_entries()
                if self._failure_state:
                    log.info("the event log is being written again.")
                self._failure_state = ""
            except Exception as error:  # the thread must survive any error; the entries stay queued
                self._report_failure(error)
            if is_last_iteration:
                return
            self._wake_event.wait(RETRY_INTERVAL_S)

    def _report_failure(self, error: Exception) -> None:
        """Log `error`, unless the failure state is unchanged."""
        is_buffered = self._replica is not None and not self._pending_entries
        failure_state = "is buffered in this door's replica" if is_buffered else "is not being written"
        if self._pending_entries:
            self._write_error = f"the event log is not being written: {error}"
        if failure_state != self._failure_state:
            self._failure_state = failure_state
            is_unexpected = not isinstance(error, InputError | OSError)
            log.error("the event log %s: %s", failure_state, error, exc_info=error if is_unexpected else None)

    def _flush_entries(self) -> None:
        entries = list(self._pending_entries.copy())
        queued_count = len(entries)
        if unlogged_count := self._lost_count - self._logged_lost_count:
            reason = f"{unlogged_count} entries lost"
            entries.append(LogEntry(time.time(), self._config.name, None, reason, kind="outage"))
        if entries:
            self._store_entries(entries)
            for _ in range(queued_count):
                self._pending_entries.popleft()
            self._logged_lost_count += unlogged_count
            self._update_ledger()
            self._write_error = ""
            self._entries_since_count += len(entries)
            self._has_undelivered_entries = True
        if self._replica and self._has_undelivered_entries:
            self._replica.deliver_log(_LOCK_TIMEOUT_S)
            self._has_undelivered_entries = False
        self._expire_entries(has_new_entries=bool(entries))

    def _store_entries(self, entries: list[LogEntry]) -> None:
        """Write `entries` to the replica if there is a usable one, and otherwise to the gallery."""
        if not self._replica:
            return self._event_log.add_entries(*entries)
        preferred_log, fallback_log = (
            EventLog(self._replica.path, lock_timeout_s=_LOCK_TIMEOUT_S),
            self._event_log,
        )
        if math.isinf(self._replica.get_age_s()):  # an outdated replica may lack the person
            preferred_log, fallback_log = fallback_log, preferred_log
        try:
            preferred_log.add_entries(*entries)
        except InputError, OSError:
            fallback_log.add_entries(*entries)

    def _expire_entries(self, *, has_new_entries: bool) -> None:
        """Apply the retention limits when due. The first call also registers this station's `max_days`."""
        limits = self._config.log
        should_count = self._entries_since_count > _MAX_OVERSHOOT_FRACTION * limits.max_entries
        if limits.max_days:
            is_due = time.monotonic() >= self._next_expiry_s
        else:  # only once, to clear a retention period that an earlier run registered
            is_due = bool(limits.max_entries) and not self._next_expiry_s
        if (should_count and has_new_entries) or (is_due and self._event_log.has_storage()):
            self._event_log.expire_entries(
                self._config.name,
                max_days=limits.max_days,
                max_entries=limits.max_entries if should_count else None,
            )
            if should_count:
                self._entries_since_count = 0
            interval_s = min(_EXPIRY_INTERVAL_S, (limits.max_days or 1) * DAY_S / 10)
            self._next_expiry_s = time.monotonic() + interval_s
