import datetime
import json
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from footfall.drivers.errors import InputError
from footfall.drivers.readers import read
from footfall.hardware_sim.people import person
from footfall.hardware_sim.walks import walk
from footfall.processing.corrections import StepReference, VerdictCorrection
from footfall.processing.measures import measure
from footfall.processing.steps.step import StepVerdict
from footfall.ui.cli.main import footfall as cli
from footfall.ui.clinic.store import (
    Condition,
    PatientRecord,
    PatientStore,
    TrialKind,
    VisitRecord,
    filter_patients,
)
from footfall.ui.corrections import load_steps, write_corrections

VISIT_RECORD = VisitRecord(datetime.date(2027, 1, 4))


@pytest.fixture
def store(tmp_path):
    """A copy of the kept sample of format version 1, which has one simulated patient."""
    return PatientStore(shutil.copytree(Path(__file__).with_name("version-1"), tmp_path / "patients"))


def run_json(*arguments):
    result = CliRunner().invoke(cli, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_format_version_1_opens_whole(store):
    (patient,) = store.list_patients()
    assert patient.record == PatientRecord(
        "Zoë Example", datetime.date(1980, 5, 17), "A-1042", "Heel pain, left."
    )
    (visit,) = patient.list_visits()
    assert visit.record == VisitRecord(datetime.date(2027, 1, 4), Condition.BAREFOOT, "First visit.", 68.5)
    assert [trial.kind for trial in visit.list_trials()] == ["walk", "walk", "standing"]
    verdicts = [step.verdict for trial in visit.list_trials() for step in load_steps(trial.walk)]
    assert list(filter(None, verdicts)) == ["rejected", "accepted", "outlier", "accepted"]


def test_file_commands_honour_the_verdicts(store, caplog):
    (patient,) = store.list_patients()
    for directory in (patient.directory, patient.list_visits()[0].directory):
        steps = [step for step in run_json("steps", directory) if step["complete"]]
        assert {"rejected", "outlier"} < {step["mark"] for step in steps}
        summary = {row["measure"]: row for row in run_json("steps", directory, "--summary")}["peak_kpa"]
        expected_kpa = [step["peak_kpa"] for step in steps if not step["mark"]]
        assert summary["both_n"] == len(expected_kpa)
        assert summary["both_mean"] == pytest.approx(np.mean(expected_kpa), abs=0.1)
        (balance,) = run_json("balance", directory)
        assert balance["left_load_pct"] == pytest.approx(60, abs=2)
    assert not caplog.records


def test_compare_takes_a_patient_as_one_person(store, tmp_path):
    (patient,) = store.list_patients()
    other = store.add_patient(PatientRecord("Bo"))
    for seed in range(2):
        other.add_visit(VISIT_RECORD).add_trial(
            TrialKind.WALK, walk(person(4), np.random.default_rng(seed)).mat
        )
    *_, comparison = run_json("compare", patient.directory, other.directory, "-o", tmp_path / "out")
    assert "visits" in comparison["design"]


def test_accepting_overrides_an_automatic_mark(store):
    trial = store.list_patients()[0].list_visits()[0].list_trials()[-1]
    steps = load_steps(trial.walk)
    assert [stance.mark for stance in measure(steps).stances] == ["standing", "standing"]
    write_corrections(
        trial.path, [VerdictCorrection(StepReference.from_step(steps[0]), StepVerdict.ACCEPTED)]
    )
    assert [stance.mark for stance in measure(load_steps(trial.walk)).stances] == [None, "standing"]


@pytest.mark.parametrize("name", ["../../x", "/etc/passwd", "CON", "<b>Ann</b>", "a" * 200, "山田 太郎", "."])
def test_names_stay_text_in_private_files(tmp_path, name):
    store = PatientStore(tmp_path / "patients")
    patient = store.add_patient(PatientRecord(name))
    patient.add_visit(VISIT_RECORD)
    assert patient.directory.parent == store.root
    assert [patient.record.name for patient in store.list_patients()] == [name]
    paths = list(tmp_path.rglob("*"))
    assert len(paths) == 5
    for path in paths:
        assert path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO) == 0


@pytest.mark.parametrize(
    "record", [PatientRecord(" "), PatientRecord("a\nb"), PatientRecord("Ann", datetime.date(2999, 1, 1))]
)
def test_invalid_patient_is_refused(store, record):
    with pytest.raises(InputError):
        store.add_patient(record)
    assert len(list(store.root.iterdir())) == 1


@pytest.mark.parametrize("query", ["zoe", "EXAMPLE, Zoë", "1980-05", "a-1042"])
def test_search_ignores_case_accents_and_word_order(store, query):
    store.add_patient(PatientRecord("Bo Lind"))
    assert [patient.record.name for patient in filter_patients(store.list_patients(), query)] == [
        "Zoë Example"
    ]


def test_unreadable_record_hides_no_other_patient(store):
    (store.add_patient(PatientRecord("Bo")).directory / "patient.json").write_text("{")
    assert len(store.list_patients()) == 1
    (message,) = store.error_messages
    assert "restore it from a backup" in message


def test_newer_format_is_refused(store):
    (visit,) = store.list_patients()[0].list_visits()
    (visit.directory / "visit.json").write_text('{"format_version": 2, "new": 1}')
    with pytest.raises(InputError, match="Upgrade footfall"):
        load_steps(visit.directory / "walk-001.npz")


def test_deletion_leaves_no_file(store):
    (patient,) = store.list_patients()
    (visit,) = patient.list_visits()
    visit.delete_trial(visit.list_trials()[0])
    assert not list(visit.directory.glob("walk-001*"))
    assert len(visit.list_trials()) == 2
    store.delete_patient(patient)
    assert not list(store.root.iterdir())


RECORDING_SCRIPT = """
import sys
from pathlib import Path
from footfall.drivers.readers import read
from footfall.ui.clinic.store import TrialKind, find_visit
visit = find_visit(Path(sys.argv[1]))
frames = read(visit.list_trials()[0].path)
while True:
    print(visit.add_trial(TrialKind.WALK, frames).number, flush=True)
"""


def test_kill_while_writing_loses_no_saved_trial(store):
    (visit,) = store.list_patients()[0].list_visits()
    command = [sys.executable, "-P", "-c", RECORDING_SCRIPT, visit.directory]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        saved_numbers = {int(process.stdout.readline()) for _ in range(3)}
        process.kill()
    first, _, _, *trials = visit.list_trials()
    assert saved_numbers <= {trial.number for trial in trials}
    for trial in trials:
        assert np.array_equal(read(trial.path).pressure_kpa, read(first.path).pressure_kpa)
    visit.add_trial(TrialKind.WALK, read(first.path))
    assert not list(visit.directory.glob(".*"))
