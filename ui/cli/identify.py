"""Identify who walked in each file."""

import click

from footfall.daemon.definitions.settings import Config
from footfall.drivers.readers import Hints
from footfall.processing.events import IdentityEvent
from footfall.ui.cli.common.config_options import add_gallery_options, add_method_option
from footfall.ui.cli.common.input_options import add_file_options
from footfall.ui.cli.common.live import format_door_event
from footfall.ui.cli.common.output import json_option, print_json, print_table
from footfall.ui.services.batch import BatchRunner
from footfall.ui.services.identification import identify_files


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option(
    "--learn",
    is_flag=True,
    help="Take FILES in order, as a door would, and learn the walks that cards confirm.",
)
@add_gallery_options
@add_method_option
@add_file_options
@json_option
def command(
    files: tuple[str, ...], learn: bool, config: Config, hints: Hints, batch: BatchRunner, as_json: bool
) -> None:
    """Identify who walked in each of FILES: pressure files, videos, recordings, or directories of them."""
    events = identify_files(files, config, hints, batch, learn=learn)
    if as_json:
        for event in events:
            print_json(event)
    elif learn:
        door_rows = [
            (event["source"], event["walk"], format_door_event(event))
            for event in events
            if event["event"] in ("admit", "deny", "alert", "verification")
        ]
        print_table(("File", "Walk", "At the door"), door_rows)
    else:
        rows = [
            _build_table_row(event) for event in events if event["event"] == "identity" and event["final"]
        ]
        print_table(("File", "Walk", "Person", "Reason", "Steps", "Cycles", "Closest", "Score"), rows)


def _build_table_row(event: IdentityEvent) -> tuple[object, ...]:
    closest = event["candidates"][0] if event["candidates"] else None
    return (
        event["source"],
        event["walk"] or None,
        event["person"] or "(unknown)",
        event["reason"],
        event["steps"],
        event["cycles"],
        closest["person"] if closest else "",
        f"{closest['score']:.1f}" if closest else "",
    )
