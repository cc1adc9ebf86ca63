"""Extraction of a walker's size-normalised, right-facing crops from a sequence of frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.gait.clip import BODY_HEIGHT_PX, CROP_SHAPE, GaitClip
from footfall.processing.gait.detection.camera_motion import Similarity
from footfall.processing.gait.detection.detector import PersonDetection
from footfall.processing.gait.detection.silhouette import segment_silhouettes
from footfall.processing.gait.features.patches import HEAD_ROW
from footfall.processing.gait.features.pose import POSE_NETWORK_PATH, BodyPoses
from footfall.processing.onnx_network import load_network

OUTLIER_SCALE, IRLS_ITERATION_COUNT = 0.04, 3
"""The residual in body heights at which a point has half weight in the line fit, and its iterations."""
FRAMING_SAMPLE_COUNT = 3
"""Frames whose joints correct the window."""
LOWEST_JOINT_ROW = 67.6
SCALE_CORRECTION_RANGE = 0.8, 1.25
BACKGROUND_DISTANCE = 1.2
"""A frame in which the walker is this many body heights from a crop shows that crop's background."""
BACKGROUND_COST_PER_S = 0.03
"""Preference for a recent background, in body heights of that distance."""


@dataclass(frozen=True, slots=True, eq=False)
class SceneFrame:
    """A frame at analysis size, with its position in the scene, whose coordinates follow the background."""

    time_s: float
    image: Array
    detailed_image: Array
    """The same at up to twice the size, for cropping a distant walker."""
    to_scene: Similarity

    def crop_window(self, centre: complex, height: float) -> Array:
        """Return the crop of a person with that `centre` and `height` in scene coordinates."""
        scale = height / BODY_HEIGHT_PX
        window = Similarity(scale, centre - scale * complex(*CROP_SHAPE[::-1]) / 2)
        to_image = self.to_scene.invert().compose(window)
        image = self.detailed_image if abs(to_image.gain) < 1 else self.image
        return Similarity(len(image) / len(self.image)).compose(to_image).sample_image(image, CROP_SHAPE)


@dataclass(frozen=True, slots=True, eq=False)
class PersonObservation:
    """A detection, with its centre and height in scene coordinates."""

    time_s: float
    detection: PersonDetection
    centre: complex
    height: float
    floor_position: complex
    """Offset to the right + 1j * distance from the camera, in body heights, for a 53° field of view."""
    is_whole: bool
    """False if the image's border may cut the body."""


def extract_clip(
    frames: Sequence[SceneFrame],
    observations: Sequence[PersonObservation],
    frame_history: Sequence[SceneFrame],
    track_history: Sequence[PersonObservation],
) -> GaitClip:
    """Crop the walker from `frames`, in a window that follows a linear fit to `observations`.

    A crop's background comes from the frame of `frame_history` in which the walker is farthest away,
    according to `track_history`.
    """
    time_s = np.array([frame.time_s for frame in frames])
    x, y, heights = _fit_trajectory(observations, time_s).T
    history_s = np.array([frame.time_s for frame in frame_history])
    history_x = np.interp(history_s, *np.array([(past.time_s, past.centre.real) for past in track_history]).T)
    clearance = np.minimum(np.abs(history_x - x[:, None]) / heights[:, None], BACKGROUND_DISTANCE)
    clearance -= BACKGROUND_COST_PER_S * np.minimum(np.abs(history_s - time_s[:, None]), 5)
    centres = x + 1j * y
    speed_heights_s = float((x[-1] - x[0]) / heights.mean() / max(time_s[-1] - time_s[0], 1e-3))
    backgrounds = [frame_history[index] for index in clearance.argmax(1)]
    is_mirrored = speed_heights_s < 0

    def crop_frames(indices: Sequence[int]) -> tuple[Array, Array]:
        crops, background_crops = (
            np.stack([sources[index].crop_window(centres[index], heights[index]) for index in indices])[
                ..., :: -1 if is_mirrored else 1
            ]
            for sources in (frames, backgrounds)
        )
        return crops.copy(), segment_silhouettes(crops, background_crops)

    indices = np.unique(np.linspace(0, len(frames) - 1, FRAMING_SAMPLE_COUNT).round().astype(int)).tolist()
    leg_spreads = np.interp(
        time_s[indices],
        *np.array([(sample.time_s, sample.detection.step_phasor.real) for sample in observations]).T,
    )
    offset, scale = _measure_framing_error(*crop_frames(indices), np.where(leg_spreads > 0, 0.05, 0.5))
    centres += heights * (-offset.conjugate() if is_mirrored else offset)
    heights *= scale
    crops, masks = crop_frames(range(len(frames)))
    return GaitClip(track=0, time_s=time_s, crops=crops, masks=masks, speed_heights_s=speed_heights_s / scale)


def _measure_framing_error(crops: Array, masks: Array, phase: Array) -> tuple[complex, float]:
    """Return the body's offset from the crops' centre and its height, as fractions of `BODY_HEIGHT_PX`.

    The pose network's joints are several times more precise than the detector's box.
    """
    poses = BodyPoses.from_network(load_network(POSE_NETWORK_PATH), crops, masks, phase)
    head_row, ground_row = poses.get_joint("head").imag.mean(), poses.joints.imag.max(1).mean()
    scale = float(np.clip((ground_row - head_row) / (LOWEST_JOINT_ROW - HEAD_ROW), *SCALE_CORRECTION_RANGE))
    centre_row, centre_column = ((size - 1) / 2 for size in CROP_SHAPE)
    row = (head_row + ground_row) / 2 + scale * (centre_row - (HEAD_ROW + LOWEST_JOINT_ROW) / 2)
    return complex(
        poses.get_joint("pelvis").real.mean() - centre_column, row - centre_row
    ) / BODY_HEIGHT_PX, scale


def _fit_trajectory(observations: Sequence[PersonObservation], time_s: Array) -> Array:
    """Return (times, 3) columns, rows and heights from iteratively reweighted least squares."""
    values = np.array([(sample.centre.real, sample.centre.imag, sample.height) for sample in observations])
    design = np.array([(1, sample.time_s - time_s[0]) for sample in observations])
    weighted = design.T
    for _ in range(IRLS_ITERATION_COUNT):
        coefficients = np.linalg.solve(weighted @ design + 1e-9 * np.eye(2), weighted @ values)
        residuals = (values - design @ coefficients) / (OUTLIER_SCALE * values[:, 2:])
        weighted = design.T / (1 + (residuals**2).sum(1))
    trajectory = coefficients[0] + np.outer(time_s - time_s[0], coefficients[1])
    return np.asarray(np.maximum(trajectory, (-np.inf, -np.inf, values[:, 2].min() / 2)))
