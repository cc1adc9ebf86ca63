"""The base classes of the serial links to a card reader and to a panel."""

import logging
import time
from collections.abc import Callable
from typing import NamedTuple, Self

from footfall.drivers.cards.indicators import IndicatorCommand
from footfall.drivers.cards.settings import LinkSettings
from footfall.drivers.common.device_status import DeviceState
from footfall.drivers.errors import InputError
from footfall.drivers.mat.serial_port import SerialPort, SerialPortError, validate_port_name

log = logging.getLogger(__name__)

MAX_READ_DELAY_S = 1.0
"""A card that may have waited longer than this in a reader or a buffer is discarded."""
_REOPEN_INTERVAL_S = 0.2
_COALESCE_INTERVAL_S = 0.01
"""At 9600 baud a frame arrives over several milliseconds. Waiting for the rest avoids a wake-up per byte."""
_MAX_CONSECUTIVE_REJECTIONS = 3
"""Fewer rejections are no fault, because people present the wrong card."""


class SerialLink:
    """Reopens its port after any failure. It has no thread: call `poll_link` continuously."""

    def __init__(self, settings: LinkSettings, device_kind: str) -> None:
        validate_port_name(settings.port)
        self.device_kind = device_kind
        self.port = SerialPort(settings.port, settings.baud, device_kind=device_kind)
        self.state = DeviceState.STARTING
        self.detail = ""
        """The cause and remedy if the link is lost, or of a fault that leaves it connected."""
        self.dropped_count = 0
        """The number of cards that were discarded, because they were late or could not be sent."""
        self.rejected_count = 0
        """The number of cards that could not be decoded."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def poll_link(self, on_wake: Callable[[], None] = lambda: None) -> None:
        """Wait up to about 0.1 s for input, and process it.

        `on_wake` is called in between, so that whatever it queues is sent at once.
        """
        try:
            if not self.port.is_open:
                self.port.open()
                self.reset_protocol()
            data = self.port.read()
            data = data and data + self.port.read_after_delay(_COALESCE_INTERVAL_S)
            on_wake()
            self.process_input(data)
        except SerialPortError as error:
            self.state, self.detail = DeviceState.LOST, str(error)
            time.sleep(_REOPEN_INTERVAL_S)
            on_wake()

    def wait_until_connected(self, timeout_s: float) -> None:
        """Poll until the link is up. Raise InputError if its port fails, or it is lost after `timeout_s`."""
        deadline_s = time.monotonic() + timeout_s
        while self.state != DeviceState.OK:
            self.poll_link()
            if self.state == DeviceState.LOST and (time.monotonic() > deadline_s or not self.port.is_open):
                raise InputError(self.detail)

    def close(self) -> None:
        if self.port.is_open:
            self.port.discard_output()
        self.port.close()

    def reset_protocol(self) -> None:
        """Discard all protocol state. Called whenever the port has been opened."""
        raise NotImplementedError

    def process_input(self, data: bytes) -> None:
        """Handle `data`, which may be empty, and update `state` and `detail`."""
        raise NotImplementedError


class CardRead(NamedTuple):
    card_number: str
    read_s: float
    """On the monotonic clock."""


class CardReader(SerialLink):
    def __init__(self, settings: LinkSettings) -> None:
        super().__init__(settings, "card reader")
        self._cards: list[CardRead] = []
        self._rejection_streak = 0
        self.rejection_reason = ""

    def pop_cards(self) -> list[CardRead]:
        """Return the cards that were read since the last call."""
        cards, self._cards = self._cards, []
        return cards

    def send_indicator(self, indicator: IndicatorCommand) -> None:
        """Drive the reader's LED or buzzer, if its protocol has commands for them."""

    def accept_card(self, card_number: str) -> None:
        self._rejection_streak = 0
        self._cards.append(CardRead(card_number, time.monotonic()))

    def reject_card(self, reason: str) -> None:
        if not self._rejection_streak or reason != self.rejection_reason:
            log.warning("%s", reason)
        self.rejected_count += 1
        self._rejection_streak += 1
        self.rejection_reason = reason

    def describe_fault(self) -> str:
        """Return the fault of a connected reader, or "" if it has none."""
        return self.rejection_reason if self._rejection_streak >= _MAX_CONSECUTIVE_REJECTIONS else ""
