"""The changes between a report's visits, and the reference group's normal ranges."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from footfall.drivers.frames import Array, Side
from footfall.processing.measures import MEASURES
from footfall.processing.statistics.change import (
    Change,
    MeanEstimate,
    RetestInterval,
    estimate_change,
    estimate_clustered_mean,
)
from footfall.processing.statistics.reference import ReferenceGroup, measure_change
from footfall.processing.statistics.reliability import Reliability
from footfall.ui.report.session import ReportSession

STANDING_TREND_MEASURES = ("left_load_pct", "fore_load_pct", "speed_mm_s", "ellipse_area_mm2", "duration_s")
"""Keys of `BALANCE_MEASURES`. The duration is listed because the sway's area grows with it."""


class StandingTrendRow(NamedTuple):
    label: str
    estimate: MeanEstimate
    change: Change | None
    """From the first visit that has the measure."""


def build_standing_trends(sessions: Sequence[ReportSession]) -> dict[str, list[StandingTrendRow]]:
    """Return a row for each visit, for each measure of standing that two visits have."""
    trends = {}
    for name in STANDING_TREND_MEASURES:
        rows: list[StandingTrendRow] = []
        for session in sessions:
            bouts = [[value] for result in session.balances if (value := result.values[name]) is not None]
            if estimate := estimate_clustered_mean(bouts):
                change = (
                    estimate_change(rows[0].estimate, estimate) if rows and name != "duration_s" else None
                )
                rows.append(StandingTrendRow(session.label, estimate, change))
        if len(rows) > 1:
            trends[name] = rows
    return trends


class ChangeAnalysis:
    """Compares each visit with the first, and with the reference group if there is one."""

    def __init__(self, sessions: Sequence[ReportSession], reference: ReferenceGroup | None) -> None:
        self.sessions, self.reference = sessions, reference
        self.find_reliability = functools.cache(self._estimate_reliability)
        self.find_normal_range = functools.cache(self._compute_normal_range)

    def measure_change(self, name: str, side: Side, index: int = -1) -> Change | None:
        """Return the change from the first visit to the visit at `index`, or None if either lacks `name`."""
        first, later = self.sessions[0], self.sessions[index]
        if later is first:
            return None
        return measure_change(first.stances, later.stances, name, side, self.find_reliability(name, side))

    @functools.cached_property
    def mdc_sources(self) -> set[tuple[RetestInterval, bool]]:
        """The retest interval of each kind of MDC in the report, and whether it is the reference group's."""
        return {
            (change.mdc_interval, bool(self.find_reliability(name, side)))
            for name in MEASURES
            for side in self.sessions[0].sides
            if (change := self.measure_change(name, side)) and change.mdc is not None
        }

    @property
    def may_span_days(self) -> bool:
        dates = {session.details.date for session in self.sessions}
        return None in dates or len(dates) > 1

    def _estimate_reliability(self, name: str, side: Side) -> Reliability | None:
        return self.reference.estimate_reliability(name, side) if self.reference else None

    def _compute_normal_range(self, name: str) -> Array | None:
        return self.reference.compute_normal_range(name) if self.reference else None
