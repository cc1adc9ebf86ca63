"""The hallux angle of a bare footprint: the bend of its medial border at the first metatarsal head.

It is the angle from the medial tangent of the heel and the metatarsal heads to the medial tangent of the
heads and the hallux. The constants were chosen on the people of CAD WALK with odd numbers.
"""

import numpy as np

from footfall.drivers.frames import Array, Side
from footfall.processing.foot_pose.outline import FootPart
from footfall.processing.measures.catalogue import REGIONS
from footfall.processing.measures.foot_geometry import HEEL_END_POSITION, FootGeometry

HEAD_RANGE, HALLUX_START_POSITION = (0.6, 0.8), 0.86
"""Fractions of the foot's length. The gap between them keeps the two contact areas apart."""
FULL_WEIGHT_PRESSURE_RATIO = 0.25
"""A cell below this fraction of the mean peak pressure is partly covered, and is weighted in proportion."""
EDGE_SOFTNESS_MM = 1.5
"""Scale of the soft maximum that locates an edge between the cells."""
MIN_HALLUX_AREA_MM2 = 100.0
"""With less contact, the loaded cells may be those of the second toe."""
TANGENT_ANGLES_RAD = np.radians(np.arange(-45, 80, 2))


def compute_hallux_angle_deg(foot: FootGeometry, side: Side, region_mask: Array) -> float | None:
    """Return the angle, positive for valgus, or None unless the heel, the heads and the hallux are loaded.

    `region_mask` is the result of `FootRegions.compute_mask`.
    """
    coverage = (foot.peak_kpa / (FULL_WEIGHT_PRESSURE_RATIO * foot.peak_kpa.mean())).clip(0, 1)
    hallux_mask = region_mask[REGIONS.index("hallux")]
    heel = coverage * foot.compute_fraction_between(0, HEEL_END_POSITION)
    heads = coverage * foot.compute_fraction_between(*HEAD_RANGE) * (1 - hallux_mask)
    hallux = coverage * foot.compute_fraction_beyond(HALLUX_START_POSITION) * hallux_mask
    if foot.part != FootPart.WHOLE or not heads.any() or hallux.sum() * foot.cell_mm2 < MIN_HALLUX_AREA_MM2:
        return None
    medial_mm = (foot.transverse_mm - foot.transverse_mm.mean()) * (1 if side == "left" else -1)
    angles_rad = TANGENT_ANGLES_RAD[:, None]
    offsets_mm = np.cos(angles_rad) * medial_mm + np.sin(angles_rad) * foot.longitudinal_mm
    # A common tangent has the angle at which two areas extend equally far along its normal.
    heel_edge, head_edge, hallux_edge = np.log(
        [heel, heads, hallux] @ np.exp(offsets_mm / EDGE_SOFTNESS_MM).T
    )
    rear_rad, front_rad = (
        np.interp(0, difference, TANGENT_ANGLES_RAD, left=np.nan, right=np.nan)
        for difference in (head_edge - heel_edge, hallux_edge - head_edge)
    )
    angle_deg = float(np.degrees(front_rad - rear_rad))
    return None if np.isnan(angle_deg) else angle_deg
