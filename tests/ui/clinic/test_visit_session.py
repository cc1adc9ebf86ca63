import subprocess
import sys
import time
from dataclasses import replace
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from footfall.daemon.definitions.settings import Config
from footfall.daemon.recording.writer import RecordingWriter
from footfall.drivers import read, walk_file
from footfall.drivers.camera import JpegFrame
from footfall.drivers.errors import InputError
from footfall.drivers.frames import SIDES, VideoFrame
from footfall.drivers.readers.hints import NO_HINTS
from footfall.drivers.readers.walk_discovery import find_single_walk
from footfall.processing.measures import measure
from footfall.processing.steps.step import StepVerdict
from footfall.ui.cli import report
from footfall.ui.clinic import trial_session
from footfall.ui.clinic.recorder import RecordedTrial
from footfall.ui.clinic.store import TrialKind, find_visit
from footfall.ui.clinic.trial_session import import_trial, save_recorded_trial
from footfall.ui.clinic.visit_session import VisitSession, load_key_frames
from footfall.ui.corrections import load_steps


def add_trials(session, mats, video=()):
    for mat in mats:
        session.add_trials([save_recorded_trial(session.visit, RecordedTrial(TrialKind.WALK, [mat], video))])


def list_marks(session):
    return [item.stance.mark for item in session.items]


def encode_clock(times_s):
    """Return frames with a white bar that is 100 pixels long for each second."""
    rows = (np.where(np.arange(320) < round(100 * time_s), 250, 50).astype(np.uint8) for time_s in times_s)
    return [
        JpegFrame.from_video_frame(VideoFrame(time_s=time_s, image=np.tile(row, (48, 1))))
        for time_s, row in zip(times_s, rows, strict=True)
    ]


def import_recording(session, mat, video, directory):
    """Import the frames from a station's recording, in which they start at 40 s."""
    writer = RecordingWriter(Config(), directory, start_s=40.0, origin_unix_ns=time.time_ns())
    frames = [*(mat[index : index + 1] for index in range(len(mat))), *video]
    shifted = [replace(frame, time_s=frame.time_s + 40) for frame in frames]
    writer.write(sorted(shifted, key=lambda frame: np.max(frame.time_s)), walking=True)
    writer.close()
    session.add_trials([import_trial(session.visit, find_single_walk(directory), NO_HINTS)])


def test_outlier_is_set_aside_in_the_window_and_in_the_files_until_accepted(empty_visit, passes):
    session = VisitSession(empty_visit)
    add_trials(session, [replace(passes[0], time_s=1.4 * passes[0].time_s), *passes[1:5]])
    slow_items = [
        item for item in session.items if item.trial is session.trials[0] and item.entry.step.complete
    ]
    assert [item for item in session.items if item.stance.mark == "outlier"] == slow_items
    from_files = measure(*(load_steps(trial.walk) for trial in empty_visit.list_trials()))
    assert [stance.mark for stance in from_files.stances] == list_marks(session)
    assert from_files.summary == session.measures.summary

    session.trials[0].review.set_verdict(slow_items[0].entry, StepVerdict.ACCEPTED)
    add_trials(session, passes[5:])
    assert list_marks(session).count("outlier") == len(slow_items) - 1
    for trial in session.trials[3:]:
        session.remove_trial(trial)
        empty_visit.delete_trial(trial.trial)
    assert "outlier" not in list_marks(VisitSession(empty_visit))


@pytest.mark.parametrize("is_imported", [False, True])
def test_video_is_written_only_on_request_and_stays_in_step(empty_visit, passes, is_imported, tmp_path):
    session = VisitSession(empty_visit)
    video = encode_clock(np.arange(0.013, passes[0].time_s[-1], 1 / 29.97).tolist())
    if is_imported:
        import_recording(session, passes[0], video, tmp_path / "recording")
    else:
        add_trials(session, passes[:1], video)
    start_s = read(session.trials[0].trial.path).time_s[0]
    assert load_key_frames(empty_visit) == []
    assert sorted(path.name for path in empty_visit.directory.iterdir()) == ["visit.json", "walk-001.npz"]
    in_memory = session.select_key_frames()
    session.set_keep_video(True)
    stances = {item.stance.side: item.stance for item in session.items if item.is_counted}
    expected_s = [np.linspace(stances[side].strike_s, stances[side].toe_off_s, 3) for side in SIDES]
    for key_frames in (in_memory, load_key_frames(empty_visit)):
        assert [frame.side for frame in key_frames] == ["left"] * 3 + ["right"] * 3
        shown_s = [start_s + (frame.image[24] > 150).sum() / 100 for frame in key_frames]
        assert shown_s == pytest.approx(np.ravel(expected_s), abs=0.04)
    report_path = tmp_path / "report.html"
    CliRunner().invoke(report.command, [str(empty_visit.directory), "-o", str(report_path)])
    assert report_path.read_text("utf-8").count("data:image/jpeg") == 6
    session.set_keep_video(False)
    assert not list(empty_visit.directory.glob("*.mp4"))


