"""The directory of StepUP-P150: `NNN/FOOTWEAR/SPEED/` holds `trial.npz` and its steps' `metadata.csv`.

The layout and the columns are those of the authors' code, github.com/UNB-StepUP/StepUP-P150.
"""

import contextlib
import csv
import itertools
import re
from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from footfall.drivers.errors import InputError
from footfall.drivers.frames import SIDES, Array, MatFrames, Side
from footfall.drivers.readers import input_tree
from footfall.drivers.readers.directory_scanner import STEPUP_TRIAL
from footfall.drivers.readers.format_detection import as_local_file, stream, translate_file_errors
from footfall.drivers.readers.hints import Hints

FOOTWEAR = ("BF", "ST", "P1", "P2")
"""Bare feet or socks, the standard shoe, and two pairs of the subject's own."""
SPEEDS = ("W1", "W2", "W3", "W4")
"""Preferred, slowing to a stop, slow and fast."""
BAREFOOT, PREFERRED_SPEED = FOOTWEAR[0], SPEEDS[0]
METADATA_FILE = "metadata.csv"
PITCH_MM, RATE_HZ = 5.0, 100.0
BOX_COLUMNS = (("StartFrame", "EndFrame"), ("Ymin", "Ymax"), ("Xmin", "Xmax"))
"""The inclusive bounds of a step on each axis of the trial."""
MAX_STEP_SHAPE = (600, 150, 150)


class Trial(NamedTuple):
    subject: str
    footwear: str
    speed: str
    path: Path


class LabelledStep(NamedTuple):
    pass_number: int
    side: Side
    start: tuple[int, ...]
    """The first (frame, row, column) in the trial."""
    pressure_kpa: Array


def find_trials(root: Path) -> list[Trial]:
    """Return the walking trials under `root` or its `py` subdirectory, or [] if it has another layout."""
    root = input_tree.resolve_directory(root)
    trials = []
    for directory in (root, root / "py"):
        with translate_file_errors(directory):
            names = input_tree.list_directory(directory) or []
        for match in filter(None, map(re.compile(r"(\d{3})(\.zip)?").fullmatch, names)):
            subject_directory = input_tree.resolve_directory(directory / match[0])
            for footwear, speed in itertools.product(FOOTWEAR, SPEEDS):
                if input_tree.is_file(path := subject_directory / footwear / speed / STEPUP_TRIAL):
                    trials.append(Trial(match[1], footwear, speed, path))
    return trials


def read_steps(path: Path, max_pass_count: int) -> list[LabelledStep]:
    """Return the steps of the first `max_pass_count` passes, except those that the authors exclude.

    A whole trial is 3 GB or more, so it is streamed, and only as far as the last of these steps.
    """
    steps = _read_metadata(path.with_name(METADATA_FILE), max_pass_count)
    if not steps:
        return []
    end_frame = max(step.start[0] + len(step.pressure_kpa) for step in steps)
    first_frame = 0
    hints = Hints(pitch_mm=PITCH_MM, unit="kPa", rate_hz=RATE_HZ)
    with contextlib.closing(_stream_pressures(path, hints)) as blocks:
        for block_kpa in blocks:
            for step in steps:
                frame, row, column = step.start
                frame_count, row_count, column_count = step.pressure_kpa.shape
                frames = slice(max(frame - first_frame, 0), max(frame + frame_count - first_frame, 0))
                crop = block_kpa[frames, row : row + row_count, column : column + column_count]
                offset = max(first_frame - frame, 0)
                step.pressure_kpa[offset : offset + len(crop), : crop.shape[1], : crop.shape[2]] = crop
            first_frame += len(block_kpa)
            if first_frame >= end_frame:
                break
    # EndFrame may be one beyond the trial.
    if first_frame < end_frame - 1 or not all(step.pressure_kpa.any() for step in steps):
        raise InputError(f"{path}: it lacks steps that {METADATA_FILE} lists. Download both files again.")
    return steps


def _stream_pressures(path: Path, hints: Hints) -> Generator[Array]:
    return (block.pressure_kpa for block in stream(path, hints) if isinstance(block, MatFrames))


def _read_metadata(path: Path, max_pass_count: int) -> list[LabelledStep]:
    """Return the selected steps in order of time, with zeroed pressures."""
    with translate_file_errors(path), as_local_file(path) as local_path:
        lines = local_path.read_text("utf-8-sig", "replace").splitlines()
    try:
        rows = [row for row in csv.DictReader(lines) if not float(row["Exclude"])]
        pass_numbers = sorted({int(row["PassID"]) for row in rows})[:max_pass_count]
        steps = [_parse_row(row) for row in rows if int(row["PassID"]) in pass_numbers]
    except (KeyError, ValueError, TypeError, csv.Error) as error:
        cause = f"it has no column {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: {cause}. Give StepUP-P150's file unchanged.") from error
    return sorted(steps, key=lambda step: step.start)


def _parse_row(row: dict[str, str]) -> LabelledStep:
    start, end = np.array([[int(row[name]) for name in names] for names in BOX_COLUMNS]).T
    shape = end - start + 1
    if (start < 0).any() or (shape < 1).any() or (shape > MAX_STEP_SHAPE).any():
        raise ValueError(f"the step at frame {start[0]} has the invalid shape {shape.tolist()}")
    side = {name.title(): name for name in SIDES}.get(row["Side"])
    if side is None:
        raise ValueError(f"Side is {row['Side']!r}; expected Left or Right")
    return LabelledStep(int(row["PassID"]), side, tuple(start.tolist()), np.zeros(shape, np.float32))
