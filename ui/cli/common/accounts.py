"""The subcommands that `footfall user` and `footfall token` share."""

import click

from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery.accounts import AccountKind, AccountRepository, Role
from footfall.daemon.gallery.descriptions import format_time
from footfall.ui.cli.common.config_options import add_gallery_options
from footfall.ui.cli.common.output import json_option, print_json, print_table

ROLE_CHOICE = click.Choice(Role, case_sensitive=False)


def create_account_group(kind: AccountKind, help_text: str) -> click.Group:
    group = click.Group(help=help_text)

    @group.command("list", help=f"List each {kind} with its role.")
    @add_gallery_options
    @json_option
    def list_accounts(config: Config, as_json: bool) -> None:
        accounts = AccountRepository(config.gallery).list_accounts(kind)
        rows = [(account.name, account.role, format_time(account.created_s)) for account in accounts]
        if as_json:
            for name, role, created in rows:
                print_json({"event": kind, "name": name, "role": role, "created": created})
        elif rows:
            print_table(("Name", "Role", "Created"), rows)
        else:
            click.echo(
                f"{config.gallery} has no {kind}. `footfall {kind} --help` shows how to add one.", err=True
            )

    @group.command("remove", help=f"Remove the {kind} NAME, whose next request is then refused.")
    @click.argument("name")
    @add_gallery_options
    def remove_account(name: str, config: Config) -> None:
        AccountRepository(config.gallery).remove_account(kind, name)
        click.echo(f"The {kind} {name} is removed.")

    return group