@pytest.mark.parametrize("keep_video", [False, True])
def test_camera_outage_gives_no_key_frame(empty_visit, passes, keep_video):
    session = VisitSession(empty_visit)
    add_trials(session, passes[:1], encode_clock([0, 0.033, 0.066, 3, 3.033]))
    session.set_keep_video(keep_video)
    assert session.select_key_frames() == []


def test_incomplete_video_file_is_discarded_and_the_frames_remain(empty_visit, passes, monkeypatch):
    session = VisitSession(empty_visit)
    add_trials(session, passes[:1], encode_clock(np.arange(0, passes[0].time_s[-1], 1 / 30).tolist()))
    with monkeypatch.context() as patch:
        patch.setattr(cv2, "resize", lambda image, _: image[:8])  # dropped silently, as on a full disk
        with pytest.raises(InputError, match="Check the disk"):
            session.set_keep_video(True)
    assert not list(empty_visit.directory.rglob("*.mp4"))
    assert find_visit(empty_visit.directory).record.keep_video
    session.write_kept_videos()
    assert len(load_key_frames(empty_visit)) == 6


def test_import_leaves_no_trial_if_its_corrections_cannot_be_written(
    empty_visit, passes, tmp_path, monkeypatch
):
    walk_file.write(tmp_path / "a.npz", passes[0])
    monkeypatch.setattr(trial_session, "write_corrections", Mock(side_effect=InputError("disk full")))
    with pytest.raises(InputError, match="disk full"):
        import_trial(empty_visit, find_single_walk(tmp_path / "a.npz"), NO_HINTS)
    assert empty_visit.list_trials() == []


KILLED_WINDOW_SCRIPT = """
import sys
from pathlib import Path
from footfall.drivers.camera import CameraSettings
from footfall.drivers.mat.settings import MatSettings
from footfall.ui.clinic.store import PatientStore
from footfall.ui.clinic.window import ClinicWindow
from footfall.ui.monitor.event_loop import create_application

app = create_application()
window = ClinicWindow(PatientStore(Path(sys.argv[1])), MatSettings(), CameraSettings())
page = window.visit_page
window.patients_page.search_field.setText("Ann")
window.patients_page.open_button.click()
while not page.session:
    app.processEvents()

def reject_step():
    page.editor.buttons["Reject"].click()
    print(len(page.session.trials), flush=True)
    page.sources.import_paths([next(paths)])

paths = iter(sorted(Path(sys.argv[2]).iterdir()))
page.sources.trial_added.connect(reject_step)
page.sources.import_paths([next(paths)])
app.exec()
"""


def test_killing_the_window_loses_no_trial_or_verdict_that_it_showed(empty_visit, passes, tmp_path):
    pytest.importorskip("PySide6.QtWidgets", exc_type=ImportError)
    (exports := tmp_path / "exports").mkdir()
    for index, mat in enumerate(passes):
        walk_file.write(exports / f"{index}.npz", mat)
    command = [sys.executable, "-P", "-c", KILLED_WINDOW_SCRIPT, tmp_path / "patients", exports]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        shown_counts = [int(process.stdout.readline()) for _ in range(2)]
        process.kill()
    assert shown_counts == [1, 2]
    trials = VisitSession(empty_visit).trials
    assert all(trial.review for trial in trials)
    for trial in trials[0], trials[1]:
        assert [entry.step.verdict for entry in trial.entries].count("rejected") == 1
