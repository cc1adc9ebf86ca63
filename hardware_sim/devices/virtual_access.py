"""A virtual card reader and a virtual access-control panel, each on a pseudo-terminal.

Their OSDP ends are libosdp's own devices, without the drivers' checks, so a stale card would show here.
"""

import queue
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import msgspec
lazy import osdp

from footfall.drivers.cards.bit_formats import CardFormatError
from footfall.drivers.cards.indicators import GREEN_FLASH, RED_FLASH
from footfall.drivers.cards.key_file import create_key, read_key
from footfall.drivers.cards.settings import CardSettings, LinkSettings, ReaderProtocol, ReaderSettings
from footfall.drivers.errors import InputError, require_extra
from footfall.hardware_sim.devices.transports import HAS_PTY, PtyTransport
lazy from footfall.drivers.cards import osdp_channel

SIMULATED_CARDS = CardSettings(facility_code=42)
_REFRESH_INTERVAL_S = 0.02
_RECONNECT_INTERVAL_S = 1.5
_MAX_KEPT_COMMANDS = 1000


class _VirtualLinkDevice:
    """A context manager that services its end of the link in a thread."""

    def __init__(self, stem: str, *, uses_osdp: bool) -> None:
        if not HAS_PTY:
            raise InputError(f"a virtual {stem} needs a pseudo-terminal, which this system lacks.")
        if uses_osdp:
            require_extra("osdp", extra="osdp", feature=f"A virtual OSDP {stem}")
        self.is_cable_cut = False
        """While True, the bytes of both directions are lost."""
        self._cleanup = ExitStack()
        directory = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="footfall-")))
        self._key_file = directory / f"{stem}.key"
        create_key(self._key_file)
        self._transport = PtyTransport(directory / stem, stem)
        self._stop_event = threading.Event()

    def __enter__(self) -> Self:
        self._transport.connect_device()
        self._cleanup.callback(self._transport.close)
        thread = threading.Thread(target=self._run_loop, daemon=True)
        thread.start()
        self._cleanup.callback(thread.join)
        self._cleanup.callback(self._stop_event.set)
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._cleanup.close()

    def _run_loop(self) -> None:
        while not self._stop_event.wait(_REFRESH_INTERVAL_S):
            data = self._transport.read()
            reply = self._exchange_bytes(b"" if self.is_cable_cut else data)
            if not self.is_cable_cut:
                self._transport.write(reply)

    def _exchange_bytes(self, data: bytes) -> bytes:
        """Handle the received `data`, and return the bytes to send."""
        raise NotImplementedError


class VirtualCardReader(_VirtualLinkDevice):
    def __init__(self, cards: CardSettings = SIMULATED_CARDS, protocol: ReaderProtocol = "osdp") -> None:
        """`cards` gives the bit format and the facility code of the cards."""
        super().__init__("reader", uses_osdp=protocol == "osdp")
        key_file = self._key_file if protocol == "osdp" else None
        self.settings = ReaderSettings(port=self._transport.name, protocol=protocol, key_file=key_file)
        """The station's `cards.reader`."""
        self.commands: deque[osdp.commands.Command] = deque(maxlen=_MAX_KEPT_COMMANDS)
        """The latest commands that the reader has received, such as those for its LED and buzzer."""
        self._cards = cards
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._local_status = bytes(2)
        self._device = None
        if key_file:
            self._channel = osdp_channel.BufferedChannel()
            info = osdp_channel.build_device_info(self.settings, self._channel, read_key(key_file))
            self._device = osdp_channel.create_peripheral(info, self._handle_command)

    @property
    def is_online(self) -> bool:
        return self._device is None or self._device.is_sc_active()

    def present_card(self, card_number: str) -> None:
        """Present a card, such as "40001" or "7:40001". An OSDP reader queues it until it is polled."""
        if self._device is None:
            self._lines.put(f"{card_number}\r\n".encode())
        else:
            bit_format = self._cards.bit_format
            data = bit_format.encode_card(card_number, self._cards.facility_code)
            self._device.submit_event(osdp.events.CardRead(data=data, bits=bit_format.bit_count))

    def set_tampered(self, is_tampered: bool) -> None:
        """Open or close an OSDP reader's tamper switch."""
        assert self._device
        self._local_status = report = bytes([is_tampered, False])
        self._device.submit_event(osdp.events.Status(type=osdp.StatusReportType.Local, report=report))

    def _handle_command(self, command: osdp.commands.Command) -> osdp.commands.Command | None:
        if isinstance(command, osdp.commands.Status):
            return osdp.commands.Status(type=command.type, report=self._local_status)
        self.commands.append(command)
        return None

    def _exchange_bytes(self, data: bytes) -> bytes:
        if self._device is None:
            return b"" if self._lines.empty() else self._lines.get()
        self._channel.push_input(data)
        with self._device.lock:
            self._device.ctx.refresh()
        self._device.get_command(timeout=-1)  # libosdp keeps a copy of each command
        return b"".join(self._channel.pop_frames())


class VirtualPanel(_VirtualLinkDevice):
    """Grants access to every card of its format, with a green flash on the reader."""

    def __init__(
        self, cards: CardSettings = SIMULATED_CARDS, on_card: Callable[[str], None] = lambda _: None
    ) -> None:
        """`on_card` is called with each received card number, in the panel's thread."""
        super().__init__("panel", uses_osdp=True)
        self.settings = LinkSettings(port=self._transport.name, key_file=self._key_file)
        """The station's `cards.panel`."""
        self.card_numbers: list[str] = []
        """The received cards, without their facility code if it is that of `cards`."""
        self._cards = cards
        self._on_card = on_card
        self._key = read_key(self._key_file)
        self._restart_link()

    @property
    def is_online(self) -> bool:
        return self._control_panel.is_online(self.settings.address)

    def send_command(self, command: osdp.commands.Command) -> bool:
        """Queue a command for the reader. Return False if the link is down."""
        return self._control_panel.submit_command(self.settings.address, command)

    def _restart_link(self) -> None:
        self._channel = osdp_channel.BufferedChannel()
        info = osdp_channel.build_device_info(self.settings, self._channel, self._key)
        self._control_panel = osdp.ControlPanel([info], osdp_channel.LOG_LEVEL)
        self._online_s = time.monotonic()

    def _exchange_bytes(self, data: bytes) -> bytes:
        if self.is_online:
            self._online_s = time.monotonic()
        elif time.monotonic() - max(self._online_s, self._channel.received_s) > _RECONNECT_INTERVAL_S:
            self._restart_link()  # libosdp itself would wait for five minutes
        self._channel.push_input(data)
        with self._control_panel.lock:
            for _ in range(2):
                self._control_panel.ctx.refresh()
        if isinstance(
            event := self._control_panel.get_event(self.settings.address, -1), osdp.events.CardRead
        ):
            self._handle_card(event)
        return b"".join(self._channel.pop_frames())

    def _handle_card(self, event: osdp.events.CardRead) -> None:
        try:
            card_number = self._cards.bit_format.decode_card(event.data, event.bits or 0)
        except CardFormatError:
            flash = RED_FLASH
        else:
            flash = GREEN_FLASH
            self.card_numbers.append(card_number.removeprefix(f"{self._cards.facility_code}:"))
            self._on_card(self.card_numbers[-1])
        self.send_command(msgspec.convert(flash.fields, osdp.commands.LED))
