"""Projects a mannequin through a perspective camera, and draws it with its shadows and its reflection.

Images are (frames, rows, columns) float32 grey levels. World coordinates are in body heights: right, up, and
towards the camera. Coordinates in an image put pixel [0, 0] between 0 and 1.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import cv2
import numba
import numpy as np

from footfall.drivers.frames import Array
from footfall.hardware_sim.rendering.backdrop import sample_value_noise
from footfall.hardware_sim.rendering.mannequin import BAG, FORWARD, SKIN, SLEEVE, TOP, TROUSERS, Mannequin

CROWN_OFFSET, SOLE_OFFSET = 0.065, 0.015
"""Distances from the head's centre up to the crown, and from the lowest joint down to the floor."""


class Viewpoint(NamedTuple):
    pitch_rad: float
    """The camera looks down by this angle at a point half a body height above the origin."""
    distance: float
    roll_rad: float = 0.0

    def project_points(self, points: Array) -> Array:
        """Return each point's column, row, depth towards the camera, and scale, which is 1 at the origin."""
        pitch, roll = (
            cv2.Rodrigues(np.array(angles, float))[0]
            for angles in ([self.pitch_rad, 0, 0], [0, 0, self.roll_rad])
        )
        x, y, z = np.moveaxis((points - (0, 0.5, 0)) @ (roll @ pitch).T, -1, 0)
        scale = 1 / np.maximum(1 - z / self.distance, 0.3)
        return np.stack([scale * x, -scale * y, z, scale], -1)


@dataclass(frozen=True, slots=True, kw_only=True)
class Lighting:
    """The light and the floor of one scene. Each strength is an opacity from 0 to 1."""

    direction: Array
    diffuse_gain: float
    floor_shadow: float
    floor_shadow_direction: Array
    wall_shadow: float
    wall_shadow_offset: Array
    wall_shadow_blur: float
    reflection: float

    @classmethod
    def from_rng(cls, rng: np.random.Generator) -> Self:
        direction = np.array([rng.normal(0, 0.8), rng.uniform(0.3, 1.5), rng.uniform(0.1, 1.2)])
        return cls(
            direction=direction / np.linalg.norm(direction),
            diffuse_gain=rng.uniform(0, 0.65),
            floor_shadow=rng.uniform(0.1, 0.75) * (rng.random() < 0.7),
            floor_shadow_direction=np.array([rng.normal(0, 0.9), 0, rng.normal(-0.1, 0.7)]),
            wall_shadow=rng.uniform(0.1, 0.55) * (rng.random() < 0.35),
            wall_shadow_offset=np.array([rng.normal(0, 0.3), 0, -0.35]),
            wall_shadow_blur=rng.uniform(0.02, 0.16),
            reflection=rng.uniform(0.1, 0.7) * (rng.random() < 0.3),
        )


def sample_surfaces(body: Mannequin, person_seed: int, outfit: int) -> Array:
    """Return (spheres, 3) grey levels: the base, that of a front panel and that of a side stripe."""
    identity_rng, rng = (
        np.random.default_rng([person_seed, 10]),
        np.random.default_rng([person_seed, 11, outfit]),
    )
    levels = np.exp(identity_rng.uniform(2.7, 5.4, BAG + 1))
    levels[SKIN] = identity_rng.uniform(50, 190)
    changed = [TOP, SLEEVE, BAG] + [TROUSERS] * (rng.random() < 0.15)
    levels[changed] = np.exp(rng.uniform(2.7, 5.5, len(changed)))
    if rng.random() < 0.15:
        levels[TOP] = levels[TROUSERS] * rng.normal(1, 0.1)
    if rng.random() < 0.85:
        levels[SLEEVE] = levels[TOP] * rng.normal(1, 0.08)
    accent = np.exp(rng.uniform(2.7, 5.5))
    has_bands, has_panel = rng.random(2) < 0.25
    striped = rng.random(BAG + 1) < 0.1
    band_frequency, band_phase, band_level = rng.uniform((0.5, 0, 0), (5, 7, 0.9))
    levels *= np.exp(body.session_rng.normal(0, 0.1, BAG + 1))
    surfaces = []
    for materials in body.materials:
        material = materials[0]
        surface = np.full((len(materials), 3), levels[material])
        if material == TOP and has_bands:
            surface[
                np.cos(band_phase + band_frequency * np.linspace(0, 2 * np.pi, len(materials))) > band_level
            ] = accent
        elif material == TOP and has_panel:
            surface[:, 1] = accent
        elif material in (SLEEVE, TROUSERS) and striped[material]:
            surface[:, 2] = accent
        surfaces.append(surface)
    return np.vstack(surfaces)


