import base64
import re
from copy import replace
from html.parser import HTMLParser

import cv2
import numpy as np
import pytest

from footfall.drivers.errors import InputError
from footfall.hardware_sim.feet import footstep
from footfall.hardware_sim.people import person
from footfall.hardware_sim.walks import walk
from footfall.processing.measures import MEASURES, measure
from footfall.processing.steps.segmenter import find_steps
from footfall.processing.steps.step_builder import build_step
from footfall.ui.report import write_report


class ParsedPage(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.html, self.tags, self.texts = path.read_text("utf-8"), [], []
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text.strip())

    def count_tags(self, **expected):
        return sum(expected.items() <= attributes.items() for _, attributes in self.tags)

    def decode_images(self, label):
        """Return the BGRA images of the first figure whose label starts with `label`."""
        figure = self.html.partition(f'aria-label="{label}')[2].partition("</svg>")[0]
        encoded = re.findall(r"base64,([^\"]+)", figure)
        return [
            cv2.imdecode(np.frombuffer(base64.b64decode(png), np.uint8), -1).astype(int) for png in encoded
        ]


@pytest.fixture(scope="module")
def steps():
    return find_steps(walk(person(3), np.random.default_rng(0), shape=(300, 48)).mat)


@pytest.fixture
def render_report(tmp_path):
    def write_and_parse(*sessions, **options):
        write_report(tmp_path / "report.html", *sessions, **options)
        return ParsedPage(tmp_path / "report.html")

    return write_and_parse


def test_the_page_is_self_contained_with_every_figure_and_measure(render_report, steps, tmp_path):
    page = render_report({"walk": steps})
    assert len(page.decode_images("Footprints")) == len(steps)
    assert len(page.decode_images("Peak pressure")) == len(page.decode_images("Cumulative pressure")) == 2
    assert page.count_tags(**{"class": "band"}) == 2
    assert page.count_tags(**{"class": "line"}) == sum(s.complete for s in steps) + len(
        measure(steps).butterfly_mm
    )
    for name, row in measure(steps).summary.items():
        assert row.left.format_mean_sd(MEASURES[name]) in page.texts
    links = [
        value for _, attributes in page.tags for key, value in attributes.items() if key in ("href", "src")
    ]
    assert all(link.startswith("data:") for link in links)
    assert not re.search(r"<script|<link|url\(|\bnan\b|\bNone\b", re.sub(r"base64,[^\"]+", "", page.html))
    assert (tmp_path / "report.html").stat().st_mode & 0o077 == 0


def test_names_are_html_escaped(render_report, steps):
    name = '<script>alert("Åsa 李")</script>{{ 1 }}'
    page = render_report({name: steps}, title=name)
    assert name in page.texts
    assert "script" not in [tag for tag, _ in page.tags]


def test_the_difference_shows_heel_offloading_and_not_rotation(render_report):
    def simulate_step(heading_rad):
        mat = footstep(person(3), "right", np.random.default_rng(0), heading_rad=heading_rad, pitch_mm=5)
        return mat.time_s, mat.pressure_kpa, mat.pitch_mm

    time_s, relieved_kpa, pitch_mm = simulate_step(0)
    relieved_kpa[:, -14:] *= 0.6
    page = render_report(
        {"before": [build_step(*simulate_step(2))]}, {"after": [build_step(time_s, relieved_kpa, pitch_mm)]}
    )
    (change,) = page.decode_images("Difference")
    blueness = change[..., 0] - change[..., 2]
    front, back = np.array_split(blueness, 2)
    assert back.max() > 100
    assert np.quantile(np.abs(front), 0.99) < 60
    assert {"Before", "After", "Change", "untested"} <= set(page.texts)


def test_raw_counts_are_never_shown_as_pressure_or_force(render_report, steps):
    page = render_report({"walk": [replace(step, calibrated=False) for step in steps]})
    assert not [text for text in page.texts[10:] if "kPa" in text or text.endswith((", N", "N·s"))]
    assert "counts" in page.texts


def test_a_peak_image_has_no_curves(render_report, steps):
    image = build_step(np.zeros(1), steps[1].peak_kpa[None], steps[1].pitch_mm, timed=False)
    page = render_report({"image": [image]})
    assert len(page.decode_images("Peak pressure")) == 1
    assert not {"Force", "Stance"} & set(page.texts)


def test_truncated_steps_are_drawn_and_not_measured(render_report, steps):
    page = render_report({"cut": [replace(steps[0], complete=False, side=None)], "empty": []})
    assert {"1 ?, cut", ": no step"} <= set(page.texts)
    assert page.decode_images("Peak pressure") == []


def test_an_error_preserves_the_existing_report(render_report, steps, tmp_path):
    earlier = render_report({"walk": steps[:1]}).html
    with pytest.raises(InputError, match="No step was found in the walks of 'After'"):
        render_report({"walk": steps}, {"empty": []})
    with pytest.raises(InputError, match="raw counts"):
        render_report({"a": steps, "b": [replace(steps[0], calibrated=False)]})
    assert [file.read_text("utf-8") for file in tmp_path.iterdir()] == [earlier]


