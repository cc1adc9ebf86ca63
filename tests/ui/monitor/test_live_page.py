from copy import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QObject, QPoint, Qt
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel

from footfall.daemon import topics
from footfall.daemon.definitions.messages import CameraMessage, ProcessStatus, RecordingStatus
from footfall.daemon.definitions.problems import Problem, ProblemState
from footfall.drivers.camera import JpegFrame
from footfall.drivers.common.device_status import DeviceStatus
from footfall.drivers.frames import MatFrames, VideoFrame
from footfall.hardware_sim.people import person
from footfall.hardware_sim.walks import walk
from footfall.processing.gait.clip import TrackingResult
from footfall.processing.recognition.types import Decision
from footfall.processing.steps.segmenter import StepSegmenter
from footfall.processing.steps.step import PartialPressureIntegral
from footfall.ui.monitor import theme
from footfall.ui.monitor.state import connection
from footfall.ui.monitor.views.mat_view import FULL_SCALE_KPA

FULL_SCALE_COLOUR = theme.PRESSURE_COLOURS[-1]


def create_mat_frames(shape, cells, pitch_mm=(10.0, 10.0), **flags):
    pressure = np.zeros((1, *shape), np.float32)
    pressure[0][cells] = FULL_SCALE_KPA
    return MatFrames(time_s=np.zeros(1), pressure_kpa=pressure, pitch_mm=pitch_mm, **flags)


class PaintCounter(QObject):
    def __init__(self, *widgets):
        super().__init__()
        self.count = 0
        for widget in widgets:
            widget.installEventFilter(self)

    def eventFilter(self, watched, event):
        self.count += event.type() == QEvent.Type.Paint
        return False


def test_threshold_line_separates_ranked_candidates(driver, footprints):
    view = driver.window.live_page.candidates_view
    driver.receive_walk(footprints, "Ada")
    assert [candidate.person for candidate in view.final_ranking.candidates] == ["Ada", "Grace", "Alan"]
    assert [candidate.person for candidate in view.foot_ranking.candidates] == ["Alan", "Grace", "Ada"]
    threshold_rows = driver.find_colour(view.final_ranking, theme.AMBER, 60)[0]
    match_rows = driver.find_colour(view.final_ranking, "#226048", 2)[0]
    assert match_rows.max() < threshold_rows.min() < 2 * match_rows.max()


@pytest.mark.parametrize("shape", [(40, 120), (120, 40)])
def test_mat_view_is_to_scale_and_not_mirrored(driver, shape):
    ground_view = driver.window.live_page.mat_view.ground_view

    def measure_centroid(cells):
        driver.receive_message(topics.MAT, create_mat_frames(shape, cells, pitch_mm=(7.5, 5.0)))
        rows, columns = driver.find_colour(ground_view, FULL_SCALE_COLOUR)
        assert np.ptp(rows) == pytest.approx(np.ptp(columns), abs=3)  # 60 mm on both axes
        return np.array([columns.mean(), rows.mean()])

    corner = measure_centroid(np.s_[4:12, 4:16])
    right = measure_centroid(np.s_[4:12, 24:36])
    down = measure_centroid(np.s_[24:32, 4:16])
    (x1, y1) = right - corner
    (x2, y2) = down - corner
    assert x1 * y2 - y1 * x2 > 0
    assert np.hypot(x2, y2) / np.hypot(x1, y1) == pytest.approx(1.5, rel=0.03)


def test_treadmill_cfpi_is_aligned_with_live_pressure(driver):
    ground_view = driver.window.live_page.mat_view.ground_view
    belt_mm = np.array([[-5000.0, 0.0]])
    driver.receive_message(topics.MAT, create_mat_frames((40, 120), np.s_[10:20, 50:70], belt_mm=belt_mm))
    foot = np.mean(driver.find_colour(ground_view, FULL_SCALE_COLOUR), axis=1)
    cfpi = np.full((10, 20), 500.0)
    cop_mm = np.array([[5600.0, 150.0]])
    driver.receive_message(
        topics.GROWING,
        [PartialPressureIntegral(cfpi_kpa_s=cfpi, origin_mm=(5500, 100), pitch_mm=(10, 10), cop_mm=cop_mm)],
    )
    driver.receive_message(topics.MAT, create_mat_frames((40, 120), np.s_[:0], belt_mm=belt_mm))
    assert np.mean(driver.find_colour(ground_view, theme.CFPI_COLOURS[-1]), axis=1) == pytest.approx(
        foot, abs=1.5
    )


