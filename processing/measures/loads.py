"""The load on each zone and region of one step."""

from typing import NamedTuple

import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.measures.catalogue import (
    REGION_MEASURES,
    REGIONS,
    ZONES,
    MeasureValues,
    get_region_measure_name,
)
from footfall.processing.measures.foot_geometry import FootGeometry
from footfall.processing.measures.regions import METATARSAL_POSITION, FootRegions
from footfall.processing.steps.step import Step
from footfall.processing.steps.step_builder import compute_frame_durations_s

MAX_CELL_WIDTH_FRACTION = 0.17
"""Width of a central metatarsal as a fraction of the forefoot's. Wider cells cannot resolve the regions."""
ZONE_MEASURE_NAMES = ("peak_kpa", "force_n", "contact_s")
ZONE_MEMBERSHIP = np.array([np.isin(REGIONS, regions) for regions in ZONES.values()])
"""(zones, regions)"""


class LoadCurve(NamedTuple):
    """The load of one zone or region over time."""

    force_n: Array
    peak_kpa: Array


RegionCurves = dict[str, LoadCurve]
"""By the name of the zone or region."""


def compute_regional_loads(
    step: Step, regions: FootRegions, mask: Array
) -> tuple[MeasureValues, RegionCurves]:
    """Return the measures and curves of the zones and, if the cells can resolve them, of the regions.

    `mask` is the result of `regions.compute_mask`. The curves have a value for each frame of `step`.
    """
    names: dict[str, tuple[str, ...]] = dict.fromkeys(ZONES, ZONE_MEASURE_NAMES)
    weights = ZONE_MEMBERSHIP @ mask
    if regions.foot.cell_mm[1] <= MAX_CELL_WIDTH_FRACTION * regions.compute_width_mm(METATARSAL_POSITION):
        names |= dict.fromkeys(REGIONS, tuple(REGION_MEASURES))
        weights = np.vstack([weights, mask])
    loads, curves = _compute_loads(step, regions.foot, weights)
    values: MeasureValues = {
        get_region_measure_name(area, name): loads[name][index]
        for index, (area, measure_names) in enumerate(names.items())
        for name in measure_names
        if name in loads
    }
    return values, dict(zip(names, curves, strict=False))


def _compute_loads(
    step: Step, foot: FootGeometry, weights: Array
) -> tuple[dict[str, list[float]], list[LoadCurve]]:
    """Return each area's measures and curves, given the (areas, cells) `weights` of each cell in each area.

    Every measure of an area uses the same cells: those with a nonzero weight. Sums are weighted. A peak
    image has no curves.
    """
    area_masks = weights > 0
    cell_counts = weights.sum(1)
    loads = {"peak_kpa": (area_masks * foot.peak_kpa).max(1), "area_cm2": cell_counts * foot.cell_mm2 / 100}
    curves = []
    if step.timed:
        durations_s = compute_frame_durations_s(step.time_s)
        cells_kpa = step.pressure_kpa.reshape(len(step.time_s), -1).T[foot.cell_indices]
        totals_kpa = weights.astype(np.float32) @ cells_kpa
        forces_n = totals_kpa * foot.cell_mm2 / 1000
        peaks_kpa = np.array([cells_kpa[mask].max(0, initial=0) for mask in area_masks])
        loads |= {
            "force_n": forces_n.max(1),
            "contact_s": (peaks_kpa > 0) @ durations_s,
            "pti_kpa_s": peaks_kpa @ durations_s,
            "mean_pti_kpa_s": totals_kpa @ durations_s / cell_counts.clip(1e-9),
        }
        curves = list(map(LoadCurve, forces_n, peaks_kpa, strict=True))
    return {name: values.tolist() for name, values in loads.items()}, curves
