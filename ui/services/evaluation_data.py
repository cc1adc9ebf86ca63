"""`footfall evaluate`: samples, splits and loads the user's data set."""

import logging
import statistics
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

import numpy as np

from footfall.drivers.errors import InputError
from footfall.drivers.readers import Hints
from footfall.drivers.readers.stepup import find_trials
from footfall.drivers.readers.walk_discovery import WalkFiles, find_walks
from footfall.processing.recognition.baselines.sample_selection import get_unusable_reason
from footfall.processing.recognition.evaluation.split import is_test_subject
from footfall.processing.recognition.models import DEFAULT_MODELS, RecognitionModels
from footfall.processing.recognition.types import Walk
from footfall.ui.services.batch import BatchRunner
from footfall.ui.services.person_directories import collect_distinct_walks, find_walks_by_person
from footfall.ui.services.stepup import WalksByPerson, load_splits
lazy from footfall.processing.recognition.evaluation.comparison import check_split
lazy from footfall.processing.registration.evaluation.comparison import draw_pairs
lazy from footfall.processing.steps.step import Step
lazy from footfall.ui.services.peak_images import read_steps_by_foot

type FilesByPerson = dict[str, list[WalkFiles]]

MAX_FILES_PER_PAIR = 6
"""The number of files that are read from a large data set for each requested pair of steps."""
FILES_PER_CHUNK = 6
"""The number of files that are sampled from one directory at a time."""

log = logging.getLogger(__name__)


def check_figure_path(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".pdf", ".svg") or not path.parent.is_dir():
        raise InputError(f"{path}: --output must be a .png, .pdf or .svg in an existing directory. Give one.")


def load_recognition_splits(
    root: Path,
    *,
    enrolment_glob: str | None,
    test_glob: str | None,
    seed: int,
    models: RecognitionModels,
    hints: Hints,
    batch: BatchRunner,
) -> Iterator[tuple[str | None, WalksByPerson, WalksByPerson]]:
    """Yield (held-out footwear, enrolment walks, test walks) from the subdirectories of `root`.

    Only StepUP-P150 has held-out footwear, and several splits.
    """
    if trials := find_trials(root):
        if models is not DEFAULT_MODELS:
            log.info("only the test split's subjects are evaluated, because `train` uses the others")
            trials = [trial for trial in trials if is_test_subject(trial.subject)]
        yield from load_splits(trials, models, batch, enrolment_glob=enrolment_glob, test_glob=test_glob)
        return
    rng = np.random.default_rng(seed)
    enrolment_files, test_files = _split_files(find_walks_by_person(root), enrolment_glob, test_glob, rng)
    check_split(enrolment_files, test_files)
    all_files = [file for files in (*enrolment_files.values(), *test_files.values()) for file in files]
    walks_by_file = collect_distinct_walks(all_files, hints, batch, models)
    _check_usable_walks(list(walks_by_file.values()))

    def get_walks(files_by_person: FilesByPerson) -> WalksByPerson:
        return {
            name: [walks_by_file[file] for file in files if file in walks_by_file]
            for name, files in files_by_person.items()
        }

    yield None, get_walks(enrolment_files), get_walks(test_files)


def load_registration_pairs(
    root: Path, pair_count: int, *, across: bool, seed: int, hints: Hints, batch: BatchRunner
) -> Sequence[tuple[Step, Step]]:
    """Draw pairs of steps of the same side: of one person, or of two people if `across`."""
    rng = np.random.default_rng(seed)
    pressure_files = [walk for walk in find_walks([root]) if walk.pressure]
    sampled_files = _sample_files(pressure_files, MAX_FILES_PER_PAIR * pair_count, rng)
    pairs = draw_pairs(read_steps_by_foot(sampled_files, hints, batch), pair_count, across=across, rng=rng)
    if not all(step.calibrated for pair in pairs for step in pair):
        raise InputError(f"{root}: it has raw counts, and the metrics are in N/cm2. Give calibrated files.")
    return pairs


def _split_files(
    files_by_person: FilesByPerson,
    enrolment_glob: str | None,
    test_glob: str | None,
    rng: np.random.Generator,
) -> tuple[FilesByPerson, FilesByPerson]:
    """Split each person's files by the glob patterns, or into random halves if there are none."""
    enrolment_files: FilesByPerson = {}
    test_files: FilesByPerson = {}
    for name, files in files_by_person.items():
        if enrolment_glob:
            enrolled = [file for file in files if _match_glob(file, enrolment_glob)]
        elif test_glob:
            enrolled = [file for file in files if not _match_glob(file, test_glob)]
        else:
            enrolled = [files[index] for index in sorted(rng.permutation(len(files))[::2])]
        if not enrolled:
            log.warning("%s is excluded: none of their files is selected for enrolment.", name)
            continue
        enrolment_files[name] = enrolled
        test_files[name] = [
            file for file in files if file not in enrolled and _match_glob(file, test_glob or "*")
        ]
    return enrolment_files, test_files


def _match_glob(walk: WalkFiles, pattern: str) -> bool:
    return fnmatch(Path(walk.source).name, pattern) or fnmatch(walk.stem, pattern)


def _check_usable_walks(walks: list[Walk]) -> None:
    """Raise `InputError` if no walk is usable, and log the count if only some are not."""
    reasons = [reason for walk in walks if (reason := get_unusable_reason(walk))]
    if not reasons:
        return
    modal_reason = statistics.mode(reasons)
    if len(reasons) == len(walks):
        raise InputError(
            f"no walk is usable ({modal_reason}). Give walks with complete steps or gait cycles."
        )
    log.info("%d of the %d walks are not usable, most often for: %s", len(reasons), len(walks), modal_reason)


def _sample_files(files: list[WalkFiles], max_count: int, rng: np.random.Generator) -> list[WalkFiles]:
    """Sample up to `max_count` files, round-robin in chunks per directory, so each person has pairs."""
    files_by_directory: dict[Path, list[WalkFiles]] = {}
    for index in rng.permutation(len(files)):
        files_by_directory.setdefault(Path(files[index].source).parent, []).append(files[index])
    sampled_files = []
    for start in range(0, max(map(len, files_by_directory.values()), default=0), FILES_PER_CHUNK):
        for directory_files in files_by_directory.values():
            sampled_files += directory_files[start : start + FILES_PER_CHUNK]
    return sampled_files[:max_count]
