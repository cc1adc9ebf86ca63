"""Assembles the Litestar application from the route tables, and turns errors into responses."""

import functools
import logging
from collections.abc import Callable
from typing import Any

from litestar import Litestar, Response, Router
from litestar.config.csrf import CSRFConfig
from litestar.datastructures import State
from litestar.di import Provide
from litestar.exceptions import HTTPException, ValidationException
from litestar.middleware import DefineMiddleware
from litestar.middleware.session import SessionMiddleware
from litestar.middleware.session.server_side import ServerSideSessionConfig
from litestar.openapi import OpenAPIConfig
from litestar.openapi.spec import Components, SecurityScheme
from litestar.response import Redirect

from footfall.daemon.client import StationNotFoundError
from footfall.daemon.definitions.messages import StationStatus
from footfall.daemon.definitions.settings import Config, get_data_directory
from footfall.daemon.gallery.accounts import AccountRepository, Role
from footfall.daemon.gallery.storage.database import DatabaseUnavailableError
from footfall.daemon.gallery.storage.sqlite_backend import CorruptDatabaseError, DatabaseBusyError
from footfall.drivers.errors import InputError
from footfall.ui.web import security
from footfall.ui.web.pages import account, events, people, review, today  # noqa: F401 (they register routes)
from footfall.ui.web.rendering import redirect_back, render_page
from footfall.ui.web.routing import API, API_PATH, PAGES, FormFields, HttpRequest, RequestContext

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 2**14
"""The limit of every request but the import of a card list."""
_UNAVAILABLE_ERRORS = DatabaseUnavailableError, DatabaseBusyError, CorruptDatabaseError, StationNotFoundError


def create_app(config: Config, get_status: Callable[[], StationStatus | None]) -> security.OriginGuard:
    assert config.web
    is_secure = bool(config.web.certificate_file)
    cookie_prefix = f"{'__Host-' * is_secure}footfall-{config.web.port}"  # a host's ports share its cookies
    session_config = ServerSideSessionConfig(
        key=f"{cookie_prefix}-session", max_age=security.SESSION_LIFETIME_S, secure=is_secure
    )
    sessions = DefineMiddleware(SessionMiddleware, backend=security.SessionBackend(session_config))
    roles = DefineMiddleware(security.guard_role, accounts=AccountRepository(config.gallery))
    app = Litestar(
        [Router("/", route_handlers=PAGES.handlers, middleware=[sessions, roles]), _create_api_router(roles)],
        csrf_config=CSRFConfig(
            secret=security.load_csrf_secret(get_data_directory() / "web-csrf-key"),
            cookie_name=f"{cookie_prefix}-csrf",
            cookie_secure=is_secure,
            cookie_httponly=True,
        ),
        exception_handlers={Exception: _handle_error},
        state=State({"config": config, "get_status": get_status, "throttle": security.LoginThrottle()}),
        dependencies={"context": Provide(_get_context), "form": Provide(_read_form)},
        request_max_body_size=MAX_BODY_BYTES,
        openapi_config=None,
        logging_config=None,
    )
    return security.OriginGuard(app, config.web)


def _create_api_router(*middleware: DefineMiddleware) -> Router:
    return Router(
        API_PATH, route_handlers=API.handlers, middleware=middleware, opt={"exclude_from_csrf": True}
    )


@API.add_route("GET", "/openapi.json", Role.VIEWER)
def get_openapi_description() -> dict[str, Any]:
    return _build_openapi_description()


@functools.cache
def _build_openapi_description() -> dict[str, Any]:
    """Use an application that is never served, because Litestar would add routes that have no role."""
    openapi_config = OpenAPIConfig(
        "footfall",
        "1",
        components=Components(security_schemes={"token": SecurityScheme("http", scheme="bearer")}),
        security=[{"token": []}],
    )
    app = Litestar(
        [_create_api_router()],
        dependencies={"context": Provide(_get_context)},
        openapi_config=openapi_config,
        logging_config=None,
    )
    return app.openapi_schema.to_schema()


async def _get_context(request: HttpRequest) -> RequestContext:
    return RequestContext(request.app.state.config, request.app.state.get_status(), request.user)


async def _read_form(request: HttpRequest) -> FormFields:
    return FormFields(await request.form())


def _handle_error(request: HttpRequest, error: Exception) -> Response[Any]:
    status_code, message = _describe_error(request, error)
    if security.is_api_request(request):
        headers = error.headers if isinstance(error, HTTPException) else None
        return Response(
            {"status_code": status_code, "detail": message}, status_code=status_code, headers=headers
        )
    if status_code == 401:
        return Redirect("/login", status_code=303)
    if status_code == 400 and request.method == "POST" and request.scope.get("user"):
        return redirect_back(request, message, is_error=True)
    response = render_page(request, "error.html", message=message, status_code=status_code)
    response.status_code = status_code
    if message.startswith("CSRF"):  # the library would keep a cookie that another key signed
        assert request.app.csrf_config
        csrf_config = request.app.csrf_config
        response.set_cookie(csrf_config.cookie_name, max_age=0, secure=csrf_config.cookie_secure)
    return response


def _describe_error(request: HttpRequest, error: Exception) -> tuple[int, str]:
    """Return the status code and the message. Only an account gets to see the cause of an outage."""
    if isinstance(error, ValidationException) and isinstance(error.extra, list):
        return 400, " ".join(f"`{item.get('key', 'body')}`: {item['message']}." for item in error.extra)
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if not isinstance(error, InputError | OSError):
        log.error("unhandled exception in the console", exc_info=error)
        return 500, "This is a bug in footfall. The station's log has the details."
    if not request.scope.get("user"):
        return 503, "The console can't read the gallery, which holds the accounts. Try again in a moment."
    return 503 if isinstance(error, (*_UNAVAILABLE_ERRORS, OSError)) else 400, str(error)
