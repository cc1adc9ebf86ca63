"""One session of a report: the sources of one visit."""

import datetime
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

import numpy as np

from footfall.drivers.errors import InputError
from footfall.drivers.frames import SIDES
from footfall.processing.foot_pose.outline import FootPart
from footfall.processing.measures import Measures
from footfall.processing.measures.body_weight import GRAVITY_M_S2, estimate_mass_kg
from footfall.processing.measures.mean_foot import MeanFoot
from footfall.processing.measures.stance import Stance, StepMark
from footfall.processing.steps.step import Step
from footfall.ui.clinic.records import Condition
from footfall.ui.report.source_summary import SourceSummary

MAX_PLATE_FIGURE_COUNT = 8
MASS_TOLERANCE_RATIO = 0.15
"""Relative difference between the stated and the measured mass above which the report warns."""


@dataclass(frozen=True, slots=True, kw_only=True)
class VisitDetails:
    name: str = ""
    """What the visit is called beside other visits."""
    date: datetime.date | None = None
    condition: Condition | None = None
    notes: str = ""
    mass_kg: float | None = None


class ReportSession:
    def __init__(self, label: str, sources: Sequence[SourceSummary], details: VisitDetails) -> None:
        if not any(source.stances for source in sources):
            description = f"the walks of {label!r}" if label else "the walks"
            raise InputError(
                f"No step was found in {description}. Check the files, and their pitch and unit."
            )
        self.label, self.sources, self.details = label, sources, details
        mass_kg = details.mass_kg
        self.weight_n = mass_kg and mass_kg * GRAVITY_M_S2
        self.measures = Measures.from_parts(source.measures for source in sources)
        if details.condition not in (None, Condition.BAREFOOT):  # a sole's outline does not show the hallux
            self.measures = Measures(
                [
                    replace(stance, values=stance.values | {"hallux_angle_deg": None})
                    for stance in self.measures.stances
                ]
            )
        self.stances = self.measures.stances
        self.normalised_measures = self.measures.normalise_by_body_weight(mass_kg) if mass_kg else None
        self.walking_sources = [source for source in sources if not _is_standing_only(source)]
        self.drawn_sources = _select_drawn_sources(self.walking_sources)
        self.balances = [result for source in sources for result in source.balances]
        standing_forces_n = [force_n for result in self.balances if (force_n := result.values["force_n"])]
        self.measured_mass_kg = estimate_mass_kg(self.stances, standing_forces_n)
        self.has_mass_mismatch = bool(
            mass_kg
            and self.measured_mass_kg
            and abs(self.measured_mass_kg / mass_kg - 1) > MASS_TOLERANCE_RATIO
        )
        self.sides = {side: MeanFoot() for side in SIDES}
        for source in sources:
            for side, pooled in self.sides.items():
                pooled.merge_from(source.sides[side])

    @property
    def has_steady_steps(self) -> bool:
        return any(stance.is_steady for stance in self.stances)

    def get_force_unit_n(self, is_relative: bool) -> float:
        """Return the newtons in one unit of the force axis, which is 1% of body weight if `is_relative`."""
        return self.weight_n / 100 if is_relative and self.weight_n else 1.0

    @property
    def exclusion_counts(self) -> Counter[str]:
        """Number of steps that are excluded from the means, by reason."""
        stances = (stance for source in self.walking_sources for stance in source.stances)
        return Counter(stance.exclusion_reason for stance in stances if not stance.is_steady)

    @property
    def partial_contact_counts(self) -> Counter[str]:
        """Number of included steps with a partial contact, by side and part."""
        stances = (stance for stance in self.stances if stance.is_steady and stance.side)
        return Counter(f"{stance.side} {stance.part}" for stance in stances if stance.part != FootPart.WHOLE)

    @property
    def plate_descriptions(self) -> list[str]:
        first_steps = (source.stances[0].step for source in self.sources if source.stances)
        return list(dict.fromkeys(map(_describe_plate, first_steps)))


def has_different_plates(visits: Iterable[Sequence[Stance]]) -> bool:
    """Return whether `visits` differ in their sensor pitches, or in their known plate sizes."""
    pitches, sizes = set(), set()
    for stances in visits:
        steps = [stance.step for stance in stances]
        pitches.add(frozenset(tuple(sorted(round(mm, 1) for mm in step.pitch_mm)) for step in steps))
        sizes.add(frozenset(tuple(sorted(map(round, step.plate_mm))) for step in steps if step.plate_mm))
    return len(pitches) > 1 or len(sizes - {frozenset()}) > 1


def _select_drawn_sources(sources: Sequence[SourceSummary]) -> list[SourceSummary]:
    """Return up to `MAX_PLATE_FIGURE_COUNT` of `sources` in order, taken equally from each set of sides."""
    by_sides: dict[frozenset[str | None], list[SourceSummary]] = {}
    for source in sources:
        if sides := frozenset(
            stance.side for stance in source.stances if stance.mark is not StepMark.DUPLICATE
        ):
            by_sides.setdefault(sides, []).append(source)
    interleaved = list(filter(None, chain.from_iterable(zip_longest(*by_sides.values()))))
    return [source for source in sources if source in interleaved[:MAX_PLATE_FIGURE_COUNT]]


def _is_standing_only(source: SourceSummary) -> bool:
    return bool(source.balances) and not any(stance.is_steady for stance in source.stances)


def _describe_plate(step: Step) -> str:
    parts = ["{:.3g} × {:.3g} mm cells".format(*step.pitch_mm)]
    if step.plate_mm:
        parts.insert(0, "{:.0f} × {:.0f} mm".format(*step.plate_mm[::-1]))
    if step.timed and len(step.time_s) > 1:
        parts.append(f"{1 / np.median(np.diff(step.time_s[-20:])):.3g} Hz")
    return ", ".join(parts)
