"""Compares any number of conditions, with covariates, in registered images or in curves over the stance.

The unit is a step if the conditions are visits of one person, and otherwise a person's mean in a condition.
Each foot is tested separately, with a Bonferroni correction.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, harmonic_mean
from typing import NamedTuple

import cv2
import numpy as np

from footfall.drivers.errors import InputError
from footfall.drivers.frames import SIDES, Array, Side
from footfall.processing.measures.body_weight import estimate_mass_kg
from footfall.processing.measures.mean_foot import PITCH_MM
from footfall.processing.measures.regions import locate_on_foot
from footfall.processing.measures.stance import Stance
from footfall.processing.measures.table_rows import CURVE_UNITS, compute_frame_columns
from footfall.processing.measures.visit import find_common_threshold_kpa
from footfall.processing.statistics.atlas import register_stances, warp_to_atlas
from footfall.processing.statistics.comparison import (
    MIN_UNIT_COUNT,
    VISIT_VARIANCE_RATIO,
    ComparisonOutcome,
    StancesByPerson,
    StudyDesign,
    check_common_calibration,
    smooth_loaded_pixels,
)
from footfall.processing.statistics.linear_model import LinearModel
from footfall.processing.statistics.maps import ALPHA
from footfall.processing.statistics.permutation import DEFAULT_PERMUTATION_COUNT

MASS_COVARIATE = "mass_kg"
"""Unless it is given, it is the mass that all of a person's forces imply."""
CURVE_SD_FLOOR_FRACTION = 0.01
"""Fraction of the curves' range. It bounds F where a curve is nearly constant, as where it is unloaded."""

ExternalCovariates = Mapping[str, Mapping[tuple[int, str], float | None]]
"""Values by covariate name, and then by the index of the condition and the name of the person."""


class StudyUnit(NamedTuple):
    condition: int
    person: str
    stances: Sequence[Stance]
    covariates: Sequence[float]


class StudySide(NamedTuple):
    """One foot's results. Each array ends in the shape of an image, or of a curve at `STANCE_PHASES`."""

    units: list[StudyUnit]
    values: Array
    means: Array
    """For each condition, adjusted for the covariates and for the people."""
    tested: Array
    f: Array
    p: Array
    min_attainable_p: float


class StudyCluster(NamedTuple):
    side: Side
    cells: Array
    location: dict[str, str | float]
    """`region`, `along` and `area_cm2` in an image; `start_pct` and `end_pct` in a curve."""
    means: list[float]
    p: float


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Study(ComparisonOutcome):
    quantity: str
    covariate_names: Sequence[str]
    sides: dict[Side, StudySide]
    clusters: list[StudyCluster]

    @property
    def is_curve(self) -> bool:
        return self.quantity in CURVE_UNITS

    @property
    def unit(self) -> str:
        return CURVE_UNITS.get(self.quantity) or self._format_load_unit(self.quantity)

    @property
    def verdict(self) -> str:
        return self._format_verdict(len(self.clusters), "interval" if self.is_curve else "area")


