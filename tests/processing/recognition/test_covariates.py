"""Subjects are enrolled barefoot at their preferred speed, and probed under other covariates."""

import math
from copy import replace

import numpy as np
import pytest

from footfall.drivers.errors import InputError
from footfall.drivers.frames import SIDES
from footfall.hardware_sim.datasets import augmentations
from footfall.hardware_sim.datasets.footstep_dataset import simulate_measured_step
from footfall.hardware_sim.datasets.step_trial import StepTrial
from footfall.hardware_sim.models.footwear import sample_footwear
from footfall.hardware_sim.people import changed, person
from footfall.processing.foot_pose.canonical_warp import CanonicalWarp
from footfall.processing.recognition.cascade import Cascade
from footfall.processing.recognition.encoding.sample_quality import extract_sample
from footfall.processing.recognition.enrolment import EnrolmentSettings, validate_enrolment
from footfall.processing.recognition.models import DEFAULT_MODELS, RecognitionModels
from footfall.processing.recognition.types import Walk
from footfall.processing.registration.upright import register_step
from footfall.processing.steps.step_builder import build_step

SEEDS = range(8)


def encode_step(step):
    return DEFAULT_MODELS.encoder.encode_step(step)


def simulate_stride(seed, augmentation, repetition=0):
    rng = np.random.default_rng([seed, repetition, 7])
    trials = (StepTrial.from_person(person(seed), side, rng, rate_hz=50) for side in SIDES)
    return Walk([encode_step(augmentation(trial, rng).to_step()) for trial in trials])


def simulate_shod_walks(seed, count=5):
    rng = np.random.default_rng(seed)
    walker = changed(person(seed), rng, footwear=sample_footwear("boots", rng))
    return [
        Walk([encode_step(simulate_measured_step(walker, side, rng)) for side in SIDES]) for _ in range(count)
    ]


@pytest.fixture(scope="module")
def people(simulate_walks):
    return {f"P{seed}": simulate_walks(seed) for seed in SEEDS}


@pytest.fixture(scope="module")
def cascade(people):
    return Cascade.fit(people)


@pytest.mark.parametrize(
    "sample_augmentation",
    [
        augmentations.sample_speed_change,
        augmentations.sample_load_or_antalgic_gait,
        augmentations.sample_soft_footwear,
        lambda _: augmentations.make_edge_crop(0, 0.2),
        lambda _: augmentations.make_edge_crop(math.pi, 0.2),
        lambda _: augmentations.make_partial_stance(0.6, 0.8),
        lambda _: lambda trial, _: trial.truncate_stance(0.5).append_standing(3, 0.6),
    ],
    ids=["pace", "strain", "slippers", "toes cut", "heel cut", "not yet lifted", "standing"],
)
def test_mated_walks_are_identified_and_non_mated_walks_are_rejected(cascade, sample_augmentation):
    def identify_subject(seed):
        return cascade.decide(simulate_stride(seed, sample_augmentation(np.random.default_rng(seed)))).person

    assert sum(identify_subject(seed) == f"P{seed}" for seed in SEEDS) >= 7
    assert {identify_subject(100 + seed) for seed in SEEDS} == {None}


def test_side_is_estimated_for_a_shod_partial_stance():
    rng = np.random.default_rng(0)
    for seed in SEEDS:
        augmentation = augmentations.compose_augmentations(
            augmentations.sample_shoes(rng), augmentations.make_partial_stance(0.7, 0.9)
        )
        assert (
            tuple(footprint.step.side for footprint in simulate_stride(seed, augmentation).footprints)
            == SIDES
        )


def test_one_enrolment_accepts_barefoot_and_shod_steps(people):
    shod = simulate_shod_walks(2, 6)
    assert validate_enrolment(people["P2"] + shod[:5], [], DEFAULT_MODELS.scorer).exclusion_reasons == ()
    assert validate_enrolment(shod[:5], people["P2"], DEFAULT_MODELS.scorer).exclusion_reasons == ()
    cascade = Cascade.fit(people | {"P2": people["P2"] + shod[:5]})
    assert (
        cascade.decide(shod[5]).certain
        and cascade.decide(simulate_stride(2, augmentations.apply_identity)).certain
    )


