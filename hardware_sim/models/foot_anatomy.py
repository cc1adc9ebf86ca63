"""A statistical model of the sole, as overlapping pads that are loaded in sequence.

Every trait varies at three levels: between people, between a person's feet, and between a foot's steps. The
standard deviations were tuned so that summary statistics match barefoot adults (benchmarks/simulator.py).
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from footfall.drivers.frames import Array


class VariationLevel(IntEnum):
    PERSON = 0
    FOOT = 1
    STEP = 2


class FootTraits(NamedTuple):
    """Deviations from the mean foot. Sizes and loads are log ratios; times are fractions of the stance."""

    length: float
    width: float
    forefoot_adduction: float
    """The medial deviation of the forefoot."""
    toe_length: float
    hallux_valgus: float
    """Values above 0.5 give a hallux valgus deformity."""
    arch: float
    """The arch height. About -2 is a flat foot; from about 1, the midfoot has no ground contact."""
    heel_size: float
    metatarsal_prominence: float
    """The log gain of the load under the metatarsal heads, relative to the rest of the forefoot."""
    softness: float
    """The extent of the low-pressure margin around the pads."""
    heel_load: float
    heel_tilt: float
    forefoot_tilt: float
    """Positive values shift the load laterally."""
    forefoot_centre: float
    hallux_load: float
    toes_load: float
    foot_flat: float
    heel_rise: float
    push_off: float
    toe_grip: float
    """The advance of toe contact."""


# Standard deviations between people, feet and steps, indexed by [VariationLevel, trait].
TRAIT_SDS = np.array(
    [
        (0.030, 0.008, 0.005),  # length
        (0.030, 0.014, 0.010),  # width
        (0.100, 0.050, 0.025),  # forefoot_adduction
        (0.100, 0.040, 0.035),  # toe_length
        (0.900, 0.400, 0.060),  # hallux_valgus
        (0.950, 0.300, 0.220),  # arch
        (0.030, 0.012, 0.008),  # heel_size
        (0.300, 0.120, 0.080),  # metatarsal_prominence
        (0.800, 0.080, 0.100),  # softness
        (0.110, 0.075, 0.100),  # heel_load
        (0.200, 0.150, 0.180),  # heel_tilt
        (0.200, 0.150, 0.300),  # forefoot_tilt
        (0.160, 0.090, 0.090),  # forefoot_centre
        (0.330, 0.240, 0.270),  # hallux_load
        (0.250, 0.170, 0.240),  # toes_load
        (0.030, 0.016, 0.024),  # foot_flat
        (0.090, 0.048, 0.066),  # heel_rise
        (0.018, 0.010, 0.012),  # push_off
        (0.120, 0.080, 0.115),  # toe_grip
    ]
).T
TRAIT_DRAW_COUNT = 25
"""The normal deviates drawn for the traits. A change would give every seed a different person."""

ALONG, ACROSS, LENGTH, WIDTH, LOAD, ONSET, PEAK, RELEASE = range(8)
HEEL, ARCH, INSTEP, FOREFOOT, METATARSAL_HEADS, HALLUX, TOES = (
    slice(*ends) for ends in ((0, 4), (4, 7), (7, 9), (9, 12), (12, 17), (17, 19), (19, 23))
)
# One row per pad. Positions and sizes are in foot lengths: anterior from the back of the heel, and lateral
# from the line to the second toe. Then come the pressure in kPa and the phases of onset, peak and release.
PADS = np.array(
    [
        (0.078, 0.000, 0.036, 0.041, 100, -0.06, 0.08, 0.56),  # heel: posterior
        (0.146, -0.031, 0.057, 0.038, 180, -0.02, 0.23, 0.77),  # medial
        (0.146, 0.031, 0.057, 0.038, 158, -0.03, 0.20, 0.75),  # lateral
        (0.222, 0.008, 0.043, 0.044, 92, -0.02, 0.25, 0.73),  # anterior
        (0.340, 0.050, 0.058, 0.034, 50, -0.01, 0.30, 0.76),  # lateral arch
        (0.450, 0.080, 0.058, 0.032, 64, -0.01, 0.40, 0.82),
        (0.562, 0.104, 0.052, 0.036, 92, 0.00, 0.52, 0.90),
        (0.360, -0.010, 0.080, 0.044, 7, 0.04, 0.38, 0.76),  # instep
        (0.530, 0.015, 0.080, 0.048, 8, 0.06, 0.48, 0.84),
        (0.720, -0.083, 0.055, 0.045, 105, 0.17, 0.76, 0.98),  # forefoot soft tissue
        (0.714, 0.008, 0.058, 0.050, 150, 0.12, 0.78, 1.00),
        (0.652, 0.098, 0.058, 0.044, 108, -0.01, 0.68, 0.96),
        (0.728, -0.098, 0.022, 0.023, 125, 0.20, 0.77, 0.97),  # metatarsal heads
        (0.752, -0.018, 0.027, 0.025, 235, 0.18, 0.81, 0.99),
        (0.728, 0.040, 0.027, 0.024, 195, 0.14, 0.79, 0.98),
        (0.682, 0.092, 0.025, 0.022, 100, 0.04, 0.73, 0.95),
        (0.615, 0.140, 0.021, 0.019, 150, 0.00, 0.61, 0.91),
        (0.912, -0.100, 0.034, 0.028, 255, 0.42, 0.86, 1.05),  # hallux: pulp
        (0.842, -0.100, 0.032, 0.028, 38, 0.42, 0.83, 0.99),  # proximal phalanx
        (0.928, -0.002, 0.024, 0.020, 100, 0.41, 0.87, 1.04),  # lesser toes
        (0.898, 0.056, 0.023, 0.019, 82, 0.38, 0.85, 1.02),
        (0.853, 0.102, 0.022, 0.017, 62, 0.36, 0.83, 1.00),
        (0.785, 0.142, 0.022, 0.015, 48, 0.36, 0.80, 0.97),
    ]
)
# Standard deviations of independent pad deviations, by level, pad and column. Small pads vary more.
PAD_SDS = (
    np.array(
        [
            (0.006, 0.005, 0.06, 0.06, 0.16, 0.015, 0.016, 0.010),
            (0.004, 0.003, 0.05, 0.05, 0.14, 0.010, 0.009, 0.006),
            (0.002, 0.002, 0.03, 0.03, 0.11, 0.014, 0.014, 0.007),
        ]
    )[:, None]
    * np.repeat([0.7, 1.3, 0.7, 1.7, 1.0, 1.1], [4, 5, 3, 5, 2, 4])[:, None]
)
# Texture from calluses, creases and bone: a random field over the sole that scales the pressure. It is a 2-D
# cosine series whose amplitude decreases with frequency.
TEXTURE_FREQUENCIES = np.arange(22), np.arange(10)
_TEXTURE_SPECTRUM = np.exp(-((TEXTURE_FREQUENCIES[0][:, None] / 17) ** 2) - (TEXTURE_FREQUENCIES[1] / 8) ** 2)
TEXTURE_SDS = np.multiply.outer((0.10, 0.08, 0.08), 2 * _TEXTURE_SPECTRUM / np.linalg.norm(_TEXTURE_SPECTRUM))


@dataclass(frozen=True, slots=True, eq=False)
class SoleModel:
    traits: FootTraits
    pad_deviations: Array
    """Each pad's deviation from `PADS`, with the same shape."""
    texture_weights: Array
    """The coefficients of the cosine series at `TEXTURE_FREQUENCIES`."""

    def sample_variation(self, level: VariationLevel, rng: np.random.Generator) -> SoleModel:
        """Return this sole with random deviations of the given `level` added."""
        # A log-normal scale gives the step-to-step variation heavy tails, for occasional atypical steps.
        scale = np.exp(rng.normal(-0.06, 0.25)) if level is VariationLevel.STEP else 1.0
        trait_noise = rng.standard_normal(TRAIT_DRAW_COUNT)[: len(self.traits)]
        traits = self.traits + scale * TRAIT_SDS[level] * trait_noise
        pad_deviations = self.pad_deviations + scale * PAD_SDS[level] * rng.standard_normal(PADS.shape)
        texture_noise = rng.standard_normal(self.texture_weights.shape)
        texture_weights = self.texture_weights + scale * TEXTURE_SDS[level] * texture_noise
        return SoleModel(FootTraits(*traits.tolist()), pad_deviations, texture_weights)

    def compute_pads(self) -> Array:
        """Return `PADS` with this sole's deviations and traits applied."""
        pads: Array = PADS + self.pad_deviations
        pads[:, LENGTH:ONSET] = PADS[:, LENGTH:ONSET] * np.exp(self.pad_deviations[:, LENGTH:ONSET])
        _apply_load_traits(pads, self.traits)
        _apply_shape_traits(pads, self.traits)
        _apply_timing_traits(pads, self.traits)
        return pads


