"""Tests that send user input to the review window, then check the steps that other commands load."""

import math

import numpy as np
import pytest

pytest.importorskip("PySide6.QtWidgets", exc_type=ImportError)

from click.testing import CliRunner
from PySide6.QtCore import QPointF, Qt

from footfall.drivers import walk_file
from footfall.drivers.errors import InputError
from footfall.drivers.readers import Hints
from footfall.drivers.readers.walk_discovery import find_walks
from footfall.hardware_sim.people import person
from footfall.hardware_sim.walks import walk
from footfall.processing.corrections import StepCorrector
from footfall.processing.measures import measure
from footfall.processing.steps.segmenter import find_steps
from footfall.ui.cli import report
from footfall.ui.corrections import get_corrections_path, load_steps, read_corrections
from footfall.ui.review.window import ReviewWindow

LEFT_BUTTON = Qt.MouseButton.LeftButton


@pytest.fixture(scope="module")
def mat():
    return walk(person(3), np.random.default_rng(0), shape=(300, 40), rate_hz=30).mat


@pytest.fixture
def path(mat, tmp_path):
    walk_file.write(tmp_path / "walk.npz", mat)
    return tmp_path / "walk.npz"


@pytest.fixture
def open_window(qtbot):
    def open_window(*paths):
        qtbot.addWidget(window := ReviewWindow(find_walks(paths), Hints()))
        window.show()
        return window

    return open_window


def map_to_pixel(view, point_mm):
    return view.compute_screen_transform().map(QPointF(*point_mm)).toPoint()


def compute_centre_mm(step):
    return step.origin_mm + (np.array(step.peak_kpa.shape[::-1]) - 1) / 2 * step.pitch_mm[::-1]


def drag_mouse(qtbot, view, start_mm, stop_mm):
    qtbot.mousePress(view, LEFT_BUTTON, pos=map_to_pixel(view, start_mm))
    qtbot.mouseMove(view, map_to_pixel(view, stop_mm))
    qtbot.mouseRelease(view, LEFT_BUTTON, pos=map_to_pixel(view, stop_mm))


def test_side_heading_and_exclusion_edits_apply_to_steps_and_report(open_window, path, qtbot, tmp_path):
    source_bytes = path.read_bytes()
    original_steps = load_steps(path)
    window = open_window(path)
    qtbot.mouseClick(
        window.editor.plate_view,
        LEFT_BUTTON,
        pos=map_to_pixel(window.editor.plate_view, compute_centre_mm(original_steps[1])),
    )
    window.editor.buttons["Turn round"].click()
    reversed_step = load_steps(path)[1]
    assert reversed_step.side != original_steps[1].side
    assert math.cos(reversed_step.heading_rad - original_steps[1].heading_rad) == pytest.approx(-1)
    window.editor.buttons[original_steps[1].side.capitalize()].click()
    assert load_steps(path)[1].side == original_steps[1].side
    window.editor.buttons["Leave out"].click()
    assert [step.start_s for step in load_steps(path)] == [
        step.start_s for step in original_steps if step is not original_steps[1]
    ]
    assert window.table.rows[1][2].startswith("left out")
    CliRunner().invoke(report.command, [str(path), "-o", tmp_path / "page.html"], catch_exceptions=False)
    assert "3 corrections to <bdi>walk.npz" in (tmp_path / "page.html").read_text("utf-8")
    window.editor.buttons["Leave out"].click()
    assert len(load_steps(path)) == len(original_steps)
    assert path.read_bytes() == source_bytes
    assert get_corrections_path(path).stat().st_mode & 0o077 == 0


def test_undo_spans_sessions_and_removes_empty_corrections_file(open_window, path):
    open_window(path).editor.buttons["Leave out"].click()
    saved_corrections = get_corrections_path(path).read_text()
    window = open_window(path)
    window.editor.buttons["Undo"].click()
    assert not get_corrections_path(path).exists()
    assert not window.editor.buttons["Undo"].isEnabled()
    window.editor.buttons["Redo"].click()
    assert get_corrections_path(path).read_text() == saved_corrections


