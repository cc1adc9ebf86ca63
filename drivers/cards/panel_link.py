"""The OSDP link to an access-control panel, to which footfall is a card reader."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import msgspec
import osdp

from footfall.drivers.cards import osdp_channel
from footfall.drivers.cards.indicators import IndicatorCommand
from footfall.drivers.cards.key_file import read_key, write_key
from footfall.drivers.cards.link import SerialLink
from footfall.drivers.cards.osdp_channel import BufferedChannel, FrameHeader, build_device_info
from footfall.drivers.cards.settings import CardSettings, LinkSettings
from footfall.drivers.common.device_status import DeviceState
from footfall.drivers.errors import InputError

log = logging.getLogger(__name__)

_SETUP_REPLY_CODES = 0x41, 0x45, 0x46, 0x76, 0x78
"""NAK, PDID, PDCAP, CCRYPT and RMAC_I, which do not show that the panel accepts the link."""
_REFRESH_COUNT = 2
_MAX_QUEUED_INDICATORS = 64
_MAX_REMEMBERED_CARDS = 16
_MIN_PRESENTATION_GAP_S = 0.1
"""A card whose deadline is this close to an earlier one's is the same presentation, decided twice."""
_EXPIRED_CARD_ERROR = "A card expired before the panel took it. Check the link and the machine's load."


@dataclass(frozen=True, slots=True)
class _Card:
    event: osdp.events.CardRead
    deadline_s: float


