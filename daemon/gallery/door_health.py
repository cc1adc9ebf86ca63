"""The table `station_health`, through which each door of a site tells the others' consoles how it is."""

import math
import threading
import time
from contextlib import suppress
from typing import NamedTuple

import msgspec

from footfall.daemon.definitions.gallery_location import GalleryLocation
from footfall.daemon.definitions.problems import Problem, ProblemState
from footfall.daemon.gallery.storage.connection import open_transaction
from footfall.drivers.errors import InputError

REPORT_INTERVAL_S = 15.0
"""A station reports this often, and also whenever its problems change."""
MAX_REPORT_AGE_S = 4 * REPORT_INTERVAL_S
RETIRED_AFTER_S = 7 * 86_400
"""A door that has not reported for this long is no longer listed."""
NO_REPORT = Problem(
    "station",
    ProblemState.OFFLINE,
    "it is not reporting. Check that its computer is on and connected, and that `footfall daemon` runs.",
)
_LOCK_TIMEOUT_S = 5.0


class DoorHealth(NamedTuple):
    station: str
    unix_s: float
    """The time of the report."""
    problems: list[Problem]


class HealthReporter:
    """Writes the reports from its own thread. A report that fails is dropped, since the next replaces it."""

    def __init__(self, location: GalleryLocation, station: str) -> None:
        self._location = location
        self._station = station
        self._problems: list[Problem] | None = None
        self._due_s = -math.inf
        self._thread: threading.Thread | None = None

    def report_problems(self, problems: list[Problem]) -> None:
        """Start a report if one is due and the last has finished. Never blocks."""
        is_due = problems != self._problems or time.monotonic() >= self._due_s
        if is_due and not (self._thread and self._thread.is_alive()):
            self._problems, self._due_s = problems, time.monotonic() + REPORT_INTERVAL_S
            self._thread = threading.Thread(target=self._write_report, args=(problems,), daemon=True)
            self._thread.start()

    def _write_report(self, problems: list[Problem]) -> None:
        statement = """INSERT INTO station_health VALUES (?, ?, ?)
            ON CONFLICT (name) DO UPDATE SET unix_s = excluded.unix_s, problems = excluded.problems"""
        with (
            suppress(InputError),
            open_transaction(self._location, write=True, lock_timeout_s=_LOCK_TIMEOUT_S) as db,
        ):
            db.execute_statement(
                statement, self._station, time.time(), msgspec.json.encode(problems).decode()
            )


def fetch_door_health(location: GalleryLocation) -> list[DoorHealth]:
    """Return each door's latest report. One that is overdue has the problem `NO_REPORT` instead."""
    now_s = time.time()
    with open_transaction(location) as db:
        rows = db.execute_statement("SELECT * FROM station_health WHERE unix_s > ?", now_s - RETIRED_AFTER_S)
    return [
        DoorHealth(
            station,
            unix_s,
            [NO_REPORT]
            if now_s - unix_s > MAX_REPORT_AGE_S
            else msgspec.json.decode(text, type=list[Problem]),
        )
        for station, unix_s, text in rows
    ]
