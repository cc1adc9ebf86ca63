"""The HTML page of a comparison."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from footfall.drivers.frames import SIDES, Array
from footfall.processing.measures.mean_foot import IMAGE_SHAPE, PITCH_MM
from footfall.processing.measures.stance import Stance
from footfall.processing.statistics.comparison import ComparisonOutcome, PressureComparison, StudyDesign
from footfall.processing.statistics.study import Study
from footfall.ui.compare.design import CONDITION_LABELS
from footfall.ui.report import charts
from footfall.ui.report.figures import CHART_SIZE
from footfall.ui.report.rendering import render_template
from footfall.ui.report.svg import ColourScale, compute_axis_limit, compute_max_magnitude

MIN_DIFFERENCE_SCALE_FRACTION, MIN_T_SCALE = 0.15, 6.0
"""Minimum limits of the difference scale, relative to the load scale, and of the t scale.

They keep noise from spanning the full colour range.
"""
MAX_T_SCALE = 12.0
"""Maximum limit of the t scale. A larger t is significant, and would reduce the contrast of the rest."""
CONDITION_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#1d2430")


def write_comparison_page(
    path: Path, comparison: PressureComparison, names: Sequence[str], notes: Sequence[str]
) -> None:
    """Write a self-contained HTML page. `names` are the labels of A and B."""
    maps = comparison.sides.values()
    max_load = compute_max_magnitude(
        image for side_maps in maps for image in (side_maps.mean_a, side_maps.mean_b)
    )
    max_difference = max(
        compute_max_magnitude(side_maps.difference for side_maps in maps),
        MIN_DIFFERENCE_SCALE_FRACTION * max_load,
    )
    max_t = compute_max_magnitude(side_maps.t for side_maps in maps)
    t_limit = compute_axis_limit(min(max(max_t, MIN_T_SCALE), MAX_T_SCALE))
    html = render_template(
        Path(__file__).with_name("compare.html"),
        comparison=comparison,
        names=names,
        notes=notes,
        sides={side: comparison.sides.get(side) for side in SIDES},
        sample_sizes=[_format_sample_size(comparison, people) for people in comparison.included_stances],
        load_scale=ColourScale(compute_axis_limit(max_load), comparison.unit),
        difference_scale=ColourScale(compute_axis_limit(max_difference), comparison.unit, signed=True),
        t_scale=ColourScale(t_limit, "t", signed=True),
        find_label_position_mm=_find_label_position_mm,
    )
    path.write_text(html, "utf-8", "replace")


def write_study_page(path: Path, study: Study, names: Sequence[str], notes: Sequence[str]) -> None:
    """Write a self-contained HTML page. `names` are the labels of the conditions."""
    max_load = compute_max_magnitude(result.means for result in study.sides.values())
    max_f = compute_max_magnitude(result.f for result in study.sides.values())
    html = render_template(
        Path(__file__).with_name("study.html"),
        study=study,
        names=names,
        notes=notes,
        sample_sizes=[_format_sample_size(study, people) for people in study.included_stances],
        load_scale=ColourScale(compute_axis_limit(max_load), study.unit),
        f_scale=ColourScale(compute_axis_limit(min(max(max_f, MIN_T_SCALE**2), MAX_T_SCALE**2)), "F"),
        find_label_position_mm=_find_label_position_mm,
        charts=charts,
        CHART_SIZE=CHART_SIZE,
        COLOURS=CONDITION_COLOURS,
        LABELS=CONDITION_LABELS,
    )
    path.write_text(html, "utf-8", "replace")


def _find_label_position_mm(cells: Array) -> list[float]:
    """Return the (x, y) of a cluster's label: its pixel with the greatest distance from the boundary."""
    depth = cv2.distanceTransform(cells.astype(np.uint8), cv2.DIST_L2, 3)
    return [
        (index - (size - 1) / 2) * PITCH_MM
        for index, size in zip(cv2.minMaxLoc(depth)[3], IMAGE_SHAPE[::-1], strict=True)
    ]


def _format_sample_size(comparison: ComparisonOutcome, people: Mapping[str, Sequence[Stance]]) -> str:
    sides = [stance.side for stances in people.values() for stance in stances]
    steps = " and ".join(f"{sides.count(side)} {side}" for side in SIDES) + " steps"
    if comparison.design is StudyDesign.VISITS:
        return steps
    return f"{len(people)} {'people' if len(people) > 1 else 'person'}, {steps}"
