"""Perturbations of a step by walking speed, a carried load or an antalgic gait.

The force and the centre of pressure respond as in `dynamics`. The effects of speed on the regional load were
tuned to resemble five subjects of Pataky et al. (2008) at three speeds. The load and
antalgic effects are plausible, but were not measured.
"""

from dataclasses import dataclass, field

import numpy as np

from footfall.drivers.frames import Array
from footfall.hardware_sim.models.dynamics import (
    LATERAL,
    LOG_FORCE,
    PHASE_ADVANCE,
    PHASES,
    VariationSource,
    load_dynamics_model,
)

STANCE_GAIN_BY_SPEED = -0.175
AXIAL_POSITIONS = np.array([0.05, 0.2, 0.45, 0.7, 0.8, 0.92])
LOAD_GAIN_BY_SPEED = np.array([0.12, 0.02, -0.14, -0.03, 0.03, 0.17])
"""The log gain of the pressure at `AXIAL_POSITIONS`, per unit of relative speed."""
LATERAL_GAIN_BY_SPEED = -0.6
LOCAL_REGIONS = np.array(
    [
        (0.08, 0.0, 0.15, 0.17),  # heel: posterior
        (0.2, 0.0, 0.0, 0.17),  # anterior
        (0.4, 0.07, -0.2, 0.34),  # lateral arch
        (0.56, 0.1, -0.15, 0.25),
        (0.72, -0.1, 0.0, 0.25),  # forefoot, medial to lateral
        (0.75, -0.01, 0.0, 0.17),
        (0.7, 0.08, -0.05, 0.17),
        (0.63, 0.14, -0.05, 0.25),
        (0.89, -0.1, 0.1, 0.42),  # hallux
        (0.92, 0.01, 0.15, 0.42),  # lesser toes
        (0.84, 0.11, 0.1, 0.42),
    ]
).T
"""Rows: position along and across the foot, and the mean and SD of the log gain per unit of speed."""
LOCAL_REGION_RADIUS = 0.06
INTER_SUBJECT_SD = 0.5
"""The standard deviation of each response between people, relative to its mean."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class GaitPerturbation:
    """Deviations from a person's normal step. The defaults change nothing."""

    stance_scale: float = 1.0
    """The ratio of the stance time to the normal one."""
    phase_advance: Array = field(default_factory=lambda: np.zeros(len(PHASES)))
    log_force_gains: Array = field(default_factory=lambda: np.zeros(len(PHASES)))
    lateral_shifts: Array = field(default_factory=lambda: np.zeros(len(PHASES)))
    """The displacement of the centre of pressure at `PHASES`, in foot lengths."""
    log_load_gains: Array = field(default_factory=lambda: np.zeros(len(AXIAL_POSITIONS)))
    lateral_load_slope: float = 0.0
    """The log gain of the load per foot length of lateral position."""
    log_region_gains: Array = field(default_factory=lambda: np.zeros(LOCAL_REGIONS.shape[1]))

    def warp_phase(self, phase: Array) -> Array:
        """Map `phase` to the phase of a normal step that has the same pressure distribution."""
        return np.asarray(phase + np.interp(phase, PHASES, self.phase_advance))

    def compute_force_gain(self, phase: Array) -> Array:
        return np.asarray(np.exp(np.interp(phase, PHASES, self.log_force_gains)))

    def compute_load_gain(self, along: Array, across: Array) -> Array:
        """Return the pressure gain at the sole coordinates `along` and `across`, in foot lengths."""
        gain = np.interp(along, AXIAL_POSITIONS, self.log_load_gains) + self.lateral_load_slope * across
        if self.log_region_gains.any():
            along_squared = np.square(along[..., None] - LOCAL_REGIONS[0])
            squared_distance = along_squared + np.square(across[..., None] - LOCAL_REGIONS[1])
            gain += np.exp(-squared_distance / (2 * LOCAL_REGION_RADIUS**2)) @ self.log_region_gains
        return np.asarray(np.exp(gain), np.float32)


NO_PERTURBATION = GaitPerturbation()


def sample_perturbation(
    rng: np.random.Generator,
    *,
    relative_speed: float = 0.0,
    load_fraction: float = 0.0,
    antalgic: float = 0.0,
    shod: bool = False,
    new_session: bool = False,
    dynamics_change: Array | None = None,
) -> GaitPerturbation:
    """Sample one person's response to a change of gait.

    Args:
        rng: The source of the individual response.
        relative_speed: -1 for a slow walk, 0 for a normal one and 1 for a fast one.
        load_fraction: The carried load, as a fraction of body weight.
        antalgic: From 0 to 1, the degree to which a random painful region of the foot is unloaded.
        shod: Adds the change from bare feet to shoes.
        new_session: Adds the variation between two sessions.
        dynamics_change: This foot's row of `DynamicsModel.sample_change`, to correlate two feet. By default
            it is sampled for `relative_speed`, `shod` and `new_session`.
    """

    def sample_speed_response(count: int = 1) -> Array:
        return relative_speed * (1 + INTER_SUBJECT_SD * rng.standard_normal(count))

    model = load_dynamics_model()
    if dynamics_change is None:
        dynamics_change = model.sample_change(
            rng, relative_speed=relative_speed, shod=shod, new_session=new_session
        )[0]
    strain = 3 * load_fraction + 2 * antalgic
    change = dynamics_change + 0.5 * strain * model.sample_deviation(VariationSource.SPEED, rng)[0]
    noise_scale = abs(relative_speed) + strain
    painful_region = np.exp(-(((AXIAL_POSITIONS - rng.choice(AXIAL_POSITIONS)) / 0.15) ** 2))
    return GaitPerturbation(
        stance_scale=float(
            np.exp(STANCE_GAIN_BY_SPEED * relative_speed + 0.15 * load_fraction - 0.1 * antalgic)
        ),
        phase_advance=change[PHASE_ADVANCE],
        log_force_gains=(change + antalgic * model.slow_effect)[LOG_FORCE]
        + np.log1p(load_fraction - 0.08 * antalgic),
        lateral_shifts=change[LATERAL],
        log_load_gains=LOAD_GAIN_BY_SPEED * sample_speed_response()
        + 0.05 * noise_scale * rng.standard_normal(len(AXIAL_POSITIONS))
        - 0.7 * antalgic * painful_region,
        lateral_load_slope=float(
            LATERAL_GAIN_BY_SPEED * sample_speed_response()[0] + 0.6 * noise_scale * rng.standard_normal()
        ),
        log_region_gains=relative_speed * rng.normal(*LOCAL_REGIONS[2:]),
    )
