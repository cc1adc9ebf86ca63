"""The card reader's worker. A card goes to the command socket, because any client may read a topic."""

import logging

from footfall.daemon import topics
from footfall.daemon.bus.command_client import send_command
from footfall.daemon.bus.sockets import Message, Publisher, Subscriber
from footfall.daemon.clock import MAX_FRAME_AGE_S
from footfall.daemon.commands import PresentCard
from footfall.daemon.definitions.launch import LaunchParameters
from footfall.daemon.workers.card_link import CardLinkWorker
from footfall.drivers.cards.connection import create_reader
from footfall.drivers.cards.indicators import GREEN_FLASH, RED_FLASH
from footfall.drivers.cards.link import CardReader
from footfall.drivers.errors import InputError

log = logging.getLogger(__name__)


class CardReaderWorker(CardLinkWorker):
    link: CardReader

    def __init__(self, launch: LaunchParameters, publisher: Publisher, subscriber: Subscriber) -> None:
        super().__init__(launch, publisher, subscriber)
        self.link = create_reader(launch.config.cards)

    def publish_results(self) -> None:
        for card_number, read_s in self.link.pop_cards():
            command = PresentCard(card_number, arrived_s=read_s - self.launch.origin_s)
            try:
                send_command(self.launch.config, command, MAX_FRAME_AGE_S)
            except (InputError, TimeoutError) as error:
                log.warning("a card was not accepted: %s", str(error) or "the station did not reply in time.")
                self.link.dropped_count += 1
                self.link.send_indicator(RED_FLASH)

    def handle_message(self, message: Message) -> None:
        """Show the panel's commands, and the outcomes that no panel sees."""
        value = message.value
        if message.topic is topics.INDICATOR:
            self.link.send_indicator(value)
        elif value["event"] == "deny" and value.get("method") == "credential":
            self.link.send_indicator(RED_FLASH)
        elif value["event"] == "admit" and not self.launch.config.cards.panel:
            self.link.send_indicator(GREEN_FLASH)
