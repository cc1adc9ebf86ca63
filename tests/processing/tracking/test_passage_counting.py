"""The camera's count of the people who pass the mat, and the tailgating alert that it raises."""

import heapq
from copy import replace

import numpy as np
import pytest

from footfall.drivers.frames import MatFrames
from footfall.hardware_sim.people import person
from footfall.hardware_sim.rendering.mannequin_video import MannequinWalker, render_mannequin_video
from footfall.hardware_sim.walks import walk
from footfall.processing.access_control.actions import Admit, Alert, AlertKind
from footfall.processing.gait.clip import WalkerPath
from footfall.processing.pipeline import collect, run_pipeline
from footfall.processing.recognition.cascade import Cascade
from footfall.processing.tracking.passage_counter import find_passing_tracks
from footfall.processing.tracking.settings import DEFAULT_CAMERA_ASSOCIATION_SETTINGS
from footfall.processing.tracking.walk_stage import WalkStage

LEADER_PATH = WalkerPath(0, 4, (-1.5, 3), (1.5, 3))
LEADER = MannequinWalker(10**9, delay_s=-1)


@pytest.mark.parametrize(
    ("paths", "expected_count"),
    [
        pytest.param([LEADER_PATH], 1, id="alone"),
        pytest.param([LEADER_PATH, WalkerPath(1, 5, (-1.5, 3.4), (1.5, 3.4))], 2, id="behind"),
        pytest.param([LEADER_PATH, WalkerPath(0, 4, (-1.5, 3.4), (1.5, 3.4))], 2, id="abreast"),
        pytest.param([LEADER_PATH, WalkerPath(4.5, 8.5, (-1.5, 3), (1.5, 3))], 2, id="out of view together"),
        pytest.param([LEADER_PATH, WalkerPath(9, 13, (-1.5, 3), (1.5, 3))], 1, id="much later"),
        pytest.param([LEADER_PATH, WalkerPath(0, 4, (1.5, 3.4), (-1.5, 3.4))], 1, id="oncoming"),
        pytest.param([LEADER_PATH, WalkerPath(1, 5, (-1.5, 6), (1.5, 6))], 1, id="in the background"),
        pytest.param([LEADER_PATH, WalkerPath(1, 2, (-1.5, 3), (-0.7, 3))], 1, id="stops short"),
        pytest.param([LEADER_PATH, WalkerPath(1, 3, (-0.7, 3), (0.8, 3))], 1, id="tracked twice"),
        pytest.param(
            [WalkerPath(0, 2, (-1.5, 3), (0, 3)), WalkerPath(2.2, 4, (0, 3.3), (1.5, 3))], 1, id="split track"
        ),
        pytest.param([], 0, id="unseen"),
    ],
)
def test_people_who_cross_the_mats_line_are_counted_once(paths, expected_count):
    tracks = find_passing_tracks(dict(enumerate(paths)), 2.0, DEFAULT_CAMERA_ASSOCIATION_SETTINGS)
    assert len(tracks) == expected_count


@pytest.fixture(scope="module")
def run_door():
    enrolment = [collect([walk(person(0), np.random.default_rng(seed)).mat]) for seed in range(5)]
    cascade = Cascade.fit({"Ada": enrolment})
    mat = walk(person(0), np.random.default_rng(0)).mat  # an enrolled walk, which is certain
    middle_s = mat.time_s[mat.pressure_kpa.any((1, 2))].mean()
    blocks = [mat[start : start + 10] for start in range(0, len(mat), 10)]

    def run_door(walkers, heading_deg):
        """Return the admits and alerts when Ada crosses the mat as the first of `walkers` passes mid-view."""
        video = render_mannequin_video(
            walkers, np.random.default_rng(0), heading_deg=heading_deg, duration_s=6
        )
        video = [replace(frame, time_s=frame.time_s + middle_s - 2) for frame in video]
        frames = heapq.merge(
            blocks,
            video,
            key=lambda frame: frame.time_s[-1] if isinstance(frame, MatFrames) else frame.time_s,
        )
        results = list(run_pipeline(frames, WalkStage(cascade)))
        return [result.person for result in results if isinstance(result, Admit)], [
            result.kind for result in results if isinstance(result, Alert)
        ]

    return run_door


@pytest.mark.parametrize("heading_deg", [0, 45, 90, 270])
def test_only_someone_who_follows_beside_the_mat_raises_the_alert(run_door, heading_deg):
    follower = MannequinWalker(10**9 + 1, delay_s=0.2, lateral_offset=0.45)
    assert run_door([LEADER], heading_deg) == (["Ada"], [])
    assert run_door([LEADER, follower], heading_deg) == (["Ada"], [AlertKind.TAILGATING])
