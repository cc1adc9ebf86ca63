"""List or export the event log."""

import click

from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery.descriptions import describe_log_entry
from footfall.daemon.gallery.event_log import LOG_ENTRY_KINDS, EventLog
from footfall.daemon.gallery.storage.schema import LogEntryKind
from footfall.drivers.errors import InputError
from footfall.ui.cli.common.config_options import add_gallery_options
from footfall.ui.cli.common.output import (
    check_single_format,
    csv_option,
    json_option,
    print_csv,
    print_json,
    print_table,
)
from footfall.ui.services.log_listing import ALL_COLUMNS, DECISION_COLUMNS, parse_time

_DEFAULT_TABLE_ROW_COUNT = 50


def _parse_timestamp(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    try:
        return None if text is None else parse_time(text)
    except InputError as error:
        raise click.BadParameter(str(error)) from None


@click.command()
@add_gallery_options
@click.option(
    "--kind",
    "kinds",
    type=click.Choice(LOG_ENTRY_KINDS),
    multiple=True,
    help="Entries of this kind, instead of decisions.",
)
@click.option("--all", "all_kinds", is_flag=True, help="Entries of every kind.")
@click.option("--station", metavar="NAME", help="Only this station's entries.")
@click.option("--person", metavar="NAME", help="Only this person's entries.")
@click.option("--since", metavar="DATE", callback=_parse_timestamp, help="From this local date or time on.")
@click.option("--until", metavar="DATE", callback=_parse_timestamp, help="Before this local date or time.")
@click.option(
    "--last", type=click.IntRange(1, 10**9), metavar="N", help="Only the newest N. A table shows 50."
)
@csv_option
@json_option
def command(
    config: Config,
    kinds: tuple[LogEntryKind, ...],
    all_kinds: bool,
    station: str | None,
    person: str | None,
    since: float | None,
    until: float | None,
    last: int | None,
    as_csv: bool,
    as_json: bool,
) -> None:
    """List or export the event log, oldest first: by default, the final decision of each walk."""
    check_single_format(as_csv=as_csv, as_json=as_json)
    last = last or (None if as_csv or as_json else _DEFAULT_TABLE_ROW_COUNT)
    kinds = LOG_ENTRY_KINDS if all_kinds else kinds
    entries = EventLog(config.gallery).iter_entries(
        kinds=kinds or ("decision",), person=person, station=station, since_s=since, until_s=until, last=last
    )
    columns = ALL_COLUMNS if kinds else DECISION_COLUMNS
    events = map(describe_log_entry, entries)
    rows = ([event[column] for column in columns] for event in events)
    if as_json:
        for event in events:
            print_json(event)
    elif as_csv:
        print_csv(columns, rows)
    elif table_rows := list(rows):
        print_table(columns, table_rows, title=f"The newest {last}" if len(table_rows) == last else None)
    else:
        click.echo(f"No such {'entry' if kinds else 'decision'} has been logged.", err=True)
