"""Measure quiet standing: load distribution and sway."""

import functools
from collections.abc import Iterator

import click

from footfall.drivers.readers import Hints
from footfall.drivers.readers.walk_discovery import find_walks
from footfall.processing.measures.balance import BALANCE_MEASURES, BalanceResult
from footfall.processing.measures.table_rows import TableRow
from footfall.ui.cli.common.input_options import add_file_options
from footfall.ui.cli.common.output import (
    check_single_format,
    csv_option,
    json_option,
    print_records,
    print_table,
)
from footfall.ui.clinic.store import TrialKind, find_trial
from footfall.ui.services.batch import BatchRunner
from footfall.ui.services.measurement import measure_balance

COLUMNS = ("source", "start_s", "end_s", *BALANCE_MEASURES)
CURVE_COLUMNS = ("source", "stand", "time_s", "forward_mm", "right_mm")


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("--curves", is_flag=True, help="Print the centre of pressure's path, frame by frame, as CSV.")
@csv_option
@json_option
@add_file_options
def command(
    files: tuple[str, ...], curves: bool, as_csv: bool, as_json: bool, hints: Hints, batch: BatchRunner
) -> None:
    """Measure each bout of quiet standing in FILES, which may be directories.

    `footfall report` on the same files gives each bout a page.
    """
    check_single_format(as_csv=as_csv, as_json=as_json)
    walks = find_walks(files)
    # A visit's walking trials are read, and then reported as errors, only if there is nothing else.
    candidates = [
        walk for walk in walks if not (trial := find_trial(walk)) or trial.kind is TrialKind.STANDING
    ]
    results_by_walk = batch.map_walks(functools.partial(measure_balance, hints=hints), candidates or walks)
    bouts = (
        (click.format_filename(walk.source), number, result)
        for walk, results in results_by_walk
        for number, result in enumerate(results, 1)
    )
    if curves:
        records = (record for bout in bouts for record in _iter_sway_records(*bout))
        print_records(CURVE_COLUMNS, records, as_json=as_json)
    elif as_csv or as_json:
        records = (_build_balance_record(source, result) for source, _, result in bouts)
        print_records(COLUMNS, records, as_json=as_json)
    else:
        for source, _, result in bouts:
            _print_bout_table(source, result)


def _print_bout_table(source: str, result: BalanceResult) -> None:
    rows = [
        (measure.label, text, measure.unit)
        for name, measure in BALANCE_MEASURES.items()
        if (text := measure.format_value(result.values[name]))
    ]
    title = source
    if len(result.time_s) > 1:
        title += f", {result.bout.start_s:.1f} to {result.bout.end_s:.1f} s"
    print_table(("measure", "value", "unit"), rows, title)
    click.echo()


def _build_balance_record(source: str, result: BalanceResult) -> TableRow:
    start_s, end_s = result.time_s[[0, -1]].round(4).tolist() if len(result.time_s) > 1 else (None, None)
    values = {name: BALANCE_MEASURES[name].round_value(value) for name, value in result.values.items()}
    return {"event": "balance", "source": source, "start_s": start_s, "end_s": end_s, **values}


def _iter_sway_records(source: str, bout_number: int, result: BalanceResult) -> Iterator[TableRow]:
    times_s = result.time_s.round(4).tolist()
    positions_mm = result.sway_mm.round(3).tolist()
    for time_s, position_mm in zip(times_s, positions_mm, strict=True):
        values = (source, bout_number, time_s, *position_mm)
        yield {"event": "sway", **dict(zip(CURVE_COLUMNS, values, strict=True))}
