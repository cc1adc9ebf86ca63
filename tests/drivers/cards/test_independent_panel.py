"""Tests the panel's link against PyPI's `osdp`, which the Makefile installs in a directory of its own."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from footfall.drivers.cards.connection import create_panel_link
from footfall.drivers.cards.key_file import create_key, read_key
from footfall.drivers.cards.settings import CardSettings, LinkSettings

PACKAGE_DIRECTORY = Path(sys.prefix) / "pyosdp"

pytest.importorskip("osdp")
pytestmark = pytest.mark.skipif(not PACKAGE_DIRECTORY.is_dir(), reason="PyPI's osdp is not installed")


@pytest.mark.parametrize("secure_channel", [True, False])
def test_independent_panel_receives_a_card_and_sets_the_led(stack, poll_until, tmp_path, secure_channel):
    master_fd, slave_fd = os.openpty()
    stack.callback(os.close, master_fd)
    stack.callback(os.close, slave_fd)
    create_key(key_file := tmp_path / "key")
    settings = LinkSettings(
        port=os.ttyname(slave_fd),
        secure_channel=secure_channel,
        key_file=key_file if secure_channel else None,
    )
    link = stack.enter_context(create_panel_link(CardSettings(panel=settings)))
    link.poll_link()  # opens the port, which turns the terminal's echo off
    script = Path(__file__).with_name("independent_panel.py")
    command = [sys.executable, script, str(master_fd), read_key(key_file).hex() if secure_channel else ""]
    environment = os.environ | {"PYTHONPATH": str(PACKAGE_DIRECTORY)}
    panel = stack.enter_context(
        subprocess.Popen(command, env=environment, pass_fds=[master_fd], stdout=subprocess.PIPE, text=True)
    )
    stack.callback(panel.kill)
    link.wait_until_connected(30)
    link.send_card("1:1", time.monotonic() + 30)
    poll_until(link, lambda: link.indicators)
    assert panel.stdout.readline().split() == ["26", "80800080"]
    assert link.indicators[0].fields["temporary"]["timer_count"] == 20
