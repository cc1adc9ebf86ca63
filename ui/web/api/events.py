"""The event log and its alerts."""

import asyncio
import io
import itertools
import time
from collections.abc import AsyncIterator, Generator
from dataclasses import asdict
from typing import Annotated

from litestar.concurrency import get_asyncio_executor, sync_to_thread
from litestar.params import FromPath, FromQuery, JSONBody, QueryParameter
from litestar.response import Stream

from footfall.daemon.gallery.accounts import Role
from footfall.daemon.gallery.descriptions import describe_log_entry
from footfall.daemon.gallery.event_log import DAY_S, LOG_ENTRY_KINDS, EventLog
from footfall.daemon.gallery.log_browser import LogBrowser, LogFilter, LogItem, LogPage
from footfall.daemon.gallery.names import normalise_name
from footfall.daemon.gallery.storage.schema import LogEntryKind
from footfall.ui.csv_writer import write_csv
from footfall.ui.services.log_listing import ALL_COLUMNS, parse_time
from footfall.ui.web.api.schemas import Acknowledgement, Event, EventPage, NoteRequest
from footfall.ui.web.routing import API, Context, RequestContext

PAGE_SIZE = 50
OPEN_ALERT_DAYS = 7
_ROWS_PER_CHUNK = 1000

Limit = Annotated[int, QueryParameter(ge=1, le=500)]
Offset = Annotated[int, QueryParameter(ge=0, le=10**9)]
Since = Annotated[str, QueryParameter(description="From this date or time on, in ISO 8601 format.")]
Until = Annotated[str, QueryParameter(description="Before this date or time, in ISO 8601 format.")]


@API.add_route("GET", "/events", Role.VIEWER)
def list_events(
    context: Context,
    kind: FromQuery[list[LogEntryKind] | None] = None,
    person: FromQuery[str] = "",
    station: FromQuery[str] = "",
    since: Since = "",
    until: Until = "",
    before: FromQuery[str] = "",
    limit: Limit = PAGE_SIZE,
) -> EventPage:
    """A page of the event log, newest first."""
    log_filter = _build_filter(kind, person, station, since, until)
    return _describe_page(
        context.open_repository(LogBrowser).fetch_page(log_filter, limit=limit, before_id=before)
    )


@API.add_route("GET", "/events.csv", Role.VIEWER, media_type="text/csv")
def export_events(
    context: Context,
    kind: FromQuery[list[LogEntryKind] | None] = None,
    person: FromQuery[str] = "",
    station: FromQuery[str] = "",
    since: Since = "",
    until: Until = "",
) -> Stream:
    """All matching entries as CSV, oldest first. The export is itself logged."""
    log_filter = _build_filter(kind, person, station, since, until)
    context.open_repository(LogBrowser).log_export()
    headers = {"Content-Disposition": 'attachment; filename="events.csv"'}
    return Stream(_iter_in_executor(_iter_csv(context, log_filter)), media_type="text/csv", headers=headers)


@API.add_route("GET", "/alerts", Role.VIEWER)
def list_open_alerts(context: Context, before: FromQuery[str] = "", limit: Limit = PAGE_SIZE) -> EventPage:
    """The alerts of the last seven days that nobody has acknowledged, newest first."""
    log_filter = LogFilter(kinds=["alert"], since_s=time.time() - OPEN_ALERT_DAYS * DAY_S)
    browser = context.open_repository(LogBrowser)
    return _describe_page(browser.fetch_page(log_filter, limit=limit, before_id=before, only_open=True))


@API.add_route("POST", "/alerts/{event_id:str}/acknowledgement", Role.OPERATOR)
def acknowledge_alert(context: Context, event_id: FromPath[str], data: JSONBody[NoteRequest]) -> Event:
    return _describe_item(context.open_repository(LogBrowser).acknowledge_alert(event_id, data.note))


def _build_filter(
    kinds: list[LogEntryKind] | None, person: str, station: str, since: str, until: str
) -> LogFilter:
    return LogFilter(
        kinds=kinds or LOG_ENTRY_KINDS,
        person=normalise_name(person) if person else None,
        station=station.replace("\0", "") or None,
        since_s=parse_time(since) if since else None,
        until_s=parse_time(until) if until else None,
    )


def _describe_page(page: LogPage) -> EventPage:
    return EventPage(list(map(_describe_item, page.items)), page.next_id)


def _describe_item(item: LogItem) -> Event:
    entry = item.acknowledgement
    return Event(
        id=item.id,
        person_id=item.person_uid,
        acknowledgement=Acknowledgement(entry.time, entry.actor, entry.reason) if entry else None,
        **describe_log_entry(item.entry),
    )


def _iter_csv(context: RequestContext, log_filter: LogFilter) -> Generator[str]:
    """Yield the file in chunks. Its byte order mark tells a spreadsheet the encoding."""
    events = map(describe_log_entry, EventLog(context.config.gallery).iter_entries(**asdict(log_filter)))
    yield f"\N{BYTE ORDER MARK}{','.join(ALL_COLUMNS)}\n"
    for chunk in itertools.batched(events, _ROWS_PER_CHUNK, strict=False):
        write_csv(
            buffer := io.StringIO(), ALL_COLUMNS, ([event[key] for key in ALL_COLUMNS] for event in chunk)
        )
        yield buffer.getvalue().partition("\n")[2]


async def _iter_in_executor(chunks: Generator[str]) -> AsyncIterator[str]:
    """Run and also close `chunks` in the executor, since an SQLite connection is bound to its thread."""
    try:
        while chunk := await sync_to_thread(lambda: next(chunks, "")):
            yield chunk
    finally:
        asyncio.get_running_loop().run_in_executor(get_asyncio_executor(), chunks.close)
