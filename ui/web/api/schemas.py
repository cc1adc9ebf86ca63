"""The API's requests and responses. A response has the fields of the corresponding command's `--json`."""

from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from footfall.daemon.gallery.directory import HandsFreeState
from footfall.daemon.gallery.storage.schema import CardState, LogEntryKind
from footfall.processing.tracking.live_enrolment import EnrolmentState

Time = Annotated[str, Meta(description="In ISO 8601 format, with the station's offset from UTC.")]
Expiry = Annotated[str, Meta(description="The last day of access, or a date and time, in ISO 8601 format.")]


class DoorProblem(Struct):
    component: str
    state: str
    detail: Annotated[str, Meta(description="The cause and the remedy.")]


class Door(Struct):
    station: str
    healthy: bool
    problems: list[DoorProblem]
    time: Time


class Occupant(Struct):
    person: str
    since: Time
    station: str


class OccupantPage(Struct):
    people: list[Occupant]
    total: int


class Acknowledgement(Struct):
    time: Time
    actor: str | None
    note: str


class Event(Struct):
    id: str
    event: LogEntryKind
    time: Time
    station: str | None
    person: str | None
    person_id: str | None
    reason: str | None
    score: float | None
    steps: int | None
    cycles: int | None
    direction: str | None
    walk: int | None
    actor: str | None
    acknowledgement: Acknowledgement | None


class EventPage(Struct):
    events: list[Event]
    next: Annotated[str | None, Meta(description="The `before` of the next page.")]


class Person(Struct):
    id: str
    person: str
    hands_free: HandsFreeState
    suspended: bool
    consent: bool
    expires: Time | None
    doors: list[str] | None
    exempt: bool
    watchlist: bool
    disputed: bool
    cards: int
    left: int
    right: int
    cycles: int
    enough: bool
    learnt_walks: int
    pending_walks: int


class PeoplePage(Struct):
    people: list[Person]
    total: int


class Card(Struct):
    credential_id: str
    card: Annotated[str, Meta(description="The number, masked.")]
    state: CardState
    issued: Time
    expires: Time | None
    revoked: Time | None
    lost: Time | None


class Batch(Struct):
    batch: str
    time: Time | None
    origin: str
    station: str | None
    actor: str | None
    left: int
    right: int
    cycles: int
    credential_id: str | None


class PersonDetails(Struct):
    person: Person
    cards: list[Card]
    batches: list[Batch]
    last_hands_free: Time | None


class ImportResult(Struct):
    new_people: int
    updated_people: int
    new_cards: int
    revoked_cards: int
    suspended: list[str]
    still_revoked: list[str]
    still_without_consent: list[str]
    skipped_lines: list[int]
    unused_columns: list[str]


class Enrolment(Struct):
    person: str
    state: EnrolmentState
    accepted: int
    needed: int
    unit: str
    detail: str
    rejected: Annotated[list[str], Meta(description="The reason for each sample that was not used.")]


class UnmatchedWalk(Struct):
    id: int
    time: Time
    station: str
    steps: int
    expires: Time


class WalkPage(Struct):
    walks: list[UnmatchedWalk]
    total: int


class Assignment(Struct):
    person: str
    batch: str | None
    detail: str


class _Request(Struct, forbid_unknown_fields=True):
    pass


class NoteRequest(_Request):
    note: str = ""


class PersonRequest(_Request):
    person: str


class CardRequest(_Request):
    number: str


class NewPersonRequest(_Request):
    person: str
    number: str
    consent: bool = False
    expires: Expiry | None = None


class RevocationRequest(_Request):
    lost: bool = False
    lost_since: Annotated[str | None, Meta(description="A date or time in ISO 8601 format.")] = None


class PersonChanges(_Request):
    """A field that is left out keeps its value."""

    person: str | UnsetType = UNSET
    suspended: bool | UnsetType = UNSET
    consent: bool | UnsetType = UNSET
    expires: Expiry | UnsetType | None = UNSET
    doors: list[str] | UnsetType | None = UNSET
    exempt: bool | UnsetType = UNSET
    watchlist: bool | UnsetType = UNSET
