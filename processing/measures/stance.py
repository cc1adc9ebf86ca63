"""Measures that depend on a single step."""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from footfall.drivers.frames import Array, Side
from footfall.processing.foot_pose.outline import FootPart
from footfall.processing.measures.catalogue import MEASURES, MeasureValues
from footfall.processing.measures.contact import apply_contact_threshold, estimate_floor_kpa
from footfall.processing.measures.foot_geometry import FootGeometry
from footfall.processing.measures.gait_line import compute_cpei_pct, compute_gait_line_mm
from footfall.processing.measures.hallux_angle import compute_hallux_angle_deg
from footfall.processing.measures.loads import RegionCurves, compute_regional_loads
from footfall.processing.measures.regions import FootRegions
from footfall.processing.measures.roll_over import compute_roll_over_phases
from footfall.processing.steps.step import Step
from footfall.processing.steps.step_builder import compute_frame_durations_s


class StepMark(StrEnum):
    """The reason why a step is excluded from the means. The values appear in the `mark` column."""

    TURN = "turn"
    START = "start"
    STOP = "stop"
    STANDING = "standing"
    TRUNCATED = "truncated"
    DUPLICATE = "duplicate"
    REJECTED = "rejected"
    OUTLIER = "outlier"


STANCE_PHASES = np.linspace(0, 1, 101)
CALIBRATED_MEASURE_NAMES = frozenset(
    name for name, definition in MEASURES.items() if definition.unit in ("N", "N·s", "kPa", "kPa·s")
)


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Stance:
    """A step with its measures. It has no frames, so every step of a long recording fits in memory."""

    step: Step
    """Without its frames. Its images exclude the readings below `contact_threshold_kpa`."""
    contact_threshold_kpa: float
    force_threshold_n: float = 0.0
    """The force that defines `strike_s` and `toe_off_s`, or 0 if contact alone does."""
    floor_kpa: float
    """The lowest pressure that the sensor reports, estimated from this step. It is 0 for raw counts."""
    part: FootPart
    length_mm: float
    """Length of the whole foot, also for a partial footprint."""
    heel_mm: Array
    strike_s: float
    """Time of the first frame with contact."""
    toe_off_s: float
    """One frame after the last frame with contact."""
    values: MeasureValues
    region_curves: RegionCurves = field(default_factory=dict)
    """The load in each frame. It is empty unless the step is complete, timed and has a side."""
    source: str | None = None
    mark: StepMark | None = None
    loop_mm: Array | None = None
    """The loop of the butterfly that ends with this step."""

    @property
    def side(self) -> Side | None:
        return self.step.side

    @property
    def heading_rad(self) -> float:
        return self.step.heading_rad

    @property
    def is_steady(self) -> bool:
        """Whether it is a complete human step of steady walking. Only these are included in the means."""
        return not self.exclusion_reason

    @property
    def exclusion_reason(self) -> str:
        """The label that explains why the step is excluded from the means, or an empty string."""
        if not self.step.human:
            return "paw"
        return self.mark or ("" if self.step.complete else "cut")

    @property
    def partial_contact_label(self) -> str:
        """A label such as "forefoot only" for a partial contact, or an empty string."""
        return f"{self.part} only" if self.part != FootPart.WHOLE and self.step.complete and self.side else ""

    @property
    def foot(self) -> FootGeometry:
        return FootGeometry(self.step, self.part, self.length_mm)

    def resample_curve(self, values: Array, phases: Array = STANCE_PHASES) -> Array:
        """Interpolate per-frame `values` at `phases`, which are 0 at initial contact and 1 at toe-off."""
        times_s = self.strike_s + phases * (self.toe_off_s - self.strike_s)
        return np.asarray(np.interp(times_s, self.step.time_s, values))


