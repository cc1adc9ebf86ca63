"""`footfall evaluate recognition`."""

import logging
from pathlib import Path

import click
import numpy as np

from footfall.drivers.readers import Hints
from footfall.processing.recognition.evaluation.metrics import RECALLS, DetCurve
from footfall.processing.recognition.models import DEFAULT_MODELS, RecognitionModels
from footfall.ui.cli.common.input_options import add_file_options, models_option
from footfall.ui.cli.common.output import json_option, print_json, print_table, track_progress
from footfall.ui.services.batch import BatchRunner
from footfall.ui.services.evaluation_data import check_figure_path, load_recognition_splits
lazy from footfall.processing.recognition.evaluation.comparison import (
    MethodComparison,
    MethodResult,
    compare_methods,
)
lazy from footfall.ui.plots.recognition import RETRIEVAL_LABELS, plot_recognition_curves
lazy from footfall.ui.plots.saving import save_figure

DISPLAYED_RECALLS = (0.1, 0.5, 1.0)

log = logging.getLogger(__name__)


@click.command()
@click.argument("directory", metavar="DIR", type=Path)
@click.option(
    "--enrol", "--enroll", metavar="GLOB", help="Enrol the files that match.  [default: a random half]"
)
@click.option("--test", metavar="GLOB", help="Test on the files that match.  [default: all the others]")
@click.option("--seed", type=click.IntRange(0), default=0, help="The seed of the random split.")
@click.option("--output", "-o", type=Path, default="recognition.png", show_default=True, help="The plots.")
@models_option
@add_file_options
@json_option
def command(
    directory: Path,
    enrol: str | None,
    test: str | None,
    seed: int,
    output: Path,
    model_directory: Path | None,
    hints: Hints,
    batch: BatchRunner,
    as_json: bool,
) -> None:
    """Compare the default method and the paper's on DIR, which has a subdirectory of walks for each person.

    The walks may be pressure files, videos or pairs of both. No gallery is read or changed.

    If DIR is StepUP-P150, each kind of footwear is held out in turn, and a GLOB matches FOOTWEAR/SPEED.
    """
    check_figure_path(output)
    models = RecognitionModels(model_directory) if model_directory else DEFAULT_MODELS
    for footwear, enrolment_walks, test_walks in load_recognition_splits(
        directory, enrolment_glob=enrol, test_glob=test, seed=seed, models=models, hints=hints, batch=batch
    ):
        comparison = compare_methods(
            enrolment_walks, test_walks, lambda galleries: track_progress(galleries, "Comparing"), models
        )
        enrolled_count = sum(map(len, enrolment_walks.values()))
        tested_count = sum(map(len, test_walks.values()))
        title = (
            f"{directory}: {len(enrolment_walks)} people, {enrolled_count} walks enrolled "
            f"and {tested_count} tested"
        )
        figure_path = output
        if footwear:
            title += f", with the footwear {footwear} held out"
            figure_path = output.with_stem(f"{output.stem}-{footwear}")
        if as_json:
            print_events(comparison, title, footwear)
        else:
            print_tables(comparison, title)
        save_figure(plot_recognition_curves(comparison, title), figure_path)
        log.info("wrote %s", figure_path)


def _get_ranking_metrics(result: MethodResult) -> dict[str, float | None]:
    """Return the rank-k rates, the EER, the FNIR at an FPIR of 1% and 10%, and the FTAR, by JSON key."""
    return {
        "rank_1": float(result.cmc[0]),
        "rank_5": float(result.cmc[4]),
        "eer": result.verification.equal_error_rate,
        "missed_at_1_percent": result.identification.get_false_negative_rate(0.01),
        "missed_at_10_percent": result.identification.get_false_negative_rate(0.1),
        "failure_to_acquire": result.failure_to_acquire_rate,
    }


def _get_decision_metrics(result: MethodResult) -> dict[str, float | None]:
    """Return the error rates at the default threshold by JSON key. None if the method has no threshold."""
    rates = result.decision_rates
    return {
        "strangers_named": rates and rates.fpir,
        "missed": rates and rates.fnir,
        "misnamed": rates and rates.misidentification_rate,
    }


def _list_points(curve: DetCurve) -> list[list[float]]:
    points: list[list[float]] = np.column_stack(curve[:2]).round(5).tolist()
    return points


def print_events(comparison: MethodComparison, title: str, held_out_footwear: str | None) -> None:
    """Print `comparison` as JSON lines. Rates are fractions in [0, 1]."""
    print_json(
        {
            "event": "evaluation",
            "title": title,
            "held_out_footwear": held_out_footwear,
            "gallery_size": comparison.gallery_size,
            "mated_searches": comparison.mated_count,
            "non_mated_searches": comparison.non_mated_count,
        }
    )
    for result in comparison.methods:
        print_json(
            {
                "event": "method",
                "method": result.method,
                **_get_ranking_metrics(result),
                **_get_decision_metrics(result),
                "cmc": result.cmc.tolist(),
                "det": _list_points(result.verification),
                "misses_against_false_names": _list_points(result.identification),
                "thresholds": [None, *result.identification.thresholds[1:].tolist()],
            }
        )
    for retrieval in comparison.retrieval:
        print_json(
            {
                "event": "retrieval",
                "query": retrieval.query,
                "descriptor": retrieval.descriptor,
                "recall": RECALLS.tolist(),
                "precision": retrieval.precision.tolist(),
            }
        )


def print_tables(comparison: MethodComparison, title: str) -> None:
    click.echo(f"{title}. Figures are percentages.")
    print_table(
        ("Method", "Rank-1", "Rank-5", "EER", "FNIR at FPIR 1%", "FNIR at FPIR 10%", "FTAR"),
        [
            (result.method, *map(_format_percentage, _get_ranking_metrics(result).values()))
            for result in comparison.methods
        ],
        f"\nFNIR is at rank 1 with {comparison.gallery_size} enrolled, from {comparison.mated_count} mated "
        f"and {comparison.non_mated_count} non-mated searches",
    )
    print_table(
        ("Method", "FPIR", "FNIR", "Of which misidentified"),
        [
            (result.method, *map(_format_percentage, _get_decision_metrics(result).values()))
            for result in comparison.methods
            if result.decision_rates
        ],
        "\nAt the default settings",
    )
    if comparison.retrieval:
        recall_mask = np.isin(RECALLS, DISPLAYED_RECALLS)
        rows = []
        for retrieval in comparison.retrieval:
            precisions = map(_format_percentage, retrieval.precision[recall_mask])
            rows.append((RETRIEVAL_LABELS[retrieval.query], retrieval.descriptor, *precisions))
        print_table(
            ("Retrieving", "Descriptor", *(f"{recall:.0%} recall" for recall in DISPLAYED_RECALLS)),
            rows,
            "\nPrecision of the search across modalities",
        )


def _format_percentage(fraction: float | None) -> str | None:
    return None if fraction is None else f"{100 * fraction:.2f}"
