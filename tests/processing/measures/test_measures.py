import zipfile
from copy import replace
from pathlib import Path

import numpy as np
import pytest

from footfall.drivers import read
from footfall.hardware_sim.people import person
from footfall.hardware_sim.walks import walk
from footfall.processing.measures import MEASURES, measure
from footfall.processing.measures.catalogue import MEASURE_GROUPS, REGION_MEASURES
from footfall.processing.steps.segmenter import find_steps
from footfall.processing.steps.step_builder import build_step

SHAPE_MEASURES = {"foot_length_mm", "foot_width_mm", "contact_area_cm2", "arch_index"}


def simulate_steps(seed=3, subject=None, **plate):
    simulated = walk(subject or person(seed), np.random.default_rng(seed), **plate)
    steps = [step for step in find_steps(simulated.mat) if step.complete]
    return steps, [true_step for true_step in simulated.truth if true_step.complete]


def get_defined_names(values):
    return {name for name, value in values.items() if value is not None}


@pytest.fixture(scope="module")
def steps():
    return simulate_steps(shape=(353, 48))[0]


def get_expected_values(true_step):
    """Return each expected value with its tolerance. The simulator uses the heel's edge, not its centre."""
    return {
        "step_length_mm": (true_step.step_length_mm, 13),
        "stride_length_mm": (true_step.stride_length_mm, 10),
        "step_width_mm": (
            true_step.step_width_mm + 0.3 * true_step.foot_length_mm * np.sin(true_step.toe_out_rad),
            25,
        ),
        "foot_rotation_deg": (np.degrees(true_step.toe_out_rad), 6),
        "foot_length_mm": (true_step.foot_length_mm, 12),
        "foot_width_mm": (true_step.foot_width_mm, 12),
        "step_time_s": (true_step.step_time_s, 0.012),
        "stride_time_s": (true_step.stride_time_s, 0.012),
        "cadence_per_min": (120 / true_step.stride_time_s, 6),
        "speed_m_s": (true_step.speed_mm_s / 1000, 0.06),
        "stance_s": (true_step.stance_s, 0.03),
        "swing_s": (true_step.swing_s, 0.03),
        "single_support_s": (true_step.single_support_s, 0.03),
        "double_support_s": (true_step.double_support_s, 0.05),
        "first_peak_n": (true_step.force_peaks_n[0], 25),
        "second_peak_n": (true_step.force_peaks_n[1], 25),
        "first_peak_s": (true_step.force_peak_times_s[0], 0.03),
        "second_peak_s": (true_step.force_peak_times_s[1], 0.03),
        "impulse_n_s": (true_step.impulse_n_s, 16),
        "peak_kpa": (true_step.peak_kpa, 0.1),
    }


@pytest.mark.parametrize(
    "plate",
    [
        {"shape": (353, 48)},
        {"shape": (50, 300)},
        {"shape": (190, 190), "heading_rad": 2.4},
        {"shape": (160, 48), "treadmill_s": 4},
    ],
    ids=["long", "wide", "diagonal", "treadmill"],
)
def test_measures_match_the_simulators_ground_truth(plate):
    detected_steps, truth = simulate_steps(1, **plate)
    compared = set()
    for values, true_step in zip(measure(detected_steps).steps, truth, strict=True):
        for name, (value, tolerance) in get_expected_values(true_step).items():
            if values[name] is not None:
                assert values[name] == pytest.approx(value, abs=tolerance), name
                compared.add(name)
    assert compared == set(get_expected_values(truth[0]))


def test_a_synthetic_footprint_has_the_analytic_measures():
    """5 mm cells: a heel of 14 x 12, an arch of 14 x 4 at the right edge, a ball of 14 x 18 and a big toe."""
    kpa = np.zeros((60, 50, 18), np.float32)
    kpa[:30, 36:, 3:15], kpa[10:40, 22:36, 12:16], kpa[20:, 8:22], kpa[50:, :5, :5] = 100, 20, 80, 200
    step = replace(build_step(np.arange(60) / 100, kpa, (5, 5)), heading_rad=0.0, borders=(("midfoot", 0.6),))
    (values,) = measure([step]).steps
    expected = {
        "foot_length_mm": 247.5,
        "foot_width_mm": 87.5,
        "contact_area_cm2": (168 + 56 + 252 + 25) / 4,
        "pressure_time_kpa_s": 32,
        "pti_kpa_s": 100 * 0.3 + 80 * 0.2 + 200 * 0.1,
        "heel_force_n": 420,
        "heel_peak_kpa": 100,
        "midfoot_peak_kpa": 80,
        "forefoot_peak_kpa": 200,
        "forefoot_force_n": 216 * 2 + 125,
        "midfoot_contact_s": 0.5,
        "forefoot_contact_s": 0.4,
        "gait_line_mm": 5 * (42.5 - (14.5 * 252 * 80 + 2 * 25 * 200) / (252 * 80 + 25 * 200)),
    }
    assert {name: values[name] for name in expected} == pytest.approx(expected, rel=0.02)
    assert values["arch_index"] == pytest.approx(56 / (168 + 56 + 252), abs=0.04)


