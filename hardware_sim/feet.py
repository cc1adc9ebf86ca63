"""Synthetic plantar pressure of a single step, sampled on a sensor grid."""

from dataclasses import dataclass

import numpy as np

from footfall.drivers.frames import ZEBRIS_PITCH_MM, Array, MatFrames, Pitch, Side
from footfall.hardware_sim.models.dynamics import (
    LATERAL,
    LOG_FORCE,
    PHASE_ADVANCE,
    PHASES,
    VariationSource,
    decompose_path,
    load_dynamics_model,
    shift_laterally,
)
from footfall.hardware_sim.models.foot_anatomy import (
    ACROSS,
    ALONG,
    LENGTH,
    LOAD,
    ONSET,
    PEAK,
    RELEASE,
    TEXTURE_FREQUENCIES,
    WIDTH,
    FootTraits,
    VariationLevel,
)
from footfall.hardware_sim.models.footwear import Footwear
from footfall.hardware_sim.models.gait_perturbation import GaitPerturbation
from footfall.hardware_sim.people import SyntheticPerson

THRESHOLD_KPA = 10.0
"""Sensor threshold. Lower pressures are reported as 0."""
CONTACT_THRESHOLD_KPA = 16
"""Pressure subtracted before the skin makes contact, so that a pad has an edge and widens under load."""
SENSOR_GAIN_SD = 0.05
STANCE_SD = 0.033
SHOD_EXTENT_SCALE = 1.1
_PEAK_IMAGE_PHASES = np.array([0.05, 0.12, 0.22, 0.38, 0.55, 0.68, 0.77, 0.84, 0.91])


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class StanceModel:
    """The continuous model of one stance of one foot, independent of position and sampling."""

    side: Side
    pads: Array
    traits: FootTraits
    dynamics: Array
    texture_weights: Array
    length_mm: float
    weight_n: float
    perturbation: GaitPerturbation
    footwear: Footwear | None
    slip: Array

    def compute_force_n(self, phase: Array) -> Array:
        """Return the vertical ground reaction force at each stance `phase`, from 0 to 1."""
        force_n = self.weight_n * np.interp(phase, PHASES[1:-1], np.exp(self.dynamics[LOG_FORCE][1:-1]))
        force_n *= np.interp(phase, PHASES[[0, 1, -2, -1]], (0, 1, 1, 0))
        return np.asarray(force_n * self.perturbation.compute_force_gain(phase))

    def compute_pressure_kpa(
        self,
        phase: Array,
        x_mm: Array,
        y_mm: Array,
        *,
        heading_rad: float,
        pitch_mm: Pitch,
        rng: np.random.Generator,
    ) -> Array:
        """Return pressures of shape (phases, rows, columns).

        `x_mm` and `y_mm` are the positions of the columns and rows relative to the centre of the foot.
        """
        along_grid, across_grid = to_sole_coordinates(x_mm, y_mm, heading_rad, self.length_mm, self.side)
        along, across = along_grid.ravel(), across_grid.ravel()
        sole_indices = np.flatnonzero(np.hypot((along - 0.5) / 0.68, (across - 0.02) / 0.33) < 1)
        kernels = self._compute_pad_kernels(along[sole_indices], across[sole_indices], pitch_mm)
        contact_threshold_kpa = np.float32(CONTACT_THRESHOLD_KPA * self._firmness)
        pad_phases, lateral_shifts = self._match_path(phase)
        cells = self._compute_pad_loads(pad_phases) @ kernels
        cells -= np.minimum(contact_threshold_kpa, 0.5 * cells.max(axis=1, keepdims=True, initial=0))
        np.maximum(cells, 0, out=cells)
        cells *= self.perturbation.compute_load_gain(along[sole_indices], across[sole_indices])
        shift_laterally(cells, across[sole_indices], lateral_shifts)
        cells *= rng.normal(1, SENSOR_GAIN_SD, len(sole_indices)).astype(np.float32)
        total_force_n = cells.sum(axis=1) * (pitch_mm[0] * pitch_mm[1] / 1000)
        cells *= (self.compute_force_n(phase) / np.maximum(total_force_n, 1e-6)).astype(np.float32)[:, None]
        pressure: Array = np.zeros((len(phase), len(along)), np.float32)
        pressure[:, sole_indices] = cells
        pressure = pressure.reshape(len(phase), len(y_mm), len(x_mm))
        if self.footwear:
            pressure = self.footwear.transform_pressure(
                pressure, along_grid, across_grid, self.length_mm, pitch_mm, self.slip
            )
        pressure *= pressure >= THRESHOLD_KPA
        return pressure

    def compute_half_extent_mm(self, heading_rad: float) -> tuple[float, float]:
        """Return an upper bound on the distance from the centre of the foot to its edge, in x and y."""
        sin, cos = abs(np.sin(heading_rad)), abs(np.cos(heading_rad))
        length_mm = self.length_mm * np.exp(self.traits.length) * (SHOD_EXTENT_SCALE if self.footwear else 1)
        return length_mm * np.hypot(0.6 * sin, 0.31 * cos), length_mm * np.hypot(0.6 * cos, 0.31 * sin)

    def measure_size_mm(self) -> tuple[float, float]:
        """Return the length and width of the footprint, measured on a 2.5 mm grid."""
        pitch_mm = (2.5, 2.5)
        peak = _sample_on_grid(self, _PEAK_IMAGE_PHASES, 0.0, pitch_mm, np.random.default_rng(0)).max(axis=0)
        rows, columns = _crop_to_load(peak).shape
        return rows * pitch_mm[0], columns * pitch_mm[1]

    @property
    def _firmness(self) -> float:
        return float(1 - 0.4 * np.tanh(self.traits.softness))

    def _match_path(self, phase: Array) -> tuple[Array, Array]:
        """Return the pad phases and lateral shifts at which the centre of pressure follows `dynamics`.

        The path's ends and chord remain those of the pads, so they depend on the anatomy.
        """
        forces = self._compute_pad_loads(PHASES) * self.pads[:, LENGTH] * self.pads[:, WIDTH] + 1e-9
        pad_path = forces @ (self.pads[:, ALONG] + 1j * self.pads[:, ACROSS]) / forces.sum(1)
        pad_progress = decompose_path(pad_path)[0]
        mean_phases = PHASES + self.dynamics[PHASE_ADVANCE] + self.perturbation.phase_advance
        progress = np.interp(mean_phases, PHASES, load_dynamics_model().mean_progress)
        pad_phases = np.interp(progress, pad_progress, PHASES)
        offsets = self.dynamics[LATERAL] + self.perturbation.lateral_shifts
        shifts = offsets - decompose_path(np.interp(pad_phases, PHASES, pad_path))[1]
        return np.interp(phase, PHASES, pad_phases), np.interp(phase, PHASES, shifts)

    def _compute_pad_kernels(self, along: Array, across: Array, pitch_mm: Pitch) -> Array:
        """Return each pad's kernel as (pads, cells), blurred by the sensor area and scaled by the texture."""
        pads = self.pads.astype(np.float32).T[..., None]
        sensor_variance = np.float32(pitch_mm[0] * pitch_mm[1] / 12 / self.length_mm**2)
        length, width = np.sqrt(pads[[LENGTH, WIDTH]] ** 2 + sensor_variance)
        squared_distance = ((along - pads[ALONG]) / length) ** 2 + ((across - pads[ACROSS]) / width) ** 2
        np.minimum(squared_distance, 20, out=squared_distance)
        kernels: Array = np.exp(
            -squared_distance * (0.4 + np.float32(0.04 * self._firmness) * squared_distance)
        )
        kernels *= pads[LENGTH] * pads[WIDTH] / (length * width)
        along_basis = np.cos(np.outer(np.pi * TEXTURE_FREQUENCIES[0], along).astype(np.float32))
        across_basis = np.cos(
            np.outer(np.pi * TEXTURE_FREQUENCIES[1], (across + 0.2) / 0.45).astype(np.float32)
        )
        kernels *= np.exp(
            (self.texture_weights.T.astype(np.float32) @ along_basis * across_basis).sum(axis=0)
        )
        return kernels

    def _compute_pad_loads(self, phase: Array) -> Array:
        """Return each pad's pressure as (phases, pads), with a smooth rise and fall."""
        onset, peak, release = self.pads[:, [ONSET, PEAK, RELEASE]].T
        rise = (phase[:, None] - onset) / (peak - onset)
        fall = (release - phase[:, None]) / (release - peak)
        ramp = np.clip(np.minimum(rise, fall), 0, 1)
        loads: Array = (self.pads[:, LOAD] * ramp * (0.5 + ramp * (2 - 1.5 * ramp))).astype(np.float32)
        return loads


