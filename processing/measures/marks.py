"""Detection of the steps of a walk that are not steady walking: standing, turns, starts and stops."""

import math
from collections.abc import Sequence
from itertools import groupby, pairwise, takewhile
from statistics import median

from footfall.processing.foot_pose.laterality import MIN_TRAVEL_MM, is_weight_transfer
from footfall.processing.measures.stance import Stance, StepMark
from footfall.processing.steps.step import Step, StepVerdict

MAX_STANCE_S = 6.0
"""A longer stance is standing, at any walking speed."""
MIN_PAUSE_S, PAUSE_STANCE_RATIO = 1.2, 1.6
"""A stance is also standing if it exceeds both this duration and this multiple of the median stance."""
MAX_DOUBLE_SUPPORT_S, MAX_DOUBLE_SUPPORT_FRACTION = 0.6, 0.6
"""Two stances are standing if their overlap exceeds both limits. In walking the fraction is under 0.5."""
TURN_RAD, PIVOT_RAD = math.radians(25), math.radians(75)
"""A heading this far from the one expected marks the step as a turn; beyond the second, also the previous."""
PRIOR_SPLAY_RAD = math.radians(16)
"""Typical angle between the feet. It is one additional sample in the median of the walker's angles."""
MIN_STEADY_SPEED_RATIO = 0.8
"""A stride at either end of a bout below this fraction of the median speed is a start or a stop."""


def find_marks(stances: Sequence[Stance]) -> dict[Stance, StepMark]:
    """Return the marks of one walker's `stances`, which must be sorted by initial contact."""
    stances = [stance for stance in stances if stance.step.timed and stance.step.human]
    standing = _find_standing_stances(stances)
    marks: dict[Stance, StepMark] = {}
    for is_standing, group in groupby(stances, standing.__contains__):
        bout = list(group)
        if not is_standing:
            slow_flags = _detect_slow_strides(bout)
            start_count = max(len(list(takewhile(bool, slow_flags))), bout[0] is not stances[0])
            stop_count = max(len(list(takewhile(bool, slow_flags[::-1]))), bout[-1] is not stances[-1])
            marks |= dict.fromkeys(bout[len(bout) - stop_count :], StepMark.STOP)
            marks |= dict.fromkeys(bout[:start_count], StepMark.START)
    marks |= dict.fromkeys(_find_turning_stances(stances), StepMark.TURN)
    marks |= dict.fromkeys(standing, StepMark.STANDING)
    return marks


def apply_verdict(step: Step, mark: StepMark | None) -> StepMark | None:
    """Return the mark of `step`: the automatic `mark`, unless the step has a verdict."""
    if step.verdict is None:
        return mark
    return None if step.verdict is StepVerdict.ACCEPTED else StepMark(step.verdict)


def _find_standing_stances(stances: Sequence[Stance]) -> set[Stance]:
    durations_s = {stance: stance.toe_off_s - stance.strike_s for stance in stances}
    median_s = median([durations_s[stance] for stance in stances if stance.step.complete] or [math.inf])
    max_duration_s = min(MAX_STANCE_S, max(MIN_PAUSE_S, PAUSE_STANCE_RATIO * median_s))
    standing = {stance for stance in stances if durations_s[stance] > max_duration_s}
    for a, b in pairwise(stances):
        overlap_s = min(a.toe_off_s, b.toe_off_s) - b.strike_s
        # A truncated step may have lasted much longer than was observed.
        lengths_s = (
            max(durations_s[stance], 0 if stance.step.complete else min(median_s, max_duration_s))
            for stance in (a, b)
        )
        reference_s = (
            min(lengths_s) if a.step.complete or b.step.complete else max(durations_s[a], durations_s[b])
        )
        if overlap_s > max(MAX_DOUBLE_SUPPORT_S, MAX_DOUBLE_SUPPORT_FRACTION * reference_s):
            standing |= {a, b}
    return standing


def _find_turning_stances(stances: Sequence[Stance]) -> list[Stance]:
    splays_rad = {
        (a, b): math.remainder(b.heading_rad - a.heading_rad, math.tau) * (1 if b.side == "right" else -1)
        for a, b in pairwise(stances)
        if a.step.complete
        and b.step.complete
        and is_weight_transfer(a.strike_s, a.toe_off_s, b.strike_s, b.toe_off_s)
    }
    median_rad = median([PRIOR_SPLAY_RAD, *splays_rad.values()])
    if abs(median_rad) > PIVOT_RAD:
        median_rad = PRIOR_SPLAY_RAD
    turning = []
    for (a, b), splay_rad in splays_rad.items():
        turn_rad = abs(splay_rad - median_rad)
        if turn_rad > PIVOT_RAD:
            turning += [a, b]
        elif turn_rad > TURN_RAD:
            turning.append(b)
    return turning


def _detect_slow_strides(bout: Sequence[Stance]) -> list[bool]:
    """Return, for the stride that starts at each step, whether it is below the steady speed."""
    speeds_mm_s = [
        math.dist(a.heel_mm, b.heel_mm) / (b.strike_s - a.strike_s)
        if a.step.complete and b.step.complete and a.side == b.side and b.strike_s > a.toe_off_s
        else None
        for a, b in zip(bout, bout[2:], strict=False)
    ]
    median_mm_s = median([speed for speed in speeds_mm_s if speed is not None] or [0.0])
    min_speed_mm_s = MIN_STEADY_SPEED_RATIO * median_mm_s if median_mm_s > MIN_TRAVEL_MM else 0
    return [speed is not None and speed < min_speed_mm_s for speed in speeds_mm_s]
