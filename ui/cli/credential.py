"""Give people cards, revoke them, and set who may enter where."""

import functools
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

import click
from msgspec import UNSET

from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery.card_import import CardImporter
from footfall.daemon.gallery.credentials import (
    NO_CHANGES,
    UNKNOWN_LOSS_TIME_S,
    AccessChanges,
    CredentialRepository,
)
from footfall.daemon.gallery.descriptions import describe_access, describe_card
from footfall.daemon.gallery.names import format_names
from footfall.drivers.errors import InputError, sanitize_text
from footfall.ui.cli.common.config_options import Callback, add_gallery_options
from footfall.ui.cli.common.output import json_option, print_json, print_table
from footfall.ui.services.card_list.dates import DateOrder, parse_expiry
from footfall.ui.services.card_list.reader import MAX_FILE_BYTES, parse_card_list, parse_doors
from footfall.ui.services.log_listing import parse_time

_COLUMNS = (
    "person",
    "card",
    "credential_id",
    "state",
    "expires",
    "doors",
    "consent",
    "exempt",
    "watchlist",
    "disputed",
)


def _add_access_options(callback: Callback) -> Callback:
    """Add the options that pass a command its `changes`."""

    @click.option(
        "--consent/--no-consent",
        default=None,
        help="Record that their walks may be learnt, or withdraw that and erase what was learnt.",
    )
    @click.option("--expires", metavar="DATE", help="The last day of access, a date and time, or never.")
    @click.option(
        "--door", "doors", multiple=True, metavar="NAME", help="A station that admits them, or all."
    )
    @click.option("--exempt/--no-exempt", default=None, help="Their card alone opens in the mode both.")
    @click.option("--watchlist/--no-watchlist", default=None, help="Raise an alert, and don't open.")
    @functools.wraps(callback)
    def apply_options(
        *,
        consent: bool | None,
        expires: str | None,
        doors: tuple[str, ...],
        exempt: bool | None,
        watchlist: bool | None,
        **options: Any,
    ) -> Any:
        changes = AccessChanges(
            has_consent=UNSET if consent is None else consent,
            expires_s=UNSET if expires is None else parse_expiry(expires),
            doors=parse_doors(doors) if doors else UNSET,
            is_exempt=UNSET if exempt is None else exempt,
            is_watchlisted=UNSET if watchlist is None else watchlist,
        )
        return callback(changes=changes, **options)

    return apply_options


@click.group()
def command() -> None:
    """Manage the people's cards, their access and their consent to learning."""


@command.command("add")
@click.argument("name")
@click.argument("number", required=False)
@_add_access_options
@add_gallery_options
@json_option
def add_card(name: str, number: str | None, changes: AccessChanges, config: Config, as_json: bool) -> None:
    """Give NAME the card NUMBER, creating the person if necessary.

    NUMBER is decimal, as 40001, or has a facility code, as 123:40001. Without it the number is read from
    standard input, which keeps it out of the shell's history.
    """
    if number is None:
        number = click.prompt("Card number", hide_input=True) if sys.stdin.isatty() else sys.stdin.readline()
    description = describe_card(CredentialRepository(config.gallery).add_card(name, number, changes))
    if as_json:
        print_json({"event": "credential", **description})
    else:
        _print_descriptions([description])


@command.command("set")
@click.argument("name")
@_add_access_options
@add_gallery_options
@json_option
def set_access(name: str, changes: AccessChanges, config: Config, as_json: bool) -> None:
    """Change the consent, expiry, doors or flags of NAME, who needs no card."""
    if changes == NO_CHANGES:
        raise click.UsageError("give an option to change, such as --consent or --expires.")
    description = describe_access(CredentialRepository(config.gallery).update_access(name, changes))
    if as_json:
        print_json({"event": "access", **description})
    else:
        _print_descriptions([description])


