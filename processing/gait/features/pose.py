"""Estimation of a walker's joints and body mask in each crop of a clip.

One small network predicts both. It was trained only on the simulator's mannequins.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.gait.clip import GaitClip
from footfall.processing.gait.cycle import estimate_step_phase
from footfall.processing.gait.preprocessing import to_log_intensity
from footfall.processing.onnx_network import OnnxNetwork, load_network

POSE_NETWORK_PATH = Path(__file__).with_name("pose.onnx")
LIMB_JOINTS = "elbow", "wrist", "knee", "ankle", "heel", "toe"
JOINTS = "head", "nose", "neck", "pelvis", *(f"{name}{limb}" for limb in (0, 1) for name in LIMB_JOINTS)
"""Limb 0 is the leg with the most recent heel strike, and the arm that swings forward with it."""
MASK_LOGIT_SPAN = 5
"""Range of logits that is mapped linearly to mask values from 0 to 1."""
CONTRAST_FLOOR = 0.1
"""In log intensity. It keeps standardisation from amplifying the noise of a uniform crop."""


def build_network_input(crops: Array, masks: Array, phase: Array) -> dict[str, Array]:
    """Return the network's inputs by name. `phase` is the fraction of a step since the last heel strike."""
    log_intensity = to_log_intensity(crops.reshape(len(crops), -1))
    log_intensity -= log_intensity.mean(1, keepdims=True)
    log_intensity /= log_intensity.std(1, keepdims=True) + np.float32(CONTRAST_FLOOR)
    images = np.stack([log_intensity.reshape(crops.shape), masks * np.float32(1 / 255)], 1)
    return {
        "images": images,
        "phase": np.stack([np.cos(np.pi * phase), np.sin(np.pi * phase)], 1, dtype=np.float32),
    }


@dataclass(frozen=True, slots=True, eq=False)
class BodyPoses:
    """The pose network's output for a clip. Each array has one row per frame."""

    phase: Array
    """Fraction of a step since the last heel strike."""
    joints: Array
    """In the order of `JOINTS`, as column + 1j * row."""
    body_masks: Array
    """Soft masks of the body from 0 to 1, which exclude shadows and bags."""

    @classmethod
    def from_network(cls, network: OnnxNetwork, crops: Array, masks: Array, phase: Array) -> Self:
        joints, logits = network.run(build_network_input(crops, masks, phase))
        return cls(phase, joints[:, 0] + 1j * joints[:, 1], (logits / MASK_LOGIT_SPAN + 0.5).clip(0, 1))

    def get_joint(self, name: str) -> Array:
        """Return (2 frames,) positions: those of limb 0, then of limb 1. An unpaired joint is repeated."""
        names = (name, name) if name in JOINTS else (f"{name}0", f"{name}1")
        return self.joints[:, [JOINTS.index(joint_name) for joint_name in names]].T.ravel()

    @property
    def stride_phase_rad(self) -> Array:
        """The phase for each element of `get_joint`: 2π per stride of that limb."""
        return np.asarray(np.pi * np.concatenate([self.phase, self.phase + 1]))


def estimate_poses(clip: GaitClip) -> BodyPoses:
    phase = estimate_step_phase(clip) / (2 * np.pi) % 1
    return BodyPoses.from_network(load_network(POSE_NETWORK_PATH), clip.crops, clip.masks, phase)
