"""Door modes, the pairing of cards with walkers, and what is offered to the learner."""

import math
from copy import replace

import msgspec
import numpy as np
import pytest

from footfall.processing.access_control.access_controller import AccessController
from footfall.processing.access_control.access_rights import UNKNOWN_CARD, AccessRights
from footfall.processing.access_control.actions import CardPresentation, ConfirmedWalk, DoorAction
from footfall.processing.access_control.card_schedule import CardSchedule
from footfall.processing.access_control.settings import DoorSettings
from footfall.processing.events import build_door_event
from footfall.processing.recognition.types import (
    Decision,
    DenyReason,
    Verification,
    VerificationResult,
    Walk,
    WalkUpdate,
)

STEP_S = 0.7
DETAIL_KEYS = {"admit": "method", "deny": "reason", "alert": "kind", "verification": "result"}


class Door:
    """Each method returns the new results as (event, walk, person, detail), or ("learn", walk, person)."""

    def __init__(self, template, **settings):
        self.template = template
        self.deny_reasons = {}
        self.step_reason = None
        self.true_names = {}
        self.controller = AccessController(
            msgspec.convert(settings, DoorSettings),
            lambda name: AccessRights(person=name, deny_reason=self.deny_reasons.get(name)),
            check_step=lambda _: self.step_reason,
            verify=self.verify_walk,
        )

    def verify_walk(self, walk, name):
        true_name = self.true_names[walk.number]
        if true_name is None:
            return Verification(VerificationResult.INCONCLUSIVE)
        return Verification(VerificationResult.MATCH if name == true_name else VerificationResult.MISMATCH)

    def submit_step(self, walk, start_s, name=None, *, certain=False, final=False, heading_deg=0.0):
        """`name` is who walks, as a verification finds. Only a `certain` decision identifies them."""
        self.true_names[walk] = name
        time_s = np.linspace(start_s, start_s + STEP_S, len(self.template.step.time_s))
        encoded = replace(self.template, step=replace(self.template.step, time_s=time_s))
        decision = Decision(
            walk=walk,
            time_s=start_s + STEP_S,
            final=final,
            person=name if certain else None,
            reason="match",
            certain=certain,
            heading_deg=heading_deg,
        )
        update = WalkUpdate(
            decision=decision, walk=Walk([encoded], number=walk), footprint=None if final else encoded
        )
        return summarise_results(self.controller.apply_rules(update))

    def submit_walk(self, *args, **kwargs):
        return self.submit_step(*args, **kwargs) + self.submit_step(*args, final=True, **kwargs)

    def present_card(self, time_s, owner, *, is_mat_available=True, was_reported=False, **rights):
        card = CardPresentation(
            rights=AccessRights(person=owner, **rights) if owner else UNKNOWN_CARD,
            time_s=time_s,
            is_mat_available=is_mat_available,
            was_reported=was_reported,
        )
        return summarise_results(self.controller.present_card(card))

    def advance_time(self, time_s=math.inf):
        return summarise_results(self.controller.advance_time(time_s))


def summarise_results(results):
    summaries = []
    for result in results:
        if isinstance(result, ConfirmedWalk):
            summaries.append(("learn", result.walk.number, result.rights.person))
        elif isinstance(result, DoorAction) and result.event_name != "card":
            event = build_door_event(result, "door")
            summaries.append(
                (event["event"], event["walk"], event["person"], event[DETAIL_KEYS[event["event"]]])
            )
    return summaries


@pytest.fixture
def create_door(simulate_walks):
    template = simulate_walks(0, 1)[0].footprints[0]
    return lambda mode="either", **settings: Door(template, mode=mode, **settings)


def test_footsteps_door_ignores_cards(create_door):
    assert create_door("footsteps").present_card(1, "Ann") == []


def test_card_admits_at_once_and_the_finished_walk_is_verified_and_learnt(create_door):
    door = create_door()
    door.submit_step(1, 0, "Ann")
    assert door.present_card(1, "Ann") == [("admit", 1, "Ann", "credential")]
    assert door.submit_step(1, 0, "Ann", certain=True) == []
    assert door.submit_step(1, 0, "Ann", final=True) == [("verification", 1, "Ann", "match")]
    assert door.advance_time(3) == []
    assert door.advance_time(4) == [("learn", 1, "Ann")]
    assert door.advance_time() == []


def test_card_after_a_hands_free_admit_opens_only_if_presented_again(create_door):
    door = create_door()
    assert door.submit_walk(1, 0, "Ann", certain=True) == [("admit", 1, "Ann", "footsteps")]
    assert door.present_card(1, "Ann") == [("verification", 1, "Ann", "match")]
    assert door.present_card(2, "Ann")[0] == ("admit", None, "Ann", "credential")
    assert door.advance_time() == [("learn", 1, "Ann")]


def test_card_opens_again_once_the_door_has_locked(create_door):
    door = create_door(open_s=1)
    door.submit_walk(1, 0, "Ann", certain=True)
    assert door.present_card(3, "Ann")[0] == ("admit", None, "Ann", "credential")


