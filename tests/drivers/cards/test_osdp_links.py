"""Tests both OSDP drivers against libosdp's own devices, over pseudo-terminals."""

import time

import msgspec
import pytest
from msgspec.structs import replace

from footfall.drivers.cards.connection import create_panel_link, create_reader
from footfall.drivers.cards.indicators import IndicatorCommand
from footfall.drivers.cards.key_file import create_key, read_key
from footfall.drivers.cards.settings import CardSettings
from footfall.drivers.common.device_status import DeviceState
from footfall.hardware_sim.devices.virtual_access import SIMULATED_CARDS, VirtualCardReader, VirtualPanel

osdp = pytest.importorskip("osdp")

STEADY_BLUE = osdp.commands.LED(
    permanent=osdp.commands.PermanentLEDParams(on_color=osdp.LEDColor.Blue, on_count=1)
)
BEEP = osdp.commands.Buzzer(on_count=2, off_count=1, rep_count=3)


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setattr("footfall.drivers.cards.osdp_channel.LINK_TIMEOUT_S", 1.0)


@pytest.fixture
def connect_reader(stack, poll_until):
    def create_pair(cards=SIMULATED_CARDS):
        device = stack.enter_context(VirtualCardReader(cards))
        reader = stack.enter_context(create_reader(replace(SIMULATED_CARDS, reader=device.settings)))
        poll_until(reader, lambda: reader.state == DeviceState.OK)
        return device, reader

    return create_pair


@pytest.fixture
def connect_panel(stack, poll_until):
    def create_pair(cards=SIMULATED_CARDS):
        panel = stack.enter_context(VirtualPanel(cards))
        link = stack.enter_context(create_panel_link(replace(cards, panel=panel.settings)))
        poll_until(link, lambda: link.state == DeviceState.OK and panel.is_online)
        return panel, link

    return create_pair


def read_card_numbers(reader, poll_until):
    return [card.card_number for card in poll_until(reader, reader.pop_cards)]


def test_reader_delivers_cards_and_takes_indicator_commands(connect_reader, poll_until):
    device, reader = connect_reader()
    device.present_card("7:40001")
    assert read_card_numbers(reader, poll_until) == ["7:40001"]
    for command in (STEADY_BLUE, STEADY_BLUE, BEEP):
        reader.send_indicator(IndicatorCommand(type(command).__name__, msgspec.to_builtins(command)))
    poll_until(reader, lambda: BEEP in device.commands)
    assert list(device.commands) == [STEADY_BLUE, BEEP]


def test_continuous_indicator_commands_do_not_make_cards_stale(connect_reader, poll_until):
    device, reader = connect_reader()

    def send_beep():
        reader.send_indicator(IndicatorCommand("Buzzer", msgspec.to_builtins(BEEP)))
        return True

    for card_number in ("1", "2", "3"):
        poll_until(reader, lambda: send_beep() and send_beep() and len(device.commands) > 10)
        device.commands.clear()
        device.present_card(card_number)
        poll_until(reader, lambda: send_beep() and (reader.pop_cards() or reader.dropped_count))
    assert reader.dropped_count <= 1  # a loaded machine can stall this thread for over a second


def test_led_command_that_changes_nothing_is_acknowledged(connect_panel, poll_until):
    panel, link = connect_panel()
    control_panel, statuses = panel._control_panel, []
    control_panel.ctx.set_command_completion_callback(lambda *arguments: statuses.append(arguments[-1]))
    with control_panel.lock:  # libosdp's `LED` class cannot represent this command
        no_op = {"control_code": 0, "on_count": 0, "off_count": 0, "on_color": 0, "off_color": 0}
        command = {"command": osdp.CommandId.LED, "reader": 0, "led_number": 0, "permanent": no_op}
        assert control_panel.ctx.submit_command(0, command)
    panel.send_command(BEEP)
    poll_until(link, lambda: link.indicators)
    assert [indicator.kind for indicator in link.indicators] == ["Buzzer"]
    assert statuses[0] == osdp.CompletionStatus.Ok


def test_reader_connects_through_an_adapter_that_echoes(stack, monkeypatch):
    exchange_bytes = VirtualCardReader._exchange_bytes
    monkeypatch.setattr(
        VirtualCardReader, "_exchange_bytes", lambda device, data: data + exchange_bytes(device, data)
    )
    device = stack.enter_context(VirtualCardReader())
    stack.enter_context(create_reader(replace(SIMULATED_CARDS, reader=device.settings))).wait_until_connected(
        30
    )


def test_tamper_switch_is_a_fault_until_it_closes(connect_reader, poll_until):
    device, reader = connect_reader()
    device.set_tampered(True)
    poll_until(reader, lambda: "tamper" in reader.detail)
    reader.close()
    with create_reader(replace(SIMULATED_CARDS, reader=device.settings)) as later_reader:
        poll_until(later_reader, lambda: "tamper" in later_reader.detail)
    device.set_tampered(False)
    poll_until(reader, lambda: not reader.detail)


