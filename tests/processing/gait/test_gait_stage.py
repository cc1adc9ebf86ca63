from copy import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.drivers import read
from footfall.drivers.common import codec
from footfall.drivers.errors import InputError
from footfall.drivers.frames import VideoFrame
from footfall.hardware_sim.people import person
from footfall.hardware_sim.scene import Scene
from footfall.processing.gait.clip import BODY_HEIGHT_PX, CROP_SHAPE, MAX_CLIP_FRAME_COUNT, GaitClip
from footfall.processing.gait.features.descriptor import encode_clip
from footfall.processing.gait.stage import GaitStage


def build_frames(images, rate_hz=20):
    return [VideoFrame(time_s=index / rate_hz, image=image) for index, image in enumerate(images)]


def get_images(frames):
    return [frame.image for frame in frames]


def get_problems(gaits):
    return [gait.clip.problem for gait in gaits]


def compute_similarity(gaits, others):
    """Return the cosine similarity of two passes, and assert that no clip in `gaits` has a problem."""
    assert gaits and not any(get_problems(gaits))
    mean, other_mean = (np.mean([gait.features for gait in cycles], 0) for cycles in (gaits, others))
    return mean @ other_mean / np.linalg.norm(mean) / np.linalg.norm(other_mean)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_the_period_and_the_speed_are_the_walkers(camera, seed):
    walker, clips = person(seed), [gait.clip for gait in camera.get_gaits(seed, 0)]
    assert len(clips) >= 2
    assert {clip.track for clip in clips} == {1}
    assert np.median([clip.period_s for clip in clips]) == pytest.approx(2 * walker.step_time_s, rel=0.1)
    speed_heights_s = walker.step_length_mm / walker.step_time_s / walker.height_mm
    assert np.median([clip.speed_heights_s for clip in clips]) == pytest.approx(speed_heights_s, rel=0.15)


def test_a_cycle_is_returned_as_soon_as_it_is_complete(camera):
    stage = GaitStage()
    frame, (gait,) = next((frame, gaits) for frame in camera.render_pass() if (gaits := stage.push(frame)[1]))
    assert gait.clip.end_s == pytest.approx(frame.time_s, abs=0.3)
    assert gait.clip.end_s - gait.clip.start_s == pytest.approx(gait.clip.period_s, abs=0.2)


def test_the_walker_fills_the_crop(camera):
    clip = camera.get_gaits(0, 0)[1].clip
    assert clip.crops.shape == clip.masks.shape == (len(clip.time_s), *CROP_SHAPE)
    assert len(clip.time_s) <= MAX_CLIP_FRAME_COUNT
    assert np.count_nonzero(clip.masks.mean(0).max(1) > 60) == pytest.approx(BODY_HEIGHT_PX, rel=0.1)


def test_a_stored_clip_gives_the_same_features(camera):
    gait = camera.get_gaits(0, 0)[0]
    stored = codec.decode_value(*codec.encode_value(gait.clip), GaitClip)
    assert np.array_equal(encode_clip(stored).features, gait.features)


def test_either_direction_faces_right(camera):
    right, left = camera.get_gaits(0, 0), camera.get_gaits(0, 1)
    assert right[0].clip.speed_heights_s > 0 > left[0].clip.speed_heights_s
    assert compute_similarity(left, right) > 0.96 > compute_similarity(camera.get_gaits(1, 0), right)


@pytest.mark.parametrize(
    "scene", [{"exposure": 0.25}, {"shadow": 0.25}, {"noise": 6}, {"size": (640, 480)}, {"rate_hz": 10}]
)
def test_features_are_robust_to_lighting_and_camera_settings(camera, scene):
    assert compute_similarity(camera.get_gaits(0, 0, **scene), camera.get_gaits(0, 0)) > 0.95


def test_a_sudden_change_of_exposure_keeps_the_track(camera):
    images = get_images(camera.render_pass())
    half = len(images) // 2
    gaits = camera.run_stage(
        build_frames(images[:half] + [(0.6 * image).astype(np.uint8) for image in images[half:]])
    )
    assert {gait.clip.track for gait in gaits} == {1}
    assert compute_similarity(gaits, camera.get_gaits(0, 0)) > 0.97


def test_camera_shake_is_compensated(camera):
    def shift_frame(frame):
        transform = np.array([[1, 0, 1.5 * np.sin(4 * frame.time_s)], [0, 1, np.sin(7 * frame.time_s)]])
        image = cv2.warpAffine(frame.image, transform, (160, 120), borderMode=cv2.BORDER_REPLICATE)
        return replace(frame, image=image)

    assert (
        compute_similarity(camera.run_stage(map(shift_frame, camera.render_pass())), camera.get_gaits(0, 0))
        > 0.97
    )


