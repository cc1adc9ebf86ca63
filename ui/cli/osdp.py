"""Create and install the Secure Channel keys of a card reader and a panel."""

from pathlib import Path

import click

from footfall.daemon.definitions.settings import Config
from footfall.drivers.cards.key_file import create_key
from footfall.drivers.cards.key_installation import install_reader_key, receive_panel_key
from footfall.ui.cli.common.config_options import add_gallery_options


@click.group()
def command() -> None:
    """Create and install the keys of OSDP's Secure Channel. Stop the station first, to free the ports."""


@command.command("install-key")
@click.argument("link", type=click.Choice(["reader", "panel"], case_sensitive=False))
@click.option("--seconds", type=click.FloatRange(1, 3600), default=120, help="How long to wait for it.")
@add_gallery_options
def install_key(config: Config, link: str, seconds: float) -> None:
    """Give the reader a key, or take one from the panel, and keep it in that link's `key_file`.

    The key crosses the cable under OSDP's public default key, so do this while nobody else can reach it.
    """
    if link == "reader":
        click.echo(
            "Waiting for the reader, which must be in install mode or have this key already.", err=True
        )
        key_file = install_reader_key(config.cards, seconds)
    else:
        click.echo("Waiting for the panel. Start its pairing, or its link mode, now.", err=True)
        key_file = receive_panel_key(config.cards, seconds)
    click.echo(f"The {link} opened a Secure Channel with the key in {key_file}.")


@command.command("create-key")
@click.argument("file", type=Path)
def create_key_file(file: Path) -> None:
    """Write a random key to FILE, for a panel or reader that is given its key by hand."""
    create_key(file)
    click.echo(f"The key is in {file}. Enter it in the device, and name the file as `key_file`.")
