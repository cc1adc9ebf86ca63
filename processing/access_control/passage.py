"""The access-control state of one walk, and the tailgating rule."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from footfall.processing.access_control.actions import Admit, Alert, AlertKind, Denial
from footfall.processing.recognition.types import Direction, Walk


@dataclass(slots=True, eq=False)
class Passage:
    number: int
    first_s: float
    last_s: float = -math.inf
    walk: Walk | None = None
    """The evidence so far. It is released when the passage is settled."""
    direction: Direction | None = None
    is_oncoming: bool = False
    """The walker heads against the only direction in which the door admits."""
    is_final: bool = False
    admit: Admit | None = None
    """The walk's one admit. It may be shared with an earlier part of the same crossing."""
    is_denied: bool = False
    deferred_denial: Denial | None = None
    """Reported when the passage is settled, unless the walker's card has been decided by then."""
    is_repeat: bool = False
    is_watchlisted: bool = False
    was_certain: bool = False
    is_recognised: bool = False
    """The walk ended with a match that could have opened the door, had it been certain and in time."""
    is_match_overdue: bool = False
    has_mixed_steps: bool = False
    alert_kinds: set[AlertKind] = field(default_factory=set)

    @property
    def is_settled(self) -> bool:
        """Whether the walk has ended, and no card can be paired with it any more."""
        return self.walk is None

    def create_alerts(
        self, kind: AlertKind, time_s: float, arrived_s: float | None, person: str | None = None
    ) -> list[Alert]:
        """Return an alert of `kind`, unless the passage has had one."""
        if kind in self.alert_kinds:
            return []
        self.alert_kinds.add(kind)
        return [Alert(walk=self.number, person=person, kind=kind, time_s=time_s, arrived_s=arrived_s)]


def find_tailgaters(
    passages: Collection[Passage], card_admit_times_s: dict[Passage, float], open_s: float
) -> Iterator[Passage]:
    """Yield each unauthorised passage that overlaps an authorised one, or the door opening that it caused.

    Args:
        passages: The recent passages.
        card_admit_times_s: The passages that are presumed to hold an admitted card, with the admit's time.
        open_s: How long the door stays open after an admit.
    """
    admit_times_s = {passage: -math.inf for passage in passages if passage.is_recognised}
    admit_times_s |= {passage: passage.admit.time_s for passage in passages if passage.admit}
    admit_times_s |= card_admit_times_s
    for passage in passages:
        is_unidentified = passage.is_match_overdue and passage not in admit_times_s
        # An impostor whose steps were assigned to an admitted walker's track is entering too.
        if passage.is_oncoming or not (is_unidentified or passage.has_mixed_steps):
            continue
        if any(
            passage.last_s >= leader.first_s and passage.first_s <= max(leader.last_s, admit_s + open_s)
            for leader, admit_s in admit_times_s.items()
        ):
            yield passage
