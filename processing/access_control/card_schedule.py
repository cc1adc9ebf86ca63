"""The cards of a file, released as its frames are processed."""

import math
from collections import deque
from collections.abc import Iterable, Iterator

from footfall.processing.access_control.actions import CardPresentation

_RELEASE_DELAY_S = 0.1
"""A card waits this long, so that it follows the step that ends at the same moment."""
_MAX_FIRST_BATCH_S = 2.5
"""After a seek, earlier cards than this before the first item precede the position and are skipped."""


class CardSchedule:
    def __init__(self, cards: Iterable[CardPresentation], *, is_seekable: bool) -> None:
        self._cards = sorted(cards, key=lambda card: card.time_s)
        self._is_seekable = is_seekable
        self.rewind()

    def rewind(self) -> None:
        self._pending = deque(self._cards)
        self._is_position_unknown = self._is_seekable

    def pop_due_cards(self, time_s: float) -> Iterator[CardPresentation]:
        """Yield the cards that precede an item at `time_s`."""
        start_s = time_s - _MAX_FIRST_BATCH_S if self._is_position_unknown else -math.inf
        self._is_position_unknown = False
        while self._pending and self._pending[0].time_s + _RELEASE_DELAY_S <= time_s:
            if (card := self._pending.popleft()).time_s >= start_s:
                yield card
