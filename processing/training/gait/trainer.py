"""The training loop, layers and ONNX export that the gait stage's networks share."""

import io
import logging
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from footfall.drivers.frames import Array
from footfall.processing.training.progress import ProgressTracker

LEARNING_RATE, WEIGHT_DECAY = 4e-3, 0.05
QUANTISATION_STEP = 1 / 32
"""Training images are held as int8 multiples of this, to save memory."""

type Network = Callable[..., Any]

log = logging.getLogger(__name__)


def quantise_images(images: Array) -> Array:
    return np.asarray(np.rint(images / QUANTISATION_STEP).clip(-127, 127), np.int8)


def build_conv_block(
    input_channels: int, output_channels: int, kernel_size: int = 3, stride: int = 1
) -> nn.Module:
    padding = (kernel_size - stride + 1) // 2
    convolution = nn.Conv2d(input_channels, output_channels, kernel_size, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(output_channels), nn.ReLU())


@dataclass(frozen=True, slots=True, kw_only=True)
class Trainer:
    """AdamW with a one-cycle schedule, on random batches."""

    label: str
    batch_size: int
    batch_count: int
    seed: int
    device: torch.device
    progress: ProgressTracker

    def train_network(
        self,
        build_network: Callable[[], nn.Module],
        compute_loss: Callable[..., Tensor],
        images: Array,
        *others: Array,
    ) -> nn.Module:
        """Return the trained network on the CPU.

        `compute_loss` receives the network, a batch of the quantised `images` as floats, and the same rows of
        each of `others`.
        """
        torch.manual_seed(self.seed)
        network = build_network().to(self.device)
        network.to(memory_format=torch.channels_last)
        use_bfloat16 = self.device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()

        def run_network(images: Tensor, *inputs: Tensor) -> Any:
            with torch.autocast("cpu", torch.bfloat16, enabled=use_bfloat16):
                return network(images.contiguous(memory_format=torch.channels_last), *inputs)

        tensors = [torch.from_numpy(array).to(self.device) for array in (images, *others)]
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, LEARNING_RATE, self.batch_count, pct_start=0.1, anneal_strategy="linear"
        )
        for index in self.progress(range(self.batch_count), self.label):
            rows = torch.randint(len(images), (self.batch_size,), device=self.device)
            image_batch, *other_batches = (tensor[rows] for tensor in tensors)
            loss = compute_loss(run_network, QUANTISATION_STEP * image_batch, *other_batches)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            if index % 500 == 499:
                log.debug("%s: batch %d has loss %.3f", self.label, index + 1, loss.item())
        return network.cpu().eval()


def export_onnx(
    network: nn.Module, inputs: dict[str, Tensor], outputs: list[str], dynamic_axes: dict[str, dict[int, str]]
) -> bytes:
    file = io.BytesIO()
    names = {"input_names": list(inputs), "output_names": outputs, "dynamic_axes": dynamic_axes}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, tuple(inputs.values()), file, dynamo=False, **names)  # type: ignore[arg-type]
    return file.getvalue()
