"""Trains the gait stage's models on simulated walkers."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np

from footfall.drivers.frames import Array
from footfall.hardware_sim.datasets.detection_dataset import render_detection_sample
from footfall.hardware_sim.datasets.pose_dataset import render_pose_samples
from footfall.processing.gait.detection.detector import DETECTOR_PATH, build_detector_input
from footfall.processing.gait.features import descriptor, pose
from footfall.processing.onnx_network import load_network
from footfall.processing.training.device import choose_device
from footfall.processing.training.gait.detector_network import train_detector_network
from footfall.processing.training.gait.pose_network import train_pose_network
from footfall.processing.training.gait.trainer import Trainer, quantise_images
from footfall.processing.training.gait.variation_model import fit_variation_model
from footfall.processing.training.progress import ProgressTracker, skip_progress

DETECTOR_SCENE_COUNT, POSE_SUBJECT_COUNT = 24_000, 13_000
VARIATION_SUBJECT_COUNT, VARIATION_SESSION_COUNT = 1000, 4
DETECTOR_SCHEDULE, POSE_SCHEDULE = (32, 9000), (64, 12_000)
"""Batch size and batch count."""
MIN_PARALLEL_ITEM_COUNT = 500
SEED_RANGE = 10**7
"""Each data set has this many seeds of its own, so that no two share a subject."""


@dataclass(frozen=True, slots=True)
class GaitTraining:
    """Writes the models to `output_directory`. `size` scales the numbers of examples and of batches."""

    output_directory: Path
    seed: int = 0
    size: float = 1.0
    device: str | None = None
    progress: ProgressTracker = skip_progress

    def train_all(self) -> None:
        self.train_detector()
        self.train_pose()
        self.fit_variation()

    def train_detector(self) -> None:
        images, people = self._render_examples(_render_scene, DETECTOR_SCENE_COUNT, 0, "Simulating scenes")
        trainer = self._create_trainer("Training the detector", *DETECTOR_SCHEDULE)
        (self.output_directory / DETECTOR_PATH.name).write_bytes(
            train_detector_network(trainer, images, people)
        )

    def train_pose(self) -> None:
        strides = self._render_examples(_render_stride, POSE_SUBJECT_COUNT, 1, "Simulating poses")
        trainer = self._create_trainer("Training the pose network", *POSE_SCHEDULE)
        model = train_pose_network(trainer, *(array.reshape(-1, *array.shape[2:]) for array in strides))
        self._pose_network_path.write_bytes(model)

    def fit_variation(self) -> None:
        """Fit the variation model of the pose network in `output_directory`."""
        render = functools.partial(_render_poses, self._pose_network_path)
        sessions = self._render_examples(render, VARIATION_SUBJECT_COUNT, 2, "Measuring walkers")
        walks = [
            (crops, pose.BodyPoses(*poses))
            for crops, *poses in zip(*map(np.concatenate, sessions), strict=True)
        ]
        path = self.output_directory / descriptor.VARIATION_MODEL_PATH.name
        np.savez_compressed(path, allow_pickle=False, **fit_variation_model(walks, VARIATION_SESSION_COUNT))

    @property
    def _pose_network_path(self) -> Path:
        return self.output_directory / pose.POSE_NETWORK_PATH.name

    def _render_examples(
        self, render: Callable[[int], tuple[Array, ...]], full_count: int, set_index: int, label: str
    ) -> list[Array]:
        """Call `render` for consecutive seeds on all cores, and stack each of the arrays that it returns."""
        count = max(round(self.size * full_count), 2)
        first_seed = (3 * self.seed + set_index) * SEED_RANGE
        parallel = joblib.Parallel(-1 if count >= MIN_PARALLEL_ITEM_COUNT else 1, return_as="generator")
        results = parallel(joblib.delayed(render)(first_seed + index) for index in range(count))
        stacks: list[Array] = []
        for index, arrays in enumerate(self.progress(results, label, count)):
            stacks = stacks or [np.empty((count, *array.shape), array.dtype) for array in arrays]
            for stack, array in zip(stacks, arrays, strict=True):
                stack[index] = array
        return stacks

    def _create_trainer(self, label: str, batch_size: int, batch_count: int) -> Trainer:
        return Trainer(
            label=label,
            batch_size=max(round(min(50 * self.size, 1) * batch_size), 2),
            batch_count=max(round(self.size * batch_count), 20),
            seed=self.seed,
            device=choose_device(self.device),
            progress=self.progress,
        )


def _render_scene(seed: int) -> tuple[Array, ...]:
    image, previous_image, people = render_detection_sample(np.random.default_rng(seed))
    return quantise_images(build_detector_input(image, previous_image)), people


def _render_stride(seed: int) -> tuple[Array, ...]:
    crops, masks, phase, joints, true_masks = render_pose_samples(seed, 0, np.random.default_rng(seed))
    inputs = pose.build_network_input(crops, masks, phase)
    return quantise_images(inputs["images"]), inputs["phase"], joints, true_masks


def _render_poses(network_path: Path, seed: int) -> tuple[Array, ...]:
    rng, sessions = np.random.default_rng(seed), []
    for outfit in range(VARIATION_SESSION_COUNT):
        crops, masks, phase, *_ = render_pose_samples(seed, outfit, rng)
        poses = pose.BodyPoses.from_network(load_network(network_path), crops, masks, phase)
        sessions.append((crops, poses.phase, poses.joints, poses.body_masks))
    return tuple(map(np.stack, zip(*sessions, strict=True)))
