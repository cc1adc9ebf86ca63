"""The display text for admits, denials and alerts."""

from footfall.processing.access_control.actions import AccessMethod, AlertKind
from footfall.processing.recognition.types import Decision, VerificationResult
from footfall.ui.monitor.state.door_outcome import DoorOutcome
from footfall.ui.monitor.theme import StatusTone
from footfall.ui.phrases import TEXT_BY_DENY_REASON, TEXT_BY_METHOD

DoorText = tuple[StatusTone, str, str]
"""The tone, the headline and the detail."""

_TEXT_BY_VERIFICATION = {
    VerificationResult.MATCH: "steps match",
    VerificationResult.INCONCLUSIVE: "steps inconclusive",
}


def describe_outcome(outcome: DoorOutcome, decision: Decision | None) -> DoorText | None:
    """Return None if the door has done nothing. `decision` is None for a card with no single walker."""
    name = decision.person if decision else None
    if alert_text := _describe_alert(outcome, decision):
        return StatusTone.ALERT, alert_text[0], f"ALERT: {alert_text[1]}"
    if outcome.admitted_name and outcome.admit_method:
        parts = [f"ADMITTED {TEXT_BY_METHOD[outcome.admit_method]}"]
        if decision and decision.direction:
            parts.append(f"going {decision.direction}")
        if outcome.admit_method == AccessMethod.CREDENTIAL and outcome.verification in _TEXT_BY_VERIFICATION:
            parts.append(_TEXT_BY_VERIFICATION[outcome.verification])
        if outcome.alert_kinds:
            parts.append("after an alert")
        detail = ", ".join(parts)
        if outcome.is_card_denied and outcome.deny_reason:
            detail += f". Card refused: {TEXT_BY_DENY_REASON[outcome.deny_reason]}"
        is_hands_free = outcome.admit_method == AccessMethod.FOOTSTEPS
        if is_hands_free and decision and decision.final and name != outcome.admitted_name:
            detail += f". Later: {name or decision.reason}"
        return StatusTone.ADMITTED, outcome.admitted_name, detail
    if outcome.deny_reason not in TEXT_BY_DENY_REASON:
        return None
    reason = TEXT_BY_DENY_REASON[outcome.deny_reason]
    if outcome.is_card_denied:
        return StatusTone.BAD, outcome.card_owner or "Unknown card", f"Card refused: {reason}"
    return StatusTone.BAD, name or "Unknown", f"Not admitted: {reason}"


def _describe_alert(outcome: DoorOutcome, decision: Decision | None) -> tuple[str, str] | None:
    kinds, owner = outcome.alert_kinds, outcome.card_owner or "someone"
    name = decision.person if decision else None
    result = "admitted" if outcome.admitted_name else "not admitted"
    if AlertKind.WATCHLIST in kinds:
        return outcome.card_owner or name or "Watchlist", f"on the watchlist, {result}"
    if AlertKind.LOST_CARD in kinds:
        return "Lost card", f"{owner} reported it lost, {result}"
    if AlertKind.BORROWED_CARD in kinds:
        walker = name if name and name != owner else "someone else"
        has_result = outcome.admitted_name or outcome.is_card_denied  # or else the card has its own entry
        return "Borrowed card", f"{owner}'s card, {walker}'s steps" + (f", {result}" if has_result else "")
    if AlertKind.REPEATED in kinds:
        return "Repeated walk", f"a copy of earlier steps, {result}" + (
            f" as {outcome.admitted_name}" if outcome.admitted_name else ""
        )
    if AlertKind.TAILGATING not in kinds or outcome.admitted_name:
        return None
    if name and outcome.deny_reason in TEXT_BY_DENY_REASON and not outcome.is_card_denied:
        return "Tailgater", f"{name}, {TEXT_BY_DENY_REASON[outcome.deny_reason]}"
    if name:
        return "Tailgater", f"perhaps {name}"
    return "Tailgater", "passing now" if decision and not decision.final else "has passed"
