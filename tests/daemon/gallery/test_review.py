import time
from copy import replace

import numpy as np
import pytest

from footfall.daemon.definitions.settings import Config, ReviewSettings
from footfall.daemon.gallery import review
from footfall.daemon.gallery.event_log import DAY_S
from footfall.daemon.gallery.replication.backups import create_backup
from footfall.daemon.gallery.replication.restore import restore_backup
from footfall.daemon.gallery.review import ReviewStore
from footfall.daemon.gallery.review_collector import ReviewCollector
from footfall.daemon.gallery.storage.connection import open_database
from footfall.drivers.errors import InputError
from footfall.processing.access_control.actions import Alert, AlertKind, CardVerification
from footfall.processing.access_control.settings import DoorMode, DoorSettings
from footfall.processing.recognition.types import Decision, DecisionReason, VerificationResult, WalkUpdate


@pytest.fixture
def steps(simulate_walks):
    """A later walk of the first person in `gallery`."""
    return [footprint.step for footprint in simulate_walks(1, 1, day=1)[0].footprints]


def test_assigned_walk_becomes_a_batch_and_leaves_the_store(gallery, steps):
    store = ReviewStore(gallery.path)
    store.add_walk(steps, "north", time.time(), 7)
    (walk,) = store.list_walks()
    _, stored_steps = store.load_walk(walk.id)
    assert (walk.station, walk.step_count) == ("north", 2)
    for step, stored_step in zip(steps, stored_steps, strict=True):
        assert step.side == stored_step.side and np.array_equal(step.pressure_kpa, stored_step.pressure_kpa)
    with pytest.raises(InputError, match="Eve is not enrolled"):
        review.assign_steps(gallery, "Eve", stored_steps, walk.station)
    assert store.list_walks() == [walk]

    review.assign_steps(
        gallery, "Åsa Ødegård", steps, walk.station
    )  # as the monitor does, with the live steps
    assert gallery.list_batches("Åsa Ødegård")[-1].origin == "history"
    with pytest.raises(InputError, match="assigned or erased"):
        store.load_walk(walk.id)


def test_walks_expire_by_age_count_and_setting(location, steps, monkeypatch):
    monkeypatch.setattr(review, "MAX_WALK_COUNT", 3)
    store, now_s = ReviewStore(location), time.time()
    for station, age_days in [("retired", 8), ("south", 3), *(("north", age) for age in (4, 3, 1, 0))]:
        store.add_walk(steps, station, now_s - age_days * DAY_S, 7)

    def expire_walks(max_days):
        with open_database(location) as db:
            review.expire_walks(db, "north", max_days)
            with db.open_transaction():
                row_count = db.fetch_scalar(
                    "SELECT count(*) FROM unassigned_samples WHERE length(buffer) > 0"
                )
        walks = store.list_walks()
        assert row_count == len(steps) * len(walks)
        return sorted((walk.station, round((now_s - walk.unix_s) / DAY_S)) for walk in walks)

    assert expire_walks(7) == [("north", 0), ("north", 1), ("north", 3), ("south", 3)]
    assert expire_walks(2) == [("north", 0), ("north", 1), ("south", 3)]
    assert expire_walks(None) == [("south", 3)]


def test_backup_omits_and_restore_erases_the_walks(gallery, steps, tmp_path):
    ReviewStore(gallery.path).add_walk(steps, "north", time.time(), 7)
    create_backup(gallery.path, tmp_path / "backup")
    restore_backup(tmp_path / "backup", gallery.path)
    assert ReviewStore(tmp_path / "backup").list_walks() == ReviewStore(gallery.path).list_walks() == []


def test_only_walks_that_nothing_names_are_kept(tmp_path, simulate_walks, monkeypatch):
    config = Config(
        gallery=tmp_path / "gallery",
        review=ReviewSettings(max_days=1),
        door=DoorSettings(mode=DoorMode.EITHER),
    )
    tasks = []
    collector = ReviewCollector(config, tasks.append)
    stranger = Decision(person=None, reason=DecisionReason.STRANGER, final=True)

    def handle_walk(number, *, is_enrolling=False, **fields):
        update = WalkUpdate(decision=replace(stranger, walk=number, **fields), walk=simulate_walks(3, 1)[0])
        collector.handle_update(update, is_enrolling=is_enrolling)

    handle_walk(1, person="Ann")
    handle_walk(2, reason=DecisionReason.NO_LONGER_ENROLLED)
    handle_walk(3, final=False, is_enrolling=True)
    for number in (3, 4, 5, 6):
        handle_walk(number)
    collector.submit_due_walks()
    result = VerificationResult.INCONCLUSIVE
    collector.handle_action(CardVerification(walk=4, person="Bob", time_s=0, result=result, score=None))
    collector.handle_action(Alert(walk=5, person=None, time_s=0, kind=AlertKind.REPEATED))
    collector.handle_action(Alert(walk=6, person=None, time_s=0, kind=AlertKind.TAILGATING))
    assert tasks == []

    monkeypatch.setattr(time, "monotonic", lambda: float("inf"))
    collector.submit_due_walks()
    monkeypatch.undo()
    (store_walk,) = tasks
    store_walk()
    assert len(ReviewStore(config.gallery).list_walks()) == 1
