"""Conversion of arrays to SVG images and paths."""

import base64
import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from footfall.drivers.frames import Array

LOAD_COLOURS = ("#ffffff", "#fde9a9", "#fbb05e", "#ee6a45", "#bb3268", "#6a1b7a", "#1c1044")
DIFFERENCE_COLOURS = ("#134b86", "#4a97c5", "#c3ddeb", "#ffffff", "#fbd0b9", "#d96752", "#8f0d25")
COLOUR_COUNT = 129
UPSAMPLING_FACTOR = 3
NOISE_PEAK_FRACTION, OUTLINE_MEAN_FRACTION, MIN_CONTOUR_LENGTH_PX = 0.02, 0.15, 12
"""An outline is the contour at a fraction of the mean load above the noise level, unless too short."""


@dataclass(frozen=True, slots=True)
class ColourScale:
    """A square-root scale from 0 to `limit`, which shows low loads; or a diverging scale if `signed`."""

    limit: float
    unit: str
    signed: bool = False

    @property
    def colours(self) -> tuple[str, ...]:
        return DIFFERENCE_COLOURS if self.signed else LOAD_COLOURS

    def normalise_values(self, values: Array) -> Array:
        fractions: Array = (
            0.5 + values / self.limit / 2 if self.signed else np.sqrt(values.clip(0) / self.limit)
        )
        return fractions.clip(0, 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The position, from 0 to 1, and the label of each tick of the colour bar."""
        values = np.array([-1, -0.5, 0, 0.5, 1] if self.signed else [0, 0.05, 0.25, 0.5, 1]) * self.limit
        labels = [f"{value:+g}" if self.signed and value else f"{value:g}" for value in values]
        return list(zip(self.normalise_values(values).tolist(), labels, strict=True))

    def encode_ramp_png(self) -> str:
        """Return the colour bar as a PNG data URL."""
        return _encode_data_url(self._build_colour_table()[None])

    def _build_colour_table(self) -> Array:
        """Return the (`COLOUR_COUNT`, 4) BGRA colours from the lowest to the highest value."""
        stops = np.array([[*bytes.fromhex(colour[1:])[::-1], 255] for colour in self.colours])
        levels = np.linspace(0, len(stops) - 1, COLOUR_COUNT)
        channels = [np.interp(levels, range(len(stops)), channel) for channel in stops.T]
        return np.column_stack(channels).astype(np.uint8)

    def encode_png(self, image: Array) -> str:
        """Return `image` as a PNG data URL, transparent where it is 0."""
        upsampled = _resample_image(image)
        indices = np.rint((COLOUR_COUNT - 1) * self.normalise_values(upsampled)).astype(int)
        pixels = self._build_colour_table()[indices]
        pixels[upsampled == 0] = 255, 255, 255, 1  # at alpha 0 a PDF stores black, which gives a dark fringe
        return _encode_data_url(pixels)


def _encode_data_url(pixels: Array) -> str:
    encoded = cv2.imencode(".png", pixels, [cv2.IMWRITE_PNG_COMPRESSION, 6])[1]
    return "data:image/png;base64," + base64.b64encode(encoded.tobytes()).decode()


def compute_max_magnitude(images: Iterable[Array | None]) -> float:
    return max((float(np.abs(image).max()) for image in images if image is not None), default=0.0)


def compute_axis_limit(value: float) -> float:
    """Round `value` up to a number with few digits, also when halved and quartered."""
    power = 10.0 ** math.floor(math.log10(value)) if value > 0 else 1.0
    return next(step * power for step in (1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8, 10) if step * power >= value)


def format_points(xy: Array, digits: int = 1) -> str:
    return " ".join(f"{x:.{digits}f},{y:.{digits}f}" for x, y in xy.tolist())


def to_page_coordinates(forward_right_mm: Array) -> Array:
    """Convert (forward, right) to SVG (x, y), with forward pointing up."""
    xy: Array = forward_right_mm[:, ::-1] * (1, -1)
    return xy


def format_outline_path(image: Array, pitch_mm: float) -> str:
    """Return the SVG path of the footprint's outline, with the image centre at the origin."""
    upsampled = cv2.GaussianBlur(_resample_image(image), (0, 0), UPSAMPLING_FACTOR / 2)
    threshold = OUTLINE_MEAN_FRACTION * image[image > NOISE_PEAK_FRACTION * image.max()].mean()
    return _format_contours(upsampled > threshold, pitch_mm, min_length_px=MIN_CONTOUR_LENGTH_PX)


def _format_contours(mask: Array, pitch_mm: float, *, min_length_px: int) -> str:
    centre = (np.array(mask.shape[::-1]) - 1) / 2
    contours = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    smoothed = (
        np.mean([np.roll(contour[:, 0], shift, 0) for shift in range(5)], 0)
        for contour in contours
        if len(contour) > min_length_px
    )
    return " ".join(
        f"M{format_points((contour[::2] - centre) * pitch_mm / UPSAMPLING_FACTOR)}Z" for contour in smoothed
    )


def format_mask_path(cells: Array, pitch_mm: float) -> str:
    """Return the SVG path around the true elements of `cells`, with the image centre at the origin."""
    return _format_contours(_resample_image(cells) > 0.4, pitch_mm, min_length_px=0)


def _resample_image(image: Array) -> Array:
    return cv2.resize(
        image.astype(np.float32),
        None,
        fx=UPSAMPLING_FACTOR,
        fy=UPSAMPLING_FACTOR,
        interpolation=cv2.INTER_LINEAR,
    )
