from copy import replace

import numpy as np
import pytest

from footfall.drivers import read
from footfall.hardware_sim.people import person
from footfall.hardware_sim.scene import Scene
from footfall.hardware_sim.walks import walk as simulated_walk
from footfall.processing.pipeline import collect
from footfall.processing.recognition.cascade import Cascade, CascadeSettings
from footfall.processing.recognition.models import DEFAULT_MODELS
from footfall.processing.recognition.template import BiometricTemplate
from footfall.processing.recognition.types import Candidate, Verification, VerificationResult, Walk
from footfall.processing.steps.step_builder import build_step


@pytest.fixture(scope="module")
def people(simulate_walks):
    return {f"P{seed}": simulate_walks(seed) for seed in range(12)}


@pytest.fixture(scope="module")
def cascade(people):
    return Cascade.fit(people)


def simulate_gaits(seed, repetition):
    walk = simulated_walk(person(seed), np.random.default_rng([seed, repetition]))
    return collect(walk.video(scene=Scene(size=(320, 240)))).gaits


@pytest.fixture(scope="module")
def multimodal_cascade(people):
    video_walks = {
        f"P{seed}": [Walk(gaits=simulate_gaits(seed, repetition)) for repetition in range(3)]
        for seed in range(3)
    }
    return Cascade.fit({name: walks + video_walks.get(name, []) for name, walks in people.items()})


def test_mated_walks_are_identified_from_ten_sorted_candidates(cascade, simulate_walks):
    for seed in range(12):
        decision = cascade.decide(simulate_walks(seed, 1, day=1)[0])
        assert (decision.person, decision.reason, decision.steps) == (f"P{seed}", "match", 2)
        scores = [candidate.score for candidate in decision.candidates]
        assert len(scores) == 10 and scores == sorted(scores, reverse=True)


@pytest.mark.parametrize("size", [1, 3, 12])
def test_non_mated_walks_are_rejected_at_any_gallery_size(people, simulate_walks, size):
    cascade = Cascade.fit(dict(list(people.items())[:size]))
    decisions = [cascade.decide(simulate_walks(seed, 1)[0]) for seed in range(100, 130)]
    assert {(decision.person, decision.reason) for decision in decisions} == {(None, "stranger")}
    assert cascade.decide(simulate_walks(0, 1, day=1)[0]).person == "P0"


def test_fusion_discounts_correlated_steps(cascade, simulate_walks):
    left, right = simulate_walks(3, 1, day=1)[0].footprints

    def compute_score(*steps):
        return cascade.decide(Walk(list(steps))).candidates[0].score

    assert compute_score(left) < compute_score(left, left) < 1.5 * compute_score(left)
    assert compute_score(left, right) > min(compute_score(left), compute_score(right))


@pytest.mark.parametrize("pitch_mm", [5.0, 10.0])
def test_a_gallery_works_on_another_pitch(cascade, simulate_walks, pitch_mm):
    decisions = [cascade.decide(simulate_walks(seed, 1, day=1, pitch_mm=pitch_mm)[0]) for seed in range(12)]
    assert [decision.candidates[0].person for decision in decisions] == [f"P{seed}" for seed in range(12)]
    assert sum(decision.person is not None for decision in decisions) >= 10


def test_identification_works_on_raw_counts_of_arbitrary_scale(people, simulate_walks):
    def to_raw_counts(walk):
        steps = [footprint.step for footprint in walk.footprints]
        return Walk(
            [
                DEFAULT_MODELS.encoder.encode_step(
                    build_step(step.time_s, step.pressure_kpa / 9, step.pitch_mm, calibrated=False)
                )
                for step in steps
            ]
        )

    cascade = Cascade.fit({name: list(map(to_raw_counts, people[name])) for name in ("P1", "P2")})
    assert [
        cascade.decide(to_raw_counts(simulate_walks(seed, 1, day=2)[0])).person for seed in (1, 2, 3)
    ] == [
        "P1",
        "P2",
        None,
    ]


@pytest.mark.parametrize(
    ("degrade_step", "reason"),
    [
        (
            lambda step: build_step(step.time_s[:9], step.pressure_kpa[:9], step.pitch_mm, complete=False),
            "partial step",
        ),
        (lambda step: replace(step, timed=False), "peak image"),
        (lambda step: replace(step, time_s=step.time_s * 9), "standing still"),
        (lambda step: replace(step, time_s=step.time_s / 9), "too brief"),
        (lambda step: replace(step, human=False), "not shaped like a foot"),
    ],
)
def test_low_quality_step_is_ignored_and_its_problem_is_reported(cascade, people, degrade_step, reason):
    good = people["P0"][0].footprints[0]
    poor = DEFAULT_MODELS.encoder.encode_step(degrade_step(good.step))
    alone, combined = cascade.decide(Walk([poor])), cascade.decide(Walk([good, poor]))
    assert alone.person is None and reason in alone.reason and not alone.candidates
    assert (combined.person, combined.steps, combined.ignored) == ("P0", 1, (poor.problem,))


