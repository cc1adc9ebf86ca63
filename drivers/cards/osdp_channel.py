"""The byte channel between libosdp and a serial port, and the parameters that both ends of a link share."""

import logging
import math
import time
from typing import Any, NamedTuple

import osdp

from footfall.drivers.cards.settings import LinkSettings

log = logging.getLogger(__name__)

LINK_TIMEOUT_S = 4.0
"""A link with no valid traffic for this long is lost."""
LOG_LEVEL = osdp.LogLevel.Error
_START_OF_MESSAGE = 0x53
_SECURITY_BLOCK_FLAG = 0x08
_HEADER_BYTES = 5
_MAX_BUFFERED_BYTES = 4096

osdp.set_log_handler(lambda _address, _level, message, *_: log.debug("libosdp: %s", message))


class FrameHeader(NamedTuple):
    sequence_number: int
    code: int
    """The command or reply code, which Secure Channel does not encrypt."""

    @classmethod
    def from_frame(cls, frame: bytes) -> FrameHeader:
        frame = frame[frame.index(_START_OF_MESSAGE) :]
        control = frame[_HEADER_BYTES - 1]
        security_block_bytes = frame[_HEADER_BYTES] if control & _SECURITY_BLOCK_FLAG else 0
        return cls(control & 3, frame[_HEADER_BYTES + security_block_bytes])


class BufferedChannel(osdp.Channel):
    """Buffers both directions, so that no port error is raised inside a callback from libosdp."""

    def __init__(self) -> None:
        self._input = b""
        self._expected_echo = self._partial_echo = b""
        self._frames: list[bytes] = []
        self.received_s = -math.inf

    def push_input(self, data: bytes) -> None:
        """Buffer `data`, less the echo of the last frame, which some RS-485 adapters return."""
        data = self._partial_echo + data
        if len(data) < len(self._expected_echo) and self._expected_echo.startswith(data):
            self._partial_echo = data
            return
        data = data.removeprefix(self._expected_echo)
        self._expected_echo = self._partial_echo = b""
        if data:
            self._input = (self._input + data)[-_MAX_BUFFERED_BYTES:]
            self.received_s = time.monotonic()

    def pop_frames(self) -> list[bytes]:
        """Return the frames that libosdp has written since the last call."""
        frames, self._frames = self._frames, []
        return frames

    def read(self, max_bytes: int) -> bytes:
        data, self._input = self._input[:max_bytes], self._input[max_bytes:]
        return data

    def write(self, buf: bytes) -> int:
        self._frames.append(bytes(buf))
        self._expected_echo = bytes(buf)
        return len(buf)

    def flush(self) -> None:
        self._input = b""


def build_device_info(
    settings: LinkSettings, channel: osdp.Channel, key: bytes | None, *, install_mode: bool = False
) -> osdp.PDInfo:
    """With a key there is no fallback to plain text, or to the default key unless in `install_mode`."""
    flags = [osdp.LibFlag.InstallMode] if install_mode else [osdp.LibFlag.EnforceSecure] if key else []
    return osdp.PDInfo(settings.address, channel, scbk=key, flags=flags, baud_rate=settings.baud)


class _Peripheral(osdp.PeripheralDevice):
    def _internal_command_handler(self, command: dict[str, Any]) -> tuple[int, dict[str, Any] | None]:
        """Acknowledge an LED or buzzer command that libosdp's classes cannot represent, such as a no-op."""
        try:
            return super()._internal_command_handler(command)
        except osdp.MarshalError:  # not logged, because its message may quote a key
            is_indicator = command["command"] in (osdp.CommandId.LED, osdp.CommandId.Buzzer)
            return (0 if is_indicator else -int(osdp.NakError().code)), None


def create_peripheral(info: osdp.PDInfo, command_handler: osdp.CommandHandler) -> osdp.PeripheralDevice:
    """Return a device that describes itself as a card reader with LEDs and a buzzer."""
    capabilities = osdp.PDCapabilities(
        [
            (osdp.Capability.CardDataFormat, 1, 0),  # an array of bits
            (osdp.Capability.LEDControl, 4, 2),  # timed commands and three colours, for two LEDs
            (osdp.Capability.AudibleControl, 2, 1),  # timed commands
        ]
    )
    return _Peripheral(info, capabilities, LOG_LEVEL, command_handler)
