"""The covariates that are not measured from the steps: those of a study's table, and the recorded masses."""

import csv
import io
import itertools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean

import webencodings

from footfall.drivers.errors import InputError
from footfall.drivers.readers.format_detection import translate_file_errors
from footfall.drivers.readers.parsing.text_tables import parse_decimal
from footfall.ui.compare.design import CONDITION_LABELS, WalksByPerson, format_name_list
from footfall.ui.services.visit_files import group_walks_by_visit

MAX_TABLE_BYTES = 2**22
PERSON_HEADINGS = ("person", "subject", "participant", "id", "name")
GROUP_HEADINGS = ("group", "condition")
"""Of each, the first that the table has is used."""
_DELIMITERS = ",;\t|"
_MAX_TITLE_ROW_COUNT = 50
_GROUPED_NUMBER = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_MISSING_CELLS = ("", "-", ".", "na", "n/a", "nan", "null", "none", "#n/a")

ValuesByUnit = dict[tuple[int, str], float | None]
"""One covariate's values, by the index of the condition and the name of the person."""


def read_covariate_table(
    path: Path,
    names: Sequence[str],
    groups: Sequence[WalksByPerson],
    group_names: Sequence[str],
    paired: bool,
) -> dict[str, ValuesByUnit]:
    """Return each of the covariates `names` that the CSV file has a column for, for everyone in `groups`.

    A row with no group applies to that person in every condition. A missing value is None.
    """
    headings, rows = _read_rows(path)
    if not (names := [name for name in names if _normalise_key(name) in headings]):
        raise InputError(f"{path}: no --covariate names one of its columns: {', '.join(headings)}. Give one.")
    person_heading = next(heading for heading in PERSON_HEADINGS if heading in headings)
    group_heading = next((heading for heading in GROUP_HEADINGS if heading in headings), None)
    units = [(index, person) for index, group in enumerate(groups) for person in group]
    # A directory's name overrides a letter, and is ambiguous if two directories have it.
    group_keys = list(map(_normalise_key, group_names))
    indices = {label.casefold(): index for index, label in enumerate(CONDITION_LABELS[: len(groups)])}
    indices |= {key: index for index, key in enumerate(group_keys) if group_keys.count(key) == 1}
    values: dict[str, ValuesByUnit] = {name: dict.fromkeys(units) for name in names}
    # One number such as 1,25 shows that 1,234 is no thousand, and that 1.234 may be.
    has_decimal_comma = any(
        re.fullmatch(r"-?\d+,\d+", cell) and not _GROUPED_NUMBER.fullmatch(cell)
        for cells in rows.values()
        for cell in cells.values()
    )
    for line_number, cells in rows.items():
        location = f"{path}, line {line_number}"
        person_key = _normalise_key(cells[person_heading])
        matches = [(index, person) for index, person in units if _normalise_key(person) == person_key]
        if group_heading and (group_key := _normalise_key(cells[group_heading])):
            matches = [(index, person) for index, person in matches if index == indices.get(group_key)]
        if len(matches) > 1 and (not paired or max(Counter(index for index, _ in matches).values()) > 1):
            raise InputError(
                f"{location}: {cells[person_heading]!r} may be several people. "
                'Add a column "group", or rename their directories.'
            )
        for name, unit in itertools.product(names, matches):
            value = _parse_value(cells[_normalise_key(name)], f"{location}, {name}", has_decimal_comma)
            if value is not None:
                if values[name][unit] not in (None, value):
                    raise InputError(f"{location}: {unit[1]} has a second {name}. Keep one of the rows.")
                values[name][unit] = value
    for name, index in itertools.product(names, range(len(groups))):
        if all(values[name][index, person] is None for person in groups[index]):
            raise InputError(
                f"{path}: no row has the {name} of a person in {group_names[index]} "
                f"({format_name_list(groups[index])}). Use the directories' names for people and groups."
            )
    return values


def read_recorded_masses(groups: Sequence[WalksByPerson], paired: bool) -> ValuesByUnit:
    """Return the masses in the clinic's visits. If `paired`, another condition's replaces a missing one."""
    masses_kg = {
        (index, person): [mass for visit in group_walks_by_visit(walks) if (mass := visit.details.mass_kg)]
        for index, group in enumerate(groups)
        for person, walks in group.items()
    }

    def list_other_masses(person: str) -> list[float]:
        return [mass for index in range(len(groups)) for mass in masses_kg.get((index, person), ())]

    return {
        (index, person): fmean(masses)
        for (index, person), condition_masses in masses_kg.items()
        if (masses := condition_masses or (paired and list_other_masses(person)))
    }


def _read_rows(path: Path) -> tuple[list[str], dict[int, Mapping[str, str]]]:
    """Return the normalised headings, and the cells of each later row by its line number."""
    with translate_file_errors(path), path.open("rb") as file:
        data = file.read(MAX_TABLE_BYTES + 1)
    if len(data) > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over {MAX_TABLE_BYTES // 2**20} MB. Give a row for each person.")
    text, _ = webencodings.decode(data, "utf-8", errors="replace")
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            for header in itertools.islice(reader, _MAX_TITLE_ROW_COUNT):
                keys = list(map(_normalise_key, header))
                headings = list(filter(None, keys))
                if len(headings) > 1 and any(heading in headings for heading in PERSON_HEADINGS):
                    if len(set(headings)) < len(headings):
                        raise InputError(f"{path}: two columns have one heading. Rename or remove one.")
                    rows = ((reader.line_num, cells) for cells in reader if cells != header)
                    return headings, dict(_label_cells(path, keys, rows))
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}. Save the table as CSV.") from None
    raise InputError(
        f'{path}: no line has the heading "person" beside a covariate. Save the table as CSV, with it.'
    )


def _label_cells(
    path: Path, keys: Sequence[str], rows: Iterator[tuple[int, list[str]]]
) -> Iterator[tuple[int, Mapping[str, str]]]:
    column_count = max(index for index, key in enumerate(keys, 1) if key)
    for line_number, cells in rows:
        if any(map(str.strip, cells[column_count:])):
            raise InputError(
                f"{path}, line {line_number}: it has more cells than there are headings. "
                "Put quotes around a number with a decimal comma."
            )
        yield line_number, dict(itertools.zip_longest(keys, map(str.strip, cells), fillvalue=""))


def _normalise_key(text: str) -> str:
    """Ignore letter case, spaces and punctuation, and the leading zeros that a spreadsheet removes."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold())
    return "_".join(words).lstrip("0") or "0" * bool(words)


def _parse_value(cell: str, location: str, has_decimal_comma: bool) -> float | None:
    if cell.casefold() in _MISSING_CELLS:
        return None
    if _GROUPED_NUMBER.fullmatch(cell) and ("." if has_decimal_comma else ",") in cell:
        raise InputError(f"{location}: {cell} is ambiguous. Use decimal points, and no thousands separators.")
    try:
        if math.isfinite(value := parse_decimal(cell.replace("\N{MINUS SIGN}", "-"))):
            return value
    except ValueError:
        pass
    raise InputError(f"{location}: {cell!r} is not a number. Omit any unit, and code a category as 0 or 1.")