def test_card_that_the_supervisor_admitted_is_still_verified_and_excuses_its_holder(create_door):
    door = create_door()
    door.submit_walk(1, 0, "Ann", certain=True)
    door.submit_walk(2, 1, "Bob")
    results = door.present_card(2, "Bob", is_mat_available=False, was_reported=True) + door.advance_time()
    assert results == [("verification", 2, "Bob", "match"), ("learn", 2, "Bob")]


def test_card_that_the_supervisor_admitted_before_any_step_arrived_gives_no_second_admit(create_door):
    door = create_door()
    assert door.present_card(1, "Ann", is_mat_available=False, was_reported=True) == []
    door.controller.resume_admits({})
    assert door.submit_step(1, 0.5, "Ann", certain=True) == []
    assert door.submit_step(2, 7, "Ann", certain=True) == [("admit", 2, "Ann", "footsteps")]


def test_queue_passes_a_door_that_demands_both_if_each_steps_on_after_the_last_card(create_door):
    door = create_door("both")
    for number, name in enumerate(["Ann", "Bob", "Cy"], 1):
        door.submit_step(number, 1.5 * number, name)
        assert door.present_card(1.5 * number + 1, name)[-1] == ("admit", number, name, "both")
        door.submit_walk(number, 1.5 * number + 1.2, name)  # on the mat until after the next has stepped on
    assert not [result for result in door.advance_time() if result[0] != "learn"]


@pytest.mark.parametrize("mode", ["either", "both"])
@pytest.mark.parametrize("is_exempt", [False, True])
def test_watchlisted_walker_cannot_enter_with_a_borrowed_card(create_door, mode, is_exempt):
    door = create_door(mode, on_inconclusive="admit")
    door.deny_reasons["Eve"] = DenyReason.WATCHLIST
    door.submit_walk(1, 0, "Eve", certain=True)
    door.true_names[1] = None  # the owner has no reference
    assert door.present_card(1, "Ann", is_exempt=is_exempt) + door.advance_time() == [
        ("alert", 1, "Ann", "borrowed_card"),
        ("deny", 1, "Ann", "mismatch"),
    ]


def test_owner_who_resembles_a_watchlisted_person_enters_with_their_card(create_door):
    door = create_door()
    door.deny_reasons["Eve"] = DenyReason.WATCHLIST
    door.submit_walk(1, 0, "Eve", certain=True)
    door.true_names[1] = "Ann"
    assert door.present_card(1, "Ann")[0] == ("admit", 1, "Ann", "credential")


def test_borrowed_card_opens_and_raises_an_alert(create_door):
    door = create_door()
    door.submit_walk(1, 0, "Eve")
    assert door.present_card(2, "Ann") == [
        ("admit", 1, "Ann", "credential"),
        ("verification", 1, "Ann", "mismatch"),
        ("alert", 1, "Ann", "borrowed_card"),
    ]


@pytest.mark.parametrize("is_first_admitted", [False, True])
def test_walk_with_two_peoples_names_is_not_learnt(create_door, is_first_admitted):
    door = create_door()
    door.submit_walk(1, 0, "Ann", certain=is_first_admitted)
    if not is_first_admitted:
        door.present_card(1, "Ann")
    assert door.present_card(2, "Bob")[0] == ("admit", None, "Bob", "credential")
    assert door.advance_time() == []


@pytest.mark.parametrize(
    ("owners", "expected_alerts"), [(["Ann"], [2]), (["Ann", "Ann"], [2]), (["Ann", "Bob"], [])]
)
def test_where_two_walkers_fit_each_owner_excuses_one_and_nothing_is_learnt(
    create_door, owners, expected_alerts
):
    door = create_door()
    door.submit_walk(1, 0, "Ann")
    door.submit_walk(2, 0.3, "Bob")
    for owner in owners:
        assert door.present_card(2, owner) == [("admit", None, owner, "credential")]
    assert door.advance_time() == [("alert", walk, None, "tailgating") for walk in expected_alerts]


def test_walker_who_is_reported_after_the_card_makes_it_ambiguous(create_door):
    door = create_door()
    door.submit_step(1, 0, "Ann")
    door.present_card(1, "Ann")
    results = door.submit_walk(2, 0.9, "Eve") + door.submit_step(1, 0, "Ann", final=True)
    assert results + door.advance_time() == [("alert", 2, None, "tailgating")]


@pytest.mark.parametrize("owner", ["Bob", None])
def test_follower_is_a_tailgater_unless_their_card_is_accepted(create_door, owner):
    door = create_door()
    door.submit_walk(1, 0, "Ann", certain=True)
    assert door.submit_walk(2, 1, "Bob") == door.advance_time(3) == []
    results = door.present_card(3, owner) + door.advance_time()
    assert results == (
        [("admit", 2, "Bob", "credential"), ("verification", 2, "Bob", "match"), ("learn", 2, "Bob")]
        if owner
        else [("deny", 2, None, "unknown_card"), ("alert", 2, None, "tailgating")]
    )


