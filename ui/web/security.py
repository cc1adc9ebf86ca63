"""The checks that every request passes: its host and origin, and then its account and role."""

import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, override
from urllib.parse import urlsplit

from litestar import Litestar
from litestar.concurrency import sync_to_thread
from litestar.connection import ASGIConnection
from litestar.datastructures import Headers, MutableScopeHeaders
from litestar.exceptions import NotAuthorizedException, PermissionDeniedException
from litestar.middleware.session.server_side import ServerSideSessionBackend
from litestar.response.base import ASGIResponse
from litestar.types import ASGIApp, Empty, Message, Receive, Scope, ScopeSession, Send

from footfall.daemon.definitions.web_settings import WebSettings, is_loopback_host
from footfall.daemon.gallery.accounts import Account, AccountKind, AccountRepository, Role
from footfall.drivers.common.atomic import write_file_atomically
from footfall.drivers.common.system import create_private_directory
from footfall.ui.web.routing import API_PATH

SESSION_LIFETIME_S = 12 * 3600
LOGIN_WINDOW_S = 300
MAX_ATTEMPTS_PER_NAME = 5
MAX_ATTEMPTS_PER_ADDRESS = 20
_RESPONSE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}

Connection = ASGIConnection[Any, Any, Any, Any]


@dataclass(frozen=True, slots=True)
class OriginGuard:
    """Wraps `application`, so that no other site's page can send it a request or read a response.

    Without TLS the Host header must name loopback, to defeat DNS rebinding. With TLS the certificate does so.
    """

    application: Litestar
    settings: WebSettings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableScopeHeaders.from_message(message).update(_RESPONSE_HEADERS)
            await send(message)

        headers = Headers(scope["headers"])
        handler: ASGIApp = self.application
        if not (self.settings.certificate_file or _is_loopback_authority(headers.get("host", ""))):
            body = f"Without TLS the console answers only at a loopback address, such as {self.settings.url}"
            handler = ASGIResponse(body=body.encode(), status_code=421, media_type="text/plain")
        elif scope.get("method") != "GET" and headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            body = "The console accepts no request from another site's page."
            handler = ASGIResponse(body=body.encode(), status_code=403, media_type="text/plain")
        await handler(scope, receive, send_with_headers)


def _is_loopback_authority(authority: str) -> bool:
    with suppress(ValueError):
        return is_loopback_host(urlsplit(f"//{authority}").hostname or "")
    return False


def guard_role(app: ASGIApp, accounts: AccountRepository) -> ASGIApp:
    """Wrap a route's `app`, so that it gets only requests of its role. No body is read before this check.

    The account is read for each request, so that a change to it applies at once.
    """

    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        scope["user"] = None
        if role := scope["route_handler"].opt.get("role", Role.ADMIN):
            account = scope["user"] = await sync_to_thread(_find_account, Connection(scope), accounts)
            if not account:
                raise NotAuthorizedException(
                    "Send `Authorization: Bearer TOKEN`, with a token from `footfall token create`.",
                    headers={"WWW-Authenticate": "Bearer"},
                )
            if not account.role.includes_role(role):
                raise PermissionDeniedException(f"This needs the role {role}, and yours is {account.role}.")
        await app(scope, receive, send)

    return handle_request


def is_api_request(connection: Connection) -> bool:
    return connection.scope["path"].startswith(API_PATH)


def _find_account(connection: Connection, accounts: AccountRepository) -> Account | None:
    """The API takes only tokens, so it needs no CSRF check. The pages take only sessions."""
    if is_api_request(connection):
        scheme, _, token = connection.headers.get("authorization", "").partition(" ")
        return accounts.authenticate_token(token.strip()) if scheme.lower() == "bearer" else None
    session = connection.scope.get("session")
    if not isinstance(session, dict) or session.get("expires_s", 0) < time.time():
        return None
    account = accounts.find_account(AccountKind.USER, session["user"])
    if account and account.fingerprint == session["fingerprint"]:
        return account
    session["expires_s"] = 0
    return None


def start_session(connection: Connection, account: Account) -> None:
    expires_s = time.time() + SESSION_LIFETIME_S
    connection.set_session({"user": account.name, "fingerprint": account.fingerprint, "expires_s": expires_s})
    connection.state.is_new_session = True


class SessionBackend(ServerSideSessionBackend):
    """Creates a session only at a login, with a new ID, and writes one only if the request changed it.

    The base class would adopt an ID that the client chose, and let a slow request undo a logout.
    """

    @override
    async def load_from_connection(self, connection: Connection) -> dict[str, Any]:
        session = await super().load_from_connection(connection)
        connection.state.loaded_session = dict(session)
        return session

    @override
    def get_session_id(self, connection: Connection) -> str:
        is_new = connection.state.get("is_new_session")
        return self.generate_session_id() if is_new else super().get_session_id(connection)

    @override
    async def store_in_message(
        self, scope_session: ScopeSession, message: Message, connection: Connection
    ) -> None:
        store = self.config.get_store_from_app(connection.app)
        old_id = connection.cookies.get(self.config.key, "")
        if connection.state.get("is_new_session"):
            await store.delete(old_id)
        elif scope_session == connection.state.loaded_session or not await store.exists(old_id):
            return
        await super().store_in_message(scope_session or Empty, message, connection)


class LoginThrottle:
    """Limits the password attempts within `LOGIN_WINDOW_S`, by user name and by client address."""

    def __init__(self) -> None:
        self._attempts: list[tuple[float, str, str]] = []

    def register_attempt(self, name: str, address: str) -> bool:
        """Count an attempt, before its password is checked. Return False if a limit is reached."""
        now_s = time.monotonic()
        self._attempts = [attempt for attempt in self._attempts if attempt[0] > now_s - LOGIN_WINDOW_S]
        if (
            sum(attempt[1] == name for attempt in self._attempts) >= MAX_ATTEMPTS_PER_NAME
            or sum(attempt[2] == address for attempt in self._attempts) >= MAX_ATTEMPTS_PER_ADDRESS
        ):
            return False
        self._attempts.append((now_s, name, address))
        return True

    def clear_attempts(self, name: str, address: str) -> None:
        self._attempts = [attempt for attempt in self._attempts if attempt[1:] != (name, address)]


def load_csrf_secret(path: Path) -> str:
    """Return the key in the private file `path`, or a new one. It lets open forms survive a restart."""
    with suppress(OSError):
        return path.read_bytes().hex()
    secret = secrets.token_bytes()
    with suppress(OSError):  # on a full disk, the key lasts as long as the process
        create_private_directory(path.parent)
        with write_file_atomically(path) as temporary_path:
            temporary_path.write_bytes(secret)
    return secret.hex()
