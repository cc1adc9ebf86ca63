import pytest
from msgspec.structs import replace

from footfall.drivers.cards import line_reader
from footfall.drivers.cards.connection import create_reader
from footfall.drivers.cards.settings import CardSettings, ReaderSettings
from footfall.drivers.common.device_status import DeviceState
from footfall.hardware_sim.devices.transports import PtyTransport


@pytest.fixture
def transport(stack):
    transport = PtyTransport(None, "reader")
    transport.connect_device()
    stack.callback(transport.close)
    return transport


@pytest.fixture
def feed_reader(transport, monkeypatch):
    """`feed_reader(*items)` gives a new reader each chunk of bytes, and lets each number of seconds pass."""

    def feed_items(*items, **changes):
        now_s = 0.0
        monkeypatch.setattr(line_reader, "time", type("Clock", (), {"monotonic": lambda: now_s}))
        settings = ReaderSettings(port=transport.name, protocol="lines")
        reader = line_reader.LineReader(replace(settings, **changes))
        for item in items:
            if isinstance(item, bytes):
                reader.process_input(item)
            else:
                now_s += item
        return [card.card_number for card in reader.pop_cards()], reader

    return feed_items


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ([b"", b"0040001\r\n42-7\n\x028\x03"], ["40001", "42:7", "8"]),
        ([b"", b"400", b"", b"01\r", b"\n"], ["40001"]),
        ([b"001\r\n40002\r\n"], ["40002"]),  # the port was opened in the middle of a line
        ([b"", b"1\n", 0.8, b"1\n", 0.8, b"1\n", 0.8, b"", 0.8, b"1\n"], ["1", "1"]),  # held, then presented
        ([b"", 5.0, b"1\n400", b"01\n2\n"], ["2"]),  # the process stalled
        ([b"", b"7", 0.8, b"", 0.8, b"", b"40001\n"], ["40001"]),  # noise
        ([b"", b"0" * 5000, b"1\n\xff\xfe\n"], []),
    ],
)
def test_only_whole_and_fresh_lines_are_cards(feed_reader, items, expected):
    assert feed_reader(*items)[0] == expected


def test_hexadecimal_reader(feed_reader, caplog):
    lines = b"", b"9C41\n00 00 9c 42\n9C:4F\n"
    assert feed_reader(*lines, hexadecimal=True)[0] == ["40001", "40002", "40015"]
    card_numbers, reader = feed_reader(*lines)
    assert not card_numbers and "`hexadecimal`" in reader.detail
    assert "9c" not in caplog.text.lower()


def test_unplugged_reader_is_lost_and_reconnects(stack, transport, poll_until):
    settings = CardSettings(reader=ReaderSettings(port=transport.name, protocol="lines"))
    reader = stack.enter_context(create_reader(settings))
    poll_until(reader, lambda: reader.state == DeviceState.OK)
    transport.disconnect_device()
    poll_until(reader, lambda: "Plug the card reader in" in reader.detail)
    transport.connect_device()
    poll_until(reader, lambda: reader.state == DeviceState.OK)
    transport.write(b"40001\r\n")
    assert poll_until(reader, reader.pop_cards)[0].card_number == "40001"
