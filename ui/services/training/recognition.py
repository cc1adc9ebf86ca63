"""Trains the recognition models on simulated feet and, optionally, on a site's steps. Requires torch."""

import itertools
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from footfall.drivers.errors import InputError
from footfall.drivers.frames import SIDES
from footfall.drivers.readers import Hints
from footfall.drivers.readers.stepup import find_trials
from footfall.hardware_sim.datasets import footstep_dataset
from footfall.hardware_sim.datasets.step_trial import StepTrial
from footfall.processing.onnx_network import OnnxNetwork
from footfall.processing.recognition import models
from footfall.processing.recognition.evaluation.split import is_test_subject
from footfall.processing.training.device import choose_device
from footfall.processing.training.progress import ProgressTracker, skip_progress
from footfall.processing.training.recognition import examples, networks, prior
from footfall.processing.training.recognition.held_out import HeldOutCase, HeldOutRates, evaluate_test_split
from footfall.ui.services import stepup
from footfall.ui.services.batch import BatchRunner
from footfall.ui.services.person_directories import collect_distinct_walks, find_walks_by_person
from footfall.ui.services.training.calibration import (
    MIN_STEPS_PER_FOOT,
    MIN_SUBJECT_COUNT,
    SubjectSteps,
    build_image_cohort,
    make_measured_trial,
    train_calibration,
)
from footfall.ui.services.training.dynamics import read_force_data, render_cohorts, train_dynamics

LOCATOR_STEPS, LOCATOR_BATCHES = 40_000, 5000
EMBEDDER_FEET, EMBEDDER_STEPS, EMBEDDER_BATCHES = 7000, 8, 2500
BASIS_FEET, PRIOR_FEET, MIN_FOOT_COUNT = 3000, 3000, 20
SITE_FOOT_FRACTION, MAX_REPEAT_COUNT = 0.3, 20
"""A site's feet are repeated, with new augmentations, up to this fraction of the simulated feet."""


def train_recognition(
    output_directory: Path,
    hints: Hints,
    batch: BatchRunner,
    *,
    from_scratch: bool,
    encoder_data_directory: Path | None,
    calibration_data_directory: Path | None,
    force_data_directory: Path | None,
    seed: int,
    size: float,
    device: str | None,
    progress: ProgressTracker = skip_progress,
) -> dict[HeldOutCase, HeldOutRates]:
    """Write a complete set of models to `output_directory`. Those not trained are copies of the shipped ones.

    `from_scratch` trains the locator, the embedder and the prior. `encoder_data_directory` trains the last
    two, with the site's steps added. `force_data_directory` trains the prior of the dynamics, and joins the
    calibration. Returns the rates on the test split, which are empty without `calibration_data_directory`.
    """
    torch_device = choose_device(device)
    site_subjects, calibration_subjects = [], {}
    force_data = read_force_data(force_data_directory) if force_data_directory else []
    if encoder_data_directory:
        subjects = read_subjects(
            encoder_data_directory, hints, batch, min_steps_per_foot=2, min_subject_count=2
        )
        site_subjects = [feet for name, feet in subjects.items() if not is_test_subject(name)]
    if calibration_data_directory:
        calibration_subjects = read_subjects(
            calibration_data_directory,
            hints,
            batch,
            min_steps_per_foot=MIN_STEPS_PER_FOOT,
            min_subject_count=MIN_SUBJECT_COUNT,
            barefoot_only=True,
        )
    for path in models.SHIPPED_MODEL_DIRECTORY.iterdir():
        shutil.copyfile(path, output_directory / path.name)
    if from_scratch:
        train_locator(output_directory, seed=seed, size=size, device=torch_device, progress=progress)
    if from_scratch or site_subjects:
        train_embedder(
            output_directory, site_subjects, seed=seed, size=size, device=torch_device, progress=progress
        )
        train_prior(output_directory, site_subjects, seed=seed, size=size, progress=progress)
    cohorts = []
    if force_data:
        rendered = render_cohorts(output_directory, force_data, seed=seed, progress=progress)
        cohorts += train_dynamics(output_directory, rendered)
    if not calibration_subjects:
        return {}
    cohorts.insert(
        0, build_image_cohort(output_directory, calibration_subjects, seed=seed, progress=progress)
    )
    train_calibration(output_directory, cohorts, seed=seed, progress=progress)
    return evaluate_test_split(models.RecognitionModels(output_directory), cohorts, seed, progress)


def read_subjects(
    directory: Path,
    hints: Hints,
    batch: BatchRunner,
    *,
    min_steps_per_foot: int,
    min_subject_count: int,
    barefoot_only: bool = False,
) -> dict[str, SubjectSteps]:
    """Read, by ID, the subjects who have at least `min_steps_per_foot` complete steps of each foot.

    `barefoot_only` applies to StepUP-P150, whose footwear is known.
    """
    if trials := find_trials(directory):
        subjects = stepup.read_training_subjects(trials, batch, barefoot_only=barefoot_only)
    else:
        subjects = dict(_read_person_directories(directory, hints, batch))
    subjects = {name: feet for name, feet in subjects.items() if min(map(len, feet)) >= min_steps_per_foot}
    if len(subjects) < min_subject_count:
        raise InputError(
            f"{len(subjects)} people in {directory} have {min_steps_per_foot} complete steps of each foot; "
            f"at least {min_subject_count} are required. Give more walks."
        )
    return subjects


