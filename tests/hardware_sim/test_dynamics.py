"""The fitted dynamics: the estimator recovers known components, and simulated steps follow the model."""

import numpy as np
import pytest

from footfall.drivers import read, walk_file
from footfall.drivers.frames import SIDES
from footfall.hardware_sim.datasets.dynamics_fitting import fit_dynamics_model
from footfall.hardware_sim.datasets.force_curves import ForceTrial, read_force_trials
from footfall.hardware_sim.feet import footstep, sample_stance, to_sole_coordinates
from footfall.hardware_sim.models.dynamics import (
    LATERAL,
    LOG_FORCE,
    PHASE_ADVANCE,
    PHASES,
    TOE_OUT,
    VariationSource,
    decompose_path,
    load_dynamics_model,
)
from footfall.hardware_sim.models.footwear import sample_footwear
from footfall.hardware_sim.people import changed, person
from footfall.processing.recognition.evaluation.split import is_test_subject

MIDSTANCE = LOG_FORCE.start + len(PHASES) // 2
FIRST_PEAK = LOG_FORCE.start + 11


def generate_trials(rng, *, person_sd, foot_sd, step_sd, fast_effect):
    """Yield trials whose only variation is in toe-out, with the given components in radians."""
    force_n = np.tile(700 * np.sin(np.linspace(0.05, 3.1, 100)), (2, 1))
    conditions = [(1, False, "P"), (2, False, "P"), (3, False, "S"), (4, False, "F"), (5, True, "P")]
    for subject in range(150):
        mean_rad = rng.normal(0, person_sd) + rng.normal(0, foot_sd, 2)
        for session, shod, speed in conditions * 3:
            toe_out_rad = rng.normal(mean_rad + fast_effect * (speed == "F"), step_sd)
            path_mm = np.outer(np.exp(1j * toe_out_rad), np.linspace(0, 180, 100))
            yield ForceTrial(subject, session, shod, speed, 1.7, 70, force_n, path_mm.real, path_mm.imag)


def test_fit_recovers_the_variance_components():
    trials = generate_trials(
        np.random.default_rng(0), person_sd=0.1, foot_sd=0.05, step_sd=0.04, fast_effect=-0.03
    )
    model = fit_dynamics_model([list(trials)])
    assert model.get_toe_out_sds_rad(VariationSource.PERSON) == pytest.approx([0.1, 0.05], rel=0.15)
    assert np.hypot(*model.get_toe_out_sds_rad(VariationSource.STEP)) == pytest.approx(0.04, rel=0.05)
    assert np.hypot(*model.get_toe_out_sds_rad(VariationSource.SESSION)) < 0.02
    effects = [effect[TOE_OUT] for effect in (model.slow_effect, model.fast_effect, model.shod_effect)]
    assert effects == pytest.approx([0, -0.03, 0], abs=0.005)


def test_rendered_steps_follow_their_dynamics():
    rng, grid_mm = np.random.default_rng(0), np.arange(-180, 180, 8.0)
    measured, expected = [], []
    for seed in range(40):
        stance = sample_stance(person(seed), SIDES[seed % 2], rng)
        pressure_kpa = stance.compute_pressure_kpa(
            PHASES.clip(0.01, 0.99), grid_mm, grid_mm, heading_rad=1.0, pitch_mm=(8.0, 8.0), rng=rng
        )
        totals_kpa = pressure_kpa.sum((1, 2)) + 1
        along, across = to_sole_coordinates(grid_mm, grid_mm, 1.0, stance.length_mm, stance.side)
        progress, offsets, _ = decompose_path(np.tensordot(pressure_kpa, along + 1j * across) / totals_kpa)
        advance = np.interp(progress, load_dynamics_model().mean_progress, PHASES) - PHASES
        measured.append(np.hstack([np.log(0.064 * totals_kpa / stance.weight_n), advance, offsets]))
        expected.append(stance.dynamics[:TOE_OUT])
    for curve in (LOG_FORCE, PHASE_ADVANCE, LATERAL):
        for index in range(curve.start + 12, curve.start + 31, 6):
            assert np.corrcoef(np.array(measured)[:, index], np.array(expected)[:, index])[0, 1] > 0.6


def test_heel_strike_transient_at_50_hz_is_read_as_an_initial_contact(tmp_path):
    rng = np.random.default_rng(0)
    for seed in range(20):
        walk_file.write(tmp_path / "step.npz", footstep(person(seed), "left", rng, rate_hz=50))
        assert read(tmp_path / "step.npz").trimmed


def test_faster_walk_has_a_higher_first_peak_and_a_deeper_valley():
    rng = np.random.default_rng(0)
    slow, fast = (
        np.mean(
            [changed(person(1), rng, pace=pace).perturbations["left"].log_force_gains for _ in range(30)], 0
        )
        for pace in (-1, 1)
    )
    assert slow[FIRST_PEAK] < 0 < fast[FIRST_PEAK]
    assert fast[MIDSTANCE] < -0.1 and slow[MIDSTANCE] > 0.1


def test_shoes_and_a_new_session_change_the_dynamics_and_socks_do_not():
    rng, walker = np.random.default_rng(0), person(1)
    assert changed(walker, rng, footwear=sample_footwear("socks", rng)).toe_out_rad == walker.toe_out_rad
    assert changed(walker, rng, footwear=sample_footwear("boots", rng)).toe_out_rad != walker.toe_out_rad
    assert changed(walker, rng, new_session=True).toe_out_rad != walker.toe_out_rad


def test_shipped_model_is_the_fit_on_the_development_split(real_data):
    data_sets = [
        [trial for trial in read_force_trials(path) if not is_test_subject(trial.subject)]
        for path in sorted((real_data / "forces").glob("*.npz"))
    ]
    fitted, shipped = fit_dynamics_model(data_sets), load_dynamics_model()
    assert np.hstack(fitted[:-1]) == pytest.approx(np.hstack(shipped[:-1]), abs=1e-5)
    assert np.square(fitted.loadings).sum(2) == pytest.approx(np.square(shipped.loadings).sum(2), abs=1e-5)
