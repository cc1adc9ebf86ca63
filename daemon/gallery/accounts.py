"""The web console's users and API tokens. Only hashes of their secrets are stored.

A transfer copies the accounts. Backups and replicas have none, so no restore revives a removed one.
"""

import hashlib
import secrets
import time
import unicodedata
from enum import StrEnum
from typing import NamedTuple

lazy from argon2 import PasswordHasher
lazy from argon2.exceptions import VerificationError

from footfall.daemon.definitions.gallery_location import GalleryLocation
from footfall.daemon.gallery.event_log import get_default_actor, log_change
from footfall.daemon.gallery.names import normalise_name
from footfall.daemon.gallery.storage.connection import open_transaction
from footfall.daemon.gallery.storage.database import Database
from footfall.drivers.errors import InputError, require_extra

MIN_PASSWORD_LENGTH = 12
MAX_PASSWORD_LENGTH = 200
_TOKEN_PREFIX = "footfall_"
_TOKEN_BYTES = 32


class Role(StrEnum):
    """Each role has all permissions of those before it."""

    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMIN = "admin"

    def includes_role(self, other: Role) -> bool:
        return list(Role).index(self) >= list(Role).index(other)


class AccountKind(StrEnum):
    USER = "user"
    TOKEN = "token"


class Account(NamedTuple):
    """A row of `accounts`."""

    name: str
    kind: AccountKind
    role: Role
    secret_hash: str
    created_s: float

    @property
    def actor(self) -> str:
        """The name in the event log, which no user of the operating system can have."""
        return f"web {self.kind} {self.name}"

    @property
    def fingerprint(self) -> str:
        """A value that changes with the password, the role, or a new account of the same name."""
        return _hash_text(f"{self.role} {self.secret_hash}")

    def __repr__(self) -> str:
        return f"Account({self.actor!r})"  # without `secret_hash`


class AccountRepository:
    """The accounts in a gallery. Names are not case-sensitive, and each change is logged with `actor`."""

    def __init__(self, location: GalleryLocation, *, actor: str | None = None) -> None:
        self._location = location
        self._actor = actor or get_default_actor()

    def list_accounts(self, kind: AccountKind) -> list[Account]:
        with open_transaction(self._location) as db:
            return _fetch_accounts(db, "kind = ?", kind)

    def find_account(self, kind: AccountKind, name: str) -> Account | None:
        with open_transaction(self._location) as db:
            return next(
                iter(_fetch_accounts(db, "kind = ? AND name = ?", kind, fold_account_name(name))), None
            )

    def require_account(self, kind: AccountKind, name: str) -> Account:
        if account := self.find_account(kind, name):
            return account
        raise InputError(f"{self._location} has no {kind} {name}. `footfall {kind} list` shows the names.")

    def add_user(self, name: str, role: Role, password: str) -> Account:
        return self._insert_account(name, AccountKind.USER, role, _hash_password(password))

    def create_token(self, name: str, role: Role) -> str:
        """Return the new token, which cannot be read again."""
        token = _TOKEN_PREFIX + secrets.token_urlsafe(_TOKEN_BYTES)
        self._insert_account(name, AccountKind.TOKEN, role, _hash_text(token))
        return token

    def set_password(self, name: str, password: str) -> Account:
        account = self.require_account(AccountKind.USER, name)
        return self._update_user(account, "secret_hash", _hash_password(password), "has a new password")

    def set_role(self, name: str, role: Role) -> Account:
        return self._update_user(self.require_account(AccountKind.USER, name), "role", role, f"is {role}")

    def remove_account(self, kind: AccountKind, name: str) -> None:
        account = self.require_account(kind, name)
        with open_transaction(self._location, write=True) as db:
            db.execute_statement("DELETE FROM accounts WHERE kind = ? AND name = ?", kind, account.name)
            log_change(db, "account", None, self._actor, f"{kind} {account.name} removed")

    def authenticate_user(self, name: str, password: str) -> Account | None:
        """Return the user if `password` is theirs. An unknown name takes as long as a wrong password."""
        account = self.find_account(AccountKind.USER, name)
        password = unicodedata.normalize("NFKC", password)
        if account is None:
            PasswordHasher().hash(password)
            return None
        try:
            PasswordHasher().verify(account.secret_hash, password)
        except VerificationError:
            return None
        return account

    def authenticate_token(self, token: str) -> Account | None:
        """A token has 256 random bits, so a fast hash protects it."""
        with open_transaction(self._location) as db:
            accounts = _fetch_accounts(
                db, "kind = ? AND secret_hash = ?", AccountKind.TOKEN, _hash_text(token)
            )
        return next(iter(accounts), None)

    def _insert_account(self, name: str, kind: AccountKind, role: Role, secret_hash: str) -> Account:
        account = Account(fold_account_name(name), kind, role, secret_hash, time.time())
        with open_transaction(self._location, write=True) as db:
            if _fetch_accounts(db, "kind = ? AND name = ?", kind, account.name):
                raise InputError(
                    f"the {kind} {account.name} exists. Choose another name, or remove it first."
                )
            db.execute_statement("INSERT INTO accounts VALUES (?, ?, ?, ?, ?)", *account)
            log_change(db, "account", None, self._actor, f"{kind} {account.name} added as {role}")
        return account

    def _update_user(self, account: Account, column: str, value: str, description: str) -> Account:
        with open_transaction(self._location, write=True) as db:
            statement = f"UPDATE accounts SET {column} = ? WHERE kind = ? AND name = ?"
            db.execute_statement(statement, value, account.kind, account.name)
            log_change(db, "account", None, self._actor, f"user {account.name} {description}")
        return self.require_account(account.kind, account.name)


def copy_accounts(source: Database, target: Database) -> None:
    """Copy the accounts of `source`, except those whose names `target` has."""
    with source.open_transaction():
        accounts = _fetch_accounts(source, "TRUE")
    target.execute_many("INSERT INTO accounts VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", accounts)


def _fetch_accounts(db: Database, condition: str, *parameters: object) -> list[Account]:
    rows = db.execute_statement(f"SELECT * FROM accounts WHERE {condition} ORDER BY name", *parameters)
    return [Account(name, AccountKind(kind), Role(role), *others) for name, kind, role, *others in rows]


def fold_account_name(name: str) -> str:
    return normalise_name(name).lower()


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _hash_password(password: str) -> str:
    if not (MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH and password.isprintable()):
        raise InputError(
            f"a password has {MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH} printable characters. "
            "Several words make a good one."
        )
    require_extra("argon2", extra="web", feature="a password")
    return PasswordHasher().hash(unicodedata.normalize("NFKC", password))
