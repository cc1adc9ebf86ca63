"""`footfall evaluate reliability`: the ICC and the minimal detectable change of each measure."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from footfall.drivers.errors import InputError
from footfall.drivers.frames import SIDES
from footfall.drivers.readers import Hints
from footfall.processing.measures import MEASURES
from footfall.processing.statistics.reference import ReferenceGroup
from footfall.processing.statistics.reliability import MIN_PERSON_COUNT
from footfall.ui.cli.common.input_options import add_file_options
from footfall.ui.cli.common.measure_options import (
    contact_threshold_option,
    force_threshold_option,
    measure_option,
)
from footfall.ui.cli.common.output import (
    check_single_format,
    csv_option,
    json_option,
    print_records,
    print_table,
)
from footfall.ui.clinic.records import Condition
from footfall.ui.services.batch import BatchRunner
from footfall.ui.services.reference_group import ReferenceReader
from footfall.ui.services.walk_selection import WalkSelection


@click.command()
@click.argument("directory", metavar="DIR", type=Path)
@measure_option(
    "A measure to list, by its column name in `steps --csv`. Repeat it for more. By default, all."
)
@click.option(
    "--condition",
    type=click.Choice(Condition, case_sensitive=False),
    help="The visits to take from a store of `footfall clinic`. By default, the barefoot ones.",
)
@contact_threshold_option
@force_threshold_option
@csv_option
@json_option
@add_file_options
def command(
    directory: Path,
    measure_names: tuple[str, ...],
    condition: Condition | None,
    contact_threshold_kpa: float,
    force_threshold_n: float,
    as_csv: bool,
    as_json: bool,
    hints: Hints,
    batch: BatchRunner,
) -> None:
    """Give each measure's test-retest reliability: ICC(2,1) with its 95% interval, the SEM and the MDC.

    DIR has a directory for each person, and in it one for each visit, with the date (YYYY-MM-DD) in its name.
    If people have only one visit, its first half is compared with its second, which gives same-day figures.
    """
    check_single_format(as_csv=as_csv, as_json=as_json)
    selection = WalkSelection(True, (), contact_threshold_kpa, force_threshold_n)
    group = ReferenceReader(directory).load_group(condition, hints=hints, selection=selection, batch=batch)
    if not (records := list(_iter_records(group, measure_names or list(MEASURES)))):
        raise InputError(
            f"{directory}: fewer than {MIN_PERSON_COUNT} people have two measurements of one foot. Add walks."
        )
    if as_csv or as_json:
        print_records(list(records[0])[1:], records, as_json=as_json)
    else:
        columns = "measure", "unit", "side", "repeats", "people", "steps", "ICC", "95% CI", "SEM", "MDC"
        print_table(columns, map(_format_row, records))


def _iter_records(group: ReferenceGroup, names: Sequence[str]) -> Iterator[dict[str, Any]]:
    for name in names:
        for side in SIDES:
            if reliability := group.estimate_reliability(name, side):
                icc, icc_low, icc_high = (round(value, 3) for value in reliability.icc)
                yield {
                    "event": "reliability",
                    "measure": name,
                    "unit": MEASURES[name].unit,
                    "side": side,
                    "interval": reliability.interval,
                    "people": reliability.person_count,
                    "visits": reliability.visit_count,
                    "steps": round(reliability.step_count, 1),
                    "icc": icc,
                    "icc_low": icc_low,
                    "icc_high": icc_high,
                    "sem": MEASURES[name].round_value(reliability.sem),
                    "mdc": MEASURES[name].round_value(reliability.mdc),
                }


def _format_row(record: dict[str, Any]) -> list[object]:
    definition = MEASURES[record["measure"]]
    return [
        definition.label,
        *(record[key] for key in ("unit", "side", "interval", "people", "steps")),
        f"{record['icc']:.2f}",
        f"{record['icc_low']:.2f} to {record['icc_high']:.2f}",
        *(definition.format_value(record[key]) for key in ("sem", "mdc")),
    ]
