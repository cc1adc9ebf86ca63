"""Expiry dates, as panels and spreadsheets write them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Literal

from footfall.drivers.errors import InputError

DateOrder = Literal["dmy", "mdy"]

_NO_EXPIRY = ("", "never", "none", "n/a", "na", "null", "-", "no expiry", "unlimited", "permanent")
_MAX_YEAR = 2999
"""A later year is a panel's way of saying never."""
_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TIME = re.compile(r"[ t,]+(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)? ?([ap]m)?$")
_NUMERIC_DATE = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d\d|\d{4})\b")


def infer_date_order(cells: Iterable[str]) -> DateOrder | None:
    """Return the order of day and month that a date in `cells` reveals, unless another contradicts it."""
    orders: set[DateOrder] = set()
    for match in filter(None, map(_NUMERIC_DATE.match, cells)):
        if int(match[3]) > 12:
            orders.add("mdy")
        elif int(match[1]) > 12 or match[2] == ".":
            orders.add("dmy")
    return orders.pop() if len(orders) == 1 else None


def parse_expiry(text: str, order: DateOrder | None = None) -> float | None:
    """Return the Unix time at which access ends, or None for never. A date includes the whole local day."""
    text = " ".join(text.split())
    if text.casefold() in _NO_EXPIRY:
        return None
    moment = _parse_datetime(text, order)
    if moment.year > _MAX_YEAR:
        return None
    if moment.year < 1971:  # a panel may mean never by it, or long ago
        raise InputError("the expiry is before 1971. Leave it empty for never, or give a later date.")
    return (moment if ":" in text else moment + timedelta(days=1)).timestamp()


def _parse_datetime(text: str, order: DateOrder | None) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    text, hour, minute, second = text.casefold(), 0, 0, 0
    if time_match := _TIME.search(text):
        text = text[: time_match.start()]
        hour, minute, second = (int(value or 0) for value in time_match.groups()[:3])
        if time_match[4]:
            hour = hour % 12 + 12 * (time_match[4] == "pm")
    numbers = re.findall(r"\d+", text)
    months = [index + 1 for index, name in enumerate(_MONTH_NAMES) if re.search(rf"(?<![a-z]){name}", text)]
    try:
        if numeric := _NUMERIC_DATE.fullmatch(text):
            day, month, year = map(int, numbers)
            order = order or infer_date_order([text])
            if order is None and day != month:
                raise InputError(
                    "the expiry may have the day or the month first. Write it as 2027-01-31, or give "
                    "--date-order to an import."
                )
            if order == "mdy":
                day, month = month, day
            year += 2000 * (len(numeric[4]) == 2)
        elif len(months) == 1:
            day, year = map(int, reversed(numbers) if numbers and len(numbers[0]) == 4 else numbers)
            month, year = months[0], year + 2000 * (year < 100)
        else:
            year, month, day = map(int, numbers)
        return datetime(year, month, day, hour, minute, second)
    except InputError:
        raise
    except ValueError, OverflowError:
        raise InputError("the expiry is not a date. Write it as 2027-01-31, or as never.") from None
