"""Definition and training of the person detector, after CenterNet (Zhou et al., 2019)."""

import torch
from torch import Tensor, nn

from footfall.drivers.frames import Array
from footfall.processing.gait.detection.detector import CELL_PX, REFERENCE_HEIGHT_PX
from footfall.processing.training.gait.trainer import Network, Trainer, build_conv_block, export_onnx

PEAK_SD_HEIGHTS = 0.055, 0.11
"""Horizontal and vertical SD of a person's peak in the target map. It is at least half a cell."""
MIN_VISIBLE_FRACTION = 0.4
"""A person of whom less is visible is neither a positive nor a negative example."""
SCORE_LOSS_WEIGHT, PHASE_LOSS_WEIGHT = 60.0, 3.0
BOX_LOSS_WEIGHTS = 8.0, 6.0, 6.0, 2.0


class DetectorNetwork(nn.Module):
    """Hourglass network. Its output channels are those that `detect_people` decodes."""

    def __init__(self) -> None:
        super().__init__()
        block = build_conv_block
        self.fine = nn.Sequential(block(2, 24, 6, 4), block(24, 32, 3, 2), block(32, 32))
        self.coarse = nn.Sequential(block(32, 64, 3, 2), block(64, 64))
        self.context = nn.Sequential(
            block(64, 64, 3, 2), block(64, 64), block(64, 256, 1), nn.PixelShuffle(2)
        )
        self.up = nn.Sequential(block(64, 64), block(64, 128, 1), nn.PixelShuffle(2))
        self.head = nn.Sequential(block(32, 32), nn.Conv2d(32, 7, 1))

    def forward(self, images: Tensor) -> Tensor:
        fine = self.fine(images)
        coarse = self.coarse(fine)
        maps: Tensor = self.head(fine + self.up(coarse + self.context(coarse)))
        return maps


def train_detector_network(trainer: Trainer, images: Array, people: Array) -> bytes:
    """Train the network, and return it as ONNX.

    Args:
        trainer: The schedule and the device.
        images: Quantised results of `build_detector_input`.
        people: (n, people, 7): trunk column, centre row, height, width, cosine and sine of the step phase,
            and visible fraction. Padding rows have a visible fraction of 0.
    """
    network = trainer.train_network(DetectorNetwork, _compute_loss, images, people)
    axes = {"images": {2: "rows", 3: "columns"}, "maps": {2: "cell_rows", 3: "cell_columns"}}
    return export_onnx(network, {"images": torch.zeros(1, *images.shape[1:])}, ["maps"], axes)


def _compute_loss(network: Network, images: Tensor, people: Tensor) -> Tensor:
    row_count, column_count = images.shape[2:]
    x, y, height, width, cos, sin, visible = people[..., None, None].unbind(2)
    if torch.rand(()) < 0.5:
        images, x = images.flip(3), column_count - x
    shift_x, shift_y = torch.randint(-CELL_PX // 2, CELL_PX // 2 + 1, (2,)).tolist()
    images = nn.functional.pad(images, (shift_x, -shift_x, shift_y, -shift_y))
    images = images * (0.25 * torch.randn(len(images), 2, 1, 1, device=images.device)).exp()
    x, y = x + shift_x, y + shift_y
    cell_x = torch.arange(CELL_PX / 2, column_count, CELL_PX, device=images.device)
    cell_y = torch.arange(CELL_PX / 2, row_count, CELL_PX, device=images.device)[:, None]
    peak_y = ((y - height / 2).clamp(min=0) + (y + height / 2).clamp(max=row_count)) / 2
    sd_x, sd_y = ((sd * height).clamp(min=CELL_PX / 2) for sd in PEAK_SD_HEIGHTS)
    peaks = torch.exp(-(((cell_x - x) / sd_x) ** 2 + ((cell_y - peak_y) / sd_y) ** 2) / 2)
    peaks = peaks / peaks.amax((2, 3), keepdim=True).clamp(min=0.3)
    target, owners = (peaks * (visible >= MIN_VISIBLE_FRACTION)).max(1, keepdim=True)
    ignored = (peaks * ((visible > 0) & (visible < MIN_VISIBLE_FRACTION))).amax(1, keepdim=True)

    logits, regression = network(images).float().split([1, 6], 1)
    # Quality focal loss (Li et al., 2020), with an exponent of 1.
    score_loss = nn.functional.binary_cross_entropy_with_logits(logits, target, reduction="none")
    score_loss = score_loss * (logits.sigmoid() - target).abs() * (ignored <= target.clamp(min=0.1))
    fields = (
        (x - cell_x) / height, (y - cell_y) / height, (height / REFERENCE_HEIGHT_PX).log(),
        (width / height).log(), cos, sin,
    )  # fmt: skip
    residuals = regression - torch.cat([field.expand_as(peaks).gather(1, owners) for field in fields], 1)
    box_errors = residuals[:, :4].abs() * torch.tensor(BOX_LOSS_WEIGHTS).to(images.device)[:, None, None]
    errors = torch.cat([box_errors, PHASE_LOSS_WEIGHT * residuals[:, 4:].square()], 1)
    loss: Tensor = SCORE_LOSS_WEIGHT * score_loss.mean() + (errors * target).sum() / (target.sum() + 1)
    return loss