def sample_stance(person: SyntheticPerson, side: Side, rng: np.random.Generator) -> StanceModel:
    """Sample one stance of the `side` foot of `person`, with step-to-step variation."""
    sole = person.soles[side].sample_variation(VariationLevel.STEP, rng)
    step_deviation = load_dynamics_model().sample_deviation(VariationSource.STEP, rng.spawn(1)[0])[0]
    return StanceModel(
        side=side,
        pads=sole.compute_pads(),
        traits=sole.traits,
        dynamics=person.dynamics[side] + step_deviation,
        texture_weights=sole.texture_weights,
        length_mm=person.foot_length_mm,
        weight_n=person.weight_n,
        perturbation=person.perturbations[side],
        footwear=person.footwear,
        slip=rng.standard_normal(2) if person.footwear else np.zeros(2),
    )


def footstep(
    person: SyntheticPerson,
    side: Side,
    rng: np.random.Generator,
    *,
    pitch_mm: float | Pitch = ZEBRIS_PITCH_MM,
    rate_hz: float = 100.0,
    heading_rad: float = 0.0,
) -> MatFrames:
    """Simulate the pressure frames of one step.

    Args:
        person: The walker, from `people.person` or `people.changed`.
        side: "left" or "right".
        rng: The source of step-to-step variation and sensor noise.
        pitch_mm: The sensor pitch: one number, or (between rows, between columns).
        rate_hz: The frame rate.
        heading_rad: The direction of the toes, clockwise from row 0.

    Returns:
        Frames in kPa, cropped in space and trimmed in time to the load.
    """
    stance_s = person.stance_s * np.exp(rng.normal(0, STANCE_SD))
    phase = np.arange(rng.random() / rate_hz, stance_s, 1 / rate_hz) / stance_s
    pitch = to_pitch(pitch_mm)
    pressure = _crop_to_load(
        _sample_on_grid(sample_stance(person, side, rng), phase, heading_rad, pitch, rng)
    )
    return MatFrames(
        time_s=np.arange(len(pressure)) / rate_hz,
        pressure_kpa=pressure,
        pitch_mm=pitch,
        cropped=True,
        trimmed=True,
    )