def test_one_step_has_no_stride(steps):
    (values,) = measure(steps[:1]).steps
    assert get_defined_names(values) == {"stance_s", "cpei_pct"}.union(
        *(MEASURE_GROUPS[name] for name in ("Roll-over", "Force and pressure", "Foot", "Zones", "Regions"))
    )


def test_two_steps_have_a_step_but_no_stride(steps):
    second = measure(steps[:2]).steps[1]
    assert {
        "step_length_mm",
        "step_width_mm",
        "step_time_s",
        "speed_m_s",
        "loading_response_s",
    } <= get_defined_names(second)
    assert not {"stride_length_mm", "swing_s", "double_support_s", "stance_pct"} & get_defined_names(second)
    assert measure(steps[:2]).butterfly_mm == []


def test_two_steps_across_the_plate_have_no_line_to_measure_width_from():
    detected_steps, truth = simulate_steps(shape=(190, 190), heading_rad=0.6, rate_hz=30)
    second = measure(detected_steps[:2]).steps[1]
    assert second["step_length_mm"] == pytest.approx(truth[1].step_length_mm, abs=15)
    assert second["step_width_mm"] is second["foot_rotation_deg"] is None


def test_a_long_walk_has_every_measure(steps):
    values = measure(steps).steps[2]
    assert get_defined_names(values) == set(MEASURES)
    assert values["stance_pct"] + values["swing_pct"] == pytest.approx(100)
    assert values["single_support_pct"] + values["double_support_pct"] == pytest.approx(values["stance_pct"])


def test_nothing_is_measured_across_a_truncated_step_a_missed_step_or_a_pause(steps):
    truncated = measure([steps[0], replace(steps[1], complete=False), steps[2]]).steps
    assert get_defined_names(truncated[1]) == set()
    assert truncated[2]["step_length_mm"] is None
    assert truncated[2]["stride_length_mm"] == measure(steps).steps[2]["stride_length_mm"]
    for later in (steps[3], replace(steps[1], time_s=steps[1].time_s + 10)):
        assert not get_defined_names(measure([steps[0], later]).steps[1]) & {
            *MEASURE_GROUPS["Distance"],
            *MEASURE_GROUPS["Time"],
        }


def test_walks_are_pooled_but_not_joined(steps):
    summary = measure(steps[:1], steps[1:2]).summary
    assert (summary["stance_s"].both.n, summary["step_time_s"].both.n) == (2, 0)


def test_standing_is_not_measured(steps):
    assert get_defined_names(measure([replace(steps[0], time_s=steps[0].time_s * 10)]).steps[0]) == set()


def test_an_insole_has_times_but_no_distances(steps):
    step = replace(steps[0], plate_mm=None)
    values = measure([step, replace(step, time_s=step.time_s + 1.2)]).steps[1]
    assert (values["stride_time_s"], values["cadence_per_min"]) == pytest.approx((1.2, 100))
    assert not get_defined_names(values) & {*MEASURE_GROUPS["Distance"], "speed_m_s"}


def test_raw_counts_have_no_force_or_pressure(steps):
    values = measure([replace(step, calibrated=False) for step in steps]).steps[2]
    assert set(MEASURES) - get_defined_names(values) == {
        n for n in MEASURES if n.endswith(("_n", "_n_s", "_kpa", "_kpa_s"))
    }


def test_a_peak_image_has_only_shape_and_pressure(steps):
    image = build_step(np.zeros(1), steps[0].peak_kpa[None], steps[0].pitch_mm, timed=False)
    assert get_defined_names(measure([image]).steps[0]) == SHAPE_MEASURES | {
        n for n in MEASURES if n.endswith(("peak_kpa", "area_cm2", "hallux_angle_deg"))
    }


