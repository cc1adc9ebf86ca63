import numpy as np
import pytest

from footfall.drivers.errors import InputError
from footfall.hardware_sim.datasets.demo_population import DemoPopulation
from footfall.hardware_sim.people import person
from footfall.hardware_sim.scenarios import SCENARIOS
from footfall.hardware_sim.scene import Scene
from footfall.hardware_sim.traffic import play

COARSE = {"shape": (120, 64), "pitch_mm": 17.0, "rate_hz": 50}


def play_scenario(name, **settings):
    people = [
        person(seed + 1) for seed in range(SCENARIOS[name].person_count + SCENARIOS[name].allows_more_people)
    ]
    return play(name, people, np.random.default_rng(0), **COARSE | settings), people


def compute_force_n(traffic):
    return traffic.mat.pressure_kpa.sum((1, 2)) * np.prod(traffic.mat.pitch_mm) / 1000


@pytest.mark.parametrize("name", SCENARIOS)
def test_mat_load_matches_ground_truth_intervals(name):
    traffic, people = play_scenario(name)
    time_s, loaded = traffic.mat.time_s, compute_force_n(traffic) > 0
    assert [walk.person for walk in traffic.walks] == people
    spans = [(time_s >= truth.start_s) & (time_s <= truth.end_s) for truth in traffic.walks + traffic.things]
    assert not loaded[~np.any(spans, 0)].any()
    assert all(loaded[span].mean() > 0.5 for span in spans)
    assert bool(traffic.things) == (name in ("cane", "suitcase", "box"))


def test_queue_is_sequential_and_close_behind_overlaps():
    first, second = play_scenario("queue")[0].walks
    assert 0 <= second.start_s - first.end_s <= 1.1
    first, second, _ = play_scenario("close behind")[0].walks
    assert first.start_s < second.start_s < first.end_s


@pytest.mark.parametrize(("shape", "heading_deg"), [((120, 64), 0), ((64, 120), 90)])
def test_turning_walker_exits_at_entry_end(shape, heading_deg):
    traffic, _ = play_scenario("turning", shape=shape)
    (walk,) = traffic.walks
    assert (walk.heading_deg, walk.exit_heading_deg) == (heading_deg, heading_deg + 180)
    frames = np.rot90(traffic.mat.pressure_kpa, heading_deg // 90, (1, 2))
    rows = [frame.sum(1).argmax() for frame in frames if frame.any()]
    assert min(rows[0], rows[-1]) > 85 > 65 > min(rows)


def test_standing_force_equals_body_weight():
    traffic, (walker,) = play_scenario("standing")
    elapsed_s = traffic.mat.time_s - traffic.walks[0].start_s
    assert compute_force_n(traffic)[(elapsed_s > 1.5) & (elapsed_s < 5)] == pytest.approx(
        walker.weight_n, rel=0.1
    )


def test_video_starts_and_ends_empty_and_shows_both_walkers():
    scene = Scene(size=(160, 120), noise=0)
    images = [frame.image for frame in play_scenario("oncoming")[0].video(scene, rate_hz=5)]
    columns = [(image != images[0]).any(0) for image in images]
    assert not columns[-1].any()
    assert any(changed[:50].any() and changed[110:].any() and not changed[75:85].any() for changed in columns)


@pytest.mark.parametrize(
    ("name", "message"), [("parade", "Choose from queue"), ("abreast", "by 2, not by 1")]
)
def test_invalid_scenario_or_person_count_is_rejected(name, message):
    with pytest.raises(InputError, match=message):
        play(name, [person(0)], np.random.default_rng(0))


@pytest.mark.parametrize(("walk_count", "follower_count"), [(1, 0), (2, 0), (3, 1), (4, 1), (17, 4)])
def test_demo_stops_at_walk_count_and_only_non_enrolled_people_tailgate(walk_count, follower_count):
    scenarios = list(DemoPopulation().generate_scenarios(walk_count))
    enrolled = {walker.name for walker in DemoPopulation().enrolled_people}
    assert sum(len(people) for _, people, _ in scenarios) == walk_count
    followers = [(name, walker.name in enrolled) for name, people, _ in scenarios for walker in people[1:]]
    assert followers == ([("tailgater", False), ("queue", True)] * 2)[:follower_count]