MEAN_SOLE = SoleModel(
    FootTraits(*[0.0] * len(FootTraits._fields)), np.zeros_like(PADS), np.zeros_like(_TEXTURE_SPECTRUM)
)


def _apply_load_traits(pads: Array, traits: FootTraits) -> None:
    across = PADS[:, ACROSS]
    log_gain = np.zeros(len(pads))
    log_gain[HEEL] = traits.heel_load + traits.heel_tilt * across[HEEL] / 0.032
    log_gain[ARCH] = -traits.arch * np.array([0.6, 0.6, 0.4]) * (1.4 if traits.arch > 0 else 0.6)
    log_gain[INSTEP] = min(-1.15 * traits.arch, 2.2)
    log_gain[ARCH] += 0.8 * traits.forefoot_tilt
    for region in (FOREFOOT, METATARSAL_HEADS):
        log_gain[region] = traits.forefoot_tilt * across[region] / 0.1
        log_gain[region] += traits.forefoot_centre * (1 - np.abs(across[region] - 0.01) / 0.06)
    log_gain[METATARSAL_HEADS] += traits.metatarsal_prominence
    log_gain[HALLUX] = (
        traits.hallux_load - 0.7 * traits.forefoot_tilt - 0.35 * max(traits.hallux_valgus - 0.5, 0)
    )
    log_gain[TOES] = traits.toes_load
    pads[:, LOAD] *= np.exp(log_gain)


