"""The report's figures, as the coordinates and SVG paths that the templates draw."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.foot_pose.orientation import compute_foot_axes
from footfall.processing.measures.balance import BalanceResult
from footfall.processing.measures.gait_line import compute_gait_line_mm
from footfall.processing.measures.stance import Stance
from footfall.processing.steps.step import Step
from footfall.ui.report.source_summary import SourceSummary
from footfall.ui.report.svg import ColourScale, compute_axis_limit, format_points, to_page_coordinates

MAX_LINE_COUNT = 30
MARGIN_MM = 30.0
MIN_SEPARATION_FRACTION = 0.32
"""Footprints overlap if their centres are closer than this fraction of a foot's length."""
MAX_STEP_COUNT = 12
MAX_SPAN_MM = 2200.0
"""Maximum length of ground in one figure. At the page's width, a foot is then about 20 mm long."""
MAX_POINT_COUNT = 3000
MIN_SWAY_LIMIT_MM = 10.0
"""Minimum axis limit, so that a small sway is not magnified."""
TRACE_SIZE = (760, 70)
CHART_SIZE = (400, 200)

ViewBox = tuple[float, float, float, float]
"""(x, y, width, height)"""


class FootprintImage(NamedTuple):
    png: str
    box: ViewBox
    line: str
    label: str


class PlateFigure(NamedTuple):
    """Footprints in plate coordinates, in millimetres. A plate that is taller than wide is rotated."""

    box: ViewBox
    is_rotated: bool
    footprints: list[FootprintImage]
    caption: str
    centre_mm: float
    """Vertical page coordinate of the walk's centre. Labels are drawn on the side away from it."""


class StandingFigure(NamedTuple):
    """Coordinates are millimetres from the mean centre of pressure, with forward pointing up."""

    box: ViewBox
    transform: str
    """The SVG transform from plate coordinates to those of the figure."""
    footprints: list[FootprintImage]
    scale: ColourScale
    limit_mm: float
    path: str
    traces: dict[str, str]


def build_plate_figure(source: SourceSummary, scale: ColourScale) -> PlateFigure:
    stances = select_drawn_stances(source)
    images = [
        _build_footprint_image(stance.step, scale, _format_label(number, stance))
        for number, stance in enumerate(stances, 1)
    ]
    first_step = stances[0].step
    if first_step.plate_mm and max(first_step.plate_mm) <= MAX_SPAN_MM:
        box = -first_step.pitch_mm[1] / 2, -first_step.pitch_mm[0] / 2, *first_step.plate_mm
    else:
        boxes = np.array([image.box for image in images])
        low, high = boxes[:, :2].min(0) - MARGIN_MM, (boxes[:, :2] + boxes[:, 2:]).max(0) + MARGIN_MM
        box = (*low.tolist(), *(high - low).tolist())
    caption = source.name
    if len(stances) < len(source.stances):
        caption += f" (first {len(stances)} of {len(source.stances)} steps)"
    is_rotated = box[3] > box[2]
    centre_mm = np.mean([stance.step.cop_mm.mean(0) for stance in stances], 0)[0 if is_rotated else 1]
    return PlateFigure(box, is_rotated, images, caption, float(centre_mm))


def select_drawn_stances(source: SourceSummary) -> Sequence[Stance]:
    """Return the first stances, up to one that overlaps an earlier one or exceeds `MAX_SPAN_MM` from it."""
    centres_mm = [stance.step.cop_mm.mean(0) for stance in source.stances[:MAX_STEP_COUNT]]
    for count, centre_mm in enumerate(centres_mm):
        min_distance_mm = MIN_SEPARATION_FRACTION * source.stances[0].length_mm
        max_distance_mm = MAX_SPAN_MM - source.stances[0].length_mm
        if not all(
            min_distance_mm <= math.dist(centre_mm, other) <= max_distance_mm for other in centres_mm[:count]
        ):
            return source.stances[:count]
    return source.stances[:MAX_STEP_COUNT]


def _format_label(number: int, stance: Stance) -> str:
    return ", ".join(filter(None, [f"{number} {(stance.side or '?')[0].upper()}", stance.exclusion_reason]))


def _build_footprint_image(step: Step, scale: ColourScale, label: str | None = None) -> FootprintImage:
    """Build the image of one footprint. The gait line is included only if `label` is given."""
    image, cell_mm = np.pad(step.peak_kpa, 1), np.array(step.pitch_mm[::-1])
    corner_mm, size_mm = step.origin_mm - 1.5 * cell_mm, cell_mm * image.shape[::-1]
    line = format_points(compute_gait_line_mm(step)) if step.timed and label else ""
    return FootprintImage(
        scale.encode_png(image), (*corner_mm.tolist(), *size_mm.tolist()), line, label or ""
    )


def build_standing_figure(result: BalanceResult, limit: float | None, unit: str) -> StandingFigure:
    feet, facing_rad = result.bout.feet, result.bout.facing_rad
    scale = ColourScale(limit or compute_axis_limit(max(float(foot.peak_kpa.max()) for foot in feet)), unit)
    cells_mm = np.concatenate(
        [np.argwhere(foot.peak_kpa)[:, ::-1] * foot.pitch_mm[::-1] + foot.origin_mm for foot in feet]
    )
    page_mm = to_page_coordinates((cells_mm - result.centre_mm) @ compute_foot_axes(facing_rad))
    low, high = page_mm.min(0) - MARGIN_MM, page_mm.max(0) + MARGIN_MM
    limit_mm = compute_axis_limit(
        max(MIN_SWAY_LIMIT_MM, np.abs(result.sway_mm).max(), (result.values["ellipse_length_mm"] or 0) / 2)
    )
    sway_mm = result.sway_mm[:: max(1, len(result.sway_mm) // MAX_POINT_COUNT)]
    time_fraction = np.linspace(0, 1, len(sway_mm))
    traces = {}
    for direction, axis_mm in zip(("Forwards", "To the right"), sway_mm.T, strict=True):
        relative_points = np.column_stack([time_fraction, 0.5 - axis_mm / limit_mm / 2])
        traces[direction] = format_points(relative_points * TRACE_SIZE)
    offset_x_mm, offset_y_mm = -result.centre_mm
    return StandingFigure(
        box=(*low.round().tolist(), *(high - low).round().tolist()),
        transform=f"rotate({-math.degrees(facing_rad):.1f}) translate({offset_x_mm:.1f} {offset_y_mm:.1f})",
        footprints=[_build_footprint_image(foot, scale) for foot in feet],
        scale=scale,
        limit_mm=limit_mm,
        path=format_points(to_page_coordinates(sway_mm), digits=2),
        traces=traces,
    )


def format_paths(paths_mm: Sequence[Array]) -> list[str]:
    """Format (forward, right) paths as SVG points, subsampled evenly to `MAX_LINE_COUNT` paths."""
    indices = np.linspace(0, len(paths_mm) - 1, min(len(paths_mm), MAX_LINE_COUNT)).round().astype(int)
    return [format_points(to_page_coordinates(paths_mm[index])) for index in indices]
