"""In-memory history of the walks and non-foot objects that the window has received, bounded in size."""

import time
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import datetime

from footfall.daemon.definitions.messages import Timeline
from footfall.daemon.gallery.review import UnmatchedWalk
from footfall.processing.events import DoorEvent
from footfall.processing.foot_pose.laterality import assign_laterality
from footfall.processing.recognition.types import Candidate, Decision, EncodedStep, WalkUpdate
from footfall.processing.steps.step import MatObject, Step
from footfall.ui.monitor.state.door_outcome import DoorOutcome

MAX_ENTRY_COUNT = 200
MAX_STEPS_PER_WALK = 64
"""Only the latest steps of a longer walk are retained."""
MAX_TOTAL_BYTES = 100_000_000
OBJECT_MERGE_GAP_S = 2.0
"""Objects separated by less than this gap, such as the taps of a cane, are merged into one entry."""


@dataclass(eq=False, kw_only=True)
class HistoryEntry:
    """One walk, one card that is paired with no walk, or one group of non-foot objects."""

    decision: Decision | None = None
    footprints: list[EncodedStep] = field(default_factory=list)
    """The finished steps."""
    snapshots: list[EncodedStep] = field(default_factory=list)
    """The latest snapshot of each foot in stance. A snapshot has no pressure frames."""
    objects: list[MatObject] = field(default_factory=list)
    outcome: DoorOutcome = field(default_factory=DoorOutcome)
    enrolling_name: str | None = None
    """The name that was being enrolled during the walk."""
    assigned_name: str | None = None
    """The name that the operator assigned the walk to."""
    assigned_batch_id: str | None = None
    """The batch that the assignment added to that person."""
    stored_walk: UnmatchedWalk | None = None
    """Set if the walk was read from the review store, in which case it has no `decision`."""
    file_name: str | None = None
    """The name of the replayed file, or None for a live walk."""
    date: datetime = field(default_factory=datetime.now)
    updated_s: float = field(default_factory=time.monotonic)

    @property
    def walk_number(self) -> int:
        return self.decision.walk if self.decision else 0

    @property
    def has_alert(self) -> bool:
        return bool(self.outcome.alert_kinds)

    @property
    def is_open(self) -> bool:
        return self.decision is not None and not self.decision.final

    @property
    def steps(self) -> list[Step]:
        return [footprint.step for footprint in self.footprints]

    @property
    def names(self) -> list[str]:
        """The names associated with the walk, in descending order of confidence."""
        decided_name = self.decision and self.decision.person
        return [
            name
            for name in (self.assigned_name, self.outcome.admitted_name, self.enrolling_name, decided_name)
            if name
        ]

    @property
    def person(self) -> str | None:
        return next(iter(self.names), None)

    @property
    def size_bytes(self) -> int:
        return sum(step.pressure_kpa.nbytes for step in self.steps)