def test_card_that_waited_in_the_reader_is_dropped(connect_reader, poll_until, short_timeout):
    device, reader = connect_reader()
    device.is_cable_cut = True
    poll_until(reader, lambda: reader.state == DeviceState.LOST)
    assert "no longer answers" in reader.detail
    device.present_card("1")
    device.present_card("2")
    device.is_cable_cut = False
    poll_until(reader, lambda: reader.state == DeviceState.OK)
    device.present_card("3")
    assert read_card_numbers(reader, poll_until) == ["42:3"]
    assert reader.dropped_count


def test_cards_of_another_format_become_a_fault(connect_reader, poll_until, caplog):
    device, reader = connect_reader(CardSettings(format="wiegand34", facility_code=1))
    for _ in range(3):
        assert not reader.detail
        rejected_count = reader.rejected_count
        device.present_card("54321")
        poll_until(reader, lambda count=rejected_count: reader.rejected_count > count and device.commands)
    assert '`cards.format` to "wiegand34"' in reader.detail and not reader.pop_cards()
    assert "54321" not in caplog.text


@pytest.mark.parametrize(
    "cards",
    [
        SIMULATED_CARDS,
        CardSettings(format="wiegand35", facility_code=4000),
        CardSettings(format="raw", bit_count=57),
    ],
    ids=lambda cards: cards.format,
)
def test_panel_receives_each_card_once_and_in_order(connect_panel, poll_until, cards):
    panel, link = connect_panel(cards)
    deadline_s = time.monotonic() + 20
    for card_number, delay_s in (("40001", 0), ("40001", 0.001), ("40001", 1), ("2", 1)):
        link.send_card(card_number, deadline_s + delay_s)  # the second is the first presentation again
    poll_until(link, lambda: len(link.indicators) == 3)
    assert (panel.card_numbers, link.dropped_count) == (["40001", "40001", "2"], 0)


def test_panel_commands_are_passed_on_or_answered(connect_panel, poll_until):
    panel, link = connect_panel()
    unsupported = [osdp.commands.Comset(address=5, baud_rate=9600), osdp.commands.Output()]
    queries = [osdp.commands.Status(type=report_type) for report_type in osdp.StatusReportType]
    for command in (*unsupported, *queries, STEADY_BLUE, BEEP):
        assert panel.send_command(command)
    poll_until(link, lambda: len(link.indicators) == 2)
    commands = [msgspec.convert(item.fields, getattr(osdp.commands, item.kind)) for item in link.indicators]
    assert commands == [STEADY_BLUE, BEEP]


def test_card_queued_during_an_outage_is_never_sent(connect_panel, poll_until, short_timeout):
    panel, link = connect_panel()
    panel.is_cable_cut = True
    link.poll_link()
    link.send_card("1", time.monotonic() + 0.2)
    poll_until(link, lambda: link.state == DeviceState.LOST)
    assert "does not poll" in link.detail
    panel.is_cable_cut = False
    link.send_card("2", time.monotonic() + 30)
    poll_until(link, lambda: panel.card_numbers)
    assert (panel.card_numbers, link.dropped_count, link.detail) == (["2"], 1, "")


def test_lost_reply_is_not_retransmitted_after_its_deadline(connect_panel, poll_until, monkeypatch):
    """The panel repeats its poll after a second, and libosdp would answer that from its cache."""
    panel, link = connect_panel()
    frames = []
    with monkeypatch.context() as patch:
        patch.setattr(link.port, "write", frames.append)
        link.send_card("1", time.monotonic() + 0.7)
        poll_until(link, lambda: frames)
    link.send_card("2", time.monotonic() + 30)
    poll_until(link, lambda: panel.card_numbers)
    assert (panel.card_numbers, link.dropped_count) == (["2"], 1)


def test_key_that_the_panel_sets_is_saved(connect_panel, poll_until):
    panel, link = connect_panel()
    new_key = bytes(range(1, 17))
    panel.send_command(osdp.commands.Keyset(data=new_key))
    poll_until(link, lambda: read_key(panel.settings.key_file) == new_key)
    link.send_card("1", time.monotonic() + 30)
    poll_until(link, lambda: panel.card_numbers)


@pytest.mark.parametrize("has_key", [True, False], ids=["wrong key", "plain text"])
@pytest.mark.parametrize(
    ("name", "device_class", "create_link"),
    [("reader", VirtualCardReader, create_reader), ("panel", VirtualPanel, create_panel_link)],
)
def test_link_without_the_right_key_is_lost(
    stack, poll_until, short_timeout, tmp_path, name, device_class, create_link, has_key
):
    device = stack.enter_context(device_class())
    create_key(key_file := tmp_path / "other.key")
    settings = replace(device.settings, key_file=key_file if has_key else None, secure_channel=has_key)
    link = stack.enter_context(create_link(replace(SIMULATED_CARDS, **{name: settings})))
    poll_until(link, lambda: link.state != DeviceState.STARTING and "not poll" not in link.detail)
    assert link.state == DeviceState.LOST
    assert (f"install-key {name}" if has_key else "secure_channel") in link.detail
    assert not device.is_online
