import datetime
import itertools
import json
import re
import shutil
import subprocess
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from footfall.drivers import read, walk_file
from footfall.drivers.errors import InputError
from footfall.drivers.readers import Hints
from footfall.hardware_sim.feet import footstep
from footfall.hardware_sim.people import person
from footfall.hardware_sim.walks import walk
from footfall.processing.corrections import ExcludeCorrection, StepReference
from footfall.ui.cli.evaluate.reliability import command as reliability_command
from footfall.ui.cli.report import command
from footfall.ui.clinic.store import Condition, PatientRecord, PatientStore, TrialKind, VisitRecord
from footfall.ui.corrections import load_steps, write_corrections
from footfall.ui.report.key_frames import GaitEvent, KeyFrame
from footfall.ui.services.batch import BatchRunner
from footfall.ui.services.gait_report import write_visit_report
from footfall.ui.services.reference_group import ReferenceReader
from footfall.ui.services.walk_selection import WalkSelection

NAME = "Åsa 山田 김민 สมชาย Жук"


def add_patient(root, visit_count):
    patient = PatientStore(root).add_patient(PatientRecord(NAME, datetime.date(1960, 2, 1), "R-17"))
    for index in range(visit_count):
        date = datetime.date(2026, index + 1, 3)
        visit = patient.add_visit(VisitRecord(date, Condition.INSOLES, f"<b>Note {index}", mass_kg=70))
        visit.add_trial(TrialKind.WALK, walk(person(3), np.random.default_rng(index), shape=(560, 48)).mat)
    return patient


@pytest.fixture(scope="module")
def patient(tmp_path_factory):
    return add_patient(tmp_path_factory.mktemp("patients"), 5)


def run_poppler(tool, *args):
    if not shutil.which(tool):
        pytest.skip("poppler-utils is not installed")
    return subprocess.run([tool, *args], capture_output=True, check=True, encoding="utf-8").stdout


def extract_pages(path):
    text = unicodedata.normalize("NFKC", run_poppler("pdftotext", "-raw", path, "-"))
    return [" ".join(page.split()) for page in text.split("\f")[:-1]]


def test_the_command_and_the_window_write_the_same_pdf(patient, tmp_path):
    visit = patient.list_visits()[0]
    with ThreadPoolExecutor() as pool:
        pool.submit(write_visit_report, tmp_path / "window.pdf", [visit]).result()
    result = CliRunner().invoke(command, [str(visit.directory), "-o", str(tmp_path / "command.PDF")])
    assert result.exit_code == 0, result.output
    pages = extract_pages(tmp_path / "window.pdf")
    assert pages == extract_pages(tmp_path / "command.PDF")
    for number, page in enumerate(pages, 1):
        assert NAME in page and f"Page {number} of {len(pages)}" in page
    assert all(text in pages[0] for text in ("1960-02-01", "R-17", "2026-01-03", "insoles", "<b>Note 0"))
    if any(Path("/usr/share/fonts").rglob("NotoSansThai-*")):
        assert "Thai" in run_poppler("pdffonts", tmp_path / "window.pdf")


def test_key_frames_are_embedded_with_their_captions(patient, tmp_path):
    frames = [KeyFrame("left", event, np.full((960, 1280), 90, np.uint8)) for event in GaitEvent]
    write_visit_report(tmp_path / "a.pdf", patient.list_visits()[:1], key_frames=frames)
    assert all(f"Left {event}" in " ".join(extract_pages(tmp_path / "a.pdf")) for event in GaitEvent)
    images = [line.split() for line in run_poppler("pdfimages", "-list", tmp_path / "a.pdf").splitlines()]
    assert sum(image[3:5] == ["640", "480"] for image in images) == 3


