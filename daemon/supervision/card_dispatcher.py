"""Looks up each presented card, and has the recogniser decide it or, failing that, decides it here.

A card number ends here: it arrives on the command socket, and only the card's rights are published.
"""

import logging
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

from footfall.daemon import topics
from footfall.daemon.bus.sockets import Publisher
from footfall.daemon.clock import MAX_FRAME_AGE_S, StationClock
from footfall.daemon.commands import PresentCard
from footfall.daemon.definitions.messages import CardRequest
from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery.door_access_list import DoorAccessList
from footfall.daemon.gallery.entry_ledger import EntryLedger
from footfall.daemon.gallery.log_writer import is_logged_walk_event
from footfall.drivers.card_number import normalise_card_number
from footfall.drivers.errors import InputError
from footfall.processing.access_control.access_controller import AccessController
from footfall.processing.access_control.access_rights import AccessRights
from footfall.processing.access_control.actions import CardPresentation, DoorAction
from footfall.processing.events import Event, build_door_event
from footfall.processing.recognition.types import DenyReason

log = logging.getLogger(__name__)

_RECOGNISER_TIMEOUT_S = 0.5
"""The recogniser ignores a card after this long, so that no card is decided twice."""
_REPLY_DELAY_S = 0.2
"""The time for its `card` event to arrive, if it takes the card at the last moment."""
_MAX_PENDING_CARDS = 8


class _Lookup(NamedTuple):
    arrived_s: float
    future: Future[AccessRights]


class CardDispatcher:
    def __init__(
        self, config: Config, clock: StationClock, publisher: Publisher, on_event: Callable[[Event], None]
    ) -> None:
        self._config = config
        self._clock = clock
        self._publisher = publisher
        self._on_event = on_event
        self._access_list = DoorAccessList(config)
        self._entry_ledger = EntryLedger(config)
        self._executor = ThreadPoolExecutor(1)
        self._executor.submit(self._access_list.load_access_lists)  # so that the first card is as fast
        self._lookups: deque[_Lookup] = deque()
        self._requests: list[CardRequest] = []

    @property
    def has_pending_cards(self) -> bool:
        return bool(self._lookups or self._requests)

    def submit_card(self, command: PresentCard) -> None:
        number = normalise_card_number(command.number)
        arrived_s = self._clock.get_time_s() if command.arrived_s is None else command.arrived_s
        if self._clock.is_stale(arrived_s):
            raise InputError(f"the card was read over {MAX_FRAME_AGE_S:g} s ago. Present it again.")
        if len(self._lookups) + len(self._requests) >= _MAX_PENDING_CARDS:
            raise InputError(f"{_MAX_PENDING_CARDS} cards are waiting for a decision. Present it again.")
        self._lookups.append(_Lookup(arrived_s, self._executor.submit(self._look_up_card, number)))

    def handle_event(self, event: Event) -> None:
        """Call it with each event of the recogniser, whose `card` event shows that it has taken a card."""
        if event["event"] == "card":
            for request in self._requests:
                if request.rights.credential_id == event["credential_id"]:
                    self._requests.remove(request)
                    break

    def dispatch_cards(self) -> None:
        now_s = self._clock.get_time_s()
        while self._lookups and self._lookups[0].future.done():
            arrived_s, future = self._lookups.popleft()
            rights = future.result()
            if self._clock.is_stale(arrived_s):
                rights = replace(rights, deny_reason=rights.deny_reason or DenyReason.STALE)
            request = CardRequest(
                rights=rights, arrived_s=arrived_s, deadline_s=now_s + _RECOGNISER_TIMEOUT_S
            )
            self._publisher.refresh_subscriptions()
            if "recogniser" in self._publisher.subscriber_names:
                self._publisher.send_message(topics.CARD, request)
                self._requests.append(request)
            else:
                self._decide_without_recogniser(request)
        while self._requests and now_s > self._requests[0].deadline_s + _REPLY_DELAY_S:
            self._decide_without_recogniser(self._requests.pop(0))

    def _look_up_card(self, number: str) -> AccessRights:
        try:
            return self._access_list.find_card(number)
        except (InputError, OSError) as error:
            log.warning("a card was denied: %s", error)
            return AccessRights(person=None, deny_reason=DenyReason.OFFLINE)

    def _decide_without_recogniser(self, request: CardRequest) -> None:
        arrived_s = request.arrived_s
        card = CardPresentation(
            rights=request.rights, time_s=round(arrived_s, 4), arrived_s=arrived_s, is_mat_available=False
        )
        for action in AccessController(self._config.resolve_door()).present_card(card):
            if isinstance(action, DoorAction):
                event = build_door_event(action, self._config.name)
                event["time"] = self._clock.to_timestamp(arrived_s)
                self._publisher.send_message(topics.EVENT, event)
                if is_logged_walk_event(event):
                    self._entry_ledger.count_published_event()
                self._on_event(event)
