"""The columns and the date filters of the event log, for `footfall log` and the web console."""

from datetime import datetime

from footfall.drivers.errors import InputError

DECISION_COLUMNS = ("time", "station", "person", "reason", "score", "steps", "cycles", "direction", "walk")
ALL_COLUMNS = ("time", "event", *DECISION_COLUMNS[1:], "actor")


def parse_time(text: str) -> float:
    """Return the Unix time of a date or time in ISO 8601 format, which is local unless it has an offset."""
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError, OverflowError:
        raise InputError("give a date as 2027-01-31 or '2027-01-31 14:30'.") from None
