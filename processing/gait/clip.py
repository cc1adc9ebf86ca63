"""Output types of the gait stage."""

from copy import replace
from dataclasses import dataclass

import msgspec

from footfall.drivers.frames import Array
from footfall.processing.sample_problem import SampleProblem

CROP_SHAPE = (72, 56)
MAX_CLIP_FRAME_COUNT = 11
"""Maximum frames in a clip, evenly spaced. An odd count samples the two steps at different phases."""
BODY_HEIGHT_PX = 64
"""The walker's height in a crop. The remaining rows are equal margins above and below."""

BoundingBox = tuple[int, int, int, int]
"""(left, top, width, height) in the frame's pixels."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class TrackingResult:
    """The people tracked in one frame."""

    time_s: float
    people: int
    """The number of people."""
    box: BoundingBox | None = None
    """The first of `boxes`."""
    boxes: tuple[BoundingBox, ...] = ()
    """One per detection, oldest track first. A person who is hidden by another has none."""
    boundary: Array | None = None
    """The first detection's probability-of-boundary map as uint8, if computed for this frame."""


class GaitClip(msgspec.Struct, frozen=True, kw_only=True, eq=False):
    """One gait cycle of one walker, or one frame of a track that had no usable cycle."""

    track: int
    """ID of the track. All clips of one pass in front of the camera have the same ID."""
    time_s: Array
    """(frames,)"""
    crops: Array
    """(frames, height, width) uint8: the walker, scaled to `BODY_HEIGHT_PX` and facing right.

    The crop window moves at constant velocity, which preserves the walker's vertical and horizontal
    oscillation.
    """
    masks: Array
    """Soft foreground masks from 0 to 255, with the shape of `crops`."""
    period_s: float = 0.0
    """Duration of a cycle of two steps, or 0 if no cycle was found."""
    speed_heights_s: float = 0.0
    """Velocity of the crop window in body heights per second. Negative if the crops were mirrored."""
    problem: SampleProblem | None = None
    """The reason why the clip is unusable for recognition, or None."""
    has_concurrent_walker: bool = msgspec.field(default=False, name="company")
    """Whether another person was in view during this track, so that the cycle may belong to either."""

    @property
    def start_s(self) -> float:
        return float(self.time_s[0])

    @property
    def end_s(self) -> float:
        return float(self.time_s[-1])


@dataclass(frozen=True, slots=True)
class WalkerPath:
    """The ends of a pass. A position is (to the right, away from the camera), in approximate body heights."""

    start_s: float
    end_s: float
    start_position: tuple[float, float]
    end_position: tuple[float, float]


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class EncodedGaitCycle:
    """A clip with the descriptor that the default recognition method compares."""

    clip: GaitClip
    features: Array | None
    """(n,) float32, or None if `clip.problem` is set."""
    path: WalkerPath | None = None
    """The pass so far, or None if the person has hardly moved. The gallery does not store it."""

    def reject_if_concurrent(self) -> EncodedGaitCycle:
        """Mark the cycle as unusable if another person was in view.

        This is for callers that cannot tell the tracks apart, such as enrolment.
        """
        if not self.clip.has_concurrent_walker:
            return self
        return EncodedGaitCycle(
            clip=replace(self.clip, problem=SampleProblem.CONCURRENT_WALKER_IN_VIEW), features=None
        )
