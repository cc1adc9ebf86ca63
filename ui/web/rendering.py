"""Renders the Jinja templates, which escape every value, and redirects after a form."""

from datetime import date, datetime, timedelta
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import jinja2
from litestar import Response
from litestar.response import Redirect
from litestar.utils.empty import value_or_default
from litestar.utils.scope.state import ScopeState

from footfall.daemon.gallery.accounts import Role
from footfall.daemon.gallery.names import format_names
from footfall.ui.phrases import format_count, to_sentence_case
from footfall.ui.web import event_text
from footfall.ui.web.routing import HttpRequest


def _format_time(text: str, with_seconds: bool = False) -> str:
    """Format a time in ISO 8601 for reading, with no more of the date than is needed."""
    moment, today = datetime.fromisoformat(text), date.today()
    names = {today: "Today", today - timedelta(days=1): "Yesterday"}
    day = names.get(
        moment.date(), f"{moment.day} {moment:%b}" + f" {moment:%Y}" * (moment.year != today.year)
    )
    return f"{day} {moment:%H:%M}{f':{moment:%S}' * with_seconds}"


def _get_last_day(expires: str) -> date:
    return (datetime.fromisoformat(expires) - timedelta(seconds=1)).date()


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
)
_ENVIRONMENT.filters |= {
    "time": _format_time,
    "last_day": _get_last_day,
    "abbreviated": format_names,
    "counted": format_count,
    "sentence": to_sentence_case,
    "event_text": event_text.describe_event,
}


def render_page(request: HttpRequest, template_name: str, **values: object) -> Response[str]:
    account, session = request.scope.get("user"), request.scope.get("session")
    is_signed_in = isinstance(session, dict) and "user" in session
    notice = None
    if account and "x-refresh" not in request.headers:  # a refresh of another tab must not consume it
        notice = request.session.pop("notice", None)
    html = _ENVIRONMENT.get_template(template_name).render(
        account=account,
        is_operator=account and account.role.includes_role(Role.OPERATOR),
        is_admin=account and account.role.includes_role(Role.ADMIN),
        config=request.app.state.config,
        status=request.app.state.get_status() if is_signed_in else None,
        csrf_token=value_or_default(ScopeState.from_scope(request.scope).csrf_token, ""),
        path=request.url.path,
        notice=notice,
        **values,
    )
    return Response(html, media_type="text/html")


def build_url(path: str, **query: object) -> str:
    """Return `path` with the items of `query` that are not empty."""
    return f"{path}?{urlencode({key: value for key, value in query.items() if value})}".removesuffix("?")


def redirect_to(request: HttpRequest, url: str, message: str = "", *, is_error: bool = False) -> Redirect:
    """Redirect to `url`, whose page then shows `message` once."""
    if message:
        request.session["notice"] = {"text": message, "is_error": is_error}
    return Redirect(url, status_code=303)


def redirect_back(request: HttpRequest, message: str, *, is_error: bool = False) -> Redirect:
    """Redirect to the page that sent the form, which is always one of this server's."""
    referrer = urlsplit(request.headers.get("referer", ""))
    url = f"/{referrer.path.lstrip('/\\')}?{referrer.query}".removesuffix("?")
    return redirect_to(request, url, message, is_error=is_error)
