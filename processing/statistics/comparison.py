"""Compares two visits of one person, or two groups of people, as a statistical parametric map.

The approach is that of Pataky and Goulermas, J Biomech 41:2136, 2008, with a permutation test in place of
random field theory. Between visits the unit is a step; between groups it is a person's mean.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal

import cv2
import numpy as np

from footfall.drivers.errors import InputError
from footfall.drivers.frames import SIDES, Array, Side
from footfall.processing.measures.contact import apply_contact_threshold
from footfall.processing.measures.mean_foot import PITCH_MM
from footfall.processing.measures.stance import Stance
from footfall.processing.measures.visit import find_common_threshold_kpa
from footfall.processing.statistics.atlas import RegisteredStance, register_stances, warp_to_atlas
from footfall.processing.statistics.maps import (
    ALPHA,
    ObservationUnit,
    SideMaps,
    SignificantCluster,
    find_clusters,
)
from footfall.processing.statistics.permutation import (
    DEFAULT_PERMUTATION_COUNT,
    PixelSample,
    run_paired_test,
    run_two_sample_test,
)

PressureQuantity = Literal["peak", "integral"]
StancesByPerson = Mapping[str, Sequence[Stance]]

SMOOTHING_SIGMA_MM = 4.0
"""SD of the Gaussian blur before the test: about the residual registration error."""
MIN_LOAD_FRACTION, SD_FLOOR_FRACTION = 0.08, 0.04
"""Fractions of the foot's mean load: the minimum that is tested, and about one sensor quantisation step."""
VISIT_VARIANCE_RATIO = 0.07
"""Variance between visits with no true change, over the variance between the steps of one visit.

It was chosen on the first and last trials of one day. No data of several days was available.
"""
MIN_UNIT_COUNT = 2
"""Minimum number of units in each group, for a variance estimate."""


class StudyDesign(StrEnum):
    """What A and B are. The values appear in the JSON output and in arrays.npz."""

    VISITS = "visits"
    GROUPS = "groups"
    PAIRED_GROUPS = "paired groups"


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class ComparisonOutcome:
    """What the results of every kind of comparison have in common."""

    design: StudyDesign
    calibrated: bool
    contact_threshold_kpa: float | None
    """The threshold of all images: at least the highest floor of the inputs. None for raw counts."""
    permutations: int
    has_sufficient_samples: bool
    """False if there are too few steps or people for any difference to be significant."""
    included_stances: tuple[dict[str, list[Stance]], ...]
    """For each condition, the stances that contribute to the result, by person."""

    @property
    def plates_differ(self) -> bool:
        """Whether the conditions differ in sensor pitch. A coarser pitch gives lower peak pressures."""
        first, *others = (
            {
                tuple(sorted(np.round(stance.step.pitch_mm, 1)))
                for person_stances in people.values()
                for stance in person_stances
            }
            for people in self.included_stances
        )
        return any(pitches != first for pitches in others)

    def _format_load_unit(self, quantity: str) -> str:
        return ("kPa" if self.calibrated else "counts") + ("·s" if quantity == "integral" else "")

    def _format_verdict(self, count: int, noun: str) -> str:
        if not self.has_sufficient_samples:
            units = "steps" if self.design is StudyDesign.VISITS else "people"
            return f"There are too few {units} to test: no difference could be significant."
        finding = {0: f"No {noun} differs", 1: f"One {noun} differs"}.get(count, f"{count} {noun}s differ")
        cause = (
            "chance and a visit's usual drift explain"
            if self.design is StudyDesign.VISITS
            else "chance explains"
        )
        return f"{finding} by more than {cause}, with the family-wise error held at {ALPHA:.0%}."


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class PressureComparison(ComparisonOutcome):
    """The result of `compare_visits` or `compare_groups`."""

    quantity: PressureQuantity
    sides: dict[Side, SideMaps]
    clusters: list[SignificantCluster]
    """Sorted by ascending p."""

    @property
    def unit(self) -> str:
        return self._format_load_unit(self.quantity)

    @property
    def verdict(self) -> str:
        return self._format_verdict(len(self.clusters), "area")


