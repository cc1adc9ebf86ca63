"""A serial card reader that prints each card's number on a line."""

import math
import re
import time

from footfall.drivers.card_number import normalise_card_number
from footfall.drivers.cards.link import MAX_READ_DELAY_S, CardReader
from footfall.drivers.cards.settings import ReaderSettings
from footfall.drivers.common.device_status import DeviceState

MIN_REPEAT_GAP_S = 1.0
"""Some readers repeat a card while it is held. It counts again only after an absence of this length."""
_LINE_SEPARATOR = re.compile(rb"[\r\n\x02\x03]")
"""Line ends, and the STX and ETX with which some readers frame a line."""
_MAX_LINE_BYTES = 100


class LineReader(CardReader):
    """The reader sends nothing between cards, so it counts as connected while its port is open."""

    def __init__(self, settings: ReaderSettings) -> None:
        super().__init__(settings)
        self._is_hexadecimal = settings.hexadecimal
        self._previous_line = b""
        self._previous_line_s = -math.inf
        self.reset_protocol()

    def reset_protocol(self) -> None:
        self._partial_line = b""
        self._is_synchronised = False
        """False until a line ends or the reader pauses, since the end of a number is another number."""
        self._polled_s = self._received_s = time.monotonic()

    def process_input(self, data: bytes) -> None:
        now_s = time.monotonic()
        is_late = now_s - self._polled_s > MAX_READ_DELAY_S
        self._polled_s = now_s
        *lines, self._partial_line = _LINE_SEPARATOR.split(self._partial_line + data)
        if is_late:
            self.dropped_count += sum(map(bool, lines))
            self._is_synchronised = False
        else:
            for line in lines:
                if self._is_synchronised and line.strip():
                    self._handle_line(line.strip(), now_s)
                self._is_synchronised = True
        self._partial_line = self._partial_line[: _MAX_LINE_BYTES + 1]
        if not data and not self._partial_line:
            self._is_synchronised = True
        if data:
            self._received_s = now_s
        elif self._partial_line and now_s - self._received_s > MAX_READ_DELAY_S:
            self._partial_line = b""
            self.reject_card("The card reader sent text with no line end. Check `cards.reader.baud`.")
        self.state, self.detail = DeviceState.OK, self.describe_fault()

    def _handle_line(self, line: bytes, now_s: float) -> None:
        is_repeat = line == self._previous_line and now_s - self._previous_line_s < MIN_REPEAT_GAP_S
        self._previous_line, self._previous_line_s = line, now_s
        if is_repeat:
            return
        try:
            text = line.decode("ascii")
            if self._is_hexadecimal:
                text = str(int(re.sub(r"[ :-]", "", text), 16))
            self.accept_card(normalise_card_number(text))
        except ValueError:  # its message may quote the line
            self.reject_card(
                "The card reader sent a line that is no card number. "
                "Check `baud` and `hexadecimal` under [cards.reader]."
            )
