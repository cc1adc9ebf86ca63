"""A simulated or measured step, with transforms to other gaits, footwear and mats."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from footfall.drivers.frames import ZEBRIS_PITCH_MM, Array, MatFrames, Pitch, Side
from footfall.hardware_sim.feet import STANCE_SD, sample_stance, to_sole_coordinates
from footfall.hardware_sim.film import FilmMatModel
from footfall.hardware_sim.models.dynamics import PHASES, shift_laterally
from footfall.hardware_sim.models.footwear import Footwear
from footfall.hardware_sim.models.gait_perturbation import GaitPerturbation
from footfall.hardware_sim.models.rigid_sole import RigidSole
from footfall.hardware_sim.people import SyntheticPerson
from footfall.processing.steps.step import Step, TruncationReason
from footfall.processing.steps.step_builder import build_step

MARGIN_MM = 28.0
"""The padding around a measured footprint, into which a sole can spread the load."""
UNLOADING_TIME_CONSTANT_S = 0.2
PRINT_LENGTH_FRACTION = 0.95
"""The length of a footprint as a fraction of the foot length."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class StepTrial:
    """The true pressure under one foot, with its ground-truth pose. `to_step` gives a mat's measurement."""

    time_s: Array
    pressure_kpa: Array
    pitch_mm: Pitch
    side: Side
    centre_mm: complex
    heading_rad: float
    length_mm: float
    calibrated: bool = True
    cuts: frozenset[TruncationReason] = frozenset()
    progress: float = 1.0
    """The fraction of the stance that has elapsed."""
    visible_fraction: float = 1.0
    """The fraction of the footprint that is on the mat."""

    @classmethod
    def from_person(
        cls, walker: SyntheticPerson, side: Side, rng: np.random.Generator, *, rate_hz: float
    ) -> Self:
        """Simulate a trial with a random heading, at the zebris pitch."""
        stance = sample_stance(walker, side, rng)
        heading_rad = rng.uniform(0, math.tau)
        stance_s = walker.stance_s * np.exp(rng.normal(0, STANCE_SD))
        time_s = np.arange(rng.random() / rate_hz, stance_s, 1 / rate_hz)
        margin_mm = rng.uniform(6, 6 + ZEBRIS_PITCH_MM, 2)
        centre_mm = np.array(stance.compute_half_extent_mm(heading_rad)) + margin_mm
        x_mm, y_mm = (np.arange(-mm, mm, ZEBRIS_PITCH_MM) for mm in centre_mm)
        pitch_mm = ZEBRIS_PITCH_MM, ZEBRIS_PITCH_MM
        return cls(
            time_s=time_s,
            pressure_kpa=stance.compute_pressure_kpa(
                time_s / stance_s, x_mm, y_mm, heading_rad=heading_rad, pitch_mm=pitch_mm, rng=rng
            ),
            pitch_mm=pitch_mm,
            side=side,
            centre_mm=complex(*centre_mm),
            heading_rad=heading_rad,
            length_mm=walker.foot_length_mm * float(np.exp(stance.traits.length)),
        ).correct_centre(walker.foot_length_mm)

    @classmethod
    def from_step(cls, step: Step) -> Self:
        """Create a trial from a complete `step` whose side is known."""
        assert step.side
        rows, columns = (math.ceil(MARGIN_MM / mm) for mm in step.pitch_mm)
        pressure_kpa = np.pad(step.pressure_kpa, ((0, 0), (rows, rows), (columns, columns)))
        peak_kpa = pressure_kpa.max(0)
        forward = -1j * np.exp(1j * step.heading_rad)
        positions_mm = np.argwhere(peak_kpa > 0.04 * peak_kpa.max()) @ (
            1j * step.pitch_mm[0],
            step.pitch_mm[1],
        )
        positions_mm /= forward
        back_mm, front_mm = positions_mm.real.min(), positions_mm.real.max()
        heel = positions_mm[positions_mm.real < back_mm + 0.25 * (front_mm - back_mm)].mean()
        return cls(
            time_s=step.time_s - step.start_s,
            pressure_kpa=pressure_kpa,
            pitch_mm=step.pitch_mm,
            side=step.side,
            centre_mm=complex((back_mm + front_mm) / 2, heel.imag) * forward,
            heading_rad=step.heading_rad,
            length_mm=float(front_mm - back_mm) / PRINT_LENGTH_FRACTION,
            calibrated=step.calibrated,
        )

    def correct_centre(self, nominal_mm: float) -> Self:
        """Shift the centre by half the excess over `nominal_mm`, as the sole is scaled about the heel."""
        forward = -1j * complex(np.exp(1j * self.heading_rad))
        return replace(self, centre_mm=self.centre_mm + forward * (self.length_mm - nominal_mm) / 2)

    def to_step(self, *, kpa_per_count: float = 5.0) -> Step:
        """Quantise the pressure to counts, with a sensor threshold of two counts, and build a `Step`."""
        pressure = self.pressure_kpa
        if self.calibrated:
            counts = np.round(pressure / np.float32(kpa_per_count))
            pressure = counts * (counts >= 2) * np.float32(kpa_per_count)
        rows, columns = (np.flatnonzero(pressure.any((0, axis))) for axis in (2, 1))
        return build_step(
            self.time_s,
            pressure[:, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1],
            self.pitch_mm,
            origin_mm=(columns[0] * self.pitch_mm[1], rows[0] * self.pitch_mm[0]),
            cuts=self.cuts,
            calibrated=self.calibrated,
        )

    def apply_perturbation(self, perturbation: GaitPerturbation) -> Self:
        phase = np.linspace(0, 1, len(self.time_s))
        source_indices = perturbation.warp_phase(phase).clip(0, 1) * (len(phase) - 1)
        interpolation_weights = np.maximum(
            1 - np.abs(source_indices[:, None] - np.arange(len(phase))), 0
        ).astype(np.float32)
        along, across = self._get_sole_coordinates()
        cells = interpolation_weights @ self.pressure_kpa.reshape(len(phase), -1)
        cells *= perturbation.compute_load_gain(along, across).ravel()
        shift_laterally(cells, across.ravel(), np.interp(phase, PHASES, perturbation.lateral_shifts))
        pressure = cells.reshape(self.pressure_kpa.shape)
        gain = (
            self.pressure_kpa.sum((1, 2))
            * perturbation.compute_force_gain(phase)
            / (pressure.sum((1, 2)) + 1e-3)
        )
        pressure *= gain.astype(np.float32)[:, None, None]
        return replace(self, time_s=self.time_s * perturbation.stance_scale, pressure_kpa=pressure)

    def apply_footwear(self, footwear: Footwear, rng: np.random.Generator) -> Self:
        shod_kpa = footwear.transform_pressure(
            self.pressure_kpa,
            *self._get_sole_coordinates(),
            self.length_mm,
            self.pitch_mm,
            rng.standard_normal(2),
        )
        return replace(self, pressure_kpa=shod_kpa)

    def apply_rigid_sole(self, sole: RigidSole) -> Self:
        """Keep only the force and the centre of pressure of each frame. The cells must be square."""
        along, across = self._get_sole_coordinates()
        total_kpa = self.pressure_kpa.sum((1, 2)) + 1e-3
        cop = np.tensordot(self.pressure_kpa, np.dstack([along, across])) / total_kpa[:, None]
        force_n = total_kpa * self.pitch_mm[0] ** 2 / 1000
        shod_kpa = sole.render_pressure(force_n, cop, along, across, self.length_mm, self.pitch_mm[0])
        return replace(self, pressure_kpa=shod_kpa)

    def resample_grid(self, pitch_mm: float, rng: np.random.Generator) -> Self:
        """Resample by area to square cells of `pitch_mm`, with a random grid offset."""
        weights = []
        starts_mm = rng.uniform(-pitch_mm, 0, 2)
        for cell_count, source_pitch_mm, start_mm in zip(
            self.pressure_kpa.shape[1:], self.pitch_mm, starts_mm, strict=True
        ):
            distance_mm = (
                np.arange(start_mm, cell_count * source_pitch_mm, pitch_mm)[:, None]
                - np.arange(cell_count) * source_pitch_mm
            )
            overlap_mm = np.clip(
                (pitch_mm + source_pitch_mm) / 2 - np.abs(distance_mm), 0, min(pitch_mm, source_pitch_mm)
            )
            weights.append((overlap_mm / pitch_mm).astype(np.float32))
        return replace(
            self,
            pressure_kpa=weights[0] @ self.pressure_kpa @ weights[1].T,
            pitch_mm=(pitch_mm, pitch_mm),
            centre_mm=self.centre_mm - complex(*starts_mm[::-1]),
        )

    def apply_film(self, film: FilmMatModel, rng: np.random.Generator) -> Self:
        """Read the trial at a random position on the larger `film`, dropping readings outside the foot."""
        _, rows, columns = self.pressure_kpa.shape
        top, left = rng.integers(np.subtract(film.gains.shape, (rows, columns)) + 1)
        film_region = replace(film, gains=film.gains[top : top + rows, left : left + columns])
        true_frames = MatFrames(time_s=self.time_s, pressure_kpa=self.pressure_kpa, pitch_mm=self.pitch_mm)
        counts = film_region.read_frames(true_frames, rng).pressure_kpa * (self.pressure_kpa.max(0) > 1)
        if rng.random() < 0.7:  # The segmenter removes most of the hysteresis.
            counts *= counts > 1.5 * film.hysteresis * np.maximum.accumulate(counts)
        return replace(self, pressure_kpa=counts, calibrated=False)

    def crop_at_edge(self, direction_rad: float, cropped_mm: float) -> Self:
        """Remove `cropped_mm` of the footprint. `direction_rad` is 0 for toes, pi / 2 lateral and pi heel."""
        along, across = self._get_sole_coordinates()
        position_mm = (along * math.cos(direction_rad) + across * math.sin(direction_rad)) * self.length_mm
        peak = self.pressure_kpa.max(0)
        loaded = peak > 0.04 * peak.max()
        coverage = np.clip(
            (position_mm[loaded].max() - cropped_mm - position_mm) / self.pitch_mm[0] + 1, 0, 1
        )
        visible_fraction = float(coverage[loaded].mean())
        return replace(
            self,
            pressure_kpa=self.pressure_kpa * coverage,
            cuts=self.cuts | {TruncationReason.EDGE},
            visible_fraction=visible_fraction,
        )

    def truncate_stance(self, progress: float) -> Self:
        """Keep only the first `progress` fraction of the stance, as if before toe-off."""
        frames = slice(max(round(progress * len(self.time_s)), 2))
        time_s, pressure_kpa = self.time_s[frames], self.pressure_kpa[frames]
        return replace(
            self,
            time_s=time_s,
            pressure_kpa=pressure_kpa,
            cuts=self.cuts | {TruncationReason.END},
            progress=progress,
        )

    def append_standing(self, duration_s: float, final_load_fraction: float) -> Self:
        """Repeat the last frame for `duration_s`, while its load decays towards `final_load_fraction`."""
        period_s = float(self.time_s[-1] - self.time_s[-2])
        elapsed_s = np.arange(period_s, duration_s, period_s)
        load_gain = final_load_fraction + (1 - final_load_fraction) * np.exp(
            -elapsed_s / UNLOADING_TIME_CONSTANT_S
        )
        standing_kpa = self.pressure_kpa[-1] * load_gain.astype(np.float32)[:, None, None]
        return replace(
            self,
            time_s=np.append(self.time_s, self.time_s[-1] + elapsed_s),
            pressure_kpa=np.concatenate([self.pressure_kpa, standing_kpa]),
        )

    def _get_sole_coordinates(self) -> tuple[Array, Array]:
        _, rows, columns = self.pressure_kpa.shape
        x_mm = np.arange(columns) * self.pitch_mm[1] - self.centre_mm.real
        y_mm = np.arange(rows) * self.pitch_mm[0] - self.centre_mm.imag
        return to_sole_coordinates(x_mm, y_mm, self.heading_rad, self.length_mm, self.side)