def peak_image(
    person: SyntheticPerson,
    side: Side,
    rng: np.random.Generator,
    *,
    pitch_mm: float | Pitch = ZEBRIS_PITCH_MM,
    heading_rad: float = 0.0,
    shape: tuple[int, int] | None = None,
    offset_mm: tuple[float, float] | None = None,
) -> Array:
    """Simulate the peak pressure image of one step, from nine phases of its stance.

    Args:
        person: The walker, from `people.person` or `people.changed`.
        side: "left" or "right".
        rng: The source of step-to-step variation and sensor noise.
        pitch_mm: The sensor pitch: one number, or (between rows, between columns).
        heading_rad: The direction of the toes, clockwise from row 0.
        shape: The (rows, columns) of the image. By default it is just large enough for the foot.
        offset_mm: The (x, y) of the foot's centre relative to the image centre. By default it is random,
            within half a cell.

    Returns:
        A (rows, columns) array in kPa.
    """
    stance = sample_stance(person, side, rng)
    pitch = to_pitch(pitch_mm)
    peak: Array = _sample_on_grid(stance, _PEAK_IMAGE_PHASES, heading_rad, pitch, rng, shape, offset_mm).max(
        axis=0
    )
    return peak


def to_sole_coordinates(
    x_mm: Array, y_mm: Array, heading_rad: float, length_mm: float, side: Side
) -> tuple[Array, Array]:
    """Return each cell's (along, across) in foot lengths: anterior from the back of the heel, and lateral."""
    sin, cos = np.sin(heading_rad) / length_mm, np.cos(heading_rad) / length_mm
    lateral_sign = 1 if side == "right" else -1
    along = (x_mm * sin - y_mm[:, None] * cos + 0.5).astype(np.float32)
    across = (lateral_sign * (x_mm * cos + y_mm[:, None] * sin)).astype(np.float32)
    return along, across


def to_pitch(pitch_mm: float | Pitch) -> Pitch:
    rows_mm, columns_mm = np.broadcast_to(pitch_mm, 2).tolist()
    return float(rows_mm), float(columns_mm)


def _sample_on_grid(
    stance: StanceModel,
    phase: Array,
    heading_rad: float,
    pitch_mm: Pitch,
    rng: np.random.Generator,
    shape: tuple[int, int] | None = None,
    offset_mm: tuple[float, float] | None = None,
) -> Array:
    spacing_mm = np.array(pitch_mm[::-1])
    cell_counts = (
        shape[::-1]
        if shape
        else np.ceil(2 * np.array(stance.compute_half_extent_mm(heading_rad)) / spacing_mm) + 1
    )
    offset = rng.uniform(-0.5, 0.5, 2) * spacing_mm if offset_mm is None else offset_mm
    x_mm, y_mm = (
        (np.arange(cell_counts[i]) - (cell_counts[i] - 1) / 2) * spacing_mm[i] - offset[i] for i in (0, 1)
    )
    return stance.compute_pressure_kpa(phase, x_mm, y_mm, heading_rad=heading_rad, pitch_mm=pitch_mm, rng=rng)


def _crop_to_load(pressure: Array) -> Array:
    """Return a copy of `pressure`, cropped to its non-zero values along every axis."""
    bounds = tuple(slice(indices.min(), indices.max() + 1) for indices in np.nonzero(pressure > 0))
    return pressure[bounds].copy()
