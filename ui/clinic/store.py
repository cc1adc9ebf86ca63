"""Patients, visits and trials as plain, private directories.

    ROOT/3fa94c1e/patient.json
    ROOT/3fa94c1e/visit-001/visit.json, walk-001.npz, walk-001.npz.corrections.txt, standing-002.npz

No path contains user text. There is no index: every file is written atomically and is valid on its own, so a
crash leaves nothing to repair.
"""

import contextlib
import datetime
import re
import secrets
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

import platformdirs
from msgspec.structs import replace

from footfall.daemon.gallery.names import normalise_name
from footfall.drivers import walk_file
from footfall.drivers.common.atomic import create_temporary_directory, remove_abandoned_directories
from footfall.drivers.common.system import create_private_directory, create_private_file, lock_file
from footfall.drivers.errors import InputError
from footfall.drivers.frames import Frame, MatFrames
from footfall.drivers.readers import input_tree
from footfall.drivers.readers.directory_scanner import PATIENT_FILE_NAME, VISIT_FILE_NAME
from footfall.drivers.readers.format_detection import translate_file_errors
from footfall.drivers.readers.walk_discovery import WalkFiles
from footfall.ui.clinic.records import Condition, PatientRecord, VisitRecord, read_record, write_record

__all__ = [
    "Condition",
    "Patient",
    "PatientRecord",
    "PatientStore",
    "Trial",
    "TrialKind",
    "Visit",
    "VisitRecord",
    "filter_patients",
    "find_patient",
    "find_trial",
    "find_visit",
]


class TrialKind(StrEnum):
    WALK = "walk"
    STANDING = "standing"


_TRIAL_NAME = re.compile(rf"({'|'.join(TrialKind)})-(\d+)\.npz")
_LOCK_FILE_NAME = ".lock"
_FILE_NUMBER = re.compile(r"[a-z]+-(\d+)")


@dataclass(frozen=True, slots=True)
class Trial:
    """One pass over the mat, or one bout of quiet standing."""

    path: Path
    kind: TrialKind
    number: int
    """Unique within the visit, in order of recording."""

    @property
    def video_path(self) -> Path:
        """The file exists only if the video was kept."""
        return self.path.with_suffix(".mp4")

    @property
    def walk(self) -> WalkFiles:
        video_path = self.video_path if input_tree.is_file(self.video_path) else None
        return WalkFiles(self.path, video_path, str(self.path))


@dataclass(slots=True)
class Visit:
    directory: Path
    record: VisitRecord

    def update_record(self, record: VisitRecord) -> None:
        write_record(self.directory / VISIT_FILE_NAME, record)
        self.record = record

    @contextlib.contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Exclude other windows from the visit, which would overwrite its trials and its corrections.

        Raises:
            InputError: Another window holds the lock, or has changed or deleted the visit since it was read.
        """
        with _lock_visit_directory(self.directory):
            if find_visit(self.directory) != self:
                raise InputError("another window has changed or deleted this visit. Select it again.")
            remove_abandoned_directories(self.directory)
            yield

    def list_trials(self) -> list[Trial]:
        trials = (_parse_trial_path(self.directory / name) for name in _list_names(self.directory))
        return sorted(filter(None, trials), key=lambda trial: trial.number)

    def add_trial(self, kind: TrialKind, frames: MatFrames | Iterable[Frame]) -> Trial:
        """Write the mat frames of a new trial. It is on disk when this returns."""
        number = _find_next_number(self.directory)
        trial = Trial(self.directory / f"{kind}-{number:03}.npz", kind, number)
        with translate_file_errors(self.directory):
            walk_file.write(trial.path, frames)
        return trial

    def delete_trial(self, trial: Trial) -> None:
        """Delete the trial with its corrections and its video."""
        _delete_paths([trial.path, *set(self.directory.glob(f"{trial.path.stem}.*")) - {trial.path}])


@dataclass(slots=True)
class Patient:
    directory: Path
    record: PatientRecord

    def update_record(self, record: PatientRecord) -> None:
        record = _validate_patient(record)
        write_record(self.directory / PATIENT_FILE_NAME, record)
        self.record = record

    def list_visits(self, error_messages: list[str] | None = None) -> list[Visit]:
        """Return the visits, oldest first.

        An unreadable visit raises `InputError`, unless `error_messages` is given to receive the message.
        """
        remove_abandoned_directories(self.directory)
        visits = []
        for name in _list_names(self.directory):
            try:
                if visit := find_visit(self.directory / name):
                    visits.append(visit)
            except InputError as error:
                if error_messages is None:
                    raise
                error_messages.append(str(error))
        return sorted(visits, key=lambda visit: visit.record.date)

    def add_visit(self, record: VisitRecord) -> Visit:
        directory = self.directory / f"visit-{_find_next_number(self.directory):03}"
        _create_record_directory(directory, VISIT_FILE_NAME, record)
        return Visit(directory, record)

    def delete_visit(self, visit: Visit) -> None:
        with visit.acquire_lock():  # released first, because Windows cannot rename a directory that is in use
            pass
        _delete_paths([visit.directory])


@dataclass(slots=True)
class PatientStore:
    root: Path = field(default_factory=lambda: platformdirs.user_data_path("footfall") / "patients")
    error_messages: list[str] = field(default_factory=list)
    """Why the last `list_patients` omitted any patient."""
    _listed_names: list[str] = field(default_factory=list, init=False)

    @property
    def is_list_outdated(self) -> bool:
        """Whether a patient was added or deleted since `list_patients`, as by another window."""
        try:
            return _list_names(self.root) != self._listed_names
        except InputError:
            return True

    def list_patients(self) -> list[Patient]:
        """Return the readable patients by name, and complete any deletion that a crash interrupted."""
        remove_abandoned_directories(self.root)
        patients, self.error_messages = [], []
        self._listed_names = _list_names(self.root)
        for name in self._listed_names:
            try:
                if patient := find_patient(self.root / name):
                    patients.append(patient)
            except InputError as error:
                self.error_messages.append(str(error))
        return sorted(patients, key=lambda patient: _normalise_text(patient.record.name))

    def add_patient(self, record: PatientRecord) -> Patient:
        record = _validate_patient(record)
        directory = self.root / secrets.token_hex(4)
        with translate_file_errors(self.root):
            create_private_directory(self.root)
        _create_record_directory(directory, PATIENT_FILE_NAME, record)
        return Patient(directory, record)

    def delete_patient(self, patient: Patient) -> None:
        """Delete the patient's directory, with every visit, trial and video in it."""
        for lock_path in patient.directory.glob(f"*/{_LOCK_FILE_NAME}"):
            with _lock_visit_directory(lock_path.parent):
                pass
        _delete_paths([patient.directory])


