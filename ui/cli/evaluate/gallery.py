"""`footfall evaluate gallery`."""

import random

import click

from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery import Gallery
from footfall.processing.recognition.models import RecognitionModels
from footfall.ui.cli.common.config_options import add_gallery_options
from footfall.ui.cli.common.output import json_option, print_json, print_table, track_progress
lazy from footfall.processing.recognition.evaluation.metrics import RateEstimate
lazy from footfall.processing.recognition.evaluation.site import SitePerformance, cross_validate_site

MAX_PRINTED_PAIRS = 20
RATE_LABELS = {
    "fpir": "FPIR: a stranger is named",
    "fnir": "FNIR: an enrolled person is not named",
    "door_fpir": "FPIR at the door: a stranger's name is certain",
    "door_fnir": "FNIR at the door: an enrolled person's is not",
}


@click.command()
@click.option(
    "--people",
    "max_person_count",
    type=click.IntRange(3),
    default=200,
    show_default=True,
    help="Search with the walks of at most this many people, chosen at random.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="The seed of that choice.")
@add_gallery_options
@json_option
def command(max_person_count: int, seed: int, config: Config, as_json: bool) -> None:
    """Estimate the gallery's FPIR and FNIR from its own walks, and list the people who are easily confused.

    The gallery is not changed.
    """
    gallery = Gallery(config.gallery, RecognitionModels(config.recognition.models))
    cascade = gallery.cascade(config.recognition)
    names = random.Random(seed).sample(sorted(cascade.names), min(max_person_count, len(cascade.names)))
    walks_by_person = {name: gallery.load_walks(name) for name in track_progress(names, "Loading")}
    performance = cross_validate_site(
        cascade, walks_by_person, lambda folds: track_progress(folds, "Searching")
    )
    rates: dict[str, RateEstimate | None] = {key: getattr(performance, key) for key in RATE_LABELS}
    if as_json:
        print_json(
            {
                "event": "gallery_evaluation",
                "gallery_size": len(cascade.names),
                "sampled_people": len(names),
                "threshold": cascade.threshold,
                **{key: rate and rate._asdict() for key, rate in rates.items()},
            }
        )
        for pair in performance.confusable_pairs:
            print_json({"event": "confusable_pair", **pair._asdict()})
        return
    click.echo(f"{len(cascade.names)} people are enrolled, and the walks of {len(names)} were searched.")
    print_table(
        ("Rate", "Expected, %", "95% interval, %", "Errors", "Searches"),
        [(RATE_LABELS[key], *_format_rate(rate)) for key, rate in rates.items() if rate],
    )
    if not performance.fnir:
        click.echo("The FNIR is unknown, because nobody is enrolled with two or more walks.")
    click.echo("These walks are the enrolled ones. Other days, shoes and speeds give a higher FNIR.")
    _print_pairs(performance, cascade.threshold)


def _format_rate(rate: RateEstimate) -> tuple[str, str, int, int]:
    interval = f"{100 * rate.lower:.2f} to {100 * rate.upper:.2f}"
    return f"{100 * rate.rate:.2f}", interval, rate.error_count, rate.search_count


def _print_pairs(performance: SitePerformance, threshold: float) -> None:
    pairs = performance.confusable_pairs
    if not pairs:
        click.echo("\nNo two people were easily confused.")
        return
    print_table(
        ("Walker", "Resembles", "Highest score"),
        [(pair.walker, pair.mistaken_for, f"{pair.score:.1f}") for pair in pairs[:MAX_PRINTED_PAIRS]],
        f"\nPeople who are easily confused, at a threshold of {threshold:.1f}",
    )
    if len(pairs) > MAX_PRINTED_PAIRS:
        click.echo(f"--json lists the other {len(pairs) - MAX_PRINTED_PAIRS} pairs.")
