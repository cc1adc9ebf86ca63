"""Rebuild the shipped models, or train them on a site's own steps."""

import logging
import math
from collections.abc import Mapping
from pathlib import Path

import click

from footfall.drivers.errors import InputError, require_extra
from footfall.drivers.frames import Array
from footfall.drivers.readers import Hints
from footfall.drivers.readers.walk_discovery import find_walks
from footfall.ui.cli.common.input_options import add_file_options
from footfall.ui.cli.common.output import json_option, print_json, print_table, track_progress
from footfall.ui.services.batch import BatchRunner
lazy from footfall.processing.training.recognition.held_out import HeldOutCase, HeldOutRates
lazy from footfall.ui.services.peak_images import open_output_directory
lazy from footfall.ui.services.training.gait import GaitTraining
lazy from footfall.ui.services.training.recognition import train_recognition
lazy from footfall.ui.services.training.registration import train_registration

log = logging.getLogger(__name__)


@click.command()
@click.argument("files", nargs=-1)
@click.option("--output", "-o", type=Path, default="models", show_default=True, help="The folder to write.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@click.option("--transforms", type=click.IntRange(100, 2_000_000), default=400_000, show_default=True)
@click.option(
    "--epochs", type=click.IntRange(1, 1000), default=14, show_default=True, help="For each network."
)
@click.option("--device", type=click.Choice(["cpu", "cuda", "mps"]), help="By default a GPU if there is one.")
@click.option("--prior", is_flag=True, help="Rebuild recognition's models instead, from simulated feet.")
@click.option("--encoder", type=Path, metavar="DIR", help="Train recognition on the steps in DIR as well.")
@click.option("--calibrate", type=Path, metavar="DIR", help="Fit recognition's score on the steps in DIR.")
@click.option("--forces", type=Path, metavar="DIR", help="Fit recognition's dynamics on the curves in DIR.")
@click.option(
    "--size",
    type=click.FloatRange(0.03, 10),
    default=1.0,
    help="Scales all training but registration's.",
)
@click.option("--all", "train_all", is_flag=True, help="Rebuild every model that ships.")
@click.option("--force", is_flag=True, help="Replace earlier models in the folder.")
@json_option
@add_file_options
def command(
    files: tuple[str, ...],
    output: Path,
    seed: int,
    transforms: int,
    epochs: int,
    device: str | None,
    prior: bool,
    encoder: Path | None,
    calibrate: Path | None,
    forces: Path | None,
    size: float,
    train_all: bool,
    force: bool,
    as_json: bool,
    hints: Hints,
    batch: BatchRunner,
) -> None:
    """Train the registration networks, on simulated feet or on the steps in FILES; or recognition's models.

    With no options this rebuilds the shipped registration networks and template. FILES may be folders; keep
    each person's files in a folder of their own. Use the result with --models in 'register' and 'evaluate'.

    A DIR holds a folder of walks for each person. Use recognition's models by setting recognition.models.
    """
    has_recognition_option = bool(prior or encoder or calibrate or forces)
    if files and (has_recognition_option or train_all):
        raise InputError("FILES train registration alone. Give recognition's steps with --encoder DIR.")
    for module in ("torch", "onnx", "sklearn"):
        require_extra(module, extra="train", feature="training")
    walks = find_walks(files)
    with open_output_directory(output, force=force, inputs=walks) as temporary_directory:
        if has_recognition_option or train_all:
            rates = train_recognition(
                temporary_directory,
                hints,
                batch,
                from_scratch=prior or train_all,
                encoder_data_directory=encoder,
                calibration_data_directory=calibrate,
                force_data_directory=forces,
                seed=seed,
                size=size,
                device=device,
                progress=track_progress,
            )
            _print_held_out_rates(rates, as_json)
        if train_all or not has_recognition_option:
            trained = train_registration(
                temporary_directory,
                walks,
                hints,
                batch,
                seed=seed,
                transforms=transforms,
                epochs=epochs,
                device=device,
                progress=track_progress,
            )
            _print_validation_errors(trained.errors, as_json)
            log.info("trained on the %s", trained.device)
        if train_all:
            GaitTraining(temporary_directory, seed, size, device, track_progress).train_all()
    log.info("wrote %s", output)


def _print_held_out_rates(rates_by_case: Mapping[HeldOutCase, HeldOutRates], as_json: bool) -> None:
    if as_json:
        for case, rates in rates_by_case.items():
            print_json(
                {
                    "event": "calibration",
                    "enrolled_as": case.enrolment_condition,
                    "walking": case.probe_condition,
                    "gallery": case.gallery_kind,
                    "steps": case.steps_per_walk,
                    "walks": rates.mated_count,
                    "missed": rates.fnir,
                    "misnamed": rates.misidentification_rate,
                    "strangers": rates.non_mated_count,
                    "strangers_named": rates.fpir,
                    "strangers_certain": rates.certain_fpir,
                }
            )
        return
    tables: dict[tuple[str, int], list[tuple[str, ...]]] = {}
    for case, rates in rates_by_case.items():
        fractions = rates.fnir, rates.misidentification_rate, rates.fpir, rates.certain_fpir
        row = case.enrolment_condition, case.probe_condition, *(f"{100 * value:.2f}" for value in fractions)
        tables.setdefault((case.gallery_kind, case.steps_per_walk), []).append(row)
    columns = "Enrolled", "Walking", "Missed", "Misnamed", "Strangers named", "Strangers certain"
    for (gallery_kind, steps_per_walk), rows in sorted(tables.items()):
        evidence = "one step" if steps_per_walk == 1 else "one stride"
        print_table(
            columns, rows, f"Held-out people in {gallery_kind} galleries, from {evidence}, in percent"
        )


def _print_validation_errors(errors_by_stage: Mapping[str, Array], as_json: bool) -> None:
    headings = {
        "x_percent": "x, % of length",
        "y_percent": "y, % of length",
        "angle_deg": "Angle, degrees",
        "scale_percent": "Scale, %",
    }
    unit_factors = 100, 100, 180 / math.pi, 100
    rows = {stage: (errors * unit_factors).round(3).tolist() for stage, errors in errors_by_stage.items()}
    if as_json:
        for stage, row in rows.items():
            print_json({"event": "validation", "stage": stage, **dict(zip(headings, row, strict=True))})
    else:
        cells = [(stage, *row) for stage, row in rows.items()]
        print_table(("After", *headings.values()), cells, "Median error on the held-out transforms")
