"""Starts the station's processes, restarts those that fail, and aggregates their status."""

import logging
import shutil
import time
from dataclasses import replace
from pathlib import Path

import msgspec

from footfall.daemon.clock import StationClock
from footfall.daemon.definitions.launch import LaunchParameters, ReplayOptions
from footfall.daemon.definitions.messages import (
    Heartbeat,
    ProcessState,
    RecordingState,
    RecordingStatus,
    StationStatus,
)
from footfall.daemon.definitions.problems import Problem
from footfall.daemon.definitions.processes import (
    ANALYSER_BY_DEVICE,
    PROCESSES,
    SUPERVISOR,
    ShutdownOrder,
    StationPart,
    get_required_subscribers,
    is_in_part,
    select_process_names,
)
from footfall.daemon.definitions.settings import Config
from footfall.daemon.logging_config import get_log_level
from footfall.daemon.supervision.child_process import STARTUP_TIMEOUT_S, ChildProcess
from footfall.daemon.supervision.lag_monitor import LagMonitor
from footfall.daemon.topics import HEARTBEAT, TOPICS
from footfall.drivers.common.device_status import DeviceState, DeviceStatus
from footfall.drivers.errors import InputError, require_extra

log = logging.getLogger(__name__)

_REJOIN_TIMEOUT_S = 1.0
"""Time that a process joining a running station waits for its subscribers, which may also be down."""
_MAX_WATCHDOG_STEP_S = 0.5
"""Cap on the time charged to a watchdog per check, so that a system suspend does not count as a hang.
"""
_RESUME_MARGIN_MB = 50.0
"""Free space above `recording.min_free_mb` that resumes a recording. It prevents flapping at the limit."""
_MAX_MISSED_HEARTBEATS = 6
"""A driver on another machine is reported unreachable after missing this many heartbeats."""
_MIN_RATE_FRACTION = 0.1
"""A device below this fraction of its topic's nominal rate is too slow to resolve a step."""


