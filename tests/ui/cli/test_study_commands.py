"""`compare` with several conditions, covariates and curves; `steps --points`; `convert` to C3D."""

import csv
import datetime
import io
import json
import os
import subprocess
import sys
from dataclasses import replace

import c3d
import numpy as np
import pytest
from click.testing import CliRunner
from scipy.ndimage import center_of_mass

from footfall.drivers import read, walk_file
from footfall.drivers.errors import InputError
from footfall.hardware_sim.feet import footstep
from footfall.hardware_sim.people import person
from footfall.hardware_sim.walks import walk
from footfall.processing.measures import measure
from footfall.ui.cli import compare, convert, steps
from footfall.ui.clinic.store import PatientRecord, PatientStore, TrialKind, VisitRecord
from footfall.ui.corrections import load_steps
from footfall.ui.services.c3d_export import MAX_EVENT_COUNT, write_c3d

READ_WITH_EZC3D = """
import json, sys, ezc3d
file = ezc3d.c3d(sys.argv[1], extract_forceplat_data=True)
events = {name: file["parameters"]["EVENT"][name]["value"] for name in ("LABELS", "CONTEXTS", "TIMES")}
platforms = list(map(dict, file["data"]["platform"]))
json.dump([events, platforms], sys.stdout, default=lambda array: array.tolist())
"""


