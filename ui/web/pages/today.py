"""Today, and who is inside."""

from datetime import date

from litestar import Response

from footfall.daemon.gallery.accounts import Role
from footfall.ui.web.api import doors, events
from footfall.ui.web.rendering import render_page
from footfall.ui.web.routing import PAGES, Context, HttpRequest

_EVENT_COUNT = 15
_ALERT_COUNT = 5
_OCCUPANT_COUNT = 8
_OCCUPANT_PAGE_SIZE = 200


@PAGES.add_route("GET", "/", Role.VIEWER)
def show_today(request: HttpRequest, context: Context) -> Response[str]:
    today = date.today()
    return render_page(
        request,
        "today.html",
        today=today,
        doors=doors.list_doors(context),
        alerts=events.list_open_alerts(context, limit=_ALERT_COUNT),
        events=events.list_events(context, ["admit", "deny", "alert"], since=str(today), limit=_EVENT_COUNT),
        occupants=doors.list_occupants(context, limit=_OCCUPANT_COUNT),
    )


@PAGES.add_route("GET", "/inside", Role.VIEWER)
def show_occupants(request: HttpRequest, context: Context, offset: events.Offset = 0) -> Response[str]:
    page = doors.list_occupants(context, offset, _OCCUPANT_PAGE_SIZE)
    return render_page(request, "inside.html", page=page, offset=offset, page_size=_OCCUPANT_PAGE_SIZE)
