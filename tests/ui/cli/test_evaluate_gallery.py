"""`footfall evaluate gallery`, and the cross-validation and intervals behind it."""

import json

import pytest
from click.testing import CliRunner

from footfall.daemon.gallery import Gallery
from footfall.drivers.errors import InputError
from footfall.processing.recognition.cascade import Cascade
from footfall.processing.recognition.evaluation.metrics import estimate_rate
from footfall.processing.recognition.evaluation.site import cross_validate_site
from footfall.ui.cli.evaluate.gallery import command


@pytest.fixture(scope="module")
def people(simulate_walks):
    return {f"P{seed}": simulate_walks(seed) for seed in range(6)}


@pytest.fixture(scope="module")
def gallery_path(people, tmp_path_factory):
    path = tmp_path_factory.mktemp("site") / "gallery"
    Gallery(path).enroll(people)
    return path


def run_command(gallery_path, *options):
    result = CliRunner().invoke(command, ["--gallery", str(gallery_path), *options], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_distinct_people_have_low_rates_with_intervals(gallery_path):
    summary, *_ = map(json.loads, run_command(gallery_path, "--json").splitlines())
    assert (summary["gallery_size"], summary["sampled_people"]) == (6, 6)
    assert (summary["fpir"]["search_count"], summary["fnir"]["search_count"]) == (30, 24)
    for rate in (summary["fpir"], summary["fnir"]):
        assert rate["lower"] <= rate["rate"] < 0.2 and rate["upper"] > max(rate["rate"], 0.1)


def test_sample_of_people_is_searched_in_the_whole_gallery(gallery_path):
    text = run_command(gallery_path, "--people", "3")
    assert "6 people are enrolled, and the walks of 3 were searched" in text
    assert "FPIR" in text and "95% interval" in text


def test_person_enrolled_twice_is_the_most_confusable_pair(people, simulate_walks):
    people = people | {"Twin": simulate_walks(0, day=1)}
    performance = cross_validate_site(Cascade.fit(people), people)
    assert set(performance.confusable_pairs[0][:2]) == {"P0", "Twin"}
    assert performance.fpir.error_count >= 8


def test_held_out_walk_is_not_enrolled(people, simulate_walks):
    unrelated = {"Mixed": [simulate_walks(seed, 1)[0] for seed in range(20, 24)]}
    assert cross_validate_site(Cascade.fit(people | unrelated), {"P0": [], **unrelated}).fnir.rate > 0.7


def test_fnir_is_unknown_with_one_walk_for_each_person(people):
    people = {name: walks[:1] for name, walks in people.items()}
    assert cross_validate_site(Cascade.fit(people), people).fnir is None


def test_absent_gallery_is_rejected_and_not_created(tmp_path):
    with pytest.raises(InputError, match="at least 3"):
        run_command(tmp_path / "gallery")
    assert not list(tmp_path.iterdir())


def test_interval_is_wilsons_and_widens_if_one_person_has_all_errors():
    independent = estimate_rate((str(index), index < 10) for index in range(100))
    clustered = estimate_rate((str(index // 10), index < 10) for index in range(100))
    assert independent[:3] == pytest.approx((0.1, 0.0552, 0.1744), abs=1e-4)
    assert clustered[:3] == pytest.approx((0.1, 0.0179, 0.4042), abs=1e-4)
