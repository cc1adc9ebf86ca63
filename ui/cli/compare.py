"""Show where visits, groups or conditions differ."""

import logging
from pathlib import Path

import click

from footfall.drivers.readers import Hints
from footfall.processing.measures.catalogue import MEASURES
from footfall.processing.measures.table_rows import CURVE_UNITS
from footfall.ui.cli.common.input_options import add_file_options, one_person_option
from footfall.ui.cli.common.measure_options import check_names, contact_threshold_option
from footfall.ui.cli.common.output import json_option, print_json, print_table
from footfall.ui.cli.common.output_directory import OutputDirectory
from footfall.ui.compare.design import CONDITION_LABELS
from footfall.ui.services.batch import BatchRunner
from footfall.ui.services.pressure_comparison import PAGE_NAME, write_comparison
from footfall.ui.services.walk_selection import WalkSelection
lazy from footfall.processing.statistics.comparison import PressureComparison
lazy from footfall.processing.statistics.study import MASS_COVARIATE, Study
lazy from footfall.ui.compare.export import build_cluster_rows, build_study_rows

log = logging.getLogger(__name__)


def _check_quantity(_context: click.Context, _option: click.Parameter, name: str) -> str:
    return check_names([name], ["peak", "integral", *CURVE_UNITS])[0]


@click.command()
@click.argument("paths", metavar="A B [C]...", nargs=-1, required=True, type=Path)
@click.option(
    "--output",
    "-o",
    type=OutputDirectory("a directory with a web page and tables"),
    default="comparison",
    show_default=True,
    help="The output directory.",
)
@click.option(
    "--paired/--unpaired",
    default=None,
    help="Whether a name is the same person in every group. By default it is if all the names match.",
)
@click.option("--visits", is_flag=True, help="Treat the paths as one person's, even with subdirectories.")
@click.option(
    "--quantity",
    callback=_check_quantity,
    metavar="NAME",
    default="peak",
    show_default=True,
    help="Images of `peak` pressure or its `integral`, or a curve of `steps --curves`, such as force_n.",
)
@click.option(
    "--covariate",
    "covariate_names",
    multiple=True,
    metavar="NAME",
    help="Adjust for mass_kg, a measure such as speed_m_s, or a column of the table. Repeat it for more.",
)
@click.option(
    "--covariate-table",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE",
    help="A CSV file with a column `person`, a column for each covariate, and optionally a column `group`.",
)
@click.option("--permutations", type=click.IntRange(100, 100_000), default=10_000, show_default=True)
@one_person_option
@contact_threshold_option
@click.option("--force", is_flag=True, help="Replace earlier results in the output directory.")
@json_option
@add_file_options
def command(
    paths: tuple[Path, ...],
    output: Path,
    paired: bool | None,
    visits: bool,
    quantity: str,
    covariate_names: tuple[str, ...],
    covariate_table: Path | None,
    permutations: int,
    one_person: bool,
    contact_threshold_kpa: float,
    force: bool,
    as_json: bool,
    hints: Hints,
    batch: BatchRunner,
) -> None:
    """Compare A, B and any more: visits of one person, or groups with a directory for each person.

    Writes a page with the mean images or curves and a statistical map, and the arrays and tables.
    """
    if not 2 <= len(paths) <= len(CONDITION_LABELS):
        raise click.UsageError(f"give 2 to {len(CONDITION_LABELS)} paths to compare.")
    if not covariate_table:
        check_names(covariate_names, [MASS_COVARIATE, *MEASURES])
    comparison, caveats = write_comparison(
        paths,
        output,
        paired=paired,
        as_visits=visits,
        quantity=quantity,
        covariate_names=list(dict.fromkeys(covariate_names)),
        covariate_table=covariate_table,
        permutations=permutations,
        selection=WalkSelection(one_person, contact_threshold_kpa=contact_threshold_kpa),
        force=force,
        hints=hints,
        batch=batch,
    )
    for caveat in caveats:
        log.warning("%s", caveat)
    page_path = click.format_filename(output / PAGE_NAME)
    if as_json:
        _print_events(comparison, page_path)
    else:
        _print_summary(comparison, page_path)


def _print_events(comparison: PressureComparison | Study, page_path: str) -> None:
    clusters = (
        build_study_rows(comparison) if isinstance(comparison, Study) else build_cluster_rows(comparison)
    )
    for cluster in clusters:
        print_json({"event": "cluster", **cluster})
    print_json(
        {
            "event": "comparison",
            "design": comparison.design,
            "tested": comparison.has_sufficient_samples,
            "clusters": len(clusters),
            "plates_differ": comparison.plates_differ,
            "contact_threshold_kpa": comparison.contact_threshold_kpa,
            "output": page_path,
        }
    )


def _print_summary(comparison: PressureComparison | Study, page_path: str) -> None:
    click.echo(f"Compared as {comparison.design}. {comparison.verdict}")
    headings = {
        "side": "side",
        "region": "region",
        "along": "along",
        "area_cm2": "area\ncm²",
        "difference": f"B less A\n{comparison.unit}",
        "p": "p",
    }
    if isinstance(comparison, Study):
        if rows := build_study_rows(comparison):
            print_table(list(rows[0]), (list(row.values()) for row in rows))
    elif clusters := build_cluster_rows(comparison):
        print_table(list(headings.values()), ([cluster[key] for key in headings] for cluster in clusters))
    click.echo(page_path)
