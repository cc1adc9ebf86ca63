"""`footfall simulate` and `doctor` with a card reader and a panel."""

import json
import subprocess
from copy import replace
from pathlib import Path

import pytest

from footfall.daemon.config import load
from footfall.drivers.cards.connection import create_panel_link, create_reader
from footfall.drivers.cards.settings import CardSettings
from footfall.hardware_sim.devices.transports import HAS_PTY
from footfall.hardware_sim.devices.virtual_access import SIMULATED_CARDS, VirtualCardReader, VirtualPanel
from footfall.ui.services.card_diagnosis import diagnose_cards
from footfall.ui.services.config_writer import format_table

pytest.importorskip("osdp")
pytestmark = pytest.mark.skipif(not HAS_PTY, reason="the virtual devices need pseudo-terminals")


def test_typed_card_reaches_the_simulated_panel(footfall, wait_until):
    command = [footfall.path, "simulate", "--json", "--no-camera", "--reader", "osdp", "--panel"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            events = map(json.loads, process.stdout)
            cards = load(Path(next(events)["config"])).cards
            with create_reader(cards) as reader:
                reader.wait_until_connected(30)
                process.stdin.write(b"no number\n99999999\n040001\n")
                (card,) = wait_until(lambda: reader.poll_link() or reader.pop_cards())
            with create_panel_link(cards) as link:
                link.send_card(card.card_number, deadline_s=float("inf"))
                wait_until(lambda: link.poll_link() or link.indicators)
            assert next(event for event in events if event["event"] == "panel")["card"] == "40001"
        finally:
            process.terminate()
            process.wait()
    assert process.returncode == 0


def test_doctor_prints_a_valid_config_and_names_a_dead_link(footfall, tmp_path):
    path = tmp_path / "door.toml"
    with VirtualCardReader() as reader:
        with VirtualPanel() as panel:
            cards = replace(SIMULATED_CARDS, reader=reader.settings, panel=panel.settings)
            path.write_text(format_table("cards", cards))
            result = footfall("doctor", "--config", path, "--seconds", 30)
        assert result.returncode == 0 and result.stdout.count("is connected") == 2
        path.write_text(result.stdout)
        assert load(path).cards == cards
        assert panel.settings.port in footfall.run_failing("doctor", "--config", path, "--seconds", 30)


@pytest.mark.parametrize(
    ("card_format", "expected_text"), [("wiegand26", "facility_code = 42"), ("wiegand37", '"wiegand26"')]
)
def test_doctor_describes_a_card_without_its_number(card_format, expected_text):
    with VirtualCardReader() as reader:
        settings = CardSettings(format=card_format, reader=reader.settings)
        diagnosis = diagnose_cards(settings, 30, lambda: reader.present_card("54321"))
    assert expected_text in " ".join(diagnosis.problems + diagnosis.manual_steps)
    assert "54321" not in repr(diagnosis)
