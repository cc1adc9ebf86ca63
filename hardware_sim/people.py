"""Seeded synthetic people, from children to large adults, with correlated feet, body size and speed."""

from dataclasses import dataclass, field, replace

import numpy as np

from footfall.drivers.frames import SIDES, Array, Side
from footfall.hardware_sim.models.dynamics import TOE_OUT, VariationSource, load_dynamics_model
from footfall.hardware_sim.models.foot_anatomy import MEAN_SOLE, SoleModel, VariationLevel
from footfall.hardware_sim.models.footwear import Footwear
from footfall.hardware_sim.models.gait_perturbation import (
    NO_PERTURBATION,
    GaitPerturbation,
    sample_perturbation,
)

GRAVITY_M_S2 = 9.81
CHILD_FRACTION = 0.08
FOOT_LENGTH_RATIO = 0.157
"""Relative to body height."""
NORMAL_SLOWNESS = 0.6
"""The fraction of the slow effect in a normal walk, whose stance is longer than in a gait laboratory."""
CHORD_ADDUCTION_RAD = 0.03
"""The mean angle by which the centre of pressure's chord points medially of the foot's axis."""
STEP_LENGTH_GAIN_BY_SPEED, ANTALGIC_ASYMMETRY = 0.12, 0.06
NAMES = (
    "Ada", "Bruno", "Chen", "Dalia", "Emeka", "Freya", "Goran", "Hana", "Ivo", "Jun", "Kira", "Luis", "Mina",
    "Noor", "Otto", "Priya", "Quinn", "Rosa", "Sami", "Tomas", "Uma", "Vera", "Wen", "Ximena", "Yusuf", "Zoe",
)  # fmt: skip


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class SyntheticPerson:
    seed: int
    name: str
    height_mm: float
    mass_kg: float
    foot_length_mm: float
    soles: dict[Side, SoleModel]
    dynamics: dict[Side, Array]
    """The mean dynamics vector of each foot: see `models.dynamics`."""
    toe_out_rad: dict[Side, float]
    step_time_s: float
    step_length_mm: float
    step_width_mm: float
    stance_fraction: float
    """The stance time as a fraction of the stride time."""
    asymmetry: float
    """The fraction by which right steps exceed the mean step length and time, and left steps fall short."""
    footwear: Footwear | None = None
    perturbations: dict[Side, GaitPerturbation] = field(
        default_factory=lambda: dict.fromkeys(SIDES, NO_PERTURBATION)
    )

    @property
    def weight_n(self) -> float:
        return self.mass_kg * GRAVITY_M_S2

    @property
    def body_mass_index(self) -> float:
        return self.mass_kg / (self.height_mm / 1000) ** 2

    @property
    def stance_s(self) -> float:
        return 2 * self.step_time_s * self.stance_fraction