def run_command(module, *args):
    result = CliRunner().invoke(module.command, [*map(str, args), "--jobs", "1"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def conditions(tmp_path_factory):
    """Five people in three conditions, of which the last offloads the heel."""
    directory, rng = tmp_path_factory.mktemp("study"), np.random.default_rng(1)
    heel_gains = {"bare": 1, "<b>shoes": 1, "insoles": 0.3}
    for condition, heel_gain in heel_gains.items():
        for number in range(5):
            (directory / condition / f"p{number}").mkdir(parents=True)
            frames = footstep(person(number), "left", rng)
            frames.pressure_kpa[:, round(0.7 * frames.pressure_kpa.shape[1]) :] *= heel_gain
            walk_file.write(directory / condition / f"p{number}" / "step.npz", frames)
    return [directory / condition for condition in heel_gains]


@pytest.fixture(scope="module")
def walk_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("walk") / "walk.npz"
    walk_file.write(path, walk(person(3), np.random.default_rng(0), shape=(300, 48)).mat)
    return path


def run_compare(*args):
    return [json.loads(line) for line in run_command(compare, *args, "--json").splitlines()]


def test_three_conditions_differ_under_the_heel(conditions, tmp_path):
    cluster, summary = run_compare(*conditions, "-o", tmp_path)
    assert summary["design"] == "paired groups" and "heel" in cluster["region"]
    assert cluster["mean_c"] < 0.5 * min(cluster["mean_a"], cluster["mean_b"])
    assert "<b>shoes" not in (tmp_path / "comparison.html").read_text("utf-8")
    assert (tmp_path / "people.csv").read_text("utf-8").splitlines()[-1].startswith("C,p4,left")


def test_curves_differ_in_early_stance_with_a_covariate(conditions, tmp_path):
    options = "--quantity", "heel_force_n", "--unpaired", "--covariate", "stance_s"
    cluster, *_, summary = run_compare(*conditions, *options, "-o", tmp_path)
    assert summary["design"] == "groups" and cluster["start_pct"] < 20 < cluster["end_pct"] < 70
    with np.load(tmp_path / "arrays.npz") as arrays:
        assert arrays["left_values"].shape == (15, 101) and arrays["left_covariates"].shape == (15, 1)


def test_mass_is_estimated_from_each_persons_forces(conditions, tmp_path):
    run_compare(*conditions[:2], "--quantity", "force_n", "--covariate", "mass_kg", "-o", tmp_path)
    with np.load(tmp_path / "arrays.npz") as arrays:
        expected_kg = [person(int(name[1])).mass_kg for name in arrays["left_person"]]
        assert arrays["left_covariates"].ravel() == pytest.approx(expected_kg, rel=0.12)


def load_covariates(directory):
    with np.load(directory / "arrays.npz") as arrays:
        return arrays["left_covariates"].ravel().tolist()


@pytest.mark.parametrize(
    "text",
    [
        "person,age\np0,30.5\np1,41\np2,\np3,23\np4,64\nwithdrawn,?\n",
        "Study 7;\r\n\r\n Age ;Subject\r\n64;P4\r\n30,5;P0\r\n;\r\n41,000;P1\r\nNA;P2\r\n23;P3\r\n",
    ],
)
def test_table_gives_each_persons_covariate(conditions, tmp_path, text):
    (table := tmp_path / "people.csv").write_text(text, "utf-8-sig", newline="")
    options = "--quantity", "force_n", "--covariate", "age", "--covariate-table", table
    run_compare(*conditions[:2], *options, "-o", tmp_path / "result")
    assert load_covariates(tmp_path / "result") == [30.5, 41, 23, 64] * 2
    page = (tmp_path / "result" / "comparison.html").read_text("utf-8")
    assert "p2 in A" in page and "their age has no effect" in page


def test_table_gives_a_covariate_for_each_group_and_replaces_the_estimate(conditions, tmp_path):
    rows = [f"p{index % 5},{'bare' if index < 5 else 'B'},{60 + index**2 % 7}" for index in range(10)]
    (table := tmp_path / "people.csv").write_text("\n".join(["person,group,Mass (kg)", *rows]))
    options = "--quantity", "force_n", "--covariate", "mass_kg", "--covariate-table", table, "--unpaired"
    run_compare(*conditions[:2], *options, "-o", tmp_path / "result")
    assert load_covariates(tmp_path / "result") == [60 + index**2 % 7 for index in range(10)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("person,age\np0,30", "may be several people"),
        ("person,group,age\np0,A,old", "line 2, age: 'old' is not a number"),
        ("person,group,age\np0,A,30,5", "more cells"),
        ("person;group;age\np0;A;1,234", "ambiguous"),
        ("person,group,age\np0,A,30\np0,A,31", "a second age"),
        ("person,group,age\np0,A,30\np0,shod,31", "no row has the age of a person in <b>shoes"),
        ("person,height\np0,1.7", "no --covariate names one of its columns"),
    ],
)
def test_ambiguous_table_is_refused(conditions, tmp_path, text, expected):
    (table := tmp_path / "people.csv").write_text(text)
    options = "--covariate", "age", "--covariate-table", table, "--unpaired"
    with pytest.raises(InputError, match=expected):
        run_compare(*conditions[:2], *options, "-o", tmp_path / "result")


def test_recorded_mass_is_preferred_to_the_estimate(tmp_path):
    rng = np.random.default_rng(2)
    for number, mass_kg in enumerate([201, 202, 203, None]):
        patient = PatientStore(tmp_path / "ab"[number % 2]).add_patient(PatientRecord("Ann"))
        visit = patient.add_visit(VisitRecord(datetime.date(2026, 1, 1), mass_kg=mass_kg))
        visit.add_trial(TrialKind.WALK, footstep(person(number), "left", rng))
    options = "--quantity", "force_n", "--covariate", "mass_kg"
    run_compare(tmp_path / "a", tmp_path / "b", *options, "-o", tmp_path / "result")
    expected_kg = [pytest.approx(person(3).mass_kg, rel=0.12), 201, 202, 203]
    assert sorted(load_covariates(tmp_path / "result")) == expected_kg
    assert "No recorded mass" in (tmp_path / "result" / "comparison.html").read_text("utf-8")


def test_a_covariate_that_no_step_has_is_refused(conditions, tmp_path):
    with pytest.raises(InputError, match="speed_m_s in every condition"):
        run_compare(*conditions, "--covariate", "speed_m_s", "-o", tmp_path / "result")
    assert not (tmp_path / "result").exists()


def test_curves_are_resampled_to_101_points(walk_path):
    rows = list(csv.DictReader(io.StringIO(run_command(steps, walk_path, "--curves", "--points", 101))))
    complete = [row for row in measure(load_steps(walk_path)).rows if row["complete"]]
    assert [float(row["stance_pct"]) for row in rows] == list(range(101)) * len(complete)
    assert [float(rows[index]["time_s"]) for index in (0, 100)] == [
        complete[0]["initial_contact_s"],
        complete[0]["toe_off_s"],
    ]
    assert max(float(row["force_n"]) for row in rows[:101]) == pytest.approx(
        complete[0]["max_force_n"], rel=0.02
    )


def test_c3d_holds_each_foots_force_and_the_events(walk_path, tmp_path):
    run_command(convert, walk_path, "-o", tmp_path / "walk.c3d", "--force-threshold", 20)
    stances = measure(load_steps(walk_path), force_threshold_n=20).stances
    with (tmp_path / "walk.c3d").open("rb") as file:
        reader = c3d.Reader(file)
        labels = [label.strip() for label in reader.analog_labels]
        analog = np.array([values[:, 0] for _, _, values in reader.read_frames()])
        times_s = np.frombuffer(reader.get("EVENT:TIMES").bytes, "<f4")[1::2]
    for stance in stances:
        indices = np.rint(100 * stance.step.time_s).astype(int)
        force_n = analog[indices, labels.index(f"{stance.side.capitalize()}_Fz")]
        np.testing.assert_allclose(force_n, stance.step.force_n, atol=0.01)
        if stance.step.complete:
            assert np.isclose(times_s, stance.strike_s).any() and np.isclose(times_s, stance.toe_off_s).any()


def repeat_stance(walk_path, count):
    """Return copies of one stance, which are 0.1 s apart."""
    stance = next(stance for stance in measure(load_steps(walk_path)).stances if stance.step.complete)
    return [
        replace(
            stance,
            step=replace(stance.step, time_s=stance.step.time_s + shift_s),
            strike_s=stance.strike_s + shift_s,
            toe_off_s=stance.toe_off_s + shift_s,
        )
        for shift_s in np.arange(count) / 10
    ]


def test_c3d_holds_every_event_of_a_long_walk(walk_path, tmp_path):
    stances = repeat_stance(walk_path, MAX_EVENT_COUNT // 2 + 1)
    with pytest.raises(InputError, match="4,802 gait events"):
        write_c3d(tmp_path / "long.c3d", stances)
    write_c3d(tmp_path / "long.c3d", stances := stances[:-1])
    with (tmp_path / "long.c3d").open("rb") as file:
        reader = c3d.Reader(file)
    assert reader.get("EVENT:USED").int16_value == MAX_EVENT_COUNT
    data = b"".join(reader.get(f"EVENT:TIMES{suffix}").bytes for suffix in ("", *range(2, 20)))
    expected_s = sorted(time_s for stance in stances for time_s in (stance.strike_s, stance.toe_off_s))
    np.testing.assert_allclose(np.frombuffer(data, "<f4").reshape(-1, 2) @ (60, 1), expected_s, atol=1e-4)


def test_c3d_of_a_treadmill_is_in_the_plates_coordinates(real_data, tmp_path):
    run_command(convert, path := real_data / "exports" / "zebris_treadmill.txt.zip", "-o", tmp_path / "a.c3d")
    with (tmp_path / "a.c3d").open("rb") as file:
        points, analog = map(np.array, [*zip(*c3d.Reader(file).read_frames(), strict=True)][1:])
    mat, force_n = read(path), analog[:, 2::6, 0]
    cop_mm = np.einsum("fs,fsa->fa", force_n, points[..., :2]) / force_n.sum(1, keepdims=True).clip(1)
    for index in range(100, 1000, 37):
        rows, columns = center_of_mass(mat.pressure_kpa[index]) + np.array(0.5)
        assert cop_mm[index] == pytest.approx((columns * mat.pitch_mm[1], -rows * mat.pitch_mm[0]), abs=5)


def test_ezc3d_reads_the_same_centre_of_pressure_and_events(walk_path, tmp_path):
    """ezc3d has no build for Python 3.15, so `EZC3D_PYTHON` may name another interpreter that has it."""
    if not (python := os.environ.get("EZC3D_PYTHON")):
        pytest.importorskip("ezc3d")
    run_command(convert, walk_path, "--c3d", "-o", tmp_path)
    command = [python or sys.executable, "-I", "-c", READ_WITH_EZC3D, tmp_path / "walk.c3d"]
    events, platforms = json.loads(subprocess.check_output(command))
    stance = next(stance for stance in measure(load_steps(walk_path)).stances if stance.step.complete)
    platform = platforms[stance.side == "right"]
    indices = np.rint(100 * stance.step.time_s).astype(int)
    np.testing.assert_allclose(np.array(platform["force"])[2, indices], stance.step.force_n, atol=0.01)
    cop_mm = np.array(platform["center_of_pressure"])[:2, indices].T
    np.testing.assert_allclose(cop_mm * (1, -1), stance.step.cop_mm, atol=0.1)
    expected = "Foot Off", stance.side.capitalize(), pytest.approx(stance.toe_off_s)
    assert expected in zip(events["LABELS"], events["CONTEXTS"], events["TIMES"][1], strict=True)
