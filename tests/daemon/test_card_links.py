"""The reader's and the panel's processes in a live station: LED commands, restarts and health."""

import os
import signal
from copy import replace

import pytest

from footfall.daemon.definitions.problems import ProblemState
from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery.credentials import CredentialRepository
from footfall.daemon.station import Station
from footfall.hardware_sim.devices.transports import HAS_PTY
from footfall.hardware_sim.devices.virtual_access import SIMULATED_CARDS, VirtualCardReader, VirtualPanel

from .stations import EventCollector

osdp = pytest.importorskip("osdp")
pytestmark = pytest.mark.skipif(not HAS_PTY, reason="the virtual reader and panel need pseudo-terminals")


def test_indicators_pass_through_and_dead_links_are_unhealthy(tmp_path, wait_until):
    steady_blue = osdp.commands.LED(
        permanent=osdp.commands.PermanentLEDParams(on_color=osdp.LEDColor.Blue, on_count=1)
    )
    beep = osdp.commands.Buzzer(on_count=1, rep_count=1)
    CredentialRepository(tmp_path / "gallery").add_card("Ann", "40001")

    def get_problems():
        return {problem.component: problem.state for problem in station.status.problems}

    def present_until_flash(card_number, colour):
        """A loaded machine may make a card stale, so present it again after each status."""
        reader.commands.clear()
        while not any(
            getattr(command, "temporary", None) and command.temporary.on_color == colour
            for command in list(reader.commands)
        ):
            status_count = len(events.get_events("status"))
            reader.present_card(card_number)
            wait_until(lambda count=status_count: len(events.get_events("status")) > count)

    with VirtualCardReader() as reader, VirtualPanel() as panel:
        cards = replace(SIMULATED_CARDS, reader=reader.settings, panel=panel.settings)
        with Station(Config(gallery=tmp_path / "gallery", cards=cards)) as station:
            events = EventCollector(station.events())
            wait_until(lambda: not get_problems() and panel.send_command(steady_blue))
            wait_until(lambda: steady_blue in reader.commands)
            panel.send_command(beep)
            wait_until(lambda: beep in reader.commands)

            reader.commands.clear()
            os.kill(station.status.processes["reader"].pid, signal.SIGKILL)
            wait_until(lambda: steady_blue in reader.commands)

            present_until_flash("40002", osdp.LEDColor.Red)
            present_until_flash("40001", osdp.LEDColor.Green)
            assert set(panel.card_numbers) == {"40001"}

            reader.is_cable_cut = panel.is_cable_cut = True
            wait_until(
                lambda: get_problems() == {"card reader": ProblemState.LOST, "panel": ProblemState.LOST}
            )
            reader.is_cable_cut = panel.is_cable_cut = False
            wait_until(lambda: not get_problems())
