"""The four phases of the foot's roll-over, as footscan plates report them."""

import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.measures.catalogue import MEASURE_GROUPS, REGIONS, MeasureValues
from footfall.processing.measures.loads import RegionCurves

METATARSALS = tuple(region for region in REGIONS if region.startswith("metatarsal"))


def compute_roll_over_phases(
    curves: RegionCurves, time_s: Array, strike_s: float, toe_off_s: float
) -> MeasureValues:
    """Return each phase as a percentage of the stance. There are none without the heel or the metatarsals.

    The phases end at the first contact of any metatarsal, at the first contact of the last one, at heel-off
    and at toe-off. A phase whose end precedes its start, as after a forefoot strike, lasts 0.
    """
    contact_times_s = {area: time_s[curve.peak_kpa > 0] for area, curve in curves.items()}
    onsets_s = [times_s[0] for area in METATARSALS if len(times_s := contact_times_s.get(area, time_s[:0]))]
    if not onsets_s or not len(contact_times_s["heel"]):
        return {}
    heel_off_s = contact_times_s["heel"][-1] + np.median(np.diff(time_s))
    events_s = [strike_s, *np.minimum([min(onsets_s), max(onsets_s)], heel_off_s), heel_off_s, toe_off_s]
    phases_pct = 100 * np.diff(np.clip(events_s, strike_s, toe_off_s)) / (toe_off_s - strike_s)
    return dict(zip(MEASURE_GROUPS["Roll-over"], phases_pct.tolist(), strict=True))
