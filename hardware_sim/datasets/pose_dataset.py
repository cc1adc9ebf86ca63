"""Renders mannequins as gait-stage crops, with random viewpoint and lighting, and ground-truth joints."""

from typing import NamedTuple

import numpy as np

from footfall.drivers.frames import Array
from footfall.hardware_sim.rendering.backdrop import SUPERSAMPLING, Sensor, downsample_image, render_backdrop
from footfall.hardware_sim.rendering.figure import Figure, Lighting, Viewpoint, sample_surfaces
from footfall.hardware_sim.rendering.mannequin import BAG, STRIDE_LENGTH, build_mannequin
from footfall.processing.gait.clip import BODY_HEIGHT_PX, CROP_SHAPE
from footfall.processing.gait.detection.silhouette import segment_silhouettes
from footfall.processing.gait.features.pose import JOINTS

FRAME_COUNT = 9
"""Frames in a stride. An odd count samples different phases of its two steps."""
PHASE_ERROR_SD = 0.03
"""The gait stage's phase estimation error, as a fraction of a stride."""
MAX_HEADING_RAD = 0.9
_ROWS, _COLUMNS = SUPERSAMPLING * CROP_SHAPE[0], SUPERSAMPLING * CROP_SHAPE[1]
_SWAPPED_JOINTS = [JOINTS.index(name.translate(str.maketrans("01", "10"))) for name in JOINTS]


class PoseSamples(NamedTuple):
    crops: Array
    masks: Array
    """The silhouettes from the gait stage's segmentation, including its errors."""
    phase: Array
    """The noisy fraction of a step since the last initial contact."""
    joints: Array
    """(frames, joints, 2): x and y in crop pixels."""
    true_masks: Array
    """The ground-truth silhouettes, excluding shadows and bags."""


def render_pose_samples(person_seed: int, outfit: int, rng: np.random.Generator) -> PoseSamples:
    """Render one stride. `rng` samples the pass and the environment."""
    progress = (np.arange(FRAME_COUNT) + rng.uniform(0, 0.5, FRAME_COUNT)) / FRAME_COUNT
    phase = progress + rng.random()
    body = build_mannequin(phase + rng.normal(0, PHASE_ERROR_SD), person_seed, outfit, rng)
    heading_rad = rng.normal(0, 0.15) if rng.random() < 0.5 else MAX_HEADING_RAD * rng.uniform(-1, 1)
    distance = rng.uniform(2, 7)
    viewpoint = Viewpoint(rng.uniform(-0.06, rng.choice([0.15, 0.3, 0.5])), distance, rng.normal(0, 0.02))
    travel = STRIDE_LENGTH * (progress - 0.5) + rng.normal(0, 0.1 * distance)
    positions = np.outer(travel, [np.cos(heading_rad), 0, -np.sin(heading_rad)])
    surfaces = sample_surfaces(body, person_seed, outfit)
    figure = Figure.from_mannequin(body, surfaces, heading_rad, positions, viewpoint, Lighting.from_rng(rng))
    figure = _centre_figure(figure, progress, rng)

    backdrop = render_backdrop((_ROWS, 2 * _COLUMNS), rng)
    if rng.random() < 0.15:  # Some of the clothes match the background.
        backdrop *= rng.choice(surfaces[:, 0]) / backdrop.mean()
    background = np.stack(
        [backdrop[:, left : left + _COLUMNS] for left in (0.9 * _COLUMNS * progress).astype(int)]
    )
    scene = background.copy()
    figure.draw_surroundings(scene)
    materials = figure.draw_body(scene, rng)
    sensor = Sensor.from_rng(rng)
    crops = sensor.capture_images(scene, rng)
    masks = segment_silhouettes(
        crops, sensor.capture_images(_add_background_errors(background, scene, rng), rng)
    )

    joints = np.stack([figure.get_joint(name)[:, :2] for name in JOINTS], 1) / SUPERSAMPLING - 0.5
    joints = np.where((phase % 1 < 0.5)[:, None, None], joints, joints[:, _SWAPPED_JOINTS])
    true_masks = ((materials >= 0) & (materials != BAG)).astype(np.uint8) * np.uint8(255)
    true_masks = downsample_image(true_masks.reshape(-1, _COLUMNS)).reshape(crops.shape)
    return PoseSamples(crops, masks, 2 * phase % 1, joints.astype(np.float32), true_masks)


def _centre_figure(figure: Figure, progress: Array, rng: np.random.Generator) -> Figure:
    """Centre the figure in a window that moves linearly, with errors like those of the gait stage."""
    slopes, starts = np.polyfit(progress - 0.5, np.stack(figure.measure_extent(), 1), 1)
    error_sd = starts[2] * np.array([0.025, 0.015, 0.028])
    x, y, height = (rng.normal(starts, error_sd) + np.outer(progress - 0.5, rng.normal(slopes, error_sd))).T
    scale = SUPERSAMPLING * BODY_HEIGHT_PX / height
    return figure.apply_transform(scale, _COLUMNS / 2 - scale * x, _ROWS / 2 - scale * y)


def _add_background_errors(background: Array, scene: Array, rng: np.random.Generator) -> Array:
    """Add the errors of an estimated background: a residue of the walker, and misalignment."""
    if rng.random() < 0.15:
        residue = np.roll(scene - background, (1, rng.integers(-45, 45)), (0, 2))
        residue[:, : rng.integers(_ROWS)] *= rng.random() < 0.5
        background = background + np.float32(rng.uniform(0.2, 1)) * residue
    return np.roll(background, rng.choice([0, 0, 0, 0, 1, -1, 2], 2), (1, 2))
