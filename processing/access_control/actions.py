"""The door's input from a card reader, and the results of its rules."""

from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

from footfall.processing.access_control.access_rights import AccessRights
from footfall.processing.recognition.types import DenyReason, Direction, VerificationResult, Walk


class AccessMethod(StrEnum):
    FOOTSTEPS = "footsteps"
    CREDENTIAL = "credential"
    BOTH = "both"


class AlertKind(StrEnum):
    TAILGATING = "tailgating"
    REPEATED = "repeated"
    BORROWED_CARD = "borrowed_card"
    LOST_CARD = "lost_card"
    WATCHLIST = "watchlist"


@dataclass(frozen=True, slots=True, kw_only=True)
class CardPresentation:
    """A card that has been looked up in the gallery. It does not hold the card's number."""

    rights: AccessRights
    time_s: float
    """On the clock of the mat's frames."""
    arrived_s: float | None = None
    """Live, the station time at which the card was read."""
    is_mat_available: bool = True
    """False if no current steps can be expected, because the mat or a process is down or behind."""
    was_reported: bool = False
    """Another process has reported its outcome without steps. It is only paired and verified."""


@dataclass(frozen=True, slots=True, kw_only=True)
class DoorAction:
    """A result that becomes the event `event_name`, with all its fields except `arrived_s`."""

    event_name: ClassVar[str]
    walk: int | None
    """None for a card that is not paired with a walk, or whose walk already has an admit."""
    person: str | None
    time_s: float
    arrived_s: float | None = None
    """Live, the station time of the step or the card that caused it. None means now."""


@dataclass(frozen=True, slots=True, kw_only=True)
class CardRead(DoorAction):
    event_name = "card"
    credential_id: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Admit(DoorAction):
    event_name = "admit"
    direction: Direction | None
    method: AccessMethod
    credential_id: str | None
    """The card whose number a panel receives."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Denial(DoorAction):
    event_name = "deny"
    reason: DenyReason
    direction: Direction | None
    method: AccessMethod


@dataclass(frozen=True, slots=True, kw_only=True)
class Alert(DoorAction):
    event_name = "alert"
    kind: AlertKind


@dataclass(frozen=True, slots=True, kw_only=True)
class CardVerification(DoorAction):
    event_name = "verification"
    result: VerificationResult
    score: float | None


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class ConfirmedWalk:
    """A finished walk that alone fits one person's accepted card, and so may be offered to the learner."""

    walk: Walk
    rights: AccessRights
    time_s: float


DoorResult = DoorAction | ConfirmedWalk
