"""Data augmentation for recognition training: mats, footwear, gait changes and partial steps.

A `sample_*` function draws one condition, such as a shoe model, and returns an `Augmentation` that applies it
to any number of steps.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from footfall.drivers.frames import ZEBRIS_PITCH_MM
from footfall.hardware_sim.datasets.step_trial import StepTrial
from footfall.hardware_sim.film import FULL_SCALE, film
from footfall.hardware_sim.models.footwear import SHOE_KINDS, sample_footwear
from footfall.hardware_sim.models.gait_perturbation import sample_perturbation
from footfall.hardware_sim.models.rigid_sole import sample_rigid_sole

Augmentation = Callable[[StepTrial, np.random.Generator], StepTrial]
"""Transforms a trial. The generator supplies the step-to-step variation within one condition."""
AugmentationSampler = Callable[[np.random.Generator], Augmentation]

SHOE_PROBABILITIES = (0.15, 0.45, 0.17, 0.18, 0.05)
TYPICAL_KPA = 120.0
FILM_SHAPE = (96, 96)


def apply_identity(trial: StepTrial, rng: np.random.Generator) -> StepTrial:
    return trial


def compose_augmentations(*augmentations: Augmentation) -> Augmentation:
    def augment_trial(trial: StepTrial, rng: np.random.Generator) -> StepTrial:
        for augmentation in augmentations:
            trial = augmentation(trial, rng)
        return trial

    return augment_trial


def sample_speed_change(rng: np.random.Generator) -> Augmentation:
    relative_speed = float(
        np.clip(rng.choice([-1, 1]) * rng.uniform(0.3, 1.4) + rng.normal(0, 0.25), -2.5, 1.8)
    )
    perturbation = sample_perturbation(rng, relative_speed=relative_speed)
    return lambda trial, _: trial.apply_perturbation(perturbation)


def sample_load_or_antalgic_gait(rng: np.random.Generator) -> Augmentation:
    load_fraction, antalgic = (
        (rng.uniform(-0.03, 0.2), 0.0) if rng.random() < 0.6 else (0.0, rng.uniform(0.3, 1))
    )
    perturbation = sample_perturbation(
        rng, relative_speed=rng.normal(0, 0.3), load_fraction=load_fraction, antalgic=antalgic
    )
    return lambda trial, _: trial.apply_perturbation(perturbation)


def sample_soft_footwear(rng: np.random.Generator) -> Augmentation:
    return _sample_footwear_augmentation("socks" if rng.random() < 0.25 else "slippers", rng)


def sample_shoes(rng: np.random.Generator) -> Augmentation:
    return _sample_footwear_augmentation(str(rng.choice(SHOE_KINDS, p=SHOE_PROBABILITIES)), rng)


def sample_rigid_shoes(rng: np.random.Generator) -> Augmentation:
    sole = sample_rigid_sole(rng)
    return lambda trial, _: trial.apply_rigid_sole(sole)


def sample_coarse_plate(rng: np.random.Generator) -> Augmentation:
    """Sample a plate with a coarser pitch, up to 15 mm."""
    pitch_mm = rng.uniform(ZEBRIS_PITCH_MM, 15)
    return lambda trial, step_rng: trial.resample_grid(pitch_mm, step_rng)


def sample_film_mat(rng: np.random.Generator) -> Augmentation:
    """Sample a film mat. Its counts are rescaled to approximate kPa."""
    mat = film(FILM_SHAPE, rng)
    pitch_mm = rng.uniform(9, 18)
    if rng.random() < 0.5:  # The segmenter interpolates the dead lines that it has detected.
        mat = replace(mat, gains=np.where(mat.gains > 0, mat.gains, np.float32(1)))
    gain = np.float32((mat.half_scale_kpa + TYPICAL_KPA) / FULL_SCALE)

    def augment_trial(trial: StepTrial, step_rng: np.random.Generator) -> StepTrial:
        trial = trial.resample_grid(pitch_mm, step_rng).apply_film(mat, step_rng)
        return replace(trial, pressure_kpa=trial.pressure_kpa * gain)

    return augment_trial


def make_edge_crop(direction_rad: float, max_fraction: float) -> Augmentation:
    """Crop up to `max_fraction` of the foot length, from the side that `direction_rad` gives."""
    return lambda trial, step_rng: trial.crop_at_edge(
        direction_rad + step_rng.normal(0, 0.2), step_rng.uniform(0.25, 1) * max_fraction * trial.length_mm
    )


def sample_edge_crop(rng: np.random.Generator, severity: float) -> Augmentation:
    edge = rng.integers(4)
    return make_edge_crop(edge * math.pi / 2, severity * (0.13 if edge % 2 else 0.28))


def make_partial_stance(min_progress: float, max_progress: float) -> Augmentation:
    return lambda trial, step_rng: trial.truncate_stance(step_rng.uniform(min_progress, max_progress))


def make_stopping_stance(min_progress: float, max_progress: float) -> Augmentation:
    """Simulate a walker who decelerates and comes to stand on this foot."""

    def augment_trial(trial: StepTrial, step_rng: np.random.Generator) -> StepTrial:
        perturbation = sample_perturbation(step_rng, relative_speed=-step_rng.uniform(0, 0.6))
        slowed = trial.apply_perturbation(perturbation).truncate_stance(
            step_rng.uniform(min_progress, max_progress)
        )
        return slowed.append_standing(step_rng.uniform(0, 0.16), step_rng.uniform(0.5, 1))

    return augment_trial


def sample_footwear_and_mat(rng: np.random.Generator) -> Augmentation:
    """Sample any footwear or none, and any mat."""
    footwear_augmentation = _choose_augmentation(
        rng, (0.11, sample_soft_footwear), (0.32, sample_shoes), (0.05, sample_rigid_shoes)
    )
    return compose_augmentations(footwear_augmentation, sample_mat(rng))


def sample_mat(rng: np.random.Generator) -> Augmentation:
    return _choose_augmentation(rng, (0.07, sample_coarse_plate), (0.15, sample_film_mat))


def sample_truncation(rng: np.random.Generator, severity: float = 1.0) -> Augmentation:
    """Sample a complete step or, occasionally, a partial one. `severity` scales their rate and loss."""
    edge_crop = sample_edge_crop(rng, severity)
    partial_stance = make_partial_stance(0.33 / severity, 1)
    return _choose_augmentation(
        rng, (0.12 * severity, lambda _: edge_crop), (0.12 * severity, lambda _: partial_stance)
    )


def sample_complete_step_augmentation(rng: np.random.Generator) -> Augmentation:
    return compose_augmentations(
        _choose_augmentation(rng, (0.3, sample_speed_change), (0.08, sample_load_or_antalgic_gait)),
        sample_footwear_and_mat(rng),
    )


def sample_any_augmentation(rng: np.random.Generator, *, severity: float = 1.0) -> Augmentation:
    """Sample any condition, occasionally a partial step. See `sample_truncation` for `severity`."""
    return compose_augmentations(sample_complete_step_augmentation(rng), sample_truncation(rng, severity))


def _sample_footwear_augmentation(kind: str, rng: np.random.Generator) -> Augmentation:
    footwear = sample_footwear(kind, rng)
    perturbation = sample_perturbation(
        rng,
        relative_speed=rng.normal(0, 0.1 + footwear.mass_kg / 6),
        load_fraction=footwear.mass_kg / 75,
        shod=kind in SHOE_KINDS,
    )
    return lambda trial, step_rng: trial.apply_perturbation(perturbation).apply_footwear(footwear, step_rng)


def _choose_augmentation(
    rng: np.random.Generator, *choices: tuple[float, AugmentationSampler]
) -> Augmentation:
    """Pick one of the (probability, sampler) `choices`. The remaining probability gives the identity."""
    index = int(np.searchsorted(np.cumsum([probability for probability, _ in choices]), rng.random()))
    if index == len(choices):
        return apply_identity
    _, sampler = choices[index]
    return sampler(rng)
