"""The measures of each step, and their statistics for the left and the right foot."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.foot_pose.outline import classify_foot_parts
from footfall.processing.measures.body_weight import GRAVITY_M_S2
from footfall.processing.measures.butterfly import compute_butterfly
from footfall.processing.measures.catalogue import MEASURES, MeasureDefinition, MeasureValues
from footfall.processing.measures.contact import DEFAULT_CONTACT_THRESHOLD_KPA
from footfall.processing.measures.marks import apply_verdict, find_marks
from footfall.processing.measures.stance import Stance, StepMark, measure_stance
from footfall.processing.measures.stride import StrideSequence
from footfall.processing.measures.table_rows import TableRow, build_metadata_row, iter_curve_rows
from footfall.processing.measures.visit import mark_visit
from footfall.processing.steps.step import Step
from footfall.processing.tracking.offline_tracking import iter_walk_segments


class SampleStatistics(NamedTuple):
    n: int
    mean: float | None
    sd: float | None
    """None if `n` is less than 2."""

    def format_mean_sd(self, definition: MeasureDefinition) -> str:
        mean_text = definition.format_value(self.mean)
        return mean_text if self.sd is None else f"{mean_text} ± {definition.format_value(self.sd)}"


class MeasureSummary(NamedTuple):
    left: SampleStatistics
    right: SampleStatistics
    both: SampleStatistics
    symmetry_pct: float | None
    """Right minus left, as a percentage of their mean. 0 is symmetrical."""

    @property
    def symmetry_text(self) -> str:
        return "" if self.symmetry_pct is None else f"{self.symmetry_pct:+z.1f}"


@dataclass(frozen=True, eq=False)
class Measures:
    """The measures of a set of steps."""

    stances: Sequence[Stance]

    @classmethod
    def from_parts(cls, parts: Iterable[Measures]) -> Measures:
        return cls([stance for part in parts for stance in part.stances])

    @cached_property
    def steps(self) -> list[MeasureValues]:
        """Every measure of every step, in input order."""
        return [
            {name: _to_optional_float(stance.values.get(name)) for name in MEASURES}
            for stance in self.stances
        ]

    @cached_property
    def rows(self) -> list[TableRow]:
        """`steps` with the metadata columns: source, walk, times, side and mark."""
        return [
            build_metadata_row(stance) | values
            for stance, values in zip(self.stances, self.steps, strict=True)
        ]

    @cached_property
    def summary(self) -> dict[str, MeasureSummary]:
        """Statistics of each measure over the steps of steady walking."""
        steady = [stance for stance in self.stances if stance.is_steady]
        sides = np.array([stance.side or "" for stance in steady], str)
        columns = {name: np.array([stance.values.get(name) for stance in steady], float) for name in MEASURES}
        return {name: _summarise_measure(name, column, sides) for name, column in columns.items()}

    @cached_property
    def butterfly_mm(self) -> list[Array]:
        """For each stride, a loop of (forward, right)."""
        return [stance.loop_mm for stance in self.stances if stance.loop_mm is not None]

    def normalise_by_body_weight(self, mass_kg: float) -> Measures:
        """Return a copy with each force as a percentage of the weight of `mass_kg`."""
        force_names = [name for name, definition in MEASURES.items() if definition.unit == "N"]
        factor = 100 / (mass_kg * GRAVITY_M_S2)
        percentages = (
            {name: value * factor for name in force_names if (value := stance.values.get(name)) is not None}
            for stance in self.stances
        )
        return Measures(
            [
                replace(original, values=original.values | scaled)
                for original, scaled in zip(self.stances, percentages, strict=True)
            ]
        )

    def curves(self, point_count: int | None = None) -> Iterator[TableRow]:
        """Yield a row for each frame of each step, with its force, centre of pressure and regional loads.

        With `point_count`, each complete step is resampled to that many rows.
        """
        return iter_curve_rows(self.stances, point_count)


def measure(
    *sources: Iterable[Step] | Mapping[str, Iterable[Step]],
    contact_threshold_kpa: float = DEFAULT_CONTACT_THRESHOLD_KPA,
    force_threshold_n: float = 0.0,
) -> Measures:
    """Measure the steps of one or more sources of one visit.

    Args:
        *sources: Each is one source's steps, or a mapping from source names to steps. Steps of different
            sources are pooled, but never linked into strides.
        contact_threshold_kpa: The lowest pressure that counts as contact.
        force_threshold_n: The lowest force between initial contact and toe-off.

    Returns:
        The measures, with the steps in input order.
    """
    visit: list[Sequence[Stance]] = []
    for source in sources:
        for name, steps in source.items() if isinstance(source, Mapping) else [(None, source)]:
            input_steps = list(steps)
            input_indices = {(step.start_s, step.origin_mm): index for index, step in enumerate(input_steps)}
            ordered_steps = sorted(input_steps, key=lambda step: step.end_s)
            measured = measure_source(
                ordered_steps,
                name,
                contact_threshold_kpa=contact_threshold_kpa,
                force_threshold_n=force_threshold_n,
            ).stances
            visit.append(
                sorted(measured, key=lambda stance: input_indices[stance.step.start_s, stance.step.origin_mm])
            )
    return Measures.from_parts(map(Measures, mark_visit(visit)))


def measure_source(
    steps: Iterable[Step],
    source: str | None,
    *,
    contact_threshold_kpa: float = DEFAULT_CONTACT_THRESHOLD_KPA,
    force_threshold_n: float = 0.0,
    on_step: Callable[[Step], None] | None = None,
    brief: bool = False,
) -> Measures:
    """Measure one source's steps, and release their frames while iterating.

    Args:
        steps: Steps in order of their end times.
        source: Name of the source, for the `source` column.
        contact_threshold_kpa: The lowest pressure that counts as contact.
        force_threshold_n: The lowest force between initial contact and toe-off.
        on_step: Called with each step, including its frames, once its walk and side are assigned.
        brief: Whether to skip the slow measures: foot shape, regions and the butterfly.

    Returns:
        The measures, with the steps in order of initial contact.
    """
    walks: dict[int, list[Stance]] = {}
    for chunk in iter_walk_segments(steps):
        for step, (part, length_mm) in zip(chunk, classify_foot_parts(chunk), strict=True):
            stance = measure_stance(
                step,
                part,
                length_mm,
                source,
                contact_threshold_kpa=contact_threshold_kpa,
                force_threshold_n=force_threshold_n,
                brief=brief,
            )
            walks.setdefault(step.walk, []).append(stance)
            if on_step:
                on_step(step)
    by_strike = attrgetter("strike_s")
    stances = (
        stance for walk in walks.values() for stance in _add_walk_measures(sorted(walk, key=by_strike), brief)
    )
    return Measures(sorted(stances, key=by_strike))


def _add_walk_measures(stances: Sequence[Stance], brief: bool) -> Iterator[Stance]:
    """Add marks, stride measures and butterfly loops. Loops overlap, so every second one is kept."""
    marks = find_marks(stances)
    stances = [replace(stance, mark=apply_verdict(stance.step, marks.get(stance))) for stance in stances]
    strides = StrideSequence(stances)
    stances_with_loop = set()
    for stance in stances:
        values, curves = (
            ({}, {}) if stance.mark is StepMark.STANDING else (stance.values, stance.region_curves)
        )
        loop_mm = None
        if stance.is_steady:
            values = values | strides.compute_measures(stance)
        if (
            not brief
            and (middle := strides.previous_contralateral.get(stance))
            and (first := strides.previous_contralateral.get(middle))
        ):
            loop_mm, crossing = compute_butterfly(first, middle, stance)
            values |= crossing
            if middle in stances_with_loop:
                loop_mm = None
            else:
                stances_with_loop.add(stance)
        yield replace(stance, values=values, region_curves=curves, loop_mm=loop_mm)


def _to_optional_float(value: float | None) -> float | None:
    return None if value is None else float(value)


def _summarise_measure(name: str, values: Array, sides: Array) -> MeasureSummary:
    left, right = _compute_statistics(values[sides == "left"]), _compute_statistics(values[sides == "right"])
    symmetry_pct = None
    if (
        MEASURES[name].has_symmetry
        and left.mean is not None
        and right.mean is not None
        and (left.mean or right.mean)
    ):
        symmetry_pct = 200 * (right.mean - left.mean) / (abs(right.mean) + abs(left.mean))
    return MeasureSummary(left, right, _compute_statistics(values), symmetry_pct)


def _compute_statistics(values: Array) -> SampleStatistics:
    values = values[~np.isnan(values)]
    n = len(values)
    mean = float(values.mean()) if n else None
    sd = float(values.std(ddof=1)) if n > 1 else None
    return SampleStatistics(n, mean, sd)
