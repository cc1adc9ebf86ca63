"""Simulated and augmented footsteps for training and calibrating recognition."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from footfall.drivers.frames import SIDES, ZEBRIS_PITCH_MM, Side
from footfall.hardware_sim.datasets import augmentations
from footfall.hardware_sim.datasets.augmentations import Augmentation
from footfall.hardware_sim.datasets.step_trial import StepTrial
from footfall.hardware_sim.feet import footstep
from footfall.hardware_sim.models.dynamics import PHASES
from footfall.hardware_sim.models.gait_perturbation import GaitPerturbation
from footfall.hardware_sim.people import SyntheticPerson, person
from footfall.processing.foot_pose.locator import PoseEstimate
from footfall.processing.foot_pose.pose import FootPose, PoseSource
from footfall.processing.recognition.covariates import (
    PARTIAL_STANCE_FRACTIONS,
    Covariate,
    CovariateExamples,
)
from footfall.processing.steps.step import Step
from footfall.processing.steps.step_builder import build_step
from footfall.processing.training.recognition.protocol import FILM_CONDITIONS, UNIFORM_SHOE_CONDITIONS

KPA_PER_COUNT = 5
RATES_HZ = (30, 50, 50, 100)
STOPPING_PROBABILITY, PHASE_ADVANCE_SD = 0.5, 0.02
PARTIAL_STANCE_SPAN = 0.14
"""The approximate spacing of `PARTIAL_STANCE_FRACTIONS`."""


def simulate_measured_step(
    walker: SyntheticPerson, side: Side, rng: np.random.Generator, pitch_mm: float = ZEBRIS_PITCH_MM
) -> Step:
    """Simulate one step with a random heading, quantised to sensor counts."""
    frames = footstep(walker, side, rng, pitch_mm=pitch_mm, heading_rad=rng.uniform(0, math.tau))
    pressure_kpa = np.round(frames.pressure_kpa / KPA_PER_COUNT) * KPA_PER_COUNT
    return replace(build_step(frames.time_s, pressure_kpa, frames.pitch_mm), side=side)


def generate_trials(
    count: int, seed: int, *, step_count: int, contralateral_count: int = 0
) -> Iterator[list[StepTrial]]:
    """Yield barefoot trials for each of `count` people: those of one foot, then the contralateral ones."""
    rng = np.random.default_rng(seed)
    for index in range(count):
        walker = person(int(rng.integers(2**31, 2**40)))
        rate_hz = float(rng.choice(RATES_HZ))
        sides = [SIDES[index % 2]] * step_count + [SIDES[1 - index % 2]] * contralateral_count
        yield [StepTrial.from_person(walker, side, rng, rate_hz=rate_hz) for side in sides]


def generate_pose_examples(
    feet: Iterable[Sequence[StepTrial]], rng: np.random.Generator
) -> Iterator[tuple[Step, PoseEstimate]]:
    """Yield complete and partial steps with their ground-truth pose. Each of `feet` holds one trial."""
    for (trial,) in feet:
        augmented = augmentations.sample_any_augmentation(rng, severity=2)(trial, rng)
        centre_mm = augmented.centre_mm.real, augmented.centre_mm.imag
        pose = FootPose(centre_mm, augmented.heading_rad, augmented.side, PoseSource.LOCATOR)
        yield augmented.to_step(), PoseEstimate(pose, augmented.progress, augmented.visible_fraction)


def augment_trials(trials: Sequence[StepTrial], rng: np.random.Generator) -> list[Step]:
    """Apply an independently sampled augmentation to each trial."""
    return [augmentations.sample_any_augmentation(rng)(trial, rng).to_step() for trial in trials]


def augment_trials_except_first(trials: Sequence[StepTrial], rng: np.random.Generator) -> list[Step]:
    """Return the first trial unchanged, and the others augmented."""
    return [trials[0].to_step(), *augment_trials(trials[1:], rng)]


def build_covariate_examples(trials: Sequence[StepTrial], rng: np.random.Generator) -> CovariateExamples:
    """Build (covariate, step without it, step with it) examples for every covariate.

    `trials` holds three steps of one foot, followed by one of the contralateral foot.
    """
    base_augmentation = (
        augmentations.sample_footwear_and_mat(rng) if rng.random() < 2 / 3 else augmentations.apply_identity
    )
    base_trials = [base_augmentation(trial, rng) for trial in trials]
    first, second, third, contralateral = (trial.to_step() for trial in base_trials)

    def make_step(augmentation: Augmentation, trial: StepTrial = trials[0]) -> Step:
        return augmentation(trial, rng).to_step()

    bare = make_step(augmentations.apply_identity)
    shod = make_step(augmentations.sample_shoes(rng))
    differently_shod = make_step(augmentations.sample_shoes(rng))
    soft_sole = make_step(
        augmentations.sample_soft_footwear(rng)
        if rng.random() < 0.8
        else augmentations.sample_coarse_plate(rng)
    )
    uncalibrated = (
        make_step(augmentations.sample_film_mat(rng))
        if rng.random() < 0.7
        else replace(bare, calibrated=False)
    )
    speed_changed = make_step(
        augmentations.compose_augmentations(augmentations.sample_speed_change(rng), base_augmentation)
    )
    fast, slow = sorted((first, speed_changed), key=lambda step: step.end_s - step.start_s)
    lateral_rad = rng.choice([-1, 1]) * math.pi / 2
    strained = make_step(
        augmentations.compose_augmentations(
            augmentations.sample_load_or_antalgic_gait(rng), base_augmentation
        )
    )
    pairs = [
        (Covariate.SLOWER, fast, slow),
        (Covariate.FASTER, slow, fast),
        (Covariate.STRAIN, first, strained),
        (Covariate.SOFTER_SOLE, bare, soft_sole),
        (Covariate.SHOES, bare, shod),
        (Covariate.SHOES, shod, differently_shod),
        (Covariate.BAREFOOT, soft_sole, bare),
        (Covariate.BAREFOOT, differently_shod, bare),
        (Covariate.OTHER_UNITS, bare, uncalibrated),
        (Covariate.OTHER_UNITS, uncalibrated, bare),
        (Covariate.CONTRALATERAL_FOOT, first, contralateral),
        (Covariate.CONTRALATERAL_FOOT, contralateral, second),
        (Covariate.TOES_TRUNCATED, second, make_step(augmentations.make_edge_crop(0, 0.3), base_trials[1])),
        (
            Covariate.HEEL_TRUNCATED,
            second,
            make_step(augmentations.make_edge_crop(math.pi, 0.3), base_trials[1]),
        ),
        (
            Covariate.SIDE_TRUNCATED,
            second,
            make_step(augmentations.make_edge_crop(lateral_rad, 0.14), base_trials[1]),
        ),
    ]
    for part, progress in PARTIAL_STANCE_FRACTIONS.items():
        make_truncation = (
            augmentations.make_stopping_stance
            if rng.random() < STOPPING_PROBABILITY * (progress <= 0.5)
            else augmentations.make_partial_stance
        )
        # Add a phase error, because stance progress is estimated less accurately for real feet.
        phase_shifted = base_trials[2].apply_perturbation(
            GaitPerturbation(phase_advance=rng.normal(0, PHASE_ADVANCE_SD) * np.sin(np.pi * PHASES))
        )
        pairs.append(
            (
                Covariate(part),
                third,
                make_step(make_truncation(progress, progress + PARTIAL_STANCE_SPAN), phase_shifted),
            )
        )
    return CovariateExamples([first, second, third], pairs, build_sole_examples(trials[1], rng))


def build_sole_examples(trial: StepTrial, rng: np.random.Generator) -> tuple[Step, Step, Step]:
    """Return `trial` barefoot, in a cushioned sole and in a rigid sole, under one other condition."""
    condition = augmentations.compose_augmentations(
        augmentations.sample_mat(rng), augmentations.sample_truncation(rng)
    )
    bare, cushioned, rigid = (
        condition(footwear(trial, rng), rng).to_step()
        for footwear in (
            augmentations.apply_identity,
            augmentations.sample_shoes(rng),
            augmentations.sample_rigid_shoes(rng),
        )
    )
    return bare, cushioned, rigid


def sample_calibration_conditions(site_seed: int, rng: np.random.Generator) -> dict[str, Augmentation]:
    """Sample one person's calibration conditions. People with equal `site_seed` share mats and uniforms."""
    site_rng = np.random.default_rng(site_seed)
    personal_shoes = augmentations.sample_shoes(rng)

    def resample_per_step(sampler: augmentations.AugmentationSampler) -> Augmentation:
        return lambda trial, step_rng: sampler(step_rng)(trial, step_rng)

    edge_crop = resample_per_step(lambda step_rng: augmentations.sample_edge_crop(step_rng, 1))
    return {
        "bare": augmentations.apply_identity,
        "own shoes": personal_shoes,
        "second shoes": augmentations.sample_shoes(rng),
        **{name: augmentations.sample_shoes(site_rng) for name in UNIFORM_SHOE_CONDITIONS},
        **{name: augmentations.sample_film_mat(site_rng) for name in FILM_CONDITIONS},
        "uniform rigid soles": augmentations.sample_rigid_shoes(site_rng),
        "shoes on film": augmentations.compose_augmentations(
            personal_shoes, augmentations.sample_film_mat(site_rng)
        ),
        "another pace": resample_per_step(augmentations.sample_speed_change),
        "a load or a sore foot": resample_per_step(augmentations.sample_load_or_antalgic_gait),
        "socks or slippers": resample_per_step(augmentations.sample_soft_footwear),
        "new shoes": resample_per_step(augmentations.sample_shoes),
        "cut by the edge": edge_crop,
        "not yet lifted": augmentations.make_partial_stance(0.35, 0.95),
        "stopping": augmentations.make_stopping_stance(0.35, 0.55),
        "shod, not yet lifted": augmentations.compose_augmentations(
            personal_shoes, augmentations.make_partial_stance(0.35, 0.95)
        ),
    }
