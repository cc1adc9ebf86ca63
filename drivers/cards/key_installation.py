"""Installs Secure Channel keys. The default key protects the transfer only while nobody taps the cable."""

from pathlib import Path

from footfall.drivers.cards.connection import create_panel_link, create_reader
from footfall.drivers.cards.key_file import create_key
from footfall.drivers.cards.settings import CardSettings, LinkSettings
from footfall.drivers.errors import InputError


def install_reader_key(settings: CardSettings, timeout_s: float) -> Path:
    """Install the key in `cards.reader.key_file`, which is created if it is missing. Return that path."""
    key_file = _get_key_file(settings.reader, "reader")
    if not key_file.exists():
        create_key(key_file)  # before the reader has it, so that an interruption loses no key
    with create_reader(settings, install_mode=True) as reader:
        reader.wait_until_connected(timeout_s)
    return key_file


def receive_panel_key(settings: CardSettings, timeout_s: float) -> Path:
    """Wait for the panel to set a key and to connect with it. Return the path of the file that holds it."""
    key_file = _get_key_file(settings.panel, "panel")
    if key_file.exists():
        raise InputError(f"{key_file} exists already. To let the panel set another key, remove it first.")
    if not key_file.parent.is_dir():
        raise InputError(f"there is no directory {key_file.parent}. Create it first.")
    with create_panel_link(settings, install_mode=True) as link:
        link.wait_until_connected(timeout_s)
    return key_file


def _get_key_file(settings: LinkSettings | None, name: str) -> Path:
    if not (settings and settings.key_file):
        raise InputError(f"the config has no [cards.{name}] that uses Secure Channel. Check --config.")
    return settings.key_file