def _apply_shape_traits(pads: Array, traits: FootTraits) -> None:
    valgus = min(max(traits.hallux_valgus - 0.5, 0), 1.6)
    pads[HALLUX, ACROSS] += 0.006 * traits.hallux_valgus + valgus * np.array([0.032, 0.013])
    pads[TOES, ACROSS] += valgus * np.array([0.02, 0.014, 0.008, 0.004])
    pads[[FOREFOOT.start, METATARSAL_HEADS.start], ACROSS] -= 0.014 * valgus
    pads[HALLUX.start :, ALONG] += (np.exp(traits.toe_length) - 1) * 0.16
    pads[HEEL, ACROSS:LOAD] *= np.exp(traits.heel_size)
    pads[:, [ACROSS, WIDTH]] *= np.exp(traits.width)
    pads[:, ACROSS] -= (
        traits.forefoot_adduction * np.maximum(pads[:, ALONG] - 0.45, 0) * (pads[:, ALONG] - 0.7) * 2
    )
    pads[:, ACROSS] += traits.forefoot_adduction * np.sin(np.pi * pads[:, ALONG] / 0.85) * 0.08
    pads[:, :LOAD] *= np.exp(traits.length)


def _apply_timing_traits(pads: Array, traits: FootTraits) -> None:
    hindfoot_and_midfoot = slice(0, FOREFOOT.start)
    forefoot = slice(FOREFOOT.start, HALLUX.start)
    forefoot_and_toes = slice(FOREFOOT.start, None)
    pads[ARCH.start : HALLUX.start, ONSET] += traits.foot_flat
    # Lateral loading delays the contact of the medial forefoot.
    pads[forefoot, ONSET] += 0.4 * traits.heel_rise + traits.forefoot_tilt * 1.2 * (
        0.12 - PADS[forefoot, ACROSS]
    )
    pads[hindfoot_and_midfoot, PEAK] *= np.exp(2.5 * traits.heel_rise)
    pads[hindfoot_and_midfoot, RELEASE] += traits.heel_rise
    pads[forefoot_and_toes, PEAK] += traits.push_off
    pads[forefoot, RELEASE] += 0.7 * traits.push_off
    pads[HALLUX.start :, ONSET] -= traits.toe_grip
    pads[:, ONSET] = np.minimum(pads[:, ONSET], pads[:, PEAK] - 0.08)
    pads[:, RELEASE] = np.maximum(pads[:, RELEASE], pads[:, PEAK] + 0.08)
