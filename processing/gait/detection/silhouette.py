"""Segmentation of the walker from the background and from the walker's shadow."""

import cv2
import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.gait.clip import BODY_HEIGHT_PX
from footfall.processing.gait.detection.edges import (
    NOISE_STRIDE,
    compute_foreground_edges,
    remove_isolated_pixels,
)
from footfall.processing.gait.preprocessing import compute_upper_median, to_log_intensity

# Log intensity differences.
MIN_CONTRAST = 0.04
"""Minimum difference between the walker and the background."""
SIGNIFICANT_CONTRAST = 2 * MIN_CONTRAST
MAX_SHADOW_DEPTH = 0.55
"""A darker region beside the trunk is a bag."""

OUTLINE_PEAK_FRACTION, RIM_PEAK_FRACTION = 0.25, 0.36
"""Fractions of a row's median peak: the minimum edge strength, and the contrast at the silhouette's rim."""
NOISE_FACTOR = 4
"""Multiplier of the median contrast, which estimates the noise."""
BLUR_SIGMA_PX = 0.6
MIN_BACKGROUND_FRACTION = 0.02
"""The extrapolated shadow tends to 0 where a smaller fraction of the neighbourhood is background."""
SHADOW_PERCENTILES, MAX_SHADOW_DEPTH_RATIO, MAX_SHADOW_TO_TRUNK_RATIO = (55, 85), 1.2, 0.85
"""A shadow's depth at the upper percentile is bounded by these ratios to the lower and to the trunk."""

# Lengths in body heights, with rows measured from the top of the head.
MAX_VERTICAL_GAP, MAX_HORIZONTAL_GAP = 0.09, 0.32
"""Gaps that are closed along an edge, and between the back and the front of the body."""
SHADOW_KERNEL_SIZE = 0.03, 0.2
"""(height, width) of the box filter that extrapolates a shadow."""
PEAK_SMOOTHING_HEIGHT = 0.06
CHEST_ROW_RANGE, TRUNK_HALF_WIDTH = (0.15, 0.45), 0.13
MIN_SHADOW_AREA = 0.01
_MARGIN_SAMPLES = np.s_[:, ::3, [0, 3, 6, -7, -4, -1]]


def segment_silhouettes(crops: Array, backgrounds: Array) -> Array:
    """Return soft masks from 0 to 255 for a stack of uint8 crops, which guide the pose network.

    Foreground edges define a hull around the walker. Changes outside it are shadow, which is smooth. The
    shadow is extrapolated into the hull and subtracted before the background difference is thresholded.
    """
    shape, height = crops.shape, BODY_HEIGHT_PX
    log_intensity, background = (
        to_log_intensity(images.reshape(-1, shape[2])) for images in (crops, backgrounds)
    )
    exposures = np.median((log_intensity - background).reshape(shape)[_MARGIN_SAMPLES], (1, 2))
    background += exposures.repeat(shape[1])[:, None]
    hull = _compute_hull(compute_foreground_edges(log_intensity, background), shape, height)
    change = cv2.GaussianBlur(log_intensity - background, (3, 3), BLUR_SIGMA_PX)
    background_mask = (1 - hull).astype(np.float32)
    kernel_size = _build_kernel(*np.multiply(SHADOW_KERNEL_SIZE, height)).shape[::-1]
    background_fraction = cv2.blur(background_mask, kernel_size) + MIN_BACKGROUND_FRACTION
    change -= cv2.blur(change * background_mask, kernel_size) / background_fraction
    noise = compute_upper_median(np.abs(change[::NOISE_STRIDE, ::NOISE_STRIDE]))
    min_contrast = max(MIN_CONTRAST, NOISE_FACTOR * noise)
    contrast = _remove_cast_shadow(change * hull, shape, height)
    rim_contrast = np.maximum(min_contrast, RIM_PEAK_FRACTION * _compute_median_peak(contrast, shape, height))
    return np.asarray(255 * np.clip(contrast / rim_contrast - 0.5, 0, 1).reshape(shape), np.uint8)


def _compute_hull(edges: Array, shape: tuple[int, ...], height: float) -> Array:
    """Return the mask of the region that the walker's edges enclose, dilated by one pixel."""
    threshold = np.maximum(1, OUTLINE_PEAK_FRACTION * _compute_median_peak(edges, shape, height))
    edge_mask = remove_isolated_pixels(edges > threshold)
    hull = cv2.dilate(edge_mask, _build_kernel(MAX_VERTICAL_GAP * height, 0))
    hull = cv2.morphologyEx(
        hull, cv2.MORPH_CLOSE, _build_kernel(0, MAX_HORIZONTAL_GAP * height), borderValue=0
    )
    return cv2.dilate(hull, _build_kernel(3, 3))


def _remove_cast_shadow(change: Array, shape: tuple[int, ...], height: float) -> Array:
    """Return the contrast minus that of a sharp shadow: a uniform, mild darkening beside the trunk."""
    contrast = np.abs(change)
    mean = change.reshape(shape).mean(0)
    top = (np.abs(mean).max(1) > SIGNIFICANT_CONTRAST).argmax()
    chest = slice(top + round(CHEST_ROW_RANGE[0] * height), top + round(CHEST_ROW_RANGE[1] * height) + 1)
    trunk_x = (mean[top : chest.stop] ** 4).sum(0).argmax()  # the 4th power favours depth over area
    off_trunk_columns = np.abs(np.arange(shape[2]) - trunk_x) > TRUNK_HALF_WIDTH * height
    off_trunk = change.reshape(shape)[:, chest, off_trunk_columns]
    depths = -off_trunk[off_trunk < -SIGNIFICANT_CONTRAST]
    if len(depths) < MIN_SHADOW_AREA * height**2 * shape[0]:
        return contrast
    lower_depth, upper_depth = np.percentile(depths, SHADOW_PERCENTILES)
    if upper_depth > min(
        MAX_SHADOW_DEPTH_RATIO * lower_depth,
        MAX_SHADOW_DEPTH,
        MAX_SHADOW_TO_TRUNK_RATIO * -mean[chest, trunk_x].mean(),
    ):
        return contrast
    return np.where(change < 0, np.maximum(contrast - np.float32(upper_depth), 0), contrast)


def _compute_median_peak(values: Array, shape: tuple[int, ...], height: float) -> Array:
    """Return, for each row of the stack, the median over frames of the maximum in that row."""
    peak = np.median(values.max(1).reshape(shape[:2]), axis=0)[:, None]
    return np.tile(cv2.blur(peak, (1, int(PEAK_SMOOTHING_HEIGHT * height) | 1)), (shape[0], 1))


def _build_kernel(rows: float, columns: float) -> Array:
    return np.ones((int(rows) | 1, int(columns) | 1), np.uint8)
