"""Pairs each presented card with the walker at the reader, verifies the walker, and decides the card."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from footfall.processing.access_control.actions import (
    AccessMethod,
    Admit,
    Alert,
    AlertKind,
    CardPresentation,
    CardRead,
    CardVerification,
    ConfirmedWalk,
    Denial,
    DoorAction,
)
from footfall.processing.access_control.passage import Passage
from footfall.processing.access_control.settings import AccessRuleSettings, DoorMode, DoorSettings
from footfall.processing.recognition.types import DenyReason, Verification, VerificationResult, Walk

Verifier = Callable[[Walk, str], Verification]

_ALERT_BY_DENY_REASON = {DenyReason.LOST: AlertKind.LOST_CARD, DenyReason.WATCHLIST: AlertKind.WATCHLIST}


@dataclass(slots=True, eq=False)
class _CardState:
    card: CardPresentation
    walkers: list[Passage] = field(default_factory=list)
    """The passages that fit the card, in order of arrival."""
    is_decided: bool = False
    is_accepted: bool = False
    admit: Admit | None = None
    """None for an accepted card too, if its owner's footsteps had just opened the door."""
    is_verified: bool = False

    @property
    def walker(self) -> Passage | None:
        """The only passage that fits, or None."""
        return self.walkers[0] if len(self.walkers) == 1 else None


