"""What the door did about one walker or card, accumulated from its events."""

from collections.abc import Callable
from dataclasses import dataclass, field

from footfall.processing.access_control.actions import AccessMethod, AlertKind
from footfall.processing.events import DoorEvent
from footfall.processing.recognition.types import DenyReason, VerificationResult


@dataclass(kw_only=True)
class DoorOutcome:
    admitted_name: str | None = None
    """The name under which the walker was admitted. A later decision does not change it."""
    admit_method: AccessMethod | None = None
    deny_reason: DenyReason | None = None
    is_card_denied: bool = False
    card_owner: str | None = None
    """The owner of the card that was verified or denied."""
    verification: VerificationResult | None = None
    alert_kinds: set[AlertKind] = field(default_factory=set)

    def add_event(self, event: DoorEvent) -> None:
        if event["event"] == "admit":
            self.admitted_name = event["person"]
            self.admit_method = AccessMethod(event["method"])
            self.deny_reason, self.is_card_denied = None, False
        elif event["event"] == "deny":
            self.deny_reason = DenyReason(event["reason"])
            self.is_card_denied = event["method"] == AccessMethod.CREDENTIAL
            self.card_owner = event["person"] if self.is_card_denied else self.card_owner
        elif event["event"] == "verification":
            self.card_owner = event["person"]
            self.verification = VerificationResult(event["result"])
        elif event["event"] == "alert":
            self.alert_kinds.add(AlertKind(event["kind"]))

    def map_names(self, map_name: Callable[[str], str | None]) -> None:
        self.admitted_name = self.admitted_name and map_name(self.admitted_name)
        self.card_owner = self.card_owner and map_name(self.card_owner)
