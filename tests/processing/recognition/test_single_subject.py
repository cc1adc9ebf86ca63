"""The single-subject hypothesis test that enrolment, the gait measures and the cascade share."""

from types import SimpleNamespace

import pytest

from footfall.processing.recognition.scoring.single_subject import (
    SingleSubjectSettings,
    find_non_mated_groups,
    is_non_mated,
)

SETTINGS = SingleSubjectSettings()
FIXED_SCORER = SimpleNamespace(
    build_reference=lambda walks: walks,
    compare_steps=lambda _reference, probes: sum(probe.score for probe in probes),
)


def make_group(score, step_count, side="left"):
    """Return steps to each of which `FIXED_SCORER` gives `score` against any reference."""
    return [SimpleNamespace(score=score, step=SimpleNamespace(side=side))] * step_count


@pytest.mark.parametrize(
    ("log_ratio", "step_count", "expected"),
    [(0, 0, False), (-3.9, 1, False), (-4.1, 1, True), (-2.4, 2, False), (-2.6, 2, True)],
)
def test_a_single_step_needs_a_lower_ratio_to_reject(log_ratio, step_count, expected):
    assert is_non_mated(log_ratio, step_count, SETTINGS) == expected


def test_fewer_steps_than_min_probe_count_never_reject():
    settings = SingleSubjectSettings(min_probe_count=2)
    assert not is_non_mated(-50, 1, settings) and is_non_mated(-50, 2, settings)


def test_largest_group_of_each_foot_becomes_the_reference():
    groups = [make_group(-9, 2), make_group(-9, 5), make_group(3, 2), make_group(-9, 1, "right")]
    assert find_non_mated_groups(groups, [], FIXED_SCORER, SETTINGS) == [0]


def test_inconclusive_groups_are_tested_jointly():
    groups, reference_steps = [make_group(-2, 1), make_group(-2, 1)], make_group(0, 1)
    assert find_non_mated_groups(groups[:1], reference_steps, FIXED_SCORER, SETTINGS) == []
    assert find_non_mated_groups(groups, reference_steps, FIXED_SCORER, SETTINGS) == [0, 1]
