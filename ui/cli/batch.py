"""List or remove the batches of samples that a person was enrolled with."""

import click

from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery.descriptions import describe_batch
from footfall.daemon.gallery.person_repository import PersonRepository
from footfall.ui.cli.common.config_options import add_gallery_options
from footfall.ui.cli.common.output import json_option, print_json, print_table

_HEADINGS = ("Batch", "Time", "Origin", "Station", "Actor", "Left", "Right", "Cycles", "Card ID")


@click.group()
def command() -> None:
    """List or remove a person's batches. Each enrolment and each learnt walk adds one."""


@command.command("list")
@click.argument("name")
@add_gallery_options
@json_option
def list_batches(name: str, config: Config, as_json: bool) -> None:
    """List the batches of NAME, oldest first: when, how and by whom each was added."""
    records = list(map(describe_batch, PersonRepository(config.gallery).list_batches(name)))
    if as_json:
        for record in records:
            print_json({"event": "batch", "person": name, **record})
    elif records:
        print_table(_HEADINGS, [list(record.values()) for record in records])
    else:
        click.echo(f"{name} has no samples. `footfall enroll` adds some.", err=True)


@command.command("remove")
@click.argument("name")
@click.argument("batch_id", metavar="[BATCH]", required=False)
@click.option(
    "--learnt", is_flag=True, help="Erase all learnt batches and pending walks, instead of one BATCH."
)
@add_gallery_options
@json_option
def remove_batch(name: str, batch_id: str | None, learnt: bool, config: Config, as_json: bool) -> None:
    """Erase the batch BATCH of NAME, permanently. Their other batches stay."""
    if learnt == (batch_id is not None):
        raise click.UsageError("give either BATCH or --learnt.")
    repository = PersonRepository(config.gallery)
    if batch_id is not None:
        repository.remove_batch(name, batch_id)
    batch_ids = repository.remove_learnt_batches(name) if batch_id is None else [batch_id]
    for removed_id in batch_ids:
        if as_json:
            print_json({"event": "removed", "person": name, "batch": removed_id})
        else:
            click.echo(f"The batch {removed_id} of {name} is erased.")
    if not batch_ids:
        click.echo(f"{name} has no learnt batches.", err=True)
