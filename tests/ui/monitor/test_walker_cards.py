"""Tests of the walker cards: concurrent walks, admissions and alerts."""

from copy import replace

import numpy as np
import pytest
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QApplication, QLabel

from footfall.daemon import topics
from footfall.processing.gait.clip import TrackingResult
from footfall.processing.recognition.types import Candidate, Decision, DenyReason, Walk, WalkUpdate
from footfall.processing.steps.step import MatObject, PartialPressureIntegral
from footfall.processing.tracking.live_enrolment import EnrolmentProgress
from footfall.ui.monitor import theme
from footfall.ui.monitor.state import live_state

ADA = Decision(walk=1, person="Ada", reason="match", candidates=(Candidate("Ada", 9.0),))
STRANGER = Decision(walk=2, person=None, reason="stranger", candidates=(Candidate("Alan", -9.0),))
ADMIT = {"event": "admit", "method": "footsteps"}
TAILGATING = {"event": "alert", "kind": "tailgating"}
PARTIAL_STEPS = [PartialPressureIntegral(np.ones((4, 4)), (0.0, 0.0), (10.0, 10.0), np.zeros((1, 2)))]


def create_snapshot(footprint, contact):
    step = replace(footprint.step, down=True, contact=contact, pressure_kpa=np.zeros((0, 0, 0)))
    return replace(footprint, step=step)


def list_history_labels(driver):
    driver.select_page("History")
    return [label for _, label, _ in driver.window.history_page.table.rows]


def test_headline_is_large_enough_to_read_at_distance(driver, footprints):
    driver.receive_walk(footprints, "Ada")
    QApplication.processEvents()
    rows, _ = driver.find_colour(driver.window.live_page.walkers_view.cards[0].headline, theme.TEXT)
    assert driver.get_card_headlines() == ["Ada"]
    assert np.ptp(rows) > 38  # the height of the letters depends on the system font


def test_each_card_shows_its_walkers_footprints_and_decision(driver, footprints):
    live_page = driver.window.live_page
    footprint_by_side = {
        footprint.step.side: footprint for footprint in footprints if footprint.step.complete
    }
    driver.receive_step(footprint_by_side["left"], ADA, ADMIT)
    driver.receive_step(footprint_by_side["right"], STRANGER)
    QApplication.processEvents()
    assert driver.get_card_headlines() == ["Ada", "Unknown so far"]
    assert all(card.headline.compute_font_size_px() > 30 for card in live_page.walkers_view.cards[:2])
    for card, expected_side in zip(live_page.walkers_view.cards, ("left", "right"), strict=False):
        assert [
            side for side, canvas in card.canvases.items() if driver.read_pixels(canvas).std((0, 1)).any()
        ] == [expected_side]
    assert live_page.candidates_view.final_ranking.candidates == STRANGER.candidates
    driver.click_widget(live_page.walkers_view.cards[0])
    driver.wait_until(lambda: "Candidates of walker 1" in driver.get_visible_text())
    assert live_page.candidates_view.final_ranking.candidates == ADA.candidates


@pytest.mark.parametrize("count", [3, 4])
def test_cards_are_not_clipped_at_minimum_window_size(driver, footprints, count):
    driver.window.resize(driver.window.minimumSize())
    for walk_number in range(1, count + 1):
        driver.receive_step(footprints[0], replace(ADA, walk=walk_number, person="Grace Hopper"), ADMIT)
    driver.receive_final_update(footprints, replace(STRANGER, reason="feet and video disagree"))
    driver.receive_step(footprints[0], replace(STRANGER, walk=3))
    QApplication.processEvents()
    for card in driver.window.live_page.walkers_view.cards[:count]:
        headline = card.headline
        size_px = card.headline.compute_font_size_px()
        assert (
            QFontMetrics(theme.create_font(size_px, bold=True)).horizontalAdvance(headline.text())
            <= headline.width()
        )
        assert size_px < headline.height()
        for label in filter(QLabel.wordWrap, card.findChildren(QLabel)):
            assert label.heightForWidth(label.width()) <= label.height()


def test_card_shows_heading_only_without_direction(driver, footprints):
    driver.receive_step(footprints[0], replace(ADA, heading_deg=181.7))
    assert "heading 182°" in driver.get_visible_text()
    driver.receive_step(footprints[0], replace(ADA, heading_deg=181.7, direction="in"))
    assert "heading" not in driver.get_visible_text()


