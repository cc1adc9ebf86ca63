"""A sole that hides the foot: the pressure under it depends only on the force and the centre of pressure.

The sole rolls on a contact patch, and the load within the patch is the distribution of maximum entropy that
has the given centre of pressure. The parameter ranges are deliberately wide. None was measured.
"""

from dataclasses import dataclass

import numpy as np

from footfall.drivers.frames import Array
from footfall.hardware_sim.models.footwear import Footwear, sample_footwear

NEWTON_ITERATIONS = 6
MAX_TILT_UPDATE = 25.0
"""Limit on one Newton update of the log pressure gradient, per foot length."""
COP_ALONG_RANGE, COP_ACROSS_RANGE = (0.03, 0.97), (-0.085, 0.095)
"""The centre of pressure is clipped to these, in foot lengths, so that it lies within every outline."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class RigidSole:
    footwear: Footwear
    """The outline, the waist and the tread."""
    patch_radii: tuple[float, float, float]
    """Radius of the contact patch in foot lengths, when it is under the heel, the midfoot and the toes."""
    patch_exponent: float
    """2 gives a Gaussian patch, and more a sharper edge."""
    load_exponent: float
    """The patch radius grows as the force to this power."""

    def render_pressure(
        self, force_n: Array, cop: Array, along: Array, across: Array, length_mm: float, cell_mm: float
    ) -> Array:
        """Return (frames, rows, columns) in kPa, on square cells of `cell_mm`.

        `cop` is (frames, 2). It, `along` and `across` are sole coordinates: see `feet.to_sole_coordinates`.
        """
        transmission = self.footwear.compute_transmission(
            along * length_mm, across * length_mm, length_mm, cell_mm
        )
        in_sole = transmission > 0
        points = np.column_stack([along[in_sole], across[in_sole]]).astype(float)
        products = (points[:, :, None] * points[:, None]).reshape(-1, 4)
        cop = np.column_stack([cop[:, 0].clip(*COP_ALONG_RANGE), cop[:, 1].clip(*COP_ACROSS_RANGE)])
        radii = np.interp(cop[:, :1], (0.1, 0.45, 0.9), self.patch_radii)
        radii *= (0.2 + force_n[:, None] / force_n.max()) ** self.load_exponent
        log_weights = (
            np.log(transmission[in_sole])
            - np.abs((points[:, 0] - cop[:, :1]) / radii) ** self.patch_exponent / 2
        )
        for _ in range(NEWTON_ITERATIONS):
            weights = np.exp(log_weights - log_weights.max(1, keepdims=True))
            weights /= weights.sum(1, keepdims=True)
            mean = weights @ points
            covariance = (weights @ products).reshape(-1, 2, 2) - mean[:, :, None] * mean[:, None]
            tilt = np.linalg.solve(covariance + 3e-5 * np.eye(2), (cop - mean)[..., None])[..., 0]
            log_weights += tilt.clip(-MAX_TILT_UPDATE, MAX_TILT_UPDATE) @ points.T
        pressure_kpa = np.zeros((len(cop), *along.shape), np.float32)
        pressure_kpa[:, in_sole] = weights * force_n[:, None] * 1000 / cell_mm**2
        return pressure_kpa


def sample_rigid_sole(rng: np.random.Generator) -> RigidSole:
    footwear = sample_footwear(str(rng.choice(["boots", "trainers", "sandals"])), rng)
    return RigidSole(
        footwear=footwear,
        patch_radii=(rng.uniform(0.05, 0.14), rng.uniform(0.16, 0.45), rng.uniform(0.05, 0.16)),
        patch_exponent=rng.uniform(1.5, 3),
        load_exponent=rng.uniform(0, 0.3),
    )
