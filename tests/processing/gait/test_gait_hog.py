from copy import replace

import numpy as np
import pytest

from footfall.processing.gait.cycle import fit_step_rhythm
from footfall.processing.gait.features.boundary import compute_boundary_probability, compute_oriented_contrast
from footfall.processing.gait.hog import (
    BIN_COUNT,
    KEY_FRAME_COUNT,
    compute_hog,
    pb_hog,
    plain_hog,
    select_key_frames,
)

ROWS, COLUMNS = np.mgrid[:32, :32]


@pytest.mark.parametrize(
    ("side", "orientation"), [(COLUMNS > 15, 0), (ROWS > 15, 4), (ROWS + COLUMNS > 31, 2)]
)
def test_a_boundary_is_detected_at_its_position_and_orientation(side, orientation):
    image = (60 + 120 * side).astype(np.uint8)
    contrast = compute_oriented_contrast(image)[:, 16, 16]
    assert contrast[orientation] == pytest.approx(contrast.max()) == pytest.approx(1, abs=0.01)
    assert contrast[(orientation + 4) % 8] < 0.05
    boundary = compute_boundary_probability(image)
    assert boundary[16, 16] > 0.95
    assert boundary[4, 4] < 0.05


def test_pb_compares_histograms_where_a_gradient_compares_means():
    """A checkerboard beside uniform grey of the same mean has a boundary between them, and none inside."""
    image = np.where(COLUMNS > 15, 40 + 160 * ((ROWS + COLUMNS) % 2), 120).astype(np.uint8)
    boundary = compute_boundary_probability(image)
    assert boundary[16, 15] > 0.95
    assert boundary[16, 25] < 0.1


def test_hog_is_invariant_to_contrast_and_polarity():
    angle = 2 * np.pi / BIN_COUNT
    stripes = np.sin((COLUMNS * np.cos(angle) + ROWS * np.sin(angle)) / 2).astype(np.float32)
    strong, weak = compute_hog(np.stack([stripes, -0.4 * stripes]))
    assert strong.reshape(-1, BIN_COUNT, 4).sum((0, 2)).argmax() == 2
    assert weak == pytest.approx(strong, abs=0.02)


@pytest.mark.parametrize("period_s", [0.8, 1.1, 1.6])
def test_the_period_is_found_from_one_cycle_of_noisy_phases(period_s):
    time_s = np.arange(0, period_s, 1 / 8)
    noise_rad = np.random.default_rng(0).normal(0, 0.2, len(time_s))
    rhythm = fit_step_rhythm(time_s, np.exp(1j * (4 * np.pi * time_s / period_s + noise_rad)))
    assert rhythm.period_s == pytest.approx(period_s, rel=0.04)
    assert rhythm.amplitude > 0.9


def test_a_constant_phase_has_no_rhythm():
    assert fit_step_rhythm(np.arange(16) / 8, np.full(16, 0.5 + 0j)).amplitude < 0.01


def test_key_frames_start_at_a_double_support(camera):
    for gait in camera.get_gaits(0, 0):
        legs = select_key_frames(replace(gait.clip, crops=gait.clip.masks))[:, 56:64].any(1)
        width = [np.ptp(np.flatnonzero(pose)) for pose in legs]
        assert min(width[0], width[KEY_FRAME_COUNT // 2]) > max(
            width[KEY_FRAME_COUNT // 4], width[-KEY_FRAME_COUNT // 4]
        )


@pytest.mark.parametrize("descriptor", [pb_hog, plain_hog])
def test_hog_descriptors_have_a_fixed_length_and_discriminate_subjects(camera, descriptor):
    enrolled, probes = (
        np.array([descriptor(camera.get_gaits(seed, pass_index)[0].clip) for seed in range(3)])
        for pass_index in (0, 2)
    )
    assert np.linalg.norm(probes[:, None] - enrolled, axis=2).argmin(1).tolist() == [0, 1, 2]


def test_a_clip_without_a_cycle_has_no_descriptor(camera):
    with pytest.raises(ValueError, match="half a cycle"):
        pb_hog(replace(camera.get_gaits(0, 0)[0].clip, period_s=0.0, problem="half a cycle"))
