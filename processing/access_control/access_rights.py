"""What the gallery says about a person or a card, for one door at one time."""

from dataclasses import dataclass

from footfall.processing.recognition.types import DenyReason


@dataclass(frozen=True, slots=True, kw_only=True)
class AccessRights:
    """It is published on the bus, so it must never hold a card number."""

    person: str | None
    """The person's current name, or None for an unknown card or a person who has been forgotten."""
    deny_reason: DenyReason | None = None
    is_exempt: bool = False
    """Their card alone opens a door that demands both card and footsteps."""
    has_consent: bool = False
    """Their steps may be learnt."""
    credential_id: str | None = None
    """The ID of the presented card or, for a person, of their newest valid card."""


UNKNOWN_CARD = AccessRights(person=None, deny_reason=DenyReason.UNKNOWN_CARD)
FORGOTTEN_PERSON = AccessRights(person=None, deny_reason=DenyReason.FORGOTTEN)
