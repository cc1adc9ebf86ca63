"""Thresholds of the gait stage.

Lengths are in body heights unless the name gives a unit. Pixels refer to an image whose shorter side was
resized to `ANALYSIS_SIZE_PX`. The crop and descriptor constants are not settings: stored clips and the
trained models depend on them.
"""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class PersonDetectionSettings:
    """Thresholds on the detector's output."""

    min_score: float = 0.3
    """A detection with this score can continue a track."""
    min_new_track_score: float = 0.5
    min_motion: float = 0.012
    """Mean frame difference of log intensity in the bounding box that is required to start a track."""
    min_height_px: float = 20
    duplicate_distance: tuple[float, float] = (0.14, 0.45)
    """Horizontal and vertical distance within which two cells of the output describe one person."""
    reflection_half_width: float = 0.2
    min_reflected_score_ratio: float = 0.7
    """A detection below another is its reflection, if the other has this fraction of its score."""
    max_count: int = 12


@dataclass(frozen=True, slots=True, kw_only=True)
class PersonTrackingSettings:
    """Thresholds of data association, track lifetime and the suppression of reflections."""

    gate_size: float = 0.35
    """Maximum distance of a detection from a track's prediction."""
    gate_growth_per_s: float = 0.6
    """Growth of the gate with the time since the track's last detection."""
    occlusion_distance: float = 0.55
    """When two trunks are closer, the limbs of one person enter the crop of the other."""
    lost_timeout_s: float = 0.8
    """A track with no detection is closed after this time."""
    hidden_timeout_s: float = 1.5
    """The same while another person may hide it, or while frames are missing."""
    min_duration_s: float = 0.3
    """A shorter track is noise."""
    stationary_timeout_s: float = 1.5
    """A track that has not moved for this time is stationary."""
    max_sway: float = 0.25
    """Maximum displacement that does not count as movement."""
    min_person_travel: float = 0.4
    """A track that covers this distance is no fixture, so it can hide others and counts as a walker."""
    min_travel: float = 0.7
    """A track that covers this distance is a passing person. If it comes back as far, it has turned."""
    half_stride: float = 0.2
    """Distance from the trunk to the leading foot."""
    max_truncation: float = 0.08
    """Part of the body that may be above or below the image."""
    velocity_window_s: float = 0.8
    max_reflection_motion_ratio: float = 0.75
    """Maximum frame difference of a reflection, relative to the person who causes it."""
    min_reflection_phase_agreement: float = 0.8
    """Minimum mean cosine between the step phases of a reflection and of that person."""


@dataclass(frozen=True, slots=True, kw_only=True)
class CycleSettings:
    """Thresholds of gait period estimation and cycle segmentation."""

    min_step_time_s: float = 0.33
    """180 steps per minute."""
    max_step_time_s: float = 1.0
    """60 steps per minute."""
    history_s: float = 2.4
    """Duration of the observation buffer. It must exceed the slowest gait cycle."""
    min_frame_count: int = 7
    """Minimum number of frames in a cycle."""
    max_gap_s: float = 0.45
    """Maximum interval between the detections of a cycle."""
    min_amplitude: float = 0.1
    """Minimum amplitude of the detected step phasor at the fitted cadence, from 0 to 1."""
    min_observed_s: float = 1.15
    """In a shorter interval, noise can be mistaken for a fast cadence."""
    min_step_advance: float = 0.15
    """Minimum distance across the line of sight in each step. A usual step in side view covers 0.4."""
    final_min_observed_fraction: float = 0.75
    """Fraction of a track's only cycle that must have been observed."""
    final_min_new_fraction: float = 0.35
    """Fraction of the final cycle that must not overlap an earlier clip."""


@dataclass(frozen=True, slots=True, kw_only=True)
class GaitSettings:
    """All thresholds of a `GaitStage`."""

    detection: PersonDetectionSettings = PersonDetectionSettings()
    tracking: PersonTrackingSettings = PersonTrackingSettings()
    cycles: CycleSettings = CycleSettings()
    max_aspect_ratio: float = 8
    """Maximum ratio of a frame's longer side to its shorter side."""
    frame_interval_s: float = 1 / 15
    """Mean interval between the frames that are tested for motion and kept for cropping."""
    detection_interval_s: float = 0.095
    """Minimum interval between runs of the detector."""
    search_interval_s: float = 0.24
    """The same after `search_delay_s` of motion without a person, as from a burnt-in clock or foliage."""
    search_delay_s: float = 2.0
    max_changed_fraction: float = 0.5
    """A larger fraction of changed pixels is a scene change, such as a video cut."""
    boundary_interval_s: float = 0.12
    """Minimum interval between boundary maps for display."""


DEFAULT_GAIT_SETTINGS = GaitSettings()
