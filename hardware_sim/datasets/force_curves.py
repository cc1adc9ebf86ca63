"""Measured force and centre-of-pressure curves, rendered as steps under a rigid sole.

A force plate gives no image, stance time or foot position, so those are modelled.
"""

import cmath
import math
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from footfall.drivers.errors import InputError
from footfall.drivers.frames import SIDES, Array
from footfall.hardware_sim.datasets.step_trial import StepTrial
from footfall.hardware_sim.feet import STANCE_SD, to_sole_coordinates
from footfall.hardware_sim.models.rigid_sole import RigidSole
from footfall.processing.steps.step import Step, TruncationReason
from footfall.processing.steps.step_builder import build_step

RELATIVE_SPEEDS = {"S": -1.0, "P": 0.0, "F": 1.0}
FOOT_LENGTH_RATIO, STEP_LENGTH_RATIO = 0.152, 0.41
"""Relative to body height."""
STANCE_S, STEP_WIDTH_MM = 0.67, 110.0
LOG_STANCE_BY_SPEED, LOG_STEP_LENGTH_BY_SPEED = -0.18, 0.13
GAIN_SD = 0.03
"""Of the log force between walks: sensor drift, clothing and carried loads."""
CHORD_PHASES = (0.15, 0.85)
"""The foot's long axis is taken along the centre of pressure's chord between these phases."""


class ForceTrial(NamedTuple):
    """One step of each foot. The arrays are (2 feet with the left first, points of the stance)."""

    subject: int
    session: int
    shod: bool
    speed: str
    """A key of `RELATIVE_SPEEDS`."""
    height_m: float
    mass_kg: float
    force_n: Array
    cop_forward_mm: Array
    cop_lateral_mm: Array


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelledTraits:
    """The properties of a subject that a force plate does not record."""

    foot_length_mm: float
    stance_s: float
    step_length_mm: float
    step_width_mm: float
    speed_response: float


def read_force_trials(path: Path) -> list[ForceTrial]:
    """Read a NumPy archive that has one array for each field of `ForceTrial`, with a row for each trial."""
    try:
        with np.load(path) as arrays:
            return [
                ForceTrial(*row) for row in zip(*(arrays[key] for key in ForceTrial._fields), strict=True)
            ]
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(
            f"cannot read force curves from {path}: {error}. "
            f"Give NumPy archives with the arrays {', '.join(ForceTrial._fields)}."
        ) from error


def sample_traits(height_m: float, rng: np.random.Generator) -> ModelledTraits:
    return ModelledTraits(
        foot_length_mm=1000 * FOOT_LENGTH_RATIO * height_m * rng.lognormal(0, 0.015),
        stance_s=STANCE_S * rng.lognormal(0, 0.04),
        step_length_mm=1000 * STEP_LENGTH_RATIO * height_m * rng.lognormal(0, 0.04),
        step_width_mm=rng.normal(STEP_WIDTH_MM, 22),
        speed_response=rng.uniform(0.6, 1.4),
    )


def render_stride(
    trial: ForceTrial,
    traits: ModelledTraits,
    sole: RigidSole,
    rng: np.random.Generator,
    *,
    pitch_mm: float,
    rate_hz: float,
) -> list[Step]:
    """Return the two steps of `trial` in walking order, as a mat would measure them."""
    speed = RELATIVE_SPEEDS[trial.speed] * traits.speed_response
    direction_rad, gain = rng.uniform(0, math.tau), rng.lognormal(0, GAIN_SD)
    step_length_mm = traits.step_length_mm * rng.lognormal(LOG_STEP_LENGTH_BY_SPEED * speed, 0.04)
    steps = []
    for position, foot in enumerate(rng.permutation(2)):
        stance_s = traits.stance_s * rng.lognormal(LOG_STANCE_BY_SPEED * speed, STANCE_SD)
        time_s = np.arange(rng.random() / rate_hz, stance_s, 1 / rate_hz)
        phases = np.linspace(0, stance_s, trial.force_n.shape[1])
        path_mm = trial.cop_forward_mm[foot].astype(float) + 1j * trial.cop_lateral_mm[foot]
        start_mm, end_mm = np.interp(np.multiply(CHORD_PHASES, stance_s), phases, path_mm)
        toe_out_rad = cmath.phase(end_mm - start_mm)
        path = np.interp(time_s, phases, path_mm) / cmath.rect(traits.foot_length_mm, toe_out_rad)
        cop = np.column_stack([path.real + 0.08, path.imag - path.imag.mean() + 0.01])

        lateral_sign = 2 * foot - 1
        heading_rad = direction_rad + lateral_sign * toe_out_rad
        centre_mm = 0.7 * traits.foot_length_mm + rng.uniform(0, pitch_mm, 2)
        x_mm, y_mm = (np.arange(-mm, mm, pitch_mm) for mm in centre_mm)
        grid = to_sole_coordinates(x_mm, y_mm, heading_rad, traits.foot_length_mm, SIDES[foot])
        force_n = gain * np.interp(time_s, phases, trial.force_n[foot]).clip(1)
        step = StepTrial(
            time_s=time_s,
            pressure_kpa=sole.render_pressure(force_n, cop, *grid, traits.foot_length_mm, pitch_mm),
            pitch_mm=(pitch_mm, pitch_mm),
            side=SIDES[foot],
            centre_mm=complex(*centre_mm),
            heading_rad=heading_rad,
            length_mm=traits.foot_length_mm,
        ).to_step()
        lateral_mm = lateral_sign * rng.normal(traits.step_width_mm / 2, 14)
        shift_mm = complex(lateral_mm, -position * step_length_mm) * cmath.rect(1, direction_rad)
        shift = np.array([shift_mm.real, shift_mm.imag]) - centre_mm
        origin_x_mm, origin_y_mm = shift + step.origin_mm
        steps.append(
            replace(
                step,
                origin_mm=(origin_x_mm, origin_y_mm),
                cop_mm=step.cop_mm + shift,
                side=SIDES[foot],
                pinned=True,
            )
        )
    return steps


def truncate_step(step: Step, progress: float) -> Step:
    """Return the first `progress` fraction of the stance, as if before toe-off."""
    frames = slice(round(progress * len(step.time_s)))
    truncated = build_step(
        step.time_s[frames],
        step.pressure_kpa[frames],
        step.pitch_mm,
        origin_mm=step.origin_mm,
        cuts=frozenset({TruncationReason.END}),
    )
    return replace(truncated, side=step.side, pinned=step.pinned)