def compare_conditions(
    conditions: Sequence[StancesByPerson],
    design: StudyDesign,
    *,
    quantity: str = "peak",
    covariate_names: Sequence[str] = (),
    external_covariates: ExternalCovariates | None = None,
    permutations: int = DEFAULT_PERMUTATION_COUNT,
) -> Study:
    """Test whether any of `conditions` differ.

    Args:
        conditions: The stances of each condition, by person, measured at one contact threshold.
        design: With `VISITS`, each condition has one person. With `PAIRED_GROUPS`, a name is one person.
        quantity: "peak" or "integral" for images, or a key of `CURVE_UNITS`.
        covariate_names: Keys of `MEASURES` or of `external_covariates`, or `MASS_COVARIATE`. A unit that
            lacks one is left out.
        external_covariates: Values that replace the measured ones. None marks a value as missing.
        permutations: Number of random permutations.

    Raises:
        InputError: No foot has a usable unit in every condition, the covariates are confounded with the
            conditions, or calibrated and raw data are mixed.
    """
    units_by_side = {
        side: units
        for side in SIDES
        for units in [
            _build_units(conditions, design, side, quantity, covariate_names, external_covariates or {})
        ]
        if len({unit.condition for unit in units}) == len(conditions)
    }
    if not units_by_side:
        names = " and ".join([quantity, *covariate_names])
        raise InputError(
            f"no foot has a complete step with {names} in every condition. "
            "Add walks, or choose another --quantity or --covariate."
        )
    included: tuple[dict[str, list[Stance]], ...] = tuple({} for _ in conditions)
    for unit in (unit for units in units_by_side.values() for unit in units):
        included[unit.condition].setdefault(unit.person, []).extend(unit.stances)
    calibrated = check_common_calibration(included)
    sides = {side: _test_side(units, design, quantity, permutations) for side, units in units_by_side.items()}
    test_count = max(1, sum(bool(result.tested.any()) for result in sides.values()))
    sides = {side: result._replace(p=(result.p * test_count).clip(0, 1)) for side, result in sides.items()}
    clusters = [cluster for side, result in sides.items() for cluster in _find_clusters(result, side)]
    threshold_kpa = find_common_threshold_kpa(stances for people in included for stances in people.values())
    return Study(
        design=design,
        calibrated=calibrated,
        contact_threshold_kpa=threshold_kpa if calibrated else None,
        permutations=permutations,
        has_sufficient_samples=min(result.min_attainable_p for result in sides.values()) * test_count
        <= ALPHA,
        included_stances=included,
        quantity=quantity,
        covariate_names=covariate_names,
        sides=sides,
        clusters=sorted(clusters, key=lambda cluster: (cluster.p, -cluster.cells.sum())),
    )


def _build_units(
    conditions: Sequence[StancesByPerson],
    design: StudyDesign,
    side: Side,
    quantity: str,
    names: Sequence[str],
    given: ExternalCovariates,
) -> list[StudyUnit]:
    units = []
    for index, people in enumerate(conditions):
        for person, stances in people.items():
            sources = [people] if design is StudyDesign.GROUPS else conditions
            mass_kg = estimate_mass_kg(stance for source in sources for stance in source.get(person, ()))
            steady = [stance for stance in stances if stance.is_steady]
            usable = _select_usable([stance for stance in steady if stance.side == side], quantity)
            for steps in [[stance] for stance in usable] if design is StudyDesign.VISITS else [usable]:
                # On a short plate, only the other foot's steps may have a speed.
                measured = steps if design is StudyDesign.VISITS else steady
                covariates = [
                    given.get(name, {}).get(
                        (index, person),
                        mass_kg if name == MASS_COVARIATE else _compute_mean(steps, name, measured),
                    )
                    for name in names
                ]
                if steps and None not in covariates:
                    units.append(StudyUnit(index, person, steps, [value or 0.0 for value in covariates]))
    if design is StudyDesign.PAIRED_GROUPS:
        people_names = [unit.person for unit in units]
        return [unit for unit in units if people_names.count(unit.person) > 1]
    return units


def _select_usable(stances: Sequence[Stance], quantity: str) -> list[Stance]:
    stances = [stance for stance in stances if stance.step.timed or quantity == "peak"]
    if quantity in CURVE_UNITS:
        return [stance for stance in stances if compute_frame_columns(stance)[quantity] is not None]
    return [stance for stance, _ in register_stances(stances)]


def _compute_mean(stances: Sequence[Stance], name: str, fallback: Sequence[Stance]) -> float | None:
    """Return the mean of the measure `name` over `stances`, or if none has it, over `fallback`."""
    for candidates in (stances, fallback):
        if values := [
            float(value) for stance in candidates if (value := stance.values.get(name)) is not None
        ]:
            return fmean(values)
    return None


