"""Renders pairs of consecutive frames of random scenes, with the position and step phase of each person."""

from typing import NamedTuple

import cv2
import numpy as np

from footfall.drivers.frames import Array
from footfall.hardware_sim.rendering.backdrop import (
    SUPERSAMPLING,
    Sensor,
    draw_clock,
    draw_moving_object,
    render_backdrop,
)
from footfall.hardware_sim.rendering.figure import Figure, Lighting, Viewpoint, sample_surfaces
from footfall.hardware_sim.rendering.mannequin import STRIDE_LENGTH, build_mannequin

IMAGE_SIZE_PX = 128
HEIGHT_RANGE_PX = 22, 65, 170
"""Minimum, mode and maximum of a person's height."""
PERSON_COUNTS = 0, 1, 1, 1, 1, 2, 2, 3
BODY_AREA = 0.14
"""Typical area of a silhouette, in squared body heights."""
_CANVAS_PX = SUPERSAMPLING * IMAGE_SIZE_PX


class DetectionSample(NamedTuple):
    image: Array
    previous_image: Array
    people: Array
    """(3, 7), as `train_detector_network` describes."""


def render_detection_sample(rng: np.random.Generator) -> DetectionSample:
    images = np.stack([render_backdrop((_CANVAS_PX, _CANVAS_PX), rng)] * 2)
    for _ in range(rng.choice([0, 0, 1, 3])):
        draw_moving_object(images, rng)
    lighting, interval_s = Lighting.from_rng(rng), rng.uniform(0.06, 0.25)
    pitch_rad = rng.uniform(-0.08, rng.choice([0.2, 0.4, 0.85]))
    figures: list[Figure] = []
    people = np.tile(np.array([0, 0, 1, 1, 0, 0, 0], np.float32), (max(PERSON_COUNTS), 1))
    for index in range(rng.choice(PERSON_COUNTS)):
        neighbour = figures[-1] if figures and rng.random() < 0.6 else None
        figure, phasor = _sample_figure(lighting, pitch_rad, interval_s, neighbour, rng)
        figures.append(figure)
        x, y, height = np.array(figure.measure_extent())[:, 1] / SUPERSAMPLING
        width = np.ptp(figure.layers[0, 1, :, 0]) / SUPERSAMPLING + 0.06 * height
        people[index, :6] = x, y, height, width, phasor.real, phasor.imag
        figure.draw_surroundings(images)
    if figures and rng.random() < 0.15:  # A reflection in a glass wall.
        scale, shift = rng.uniform(0.6, 1), rng.normal(0, (0.3 * _CANVAS_PX, 10))
        offsets = np.outer((1 - scale) * _CANVAS_PX / 2 + shift, np.ones(2))
        figures[0].apply_transform(np.full(2, scale), *offsets).draw_body(
            images, rng, rng.uniform(0.08, 0.35)
        )
    owners = np.full(images.shape[1:], -1)
    for index in np.argsort(people[: len(figures), 2]):
        owners[figures[index].draw_body(images, rng)[1] >= 0] = index
    if rng.random() < 0.15:
        unoccluded = images[1].copy()
        draw_moving_object(images, rng)
        owners[images[1] != unoccluded] = -1
    frames = Sensor.from_rng(rng).capture_images(_move_camera(images, rng), rng)
    if rng.random() < 0.25:
        draw_clock(frames, rng)
    row_count, column_count = IMAGE_SIZE_PX - rng.choice([0, 8, 8, 24], 2)
    owners = owners[: SUPERSAMPLING * row_count, : SUPERSAMPLING * column_count]
    for index, (x, _, height, *_) in enumerate(people[: len(figures)]):
        visible_fraction = np.count_nonzero(owners == index) / (BODY_AREA * (SUPERSAMPLING * height) ** 2)
        people[index, 6] = np.clip(visible_fraction * (0 < x < column_count), 0.01, 1)
    previous_image, image = frames[:, :row_count, :column_count]
    return DetectionSample(image, previous_image, people)


def _sample_figure(
    lighting: Lighting,
    pitch_rad: float,
    interval_s: float,
    neighbour: Figure | None,
    rng: np.random.Generator,
) -> tuple[Figure, complex]:
    """Return a person in two frames, and the step phase in the second as a phasor, which is 0 if standing."""
    swing = rng.choice(np.array([1, rng.uniform(0.6, 1), 0]), p=[0.75, 0.13, 0.12]).item()
    strides = np.array([-interval_s / rng.uniform(0.8, 1.6), 0]) * (swing > 0)
    phase, seed = rng.random(), int(rng.integers(2**40, 2**41))
    body = build_mannequin(phase + strides, seed, 0, rng, swing=swing)
    heading_rad = rng.choice([rng.normal(0, 0.3), rng.uniform(0, np.pi)]) + np.pi * rng.integers(2)
    positions = np.outer(STRIDE_LENGTH * swing * strides, [np.cos(heading_rad), 0, -np.sin(heading_rad)])
    positions[0] += rng.choice([0, 0.01]) * rng.standard_normal(3)
    viewpoint = Viewpoint(pitch_rad, rng.uniform(1.5, 7), rng.normal(0, 0.02 + 0.15 * abs(pitch_rad)))
    figure = Figure.from_mannequin(
        body, sample_surfaces(body, seed, 0), heading_rad, positions, viewpoint, lighting
    )
    if neighbour:
        x, y, height = np.array(neighbour.measure_extent())[:, 1]
        x, y, height = np.array([x, y, height]) + height * rng.normal(0, (0.4, 0.08, 0.12))
    else:
        height = SUPERSAMPLING * rng.triangular(*HEIGHT_RANGE_PX)
        x = rng.uniform(-0.03, 1.03) * _CANVAS_PX
        y = _CANVAS_PX / 2 + rng.uniform(-1, 1) * (abs(_CANVAS_PX - height) / 2 + 0.12 * height)
    unit_x, unit_y, unit_height = np.array(figure.measure_extent())[:, 1]
    scale = np.full(2, height / unit_height)
    phasor = complex(np.exp(4j * np.pi * phase)) * (swing > 0)
    return figure.apply_transform(scale, x - scale * unit_x, y - scale * unit_y), phasor


def _move_camera(images: Array, rng: np.random.Generator) -> Array:
    """Add to the earlier image camera shake that was not compensated, and a change of light."""
    amplitude = rng.choice([0, 0, 0.3, 1, 3])
    matrix: Array = cv2.getRotationMatrix2D((_CANVAS_PX / 2,) * 2, rng.normal(0, 0.2 * amplitude), 1)
    matrix[:, 2] += rng.normal(0, amplitude, 2)
    images[0] = cv2.warpAffine(images[0], matrix, images.shape[1:], borderMode=cv2.BORDER_REPLICATE)
    gain = rng.normal(0, rng.choice([0, 0.01, 0.08]), (4, 4)).astype(np.float32)
    images[0] *= np.exp(cv2.resize(gain, images.shape[1:]))
    return images
