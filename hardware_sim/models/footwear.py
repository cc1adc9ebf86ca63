"""Models of socks, slippers and shoes, as a transform of barefoot pressure.

A sole blurs the load, and transmits it only within its outline and through its tread. The parameter ranges
are plausible and deliberately wide. None was measured.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from footfall.drivers.frames import Array, Pitch

Range = tuple[float, float]


class FootwearRanges(NamedTuple):
    spread_mm: Range
    rigid_fraction: Range = (0, 0)
    """The fraction of the load that the sole spreads like a rigid plate."""
    tread_depth: Range = (0, 0)
    waist_load: Range = (1, 1)
    """The fraction of the load under the arch that reaches the ground."""
    heel_mm: Range = (0, 0)
    mass_kg: Range = (0, 0)
    """The mass of the pair."""
    has_outline: bool = True


FOOTWEAR_KINDS = {
    "socks": FootwearRanges((1, 3.5), has_outline=False),
    "slippers": FootwearRanges((3, 9), (0, 0.05), mass_kg=(0, 0.3), has_outline=False),
    "sandals": FootwearRanges((4, 9), (0, 0.15), (0, 0.5), (0.5, 1), (0, 10), (0.2, 0.6)),
    "trainers": FootwearRanges((7, 14), (0, 0.25), (0.1, 0.8), (0.05, 1), (0, 12), (0.4, 0.9)),
    "dress shoes": FootwearRanges((6, 12), (0, 0.35), (0, 0.3), (0, 0.05), (10, 30), (0.5, 1.1)),
    "boots": FootwearRanges((9, 16), (0.1, 0.5), (0.3, 0.9), (0, 0.5), (10, 30), (0.9, 2)),
    "heels": FootwearRanges((5, 10), (0, 0.3), (0, 0.2), (0, 0), (35, 70), (0.3, 0.7)),
}
SHOE_KINDS = tuple(name for name, kind in FOOTWEAR_KINDS.items() if kind.has_outline)
RIGID_SPREAD_MM = 30.0
SLIP_MM = 1.0
"""The standard deviation of the foot's position in the shoe between steps."""
OUTLINE_POSITIONS = np.array([0, 0.04, 0.17, 0.4, 0.68, 0.87, 0.96, 1])
"""Fractions of the sole length from the heel, at which the two tables below are given in foot lengths."""
HALF_WIDTHS = np.array([0.03, 0.105, 0.15, 0.145, 0.205, 0.17, 0.11, 0.03])
MIDLINE_OFFSETS = np.array([0, 0, 0, 0.02, 0.01, -0.01, -0.025, -0.035])


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Footwear:
    kind: str
    spread_mm: tuple[float, float]
    """The standard deviation of the Gaussian blur under the heel and under the forefoot."""
    rigid_fraction: float
    pressure_exponent: float
    """The power to which the pressure is raised, to model foam that yields under the peaks."""
    clearance_mm: tuple[float, float]
    """The extra sole length behind the heel and in front of the toes."""
    half_widths: Array
    midline_offsets: Array
    waist: tuple[float, float, float]
    """The start and end of the waist as fractions of the sole length, and its load transmission."""
    heel_mm: float
    mass_kg: float
    tread_depth: float
    grooves: Array
    """One row per sinusoid: cycles per mm along and across, the phase, and whether it is a chevron."""

    @property
    def is_shoe(self) -> bool:
        return self.kind in SHOE_KINDS

    def transform_pressure(
        self, pressure_kpa: Array, along: Array, across: Array, length_mm: float, pitch_mm: Pitch, slip: Array
    ) -> Array:
        """Return the barefoot frames `pressure_kpa` as they reach the ground, preserving each frame's force.

        `along` and `across` are each cell's sole coordinates, from `feet.to_sole_coordinates`. `slip` is two
        standard normal values that are constant during the step.
        """
        rear, front = (_blur_frames(pressure_kpa, mm, pitch_mm) for mm in self.spread_mm)
        blurred = rear + (front - rear) * np.interp(along, (0.3, 0.6), (0, 1)).astype(np.float32)
        if self.rigid_fraction:
            blurred += self.rigid_fraction * (_blur_frames(pressure_kpa, RIGID_SPREAD_MM, pitch_mm) - blurred)
        blurred = np.maximum(blurred, 0) ** np.float32(self.pressure_exponent)
        if self.is_shoe:
            along_mm = along * length_mm + SLIP_MM * slip[0]
            across_mm = across * length_mm + SLIP_MM * slip[1]
            blurred *= self.compute_transmission(along_mm, across_mm, length_mm, max(pitch_mm)).astype(
                np.float32
            )
        gain = pressure_kpa.sum((1, 2)) / np.maximum(blurred.sum((1, 2)), 1e-3)
        return np.asarray(blurred * gain[:, None, None], np.float32)

    def compute_transmission(
        self, along_mm: Array, across_mm: Array, length_mm: float, cell_mm: float
    ) -> Array:
        """Return each cell's load transmission: 0 outside the outline, reduced at the waist and grooves."""
        sole_mm = length_mm + sum(self.clearance_mm)
        position = (along_mm + self.clearance_mm[0]) / sole_mm
        lateral_mm = across_mm - np.interp(position, OUTLINE_POSITIONS, self.midline_offsets) * length_mm
        inside_mm = np.interp(position, OUTLINE_POSITIONS, self.half_widths) * length_mm - np.abs(lateral_mm)
        inside_mm = np.minimum(inside_mm, np.minimum(position, 1 - position) * sole_mm)
        start, end, waist_load = self.waist
        in_waist = _compute_coverage(np.minimum(position - start, end - position) * sole_mm, cell_mm)
        grooves = np.zeros_like(position)
        for along_per_mm, across_per_mm, phase, is_chevron in self.grooves:
            cycles = along_per_mm * along_mm + across_per_mm * (
                np.abs(lateral_mm) if is_chevron else lateral_mm
            )
            sensor_response = max(np.sinc(np.hypot(along_per_mm, across_per_mm) * cell_mm), 0)
            grooves += sensor_response * np.sin(2 * np.pi * (cycles + phase))
        tread = 1 - self.tread_depth * (0.5 + 0.5 * np.tanh(2 * grooves))
        heel_gain = np.exp(self.heel_mm / 60 * (position - 0.5))
        return np.asarray(
            _compute_coverage(inside_mm, cell_mm) * (1 - (1 - waist_load) * in_waist) * tread * heel_gain
        )


