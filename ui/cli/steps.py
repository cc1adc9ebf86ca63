"""List the steps in each file, with their measures."""

from collections.abc import Iterator

import click

from footfall.drivers.readers import Hints
from footfall.drivers.readers.walk_discovery import find_walks
from footfall.processing.foot_pose.outline import FootPart
from footfall.processing.measures import MEASURES, Measures
from footfall.processing.measures.catalogue import STEP_TABLE_HEADINGS
from footfall.processing.measures.table_rows import CURVE_COLUMNS, METADATA_COLUMNS, TableRow
from footfall.ui.cli.common.input_options import add_file_options, one_person_option, walk_option
from footfall.ui.cli.common.measure_options import contact_threshold_option, force_threshold_option
from footfall.ui.cli.common.output import (
    check_single_format,
    csv_option,
    json_option,
    print_records,
    print_table,
)
from footfall.ui.services.batch import BatchRunner
from footfall.ui.services.measurement import build_step_records, measure_files
from footfall.ui.services.walk_selection import WalkSelection

_MEASURES_INDEX = METADATA_COLUMNS.index("walk")
STEP_COLUMNS = (*METADATA_COLUMNS[:_MEASURES_INDEX], *MEASURES, *METADATA_COLUMNS[_MEASURES_INDEX:])
SUMMARY_COLUMNS = (
    "measure",
    "unit",
    *(f"{side}_{statistic}" for side in ("left", "right", "both") for statistic in ("mean", "sd", "n")),
    "symmetry_pct",
)


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("--summary", is_flag=True, help="Print the left and right means over all the files instead.")
@click.option(
    "--curves", is_flag=True, help="Print each frame's force, centre of pressure and regional loads, as CSV."
)
@click.option(
    "--points",
    "point_count",
    type=click.IntRange(2, 1001),
    metavar="N",
    help="As --curves, with each complete step resampled to N points of its stance, such as 101.",
)
@walk_option
@one_person_option
@contact_threshold_option
@force_threshold_option
@csv_option
@json_option
@add_file_options
def command(
    files: tuple[str, ...],
    summary: bool,
    curves: bool,
    point_count: int | None,
    walk_numbers: tuple[int, ...],
    one_person: bool,
    contact_threshold_kpa: float,
    force_threshold_n: float,
    as_csv: bool,
    as_json: bool,
    hints: Hints,
    batch: BatchRunner,
) -> None:
    """List the steps in each of FILES, which may be directories, with their measures.

    The table shows the main measures; --csv and --json give them all. An unavailable measure is empty.
    """
    check_single_format(as_csv=as_csv, as_json=as_json)
    curves = curves or bool(point_count)
    if summary and curves:
        raise click.UsageError("give only one of --summary and --curves.")
    walks = find_walks(files)
    # Only --summary averages walks, so only it needs the single-subject check.
    selection = WalkSelection(
        one_person or not summary, walk_numbers, contact_threshold_kpa, force_threshold_n
    )
    selection.check_files(walks)
    results = measure_files(walks, hints=hints, selection=selection, batch=batch)
    if curves or summary:
        file_measures = (measures for _, measures in results)
        if curves:
            records = (
                {"event": "frame", **row}
                for measures in file_measures
                for row in measures.curves(point_count)
            )
            print_records(CURVE_COLUMNS, records, as_json=as_json)
        elif as_csv or as_json:
            pooled_measures = Measures.from_parts(file_measures)
            print_records(SUMMARY_COLUMNS, _iter_summary_records(pooled_measures), as_json=as_json)
        else:
            _print_summary_table(Measures.from_parts(file_measures))
        return
    if as_csv or as_json:
        records = (record for _, measures in results for record in build_step_records(measures))
        print_records(STEP_COLUMNS, records, as_json=as_json)
    else:
        for walk, measures in results:
            _print_step_table(walk.source, build_step_records(measures))


def _iter_summary_records(measures: Measures) -> Iterator[TableRow]:
    for name, (left, right, both, symmetry_pct) in measures.summary.items():
        measure = MEASURES[name]
        values: list[object] = [name, measure.unit]
        for count, mean, sd in (left, right, both):
            values += [measure.round_value(mean), measure.round_value(sd), count]
        values.append(symmetry_pct and round(symmetry_pct, 2))
        yield {"event": "summary", **dict(zip(SUMMARY_COLUMNS, values, strict=True))}


def _print_step_table(source: str, steps: list[TableRow]) -> None:
    has_multiple_walks = any(step["walk"] > 1 for step in steps)
    columns: dict[str, list[object]] = {
        "#": list(range(1, len(steps) + 1)),
        "walk": [step["walk"] for step in steps] if has_multiple_walks else [],
        "side": [(step["side"] or "?") + ("" if step["complete"] else " (cut)") for step in steps],
        "note": [_format_note(step) for step in steps],
        "start\ns": ["" if step["start_s"] is None else f"{step['start_s']:.2f}" for step in steps],
    }
    for name, label in STEP_TABLE_HEADINGS.items():
        measure = MEASURES[name]
        columns[f"{label}\n{measure.unit}"] = [measure.format_value(step[name]) for step in steps]
    if non_empty_columns := {heading: cells for heading, cells in columns.items() if any(cells)}:
        click.echo(click.format_filename(source))
        print_table(list(non_empty_columns), zip(*non_empty_columns.values(), strict=True))
        click.echo()


def _format_note(step: TableRow) -> str:
    part_note = {None: "", FootPart.WHOLE: "", "paw": "paw"}.get(step["part"], f"{step['part']} only")
    return ", ".join(filter(None, [step["mark"], part_note]))


def _print_summary_table(measures: Measures) -> None:
    rows = []
    for name, summary in measures.summary.items():
        measure = MEASURES[name]
        if summary.both.n:
            left_cells = summary.left.format_mean_sd(measure), summary.left.n
            right_cells = summary.right.format_mean_sd(measure), summary.right.n
            rows.append((measure.label, measure.unit, *left_cells, *right_cells, summary.symmetry_text))
    print_table(("measure", "unit", "left", "n", "right", "n", "symmetry %"), rows)
