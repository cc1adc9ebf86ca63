"""Builds the calibration's data set from real steps under simulated conditions, and writes the result."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from footfall.drivers.frames import ZEBRIS_PITCH_MM
from footfall.hardware_sim.datasets import footstep_dataset
from footfall.hardware_sim.datasets.augmentations import Augmentation
from footfall.hardware_sim.datasets.step_trial import StepTrial
from footfall.processing.recognition.encoding.encoder import StepEncoder
from footfall.processing.recognition.evaluation.split import is_test_subject
from footfall.processing.recognition.models import (
    CALIBRATION_FILE,
    DEFAULT_MODELS,
    RecognitionModels,
    load_prior,
)
from footfall.processing.steps.step import Step
from footfall.processing.training.progress import ProgressTracker, skip_progress
from footfall.processing.training.recognition.calibration_fitting import fit_calibration
from footfall.processing.training.recognition.protocol import (
    IMAGE_CONDITIONS,
    Cohort,
    ConditionStrides,
    Stride,
    Subject,
)

SubjectSteps = list[list[Step]]
"""Two lists: complete steps of the left foot and of the right foot."""

ENROLLED_STEPS_PER_FOOT, MAX_STEPS_PER_FOOT, MIN_STEPS_PER_FOOT = 5, 10, 7
"""The first steps of each foot are enrolled, and the rest are probes."""
MIN_SUBJECT_COUNT, MAX_SUBJECT_COUNT = 20, 150


def build_image_cohort(
    model_directory: Path,
    subjects: Mapping[str, SubjectSteps],
    *,
    seed: int,
    progress: ProgressTracker = skip_progress,
) -> Cohort:
    """Encode `subjects`, by ID, under every condition with the models in `model_directory`."""
    encoder, rng = RecognitionModels(model_directory).encoder, np.random.default_rng(seed)
    development: list[Subject] = []
    test: list[Subject] = []
    for name in progress(list(subjects)[:MAX_SUBJECT_COUNT], "Changing steps"):
        (test if is_test_subject(name) else development).append(
            simulate_conditions(subjects[name], encoder, seed, rng)
        )
    return Cohort(development, test, IMAGE_CONDITIONS, load_prior(model_directory))


def train_calibration(
    output_directory: Path, cohorts: Sequence[Cohort], *, seed: int, progress: ProgressTracker = skip_progress
) -> None:
    calibration = fit_calibration(cohorts, seed, DEFAULT_MODELS.scorer.calibration.dynamics, progress)
    encoded = msgspec.json.format(msgspec.json.encode(calibration))
    (output_directory / CALIBRATION_FILE).write_bytes(encoded + b"\n")


def simulate_conditions(
    feet: SubjectSteps, encoder: StepEncoder, site_seed: int, rng: np.random.Generator
) -> Subject:
    """Encode one subject's steps under each condition. Subjects of one `site_seed` share shoes and mats."""
    pairs = list(zip(*feet, strict=False))[:MAX_STEPS_PER_FOOT]
    strides = [[make_measured_trial(step, rng) for step in pair] for pair in pairs]
    enrolled_conditions = {name for condition in IMAGE_CONDITIONS for name in condition.enrolment}
    probed_conditions = {condition.probe for condition in IMAGE_CONDITIONS} | enrolled_conditions

    def encode_strides(augmentation: Augmentation, selection: slice) -> list[Stride]:
        return [
            encode_stride((augmentation(trial, rng).to_step() for trial in stride), encoder)
            for stride in strides[selection]
        ]

    return {
        name: ConditionStrides(
            encode_strides(augmentation, slice(ENROLLED_STEPS_PER_FOOT * (name in enrolled_conditions))),
            encode_strides(augmentation, slice(ENROLLED_STEPS_PER_FOOT, None)),
        )
        for name, augmentation in footstep_dataset.sample_calibration_conditions(site_seed, rng).items()
        if name in probed_conditions
    }


def encode_stride(steps: Iterable[Step], encoder: StepEncoder) -> Stride:
    """Return the usable `steps`, without their images."""
    return [
        replace(encoded, step=encoded.step.drop_frames(), cfpi_kpa_s=None)
        for encoded in map(encoder.encode_step, steps)
        if not encoded.problem
    ]


def make_measured_trial(step: Step, rng: np.random.Generator) -> StepTrial:
    """Convert a real step for augmentation, on a square grid no finer than a zebris plate's."""
    return StepTrial.from_step(step).resample_grid(max(ZEBRIS_PITCH_MM, *step.pitch_mm), rng)