def test_unusable_visits_raise_input_error_and_write_nothing(patient, tmp_path):
    other_patient = add_patient(tmp_path / "patients", 1)
    (visit,) = other_patient.list_visits()
    output_path = tmp_path / "a.pdf"
    with pytest.raises(InputError, match="different patients"):
        write_visit_report(output_path, [*patient.list_visits(), visit])
    with pytest.raises(InputError, match="no trial"):
        write_visit_report(output_path, [other_patient.add_visit(visit.record)])
    visit.list_trials()[0].path.write_bytes(b"corrupt")
    with pytest.raises(InputError, match=r"walk-001\.npz"):
        write_visit_report(output_path, [visit])
    assert not output_path.exists()


def test_five_visits_give_a_trend_page(patient, tmp_path):
    for name in ("a.pdf", "a.html"):
        result = CliRunner().invoke(command, [str(patient.directory), "-o", str(tmp_path / name)])
        assert result.exit_code == 0, result.output
    html = (tmp_path / "a.html").read_text("utf-8")
    maps = html.partition("Peak pressure at each visit")[2].partition("</section>")[0]
    assert (maps.count("<image"), maps.count('class="ramp"')) == (10, 1)
    assert re.findall(r"<bdi>(.*?)</bdi>", maps) == [f"{month}: 2026-0{month}-03" for month in range(1, 6)]
    chart = html.partition('aria-label="Trend of Step length"')[2].partition("</svg>")[0]
    assert chart.count("<circle") == 10
    assert "Hallux angle" not in html  # the visits are in shoes
    (trend_page,) = (page for page in extract_pages(tmp_path / "a.pdf") if "Change over time" in page)
    assert "Heel pressure, kPa" in trend_page and NAME in trend_page


@pytest.fixture(scope="module")
def directories(tmp_path_factory):
    """Three visits of one person, the last with 50% less load on the heel, and five people on two days."""
    root = tmp_path_factory.mktemp("visits")

    def write_steps(directory, number, seed, heel_gain=1.0):
        (root / directory).mkdir(parents=True)
        for index in range(4):
            rng = np.random.default_rng([number, seed, index])
            mat = footstep(person(number), "right", rng)
            mat.pressure_kpa[:, -12:] *= heel_gain
            mat.pressure_kpa[[0, -1]] = 0  # so that the recording does not cut the step
            walk_file.write(root / directory / f"{index}.npz", mat)

    for seed, (name, heel_gain) in enumerate({"march": 1.0, "april": 1.0, "may": 0.5}.items()):
        write_steps(name, 3, seed, heel_gain)
    for number, day in itertools.product(range(10, 15), (1, 2)):
        write_steps(f"lab/p{number}/2026-01-0{day}", number, day)
    return root


def render_trends(directories, output_path, *options):
    paths = [directories / name for name in ("march", "april", "may")]
    args = ["--visits", *paths, "--measure", "heel_peak_kpa", "-o", output_path, *options]
    result = CliRunner().invoke(command, list(map(str, args)))
    assert result.exit_code == 0, result.output
    html = output_path.read_text("utf-8")
    table = html.partition("Change from visit 1")[2].partition("</table>")[0]
    return html, table.split('<td class="label">')[1:]


def test_only_a_change_beyond_the_mdc_is_emphasised(directories, tmp_path):
    html, (first, unchanged, relieved) = render_trends(directories, tmp_path / "a.html")
    assert " to " not in first and " to " in unchanged and " to " in relieved
    assert ["detectable" in row for row in (unchanged, relieved)] == [False, True]
    assert html.count('aria-label="Trend of') == html.count('<circle class="detectable"') == 1
    assert "<b>same-day</b> value" in html and "Between days it is larger" in html
    assert re.search(r"pressure under your right heel is [45]\d% lower", html)


