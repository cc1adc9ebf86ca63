"""Selects a live station's unmatched walks for the review store."""

import time
from collections import deque
from collections.abc import Callable
from functools import partial

from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery.review import ReviewStore
from footfall.processing.access_control.actions import Alert, AlertKind, DoorAction
from footfall.processing.recognition.types import DecisionReason, WalkUpdate

_CARD_MARGIN_S = 2.0
"""The time that a card may take from the reader to its verification."""
_MAX_EXCLUDED_WALK_COUNT = 1000


class ReviewCollector:
    """Holds each walk in memory until no card can be paired with it, and then passes a task to `submit_task`.

    A walk with a card is not kept, because its owner's consent decides whether its steps are stored.
    """

    def __init__(self, config: Config, submit_task: Callable[[Callable[[], object]], None]) -> None:
        assert config.review.max_days
        door = config.resolve_door()
        self._store_walk = partial(
            ReviewStore(config.gallery).add_walk, station=config.name, max_days=config.review.max_days
        )
        self._submit_task = submit_task
        self._delay_s = door.pairing_s + _CARD_MARGIN_S if door.accepts_cards else 0.0
        self._held_walks: deque[tuple[float, int, Callable[[], object]]] = deque()
        """The due time, the number and the task of each walk."""
        self._excluded_numbers: deque[int] = deque(maxlen=_MAX_EXCLUDED_WALK_COUNT)

    def handle_update(self, update: WalkUpdate, *, is_enrolling: bool) -> None:
        decision = update.decision
        if is_enrolling and decision.walk not in self._excluded_numbers:
            self._excluded_numbers.append(decision.walk)
        if not decision.final or decision.person or decision.reason == DecisionReason.NO_LONGER_ENROLLED:
            return
        if steps := [step.step for step in update.walk.footprints if step.is_complete and step.step.side]:
            task = partial(self._store_walk, steps, unix_s=time.time())
            self._held_walks.append((time.monotonic() + self._delay_s, decision.walk, task))

    def handle_action(self, action: DoorAction) -> None:
        is_repeated = isinstance(action, Alert) and action.kind == AlertKind.REPEATED
        if action.walk is not None and (action.person or is_repeated):
            self._excluded_numbers.append(action.walk)

    def submit_due_walks(self) -> None:
        while self._held_walks and self._held_walks[0][0] <= time.monotonic():
            _, number, task = self._held_walks.popleft()
            if number not in self._excluded_numbers:
                self._submit_task(task)
