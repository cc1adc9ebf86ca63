"""Video of mannequins who walk past a camera in any direction, in a random scene."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from footfall.drivers.frames import VideoFrame
from footfall.hardware_sim.rendering.backdrop import SUPERSAMPLING, Sensor, render_backdrop
from footfall.hardware_sim.rendering.figure import Figure, Lighting, Viewpoint, sample_surfaces
from footfall.hardware_sim.rendering.mannequin import STRIDE_LENGTH, build_mannequin

IMAGE_SHAPE = 120, 160
BODY_HEIGHT_PX = 62
"""The height of a person at the middle of the path."""
RATE_HZ = 15
PERIOD_RANGE_S = 1.0, 1.2
DOOR_VIEWPOINT = Viewpoint(pitch_rad=0.15, distance=3.5)


class MannequinWalker(NamedTuple):
    person_seed: int
    outfit: int = 0
    delay_s: float = 0.0
    """They reach the middle of the path this long after the middle of the video."""
    lateral_offset: float = 0.0
    """To their right, in body heights."""


def render_mannequin_video(
    walkers: Sequence[MannequinWalker],
    rng: np.random.Generator,
    *,
    heading_deg: float = 0.0,
    room: int = 0,
    duration_s: float = 4.0,
    viewpoint: Viewpoint = DOOR_VIEWPOINT,
) -> list[VideoFrame]:
    """Render a pass. Heading 0 is to the right, and 90 away from the camera. `room` seeds the scene."""
    room_rng, heading_rad = np.random.default_rng([room, 12]), np.radians(heading_deg)
    lighting, sensor = Lighting.from_rng(room_rng), Sensor.from_rng(room_rng)
    row_count, column_count = (SUPERSAMPLING * size for size in IMAGE_SHAPE)
    time_s = np.arange(0, duration_s, 1 / RATE_HZ)
    images = np.stack([render_backdrop((row_count, column_count), room_rng)] * len(time_s))
    cos, sin, ones = np.cos(heading_rad), np.sin(heading_rad), np.ones(len(time_s))
    figures = []
    for person_seed, outfit, delay_s, lateral_offset in walkers:
        strides = (time_s - duration_s / 2 - delay_s) / rng.uniform(*PERIOD_RANGE_S)
        body = build_mannequin(strides + rng.random(), person_seed, outfit, rng)
        positions = np.outer(STRIDE_LENGTH * strides, [cos, 0, -sin]) + lateral_offset * np.array(
            [sin, 0, cos]
        )
        surfaces = sample_surfaces(body, person_seed, outfit)
        figure = Figure.from_mannequin(body, surfaces, heading_rad, positions, viewpoint, lighting)
        figures.append(
            figure.apply_transform(
                SUPERSAMPLING * BODY_HEIGHT_PX * ones, column_count / 2 * ones, row_count / 2 * ones
            )
        )
        figures[-1].draw_surroundings(images)
    for figure in sorted(figures, key=lambda figure: figure.joints[..., 2].mean()):
        figure.draw_body(images, rng)
    return [
        VideoFrame(time_s=index / RATE_HZ, image=image)
        for index, image in enumerate(sensor.capture_images(images, rng))
    ]
