"""Message types specific to the bus. Frames, steps and decisions are sent as the stages' own types."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Literal

import msgspec

from footfall.daemon.definitions.frame_counters import FrameCounters, SequenceCheckpoint
from footfall.daemon.definitions.problems import Problem, ProblemState
from footfall.daemon.definitions.processes import ANALYSER_BY_DEVICE, PROCESSES
from footfall.drivers.camera import JpegFrame
from footfall.drivers.common.device_status import DeviceState, DeviceStatus
from footfall.drivers.frames import MIN_PREVIEW_ROWS, Array, VideoFrame
from footfall.processing.access_control.access_rights import AccessRights
from footfall.processing.events import StatusEvent
from footfall.processing.tracking.live_enrolment import EnrolmentProgress

MAX_ALERT_AGE_S = 600.0
"""Long enough for a receiver to restart."""
MAX_RETAINED_ALERTS = 100
"""The supervisor keeps this many of the latest alerts, for an output that restarts."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class CameraMessage:
    """A video frame on the bus. Live frames are JPEG, so the gait worker analyses what is recorded."""

    time_s: float
    jpeg: Array | None = None
    pixels: Array | None = None

    @property
    def jpeg_frame(self) -> JpegFrame | None:
        return None if self.jpeg is None else JpegFrame(time_s=self.time_s, jpeg=self.jpeg)

    def decode_frame(self, min_row_count: int = MIN_PREVIEW_ROWS) -> VideoFrame | None:
        """Return the frame in greyscale, or None if it is corrupt.

        A JPEG may be downscaled, to no fewer than `min_row_count` rows.
        """
        if jpeg_frame := self.jpeg_frame:
            return jpeg_frame.decode_frame(min_row_count)
        if self.pixels is None or self.pixels.ndim != 2:
            return None
        return VideoFrame(time_s=self.time_s, image=self.pixels)


@dataclass(frozen=True, slots=True, kw_only=True)
class CardRequest:
    """A presented card that the supervisor asks the recogniser to decide. Times are station times."""

    rights: AccessRights
    arrived_s: float
    deadline_s: float
    """After this the supervisor decides the card itself."""


class ProcessState(StrEnum):
    STARTING = "starting"
    OK = "ok"
    RESTARTING = "restarting"
    FAILED = "failed"


@dataclass(frozen=True, slots=True, kw_only=True)
class ProcessStatus:
    state: ProcessState
    restarts: int = 0
    lost: int = 0
    """Frames or messages that the process missed on the bus."""
    malformed: int = 0
    detail: str = ""
    pid: int | None = None


class RecordingState(StrEnum):
    OFF = "off"
    STARTING = "starting"
    OK = "ok"
    FAILED = "failed"


@dataclass(frozen=True, slots=True, kw_only=True)
class RecordingStatus:
    state: RecordingState = RecordingState.OFF
    folder: str | None = None
    detail: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class LogStatus:
    pending: int = 0
    """Log entries that wait in memory."""
    lost: int = 0
    """Log entries that this run dropped, or that the previous one never wrote."""


@dataclass(frozen=True, slots=True, kw_only=True)
class StationStatus:
    source: str
    gallery: str
    mat: DeviceStatus
    camera: DeviceStatus
    replay: bool = False
    is_door: bool = False
    """See `Config.is_door`."""
    ready: bool = False
    """Whether every required process is ready. The devices need not be connected."""
    people: int = 0
    processes: dict[str, ProcessStatus] = field(default_factory=dict)
    recording: RecordingStatus = RecordingStatus()
    log: LogStatus = LogStatus()
    enrolment: EnrolmentProgress | None = None
    """The enrolment in progress, or else the most recent one."""
    reported_problems: tuple[Problem, ...] = ()
    """The problems that the other fields do not show."""

    @property
    def problems(self) -> list[Problem]:
        """Everything that makes the station unhealthy, each under its cause."""
        problems = [*self._iter_process_problems(), *self.reported_problems]
        down_names = {name for name, process in self.processes.items() if process.state != ProcessState.OK}
        for name, analyser_name in ANALYSER_BY_DEVICE.items():
            device: DeviceStatus = getattr(self, name)
            if device.state not in (DeviceState.OK, DeviceState.OFF) and down_names.isdisjoint(
                (name, analyser_name)
            ):
                problems.append(Problem(name, ProblemState(device.state), device.detail))
        if self.mat.state == DeviceState.OK and self.mat.detail:
            problems.append(Problem("mat", ProblemState.SLOW, self.mat.detail))
        if self.recording.state == RecordingState.FAILED:
            problems.append(Problem("recording", ProblemState.FAILING, self.recording.detail))
        return problems if problems or self.ready else [Problem("station", ProblemState.STARTING)]

    def _iter_process_problems(self) -> Iterator[Problem]:
        for name, process in self.processes.items():
            component = f"{name} {'process' if PROCESSES[name].required else 'output'}"
            if process.state != ProcessState.OK:
                yield Problem(component, ProblemState(process.state), process.detail)
            elif process.detail:
                yield Problem(component, ProblemState.FAILING, process.detail)

    def to_event(self) -> StatusEvent:
        """Return the public `status` event, which omits the gallery and the enrolment."""
        public_fields = ("source", "ready", "mat", "camera", "recording", "log", "processes", "problems")
        event: StatusEvent = msgspec.to_builtins(
            {"event": "status"} | {name: getattr(self, name) for name in public_fields}
        )
        return event


class PlaybackStatus(msgspec.Struct, frozen=True, kw_only=True):
    source: str
    position_s: float
    paused: bool
    speed: float
    loop: bool
    ended: bool
    """Whether the end of the file was reached and its last decision published."""
    seek_epoch: int = msgspec.field(name="take")
    """Incremented at each discontinuity in position: a seek, a backward step or a loop."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TimelineMarker:
    time_s: float
    kind: Literal["left", "right", "step", "fault", "named", "unknown", "alert"]
    """`named`, `unknown` and `alert` markers are at the start of their walk."""
    text: str = ""
    """The fault's description, or the recorded name. That person may no longer be in the gallery."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Timeline:
    source: str = ""
    duration_s: float = 0.0
    marks: tuple[TimelineMarker, ...] = ()
    runs: tuple[tuple[float, float], ...] = ()
    """For each station run in a recording: its start as a position in the file, and as Unix time."""

    def to_datetime(self, time_s: float) -> datetime | None:
        """Return the local date and time of position `time_s`, or None if the file is not a recording."""
        if not self.runs:
            return None
        started_runs = [(start_s, unix_s) for start_s, unix_s in self.runs if start_s <= time_s]
        start_s, unix_s = max(started_runs, default=self.runs[0])
        return datetime.fromtimestamp(unix_s + time_s - start_s)


class Heartbeat(msgspec.Struct, frozen=True, kw_only=True):
    """A process's periodic liveness message, with the state that its replacement resumes from."""

    process: str
    pid: int
    ready: bool = False
    lost: int = 0
    malformed: int = 0
    detail: str = ""
    device: DeviceStatus | None = None
    frame_counters: FrameCounters | None = msgspec.field(default=None, name="tally")
    handover: SequenceCheckpoint | None = None
    completed_alert_ids: tuple[str, ...] = ()
    """The latest alerts that an output has delivered or counted as lost."""
    is_behind: bool = False
    """Whether the process has recently handled a mat frame that was too old to admit anyone."""
    problems: tuple[Problem, ...] = ()
    recent_admits: dict[str, float] = {}
    """The station time of each admit for which the door is still open, by person."""
    people: int = 0
    enrolment: EnrolmentProgress | None = None
