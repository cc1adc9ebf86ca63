"""Tests of the History and People pages against a real gallery."""

import shutil
import time
from copy import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt

from footfall.daemon import topics
from footfall.daemon.definitions.messages import Timeline, TimelineMarker
from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery import Gallery
from footfall.daemon.gallery.remote import execute_people_command
from footfall.daemon.gallery.review import ReviewStore
from footfall.drivers.errors import InputError
from footfall.hardware_sim.people import person
from footfall.hardware_sim.walks import walk
from footfall.processing.measures import measure
from footfall.processing.measures.catalogue import MEASURE_GROUPS
from footfall.processing.pipeline import collect
from footfall.processing.recognition.types import Decision, Walk, WalkUpdate
from footfall.ui.monitor import theme
from footfall.ui.monitor.state import history
from footfall.ui.monitor.state.history import WalkHistory

FINAL = Decision(time_s=60, final=True, person="Ada", reason="match")


@pytest.fixture(scope="module")
def gallery_template_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("gallery") / "gallery.sqlite"
    rng = np.random.default_rng(0)
    people = {"Ada": person(1), "Grace": person(2)}
    Gallery(path).enroll(
        {name: [collect([walk(subject, rng).mat]) for _ in range(2)] for name, subject in people.items()}
    )
    return path


@pytest.fixture
def gallery(gallery_template_path, config):
    return Gallery(shutil.copy(gallery_template_path, config.gallery))


@pytest.fixture
def driver(gallery, driver, footprints):
    driver.wait_until(lambda: driver.window.gallery.people)
    driver.receive_walk(footprints, "Ada", other_names=("Grace",))
    driver.receive_walk(footprints[:1], "Grace", other_names=("Ada",))
    return driver


def list_history_names(driver):
    driver.select_page("History")
    return [headline.split()[-1] for _, headline, _ in driver.window.history_page.table.rows]


def test_reference_footprints_are_shown_for_identified_walker(driver):
    pair = driver.window.live_page.footprints_view.reference_pair
    driver.wait_until(lambda: min(map(driver.get_bright_fraction, pair.canvases.values())) > 0.02)
    assert "Enrolled" in driver.get_visible_text(pair)


def test_selected_walk_shows_images_curves_and_measures(driver, footprints):
    page = driver.window.history_page
    assert list_history_names(driver) == ["Grace", "Ada"]
    driver.click_row(page.table, 1)
    assert page.banner.headline.text() == "Ada"
    assert (
        min(
            driver.get_bright_fraction(page.ground_view),
            *map(driver.get_bright_fraction, page.footprints_view.registered_pair.canvases.values()),
        )
        > 0.01
    )
    assert all(
        len(driver.find_colour(page.force_view, colour, 30)[0]) for colour in (theme.LEFT, theme.RIGHT)
    )
    force = measure(footprint.step for footprint in footprints).summary["max_force_n"]
    force_cells = {label: (left, right) for label, left, right in page.measures_view.table.rows}[
        "Maximum force, N"
    ]
    assert [float(cell.split()[0]) for cell in force_cells] == pytest.approx(
        [force.left.mean, force.right.mean], abs=1
    )

    assert not {definition.label for definition in MEASURE_GROUPS["Regions"].values()} & {
        row[0].split(",")[0] for row in page.measures_view.table.rows
    }

    driver.receive_walk(footprints, None)
    assert page.banner.headline.text() == "Ada"


def test_walk_report_is_saved(driver, tmp_path):
    driver.select_page("History")
    driver.click_row(driver.window.history_page.table, 1)
    driver.click_widget(driver.window.history_page.save_button)
    driver.submit_text(str(tmp_path / "ada"))
    driver.wait_until(
        lambda: "Saved" in driver.get_visible_text(driver.window.notification_bar), timeout_s=60
    )
    assert "Ada" in (tmp_path / "ada.html").read_text()


def assign_latest_walk(driver, name):
    driver.select_page("History")
    driver.click_widget(driver.window.history_page.add_button)
    dialog = driver.wait_for_dialog()
    driver.qtbot.keyClicks(dialog.focusWidget(), name)
    driver.click_widget(dialog.confirm_button)
    return dialog


@pytest.mark.parametrize("replay", [False, True])
def test_assigned_walk_is_enrolled_and_deleted_with_person(driver, gallery, footprints, replay):
    before = gallery.people()[0].step_count
    driver.receive_status(replay=replay)
    driver.receive_walk(footprints, None)
    assign_latest_walk(driver, "Ada")
    driver.wait_until(
        lambda: "Ada\nAdded by hand. The station said: Stranger" in driver.get_visible_text(), timeout_s=60
    )
    assert gallery.people()[0].step_count > before
    assert not driver.window.history_page.add_button.isEnabled()
    gallery.forget("Ada")
    driver.wait_until(lambda: list_history_names(driver) == ["Grace"])


