"""Result types of segmentation: steps, non-foot objects and partial pressure integrals."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

import numpy as np

from footfall.drivers.frames import Array, Pitch, Side


class TruncationReason(StrEnum):
    """Why a step is incomplete: the plate edge, the start or end of the recording, lost frames, or another
    load that touches it."""

    EDGE = "edge"
    START = "start"
    END = "end"
    GAP = "gap"
    OVERLAP = "overlap"


class StepVerdict(StrEnum):
    """A reviewer's decision on a step, or the result of the clinic's outlier test."""

    ACCEPTED = "accepted"
    REJECTED = "rejected"
    OUTLIER = "outlier"


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Step:
    """The pressure under one foot from initial contact to toe-off, cropped from the plate and not rotated.

    Positions are in ground coordinates: on a treadmill, the belt displacement is subtracted.
    """

    time_s: Array
    """Frame timestamps, shape (frames,)."""
    pressure_kpa: Array
    """Pressure under this foot only, float32, shape (frames, rows, columns)."""
    pitch_mm: Pitch
    origin_mm: tuple[float, float]
    """Position (x, y) of cell [0, 0] of the images."""
    cfpi_kpa_s: Array
    """Cumulative foot pressure image (the pressure-time integral), shape (rows, columns)."""
    peak_kpa: Array
    """Maximum pressure of each cell, shape (rows, columns)."""
    force_n: Array
    """Vertical force, shape (frames,)."""
    cop_mm: Array
    """Centre of pressure (x, y), shape (frames, 2)."""
    heading_rad: float
    """Direction of the toes: 0 is towards row 0, increasing clockwise as seen from above."""
    side: Side | None
    """None if too little of the foot was measured to determine it."""
    complete: bool
    """False if the step is truncated; see `cuts`."""
    walk: int = 0
    """Number of its walk within the source, from 1; 0 until it is assigned to a walk."""
    calibrated: bool = True
    """False if the pressures are raw sensor counts."""
    timed: bool = True
    """False if the source is a peak image with no time axis."""
    plate_mm: tuple[float, float] | None = None
    """Plate size (x, y); None on a treadmill, or if the source was cropped to the load."""
    cuts: frozenset[TruncationReason] = frozenset()
    """The reasons why `complete` is False."""
    contact: int = 0
    """Contact ID, unique within one segmenter and constant from initial contact to toe-off."""
    supersedes: tuple[int, ...] = ()
    """Contact IDs of earlier snapshots that were merged into this contact."""
    down: bool = False
    """True for a snapshot of a foot that is still in stance."""
    human: bool = True
    """False for a paw, which has no side or human measures and cannot be enrolled."""
    pinned: bool = False
    """True if the file or a manual correction set `side`, so that the walk does not override it."""
    insole_pair: bool = False
    """True if it is from one of two insoles, so that its position relative to the other foot is unknown."""
    borders: tuple[tuple[str, float], ...] = ()
    """Manually moved region borders, as (border name, position) pairs."""
    verdict: StepVerdict | None = None
    """Set by a correction. It overrides the automatic marks. A rejected step stays in its walk."""

    def drop_frames(self) -> Self:
        """Return a copy with an empty `pressure_kpa`, small enough to send often or to keep in bulk."""
        return replace(self, pressure_kpa=np.empty((0, 0, 0), np.float32))

    @property
    def start_s(self) -> float:
        return float(self.time_s[0])

    @property
    def end_s(self) -> float:
        return float(self.time_s[-1])


@dataclass(frozen=True, slots=True)
class MatObject:
    """A non-foot load, such as a cane tip, a wheel track or a box. The fields match those of `Step`."""

    start_s: float
    end_s: float
    contact: int
    supersedes: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class PartialPressureIntegral:
    """The CFPI and centre-of-pressure path so far of a foot in stance, in ground coordinates."""

    cfpi_kpa_s: Array
    origin_mm: tuple[float, float]
    pitch_mm: Pitch
    cop_mm: Array