def test_card_states_differ_in_text_and_greyscale_border(driver, footprints):
    card = driver.window.live_page.walkers_view.cards[0]
    border_patterns = []
    states = [
        (ADA, [], "Ada?\nProvisional: not admitted"),
        (replace(ADA, direction="in"), [ADMIT], "Ada\nADMITTED hands-free, going in"),
        (STRANGER, [TAILGATING], "Tailgater\nALERT"),
    ]
    for decision, actions, expected_text in states:
        driver.window.history.reset_walks()
        driver.receive_step(footprints[0], decision, *actions)
        assert expected_text in driver.get_visible_text(card)
        grey = driver.read_pixels(card).mean(axis=2)
        border_patterns.append(tuple(round(float((grey[row, 20:-20] > 110).mean() * 2)) for row in (3, 7)))
    assert border_patterns == [(0, 0), (2, 0), (1, 1)]
    assert len({tone.symbol for tone in theme.StatusTone}) == len(theme.StatusTone)


def test_admission_is_shown_only_when_reported_and_never_retracted(driver, footprints):
    driver.receive_step(footprints[0], ADA, ADMIT)
    driver.receive_final_update(footprints, replace(STRANGER, walk=1))
    assert "Ada\nADMITTED hands-free. Later: stranger" in driver.get_visible_text()
    driver.receive_final_update(footprints, replace(ADA, walk=2))
    assert "Ada\nNot sure enough to admit" in driver.get_visible_text()


def test_finished_walk_is_hidden_while_non_mated_walker_stands_on_mat(driver, footprints):
    driver.receive_step(footprints[0], ADA, ADMIT)
    driver.receive_step(create_snapshot(footprints[1], 7), STRANGER)
    driver.receive_final_update(footprints[:1], ADA)
    for partial_steps in (PARTIAL_STEPS, []):
        driver.receive_message(topics.GROWING, partial_steps)
        assert driver.get_card_headlines() == ["Unknown so far"]


def test_stale_decision_is_hidden_for_next_walker(driver, footprints, monkeypatch):
    driver.receive_walk(footprints, "Ada")
    driver.receive_message(topics.GROWING, PARTIAL_STEPS)
    assert driver.get_card_headlines() == ["Walking"]
    driver.receive_message(topics.GROWING, [])
    driver.receive_walk(footprints, "Ada")
    driver.receive_message(topics.SIGHTING, TrackingResult(time_s=9, people=1))
    assert driver.get_card_headlines() == ["Ada"]
    monkeypatch.setattr(live_state, "MIN_DECISION_DISPLAY_S", 0)
    driver.window.update_views()
    assert driver.get_card_headlines() == ["Walking"]
    assert "No candidates" in driver.get_visible_text()
    monkeypatch.setattr(live_state, "DECISION_TIMEOUT_S", 0)
    driver.receive_message(topics.SIGHTING, TrackingResult(time_s=10, people=0))
    assert "Ready" in driver.get_visible_text()


def test_recogniser_restart_does_not_transfer_admission(driver, footprints):
    driver.receive_step(footprints[0], ADA, ADMIT)
    driver.receive_message(topics.UPDATE, WalkUpdate(decision=replace(STRANGER, walk=1), walk=Walk()), run=2)
    assert driver.get_card_headlines() == ["Unknown so far"]


def test_alert_applies_to_finished_walk_and_persists_across_later_walks(driver, footprints):
    driver.receive_final_update(footprints, STRANGER)
    assert "Stranger\nNot like anyone" in driver.get_visible_text()
    driver.receive_step(footprints[0], replace(ADA, walk=3), ADMIT, TAILGATING | {"walk": 2})
    driver.receive_final_update(footprints, replace(ADA, walk=3))
    driver.receive_step(footprints[0], replace(ADA, walk=4, person="Grace"))
    assert driver.get_card_headlines() == ["Tailgater", "Grace?"]
    driver.receive_final_update(footprints, replace(ADA, walk=4))
    driver.receive_step(footprints[0], ADA)  # the file has looped, so walk numbers restart
    assert driver.get_card_headlines() == ["Ada?"]