def _read_person_directories(
    directory: Path, hints: Hints, batch: BatchRunner
) -> Iterator[tuple[str, SubjectSteps]]:
    files_by_person = find_walks_by_person(directory)
    all_files = [file for files in files_by_person.values() for file in files]
    walks = collect_distinct_walks(all_files, hints, batch)
    for name, files in files_by_person.items():
        footprints = [footprint for file in files if file in walks for footprint in walks[file].footprints]
        steps = [footprint.step for footprint in footprints if footprint.is_complete]
        yield name, [[step for step in steps if step.side == side] for side in SIDES]


def train_locator(
    output_directory: Path,
    *,
    seed: int,
    size: float,
    device: torch.device,
    progress: ProgressTracker = skip_progress,
) -> None:
    rng = np.random.default_rng(seed)
    foot_count = round(size * LOCATOR_STEPS)
    feet = footstep_dataset.generate_trials(foot_count, seed + 1, step_count=1)
    labelled_steps = footstep_dataset.generate_pose_examples(
        progress(feet, "Simulating steps", foot_count), rng
    )
    stacks, targets = examples.build_locator_examples(labelled_steps, rng)
    torch.manual_seed(seed)
    model = networks.fit_locator(stacks, targets, round(size * LOCATOR_BATCHES), device, progress)
    (output_directory / models.LOCATOR_FILE).write_bytes(model)


def train_embedder(
    output_directory: Path,
    site_subjects: Sequence[SubjectSteps],
    *,
    seed: int,
    size: float,
    device: torch.device,
    progress: ProgressTracker = skip_progress,
) -> None:
    rng = np.random.default_rng(seed + 1)
    foot_count = round(size * EMBEDDER_FEET)
    feet = itertools.chain(
        footstep_dataset.generate_trials(foot_count, seed + 3, step_count=EMBEDDER_STEPS),
        _sample_site_trials(site_subjects, foot_count, rng, step_count=EMBEDDER_STEPS),
    )
    steps_by_foot = (
        footstep_dataset.augment_trials(foot, rng) for foot in progress(feet, "Simulating feet", foot_count)
    )
    locator = OnnxNetwork((output_directory / models.LOCATOR_FILE).read_bytes())
    stacks_by_foot = examples.build_embedder_examples(locator, steps_by_foot)
    torch.manual_seed(seed)
    model = networks.fit_embedder(stacks_by_foot, round(size * EMBEDDER_BATCHES), device, progress)
    (output_directory / models.EMBEDDER_FILE).write_bytes(model)


def train_prior(
    output_directory: Path,
    site_subjects: Sequence[SubjectSteps],
    *,
    seed: int,
    size: float,
    progress: ProgressTracker = skip_progress,
) -> None:
    """Write the PCA basis and the prior."""
    rng = np.random.default_rng(seed + 2)
    locator = OnnxNetwork((output_directory / models.LOCATOR_FILE).read_bytes())

    foot_count = max(round(size * BASIS_FEET), prior.BASIS_SIZE)
    feet = itertools.chain(
        footstep_dataset.generate_trials(foot_count, seed + 5, step_count=2),
        _sample_site_trials(site_subjects, foot_count, rng, step_count=2),
    )
    steps = (
        step
        for foot in progress(feet, "Learning the basis", foot_count)
        for step in footstep_dataset.augment_trials_except_first(foot, rng)
    )
    arrays = prior.fit_basis(examples.extract_samples(locator, steps))
    np.savez(output_directory / models.BASIS_FILE, allow_pickle=False, **arrays)

    foot_count = max(round(size * PRIOR_FEET), MIN_FOOT_COUNT)
    feet = itertools.chain(
        footstep_dataset.generate_trials(foot_count, seed + 4, step_count=3, contralateral_count=1),
        _sample_site_trials(site_subjects, foot_count, rng, step_count=3, contralateral_count=1),
    )
    covariate_examples = (
        footstep_dataset.build_covariate_examples(foot, rng)
        for foot in progress(feet, "Learning the changes", foot_count)
    )
    arrays = prior.fit_prior(models.RecognitionModels(output_directory).encoder, covariate_examples)
    np.savez(output_directory / models.PRIOR_FILE, allow_pickle=False, **arrays)


def _sample_site_trials(
    subjects: Sequence[SubjectSteps],
    simulated_count: int,
    rng: np.random.Generator,
    *,
    step_count: int,
    contralateral_count: int = 0,
) -> Iterator[list[StepTrial]]:
    """Yield trials of each real foot, in the layout of `footstep_dataset.generate_trials`."""
    feet = [pair for left, right in subjects for pair in ((left, right), (right, left))]
    repeat_count = int(np.clip(SITE_FOOT_FRACTION * simulated_count / max(len(feet), 1), 1, MAX_REPEAT_COUNT))
    for foot, contralateral_foot in feet * repeat_count:
        steps = [foot[index] for index in np.resize(rng.permutation(len(foot)), step_count)]
        steps += [contralateral_foot[rng.integers(len(contralateral_foot))]] * contralateral_count
        yield [make_measured_trial(step, rng) for step in steps]
