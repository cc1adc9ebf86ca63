"""Converts the rows of a card list to cardholders."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import webencodings
from msgspec import UNSET, UnsetType

from footfall.daemon.gallery.card_import import Cardholder, ListedCard
from footfall.daemon.gallery.credentials import AccessChanges
from footfall.daemon.gallery.names import normalise_name
from footfall.daemon.gallery.storage.schema import CardState
from footfall.drivers.card_number import normalise_card_number
from footfall.drivers.errors import InputError
from footfall.ui.services.card_list.dates import DateOrder, infer_date_order, parse_expiry
from footfall.ui.services.card_list.table import Column, TableRow, parse_table

MAX_FILE_BYTES = 32 * 2**20
_BOOLEANS = dict.fromkeys(("yes", "y", "true", "1", "x"), True) | dict.fromkeys(
    ("no", "n", "false", "0"), False
)
_STATES = (
    {word: CardState.VALID if value else CardState.REVOKED for word, value in _BOOLEANS.items()}
    | dict.fromkeys(("", "active", "enabled", "valid", "ok", "issued"), CardState.VALID)
    | dict.fromkeys(("lost", "stolen", "lost/stolen"), CardState.LOST)
    | dict.fromkeys(
        ("inactive", "disabled", "deactivated", "revoked", "blocked", "suspended", "expired", "terminated"),
        CardState.REVOKED,
    )
    | dict.fromkeys(("returned", "damaged", "void", "deleted", "invalid"), CardState.REVOKED)
)
_MISSING_CELLS = ("", "-", "n/a", "na", "none", "null")
_TOTAL_ROW = re.compile(r"(grand )?total( \w+)?:?", re.IGNORECASE)
_BOOLEAN_FIELDS = {
    Column.CONSENT: "has_consent",
    Column.EXEMPT: "is_exempt",
    Column.WATCHLIST: "is_watchlisted",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class CardList:
    cardholders: list[Cardholder]
    skipped_line_numbers: list[int]
    """The lines that have no name or no card."""
    unused_headings: list[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class _Entry:
    """One row with a name."""

    line_number: int
    person_id: str
    changes: dict[str, Any]
    """The fields of `AccessChanges` that the row sets, except the expiry, which is its cards'."""
    cards: list[ListedCard]


def parse_card_list(data: bytes, *, encoding: str = "utf-8", date_order: DateOrder | None = None) -> CardList:
    """Parse a CSV file's content. A byte order mark overrides `encoding`."""
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"the list is larger than {MAX_FILE_BYTES >> 20} MiB. Export fewer columns or rows.")
    try:
        text, _ = webencodings.decode(data, encoding, errors="strict")
    except UnicodeError, LookupError:
        raise InputError(
            f'the list is not text in {encoding}. Save it as "CSV UTF-8", or give its --encoding, such as '
            "windows-1252."
        ) from None
    table = parse_table(text)
    date_order = date_order or infer_date_order(row.get_cell(Column.EXPIRES) for row in table.rows)
    entries_by_name: dict[str, list[_Entry]] = defaultdict(list)
    skipped_line_numbers = []
    for row in table.rows:
        try:
            name = _parse_name(row)
            if entry := name and _parse_entry(row, date_order):
                entries_by_name[name].append(entry)
            if not (entry and entry.cards):
                skipped_line_numbers.append(row.line_number)
        except InputError as error:
            raise InputError(f"line {row.line_number}: {error}") from None
    cardholders = [
        holder for name, entries in entries_by_name.items() for holder in _split_namesakes(name, entries)
    ]
    if not any(holder.cards for holder in cardholders):
        raise InputError("no line has both a name and a card number. Check the list.")
    _check_unique_cards(cardholders)
    return CardList(
        cardholders=cardholders,
        skipped_line_numbers=skipped_line_numbers,
        unused_headings=table.unused_headings,
    )


def _parse_name(row: TableRow) -> str:
    """Return the name, or an empty string for an unassigned card or a row of totals."""
    columns = (Column.FIRST_NAME, Column.MIDDLE_NAME, Column.NAME, Column.LAST_NAME)
    name = " ".join(" ".join(map(row.get_cell, columns)).split())
    return "" if not name or _TOTAL_ROW.fullmatch(name) else normalise_name(name)


