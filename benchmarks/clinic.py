"""The clinic window with 2,000 patients, and how often its outlier test sets a normal step aside."""

import argparse
import datetime
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from common import CADWALK, measure_call, print_row

from footfall.drivers.camera import CameraSettings
from footfall.drivers.mat.settings import MatSettings
from footfall.drivers.readers import read
from footfall.hardware_sim.devices.timeline import fit_to_grid
from footfall.hardware_sim.people import person
from footfall.hardware_sim.walks import walk
from footfall.processing.measures.outliers import find_outliers
from footfall.processing.measures.summary import measure_source
from footfall.ui.clinic.store import PatientRecord, PatientStore, TrialKind, VisitRecord
from footfall.ui.clinic.window import ClinicWindow
from footfall.ui.corrections import load_steps
from footfall.ui.monitor.event_loop import create_application

IMPORT_COUNT = 160
PASS_COUNT = 8
"""Each has two whole steps, so the visit has eight of each foot."""


def populate_store(store, patient_count):
    for number in range(patient_count):
        birth_date = datetime.date(1940, 1, 1) + datetime.timedelta(number % 25_000)
        patient = store.add_patient(PatientRecord(f"Zoë Patient{number:05}", birth_date, f"A-{number}"))
    visit = patient.add_visit(VisitRecord(datetime.date(2027, 1, 4)))
    for seed in range(PASS_COUNT):
        visit.add_trial(TrialKind.WALK, walk(person(3), np.random.default_rng(seed)).mat)
    standing = read(next(Path(__file__).parents[1].glob("tests/ui/clinic/version-1/*/*/standing-*.npz")))
    frame_indices = np.arange(2000) // 4 % len(standing)
    pressure_kpa = fit_to_grid(standing, (176, 64)).pressure_kpa[frame_indices]
    mat = type(standing)(time_s=np.arange(2000) / 100, pressure_kpa=pressure_kpa, pitch_mm=standing.pitch_mm)
    visit.add_trial(TrialKind.STANDING, mat)
    return patient.record.name


def measure_window(patient_count):
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    app = create_application()
    with tempfile.TemporaryDirectory() as directory:
        store = PatientStore(Path(directory))
        name = populate_store(store, patient_count)
        settings = MatSettings(), CameraSettings()
        cpu_s, (seconds, window) = measure_call(
            measure_call, ClinicWindow, store, *settings, clock=time.process_time
        )
        print_row(f"creating the window with {patient_count:,} patients, s", seconds, f"{cpu_s:.2f} s of CPU")
        window.show()

        patients, visit = window.patients_page, window.visit_page

        def run_action(action, is_complete):
            action()
            while not is_complete():
                time.sleep(0.002)
                app.processEvents()
            window.grab()

        def is_idle():
            return not len(window.jobs)

        window.grab()
        actions = {
            "finding a patient": (lambda: patients.search_field.setText(name), is_idle),
            f"opening a visit of {PASS_COUNT} passes": (patients.open_button.click, lambda: visit.session),
            "then loading its 20 s of standing": (lambda: None, is_idle),
            "turning a step round": (visit.editor.buttons["Turn round"].click, is_idle),
            "returning to the list": (visit.back_button.click, is_idle),
        }
        if paths := sorted(CADWALK.glob("*/*.nii.gz"))[:IMPORT_COUNT]:
            actions |= {
                "opening the visit again": (patients.open_button.click, is_idle),
                f"importing {len(paths)} real steps": (lambda: visit.sources.import_paths(paths), is_idle),
            }
        for label, action in actions.items():
            cpu_s, (seconds, _) = measure_call(measure_call, run_action, *action, clock=time.process_time)
            print_row(f"{label}, s", seconds, f"{cpu_s:.2f} s of CPU")
        window.close()


def measure_outlier_rate(people_stride):
    """Use the first eight steps of each foot of CAD WALK, as a visit would have."""
    step_count = outlier_count = 0
    for directory in sorted(filter(Path.is_dir, CADWALK.iterdir()))[::people_stride]:
        paths = sorted(directory.glob("*_trial_0[1-8].nii.gz"))
        stances = [
            stance for path in paths for stance in measure_source(load_steps(path), None, brief=True).stances
        ]
        steady = [stance for stance in stances if stance.is_steady]
        step_count += len(steady)
        outlier_count += len(find_outliers(steady))
    print_row(
        "real steps set aside as outliers, %",
        100 * outlier_count / step_count,
        f"{outlier_count} of {step_count}",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=2000)
    parser.add_argument("--people-stride", type=int, default=1, help="use every Nth person of CAD WALK")
    arguments = parser.parse_args()
    measure_window(arguments.patients)
    if CADWALK.is_dir():
        measure_outlier_rate(arguments.people_stride)