@command.command("revoke")
@click.argument("name")
@click.argument("card", required=False)
@click.option("--lost", is_flag=True, help="The card was lost at an unknown time: erase all that it taught.")
@click.option(
    "--lost-since", metavar="DATE", help="It was lost at this date or time: erase what it taught since."
)
@add_gallery_options
@json_option
def revoke_cards(
    name: str, card: str | None, lost: bool, lost_since: str | None, config: Config, as_json: bool
) -> None:
    """Revoke a CARD of NAME, given by its number or ID, or all their cards. It takes effect at once."""
    lost_s = parse_time(lost_since) if lost_since else UNKNOWN_LOSS_TIME_S if lost else None
    report = CredentialRepository(config.gallery).revoke_cards(name, card, lost_s)
    descriptions = list(map(describe_card, report.cards))
    if as_json:
        for description in descriptions:
            print_json({"event": "credential", **description})
        return
    _print_descriptions(descriptions)
    if lost_s is not None:
        click.echo(f"Learnt batches erased: {report.removed_batch_count}.")
    click.echo(f"{name} may still pass by footsteps. `footfall suspend` stops that.")


@command.command("list")
@click.argument("name", required=False)
@click.option("--show-numbers", is_flag=True, help="Print the whole card numbers.")
@add_gallery_options
@json_option
def list_cards(name: str | None, show_numbers: bool, config: Config, as_json: bool) -> None:
    """List the cards of NAME or of everyone, with the numbers masked."""
    cards = CredentialRepository(config.gallery).list_cards(name)
    descriptions = [describe_card(card, show_number=show_numbers) for card in cards]
    if as_json:
        for description in descriptions:
            print_json({"event": "credential", **description})
    elif descriptions:
        _print_descriptions(descriptions)
    else:
        click.echo(f"{name or config.gallery} has no cards. `footfall credential add` adds one.", err=True)


@command.command("import")
@click.argument("file", type=Path)
@click.option("--encoding", default="utf-8", show_default=True, help="The text encoding, if it has no BOM.")
@click.option(
    "--date-order", type=click.Choice(get_args(DateOrder)), help="How to read a date such as 01/02/2027."
)
@add_gallery_options
@json_option
def import_cards(
    file: Path, encoding: str, date_order: DateOrder | None, config: Config, as_json: bool
) -> None:
    """Add or update the people and cards in FILE, a panel's CSV export. It imports all or nothing."""
    with file.open("rb") as stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    try:
        card_list = parse_card_list(data, encoding=encoding, date_order=date_order)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    report = CardImporter(config.gallery).import_cardholders(card_list.cardholders)
    if as_json:
        details = {
            "skipped_lines": card_list.skipped_line_numbers,
            "unused_columns": card_list.unused_headings,
        }
        print_json({"event": "imported", **asdict(report), **details})
        return
    click.echo(
        f"People: {report.new_people:,} new, {report.updated_people:,} changed. "
        f"Cards: {report.new_cards:,} new, {report.revoked_cards:,} revoked."
    )
    items_by_heading = {
        "Lines without a name or a card": list(map(str, card_list.skipped_line_numbers)),
        "Columns that were not used": card_list.unused_headings,
        "Suspended, as their last card is inactive": report.suspended,
        "Cards that stay revoked until `footfall credential add`": report.still_revoked,
        "Consent that stays withdrawn until `footfall credential set`": report.still_without_consent,
    }
    for heading, items in items_by_heading.items():
        if items:
            click.echo(sanitize_text(f"{heading}: {format_names(items)}."))


def _print_descriptions(descriptions: list[dict[str, Any]]) -> None:
    columns = [column for column in _COLUMNS if column in descriptions[0]]
    rows = [[_format_cell(column, description[column]) for column in columns] for description in descriptions]
    print_table(["ID" if column == "credential_id" else column.capitalize() for column in columns], rows)


def _format_cell(column: str, value: Any) -> object:
    if column == "doors":
        return "all" if value is None else ", ".join(value) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value
