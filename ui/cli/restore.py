"""Restore the enrolled people from a backup."""

import sys
from dataclasses import asdict
from pathlib import Path

import click

from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery.replication.restore import refuse_loss, restore_backup
from footfall.ui.cli.common.config_options import add_gallery_options
from footfall.ui.cli.common.output import json_option, print_json


@click.command()
@click.argument("file", type=Path)
@click.option("--yes", is_flag=True, help="Erase the enrolments that the backup lacks, without asking.")
@add_gallery_options
@json_option
def command(file: Path, yes: bool, config: Config, as_json: bool) -> None:
    """Replace the enrolled people with those of the backup FILE, also while stations run, and list changes.

    What was forgotten, suspended or revoked since stays so. Later enrolments are erased, if you confirm.
    """
    report = restore_backup(file, config.gallery, (lambda _: None) if yes else _confirm_loss)
    if as_json:
        print_json({"event": "restored", **asdict(report)})
        return
    click.echo(f"The backup is restored. People enrolled: {report.people:,}.")
    names_by_heading = {
        "Brought back": report.brought_back,
        "Suspended until `footfall resume`": report.suspended,
        "Erased, as the backup doesn't hold them": report.removed,
        "Still without the cards, access or consent that were withdrawn after the backup": report.restricted,
        "Without the samples and cards that were added after the backup": report.reverted,
        "Renamed": [f"{old} to {new}" for old, new in report.renamed.items()],
    }
    for heading, names in names_by_heading.items():
        if names:
            click.echo("\n  ".join([f"{heading}:", *names]))
    if report.forgotten:
        click.echo(f"People forgotten since the backup, and so not restored: {report.forgotten:,}.")
    if report.unchecked:
        click.echo(
            "The gallery was missing or unreadable, so nothing tells who was forgotten or suspended since "
            "the backup, or which cards and consents were withdrawn. Check these names, and repeat those "
            "changes."
        )


def _confirm_loss(description: str) -> None:
    if sys.stdin and sys.stdin.isatty():
        click.confirm(f"{description} Go on?", abort=True, err=True)
    else:
        refuse_loss(description)
