"""Options of the commands that measure steps."""

import difflib
import math
from collections.abc import Callable, Sequence
from typing import Any

import click

from footfall.processing.measures.catalogue import MEASURES
from footfall.processing.measures.contact import DEFAULT_CONTACT_THRESHOLD_KPA

MAX_CONTACT_THRESHOLD_KPA = 100.0
MAX_FORCE_THRESHOLD_N = 200.0


def _reject_nan(_context: click.Context, _option: click.Parameter, value: float) -> float:
    if math.isnan(value):
        raise click.BadParameter("nan is not a number. Give a threshold.")
    return value


def check_names(names: Sequence[str], known_names: Sequence[str]) -> tuple[str, ...]:
    """Return the distinct `names`. Raise `click.BadParameter` with suggestions for an unknown one."""
    for name in names:
        if name not in known_names:
            suggestions = " or ".join(difflib.get_close_matches(name.lower(), known_names, cutoff=0))
            raise click.BadParameter(f"{name!r} is unknown. Give a name such as {suggestions}.")
    return tuple(dict.fromkeys(names))


def measure_option(help_text: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(
        "--measure",
        "measure_names",
        multiple=True,
        metavar="NAME",
        callback=lambda _context, _option, names: check_names(names, list(MEASURES)),
        help=help_text,
    )


contact_threshold_option = click.option(
    "--contact-threshold",
    "contact_threshold_kpa",
    type=click.FloatRange(0, MAX_CONTACT_THRESHOLD_KPA),
    callback=_reject_nan,
    default=DEFAULT_CONTACT_THRESHOLD_KPA,
    show_default=True,
    metavar="KPA",
    help="The lowest pressure that counts as contact. A comparison raises it to its sensors' highest floor.",
)
force_threshold_option = click.option(
    "--force-threshold",
    "force_threshold_n",
    type=click.FloatRange(0, MAX_FORCE_THRESHOLD_N),
    callback=_reject_nan,
    default=0.0,
    metavar="N",
    help="The force at initial contact and toe-off, such as 20. By default, any contact counts.",
)
