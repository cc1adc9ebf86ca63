"""The default gait descriptor: bone trajectories, limb silhouettes and oriented edge histograms.

The histograms are those of pbHOG, with three changes for robustness to a change of scene: the cells are
aligned to the joints, edges are weighted by the body mask, and the sequence is reduced to its mean and first
harmonic.
"""

import functools
import math
from collections.abc import Mapping

import cv2
import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.gait.clip import EncodedGaitCycle, GaitClip
from footfall.processing.gait.features.gradient_histograms import compute_cell_histograms, compute_gradients
from footfall.processing.gait.features.patches import (
    BODY_SHAPE,
    LIMB_SHAPE,
    BodyPatches,
    extract_body_patches,
    extract_foot_patches,
    extract_head_patches,
    extract_shin_patches,
)
from footfall.processing.gait.features.pose import POSE_NETWORK_PATH, BodyPoses, estimate_poses
from footfall.processing.gait.preprocessing import to_log_intensity

DESCRIPTOR_VERSION = 7
"""Increment it when `encode_clip` or its models change. Stored features are then recomputed from clips."""
VARIATION_MODEL_PATH = POSE_NETWORK_PATH.with_name("variation.npz")

BODY_CELL_PX, LIMB_CELL_PX = 4, 3
ORIENTATION_COUNT = 8
PHASE_COUNT, PHASE_CONCENTRATION = 6, 3
"""Number of phase bins into which edges are pooled, and the von Mises concentration of the weights."""
BONE_PHASE_COUNT, BONE_PHASE_CONCENTRATION = 10, 12
EDGE_NOISE_FLOOR = 0.04
"""In log intensity per pixel. It keeps local contrast normalisation from amplifying weaker edges."""
NORMALISATION_WINDOW_PX, NORMALISATION_SIGMA_CELLS = 7, 1.6
"""Neighbourhood sizes for the contrast normalisation of pixels and of cells."""
UNSIGNED_EDGE_WEIGHT = 0.7
"""Weight of a limb's unsigned edge histogram. The sign depends on the intensity of the floor."""
BONES = (
    ("pelvis", "knee"), ("knee", "ankle"), ("heel", "toe"), ("neck", "elbow"), ("elbow", "wrist"),
    ("neck", "pelvis"), ("head", "neck"), ("head", "nose"),
)  # fmt: skip
DETAIL_BLOCK_NORM = 0.2
"""Norm of each other block relative to the body block, which has several times their weight in the score."""

BODY_BLOCK_SHAPE = (3, *(size // BODY_CELL_PX for size in BODY_SHAPE), ORIENTATION_COUNT)
"""The first axis holds the mean, and the cosine and sine coefficients at the step frequency."""
_SHIN_BLOCK_LENGTH = 3 * math.prod(LIMB_SHAPE) // LIMB_CELL_PX**2 * 2 * ORIENTATION_COUNT
_OUTLINE_SHAPE, _ROLL_SHAPE = (8, 7), (8, 12)
BLOCK_LENGTHS = {
    "body": math.prod(BODY_BLOCK_SHAPE),
    "shins": _SHIN_BLOCK_LENGTH,
    "movement": 2 * len(BONES) * BONE_PHASE_COUNT,
    "outline": 3 * math.prod(_OUTLINE_SHAPE),
    "roll": 3 * math.prod(_ROLL_SHAPE),
}
"""The descriptor's blocks in order, with their lengths."""

_PHASES_RAD = np.linspace(0, 2 * np.pi, PHASE_COUNT, endpoint=False)
_FOURIER_BASIS = np.stack(
    [np.full(PHASE_COUNT, 0.5**0.5), np.cos(_PHASES_RAD), np.sin(_PHASES_RAD)], dtype=np.float32
)


def encode_clip(clip: GaitClip) -> EncodedGaitCycle:
    """Return `clip` with its unit-norm descriptor, or with None if `clip.problem` is set."""
    if clip.problem:
        return EncodedGaitCycle(clip=clip, features=None)
    features = compute_descriptor(clip.crops, estimate_poses(clip), load_variation_model())
    return EncodedGaitCycle(clip=clip, features=features)


def compute_descriptor(crops: Array, poses: BodyPoses, whitenings: Mapping[str, Array]) -> Array:
    """Return the unit-norm descriptor of one gait cycle.

    Args:
        crops: The clip's greyscale crops.
        poses: The joints and body masks of those crops.
        whitenings: For each block of `compute_unwhitened_blocks`, its mean in row 0 and its whitening matrix
            in the remaining rows.
    """
    log_intensity = to_log_intensity(crops.reshape(len(crops), -1))
    limbs = _extract_limb_patches(log_intensity, poses)
    detail_blocks = [normalise_l2(_compute_limb_block(limbs[0]).ravel())]
    for name, values in _compute_blocks(poses, limbs).items():
        detail_blocks.append((values - whitenings[name][0]) @ whitenings[name][1:])
    body_block = normalise_l2(_compute_body_block(extract_body_patches(log_intensity, poses)).ravel())
    blocks = body_block, DETAIL_BLOCK_NORM * np.concatenate(detail_blocks)
    return normalise_l2(np.concatenate(blocks, dtype=np.float32))


def compute_unwhitened_blocks(crops: Array, poses: BodyPoses) -> dict[str, Array]:
    """Return the blocks that are whitened against within-subject variation, before whitening."""
    log_intensity = to_log_intensity(crops.reshape(len(crops), -1))
    return _compute_blocks(poses, _extract_limb_patches(log_intensity, poses))


def normalise_l2(vectors: Array) -> Array:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9))


