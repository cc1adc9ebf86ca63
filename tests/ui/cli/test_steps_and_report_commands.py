import csv
import json
import subprocess
import sys
from copy import replace

import numpy as np
import pytest
from click.testing import CliRunner

from footfall.drivers import walk_file
from footfall.drivers.errors import InputError
from footfall.drivers.readers import Hints
from footfall.drivers.readers.walk_discovery import find_walks
from footfall.hardware_sim.people import person
from footfall.hardware_sim.walks import walk
from footfall.processing.measures import MEASURES
from footfall.ui.cli import report, steps
from footfall.ui.services.batch import BatchRunner
from footfall.ui.services.peak_images import read_steps_by_foot
from footfall.ui.services.person_directories import collect_distinct_walks


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    data_directory = tmp_path_factory.mktemp("walks")
    for seed, name in enumerate(("a.npz", "b.npz", "=1+1.npz")):
        mat = walk(person(3), np.random.default_rng(seed), shape=(176, 40), rate_hz=50).mat
        walk_file.write(data_directory / name, mat)
    walk_file.write(data_directory / "empty.npz", mat[:5])
    return data_directory


@pytest.fixture
def run_command(data_directory, monkeypatch):
    monkeypatch.chdir(data_directory)
    return lambda module, *args: CliRunner().invoke(
        module.command, list(map(str, args)), catch_exceptions=False
    )


def test_json_has_the_event_and_every_measure(footfall, data_directory):
    first, second = (
        event for event in footfall.run_json("steps", data_directory / "a.npz") if event["complete"]
    )
    assert set(first) == {
        "event",
        "source",
        "walk",
        "start_s",
        "end_s",
        "side",
        "complete",
        "mark",
        "part",
        "contact_threshold_kpa",
        "force_threshold_n",
        "initial_contact_s",
        "toe_off_s",
        *MEASURES,
    }
    assert {first["side"], second["side"]} == {"left", "right"}
    assert second["step_length_mm"] == pytest.approx(person(3).step_length_mm, rel=0.1)
    assert first["step_length_mm"] is second["stride_length_mm"] is None


def test_csv_equals_json_and_escapes_formulas(run_command):
    rows = list(csv.DictReader(run_command(steps, "=1+1.npz", "--csv").stdout.splitlines()))
    events = map(json.loads, run_command(steps, "=1+1.npz", "--json").stdout.splitlines())
    assert rows
    for row, event in zip(rows, events, strict=True):
        assert row["source"] == "'=1+1.npz"
        assert all(row[name] == ("" if event[name] is None else str(event[name])) for name in MEASURES)


def test_undecodable_file_name_is_replaced_in_json(run_command, data_directory, tmp_path):
    path = tmp_path / "barfu\udcdf.npz"
    path.write_bytes((data_directory / "a.npz").read_bytes())
    assert json.loads(run_command(steps, path, "--json").stdout.splitlines()[0])["source"].endswith(
        "barfu\ufffd.npz"
    )


def test_the_table_names_each_file_and_side(run_command):
    table = run_command(steps, ".").stdout
    assert all(name in table for name in ("a.npz", "b.npz"))
    assert table.count("left") >= 3
    assert "empty.npz" not in table


def test_the_summary_pools_the_files(run_command):
    rows = {
        row["measure"]: row
        for row in csv.DictReader(run_command(steps, ".", "--summary", "--csv").stdout.splitlines())
    }
    assert (rows["stance_s"]["both_n"], rows["step_time_s"]["both_n"]) == ("6", "3")
    assert (rows["swing_s"]["left_mean"], rows["swing_s"]["symmetry_pct"]) == ("", "")
    assert "±" in run_command(steps, ".", "--summary").stdout


def test_invalid_file_is_reported_in_one_line_and_skipped(footfall, data_directory, tmp_path):
    (tmp_path / "bad.npz").write_text("no")
    result = footfall("steps", tmp_path / "bad.npz", data_directory / "a.npz", "--json")
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1
    assert len(result.stdout.splitlines()) >= 2


def test_steps_command_imports_no_heavy_library():
    code = "import sys, footfall.ui.cli.steps; print(*sys.modules)"
    loaded_modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numba", "scipy", "sklearn", "matplotlib", "torch"} & set(loaded_modules)


def test_after_option_consumes_all_following_files(run_command, tmp_path):
    page = tmp_path / "page.html"
    assert (
        run_command(report, "a.npz", "--after", "b.npz", "=1+1.npz", "-o", page, "--title", "Insoles").stdout
        == f"{page}\n"
    )
    text = " ".join(page.read_text("utf-8").split())
    assert all(
        part in text
        for part in ("Before</bdi></dt><dd> 1 walk,", "After</bdi></dt><dd> 2 walks,", "<title>Insoles")
    )


def test_report_lists_unreadable_files(run_command, data_directory, tmp_path):
    assert (
        run_command(
            report, data_directory / "a.npz", data_directory / "absent.npz", "-o", tmp_path / "page.html"
        ).exit_code
        == 1
    )
    assert "Could not be read: <bdi>absent.npz" in (tmp_path / "page.html").read_text("utf-8")


