"""Learning from the walks that a card confirms."""

import copy
import time
from contextlib import closing

import pytest

from footfall.daemon.definitions.settings import Config, LearningSettings
from footfall.daemon.gallery import Gallery
from footfall.daemon.gallery.access_list import AccessList
from footfall.daemon.gallery.credentials import AccessChanges, CredentialRepository
from footfall.daemon.gallery.event_log import EventLog
from footfall.daemon.gallery.learning.background_learner import BackgroundLearner
from footfall.daemon.gallery.learning.learner import Learner, LearningOutcome
from footfall.daemon.gallery.learning.pending_walks import fetch_pending_walks
from footfall.daemon.gallery.replication.backups import create_backup
from footfall.daemon.gallery.replication.restore import restore_backup
from footfall.daemon.gallery.storage.connection import open_transaction
from footfall.processing.learning import DAY_S, DatedWalk, LearningRules, select_walks_to_replace
from footfall.processing.recognition.cascade import Cascade
from footfall.processing.recognition.types import DenyReason, Verification, VerificationResult, Walk

OWNER, BORROWER = 1, 2
"""The seeds of two simulated people."""
NUMBER = "40001"
START_S = time.time()
LEARNT, PENDING, MISMATCH = LearningOutcome.LEARNT, LearningOutcome.PENDING, LearningOutcome.MISMATCH


class Door:
    """A door at which Ann's card is presented."""

    def __init__(self, location, simulate_walks):
        self.gallery = Gallery(location)
        self.cards = CredentialRepository(location)
        self.cards.add_card("Ann", NUMBER, AccessChanges(has_consent=True))
        self.rules = LearningRules()
        self._simulate_walks = simulate_walks

    def simulate_walk(self, seed, day):
        strides = self._simulate_walks(seed, 2, day=1 + round(abs(day) * 1000))
        return Walk([step for stride in strides for step in stride.footprints])

    def get_rights(self):
        return AccessList.from_location(self.gallery.path, "north").find_card(NUMBER, START_S)

    def learn_walk(self, walk, day, rights=None):
        learner = Learner(self.gallery, "north", self.rules)
        unix_s = START_S + day * DAY_S
        return learner.learn_walk(walk, rights or self.get_rights(), unix_s, self.gallery.cascade())

    def present_card(self, seed, *days):
        return [self.learn_walk(self.simulate_walk(seed, day), day) for day in days]

    def identify_walker(self, seed):
        return self.gallery.cascade().decide(self.simulate_walk(seed, 99)).person

    def list_learnt_days(self):
        batches = self.gallery.list_batches("Ann")
        return [round((batch.unix_s - START_S) / DAY_S) for batch in batches if batch.origin == "learnt"]

    def list_pending_walks(self):
        with open_transaction(self.gallery.path) as db:
            walks = fetch_pending_walks(db, db.find_person_record("Ann").id)
        return [walk for walk in walks if walk.sample_rows]


@pytest.fixture
def door(tmp_path, simulate_walks):
    return Door(tmp_path / "gallery", simulate_walks)


def test_consistent_walks_on_three_days_are_learnt(location, simulate_walks):
    door = Door(location, simulate_walks)
    assert door.present_card(OWNER, 0, 1) == [PENDING, PENDING] and door.identify_walker(OWNER) is None
    assert door.present_card(OWNER, 2) == [LEARNT] and door.list_pending_walks() == []
    assert (door.identify_walker(OWNER), door.identify_walker(BORROWER)) == ("Ann", None)
    batches = door.gallery.list_batches("Ann")
    assert {(batch.station, batch.credential, batch.left, batch.right) for batch in batches} == {
        ("north", door.get_rights().credential_id, 2, 2)
    }
    entries = EventLog(location).iter_entries(kinds=["learnt"])
    assert [(entry.reason, entry.actor) for entry in entries] == [
        (batch.id, "learning at north") for batch in batches
    ]
    assert door.present_card(OWNER, 3) == [PENDING]
    assert len(door.gallery.remove_learnt_batches("Ann")) == 3
    assert door.identify_walker(OWNER) is None and door.list_pending_walks() == []


