import csv
import shutil
from copy import replace
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from footfall.drivers import read, walk_file
from footfall.drivers.errors import InputError
from footfall.hardware_sim.feet import footstep
from footfall.hardware_sim.people import person
from footfall.processing.corrections import OrientCorrection, StepReference
from footfall.ui.cli.convert import command
from footfall.ui.corrections import load_steps, write_corrections


@pytest.fixture
def step_frames(tmp_path, monkeypatch):
    """The frames of a right step, which are also written to lab/a/walk.npz and lab/b/walk.npz."""
    monkeypatch.chdir(tmp_path)
    frames = footstep(person(1), "right", np.random.default_rng(0), pitch_mm=(7.62, 5.08), heading_rad=1.0)
    for directory in ("lab/a", "lab/b"):
        Path(directory).mkdir(parents=True)
        walk_file.write(f"{directory}/walk.npz", replace(frames, cropped=True, trimmed=True))
    return frames


def run_convert(*args):
    return CliRunner().invoke(command, args, catch_exceptions=False)


def test_directory_conversion_keeps_layout_and_videos_and_skips_invalid_files(step_frames, footfall):
    Path("lab/a/bad.npz").write_text("notes")
    Path("lab/b/walk.mp4").write_text("video")
    result = footfall("convert", "lab", "-o", "out")
    assert result.returncode == 1
    assert result.stdout.split() == ["out/a/walk.npz", "out/b/walk.npz"]
    assert len(result.stderr.splitlines()) == 1 and "lab/a/bad.npz" in result.stderr
    assert sorted(map(str, Path("out").glob("*/*"))) == ["out/a/walk.npz", "out/b/walk.mp4", "out/b/walk.npz"]
    np.testing.assert_array_equal(read("out/a/walk.npz").pressure_kpa, step_frames.pressure_kpa)


def test_options_supply_missing_metadata(step_frames, footfall):
    np.savez("bare.npz", step_frames.pressure_kpa)
    assert "Give --pitch and --unit" in footfall.run_failing("convert", "bare.npz", "-o", "walk.npz")
    events = footfall.run_json(
        "convert", "bare.npz", "-o", "walk.npz", "--pitch=7,5x5", "--unit=n/CM2", "--rate=50"
    )
    assert events == [{"event": "converted", "source": "bare.npz", "output": "walk.npz"}]
    walk = read("walk.npz")
    assert (walk.pitch_mm, walk.rate_hz) == ((7.5, 5), pytest.approx(50))
    np.testing.assert_allclose(walk.pressure_kpa, 10 * step_frames.pressure_kpa)


def test_invalid_pitch_is_a_usage_error(step_frames):
    assert "7.62x5.08" in run_convert("lab", "--pitch", "fine").output


def test_unknown_output_suffix_is_rejected_unless_it_names_a_directory(step_frames):
    with pytest.raises(InputError, match=r"writes walk files \(.npz\).* not .mat files"):
        run_convert("lab/a", "-o", "x.mat")
    assert not Path("x.mat").exists()
    for output in ("study.v2/", "study.v2", "4.5 kmh"):
        assert run_convert("lab/a", "-o", output, "--force").exit_code == 0
        assert Path(output, "walk.npz").is_file()


def test_overwriting_requires_force_and_never_affects_inputs(step_frames):
    Path("walk.npz").write_text("earlier")
    assert run_convert("lab/a/walk.npz").exit_code == 1
    assert Path("walk.npz").read_text() == "earlier"
    assert run_convert("lab/a/walk.npz", "--force").exit_code == 0
    assert len(read("walk.npz")) == len(step_frames)
    with pytest.raises(InputError, match="one of the inputs"):
        run_convert("lab", "-o", "lab", "--force")


def test_files_with_equal_stems_get_distinct_outputs(step_frames):
    Path("lab/b/walk.npz").rename("lab/a/walk.zip")
    assert run_convert("lab/a").output.split() == ["walk.npz.npz", "walk.zip.npz"]


def test_cfpis_are_exported_as_arrays_and_images_to_scale(step_frames):
    run_convert("lab/a/walk.npz", "--cfpi")
    (row,) = csv.DictReader(Path("walk_cfpi/steps.csv").read_text().splitlines())
    assert (row["name"], row["unit"], row["row_pitch_mm"]) == ("step001_right", "kPa s", "7.62")
    cfpi = np.load("walk_cfpi/step001_right.npy")
    image = cv2.imread("walk_cfpi/step001_right.png")
    assert cfpi.sum() == pytest.approx(step_frames.pressure_kpa.sum() / step_frames.rate_hz, rel=0.02)
    np.testing.assert_allclose(image.shape[:2], np.multiply(cfpi.shape, (7.62, 5.08)) * 2, atol=1)


def test_registered_cfpis_are_upright_and_replace_only_stale_outputs(step_frames):
    Path("walk_cfpi").mkdir()
    for name in ("notes.txt", "step002_left.npy"):
        Path("walk_cfpi", name).touch()
    run_convert("lab/a/walk.npz", "--registered", "--force")
    assert sorted(path.stem for path in Path("walk_cfpi").iterdir()) == [
        "notes",
        *["step001_right"] * 2,
        "steps",
    ]
    rows, columns = np.nonzero(np.load("walk_cfpi/step001_right.npy") > 1)
    assert np.ptp(rows) > 1.8 * np.ptp(columns)


def test_archive_is_converted_into_a_sibling_directory(step_frames):
    Path("lab/b/walk.mp4").write_text("video")
    shutil.make_archive("lab", "zip", "lab")
    shutil.make_archive("more", "zip", "lab", "a")
    assert run_convert("lab.zip", "more.zip").output.split() == [
        "lab_zip/a/walk.npz",
        "lab_zip/b/walk.npz",
        "more.npz",
    ]
    assert Path("lab_zip/b/walk.mp4").read_text() == "video"


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_control_characters_in_file_names_are_escaped(step_frames, options):
    Path("lab/a/walk.npz").rename("\x1b]0;x\x07\x9b2J\udcff.npz")
    result = CliRunner().invoke(command, [*map(str, Path().glob("*.npz")), "-o", "out", *options], color=True)
    assert result.exit_code == 0
    assert "2J" in result.output and result.output.strip().isprintable()


def test_corrections_are_copied_with_the_walk(step_frames):
    (step,) = load_steps("lab/a/walk.npz")
    write_corrections(Path("lab/a/walk.npz"), [OrientCorrection(StepReference.from_step(step), "left", 0)])
    run_convert("lab/a", "-o", "out")
    run_convert("out/walk.npz", "-o", "out", "--cfpi")
    assert Path("out/walk_cfpi/step001_left.npy").exists()


def test_date_is_kept_and_the_card_number_is_not(step_frames):
    recorded_at = "2027-03-01T08:00:00+01:00"
    with np.load("lab/a/walk.npz") as archive:
        np.savez("dated.npz", **archive, recorded_at=recorded_at, credential="40001")
    assert CliRunner().invoke(command, ["dated.npz", "-o", "copy.npz"]).exit_code == 0
    with np.load("copy.npz") as archive:
        assert datetime.fromisoformat(str(archive["recorded_at"])) == datetime.fromisoformat(recorded_at)
        assert "credential" not in archive
