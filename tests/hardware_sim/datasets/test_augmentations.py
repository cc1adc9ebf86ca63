from copy import replace

import numpy as np
import pytest

from footfall.hardware_sim.datasets.step_trial import StepTrial
from footfall.hardware_sim.feet import footstep
from footfall.hardware_sim.film import film
from footfall.hardware_sim.models.footwear import FOOTWEAR_KINDS, sample_footwear
from footfall.hardware_sim.people import changed, person


def simulate_force_n(walker, side="left"):
    frames = footstep(walker, side, np.random.default_rng(0))
    return frames.pressure_kpa.sum((1, 2)) * np.prod(frames.pitch_mm) / 1000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def trial(rng):
    return StepTrial.from_person(person(1), "right", rng, rate_hz=100)


@pytest.mark.parametrize("kind", FOOTWEAR_KINDS)
def test_footwear_redistributes_load_and_preserves_force(trial, kind, rng):
    shod = trial.apply_footwear(sample_footwear(kind, rng), rng).pressure_kpa
    assert shod.sum((1, 2)) == pytest.approx(trial.pressure_kpa.sum((1, 2)), rel=1e-3)
    assert np.count_nonzero(shod.max(0) > 1) > np.count_nonzero(trial.pressure_kpa.max(0)) or kind == "heels"
    assert not np.allclose(shod, trial.pressure_kpa, atol=5)


def test_higher_speed_shortens_stance_and_deepens_force_minimum(rng):
    slow, fast = (simulate_force_n(changed(person(1), rng, pace=pace)) for pace in (-1, 1))
    assert len(fast) < 0.8 * len(slow)
    assert fast[len(fast) // 2] / fast.max() < slow[len(slow) // 2] / slow.max()


def test_load_increases_force_and_antalgic_gait_unloads_painful_foot(rng):
    walker = person(1)
    loaded, antalgic = changed(walker, rng, load_kg=0.2 * walker.mass_kg), changed(walker, rng, sore="left")
    assert simulate_force_n(loaded).mean() / simulate_force_n(walker).mean() == pytest.approx(1.2, abs=0.04)
    assert simulate_force_n(antalgic).mean() < 0.97 * simulate_force_n(walker).mean()
    assert simulate_force_n(antalgic, "right").mean() == pytest.approx(
        simulate_force_n(walker, "right").mean(), rel=0.02
    )


def test_film_saturates_and_carries_hysteresis_between_blocks(rng):
    step = footstep(person(1), "left", rng, pitch_mm=14)
    mat = replace(film(step.pressure_kpa.shape[1:], rng), hysteresis=0.05, interference=0, threshold=1)
    single_block, read = mat.read_frames(step, rng), mat.create_reader(rng)
    blocks = np.concatenate([read(step[:30]).pressure_kpa, read(step[30:]).pressure_kpa])
    assert not single_block.calibrated and single_block.pressure_kpa.max() < 255 < step.pressure_kpa.max()
    assert np.array_equal(blocks, single_block.pressure_kpa)
    assert np.count_nonzero(blocks[-1]) > 3 * np.count_nonzero(step.pressure_kpa[-1])


def test_resampling_preserves_force_and_position(trial, rng):
    coarse = trial.resample_grid(14, rng)
    before, after = trial.to_step(), coarse.to_step()
    assert after.force_n.mean() == pytest.approx(before.force_n.mean(), rel=0.03)
    offset_before = complex(*before.cop_mm.mean(0)) - trial.centre_mm
    offset_after = complex(*after.cop_mm.mean(0)) - coarse.centre_mm
    assert offset_before == pytest.approx(offset_after, abs=2)


def test_trial_from_step_recovers_length_and_force(trial):
    step = replace(trial.to_step(), side=trial.side)
    recovered = StepTrial.from_step(step)
    assert recovered.length_mm == pytest.approx(trial.length_mm, rel=0.08)
    assert recovered.to_step().force_n == pytest.approx(step.force_n)
