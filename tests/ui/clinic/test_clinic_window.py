"""Tests that operate the clinic window as a clinician does."""

import datetime
import itertools
import os
import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("PySide6.QtWidgets", exc_type=ImportError)

from click.testing import CliRunner
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton, QDialog, QLabel, QLineEdit

from footfall.drivers import walk_file
from footfall.drivers.camera import CameraSettings, JpegFrame
from footfall.drivers.frames import SIDES, VideoFrame
from footfall.drivers.mat.settings import MatSettings
from footfall.drivers.readers.hints import NO_HINTS
from footfall.drivers.readers.walk_discovery import find_walks
from footfall.hardware_sim.devices.player import DevicePlayer
from footfall.hardware_sim.devices.timeline import TimelineSegment, build_timeline, load_recorded_segment
from footfall.hardware_sim.devices.virtual_camera import VirtualCamera
from footfall.hardware_sim.devices.virtual_mat import VirtualMat
from footfall.processing.steps.segmenter import find_steps
from footfall.ui.cli import clinic
from footfall.ui.clinic.devices import read_device_choice
from footfall.ui.clinic.recorder import RecordedTrial, TrialRecorder
from footfall.ui.clinic.store import Condition, PatientRecord, PatientStore, TrialKind, VisitRecord
from footfall.ui.clinic.window import ClinicWindow
from footfall.ui.corrections import load_steps

TIMEOUT_MS = 120_000


class ClinicDriver:
    def __init__(self, qtbot, root):
        self.qtbot = qtbot
        self.store = PatientStore(root)
        self.window = ClinicWindow(self.store, MatSettings(), CameraSettings())
        self.patients, self.visit = self.window.patients_page, self.window.visit_page
        qtbot.addWidget(self.window)
        self.window.resize(1366, 704)
        self.window.show()

    @property
    def dialog(self):
        return [dialog for dialog in self.window.findChildren(QDialog) if dialog.isVisible()][-1]

    @property
    def message(self):
        return self.window.notification_bar.message_label.text()

    @property
    def step_counts(self):
        return [self.visit.counters[side].count for side in SIDES]

    def wait_until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=TIMEOUT_MS)

    def wait_for_jobs(self):
        self.wait_until(lambda: not len(self.window.jobs))

    def submit_form(self, button, values):
        button.click()
        dialog = self.dialog
        for label, text in values.items():
            field = dialog.fields[label]
            (getattr(field, "setCurrentText", None) or getattr(field, "setPlainText", None) or field.setText)(
                text
            )
        dialog.confirm_button.click()
        self.wait_for_jobs()
        return dialog

    def start_visit(self):
        self.submit_form(self.patients.new_patient_button, {"Name": "Zoë <b>Lind</b>"})
        self.submit_form(self.patients.new_visit_button, {"Condition": "Insoles", "Notes": "New pair"})

    def import_paths(self, *paths):
        self.visit.sources.import_paths(paths)
        self.wait_for_jobs()

    def select_step(self, predicate):
        row = next(row for row, item in enumerate(self.visit.strip.items) if predicate(item))
        strip = self.visit.strip
        position = strip.visualRect(strip.model().index(row, 0)).center()
        self.qtbot.mouseClick(strip.viewport(), Qt.MouseButton.LeftButton, pos=position)

    def record_walks(self, mat, camera, segments):
        """Play idle frames until the window records, then `segments`, and stop once each is a trial."""
        values = {"Mat": mat.port, "Camera": camera.source if camera else "none"}
        self.submit_form(self.window.devices_button, values)
        first_frame = next(iter(segments[0].mat))[:1]
        idle_mat = type(first_frame)(
            time_s=np.arange(10) / 50,
            pressure_kpa=np.zeros((10, *first_frame.pressure_kpa.shape[1:]), np.float32),
            pitch_mm=first_frame.pitch_mm,
        )
        idle = itertools.repeat(
            TimelineSegment(mat=[idle_mat], video=segments[0].video[:6] if camera else ())
        )
        waiting = itertools.takewhile(lambda _: not self.window.devices.recorder, idle)
        player = DevicePlayer(mat, camera)
        timeline = build_timeline(itertools.chain(waiting, segments, idle))
        (thread := threading.Thread(target=player.play_timeline, args=(timeline,))).start()
        try:
            button = self.visit.sources.record_buttons[TrialKind.WALK]
            statuses = self.window.devices.statuses
            self.wait_until(lambda: button.isEnabled() and (not camera or statuses["camera"].state == "ok"))
            button.click()
            self.wait_until(lambda: len(self.visit.session.trials) == len(segments))
            button.click()
        finally:
            player.stop()
            thread.join()

    def save_pdf(self, path):
        self.dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        self.dialog.accept()
        self.wait_for_jobs()
        assert self.window.reports.saved_path == path, self.message
        assert path.read_bytes().startswith(b"%PDF")


