"""Definition and training of the pose network."""

import numpy as np
import torch
from torch import Tensor, nn

from footfall.drivers.frames import Array
from footfall.processing.gait.clip import CROP_SHAPE
from footfall.processing.gait.features.pose import JOINTS
from footfall.processing.training.gait.trainer import Network, Trainer, build_conv_block, export_onnx

STRIDE = 4
"""Side of one cell of the network's output maps, in crop pixels."""
MASK_LOSS_WEIGHT = 8.0
"""Scales the mask loss to about the magnitude of the joint loss."""
MASK_DROPOUT = 0.1
"""Fraction of crops whose input mask is zeroed, so that the network does not depend on it."""


class PoseNetwork(nn.Module):
    """Hourglass network. Each cell predicts a weight and an offset per joint, and its pixels of the mask."""

    def __init__(self) -> None:
        super().__init__()
        rows, columns = (size // STRIDE for size in CROP_SHAPE)
        self.fine = nn.Sequential(build_conv_block(2, 16, 4, 2), build_conv_block(16, 32, 3, 2))
        self.coarse = nn.Sequential(build_conv_block(32, 48, 3, 2), build_conv_block(48, 48))
        self.bottleneck = nn.Sequential(
            build_conv_block(48, 32, 3, 2), nn.Flatten(), nn.Linear(32 * 5 * 4, 192)
        )
        self.phase = nn.Linear(2, 192)
        self.context = nn.Sequential(
            nn.ReLU(),
            nn.Linear(192, 16 * rows * columns // 4),
            nn.Unflatten(1, (16, rows // 2, columns // 2)),
        )
        self.up = nn.Sequential(build_conv_block(64, 48), build_conv_block(48, 128, 1), nn.PixelShuffle(2))
        self.head = nn.Sequential(build_conv_block(32, 32), nn.Conv2d(32, 3 * len(JOINTS) + STRIDE**2, 1))
        self.cell_centres: Tensor
        cell_centres = np.mgrid[:rows, :columns][::-1].reshape(2, 1, -1) * STRIDE + (STRIDE - 1) / 2
        self.register_buffer("cell_centres", torch.tensor(cell_centres, dtype=torch.float32))

    def forward(self, images: Tensor, phase: Tensor) -> tuple[Tensor, Tensor]:
        """Return the joints' x and y as (n, 2, joints), and the logits of the body mask."""
        fine = self.fine(images)
        coarse = self.coarse(fine)
        context = self.context(self.bottleneck(coarse) + self.phase(phase))
        maps = self.head(fine + self.up(torch.cat([coarse, context], 1))).float()
        joint_logits, offsets, mask_logits = maps.split([len(JOINTS), 2 * len(JOINTS), STRIDE**2], 1)
        positions = self.cell_centres + STRIDE * offsets.flatten(2).unflatten(1, (2, len(JOINTS)))
        joints = (joint_logits.flatten(2).softmax(2)[:, None] * positions).sum(3)
        return joints, nn.functional.pixel_shuffle(mask_logits, STRIDE)[:, 0]


def train_pose_network(trainer: Trainer, images: Array, phase: Array, joints: Array, bodies: Array) -> bytes:
    """Train the network, and return it as ONNX.

    Args:
        trainer: The schedule and the device.
        images: The quantised input of that name from `build_network_input`.
        phase: The input of that name.
        joints: (n, joints, 2) ground truth positions as (x, y).
        bodies: Ground truth body masks, from 0 to 255.
    """

    def compute_loss(
        network: Network, images: Tensor, phase: Tensor, joints: Tensor, bodies: Tensor
    ) -> Tensor:
        images[:, 1] *= torch.rand(len(images), 1, 1, device=images.device) > MASK_DROPOUT
        predicted_joints, mask_logits = network(images, phase)
        distances = ((predicted_joints.mT - joints).square().sum(2) + 0.01).sqrt()
        mask_loss = nn.functional.binary_cross_entropy_with_logits(mask_logits, bodies / 255)
        # log1p bounds the influence of occluded joints, whose errors are large and irreducible.
        loss: Tensor = 2 * distances.log1p().mean() + MASK_LOSS_WEIGHT * mask_loss
        return loss

    network = trainer.train_network(PoseNetwork, compute_loss, images, phase, joints, bodies)
    inputs = {"images": torch.zeros(2, 2, *CROP_SHAPE), "phase": torch.zeros(2, 2)}
    outputs = ["joints", "body"]
    return export_onnx(network, inputs, outputs, {name: {0: "frames"} for name in [*inputs, *outputs]})