def sample_footwear(kind: str, rng: np.random.Generator) -> Footwear:
    """Sample a model of `kind`, a key of `FOOTWEAR_KINDS`. It scales to fit any foot."""
    ranges = FOOTWEAR_KINDS[kind]
    spread_mm = rng.uniform(*ranges.spread_mm)
    heel_mm = rng.uniform(*ranges.heel_mm)
    wave_count = rng.integers(1, 5)
    half_widths = HALF_WIDTHS * np.exp(rng.normal(0, 0.07) + rng.normal(0, 0.07, len(OUTLINE_POSITIONS)))
    half_widths[:3] *= np.interp(heel_mm, (30, 70), (1, 0.45))
    cycles_per_mm = 1 / rng.uniform(14, 70, wave_count)
    direction_rad = rng.normal(0, 0.8, wave_count)
    return Footwear(
        kind=kind,
        spread_mm=(spread_mm * rng.uniform(1, 1.2), spread_mm * rng.uniform(0.8, 1)),
        rigid_fraction=rng.uniform(*ranges.rigid_fraction) * rng.random(),
        pressure_exponent=1 - rng.uniform(-0.005, 0.025) * spread_mm,
        clearance_mm=(rng.uniform(2, 16), rng.uniform(2, 24)),
        half_widths=half_widths,
        midline_offsets=MIDLINE_OFFSETS * rng.uniform(-0.3, 1.5)
        + rng.normal(0, 0.008) * (OUTLINE_POSITIONS - 0.4) * 2,
        waist=(rng.uniform(0.23, 0.33), rng.uniform(0.43, 0.56), rng.uniform(*ranges.waist_load)),
        heel_mm=heel_mm,
        mass_kg=rng.uniform(*ranges.mass_kg),
        tread_depth=rng.uniform(*ranges.tread_depth),
        grooves=np.column_stack(
            [
                cycles_per_mm * np.cos(direction_rad),
                cycles_per_mm * np.sin(direction_rad),
                rng.random(wave_count),
                rng.random(wave_count) < 0.4,
            ]
        ),
    )


def _compute_coverage(inside_mm: Array, cell_mm: float) -> Array:
    """Return the fraction of a cell that is inside an edge, given its signed distance `inside_mm`."""
    return np.asarray(np.clip(0.5 + inside_mm / cell_mm, 0, 1))


def _blur_frames(frames: Array, spread_mm: float, pitch_mm: Pitch) -> Array:
    rows, columns = (
        _build_gaussian_matrix(cell_count, spread_mm / pitch)
        for cell_count, pitch in zip(frames.shape[1:], pitch_mm, strict=True)
    )
    return np.asarray(rows @ frames @ columns)


def _build_gaussian_matrix(cell_count: int, spread_cells: float) -> Array:
    """Return a convolution matrix of the discrete Gaussian, whose variance is exact even below one cell."""
    kernel = np.fft.irfft(np.exp(spread_cells**2 * (np.cos(np.linspace(0, np.pi, cell_count + 1)) - 1)))
    kernel[kernel < 1e-5] = 0
    return np.asarray(kernel[np.abs(np.arange(cell_count)[:, None] - np.arange(cell_count))], np.float32)
