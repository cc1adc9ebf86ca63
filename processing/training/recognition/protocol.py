"""The enrolment and probe conditions under which the calibration is fitted and evaluated."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from footfall.processing.recognition.scoring.evidence import PopulationPrior
from footfall.processing.recognition.types import EncodedStep

Stride = list[EncodedStep]
"""A step of each foot, less any that failed the quality check."""


class ConditionStrides(NamedTuple):
    """One subject's strides under one condition."""

    enrolment: list[Stride]
    probes: list[Stride]


Subject = Mapping[str, ConditionStrides]
"""One subject's strides by condition name. A condition that was not measured is absent."""


class ProbeCondition(NamedTuple):
    """The names of the conditions that are enrolled, and of the one that is probed."""

    enrolment: tuple[str, ...]
    probe: str
    weight: float = 1
    """Weight in the calibration. Most walks differ from the enrolment only in speed, so those weigh more."""


class Cohort(NamedTuple):
    """Subjects who can share a gallery, because they were measured alike."""

    subjects: Sequence[Subject]
    """The development split."""
    test_subjects: Sequence[Subject]
    conditions: Sequence[ProbeCondition]
    prior: PopulationPrior
    """A prior that was fitted without these subjects."""

    def group_conditions(self) -> dict[tuple[str, ...], list[ProbeCondition]]:
        """Return the probe conditions of each enrolment, so that each gallery is built once."""
        groups: dict[tuple[str, ...], list[ProbeCondition]] = {}
        for condition in self.conditions:
            groups.setdefault(condition.enrolment, []).append(condition)
        return groups


UNIFORM_SHOE_CONDITIONS = tuple(f"uniform shoes {number}" for number in range(1, 4))
"""Shoe models that all subjects wear."""
FILM_CONDITIONS = tuple(f"film {number}" for number in range(1, 3))
"""Simulated film mats."""
BARE, SHOD, BOTH, TWO_PAIRS = ("bare",), ("own shoes",), ("bare", "own shoes"), ("own shoes", "second shoes")
IMAGE_CONDITIONS = (
    ProbeCondition(BARE, "bare", weight=4),
    ProbeCondition(BARE, "another pace", weight=4),
    ProbeCondition(BARE, "a load or a sore foot"),
    ProbeCondition(BARE, "socks or slippers"),
    ProbeCondition(BARE, "new shoes"),
    ProbeCondition(BARE, FILM_CONDITIONS[0]),
    *(ProbeCondition(BARE, name, weight=2) for name in ("cut by the edge", "not yet lifted")),
    ProbeCondition(BARE, "stopping"),
    ProbeCondition(SHOD, "bare"),
    ProbeCondition(SHOD, "shod, not yet lifted"),
    ProbeCondition(BOTH, "own shoes", weight=3),
    ProbeCondition(BOTH, "new shoes"),
    ProbeCondition(TWO_PAIRS, "own shoes", weight=2),
    ProbeCondition(TWO_PAIRS, "new shoes", weight=2),
    *(ProbeCondition((name,), name, weight=2) for name in UNIFORM_SHOE_CONDITIONS),
    *(ProbeCondition((name,), name, weight=2) for name in (*FILM_CONDITIONS, "shoes on film")),
    ProbeCondition(("uniform rigid soles",), "uniform rigid soles", weight=0.5),
)
"""For real pressure images of bare feet, to which each condition is applied by the simulator."""

RIGID_SHOD, RIGID_BARE = "rigid sole", "rigid sole, barefoot gait"
RIGID_SLOW, RIGID_FAST, RIGID_LATER = (f"rigid sole, {name}" for name in ("slow", "fast", "another session"))
RIGID_UNLIFTED = "rigid sole, not yet lifted"
FORCE_CONDITIONS = (
    ProbeCondition((RIGID_SHOD,), RIGID_SHOD),
    *(ProbeCondition((RIGID_SHOD,), name, weight=1.5) for name in (RIGID_SLOW, RIGID_FAST)),
    ProbeCondition((RIGID_SHOD,), RIGID_UNLIFTED, weight=0.3),
    ProbeCondition((RIGID_BARE,), RIGID_SHOD, weight=0.5),
    ProbeCondition((RIGID_BARE,), RIGID_LATER),
)
"""For real force curves, which are rendered under one rigid sole for each cohort."""