@dataclass(frozen=True, slots=True, kw_only=True)
class Figure:
    """A projected mannequin. Spheres are (frames, spheres, 4): column, row, depth and radius."""

    body: Mannequin
    surfaces: Array
    lighting: Lighting
    forward: Array
    """The walking direction in world coordinates."""
    layers: Array
    """The spheres of the body, of its reflection, of its floor shadow and of its wall shadow."""
    joints: Array
    """Like spheres, in the order of `body.joints`, with the scale in place of the radius."""

    @classmethod
    def from_mannequin(
        cls,
        body: Mannequin,
        surfaces: Array,
        heading_rad: float,
        positions: Array,
        viewpoint: Viewpoint,
        lighting: Lighting,
    ) -> Self:
        """Project `body` at `positions`. Heading 0 is to the right, and π/2 away from the camera."""
        rotation = cv2.Rodrigues(np.array([0, heading_rad, 0], float))[0]
        centres = np.hstack(body.centres) @ rotation.T
        floor = centres * (1, 0, 1) + centres[..., 1:2] * lighting.floor_shadow_direction
        wall = centres * (1, 0.92, 0) + lighting.wall_shadow_offset
        layers = viewpoint.project_points(
            np.stack([centres, centres * (1, -1, 1), floor, wall]) + positions[:, None]
        )
        layers[..., 3] *= np.outer([1, 1, 0.6, 1.1], np.hstack(body.radii))[:, None]
        joints = np.stack(list(body.joints.values()), 1) @ rotation.T + positions[:, None]
        return cls(
            body=body, surfaces=surfaces, lighting=lighting, forward=rotation @ FORWARD, layers=layers,
            joints=viewpoint.project_points(joints),
        )  # fmt: skip

    def apply_transform(self, scale: Array, offset_x: Array, offset_y: Array) -> Self:
        """Return the figure scaled and then shifted. Each argument has one value per frame."""
        offset = np.stack([offset_x, offset_y, 0 * offset_x, 0 * offset_x], 1)[:, None]
        factor = scale[:, None, None]
        return replace(self, layers=factor * self.layers + offset, joints=factor * self.joints + offset)

    def get_joint(self, name: str) -> Array:
        return self.joints[:, list(self.body.joints).index(name)]

    def measure_extent(self) -> tuple[Array, Array, Array]:
        """Return, per frame, the trunk's column, the body's middle row and its height."""
        head, pelvis = self.get_joint("head"), self.get_joint("pelvis")
        top = head[:, 1] - CROWN_OFFSET * head[:, 3]
        bottom = self.joints[..., 1].max(1) + SOLE_OFFSET * pelvis[:, 3]
        return 0.7 * pelvis[:, 0] + 0.3 * self.get_joint("neck")[:, 0], (top + bottom) / 2, bottom - top

    def draw_surroundings(self, images: Array) -> None:
        """Draw the reflection and the shadows."""
        lighting, scale = self.lighting, self.joints[..., 3].mean()
        for layer, opacity, blur in (
            (1, lighting.reflection, (0.015, 0.04)),
            (2, lighting.floor_shadow, (0.05, 0.025)),
            (3, lighting.wall_shadow, (lighting.wall_shadow_blur,) * 2),
        ):
            if opacity:
                grey_levels, indices = self._render_spheres(self.layers[layer], images.shape)
                size = [int(scale * fraction) | 1 for fraction in blur]
                rows = -1, images.shape[2]
                coverage = cv2.blur((indices >= 0).astype(np.float32).reshape(rows), size)
                images *= 1 - np.float32(opacity) * coverage.reshape(images.shape)
                if layer == 1:
                    images += np.float32(opacity) * cv2.blur(grey_levels.reshape(rows), size).reshape(
                        images.shape
                    )

    def draw_body(self, images: Array, rng: np.random.Generator, opacity: float = 1.0) -> Array:
        """Draw the body, and return each pixel's material, or -1 outside it."""
        grey_levels, indices = self._render_spheres(self.layers[0], images.shape)
        shape = images.shape[1:]
        texture = (
            1
            + sample_value_noise(rng.uniform(0, 0.2), shape, rng)
            + sample_value_noise(rng.uniform(0, 0.12), shape, rng)
        )
        top_gain, bottom_gain = rng.uniform(0.7, 1.2, 2)
        texture *= np.geomspace(top_gain, bottom_gain, shape[0], dtype=np.float32)[:, None]
        grey_levels *= np.abs(texture)
        np.copyto(images, images + np.float32(opacity) * (grey_levels - images), where=indices >= 0)
        return np.asarray(np.append(np.hstack(self.body.materials), -1).astype(np.int8)[indices])

    def _render_spheres(self, spheres: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
        grey_levels, indices = np.zeros(shape, np.float32), np.full(shape, -1, np.int16)
        lighting = self.lighting
        _draw_spheres(
            spheres,
            self.surfaces,
            self.forward,
            lighting.direction,
            lighting.diffuse_gain,
            grey_levels,
            indices,
        )
        return grey_levels, indices


@numba.njit(fastmath=True)  # type: ignore[untyped-decorator]
def _draw_spheres(
    spheres: Array,
    surfaces: Array,
    forward: Array,
    light: Array,
    diffuse_gain: float,
    grey_levels: Array,
    indices: Array,
) -> None:
    """Rasterise `spheres` with a z-buffer, into each pixel's shaded grey level and sphere index."""
    frame_count, row_count, column_count = indices.shape
    for frame in range(frame_count):
        z_buffer = np.full((row_count, column_count), -1e9, np.float32)
        for index in range(len(surfaces)):
            x, y, z, radius = spheres[frame, index]
            for row in range(max(int(y - radius), 0), min(int(y + radius) + 1, row_count)):
                for column in range(max(int(x - radius), 0), min(int(x + radius) + 1, column_count)):
                    normal_x, normal_y = (column + 0.5 - x) / radius, (y - row - 0.5) / radius
                    normal_z = np.sqrt(max(1.0 - normal_x * normal_x - normal_y * normal_y, 0.0))
                    if normal_z > 0 and z + radius * normal_z > z_buffer[row, column]:
                        z_buffer[row, column] = z + radius * normal_z
                        facing = normal_x * forward[0] + normal_z * forward[2]
                        level = surfaces[index, 1 if facing > 0.75 else 2 if abs(facing) < 0.25 else 0]
                        diffuse = max(normal_x * light[0] + normal_y * light[1] + normal_z * light[2], 0.0)
                        grey_levels[frame, row, column] = level * (1 + diffuse_gain * (diffuse - 0.7))
                        indices[frame, row, column] = index
