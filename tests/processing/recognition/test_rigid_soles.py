"""Recognition where one model of rigid sole hides every foot, and the features that it relies on."""

import weakref
from copy import replace

import numpy as np
import pytest

from footfall.drivers.frames import SIDES
from footfall.hardware_sim.datasets import force_curves
from footfall.hardware_sim.datasets.step_trial import StepTrial
from footfall.hardware_sim.models.rigid_sole import sample_rigid_sole
from footfall.hardware_sim.people import person
from footfall.processing.recognition.cascade import Cascade
from footfall.processing.recognition.encoding.dynamics import GEOMETRY_SCALES, compute_geometry
from footfall.processing.recognition.enrolment import validate_enrolment
from footfall.processing.recognition.models import DEFAULT_MODELS
from footfall.processing.recognition.scoring import matcher
from footfall.processing.recognition.template import BiometricTemplate
from footfall.processing.recognition.types import Walk

SOLE = sample_rigid_sole(np.random.default_rng(0))


def simulate_walk(seed, repetition):
    rng = np.random.default_rng([seed, repetition])
    trials = (StepTrial.from_person(person(seed), side, rng, rate_hz=50) for side in SIDES)
    steps = (
        replace(trial.apply_rigid_sole(SOLE).to_step(), side=trial.side, pinned=True) for trial in trials
    )
    return Walk(list(map(DEFAULT_MODELS.encoder.encode_step, steps)))


@pytest.fixture(scope="module")
def people():
    return {f"P{seed}": [simulate_walk(seed, index) for index in range(5)] for seed in range(10)}


def test_rigid_sole_keeps_the_force_and_the_centre_of_pressure():
    trial = StepTrial.from_person(person(0), "left", np.random.default_rng(0), rate_hz=50)
    bare, shod = trial.to_step(), trial.apply_rigid_sole(SOLE).to_step()
    assert shod.force_n.max() == pytest.approx(bare.force_n.max(), rel=0.05)
    assert np.abs(shod.cop_mm[5:25] - bare.cop_mm[np.isin(bare.time_s, shod.time_s[5:25])]).max() < 5


def test_enrolled_walkers_are_named_and_strangers_are_not(people):
    cascade = Cascade.fit(people)
    assert sum(cascade.decide(simulate_walk(seed, 9)).person == f"P{seed}" for seed in range(10)) >= 9
    assert {cascade.decide(simulate_walk(seed, 0)).person for seed in range(100, 130)} == {None}


def test_passer_by_in_the_same_sole_is_not_enrolled(people):
    for seed, walks in enumerate(people.values()):
        passer_by = simulate_walk(100 + seed, 0)
        validation = validate_enrolment([*walks, passer_by], [], DEFAULT_MODELS.scorer)
        assert set(passer_by.footprints) <= set(validation.excluded_samples)


def test_dynamics_shortlist_finds_a_walker_whom_the_images_miss(people, monkeypatch):
    monkeypatch.setattr(matcher, "COSINE_SHORTLIST_SIZE", 0)
    monkeypatch.setattr(matcher, "DYNAMICS_SHORTLIST_SIZE", 1)
    assert Cascade.fit(people).decide(simulate_walk(3, 9)).candidates[0].person == "P3"


def test_site_is_refitted_only_when_enough_subjects_change(people, monkeypatch):
    monkeypatch.setattr(matcher, "MAX_STALE_FRACTION", 0.15)
    first = Cascade.fit(people)

    def refit_cascade(names):
        changed = {
            name: BiometricTemplate.from_walks(people[name][:4], DEFAULT_MODELS.scorer) for name in names
        }
        return Cascade(dict(first.templates) | changed, DEFAULT_MODELS, previous=first)

    assert refit_cascade(["P0"]).foot_matcher.site is first.foot_matcher.site
    assert refit_cascade(["P0", "P1"]).foot_matcher.site is not first.foot_matcher.site


def test_reused_site_keeps_no_template_of_a_removed_subject(people, monkeypatch):
    monkeypatch.setattr(matcher, "MAX_STALE_FRACTION", 0.2)
    cascade, unchanged = Cascade.fit(people), Cascade.fit(people)
    site = cascade.foot_matcher.site
    # `_matrix` holds a copy of each subject's means.
    arrays = [weakref.ref(array) for array in (cascade.templates["P0"].feet.means, site._matrix.means)]

    def remove_subject(previous, name):
        templates = {key: template for key, template in previous.templates.items() if key != name}
        return Cascade(templates, DEFAULT_MODELS, previous=previous)

    cascade = remove_subject(cascade, "P0")
    assert cascade.foot_matcher.site is site
    assert [array() is None for array in arrays] == [True, True]
    walk = simulate_walk(3, 9)
    assert cascade.verify(walk, "P3") == unchanged.verify(walk, "P3")
    assert site.tail == unchanged.foot_matcher.site.tail
    assert remove_subject(cascade, "P1").foot_matcher.site is not site


def test_geometry_recovers_the_toe_out_and_step_length_of_a_rendered_stride():
    phase, rng = np.linspace(0, 1, 100), np.random.default_rng(0)
    force_n, forward_mm = np.tile(50 + 700 * np.sin(np.pi * phase), (2, 1)), np.tile(200 * phase, (2, 1))
    trial = force_curves.ForceTrial(1, 1, True, "P", 1.7, 70, force_n, forward_mm, forward_mm * np.tan(0.1))
    traits = force_curves.sample_traits(1.7, rng)
    steps = force_curves.render_stride(trial, traits, SOLE, rng, pitch_mm=8.469, rate_hz=100)
    encoded_steps = list(map(DEFAULT_MODELS.encoder.encode_step, steps))
    ((angle_deg, length_mm, width_mm),) = compute_geometry(encoded_steps) * GEOMETRY_SCALES
    assert angle_deg == pytest.approx(np.degrees(0.2), abs=1)
    assert length_mm == pytest.approx(traits.step_length_mm, rel=0.12)
    assert width_mm == pytest.approx(traits.step_width_mm, abs=50)
    assert not len(compute_geometry(encoded_steps[::-1]))