def compare_visits(
    a: Sequence[Stance],
    b: Sequence[Stance],
    *,
    person: str = "",
    quantity: PressureQuantity = "peak",
    permutations: int = DEFAULT_PERMUTATION_COUNT,
) -> PressureComparison:
    """Compare two visits of one person, with the step as unit. Only steady, complete steps are used.

    Args:
        a: The stances of the first visit.
        b: The stances of the second visit. Differences are B minus A.
        person: Name under which the result lists the steps.
        quantity: "peak" for peak pressure, or "integral" for the pressure-time integral.
        permutations: Number of random permutations.

    Raises:
        InputError: No side has a usable step in both visits, or calibrated and raw data are mixed.
    """
    return compare_pair(({person: a}, {person: b}), StudyDesign.VISITS, quantity, permutations)


def compare_groups(
    a: StancesByPerson,
    b: StancesByPerson,
    *,
    paired: bool = False,
    quantity: PressureQuantity = "peak",
    permutations: int = DEFAULT_PERMUTATION_COUNT,
) -> PressureComparison:
    """Compare two groups, with each person's mean image as unit.

    Args:
        a: The stances of the first group, by person.
        b: The stances of the second group. Differences are B minus A.
        paired: Whether equal names are the same person. If true, only feet in both groups are used.
        quantity: "peak" for peak pressure, or "integral" for the pressure-time integral.
        permutations: Number of random permutations.

    Raises:
        InputError: No side has a usable step in both groups, or calibrated and raw data are mixed.
    """
    design = StudyDesign.PAIRED_GROUPS if paired else StudyDesign.GROUPS
    return compare_pair((a, b), design, quantity, permutations)


def check_common_calibration(conditions: Sequence[StancesByPerson]) -> bool:
    """Return whether the steps are in kPa. Raise `InputError` if only some are."""
    calibrated = {
        stance.step.calibrated for people in conditions for stances in people.values() for stance in stances
    }
    if len(calibrated) > 1:
        raise InputError("some walks are in kPa and others in raw counts. Use one unit for all of them.")
    return calibrated.pop()


def smooth_loaded_pixels(images: Array) -> tuple[Array, Array, float]:
    """Return the mask of the pixels to test, their (units, pixels) blurred values, and the SD floor."""
    mean = images.mean(axis=0)
    mean_load = float(np.average(mean, weights=np.sqrt(mean)))
    mask = mean > MIN_LOAD_FRACTION * mean_load
    values = np.array(
        [cv2.GaussianBlur(image, (0, 0), SMOOTHING_SIGMA_MM / PITCH_MM)[mask] for image in images]
    )
    return mask, values, SD_FLOOR_FRACTION * mean_load


def compare_pair(
    groups: Sequence[StancesByPerson],
    design: StudyDesign,
    quantity: PressureQuantity,
    permutations: int,
) -> PressureComparison:
    """Compare two `groups` in `design`. The other arguments are as in `compare_groups`."""
    threshold_kpa = find_common_threshold_kpa(stances for people in groups for stances in people.values())
    steps = [
        (ObservationUnit(group, name), step)
        for group, people in zip("AB", groups, strict=True)
        for name, stances in people.items()
        for step in register_stances(
            [
                replace(stance, step=apply_contact_threshold(stance.step, threshold_kpa))
                for stance in stances
                if stance.step.timed or quantity == "peak"
            ]
        )
    ]
    sides: dict[Side, SideMaps] = {}
    included: tuple[dict[str, list[Stance]], ...] = {}, {}
    for side in SIDES:
        feet = _group_by_foot([(unit, step) for unit, step in steps if step[0].side == side], design)
        if feet:
            sides[side] = _build_side_maps(feet, design, quantity, side)
        for unit, (stance, _) in (entry for foot in feet for entry in foot):
            included[unit.group == "B"].setdefault(unit.person, []).append(stance)
    if not sides:
        raise InputError("no foot has a complete step of steady walking in both A and B. Add more walks.")
    is_calibrated = check_common_calibration(included)
    sides, min_attainable_p = _test_sides(sides, design, permutations)
    clusters = [cluster for side, maps in sides.items() for cluster in find_clusters(maps, side)]
    return PressureComparison(
        design=design,
        quantity=quantity,
        calibrated=is_calibrated,
        contact_threshold_kpa=threshold_kpa if is_calibrated else None,
        sides=sides,
        clusters=sorted(clusters, key=lambda cluster: (cluster.p, -cluster.area_cm2)),
        permutations=permutations,
        has_sufficient_samples=min_attainable_p <= ALPHA,
        included_stances=included,
    )


