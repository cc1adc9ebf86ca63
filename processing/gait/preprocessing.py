"""Conversion of camera frames to the downscaled log intensity images that the gait stage analyses."""

import cv2
import numpy as np

from footfall.drivers.frames import MIN_PREVIEW_ROWS, Array

ANALYSIS_SIZE_PX = MIN_PREVIEW_ROWS
"""Every frame is analysed with a shorter side of this length. Sizes in pixels refer to it."""

_BLACK_OFFSET = 24  # bounds the amplification of noise in dark pixels
_NOISE_LEVEL = 10  # grey levels; exceeds a webcam's noise after downscaling
_MAX_NOISE_PIXEL_COUNT = 20  # a hand that enters the view changes more pixels
_LOG_TABLE = np.log(np.arange(256, dtype=np.float32) + _BLACK_OFFSET)


def resize_shorter_side(image: Array, size_px: int) -> Array:
    """Resize `image` to that shorter side. Repeated halving is several times faster than one step."""
    row_count, column_count = (round(length * size_px / min(image.shape)) for length in image.shape)
    while min(image.shape) >= 2 * size_px:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_AREA)
    return cv2.resize(image, (column_count, row_count), interpolation=cv2.INTER_AREA)


def to_log_intensity(image: Array) -> Array:
    """Convert a uint8 image to log intensity, in which exposure changes and shadows are additive."""
    return cv2.LUT(image, _LOG_TABLE)


def compute_upper_median(values: Array) -> float:
    """Return the upper median of `values`, without the overhead of `np.median`."""
    return float(np.partition(values, values.size // 2, axis=None)[values.size // 2])


def has_image_changed(image: Array, reference: Array) -> bool:
    """Return whether two greyscale images differ by more than sensor noise."""
    if image.shape != reference.shape:
        return True
    changed_count = int(np.count_nonzero(cv2.absdiff(image, reference) > _NOISE_LEVEL))
    return changed_count > _MAX_NOISE_PIXEL_COUNT
