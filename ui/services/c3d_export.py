"""Writes a walk's vertical forces, centres of pressure and gait events as C3D.

The laboratory axes are those of the plate seen from above: X along its rows to the right, Y towards row 0 and
Z up. Each foot is a force platform of type 2 with these axes, whose shear forces and free moment are 0.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
lazy import c3d

from footfall.drivers.errors import InputError
from footfall.drivers.frames import Array, Frame, MatFrames, Side
from footfall.processing.measures.stance import Stance
from footfall.processing.steps.step import TruncationReason

CONTEXTS: dict[Side | None, str] = {"left": "Left", "right": "Right", None: "General"}
CHANNEL_UNITS = {"Fx": "N", "Fy": "N", "Fz": "N", "Mx": "Nmm", "My": "Nmm", "Mz": "Nmm"}
MAX_PARAMETER_LENGTH = 255
"""The format stores each dimension in one byte. A longer list continues in NAME2, NAME3 and so on."""
MAX_EVENT_COUNT = 4800
"""The parameter section has at most 255 blocks of 512 bytes, and an event takes up to 26 bytes."""
BLOCK_BYTES = 512
MAX_FRAME_COUNT = 1_000_000
PLATFORM_TYPE = 2
PLATFORM_MARGIN_MM = 100.0


def convert_to_plate_coordinates(stances: Sequence[Stance], frames: Iterable[Frame]) -> Sequence[Stance]:
    """Add a treadmill's belt displacement to each centre of pressure: a laboratory's axes do not move."""
    samples = [
        np.column_stack([block.time_s, block.belt_mm])
        for block in frames
        if isinstance(block, MatFrames) and block.belt_mm is not None
    ]
    if not samples:
        return stances
    time_s, *belt_mm = np.concatenate(samples).T.copy()
    return [
        replace(stance, step=replace(stance.step, cop_mm=stance.step.cop_mm + offset_mm))
        for stance in stances
        for offset_mm in [np.column_stack([np.interp(stance.step.time_s, time_s, axis) for axis in belt_mm])]
    ]


def write_c3d(path: Path, stances: Sequence[Stance]) -> None:
    """Write `stances` of one source. Frame 1 is at time 0 of that source."""
    if not (
        stances := [stance for stance in stances if len(stance.step.time_s) > 1 and stance.step.calibrated]
    ):
        raise InputError(
            "it has no step with times and forces, which C3D needs. Check its unit and its rate."
        )
    rate_hz = round(
        1 / float(np.median(np.concatenate([np.diff(stance.step.time_s) for stance in stances]))), 2
    )
    frame_count = round(max(stance.toe_off_s for stance in stances) * rate_hz) + 1
    if frame_count > MAX_FRAME_COUNT:
        raise InputError(
            f"it has over {MAX_FRAME_COUNT:,} frames, the limit for C3D. Convert a shorter recording."
        )
    sides = [side for side in CONTEXTS if side or any(stance.side is None for stance in stances)]
    positions_mm = np.concatenate([stance.step.cop_mm for stance in stances]) * (1, -1)
    low_mm, high_mm = positions_mm.min(0) - PLATFORM_MARGIN_MM, positions_mm.max(0) + PLATFORM_MARGIN_MM
    centre_mm = (low_mm + high_mm) / 2
    points = np.zeros((frame_count, len(sides), 5), np.float32)
    analog = np.zeros((frame_count, len(sides), len(CHANNEL_UNITS)), np.float32)
    for index, side in enumerate(sides):
        force_n, cop_mm = _compute_total_load(
            [stance for stance in stances if stance.side == side], rate_hz, frame_count
        )
        points[:, index, :2], points[:, index, 3] = cop_mm, np.where(force_n > 0, 0, -1)  # -1 marks a gap
        x_mm, y_mm = (cop_mm - centre_mm).T
        analog[:, index, 2:5] = np.column_stack([force_n, y_mm * force_n, -x_mm * force_n])

    writer = c3d.Writer(point_rate=rate_hz, point_units="mm")
    # c3d 0.6 counts each group twice, which would halve the capacity of the parameter section.
    writer.parameter_blocks = lambda: math.ceil(
        (4 + sum(group.binary_size() for _, group in writer.group_listed())) / BLOCK_BYTES
    )
    writer.analog_rate = writer.point_rate
    writer.set_point_labels([f"{CONTEXTS[side]}_COP" for side in sides])
    writer.set_analog_labels([f"{CONTEXTS[side]}_{name}" for side in sides for name in CHANNEL_UNITS])
    writer.set_analog_scales([1] * analog[0].size)
    writer.set_analog_offsets([0] * analog[0].size)
    writer.set_screen_axis("+X", "+Z")
    _add_parameters(writer.analog_group, UNITS=[*CHANNEL_UNITS.values()] * len(sides))
    corners_mm = [
        (*(centre_mm + signs * (high_mm - centre_mm)), 0)
        for signs in np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])
    ]
    _add_parameters(
        writer.get_create("FORCE_PLATFORM"),
        USED=len(sides),
        TYPE=[PLATFORM_TYPE] * len(sides),
        ZERO=[0, 0],
        CORNERS=[corners_mm] * len(sides),
        ORIGIN=np.zeros((len(sides), 3)),
        CHANNEL=1 + np.arange(analog[0].size).reshape(len(sides), -1),
    )
    _add_events(writer, stances)
    frames = np.empty((frame_count, 2), object)
    frames[:, 0], frames[:, 1] = list(points), list(analog.reshape(frame_count, -1, 1))
    writer.add_frames(frames)
    with path.open("wb") as file:
        writer.write(file)


def _compute_total_load(stances: Sequence[Stance], rate_hz: float, frame_count: int) -> tuple[Array, Array]:
    """Return the total force and its (X, Y) centre in each frame. The centre is 0 without force."""
    sums = np.zeros((frame_count, 3))
    for step in (stance.step for stance in stances):
        indices = np.arange(
            max(0, round(step.start_s * rate_hz)), min(round(step.end_s * rate_hz) + 1, frame_count)
        )
        for axis, lever in enumerate((1, step.cop_mm[:, 0], -step.cop_mm[:, 1])):
            sums[indices, axis] += np.interp(indices / rate_hz, step.time_s, step.force_n * lever)
    return sums[:, 0], sums[:, 1:] / sums[:, :1].clip(1e-9)


def _add_events(writer: Any, stances: Sequence[Stance]) -> None:
    """Add the events that were observed: a cut step lacks one or both."""
    events = sorted(
        (time_s, CONTEXTS[stance.side], label)
        for stance in stances
        for time_s, label, other_end in (
            (stance.strike_s, "Foot Strike", TruncationReason.END),
            (stance.toe_off_s, "Foot Off", TruncationReason.START),
        )
        if set(stance.step.cuts) <= {other_end}
    )
    if len(events) > MAX_EVENT_COUNT:
        raise InputError(
            f"it has {len(events):,} gait events, and C3D holds {MAX_EVENT_COUNT:,}. "
            "Convert a shorter recording, or use `footfall steps --csv`."
        )
    if events:
        _add_parameters(writer.get_create("EVENT"), USED=len(events))
    for number, batch in enumerate(itertools.batched(events, MAX_PARAMETER_LENGTH, strict=False), 1):
        times_s, contexts, labels = zip(*batch, strict=True)
        parameters = {
            "CONTEXTS": contexts,
            "LABELS": labels,
            "TIMES": [divmod(time_s, 60) for time_s in times_s],
        }
        suffix = str(number) if number > 1 else ""
        _add_parameters(writer.get("EVENT"), **{name + suffix: value for name, value in parameters.items()})


def _add_parameters(group: Any, **parameters: Any) -> None:
    """Add numbers, arrays of numbers or lists of strings. C3D lists the dimensions from the fastest."""
    for name, value in parameters.items():
        array = np.asarray(value)
        if array.dtype.kind == "U":
            group.add_str(name, "", *c3d.Writer.pack_labels(array), len(array))
        else:
            array = array.astype("<f4" if array.dtype.kind == "f" else "<i2")
            group.add(name, "", array.itemsize, None, array.tobytes(), *array.shape[::-1])
