import datetime
from dataclasses import replace

import numpy as np
import pytest

from footfall.hardware_sim.people import person
from footfall.hardware_sim.walks import walk
from footfall.ui.clinic.store import PatientRecord, PatientStore, VisitRecord


@pytest.fixture(scope="session")
def passes():
    """Six passes of a simulated person, with two whole steps each, and 0.2 s of unloaded mat at each end."""
    mats = [
        walk(person(3), np.random.default_rng(seed), shape=(176, 48), rate_hz=50).mat for seed in range(6)
    ]
    loaded_indices = [np.flatnonzero(mat.pressure_kpa.any((1, 2))) for mat in mats]
    mats = [
        mat[indices[0] - 10 : indices[-1] + 11] for mat, indices in zip(mats, loaded_indices, strict=True)
    ]
    return [replace(mat, time_s=np.arange(len(mat)) / 50) for mat in mats]


@pytest.fixture
def empty_visit(tmp_path):
    patient = PatientStore(tmp_path / "patients").add_patient(PatientRecord("Ann Lind"))
    return patient.add_visit(VisitRecord(datetime.date(2027, 1, 4)))