def test_partial_repaint_matches_full_repaint_on_moving_belt(driver):
    mat = walk(person(1), np.random.default_rng(0), treadmill_s=2).mat
    segmenter = StepSegmenter()
    window = driver.window
    ground_view = driver.window.live_page.mat_view.ground_view
    for frame in range(0, len(mat), 2):
        for step in segmenter.push(mat[frame : frame + 2]):
            ground_view.show_steps({step: "1 L"})
        if frame % 3 == 0:
            driver.receive_message(topics.GROWING, segmenter.get_partial_integrals())
        driver.receive_message(topics.MAT, mat[frame : frame + 2])
        QApplication.processEvents()
        if frame % 20 == 18:
            origin_px = ground_view.mapTo(window, QPoint())
            screenshot = window.screen().grabWindow(
                window.winId(), *origin_px.toTuple(), *ground_view.size().toTuple()
            )
            assert (
                np.abs(
                    driver.read_pixels(SimpleNamespace(grab=screenshot.copy))
                    - driver.read_pixels(ground_view)
                ).max()
                < 16
            )
    assert driver.get_bright_fraction(ground_view) > 0.005


def test_uncalibrated_frames_are_labelled_as_counts(driver):
    colour_bar = driver.window.live_page.mat_view.colour_bar
    driver.receive_message(topics.MAT, create_mat_frames((40, 64), np.s_[4:9, 4:9]))
    assert colour_bar.unit == "kPa"
    assert len(driver.find_colour(colour_bar, FULL_SCALE_COLOUR, 25)[0])
    driver.receive_message(topics.MAT, create_mat_frames((40, 64), np.s_[4:9, 4:9], calibrated=False))
    assert colour_bar.unit == "counts"


def test_partial_cfpi_and_cop_trace_grow_during_stance(driver, simulated_walk, footprints):
    ground_view = driver.window.live_page.mat_view.ground_view
    segmenter = StepSegmenter()
    step = next(footprint.step for footprint in footprints if footprint.step.complete)
    start_index = int(simulated_walk.mat.time_s.searchsorted(step.start_s))
    driver.receive_message(topics.MAT, simulated_walk.mat[:1])
    samples = [
        (driver.get_bright_fraction(ground_view), len(driver.find_colour(ground_view, theme.TEXT, 30)[0]))
    ]
    for start, stop in ((start_index, start_index + 15), (start_index + 15, start_index + 50)):
        segmenter.push(simulated_walk.mat[start:stop])
        driver.receive_message(topics.GROWING, segmenter.get_partial_integrals())
        samples.append(
            (driver.get_bright_fraction(ground_view), len(driver.find_colour(ground_view, theme.TEXT, 30)[0]))
        )
    assert (np.diff(samples, axis=0) > 0).all()


@pytest.mark.parametrize("as_jpeg", [False, True])
def test_camera_view_shows_all_boxes_and_boundary_map(driver, as_jpeg):
    camera = driver.window.live_page.camera_view
    image = np.full((480, 640), 60, np.uint8)
    boundary = np.zeros((64, 32), np.uint8)
    image[100:400, 300:400] = 200
    boundary[:, 14:18] = 255
    image[100:400, 40:120] = 200
    boxes = ((300, 100, 100, 300), (40, 100, 80, 300))
    driver.receive_message(
        topics.SIGHTING, TrackingResult(time_s=0, people=2, box=boxes[0], boxes=boxes, boundary=boundary)
    )
    jpeg = JpegFrame.from_video_frame(VideoFrame(time_s=0, image=image)).jpeg
    driver.receive_message(
        topics.CAMERA,
        CameraMessage(time_s=0, jpeg=jpeg) if as_jpeg else CameraMessage(time_s=0, pixels=image),
    )
    box = driver.find_colour(camera.video_canvas, theme.GREEN)
    walker = driver.find_colour(camera.video_canvas, (200, 200, 200), 1)
    assert np.min(box, axis=1) == pytest.approx(np.min(walker, axis=1), abs=4)
    assert np.max(box, axis=1) == pytest.approx(np.max(walker, axis=1), abs=4)
    assert driver.get_bright_fraction(camera.boundary_canvas) > 0.02
    driver.receive_message(topics.SIGHTING, TrackingResult(time_s=1, people=0))
    assert not len(driver.find_colour(camera.video_canvas, theme.GREEN)[0])
    assert driver.get_bright_fraction(camera.boundary_canvas) == 0


def test_both_sides_have_footprints_and_force_curves(driver, footprints):
    live_page = driver.window.live_page
    driver.receive_walk(footprints, None)
    for pair in (live_page.footprints_view.measured_pair, live_page.footprints_view.registered_pair):
        assert min(map(driver.get_bright_fraction, pair.canvases.values())) > 0.02
    assert (
        max(map(driver.get_bright_fraction, live_page.footprints_view.reference_pair.canvases.values())) == 0
    )
    for colour in (theme.LEFT, theme.RIGHT):
        assert (
            np.ptp(driver.find_colour(live_page.force_view, colour, 30)[0])
            > live_page.force_view.height() / 3
        )


