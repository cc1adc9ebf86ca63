"""The recent alerts, for an output that restarts. They expire, because one may name a forgotten person."""

from collections import deque

from footfall.daemon.definitions.messages import MAX_ALERT_AGE_S, MAX_RETAINED_ALERTS
from footfall.processing.events import Event


class RetainedAlerts:
    def __init__(self) -> None:
        self._entries: deque[tuple[float, Event]] = deque(maxlen=MAX_RETAINED_ALERTS)

    def add_alert(self, alert: Event, now_s: float) -> None:
        self._entries.append((now_s, alert))

    def list_alerts(self, now_s: float) -> list[Event]:
        """Return the alerts that an output may still deliver, oldest first, and discard the others."""
        while self._entries and now_s - self._entries[0][0] > MAX_ALERT_AGE_S:
            self._entries.popleft()
        return [alert for _, alert in self._entries]