def measure_stance(
    step: Step,
    part: FootPart,
    length_mm: float,
    source: str | None,
    *,
    contact_threshold_kpa: float,
    force_threshold_n: float,
    brief: bool,
) -> Stance:
    """Measure one step, which must have its final side and heading.

    Args:
        step: The step, with its frames.
        part: The part of the foot that made contact.
        length_mm: Estimated length of the whole foot.
        source: Name of the file that contains the step.
        contact_threshold_kpa: The lowest pressure that counts as contact.
        force_threshold_n: The lowest force between initial contact and toe-off. It is ignored for raw counts,
            for a peak image, and for a step that never reaches it.
        brief: Whether to skip the measures of foot shape and regions, which are slow.
    """
    floor_kpa = estimate_floor_kpa(step)
    step = apply_contact_threshold(step, contact_threshold_kpa)
    foot = FootGeometry(step, part, length_mm)
    durations_s = compute_frame_durations_s(step.time_s)
    in_contact = step.pressure_kpa.any((1, 2))
    is_loaded = in_contact & (step.force_n >= force_threshold_n)
    if not (step.calibrated and step.timed and is_loaded.any()):
        is_loaded, force_threshold_n = in_contact, 0.0
    contact_times_s = step.time_s[is_loaded]
    strike_s, toe_off_s = float(contact_times_s[0]), float(contact_times_s[-1] + np.median(durations_s))
    values: MeasureValues = {}
    curves: RegionCurves = {}
    if step.complete and step.human:
        values["peak_kpa"] = foot.peak_kpa.max()
        if step.timed:
            values |= {
                "stance_s": toe_off_s - strike_s,
                **_compute_time_series_measures(step, foot, durations_s),
            }
            values |= _find_force_peaks(step, strike_s)
        if step.side and not brief:
            regions = FootRegions(foot, step.side)
            mask = regions.compute_mask()
            loads, curves = compute_regional_loads(step, regions, mask)
            values |= foot.compute_measures() | loads
            values |= compute_roll_over_phases(curves, step.time_s, strike_s, toe_off_s)
            values["hallux_angle_deg"] = compute_hallux_angle_deg(foot, step.side, mask)
            values["cpei_pct"] = compute_cpei_pct(step, regions)
    return Stance(
        step=step.drop_frames(),
        contact_threshold_kpa=contact_threshold_kpa,
        force_threshold_n=force_threshold_n,
        floor_kpa=floor_kpa,
        part=part,
        length_mm=foot.length_mm,
        heel_mm=foot.heel_mm,
        strike_s=strike_s,
        toe_off_s=toe_off_s,
        values={
            name: value
            for name, value in values.items()
            if step.calibrated or name not in CALIBRATED_MEASURE_NAMES
        },
        region_curves=curves,
        source=source,
    )


def _compute_time_series_measures(step: Step, foot: FootGeometry, durations_s: Array) -> MeasureValues:
    return {
        "max_force_n": step.force_n.max(),
        "impulse_n_s": durations_s @ step.force_n,
        "pressure_time_kpa_s": step.cfpi_kpa_s.max(),
        "pti_kpa_s": durations_s @ step.pressure_kpa.max((1, 2)),
        "gait_line_mm": np.ptp(compute_gait_line_mm(step) @ foot.axes[:, 0]),
    }


def _find_force_peaks(step: Step, strike_s: float) -> MeasureValues:
    """Return the force peak of each half of the stance. A half with its maximum at mid-stance has none."""
    middle_index = int(step.time_s.searchsorted((step.start_s + step.end_s) / 2))
    peak_indices = {
        "first": step.force_n[: middle_index + 1].argmax(),
        "second": middle_index + step.force_n[middle_index:].argmax(),
    }
    if peak_indices["first"] == peak_indices["second"]:
        del peak_indices["second"]
    else:
        peak_indices = {name: index for name, index in peak_indices.items() if index != middle_index}
    values: MeasureValues = {}
    for name, index in peak_indices.items():
        values |= {f"{name}_peak_n": step.force_n[index], f"{name}_peak_s": step.time_s[index] - strike_s}
    return values
