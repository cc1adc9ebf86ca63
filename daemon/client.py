"""Subscribe to a running station's topics, and send it commands."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, Self

from footfall.daemon import topics
from footfall.daemon.bus.command_client import send_command
from footfall.daemon.bus.network import Network
from footfall.daemon.bus.runtime_directory import describe_running_stations, find_running_stations
from footfall.daemon.bus.sockets import Message, Subscriber
from footfall.daemon.commands import CancelEnrolment, Command, Enrol
from footfall.daemon.config import load
from footfall.daemon.definitions.messages import StationStatus
from footfall.daemon.definitions.settings import Config
from footfall.daemon.topics import Topic
from footfall.drivers.errors import InputError
from footfall.processing.events import Event
from footfall.processing.tracking.live_enrolment import EnrolmentProgress

_RECEIVE_BACKLOG = 200
_MAX_BATCH_SIZE = 2000


class StationNotFoundError(InputError):
    """No station responded in time. The message lists any other stations that run on this machine."""

    def __init__(self, config: Config) -> None:
        if not config.bus.host and (running := find_running_stations(config)):
            hint = describe_running_stations(running)
            super().__init__(f'no station "{config.name}" answers on {config.gallery}. {hint}')
            return
        target = f"at {config.bus.host} that takes these keys" if config.bus.host else f"on {config.gallery}"
        super().__init__(
            f"no station is running {target}. Start `footfall daemon`, with the same --config and --gallery."
        )


class Client:
    """A connection to a station. It may be created before the station starts, and survives restarts.

    Call `receive`, `newest` and `events` from one thread only. `command`, `status` and `enrol` open their own
    sockets, and may be called from any thread.

    Args:
        config: Identifies the station by its gallery and name, or by `bus.host`. Defaults to the user's
            config file.
        subscriptions: The topics to receive, from `footfall.daemon.topics`.
    """

    def __init__(
        self, config: Config | None = None, subscriptions: Iterable[Topic[Any]] = (topics.EVENT,)
    ) -> None:
        self.config = config or load()
        self._topics = tuple(subscriptions)
        self._open_subscriber(self.config)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._network.close()

    @property
    def lost(self) -> int:
        """The number of messages (frames, on `mat`) that were dropped because this client read too slowly."""
        return self._subscriber.lost_counts.total()

    def receive(self, timeout_s: float = 0.0) -> Message | None:
        """Receive the next message of any subscribed topic.

        Args:
            timeout_s: The maximum time to wait. 0 does not block.

        Returns:
            The message, with its `topic` and `value`, or None on timeout.
        """
        return self._subscriber.receive_message(timeout_s)

    def newest(self) -> list[Message]:
        """Return the queued messages in order, keeping only the newest of each conflatable topic.

        Never blocks.
        """
        messages: dict[object, Message] = {}
        for index in range(_MAX_BATCH_SIZE):
            if (message := self.receive()) is None:
                break
            key = message.topic if message.topic.conflatable else index
            messages.pop(key, None)  # reinserting moves the key to the end
            messages[key] = message
        return list(messages.values())

    def events(self, timeout_s: float | None = None) -> Iterator[Event]:
        """Yield the events that `--json` prints.

        Args:
            timeout_s: The maximum time to wait for each message. None waits indefinitely.

        Raises:
            StationNotFoundError: No message arrived within `timeout_s`.
        """
        while True:
            if message := self.receive(timeout_s or 60):
                if message.topic is topics.EVENT:
                    yield message.value
            elif timeout_s:
                raise StationNotFoundError(self.config)

    def status(self, timeout_s: float = 5.0) -> StationStatus:
        """Return the station's current status.

        Args:
            timeout_s: The maximum time to wait for it.

        Raises:
            StationNotFoundError: No status arrived within `timeout_s`.
        """
        with Client(self.config, [topics.STATUS]) as status_client:
            return status_client._receive_status(timeout_s)

    def command(self, command: Command, timeout_s: float = 3.0) -> Any:
        """Send a command, and wait until the station has accepted it.

        Args:
            command: A command from `footfall.daemon.commands`.
            timeout_s: The maximum time to wait for the endpoint, and then for the reply.

        Returns:
            The reply's value, which is None for most commands.

        Raises:
            StationNotFoundError: No reply arrived within `timeout_s`.
            InputError: The station rejected the command.
        """
        try:
            return send_command(self.config, command, timeout_s)
        except TimeoutError:
            raise StationNotFoundError(self.config) from None

    def enrol(self, name: str, timeout_s: float = 10.0) -> Iterator[EnrolmentProgress]:
        """Enrol the next walker. Closing the iterator before the enrolment has finished cancels it.

        Args:
            name: The name to enrol them under.
            timeout_s: The maximum time to wait for each reply or status from the station.

        Yields:
            The progress whenever it changes, until the enrolment has finished.

        Raises:
            InputError: The station rejected the command, restarted, or did not respond within `timeout_s`.
        """
        request_id = os.urandom(8).hex()
        last_progress = None
        with Client(self.config, [topics.STATUS]) as status_client:
            while not status_client._receive_status(timeout_s).ready:
                pass
            self.command(Enrol(name, request_id), timeout_s)
            last_received_s = time.monotonic()
            try:
                while not (last_progress and last_progress.is_finished):
                    progress = status_client._receive_status(timeout_s).enrolment
                    if progress and progress.request_id == request_id:
                        last_received_s = time.monotonic()
                        if progress != last_progress:
                            last_progress = progress
                            yield progress
                    elif time.monotonic() - last_received_s > timeout_s:
                        raise InputError("the station restarted during the enrolment. Begin it again.")
            finally:
                if not (last_progress and last_progress.is_finished):
                    with suppress(InputError):
                        self.command(CancelEnrolment(), 1.0)

    def _open_subscriber(self, config: Config) -> None:
        self._network = Network(config)
        self._subscriber = Subscriber(self._network, self._topics, backlog=_RECEIVE_BACKLOG)
        self._subscriber.connect_to_publishers()

    def _receive_status(self, timeout_s: float) -> StationStatus:
        if (message := self.receive(timeout_s)) is None:
            raise StationNotFoundError(self.config)
        status: StationStatus = message.value
        return status