def test_report_validates_its_output_path(run_command, tmp_path):
    page = tmp_path / "page.html"
    page.write_text("earlier")
    for args, message in (
        (("a.npz", "-o", page), "exists"),
        ((page, "-o", page, "--force"), "one of the inputs"),
        (("a.npz", "-o", "b.npz", "--force"), "web page"),
        (("empty.npz", "-o", page, "--force"), "No step"),
        (("a.npz", "-o", tmp_path / "absent" / "page.html"), "directory"),
    ):
        with pytest.raises(InputError, match=message):
            run_command(report, *args)
    assert page.read_text() == "earlier"
    assert run_command(report, "a.npz", "-o", page, "--force").exit_code == 0
    assert "Gait report" in page.read_text("utf-8")


def test_curves_have_a_row_for_each_frame(run_command):
    rows = list(csv.DictReader(run_command(steps, "a.npz", "--curves").stdout.splitlines()))
    events = map(json.loads, run_command(steps, "a.npz", "--json").stdout.splitlines())
    for number, event in enumerate(events, 1):
        step_rows = [row for row in rows if row["step"] == str(number)]
        assert [float(step_rows[index]["time_s"]) for index in (0, -1)] == [event["start_s"], event["end_s"]]
        assert max(float(row["force_n"]) for row in step_rows) == pytest.approx(event["max_force_n"], abs=0.1)


def test_report_warns_about_a_truncated_file(run_command, real_data, tmp_path):
    path = tmp_path / "private directory" / "cut.lst"
    path.parent.mkdir()
    content = (real_data / "exports" / "emed_step.lst").read_bytes()
    path.write_bytes(content[: len(content) // 2])
    run_command(report, path, "-o", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert '<p class="warning"><bdi>cut.lst</bdi>' in page
    assert "private directory" not in page


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """A directory with one.npz, four walks of one person, and two.npz, in which two people alternate."""
    data_directory, rng = tmp_path_factory.mktemp("recordings"), np.random.default_rng(0)
    for name, seeds in (("one.npz", (3, 3, 3, 3)), ("two.npz", (3, 8, 3, 8))):
        mats = [walk(person(seed), rng, shape=(176, 40), rate_hz=50).mat for seed in seeds]
        walk_file.write(
            data_directory / name,
            [replace(mat, time_s=mat.time_s + 20 * index) for index, mat in enumerate(mats)],
        )
    return data_directory


def test_multi_person_file_is_rejected_for_averaging(footfall, recordings, tmp_path):
    single_person_file, two_person_file = recordings / "one.npz", recordings / "two.npz"
    for args in (
        ("steps", "--summary", two_person_file),
        ("report", two_person_file, "-o", tmp_path / "two.html"),
        ("compare", two_person_file, single_person_file, "-o", tmp_path / "result"),
    ):
        result = footfall(*args)
        assert result.returncode == 1 and "2 people (walks 1, 3; 2, 4)" in result.stderr
    assert not any(tmp_path.iterdir())
    assert footfall("report", single_person_file, "-o", tmp_path / "one.html").returncode == 0
    assert {event["walk"] for event in footfall.run_json("steps", two_person_file)} == {1, 2, 3, 4}


def test_walk_and_one_person_options_bypass_the_subject_check(footfall, recordings):
    def count_stances(*options):
        rows = footfall.run_json("steps", "--summary", recordings / "two.npz", *options)
        return next(row["both_n"] for row in rows if row["measure"] == "stance_s")

    first, second = count_stances("--walk", 1, "--walk", 3), count_stances("--walk", 2, "--walk", 4)
    assert first and second and first + second == count_stances("--one-person")
    assert "no walk 9" in footfall("steps", recordings / "two.npz", "--walk", 9).stderr
    assert "one file" in footfall("steps", recordings, "--walk", 1).stderr


def test_contact_threshold_option_is_applied_stated_and_validated(run_command):
    default, raised = (
        json.loads(run_command(steps, "a.npz", "--json", *options).stdout.splitlines()[0])
        for options in ((), ("--contact-threshold", 50))
    )
    assert (default["contact_threshold_kpa"], raised["contact_threshold_kpa"]) == (10, 50)
    assert raised["contact_area_cm2"] < default["contact_area_cm2"]
    assert raised["max_force_n"] == default["max_force_n"]
    assert run_command(steps, "a.npz", "--contact-threshold", "nan").exit_code == 2


def test_evaluation_and_training_read_a_copied_file_once(data_directory, tmp_path):
    for name, original in (("a.npz", "a.npz"), ("b.npz", "b.npz"), ("copy.npz", "a.npz")):
        (tmp_path / name).write_bytes((data_directory / original).read_bytes())
    files, batch = find_walks([tmp_path]), BatchRunner(jobs=1)
    assert [file.stem for file in collect_distinct_walks(files, Hints(), batch)] == ["a", "b"]
    assert list(map(len, read_steps_by_foot(files, Hints(), batch).values())) == [2, 2]