@pytest.fixture
def open_clinic(qtbot, tmp_path):
    return lambda: ClinicDriver(qtbot, tmp_path / "patients")


@pytest.fixture
def exports(passes, tmp_path):
    (directory := tmp_path / "exports").mkdir()
    for index, mat in enumerate(passes[:2]):
        walk_file.write(directory / f"{index}.npz", mat)
    return directory


def test_new_patient_to_pdf_with_simulated_steps_and_video(open_clinic, passes, tmp_path):
    driver = open_clinic()
    driver.start_visit()
    rng = np.random.default_rng(0)
    video = [
        VideoFrame(time_s=index / 30, image=rng.integers(60, 200, (48, 64), np.uint8)) for index in range(66)
    ]
    with VirtualMat(socket=True) as mat, VirtualCamera(socket=True) as camera:
        driver.record_walks(
            mat, camera, [TimelineSegment(mat=[mat], video=video, padding_s=0.6) for mat in passes[:2]]
        )
    assert driver.step_counts == [2, 2]
    assert read_device_choice().mat["port"] == mat.port

    page = driver.visit
    driver.select_step(lambda item: item.is_counted and item.stance.side == "left")
    page.editor.player.forward_button.click()
    first_image = page.trial_panel.video_canvas.grab().toImage()
    page.editor.player.slider.setValue(20)
    assert page.trial_panel.video_canvas.grab().toImage() != first_image
    page.editor.buttons["Reject"].click()
    assert driver.step_counts == [1, 2]
    page.save_button.click()
    driver.save_pdf(tmp_path / "report.pdf")
    assert (tmp_path / "report.pdf").read_bytes().count(b"/DCTDecode") >= 6

    (visit,) = driver.store.list_patients()[0].list_visits()
    assert (visit.record.condition, visit.record.notes) == (Condition.INSOLES, "New pair")
    assert not list(tmp_path.rglob("*.mp4"))
    page.video_checkbox.click()
    driver.wait_for_jobs()
    assert len(list(tmp_path.rglob("*.mp4"))) == 2
    texts = " ".join(
        widget.text() for kind in (QLabel, QAbstractButton) for widget in driver.window.findChildren(kind)
    )
    assert not any(word in texts.lower() for word in ("unknown", "enrol", "gallery", "door", "admit"))
    for name in ("XDG_DATA_HOME", "XDG_RUNTIME_DIR", "XDG_STATE_HOME"):
        assert not list(Path(os.environ[name]).glob("footfall*"))


