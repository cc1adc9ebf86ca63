"""Write a printable gait report."""

from pathlib import Path
from typing import Any

import click

from footfall.drivers.readers import Hints
from footfall.ui.cli.common.input_options import add_file_options, one_person_option, walk_option
from footfall.ui.cli.common.measure_options import (
    contact_threshold_option,
    force_threshold_option,
    measure_option,
)
from footfall.ui.cli.common.output import json_option, print_json
from footfall.ui.report.page import DEFAULT_TITLE, ReportOptions
from footfall.ui.services.batch import BatchRunner
from footfall.ui.services.gait_report import write_gait_report
from footfall.ui.services.reference_group import ReferenceReader
from footfall.ui.services.visit_files import find_visits
from footfall.ui.services.walk_selection import WalkSelection


class VariadicAfterCommand(click.Command):
    """Makes --after consume all following paths, so that a shell glob after it does not add to FILES."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        expanded_args: list[str] = []
        for arg in args:
            follows_separate_value = expanded_args[-2:-1] == ["--after"]
            follows_inline_value = bool(expanded_args) and expanded_args[-1].startswith("--after=")
            if (follows_separate_value or follows_inline_value) and not arg.startswith("-"):
                expanded_args.append("--after")
            expanded_args.append(arg)
        return super().parse_args(ctx, expanded_args)


@click.command(cls=VariadicAfterCommand)
@click.argument("files", nargs=-1, required=True)
@click.option(
    "--after",
    multiple=True,
    metavar="FILE...",
    help="A second set of walks, for a comparison with FILES as the walks before.",
)
@click.option(
    "--visits", "separate", is_flag=True, help="Take each of FILES as a visit, for trends over them."
)
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path, dir_okay=False),
    default="report.html",
    show_default=True,
    help="The file to write: .html or .pdf.",
)
@click.option("--title", default=DEFAULT_TITLE, show_default=True, help="The page's heading.")
@click.option("--name", default="", metavar="TEXT", help="The subject's name.")
@click.option("--date", default="", metavar="TEXT", help="The date of the measurement.")
@click.option("--note", default="", metavar="TEXT", help="A note, such as the footwear or a walking aid.")
@click.option(
    "--mass",
    "mass_kg",
    type=click.FloatRange(1, 500),
    metavar="KG",
    help="The body mass, to also give forces relative to body weight.",
)
@click.option(
    "--max-pressure",
    "top_kpa",
    type=float,
    metavar="KPA",
    help="The upper limit of the colour scale of pressures.",
)
@click.option(
    "--max-integral",
    "top_kpa_s",
    type=float,
    metavar="KPA_S",
    help="The upper limit of the colour scale of cumulative pressure (CFPI).",
)
@measure_option("A measure for the trends, by its column name in `steps --csv`. Repeat it for more.")
@click.option(
    "--reference",
    type=click.Path(path_type=Path, exists=True),
    metavar="DIR",
    help="A directory for each person of your reference group, for normal ranges and the MDC.",
)
@walk_option
@one_person_option
@contact_threshold_option
@force_threshold_option
@click.option("--force", is_flag=True, help="Replace an earlier page.")
@json_option
@add_file_options
def command(
    files: tuple[str, ...],
    after: tuple[str, ...],
    separate: bool,
    output: Path,
    reference: Path | None,
    walk_numbers: tuple[int, ...],
    one_person: bool,
    contact_threshold_kpa: float,
    force_threshold_n: float,
    force: bool,
    as_json: bool,
    hints: Hints,
    batch: BatchRunner,
    **page_options: Any,
) -> None:
    """Write a report, as a web page or a PDF, on the walks in FILES, which may be directories.

    The files are assumed to be one person's, and a file with several people's walks is rejected. Each bout
    of quiet standing gets a page. A patient's directory from `footfall clinic` gives trends over its visits.
    """
    options = ReportOptions(**page_options)
    if separate and after:
        raise click.UsageError("give only one of --visits and --after.")
    visits = find_visits(files, after, separate=separate)
    selection = WalkSelection(one_person, walk_numbers, contact_threshold_kpa, force_threshold_n)
    write_gait_report(
        output,
        visits,
        options=options,
        selection=selection,
        force=force,
        hints=hints,
        batch=batch,
        reference=ReferenceReader(reference) if reference else None,
    )
    if as_json:
        print_json({"event": "report", "output": click.format_filename(output)})
    else:
        click.echo(click.format_filename(output))