def test_a_walker_in_view_from_the_first_frame(camera):
    frames = camera.render_pass()
    assert compute_similarity(camera.run_stage(frames[2 * len(frames) // 5 :]), camera.get_gaits(0, 0)) > 0.97


def test_dropped_frames_keep_the_track(camera):
    frames = camera.render_pass()
    half = len(frames) // 2
    gaits = camera.run_stage(frames[: half - 6] + frames[half + 6 :])
    assert {gait.clip.track for gait in gaits} == {1}
    assert compute_similarity(gaits, camera.get_gaits(0, 0)) > 0.97


def test_a_scene_change_starts_a_new_track(camera):
    first = get_images(camera.render_pass())
    second = [np.ascontiguousarray(255 - image[::-1]) for image in first[:4]] + get_images(
        camera.render_pass(1, room=3)
    )
    gaits = camera.run_stage(build_frames(first[: 3 * len(first) // 5] + second))
    last = [gait for gait in gaits if gait.clip.track == gaits[-1].clip.track]
    assert 0 < len(last) < len(gaits)
    assert compute_similarity(last, camera.get_gaits(1, 0)) > 0.97


def test_a_timestamp_reset_starts_a_new_track(camera):
    gaits = camera.run_stage(camera.render_pass() * 2)
    tracks, half = [gait.clip.track for gait in gaits], len(gaits) // 2
    assert tracks == [tracks[0]] * half + [tracks[-1]] * half
    assert tracks[0] != tracks[-1]


def test_a_person_who_enters_at_the_exit_of_another_gets_a_new_track(camera):
    def select_occupied_images(frames):
        return [frame.image for frame in frames if cv2.absdiff(frame.image, frames[0].image).max() > 50]

    exiting, entering = camera.render_pass(0, 0), camera.render_pass(1, 1)
    gaits = camera.run_stage(
        build_frames(
            [exiting[0].image] * 5 + select_occupied_images(exiting) + select_occupied_images(entering)
        )
    )
    rightwards = {(gait.clip.track, gait.clip.speed_heights_s > 0) for gait in gaits}
    assert sorted(rightwards) == [(1, True), (gaits[-1].clip.track, False)]
    assert gaits[-1].clip.track > 1


def test_an_empty_scene_has_no_detections():
    stage, scene, rng = GaitStage(), Scene(size=(160, 120), exposure=0.3, noise=5), np.random.default_rng(0)
    for frame in build_frames(scene.render_background(index / 20, rng) for index in range(100)):
        result, gaits = stage.push(frame)
        assert (result.people, result.box, gaits) == (0, None, [])
    assert stage.flush() == []


def test_half_a_cycle_is_reported(camera):
    frames = camera.render_pass()
    (gait,) = camera.run_stage(frames[len(frames) // 2 :][:14])
    assert (gait.clip.problem, gait.features) == ("half a cycle", None)


def test_a_close_follower_is_reported_and_not_enrolled(camera):
    images = get_images(camera.render_pass())
    gaits = camera.run_stage(build_frames(map(np.minimum, images, images[10:], strict=False)))
    assert set(get_problems(gait.reject_if_concurrent() for gait in gaits)) == {"two people in view"}


def test_someone_who_only_stands_is_reported_once(camera):
    rng, frames = np.random.default_rng(0), camera.render_pass()
    images = get_images(frames[len(frames) // 2 :][:4])
    images += [cv2.add(images[-1], rng.integers(3, size=(120, 160), dtype=np.uint8)) for _ in range(100)]
    assert get_problems(camera.run_stage(build_frames(images))) == ["standing still"]


def test_someone_who_stops_is_no_longer_counted_and_can_walk_on(camera):
    images, stage = get_images(camera.render_pass()), GaitStage()
    stop = len(images) // 4
    results = [
        stage.push(frame) for frame in build_frames(images[:stop] + [images[stop]] * 140 + images[stop:])
    ]
    assert results[stop + 139][0].people == 0
    assert compute_similarity([gait for _, gaits in results for gait in gaits], camera.get_gaits(0, 0)) > 0.95


def test_a_low_frame_rate_is_reported(camera):
    assert get_problems(camera.get_gaits(0, 0, rate_hz=4)) == ["too few frames a second"]


def test_the_bounding_box_is_in_frame_pixels(camera):
    frames, stage = camera.render_pass(size=(320, 240), noise=0), GaitStage()
    frames = frames[: len(frames) // 2]
    results = [stage.push(frame, boundary=True)[0] for frame in frames]
    left, top, width, height = cv2.boundingRect(
        (cv2.absdiff(frames[-1].image, frames[0].image) > 30).view("u1")
    )
    box = results[-1].box
    assert results[-1].people == 1
    assert (box[0] + box[2] / 2, box[1], box[3]) == pytest.approx((left + width / 2, top, height), abs=9)
    (boundary, *_) = [result.boundary for result in results[-4:] if result.boundary is not None]
    assert boundary.shape == CROP_SHAPE
    assert np.median(boundary) < 30 < 200 < boundary.max()


def test_an_extreme_aspect_ratio_is_rejected():
    with pytest.raises(InputError, match="too narrow"):
        GaitStage().push(VideoFrame(time_s=0, image=np.zeros((2, 4000), np.uint8)))


@given(
    shape=st.sampled_from([(1, 1), (9, 7), (120, 160), (241, 33), (40, 300)]),
    frame_specs=st.lists(st.tuples(st.floats(-0.1, 0.6), st.integers(0, 2**16)), max_size=25),
)
def test_arbitrary_images_and_timestamps_give_finite_features(shape, frame_specs):
    stage, time_s, gaits = GaitStage(), 0.0, []
    for interval_s, seed in frame_specs:
        time_s += interval_s
        image = np.full(shape, 200, np.uint8)
        left = shape[1] // 2 - seed % 16
        patch = image[seed % 7 :, left : left + seed % 29]
        patch[:] = np.random.default_rng(seed).integers(256, size=patch.shape)
        gaits += stage.push(VideoFrame(time_s=time_s, image=image), boundary=True)[1]
    for gait in gaits + stage.flush():
        assert gait.clip.problem or np.isfinite(gait.features).all()


def test_real_passes_in_every_scene_give_cycles(camera, real_data):
    for path in sorted((real_data / "kth").glob("*/d?_1.mp4"))[::4]:
        video = read(path)
        gaits = camera.run_stage(build_frames(video.images, 25))
        assert gaits and not any(get_problems(gaits)), path
        assert 0.85 < gaits[-1].clip.period_s < 1.6, path
