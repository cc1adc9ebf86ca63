"""Admit, deny, tailgating and direction rules."""

from copy import replace

import numpy as np
import pytest

from footfall.processing.access_control.access_controller import AccessController
from footfall.processing.access_control.access_rights import AccessRights
from footfall.processing.access_control.settings import AccessRuleSettings, DoorSettings
from footfall.processing.events import EventBuilder
from footfall.processing.recognition.types import Decision, DenyReason, Walk, WalkUpdate


@pytest.fixture
def step_reasons():
    """The result of the controller's step check, by the start time of the step."""
    return {}


@pytest.fixture
def controller(step_reasons):
    return AccessController(
        DoorSettings(in_deg=350),
        lambda name: AccessRights(person=name, deny_reason={"Suspended": DenyReason.SUSPENDED}.get(name)),
        check_step=lambda encoded: step_reasons.get(encoded.step.start_s),
    )


@pytest.fixture
def submit_decision(controller, simulate_walks):
    """Submits a decision on a one-step walk, and returns the resulting admits, denials and alerts."""
    template = simulate_walks(0, 1)[0].footprints[0]
    event_builder = EventBuilder("door")

    def submit_decision(
        walk,
        start_s,
        person=None,
        *,
        final=False,
        certain=True,
        reason="match",
        duration_s=0.7,
        **step_changes,
    ):
        time_s = np.linspace(start_s, start_s + duration_s, len(template.step.time_s))
        encoded = replace(template, step=replace(template.step, time_s=time_s, **step_changes))
        decision = Decision(
            walk=walk, time_s=start_s + duration_s, final=final, person=person, reason=reason, certain=certain
        )
        update = WalkUpdate(decision=decision, walk=Walk([encoded]), footprint=None if final else encoded)
        events = [
            event for result in controller.apply_rules(update) for event in event_builder.build_events(result)
        ]
        return [
            (event["event"], event["reason"] if event["event"] == "deny" else event["walk"])
            for event in events
            if event["event"] in ("admit", "deny", "alert")
        ]

    return submit_decision


def test_admit_occurs_once_and_requires_a_certain_match(submit_decision):
    assert submit_decision(1, 0, "Ann", certain=False, down=True) == []
    assert submit_decision(1, 0, "Ann", down=True) == [("admit", 1)]
    assert submit_decision(1, 0, "Ann") == submit_decision(1, 0, "Ann", final=True) == []


def test_named_walker_who_is_not_admitted_is_denied_once_with_the_reason(submit_decision, step_reasons):
    assert submit_decision(1, 0, "Ann", certain=False, final=True) == [("deny", "uncertain")]
    assert submit_decision(2, 10, "Ann", cuts=frozenset({"end"})) == []
    assert submit_decision(2, 10, "Ann", final=True) == [("deny", "stale")]
    assert submit_decision(3, 20, "Suspended") == [("deny", "suspended")]
    assert submit_decision(3, 20, "Suspended", final=True) == []
    step_reasons[30] = DenyReason.STALE
    assert submit_decision(4, 30, "Ann") == []
    assert submit_decision(4, 30, "Ann", certain=False, final=True) == [("deny", "stale")]
    assert submit_decision(5, 40, final=True) == []


def test_recent_step_admits_a_walker_whose_earlier_step_was_stale(submit_decision, step_reasons):
    step_reasons[0] = DenyReason.STALE
    assert submit_decision(1, 0, "Ann") == []
    assert submit_decision(1, 1, "Ann") == [("admit", 1)]
    assert submit_decision(1, 1, "Ann", final=True) == []


def test_repeated_step_raises_one_alert_and_denies_the_whole_walk(submit_decision, step_reasons):
    step_reasons[0] = DenyReason.REPEATED
    assert submit_decision(1, 0, down=True) == [("alert", 1)]
    assert submit_decision(1, 0) == []
    assert submit_decision(1, 1, "Ann") == [("deny", "repeated")]


def test_walk_that_an_interruption_splits_is_admitted_once(submit_decision, controller):
    assert submit_decision(1, 0, "Ann") == [("admit", 1)]
    controller.resume_admits({"Ann": 0.7})
    assert submit_decision(2, 3, "Ann") == submit_decision(2, 3, "Ann", final=True) == []
    assert submit_decision(3, 3.5, "Bob") == [("admit", 3)]
    assert submit_decision(4, 6, "Ann") == [("admit", 4)]


@pytest.mark.parametrize(
    ("start_s", "person", "expects_alert"),
    [
        (10.3, None, True),
        (15.5, None, True),
        (16, None, False),
        (5, None, False),
        (12, "Bob", False),
        (12, "Suspended", True),
    ],
)
def test_unidentified_walker_beside_or_behind_an_admit_raises_one_alert(
    submit_decision, start_s, person, expects_alert
):
    submit_decision(1, 10, "Ann")
    assert submit_decision(2, start_s, person, certain=False) == []
    events = submit_decision(2, start_s, person, final=True)
    assert [event for event in events if event[0] == "alert"] == [("alert", 2)] * expects_alert
    assert submit_decision(1, 10, "Ann", final=True) == []


def test_departed_impostor_raises_an_alert_when_the_companion_is_identified(submit_decision):
    assert submit_decision(1, 0, final=True) == []
    assert submit_decision(2, 0.2, "Ann", duration_s=4, down=True) == [("admit", 2), ("alert", 1)]


def test_waiting_impostor_raises_an_alert_while_on_the_mat(submit_decision):
    submit_decision(1, 0, "Ann")
    assert submit_decision(2, 1, duration_s=3.5, down=True) == [("alert", 2)]


@pytest.mark.parametrize(("heading_deg", "direction"), [(20, "in"), (190, "out"), (80, None), (None, None)])
def test_heading_maps_to_direction(controller, heading_deg, direction):
    update = WalkUpdate(
        decision=Decision(person=None, reason="stranger", heading_deg=heading_deg), walk=Walk()
    )
    assert controller.apply_rules(update)[0].decision.direction == direction


def test_admitted_walk_with_mixed_steps_raises_an_alert(submit_decision):
    submit_decision(1, 0, "Ann")
    assert submit_decision(1, 0, final=True, reason="the steps are not all one person's") == [("alert", 1)]


def test_direction_tolerance_follows_the_settings():
    settings = AccessRuleSettings(direction_tolerance_deg=10)
    controller = AccessController(DoorSettings(in_deg=350), settings=settings)
    update = WalkUpdate(decision=Decision(person=None, reason="stranger", heading_deg=20), walk=Walk())
    assert controller.apply_rules(update)[0].decision.direction is None
