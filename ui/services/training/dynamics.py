"""Renders measured force curves under rigid soles, and fits the prior of the dynamics on them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from footfall.drivers.errors import InputError
from footfall.drivers.frames import ZEBRIS_PITCH_MM, Array
from footfall.hardware_sim.datasets import force_curves
from footfall.hardware_sim.datasets.force_curves import ForceTrial
from footfall.hardware_sim.models.rigid_sole import sample_rigid_sole
from footfall.processing.recognition import models
from footfall.processing.recognition.encoding.dynamics import build_strides
from footfall.processing.recognition.evaluation.split import is_test_subject
from footfall.processing.training.progress import ProgressTracker, skip_progress
from footfall.processing.training.recognition import protocol
from footfall.processing.training.recognition.dynamics_prior import Recording, fit_dynamics_prior
from footfall.processing.training.recognition.protocol import Cohort, ConditionStrides, Stride, Subject
from footfall.ui.services.training.calibration import ENROLLED_STEPS_PER_FOOT, encode_stride

COHORT_RATES_HZ = (60, 100, 100)
"""Each data set is divided into one cohort for each of these mats. A cohort shares a model of sole."""
MAX_FIRST_STRIDES, MAX_LATER_STRIDES = 9, 5
"""Strides rendered from a subject's first recording, and from each of the others."""
UNLIFTED_PROGRESS_RANGE = (0.4, 0.95)


class RenderedSubject(NamedTuple):
    is_test: bool
    recordings: dict[Recording, list[Stride]]
    unlifted_strides: list[Stride]
    """Strides of the first recording whose steps end before toe-off."""


def read_force_data(directory: Path) -> list[list[ForceTrial]]:
    """Return the trials of each data set in `directory`."""
    if not (paths := sorted(directory.glob("*.npz"))):
        raise InputError(f"{directory} has no .npz files. Give --forces a directory of force curves.")
    return [force_curves.read_force_trials(path) for path in paths]


def render_cohorts(
    model_directory: Path,
    data_sets: Sequence[Sequence[ForceTrial]],
    *,
    seed: int,
    progress: ProgressTracker = skip_progress,
) -> list[list[RenderedSubject]]:
    encoder, rng = models.RecognitionModels(model_directory).encoder, np.random.default_rng(seed)
    groups = []
    for trials in data_sets:
        trials_by_subject = defaultdict(list)
        for trial in trials:
            trials_by_subject[int(trial.subject)].append(trial)
        subjects = list(trials_by_subject.values())
        groups += [
            (subjects[index :: len(COHORT_RATES_HZ)], rate) for index, rate in enumerate(COHORT_RATES_HZ)
        ]
    cohorts: list[list[RenderedSubject]] = []
    for subjects, rate_hz in progress(groups, "Rendering force curves"):
        sole = sample_rigid_sole(rng)
        cohorts.append([])
        for trials in subjects:
            traits = force_curves.sample_traits(trials[0].height_m, rng)
            subject = RenderedSubject(is_test_subject(int(trials[0].subject)), {}, [])
            for trial in sorted(trials, key=lambda trial: trial.session):
                key = Recording(int(trial.session), bool(trial.shod), str(trial.speed))
                strides = subject.recordings.setdefault(key, [])
                if len(strides) < (MAX_FIRST_STRIDES if len(subject.recordings) == 1 else MAX_LATER_STRIDES):
                    steps = force_curves.render_stride(
                        trial, traits, sole, rng, pitch_mm=ZEBRIS_PITCH_MM, rate_hz=rate_hz
                    )
                    strides.append(encode_stride(steps, encoder))
                    if trial.shod and len(strides) > ENROLLED_STEPS_PER_FOOT:
                        unlifted = (
                            force_curves.truncate_step(step, rng.uniform(*UNLIFTED_PROGRESS_RANGE))
                            for step in steps
                        )
                        subject.unlifted_strides.append(encode_stride(unlifted, encoder))
            cohorts[-1].append(subject)
    return cohorts


def train_dynamics(output_directory: Path, cohorts: Sequence[Sequence[RenderedSubject]]) -> list[Cohort]:
    """Write the prior, and return `cohorts` for the calibration, each with a prior fitted on the others."""
    vectors = [
        [_to_vectors(subject.recordings) for subject in cohort if not subject.is_test] for cohort in cohorts
    ]

    def fit_without(excluded_index: int | None) -> dict[str, Array]:
        return fit_dynamics_prior(
            subject for index, cohort in enumerate(vectors) if index != excluded_index for subject in cohort
        )

    np.savez(output_directory / models.DYNAMICS_FILE, allow_pickle=False, **fit_without(None))
    prior = models.load_prior(output_directory)
    return [
        Cohort(
            [_to_conditions(subject) for subject in cohort if not subject.is_test],
            [_to_conditions(subject) for subject in cohort if subject.is_test],
            protocol.FORCE_CONDITIONS,
            replace(prior, dynamics=models.build_dynamics_prior(fit_without(index))),
        )
        for index, cohort in enumerate(cohorts)
    ]


def _to_vectors(recordings: Mapping[Recording, Sequence[Stride]]) -> dict[Recording, Array]:
    """Return the whole stride vectors of each recording that has at least two."""
    vectors = {
        key: [row for stride in strides for row in build_strides([stride]) if np.isfinite(row).all()]
        for key, strides in recordings.items()
    }
    return {key: np.array(rows) for key, rows in vectors.items() if len(rows) > 1}


def _to_conditions(subject: RenderedSubject) -> Subject:
    """Name the first recording of each kind. A later barefoot one at the preferred speed is a new session."""
    conditions = {protocol.RIGID_UNLIFTED: ConditionStrides([], subject.unlifted_strides)}
    for key, strides in subject.recordings.items():
        if key.speed != "P":
            if key.shod:
                name = protocol.RIGID_SLOW if key.speed == "S" else protocol.RIGID_FAST
                conditions.setdefault(name, ConditionStrides([], strides))
        elif not key.shod and protocol.RIGID_BARE in conditions:
            conditions.setdefault(protocol.RIGID_LATER, ConditionStrides([], strides))
        else:
            split = ConditionStrides(strides[:ENROLLED_STEPS_PER_FOOT], strides[ENROLLED_STEPS_PER_FOOT:])
            conditions.setdefault(protocol.RIGID_SHOD if key.shod else protocol.RIGID_BARE, split)
    return conditions
