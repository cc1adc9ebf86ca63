"""The records of a patient and of a visit, and their JSON files."""

import contextlib
import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import msgspec
import webencodings

from footfall.drivers.common.atomic import write_file_atomically
from footfall.drivers.errors import InputError
from footfall.drivers.readers import input_tree
from footfall.drivers.readers.format_detection import translate_file_errors

FORMAT_VERSION = 1
"""The version of both records and of the directory layout around them."""
MAX_RECORD_BYTES = 2**20
MASS_RANGE_KG = (1, 500)


class Condition(StrEnum):
    BAREFOOT = "barefoot"
    SHOES = "shoes"
    INSOLES = "insoles"


class _Header(msgspec.Struct, frozen=True):
    format_version: int


class PatientRecord(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    birth_date: datetime.date | None = None
    record_number: str = ""
    """The patient's identifier in the clinic's own system."""
    notes: str = ""
    format_version: int = FORMAT_VERSION


class VisitRecord(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    date: datetime.date
    condition: Condition = Condition.BAREFOOT
    notes: str = ""
    mass_kg: Annotated[float, msgspec.Meta(ge=MASS_RANGE_KG[0], le=MASS_RANGE_KG[1])] | None = None
    keep_video: bool = False
    format_version: int = FORMAT_VERSION


def read_record[T: (PatientRecord, VisitRecord)](path: Path, record_type: type[T]) -> T:
    """Decode `path`, which may be an archive member. Raise `InputError` if it is invalid or newer."""
    with translate_file_errors(path), contextlib.ExitStack() as stack:
        data = input_tree.open_source(path, stack).read(MAX_RECORD_BYTES)
    text, _ = webencodings.decode(data, "utf-8", errors="replace")
    try:
        if (version := msgspec.json.decode(text, type=_Header).format_version) > FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}, from a newer release. Upgrade footfall.")
        return msgspec.json.decode(text, type=record_type)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}. Correct the file, or restore it from a backup.") from None


def write_record(path: Path, record: PatientRecord | VisitRecord) -> None:
    """Replace the file `path` atomically. Raise `InputError` for a record that could not be read back."""
    data = msgspec.json.format(msgspec.json.encode(record)) + b"\n"
    if len(data) > MAX_RECORD_BYTES:
        raise InputError(f"the record is over {MAX_RECORD_BYTES // 2**20} MB. Shorten the notes.")
    try:
        msgspec.json.decode(data, type=type(record))
    except msgspec.ValidationError as error:
        raise InputError(f"{error}. Correct that value.") from None
    with translate_file_errors(path), write_file_atomically(path) as temporary_path:
        temporary_path.write_bytes(data)
