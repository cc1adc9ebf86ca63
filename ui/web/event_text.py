"""The display text of the event log's entries."""

from typing import Literal, NamedTuple

from footfall.processing.access_control.actions import AlertKind
from footfall.processing.recognition.types import DecisionReason, DenyReason, VerificationResult
from footfall.ui.phrases import TEXT_BY_DENY_REASON, TEXT_BY_METHOD
from footfall.ui.web.api.schemas import Event


class EventText(NamedTuple):
    tone: Literal["good", "warning", "bad", "plain"]
    label: str
    detail: str = ""


_TEXT_BY_ALERT_KIND: dict[str, EventText] = {
    AlertKind.TAILGATING: EventText("bad", "Tailgating", "followed someone through the door"),
    AlertKind.REPEATED: EventText("bad", "Repeated walk", "the mat sent a copy of earlier steps"),
    AlertKind.BORROWED_CARD: EventText("bad", "Borrowed card", "someone else walked with their card"),
    AlertKind.LOST_CARD: EventText("bad", "Lost card", "their lost card was presented"),
    AlertKind.WATCHLIST: EventText("bad", "Watchlist", "came to the door"),
}
_TEXT_BY_DENY_REASON = TEXT_BY_DENY_REASON | {
    DenyReason.UNCERTAIN: "not recognised surely enough",
    DenyReason.UNKNOWN_CARD: "the card is unknown",
    DenyReason.REVOKED: "the card was revoked",
    DenyReason.LOST: "the card was reported lost",
}
_TEXT_BY_VERIFICATION: dict[str, str] = {
    VerificationResult.MATCH: "the steps match the card",
    VerificationResult.MISMATCH: "the steps are someone else's",
    VerificationResult.INCONCLUSIVE: "the steps are not known yet",
}
LABEL_BY_KIND = {
    "admit": "Admitted",
    "deny": "Denied",
    "alert": "Alert",
    "acknowledged": "Alert acknowledged",
    "decision": "Walk",
    "verification": "Card check",
    "outage": "Outage",
    "issued": "Card issued",
    "revoked": "Card revoked",
    "access": "Access changed",
    "removed": "Steps removed",
    "learnt": "Steps learnt",
    "discarded": "Walk discarded",
}
"""Any other kind is its own label."""
_KINDS_WITH_ID = "enrolled", "removed", "learnt", "issued"
"""Their `reason` is only the ID of a batch or a card."""


def get_kind_label(kind: str) -> str:
    return LABEL_BY_KIND.get(kind, kind.capitalize())


def describe_event(event: Event) -> EventText:
    label, reason = get_kind_label(event.event), event.reason or ""
    match event.event:
        case "admit":
            parts = TEXT_BY_METHOD.get(reason), event.direction and f"going {event.direction}"
            return EventText("good", label, ", ".join(filter(None, parts)))
        case "deny":
            return EventText("warning", label, _TEXT_BY_DENY_REASON.get(reason, reason))
        case "alert":
            return _TEXT_BY_ALERT_KIND.get(reason, EventText("bad", label, reason))
        case "verification":
            return EventText("plain", label, _TEXT_BY_VERIFICATION.get(reason, reason))
        case "decision":
            return EventText("plain", label, "recognised" if reason == DecisionReason.MATCH else reason)
        case "outage" if reason.endswith(" ok"):
            return EventText("good", "Recovered", reason.removesuffix(" ok"))
        case "outage":
            return EventText("warning", label, reason)
        case "consent":
            return EventText("plain", f"{label} {reason}")
        case "access":
            return EventText("plain", label, f"({reason.replace('expires', 'expiry')})")
        case "revoked":
            return EventText("plain", label, reason.partition(" ")[2])
    return EventText("plain", label, "" if event.event in _KINDS_WITH_ID else reason)