class PanelLink(SerialLink):
    """Cards wait here with their deadlines, and are in libosdp's queue only while it handles a command."""

    def __init__(self, settings: LinkSettings, cards: CardSettings, *, install_mode: bool = False) -> None:
        """With `install_mode` the key file is not read, and the panel may connect with the default key."""
        super().__init__(settings, "panel")
        self.indicators: deque[IndicatorCommand] = deque(maxlen=_MAX_QUEUED_INDICATORS)
        """The LED and buzzer commands that the panel has sent, for the caller to remove."""
        self.key = read_key(settings.key_file) if settings.key_file and not install_mode else None
        self._settings = settings
        self._install_mode = install_mode
        self._cards: deque[_Card] = deque()
        self._recent_cards: deque[_Card] = deque(maxlen=_MAX_REMEMBERED_CARDS)
        self._card_settings = cards
        self._key_error = self._card_error = ""
        self.reset_protocol()

    def reset_protocol(self) -> None:
        self._channel = BufferedChannel()
        install_mode = self._install_mode and not self.key
        info = build_device_info(self._settings, self._channel, self.key, install_mode=install_mode)
        self._device = osdp_channel.create_peripheral(info, self._handle_command)
        self._alive_s = time.monotonic()
        self._replied_s = -math.inf
        self._last_reply: FrameHeader | None = None
        self._last_reply_deadline_s = math.inf

    def send_card(self, card_number: str, deadline_s: float) -> None:
        """Queue a card, which is dropped unless the panel polls before `deadline_s` on the monotonic clock.

        The same presentation is queued once, because a panel's anti-passback rule would deny a repeat.
        Raises CardFormatError if the number does not fit the format.
        """
        bit_format = self._card_settings.bit_format
        data = bit_format.encode_card(card_number, self._card_settings.facility_code)
        card_format = osdp.CardFormat.Wiegand if bit_format.parity_bits else osdp.CardFormat.Unspecified
        event = osdp.events.CardRead(format=card_format, data=data, bits=bit_format.bit_count)
        if not any(
            card.event == event and abs(card.deadline_s - deadline_s) < _MIN_PRESENTATION_GAP_S
            for card in self._recent_cards
        ):
            self._cards.append(_Card(event, deadline_s))
            self._recent_cards.append(self._cards[-1])

    def report_dropped_card(self, reason: str) -> None:
        """Count a card that was not delivered. `reason` is the link's fault until the next one is."""
        log.warning("%s", reason)
        self.dropped_count += 1
        self._card_error = reason

    def poll_link(self, on_wake: Callable[[], None] = lambda: None) -> None:
        super().poll_link(on_wake)
        self._drop_expired_cards()
        if self.state == DeviceState.LOST:
            self._card_error = ""  # the outage explains it, and it must not outlast the outage

    def process_input(self, data: bytes) -> None:
        self._channel.push_input(data)
        for _ in range(_REFRESH_COUNT):
            self._refresh_device()
        if time.monotonic() - self._alive_s > osdp_channel.LINK_TIMEOUT_S:
            self.state, self.detail = DeviceState.LOST, self._describe_outage()
        elif self._replied_s == self._alive_s:
            self.state, self.detail = DeviceState.OK, self._key_error or self._card_error

    def _refresh_device(self) -> None:
        self._drop_expired_cards()
        is_offered = (
            bool(self._cards) and self._is_connected() and self._device.submit_event(self._cards[0].event)
        )
        self._device.ctx.refresh()
        card = self._cards.popleft() if is_offered and not self._device.flush_events() else None
        while self._device.get_command(timeout=-1):  # libosdp keeps a copy of each handled command
            pass
        for frame in self._channel.pop_frames():
            header = FrameHeader.from_frame(frame)
            if card:
                self._last_reply_deadline_s, self._card_error = card.deadline_s, ""
            elif header != self._last_reply:  # otherwise it is a retransmission
                self._last_reply_deadline_s = math.inf
            self._last_reply = header
            self._replied_s = time.monotonic()
            if self._is_connected() and header.code not in _SETUP_REPLY_CODES:
                self._alive_s = self._replied_s
            if self._replied_s <= self._last_reply_deadline_s:
                self.port.write(frame)
            else:  # the panel missed a card and repeats its poll, which libosdp answers from a cache
                self.report_dropped_card(_EXPIRED_CARD_ERROR)
                self.reset_protocol()

    def _drop_expired_cards(self) -> None:
        now_s = time.monotonic()
        for card in [card for card in self._cards if card.deadline_s <= now_s]:
            self._cards.remove(card)
            self.report_dropped_card(_EXPIRED_CARD_ERROR)

    def _is_connected(self) -> bool:
        if self._settings.is_encrypted:
            return bool(self.key) and self._device.is_sc_active()
        return self._device.is_online()

    def _handle_command(self, command: osdp.commands.Command) -> osdp.commands.Command | None:
        match command:
            case osdp.commands.LED():
                self.indicators.append(IndicatorCommand("LED", msgspec.to_builtins(command)))
            case osdp.commands.Buzzer():
                self.indicators.append(IndicatorCommand("Buzzer", msgspec.to_builtins(command)))
            case osdp.commands.Status(type=osdp.StatusReportType.Local):
                return osdp.commands.Status(type=command.type, report=bytes(2))  # no tamper, no power failure
            case osdp.commands.Status(type=osdp.StatusReportType.Reader):
                return osdp.commands.Status(type=command.type, report=b"")  # no downstream readers
            case osdp.commands.Keyset(data=key):
                self._save_key(key)
            case _:
                raise osdp.NakError
        return None

    def _save_key(self, key: bytes) -> None:
        """Store the key that the panel sets. If that fails, reject it, so that both ends keep the old one."""
        assert self._settings.key_file
        try:
            write_key(self._settings.key_file, key)
        except (InputError, OSError) as error:
            self._key_error = f"The panel's new key can't be saved ({error}). Make its directory writable."
            raise osdp.NakError from None
        self.key, self._key_error = key, ""
        log.info("the panel has set a new key, which is now in %s.", self._settings.key_file)

    def _describe_outage(self) -> str:
        subject = f"The panel on {self.port.label}"
        if self._key_error:
            return self._key_error
        if self._replied_s > self._alive_s and not self._settings.is_encrypted:
            return f"{subject} rejects plain text. Remove `secure_channel` = false, and install a key."
        if self._replied_s > self._alive_s:
            return (
                f"{subject} opens no Secure Channel with the key in {self._settings.key_file}. "
                "Turn Secure Channel on at the panel, and run `footfall osdp install-key panel`."
            )
        if time.monotonic() - self._channel.received_s < osdp_channel.LINK_TIMEOUT_S:
            return (
                f"{subject} sends no valid command to address {self._settings.address}. "
                "Check `address`, `baud` and the A and B wires."
            )
        return (
            f"{subject} does not poll. Check its power, its wires, and that its reader port is set to OSDP."
        )
