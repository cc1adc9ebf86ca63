"""Person detection by a small network, which sees a frame and its difference from the previous one.

It was trained only on simulated scenes with clutter, shadows, reflections, overlays and camera shake.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.gait.preprocessing import compute_upper_median, to_log_intensity
from footfall.processing.gait.settings import PersonDetectionSettings
from footfall.processing.onnx_network import load_network

DETECTOR_PATH = Path(__file__).with_name("detector.onnx")
CELL_PX = 8
"""Side of one cell of the network's output."""
SIZE_MULTIPLE_PX = 32
REFERENCE_HEIGHT_PX = 64
DIFFERENCE_GAIN = 4
"""Scales the log intensity difference before it saturates."""
WINDOW_WIDTH_PX = 96
"""The network's cost is proportional to the width. One fixed size avoids reallocating its buffers."""
MOVING_DIFFERENCE, MIN_MOVING_PIXEL_COUNT = 0.35, 4
"""A column has motion if this many of its pixels exceed this value of the difference channel."""
_MIN_VOTE_ODDS = 0.25


def build_detector_input(image: Array, previous_image: Array) -> Array:
    """Return the network's input for two aligned uint8 images, padded to a multiple of `SIZE_MULTIPLE_PX`."""
    log_intensity = to_log_intensity(image)
    difference = log_intensity - to_log_intensity(previous_image)
    difference -= compute_upper_median(difference[2::5, 2::5])
    row_count, column_count = image.shape
    channels = np.zeros((2, *(size + -size % SIZE_MULTIPLE_PX for size in image.shape)), np.float32)
    channels[0, :row_count, :column_count] = log_intensity - cv2.mean(log_intensity)[0]
    channels[1, :row_count, :column_count] = np.tanh(DIFFERENCE_GAIN * difference)
    return channels


@dataclass(frozen=True, slots=True, kw_only=True)
class PersonDetection:
    """One person in one image, in pixels. The box may extend beyond the image."""

    centre: complex
    """The trunk's column + 1j * the row midway between crown and soles."""
    height: float
    width: float
    score: float
    step_phasor: complex
    """Its angle advances by 2π per step from 0 at heel strike. Its magnitude is the confidence, up to 1."""
    motion: float
    """Mean frame difference of log intensity in the box."""


def _select_columns(channels: Array, tracked: Sequence[PersonDetection]) -> slice:
    """Return a window of `WINDOW_WIDTH_PX` if it holds all motion and `tracked`, or else all columns."""
    moving_counts = np.count_nonzero(np.abs(channels[1]) > MOVING_DIFFERENCE, 0)
    columns: list[float] = np.flatnonzero(moving_counts >= MIN_MOVING_PIXEL_COUNT).astype(float).tolist()
    columns += [person.centre.real + side * person.width / 2 for person in tracked for side in (-1, 1)]
    if not columns or max(columns) - min(columns) > WINDOW_WIDTH_PX - 2 * CELL_PX:
        return slice(0, None)
    left = CELL_PX * round((min(columns) + max(columns) - WINDOW_WIDTH_PX) / 2 / CELL_PX)
    left = max(min(left, channels.shape[2] - WINDOW_WIDTH_PX), 0)
    return slice(left, left + WINDOW_WIDTH_PX)


def detect_people(
    channels: Array, tracked: Sequence[PersonDetection], settings: PersonDetectionSettings
) -> list[PersonDetection]:
    """Return the people in a result of `build_detector_input`, by descending score.

    Each cell of the network's output has a score, and an estimate of the nearest person's centre, size and
    step phase. The estimates that agree with the best remaining one are averaged. `tracked` holds the latest
    detection of each track.
    """
    window = _select_columns(channels, tracked)
    maps = load_network(DETECTOR_PATH).run({"images": np.ascontiguousarray(channels[None, ..., window])})[0][
        0
    ]
    rows, columns = np.nonzero(maps[0] > math.log(_MIN_VOTE_ODDS))
    logits, offset_x, offset_y, log_height, log_aspect, cos, sin = maps[:, rows, columns].astype(float)
    scores, heights = 1 / (1 + np.exp(-logits)), REFERENCE_HEIGHT_PX * np.exp(log_height.clip(-3, 3))
    x, y = CELL_PX * (columns + 0.5) + heights * offset_x, CELL_PX * (rows + 0.5) + heights * offset_y
    x += window.start
    estimates = np.stack([x, y, heights, heights * np.exp(log_aspect.clip(-3, 1)), cos, sin])
    detections: list[PersonDetection] = []
    while scores.max(initial=0) >= settings.min_score and len(detections) < settings.max_count:
        best = scores.argmax()
        max_dx, max_dy = (distance * heights[best] for distance in settings.duplicate_distance)
        is_duplicate = (np.abs(x - x[best]) < max_dx) & (np.abs(y - y[best]) < max_dy)
        weights = (scores * is_duplicate) ** 2
        mean_x, mean_y, height, width, mean_cos, mean_sin = (estimates @ weights / weights.sum()).tolist()
        box = tuple(
            slice(max(int(middle - size / 2), 0), max(int(middle + size / 2), 0) + 1)
            for middle, size in ((mean_y, height), (mean_x, width))
        )
        difference = np.arctanh(np.minimum(np.abs(channels[1][box]), 0.999)) / DIFFERENCE_GAIN
        if height >= settings.min_height_px:
            detections.append(
                PersonDetection(
                    centre=complex(mean_x, mean_y),
                    height=height,
                    width=width,
                    score=float(scores[best]),
                    step_phasor=complex(mean_cos, mean_sin),
                    motion=float(difference.sum()) / max(difference.size, 1),
                )
            )
        scores[is_duplicate] = 0
    return [
        detection
        for detection in detections
        if not any(_is_floor_reflection(detection, other, settings) for other in detections)
    ]


def _is_floor_reflection(
    detection: PersonDetection, person: PersonDetection, settings: PersonDetectionSettings
) -> bool:
    """Return whether `detection` is straight below the feet of `person`, and not much more convincing."""
    offset = (detection.centre - person.centre) / person.height
    is_below = (
        abs(offset.real) < settings.reflection_half_width and offset.imag > settings.duplicate_distance[1]
    )
    return is_below and person.score > settings.min_reflected_score_ratio * detection.score
