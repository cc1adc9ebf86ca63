"""Sends each admitted person's card to the access-control panel, and publishes the panel's LED commands."""

import time

from footfall.daemon import topics
from footfall.daemon.bus.sockets import Message, Publisher, Subscriber
from footfall.daemon.definitions.launch import LaunchParameters
from footfall.daemon.gallery.door_access_list import DoorAccessList
from footfall.daemon.outputs.base import compute_deadline_s
from footfall.daemon.workers.card_link import CardLinkWorker
from footfall.drivers.cards.connection import create_panel_link
from footfall.drivers.cards.indicators import IndicatorCommand
from footfall.drivers.errors import InputError
lazy from footfall.drivers.cards.panel_link import PanelLink

_LED_REFRESH_INTERVAL_S = 1.0
"""A panel sets an LED's permanent state once, so it is repeated for a reader that connects later."""


class PanelOutput(CardLinkWorker):
    link: PanelLink

    def __init__(self, launch: LaunchParameters, publisher: Publisher, subscriber: Subscriber) -> None:
        super().__init__(launch, publisher, subscriber)
        self.link = create_panel_link(launch.config.cards)
        self._access_list = DoorAccessList(launch.config)
        self._permanent_leds: dict[int, IndicatorCommand] = {}
        self._led_refresh_due_s = 0.0

    def handle_message(self, message: Message) -> None:
        event = message.value
        if event["event"] != "admit":
            return
        deadline_s = compute_deadline_s(event)
        try:
            if card_number := self._access_list.find_card_number(event["credential_id"]):
                self.link.send_card(card_number, deadline_s)
            else:  # it was revoked after the decision
                self.link.dropped_count += 1
        except InputError as error:
            self.link.report_dropped_card(str(error))

    def publish_results(self) -> None:
        while self.link.indicators:
            indicator = self.link.indicators.popleft()
            self.publisher.send_message(topics.INDICATOR, indicator)
            if indicator.fields.get("permanent"):
                fields = indicator.fields | {"temporary": None}
                self._permanent_leds[indicator.fields["led_number"]] = IndicatorCommand("LED", fields)
        if (now_s := time.monotonic()) >= self._led_refresh_due_s:
            self._led_refresh_due_s = now_s + _LED_REFRESH_INTERVAL_S
            for indicator in self._permanent_leds.values():
                self.publisher.send_message(topics.INDICATOR, indicator)
