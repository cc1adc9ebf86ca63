"""The causes for which a walk's gait cycles may match too weakly, although the walker is enrolled."""

import math
from collections.abc import Sequence

from footfall.processing.gait.clip import EncodedGaitCycle
from footfall.processing.sample_problem import SampleProblem

MAX_SIDE_VIEW_DEG = 25
"""A path at a larger angle to the image plane is oblique."""
MIN_WEAK_MATCH_SCORE = -2.3
"""The best score of one stranger in ten reaches this."""


def list_weak_evidence_causes(gaits: Sequence[EncodedGaitCycle], best_score: float) -> list[SampleProblem]:
    """Return why `best_score`, which names nobody, does not show a stranger. If it does, return []."""
    cycles = [gait for gait in gaits if not gait.clip.problem]
    causes = []
    if path := cycles[-1].path:
        travel = complex(*path.end_position) - complex(*path.start_position)
        if abs(travel.imag) > math.tan(math.radians(MAX_SIDE_VIEW_DEG)) * abs(travel.real):
            causes.append(SampleProblem.OBLIQUE_VIEW)
    if len(cycles) == 1:
        causes.append(SampleProblem.SINGLE_CYCLE)
    return causes or [SampleProblem.WEAK_GAIT_MATCH] * (best_score >= MIN_WEAK_MATCH_SCORE)
