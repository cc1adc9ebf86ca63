from copy import replace

import numpy as np
import pytest

from footfall.processing.gait.model import GaitModel, build_gait_template
from footfall.processing.recognition.settings import DEFAULT_THRESHOLD

SUBJECT_SEEDS = range(5)


def collect_features(gaits):
    return np.array([gait.features for gait in gaits])


@pytest.fixture(scope="module")
def templates(camera):
    return [
        build_gait_template([collect_features(camera.get_gaits(seed, pass_index)) for pass_index in (0, 1)])
        for seed in SUBJECT_SEEDS
    ]


@pytest.mark.parametrize("enrolled", [1, 2, 4])
def test_mated_probes_are_identified_and_non_mated_are_rejected(camera, templates, enrolled):
    model = GaitModel.fit(templates[:enrolled])
    identified = np.array(
        [model.compute_scores(camera.get_gaits(seed, 2)) >= DEFAULT_THRESHOLD for seed in SUBJECT_SEEDS]
    )
    assert np.array_equal(identified, np.eye(len(SUBJECT_SEEDS), enrolled))


def test_changed_clothes_and_scene_rank_well_without_false_positives(camera, templates):
    model = GaitModel.fit(templates)
    scores = np.array(
        [model.compute_scores(camera.get_gaits(seed, 3, outfit=1, room=1)) for seed in SUBJECT_SEEDS]
    )
    assert np.count_nonzero(scores.argmax(1) == SUBJECT_SEEDS) >= 3
    assert scores[~np.eye(len(SUBJECT_SEEDS), dtype=bool)].max() < DEFAULT_THRESHOLD


def test_enrolment_in_several_outfits_gives_no_false_positive(camera):
    """Such passes have a large spread, so a non-mated probe can be closer to their mean than they are."""
    changed = [camera.get_gaits(seed, 3, outfit=1, room=1) for seed in SUBJECT_SEEDS]
    for seed in SUBJECT_SEEDS:
        model = GaitModel.fit(
            [
                build_gait_template(
                    [collect_features(camera.get_gaits(seed, 0)), collect_features(changed[seed])]
                )
            ]
        )
        non_mated = [camera.get_gaits(other, 2) for other in SUBJECT_SEEDS if other != seed]
        assert max(model.compute_scores(gaits)[0] for gaits in non_mated) < DEFAULT_THRESHOLD


def test_duplicate_cycles_do_not_change_the_score(camera, templates):
    model, gaits = GaitModel.fit(templates), camera.get_gaits(0, 2)
    assert model.compute_scores(gaits * 5) == pytest.approx(model.compute_scores(gaits), abs=0.01)


def test_a_cycle_without_features_is_ignored(camera, templates):
    model, gaits = GaitModel.fit(templates), camera.get_gaits(0, 2)
    unusable = replace(camera.get_gaits(1, 2)[0], features=None)
    assert model.compute_scores([]) is model.compute_scores([unusable]) is None
    assert np.array_equal(model.compute_scores([*gaits, unusable]), model.compute_scores(gaits))


def test_enrolment_from_one_cycle_gives_no_false_positive(camera):
    model = GaitModel.fit([build_gait_template([collect_features(camera.get_gaits(0, 0))[:1]])])
    mated, *non_mated = (model.compute_scores(camera.get_gaits(seed, 2))[0] for seed in SUBJECT_SEEDS)
    assert max(non_mated) < min(mated, DEFAULT_THRESHOLD)


def test_duplicate_templates_have_equal_scores(camera, templates):
    first, second = GaitModel.fit([templates[0]] * 2).compute_scores(camera.get_gaits(0, 2))
    assert np.isfinite(first)
    assert first == pytest.approx(second)


def test_identification_in_a_gallery_above_the_fitted_subject_limit(camera, templates):
    """The distractor templates are convex combinations of the other subjects."""
    distractors = np.random.default_rng(0).dirichlet(np.ones(4), 200).astype(np.float32) @ templates[1:]
    scores = GaitModel.fit([*distractors[:7], templates[0], *distractors[7:]]).compute_scores(
        camera.get_gaits(0, 2)
    )
    assert np.flatnonzero(scores >= DEFAULT_THRESHOLD).tolist() == [7]
