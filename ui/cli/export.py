"""Write all that is stored about a person to a zip file."""

import re
from pathlib import Path

import click

from footfall.daemon.definitions.settings import Config
from footfall.ui.cli.common.config_options import add_gallery_options
from footfall.ui.cli.common.output import json_option, print_json
from footfall.ui.export.archive import export_person

_MAX_FILE_STEM_LENGTH = 50


@click.command()
@click.argument("name")
@click.option("-o", "--output", type=Path, metavar="FILE.zip", help="[default: export-NAME.zip]")
@add_gallery_options
@json_option
def command(name: str, output: Path | None, config: Config, as_json: bool) -> None:
    """Write the cards, samples and log entries of NAME to a private zip file, with a page to read."""
    output = output or Path(f"export-{re.sub(r'\W+', '-', name)[:_MAX_FILE_STEM_LENGTH]}.zip")
    export_person(config.gallery, name, output)
    if as_json:
        print_json({"event": "exported", "person": name, "file": click.format_filename(output)})
    else:
        click.echo(f"Unpack {click.format_filename(output)} and open index.html. `forget` doesn't affect it.")
