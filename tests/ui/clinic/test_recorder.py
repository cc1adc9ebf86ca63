from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from footfall.drivers.readers import read
from footfall.hardware_sim.devices.timeline import TimelineSegment, build_timeline
from footfall.hardware_sim.people import person
from footfall.hardware_sim.walks import walk
from footfall.processing.measures.balance import balance
from footfall.processing.steps.segmenter import find_steps
from footfall.ui.clinic.recorder import MAX_WALK_S, SETTLING_S, TrialRecorder
from footfall.ui.clinic.store import TrialKind


@pytest.fixture(scope="module")
def standing():
    """8 s of quiet standing."""
    return read(next(Path(__file__).parent.rglob("standing-*.npz")))


def record_trials(recorder, mats, padding_s=1.0):
    frames = build_timeline(TimelineSegment(mat=[mat], padding_s=padding_s) for mat in mats)
    return list(filter(None, [*map(recorder.push_mat, frames), recorder.finish_trial()]))


@pytest.mark.parametrize("padding_s", [0.5, 3])
def test_each_pass_is_one_trial_with_all_its_steps(passes, padding_s):
    trials = record_trials(TrialRecorder(TrialKind.WALK), passes[:3], padding_s)
    for trial, mat in zip(trials, passes[:3], strict=True):
        assert trial.mat[0].time_s[0] == 0
        for step, expected in zip(find_steps(trial.mat), find_steps(mat), strict=True):
            assert step.complete == expected.complete
            assert step.force_n.sum() == pytest.approx(expected.force_n.sum(), rel=0.01)


def test_pass_that_arrives_in_one_backlog_is_recorded():
    mat = walk(person(3), np.random.default_rng(0), shape=(176, 40), rate_hz=25).mat
    recorder = TrialRecorder(TrialKind.WALK)
    trial = recorder.push_mat(mat) or recorder.finish_trial()
    assert len(find_steps(trial.mat)) == len(find_steps(mat))


def test_unloaded_mat_gives_no_trial(passes):
    assert record_trials(TrialRecorder(TrialKind.WALK), [passes[0][:5]]) == []


def test_treadmill_walk_is_divided_without_losing_or_repeating_a_frame():
    mat = walk(person(3), np.random.default_rng(0), shape=(176, 40), rate_hz=25, treadmill_s=25).mat
    first, second = record_trials(TrialRecorder(TrialKind.WALK), [mat], 0)
    assert first.mat[-1].time_s[-1] <= MAX_WALK_S
    assert len(first.mat) + len(second.mat) == len(mat)


def test_change_of_grid_ends_the_trial(passes):
    narrow = replace(passes[1], pressure_kpa=passes[1].pressure_kpa[:, :, :40])
    trials = record_trials(TrialRecorder(TrialKind.WALK), [passes[0], narrow], 0)
    assert [{block.pressure_kpa.shape[2] for block in trial.mat} for trial in trials] == [{48}, {40}]


def test_standing_is_recorded_once_after_the_patient_has_settled(standing):
    recorder = TrialRecorder(TrialKind.STANDING, 5.5)
    (trial,) = record_trials(recorder, [standing[:75], standing, standing])
    (result,) = balance(find_steps(trial.mat), trial.mat)
    assert recorder.is_finished
    assert result.values["duration_s"] == pytest.approx(5.5, abs=0.1)
    assert result.values["left_load_pct"] == pytest.approx(60, abs=1)


def test_interrupted_standing_is_saved(standing):
    (trial,) = record_trials(TrialRecorder(TrialKind.STANDING, 30), [standing], 2)
    (result,) = balance(find_steps(trial.mat), trial.mat)
    assert 4 < result.values["duration_s"] <= 8 - SETTLING_S