class WalkHistory:
    """Accumulates walk updates into entries.

    Several walks can be open at once, and a walk's final update holds all of its steps.
    """

    def __init__(self) -> None:
        self.entries: list[HistoryEntry] = []
        """Ordered by start."""
        self.recent_walks: list[HistoryEntry] = []
        """The walks that are open, have an alert, or have no successor yet."""
        self.latest_walk: HistoryEntry | None = None
        """The last walk that started since the last seek or source change."""
        self.enrolling_name: str | None = None
        self.file_name: str | None = None
        self.timeline = Timeline()
        """The timeline of the replayed file, which gives the dates of a recording's walks."""
        self.change_count = 0
        self._entry_by_walk_number: dict[int, HistoryEntry] = {}

    def add_update(self, update: WalkUpdate, received_s: float) -> None:
        decision = update.decision
        walk = self._entry_by_walk_number.get(update.decision.walk)
        if walk is None or not walk.is_open:
            # An alert with an equal or higher walk number is from the previous iteration of a looped file.
            self.recent_walks = [
                entry
                for entry in self.recent_walks
                if entry.is_open or (entry.has_alert and entry.walk_number < decision.walk)
            ]
            walk = self._create_entry(decision.time_s)
            self._entry_by_walk_number[decision.walk] = walk
            self.latest_walk = walk
            self.recent_walks.append(walk)
        walk.decision = decision
        walk.updated_s = received_s
        walk.enrolling_name = walk.enrolling_name or self.enrolling_name
        if footprint := update.footprint:
            self._drop_snapshots(footprint.step)
            if footprint.step.down:
                walk.snapshots = [*walk.snapshots, footprint]
            else:
                walk.footprints = [*walk.footprints, footprint][-MAX_STEPS_PER_WALK:]
        if decision.final:
            walk.footprints = _finalize_footprints(update.walk.footprints[-MAX_STEPS_PER_WALK:])
            walk.snapshots = []
            if not (update.walk.footprints or decision.cycles or decision.ignored):
                self._remove_entries(lambda entry: entry is walk)  # reclassified as a non-foot object
        self.change_count += 1
        if not (footprint and footprint.step.down):
            self._prune_entries()

    def add_door_event(self, event: DoorEvent, received_s: float) -> None:
        """Add `event` to its walk, whose first update precedes it. A card with no walk gets its own entry."""
        if event["walk"] is not None:
            entry = self._entry_by_walk_number.get(event["walk"])
        elif event["event"] == "alert":  # it follows the denial of its card
            entry = next((entry for entry in reversed(self.entries) if entry.outcome.is_card_denied), None)
        else:
            self.hide_finished_walks()
            entry = self._create_entry(event["time_s"])
        if entry is None:
            return
        entry.outcome.add_event(event)
        if event["event"] != "deny" or entry.outcome.is_card_denied:  # a late denial is no news
            entry.updated_s = received_s
            self.recent_walks = [
                other for other in self.entries if other is entry or other in self.recent_walks
            ]
        self._prune_entries()

    def add_object(self, mat_object: MatObject) -> None:
        self._drop_snapshots(mat_object)
        object_entry = next((entry for entry in reversed(self.entries) if entry.objects), None)
        if not (
            object_entry
            and object_entry.file_name == self.file_name
            and abs(mat_object.start_s - object_entry.objects[-1].end_s) < OBJECT_MERGE_GAP_S
        ):
            object_entry = self._create_entry(mat_object.start_s)
        object_entry.objects = [*object_entry.objects[: MAX_STEPS_PER_WALK - 1], mat_object]
        self._prune_entries()

    def update_stored_walks(self, walk_ids: Set[int], new_entries: Sequence[HistoryEntry]) -> None:
        """Add `new_entries` from the review store, and remove the unassigned ones that it no longer has."""
        self.entries = sorted(new_entries, key=lambda entry: entry.date) + self.entries
        self._remove_entries(
            lambda entry: bool(
                entry.stored_walk and entry.stored_walk.id not in walk_ids and not entry.assigned_name
            )
        )
        self._prune_entries()

    def hide_finished_walks(self) -> None:
        """Remove the finished walks without an alert from `recent_walks`. Called on foot contact."""
        self.recent_walks = [walk for walk in self.recent_walks if walk.is_open or walk.has_alert]

    def reset_walks(self) -> None:
        """Discard the open walks and the walk numbering, after a seek or a source change."""
        self._remove_entries(lambda entry: entry.is_open)
        self.recent_walks = []
        self.latest_walk = None
        self._entry_by_walk_number = {}

    def assign_walk(self, walk: HistoryEntry, name: str | None, batch_id: str | None) -> None:
        walk.assigned_name = name
        walk.assigned_batch_id = batch_id
        self.change_count += 1

    def remove_people(self, names: Set[str]) -> None:
        """Remove the walks of `names`, and remove `names` from the candidates of all other walks."""
        self._remove_entries(lambda entry: not names.isdisjoint([*entry.names, entry.outcome.card_owner]))
        self._map_names(lambda name: None if name in names else name)

    def rename_person(self, old_name: str, new_name: str) -> None:
        self._map_names(lambda name: new_name if name == old_name else name)

    def _create_entry(self, time_s: float) -> HistoryEntry:
        self.entries.append(
            HistoryEntry(file_name=self.file_name, date=self.timeline.to_datetime(time_s) or datetime.now())
        )
        return self.entries[-1]

    def _drop_snapshots(self, contact_event: Step | MatObject) -> None:
        contacts = contact_event.contact, *contact_event.supersedes
        for walk in self.recent_walks:
            walk.snapshots = [
                snapshot for snapshot in walk.snapshots if snapshot.step.contact not in contacts
            ]

    def _prune_entries(self) -> None:
        retained = set[HistoryEntry]()
        size_bytes = 0
        for entry in reversed(self.entries[-MAX_ENTRY_COUNT:]):
            size_bytes += entry.size_bytes
            if size_bytes <= MAX_TOTAL_BYTES or not retained or entry.is_open:
                retained.add(entry)
        self._remove_entries(lambda entry: entry not in retained)

    def _remove_entries(self, should_remove: Callable[[HistoryEntry], bool]) -> None:
        self.entries = [entry for entry in self.entries if not should_remove(entry)]
        self.recent_walks = [walk for walk in self.recent_walks if not should_remove(walk)]
        self._entry_by_walk_number = {
            number: walk for number, walk in self._entry_by_walk_number.items() if not should_remove(walk)
        }
        if self.latest_walk and should_remove(self.latest_walk):
            self.latest_walk = None
        self.change_count += 1

    def _map_names(self, map_name: Callable[[str], str | None]) -> None:
        def map_candidates(candidates: tuple[Candidate, ...]) -> tuple[Candidate, ...]:
            return tuple(
                Candidate(name, candidate.score)
                for candidate in candidates
                if (name := map_name(candidate.person))
            )

        for walk in self.entries:
            walk.enrolling_name = walk.enrolling_name and map_name(walk.enrolling_name)
            walk.outcome.map_names(map_name)
            walk.assigned_name = walk.assigned_name and map_name(walk.assigned_name)
            if decision := walk.decision:
                walk.decision = replace(
                    decision,
                    person=decision.person and map_name(decision.person),
                    candidates=map_candidates(decision.candidates),
                    foot_candidates=map_candidates(decision.foot_candidates),
                )
        self.change_count += 1


def _finalize_footprints(footprints: list[EncodedStep]) -> list[EncodedStep]:
    """Return the footprints after toe-off, with laterality assigned from the whole walk."""
    finished_footprints = [footprint for footprint in footprints if not footprint.step.down]
    steps = assign_laterality([footprint.step for footprint in finished_footprints])
    return [
        footprint if step is footprint.step else replace(footprint, step=step)
        for footprint, step in zip(finished_footprints, steps, strict=True)
    ]
