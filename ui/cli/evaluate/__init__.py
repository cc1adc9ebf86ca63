"""Evaluate your gallery, or registration, recognition or reliability on your data."""

import click

from footfall.ui.cli.evaluate.gallery import command as gallery
from footfall.ui.cli.evaluate.recognition import command as recognition
from footfall.ui.cli.evaluate.registration import command as registration
from footfall.ui.cli.evaluate.reliability import command as reliability


@click.group(
    commands={
        "gallery": gallery,
        "registration": registration,
        "recognition": recognition,
        "reliability": reliability,
    }
)
def command() -> None:
    """Evaluate your gallery, or registration, recognition or reliability on your data."""