def test_the_header_fields_and_body_weight_are_shown(render_report, steps):
    note = "<b>Cane</b> in the left hand"
    page = render_report({"walk": steps}, name="Åsa Lind", date="1 March", note=note, mass_kg=50)
    assert {"Åsa Lind", "1 March", note, "Force, % of body weight", "Metatarsal 5"} <= set(page.texts)
    assert any(text.startswith("50 kg") for text in page.texts)
    assert any("8.47 × 8.47 mm cells, 100 Hz" in text for text in page.texts)
    summary = measure(steps).summary
    percentage = f"{summary['max_force_n'].left.mean / (50 * 9.81) * 100:.0f}"
    assert page.texts[page.texts.index("% of weight") + 1 :][1].startswith(percentage)
    assert summary["hallux_pti_kpa_s"].right.format_mean_sd(MEASURES["hallux_pti_kpa_s"]) in page.texts


def test_fixed_scales_give_a_load_the_same_colour_on_every_page(render_report, steps):
    heavier = [replace(steps[1], peak_kpa=2 * steps[1].peak_kpa, time_s=steps[1].time_s + 60)]
    alone, beside = (
        render_report(walks, top_kpa=900) for walks in ({"a": steps[:1]}, {"a": steps[:1], "b": heavier})
    )
    assert np.array_equal(alone.decode_images("Footprints")[0], beside.decode_images("Footprints")[0])
    assert "900" in alone.texts
    with pytest.raises(InputError, match="above 0"):
        render_report({"a": steps}, top_kpa=float("nan"))


def test_a_difference_is_tested_and_a_different_plate_is_reported(render_report):
    def simulate_visit(seeds, heel_gain=1.0, **plate):
        walks = {}
        for seed in seeds:
            mat = footstep(person(3), "right", np.random.default_rng(seed), rate_hz=20, **plate)
            mat.pressure_kpa[:, -8:] *= heel_gain
            walks[str(seed)] = [build_step(mat.time_s, mat.pressure_kpa, mat.pitch_mm)]
        return walks

    relieved = render_report(simulate_visit(range(6)), simulate_visit(range(6, 12), heel_gain=0.5))
    assert relieved.count_tags(**{"class": "significant"}) == 2
    assert any(text in ("medial heel", "lateral heel") for text in relieved.texts)
    assert "The plates differ" not in relieved.html
    undersampled = render_report(simulate_visit([0]), simulate_visit([1], pitch_mm=5))
    assert "too few steps" in undersampled.html
    assert "The plates differ" in undersampled.html


def test_both_feet_are_drawn_and_a_copy_counts_once(render_report):
    def simulate_step(side, seed):
        mat = footstep(person(3), side, np.random.default_rng(seed), rate_hz=30)
        return [build_step(mat.time_s, mat.pressure_kpa, mat.pitch_mm)]

    walks = {f"{side}{seed}": simulate_step(side, seed) for side in ("left", "right") for seed in range(8)}
    page = render_report(walks | {"copy": walks["left0"]})
    assert page.texts.count("1 L") == page.texts.count("1 R") == 4
    assert "Left, n = 8" in page.texts
    assert "duplicate (1)" in page.html


def test_a_long_walk_is_drawn_at_a_legible_scale(render_report, steps):
    treadmill_steps = [
        replace(
            step,
            plate_mm=None,
            time_s=step.time_s + 9 * lap,
            cop_mm=np.add(step.cop_mm, (0, 2600 * lap)),
            origin_mm=(step.origin_mm[0], step.origin_mm[1] + 2600 * lap),
        )
        for lap in range(3)
        for step in steps
    ]
    page = render_report({"walk": treadmill_steps})
    (figure,) = (tag for _, tag in page.tags if tag.get("aria-label") == "Footprints on the plate")
    assert float(figure["viewbox"].split()[2]) < 2500


def test_every_printed_page_has_the_name_and_its_number(render_report, steps):
    page = render_report({"walk": steps}, title="T", name='A"</style>')
    assert r'@bottom-left { content: "T\20 \b7 \20 A\22 \3c \2f style\3e "' in page.html
    assert "counter(page)" in page.html


def test_the_stated_mass_is_checked_against_the_forces(render_report, steps):
    mass_kg = person(3).mass_kg
    page = render_report({"walk": steps}, mass_kg=mass_kg)
    assert int(re.search(r"imply a mass of (\d+) kg", page.html)[1]) == pytest.approx(mass_kg, rel=0.1)
    assert not page.count_tags(**{"class": "warning"})
    assert "calibration is wrong" in render_report({"walk": steps}, mass_kg=1.4 * mass_kg).html


def test_two_sessions_are_measured_at_the_higher_floor(render_report, steps):
    after = [
        build_step(
            step.time_s,
            step.pressure_kpa * (step.pressure_kpa >= 40),
            step.pitch_mm,
            origin_mm=step.origin_mm,
        )
        for step in steps
        if step.complete
    ]
    page = render_report({"walk": steps}, {"walk": after})
    assert "From 40 kPa" in page.html
    areas_cm2 = re.search(r"Contact area<small>.*?<td class=.change.>([-+.\d]+)", page.html, re.DOTALL)
    assert float(areas_cm2[1]) == 0
