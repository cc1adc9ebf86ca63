"""Finds the header of a card list, and the meaning of each column."""

import csv
import io
import itertools
import re
from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum

from footfall.drivers.errors import InputError

_DELIMITERS = ",;\t|"
_MAX_TITLE_ROW_COUNT = 50


class Column(StrEnum):
    NAME = "name"
    FIRST_NAME = "first name"
    MIDDLE_NAME = "middle name"
    LAST_NAME = "last name"
    PERSON_ID = "person ID"
    CARD = "card number"
    FACILITY_CODE = "facility code"
    STATUS = "status"
    EXPIRES = "expires"
    DOORS = "doors"
    CONSENT = "consent"
    EXEMPT = "exempt"
    WATCHLIST = "watchlist"


_CARD = "(card|credential|badge|token|fob)"
_PERSON = "(person|user|employee|staff|personnel|cardholder|holder)"
_HEADING_PATTERNS = {
    Column.NAME: (f"(full|display|{_PERSON})?name", _PERSON),
    Column.FIRST_NAME: ("(first|given|fore)names?|first",),
    Column.MIDDLE_NAME: ("middle(name|initial)?",),
    Column.LAST_NAME: ("(last|family|sur)name|last",),
    Column.PERSON_ID: (f"{_PERSON}(id|number|num|no|nr)", "id"),
    Column.CARD: (
        rf"({_CARD}|encoded|encodedcard)\d*(numbers?|num|no|nr)\d*",
        rf"{_CARD}\d+|{_CARD}s?",
        f"{_CARD}(id|code)",
        "number",
    ),
    Column.FACILITY_CODE: (rf"({_CARD}\d*)?((facility|site)code|fc)\d*", "facility"),
    Column.STATUS: (f"({_CARD}|{_PERSON})?(status|state|active|enabled)",),
    Column.EXPIRES: (
        f"({_CARD}|{_PERSON})?(expir(es|y|e|ation)|valid(until|to|thru|through)|deactivat(e|es|ion))"
        "(date|on|at)?(time)?|enddate",
    ),
    Column.DOORS: ("doors?|stations?",),
    Column.CONSENT: ("(learning|biometric)?consent(s|ed|given)?",),
    Column.EXEMPT: ("exempt",),
    Column.WATCHLIST: ("watchlist|alert",),
}
"""Patterns of the headings without case, spaces and punctuation. The first pattern that matches is used."""
_REPEATABLE_COLUMNS = (Column.CARD, Column.FACILITY_CODE, Column.STATUS)


@dataclass(frozen=True, slots=True)
class TableRow:
    line_number: int
    cells: dict[Column, list[str]]
    """The cells of each column that the file has. There are several if the column is repeated."""

    def get_cell(self, column: Column) -> str:
        return self.cells.get(column, [""])[0]


@dataclass(frozen=True, slots=True)
class CardTable:
    rows: list[TableRow]
    unused_headings: list[str]


def parse_table(text: str) -> CardTable:
    """Return the rows under the first line that has headings for a name and a card number."""
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            for headings in itertools.islice(reader, _MAX_TITLE_ROW_COUNT):
                if indices := _match_headings(headings):
                    rows = [
                        _build_row(reader.line_num, cells, headings, indices)
                        for cells in reader
                        if cells != headings and any(map(str.strip, cells))
                    ]
                    used_indices = set(itertools.chain(*indices.values()))
                    unused = [
                        name.strip() for index, name in enumerate(headings) if index not in used_indices
                    ]
                    return CardTable(rows, list(filter(None, unused)))
        except csv.Error as error:
            raise InputError(f"line {reader.line_num} is not CSV ({error}). Export the list again.") from None
    raise InputError(
        'no line has the headings "name" (or "first name" and "last name") and "card number". '
        "Save the list as CSV, with those headings."
    )


def _match_headings(headings: list[str]) -> dict[Column, list[int]] | None:
    keys = [re.sub(r"\(.*?\)|[\W_]", "", heading.casefold().replace("#", "no")) for heading in headings]
    indices: dict[Column, list[int]] = defaultdict(list)
    for column, patterns in _HEADING_PATTERNS.items():
        for pattern in patterns:
            if matches := [index for index, key in enumerate(keys) if re.fullmatch(pattern, key)]:
                indices[column] = matches
                break
    if Column.FIRST_NAME in indices and Column.LAST_NAME in indices:
        indices.pop(Column.NAME, None)  # it may be a login name
    if Column.CARD not in indices or not indices.keys() & {Column.NAME, Column.LAST_NAME}:
        return None
    for column, matches in indices.items():
        if len(matches) > 1 and column not in _REPEATABLE_COLUMNS:
            names = " and ".join(f'"{headings[index].strip()}"' for index in matches)
            raise InputError(f'the columns {names} could each be "{column}". Remove or rename all but one.')
    if len(indices.get(Column.FACILITY_CODE, ())) not in (0, 1, len(indices[Column.CARD])):
        raise InputError("the facility codes don't pair with the card numbers. Give one, or one for each.")
    return dict(indices)


def _build_row(
    line_number: int, cells: list[str], headings: list[str], indices: dict[Column, list[int]]
) -> TableRow:
    if any(map(str.strip, cells[len(headings) :])):
        raise InputError(
            f"line {line_number} has more cells than there are headings. Put quotes around a cell that "
            "contains the separator."
        )
    cells = [cell.strip() for cell in cells] + [""] * (len(headings) - len(cells))
    return TableRow(
        line_number, {column: [cells[index] for index in matches] for column, matches in indices.items()}
    )