def test_new_patient_to_pdf_with_real_steps(open_clinic, real_data, tmp_path):
    walks = find_walks(sorted((real_data / "cadwalk" / "C01").glob("*_trial_0[12].nii.gz")))
    segments = [load_recorded_segment(walk, NO_HINTS, grid=(64, 48)) for walk in walks]
    driver = open_clinic()
    driver.start_visit()
    with VirtualMat(socket=True) as mat:
        driver.record_walks(
            mat, None, [TimelineSegment(mat=list(part.mat), padding_s=0.7) for part in segments]
        )
    assert driver.step_counts == [2, 2]
    expected_kpa = [load_steps(walk)[0].peak_kpa.max() for walk in walks]
    assert [item.entry.step.peak_kpa.max() for item in driver.visit.strip.items] == pytest.approx(
        expected_kpa, abs=5
    )
    driver.visit.save_button.click()
    driver.save_pdf(tmp_path / "report.pdf")


def test_imported_steps_are_corrected_rejected_and_accepted(open_clinic, exports):
    (exports / "bad.npz").write_text("no")
    shutil.copy(exports / "0.npz", exports / "copy.npz")
    driver = open_clinic()
    driver.start_visit()
    driver.import_paths(exports)
    assert driver.message.startswith("Imported 3 of 4. ")
    assert "bad.npz" in driver.message
    assert driver.step_counts == [2, 2]
    buttons = driver.visit.editor.buttons
    driver.select_step(lambda item: item.stance.mark == "duplicate")
    assert not buttons["Accept"].isEnabled()
    driver.visit.delete_button.click()
    driver.dialog.confirm_button.click()
    driver.wait_for_jobs()
    driver.select_step(lambda item: item.is_counted and item.stance.side == "right")
    for label, expected_counts in (("Reject", [2, 1]), ("Accept", [2, 2]), ("Undo", [2, 1])):
        buttons[label].click()
        assert driver.step_counts == expected_counts
    driver.visit.scale_selector.setCurrentText("Scale: 900 kPa")
    assert driver.visit.editor.colour_bar.full_scale == driver.visit.strip.full_scale_kpa == 900
    driver.visit.back_button.click()
    driver.wait_for_jobs()
    assert driver.patients.visit_table.rows[0][1:] == ("Insoles", "New pair", "2")
    driver.patients.open_button.click()
    driver.wait_for_jobs()
    assert driver.step_counts == [2, 1]


def test_separate_video_file_is_not_imported(open_clinic, exports):
    (exports / "0.mp4").touch()
    driver = open_clinic()
    driver.start_visit()
    driver.import_paths(exports / "0.npz")
    assert "0.mp4 is not on the mat's clock" in driver.message
    assert [trial.has_video for trial in driver.visit.session.trials] == [False]


def test_keys_select_and_reject_a_step_and_move_by_one_frame(open_clinic, exports, qtbot):
    driver = open_clinic()
    driver.start_visit()
    driver.import_paths(exports)
    driver.select_step(lambda item: item.is_counted)
    driver.window.activateWindow()
    driver.wait_until(driver.window.isActiveWindow)
    for key in (Qt.Key.Key_Delete, Qt.Key.Key_Right, Qt.Key.Key_Delete, Qt.Key.Key_Period, Qt.Key.Key_Period):
        qtbot.keyClick(driver.visit.strip, key)
    assert driver.step_counts == [1, 1]
    assert driver.visit.editor.player.time_s == driver.visit.editor.selected_entry.step.time_s[1]
    qtbot.keyClick(driver.visit.strip, Qt.Key.Key_A)
    assert sum(driver.step_counts) == 3


def test_closing_the_window_saves_the_pass_in_progress(open_clinic, passes):
    driver = open_clinic()
    driver.start_visit()
    driver.window.devices.start_recording(recorder := TrialRecorder(TrialKind.WALK))
    assert not any(map(recorder.push_mat, build_timeline([TimelineSegment(mat=[passes[0]])])))
    driver.window.close()
    (trial,) = driver.store.list_patients()[0].list_visits()[0].list_trials()
    assert len(load_steps(trial.walk)) == len(find_steps(passes[0]))