def find_patient(directory: Path) -> Patient | None:
    """Return the patient stored in `directory`, or None if it is not a patient's directory."""
    path = directory / PATIENT_FILE_NAME
    return Patient(directory, read_record(path, PatientRecord)) if input_tree.is_file(path) else None


def find_visit(directory: Path) -> Visit | None:
    """Return the visit stored in `directory`, or None if it is not a visit's directory."""
    path = directory / VISIT_FILE_NAME
    return Visit(directory, read_record(path, VisitRecord)) if input_tree.is_file(path) else None


def find_trial(walk: WalkFiles) -> Trial | None:
    """Return `walk` as a trial, or None if it is not part of a visit."""
    trial = walk.pressure and _parse_trial_path(walk.pressure)
    return trial if trial and find_visit(trial.path.parent) else None


def filter_patients(patients: Sequence[Patient], query: str) -> list[Patient]:
    """Return those whose name, birth date or record number has each word of `query`.

    Letter case and accents are ignored.
    """
    words = _normalise_text(query).replace(",", " ").split()

    def has_all_words(record: PatientRecord) -> bool:
        text = _normalise_text(f"{record.name} {record.birth_date or ''} {record.record_number}")
        return all(word in text for word in words)

    return [patient for patient in patients if has_all_words(patient.record)]


def _normalise_text(text: str) -> str:
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    return "".join(character for character in decomposed if not unicodedata.combining(character))


def _validate_patient(record: PatientRecord) -> PatientRecord:
    if record.birth_date and record.birth_date > datetime.date.today():
        raise InputError(f"the date of birth {record.birth_date} is in the future. Correct it.")
    return replace(record, name=normalise_name(record.name), record_number=record.record_number.strip())


def _parse_trial_path(path: Path) -> Trial | None:
    match = _TRIAL_NAME.fullmatch(path.name)
    return Trial(path, TrialKind(match[1]), int(match[2])) if match else None


def _list_names(directory: Path) -> list[str]:
    with translate_file_errors(directory):
        return input_tree.list_directory(directory) or []


def _find_next_number(directory: Path) -> int:
    """Count every numbered entry, so that a new trial never inherits an orphaned sidecar or video."""
    matches = filter(None, map(_FILE_NUMBER.match, _list_names(directory)))
    return max((int(match[1]) for match in matches), default=0) + 1


@contextlib.contextmanager
def _lock_visit_directory(directory: Path) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        try:
            create_private_file(path := directory / _LOCK_FILE_NAME)
            lock_file(stack.enter_context(path.open("ab")).fileno())
        except BlockingIOError:
            raise InputError("the visit is open in another window. Close it there first.") from None
        except OSError:  # a read-only copy, or a file system without locks
            pass
        yield


def _create_record_directory(directory: Path, file_name: str, record: PatientRecord | VisitRecord) -> None:
    """Create `directory` together with its record. The rename fails if another process took the name."""
    with translate_file_errors(directory.parent), create_temporary_directory(directory.parent) as temporary:
        create_private_directory(staged := temporary / directory.name)
        write_record(staged / file_name, record)
        staged.rename(directory)


def _delete_paths(paths: Sequence[Path]) -> None:
    """Rename sibling `paths` into a temporary directory, so that none is ever visible partly deleted."""
    with translate_file_errors(paths[0]), create_temporary_directory(paths[0].parent) as temporary:
        for path in paths:
            with contextlib.suppress(FileNotFoundError):
                path.rename(temporary / path.name)
