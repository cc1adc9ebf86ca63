"""The window's only interface to a station. No method but `execute_command` and `close` blocks."""

import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from footfall.daemon import topics
from footfall.daemon.bus.sockets import Message
from footfall.daemon.commands import CancelEnrolment, Command, Enrol
from footfall.daemon.definitions.launch import ReplayOptions
from footfall.daemon.definitions.messages import StationStatus
from footfall.daemon.topics import Topic
from footfall.daemon.viewer import ViewerClient
from footfall.drivers.errors import InputError
from footfall.processing.tracking.live_enrolment import EnrolmentProgress
from footfall.ui.monitor.state.background_jobs import BackgroundJobs, ErrorHandler

SUBSCRIPTIONS: tuple[Topic[Any], ...] = (
    topics.MAT,
    topics.GROWING,
    topics.CAMERA,
    topics.SIGHTING,
    topics.UPDATE,
    topics.EVENT,
    topics.OBJECT,
    topics.DECIDED,
    topics.STATUS,
    topics.PLAYBACK,
    topics.TIMELINE,
)
STATUS_TIMEOUT_S = 3.0
"""A station publishes its status every second. After this long without one it counts as disconnected."""
_BACKLOG_FRAME_COUNT = 100
"""A sequence gap of this size means that the receive queue was full and the station may hold more frames."""
_STALL_THRESHOLD_S = 10.0
_CATCH_UP_DURATION_S = 1.0


class StationConnection:
    def __init__(self, viewer: ViewerClient) -> None:
        """`viewer` must be subscribed to `SUBSCRIPTIONS`."""
        self.config = viewer.config
        self.status: StationStatus | None = None
        """None while no station is connected."""
        self.is_file_open = False
        """Whether a file opened from the window is displayed instead of the live station."""
        self.recording_directory = ""
        """The directory that the station last recorded to."""
        self.has_backlog = False
        """Whether the last poll returned stale live frames, with newer ones possibly still queued."""
        self.source_generation = 0
        """Incremented when the source changes or the recogniser restarts its walk numbering."""
        self._viewer = viewer
        self._enrolment_request_id: str | None = None
        self._jobs = BackgroundJobs()
        self._last_status_s = time.monotonic()
        self._last_values: dict[str, int] = {"viewer_source": self._viewer.source_switch_count}
        self._last_poll_s = time.monotonic()
        self._resumed_s = -math.inf
        self._last_sequence_numbers: dict[Topic[Any], int] = {}

    @property
    def is_timed_out(self) -> bool:
        return time.monotonic() - self._last_status_s > STATUS_TIMEOUT_S

    @property
    def is_catching_up(self) -> bool:
        """Whether the GUI thread has just resumed from a stall, so the messages received now are stale."""
        return time.monotonic() - self._resumed_s < _CATCH_UP_DURATION_S

    @property
    def enrolment(self) -> EnrolmentProgress | None:
        """The enrolment in progress, or None."""
        enrolment = self.status.enrolment if self.status else None
        return enrolment if enrolment and not enrolment.is_finished else None

    def poll_messages(self) -> list[Message]:
        """Return the messages received since the last call. A stream topic yields only its newest message."""
        previous_poll_s = self._last_poll_s
        self._last_poll_s = time.monotonic()
        if self._last_poll_s - previous_poll_s > _STALL_THRESHOLD_S:
            self._resumed_s = self._last_poll_s
        self._jobs.dispatch_results()
        messages = self._viewer.newest()
        self.has_backlog = False
        if self._has_changed("viewer_source", self._viewer.source_switch_count):
            self._reset_status()
        for message in messages:
            self._handle_message(message)
        if self.is_timed_out:
            self.status = None
        return messages

    def send_command(
        self, command: Command, on_error: ErrorHandler, on_success: Callable[[], object] = lambda: None
    ) -> None:
        self._jobs.submit_job(
            lambda: self._viewer.command(command), on_success=lambda _: on_success(), on_error=on_error
        )

    def execute_command(self, command: Command, timeout_s: float) -> Any:
        """Send `command` and block until the reply or `timeout_s`. Call this from a background job."""
        return self._viewer.command(command, timeout_s)

    def start_enrolment(self, name: str, on_error: ErrorHandler) -> None:
        self._enrolment_request_id = os.urandom(8).hex()
        self.send_command(Enrol(name, self._enrolment_request_id), on_error)

    def open_replay(
        self, replay: ReplayOptions, on_success: Callable[[], object], on_error: ErrorHandler
    ) -> None:
        def on_opened(_: None) -> None:
            self.is_file_open = True
            on_success()

        self._jobs.submit_job(
            lambda: self._viewer.open_replay(replay), on_success=on_opened, on_error=on_error
        )

    def close_file(self, on_error: ErrorHandler) -> None:
        self.is_file_open = False
        self._jobs.submit_job(self._viewer.close_replay, on_error=on_error)

    def close(self) -> None:
        """Disconnect, and cancel any enrolment that this window started.

        Otherwise the station would enrol the next walker under that name.
        """
        self._jobs.close(cancel_pending=True)
        if (enrolment := self.enrolment) and enrolment.request_id == self._enrolment_request_id:
            with suppress(InputError):
                self._viewer.command(CancelEnrolment())
        self._viewer.close()

    def _handle_message(self, message: Message) -> None:
        if message.topic is topics.STATUS:
            if self._has_changed("run", message.run):
                self._reset_status()
            self.status = message.value
            self._last_status_s = time.monotonic()
            self.recording_directory = message.value.recording.folder or self.recording_directory
        elif message.topic is topics.UPDATE:
            if self._has_changed("recogniser", message.run):
                self.source_generation += 1
        elif message.topic in (topics.MAT, topics.CAMERA) and not (self.status and self.status.replay):
            sequence_gap = message.seq - self._last_sequence_numbers.get(message.topic, message.seq)
            self.has_backlog |= sequence_gap >= _BACKLOG_FRAME_COUNT
            self._last_sequence_numbers[message.topic] = message.seq

    def _has_changed(self, name: str, value: int) -> bool:
        previous_value = self._last_values.get(name, value)
        self._last_values[name] = value
        return value != previous_value

    def _reset_status(self) -> None:
        self.status = None
        self._last_status_s = time.monotonic()
        self._last_values = {"viewer_source": self._viewer.source_switch_count}
        self.source_generation += 1
