"""The mean images, gait lines and force curves of one foot's steps."""

from dataclasses import dataclass, field

import numpy as np

from footfall.drivers.frames import Array, Side
from footfall.processing.foot_pose.orientation import compute_foot_axes
from footfall.processing.foot_pose.outline import FootPart
from footfall.processing.foot_pose.pose import FootPose, PoseSource
from footfall.processing.measures.foot_geometry import HEEL_POSITION
from footfall.processing.measures.gait_line import compute_gait_line_mm
from footfall.processing.measures.regions import FootRegions
from footfall.processing.measures.stance import Stance
from footfall.processing.registration.upright import Pose, bind_pose, register_step

PITCH_MM = 4.0
IMAGE_SHAPE = (87, 41)
"""With `PITCH_MM`, a grid that is finer than any plate's and covers the largest foot."""
TEMPLATE_LENGTH_MM = 262.0
"""The length of the foot to which steps are registered."""


@dataclass(slots=True, eq=False)
class MeanFoot:
    """Accumulates the complete steps of one foot. Images are registered with the toes up, and summed."""

    peak_kpa: Array = field(default_factory=lambda: np.zeros(IMAGE_SHAPE, np.float32))
    peak_image_count: int = 0
    cfpi_kpa_s: Array = field(default_factory=lambda: np.zeros(IMAGE_SHAPE, np.float32))
    lines_mm: list[Array] = field(default_factory=list)
    """The gait line of each step in `cfpi_kpa_s`, as (forward, right) from the image centre."""
    forces_n: list[Array] = field(default_factory=list)
    """Each step's force at `STANCE_PHASES`."""
    borders_mm: list[list[Array]] = field(default_factory=list)
    """The region borders of each step in `peak_kpa`, in the coordinates of `lines_mm`."""
    unregistered_count: int = 0
    """Number of steps that are excluded from the images because their registration failed."""

    def add_stance(self, stance: Stance, side: Side) -> None:
        step = stance.step
        if step.timed:
            self.forces_n.append(stance.resample_curve(step.force_n))
        pose = estimate_stance_pose(stance)
        if not pose.fit:
            self.unregistered_count += 1
            return
        peak_kpa, cfpi_kpa_s = pose.upright(
            np.array([step.peak_kpa, step.cfpi_kpa_s]), pitch_mm=PITCH_MM, shape=IMAGE_SHAPE
        )
        self.peak_kpa += peak_kpa
        self.peak_image_count += 1
        axes = compute_foot_axes(pose.heading_rad)
        borders_mm = FootRegions(stance.foot, side).compute_border_lines_mm().values()
        self.borders_mm.append([(line_mm - pose.centre_mm) @ axes for line_mm in borders_mm])
        if step.timed:
            self.cfpi_kpa_s += cfpi_kpa_s
            self.lines_mm.append((compute_gait_line_mm(step) - pose.centre_mm) @ axes)

    def merge_from(self, other: MeanFoot) -> None:
        self.peak_kpa += other.peak_kpa
        self.peak_image_count += other.peak_image_count
        self.cfpi_kpa_s += other.cfpi_kpa_s
        self.lines_mm += other.lines_mm
        self.forces_n += other.forces_n
        self.borders_mm += other.borders_mm
        self.unregistered_count += other.unregistered_count

    @property
    def mean_peak_kpa(self) -> Array | None:
        return self.peak_kpa / self.peak_image_count if self.peak_image_count else None

    @property
    def mean_cfpi_kpa_s(self) -> Array | None:
        return self.cfpi_kpa_s / len(self.lines_mm) if self.lines_mm else None

    @property
    def mean_borders_mm(self) -> list[Array]:
        return [np.mean(lines_mm, 0) for lines_mm in zip(*self.borders_mm, strict=True)]


def estimate_stance_pose(stance: Stance) -> Pose:
    """Register a whole footprint. A partial one cannot be registered, and takes its pose from the walk."""
    step = stance.step
    if stance.part == FootPart.WHOLE:
        return register_step(step)
    forward_axis = compute_foot_axes(step.heading_rad)[:, 0]
    x_mm, y_mm = stance.heel_mm + (0.5 - HEEL_POSITION) * stance.length_mm * forward_axis
    pose = FootPose((x_mm, y_mm), step.heading_rad, step.side, PoseSource.WALK)
    return bind_pose(pose, step, scale=stance.length_mm / TEMPLATE_LENGTH_MM, fit=1.0)