def test_many_walks_within_a_day_and_copies_of_a_walk_are_not_learnt(door):
    assert door.present_card(OWNER, 0, 0.01, 0.5) == [PENDING, PENDING, LearningOutcome.REDUNDANT]
    assert door.learn_walk(door.simulate_walk(OWNER, 0), day=1) == LearningOutcome.REDUNDANT
    assert door.present_card(OWNER, 1) == [PENDING]


def test_nothing_is_stored_without_consent_or_a_valid_card_or_in_company(door):
    walk, outdated_rights = door.simulate_walk(OWNER, 0), door.get_rights()
    accompanied_walk = copy.replace(walk, has_concurrent_walker=True)
    assert door.learn_walk(accompanied_walk, 0) == LearningOutcome.CONCURRENT_WALKER
    assert door.learn_walk(Walk(), 0) == LearningOutcome.UNUSABLE
    door.cards.update_access("Ann", AccessChanges(has_consent=False))
    assert door.learn_walk(walk, 0) == door.learn_walk(walk, 0, outdated_rights) == LearningOutcome.NO_CONSENT
    door.cards.add_card("Ann", "2", AccessChanges(has_consent=True))
    door.cards.revoke_cards("Ann", NUMBER)
    assert door.learn_walk(walk, 0) == door.learn_walk(walk, 0, outdated_rights) == LearningOutcome.DENIED
    assert door.list_pending_walks() == []


def test_a_borrower_is_never_learnt_once_the_owner_has_a_reference(door, simulate_walks):
    door.gallery.enroll({"Ann": simulate_walks(OWNER)})
    assert door.present_card(BORROWER, *range(5)) == [MISMATCH] * 5
    assert door.list_pending_walks() == [] and door.identify_walker(BORROWER) is None


def test_consistent_walks_that_stay_inconclusive_are_not_learnt(door, simulate_walks, monkeypatch):
    door.gallery.enroll({"Ann": simulate_walks(OWNER)})
    monkeypatch.setattr(Cascade, "verify", lambda *_: Verification(VerificationResult.INCONCLUSIVE, 2.0))
    assert door.present_card(BORROWER, *range(4)) == [PENDING] * 4


def test_a_card_that_two_people_share_teaches_nothing(door):
    for day in range(0, 10, 2):
        assert door.present_card(OWNER, day) + door.present_card(BORROWER, day + 1) == [PENDING, PENDING]


def test_a_borrower_who_comes_first_each_day_does_not_hide_the_owner(door):
    for day in range(3):
        assert door.present_card(BORROWER, day, day + 0.01) == [PENDING, PENDING]
        assert door.present_card(OWNER, day + 0.02) == [PENDING]


def test_the_owner_outnumbers_an_early_borrower(door):
    assert door.present_card(BORROWER, 0, 1) == [PENDING] * 2
    assert door.present_card(OWNER, 2, 3, 4, 5, 6) == [PENDING] * 4 + [LEARNT]
    assert door.list_learnt_days() == [2, 3, 4, 5, 6] and door.identify_walker(BORROWER) is None
    assert door.present_card(BORROWER, 7) == [MISMATCH] and door.list_pending_walks() == []


def test_a_borrower_who_was_learnt_first_loses_hands_free_access_when_the_owner_returns(door):
    def get_deny_reason():
        return AccessList.from_location(door.gallery.path, "north").find_person("Ann", START_S).deny_reason

    door.present_card(BORROWER, 0, 1, 2)
    assert door.present_card(OWNER, 3, 3.1, 4, 5) == [MISMATCH] * 3 + [LearningOutcome.DISPUTED]
    assert get_deny_reason() == DenyReason.DISPUTED and door.get_rights().deny_reason is None
    assert door.present_card(BORROWER, 6) == [LearningOutcome.DISPUTED]
    door.gallery.remove_learnt_batches("Ann")
    assert door.present_card(OWNER, 7, 8, 9)[-1] == LEARNT and get_deny_reason() is None


