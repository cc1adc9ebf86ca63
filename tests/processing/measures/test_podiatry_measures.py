from copy import replace

import cv2
import numpy as np
import pytest

from footfall.processing.measures import measure
from footfall.processing.measures.catalogue import MEASURE_GROUPS, REGIONS, get_region_measure_name
from footfall.processing.steps.step_builder import build_step
from footfall.ui.corrections import load_steps

PITCH_MM = 5


def draw_disc(lateral_mm, forward_mm, radius_mm):
    """Return a disc on a right foot's grid, with each cell weighted by its coverage."""
    image = np.zeros((300, 200), np.float32)
    cv2.circle(image, (round(50 + lateral_mm), round(280 - forward_mm)), radius_mm, 1, -1)
    return cv2.resize(image, None, fx=1 / PITCH_MM, fy=1 / PITCH_MM, interpolation=cv2.INTER_AREA)


def build_foot_step(hallux_deg=0, side="right", heel_frames=(0, 60)):
    """Return 1 s of a foot whose medial border is straight up to the first head, and then bends."""
    bend_rad = np.radians(hallux_deg)
    hallux_mm = 15 + 52 * np.sin(bend_rad), 180 + 52 * np.cos(bend_rad)
    contacts = [(draw_disc(28, 28, 28), heel_frames), (draw_disc(50, 95, 12), (30, 50))]
    contacts += [(draw_disc(15, 180, 15), (25, 90)), (draw_disc(44, 182, 14), (10, 90))]
    contacts += [(draw_disc(74, 170, 15), (10, 90)), (draw_disc(62, 235, 10), (50, 100))]
    contacts.append((draw_disc(*hallux_mm, 15), (50, 100)))
    kpa = np.zeros((100, 60, 40), np.float32)
    for image, frames in contacts:
        kpa[slice(*frames)] += 200 * image
    step = build_step(np.arange(100) / 100, kpa if side == "right" else kpa[..., ::-1], (PITCH_MM, PITCH_MM))
    return replace(step, side=side, heading_rad=0.0)


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("angle_deg", [-8, 0, 12, 25])
def test_the_hallux_angle_is_the_bend_of_the_medial_border(side, angle_deg):
    (values,) = measure([build_foot_step(angle_deg, side)]).steps
    assert values["hallux_angle_deg"] == pytest.approx(angle_deg, abs=3)


def test_a_partial_footprint_has_no_hallux_angle(make_walk):
    steps = measure(make_walk(left={"loaded_range": (0.55, 1)})).rows
    assert [row["hallux_angle_deg"] is None for row in steps] == [row["side"] == "left" for row in steps]


def test_hallux_valgus_patients_have_larger_angles(real_data):
    def measure_angle_deg(directory):
        steps = [load_steps(path) for path in sorted(directory.glob("*_0[12].nii.gz"))]
        return measure(*steps).summary["hallux_angle_deg"].both.mean

    controls, patients = (
        list(map(measure_angle_deg, sorted(real_data.glob(f"cadwalk/{group}*[02468]"))[:10]))
        for group in ("C", "HV")
    )
    assert np.median(patients) > np.median(controls) + 5


@pytest.mark.parametrize(
    ("heel_frames", "expected_pct"),
    [((0, 60), [10, 15, 35, 40]), ((0, 20), [10, 10, 0, 80]), ((40, 55), [0, 16.7, 33.3, 50])],
    ids=["heel strike", "early heel-off", "forefoot strike"],
)
def test_the_roll_over_phases_end_at_the_contact_events(heel_frames, expected_pct):
    (values,) = measure([build_foot_step(heel_frames=heel_frames)]).steps
    assert [values[name] for name in MEASURE_GROUPS["Roll-over"]] == pytest.approx(expected_pct, abs=0.1)


def test_regional_curves_sum_to_the_force_and_peak_at_the_measures(make_walk):
    measures = measure(make_walk(1), contact_threshold_kpa=0)
    rows = list(measures.curves())
    for row in rows:
        total_n = sum(row[get_region_measure_name(region, "force_n")] for region in REGIONS)
        assert total_n == pytest.approx(row["force_n"], abs=0.01)
    for name in ("hallux_peak_kpa", "heel_force_n", "metatarsal_2_force_n"):
        assert max(row[name] for row in rows) == pytest.approx(measures.steps[0][name], abs=0.01)


def test_the_force_threshold_sets_the_gait_events(make_walk):
    steps = make_walk()
    default, raised = (measure(steps, force_threshold_n=force_n).rows[2] for force_n in (0, 150))
    loaded_s = steps[2].time_s[steps[2].force_n >= 150]
    assert raised["force_threshold_n"] == 150
    assert raised["initial_contact_s"] == pytest.approx(loaded_s[0], abs=1e-4)
    assert raised["toe_off_s"] == pytest.approx(loaded_s[-1] + np.diff(loaded_s)[0], abs=1e-4)
    assert raised["stance_s"] < default["stance_s"] and raised["swing_s"] > default["swing_s"]
    assert sum(raised[name] for name in MEASURE_GROUPS["Roll-over"]) == pytest.approx(100)
    uncalibrated = measure([replace(step, calibrated=False) for step in steps], force_threshold_n=150).rows[2]
    assert uncalibrated["force_threshold_n"] is None and uncalibrated["stance_s"] >= default["stance_s"]
