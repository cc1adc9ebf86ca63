"""The base class of the workers that service a link to a card reader or a panel."""

from typing import Any

from footfall.daemon.definitions.problems import Problem, ProblemState
from footfall.daemon.workers.base import Worker
from footfall.drivers.cards.link import SerialLink
from footfall.drivers.common.device_status import DeviceState

_MAX_MESSAGES_PER_POLL = 100


class CardLinkWorker(Worker):
    """Blocks on the serial port and not on the bus, because the other end expects prompt replies."""

    link: SerialLink
    _reported_problems: tuple[Problem, ...] = ()

    def publish_results(self) -> None:
        """Pass on what the link has received."""
        raise NotImplementedError

    def run_once(self) -> None:
        self.link.poll_link(self._handle_queued_messages)
        self.publish_results()
        if (problems := self._list_problems()) != self._reported_problems:
            self._reported_problems = problems
            self.send_heartbeat()

    def _handle_queued_messages(self) -> None:
        for _ in range(_MAX_MESSAGES_PER_POLL):
            if not (message := self.subscriber.receive_message()):
                break
            self.handle_message(message)

    def close(self) -> None:
        self.link.close()

    def get_heartbeat_fields(self) -> dict[str, Any]:
        previous, subscriber, link = self.previous_heartbeat, self.subscriber, self.link
        return {
            "problems": self._list_problems(),
            "lost": previous.lost + subscriber.lost_counts.total() + link.dropped_count,
            "malformed": previous.malformed + subscriber.malformed_count + link.rejected_count,
        }

    def _list_problems(self) -> tuple[Problem, ...]:
        link = self.link
        if link.state != DeviceState.OK:
            return (Problem(link.device_kind, ProblemState(link.state), link.detail),)
        return (Problem(link.device_kind, ProblemState.FAILING, link.detail),) if link.detail else ()
