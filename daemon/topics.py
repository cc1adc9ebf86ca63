"""The topic table. No name may be a prefix of another, because ZeroMQ subscribes by prefix."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from footfall.daemon.commands import Command
from footfall.daemon.definitions.messages import (
    CameraMessage,
    CardRequest,
    Heartbeat,
    PlaybackStatus,
    StationStatus,
    Timeline,
)
from footfall.drivers.camera import JpegFrame
from footfall.drivers.cards.indicators import IndicatorCommand
from footfall.drivers.frames import MatFrames
from footfall.drivers.readers.formats.recording import RecordedEvent
from footfall.processing.events import Event
from footfall.processing.gait.clip import EncodedGaitCycle, TrackingResult
from footfall.processing.recognition.types import Decision, EncodedStep, WalkUpdate
from footfall.processing.steps.step import MatObject, PartialPressureIntegral, Step
from footfall.processing.tracking.stream_merger import Barrier, Watermark

Recordable = MatFrames | JpegFrame | RecordedEvent


@dataclass(frozen=True, eq=False)
class Topic[T]:
    name: str
    value_type: Any
    rate_hz: float = 0.0
    """Nominal message rate of a healthy publisher, or 0 for an event-driven topic."""
    conflatable: bool = False
    """Whether each message supersedes the previous one, so that a viewer may skip to the newest."""
    to_recordable: Callable[[T, float], Recordable | None] | None = None
    """Converts a value and its arrival time, in station seconds, to the item to record.

    None if the topic is not recorded.
    """

    @property
    def period_s(self) -> float:
        return 1 / self.rate_hz


MAT: Topic[MatFrames] = Topic("mat", MatFrames, 100, conflatable=True, to_recordable=lambda frames, _: frames)
CAMERA: Topic[CameraMessage] = Topic(
    "camera", CameraMessage, 30, conflatable=True, to_recordable=lambda message, _: message.jpeg_frame
)
GROWING: Topic[list[PartialPressureIntegral]] = Topic(
    "growing", list[PartialPressureIntegral], 30, conflatable=True
)
FOOTPRINT: Topic[EncodedStep] = Topic("footprint", EncodedStep)
OBJECT: Topic[MatObject] = Topic("object", MatObject)
SIGHTING: Topic[TrackingResult] = Topic("sighting", TrackingResult, 30, conflatable=True)
GAIT: Topic[EncodedGaitCycle] = Topic("gait", EncodedGaitCycle)
DECISION: Topic[Decision] = Topic("decision", Decision)
WALK: Topic[WalkUpdate] = Topic("walk", WalkUpdate)
UPDATE: Topic[WalkUpdate] = Topic("update", WalkUpdate)
EVENT: Topic[Event] = Topic(
    "event", dict[str, Any], to_recordable=lambda event, now_s: RecordedEvent(now_s, dict(event))
)
STATUS: Topic[StationStatus] = Topic("status", StationStatus, 1)
PLAYBACK: Topic[PlaybackStatus] = Topic("playback", PlaybackStatus, 30, conflatable=True)
TIMELINE: Topic[Timeline] = Topic("timeline", Timeline, 4, conflatable=True)

# Internal topics. Their rates are low because waking a process costs more CPU than handling the message.
HEARTBEAT: Topic[Heartbeat] = Topic("heartbeat", Heartbeat, 2, conflatable=True)
COMMAND: Topic[Command] = Topic("command", Command)
CARD: Topic[CardRequest] = Topic("card", CardRequest)
RETAINED: Topic[list[Event]] = Topic("retained", list[dict[str, Any]], 1)  # the latest alerts, oldest first
INDICATOR: Topic[IndicatorCommand] = Topic("indicator", IndicatorCommand)  # from the panel to the reader
LANDING: Topic[Step] = Topic("landing", Step)  # an early snapshot of a contact, not yet encoded
DOWN: Topic[EncodedStep] = Topic("down", EncodedStep)  # a foot that is still in stance
# The player's barriers, and the watermarks of the footstep worker, the gait worker and the recogniser.
CUE: Topic[Barrier] = Topic("cue", Barrier)
STEPPED: Topic[Watermark] = Topic("stepped", Watermark, 4, conflatable=True)
WATCHED: Topic[Watermark] = Topic("watched", Watermark, 4, conflatable=True)
DECIDED: Topic[Watermark] = Topic("decided", Watermark)

TOPICS: dict[str, Topic[Any]] = {
    topic.name: topic for topic in list(globals().values()) if isinstance(topic, Topic)
}
