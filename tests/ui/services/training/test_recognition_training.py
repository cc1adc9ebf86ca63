import shutil

import numpy as np
import pytest

from footfall.drivers import walk_file
from footfall.drivers.frames import SIDES
from footfall.hardware_sim.datasets.footstep_dataset import simulate_measured_step
from footfall.hardware_sim.people import person
from footfall.hardware_sim.walks import walk
from footfall.processing.recognition.cascade import Cascade
from footfall.processing.recognition.evaluation.split import is_test_subject
from footfall.processing.recognition.models import (
    CALIBRATION_FILE,
    DEFAULT_MODELS,
    SHIPPED_MODEL_DIRECTORY,
    RecognitionModels,
)
from footfall.processing.recognition.types import Walk
from footfall.processing.training.progress import skip_progress
from footfall.processing.training.recognition import attempts, held_out
from footfall.ui.services.training import calibration
lazy from footfall.ui.services.training import recognition as training


def simulate_steps(seed, count):
    rng = np.random.default_rng(seed)
    return [[simulate_measured_step(person(seed), side, rng) for _ in range(count)] for side in SIDES]


def test_models_trained_on_site_steps_rank_the_mated_subject_first(tmp_path):
    torch = pytest.importorskip("torch")

    shutil.copytree(SHIPPED_MODEL_DIRECTORY, tmp_path, dirs_exist_ok=True)
    site_subjects = [simulate_steps(seed, 3) for seed in (50, 51)]
    training.train_embedder(tmp_path, site_subjects, seed=0, size=0.002, device=torch.device("cpu"))
    training.train_prior(tmp_path, site_subjects, seed=0, size=0.002)
    models = RecognitionModels(tmp_path)
    assert models.version != DEFAULT_MODELS.version
    walks = {
        str(seed): [
            Walk(list(map(models.encoder.encode_step, pair)))
            for pair in zip(*simulate_steps(seed, 5), strict=True)
        ]
        for seed in range(4)
    }
    cascade = Cascade.fit({name: person_walks[:4] for name, person_walks in walks.items()}, models)
    assert [cascade.decide(person_walks[4]).candidates[0].person for person_walks in walks.values()] == list(
        walks
    )


def test_calibration_is_evaluated_on_held_out_subjects(tmp_path, monkeypatch):
    conditions = [condition for condition in calibration.IMAGE_CONDITIONS if condition.probe == "bare"][:1]
    monkeypatch.setattr(calibration, "IMAGE_CONDITIONS", conditions)
    monkeypatch.setattr(
        attempts, "GALLERY_DESIGNS", (attempts.GalleryDesign(0.5), attempts.GalleryDesign(2)) * 3
    )
    shutil.copytree(SHIPPED_MODEL_DIRECTORY, tmp_path, dirs_exist_ok=True)
    subjects = {str(seed): simulate_steps(seed, 7) for seed in range(16)}
    cohort = calibration.build_image_cohort(tmp_path, subjects, seed=0)
    calibration.train_calibration(tmp_path, [cohort], seed=0)
    rates = held_out.evaluate_test_split(RecognitionModels(tmp_path), [cohort], 0, skip_progress)
    baseline_rates = rates[held_out.HeldOutCase("bare", "bare", "large", 2)]
    test_stride_count = 2 * sum(map(is_test_subject, subjects))
    assert baseline_rates.mated_count == baseline_rates.non_mated_count == test_stride_count
    assert baseline_rates.fnir < 0.2 and baseline_rates.misidentification_rate == 0
    assert (tmp_path / CALIBRATION_FILE).read_bytes() != (
        SHIPPED_MODEL_DIRECTORY / CALIBRATION_FILE
    ).read_bytes()


def test_calibration_with_too_few_subjects_fails_without_output(footfall, tmp_path):
    pytest.importorskip("torch")

    (tmp_path / "people" / "Ann").mkdir(parents=True)
    walk_file.write(tmp_path / "people" / "Ann" / "1.npz", walk(person(1), np.random.default_rng(0)).mat)
    assert "at least 20 are required" in footfall.run_failing(
        "train", "--calibrate", tmp_path / "people", "-o", tmp_path / "out"
    )
    assert not (tmp_path / "out").exists()
