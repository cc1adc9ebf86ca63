"""The doors' health, who is inside, and live enrolment."""

import os
import time

import msgspec
from litestar.params import JSONBody

from footfall.daemon import commands
from footfall.daemon.client import Client
from footfall.daemon.gallery import door_health
from footfall.daemon.gallery.accounts import Role
from footfall.daemon.gallery.descriptions import format_time
from footfall.daemon.gallery.event_log import EventLog
from footfall.ui.web.api.events import PAGE_SIZE, Limit, Offset
from footfall.ui.web.api.schemas import Door, Enrolment, Occupant, OccupantPage, PersonRequest
from footfall.ui.web.routing import API, Context, RequestContext

_COMMAND_TIMEOUT_S = 10.0


@API.add_route("GET", "/doors", Role.VIEWER)
def list_doors(context: Context) -> list[Door]:
    """This station, and then the other doors of its site."""
    name = context.config.name
    problems = context.status.problems if context.status else [door_health.NO_REPORT]
    others = [door for door in door_health.fetch_door_health(context.config.gallery) if door.station != name]
    return [
        msgspec.convert(
            {"station": station, "healthy": not problems, "problems": problems, "time": format_time(unix_s)},
            Door,
            from_attributes=True,
        )
        for station, unix_s, problems in [(name, time.time(), problems), *sorted(others)]
    ]


@API.add_route("GET", "/inside", Role.VIEWER)
def list_occupants(context: Context, offset: Offset = 0, limit: Limit = PAGE_SIZE) -> OccupantPage:
    """A page of the people whose last walk with a direction was inward, latest first."""
    entries = EventLog(context.config.gallery).list_occupants()[::-1]
    occupants = [
        Occupant(entry.person or "", entry.time, entry.station) for entry in entries[offset:][:limit]
    ]
    return OccupantPage(occupants, len(entries))


@API.add_route("GET", "/enrolment", Role.VIEWER)
def get_enrolment(context: Context) -> Enrolment | None:
    """The enrolment in progress at this station, or else its last one."""
    if not (progress := context.status and context.status.enrolment):
        return None
    return Enrolment(
        person=progress.name,
        state=progress.state,
        accepted=progress.accepted,
        needed=progress.needed,
        unit=progress.unit,
        detail=progress.detail,
        rejected=[verdict.problem for verdict in progress.verdicts if verdict.problem],
    )


@API.add_route("POST", "/enrolment", Role.OPERATOR)
def start_enrolment(context: Context, data: JSONBody[PersonRequest]) -> None:
    """Enrol the next walks at this station under a new or an existing name."""
    _send_command(context, commands.Enrol(data.person, os.urandom(8).hex(), context.account.actor))


@API.add_route("DELETE", "/enrolment", Role.OPERATOR)
def cancel_enrolment(context: Context) -> None:
    _send_command(context, commands.CancelEnrolment())


def _send_command(context: RequestContext, command: commands.Command) -> None:
    with Client(context.config, []) as client:
        client.command(command, _COMMAND_TIMEOUT_S)