def _parse_entry(row: TableRow, date_order: DateOrder | None) -> _Entry:
    changes: dict[str, Any] = {}
    for column, field_name in _BOOLEAN_FIELDS.items():
        if (word := row.get_cell(column).casefold()) not in _MISSING_CELLS:
            if word not in _BOOLEANS:
                raise InputError(f'"{column}" is neither yes nor no. Correct it, or leave it empty.')
            changes[field_name] = _BOOLEANS[word]
    if doors_text := row.get_cell(Column.DOORS):
        changes["doors"] = parse_doors(re.split(r"[,;|\n]", doors_text))
    states = {
        _STATES.get(unicodedata.normalize("NFKC", cell).casefold())
        for cell in row.cells.get(Column.STATUS, ())
    }
    if None in states:
        raise InputError('"status" is not understood. Write it as active, inactive or lost.')
    state = next((state for state in (CardState.LOST, CardState.REVOKED) if state in states), CardState.VALID)
    expires_s = (
        parse_expiry(row.get_cell(Column.EXPIRES), date_order) if Column.EXPIRES in row.cells else UNSET
    )
    cards = [
        ListedCard(line_number=row.line_number, number=number, state=state, expires_s=expires_s)
        for number in _iter_card_numbers(row)
    ]
    return _Entry(
        line_number=row.line_number, person_id=row.get_cell(Column.PERSON_ID), changes=changes, cards=cards
    )


def parse_doors(names: Sequence[str]) -> tuple[str, ...] | None:
    """Return the distinct station names, or None if `names` say "all"."""
    doors = tuple(sorted(set(filter(None, map(str.strip, names)))))
    keys = {door.casefold() for door in doors}
    return None if keys & {"all", "all doors", "*"} else () if keys == {"none"} else doors


def _iter_card_numbers(row: TableRow) -> Iterator[str]:
    cells = row.cells[Column.CARD]
    facility_codes = row.cells.get(Column.FACILITY_CODE, [""]) * len(cells)
    for cell, facility_code in zip(cells, facility_codes, strict=False):
        facility_code = _strip_spreadsheet_format(facility_code)
        for number in filter(None, map(_strip_spreadsheet_format, re.split(r"[;|\n]", cell))):
            if re.fullmatch(r"\d[.,]\d*e\+?\d+", number, re.IGNORECASE):
                raise InputError(
                    "a spreadsheet has rounded the card number. Use the panel's own file, or import it into "
                    "the spreadsheet with that column as text."
                )
            if normalise_card_number(number) != "0":  # a panel's value for no card
                has_code = facility_code and ":" not in normalise_card_number(number)
                yield normalise_card_number(f"{facility_code}:{number}" if has_code else number)


def _strip_spreadsheet_format(cell: str) -> str:
    """Remove what a spreadsheet adds to an integer: the marks of a text cell, or zero decimals."""
    cell = re.sub(r"""^[='"]+|"$|[.,]00?$""", "", unicodedata.normalize("NFKC", cell).strip())
    return "" if cell.casefold() in _MISSING_CELLS else cell


def _split_namesakes(name: str, entries: Sequence[_Entry]) -> list[Cardholder]:
    """Rows with one name are one person, unless they have different person IDs."""
    entries_by_id = defaultdict(list)
    for entry in entries:
        entries_by_id[entry.person_id].append(entry)
    if len(entries_by_id) == 1:
        return [_build_cardholder(name, entries)]
    return [
        _build_cardholder(normalise_name(f"{name} ({person_id})") if person_id else name, group)
        for person_id, group in entries_by_id.items()
    ]


def _build_cardholder(name: str, entries: Sequence[_Entry]) -> Cardholder:
    valid_entries = [entry for entry in entries if any(card.state == CardState.VALID for card in entry.cards)]
    changes: dict[str, Any] = {}
    for entry in valid_entries or entries:
        for field_name, value in entry.changes.items():
            if changes.setdefault(field_name, value) != value:
                raise InputError(
                    f"line {entry.line_number} contradicts an earlier line of {name} on consent, doors or "
                    "flags. Make them agree, or give two people different names."
                )
    cards = [card for entry in entries for card in entry.cards]
    expires_s = _find_latest_expiry([card.expires_s for entry in valid_entries for card in entry.cards])
    if expires_s is not UNSET:
        cards = [replace(card, expires_s=None) if card.expires_s == expires_s else card for card in cards]
    return Cardholder(name=name, changes=AccessChanges(**changes, expires_s=expires_s), cards=cards)


def _find_latest_expiry(expiries_s: Sequence[float | UnsetType | None]) -> float | UnsetType | None:
    if None in expiries_s:
        return None
    return max((time_s for time_s in expiries_s if isinstance(time_s, float)), default=UNSET)


def _check_unique_cards(cardholders: Sequence[Cardholder]) -> None:
    first_cards: dict[str, tuple[str, ListedCard]] = {}
    for holder in cardholders:
        for card in holder.cards:
            if card.state == CardState.VALID:
                name, first = first_cards.setdefault(card.number, (holder.name, card))
                if name != holder.name:
                    raise InputError(
                        f"lines {first.line_number} and {card.line_number} give one card to {name} and to "
                        f"{holder.name}. Remove one."
                    )
