"""Positions and times of a synthetic person's steps, shared by the mat and camera simulations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from footfall.drivers.frames import SIDES, Array
from footfall.hardware_sim.feet import StanceModel, sample_stance
from footfall.hardware_sim.models.dynamics import VariationSource, load_dynamics_model
from footfall.hardware_sim.people import SyntheticPerson

FOOT_FLAT_PHASE = 0.4
"""The stance phase at which the foot is flat, with the load over its centre."""
SWAY_AMPLITUDE, SWAY_HZ = 0.03, 0.4
"""The amplitude and frequency of the phase oscillation that models postural sway while standing."""
TRAILING_MM = 400
"""The distance of the leading heel beyond a point at which the whole body has passed it."""
SPEED_SD, STEP_SD = 0.02, 0.015
"""Relative standard deviations of the speed between walks, and of each step's length and times."""
LATERAL_SD_MM = 10


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class StepPlacement:
    """One step along a straight path."""

    stance: StanceModel
    start_s: float
    end_s: float
    forward_mm: float
    """The position of the back of the heel along the path."""
    rightward_mm: float
    rotation_rad: float
    """The clockwise angle of the foot from the path."""
    standing_s: float = 0.0
    """The part of the stance time that is spent standing at foot flat."""

    def apply_offset(self, delay_s: float, forward_mm: float = 0.0, rightward_mm: float = 0.0) -> Self:
        return replace(
            self,
            start_s=self.start_s + delay_s,
            end_s=self.end_s + delay_s,
            forward_mm=self.forward_mm + forward_mm,
            rightward_mm=self.rightward_mm + rightward_mm,
        )

    def compute_phase(self, time_s: Array) -> Array:
        """Return the stance phase at `time_s`, from 0 at initial contact to 1 at toe-off."""
        moving_s = self.end_s - self.start_s - self.standing_s
        elapsed_standing_s = np.clip(time_s - self.start_s - FOOT_FLAT_PHASE * moving_s, 0, self.standing_s)
        sway = SWAY_AMPLITUDE * np.sin(
            2 * np.pi * SWAY_HZ * np.minimum(elapsed_standing_s, self.standing_s - elapsed_standing_s)
        )
        return np.asarray(np.clip((time_s - self.start_s - elapsed_standing_s) / moving_s + sway, 0, 1))


def compute_passing_interval_s(
    steps: Sequence[StepPlacement], centre_mm: float, radius_mm: float
) -> tuple[float, float]:
    """Return the times at which the walker enters and leaves the range `radius_mm` of `centre_mm`."""
    ends_mm = centre_mm + np.array([-radius_mm, radius_mm + TRAILING_MM])
    start_s, end_s = np.interp(
        ends_mm, [step.forward_mm for step in steps], [step.start_s for step in steps]
    ).tolist()
    return start_s, end_s


def generate_placements(person: SyntheticPerson, rng: np.random.Generator, count: int) -> list[StepPlacement]:
    """Generate `count` steps, the first at time 0 and position 0. The speed varies between calls."""
    log_speed_ratio = rng.normal(0, SPEED_SD)
    first_side = int(rng.integers(2))
    sign = np.where((np.arange(count) + first_side) % 2, 1, -1)  # right is positive
    asymmetry_scale = 1 + sign * person.asymmetry
    forward_mm = np.cumsum(
        person.step_length_mm * asymmetry_scale * np.exp(log_speed_ratio + rng.normal(0, STEP_SD, count))
    )
    start_s = np.cumsum(
        person.step_time_s * asymmetry_scale * np.exp(-log_speed_ratio + rng.normal(0, STEP_SD, count))
    )
    stance_s = person.stance_s * np.exp(-log_speed_ratio + rng.normal(0, STEP_SD, count))
    rightward_mm = sign * person.step_width_mm / 2 + rng.normal(0, LATERAL_SD_MM, count)
    rotation_sd_rad = np.linalg.norm(load_dynamics_model().get_toe_out_sds_rad(VariationSource.STEP))
    sides = [SIDES[int(step_sign > 0)] for step_sign in sign]
    return [
        StepPlacement(
            stance=sample_stance(person, side, rng),
            start_s=float(start_s[i] - start_s[0]),
            end_s=float(start_s[i] - start_s[0] + stance_s[i]),
            forward_mm=float(forward_mm[i] - forward_mm[0]),
            rightward_mm=float(rightward_mm[i]),
            rotation_rad=float(sign[i] * person.toe_out_rad[side] + rng.normal(0, rotation_sd_rad)),
        )
        for i, side in enumerate(sides)
    ]
