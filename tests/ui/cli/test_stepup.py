"""`evaluate recognition` and the training's reader, on simulated people in the layout of StepUP-P150."""

import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

from footfall.drivers.errors import InputError
from footfall.drivers.readers import Hints, stepup
from footfall.drivers.readers.parsing import frame_converter
from footfall.hardware_sim.datasets.stepup_writer import write_subject
from footfall.processing.recognition.evaluation.split import is_test_subject
from footfall.processing.recognition.models import DEFAULT_MODELS, SHIPPED_MODEL_DIRECTORY
from footfall.ui.cli.evaluate.recognition import command
from footfall.ui.services.batch import BatchRunner
from footfall.ui.services.stepup import load_splits
lazy from footfall.ui.services.training.recognition import read_subjects

TEST_SUBJECTS, TRAINING_SUBJECTS = (
    [subject for subject in range(1, 20) if is_test_subject(f"{subject:03}") == in_test][:2]
    for in_test in (True, False)
)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stepup")
    for subject in TEST_SUBJECTS + TRAINING_SUBJECTS:
        write_subject(directory / "py", subject, footwear=("BF", "ST"), speeds=("W1", "W4"), shape=(280, 72))
    return directory


@pytest.fixture
def trial_path(root, tmp_path):
    return shutil.copytree(stepup.find_trials(root)[0].path.parent, tmp_path / "trial") / "trial.npz"


def run_evaluation(root, output_directory, *options):
    arguments = [root, "--json", "--jobs", 1, "-o", output_directory / "det.png", *options]
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_each_footwear_is_held_out_in_turn(root, tmp_path):
    events = run_evaluation(root, tmp_path)
    summaries = [event for event in events if event["event"] == "evaluation"]
    assert [summary["held_out_footwear"] for summary in summaries] == ["BF", "ST"]
    assert "4 people, 8 walks enrolled and 16 tested" in summaries[0]["title"]
    assert (summaries[0]["mated_searches"], summaries[0]["non_mated_searches"]) == (32, 16)
    for result in (event for event in events if event.get("method") == "default"):
        assert result["rank_1"] > 0.6 and result["failure_to_acquire"] == 0
        assert len(result["thresholds"]) == len(result["misses_against_false_names"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["det-BF.png", "det-ST.png"]


def test_trained_models_are_evaluated_on_the_test_split_with_the_given_trials(root, tmp_path):
    options = "--models", SHIPPED_MODEL_DIRECTORY, "--enrol", "ST/W1", "--test", "ST"
    summary, default, *_ = run_evaluation(root, tmp_path, *options)
    assert "2 people, 4 walks enrolled and 4 tested" in summary["title"]
    assert default["rank_1"] == 1


def test_evaluation_keeps_no_frames_and_the_labelled_sides_agree_with_the_prints(root):
    trials = stepup.find_trials(root)[:4]
    splits = load_splits(trials, DEFAULT_MODELS, BatchRunner(jobs=1), enrolment_glob=None, test_glob=None)
    _, _, tests = next(splits)
    for walk in tests[trials[0].subject]:
        first, second = (encoded.step for encoded in walk.footprints[:2])
        assert first.pressure_kpa.size == 0 and first.side != second.side
        travel_mm = second.cop_mm.mean(0) - first.cop_mm.mean(0)
        assert (second.side == "right") == (travel_mm[0] * travel_mm[1] < 0)


@pytest.mark.parametrize(("barefoot_only", "trial_count"), [(True, 1), (False, 2)])
def test_training_reads_the_subjects_by_id(root, barefoot_only, trial_count):
    pytest.importorskip("torch")
    options = {"min_steps_per_foot": 2, "min_subject_count": 2, "barefoot_only": barefoot_only}
    subjects = read_subjects(root, Hints(), BatchRunner(jobs=1), **options)
    assert {name: [len(steps) for steps in feet] for name, feet in subjects.items()} == {
        f"{subject:03}": [2 * trial_count] * 2 for subject in TEST_SUBJECTS + TRAINING_SUBJECTS
    }


def test_zipped_subjects_are_found_and_read(root, tmp_path):
    trial = stepup.find_trials(root)[0]
    shutil.make_archive(tmp_path / trial.subject, "zip", root / "py", trial.subject)
    zipped = stepup.find_trials(tmp_path)[0]
    assert zipped[:3] == trial[:3]
    assert len(stepup.read_steps(zipped.path, 2)) == len(stepup.read_steps(trial.path, 2))


def test_steps_equal_their_boxes_and_excluded_steps_are_skipped(trial_path, monkeypatch):
    monkeypatch.setattr(frame_converter, "BLOCK_CELLS", 7 * 280 * 72)
    metadata_path = trial_path.with_name("metadata.csv")
    header, first, *rows = metadata_path.read_text().splitlines()
    metadata_path.write_text("\n".join([header, first.removesuffix("0") + "1", *rows]))
    steps, trial_kpa = stepup.read_steps(trial_path, 2), np.load(trial_path)["arr_0"]
    assert len(steps) == len(rows)
    for step in steps:
        box = tuple(map(slice, step.start, np.add(step.start, step.pressure_kpa.shape), strict=True))
        assert np.array_equal(step.pressure_kpa, trial_kpa[box])
    assert {step.pass_number for step in stepup.read_steps(trial_path, 1)} == {0}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("PassID", "Pass", "no column 'PassID'"), ("Left", "L", "expected Left or Right")],
)
def test_invalid_metadata_is_rejected(trial_path, old, new, cause):
    metadata_path = trial_path.with_name("metadata.csv")
    metadata_path.write_text(metadata_path.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        stepup.read_steps(trial_path, 2)


def test_trial_that_ends_before_its_steps_is_rejected(trial_path):
    np.savez(trial_path, np.load(trial_path)["arr_0"][:-30])
    with pytest.raises(InputError, match="lacks steps"):
        stepup.read_steps(trial_path, 2)
