"""StepUP-P150 for `footfall train` and `footfall evaluate recognition`, in bounded memory.

Training never reads the subjects of the test split.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatch

import numpy as np

from footfall.drivers.frames import SIDES, ZEBRIS_PITCH_MM
from footfall.drivers.readers import stepup
from footfall.drivers.readers.stepup import BAREFOOT, FOOTWEAR, PITCH_MM, PREFERRED_SPEED, RATE_HZ, Trial
from footfall.drivers.readers.walk_discovery import WalkFiles
from footfall.processing.recognition.models import RecognitionModels
from footfall.processing.recognition.types import Walk
from footfall.processing.steps.step import Step
from footfall.processing.steps.step_builder import build_step
from footfall.ui.services.batch import BatchRunner
lazy from footfall.hardware_sim.datasets.step_trial import StepTrial

EVALUATION_PASS_COUNT = 2
"""The passes that are read from each trial."""
TRAINING_PASS_COUNT = 8
"""The passes that are read from each subject, divided among their trials."""

type WalksByPerson = dict[str, list[Walk]]


def load_splits(
    trials: Sequence[Trial],
    models: RecognitionModels,
    batch: BatchRunner,
    *,
    enrolment_glob: str | None,
    test_glob: str | None,
) -> Iterator[tuple[str | None, WalksByPerson, WalksByPerson]]:
    """Yield (held-out footwear, enrolment walks, test walks). A walk is one pass.

    Each kind of footwear is tested in turn, at every speed, with the others enrolled at the preferred speed.
    Globs over FOOTWEAR/SPEED give one split instead.
    """
    selections: dict[str | None, tuple[list[Trial], list[Trial]]] = {}
    if enrolment_glob or test_glob:
        tested = _match_trials(trials, test_glob or "*")
        enrolled = (
            _match_trials(trials, enrolment_glob) if enrolment_glob else _exclude_trials(trials, tested)
        )
        selections[None] = enrolled, _exclude_trials(tested, enrolled)
    else:
        for footwear in FOOTWEAR:
            if tested := _match_trials(trials, footwear):
                selections[footwear] = (
                    _exclude_trials(_match_trials(trials, f"*/{PREFERRED_SPEED}"), tested),
                    tested,
                )
    used_trials = sorted({trial for pair in selections.values() for trial in itertools.chain(*pair)})
    walks_by_trial = _map_trials(functools.partial(_encode_passes, models=models), used_trials, batch)

    def group_walks(selected: list[Trial]) -> WalksByPerson:
        walks: WalksByPerson = {}
        for trial in selected:
            walks.setdefault(trial.subject, []).extend(walks_by_trial.get(trial, []))
        return walks

    for held_out_footwear, (enrolled, tested) in selections.items():
        enrolment = {name: walks for name, walks in group_walks(enrolled).items() if walks}
        tests = group_walks(tested)
        yield held_out_footwear, enrolment, {name: tests.get(name, []) for name in enrolment}


def read_training_subjects(
    trials: Sequence[Trial], batch: BatchRunner, *, barefoot_only: bool
) -> dict[str, list[list[Step]]]:
    """Return the left and the right steps of each subject, by ID, at the preferred speed."""
    selected = _match_trials(trials, f"{BAREFOOT if barefoot_only else '*'}/{PREFERRED_SPEED}")
    pass_count = TRAINING_PASS_COUNT // (len({trial.footwear for trial in selected}) or 1)
    steps_by_trial = _map_trials(
        functools.partial(_read_coarse_steps, pass_count=pass_count), selected, batch
    )
    subjects = {}
    for subject, subject_trials in itertools.groupby(steps_by_trial, lambda trial: trial.subject):
        steps = [step for trial in subject_trials for step in steps_by_trial[trial]]
        subjects[subject] = [[step for step in steps if step.side == side] for side in SIDES]
    return subjects


def _match_trials(trials: Sequence[Trial], pattern: str) -> list[Trial]:
    return [
        trial
        for trial in trials
        if fnmatch(f"{trial.footwear}/{trial.speed}", pattern) or fnmatch(trial.footwear, pattern)
    ]


def _exclude_trials(trials: Sequence[Trial], excluded: Sequence[Trial]) -> list[Trial]:
    return sorted(set(trials) - set(excluded))


def _map_trials[T](
    function: Callable[[WalkFiles], T], trials: Sequence[Trial], batch: BatchRunner
) -> dict[Trial, T]:
    trials_by_file = {WalkFiles(trial.path, None, str(trial.path)): trial for trial in trials}
    return {trials_by_file[file]: result for file, result in batch.map_walks(function, list(trials_by_file))}


def _read_passes(file: WalkFiles, pass_count: int) -> list[list[Step]]:
    assert file.pressure
    passes: dict[int, list[Step]] = {}
    for pass_number, side, (frame, row, column), pressure_kpa in stepup.read_steps(file.pressure, pass_count):
        time_s = (frame + np.arange(len(pressure_kpa))) / RATE_HZ
        origin_mm = column * PITCH_MM, row * PITCH_MM
        step = build_step(time_s, pressure_kpa, (PITCH_MM, PITCH_MM), origin_mm=origin_mm)
        passes.setdefault(pass_number, []).append(replace(step, side=side, pinned=True))
    return list(passes.values())


def _encode_passes(file: WalkFiles, models: RecognitionModels) -> list[Walk]:
    return [
        Walk([replace(step, step=step.step.drop_frames()) for step in map(models.encoder.encode_step, steps)])
        for steps in _read_passes(file, EVALUATION_PASS_COUNT)
    ]


def _read_coarse_steps(file: WalkFiles, pass_count: int) -> list[Step]:
    """Return the steps at the pitch that training uses, which takes a third of the memory."""
    rng = np.random.default_rng(0)
    return [
        replace(
            StepTrial.from_step(step).resample_grid(ZEBRIS_PITCH_MM, rng).to_step(kpa_per_count=1),
            side=step.side,
        )
        for step in itertools.chain.from_iterable(_read_passes(file, pass_count))
    ]