def test_a_unimodal_force_curve_has_one_peak(steps):
    unimodal = replace(steps[0], force_n=np.sin(np.pi * np.linspace(0, 1, len(steps[0].time_s)) ** 0.8))
    (values,) = measure([unimodal]).steps
    assert (values["first_peak_n"], values["second_peak_n"]) == (pytest.approx(1, abs=0.01), None)


def test_the_summary_shows_a_limp():
    detected_steps, truth = simulate_steps(subject=replace(person(3), asymmetry=0.08), shape=(353, 48))
    measures = measure(detected_steps)
    left, right, both, symmetry_pct = measures.summary["step_length_mm"]
    lengths_mm = [values["step_length_mm"] for values in measures.steps[1:]]
    assert (both.n, both.mean, both.sd) == pytest.approx(
        (len(truth) - 1, np.mean(lengths_mm), np.std(lengths_mm, ddof=1))
    )
    assert symmetry_pct == pytest.approx(200 * (right.mean - left.mean) / (right.mean + left.mean))
    assert symmetry_pct == pytest.approx(16, abs=5)


def test_no_steps_give_empty_means():
    assert set(measure([]).summary["stance_s"][:3]) == {(0, None, None)}


def test_the_butterfly_closes_and_has_a_wing_on_each_side(steps):
    loops_mm = measure(steps).butterfly_mm
    assert len(loops_mm) == (len(steps) - 1) // 2
    for loop_mm in loops_mm:
        assert np.hypot(*(loop_mm[0] - loop_mm[-1])) < 60
        assert loop_mm[:, 1].min() < -30 < 30 < loop_mm[:, 1].max()
        assert (loop_mm[0, 1] > 0) == (steps[0].side == "right")


def test_the_manual_defines_each_measure_once():
    manual = (Path(__file__).parents[3] / "docs" / "measures.md").read_text("utf-8")
    defined = [line.split("|")[1] for line in manual.splitlines() if line.startswith("| `")]
    expected_names = [
        *(name for name in MEASURES if name not in MEASURE_GROUPS["Regions"]),
        *(f"REGION_{n}" for n in REGION_MEASURES),
    ]
    assert [sum(f"`{name}`" in names for names in defined) for name in expected_names] == [1] * len(
        expected_names
    )


def test_measures_match_the_treadmills_exported_columns(real_data):
    path = real_data / "exports" / "zebris_treadmill.txt.zip"
    with zipfile.ZipFile(path) as archive:
        table = archive.open(archive.namelist()[0]).read(200_000).decode("cp1252").partition("Calibr")[2]
    rows = [line.split("\t") for line in table.partition("Platform")[0].splitlines()]
    time_ms, position_m, left_n, right_n = np.array([row[:4] for row in rows if row[0].isdigit()], float).T
    detected_steps = find_steps(read(path))
    measures = measure(detected_steps)
    assert measures.summary["speed_m_s"].both.mean == pytest.approx(4 / 3.6, rel=0.01)
    assert measures.summary["stance_s"].both.n == 25
    for step, values in list(zip(detected_steps, measures.steps, strict=True))[3:-2]:
        ipsilateral_n, contralateral_n = (left_n, right_n) if step.side == "left" else (right_n, left_n)
        in_stance = (np.abs(time_ms / 1000 - (step.start_s + step.end_s) / 2) < 0.5) & (ipsilateral_n > 0)
        strikes_ms = time_ms[1:][
            (ipsilateral_n[1:] > 0) & (ipsilateral_n[:-1] == 0) & (time_ms[1:] <= time_ms[in_stance][0])
        ]
        travel_mm = 1000 * np.ptp(np.interp(strikes_ms[-2:], time_ms, position_m))
        assert values["stance_s"] == pytest.approx(in_stance.sum() / 100)
        assert values["double_support_s"] == pytest.approx((contralateral_n[in_stance] > 0).sum() / 100)
        assert values["stride_time_s"] == pytest.approx(np.ptp(strikes_ms[-2:]) / 1000)
        assert values["impulse_n_s"] == pytest.approx(ipsilateral_n[in_stance].sum() / 100, rel=0.003)
        assert values["second_peak_n"] == pytest.approx(ipsilateral_n[in_stance][35:].max(), rel=0.003)
        assert values["stride_length_mm"] == pytest.approx(travel_mm, abs=50)  # the walker drifts on the belt
