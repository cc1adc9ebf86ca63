"""The rules of one door: hands-free admits and denials here, joined with the card and tailgating rules."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from footfall.processing.access_control.access_rights import AccessRights
from footfall.processing.access_control.actions import (
    AccessMethod,
    Admit,
    AlertKind,
    CardPresentation,
    Denial,
    DoorAction,
    DoorResult,
)
from footfall.processing.access_control.card_rules import CardRules, Verifier
from footfall.processing.access_control.passage import Passage, find_tailgaters
from footfall.processing.access_control.settings import (
    DEFAULT_ACCESS_RULE_SETTINGS,
    AccessRuleSettings,
    DoorMode,
    DoorSettings,
)
from footfall.processing.recognition.types import (
    DecisionReason,
    DenyReason,
    Direction,
    EncodedStep,
    Verification,
    VerificationResult,
    WalkUpdate,
)
from footfall.processing.steps.step import TruncationReason

RightsLookup = Callable[[str], AccessRights]
StepCheck = Callable[[EncodedStep], DenyReason | None]


def grant_all_rights(name: str) -> AccessRights:
    return AccessRights(person=name)


class AccessController:
    """Turns walk updates, cards and the passing of time into admits, denials, verifications and alerts.

    Args:
        door: The door's mode, opening time and directions.
        find_rights: Returns the rights of a person whom the cascade names.
        settings: The thresholds of the rules.
        check_step: Returns `STALE` or `REPEATED` for a live step that may admit nobody, or None.
        verify: Compares a walk with the owner of a card.
    """

    def __init__(
        self,
        door: DoorSettings,
        find_rights: RightsLookup = grant_all_rights,
        settings: AccessRuleSettings = DEFAULT_ACCESS_RULE_SETTINGS,
        check_step: StepCheck = lambda _: None,
        verify: Verifier = lambda *_: Verification(VerificationResult.INCONCLUSIVE),
    ) -> None:
        self._door = door
        self._find_rights = find_rights
        self._settings = settings
        self._check_step = check_step
        self._verify = verify
        self.reset_passages()

    def reset_passages(self) -> None:
        """Discard all state. Call it after a discontinuity in time."""
        self._passages: dict[int, Passage] = {}
        self._card_rules = CardRules(self._door, self._settings, self._verify)
        self._resumed_admit_times_s: dict[str | None, float] = {}

    def resume_admits(self, admit_times_s: Mapping[str, float]) -> None:
        """Call it when the mat's stream resumes, with the time of each person's latest admit.

        An interruption splits a walk in two, and the second part shares the admit of the first.
        """
        self._resumed_admit_times_s = dict(admit_times_s.items())

    def apply_rules(self, update: WalkUpdate) -> list[WalkUpdate | DoorResult]:
        """Return `update` with its decision's `direction` set, followed by the results that it causes."""
        decision = replace(update.decision, direction=self._classify_direction(update.decision.heading_deg))
        update = replace(update, decision=decision)
        if update.bypass_s:
            self._passages[decision.walk] = Passage(
                decision.walk,
                *update.bypass_s,
                walk=update.walk,
                is_final=True,
                is_match_overdue=not self._door.accepts_cards,
            )
            return [update, *self._apply_joint_rules(update.bypass_s[1], None)]
        if not update.walk.footprints:
            self._passages.pop(decision.walk, None)
            return [update]
        passage = self._update_passage(update)
        latest_step = update.footprint or max(update.walk.footprints, key=lambda encoded: encoded.step.end_s)
        actions = list(self._decide_walk(passage, update, latest_step.arrived_s))
        self._expire_state(passage.last_s)
        return [update, *actions, *self._apply_joint_rules(passage.last_s, latest_step.arrived_s)]

    def present_card(self, card: CardPresentation) -> list[DoorResult]:
        """Decide a card, at once unless it has to wait for steps. A door in mode `FOOTSTEPS` ignores it."""
        if not self._door.accepts_cards:
            return []
        self._expire_state(card.time_s)
        return [*self._card_rules.add_card(card), *self._apply_joint_rules(card.time_s, card.arrived_s)]

    def advance_time(self, time_s: float) -> list[DoorResult]:
        """Return the results that are due, given that all steps and cards up to `time_s` were handled."""
        return list(self._apply_joint_rules(time_s, None)) if self._door.accepts_cards else []

    def _update_passage(self, update: WalkUpdate) -> Passage:
        decision, settings = update.decision, self._settings
        steps = [encoded.step for encoded in update.walk.footprints]
        passage = self._passages.setdefault(decision.walk, Passage(decision.walk, steps[0].start_s))
        passage.last_s = max(step.end_s for step in steps)
        passage.walk = update.walk
        passage.direction = decision.direction
        passage.is_oncoming = {decision.direction, self._door.direction} == {"in", "out"}
        passage.is_final = decision.final
        passage.has_mixed_steps = decision.final and decision.reason == DecisionReason.MULTIPLE_SUBJECTS
        # Where a card may yet account for the walker, `_settle_passage` sets this instead.
        passage.is_match_overdue = not self._door.accepts_cards and (
            decision.final
            or sum(step.complete for step in steps) >= settings.unidentified_step_count
            or passage.last_s - passage.first_s > settings.unidentified_timeout_s
        )
        return passage

    def _decide_walk(
        self, passage: Passage, update: WalkUpdate, arrived_s: float | None
    ) -> Iterator[DoorAction]:
        """Yield the admit, denial and alerts that the footsteps alone cause."""
        decision, door = update.decision, self._door
        rights = self._find_rights(decision.person) if decision.person else None
        step_reason = update.footprint and self._check_step(update.footprint)  # last, so its age is current
        if step_reason is DenyReason.REPEATED:
            passage.is_repeat = True
            yield from passage.create_alerts(AlertKind.REPEATED, decision.time_s, arrived_s)
        if rights is None:
            return
        deny_reason = DenyReason.REPEATED if passage.is_repeat else rights.deny_reason
        is_conclusive = decision.final or decision.certain
        if rights.deny_reason is DenyReason.WATCHLIST and is_conclusive:
            passage.is_watchlisted = True
            yield from passage.create_alerts(AlertKind.WATCHLIST, decision.time_s, arrived_s, rights.person)
        if not deny_reason and door.mode != DoorMode.BOTH:
            passage.is_match_overdue = False
            passage.is_recognised = decision.final
        if passage.admit or passage.is_denied:
            return

        passage.was_certain |= decision.certain
        if door.mode == DoorMode.BOTH:
            obstacle = DenyReason.NO_CARD
        elif door.direction not in (None, decision.direction):
            obstacle = DenyReason.WRONG_DIRECTION
        elif not decision.certain or step_reason or not _is_walker_present(update):
            obstacle = DenyReason.STALE if passage.was_certain else DenyReason.UNCERTAIN
        else:
            obstacle = None
        # A walk that starts while the door is still open from this person's admit gets no other.
        shared_admit_s = max(
            self._resumed_admit_times_s.get(rights.person, -math.inf),
            self._card_rules.find_unpaired_admit_s(rights.person),
        )
        is_shared = door.mode != DoorMode.BOTH and passage.first_s < shared_admit_s + door.open_s
        if not deny_reason and (is_shared or not obstacle):
            passage.admit = Admit(
                walk=passage.number,
                person=rights.person,
                direction=decision.direction,
                method=AccessMethod.CREDENTIAL if is_shared else AccessMethod.FOOTSTEPS,
                credential_id=rights.credential_id,
                time_s=shared_admit_s if is_shared else decision.time_s,
                arrived_s=arrived_s,
            )
            if not is_shared:
                yield passage.admit
        elif (reason := deny_reason or obstacle) and (is_conclusive if deny_reason else decision.final):
            passage.is_denied = True
            denial = Denial(
                walk=passage.number,
                person=rights.person,
                reason=reason,
                direction=decision.direction,
                method=AccessMethod.FOOTSTEPS,
                time_s=decision.time_s,
                arrived_s=arrived_s,
            )
            if deny_reason:
                yield denial
            else:
                passage.deferred_denial = denial

    def _apply_joint_rules(self, now_s: float, arrived_s: float | None) -> Iterator[DoorResult]:
        """Yield the results that depend on several walks and cards. `now_s` is infinite at the end."""
        passages = self._passages.values()
        yield from self._card_rules.apply_rules(passages, now_s)
        pairing_s = self._door.pairing_s if self._door.accepts_cards else -math.inf
        for passage in passages:
            is_due = passage.is_final and not passage.is_settled and now_s > passage.last_s + pairing_s
            if is_due and not self._card_rules.is_awaiting_decision(passage):
                yield from self._settle_passage(passage)
        for passage in find_tailgaters(passages, self._card_rules.get_admit_times_s(), self._door.open_s):
            time_s = round(now_s if math.isfinite(now_s) else passage.last_s, 4)
            yield from passage.create_alerts(AlertKind.TAILGATING, time_s, arrived_s)

    def _settle_passage(self, passage: Passage) -> Iterator[DoorResult]:
        denial = passage.deferred_denial
        if denial and not passage.admit and not self._card_rules.has_card(passage, denial.person):
            yield denial
        if confirmed_walk := self._card_rules.find_confirmed_walk(passage):
            yield confirmed_walk
        passage.walk = None
        passage.is_match_overdue = True

    def _expire_state(self, now_s: float) -> None:
        retention_s = self._settings.passage_retention_s + self._door.open_s
        self._card_rules.expire_cards(now_s, retention_s)
        self._passages = {
            number: passage
            for number, passage in self._passages.items()
            if abs(passage.last_s - now_s) < retention_s
        }

    def _classify_direction(self, heading_deg: float | None) -> Direction | None:
        if heading_deg is None or self._door.in_deg is None:
            return None
        deviation_deg = abs(math.remainder(heading_deg - self._door.in_deg, 360))
        tolerance_deg = self._settings.direction_tolerance_deg
        if deviation_deg <= tolerance_deg:
            return "in"
        return "out" if deviation_deg >= 180 - tolerance_deg else None


def _is_walker_present(update: WalkUpdate) -> bool:
    """Return whether `update` carries a current step. One truncated by the end of the data is not current."""
    if update.footprint is None:
        return False
    step = update.footprint.step
    return step.down or TruncationReason.END not in step.cuts