def test_assignment_is_a_batch_that_undo_removes(driver, gallery, footprints):
    page, before = driver.window.history_page, gallery.people()
    driver.receive_walk(footprints, None)
    assign_latest_walk(driver, "Ada")
    driver.wait_until(page.undo_button.isVisible, timeout_s=60)
    assert [batch.origin for batch in gallery.list_batches("Ada")] == ["files", "history"]
    driver.click_widget(page.undo_button)
    driver.wait_until(lambda: "The walk was removed from Ada" in driver.get_visible_text(), timeout_s=60)
    driver.wait_until(lambda: page.add_button.isVisible() and page.add_button.isEnabled())
    assert (gallery.people(), list_history_names(driver)[0]) == (before, "Stranger")


def test_walk_from_the_review_store_is_listed_and_assigned(driver, gallery, footprints):
    store, steps = (
        ReviewStore(gallery.path),
        [footprint.step for footprint in footprints if footprint.is_complete],
    )
    for age_s in (60, 2 * 86_400):
        store.add_walk(steps, "north", time.time() - age_s, 7)
    driver.select_page("History")
    driver.wait_until(lambda: list_history_names(driver)[-2:] == ["Unmatched"] * 2, timeout_s=60)
    driver.click_row(driver.window.history_page.table, len(list_history_names(driver)) - 1)
    assign_latest_walk(driver, "Ada")
    driver.wait_until(lambda: "Unmatched" not in list_history_names(driver), timeout_s=60)
    assert (store.list_walks(), list_history_names(driver)[-1]) == ([], "Ada")
    assert gallery.list_batches("Ada")[-1].station == "north"


def test_assignment_rejects_unknown_name_and_non_mated_walk(driver, gallery, footprints):
    before = gallery.people()
    driver.receive_walk(footprints, None)
    dialog = assign_latest_walk(driver, "Adda")
    assert dialog.isVisible()
    dialog.reject()
    assign_latest_walk(driver, "Grace")
    driver.wait_until(lambda: "The walk was not added to Grace" in driver.get_visible_text(), timeout_s=60)
    assert (gallery.people(), list_history_names(driver)[0]) == (before, "Stranger")


def test_person_is_suspended_and_resumed(driver, gallery):
    page = driver.window.people_page
    driver.select_page("People")
    driver.click_widget(page.suspend_button)
    driver.wait_until(lambda: page.table.rows[0][:2] == ("Ada", "Suspended"))
    assert gallery.suspended() == {"Ada"}
    driver.click_widget(page.suspend_button)
    driver.wait_until(lambda: page.suspend_button.text() == "Suspend")
    assert not gallery.suspended()


def test_timeline_labels_only_enrolled_names(driver, gallery):
    def get_walk_labels():
        return [text for _, text, _ in driver.window.playback_controls.timeline_view.iter_walk_labels()]

    walks = [("named", "Ada", 1), ("named", "Grace", 3), ("unknown", "", 5), ("alert", "", 5)]
    marks = tuple(TimelineMarker(time_s=time_s, kind=kind, text=name) for kind, name, time_s in walks)
    driver.receive_status(replay=True)
    driver.receive_message(topics.TIMELINE, Timeline(duration_s=10, marks=marks, runs=((0, 1e9),)))
    assert get_walk_labels() == ["⚠ Tailgater", "Ada", "Grace"]
    gallery.forget("Grace")
    driver.wait_until(lambda: get_walk_labels() == ["⚠ Tailgater", "Ada", "No longer enrolled"])


def test_gallery_read_errors_are_reported(driver, gallery, monkeypatch):
    def raise_error(*_):
        raise InputError("the prints are damaged.")

    monkeypatch.setattr(Gallery, "load_mean_cfpis", raise_error)
    gallery.suspend("Ada")
    driver.wait_until(lambda: "the prints are damaged." in driver.get_visible_text())
    gallery.path.write_bytes(b"no gallery" * 100)
    driver.wait_until(lambda: "This window can't read the gallery" in driver.get_visible_text())


def test_no_error_outlives_a_gallery_outage(driver, gallery):
    model = driver.window.gallery

    def is_idle():
        """No background job may be reading while the file is rewritten in place."""
        return not model._jobs and not model._stored_walks.jobs

    driver.wait_until(is_idle)
    content = gallery.path.read_bytes()
    gallery.path.write_bytes(b"no gallery" * 100)
    model._cfpi_cache.clear()
    model.get_mean_cfpis("Ada")
    driver.wait_until(lambda: model.error_message and is_idle())
    gallery.path.write_bytes(content)
    driver.wait_until(lambda: "Station running" in driver.get_visible_text())
    assert not driver.window.notification_bar.isVisible()


