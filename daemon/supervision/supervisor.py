"""The supervisor's event loop: monitors the processes, serves commands, and publishes events and status."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import zmq

from footfall.daemon import topics
from footfall.daemon.bus.network import Network
from footfall.daemon.bus.sockets import Message, Publisher, Subscriber
from footfall.daemon.clock import format_timestamp
from footfall.daemon.definitions.gallery_location import DatabaseUrl
from footfall.daemon.definitions.messages import (
    RecordingState,
    RecordingStatus,
    StationStatus,
)
from footfall.daemon.definitions.problems import ProblemState
from footfall.daemon.definitions.processes import ANALYSER_BY_DEVICE, SUPERVISOR
from footfall.daemon.gallery.log_writer import LogWriter
from footfall.daemon.recording.retention import IdlePruner
from footfall.daemon.supervision import systemd
from footfall.daemon.supervision.command_server import CommandServer
from footfall.daemon.supervision.process_manager import ProcessManager
from footfall.daemon.supervision.retained_alerts import RetainedAlerts
from footfall.daemon.supervision.run_marker import RunMarker
from footfall.drivers.common.device_status import DeviceState
from footfall.processing.events import Event
from footfall.processing.tracking.stream_merger import BarrierKind
lazy from footfall.daemon.gallery.door_health import HealthReporter
lazy from footfall.daemon.supervision.card_dispatcher import CardDispatcher

log = logging.getLogger(__name__)

STATUS_INTERVAL_S = topics.STATUS.period_s
_POLL_INTERVAL_S = 0.2
_CARD_POLL_INTERVAL_S = 0.005
_SHUTDOWN_TIMEOUT_S = 3.0
"""Time that each shutdown group has to exit before it is killed."""
_SLOW_START_NOTICE_S = 10.0
_MAX_MESSAGES_PER_DRAIN = 1000


class Supervisor:
    def __init__(
        self,
        manager: ProcessManager,
        network: Network,
        on_event: Callable[[Event], None],
        *,
        serves_clients: bool,
    ) -> None:
        """With `serves_clients` False, as on a drivers-only machine, serve no status or commands."""
        self.replay_finished = False
        self.status = manager.get_status()
        self._manager = manager
        self._on_event = on_event
        self._publisher = Publisher(network, SUPERVISOR.name) if serves_clients else None
        subscriptions: list[topics.Topic[Any]] = [topics.HEARTBEAT]
        if serves_clients:
            subscriptions += [topics.EVENT, topics.DECIDED]
        self._subscriber = Subscriber(network, subscriptions, name=SUPERVISOR.name, backlog=10_000)
        self._card_dispatcher = None
        if self._publisher and not self.status.replay and manager.config.resolve_door().accepts_cards:
            self._card_dispatcher = CardDispatcher(
                manager.config, manager.clock, self._publisher, self._dispatch_event
            )
        self._command_server = (
            CommandServer(network, manager, self._publisher, self._subscriber, self._card_dispatcher)
            if self._publisher
            else None
        )
        self._poller = zmq.Poller()
        self._poller.register(self._subscriber.socket, zmq.POLLIN)
        if self._command_server:
            self._poller.register(self._command_server.socket, zmq.POLLIN)
        self._log_writer = LogWriter(manager.config)
        self._keeps_log = serves_clients and not self.status.replay
        self._health_reporter = None
        if self._keeps_log and isinstance(manager.config.gallery, DatabaseUrl):
            self._health_reporter = HealthReporter(manager.config.gallery, manager.config.name)
        self._run_marker = RunMarker(manager.config)
        self._idle_pruner = IdlePruner()
        self._retained_alerts = RetainedAlerts()
        self._slow_start_notice_due_s = time.monotonic() + _SLOW_START_NOTICE_S
        self._logged_outages: dict[str, str] = {}
        self._status_due_s = self._check_due_s = 0.0

    def start(self) -> None:
        self._manager.start()
        self._subscriber.connect_to_publishers(
            self._manager.process_names if self._publisher else self._manager.children
        )

    def run_once(self) -> None:
        has_pending_cards = self._card_dispatcher and self._card_dispatcher.has_pending_cards
        timeout_s = _CARD_POLL_INTERVAL_S if has_pending_cards else _POLL_INTERVAL_S
        readable_sockets = dict(self._poller.poll(round(timeout_s * 1000)))
        state_changed = self._drain_messages()
        if self._card_dispatcher:
            self._card_dispatcher.dispatch_cards()
        if self._command_server:
            if self._command_server.socket in readable_sockets:
                self._command_server.handle_request(self.status)
            self._command_server.send_completed_replies()
            if not self.status.replay:
                is_recording = self.status.recording.state in (RecordingState.STARTING, RecordingState.OK)
                self._idle_pruner.prune_if_due(self._manager.config, recording=is_recording)
        now_s = time.monotonic()
        if state_changed or now_s >= self._check_due_s:
            self._check_due_s = now_s + _POLL_INTERVAL_S
            self._manager.ensure_running()
            self._publish_status(self._manager.get_status(), now_s)
            if self._keeps_log and self.status.ready:
                self._update_run_marker(now_s)
            if self._health_reporter and self._manager.has_been_ready:
                self._health_reporter.report_problems(self.status.problems)

    def stop(self) -> None:
        """Stop the children in shutdown order, so that the last walk is decided, logged and recorded."""
        self._notify_systemd("STOPPING=1")
        for group in self._manager.group_by_shutdown_order():
            for child in group:
                child.request_stop()
            deadline_s = time.monotonic() + _SHUTDOWN_TIMEOUT_S
            while any(child.running and child.loaded for child in group) and time.monotonic() < deadline_s:
                self._subscriber.socket.poll(10)
                self._drain_messages()
            for child in group:
                child.kill_process()
        self._drain_messages()
        if self._manager.has_been_ready:
            final_status = self._manager.get_status()
            stopped_devices = {
                name: replace(getattr(final_status, name), state=DeviceState.OFF, detail="")
                for name in ANALYSER_BY_DEVICE
            }
            self._status_due_s = 0.0
            self._publish_status(
                replace(
                    final_status, ready=False, processes={}, recording=RecordingStatus(), **stopped_devices
                ),
                0.0,
            )
        self._run_marker.close()
        self._log_writer.close()

    def _update_run_marker(self, now_s: float) -> None:
        """Log the outage if the previous run was killed, and mark this one as alive."""
        if killed_unix_s := self._run_marker.killed_unix_s:
            self._run_marker.killed_unix_s = None
            self._log_writer.record_outage("station killed", killed_unix_s)
            self._log_writer.record_outage("station ok", time.time())
        self._run_marker.refresh_if_due(now_s)

    def _drain_messages(self) -> bool:
        """Handle the queued messages. Return True if a heartbeat reported a change of state."""
        state_changed = False
        for _ in range(_MAX_MESSAGES_PER_DRAIN):
            if (message := self._subscriber.receive_message()) is None:
                break
            state_changed |= self._handle_message(message)
        return state_changed

    def _handle_message(self, message: Message) -> bool:
        if message.topic is topics.HEARTBEAT:
            return self._manager.handle_heartbeat(message.value)
        if message.topic is topics.EVENT:
            if self._card_dispatcher:
                self._card_dispatcher.handle_event(message.value)
            self._dispatch_event(message.value)
        elif message.value.barrier:
            self.replay_finished = message.value.barrier.kind == BarrierKind.END
        return False

    def _dispatch_event(self, event: Event) -> None:
        self._on_event(event)
        if event["event"] == "alert":
            self._retained_alerts.add_alert(event, time.monotonic())
        if self._keeps_log:
            self._log_writer.handle_event(event)

    def _publish_status(self, status: StationStatus, now_s: float) -> None:
        """Publish `status` every `STATUS_INTERVAL_S`, and immediately on a change or a new subscriber."""
        previous = self.status
        problems = status.reported_problems + self._log_writer.problems
        self.status = status = replace(status, log=self._log_writer.status, reported_problems=problems)
        self._log_status(status, now_s)
        if status.ready and not previous.ready:
            self._notify_systemd("READY=1")
        interval_elapsed = now_s >= self._status_due_s
        if interval_elapsed:
            self._status_due_s = max(self._status_due_s + STATUS_INTERVAL_S, now_s + STATUS_INTERVAL_S / 2)
            self._notify_systemd("WATCHDOG=1")
        event_is_due = interval_elapsed or _get_state_key(status) != _get_state_key(previous)
        if event_is_due:
            event = status.to_event()
            if not status.replay:
                event["time"] = format_timestamp()
            self._dispatch_event(event)
            if self._publisher:
                self._publisher.send_message(topics.EVENT, event)
        gallery_changed = (status.enrolment, status.people) != (previous.enrolment, previous.people)
        if self._publisher and (self._publisher.refresh_subscriptions() or event_is_due or gallery_changed):
            self._publisher.send_message(topics.STATUS, status)
            self._publisher.send_message(topics.RETAINED, self._retained_alerts.list_alerts(time.monotonic()))

    def _log_status(self, status: StationStatus, now_s: float) -> None:
        if (
            now_s > self._slow_start_notice_due_s
            and self._manager.settings_validated
            and not (self._manager.has_been_ready or status.replay)
        ):
            self._slow_start_notice_due_s = math.inf
            log.info("still starting: this is slower once after an install, and with a large gallery.")
        problems = status.problems
        for problem in problems:
            is_new = problem.detail != self._logged_outages.get(problem.component)
            if is_new and problem.state in (ProblemState.LOST, ProblemState.BEHIND):  # others log their own
                self._logged_outages[problem.component] = problem.detail
                log.warning("%s", problem.detail)
        if status.ready:
            for component in self._logged_outages.keys() - {problem.component for problem in problems}:
                del self._logged_outages[component]
                log.info("the %s has recovered.", component)

    def _notify_systemd(self, state: str) -> None:
        if not self.status.replay:
            systemd.send_notification(state)


def _get_state_key(status: StationStatus) -> object:
    return (
        status.ready,
        status.mat.state,
        status.camera.state,
        status.recording.state,
        [problem.summary for problem in status.problems if problem.state is not ProblemState.STARTING],
    )