def test_health_text_names_fault_and_remedy(driver):
    cases = [
        ({"mat": DeviceStatus()}, "No mat\nStart the station with --mat PORT"),
        ({"camera": DeviceStatus()}, "No camera\nStart the station with --camera"),
        ({"mat": DeviceStatus(), "camera": DeviceStatus()}, "Connect a mat or a camera"),
        ({"people": 0}, "Nobody is enrolled\nClick Enrol"),
        ({"mat": DeviceStatus(state="lost", detail="it is unplugged. Plug it in.")}, "Plug it in."),
        ({"mat": DeviceStatus(state="ok", lost=1200, corrupt=1)}, "1,200 frames lost, 1 packet damaged"),
        ({"processes": {"gait": ProcessStatus(state="failed")}}, "The gait process keeps failing"),
        ({"processes": {"player": ProcessStatus(state="ok", detail="no timeline")}}, "No timeline"),
        ({"processes": {"command": ProcessStatus(state="ok", detail="exit 1")}}, "command output is failing"),
        ({"reported_problems": (Problem("gallery", ProblemState.OFFLINE),)}, "The gallery is offline"),
        (
            {"reported_problems": (Problem("mat process", ProblemState.BEHIND),)},
            "Admitting nobody by footsteps",
        ),
        ({"recording": RecordingStatus(state="failed", detail="the disk is full.")}, "The disk is full."),
    ]
    for overrides, expected_text in cases:
        driver.receive_status(**overrides)
        assert expected_text in driver.get_visible_text()
        driver.receive_status()
        assert expected_text not in driver.get_visible_text()


def test_status_timeout_disconnects_and_next_status_reconnects(driver, footprints, monkeypatch):
    driver.receive_step(footprints[0], Decision(person="Ada", reason="match"))
    with monkeypatch.context() as patch:
        patch.setattr(connection, "STATUS_TIMEOUT_S", 0)
        driver.window.update_views()
        assert "No station\nRun “footfall daemon”" in driver.get_visible_text()
        assert not driver.window.toolbar.enrol_button.isEnabled()
    driver.receive_status(run=2)
    assert "Ready" in driver.get_visible_text()


def test_backlog_frames_are_not_drawn(driver):
    ground_view = driver.window.live_page.mat_view.ground_view
    driver.receive_message(topics.MAT, create_mat_frames((40, 64), np.s_[:0]))
    for seq in (200, 400):
        driver.receive_message(topics.MAT, create_mat_frames((40, 64), np.s_[4:19, 4:19]), seq=seq)
        assert not len(driver.find_colour(ground_view, FULL_SCALE_COLOUR)[0])
    driver.receive_message(topics.MAT, create_mat_frames((40, 64), np.s_[4:19, 4:19]), seq=402)
    assert len(driver.find_colour(ground_view, FULL_SCALE_COLOUR)[0])


def test_decision_received_after_gui_stall_appears_only_in_history(driver, footprints, monkeypatch):
    monkeypatch.setattr(connection, "_STALL_THRESHOLD_S", 0)
    driver.receive_walk(footprints, "Ada")
    assert not driver.get_card_headlines()
    assert [walk.person for walk in driver.window.history.entries] == ["Ada"]


def test_idle_station_causes_no_paint_events(driver):
    empty_frames = create_mat_frames((176, 64), np.s_[:0])
    driver.receive_message(topics.MAT, empty_frames)
    for _ in range(5):
        QApplication.processEvents()
    paint_counter = PaintCounter(*driver.window.findChildren(QObject))
    for frame in range(50):
        driver.receive_message(
            topics.MAT, replace(empty_frames, pressure_kpa=empty_frames.pressure_kpa + frame % 3)
        )
        driver.receive_status(mat=DeviceStatus(state="ok", frames=frame))
        QApplication.processEvents()
    assert paint_counter.count == 0


def test_repeated_repaints_keep_pixels_and_object_count_constant(driver, simulated_walk, footprints):
    ground_view = driver.window.live_page.mat_view.ground_view
    loaded_indices = np.flatnonzero(simulated_walk.mat.pressure_kpa.max(axis=(1, 2)) > 50)
    paint_counter = PaintCounter(ground_view)
    samples = []
    while paint_counter.count < 2100:
        driver.receive_status()
        driver.receive_walk(footprints, "Ada")
        for frame in loaded_indices:
            driver.receive_message(topics.MAT, simulated_walk.mat[frame : frame + 1])
            QApplication.processEvents()
        samples.append((len(driver.window.findChildren(QObject)), driver.read_pixels(ground_view).sum()))
        assert len(samples) < 50
    assert len(set(samples)) == 1


@pytest.mark.parametrize("page", ["Live", "History", "People"])
def test_markup_in_name_is_plain_text_and_fits_small_screen(driver, footprints, page):
    window = driver.window
    name = "<img src=x><b>李 & مريم</b> " * 6
    driver.receive_status(recording=RecordingStatus(state="ok", folder="/far/away" * 40))
    driver.receive_walk(footprints, name)
    driver.select_page(page)
    QApplication.processEvents()
    assert (window.width(), window.height()) == (1280, 690)
    for label in window.findChildren(QLabel):
        assert label.textFormat() == Qt.TextFormat.PlainText
        assert "<img" not in label.toolTip()
    for button in filter(QAbstractButton.isVisible, window.findChildren(QAbstractButton)):
        assert button.width() >= button.sizeHint().width()
        assert window.rect().contains(button.mapTo(window, button.rect().bottomRight()))
