"""The list of people, each person's page, and the three ways to add people."""

from typing import Any

import msgspec
from litestar import Response
from litestar.datastructures import UploadFile
from litestar.params import FromPath, FromQuery, RawBody
from litestar.response import Redirect

from footfall.daemon.gallery.accounts import Role
from footfall.daemon.gallery.log_browser import LogBrowser
from footfall.drivers.errors import InputError
from footfall.ui.services.card_list.dates import DateOrder
from footfall.ui.services.card_list.reader import MAX_FILE_BYTES
from footfall.ui.web.api import doors, events, people, schemas
from footfall.ui.web.api.events import PAGE_SIZE, Offset
from footfall.ui.web.api.people import HexId
from footfall.ui.web.rendering import build_url, redirect_back, redirect_to, render_page
from footfall.ui.web.routing import PAGES, Context, Form, HttpRequest

_SUGGESTION_COUNT = 8
_RECENT_EVENT_COUNT = 8
_DATE_ORDERS: dict[str, DateOrder] = {"dmy": "dmy", "mdy": "mdy"}

PAGES.add_route("POST", "/people/{person_id:str}/export", Role.ADMIN)(people.export_person)


@PAGES.add_route("GET", "/people", Role.VIEWER)
def show_people(
    request: HttpRequest, context: Context, name: FromQuery[str] = "", offset: Offset = 0
) -> Response[str]:
    page = people.list_people(context, name, offset)
    return render_page(request, "people.html", page=page, name=name, offset=offset, page_size=PAGE_SIZE)


@PAGES.add_route("POST", "/people", Role.VIEWER)
def search_people(request: HttpRequest, context: Context, form: Form) -> Response[Any]:
    """Text that may be a card number, or a part of one, gets into neither a URL nor the page."""
    text = form.get_text("text")
    has_only_digits = any(map(str.isdigit, text)) and not any(map(str.isalpha, text))
    if not (has_only_digits or "0x" in text.lower()):
        return redirect_to(request, build_url("/people", name=text))
    if context.account.role.includes_role(Role.OPERATOR):
        page = people.find_card_holders(context, schemas.CardRequest(text))
    else:
        page = people.list_people(context, text)
    return render_page(request, "people.html", page=page, name=None, offset=0, page_size=page.total)


@PAGES.add_route("GET", "/names", Role.VIEWER)
def suggest_names(context: Context, name: FromQuery[str] = "") -> list[str]:
    return [person.person for person in people.list_people(context, name, limit=_SUGGESTION_COUNT).people]


@PAGES.add_route("GET", "/people/{person_id:str}", Role.VIEWER)
def show_person(request: HttpRequest, context: Context, person_id: HexId) -> Response[str]:
    details = people.get_person(context, person_id)
    person = details.person
    stations = {
        context.config.name,
        *context.open_repository(LogBrowser).list_stations(),
        *(person.doors or ()),
    }
    return render_page(
        request,
        "person.html",
        details=details,
        stations=sorted({station.casefold(): station for station in sorted(stations)}.values()),
        events=events.list_events(context, person=person.person, limit=_RECENT_EVENT_COUNT).events,
    )


@PAGES.add_route("POST", "/people/{person_id:str}", Role.OPERATOR)
def update_person(request: HttpRequest, context: Context, person_id: HexId, form: Form) -> Redirect:
    """Each of the page's forms has only its own fields, so that an outdated page undoes no other change."""
    fields: dict[str, object] = {
        name: form.get_text(name) for name in schemas.PersonChanges.__struct_fields__ if name in form.fields
    }
    if "doors" in fields:
        fields["doors"] = None if fields["doors"] == "all" else form.list_texts("door")
    try:
        changes = msgspec.convert(fields, schemas.PersonChanges, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"the form is invalid: {error}. Reload the page.") from None
    people.update_person(context, person_id, changes)
    return redirect_back(request, "The change is saved.")


@PAGES.add_route("POST", "/people/{person_id:str}/forget", Role.ADMIN)
def forget_person(request: HttpRequest, context: Context, person_id: HexId) -> Redirect:
    people.forget_person(context, person_id)
    return redirect_to(request, "/people", "The person is erased from the gallery and the event log.")


@PAGES.add_route("POST", "/people/{person_id:str}/cards", Role.OPERATOR)
def add_card(request: HttpRequest, context: Context, person_id: HexId, form: Form) -> Redirect:
    card = people.add_card(context, person_id, schemas.CardRequest(form.get_text("number")))
    return redirect_back(request, f"The card {card.card} is added.")


@PAGES.add_route("POST", "/people/{person_id:str}/cards/{credential_id:str}", Role.OPERATOR)
def revoke_card(
    request: HttpRequest, context: Context, person_id: HexId, credential_id: HexId, form: Form
) -> Redirect:
    revocation = schemas.RevocationRequest("lost_since" in form.fields, form.get_text("lost_since"))
    card = people.revoke_card(context, person_id, credential_id, revocation)
    return redirect_back(
        request, f"The card {card.card} no longer opens. Suspend them to stop hands-free entry too."
    )


@PAGES.add_route("POST", "/people/{person_id:str}/batches/{batch_id:str}", Role.OPERATOR)
def remove_batch(
    request: HttpRequest, context: Context, person_id: HexId, batch_id: FromPath[str]
) -> Redirect:
    people.remove_batch(context, person_id, batch_id)
    return redirect_back(request, "Those steps are erased.")


@PAGES.add_route("GET", "/add", Role.OPERATOR)
def show_new_person(request: HttpRequest) -> Response[str]:
    return render_page(request, "add.html")


@PAGES.add_route("POST", "/add", Role.OPERATOR)
def add_person(request: HttpRequest, context: Context, form: Form) -> Redirect:
    data = schemas.NewPersonRequest(
        form.get_text("person"), form.get_text("number"), "consent" in form.fields, form.get_text("expires")
    )
    person = people.add_person(context, data).person
    return redirect_to(
        request, f"/people/{person.id}", f"{person.person} is added, and their card opens now."
    )


@PAGES.add_route("GET", "/import", Role.ADMIN)
def show_import(request: HttpRequest) -> Response[str]:
    return render_page(request, "import.html", result=None)


@PAGES.add_route("POST", "/import", Role.ADMIN, request_max_body_size=MAX_FILE_BYTES + 2**12)
def import_cards(request: HttpRequest, context: Context, form: Form) -> Response[str]:
    if not isinstance(upload := form.fields.get("file"), UploadFile):
        raise InputError("no file was sent. Choose the CSV file of the card list.")
    encoding, date_order = form.get_text("encoding") or "utf-8", _DATE_ORDERS.get(form.get_text("date_order"))
    result = people.import_cards(context, RawBody(upload.file.read()), encoding, date_order)
    return render_page(request, "import.html", result=result)


@PAGES.add_route("GET", "/enrol", Role.OPERATOR)
def show_enrolment(request: HttpRequest, context: Context) -> Response[str]:
    return render_page(request, "enrol.html", enrolment=doors.get_enrolment(context))


@PAGES.add_route("POST", "/enrol", Role.OPERATOR)
def start_enrolment(request: HttpRequest, context: Context, form: Form) -> Redirect:
    if "is_enrolled" not in form.fields:
        people.check_name_is_new(context, form.get_text("person"))
    doors.start_enrolment(context, schemas.PersonRequest(form.get_text("person")))
    return redirect_to(request, "/enrol")


@PAGES.add_route("POST", "/enrol/cancel", Role.OPERATOR)
def cancel_enrolment(request: HttpRequest, context: Context) -> Redirect:
    doors.cancel_enrolment(context)
    return redirect_to(request, "/enrol")