def test_walk_with_steps_of_a_non_mated_follower_is_not_identified(cascade, simulate_walks):
    steps = [
        footprint
        for walk in (*simulate_walks(2, 3, day=1), *simulate_walks(102, 1))
        for footprint in walk.footprints
    ]
    decision = cascade.decide(Walk(steps))
    assert (decision.person, decision.reason) == (None, "the steps are not all one person's")


def test_duplicate_enrolment_makes_the_decision_ambiguous(people, simulate_walks):
    cascade = Cascade.fit({"A": people["P1"], "B": people["P1"]})
    decision = cascade.decide(simulate_walks(1, 1, day=1)[0])
    assert (decision.person, decision.reason) == (None, "two enrolled people fit alike")


def test_empty_gallery_is_reported_as_the_reason(people):
    assert Cascade.fit({}).decide(people["P0"][0]).reason == "nobody is enrolled"


def test_gait_identifies_alone_raises_the_foot_score_and_vetoes_a_conflict(
    multimodal_cascade, simulate_walks
):
    video, feet = simulate_gaits(0, 9), simulate_walks(0, 1, day=1)[0].footprints
    assert multimodal_cascade.decide(Walk(gaits=video)).person == "P0"
    both = multimodal_cascade.decide(Walk(feet, video))
    assert both.person == "P0" and both.candidates[0].score > both.foot_candidates[0].score
    mixed = multimodal_cascade.decide(Walk(simulate_walks(1, 1, day=1)[0].footprints, video))
    assert (mixed.person, mixed.reason) == (None, "feet and video disagree")
    assert multimodal_cascade.decide(Walk(simulate_walks(100, 1)[0].footprints, video)).person is None
    assert multimodal_cascade.decide(Walk(feet, simulate_gaits(100, 0))).person == "P0"


@pytest.mark.parametrize(
    ("top_name", "seed", "expected_name"), [("P0", 0, "P0"), ("P1", 0, None), ("P0", 100, None)]
)
def test_baseline_ranker_orders_candidates_but_cannot_accept_a_non_mated_walk(
    people, simulate_walks, top_name, seed, expected_name
):
    class FixedRanker:
        def rank_candidates(self, walk):
            return [Candidate(top_name, 1.0)]

    cascade = Cascade(
        {name: BiometricTemplate.from_walks(walks, DEFAULT_MODELS.scorer) for name, walks in people.items()},
        DEFAULT_MODELS,
        ranker=FixedRanker(),
    )
    decision = cascade.decide(simulate_walks(seed, 1, day=1)[0])
    assert (decision.person, decision.candidates[0].person) == (expected_name, top_name)


def test_real_mated_walks_are_identified_and_non_mated_walks_are_rejected(real_data):
    directories = sorted((real_data / "cadwalk").iterdir())[::9]
    walks = {
        directory.name: [
            collect([read(path)]) for side in "lr" for path in sorted(directory.glob(side + "*"))[:6]
        ]
        for directory in directories
    }
    enrolled_names = list(walks)[:4]
    cascade = Cascade.fit({name: walks[name][:5] + walks[name][6:11] for name in enrolled_names})
    for name, person_walks in walks.items():
        assert cascade.decide(Walk(person_walks[5].footprints + person_walks[11].footprints)).person == (
            name if name in enrolled_names else None
        )


def test_video_only_enrolment_is_identified_in_a_walk_that_has_steps(people, simulate_walks):
    video_walks = {
        f"P{seed}": [Walk(gaits=simulate_gaits(seed, repetition)) for repetition in range(3)]
        for seed in range(3)
    }
    cascade, video = Cascade.fit(people | video_walks), simulate_gaits(0, 9)
    decision = cascade.decide(Walk(simulate_walks(0, 1)[0].footprints, video))
    assert (decision.person, decision.certain) == (cascade.decide(Walk(gaits=video)).person, False)
    assert decision.person == "P0"


def test_settings_set_the_candidate_count_and_the_rank1_margin(cascade, simulate_walks):
    walk = simulate_walks(0, 1, day=1)[0]
    settings = CascadeSettings(candidate_count=3, min_rank1_margin=1000)
    decision = Cascade(cascade.templates, DEFAULT_MODELS, threshold=-100, settings=settings).decide(walk)
    assert (len(decision.candidates), decision.reason) == (3, "two enrolled people fit alike")


def test_verification_separates_the_claimed_person_from_others(cascade, simulate_walks):
    walk = simulate_walks(0, 1, day=1)[0]
    mated, non_mated = cascade.verify(walk, "P0"), cascade.verify(walk, "P1")
    assert (mated.result, non_mated.result) == (VerificationResult.MATCH, VerificationResult.MISMATCH)
    assert mated.log_likelihood_ratio > 0 > non_mated.log_likelihood_ratio


def test_verification_is_inconclusive_without_a_reference_or_a_step(cascade, people):
    expected = Verification(VerificationResult.INCONCLUSIVE, None)
    assert cascade.verify(people["P0"][0], "not enrolled") == cascade.verify(Walk(), "P0") == expected


def test_walks_are_compared_without_a_gallery(people):
    cascade, (first, second, *_) = Cascade.fit({}), people["P0"]
    assert cascade.compare_walks([first], second) > 0 > cascade.compare_walks([first], people["P1"][0])
    assert cascade.compare_walks([], second) is None
