"""People, cards, batches and log entries as JSON objects, for the commands and the export."""

import time
from datetime import datetime
from typing import Any

from footfall.daemon.gallery.credentials import Card
from footfall.daemon.gallery.event_log import LogEntry
from footfall.daemon.gallery.person_repository import BatchSummary
from footfall.daemon.gallery.storage.schema import AccessFlag, CardState, PersonRecord, PersonState
lazy from footfall.daemon.gallery.directory import PersonSummary


def format_time(unix_s: float | None) -> str | None:
    """Return the local time in ISO 8601 format, or None for an absent or unknown time."""
    return datetime.fromtimestamp(unix_s).astimezone().isoformat(timespec="seconds") if unix_s else None


def describe_access(record: PersonRecord) -> dict[str, Any]:
    return {
        "person": record.name,
        "expires": format_time(record.expires_s),
        "doors": record.door_names,
        "consent": record.consent_s is not None,
        "exempt": AccessFlag.EXEMPT in record.access_flags,
        "watchlist": AccessFlag.WATCHLIST in record.access_flags,
        "disputed": AccessFlag.DISPUTED in record.access_flags,
    }


def describe_card(card: Card, *, show_number: bool = False) -> dict[str, Any]:
    """Describe the card with its holder's access. `expires` is the earlier of the two expiries."""
    expires_s = min(filter(None, (card.row.expires_s, card.holder.expires_s)), default=None)
    state = card.row.get_state(time.time())
    if state == CardState.VALID and expires_s and expires_s <= time.time():
        state = CardState.EXPIRED
    return describe_access(card.holder) | {
        "card": card.row.number if show_number else card.masked_number,
        "credential_id": card.row.id,
        "state": state,
        "expires": format_time(expires_s),
        "issued": format_time(card.row.issued_s),
        "revoked": format_time(card.row.revoked_s),
        "lost": format_time(card.row.lost_s),
    }


def describe_batch(batch: BatchSummary) -> dict[str, Any]:
    return {
        "batch": batch.id,
        "time": format_time(batch.unix_s),
        "origin": batch.origin,
        "station": batch.station,
        "actor": batch.actor,
        "left": batch.left,
        "right": batch.right,
        "cycles": batch.cycles,
        "credential_id": batch.credential,
    }


def describe_log_entry(entry: LogEntry) -> dict[str, Any]:
    return {
        "event": entry.kind,
        "time": entry.time,
        "station": entry.station or None,
        "person": entry.person,
        "reason": entry.reason or None,
        "score": entry.score and round(entry.score, 2),
        "steps": entry.steps,
        "cycles": entry.cycles,
        "direction": entry.direction,
        "walk": entry.walk,
        "actor": entry.actor,
    }


def describe_person(summary: PersonSummary) -> dict[str, Any]:
    samples = summary.samples
    return {
        "person": samples.name,
        "left": samples.left,
        "right": samples.right,
        "cycles": samples.cycles,
        "enough": samples.is_sufficient,
        "suspended": summary.record.state == PersonState.SUSPENDED,
        "cards": summary.card_count,
        "hands_free": summary.hands_free_state,
        "learnt_walks": summary.learnt_walk_count,
        "pending_walks": summary.pending_walk_count,
    } | describe_access(summary.record)
