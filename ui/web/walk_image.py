"""A small picture of a walk's steps."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.steps.step import Step

_TILE_SHAPE = (176, 88)
_PIXEL_MM = 2.0
_MAX_STEP_COUNT = 4
_ALPHA_GAIN = 12
"""Opacity rises this much faster than the colour index, so that only unloaded cells are transparent."""


def draw_steps(steps: Sequence[Step]) -> bytes:
    """Return a PNG image of the peak pressures of the first `steps`, side by side and toes up."""
    peak_kpa = np.hstack([_warp_upright(step) for step in steps[:_MAX_STEP_COUNT]])
    indices = np.rint(255 * peak_kpa / peak_kpa.max(initial=1e-6)).astype(np.uint8)
    alpha = cv2.convertScaleAbs(indices, alpha=_ALPHA_GAIN)
    return cv2.imencode(".png", np.dstack([cv2.applyColorMap(indices, cv2.COLORMAP_TURBO), alpha]))[
        1
    ].tobytes()


def _warp_upright(step: Step) -> Array:
    cosine, sine = math.cos(step.heading_rad), math.sin(step.heading_rad)
    tile_to_step = (
        np.array([[cosine, -sine], [sine, cosine]]) * _PIXEL_MM / np.array(step.pitch_mm)[::-1, None]
    )
    step_centre, tile_centre = (
        (np.array(shape[::-1]) - 1) / 2 for shape in (step.peak_kpa.shape, _TILE_SHAPE)
    )
    matrix = np.column_stack([tile_to_step, step_centre - tile_to_step @ tile_centre])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(step.peak_kpa.astype(np.float32), matrix, _TILE_SHAPE[::-1], flags=flags)
