"""Tests key files, their installation against libosdp's own devices, and the `[cards]` tables."""

import sys

import pytest

from footfall.daemon.config import load
from footfall.drivers.cards.key_file import create_key, read_key
from footfall.drivers.cards.key_installation import install_reader_key, receive_panel_key
from footfall.drivers.cards.settings import CardSettings, LinkSettings, ReaderSettings
from footfall.drivers.errors import InputError
from footfall.hardware_sim.devices.transports import PtyTransport

KEY = bytes(range(0xA0, 0xB0))


@pytest.fixture
def osdp():
    return pytest.importorskip("osdp")


@pytest.fixture
def channel(stack, osdp):
    """A libosdp channel on the device end of a pseudo-terminal, whose other end is `port`."""
    transport = PtyTransport(None, "link")
    transport.connect_device()
    stack.callback(transport.close)

    class PtyChannel(osdp.Channel):
        port = transport.name

        def read(self, max_bytes):
            return transport.read()[:max_bytes]

        def write(self, buf):
            transport.write(buf)
            return len(buf)

        def flush(self):
            pass

    return PtyChannel()


def test_key_is_installed_in_a_new_reader(stack, osdp, channel, tmp_path):
    device = osdp.PeripheralDevice(
        osdp.PDInfo(0, channel, flags=[osdp.LibFlag.InstallMode]), osdp.PDCapabilities()
    )
    device.start()
    stack.callback(device.stop)
    settings = CardSettings(reader=ReaderSettings(port=channel.port, key_file=tmp_path / "reader.key"))
    key = read_key(install_reader_key(settings, 30))
    assert device.get_command() == osdp.commands.Keyset(data=key)
    assert read_key(install_reader_key(settings, 30)) == key


def test_key_is_received_from_a_panel(stack, osdp, channel, tmp_path):
    panel = osdp.ControlPanel([osdp.PDInfo(0, channel, scbk=KEY, flags=[osdp.LibFlag.InstallMode])])
    panel.start()
    stack.callback(panel.stop)
    settings = CardSettings(panel=LinkSettings(port=channel.port, key_file=tmp_path / "panel.key"))
    assert read_key(receive_panel_key(settings, 30)) == KEY
    with pytest.raises(InputError, match="exists already"):
        receive_panel_key(settings, 30)


@pytest.mark.parametrize(
    "content",
    [
        KEY.hex().upper().encode("utf-16"),
        f"{KEY.hex(' ')}\r\n".encode("utf-8-sig"),
        f"0x{KEY.hex(':')}".encode(),
    ],
)
def test_key_is_read_as_people_save_it(tmp_path, content):
    create_key(path := tmp_path / "key")
    path.write_bytes(content)
    assert read_key(path) == KEY


@pytest.mark.parametrize("content", ["", KEY.hex()[:-1], bytes(range(0x30, 0x40)).hex(), "0" * 32])
def test_malformed_or_published_key_is_rejected(tmp_path, content):
    create_key(path := tmp_path / "key")
    path.write_text(content)
    with pytest.raises(InputError, match=r"no OSDP key|default key"):
        read_key(path)


@pytest.mark.skipif(sys.platform == "win32", reason="it sets Unix's mode bits")
def test_key_file_is_private_and_never_replaced(footfall, tmp_path):
    footfall("osdp", "create-key", path := tmp_path / "key")
    key = read_key(path)
    assert "never replaced" in footfall.run_failing("osdp", "create-key", path)
    assert read_key(path) == key
    path.chmod(0o644)
    with pytest.raises(InputError, match="chmod 600"):
        read_key(path)


@pytest.mark.parametrize(
    ("toml", "expected_message"),
    [
        ('reader = { port = "COM3" }', "needs `key_file`"),
        ('panel = { port = "COM3", key_file = "a", secure_channel = false }', "no effect"),
        ('panel = { port = "socket://127.0.0.1:1", key_file = "a" }', "not a URL"),
        (
            'reader = { port = "COM3", key_file = "a" }\npanel = { port = "COM3", key_file = "b" }',
            "own `port`",
        ),
        (
            'reader = { port = "COM3", key_file = "a" }\npanel = { port = "COM4", key_file = "a" }',
            "own `key_file`",
        ),
        ('format = "raw"', "bit_count"),
        ("facility_code = 256", "below 256"),
    ],
)
def test_unusable_settings_are_rejected(tmp_path, toml, expected_message):
    (path := tmp_path / "config.toml").write_text(f"[cards]\n{toml}")
    with pytest.raises(InputError, match=expected_message):
        load(path)
