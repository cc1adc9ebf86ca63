import json

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from footfall.daemon.gallery import Gallery
from footfall.drivers import walk_file
from footfall.drivers.errors import InputError
from footfall.drivers.readers.walk_discovery import find_walks
from footfall.hardware_sim.people import person
from footfall.hardware_sim.scene import Scene
from footfall.hardware_sim.walks import walk
from footfall.processing.pipeline import collect
from footfall.ui.cli import main

NAMES = ("Ada", "$\\frac 王$", "Zoë")


def write_walk(stem, walker, rng):
    simulated = walk(walker, rng, shape=(260, 40), rate_hz=50)
    walk_file.write(stem.with_suffix(".npz"), simulated.mat[80:-60])
    video = cv2.VideoWriter(
        str(stem.with_suffix(".avi")), cv2.VideoWriter.fourcc(*"MJPG"), 15, (160, 120), False
    )
    for frame in simulated.video(Scene(size=(160, 120)), rate_hz=15):
        video.write(frame.image)
    video.release()


@pytest.fixture(scope="module")
def people_directory(tmp_path_factory):
    directory, rng = tmp_path_factory.mktemp("people"), np.random.default_rng(0)
    for name, seed in zip(NAMES, (0, 3, 4), strict=True):
        (directory / name).mkdir()
        for stem in ("a1", "a2", "b1"):
            write_walk(directory / name / stem, person(seed), rng)
    return directory


@pytest.fixture(scope="module")
def gallery(people_directory, tmp_path_factory):
    path = tmp_path_factory.mktemp("gallery") / "gallery"
    files = {name: find_walks(sorted((people_directory / name).glob("a?.npz"))) for name in NAMES}
    Gallery(path).enroll(
        {name: [collect(file.read_frames()) for file in walks] for name, walks in files.items()}
    )
    return path


@pytest.fixture(autouse=True)
def use_temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_in_process(*args):
    """Run a command in this process, which avoids the import time of a subprocess."""
    return CliRunner().invoke(main.footfall, list(map(str, args)), catch_exceptions=False).stdout


def test_step_query_retrieves_gait_and_writes_a_private_contact_sheet(
    footfall, people_directory, gallery, tmp_path
):
    matches = footfall.run_json(
        "search", people_directory / NAMES[1] / "b1.npz", "--gallery", gallery, "--top", 4
    )
    assert [match["rank"] for match in matches] == [1, 2, 3, 4]
    assert [match["person"] for match in matches[:2]] == [NAMES[1]] * 2
    assert "gait" in matches[0]
    assert cv2.imread("b1.matches.png").std() > 20
    assert (tmp_path / "b1.matches.png").stat().st_mode & 0o077 == 0


def test_video_query_retrieves_steps(people_directory, gallery):
    table = run_in_process(
        "search", people_directory / "Zoë" / "b1.avi", "--gallery", gallery, "--top", 3, "-o", "sheet.png"
    )
    assert "Their step" in table
    assert table.count("Zoë") == 3
    assert cv2.imread("sheet.png").std() > 20


def test_search_rejects_invalid_input(people_directory, gallery, tmp_path):
    np.savez("empty.npz", pressure_kpa=np.zeros((9, 8, 8)), pitch_mm=[8, 8], rate_hz=100)
    step = people_directory / "Ada" / "b1.npz"
    for args, cause in (
        (["empty.npz", "--gallery", gallery], "nothing to search by"),
        ([step, "--gallery", "absent"], "two or more people"),
        ([step, "--gallery", gallery, "-o", step], "End its name in .png"),
    ):
        with pytest.raises(InputError, match=cause):
            run_in_process("search", *args)
    assert [path.name for path in tmp_path.iterdir()] == ["empty.npz"]


def test_paired_walks_evaluate_every_method(people_directory):
    lines = run_in_process(
        "evaluate", "recognition", people_directory, "--test", "b1", "--jobs", 1, "--json"
    ).splitlines()
    summary, *events = map(json.loads, lines)
    assert "3 people, 6 walks enrolled and 3 tested" in summary["title"]
    methods = {event["method"]: event for event in events if event["event"] == "method"}
    assert {"default", "cascade", "gait", "concatenation", "cca", "gait, plain HOG"} <= set(methods)
    assert methods["default"]["rank_1"] == methods["cascade"]["rank_1"] == 1
    assert methods["default"]["strangers_named"] == 0
    assert methods["cascade"]["strangers_named"] is None
    assert sum(event["event"] == "retrieval" for event in events) == 4
    assert cv2.imread("recognition.png").std() > 10


@pytest.mark.parametrize(
    ("suffix", "present_method", "absent_method"), [("npz", "foot", "gait"), ("avi", "gait", "foot")]
)
def test_single_modality_evaluates_only_its_methods(
    suffix, present_method, absent_method, people_directory, tmp_path
):
    for file in people_directory.glob(f"[AZ]*/a?.{suffix}"):
        (tmp_path / file.parent.name).mkdir(exist_ok=True)
        (tmp_path / file.parent.name / file.name).hardlink_to(file)
    tables = run_in_process("evaluate", "recognition", ".", "--jobs", 1, "-o", "plots.svg")
    assert "2 walks enrolled and 2 tested" in tables
    assert present_method in tables and absent_method not in tables and "cascade" not in tables
    assert "FPIR, %" in (tmp_path / "plots.svg").read_text()


def test_evaluate_requires_test_walks(people_directory):
    with pytest.raises(InputError, match="two or more people"):
        run_in_process("evaluate", "recognition", people_directory, "--enrol", "*")


def test_evaluate_reports_why_no_walk_is_usable(tmp_path):
    for name in ("A", "B"):
        (tmp_path / name).mkdir()
        for stem in "12":
            np.savez(tmp_path / name / stem, pressure_kpa=np.zeros((9, 8, 8)), pitch_mm=[8, 8], rate_hz=100)
    with pytest.raises(InputError, match="nobody walks"):
        run_in_process("evaluate", "recognition", ".", "--jobs", 1)