@pytest.mark.parametrize("split_mode", ["line", "frame"])
def test_join_reverses_split(open_window, path, qtbot, mat, split_mode):
    original_steps = load_steps(path)
    window = open_window(path)
    window.table.setCurrentIndex(window.table.model().index(1, 0))
    if split_mode == "line":
        window.editor.buttons["Split along a line"].click()
        drag_mouse(
            qtbot,
            window.editor.plate_view,
            *(compute_centre_mm(original_steps[1]) + np.array([[-100, 0], [100, 0]])),
        )
    else:
        window.editor.buttons["Split at this frame"].click()
        assert "Nothing was changed" in window.status_label.text()
        window.editor.player.slider.setValue(9)
        window.editor.buttons["Split at this frame"].click()
    halves = load_steps(path)[1:3]
    assert len(load_steps(path)) == len(original_steps) + 1
    assert sum(half.force_n.sum() for half in halves) == pytest.approx(original_steps[1].force_n.sum())
    window.editor.buttons["Join"].click()
    window.editor.plate_view.clicked.emit(2)
    joined = load_steps(path)
    assert np.array_equal(joined[1].pressure_kpa, original_steps[1].pressure_kpa)
    assert measure(joined).rows == measure(original_steps).rows
    detected_steps = find_steps(mat)
    assert len(StepCorrector(read_corrections(path)).push(detected_steps)) == len(detected_steps)


def test_steps_with_different_end_times_are_joined(open_window, path):
    original_steps = load_steps(path)
    window = open_window(path)
    window.editor.buttons["Join"].click()
    window.editor.plate_view.clicked.emit(2)
    corrected_steps = load_steps(path)
    assert (len(corrected_steps), corrected_steps[0].start_s, corrected_steps[0].end_s) == (
        len(original_steps) - 1,
        original_steps[0].start_s,
        original_steps[2].end_s,
    )


def test_dragging_border_changes_region_area(open_window, path, qtbot):
    window = open_window(path)
    window.table.setCurrentIndex(window.table.model().index(1, 0))
    stance = window.editor.selected_entry.stance
    foot = stance.foot
    original_area_cm2 = measure(load_steps(path)).steps[1]["medial_heel_area_cm2"]
    start_mm, stop_mm = (
        stance.heel_mm + foot.axes @ (fraction * foot.length_mm, 25) for fraction in (0.15, 0.0)
    )
    drag_mouse(qtbot, window.editor.foot_view, start_mm, stop_mm)
    assert load_steps(path)[1].borders == (("heel", pytest.approx(0.15, abs=0.01)),)
    assert measure(load_steps(path)).steps[1]["medial_heel_area_cm2"] < 0.7 * original_area_cm2


def test_player_plays_each_frame_once(open_window, path, qtbot):
    window = open_window(path)
    frame_indices = []
    peak_image = window.editor.foot_view.grab().toImage()
    window.editor.player.slider.setValue(5)
    assert window.editor.foot_view.grab().toImage() != peak_image
    window.editor.player.frame_changed.connect(frame_indices.append)
    window.editor.player.play_button.click()
    qtbot.waitUntil(lambda: not window.editor.player.play_button.isChecked(), timeout=30_000)
    assert frame_indices == [*range(6, len(window.editor.selected_entry.step.time_s)), None]


def test_unmatched_correction_raises_until_removed(open_window, path):
    get_corrections_path(path).write_text('{"do": "leave out", "step": {"time_s": 99, "x_mm": 1, "y_mm": 1}}')
    with pytest.raises(InputError, match="at 99 s fits no step"):
        load_steps(path)
    window = open_window(path)
    assert get_corrections_path(path).exists()
    window.editor.buttons["Drop the misfits"].click()
    assert load_steps(path)


def test_manually_edited_corrections_file_is_parsed_and_validated(open_window, path):
    open_window(path).editor.buttons["Leave out"].click()
    text = get_corrections_path(path).read_text()
    saved_corrections = read_corrections(path)
    for encoding in ("utf-8-sig", "utf-16"):
        get_corrections_path(path).write_text(f"# Füße\n\n{text}", encoding, newline="\r\n")
        assert read_corrections(path) == saved_corrections
    get_corrections_path(path).write_text(text.replace("leave out", "leav out"))
    with pytest.raises(InputError, match=r"line 2: .*leav out"):
        load_steps(path)


def test_invalid_file_or_failed_save_leaves_state_unchanged(open_window, path, tmp_path):
    (tmp_path / "bad.npz").write_text("no")
    window = open_window(tmp_path / "bad.npz", path)
    assert "bad.npz" in window.status_label.text()
    assert not any(button.isEnabled() for button in window.editor.buttons.values())
    window.grab()
    window.file_selector.setCurrentIndex(1)
    rows = window.table.rows
    get_corrections_path(path).mkdir()
    window.editor.buttons["Leave out"].click()
    assert window.status_label.text().startswith("Nothing was changed")
    assert (window.table.rows, window.editor.session.corrections) == (rows, [])
