"""Extraction of foreground edges: those that are in the image and not in the background."""

import cv2
import numpy as np

from footfall.drivers.frames import Array

MIN_GRADIENT = 0.025
"""Minimum edge gradient, in log intensity per pixel. The edge of a soft shadow is below it."""
NOISE_FACTOR = 8
"""Multiplier of the lower tercile of a row's gradient changes. The product is about 3.5 SD of noise."""
NOISE_STRIDE = 5
"""Column stride at which the noise level is sampled."""
NOISE_WINDOW_ROWS = 9
"""Number of rows over which the noise level is averaged."""
NEIGHBOURHOOD_PX = 5
"""An edge pixel is isolated if a square of this side contains fewer edge pixels than a line through it."""

_SMOOTHING_KERNEL = np.array([1, 3, 4, 3, 1], np.float32) / 12
_GRADIENT_KERNEL = np.array([-1, 0, 1], np.float32) / 2
# The gradient minus its local mean.
_HIGH_PASS_KERNEL = np.convolve(_GRADIENT_KERNEL, np.eye(7)[3] - 1 / 7).astype(np.float32)


def compute_foreground_edges(log_intensity: Array, background: Array) -> Array:
    """Return the strength of sharp vertical edges that `background` lacks, with 1 as detection threshold.

    This rejects shadows on a wall (no sharp edge), shadows on the floor (few vertical edges), and the
    position that a person has left (the edges are in the background, and not in the image).
    """
    change = np.abs(cv2.sepFilter2D(log_intensity - background, -1, _HIGH_PASS_KERNEL, _SMOOTHING_KERNEL))
    gradient = np.abs(cv2.sepFilter2D(log_intensity, -1, _GRADIENT_KERNEL, _SMOOTHING_KERNEL))
    # Ground texture is coarser near the camera, so the noise level is estimated per row.
    samples = np.sort(change[:, ::NOISE_STRIDE], axis=1)
    noise = cv2.blur(samples[:, [samples.shape[1] // 3]], (1, NOISE_WINDOW_ROWS))
    threshold: Array = np.maximum(MIN_GRADIENT, NOISE_FACTOR * noise)
    return cv2.min(change, gradient) / threshold


def remove_isolated_pixels(edge_mask: Array) -> Array:
    """Return the boolean `edge_mask` as uint8, without its isolated pixels."""
    pixels = edge_mask.view(np.uint8)
    neighbour_counts = cv2.boxFilter(pixels, -1, (NEIGHBOURHOOD_PX, NEIGHBOURHOOD_PX), normalize=False)
    return np.asarray(pixels & (neighbour_counts >= NEIGHBOURHOOD_PX))
