"""An OSDP card reader, to which footfall is the control panel."""

import math
import time
from collections import deque
from dataclasses import dataclass

import msgspec
import osdp

from footfall.drivers.cards import osdp_channel
from footfall.drivers.cards.bit_formats import BitFormat, CardFormatError
from footfall.drivers.cards.indicators import RED_FLASH, IndicatorCommand
from footfall.drivers.cards.key_file import read_key
from footfall.drivers.cards.link import MAX_READ_DELAY_S, CardReader
from footfall.drivers.cards.osdp_channel import BufferedChannel, FrameHeader, build_device_info
from footfall.drivers.cards.settings import ReaderSettings
from footfall.drivers.common.device_status import DeviceState

_POLL_CODE = 0x60
_REFRESH_COUNT = 4
"""libosdp advances by one state per refresh. This many take it from a reply to the next command."""
_MAX_QUEUED_INDICATORS = 8
_INDICATORS_PER_POLL = 2
"""libosdp polls only when it has no command to send, so more would delay the cards until they are stale."""


@dataclass(slots=True)
class _Request:
    header: FrameHeader
    sent_s: float
    has_event: bool = False


class OsdpReader(CardReader):
    """A reader queues cards while it is not polled, so one counts only if that queue was just empty."""

    def __init__(
        self, settings: ReaderSettings, bit_format: BitFormat, *, install_mode: bool = False
    ) -> None:
        """With `install_mode`, the key is installed in a reader that accepts the default key."""
        super().__init__(settings)
        self._settings = settings
        self._bit_format = bit_format
        self._install_mode = install_mode
        self._key = read_key(settings.key_file) if settings.key_file else None
        self._is_tampered = False
        self.reset_protocol()

    def reset_protocol(self) -> None:
        self._channel = BufferedChannel()
        info = build_device_info(self._settings, self._channel, self._key, install_mode=self._install_mode)
        self._control_panel = osdp.ControlPanel([info], osdp_channel.LOG_LEVEL)
        self._request: _Request | None = None
        self._has_replied = False
        self._queue_empty_s = -math.inf
        self._alive_s = time.monotonic()
        self._indicators: deque[IndicatorCommand] = deque(maxlen=_MAX_QUEUED_INDICATORS)
        self._permanent_leds: dict[int, osdp.commands.PermanentLEDParams] = {}

    def send_indicator(self, indicator: IndicatorCommand) -> None:
        """Queue an LED or buzzer command until the reader has no card to report, unless it is unreachable."""
        if time.monotonic() - self._alive_s <= MAX_READ_DELAY_S and self._is_polling:
            self._indicators.append(indicator)

    def _submit_indicator(self, indicator: IndicatorCommand) -> None:
        """Send the command, unless the reader already shows that state."""
        command: osdp.commands.LED | osdp.commands.Buzzer
        command = msgspec.convert(indicator.fields, getattr(osdp.commands, indicator.kind))
        if isinstance(command, osdp.commands.LED) and command.permanent:
            if not command.temporary and command.permanent == self._permanent_leds.get(command.led_number):
                return
            self._permanent_leds[command.led_number] = command.permanent
        self._control_panel.submit_command(self._settings.address, command)

    def process_input(self, data: bytes) -> None:
        self._channel.push_input(data)
        for _ in range(_REFRESH_COUNT):
            self._control_panel.ctx.refresh()
            while event := self._control_panel.get_event(self._settings.address, timeout=-1):
                self._handle_event(event)
            for frame in self._channel.pop_frames():
                self._track_request(FrameHeader.from_frame(frame))
                self.port.write(frame)
        if time.monotonic() - self._alive_s > osdp_channel.LINK_TIMEOUT_S:
            self.state, self.detail = DeviceState.LOST, self._describe_outage()
            self.reset_protocol()  # libosdp itself would wait for five minutes before it tries again
        elif self._is_polling:
            self.state, self.detail = DeviceState.OK, self.describe_fault()

    def describe_fault(self) -> str:
        if self._is_tampered:
            return "The card reader reports that its tamper switch is open. Inspect it and its cable."
        return super().describe_fault()

    @property
    def _is_polling(self) -> bool:
        """Whether the reader has accepted a poll, which one that demands Secure Channel may refuse."""
        return self._is_connected() and self._queue_empty_s > -math.inf

    def _is_connected(self) -> bool:
        address = self._settings.address
        return self._control_panel.is_online(address) and (
            not self._key or self._control_panel.is_sc_active(address)
        )

    def _track_request(self, header: FrameHeader) -> None:
        """Infer the fate of the previous request: the sequence number advances only after a valid reply."""
        previous = self._request
        if previous and header.sequence_number == previous.header.sequence_number:
            return
        now_s = time.monotonic()
        self._request = _Request(header, now_s)
        if previous and header.sequence_number:
            self._has_replied = True
            if self._is_connected() and previous.header.code == _POLL_CODE and not previous.has_event:
                if not self._is_polling:  # the switch may have changed while the link was down
                    query = osdp.commands.Status(type=osdp.StatusReportType.Local)
                    self._control_panel.submit_command(self._settings.address, query)
                self._queue_empty_s = previous.sent_s
                if header.code == _POLL_CODE:  # so the last commands have all been sent
                    for _ in range(min(len(self._indicators), _INDICATORS_PER_POLL)):
                        self._submit_indicator(self._indicators.popleft())
            if self._is_polling:
                self._alive_s = now_s
        else:
            self._permanent_leds.clear()  # the link restarts, and the reader may have too
            self._indicators.clear()

    def _handle_event(self, event: osdp.events.Event) -> None:
        if self._request:
            self._request.has_event = True
        match event:
            case osdp.events.Status(type=osdp.StatusReportType.Local, report=report):
                self._is_tampered = any(report[:1])
            case osdp.events.CardRead(data=data, bits=bit_count) if self._is_connected():
                if time.monotonic() - self._queue_empty_s > MAX_READ_DELAY_S:
                    self.dropped_count += 1
                    return
                try:
                    self.accept_card(self._bit_format.decode_card(data, bit_count or 0))
                except CardFormatError as error:
                    self.reject_card(str(error))
                    self.send_indicator(RED_FLASH)

    def _describe_outage(self) -> str:
        subject = f"The card reader on {self.port.label}"
        if self._queue_empty_s > -math.inf:
            return f"{subject} no longer answers. Check its power and its wires."
        if self._has_replied and not self._key:
            return f"{subject} rejects plain text. Remove `secure_channel` = false, and install a key."
        if self._has_replied:
            return (
                f"{subject} answers, but opens no Secure Channel with the key in {self._settings.key_file}. "
                "Put it in install mode, and run `footfall osdp install-key reader`."
            )
        if self._channel.received_s > -math.inf:
            return f"{subject} sends no valid reply. Check `baud` and the A and B wires."
        return (
            f"{subject} does not answer at address {self._settings.address} and {self._settings.baud} baud. "
            "Check its power, its wires, `address` and `baud`."
        )
