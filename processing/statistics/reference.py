"""A lab's reference group: the normal range and the test-retest reliability of each measure."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from footfall.drivers.frames import SIDES, Array, Side
from footfall.processing.measures.stance import Stance
from footfall.processing.statistics.change import (
    UPPER_QUANTILE,
    Change,
    RetestInterval,
    estimate_change,
    estimate_mean,
)
from footfall.processing.statistics.reliability import MIN_PERSON_COUNT, Reliability, estimate_reliability


class ReferenceVisit(NamedTuple):
    day: Hashable | None
    """Equal for the visits of one day. None if it is unknown."""
    stances: Sequence[Stance]


@dataclass(frozen=True, eq=False)
class ReferenceGroup:
    people: Sequence[Sequence[ReferenceVisit]]
    """Each person's visits in order, all in one condition."""

    @cached_property
    def _feet(self) -> dict[Side, list[list[ReferenceVisit]]]:
        """For each side and person, the visits with steady steps of that foot, reduced to those steps."""
        return {
            side: [
                [
                    visit._replace(stances=stances)
                    for visit in visits
                    if (
                        stances := [
                            stance for stance in visit.stances if stance.is_steady and stance.side == side
                        ]
                    )
                ]
                for visits in self.people
            ]
            for side in SIDES
        }

    def compute_normal_range(self, name: str) -> Array | None:
        """Return the (low, high) of the feet's means of the measure `name`, or None with too few people."""
        return _compute_range(
            [
                [
                    estimate.mean
                    for side, visits in zip(SIDES, feet, strict=True)
                    if visits and (estimate := estimate_mean(visits[0].stances, name, side))
                ]
                for feet in zip(*self._feet.values(), strict=True)
            ]
        )

    def compute_normal_curves(self, area: str, quantity: str) -> Array | None:
        """Return the (low, high) of the feet's mean curves. The arguments are those of `list_load_curves`."""
        return _compute_range(
            [
                [
                    np.mean(curves, 0)
                    for visits in feet
                    if visits and (curves := list_load_curves(visits[0].stances, area, quantity))
                ]
                for feet in zip(*self._feet.values(), strict=True)
            ]
        )

    def estimate_reliability(self, name: str, side: Side) -> Reliability | None:
        """Return the reliability over the longest retest interval for which enough people have repeats."""
        for interval in RetestInterval:
            repeats = [_select_repeats(visits, interval) for visits in self._feet[side]]
            estimates = [
                [estimate for stances in person if (estimate := estimate_mean(stances, name, side))]
                for person in repeats
            ]
            if reliability := estimate_reliability(estimates, interval):
                return reliability
        return None


def measure_change(
    before: Sequence[Stance],
    after: Sequence[Stance],
    name: str,
    side: Side,
    reliability: Reliability | None = None,
) -> Change | None:
    """Return one foot's change in the measure `name`, or None if a visit lacks it.

    The MDC is that of `reliability` for these numbers of steps, or else the same-day MDC of these steps.
    """
    first, second = estimate_mean(before, name, side), estimate_mean(after, name, side)
    if not (first and second):
        return None
    change = estimate_change(first, second)
    if reliability:
        mdc = reliability.compute_mdc(first.step_count, second.step_count)
        return change._replace(mdc=mdc, mdc_interval=reliability.interval)
    return change


def list_load_curves(stances: Sequence[Stance], area: str, quantity: str) -> list[Array]:
    """Return each steady, calibrated step's curve in `area`. `quantity` is a field of `LoadCurve`."""
    return [
        stance.resample_curve(getattr(stance.region_curves[area], quantity))
        for stance in stances
        if area in stance.region_curves and stance.is_steady and stance.step.calibrated
    ]


def _compute_range(people: Sequence[Sequence[float | Array]]) -> Array | None:
    """Return the quantiles that are expected to enclose 95% of new feet: the extremes of under 40 feet."""
    if sum(map(bool, people)) < MIN_PERSON_COUNT:
        return None
    values = np.array([value for feet in people for value in feet])
    return np.asarray(np.quantile(values, [1 - UPPER_QUANTILE, UPPER_QUANTILE], axis=0, method="weibull"))


def _select_repeats(visits: Sequence[ReferenceVisit], interval: RetestInterval) -> list[Sequence[Stance]]:
    """Return one foot's repeats at `interval`. A single visit gives its two halves as same-day repeats."""
    if interval is RetestInterval.UNDATED:
        return [visit.stances for visit in visits] if any(visit.day is None for visit in visits) else []
    days: dict[Hashable, list[Sequence[Stance]]] = {}
    for visit in visits:
        if visit.day is not None:
            days.setdefault(visit.day, []).append(visit.stances)
    if interval is RetestInterval.BETWEEN_DAY:
        return [repeats[0] for repeats in days.values()]
    if len(repeats := max(days.values(), key=len, default=[])) > 1 or not visits:
        return repeats
    stances = visits[0].stances
    return [stances[: len(stances) // 2], stances[len(stances) // 2 :]]
