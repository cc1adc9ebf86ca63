"""The people with their cards and batches. A URL has a person's ID, and never a name or a card number."""

from dataclasses import asdict
from typing import Annotated

import msgspec
from litestar import Response
from litestar.exceptions import NotFoundException
from litestar.params import FromPath, FromQuery, JSONBody, PathParameter, RawBody
from msgspec import UNSET

from footfall.daemon.gallery import descriptions
from footfall.daemon.gallery.accounts import Role
from footfall.daemon.gallery.card_import import CardImporter
from footfall.daemon.gallery.credentials import (
    NO_CHANGES,
    UNKNOWN_LOSS_TIME_S,
    AccessChanges,
    CredentialRepository,
)
from footfall.daemon.gallery.directory import PersonDirectory, PersonSummary
from footfall.daemon.gallery.names import normalise_name
from footfall.daemon.gallery.personal_data import PersonalDataReader
from footfall.drivers.errors import InputError
from footfall.ui.services.card_list.dates import DateOrder, parse_expiry
from footfall.ui.services.card_list.reader import MAX_FILE_BYTES, parse_card_list, parse_doors
from footfall.ui.services.log_listing import parse_time
from footfall.ui.web.api import schemas
from footfall.ui.web.api.events import PAGE_SIZE, Limit, Offset
from footfall.ui.web.routing import API, Context, RequestContext
lazy from footfall.ui.export.archive import build_archive

HexId = Annotated[str, PathParameter(pattern="^[0-9a-f]{1,32}$")]


@API.add_route("GET", "/people", Role.VIEWER)
def list_people(
    context: Context, name: FromQuery[str] = "", offset: Offset = 0, limit: Limit = PAGE_SIZE
) -> schemas.PeoplePage:
    """A page of the people whose names contain all words of `name`, sorted by name."""
    directory = context.open_repository(PersonDirectory)
    page = directory.search_people(name, offset=offset, limit=limit, match_cards=False)
    return schemas.PeoplePage(list(map(_describe_person, page.people)), page.match_count)


@API.add_route("POST", "/cards/search", Role.OPERATOR)
def find_card_holders(context: Context, data: JSONBody[schemas.CardRequest]) -> schemas.PeoplePage:
    """The people who hold or held a card. It is a POST, so that the number is in no URL."""
    page = context.open_repository(PersonDirectory).search_people(data.number)
    return schemas.PeoplePage(list(map(_describe_person, page.people)), page.match_count)


@API.add_route("POST", "/people", Role.OPERATOR, status_code=201)
def add_person(context: Context, data: JSONBody[schemas.NewPersonRequest]) -> schemas.PersonDetails:
    """Add a person with their first card."""
    check_name_is_new(context, data.person)
    changes = AccessChanges(has_consent=data.consent, expires_s=parse_expiry(data.expires or ""))
    card = context.open_repository(CredentialRepository).add_card(data.person, data.number, changes)
    return get_person(context, card.holder.uid)


@API.add_route("GET", "/people/{person_id:str}", Role.VIEWER)
def get_person(context: Context, person_id: HexId) -> schemas.PersonDetails:
    name, directory = get_name(context, person_id), context.open_repository(PersonDirectory)
    details = {
        "person": _describe_person(directory.get_summary(name)),
        "cards": list(
            map(descriptions.describe_card, context.open_repository(CredentialRepository).list_cards(name))
        ),
        "batches": list(map(descriptions.describe_batch, directory.list_batches(name))),
        "last_hands_free": descriptions.format_time(directory.find_last_hands_free_s(name)),
    }
    return msgspec.convert(details, schemas.PersonDetails)


@API.add_route("PATCH", "/people/{person_id:str}", Role.OPERATOR)
def update_person(
    context: Context, person_id: HexId, data: JSONBody[schemas.PersonChanges]
) -> schemas.PersonDetails:
    """Rename or suspend a person, or change their access. Withdrawing consent erases what was learnt."""
    name, repository = get_name(context, person_id), context.open_repository(CredentialRepository)
    changes = AccessChanges(
        has_consent=data.consent,
        expires_s=UNSET if data.expires is UNSET else parse_expiry(data.expires or ""),
        doors=parse_doors(list(map(normalise_name, data.doors)))
        if isinstance(data.doors, list)
        else data.doors,
        is_exempt=data.exempt,
        is_watchlisted=data.watchlist,
    )
    if data.person is not UNSET and normalise_name(data.person) != name:
        repository.rename(name, name := normalise_name(data.person))
    if changes != NO_CHANGES:
        repository.update_access(name, changes)
    if data.suspended is not UNSET:
        (repository.suspend if data.suspended else repository.resume)(name)
    return get_person(context, person_id)