def _group_by_foot(
    steps: Sequence[tuple[ObservationUnit, RegisteredStance]], design: StudyDesign
) -> list[list[tuple[ObservationUnit, RegisteredStance]]]:
    """Group one side's steps by physical foot. The result is empty if A or B has no step of that side."""
    feet: dict[object, list[tuple[ObservationUnit, RegisteredStance]]] = {}
    for unit, step in steps:
        feet.setdefault(unit if design is StudyDesign.GROUPS else unit.person, []).append((unit, step))
    if design is StudyDesign.GROUPS:
        return list(feet.values()) if len({unit.group for unit, _ in steps}) == 2 else []
    return [foot for foot in feet.values() if len({unit.group for unit, _ in foot}) == 2]


def _build_side_maps(
    feet: Sequence[Sequence[tuple[ObservationUnit, RegisteredStance]]],
    design: StudyDesign,
    quantity: PressureQuantity,
    side: Side,
) -> SideMaps:
    warped = warp_to_atlas(
        [[step for _, step in foot] for foot in feet],
        lambda step: step.peak_kpa if quantity == "peak" else step.cfpi_kpa_s,
    )
    images: dict[ObservationUnit, list[Array]] = {}
    for foot, foot_images in zip(feet, warped, strict=True):
        for (unit, _), image in zip(foot, foot_images, strict=True):
            if design is StudyDesign.VISITS:
                unit = unit._replace(step=f"{side} {len(images) + 1}")
            images.setdefault(unit, []).append(image)
    return SideMaps.from_images(
        list(images), np.array([np.mean(foot_images, axis=0) for foot_images in images.values()])
    )


def _test_sides(
    sides: Mapping[Side, SideMaps], design: StudyDesign, permutations: int
) -> tuple[dict[Side, SideMaps], float]:
    """Test both sides as one family. Return the updated maps and the minimum attainable p."""
    unit_indices: dict[ObservationUnit, int] = {}
    samples, masks = {}, {}
    paired = design is StudyDesign.PAIRED_GROUPS
    for side, maps in sides.items():
        unit_counts = np.bincount(maps.group_b_mask, minlength=2)
        if unit_counts.min() < MIN_UNIT_COUNT:
            continue
        masks[side], values, sd_floor = smooth_loaded_pixels(maps.images)
        units = maps.units
        if paired:  # each foot's A directly precedes its B
            values, units = values[1::2] - values[::2], units[1::2]
        rows = np.array([unit_indices.setdefault(unit, len(unit_indices)) for unit in units])
        # Both visits add their variance to that of the difference, 1 / n_a + 1 / n_b in step variances.
        visit_variance = 2 * VISIT_VARIANCE_RATIO if design is StudyDesign.VISITS else 0
        design_effect = 1 + visit_variance / float((1 / unit_counts).sum())
        samples[side] = PixelSample(values, rows, sd_floor, design_effect)
    if not samples:
        return dict(sides), 1.0
    family = list(samples.values())
    in_b = np.array([unit.group == "B" for unit in unit_indices])
    result = (
        run_paired_test(family, permutations=permutations)
        if paired
        else run_two_sample_test(family, in_b, permutations=permutations)
    )
    tested = {
        side: sides[side].apply_test_result(masks[side], t, p)
        for side, t, p in zip(samples, result.t, result.p, strict=True)
    }
    return dict(sides) | tested, result.min_attainable_p
