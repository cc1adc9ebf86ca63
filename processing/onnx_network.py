"""Inference for ONNX models with OpenCV's dnn module."""

import functools
import threading
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from footfall.drivers.frames import Array


class OnnxNetwork(threading.local):
    """An ONNX model, loaded once in each thread. A model that OpenCV cannot run raises `cv2.error`."""

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._net = cv2.dnn.readNetFromONNX(np.frombuffer(model, np.uint8))
        self._output_names = self._net.getUnconnectedOutLayersNames()

    def run(self, inputs: dict[str, Array]) -> Sequence[Array]:
        """Return all outputs. `inputs` maps names to float32 batches; a single input may be named ""."""
        for name, batch in inputs.items():
            self._net.setInput(batch, name)
        return self._net.forward(self._output_names)

    def __call__(self, image: Array) -> Array:
        """Return the first output for one `image` of shape (rows, columns, channels)."""
        batch = np.ascontiguousarray(image.transpose(2, 0, 1)[None], np.float32)
        output_batch = self.run({"": batch})[0]
        return np.array(output_batch[0])


@functools.cache
def load_network(path: Path) -> OnnxNetwork:
    return OnnxNetwork(path.read_bytes())
