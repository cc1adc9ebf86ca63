"""Writes simulated people in the layout of StepUP-P150, to test what reads it."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from footfall.drivers.frames import Array
from footfall.drivers.readers.directory_scanner import STEPUP_TRIAL
from footfall.drivers.readers.stepup import (
    BOX_COLUMNS,
    FOOTWEAR,
    METADATA_FILE,
    PITCH_MM,
    RATE_HZ,
    SPEEDS,
)
from footfall.hardware_sim.models.footwear import SHOE_KINDS, sample_footwear
from footfall.hardware_sim.models.plate import PlateModel
from footfall.hardware_sim.models.step_placement import generate_placements
from footfall.hardware_sim.people import SyntheticPerson, changed, person

PACE_BY_SPEED = dict(zip(SPEEDS, (0.0, -0.5, -1.0, 1.0), strict=True))
STANDARD_SHOE = sample_footwear("trainers", np.random.default_rng(0))
EDGE_MARGIN_MM = 80


def write_subject(
    root: Path,
    subject: int,
    *,
    footwear: Sequence[str] = FOOTWEAR,
    speeds: Sequence[str] = SPEEDS,
    shape: tuple[int, int] = (720, 240),
    pass_count: int = 2,
) -> None:
    """Write the trials of `person(subject)`, with passes in alternating directions over `shape` sensors."""
    rng = np.random.default_rng(subject)
    personal_shoes = [sample_footwear(str(kind), rng) for kind in rng.choice(SHOE_KINDS, 2)]
    shoes_by_code = dict(zip(FOOTWEAR, [None, STANDARD_SHOE, *personal_shoes], strict=True))
    for code in footwear:
        for speed in speeds:
            walker = changed(person(subject), rng, footwear=shoes_by_code[code], pace=PACE_BY_SPEED[speed])
            pressure_kpa, rows = _simulate_trial(walker, rng, shape, pass_count)
            directory = root / f"{subject:03}" / code / speed
            directory.mkdir(parents=True)
            np.savez_compressed(directory / STEPUP_TRIAL, pressure_kpa)
            labels = {"ParticipantID": subject, "Footwear": code, "Speed": speed}
            with (directory / METADATA_FILE).open("w", encoding="utf-8", newline="") as file:
                writer = csv.DictWriter(file, [*labels, *rows[0]])
                writer.writeheader()
                writer.writerows(labels | row for row in rows)


def _simulate_trial(
    walker: SyntheticPerson, rng: np.random.Generator, shape: tuple[int, int], pass_count: int
) -> tuple[Array, list[dict[str, object]]]:
    """Return the frames and the rows of the metadata."""
    usable_mm = shape[0] * PITCH_MM - walker.foot_length_mm - 2 * EDGE_MARGIN_MM
    step_count = int(usable_mm / (1.1 * walker.step_length_mm)) + 1
    passes: list[Array] = []
    rows: list[dict[str, object]] = []
    for pass_number in range(pass_count):
        plate = PlateModel(shape=shape, pitch_mm=(PITCH_MM, PITCH_MM), heading_rad=np.pi * (pass_number + 1))
        steps = generate_placements(walker, rng, step_count)
        time_s = np.arange(0, steps[-1].end_s + 0.05, 1 / RATE_HZ)
        pass_kpa = np.zeros((len(time_s), *shape), np.uint16)
        centre_mm = (steps[-1].forward_mm + walker.foot_length_mm) / 2
        for step in steps:
            first_frame = int(step.start_s * RATE_HZ)
            step_time_s = time_s[first_frame : int(step.end_s * RATE_HZ) + 2]
            step_kpa = np.zeros((len(step_time_s), *shape), np.float32)
            plate.add_step(step_kpa, step_time_s, step.apply_offset(0, -centre_mm), rng)
            pass_kpa[first_frame : first_frame + len(step_kpa)] += step_kpa.round().astype(np.uint16)
            row: dict[str, object] = {"FootstepID": len(rows), "PassID": pass_number}
            offsets = first_frame + sum(map(len, passes)), 0, 0
            for names, offset, indices in zip(BOX_COLUMNS, offsets, (step_kpa > 0).nonzero(), strict=True):
                row |= dict(zip(names, (offset + indices.min(), offset + indices.max()), strict=True))
            rows.append(row | {"Side": step.stance.side.title(), "Exclude": 0})
        passes.append(pass_kpa)
    return np.concatenate(passes), rows
