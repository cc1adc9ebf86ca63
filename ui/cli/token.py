"""Create, list or remove the tokens of the JSON API."""

import click

from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery.accounts import AccountKind, AccountRepository, Role
from footfall.ui.cli.common.accounts import ROLE_CHOICE, create_account_group
from footfall.ui.cli.common.config_options import add_gallery_options
from footfall.ui.cli.common.output import json_option, print_json

command = create_account_group(AccountKind.TOKEN, "Manage the bearer tokens of the JSON API.")


@command.command("create")
@click.argument("name")
@click.option("--role", type=ROLE_CHOICE, default=Role.VIEWER, show_default=True)
@add_gallery_options
@json_option
def create_token(name: str, role: Role, config: Config, as_json: bool) -> None:
    """Print a new token called NAME. It cannot be shown again."""
    token = AccountRepository(config.gallery).create_token(name, role)
    if as_json:
        print_json({"event": "token", "name": name, "role": role, "token": token})
    else:
        click.echo(token)
