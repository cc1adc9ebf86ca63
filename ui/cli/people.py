"""List the enrolled people."""

import click

from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery.descriptions import describe_person
from footfall.daemon.gallery.directory import PersonDirectory
from footfall.ui.cli.common.config_options import add_gallery_options
from footfall.ui.cli.common.output import json_option, print_json, print_table

_HEADINGS = {
    "person": "Person",
    "left": "Left steps",
    "right": "Right steps",
    "cycles": "Gait cycles",
    "enough": "Enough",
    "suspended": "Suspended",
    "cards": "Cards",
    "hands_free": "Hands-free",
}


@click.command()
@click.argument("words", nargs=-1)
@add_gallery_options
@json_option
def command(words: tuple[str, ...], config: Config, as_json: bool) -> None:
    """List the people, or those with all WORDS in their name: their samples, cards and hands-free state."""
    page = PersonDirectory(config.gallery).search_people(" ".join(words), limit=None)
    records = list(map(describe_person, page.people))
    if as_json:
        for record in records:
            print_json({"event": "person", **record})
    elif records:
        rows = [[_format_cell(record[key]) for key in _HEADINGS] for record in records]
        print_table(list(_HEADINGS.values()), rows)
    elif words:
        click.echo("Nobody matches. Give fewer words.", err=True)
    else:
        click.echo(f"Nobody is enrolled in {config.gallery}. `footfall enroll` adds someone.", err=True)


def _format_cell(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value
