"""Steps and their frames as table rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.foot_pose.orientation import compute_foot_axes
from footfall.processing.measures.catalogue import REGIONS, ZONES, get_region_measure_name
from footfall.processing.measures.foot_geometry import HEEL_POSITION
from footfall.processing.measures.loads import LoadCurve
from footfall.processing.measures.stance import Stance

TableRow = dict[str, Any]

METADATA_COLUMNS = (
    "source",
    "start_s",
    "end_s",
    "side",
    "complete",
    "walk",
    "mark",
    "part",
    "contact_threshold_kpa",
    "force_threshold_n",
    "initial_contact_s",
    "toe_off_s",
)
CURVE_AREAS = (*ZONES, *REGIONS)
FRAME_COLUMNS = (
    "time_s",
    "stance_pct",
    "force_n",
    "cop_x_mm",
    "cop_y_mm",
    "cop_forward_mm",
    "cop_lateral_mm",
    *(get_region_measure_name(area, name) for area in CURVE_AREAS for name in LoadCurve._fields),
)
CURVE_UNITS = {
    name: {"n": "N", "mm": "mm", "kpa": "kPa"}[name.rpartition("_")[2]]
    for name in FRAME_COLUMNS
    if name not in ("time_s", "stance_pct", "cop_x_mm", "cop_y_mm")
}
"""The columns that are comparable between steps, with their units."""
CURVE_COLUMNS = ("source", "step", "walk", "side", "complete", "mark", *FRAME_COLUMNS)


def build_metadata_row(stance: Stance) -> TableRow:
    """Return the `METADATA_COLUMNS` of `stance`."""
    step = stance.step
    times_s = (step.start_s, step.end_s) if step.timed else (None, None)
    part: str | None = None
    if not step.human:
        part = "paw"
    elif step.complete and step.side:
        part = stance.part
    threshold_kpa = stance.contact_threshold_kpa if step.calibrated else None
    cells = stance.source, *times_s, step.side, step.complete, step.walk, stance.mark, part, threshold_kpa
    has_events = step.timed and step.complete
    events_s = (round(time_s, 4) if has_events else None for time_s in (stance.strike_s, stance.toe_off_s))
    force_threshold_n = stance.force_threshold_n if step.calibrated and step.timed else None
    return dict(zip(METADATA_COLUMNS, (*cells, force_threshold_n, *events_s), strict=True))


def compute_frame_columns(stance: Stance) -> dict[str, Array | None]:
    """Return the `FRAME_COLUMNS` of a timed step, with None for those that it lacks.

    The columns in foot coordinates need a complete step with a side.
    """
    step = stance.step
    forward_mm, right_mm = ((step.cop_mm - stance.heel_mm) @ compute_foot_axes(step.heading_rad)).T
    has_foot_axes = step.complete and step.side
    curves = stance.region_curves if step.calibrated else {}
    columns = (
        step.time_s,
        np.interp(step.time_s, (stance.strike_s, stance.toe_off_s), (0, 100)) if step.complete else None,
        step.force_n if step.calibrated else None,
        *step.cop_mm.T,
        forward_mm + HEEL_POSITION * stance.length_mm if has_foot_axes else None,
        right_mm * (1 if step.side == "right" else -1) if has_foot_axes else None,
        *(values for area in CURVE_AREAS for values in curves.get(area, (None, None))),
    )
    return dict(zip(FRAME_COLUMNS, columns, strict=True))


def iter_curve_rows(stances: Sequence[Stance], point_count: int | None = None) -> Iterator[TableRow]:
    """Yield one row of `CURVE_COLUMNS` per frame. Steps are numbered from 1 in each source.

    With `point_count`, each complete step is resampled to that many rows from 0 to 100% of its stance.
    """
    step_counts: Counter[str | None] = Counter()
    for stance in stances:
        step, metadata = stance.step, build_metadata_row(stance)
        step_counts[stance.source] += 1
        if not step.timed or (point_count and not step.complete):
            continue
        metadata = {
            name: metadata.get(name, step_counts[stance.source])
            for name in CURVE_COLUMNS[: -len(FRAME_COLUMNS)]
        }
        columns = compute_frame_columns(stance)
        if point_count:
            phases = np.linspace(0, 1, point_count)
            columns = {
                name: None if column is None else stance.resample_curve(column, phases)
                for name, column in columns.items()
            }
            columns["time_s"] = np.linspace(stance.strike_s, stance.toe_off_s, point_count)
            columns["stance_pct"] = 100 * phases
        row_count = point_count or len(step.time_s)
        column_values = (
            [None] * row_count if column is None else np.round(column.astype(float), 4).tolist()
            for column in columns.values()
        )
        for cells in zip(*column_values, strict=True):
            yield metadata | dict(zip(FRAME_COLUMNS, cells, strict=True))
