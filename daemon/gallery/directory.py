"""Summaries of the people, and a paged search of them. Neither needs a recognition model."""

import re
import time
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from footfall.daemon.gallery.access_list import get_person_deny_reason
from footfall.daemon.gallery.person_repository import PersonRepository
from footfall.daemon.gallery.storage.connection import open_database, open_transaction
from footfall.daemon.gallery.storage.database import Database, format_placeholders, split_chunks
from footfall.daemon.gallery.storage.schema import AccessFlag, PersonRecord
from footfall.drivers.card_number import normalise_card_number
from footfall.drivers.errors import InputError
from footfall.processing.recognition.enrolment import EnrolmentSummary

DEFAULT_PAGE_SIZE = 50
_NON_ASCII = re.compile(r"[^\x00-\x7f]")
_COUNT_QUERIES = (
    "SELECT person, kind, count(*) FROM measured WHERE {} GROUP BY person, kind",
    "SELECT person, origin, count(*) FROM batches WHERE {} AND origin = 'learnt' GROUP BY person, origin",
    "SELECT person, 'card', count(*) FROM credentials WHERE {} AND revoked_s IS NULL GROUP BY person",
    "SELECT person, 'pending', count(DISTINCT walk) FROM unassigned_samples WHERE {} AND kind != 'mismatch'"
    " GROUP BY person",
)
"""Each selects a person's ID, what is counted, and the count."""


class HandsFreeState(StrEnum):
    """Whether a person can pass by footsteps alone, at a door whose mode allows it."""

    READY = "ready"
    """They have a learnt reference, or enough enrolled steps. Other footwear may still need the card."""
    LEARNING = "learning"
    """They have a card and have consented, so a door that learns will come to know them."""
    NEEDS_STEPS = "needs steps"
    """They must be enrolled, or have a card and consent to learning."""
    DISPUTED = "disputed"
    DENIED = "denied"
    """They are suspended, expired or on the watchlist, or have no door."""


@dataclass(frozen=True, slots=True, kw_only=True)
class PersonSummary:
    record: PersonRecord
    samples: EnrolmentSummary
    card_count: int
    """The number of cards that are not revoked."""
    learnt_walk_count: int
    pending_walk_count: int

    @property
    def hands_free_state(self) -> HandsFreeState:
        if get_person_deny_reason(self.record, time.time(), station=None):
            return HandsFreeState.DENIED
        if AccessFlag.DISPUTED in self.record.access_flags:
            return HandsFreeState.DISPUTED
        if self.learnt_walk_count or (self.samples.step_count and self.samples.is_sufficient):
            return HandsFreeState.READY
        can_learn = self.card_count and self.record.consent_s is not None
        return HandsFreeState.LEARNING if can_learn else HandsFreeState.NEEDS_STEPS


class PeoplePage(NamedTuple):
    people: list[PersonSummary]
    match_count: int
    """The number of people on all pages."""


class PersonDirectory(PersonRepository):
    def get_summary(self, name: str) -> PersonSummary:
        """Raise `InputError` if `name` is not enrolled."""
        with open_transaction(self.path) as db:
            return _build_summaries(db, [self._require_person(db, name)])[0]

    def find_name(self, uid: str) -> str | None:
        """Return the name of the enrolled person with this UID, or None."""
        with open_transaction(self.path) as db:
            name: str | None = db.fetch_scalar(
                "SELECT name FROM people WHERE uid = ? AND state != 'logged'", uid
            )
        return name

    def find_last_hands_free_s(self, name: str) -> float | None:
        """Return the Unix time of the person's latest admit by footsteps in the event log, or None."""
        query = """SELECT unix_s FROM log WHERE person = ? AND kind = 'admit' AND reason IN ('footsteps', '')
            ORDER BY unix_s DESC LIMIT 1"""  # the entries of release 0.2.0 have no method
        with open_transaction(self.path) as db:
            unix_s: float | None = db.fetch_scalar(query, self._require_person(db, name).id)
        return unix_s

    def search_people(
        self,
        text: str = "",
        *,
        offset: int = 0,
        limit: int | None = DEFAULT_PAGE_SIZE,
        predicate: Callable[[PersonRecord], bool] = lambda _: True,
        match_cards: bool = True,
    ) -> PeoplePage:
        """Return one page of the people who match `text` and `predicate`, sorted by name.

        Args:
            text: Words that must all occur in the name, in any order, case or accentuation. A whole card
                number also finds its holders.
            offset: The number of matches to skip.
            limit: The maximum size of the page, or None for no limit.
            predicate: A further condition.
            match_cards: If false, only names are searched, so that no card number can be guessed.
        """
        if offset < 0 or (limit or 0) < 0:
            raise InputError(f"offset {offset} and limit {limit} must not be negative. Give 0 or more.")
        words = _normalise_search_text(text).split()
        with open_database(self.path) as db:
            holder_ids = set()
            with db.open_transaction():  # briefly, because a reader of SQLite holds up the stations' writes
                all_records = db.list_person_records()
                with suppress(InputError):
                    number = normalise_card_number(text)
                    cards = db.fetch_credential_rows("number = ? OR number LIKE ?", number, f"%:{number}")
                    holder_ids = {card.person for card in cards if match_cards}
            keyed_records = sorted((_normalise_search_text(record.name), record) for record in all_records)
            for word in words:
                keyed_records = [
                    item for item in keyed_records if word in item[0] or item[1].id in holder_ids
                ]
            records = [record for _, record in keyed_records if predicate(record)]
            with db.open_transaction():
                return PeoplePage(_build_summaries(db, records[offset:][:limit]), len(records))


def _build_summaries(db: Database, records: Sequence[PersonRecord]) -> list[PersonSummary]:
    counts = {
        (person_id, item): count
        for chunk in split_chunks(records)
        for query in _COUNT_QUERIES
        for person_id, item, count in db.execute_statement(
            query.format(f"person IN ({format_placeholders(len(chunk))})"), *(record.id for record in chunk)
        )
    }
    return [
        PersonSummary(
            record=record,
            samples=EnrolmentSummary(
                name=record.name,
                left=counts.get((record.id, "left"), 0),
                right=counts.get((record.id, "right"), 0),
                cycles=counts.get((record.id, "cycle"), 0),
            ),
            card_count=counts.get((record.id, "card"), 0),
            learnt_walk_count=counts.get((record.id, "learnt"), 0),
            pending_walk_count=counts.get((record.id, "pending"), 0),
        )
        for record in records
    ]


def _normalise_search_text(text: str) -> str:
    """Return `text` without case and combining accents."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", text).casefold()
    return _NON_ASCII.sub(lambda match: "" if unicodedata.combining(match[0]) else match[0], decomposed)
