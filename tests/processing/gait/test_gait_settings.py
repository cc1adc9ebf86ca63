import pytest

from footfall.processing.gait.settings import (
    CycleSettings,
    GaitSettings,
    PersonDetectionSettings,
    PersonTrackingSettings,
)
from footfall.processing.gait.stage import GaitStage


@pytest.mark.parametrize(
    ("settings", "expected_problems"),
    [
        (GaitSettings(), {None}),
        (GaitSettings(detection=PersonDetectionSettings(min_height_px=500)), set()),
        (GaitSettings(tracking=PersonTrackingSettings(min_duration_s=100, half_stride=100)), set()),
        (GaitSettings(cycles=CycleSettings(min_frame_count=100)), {"too few frames a second"}),
    ],
    ids=["default", "detection", "tracking", "cycles"],
)
def test_the_stage_applies_each_group_of_settings(camera, settings, expected_problems):
    stage = GaitStage(settings)
    gaits = [gait for frame in camera.render_pass() for gait in stage.push(frame)[1]] + stage.flush()
    assert {gait.clip.problem for gait in gaits} == expected_problems