class ProcessManager:
    def __init__(
        self, config: Config, *, replay: ReplayOptions | None, part: StationPart, wait_for_client: bool
    ) -> None:
        self.config = config
        self.process_names = select_process_names(config, replay=bool(replay))
        self.children: dict[str, ChildProcess] = {}
        self.has_been_ready = False
        self._replay = replay
        self._part = part
        self._wait_for_client = wait_for_client
        self._origin_s = self._last_check_s = time.monotonic()
        self.clock = StationClock(self._origin_s)
        self._lag_monitor = LagMonitor(self._is_lagging)
        self._remote_heartbeats: dict[str, tuple[float, Heartbeat]] = {}
        """Arrival time and content of the latest heartbeat of each driver on another machine."""
        self._recording_error = ""
        self._awaits_disk_space = False
        self._stopping_children: list[ChildProcess] = []

    def start(self) -> None:
        local_processes = [PROCESSES[name] for name in self.process_names if is_in_part(name, self._part)]
        for process in local_processes:
            if process.optional_dependency:
                table = process.name if hasattr(self.config, process.name) else f"outputs.{process.name}"
                require_extra(process.optional_dependency, extra=process.name, feature=f"[{table}]")
        for process in sorted(local_processes, key=lambda process: not process.slow_to_start):
            self.children[process.name] = ChildProcess(process.name, self.config.supervision)
            self._start_child(self.children[process.name], first=True)

    @property
    def ready(self) -> bool:
        required_children = [child for name, child in self.children.items() if PROCESSES[name].required]
        return bool(required_children) and all(
            child.status.state == ProcessState.OK for child in required_children
        )

    @property
    def settings_validated(self) -> bool:
        """Whether the source and output processes have loaded, and so accepted their settings and paths."""
        validating_children = [
            child
            for name, child in self.children.items()
            if PROCESSES[name].shutdown_order in (ShutdownOrder.SOURCE, ShutdownOrder.OUTPUT)
        ]
        return all(child.loaded or child.status.restarts for child in validating_children)

    def handle_heartbeat(self, heartbeat: Heartbeat) -> bool:
        """Store `heartbeat`. Return True if it changes the process's state, and not only its counters."""
        previous = self._get_heartbeat(heartbeat.process)
        if child := self.children.get(heartbeat.process):
            child.handle_heartbeat(heartbeat)
        elif heartbeat.process in ANALYSER_BY_DEVICE:
            self._remote_heartbeats[heartbeat.process] = time.monotonic(), heartbeat
        return _get_state_key(heartbeat) != _get_state_key(previous)

    def ensure_running(self) -> None:
        """Check the watchdogs and restart failed processes. Raise InputError on a fatal failure."""
        now_s = time.monotonic()
        elapsed_s = min(now_s - self._last_check_s, _MAX_WATCHDOG_STEP_S)
        self._last_check_s = now_s
        for child in list(self.children.values()):
            if child.check_watchdog(elapsed_s):
                self._handle_exit(child, now_s)
            if child.name in self.children and child.can_start(now_s):
                self._start_child(child)
        self._stopping_children = [
            child for child in self._stopping_children if not child.check_watchdog(elapsed_s)
        ]
        self.has_been_ready |= self.ready and self.settings_validated
        if self.has_been_ready and (error_message := self._get_heartbeat("recorder").detail):
            self._stop_failed_recording(error_message)
        elif self._awaits_disk_space and not self._stopping_children and not self._is_disk_full():
            log.info("recording resumes, since the disk has free space again.")
            self.set_recording_directory(self.config.recording.folder)

    def set_recording_directory(self, directory: Path | None) -> None:
        """Start recording in `directory`, or stop recording if it is None."""
        if directory and ("recorder" in self.children or self._stopping_children):
            raise InputError("the station is recording already. Stop that first.")
        self._recording_error = ""
        self._awaits_disk_space = False
        if directory:
            recording = msgspec.structs.replace(self.config.recording, folder=directory)
            self.config = msgspec.structs.replace(self.config, recording=recording)
            self.children["recorder"] = ChildProcess("recorder", self.config.supervision)
            self._start_child(self.children["recorder"])
        elif recorder := self.children.pop("recorder", None):
            recorder.request_stop()
            if recorder.running:
                self._stopping_children.append(recorder)

    def group_by_shutdown_order(self) -> list[list[ChildProcess]]:
        """Return the children in groups, in the order in which to stop them."""
        children = [*self.children.values(), *self._stopping_children]
        orders = sorted({PROCESSES[child.name].shutdown_order for child in children})
        return [
            [child for child in children if PROCESSES[child.name].shutdown_order == order] for order in orders
        ]

    def get_status(self) -> StationStatus:
        recogniser = self._get_heartbeat("recogniser")
        return StationStatus(
            source=self._replay.path if self._replay else self.config.name,
            gallery=str(self.config.gallery),
            replay=bool(self._replay),
            is_door=self.config.is_door,
            ready=self.ready,
            mat=self._get_device_status("mat"),
            camera=self._get_device_status("camera"),
            people=recogniser.people,
            enrolment=recogniser.enrolment,
            processes={name: child.status for name, child in self.children.items()},
            recording=self._get_recording_status(),
            reported_problems=tuple(self._list_reported_problems()),
        )

    def _list_reported_problems(self) -> list[Problem]:
        problems = [problem for name in self.children for problem in self._get_heartbeat(name).problems]
        return problems + self._lag_monitor.list_problems()

    def _is_lagging(self, name: str) -> bool:
        if self._replay or self._get_device_status("mat").state != DeviceState.OK:
            return False
        child = self.children.get(name)
        return child.is_behind if child else self._get_heartbeat(name).is_behind

    def _start_child(self, child: ChildProcess, *, first: bool = False) -> None:
        required_subscribers = [SUPERVISOR.name, *get_required_subscribers(child.name, self.process_names)]
        if self._wait_for_client and child.name == "player":
            required_subscribers.append("client")
        starts_with_peers = first and self._part != "drivers"
        launch = LaunchParameters(
            process_name=child.name,
            config=self.config,
            peer_names=tuple(self.process_names),
            required_subscribers=tuple(required_subscribers),
            subscriber_timeout_s=STARTUP_TIMEOUT_S if starts_with_peers else _REJOIN_TIMEOUT_S,
            origin_s=self._origin_s,
            started_s=0.0 if first else self.clock.get_time_s(),
            replay=self._replay,
            previous_heartbeat=child.heartbeat,
            log_level=get_log_level(),
        )
        child.start(launch, time.monotonic())
        log.debug("started the %s process with pid %s.", child.name, child.status.pid)

    def _handle_exit(self, child: ChildProcess, now_s: float) -> None:
        detail = child.status.detail
        is_first_start = child.name in self.process_names and not child.loaded and not child.status.restarts
        if child.error_message and is_first_start and not self.has_been_ready:
            raise InputError(child.error_message)
        if self._replay:
            raise InputError(child.error_message or f"{detail} The replay is incomplete; play it again.")
        if child.error_message and child.name == "recorder":
            self._stop_failed_recording(child.error_message)
        else:
            self._log_restart(child, now_s)

    def _log_restart(self, child: ChildProcess, now_s: float) -> None:
        cause = "Heartbeat timeout" if child.exit_code is None else f"Exit code {child.exit_code}"
        summary = f"{child.status.detail} {cause}; restart {child.status.restarts + 1} of {child.name}"
        if child.can_start(now_s):
            log.warning("%s begins now.", summary)
            return
        settings = self.config.supervision
        log.error(
            "%s is delayed by %.0f s, after %d starts within %g s.",
            summary,
            child.get_restart_delay_s(now_s),
            settings.restarts,
            settings.window_s,
        )

    def _stop_failed_recording(self, error_message: str) -> None:
        self.set_recording_directory(None)
        self._recording_error = error_message
        log.error("recording has stopped; recognition continues: %s", error_message)
        self._awaits_disk_space = self._is_disk_full()

    def _is_disk_full(self) -> bool:
        """Whether the recording directory's disk lacks the space to resume. False if it can't be queried."""
        settings = self.config.recording
        try:
            free_mb = shutil.disk_usage(str(settings.folder)).free / 1e6
        except OSError:
            return False
        return free_mb < settings.min_free_mb + _RESUME_MARGIN_MB

    def _get_heartbeat(self, name: str) -> Heartbeat:
        """Return the latest heartbeat of process `name`, or an empty one if there is none."""
        if child := self.children.get(name):
            heartbeat = child.heartbeat
        else:
            _, heartbeat = self._remote_heartbeats.get(name, (0.0, None))
        return heartbeat or Heartbeat(process=name, pid=0)

    def _get_device_status(self, name: str) -> DeviceStatus:
        """Combine the driver's status with the frame counters of the process that analyses its frames."""
        if self._replay:
            device = self._get_replayed_device_status(name)
        elif name in self.process_names:
            device = self._get_heartbeat(name).device or DeviceStatus(state=DeviceState.STARTING)
        else:
            return DeviceStatus()
        counters = self._get_heartbeat(ANALYSER_BY_DEVICE[name]).frame_counters
        if counters:
            device = replace(device, frames=counters.frames, lost=device.lost + counters.lost)
        if outage := self._describe_outage(name):
            return replace(device, state=DeviceState.LOST, detail=outage)
        topic = TOPICS[PROCESSES[name].publications[0]]
        too_slow = counters and counters.period_s * _MIN_RATE_FRACTION > topic.period_s
        if too_slow and device.state == DeviceState.OK and not (device.detail or self._replay):
            advice = f"{topic.rate_hz:g} a second are usual. `footfall doctor` looks for the cause."
            return replace(device, detail=f"The {name} gives too few frames to show a step well: {advice}")
        return device

    def _get_replayed_device_status(self, name: str) -> DeviceStatus:
        """A replayed device is `ok` once it has frames, and `off` if only the other device has."""
        if self._has_analysed_frames(name):
            return DeviceStatus(state=DeviceState.OK)
        has_started = any(map(self._has_analysed_frames, ANALYSER_BY_DEVICE))
        return DeviceStatus(state=DeviceState.OFF if has_started else DeviceState.STARTING)

    def _has_analysed_frames(self, device: str) -> bool:
        counters = self._get_heartbeat(ANALYSER_BY_DEVICE[device]).frame_counters
        return bool(counters and counters.frames)

    def _describe_outage(self, device: str) -> str:
        """Return why `device` delivers no frames regardless of its driver's last status, or "" if it can."""
        for name in (device, ANALYSER_BY_DEVICE[device]):
            if (child := self.children.get(name)) and child.status.state in (
                ProcessState.RESTARTING,
                ProcessState.FAILED,
            ):
                return f"{child.status.detail} It is being started again."
        if self._part == "workers":
            last_received_s, _ = self._remote_heartbeats.get(device, (self._origin_s, None))
            if time.monotonic() - last_received_s > _MAX_MISSED_HEARTBEATS * HEARTBEAT.period_s:
                host = self.config.bus.drivers_host
                return f"Nothing comes from {host}. Check the network, the keys and that its daemon runs."
        return ""

    def _get_recording_status(self) -> RecordingStatus:
        directory = str(self.config.recording.folder)
        if self._recording_error:
            return RecordingStatus(
                state=RecordingState.FAILED, folder=directory, detail=self._recording_error
            )
        if (recorder := self.children.get("recorder")) is None:
            return (
                RecordingStatus(state=RecordingState.OK, folder=directory)
                if self._stopping_children
                else RecordingStatus()
            )
        status = recorder.status
        if status.state == ProcessState.RESTARTING or self._get_heartbeat("recorder").detail:
            return RecordingStatus(state=RecordingState.STARTING, folder=directory)
        return RecordingStatus(state=RecordingState(status.state), folder=directory, detail=status.detail)


def _get_state_key(heartbeat: Heartbeat) -> object:
    return (
        heartbeat.pid,
        heartbeat.ready,
        heartbeat.detail,
        heartbeat.is_behind,
        heartbeat.problems,
        heartbeat.people,
        heartbeat.enrolment,
        heartbeat.device and heartbeat.device.state,
    )