def test_enrolment_of_two_people_under_one_name_is_rejected(people):
    for other in (people["P2"], simulate_shod_walks(2)):
        assert (
            "unlike" in validate_enrolment(people["P1"] + other, [], DEFAULT_MODELS.scorer).rejection_reason
        )


def test_min_inlier_fraction_sets_when_outliers_reject_an_enrolment(people):
    settings = EnrolmentSettings(min_inlier_fraction=0)
    result = validate_enrolment(people["P1"] + people["P2"], [], DEFAULT_MODELS.scorer, settings)
    assert result.rejection_reason is None and "unlike the other steps" in result.exclusion_reasons


def test_partial_steps_are_excluded_from_enrolment():
    result = validate_enrolment(
        [simulate_stride(1, augmentations.make_partial_stance(0.7, 0.8))], [], DEFAULT_MODELS.scorer
    )
    assert result.rejection_reason and result.exclusion_reasons == ("partial step",) * 2


def test_one_atypical_foot_does_not_cause_a_false_rejection(cascade, simulate_walks):
    mated, non_mated = (simulate_walks(seed, 1, day=1)[0].footprints for seed in (3, 103))
    assert cascade.decide(Walk([mated[0], non_mated[1]])).person == "P3"


def test_step_of_another_enrolled_person_prevents_identification(cascade, simulate_walks):
    steps = [
        *(footprint for walk in simulate_walks(3, 2, day=1) for footprint in walk.footprints),
        *simulate_walks(4, 1)[0].footprints[:1],
    ]
    decision = cascade.decide(Walk(steps))
    assert (decision.person, decision.certain) == (None, False)


def test_probe_in_other_units_is_identified_or_reports_the_unit_mismatch(cascade):
    def to_raw_counts(trial, _):
        return replace(trial, pressure_kpa=trial.pressure_kpa * 40, calibrated=False)

    assert (
        sum(cascade.decide(simulate_stride(seed, to_raw_counts)).person == f"P{seed}" for seed in SEEDS) >= 6
    )
    assert cascade.decide(simulate_stride(100, to_raw_counts)).reason == "enrolled on a mat with other units"


def test_log_likelihood_ratio_separates_walkers_with_an_empty_gallery(people):
    cascade, (first, second, *_) = Cascade.fit({}), people["P0"]
    left, right = first.footprints
    assert cascade.compute_log_likelihood_ratio([left], second.footprints[0]) > 3
    assert cascade.compute_log_likelihood_ratio([left], people["P1"][0].footprints[0]) < -3
    assert cascade.compute_log_likelihood_ratio([left], right) > cascade.compute_log_likelihood_ratio(
        [left], people["P1"][0].footprints[1]
    )
    assert cascade.compute_log_likelihood_ratio([], left) == 0


def test_invalid_model_directory_raises_input_error(tmp_path):
    (tmp_path / "locator.onnx").write_text("not a network")
    for part in ("encoder", "scorer", "version"):
        with pytest.raises(InputError, match=r"^cannot load .*\.(onnx|npz): .*footfall train"):
            getattr(RecognitionModels(tmp_path), part)


def test_registration_changes_the_cfpi_but_not_the_features(people):
    registered = people["P0"][0].footprints[0]
    step, encoder = registered.step, DEFAULT_MODELS.encoder
    sample = extract_sample(encoder.locator, step)
    located_cfpi = CanonicalWarp(sample.pose, step.origin_mm, step.pitch_mm).resample_images(step.cfpi_kpa_s)
    assert np.array_equal(encoder.compute_features(sample), registered.features)
    assert np.corrcoef(located_cfpi.ravel(), registered.cfpi_kpa_s.ravel())[0, 1] > 0.8
    assert np.array_equal(register_step(step, sample.pose).upright(step.cfpi_kpa_s), registered.cfpi_kpa_s)


def test_square_contact_fails_the_shape_check():
    frames = np.hanning(52)[1:-1, None, None] * np.full((14, 14), 90)
    assert (
        encode_step(build_step(np.arange(50) / 100, frames, (8.469, 8.469))).problem
        == "not shaped like a foot"
    )
