"""Display text that the monitor and the web console share."""

from footfall.processing.access_control.actions import AccessMethod
from footfall.processing.recognition.types import DenyReason

TEXT_BY_METHOD: dict[str, str] = {
    AccessMethod.FOOTSTEPS: "hands-free",
    AccessMethod.CREDENTIAL: "by card",
    AccessMethod.BOTH: "by card and footsteps",
}
TEXT_BY_DENY_REASON: dict[str, str] = {
    DenyReason.SUSPENDED: "suspended",
    DenyReason.FORGOTTEN: "no longer enrolled",
    DenyReason.OFFLINE: "the gallery has been offline for too long",
    DenyReason.REPEATED: "a copy of earlier steps",
    DenyReason.STALE: "recognised too late",
    DenyReason.EXPIRED: "access has expired",
    DenyReason.WRONG_DOOR: "no access at this door",
    DenyReason.WATCHLIST: "on the watchlist",
    DenyReason.WRONG_DIRECTION: "not walking in the door's direction",
    DenyReason.NO_CARD: "a card is needed",
    DenyReason.DISPUTED: "the learnt steps are disputed, so a card is needed",
    DenyReason.UNKNOWN_CARD: "it is not in the gallery",
    DenyReason.REVOKED: "it was revoked",
    DenyReason.LOST: "it was reported lost",
    DenyReason.MISMATCH: "the steps are someone else's",
    DenyReason.INCONCLUSIVE: "the steps could not be verified",
    DenyReason.NO_WALKER: "nobody walked over the mat",
    DenyReason.SEVERAL_WALKERS: "several people are at the reader",
    DenyReason.OUTAGE: "the mat or the recogniser is down",
}
"""An uncertain name is shown as a name."""


def format_count(count: int, singular: str, plural: str = "") -> str:
    noun = singular if count == 1 else (plural or f"{singular}s")
    return f"{count:,} {noun}"


def to_sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]