@API.add_route("DELETE", "/people/{person_id:str}", Role.ADMIN)
def forget_person(context: Context, person_id: HexId) -> None:
    """Erase a person from the gallery and the event log, permanently."""
    context.open_repository(PersonDirectory).forget(get_name(context, person_id))


@API.add_route("POST", "/people/{person_id:str}/export", Role.ADMIN, media_type="application/zip")
def export_person(context: Context, person_id: HexId) -> Response[bytes]:
    """All that is stored about a person as a zip file, with the whole numbers of their cards."""
    name, reader = get_name(context, person_id), context.open_repository(PersonalDataReader)
    content = build_archive(reader.read_personal_data(name))
    reader.log_export(name)
    headers = {"Content-Disposition": f'attachment; filename="export-{person_id[:8]}.zip"'}
    return Response(content, media_type="application/zip", headers=headers)


@API.add_route("POST", "/people/{person_id:str}/cards", Role.OPERATOR, status_code=201)
def add_card(context: Context, person_id: HexId, data: JSONBody[schemas.CardRequest]) -> schemas.Card:
    card = context.open_repository(CredentialRepository).add_card(get_name(context, person_id), data.number)
    return msgspec.convert(descriptions.describe_card(card), schemas.Card)


@API.add_route("POST", "/people/{person_id:str}/cards/{credential_id:str}/revocation", Role.OPERATOR)
def revoke_card(
    context: Context, person_id: HexId, credential_id: HexId, data: JSONBody[schemas.RevocationRequest]
) -> schemas.Card:
    """Revoke a card. If it is lost, what it has taught the doors since then is erased."""
    name, repository = get_name(context, person_id), context.open_repository(CredentialRepository)
    if credential_id not in [card.row.id for card in repository.list_cards(name)]:
        raise NotFoundException("This person has no card with that `credential_id`.")
    lost_s = parse_time(data.lost_since) if data.lost_since else UNKNOWN_LOSS_TIME_S if data.lost else None
    (card,) = repository.revoke_cards(name, credential_id, lost_s).cards
    return msgspec.convert(descriptions.describe_card(card), schemas.Card)


@API.add_route("DELETE", "/people/{person_id:str}/batches/{batch_id:str}", Role.OPERATOR)
def remove_batch(context: Context, person_id: HexId, batch_id: FromPath[str]) -> None:
    """Erase a batch. The `batch_id` "learnt" erases all learnt batches and pending walks."""
    name, directory = get_name(context, person_id), context.open_repository(PersonDirectory)
    if batch_id == "learnt":
        directory.remove_learnt_batches(name)
    else:
        directory.remove_batch(name, batch_id)


@API.add_route("POST", "/cards/import", Role.ADMIN, request_max_body_size=MAX_FILE_BYTES)
def import_cards(
    context: Context,
    body: RawBody,
    encoding: FromQuery[str] = "utf-8",
    date_order: FromQuery[DateOrder | None] = None,
) -> schemas.ImportResult:
    """Import the request's body, a panel's list as CSV. It imports all or nothing."""
    card_list = parse_card_list(body, encoding=encoding, date_order=date_order)
    report = context.open_repository(CardImporter).import_cardholders(card_list.cardholders)
    return schemas.ImportResult(
        **asdict(report),
        skipped_lines=card_list.skipped_line_numbers,
        unused_columns=card_list.unused_headings,
    )


def get_name(context: RequestContext, person_id: str) -> str:
    if name := context.open_repository(PersonDirectory).find_name(person_id):
        return name
    raise NotFoundException("Nobody has that ID. The person may have been forgotten.")


def check_name_is_new(context: RequestContext, name: str) -> None:
    """Raise `InputError` if `name` is enrolled, so that two people of one name are not merged."""
    if (name := normalise_name(name)) in context.open_repository(PersonDirectory).list_names():
        raise InputError(f"{name} already exists. Open their page, or give another person another name.")


def _describe_person(summary: PersonSummary) -> schemas.Person:
    return msgspec.convert({"id": summary.record.uid} | descriptions.describe_person(summary), schemas.Person)