def test_import_asks_for_what_the_file_does_not_state(open_clinic, passes, tmp_path):
    np.savez(tmp_path / "bare.npz", pressure_kpa=passes[0].pressure_kpa, pitch_mm=passes[0].pitch_mm)
    driver = open_clinic()
    driver.start_visit()
    driver.import_paths(tmp_path / "bare.npz")
    driver.dialog.findChild(QLineEdit).setText("50")
    driver.dialog.confirm_button.click()
    driver.wait_for_jobs()
    (trial,) = driver.visit.session.visit.list_trials()
    assert load_steps(trial.walk)[0].start_s == pytest.approx(find_steps(passes[0])[0].start_s)


def test_standing_and_an_unreadable_trial_each_have_a_tile(open_clinic, tmp_path):
    shutil.copytree(Path(__file__).with_name("version-1"), tmp_path / "patients")
    next(tmp_path.rglob("walk-002.npz")).write_text("no")
    driver = open_clinic()
    driver.patients.search_field.setText("zoe")
    driver.patients.open_button.click()
    driver.wait_for_jobs()
    expected = ["Right rejected", "Left", "Right", "Trial unreadable", "Standing"]
    assert driver.visit.strip.model().stringList() == expected
    driver.select_step(lambda item: not item.trial.review)
    assert driver.visit.delete_button.isEnabled()
    driver.select_step(lambda item: item.trial.trial.kind is TrialKind.STANDING)
    driver.wait_for_jobs()
    values = dict(driver.visit.trial_panel.standing_view.table.rows)
    assert float(values["Load on the left foot, %"]) == pytest.approx(60, abs=1)


def test_five_visits_give_a_trend_report_and_the_patient_can_be_deleted(open_clinic, passes, tmp_path):
    patient = PatientStore(tmp_path / "patients").add_patient(PatientRecord("../Ann/Lind"))
    for month, mat in enumerate(passes[:5], 1):
        patient.add_visit(VisitRecord(datetime.date(2026, month, 1))).add_trial(TrialKind.WALK, mat)
    driver = open_clinic()
    driver.patients.search_field.setText("lind")
    driver.submit_form(driver.patients.trend_button, {})
    assert Path(driver.dialog.selectedFiles()[0]).name == "Ann-Lind-2026-05-01-trend.pdf"
    driver.save_pdf(tmp_path / "trend.pdf")
    driver.patients.delete_button.click()
    driver.dialog.confirm_button.click()
    driver.wait_for_jobs()
    assert not list(driver.store.root.iterdir())
    assert not driver.patients.patient_table.rows


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"Name": ""}, "1 to 200 characters"),
        ({"Name": "Bo", "Date of birth": "03/04/1980"}, "year, month and day"),
        ({"Name": "ann  LIND"}, "already listed"),
    ],
)
def test_invalid_patient_keeps_the_form_open(open_clinic, empty_visit, values, expected):
    driver = open_clinic()
    dialog = driver.submit_form(driver.patients.new_patient_button, values)
    assert dialog.isVisible()
    assert expected in dialog.error_label.text()
    assert len(driver.store.list_patients()) == 1


def test_device_errors_are_shown_with_their_remedy(open_clinic, tmp_path):
    driver = open_clinic()
    dialog = driver.submit_form(driver.window.devices_button, {"Camera": str(tmp_path / "missing.mp4")})
    assert "Check the path" in dialog.error_label.text()
    dialog.reject()
    with VirtualMat(socket=True) as mat:
        driver.submit_form(driver.window.devices_button, {"Mat": mat.port})
        driver.wait_until(lambda: "is silent. Check its power" in driver.message)
    assert "not working" in driver.window.device_labels["mat"].text()


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a named pipe")
def test_silent_camera_does_not_block_keeping_the_video(open_clinic, passes):
    driver = open_clinic()
    driver.start_visit()
    video = [
        JpegFrame.from_video_frame(VideoFrame(time_s=index / 30, image=np.full((48, 64), 99, np.uint8)))
        for index in range(30)
    ]
    with VirtualCamera() as camera:
        driver.submit_form(driver.window.devices_button, {"Camera": camera.source})
        driver.visit.video_checkbox.click()
        driver.window.devices.trials.put(RecordedTrial(TrialKind.WALK, [passes[0]], video))
        driver.wait_until(lambda: driver.visit.session.trials)
        driver.wait_for_jobs()
        assert driver.visit.session.trials[0].trial.video_path.exists()


