"""Settings of access control: the `[door]` table of the config, and the thresholds of the rules."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Literal

import msgspec

CardFallback = Literal["deny", "admit"]


class DoorMode(StrEnum):
    """What opens the door."""

    FOOTSTEPS = "footsteps"
    EITHER = "either"
    BOTH = "both"


class DoorSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `[door]` table of the config."""

    open_s: Annotated[float, msgspec.Meta(ge=0, le=600)] = 5.0
    """How long the door stays open after an admit."""
    in_deg: Annotated[float, msgspec.Meta(ge=-360, le=360)] | None = None
    """The heading of someone who walks in, clockwise from row 0."""
    direction: Literal["in", "out"] | None = None
    """The only direction in which footsteps admit. None admits in any."""
    mode: DoorMode | None = None
    """None means `EITHER` where there are cards, and otherwise `FOOTSTEPS`."""
    pairing_s: Annotated[float, msgspec.Meta(ge=0.5, le=30)] = 3.0
    """A card may belong to a walker who left the mat up to this long before it was presented."""
    on_inconclusive: CardFallback = "deny"
    """In mode `BOTH`, the outcome of a valid card whose walker is neither a match nor a mismatch."""
    on_outage: CardFallback = "deny"
    """In mode `BOTH`, the outcome of a valid card while the mat or the recogniser is down."""

    def __post_init__(self) -> None:
        if self.direction and self.in_deg is None:
            raise ValueError("`direction` needs `in_deg`, the heading of someone who walks in")

    @property
    def accepts_cards(self) -> bool:
        return self.mode in (DoorMode.EITHER, DoorMode.BOTH)


@dataclass(frozen=True, slots=True, kw_only=True)
class AccessRuleSettings:
    """Thresholds of the tailgating, direction and card rules. They are not config keys."""

    unidentified_step_count: int = 3
    """A walker with no match after this many complete steps counts as unidentified."""
    unidentified_timeout_s: float = 3.0
    """So does a walker with no match after this long on the mat."""
    passage_retention_s: float = 60.0
    """Time for which a finished passage is kept, since a concurrent walker may be identified much later."""
    direction_tolerance_deg: float = 60.0
    """A heading further than this from both the inward and the outward direction passes the door."""
    verification_timeout_s: float = 1.0
    """In mode `BOTH`, how long a card waits for the steps that are still in progress."""


DEFAULT_ACCESS_RULE_SETTINGS = AccessRuleSettings()
