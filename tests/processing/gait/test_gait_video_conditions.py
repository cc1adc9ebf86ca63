"""What installations add to a clip: overlays, drift, reflections, codecs, formats and viewing angles."""

from copy import replace

import cv2
import numpy as np
import pytest

from footfall.drivers.readers import stream
from footfall.hardware_sim.rendering.mannequin_video import MannequinWalker, render_mannequin_video
from footfall.processing.gait.evidence_quality import list_weak_evidence_causes
from footfall.processing.gait.model import GaitModel, build_gait_template
from footfall.processing.recognition.settings import DEFAULT_THRESHOLD
from footfall.processing.sample_problem import SampleProblem


def add_clock(image, time_s):
    return cv2.putText(image.copy(), f"08:15:{time_s:06.3f}", (4, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.4, 255)


def add_drift(image, time_s):
    image = image.copy()
    image[:15] = image[-15:] = np.random.default_rng(0).integers(255, size=(3, 32)).repeat(5, 0).repeat(5, 1)
    matrix = cv2.getRotationMatrix2D((80, 60), np.sin(1.5 * time_s), 1)
    matrix[:, 2] += 3 * time_s, 2 * np.sin(2 * time_s)
    return cv2.warpAffine(image, matrix, (160, 120), borderMode=cv2.BORDER_REFLECT)


def add_floor_reflection(image, time_s):
    return np.vstack([image[:97], 80 + cv2.blur(image[96:73:-1], (1, 3)) // 2])


def compress_image(image, time_s):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 50])[1], cv2.IMREAD_GRAYSCALE)


def pad_to_portrait(image, time_s):
    return np.pad(cv2.resize(image, (320, 240)), ((200, 120), (0, 0)), "edge")


def convert_frames(frames, convert_image):
    return [replace(frame, image=convert_image(frame.image, frame.time_s)) for frame in frames]


def build_template(*passes):
    return build_gait_template([np.array([gait.features for gait in gaits]) for gaits in passes])


@pytest.fixture(scope="module")
def model(camera):
    return GaitModel.fit(
        [build_template(*(camera.get_gaits(seed, index) for index in (0, 1))) for seed in range(5)]
    )


@pytest.mark.parametrize(
    "convert_image", [add_clock, add_drift, add_floor_reflection, compress_image, pad_to_portrait]
)
def test_a_lone_walker_keeps_one_track_the_cycles_and_the_name(camera, model, convert_image):
    gaits = camera.run_stage(convert_frames(camera.render_pass(0, 2), convert_image))
    assert {(gait.clip.track, gait.clip.problem, gait.clip.has_concurrent_walker) for gait in gaits} == {
        (1, None, False)
    }
    expected_periods_s = [gait.clip.period_s for gait in camera.get_gaits(0, 2)]
    assert [gait.clip.period_s for gait in gaits] == pytest.approx(expected_periods_s, rel=0.1)
    assert np.flatnonzero(model.compute_scores(gaits) >= DEFAULT_THRESHOLD).tolist() == [0]


@pytest.mark.parametrize("rate_hz", [10, 30, 60])
def test_the_cycles_do_not_depend_on_the_frame_rate(camera, rate_hz):
    starts_s, expected_starts_s = (
        [gait.clip.start_s for gait in camera.get_gaits(0, 0, rate_hz=rate)] for rate in (rate_hz, 20)
    )
    assert starts_s[:2] == pytest.approx(expected_starts_s[:2], abs=0.25)
    assert len(starts_s) == pytest.approx(len(expected_starts_s), abs=1)  # the final cycle may be too brief


def test_a_clock_alone_is_no_person(camera):
    empty = camera.render_pass()[0]
    assert (
        camera.run_stage(
            convert_frames([replace(empty, time_s=index / 20) for index in range(80)], add_clock)
        )
        == []
    )


@pytest.mark.parametrize("heading_deg", [45, -45, 135])
def test_a_diagonal_walk_gives_cycles_and_explains_a_weak_score(camera, heading_deg):
    frames = render_mannequin_video(
        [MannequinWalker(10**9)], np.random.default_rng(0), heading_deg=heading_deg
    )
    gaits = camera.run_stage(frames)
    assert {(gait.clip.track, gait.clip.problem) for gait in gaits} == {(1, None)}
    assert SampleProblem.OBLIQUE_VIEW in list_weak_evidence_causes(gaits, -10)


def test_only_a_clear_mismatch_in_side_view_shows_a_stranger(camera):
    gaits = camera.get_gaits(0, 0)
    assert list_weak_evidence_causes(gaits, -10) == []
    assert list_weak_evidence_causes(gaits, 0) == [SampleProblem.WEAK_GAIT_MATCH]
    assert list_weak_evidence_causes(gaits[:1], -10) == [SampleProblem.SINGLE_CYCLE]


@pytest.mark.parametrize("heading_deg", [90, 270])
def test_a_walk_along_the_line_of_sight_is_a_pass_and_not_standing(camera, heading_deg):
    frames = render_mannequin_video(
        [MannequinWalker(10**9)], np.random.default_rng(0), heading_deg=heading_deg, duration_s=5
    )
    (gait,) = camera.run_stage(frames)
    assert gait.clip.problem == SampleProblem.NOT_SIDE_VIEW
    assert (gait.path.end_position[1] > gait.path.start_position[1]) == (heading_deg == 90)


def test_each_pass_of_a_real_colour_clip_matches_its_enrolment(camera, real_data):
    gaits = camera.run_stage(stream(real_data / "video" / "hall.mp4"))
    passes = [
        [gait for gait in gaits if gait.clip.track == track] for track in {gait.clip.track for gait in gaits}
    ]
    model = GaitModel.fit([build_template(*passes)])
    assert [model.compute_scores(cycles)[0] >= DEFAULT_THRESHOLD for cycles in passes] == [True, True]