def test_card_shows_how_a_walker_was_admitted_or_why_not(driver, footprints):
    by_card = {"event": "admit", "method": "credential", "person": "Grace"}
    verification = {"event": "verification", "person": "Grace"}
    deny = {"event": "deny", "method": "footsteps"}
    deny_card = {"event": "deny", "method": "credential", "person": "Grace"}
    borrowed = [verification | {"result": "mismatch"}, {"event": "alert", "kind": "borrowed_card"}]
    cases = [
        ([by_card, verification | {"result": "match"}], "Grace\nADMITTED by card, steps match"),
        ([by_card | {"method": "both"}], "Grace\nADMITTED by card and footsteps"),
        ([deny | {"reason": "suspended"}], "Ada\nNot admitted: suspended"),
        ([deny | {"reason": "stale"}], "Ada\nNot admitted: recognised too late"),
        ([deny_card | {"reason": "inconclusive"}], "Grace\nCard refused: the steps could not be verified"),
        (
            [ADMIT, deny_card | {"reason": "revoked"}],
            "Ada\nADMITTED hands-free. Card refused: it was revoked",
        ),
        ([by_card, *borrowed], "Borrowed card\nALERT: Grace's card, Ada's steps, admitted"),
        ([{"event": "alert", "kind": "repeated"}], "Repeated walk\nALERT: a copy of earlier steps"),
    ]
    for walk, (actions, expected_text) in enumerate(cases, 1):
        driver.receive_step(footprints[0], replace(ADA, walk=walk), *actions)
        driver.receive_final_update(footprints, replace(ADA, walk=walk))
        assert expected_text in driver.get_visible_text()


def test_every_denial_of_a_card_with_no_walker_is_shown(driver):
    for reason in set(DenyReason) - {DenyReason.UNCERTAIN}:
        driver.receive_actions(None, "Grace", {"event": "deny", "method": "credential", "reason": reason})
        assert driver.get_card_headlines() == ["Grace"] and "Card refused: " in driver.get_visible_text()
    driver.receive_actions(None, "Grace", {"event": "alert", "kind": "lost_card"})
    assert list_history_labels(driver)[0] == "⚠  Lost card"
    driver.window.history.remove_people({"Grace"})
    assert not driver.window.history.entries


@pytest.mark.parametrize("is_door", [False, True])
def test_clinical_measures_are_hidden_at_a_door(driver, footprints, is_door):
    driver.receive_status(is_door=is_door)
    driver.receive_walk(footprints, "Ada")
    assert driver.window.live_page.force_view.isVisible() != is_door
    driver.select_page("History")
    page = driver.window.history_page
    assert {view.isVisible() for view in (page.measures_view, page.force_view, page.save_button)} == {
        not is_door
    }


def test_undismissed_enrolment_failure_does_not_hide_alert(driver, footprints):
    enrolment = EnrolmentProgress(name="Eve", request_id="t", state="walking", accepted=0, needed=10)
    for state in ("walking", "refused"):
        driver.receive_status(enrolment=replace(enrolment, state=state))
    assert "Eve was not enrolled" in driver.get_visible_text()
    driver.receive_final_update(footprints, STRANGER, TAILGATING)
    assert driver.get_card_headlines() == ["Tailgater"]


def test_finished_step_replaces_its_snapshot(driver, footprints):
    for footprint in (*[create_snapshot(footprints[0], footprints[0].step.contact)] * 2, footprints[0]):
        driver.receive_step(footprint, ADA)
        (walk,) = driver.window.history.entries
        assert [*walk.footprints, *walk.snapshots] == [footprint]


def test_history_distinguishes_strangers_tailgaters_and_objects(driver, footprints):
    driver.receive_final_update(footprints, replace(STRANGER, walk=1))
    driver.receive_final_update(footprints, STRANGER, TAILGATING)
    object_decision = Decision(walk=3, person=None, reason="stranger")
    driver.receive_step(create_snapshot(footprints[0], 9), object_decision)
    driver.receive_final_update([], object_decision)
    for start_s in (5, 6.5, 20):
        driver.receive_message(topics.OBJECT, MatObject(start_s, start_s + 0.5, 9))
    assert driver.get_card_headlines() == ["Tailgater"]
    assert list_history_labels(driver) == ["■  Object", "■  Object", "⚠  Tailgater", "?  Stranger"]
    assert not driver.window.history_page.add_button.isEnabled()
