"""Thresholds of walk tracking and of camera-to-mat association."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class NominalRange:
    """An interval of typical values, with Gaussian tails of standard deviation `sd`."""

    low: float
    high: float
    sd: float

    def compute_cost(self, value: float, max_cost: float = math.inf) -> float:
        """Return the negative log-likelihood of `value`: 0 inside the interval, and at most `max_cost`."""
        return min((max(self.low - value, value - self.high, 0) / self.sd) ** 2 / 2, max_cost)


@dataclass(frozen=True, slots=True, kw_only=True)
class GaitModelSettings:
    """The gait model of the association score.

    The ranges are the limits of human gait, wide enough for patients and children. They are not fitted.
    """

    max_association_score: float = 8.0
    """Score of a contact with zero gait-model cost. Costs are subtracted from it, and a score of 0 or less
    rejects the track."""
    outlier_cost: float = 2.0
    """Cost of each rare but possible event, such as a misclassified side."""
    hop_cost: float = 8.0
    """Cost of a flight phase with no displacement."""

    step_length_mm: NominalRange = NominalRange(-200, 1100, 80)
    running_step_length_mm: NominalRange = NominalRange(300, 2000, 80)
    stride_length_mm: NominalRange = NominalRange(500, 2000, 60)
    step_width_mm: NominalRange = NominalRange(-math.inf, 260, 40)
    flight_time_s: NominalRange = NominalRange(-math.inf, 0.03, 0.04)
    running_flight_time_s: NominalRange = NominalRange(-math.inf, 0.35, 0.05)
    step_time_s: NominalRange = NominalRange(0.2, math.inf, 0.05)
    """Only feet that are side by side land in quicker succession."""
    swing_time_s: NominalRange = NominalRange(0.2, 0.9, 0.15)
    turn_angle_rad: NominalRange = NominalRange(0, math.radians(45), math.radians(25))
    foot_length_difference_mm: NominalRange = NominalRange(0, 30, 20)

    max_running_stance_s: float = 0.45
    direction_error_rad: float = 0.15
    """Uncertainty of the direction of progression, which widens the lateral tolerance of a long step."""
    max_crossover_mm: float = 60.0
    """A foot rarely lands further than this on the wrong side of the other."""
    min_alignment: float = 0.5
    """Two toe directions whose vector sum is shorter than this give no direction of progression."""
    adjacency_radius_mm: float = 300.0
    """No other walker steps this close to a foot in stance. A shorter displacement gives no direction."""
    release_tolerance_s: float = 0.15
    """Allowance for a slow toe-off or a slow sensor recovery."""
    recent_contact_count: int = 8
    """Contacts searched for a walker's two feet. One foot may shift this often while the other stays."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TrackingSettings:
    """Settings of a `WalkTracker`."""

    gait_model: GaitModelSettings = GaitModelSettings()
    max_track_count: int = 32
    """More walkers than fit on any mat."""
    max_history_length: int = 64
    """A track keeps only its latest steps, so that a treadmill can run all day."""
    max_appearance_score: float = 3.0
    """Clip for the appearance log-likelihood ratio: an antalgic foot differs from the other foot of the same
    walker."""
    snapshot_timeout_s: float = 0.7
    """The next snapshot of a foot in stance arrives within this time."""


@dataclass(frozen=True, slots=True, kw_only=True)
class CameraAssociationSettings:
    """Settings of a `CameraMatAssociator`."""

    min_agreement_margin: float = 1.0
    """Margin by which heel-strike agreement must exceed both chance and every competing association."""
    retention_s: float = 60.0
    """Time for which finished tracks and passages are kept, since a walker may stay in view afterwards."""
    max_cycle_count: int = 64
    """A walk keeps only its latest gait cycles, so that a treadmill can run all day."""
    max_following_s: float = 6.0
    """People who pass the mat within this time of a walker on it are counted with that walker."""
    max_lateral_offset: float = 1.2
    """Distance from the mat, in body heights, beyond which a person is not passing it."""
    min_direction_cosine: float = 0.6
    path_extrapolation_s: float = 0.5
    min_simultaneous_separation: float = 0.15
    """Two simultaneous tracks that pass closer than this, in body heights, are of one person."""
    min_consecutive_separation: float = 1.2
    """The same for consecutive tracks, whose errors of extrapolation are larger."""


DEFAULT_TRACKING_SETTINGS = TrackingSettings()
DEFAULT_CAMERA_ASSOCIATION_SETTINGS = CameraAssociationSettings()