def test_video_is_kept_if_it_is_requested_while_its_trial_is_saved(open_clinic, passes):
    driver = open_clinic()
    driver.start_visit()
    frames = (VideoFrame(time_s=index / 30, image=np.full((48, 64), 99, np.uint8)) for index in range(60))
    video = list(map(JpegFrame.from_video_frame, frames))
    driver.window.devices.trials.put(RecordedTrial(TrialKind.WALK, [passes[0]], video))
    driver.visit.sources.update_controls()
    driver.visit.video_checkbox.click()
    driver.window.jobs.submit_job((is_idle := threading.Event()).set, on_error=pytest.fail)
    assert is_idle.wait(TIMEOUT_MS / 1000)
    driver.wait_for_jobs()
    assert driver.visit.session.trials[0].trial.video_path.exists()
    assert driver.visit.trial_panel.video_card.note_label.text() == "kept"


def test_report_is_not_offered_on_the_card_of_another_patient(open_clinic, empty_visit, passes, tmp_path):
    empty_visit.add_trial(TrialKind.WALK, passes[0])
    PatientStore(tmp_path / "patients").add_patient(PatientRecord("Bo Ek"))
    driver = open_clinic()
    driver.patients.search_field.setText("Ann")
    driver.window.reports.request_report(driver.patients.patient, [empty_visit], list)
    driver.dialog.findChild(QLineEdit, "fileNameEdit").setText(str(tmp_path / "ann.pdf"))
    driver.dialog.accept()
    driver.patients.search_field.setText("Bo")
    driver.wait_for_jobs()
    assert (tmp_path / "ann.pdf").exists()
    assert not driver.window.reports.open_button.isVisible()


def test_second_window_cannot_open_or_delete_an_open_visit(open_clinic):
    first, second = open_clinic(), open_clinic()
    first.start_visit()
    dialog = second.submit_form(second.patients.new_patient_button, {"Name": "Zoë <b>Lind</b>"})
    assert "already listed" in dialog.error_label.text()
    dialog.reject()
    second.patients.search_field.setText("Lind")
    for button in ("open_button", "delete_visit_button", "delete_button"):
        second.window.notification_bar.show_message("")
        getattr(second.patients, button).click()
        if button != "open_button":
            second.dialog.confirm_button.click()
        second.wait_for_jobs()
        assert "open in another window" in second.message
    first.submit_form(first.visit.edit_button, {"Condition": "Shoes"})
    first.visit.back_button.click()
    first.wait_for_jobs()
    second.patients.open_button.click()
    second.wait_for_jobs()
    assert "has changed or deleted this visit" in second.message
    second.patients.open_button.click()
    second.wait_for_jobs()
    assert second.visit.session.visit.record.condition is Condition.SHOES


def test_search_finds_a_patient_whom_another_window_added(open_clinic):
    driver = open_clinic()
    PatientStore(driver.store.root).add_patient(PatientRecord("Bo Ek"))
    driver.patients.search_field.setText("Ek")
    assert driver.patients.patient.record.name == "Bo Ek"


@pytest.mark.skipif(sys.platform != "linux", reason="it reads a desktop entry")
def test_menu_entry_starts_the_window_with_the_options(tmp_path):
    result = CliRunner().invoke(clinic.command, ["--add-to-menu", "--patients", str(tmp_path / "100% $a")])
    text = Path(result.stdout.strip()).read_text()
    assert f'footfall-clinic" "--patients={tmp_path}/100%% \\\\$a"\n' in text