class CardRules:
    """Holds the recent cards. Pairing is revised as steps arrive, since they are reported after a delay."""

    def __init__(self, door: DoorSettings, settings: AccessRuleSettings, verify: Verifier) -> None:
        self._door = door
        self._settings = settings
        self._verify = verify
        self._states: list[_CardState] = []

    def add_card(self, card: CardPresentation) -> list[CardRead]:
        self._states.append(_CardState(card))
        card_read = CardRead(
            walk=None,
            person=card.rights.person,
            credential_id=card.rights.credential_id,
            time_s=card.time_s,
            arrived_s=card.arrived_s,
        )
        return [] if card.was_reported else [card_read]

    def expire_cards(self, now_s: float, retention_s: float) -> None:
        self._states = [
            state
            for state in self._states
            if abs(state.card.time_s - now_s) < retention_s
            or not (state.is_decided and all(passage.is_settled for passage in state.walkers))
        ]

    def apply_rules(self, passages: Collection[Passage], now_s: float) -> Iterator[DoorAction]:
        """Yield the actions that are due, given that the steps up to `now_s` are in `passages`."""
        for state in self._states:
            state.walkers = self._find_walkers(state, passages)
            if not state.is_decided:
                actions = list(self._decide_card(state, now_s))
                yield from [] if state.card.was_reported else actions
            if state.is_accepted and state.walker and state.walker.is_final:
                yield from self._report_verification(state, self._verify_walker(state))

    def get_admit_times_s(self) -> dict[Passage, float]:
        """Return the presumed holder of each accepted card, with the time of the card.

        Where several walkers fit, it is the first who is not accounted for. So each card excuses one walker.
        """
        holders: dict[Passage, CardPresentation] = {}
        for state in self._states:
            if state.is_accepted and state.walkers:
                names = {passage: passage.admit.person for passage in state.walkers if passage.admit}
                names |= {passage: card.rights.person for passage, card in holders.items()}
                owners = [p for p in state.walkers if names.get(p) == state.card.rights.person]
                unclaimed = [passage for passage in state.walkers if passage not in names]
                holders[(owners or unclaimed or state.walkers)[0]] = state.card
        return {passage: card.time_s for passage, card in holders.items()}

    def find_unpaired_admit_s(self, person: str | None) -> float:
        """Return the time of the latest card admit of `person` that has no walk, or minus infinity."""
        admits = [state.admit for state in self._states if state.admit and state.admit.walk is None]
        return max((admit.time_s for admit in admits if admit.person == person), default=-math.inf)

    def has_card(self, passage: Passage, person: str | None) -> bool:
        return any(passage in state.walkers and state.card.rights.person == person for state in self._states)

    def is_awaiting_decision(self, passage: Passage) -> bool:
        return any(passage in state.walkers and not state.is_decided for state in self._states)

    def find_confirmed_walk(self, passage: Passage) -> ConfirmedWalk | None:
        """Return the finished walk of `passage`, if one person's accepted card fits it and nobody else."""
        states = [state for state in self._states if passage in state.walkers]
        names = {state.card.rights.person for state in states}
        if passage.admit:
            names.add(passage.admit.person)
        if (
            len(names) > 1
            or passage.is_repeat
            or passage.has_mixed_steps
            or not (passage.walk and passage.walk.footprints)
        ):
            return None
        for state in states:
            if state.is_accepted and state.walker and not state.card.rights.is_exempt:
                return ConfirmedWalk(walk=passage.walk, rights=state.card.rights, time_s=state.card.time_s)
        return None

    def _find_walkers(self, state: _CardState, passages: Collection[Passage]) -> list[Passage]:
        card = state.card
        walkers = [
            passage
            for passage in sorted(passages, key=lambda passage: passage.first_s)
            if passage.first_s <= card.time_s <= passage.last_s + self._door.pairing_s
            and not passage.is_oncoming
            and (passage in state.walkers or not passage.is_settled)  # whose steps have been released
        ]
        # In a queue, someone else who was admitted is not at the reader if they left the mat before the next
        # walker stepped on it, or had presented their own card by then.
        return [
            passage
            for passage in walkers
            if not (
                passage.admit
                and passage.admit.person != card.rights.person
                and passage.admit.time_s < card.time_s
                and _get_turn_end_s(passage, passage.admit) < walkers[-1].first_s
            )
        ]

    def _decide_card(self, state: _CardState, now_s: float) -> Iterator[DoorAction]:
        card = state.card
        if card.rights.deny_reason:
            yield from self._deny_card(state, card.rights.deny_reason)
        elif (walker := state.walker) and walker.is_watchlisted and not self._is_match(state):
            yield from walker.create_alerts(
                AlertKind.BORROWED_CARD, card.time_s, card.arrived_s, card.rights.person
            )
            yield from self._deny_card(state, DenyReason.MISMATCH)
        elif self._door.mode != DoorMode.BOTH or card.rights.is_exempt:
            yield from self._accept_card(state, AccessMethod.CREDENTIAL)
        elif not card.is_mat_available:
            if self._door.on_outage == "admit":
                yield from self._accept_card(state, AccessMethod.CREDENTIAL)
            else:
                yield from self._deny_card(state, DenyReason.OUTAGE)
        else:
            is_overdue = now_s >= card.time_s + self._settings.verification_timeout_s
            yield from self._decide_with_footsteps(state, is_overdue=is_overdue)

    def _decide_with_footsteps(self, state: _CardState, *, is_overdue: bool) -> Iterator[DoorAction]:
        walker = state.walker
        if walker is None:
            if state.walkers or is_overdue:
                reason = DenyReason.SEVERAL_WALKERS if state.walkers else DenyReason.NO_WALKER
                yield from self._deny_card(state, reason)
            return
        if walker.is_repeat:
            yield from self._deny_card(state, DenyReason.REPEATED)
            return
        verification = self._verify_walker(state) or Verification(VerificationResult.INCONCLUSIVE)
        if not (verification.result == VerificationResult.MATCH or walker.is_final or is_overdue):
            return
        yield from self._report_verification(state, verification)
        if verification.result == VerificationResult.MATCH:
            yield from self._accept_card(state, AccessMethod.BOTH)
        elif verification.result == VerificationResult.MISMATCH:
            yield from self._deny_card(state, DenyReason.MISMATCH)
        elif self._door.on_inconclusive == "admit":
            yield from self._accept_card(state, AccessMethod.CREDENTIAL)
        else:
            yield from self._deny_card(state, DenyReason.INCONCLUSIVE)

    def _accept_card(self, state: _CardState, method: AccessMethod) -> Iterator[Admit]:
        card, walker = state.card, state.walker
        is_redundant = self._is_redundant(state)
        state.is_decided = state.is_accepted = True
        if is_redundant:
            return
        state.admit = Admit(
            walk=walker.number if walker and not walker.admit else None,
            person=card.rights.person,
            direction=walker.direction if walker else None,
            method=method,
            credential_id=card.rights.credential_id,
            time_s=card.time_s,
            arrived_s=card.arrived_s,
        )
        if walker and not walker.admit:
            walker.admit = state.admit
        yield state.admit

    def _is_redundant(self, state: _CardState) -> bool:
        """Return whether the owner's footsteps have just opened the door, so that a panel gets one card.

        A second presentation is never redundant: the door evidently has not opened.
        """
        card = state.card
        return any(
            passage.admit
            and passage.admit.method == AccessMethod.FOOTSTEPS
            and passage.admit.person == card.rights.person
            and card.time_s < passage.admit.time_s + self._door.open_s
            and not any(other.is_accepted and passage in other.walkers for other in self._states)
            for passage in state.walkers
        )

    def _deny_card(self, state: _CardState, reason: DenyReason) -> Iterator[DoorAction]:
        card, walker = state.card, state.walker
        state.is_decided = True
        person, walk = card.rights.person, walker.number if walker else None
        yield Denial(
            walk=walk,
            person=person,
            reason=reason,
            direction=walker.direction if walker else None,
            method=AccessMethod.CREDENTIAL,
            time_s=card.time_s,
            arrived_s=card.arrived_s,
        )
        if kind := _ALERT_BY_DENY_REASON.get(reason):
            if walker:
                yield from walker.create_alerts(kind, card.time_s, card.arrived_s, person)
            else:
                yield Alert(walk=None, person=person, kind=kind, time_s=card.time_s, arrived_s=card.arrived_s)

    def _verify_walker(self, state: _CardState) -> Verification | None:
        """Compare the card's only walker with its owner. Return None if that is exempted or already done."""
        walk, rights = state.walker and state.walker.walk, state.card.rights
        if state.is_verified or rights.is_exempt or not (walk and walk.footprints and rights.person):
            return None
        return self._verify(walk, rights.person)

    def _is_match(self, state: _CardState) -> bool:
        verification = self._verify_walker(state)
        return verification is not None and verification.result == VerificationResult.MATCH

    def _report_verification(
        self, state: _CardState, verification: Verification | None
    ) -> Iterator[DoorAction]:
        card, walker = state.card, state.walker
        if not (verification and walker):
            return
        state.is_verified = True
        yield CardVerification(
            walk=walker.number,
            person=card.rights.person,
            result=verification.result,
            score=verification.log_likelihood_ratio,
            time_s=card.time_s,
            arrived_s=card.arrived_s,
        )
        if verification.result == VerificationResult.MISMATCH:
            yield from walker.create_alerts(
                AlertKind.BORROWED_CARD, card.time_s, card.arrived_s, card.rights.person
            )


def _get_turn_end_s(passage: Passage, admit: Admit) -> float:
    """Return the time from which an admitted walker no longer needs the reader."""
    return passage.last_s if admit.method == AccessMethod.FOOTSTEPS else min(passage.last_s, admit.time_s)