@functools.cache
def load_variation_model() -> dict[str, Array]:
    """Load the within-subject variation of simulated walkers: the whitenings, and `changes`.

    `changes` holds the principal directions of variation of the whole descriptor.
    """
    with np.load(VARIATION_MODEL_PATH) as file:
        return {name: values.astype(np.float32) for name, values in file.items()}


def _extract_limb_patches(log_intensity: Array, poses: BodyPoses) -> list[BodyPatches]:
    return [
        extract(log_intensity, poses)
        for extract in (
            extract_shin_patches,
            extract_foot_patches,
            extract_head_patches,
        )
    ]


def _compute_blocks(poses: BodyPoses, limbs: list[BodyPatches]) -> dict[str, Array]:
    bones = np.stack([poses.get_joint(end) - poses.get_joint(start) for start, end in BONES], 1)
    leg_length = np.abs(bones[:, :2]).sum(1).mean()
    height = leg_length + np.abs(poses.get_joint("head") - poses.get_joint("pelvis")).mean()
    movement = _aggregate_by_phase(
        bones / height, poses.stride_phase_rad, BONE_PHASE_COUNT, BONE_PHASE_CONCENTRATION
    )
    feet = limbs[1]
    foot_masks = _aggregate_by_phase(feet.masks, feet.phase_rad, PHASE_COUNT, PHASE_CONCENTRATION)
    roll = np.tensordot(_FOURIER_BASIS, foot_masks, 1)
    return {
        "movement": np.ravel([movement.real, movement.imag]),
        "outline": np.ravel([_resize_image(limb.masks.mean(0), _OUTLINE_SHAPE) for limb in limbs]),
        "roll": np.ravel([_resize_image(harmonic, _ROLL_SHAPE) for harmonic in roll]),
    }


def _resize_image(image: Array, shape: tuple[int, int]) -> Array:
    return cv2.resize(image, shape[::-1], interpolation=cv2.INTER_AREA)


def _aggregate_by_phase(values: Array, phase_rad: Array, phase_count: int, concentration: float) -> Array:
    """Return the von Mises weighted mean of `values` at each of `phase_count` evenly spaced phases."""
    offsets_rad = phase_rad - np.linspace(0, 2 * np.pi, phase_count, endpoint=False)[:, None]
    weights = np.exp(concentration * np.cos(offsets_rad), dtype=np.float32)
    return np.tensordot(weights / weights.sum(1, keepdims=True), values, 1)


def _compute_edge_histograms(patches: BodyPatches, masks: Array, cell_px: int) -> list[Array]:
    """Return contrast-normalised edge histograms per phase, split into the two gradient polarities."""
    magnitude, angle = compute_gradients(patches.log_intensity)
    energy = (magnitude * masks).reshape(-1, angle.shape[2]) ** 2
    local_rms = np.sqrt(np.abs(cv2.blur(energy, (NORMALISATION_WINDOW_PX, NORMALISATION_WINDOW_PX))))
    weight = (energy / (local_rms + EDGE_NOISE_FLOOR) ** 2).reshape(angle.shape)
    cells = compute_cell_histograms(weight, angle, bin_count=2 * ORIENTATION_COUNT, cell_px=cell_px)
    pooled = _aggregate_by_phase(cells, patches.phase_rad, PHASE_COUNT, PHASE_CONCENTRATION)
    return np.split(np.sqrt(pooled), 2, -1)


def _compute_body_block(patches: BodyPatches) -> Array:
    dilated_masks = cv2.blur(cv2.dilate(np.vstack(list(patches.masks)), np.ones((3, 3), np.uint8)), (3, 3))
    dilated_masks = dilated_masks.reshape(patches.masks.shape)
    # Background texture moves through the crop with both polarities, so it cancels in the difference.
    signed = np.subtract(*_compute_edge_histograms(patches, dilated_masks, BODY_CELL_PX))
    energy = np.stack(
        [cv2.GaussianBlur(pose, (0, 0), NORMALISATION_SIGMA_CELLS) for pose in (signed**2).sum(-1)]
    )
    return np.tensordot(_FOURIER_BASIS, signed / np.sqrt(energy + energy.mean() / 10 + 1e-9)[..., None], 1)


def _compute_limb_block(patches: BodyPatches) -> Array:
    positive, negative = _compute_edge_histograms(patches, patches.masks, LIMB_CELL_PX)
    unsigned = positive + negative
    edges = np.concatenate(
        [positive - negative, UNSIGNED_EDGE_WEIGHT * (unsigned - unsigned.mean(-1, keepdims=True))], -1
    )
    return np.tensordot(_FOURIER_BASIS, edges, 1)
