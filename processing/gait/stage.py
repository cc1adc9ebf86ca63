"""The gait stage: converts video frames to tracking results and encoded gait cycles."""

import math
from collections import deque
from copy import replace

import numpy as np

from footfall.drivers.errors import InputError
from footfall.drivers.frames import VideoFrame
from footfall.processing.gait.clip import BoundingBox, EncodedGaitCycle, TrackingResult
from footfall.processing.gait.detection.camera_motion import CameraMotionEstimator, Similarity
from footfall.processing.gait.detection.detector import PersonDetection, build_detector_input, detect_people
from footfall.processing.gait.detection.person_crop import SceneFrame
from footfall.processing.gait.detection.track import TrackedClip
from footfall.processing.gait.detection.tracker import PersonTracker
from footfall.processing.gait.features.boundary import compute_boundary_probability
from footfall.processing.gait.features.descriptor import encode_clip
from footfall.processing.gait.preprocessing import ANALYSIS_SIZE_PX, has_image_changed, resize_shorter_side
from footfall.processing.gait.settings import DEFAULT_GAIT_SETTINGS, GaitSettings

FRAME_HISTORY_LENGTH = 48
"""Frames kept for cropping: the slowest gait cycle, and the second before it."""
CHANGED_DIFFERENCE = 0.66
"""Value of the detector's difference channel above which a pixel has changed: about 20% of its intensity."""


class GaitStage:
    """Tracks the people in front of a camera, and returns each gait cycle as soon as it is complete.

    Args:
        settings: Thresholds of detection, tracking and cycle segmentation.
    """

    def __init__(self, settings: GaitSettings = DEFAULT_GAIT_SETTINGS) -> None:
        self._settings = settings
        self._frames: deque[SceneFrame] = deque(maxlen=FRAME_HISTORY_LENGTH)
        self._tracker = PersonTracker(self._frames, settings)
        self._previous_s: float
        self._next_frame_s: float
        self._reset_scene()

    def push(
        self, frame: VideoFrame, *, boundary: bool = False
    ) -> tuple[TrackingResult, list[EncodedGaitCycle]]:
        """Process one video frame.

        Args:
            frame: The next frame. A timestamp that decreases starts a new scene.
            boundary: Whether to add a boundary map for display to a few tracking results per second.

        Returns:
            The people in the frame, and the gait cycles that the frame completes.

        Raises:
            InputError: The frame is empty, or its aspect ratio exceeds `max_aspect_ratio`.
        """
        row_count, column_count = frame.preview.shape
        max_ratio = self._settings.max_aspect_ratio
        if not 0 < row_count <= max_ratio * column_count <= max_ratio**2 * row_count:
            raise InputError(
                f"A frame of {column_count} x {row_count} pixels is too narrow: the maximum aspect ratio is "
                f"{max_ratio:g}:1. Use the uncropped video."
            )
        cycles = self.flush() if frame.time_s < self._previous_s else []
        self._previous_s = frame.time_s
        if frame.time_s >= self._next_frame_s:
            interval_s = self._settings.frame_interval_s
            self._next_frame_s = max(self._next_frame_s + interval_s, frame.time_s)
            cycles += self._analyse_frame(frame)
        return self._build_tracking_result(frame, boundary=boundary), cycles

    def flush(self) -> list[EncodedGaitCycle]:
        """Close all tracks and return their final cycles. Call it at the end of a file or on camera loss."""
        cycles = _encode_clips(self._tracker.flush())
        self._reset_scene()
        return cycles

    def _reset_scene(self) -> None:
        self._frames.clear()
        self._camera_motion: CameraMotionEstimator | None = None
        self._previous_s = self._next_frame_s = self._last_detection_s = self._last_boundary_s = -math.inf
        self._search_start_s = math.inf
        """Since when there has been motion without a person."""

    def _analyse_frame(self, frame: VideoFrame) -> list[EncodedGaitCycle]:
        settings, time_s, frames = self._settings, frame.time_s, self._frames
        detailed_image = resize_shorter_side(frame.preview, min(*frame.preview.shape, 2 * ANALYSIS_SIZE_PX))
        image = resize_shorter_side(detailed_image, ANALYSIS_SIZE_PX)
        if self._camera_motion is None or image.shape != frames[-1].image.shape:
            return self._start_scene(SceneFrame(time_s, image, detailed_image, Similarity()))
        people = [track.latest.detection for track in self._tracker.moving_tracks]
        is_searching = not people and time_s - self._search_start_s > settings.search_delay_s
        interval_s = settings.search_interval_s if is_searching else settings.detection_interval_s
        is_detection_due = time_s - self._last_detection_s >= interval_s
        if not people and not (is_detection_due and has_image_changed(image, frames[-1].image)):
            if is_detection_due:
                self._search_start_s = math.inf
            return []
        to_scene = self._camera_motion.estimate_transform(time_s, image, people)
        frames.append(SceneFrame(time_s, image, detailed_image, to_scene))
        if not is_detection_due:
            return []
        previous = next(
            (past for past in reversed(frames) if past.time_s <= self._last_detection_s), frames[0]
        )
        self._last_detection_s = time_s
        self._search_start_s = math.inf if people else min(self._search_start_s, time_s)
        aligned = previous.to_scene.invert().compose(to_scene).sample_image(previous.image, image.shape)
        channels = build_detector_input(image, aligned)
        if (
            np.count_nonzero(np.abs(channels[1]) > CHANGED_DIFFERENCE)
            > settings.max_changed_fraction * image.size
        ):
            return self._start_scene(replace(frames.pop(), to_scene=Similarity()))
        tracked = [track.latest.detection for track in self._tracker.tracks]
        return _encode_clips(
            self._tracker.update_tracks(detect_people(channels, tracked, settings.detection))
        )

    def _start_scene(self, frame: SceneFrame) -> list[EncodedGaitCycle]:
        cycles = self.flush()
        self._frames.append(frame)
        self._camera_motion = CameraMotionEstimator(frame.time_s, frame.image)
        self._previous_s = self._last_detection_s = frame.time_s
        return cycles

    def _build_tracking_result(self, frame: VideoFrame, *, boundary: bool) -> TrackingResult:
        tracks = [
            track
            for track in self._tracker.moving_tracks
            if len(track.history) > 1 and not track.is_reflection
        ]
        observations = [track.latest for track in tracks if track.latest.time_s == self._last_detection_s]
        if not observations:
            return TrackingResult(time_s=frame.time_s, people=0)
        latest_frame = self._frames[-1]
        scale = frame.row_count / len(latest_frame.image)
        boxes = tuple(_scale_bounding_box(observation.detection, scale) for observation in observations)
        boundary_map = None
        if boundary and frame.time_s - self._last_boundary_s >= self._settings.boundary_interval_s:
            self._last_boundary_s = frame.time_s
            crop = latest_frame.crop_window(observations[0].centre, observations[0].height)
            boundary_map = (255 * compute_boundary_probability(crop)).astype(np.uint8)
        person_count = max(len(boxes), sum(track.has_travelled for track in tracks))
        return TrackingResult(
            time_s=frame.time_s, people=person_count, box=boxes[0], boxes=boxes, boundary=boundary_map
        )


def _encode_clips(clips: list[TrackedClip]) -> list[EncodedGaitCycle]:
    return [replace(encode_clip(clip), path=path) for clip, path in clips]


def _scale_bounding_box(detection: PersonDetection, scale: float) -> BoundingBox:
    width, height = scale * detection.width, scale * detection.height
    corner = scale * detection.centre - complex(width, height) / 2
    return round(corner.real), round(corner.imag), round(width), round(height)
