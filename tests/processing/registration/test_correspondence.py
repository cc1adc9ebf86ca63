from copy import replace

import numpy as np
import pytest

from footfall.drivers.errors import InputError
from footfall.hardware_sim.feet import footstep, peak_image
from footfall.hardware_sim.models.footwear import sample_footwear
from footfall.hardware_sim.people import person
from footfall.processing import register
from footfall.processing.steps.step_builder import build_step

LANDMARKS = np.array([30 + 46j, 30 + 28j])


def compute_error_mm(pairs, method):
    """Return the median landmark error, for pairs whose true transform is the identity."""
    transforms = (register(*pair, method=method).transform for pair in pairs)
    return np.median([np.abs(transform(LANDMARKS) - LANDMARKS).max() * 8.469 for transform in transforms])


def test_shifted_pressure_peak_does_not_bias_anatomical_registration(make_foot_image):
    pairs = []
    for seed in range(20):
        before = make_foot_image(seed)
        after = before.copy()
        before[27:30, 28:30] += 600
        after[27:30, 31:33] += 600
        pairs.append((before, after))
    assert compute_error_mm(pairs, "anatomy") < 1.5
    assert compute_error_mm(pairs, "refined") > 10


@pytest.mark.parametrize("rows", [slice(0, 25), slice(43, None)], ids=["toes", "heel"])
def test_networks_register_a_truncated_print(make_foot_image, rows):
    pairs = [(make_foot_image(seed), make_foot_image(seed)) for seed in range(20)]
    for _, source in pairs:
        source[rows] = 0
    assert compute_error_mm(pairs, "anatomy") < min(6, compute_error_mm(pairs, "no-cnn") / 1.5)


def test_networks_lower_the_error_on_a_shod_print(make_foot_image, rng):
    shod = (
        replace(person(seed, height_mm=1715), footwear=sample_footwear("trainers", rng)) for seed in range(20)
    )
    pairs = [
        (make_foot_image(walker.seed), peak_image(walker, "right", rng, shape=(71, 61), offset_mm=(0, 0)))
        for walker in shod
    ]
    assert compute_error_mm(pairs, "anatomy") < 0.7 * compute_error_mm(pairs, "no-cnn")


@pytest.mark.parametrize("side", ["left", "right"])
def test_steps_of_any_pitch_and_either_side_are_registered(rng, side):
    frames = [
        footstep(person(1), "left", rng, pitch_mm=(7.62, 5.08)),
        footstep(person(1), side, rng, pitch_mm=(4, 10), heading_rad=2),
    ]
    template, source = (
        build_step(recording.time_s, recording.pressure_kpa, recording.pitch_mm) for recording in frames
    )
    result = register(template, source)
    assert (result.problem, result.mirrored) == (None, side == "right")
    assert result.scale == pytest.approx(1, abs=0.05)
    for aligned in (result.apply(source.peak_kpa), result.warp().apply(source.peak_kpa)):
        assert np.corrcoef(aligned.ravel(), template.peak_kpa.ravel())[0, 1] > 0.75
    if side == "left":
        np.testing.assert_allclose(register(*frames).matrix, result.matrix, atol=1e-3)
    with pytest.raises(InputError, match="Check the pitches"):
        register(template.peak_kpa, source, 0.01)
