"""Covariates: conditions that can differ between enrolment and a probe step, such as speed or footwear.

Each covariate has a linear model, fitted on pairs of steps simulated without and with it. The model predicts
the probe's features from the reference, with a residual covariance. A partial probe is therefore compared
with the corresponding part of the reference, and a shod probe with what a sole transmits of it.
"""

from enum import StrEnum
from typing import NamedTuple

from footfall.drivers.frames import Array
from footfall.processing.steps.step import Step


class Covariate(StrEnum):
    """The members after NONE are in the order of the arrays in `prior.npz`."""

    NONE = "nothing"
    SLOWER = "slower"
    FASTER = "faster"
    STRAIN = "strain"
    SOFTER_SOLE = "softer sole"
    SHOES = "shoes"
    BAREFOOT = "bare again"
    TOES_TRUNCATED = "toes cut"
    HEEL_TRUNCATED = "heel cut"
    SIDE_TRUNCATED = "side cut"
    FIRST_THIRD = "first third"
    FIRST_HALF = "first half"
    TWO_THIRDS = "two thirds"
    FIVE_SIXTHS = "all but the toes"
    CONTRALATERAL_FOOT = "other foot"
    OTHER_UNITS = "other units"


class DynamicsCovariate(StrEnum):
    """The members after NONE are in the order of the arrays in `dynamics.npz`."""

    NONE = "nothing"
    SESSION = "another session"
    SLOWER = "slower"
    FASTER = "faster"
    FOOTWEAR = "other footwear"
    ANY = "any change"


class StepPart(StrEnum):
    """The part of a step that is encoded. Each partial stance has a `Covariate` of the same value."""

    COMPLETE = "whole"
    TRUNCATED = "cut"
    FIRST_THIRD = "first third"
    FIRST_HALF = "first half"
    TWO_THIRDS = "two thirds"
    FIVE_SIXTHS = "all but the toes"


STEP_PARTS = tuple(StepPart)
COVARIATES = tuple(Covariate)
LEARNED_COVARIATES = COVARIATES[1:]
SPEED_COVARIATES = (Covariate.SLOWER, Covariate.FASTER)
GAIT_COVARIATES = (*SPEED_COVARIATES, Covariate.STRAIN)
FOOTWEAR_COVARIATES = (Covariate.SOFTER_SOLE, Covariate.SHOES, Covariate.BAREFOOT)
TRUNCATION_COVARIATES = (Covariate.TOES_TRUNCATED, Covariate.HEEL_TRUNCATED, Covariate.SIDE_TRUNCATED)
PARTIAL_STANCE_FRACTIONS = {
    StepPart.FIRST_THIRD: 0.34,
    StepPart.FIRST_HALF: 0.5,
    StepPart.TWO_THIRDS: 0.67,
    StepPart.FIVE_SIXTHS: 0.83,
}
"""An unfinished step is encoded up to the largest of these stance fractions that it has reached."""
COVARIATES_BY_PART: dict[StepPart, tuple[Covariate, ...]] = {
    StepPart.COMPLETE: (
        Covariate.NONE,
        *GAIT_COVARIATES,
        *FOOTWEAR_COVARIATES,
        Covariate.CONTRALATERAL_FOOT,
        Covariate.OTHER_UNITS,
    ),
    StepPart.TRUNCATED: (Covariate.NONE, *SPEED_COVARIATES, *TRUNCATION_COVARIATES),
    **{part: (Covariate(part),) for part in PARTIAL_STANCE_FRACTIONS},
}
"""The covariate hypotheses that are tested for each value of `EncodedStep.part`."""


class CovariateModel(NamedTuple):
    """Linear-Gaussian model: `probe @ probe_projection = reference @ reference_projection + offset +
    noise`."""

    probe_projection: Array | None
    reference_projection: Array | None
    """None is the identity."""
    offset: Array
    noise_covariance: Array
    """Covariance that the covariate adds to the within-foot variation."""


COVARIATE_ARRAY_KEYS = ("of_step", "of_enrolled", "offset", "noise")
"""The key in `prior.npz` of each field of `CovariateModel`."""


class CovariateExamples(NamedTuple):
    """Training steps of one foot."""

    repeats: list[Step]
    """Complete steps under one condition."""
    pairs: list[tuple[Covariate, Step, Step]]
    """(covariate, step without it, step with it). For an unfinished step, its encoded part is the
    covariate."""
    soles: tuple[Step, Step, Step]
    """A barefoot step, one in a cushioned sole and one in a rigid sole."""