def _compute_unit_values(units: Sequence[StudyUnit], design: StudyDesign, quantity: str) -> Array:
    """Return each unit's mean curve or mean image. All steps of one foot get the same deformation."""
    values: dict[Stance, Array] = {}
    if quantity in CURVE_UNITS:
        for stance in (stance for unit in units for stance in unit.stances):
            values[stance] = stance.resample_curve(np.asarray(compute_frame_columns(stance)[quantity]))
    else:
        feet: dict[tuple[str, int], list[Stance]] = {}
        for unit in units:
            feet.setdefault((unit.person, unit.condition * (design is StudyDesign.GROUPS)), []).extend(
                unit.stances
            )
        warped = warp_to_atlas(
            list(map(register_stances, feet.values())),
            lambda step: step.peak_kpa if quantity == "peak" else step.cfpi_kpa_s,
        )
        for stances, images in zip(feet.values(), warped, strict=True):
            values.update(zip(stances, images, strict=True))
    return np.array([np.mean([values[stance] for stance in unit.stances], 0) for unit in units])


def _test_side(units: list[StudyUnit], design: StudyDesign, quantity: str, permutations: int) -> StudySide:
    conditions = np.array([unit.condition for unit in units])
    people = [unit.person if design is StudyDesign.PAIRED_GROUPS else "" for unit in units]
    covariates = np.array([unit.covariates for unit in units], float)
    model = LinearModel(conditions, np.unique(people, return_inverse=True)[1], covariates)
    unit_counts = np.bincount(conditions)
    is_testable = unit_counts.min() >= MIN_UNIT_COUNT and model.error_df > 0
    if is_testable and model.is_confounded:
        raise InputError(
            "the covariates, or the choice of people, fully explain which condition a unit is in. "
            "Omit a --covariate, or measure people in several conditions."
        )
    values = _compute_unit_values(units, design, quantity)
    shape = values.shape[1:]
    means = model.compute_adjusted_means(values.reshape(len(units), -1)).reshape(-1, *shape)
    result = StudySide(units, values, means, np.zeros(shape, bool), np.zeros(shape), np.ones(shape), 1.0)
    if not is_testable:
        return result
    if quantity in CURVE_UNITS:
        tested, samples = np.ones(shape, bool), values
        sd_floor = CURVE_SD_FLOOR_FRACTION * float(np.ptp(values)) or 1.0
    else:
        tested, samples, sd_floor = smooth_loaded_pixels(values)
    drift = VISIT_VARIANCE_RATIO * harmonic_mean(unit_counts.tolist()) if design is StudyDesign.VISITS else 0
    test = model.run_f_test(samples, sd_floor=sd_floor, design_effect=1 + drift, permutations=permutations)
    result.f[tested], result.p[tested] = test.f, test.p
    return result._replace(tested=tested, min_attainable_p=test.min_attainable_p)


def _find_clusters(result: StudySide, side: Side) -> list[StudyCluster]:
    label_count, labels = cv2.connectedComponents(np.atleast_2d(result.p <= ALPHA).astype(np.uint8))
    clusters = []
    for cells in (labels.reshape(result.p.shape) == label for label in range(1, label_count)):
        indices = np.argwhere(cells)
        location: dict[str, str | float] = {"start_pct": int(indices.min()), "end_pct": int(indices.max())}
        if cells.ndim == 2:
            centroid = np.average(indices, axis=0, weights=result.f[cells])
            region, along = locate_on_foot(result.values.mean(0) * result.tested, PITCH_MM, side, *centroid)
            location = {
                "region": region,
                "along": round(along, 3),
                "area_cm2": len(indices) * PITCH_MM**2 / 100,
            }
        means = result.means[:, cells].mean(1).tolist()
        clusters.append(StudyCluster(side, cells, location, means, float(result.p[cells].min())))
    return clusters
