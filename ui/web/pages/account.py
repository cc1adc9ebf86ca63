"""Signing in and out, the user's own password, and the static files."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from litestar import Response
from litestar.exceptions import NotFoundException, TooManyRequestsException
from litestar.params import FromPath
from litestar.response import Redirect

from footfall.daemon.gallery.accounts import (
    MIN_PASSWORD_LENGTH,
    Account,
    AccountRepository,
    Role,
    fold_account_name,
)
from footfall.drivers.errors import InputError
from footfall.ui.web.rendering import redirect_to, render_page
from footfall.ui.web.routing import PAGES, Context, Form, HttpRequest
from footfall.ui.web.security import LOGIN_WINDOW_S, LoginThrottle, start_session

log = logging.getLogger(__name__)

_STATIC_DIRECTORY = Path(__file__).parents[1] / "static"
_MEDIA_TYPES = {"console.css": "text/css", "console.js": "text/javascript", "icon.svg": "image/svg+xml"}
_HASH_EXECUTOR = ThreadPoolExecutor(1)
"""Passwords are hashed one at a time, because each takes 64 MB."""


@PAGES.add_route("GET", "/static/{name:str}", None, exclude_from_csrf=True)
def get_static_file(name: FromPath[str]) -> Response[bytes]:
    if name not in _MEDIA_TYPES:
        raise NotFoundException
    return Response((_STATIC_DIRECTORY / name).read_bytes(), media_type=_MEDIA_TYPES[name])


@PAGES.add_route("GET", "/login", None)
def show_login(request: HttpRequest) -> Response[str]:
    return render_page(request, "login.html", name="", is_rejected=False)


@PAGES.add_route("POST", "/login", None)
async def sign_in(request: HttpRequest, form: Form) -> Response[Any]:
    if account := await _check_password(request, form.get_text("name"), form.get_text("password")):
        start_session(request, account)
        return redirect_to(request, "/")
    response = render_page(request, "login.html", name=form.get_text("name"), is_rejected=True)
    response.status_code = 403
    return response


@PAGES.add_route("POST", "/logout", Role.VIEWER)
def sign_out(request: HttpRequest) -> Redirect:
    request.clear_session()
    return redirect_to(request, "/login")


@PAGES.add_route("GET", "/account", Role.VIEWER)
def show_account(request: HttpRequest) -> Response[str]:
    return render_page(request, "account.html", min_length=MIN_PASSWORD_LENGTH)


@PAGES.add_route("POST", "/account", Role.VIEWER)
async def change_password(request: HttpRequest, context: Context, form: Form) -> Redirect:
    name, password = context.account.name, form.get_text("new_password")
    if password != form.get_text("repeated_password"):
        raise InputError("the two new passwords differ. Type them again.")
    if not await _check_password(request, name, form.get_text("password")):
        raise InputError("your current password is wrong. Nothing was changed.")
    future = _HASH_EXECUTOR.submit(context.open_repository(AccountRepository).set_password, name, password)
    start_session(request, await asyncio.wrap_future(future))
    return redirect_to(
        request, "/account", "Your password is changed, and your other browsers are signed out."
    )


async def _check_password(request: HttpRequest, name: str, password: str) -> Account | None:
    try:
        name = fold_account_name(name)
    except InputError:
        return None
    throttle: LoginThrottle = request.app.state.throttle
    address = request.client.host if request.client else ""
    if not throttle.register_attempt(name, address):
        raise TooManyRequestsException(
            f"Too many wrong passwords. Try again in {LOGIN_WINDOW_S // 60} minutes."
        )
    accounts = AccountRepository(request.app.state.config.gallery)
    account = await asyncio.wrap_future(_HASH_EXECUTOR.submit(accounts.authenticate_user, name, password))
    if account:
        throttle.clear_attempts(name, address)
        log.info("%s signed in from %s.", account.actor, address)
    else:  # without the name, which may be a password that was typed in the wrong field
        log.warning("a wrong name or password came from %s.", address)
    return account
