"""Write any input as a walk file or C3D, or its CFPIs as arrays and images."""

import functools
from pathlib import Path

import click

from footfall.drivers.common.atomic import remove_abandoned_directories
from footfall.drivers.errors import sanitize_text
from footfall.drivers.readers import Hints
from footfall.drivers.readers.walk_discovery import find_walks
from footfall.ui.cli.common.input_options import add_file_options
from footfall.ui.cli.common.measure_options import force_threshold_option
from footfall.ui.cli.common.output import json_option, print_json
from footfall.ui.cli.common.output_directory import OutputDirectory
from footfall.ui.services.batch import BatchRunner
from footfall.ui.services.conversion import (
    FILE_SUFFIXES,
    build_target_paths,
    convert_to_c3d,
    convert_to_cfpis,
    convert_to_walk_file,
)


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option(
    "--output",
    "-o",
    type=OutputDirectory("walk files (.npz), .c3d files, or .npy and .png files with --cfpi", FILE_SUFFIXES),
    default=".",
    help="The output directory, or for one walk an .npz or .c3d file. By default the current directory.",
)
@click.option("--cfpi", is_flag=True, help="Write each step's CFPI as .npy and .png, not a walk file.")
@click.option(
    "--registered", is_flag=True, help="As --cfpi, with every step centred and toes up on one grid."
)
@click.option("--c3d", "as_c3d", is_flag=True, help="Write C3D files, as an --output that ends in .c3d does.")
@force_threshold_option
@click.option("--force", is_flag=True, help="Replace earlier output. An input is never replaced.")
@json_option
@add_file_options
def command(
    files: tuple[str, ...],
    output: Path,
    cfpi: bool,
    registered: bool,
    as_c3d: bool,
    force_threshold_n: float,
    force: bool,
    as_json: bool,
    hints: Hints,
    batch: BatchRunner,
) -> None:
    """Write each of FILES as a walk file (.npz) or a C3D file, or its CFPIs as arrays and images.

    FILES may be directories, whose layout is kept. A walk's video and corrections are copied with it.
    """
    walks = find_walks(files)
    as_cfpis = cfpi or registered
    as_c3d = as_c3d or (output.suffix.lower() == ".c3d" and not output.is_dir())
    if as_cfpis and as_c3d:
        raise click.UsageError("C3D holds no CFPI. Give only one of the two formats.")
    if force_threshold_n and not as_c3d:
        raise click.UsageError("--force-threshold applies only to the gait events of C3D files.")
    suffix = "_cfpi" if as_cfpis else ".c3d" if as_c3d else ".npz"
    target_paths = build_target_paths(walks, output.absolute(), suffix)
    targets = {walk.source: str(path) for walk, path in zip(walks, target_paths, strict=True)}
    if as_cfpis:
        task = functools.partial(
            convert_to_cfpis, targets=targets, hints=hints, force=force, registered=registered
        )
    elif as_c3d:
        task = functools.partial(
            convert_to_c3d, targets=targets, hints=hints, force=force, force_threshold_n=force_threshold_n
        )
    else:
        task = functools.partial(convert_to_walk_file, targets=targets, hints=hints, force=force)
    # A worker that is killed cannot remove its own temporary directory.
    for directory in {*target_paths, *(path.parent for path in target_paths)}:
        click.get_current_context().call_on_close(functools.partial(remove_abandoned_directories, directory))
    for walk, target in batch.map_walks(task, walks, "Converting"):
        display_path = str(output / target.relative_to(output.absolute()))
        if as_json:
            print_json({"event": "converted", "source": walk.source, "output": display_path})
        else:
            click.echo(sanitize_text(display_path))