def test_an_enrolled_borrower_is_not_learnt_as_the_owner(door, simulate_walks):
    door.gallery.enroll({"Ben": simulate_walks(BORROWER)})
    assert door.present_card(BORROWER, 0, 1, 2) == [LearningOutcome.OTHER_PERSON] * 3


def test_learnt_walks_are_bounded_and_supervised_ones_stay(door, simulate_walks):
    (report,) = door.gallery.enroll({"Ann": simulate_walks(OWNER)})
    door.rules = LearningRules(max_learnt_walk_count=4, refresh_interval_s=7 * DAY_S)
    door.present_card(OWNER, *range(6))
    assert door.list_learnt_days() == [2, 3, 4, 5]
    assert door.present_card(OWNER, 6) == [LearningOutcome.REDUNDANT]
    assert door.present_card(OWNER, 13, 14, 15)[-1] == LEARNT and door.list_learnt_days() == [5, 13, 14, 15]
    supervised = door.gallery.list_batches("Ann")[0]
    assert (supervised.id, supervised.left, supervised.right) == (report.batch_id, 5, 5)


def test_a_new_walk_replaces_one_that_it_matches_before_an_older_one(door):
    learnt = {
        seed: DatedWalk(door.simulate_walk(seed, day), day) for day, seed in enumerate((BORROWER, OWNER))
    }
    group = [DatedWalk(door.simulate_walk(OWNER, 2), 2)]
    rules = LearningRules(max_learnt_walk_count=2)
    assert select_walks_to_replace(learnt, group, Cascade.fit({}), rules) == [OWNER]


def test_a_lost_card_loses_what_it_taught_since_also_in_a_restore(door, tmp_path):
    door.present_card(OWNER, *range(4))
    create_backup(door.gallery.path, tmp_path / "backup")
    door.rules = LearningRules(max_learnt_walk_count=5)
    door.present_card(OWNER, 4, 5, 6)  # replaces day 0, which therefore gets no tombstone
    assert door.cards.revoke_cards("Ann", lost_s=START_S + 1.5 * DAY_S).removed_batch_count == 4
    assert door.list_learnt_days() == [1] and door.list_pending_walks() == []
    door.cards.revoke_cards("Ann", NUMBER, lost_s=0.0)
    restore_backup(tmp_path / "backup", door.gallery.path)
    assert door.list_learnt_days() == [] and door.identify_walker(OWNER) is None


@pytest.mark.parametrize("is_forgotten", [False, True])
def test_learnt_and_pending_steps_are_erased_with_the_consent_or_the_person(
    door, is_forgotten, tmp_path_factory, read_all_bytes
):
    door.present_card(OWNER, *range(4))
    create_backup(door.gallery.path, backup_path := tmp_path_factory.mktemp("backups") / "backup")
    with open_transaction(door.gallery.path) as db:
        rows = db.execute_statement("SELECT buffer FROM measured UNION SELECT buffer FROM unassigned_samples")
    fragments = [buffer[100:130] for (buffer,) in rows if buffer]
    assert len(fragments) == 16
    if is_forgotten:
        door.gallery.forget("Ann")
    else:
        door.cards.update_access("Ann", AccessChanges(has_consent=False))
    restore_backup(backup_path, door.gallery.path)
    content = read_all_bytes(door.gallery.path.parent)
    assert not any(fragment in content for fragment in fragments)


def test_pending_walks_expire(door):
    assert door.present_card(OWNER, 0, 20, 22) == [PENDING] * 3 and len(door.list_pending_walks()) == 2


@pytest.mark.parametrize("is_enabled", [False, True])
def test_a_station_learns_only_if_enabled_and_always_expires_pending_walks(door, is_enabled, wait_until):
    door.present_card(OWNER, -30)
    config = Config(learning=LearningSettings(enabled=True)) if is_enabled else Config()
    with closing(BackgroundLearner(door.gallery, config)) as learner:
        learner.submit_walk(door.simulate_walk(OWNER, 0), door.get_rights(), START_S, door.gallery.cascade())
        wait_until(lambda: [walk.unix_s for walk in door.list_pending_walks()] == [START_S] * is_enabled)
    assert len(door.list_pending_walks()) == is_enabled
