"""Random backgrounds, moving objects, text overlays and sensor effects, for domain randomisation."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from footfall.drivers.frames import Array

SUPERSAMPLING = 2
"""The factor by which images are rendered larger and then downsampled, for anti-aliasing."""


def sample_value_noise(amplitude: float, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Return smooth noise whose cells are 2 to 50 pixels wide and tall."""
    grid_shape = 2 + (shape / np.exp(rng.uniform(0.7, 3.9, 2))).astype(int)
    grid = np.float32(amplitude) * rng.standard_normal(grid_shape, np.float32)
    return np.asarray(cv2.resize(grid, shape[::-1]))


def render_backdrop(shape: tuple[int, int], rng: np.random.Generator) -> Array:
    """Return float32 grey levels of a scene that ranges from a plain wall to dense clutter."""
    image = np.ones(shape, np.float32)
    if rng.random() < 0.7:  # A wall, a skirting board and a floor.
        floor = int(rng.uniform(0.3, 0.95) * shape[0])
        image[floor:] = np.exp(rng.normal(-0.3, 0.6))
        image[floor - rng.integers(9) : floor] = np.exp(rng.normal(-0.3, 0.6))
    contrast = rng.uniform(0.15, 0.9)
    for _ in range(
        rng.choice([0, 0, 3, 10, 30, 90])
    ):  # The dead leaves model (Lee, Mumford and Huang, 2001).
        size = np.exp(rng.uniform(0.7, 5, 2))
        _draw_shape(
            image,
            int(rng.integers(5)),
            rng.uniform(0, shape[::-1]),
            size,
            rng.uniform(0, 180),
            np.exp(rng.normal(-0.2, contrast)),
        )
    if rng.random() < 0.15:  # Tiles, railings or blinds.
        for axis in rng.permutation(2)[: rng.integers(1, 3)]:
            stripes = np.arange(shape[axis]) % rng.uniform(6, 40) < rng.uniform(1, 4)
            region = image[rng.integers(shape[0]) :] if axis else image[:, rng.integers(shape[1]) :]
            region *= np.expand_dims(1 + rng.uniform(-0.6, 0.6) * stripes, 1 - axis).astype(np.float32)
    for max_amplitude in (0.04, 0.07, rng.choice([0.1, 0.1, 0.4])):
        image *= np.exp(sample_value_noise(rng.uniform(0, max_amplitude), shape, rng))
    image *= np.exp(cv2.resize(rng.normal(0, rng.uniform(0, 0.3), (3, 3)).astype(np.float32), shape[::-1]))
    return np.asarray(np.minimum(image * np.float32(rng.uniform(35, 235)), 300))


def draw_moving_object(images: Array, rng: np.random.Generator) -> None:
    """Draw a group of shapes that is no person, such as a door, a trolley or foliage, in each image."""
    scale = np.exp(rng.uniform(2, 5))
    centre, velocity = rng.uniform(0, images.shape[:0:-1]), rng.normal(0, (8, 2)) * (rng.random() < 0.7)
    level, flutter = np.exp(rng.uniform(2.7, 5.5)), rng.choice([0, 0.05 * scale])
    for _ in range(rng.integers(1, 9)):
        offset, size = rng.normal(0, 0.25 * scale, 2), scale * np.exp(rng.uniform(-2.5, 0.2, 2))
        kind, angle_deg, shape_level = (
            int(rng.integers(5)),
            rng.uniform(0, 180),
            level * np.exp(rng.normal(0, 0.4)),
        )
        for index, image in enumerate(images):
            position = centre + offset + index * velocity + rng.normal(0, flutter, 2)
            _draw_shape(image, kind, position, size, angle_deg, shape_level)


def draw_clock(images: Array, rng: np.random.Generator) -> None:
    """Burn outlined digits into a stack of uint8 images. The last digits differ between images."""
    origin = rng.integers((-20, 8), (images.shape[2] // 2, images.shape[1])).tolist()
    date, scale, level = rng.integers(10**11), rng.uniform(0.2, 0.5), int(rng.choice([0, 255, 255]))
    for image in images:
        text = f"{date:_}:{rng.integers(1000)}"
        for grey, thickness in ((255 - level, 2), (level, 1)):
            cv2.putText(image, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, (grey,), thickness, cv2.LINE_AA)


class Sensor(NamedTuple):
    """A camera's optics, response, noise and compression."""

    exposure: float
    gamma: float
    blur_sd: Array
    """Horizontal and vertical, in supersampled pixels. Motion blur is horizontal."""
    noise_sd: float
    jpeg_quality: int

    @classmethod
    def from_rng(cls, rng: np.random.Generator) -> Self:
        exposure, gamma, blur_sd = np.exp(rng.normal((0, 0, -0.1), (0.3, 0.15, 0.45)))
        blur = blur_sd * np.array([rng.uniform(1, 1.5), 1])
        return cls(
            exposure, gamma, blur, np.exp(rng.uniform(-1.5, 1.6)), min(int(rng.integers(30, 150)), 100)
        )

    def capture_images(self, scene: Array, rng: np.random.Generator) -> Array:
        """Return a stack of supersampled float32 images as uint8 at the sensor's resolution."""
        blurred = cv2.GaussianBlur(
            scene.reshape(-1, scene.shape[2]), (7, 7), self.blur_sd[0], sigmaY=self.blur_sd[1]
        )
        image = downsample_image(blurred)
        image = 128 * (np.maximum(image, 0) * np.float32(self.exposure / 128)) ** np.float32(self.gamma)
        image += np.float32(self.noise_sd) * rng.standard_normal(image.shape, np.float32)
        image = image.clip(0, 255).astype(np.uint8)
        if self.jpeg_quality < 100:
            encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, self.jpeg_quality])[1]
            image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))
        return image.reshape(len(scene), -1, image.shape[1])


def downsample_image(image: Array) -> Array:
    return cv2.resize(image, None, fx=1 / SUPERSAMPLING, fy=1 / SUPERSAMPLING, interpolation=cv2.INTER_AREA)


def _draw_shape(image: Array, kind: int, centre: Array, size: Array, angle_deg: float, level: float) -> None:
    """Draw, by `kind`: an ellipse, a line, an upright frame, or else an upright rectangle."""
    start, end = (centre - size / 2).astype(int).tolist(), (centre + size / 2).astype(int).tolist()
    if kind == 0:
        cv2.ellipse(image, (centre.tolist(), (size / 2).tolist(), angle_deg), (level,), cv2.FILLED)
    elif kind == 1:
        offset = size.max() * np.array([np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))])
        cv2.line(image, start, (start + offset).astype(int).tolist(), (level,), 1 + int(size.min() / 4))
    else:
        cv2.rectangle(image, start, end, (level,), 1 + int(angle_deg) % 5 if kind == 2 else cv2.FILLED)
