"""The event log, its export, and the acknowledgement of alerts."""

from datetime import date, timedelta
from typing import Any, Literal

from litestar import Response
from litestar.params import FromPath, FromQuery
from litestar.response import Redirect

from footfall.daemon.gallery.accounts import Role
from footfall.daemon.gallery.event_log import LOG_ENTRY_KINDS
from footfall.daemon.gallery.log_browser import LogBrowser
from footfall.daemon.gallery.storage.schema import LogEntryKind
from footfall.drivers.errors import InputError
from footfall.ui.web.api import events, people
from footfall.ui.web.api.schemas import NoteRequest
from footfall.ui.web.event_text import LABEL_BY_KIND, get_kind_label
from footfall.ui.web.rendering import build_url, redirect_back, render_page
from footfall.ui.web.routing import PAGES, Context, Form, HttpRequest

_KIND_LABELS = {kind: get_kind_label(kind) for kind in (*LABEL_BY_KIND, *LOG_ENTRY_KINDS)}


@PAGES.add_route("GET", "/events", Role.VIEWER)
def show_events(
    request: HttpRequest,
    context: Context,
    person: FromQuery[str] = "",
    station: FromQuery[str] = "",
    kind: FromQuery[Literal[LogEntryKind, ""]] = "",
    first_day: FromQuery[str] = "",
    last_day: FromQuery[str] = "",
    before: FromQuery[str] = "",
    as_csv: FromQuery[bool] = False,
) -> Response[Any]:
    if (person := person.strip()) and (matches := people.list_people(context, person, limit=1)).total == 1:
        person = matches.people[0].person
    try:
        until = last_day and str(date.fromisoformat(last_day) + timedelta(days=1))
    except ValueError, OverflowError:
        raise InputError("the last day is not a date. Write it as 2027-01-31.") from None
    arguments = context, [kind] if kind else None, person, station, first_day, until
    if as_csv:
        return events.export_events(*arguments)
    page = events.list_events(*arguments, before)
    query = {"person": person, "station": station, "kind": kind, "first_day": first_day, "last_day": last_day}
    return render_page(
        request,
        "events.html",
        events=page.events,
        query=query,
        kind_labels=_KIND_LABELS,
        stations=context.open_repository(LogBrowser).list_stations(),
        newest_url=before and build_url("/events", **query),
        older_url=page.next and build_url("/events", **query, before=page.next),
        csv_url=build_url("/events", **query, as_csv="true"),
    )


@PAGES.add_route("POST", "/alerts/{event_id:str}", Role.OPERATOR)
def acknowledge_alert(
    request: HttpRequest, context: Context, event_id: FromPath[str], form: Form
) -> Redirect:
    events.acknowledge_alert(context, event_id, NoteRequest(form.get_text("note")))
    return redirect_back(request, "The alert is acknowledged.")
