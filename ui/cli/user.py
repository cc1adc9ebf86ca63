"""Add, list or remove the users of the web console."""

import sys

import click

from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery.accounts import AccountKind, AccountRepository, Role
from footfall.ui.cli.common.accounts import ROLE_CHOICE, create_account_group
from footfall.ui.cli.common.config_options import add_gallery_options

command = create_account_group(AccountKind.USER, "Manage who may sign in to the web console.")


@command.command("add")
@click.argument("name")
@click.option("--role", type=ROLE_CHOICE, help="[default: admin for the first user, and else viewer]")
@add_gallery_options
def add_user(name: str, role: Role | None, config: Config) -> None:
    """Add the user NAME. The password is asked for, or read from standard input."""
    accounts = AccountRepository(config.gallery)
    role = role or (Role.VIEWER if accounts.list_accounts(AccountKind.USER) else Role.ADMIN)
    account = accounts.add_user(name, role, _read_password())
    click.echo(f"{account.name} can sign in as {role}{f' at {config.web.url}' if config.web else '.'}")


@command.command("password")
@click.argument("name")
@add_gallery_options
def set_password(name: str, config: Config) -> None:
    """Give NAME a new password, which signs them out everywhere."""
    accounts = AccountRepository(config.gallery)
    accounts.require_account(AccountKind.USER, name)
    click.echo(f"{accounts.set_password(name, _read_password()).name} has a new password.")


@command.command("role")
@click.argument("name")
@click.argument("role", type=ROLE_CHOICE)
@add_gallery_options
def set_role(name: str, role: Role, config: Config) -> None:
    """Give NAME another role, which signs them out everywhere."""
    click.echo(f"{AccountRepository(config.gallery).set_role(name, role).name} has the role {role}.")


def _read_password() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.readline().rstrip("\r\n")
