"""The name, label and unit of every measure, in display order."""

from typing import NamedTuple

MeasureValues = dict[str, float | None]
"""Measures by name. A value is None if the data cannot provide it."""

ZONES = {
    "heel": ("medial heel", "lateral heel"),
    "midfoot": ("medial midfoot", "lateral midfoot"),
    "forefoot": (*(f"metatarsal {number}" for number in range(1, 6)), "hallux", "lesser toes"),
}
"""Each zone is the union of these regions."""
REGIONS = tuple(region for regions in ZONES.values() for region in regions)


class MeasureDefinition(NamedTuple):
    label: str
    unit: str
    digits: int
    has_symmetry: bool = True
    """False if a left-right symmetry index is meaningless for this measure."""

    def round_value(self, value: float | None) -> float | None:
        """Round `value` for export, to one more digit than is displayed."""
        return None if value is None else round(value, self.digits + 1)

    def format_value(self, value: float | None) -> str:
        return "" if value is None else f"{value:z.{self.digits}f}"


REGION_MEASURES = {
    "peak_kpa": MeasureDefinition("Peak pressure", "kPa", 0),
    "force_n": MeasureDefinition("Force", "N", 0),
    "area_cm2": MeasureDefinition("Area", "cm²", 1),
    "contact_s": MeasureDefinition("Contact time", "s", 3),
    "pti_kpa_s": MeasureDefinition("PTI", "kPa·s", 1),
    "mean_pti_kpa_s": MeasureDefinition("Mean PTI", "kPa·s", 1),
}


def get_region_measure_name(region: str, measure_name: str) -> str:
    return f"{region.replace(' ', '_')}_{measure_name}"


MEASURE_GROUPS = {
    "Distance": {
        "step_length_mm": MeasureDefinition("Step length", "mm", 0),
        "stride_length_mm": MeasureDefinition("Stride length", "mm", 0),
        "step_width_mm": MeasureDefinition("Step width", "mm", 0, has_symmetry=False),
        "foot_rotation_deg": MeasureDefinition("Foot rotation", "°", 1, has_symmetry=False),
    },
    "Time": {
        "step_time_s": MeasureDefinition("Step time", "s", 3),
        "stride_time_s": MeasureDefinition("Stride time", "s", 3),
        "cadence_per_min": MeasureDefinition("Cadence", "steps/min", 1, has_symmetry=False),
        "speed_m_s": MeasureDefinition("Speed", "m/s", 2, has_symmetry=False),
    },
    "Phases": {
        "stance_s": MeasureDefinition("Stance", "s", 3),
        "swing_s": MeasureDefinition("Swing", "s", 3),
        "loading_response_s": MeasureDefinition("Loading response", "s", 3),
        "single_support_s": MeasureDefinition("Single support", "s", 3),
        "pre_swing_s": MeasureDefinition("Pre-swing", "s", 3),
        "double_support_s": MeasureDefinition("Double support", "s", 3),
        "stance_pct": MeasureDefinition("Stance", "% of cycle", 1),
        "swing_pct": MeasureDefinition("Swing", "% of cycle", 1),
        "single_support_pct": MeasureDefinition("Single support", "% of cycle", 1),
        "double_support_pct": MeasureDefinition("Double support", "% of cycle", 1),
    },
    "Roll-over": {
        f"{name}_pct": MeasureDefinition(label, "% of stance", 1, has_symmetry=False)
        for name, label in (
            ("initial_contact_phase", "Initial contact phase"),
            ("forefoot_contact_phase", "Forefoot contact phase"),
            ("foot_flat_phase", "Foot flat phase"),
            ("push_off_phase", "Forefoot push-off phase"),
        )
    },
    "Force and pressure": {
        "max_force_n": MeasureDefinition("Maximum force", "N", 0),
        "first_peak_n": MeasureDefinition("First force peak", "N", 0),
        "first_peak_s": MeasureDefinition("Time of first peak", "s", 3),
        "second_peak_n": MeasureDefinition("Second force peak", "N", 0),
        "second_peak_s": MeasureDefinition("Time of second peak", "s", 3),
        "impulse_n_s": MeasureDefinition("Impulse", "N·s", 0),
        "peak_kpa": MeasureDefinition("Peak pressure", "kPa", 0),
        "pressure_time_kpa_s": MeasureDefinition("Peak cumulative pressure (CFPI)", "kPa·s", 1),
        "pti_kpa_s": MeasureDefinition("Pressure-time integral (PTI)", "kPa·s", 1),
    },
    "Foot": {
        "foot_length_mm": MeasureDefinition("Foot length", "mm", 0),
        "foot_width_mm": MeasureDefinition("Foot width", "mm", 0),
        "contact_area_cm2": MeasureDefinition("Contact area", "cm²", 1),
        "arch_index": MeasureDefinition("Arch index", "", 3),
        "hallux_angle_deg": MeasureDefinition("Hallux angle", "°", 1, has_symmetry=False),
        "gait_line_mm": MeasureDefinition("Gait line length", "mm", 0),
    },
    "Zones": {
        f"{zone}_{name}": MeasureDefinition(f"{zone.capitalize()} {label}", unit, digits)
        for name, label, unit, digits in (
            ("force_n", "force", "N", 0),
            ("peak_kpa", "pressure", "kPa", 0),
            ("contact_s", "contact time", "s", 3),
        )
        for zone in ZONES
    },
    "Centre of pressure": {
        "cpei_pct": MeasureDefinition("Excursion index (CPEI)", "%", 1, has_symmetry=False),
        "single_support_line_mm": MeasureDefinition("Single support line", "mm", 0),
        "crossing_forward_mm": MeasureDefinition(
            "Butterfly's crossing, forwards", "mm", 0, has_symmetry=False
        ),
        "crossing_right_mm": MeasureDefinition(
            "Butterfly's crossing, to the right", "mm", 1, has_symmetry=False
        ),
    },
    "Regions": {
        get_region_measure_name(region, name): definition._replace(
            label=f"{region.capitalize()}: {definition.label}"
        )
        for region in REGIONS
        for name, definition in REGION_MEASURES.items()
    },
}
MEASURES = {name: definition for group in MEASURE_GROUPS.values() for name, definition in group.items()}

STEP_TABLE_HEADINGS = {
    "stance_s": "stance",
    "step_length_mm": "step",
    "step_width_mm": "width",
    "speed_m_s": "speed",
    "foot_rotation_deg": "toe-out",
    "max_force_n": "force",
    "peak_kpa": "peak",
    "foot_length_mm": "foot",
    "arch_index": "arch",
}
"""The measures in the compact table of steps, with their short column headings."""