@pytest.mark.parametrize("mode", ["either", "both"])
@pytest.mark.parametrize(
    ("reason", "alert_kind"),
    [("revoked", None), ("expired", None), ("lost", "lost_card"), ("watchlist", "watchlist")],
)
def test_invalid_card_is_denied_whatever_else_would_admit(create_door, mode, reason, alert_kind):
    door = create_door(mode, on_outage="admit")
    door.submit_walk(1, 0, "Ann")
    results = door.present_card(
        1, "Ann", deny_reason=DenyReason(reason), is_exempt=True, is_mat_available=False
    )
    expected_alerts = [("alert", 1, "Ann", alert_kind)] if alert_kind else []
    assert results + door.advance_time() == [("deny", 1, "Ann", reason), *expected_alerts]


def test_watchlisted_walker_raises_one_alert_and_is_denied(create_door):
    door = create_door("footsteps")
    door.deny_reasons["Eve"] = DenyReason.WATCHLIST
    assert door.submit_walk(1, 0, "Eve", certain=True) == [
        ("alert", 1, "Eve", "watchlist"),
        ("deny", 1, "Eve", "watchlist"),
    ]


def test_one_direction_door_admits_only_that_way_and_ignores_oncoming_strangers(create_door):
    door = create_door(in_deg=0, direction="in")
    assert door.submit_walk(1, 0, "Ann", certain=True, heading_deg=180) == []
    assert door.advance_time(10) == [("deny", 1, "Ann", "wrong_direction")]
    door.submit_walk(2, 20, "Eve", heading_deg=180)
    assert door.submit_walk(3, 20, "Bob", certain=True) == [("admit", 3, "Bob", "footsteps")]
    assert door.present_card(21, "Bob") == [("verification", 3, "Bob", "match")]
    assert door.advance_time() == [("learn", 3, "Bob")]
    with pytest.raises(msgspec.ValidationError, match="needs `in_deg`"):
        create_door(direction="in")


def test_both_needs_a_card(create_door):
    door = create_door("both")
    assert door.submit_walk(1, 0, "Ann", certain=True) == []
    assert door.advance_time() == [("deny", 1, "Ann", "no_card")]


@pytest.mark.parametrize(
    ("walker", "on_inconclusive", "expected"),
    [
        ("Ann", "deny", [("admit", 1, "Ann", "both"), ("learn", 1, "Ann")]),
        ("Eve", "admit", [("alert", 1, "Ann", "borrowed_card"), ("deny", 1, "Ann", "mismatch")]),
        (None, "deny", [("deny", 1, "Ann", "inconclusive")]),
        (None, "admit", [("admit", 1, "Ann", "credential"), ("learn", 1, "Ann")]),
    ],
)
def test_both_follows_the_verification(create_door, walker, on_inconclusive, expected):
    door = create_door("both", on_inconclusive=on_inconclusive)
    door.submit_walk(1, 0, walker, certain=walker == "Ann")
    verification, *results = door.present_card(2, "Ann") + door.advance_time()
    assert verification[0] == "verification" and results == expected


def test_card_that_arrives_after_its_walk_was_settled_is_not_inconclusive(create_door):
    door = create_door("both", on_inconclusive="admit")
    door.submit_walk(1, 0, "Eve")
    door.advance_time(3.8)
    assert door.present_card(3.6, "Ann") + door.advance_time() == [("deny", None, "Ann", "no_walker")]


def test_both_waits_briefly_for_a_step_in_progress(create_door):
    door = create_door("both")
    assert door.present_card(1, "Ann") == door.submit_step(1, 0.5) == []
    assert door.submit_step(1, 0.6, "Ann")[-1] == ("admit", 1, "Ann", "both")


def test_both_refuses_a_card_without_one_genuine_walker_unless_its_owner_is_exempt(create_door):
    door = create_door("both", on_inconclusive="admit")
    assert door.present_card(0, "Ann") + door.advance_time(1) == [("deny", None, "Ann", "no_walker")]
    assert door.present_card(2, "Ann", is_exempt=True) == [("admit", None, "Ann", "credential")]
    door.submit_step(1, 10, "Ann")
    door.submit_step(2, 10, "Bob")
    assert door.present_card(11, "Ann") == [("deny", None, "Ann", "several_walkers")]
    door.step_reason = DenyReason.REPEATED
    door.submit_walk(3, 20, "Ann")
    assert door.present_card(21, "Ann") == [("deny", 3, "Ann", "repeated")]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"mode": "either"}, ("admit", None, "Ann", "credential")),
        ({"mode": "both"}, ("deny", None, "Ann", "outage")),
        ({"mode": "both", "on_outage": "admit"}, ("admit", None, "Ann", "credential")),
    ],
)
def test_card_while_the_mat_is_down(create_door, settings, expected):
    assert create_door(**settings).present_card(1, "Ann", is_mat_available=False) == [expected]


def test_schedule_skips_the_cards_before_a_seek_position():
    cards = [CardPresentation(rights=UNKNOWN_CARD, time_s=time_s) for time_s in (1, 20, 30)]
    schedule = CardSchedule(cards, is_seekable=True)
    assert list(schedule.pop_due_cards(15)) == []
    assert list(schedule.pop_due_cards(math.inf)) == cards[1:]
    schedule.rewind()
    assert list(schedule.pop_due_cards(2)) == cards[:1]
