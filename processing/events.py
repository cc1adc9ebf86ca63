"""The public events. Each is a plain dictionary, exactly as `--json` prints it."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

import msgspec

from footfall.drivers.frames import Side
from footfall.processing.access_control.actions import DoorAction
from footfall.processing.recognition.types import Decision, Direction, WalkUpdate
from footfall.processing.steps.step import MatObject, Step

LONG_STANCE_S = 1.2
"""After this long in stance, toe-off is not imminent, so the absence of a match is reported too."""


class _Event(TypedDict):
    source: str
    time: NotRequired[str]
    """Wall-clock time of the event in ISO 8601, on a live station only."""


class StepEvent(_Event):
    """A finished step. Times are None for a peak image, and pressure and force are None for raw counts."""

    event: Literal["step"]
    walk: int | None
    start_s: float | None
    end_s: float | None
    side: Side | None
    complete: bool
    peak_kpa: float | None
    max_force_n: float | None


class RankedCandidate(TypedDict):
    person: str
    score: float


class IdentityEvent(_Event):
    """A provisional or final identification, with the fields of `Decision`."""

    event: Literal["identity"]
    walk: int
    time_s: float
    final: bool
    heading_deg: float | None
    direction: Direction | None
    person: str | None
    reason: str
    """The value of a `DecisionReason`."""
    certain: bool
    candidates: list[RankedCandidate]
    foot_candidates: list[RankedCandidate]
    threshold: float | None
    steps: int
    cycles: int
    ignored: list[str]


class _DoorEvent(_Event):
    """Has the fields of a `DoorAction`, with the values of its enums."""

    walk: int | None
    person: str | None
    time_s: float


class CardEvent(_DoorEvent):
    event: Literal["card"]
    credential_id: str | None


class AdmitEvent(_DoorEvent):
    event: Literal["admit"]
    direction: Direction | None
    method: str
    credential_id: str | None


class DenyEvent(_DoorEvent):
    event: Literal["deny"]
    reason: str
    direction: Direction | None
    method: str


class AlertEvent(_DoorEvent):
    event: Literal["alert"]
    kind: str


class VerificationEvent(_DoorEvent):
    event: Literal["verification"]
    result: str
    score: float | None


class ObjectEvent(_Event):
    event: Literal["object"]
    start_s: float
    end_s: float


class StatusEvent(_Event):
    """The station's status, with the sections of the daemon's status message."""

    event: Literal["status"]
    ready: bool
    mat: dict[str, Any]
    camera: dict[str, Any]
    recording: dict[str, Any]
    log: dict[str, int]
    processes: dict[str, dict[str, Any]]
    problems: list[dict[str, str]]


DoorEvent = CardEvent | AdmitEvent | DenyEvent | AlertEvent | VerificationEvent
Event = StepEvent | IdentityEvent | DoorEvent | ObjectEvent | StatusEvent


class _Identity(NamedTuple):
    person: str | None
    certain: bool


class EventBuilder:
    """Converts one source's results to events. During stance, an identity is reported only if it changed."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._last_reported: dict[int, _Identity] = {}
        """Indexed by walk number."""

    def build_events(self, result: WalkUpdate | MatObject | DoorAction) -> list[Event]:
        source = self._source
        if isinstance(result, DoorAction):
            return [build_door_event(result, source)]
        if isinstance(result, MatObject):
            start_s, end_s = round(result.start_s, 4), round(result.end_s, 4)
            return [ObjectEvent(event="object", source=source, start_s=start_s, end_s=end_s)]
        decision = result.decision
        events: list[Event] = []
        if result.footprint and not result.footprint.step.down:
            events.append(build_step_event(result.footprint.step, source))
        if self._record_identity(result):
            events.append(build_identity_event(decision, source))
        return events

    def _record_identity(self, update: WalkUpdate) -> bool:
        """Return whether `update` needs an identity event, and if so record it as reported."""
        decision = update.decision
        if update.footprint is None:
            # A contact that was reclassified as an object leaves an empty walk, which may be unreported.
            was_reported = self._last_reported.pop(decision.walk, None) is not None
            return bool(was_reported or update.walk.footprints or update.walk.gaits or not decision.walk)
        step = update.footprint.step
        identity = _Identity(decision.person, decision.certain)
        is_long_stance = step.end_s - step.start_s > LONG_STANCE_S
        previous = self._last_reported.get(decision.walk, None if is_long_stance else _Identity(None, False))
        should_report = not step.down or identity != previous
        if should_report:
            self._last_reported[decision.walk] = identity
        return should_report


def build_step_event(step: Step, source: str) -> StepEvent:
    return {
        "event": "step",
        "source": source,
        "walk": step.walk or None,
        "start_s": round(step.start_s, 4) if step.timed else None,
        "end_s": round(step.end_s, 4) if step.timed else None,
        "side": step.side,
        "complete": step.complete,
        "peak_kpa": round(float(step.peak_kpa.max()), 1) if step.calibrated else None,
        "max_force_n": round(float(step.force_n.max()), 1) if step.calibrated and step.timed else None,
    }


def build_identity_event(decision: Decision, source: str) -> IdentityEvent:
    event: IdentityEvent = {"event": "identity", "source": source} | msgspec.to_builtins(decision)
    return event


def build_door_event(action: DoorAction, source: str) -> DoorEvent:
    fields = msgspec.to_builtins(action)
    del fields["arrived_s"]
    event: DoorEvent = {"event": action.event_name, "source": source} | fields
    return event


def redact_other_candidates(event: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of `event` whose candidate lists contain only the identified person."""
    redacted = dict(event)
    for key, value in event.items():
        if "candidates" in key:
            redacted[key] = [candidate for candidate in value if candidate["person"] == event["person"]]
    return redacted