def test_the_report_uses_the_reference_groups_mdc_and_range(directories, tmp_path):
    args = [str(directories / "lab"), "--measure", "heel_peak_kpa", "--json"]
    record = json.loads(CliRunner().invoke(reliability_command, args).stdout)
    assert (record["side"], record["interval"], record["people"]) == ("right", "between-day", 5)
    assert record["icc_low"] < record["icc"] < record["icc_high"]
    html, rows = render_trends(directories, tmp_path / "a.html", "--reference", directories / "lab")
    assert record["steps"] == 4
    assert float(re.findall(r'"count">(.*?)</td>', rows[2])[-1]) == pytest.approx(record["mdc"], abs=0.6)
    assert "<b>between-day</b> value" in html and "Between days it is larger" not in html
    assert '<rect class="normal"' in html and '<polygon class="normal"' in html


def test_reference_reader_rereads_only_changed_files(directories, tmp_path):
    reader = ReferenceReader(root := shutil.copytree(directories / "lab", tmp_path / "lab"))

    def load_stances(**thresholds):
        selection = WalkSelection(True, **thresholds)
        group = reader.load_group(None, hints=Hints(), selection=selection, batch=BatchRunner(jobs=1))
        return {stance for visits in group.people for visit in visits for stance in visit.stances}

    (root / "p10" / "2026-01-01" / "bad.npz").write_text("no")
    (shutil.copytree(root / "p11", root / "corrupt") / "2026-01-01" / "visit.json").write_text("{")
    stances = load_stances()
    assert load_stances() == stances
    path = root / "p10" / "2026-01-01" / "0.npz"
    write_corrections(path, [ExcludeCorrection(StepReference.from_step(load_steps(path)[0]))])
    remaining = load_stances()
    assert remaining < stances and len(stances - remaining) == 1
    assert not load_stances(contact_threshold_kpa=30) & stances


def test_standing_has_a_trend_with_tested_changes(tmp_path):
    stored_path = next((Path(__file__).parents[1] / "clinic" / "version-1").rglob("standing-*.npz"))
    mat = read(stored_path)
    patient = PatientStore(tmp_path / "patients").add_patient(PatientRecord("Ann"))
    for month, gains in enumerate([(0.99, 1, 1.01), (0.98, 1.005, 1.02), (1.9, 2, 2.1), (0.97,)], 1):
        visit = patient.add_visit(VisitRecord(datetime.date(2026, month, 1)))
        for gain in gains:
            pressure_kpa = mat.pressure_kpa.copy()
            pressure_kpa[..., pressure_kpa.shape[2] // 2 :] *= gain
            visit.add_trial(TrialKind.STANDING, replace(mat, pressure_kpa=pressure_kpa))
    write_visit_report(tmp_path / "a.html", patient.list_visits())
    table = (tmp_path / "a.html").read_text("utf-8").partition("Standing over time")[2]
    first, unchanged, shifted, single = table.partition("</tbody>")[0].split('<td class="label">')[1:]
    assert float(re.findall(r"<td>(.*?)</td>", first)[0]) == pytest.approx(60, abs=1)
    assert " to " in unchanged and "detectable" not in unchanged and "untested" in single
    assert float(re.findall(r'"detectable">(.*?)<', shifted)[0]) == pytest.approx(100 * 60 / 140 - 60, abs=1)


def test_a_small_reference_group_and_an_unknown_measure_are_refused(footfall, directories):
    assert "5 people or more" in footfall.run_failing("evaluate", "reliability", directories / "lab" / "p10")
    assert "heel_peak_kpa" in CliRunner().invoke(command, [str(directories), "--measure", "heel_peak"]).stderr


def test_the_first_page_has_no_jargon(patient, tmp_path):
    write_visit_report(tmp_path / "a.pdf", patient.list_visits()[:2])
    first_page, second_page, *_ = extract_pages(tmp_path / "a.pdf")
    assert all(text in first_page for text in ("km/h", "presses hardest under", "What has changed"))
    assert not re.search(r"(?i)\b(kpa|stance|cadence|metatarsal|hallux|cfpi|mdc|sd|mean)\b", first_page)
    assert second_page.startswith("Details for the clinician")
