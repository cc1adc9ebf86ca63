"""The trend charts and the regions' load curves, as the coordinates that the templates draw."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from footfall.drivers.frames import SIDES, Array, Side
from footfall.processing.measures import MEASURES
from footfall.processing.measures.catalogue import REGIONS, ZONES
from footfall.processing.measures.stance import STANCE_PHASES
from footfall.processing.statistics.change import estimate_mean
from footfall.processing.statistics.reference import list_load_curves
from footfall.ui.report.changes import ChangeAnalysis
from footfall.ui.report.svg import compute_axis_limit, compute_max_magnitude, format_points

DEFAULT_TREND_MEASURES = (
    "peak_kpa",
    "heel_peak_kpa",
    "forefoot_peak_kpa",
    "contact_area_cm2",
    "hallux_angle_deg",
    "cpei_pct",
    "stance_s",
    "step_length_mm",
    "speed_m_s",
)
TREND_SIZE, LOAD_CHART_SIZE = (190, 100), (130, 72)
SIDE_OFFSET = 2.5
"""Horizontal offset of each foot's markers, which keeps their error bars apart."""
MAX_VISIT_TICK_COUNT = 10
MIN_SPAN_FRACTION = 0.15
"""Minimum span of a trend's axis, relative to its largest value, so that noise is not magnified."""


class TrendPoint(NamedTuple):
    x: float
    y: float
    margin: float
    is_detectable: bool


class TrendChart(NamedTuple):
    name: str
    points: dict[Side, list[TrendPoint]]
    visit_ticks: list[tuple[float, int]]
    value_ticks: list[tuple[float, str]]
    normal_range: list[float] | None
    """The y of its lower and upper limit."""


class MeanCurve(NamedTuple):
    mean: str
    band: str


class LoadChart(NamedTuple):
    area: str
    curves: dict[Side, MeanCurve]
    baselines: dict[Side, MeanCurve]
    """The curves of the first visit, if there are several."""
    normal_band: str


def build_trend_chart(analysis: ChangeAnalysis, name: str) -> TrendChart | None:
    """Return the chart of the measure `name`, or None unless a foot has it at two visits."""
    sessions = analysis.sessions
    estimates = {
        side: {
            index: estimate
            for index, session in enumerate(sessions)
            if (estimate := estimate_mean(session.stances, name, side))
        }
        for side in SIDES
    }
    if max(map(len, estimates.values())) < 2:
        return None
    normal_range = analysis.find_normal_range(name)
    limits = [
        estimate.mean + sign * estimate.margin
        for visits in estimates.values()
        for estimate in visits.values()
        for sign in (-1, 1)
    ]
    ticks = compute_ticks([*limits, *(() if normal_range is None else normal_range)], MEASURES[name].digits)
    width, height = TREND_SIZE
    y_scale = height / (ticks[-1] - ticks[0])
    xs = (width * (np.arange(len(sessions)) + 0.5) / len(sessions)).tolist()
    points = {
        side: [
            TrendPoint(
                xs[index] + offset,
                (ticks[-1] - estimate.mean) * y_scale,
                estimate.margin * y_scale,
                bool((change := analysis.measure_change(name, side, index)) and change.is_detectable),
            )
            for index, estimate in estimates[side].items()
        ]
        for side, offset in zip(SIDES, (-SIDE_OFFSET, SIDE_OFFSET), strict=True)
    }
    return TrendChart(
        name,
        points,
        [(x, number) for number, x in enumerate(xs, 1)][:: math.ceil(len(xs) / MAX_VISIT_TICK_COUNT)],
        [((ticks[-1] - tick) * y_scale, f"{tick:zg}") for tick in ticks],
        None if normal_range is None else ((ticks[-1] - normal_range) * y_scale).tolist(),
    )


def build_load_charts(analysis: ChangeAnalysis, quantity: str) -> tuple[float, list[LoadChart]]:
    """Return the common axis limit and a chart of each region, or of each zone if the cells are too coarse.

    `quantity` is a field of `LoadCurve`.
    """
    first, last = analysis.sessions[0], analysis.sessions[-1]
    has_regions = any(REGIONS[0] in stance.region_curves for stance in last.stances)
    areas = REGIONS if has_regions else tuple(ZONES)
    curves = {
        (session, area, side): step_curves
        for session in {first, last}
        for side in SIDES
        for stances in [[stance for stance in session.stances if stance.side == side]]
        for area in areas
        if (step_curves := list_load_curves(stances, area, quantity))
    }
    reference = analysis.reference
    normal_curves = {area: reference.compute_normal_curves(area, quantity) for area in areas if reference}
    means = (np.mean(step_curves, 0) for step_curves in curves.values())
    limit = compute_axis_limit(compute_max_magnitude([*means, *normal_curves.values()]))
    charts = []
    for area in areas:
        baselines, latest = (
            {
                side: build_mean_curve(curves[session, area, side], limit, LOAD_CHART_SIZE)
                for side in SIDES
                if (session, area, side) in curves
            }
            for session in (first, last)
        )
        normal = normal_curves.get(area)
        band = "" if normal is None else _format_band(normal, limit, LOAD_CHART_SIZE)
        if latest:
            charts.append(LoadChart(area, latest, {} if first is last else baselines, band))
    return limit, charts


def build_mean_curve(curves: Sequence[Array], limit: float, size: tuple[int, int]) -> MeanCurve:
    """Return the mean of `curves` over the stance, with a band of one standard deviation."""
    mean = np.mean(curves, 0)
    sd = np.std(curves, 0, ddof=1) if len(curves) > 1 else 0
    return MeanCurve(
        format_curve(mean, limit, size),
        _format_band(np.array([mean - sd, mean + sd]), limit, size),
    )


def format_curve(values: Array, limit: float, size: tuple[int, int]) -> str:
    """Return the SVG points of `values` at `STANCE_PHASES`, on an axis from 0 to `limit`."""
    return format_points(_scale_curve(values, limit, size))


def _format_band(edges: Array, limit: float, size: tuple[int, int]) -> str:
    lower, upper = (_scale_curve(edge, limit, size) for edge in edges)
    return format_points(np.concatenate([upper, lower[::-1]]))


def _scale_curve(values: Array, limit: float, size: tuple[int, int]) -> Array:
    return np.asarray(np.column_stack([STANCE_PHASES, 1 - values.clip(0, limit) / limit]) * size)


def compute_ticks(values: Sequence[float], digits: int) -> list[float]:
    """Return round, equally spaced values that enclose `values`, at least `10 ** -digits` apart."""
    low, high = min(values), max(values)
    span = max(high - low, MIN_SPAN_FRACTION * max(-low, high), 4 * 10.0**-digits)
    power = 10.0 ** math.floor(math.log10(span / 4))
    spacing = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= span / 4)
    first, last = ((low + high + sign * span) / 2 / spacing for sign in (-1, 1))
    if low >= 0 > first:
        first, last = 0, last - first
    return [index * spacing for index in range(math.floor(first), math.ceil(last) + 1)]
