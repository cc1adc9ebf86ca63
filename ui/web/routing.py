"""Declares routes, each with the role that it requires, and what their functions receive."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from litestar import Request, route
from litestar.datastructures import FormMultiDict
from litestar.di import NamedDependency
from litestar.handlers import HTTPRouteHandler
from litestar.params import SkipValidation

from footfall.daemon.definitions.messages import StationStatus
from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery.accounts import Account, Role

API_PATH = "/api/v1"

HttpRequest = Request[Any, Any, Any]


class RouteTable:
    def __init__(self) -> None:
        self.handlers: list[HTTPRouteHandler] = []

    def add_route[F: Callable[..., Any]](
        self, method: Literal["GET", "POST", "PATCH", "DELETE"], path: str, role: Role | None, **options: Any
    ) -> Callable[[F], F]:
        """Register a function for `role` and the roles above it, or for anyone if `role` is None.

        The function is returned unchanged, so that other routes can call it. It runs in a thread.
        """

        def register_function(function: F) -> F:
            name = getattr(function, "__name__", "")
            defaults: dict[str, Any] = {
                "operation_id": name,
                "summary": name.replace("_", " ").capitalize(),
                "description": f"{inspect.getdoc(function) or ''}\n\nRequires the role {role}.".strip(),
                "status_code": 204 if function.__annotations__["return"] is None else 200,
                "sync_to_thread": None if inspect.iscoroutinefunction(function) else True,
            }
            self.handlers.append(route(path, http_method=method, role=role, **defaults | options)(function))
            return function

        return register_function


@dataclass(frozen=True, slots=True)
class RequestContext:
    """The station that serves a request, and the account that made it."""

    config: Config
    status: StationStatus | None
    """None if the supervisor has not sent one lately."""
    account: Account

    def open_repository[T](self, repository_class: Callable[..., T]) -> T:
        """Return a `repository_class` of the gallery, which logs changes as the account's."""
        return repository_class(self.config.gallery, actor=self.account.actor)


class FormFields:
    def __init__(self, fields: FormMultiDict) -> None:
        self.fields = fields

    def get_text(self, name: str) -> str:
        return next(iter(self.list_texts(name)), "")

    def list_texts(self, name: str) -> list[str]:
        return [value for value in self.fields.getall(name, []) if isinstance(value, str)]


Context = NamedDependency[SkipValidation[RequestContext]]
Form = NamedDependency[SkipValidation[FormFields]]
API = RouteTable()
PAGES = RouteTable()