def person(seed: int, *, height_mm: float | None = None) -> SyntheticPerson:
    """Create a synthetic person. The same seed always gives the same person.

    Args:
        seed: A non-negative integer. Each seed has a unique name.
        height_mm: Overrides the sampled height. Mass, foot length and step size scale with it.

    Returns:
        The person, barefoot and at their normal speed.
    """
    rng = np.random.default_rng([seed, 2])
    child_height_mm = rng.uniform(1100, 1550)
    adult_height_mm = np.clip(rng.normal(1715, 95), 1480, 2050)
    sampled_height_mm = float(child_height_mm if rng.random() < CHILD_FRACTION else adult_height_mm)
    height_mm = height_mm or sampled_height_mm
    height_ratio = height_mm / 1715
    log_bmi_ratio = rng.normal(0, 0.13)
    model = load_dynamics_model()
    shared_sd_rad, unilateral_sd_rad = model.get_toe_out_sds_rad(VariationSource.PERSON)
    toe_out_rad = rng.normal(model.mean[TOE_OUT] + CHORD_ADDUCTION_RAD, shared_sd_rad)
    # Left-skewed: very slow walkers outnumber very fast ones.
    speed_score = (9 - rng.gamma(9)) / 3
    body_mass_index = np.interp(height_mm, (1100, 1450, 1600), (15.5, 18.5, 24.5)) * np.exp(log_bmi_ratio)
    sole = MEAN_SOLE.sample_variation(VariationLevel.PERSON, rng)
    traits = sole.traits._replace(
        arch=sole.traits.arch - 2 * log_bmi_ratio,
        width=sole.traits.width + 0.12 * log_bmi_ratio,
    )
    dynamics = model.sample_person(speed_score, rng.spawn(1)[0]) + NORMAL_SLOWNESS * model.slow_effect
    name_cycle, name_index = divmod(seed, len(NAMES))
    return SyntheticPerson(
        seed=seed,
        name=f"{NAMES[name_index]} {name_cycle + 1}" if name_cycle else NAMES[name_index],
        height_mm=height_mm,
        mass_kg=float(body_mass_index * (height_mm / 1000) ** 2),
        foot_length_mm=FOOT_LENGTH_RATIO * height_mm,
        soles={
            side: replace(sole, traits=traits).sample_variation(VariationLevel.FOOT, rng) for side in SIDES
        },
        dynamics=dict(zip(SIDES, dynamics, strict=True)),
        toe_out_rad={side: float(rng.normal(toe_out_rad, unilateral_sd_rad)) for side in SIDES},
        step_time_s=float(0.58 * height_ratio**0.5 * np.exp(-0.1 * speed_score + rng.normal(0, 0.05))),
        step_length_mm=float(0.385 * height_mm * np.exp(0.05 * speed_score + rng.normal(0, 0.04))),
        step_width_mm=float(115 * height_ratio**0.5 * np.exp(0.6 * log_bmi_ratio + rng.normal(0, 0.12))),
        stance_fraction=0.62 - 0.012 * speed_score + 0.04 * log_bmi_ratio + rng.normal(0, 0.007),
        asymmetry=rng.normal(0, 0.012),
    )


def changed(
    walker: SyntheticPerson,
    rng: np.random.Generator,
    *,
    footwear: Footwear | None = None,
    pace: float = 0.0,
    load_kg: float = 0.0,
    sore: Side | None = None,
    new_session: bool = False,
) -> SyntheticPerson:
    """Return a copy of `walker` with changed footwear, speed, load or pain.

    Args:
        walker: The person, from `person`.
        rng: The source of the individual response to the change.
        footwear: From `models.footwear.sample_footwear`. None is barefoot.
        pace: The relative speed: -1 is a slow walk, 0 normal and 1 fast.
        load_kg: The mass carried.
        sore: The side of a painful foot, which gives an antalgic gait.
        new_session: Adds the variation between two sessions.
    """
    load_fraction = (load_kg + (footwear.mass_kg if footwear else 0)) / walker.mass_kg
    dynamics_changes = load_dynamics_model().sample_change(
        rng.spawn(1)[0],
        relative_speed=pace,
        shod=bool(footwear and footwear.is_shoe),
        new_session=new_session,
    )
    changes_by_side = dict(zip(SIDES, dynamics_changes, strict=True))
    perturbations = {
        side: sample_perturbation(
            rng,
            relative_speed=pace,
            load_fraction=load_fraction,
            antalgic=float(side == sore),
            dynamics_change=change,
        )
        for side, change in changes_by_side.items()
    }
    asymmetry_change = {"left": -ANTALGIC_ASYMMETRY, "right": ANTALGIC_ASYMMETRY, None: 0}[sore]
    stance_scale = float(np.mean([perturbation.stance_scale for perturbation in perturbations.values()]))
    return replace(
        walker,
        footwear=footwear,
        perturbations=perturbations,
        toe_out_rad={
            side: walker.toe_out_rad[side] + float(change[TOE_OUT])
            for side, change in changes_by_side.items()
        },
        step_time_s=walker.step_time_s * stance_scale,
        step_length_mm=walker.step_length_mm * float(np.exp(STEP_LENGTH_GAIN_BY_SPEED * pace)),
        asymmetry=walker.asymmetry + asymmetry_change,
    )
