"""Estimation of a camera's shake, drift and zoom from the corners of the background."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.gait.detection.detector import PersonDetection
from footfall.processing.gait.preprocessing import compute_upper_median

MAX_CORNER_COUNT, MIN_CORNER_COUNT, CORNER_SPACING_PX = 40, 8, 10
MIN_CORNER_SPREAD = 0.4
"""Fraction of the image width that the agreeing corners must span. Those on one person span less."""
MAX_STILL_CHANGE = 2.0
"""Median change of the corners' grey levels up to which the camera has not moved."""
MAX_RESIDUAL_PX = 0.6
PERSON_MARGIN = 0.6
"""Corners within this many body heights of a person may belong to them or to their shadow."""
KEYFRAME_INTERVAL_S, MAX_KEYFRAME_SHIFT_PX = 2.0, 4.0


class Similarity(NamedTuple):
    """The map `gain * z + offset` of points z = column + 1j * row, where pixel [0, 0] spans 0 to 1."""

    gain: complex = 1
    offset: complex = 0

    def apply(self, point: complex) -> complex:
        return self.gain * point + self.offset

    def compose(self, first: Similarity) -> Similarity:
        """Return the map that applies `first`, and then this one."""
        return Similarity(self.gain * first.gain, self.apply(first.offset))

    def invert(self) -> Similarity:
        return Similarity(1 / self.gain, -self.offset / self.gain)

    def sample_image(self, image: Array, shape: tuple[int, ...]) -> Array:
        """Return an image of `shape` whose point z shows the point of `image` to which z is mapped."""
        gain, offset = self.gain, self.apply(0.5 + 0.5j) - (0.5 + 0.5j)
        matrix = np.array([[gain.real, -gain.imag, offset.real], [gain.imag, gain.real, offset.imag]], float)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, shape[::-1], None, flags, cv2.BORDER_REPLICATE)


class CameraMotionEstimator:
    """Tracks corners from a keyframe (Lucas-Kanade), and fits a similarity to them with RANSAC."""

    def __init__(self, time_s: float, image: Array) -> None:
        self._to_scene = Similarity()
        self._set_keyframe(time_s, image, [])

    def estimate_transform(
        self, time_s: float, image: Array, people: Sequence[PersonDetection]
    ) -> Similarity:
        """Return the map from `image` to the first image. Without enough corners it does not change."""
        corners = self._corners[_is_clear_of(self._corners, people)]
        to_keyframe = Similarity()
        if len(corners) >= MIN_CORNER_COUNT and self._has_changed(image, corners):
            to_keyframe = self._fit_similarity(image, corners) or self._keyframe_to_scene.invert().compose(
                self._to_scene
            )
        self._to_scene = self._keyframe_to_scene.compose(to_keyframe)
        if time_s - self._keyframe_s > KEYFRAME_INTERVAL_S or abs(to_keyframe.offset) > MAX_KEYFRAME_SHIFT_PX:
            self._set_keyframe(time_s, image, people)
        return self._to_scene

    def _set_keyframe(self, time_s: float, image: Array, people: Sequence[PersonDetection]) -> None:
        self._keyframe_s, self._keyframe, self._keyframe_to_scene = time_s, image, self._to_scene
        corners = cv2.goodFeaturesToTrack(image, MAX_CORNER_COUNT, 0.002, CORNER_SPACING_PX)
        corners = (
            np.zeros((0, 2), np.float32) if corners is None else corners.reshape(-1, 2).astype(np.float32)
        )
        self._corners = corners[_is_clear_of(corners, people)]

    def _has_changed(self, image: Array, corners: Array) -> bool:
        columns, rows = corners.astype(int).T
        change = image[rows, columns].astype(np.float32) - self._keyframe[rows, columns]
        return compute_upper_median(np.abs(change - compute_upper_median(change))) > MAX_STILL_CHANGE

    def _fit_similarity(self, image: Array, corners: Array) -> Similarity | None:
        criteria = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.03
        moved, _, _ = cv2.calcOpticalFlowPyrLK(
            self._keyframe, image, corners, None, winSize=(8, 8), maxLevel=2, criteria=criteria
        )
        matrix, inliers = cv2.estimateAffinePartial2D(
            moved + 0.5, corners + 0.5, ransacReprojThreshold=MAX_RESIDUAL_PX, maxIters=30, refineIters=2
        )
        columns = corners[inliers.ravel() > 0, 0] if matrix is not None else corners[:0, 0]
        if (
            len(columns) < max(MIN_CORNER_COUNT, len(corners) / 2)
            or np.ptp(columns) < MIN_CORNER_SPREAD * image.shape[1]
        ):
            return None
        gain = complex(*matrix[:, 0])
        return Similarity(gain, complex(*matrix[:, 2])) if abs(gain - 1) < 0.2 else None


def _is_clear_of(corners: Array, people: Sequence[PersonDetection]) -> Array:
    is_clear = np.ones(len(corners), bool)
    for person in people:
        offsets = np.abs(corners - np.array([person.centre.real, person.centre.imag]))
        is_clear &= offsets.max(1) > PERSON_MARGIN * person.height
    return is_clear
