"""Error rates of the shipped recognition models on the test split, or with --ablation each feature's worth.

It prepares the data as `footfall train --calibrate --forces` does, which takes about ten minutes.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import DATA, print_row

from footfall.drivers.readers import Hints
from footfall.processing.recognition.covariates import COVARIATES, DynamicsCovariate
from footfall.processing.recognition.models import DEFAULT_MODELS, SHIPPED_MODEL_DIRECTORY
from footfall.processing.recognition.scoring.calibration import Hypotheses
from footfall.processing.training.progress import skip_progress
from footfall.processing.training.recognition import calibration_fitting as fitting
from footfall.processing.training.recognition.held_out import evaluate_test_split
from footfall.ui.services.batch import BatchRunner
from footfall.ui.services.training import calibration, dynamics
from footfall.ui.services.training.recognition import read_subjects


def build_cohorts(model_directory):
    """Return the cohort of pressure images, then those of force curves."""
    shutil.copytree(SHIPPED_MODEL_DIRECTORY, model_directory, dirs_exist_ok=True)
    limits = {"min_steps_per_foot": calibration.MIN_STEPS_PER_FOOT, "min_subject_count": 1}
    subjects = read_subjects(DATA / "cadwalk", Hints(), BatchRunner(jobs=1), **limits)
    subjects.pop("HV42", None)  # may duplicate HV12
    rendered = dynamics.render_cohorts(model_directory, dynamics.read_force_data(DATA / "forces"), seed=0)
    force_cohorts = dynamics.train_dynamics(model_directory, rendered)
    return [calibration.build_image_cohort(model_directory, subjects, seed=0), *force_cohorts]


def print_rates(cohorts):
    for case, rates in evaluate_test_split(DEFAULT_MODELS, cohorts, 0, skip_progress).items():
        print(
            f"{case.enrolment_condition} -> {case.probe_condition}, {case.gallery_kind},"
            f" {case.steps_per_walk} steps:"
            f" FNIR {rates.fnir:.1%} of {rates.mated_count} ({rates.misidentification_rate:.2%} misnamed),"
            f" FPIR {rates.fpir:.2%} of {rates.non_mated_count} ({rates.certain_fpir:.2%} certain)"
        )


def compute_loss(training_set, validation_set, covariate_count, omitted_name):
    """Fit without `omitted_name` and its products, and return the validation cross-entropy."""
    features = {
        name: values
        for name, values in training_set.features.items()
        if omitted_name not in (name, name.split()[0])
    }
    has_gains = covariate_count == len(COVARIATES)
    term = fitting.fit_term(training_set._replace(features=features), covariate_count, has_gains=has_gains)
    *columns, is_mated, weights = validation_set
    log_odds = term.compute_log_ratios(Hypotheses(*columns, is_mated.shape)) - np.log(fitting.NON_MATED_ODDS)
    return weights @ np.logaddexp(0, np.where(is_mated, -log_odds, log_odds))


def print_ablation(cohorts):
    """Fit each term on half of the development subjects, and measure it on the other half."""
    halves = [[cohort._replace(subjects=cohort.subjects[start::2]) for cohort in cohorts] for start in (0, 1)]
    terms = DEFAULT_MODELS.scorer.calibration
    for title, covariate_count, sample_comparisons in (
        ("fusion", 1, lambda half: fitting.sample_fusion(half, 0, terms.image, terms.dynamics)[0]),
        ("dynamics", len(DynamicsCovariate), lambda half: fitting.sample_dynamics(half[1:], 0)),
        ("image", len(COVARIATES), lambda half: fitting.sample_images(half, 0)),
    ):
        sets = list(map(sample_comparisons, halves))
        baseline = compute_loss(*sets, covariate_count, None)
        for name in sets[0].features:
            increase = compute_loss(*sets, covariate_count, name) / baseline - 1
            print_row(f"{title} without {name}", f"{100 * increase:+.1f}", "% of the held-out cross-entropy")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ablation", action="store_true")
    options = parser.parse_args()
    if not DATA.is_dir():
        sys.exit("It needs the real data in ../shared.")
    with tempfile.TemporaryDirectory() as temporary_directory:
        (print_ablation if options.ablation else print_rates)(build_cohorts(Path(temporary_directory)))
