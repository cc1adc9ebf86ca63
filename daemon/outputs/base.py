"""Code shared by the outputs: event expiry and error reporting."""

import logging
import time
from datetime import datetime
from typing import Any

from footfall.daemon import topics
from footfall.daemon.definitions.messages import MAX_ALERT_AGE_S
from footfall.daemon.workers.base import Worker

MAX_ADMIT_AGE_S = 2.0
"""An admit is dropped once its step is this old, because a door must not open late."""
MAX_EVENT_AGE_S = 60.0
"""Applies to all other kinds of event."""

OutgoingEvent = dict[str, Any]
log = logging.getLogger(__name__)


class OutputWorker(Worker):
    _error_message = ""

    def get_heartbeat_fields(self) -> dict[str, Any]:
        return {"detail": self._error_message}

    def count_dropped_event(self) -> None:
        """Count an undeliverable event as `lost` in the status."""
        self.subscriber.lost_counts[topics.EVENT.name] += 1

    def report_error(self, error_message: str) -> None:
        """Show `error_message` in the status, and log it once. An empty string clears the error."""
        if error_message != self._error_message:
            log.warning("%s", error_message or f"the {self.launch.process_name} output has recovered.")
        self._error_message = error_message


def get_event_age_s(event: OutgoingEvent) -> float:
    return abs(time.time() - datetime.fromisoformat(event["time"]).timestamp())


def compute_deadline_s(event: OutgoingEvent) -> float:
    """Return the time at which `event` expires, on the monotonic clock."""
    max_age_s = {"admit": MAX_ADMIT_AGE_S, "alert": MAX_ALERT_AGE_S}.get(event["event"], MAX_EVENT_AGE_S)
    return time.monotonic() + max_age_s - get_event_age_s(event)
