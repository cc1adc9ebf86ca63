import csv
import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

from footfall.drivers import walk_file
from footfall.drivers.errors import InputError
from footfall.hardware_sim.feet import footstep
from footfall.hardware_sim.people import person
from footfall.ui.cli.compare import command

NAMES = ["=ann", "<b>bo", "cy", "di", "ed", "flo", "gus", "hal"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Eight people before and after heel offloading, with two steps per visit, except eight for cy."""
    directory, rng = tmp_path_factory.mktemp("study"), np.random.default_rng(1)
    for visit, heel_gain in (("before", 1), ("after", 0.3)):
        for seed, name in enumerate(NAMES):
            (directory / visit / name).mkdir(parents=True)
            for number in range(8 if name == "cy" else 2):
                frames = footstep(person(seed), "left", rng, rate_hz=50)
                frames.pressure_kpa[:, round(0.7 * frames.pressure_kpa.shape[1]) :] *= heel_gain
                walk_file.write(directory / visit / name / f"w{number}.npz", frames)
    return directory


def run_compare(*args):
    result = CliRunner().invoke(command, [*map(str, args), "--jobs", "1"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def read_csv_rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_visit_comparison_outputs_events_and_arrays(footfall, study, tmp_path):
    cluster, *_, summary = footfall.run_json(
        "compare", study / "before/cy", study / "after/cy", "-o", tmp_path
    )
    assert (cluster["event"], cluster["side"], summary["design"]) == ("cluster", "left", "visits")
    assert cluster["along"] < 0.25
    assert cluster["p"] < 0.05
    with np.load(tmp_path / "arrays.npz") as arrays:
        difference = (arrays["left_mean_b"] - arrays["left_mean_a"])[arrays["left_clusters"] == 1]
        assert arrays["left_group"].tolist() == ["A"] * 8 + ["B"] * 8
    assert difference.mean() == pytest.approx(cluster["difference_kpa"], abs=0.1)
    assert {row["person"] for row in read_csv_rows(tmp_path / "steps.csv")} == {"cy"}


def test_groups_with_equal_names_are_paired_and_exported_as_tidy_tables(study, tmp_path):
    *clusters, summary = map(
        json.loads, run_compare(study / "before", study / "after", "-o", tmp_path, "--json").splitlines()
    )
    assert summary["design"] == "paired groups"
    assert len(read_csv_rows(tmp_path / "clusters.csv")) == len(clusters) > 0
    assert len(read_csv_rows(tmp_path / "cluster_values.csv")) == 16 * len(clusters)
    peaks = [row for row in read_csv_rows(tmp_path / "people.csv") if row["measure"] == "peak_kpa"]
    assert [(row["group"], row["n"]) for row in peaks if row["person"] == "'=ann"] == [("A", "2"), ("B", "2")]
    page = (tmp_path / "comparison.html").read_text("utf-8")
    assert "8 people" in page
    assert clusters[0]["region"] in page
    assert str(study) not in page + (tmp_path / "steps.csv").read_text("utf-8")


def test_ambiguous_design_is_rejected(study, tmp_path):
    for name in ("cy", "zoe"):
        (tmp_path / "some" / name).mkdir(parents=True)
        (tmp_path / "some" / name / "w.npz").write_bytes((study / "after/cy/w0.npz").read_bytes())
    output_option = "-o", tmp_path / "out"
    for message, args in {
        "only some names": (study / "before", tmp_path / "some", *output_option),
        "another has not": (study / "before", study / "after/cy", *output_option),
        "no pairs": (study / "before/cy", study / "after/cy", "--paired", *output_option),
        "share walks": (study / "before", study / "before", *output_option),
        "among the walks": (study / "before", study / "after", "-o", study / "after/out"),
    }.items():
        with pytest.raises(InputError, match=message):
            run_compare(*args)
    assert not (tmp_path / "out").exists()
    assert "too few people" in run_compare(study / "before", tmp_path / "some", "--paired", *output_option)
    page = (tmp_path / "out/comparison.html").read_text("utf-8")
    assert "&lt;b&gt;bo in A" in page


def test_converted_copies_count_once(footfall, study, tmp_path):
    visit = shutil.copytree(study / "before/cy", tmp_path / "visit")
    assert footfall("convert", visit / "w0.npz", "-o", visit / "x.npz").returncode == 0
    run_compare(visit, study / "after/cy", "-o", tmp_path / "out")
    with np.load(tmp_path / "out/arrays.npz") as arrays:
        assert arrays["left_group"].tolist().count("A") == 8
    assert "Left out as duplicate steps" in (tmp_path / "out/comparison.html").read_text("utf-8")
    assert [event["mark"] for event in footfall.run_json("steps", visit)] == [None] * 8 + ["duplicate"]


def test_measures_are_compared_at_the_higher_floor(tmp_path):
    for seed in range(3):
        for visit, floor_kpa in (("a", 0), ("b", 40)):
            frames = footstep(person(1), "left", np.random.default_rng(seed), rate_hz=50)
            frames.pressure_kpa[frames.pressure_kpa < floor_kpa] = 0
            (tmp_path / visit).mkdir(exist_ok=True)
            walk_file.write(tmp_path / visit / f"w{seed}.npz", frames)
    events = run_compare(tmp_path / "a", tmp_path / "b", "-o", tmp_path / "out", "--json").splitlines()
    assert json.loads(events[-1])["contact_threshold_kpa"] == 40
    assert "raised to 40 kPa" in (tmp_path / "out/comparison.html").read_text("utf-8")
    rows = read_csv_rows(tmp_path / "out/people.csv")
    for name in ("contact_area_cm2", "stance_s"):
        mean_a, mean_b = (row["mean"] for row in rows if row["measure"] == name)
        assert mean_a == mean_b
