"""Feature extraction: converts a `Step` to an `EncodedStep`."""

from dataclasses import dataclass, replace

import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.foot_pose.canonical_warp import CanonicalWarp
from footfall.processing.foot_pose.pose import FootPose, select_pose
from footfall.processing.foot_pose.stance_images import FORCE_CURVE_LENGTH, STACK_SHAPE
from footfall.processing.onnx_network import OnnxNetwork
from footfall.processing.recognition.covariates import StepPart
from footfall.processing.recognition.encoding.dynamics import compute_dynamics
from footfall.processing.recognition.encoding.sample_quality import CanonicalSample, extract_sample
from footfall.processing.recognition.types import FORCE_WEIGHT, STANCE_TIME_WEIGHT, EncodedStep
from footfall.processing.registration import upright
from footfall.processing.steps.step import Step

EMBEDDING_WEIGHT, CURVE_WEIGHT = 0.45, 5
"""Weights of the embedding and of the force curve, relative to one pixel."""


@dataclass(frozen=True, kw_only=True, eq=False)
class StepEncoder:
    """Concatenates a CNN embedding, trained to be invariant to the covariates, with a PCA projection."""

    locator: OnnxNetwork
    embedder: OnnxNetwork
    pixel_indices: Array
    """Flat indices of the pixels of a canonical stack that feet can cover."""
    mean: Array
    basis: Array
    """Principal components of the vectors from `to_pca_input`."""

    def encode_step(self, step: Step) -> EncodedStep:
        """Check the quality of `step`, and compute its features and its canonical CFPI.

        The CFPI of a complete step is registered by the network cascade of Xia et al., as is that of a
        finished step without features. The features use the locator's pose, as in training.
        """
        sample = extract_sample(self.locator, step)
        if isinstance(sample, str):
            cfpi_kpa_s = None if step.down else _warp_cfpi(step, upright.register_step(step))
            return EncodedStep(step=step, cfpi_kpa_s=cfpi_kpa_s, problem=sample)
        registered_pose = (
            upright.register_step(step, sample.pose) if step.complete and not step.down else None
        )
        pose = select_pose(step, sample.pose, registered_pose)
        if pose.side != step.side:
            step = replace(step, side=pose.side)
        return EncodedStep(
            step=step,
            cfpi_kpa_s=_warp_cfpi(step, pose),
            features=self.compute_features(sample),
            dynamics=compute_dynamics(step, sample.stack) if sample.part == StepPart.COMPLETE else None,
            part=sample.part,
        )

    def warm_up(self) -> None:
        """Load everything that `encode_step` uses, so that the first step has no extra latency."""
        for network in (self.locator, self.embedder):
            network(np.zeros(STACK_SHAPE, np.float32))
        upright.warm_up()

    def compute_features(self, sample: CanonicalSample) -> Array:
        """Return the embedding, the PCA coordinates, log stance time and log mean force, concatenated."""
        parts = (
            EMBEDDING_WEIGHT * self.embedder(sample.stack),
            (to_pca_input(sample, self.pixel_indices) - self.mean) @ self.basis,
            sample.temporal_features[FORCE_CURVE_LENGTH:] * (STANCE_TIME_WEIGHT, FORCE_WEIGHT),
        )
        return np.concatenate(parts, dtype=np.float32)


def to_pca_input(sample: CanonicalSample, pixel_indices: Array) -> Array:
    """Return the input of the PCA: the pixels at `pixel_indices`, then the weighted force curve."""
    return np.concatenate(
        [sample.stack.ravel()[pixel_indices], CURVE_WEIGHT * sample.temporal_features[:FORCE_CURVE_LENGTH]]
    )


def _warp_cfpi(step: Step, pose: FootPose) -> Array:
    return CanonicalWarp(pose, step.origin_mm, step.pitch_mm).resample_images(step.cfpi_kpa_s)