def test_rename_updates_gallery_and_history(driver, gallery):
    page = driver.window.people_page
    driver.select_page("People")
    driver.click_row(page.table, 1)
    driver.click_widget(page.rename_button)
    driver.submit_text("Ada")
    driver.wait_until(lambda: "Ada is already enrolled" in driver.get_visible_text())
    driver.click_widget(page.rename_button)
    driver.submit_text("恩典")
    driver.wait_until(lambda: page.headline.text() == "恩典")
    assert gallery.list_names() == ["Ada", "恩典"]
    assert list_history_names(driver) == ["恩典", "Ada"]


def test_forget_requires_confirmation_and_removes_name_from_window(driver, gallery, qtbot):
    page = driver.window.people_page
    driver.select_page("People")
    qtbot.keyClicks(page.search_field, "gra")
    assert [row[0] for row in page.table.rows] == ["Grace"]
    driver.click_widget(page.forget_button)
    qtbot.keyClick(driver.wait_for_dialog(), Qt.Key.Key_Return)
    driver.click_widget(page.forget_button)
    assert gallery.list_names() == ["Ada", "Grace"]
    driver.click_widget(driver.wait_for_dialog().confirm_button)
    driver.wait_until(lambda: not page.table.rows)
    assert gallery.list_names() == ["Ada"]
    assert list_history_names(driver) == ["Ada"]
    assert "Grace" not in repr([walk.decision for walk in driver.window.history.entries])


def test_person_deleted_externally_is_removed_from_window(driver, gallery):
    assert "Grace" in driver.get_visible_text()
    gallery.forget("Grace")
    driver.wait_until(lambda: "Grace" not in driver.get_visible_text())
    assert list_history_names(driver) == ["Ada"]


def test_enrolling_existing_name_requires_confirmation(driver):
    driver.click_widget(driver.window.toolbar.enrol_button)
    driver.submit_text("Ada")
    assert "Ada is already enrolled" in driver.get_visible_text(driver.wait_for_dialog())
    assert not driver.viewer.commands


def test_remote_gallery_is_managed_through_station(driver, gallery, tmp_path):
    remote_gallery = Gallery(shutil.copy(gallery.path, tmp_path / "there"))
    remote_gallery.rename("Ada", "Ada L")
    driver.viewer.command = lambda command, _: execute_people_command(
        command, Config(gallery=remote_gallery.path)
    )
    driver.receive_status(gallery="/elsewhere/gallery.sqlite")
    driver.select_page("People")
    driver.wait_until(lambda: list(driver.window.gallery.people) == ["Ada L", "Grace"])
    driver.click_widget(driver.window.people_page.suspend_button)
    driver.wait_until(
        lambda: driver.window.gallery.suspended_names == remote_gallery.suspended() == {"Ada L"}
    )
    assign_latest_walk(driver, "Ada L")
    assert "Use a monitor on the station's machine" in driver.get_visible_text()
    driver.window.gallery.delete_person("Grace", on_success=lambda: None)
    driver.wait_until(lambda: "Grace" not in driver.window.gallery.people)
    assert (remote_gallery.list_names(), gallery.list_names()) == (["Ada L"], ["Ada", "Grace"])


def create_final_update(decision, footprints):
    return WalkUpdate(decision=decision, walk=Walk(footprints))


def test_history_is_bounded_by_entry_count_and_bytes(footprints, monkeypatch):
    walk_history = WalkHistory()
    for _ in range(history.MAX_ENTRY_COUNT + 5):
        walk_history.add_update(create_final_update(replace(FINAL, cycles=1), []), 0)
    assert len(walk_history.entries) == history.MAX_ENTRY_COUNT
    monkeypatch.setattr(history, "MAX_TOTAL_BYTES", 3 * footprints[0].step.pressure_kpa.nbytes)
    for _ in range(5):
        walk_history.add_update(create_final_update(FINAL, footprints[:1]), 0)
    assert len(walk_history.entries) == 3


def test_the_simulate_walks_an_enrolment_go_with_the_person(footprints):
    walk_history = WalkHistory()
    walk_history.enrolling_name = "Alan"
    walk_history.add_update(create_final_update(replace(FINAL, person=None), footprints), 0)
    walk_history.remove_people({"Alan"})
    assert not walk_history.entries
