"""Cards, access rights and consent, on both backends."""

import time

import pytest

from footfall.daemon.gallery import Gallery
from footfall.daemon.gallery.access_list import AccessList
from footfall.daemon.gallery.card_import import Cardholder, CardImporter, ListedCard
from footfall.daemon.gallery.credentials import MAX_CARD_COUNT, AccessChanges, CredentialRepository
from footfall.daemon.gallery.event_log import LOG_ENTRY_KINDS, EventLog
from footfall.daemon.gallery.replication.backups import create_backup, transfer_gallery
from footfall.daemon.gallery.replication.restore import restore_backup
from footfall.daemon.gallery.storage.schema import CardState
from footfall.drivers.errors import InputError
from footfall.processing.recognition.types import DenyReason

NUMBER, OTHER_NUMBER = "918273645", "564738291"
CONSENT, NO_CONSENT = AccessChanges(has_consent=True), AccessChanges(has_consent=False)


@pytest.fixture
def cards(location):
    repository = CredentialRepository(location, actor="alice")
    repository.add_card("Ann", f"00{NUMBER}", CONSENT)
    return repository


def find_card(location, number=NUMBER, station="north", **options):
    return AccessList.from_location(location, station).find_card(number, time.time(), **options)


def restore_without_asking(backup_path, location):
    return restore_backup(backup_path, location, lambda _: None)


def test_a_person_needs_no_steps(cards, simulate_walks):
    rights = find_card(cards.path)
    assert (rights.person, rights.deny_reason, rights.has_consent) == ("Ann", None, True)
    assert find_card(cards.path, OTHER_NUMBER) is None
    gallery = Gallery(cards.path)
    assert gallery.list_names() == ["Ann"] and gallery.cascade().names == []
    gallery.enroll({"Ann": simulate_walks(1)})
    assert gallery.cascade().names == ["Ann"] and find_card(cards.path) == rights


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (AccessChanges(expires_s=1e9), DenyReason.EXPIRED),
        (AccessChanges(expires_s=1e10, doors=["North", "lab"], is_exempt=True), None),
        (AccessChanges(doors=["lab"]), DenyReason.WRONG_DOOR),
        (AccessChanges(doors=[]), DenyReason.WRONG_DOOR),
        (AccessChanges(is_watchlisted=True, expires_s=1e9), DenyReason.WATCHLIST),
    ],
)
def test_access_rights_apply_to_the_card_and_to_the_person(cards, changes, expected):
    cards.update_access("Ann", changes)
    rights = find_card(cards.path)
    assert (rights.deny_reason, rights.is_exempt) == (expected, changes.is_exempt is True)
    assert AccessList.from_location(cards.path, "north").find_person("Ann", time.time()) == rights


def test_the_facility_code_of_the_site_is_optional(cards):
    cards.add_card("Ben", f"42-{OTHER_NUMBER}")
    assert find_card(cards.path, OTHER_NUMBER, facility_code=42).person == "Ben"
    assert find_card(cards.path, f"42:{NUMBER}", facility_code=42).person == "Ann"
    assert find_card(cards.path, f"7:{NUMBER}", facility_code=42) is None
    assert find_card(cards.path, OTHER_NUMBER) is None


def test_a_number_has_one_holder_at_a_time(cards):
    with pytest.raises(InputError, match="Ann holds that card") as error:
        cards.add_card("Ben", NUMBER)
    assert NUMBER not in str(error.value) and cards.list_names() == ["Ann"]
    card_id = cards.add_card("Ann", NUMBER).row.id  # adds nothing
    cards.revoke_cards("Ann", card_id)
    access_list = AccessList.from_location(cards.path, "north")
    assert access_list.find_card(NUMBER, time.time()).deny_reason == DenyReason.REVOKED
    assert access_list.find_card_number(card_id) is None
    assert access_list.find_person("Ann", time.time()).credential_id is None
    cards.revoke_cards("Ann", NUMBER, lost_s=1.0)
    assert find_card(cards.path).deny_reason == DenyReason.LOST
    cards.add_card("Ben", NUMBER)
    assert (find_card(cards.path).person, find_card(cards.path).deny_reason) == ("Ben", None)


def test_the_number_of_cards_is_bounded(tmp_path):
    cards = CredentialRepository(tmp_path / "gallery")
    for number in range(MAX_CARD_COUNT):
        cards.add_card("Ann", str(number + 1))
    with pytest.raises(InputError, match="maximum"):
        cards.add_card("Ann", NUMBER)


def test_changes_are_logged_with_the_actor_and_without_the_number(cards):
    cards.update_access("Ann", AccessChanges(has_consent=False, is_exempt=True, doors=["lab"]))
    (card,) = cards.revoke_cards("Ann").cards
    entries = list(EventLog(cards.path).iter_entries(kinds=LOG_ENTRY_KINDS))
    assert [(entry.kind, entry.reason) for entry in entries] == [
        ("enrolled", ""),
        ("consent", "given"),
        ("issued", card.row.id),
        ("access", "doors, exempt"),
        ("consent", "withdrawn"),
        ("revoked", card.row.id),
    ]
    assert {entry.actor for entry in entries} == {"alice"} and NUMBER not in repr((entries, card, card.row))
    with pytest.raises(InputError) as error:
        cards.revoke_cards(NUMBER)
    assert NUMBER not in str(error.value)


def test_rename_transfer_and_backup_carry_the_cards(cards, tmp_path):
    cards.update_access("Ann", AccessChanges(expires_s=1e10, doors=["north"], is_exempt=True))
    cards.rename("Ann", "Ann Lee")
    transfer_gallery(cards.path, tmp_path / "transferred")
    create_backup(cards.path, tmp_path / "backup")
    restore_backup(tmp_path / "backup", tmp_path / "restored")
    assert find_card(cards.path).person == "Ann Lee"
    assert find_card(tmp_path / "transferred") == find_card(tmp_path / "restored") == find_card(cards.path)


def test_forget_leaves_no_card_number_in_the_file(tmp_path, read_all_bytes):
    cards = CredentialRepository(tmp_path / "gallery")
    cards.add_card("Ann", NUMBER)
    for index in range(150):  # enough to split the pages of the table and of its index
        cards.add_card(f"P{index}", str(918273000 + 7 * index))
    cards.revoke_cards("Ann", lost_s=1.0)
    cards.forget("Ann")
    assert find_card(cards.path) is None and NUMBER.encode() not in read_all_bytes(tmp_path)


def test_restore_keeps_every_restriction(cards, tmp_path):
    cards.update_access("Ann", AccessChanges(is_exempt=True, doors=["north", "lab"]))
    create_backup(cards.path, tmp_path / "backup")
    cards.revoke_cards("Ann")
    changes = AccessChanges(
        has_consent=False, is_exempt=False, is_watchlisted=True, doors=["lab", "roof"], expires_s=1e10
    )
    cards.update_access("Ann", changes)
    assert restore_backup(tmp_path / "backup", cards.path).restricted == ["Ann"]
    (card,) = cards.list_cards()
    assert card.row.revoked_s and card.holder.consent_s is None
    assert (card.holder.door_names, card.holder.expires_s, card.holder.flags) == (["lab"], 1e10, "watchlist")


def test_restore_asks_before_it_erases_a_later_card(cards, tmp_path):
    create_backup(cards.path, tmp_path / "backup")
    cards.add_card("Ann", OTHER_NUMBER)
    with pytest.raises(InputError, match="cards of Ann"):
        restore_backup(tmp_path / "backup", cards.path)
    restore_without_asking(tmp_path / "backup", cards.path)
    assert find_card(cards.path, OTHER_NUMBER) is None and find_card(cards.path).deny_reason is None


def test_a_revocation_outlives_a_restore_that_erased_the_person(cards, tmp_path):
    create_backup(cards.path, tmp_path / "without Ben")
    cards.add_card("Ben", OTHER_NUMBER, CONSENT)
    create_backup(cards.path, tmp_path / "with Ben")
    cards.revoke_cards("Ben", lost_s=5.0)
    cards.update_access("Ben", NO_CONSENT)
    for name in ("without Ben", "with Ben", "with Ben"):
        restore_without_asking(tmp_path / name, cards.path)
    rights = find_card(cards.path, OTHER_NUMBER)
    assert (rights.person, rights.deny_reason, rights.has_consent) == ("Ben", DenyReason.LOST, False)


def test_a_card_that_was_issued_again_before_the_backup_is_restored_as_valid(cards, tmp_path):
    cards.revoke_cards("Ann")
    cards.update_access("Ann", NO_CONSENT)
    cards.add_card("Ann", NUMBER, CONSENT)
    create_backup(cards.path, tmp_path / "backup")
    assert restore_backup(tmp_path / "backup", cards.path).restricted == []
    assert find_card(cards.path).deny_reason is None and find_card(cards.path).has_consent


@pytest.mark.parametrize(("stored_number", "listed_number"), [("40001", "42:40001"), ("42:40001", "40001")])
def test_import_and_revocation_recognise_a_card_with_or_without_its_facility_code(
    tmp_path, stored_number, listed_number
):
    importer = CardImporter(tmp_path / "gallery")

    def import_card(name, state):
        card = ListedCard(line_number=2, number=listed_number, state=state)
        importer.import_cardholders([Cardholder(name=name, changes=AccessChanges(), cards=[card])])
        return AccessList.from_location(importer.path, "north").find_card("42:40001", 0, 42).deny_reason

    importer.add_card("Ann", stored_number)
    importer.revoke_cards("Ann", listed_number)
    assert import_card("Ann", CardState.VALID) == "revoked"
    assert import_card("Ann", CardState.LOST) == "lost"
    importer.add_card("Ben", stored_number)
    assert import_card("Ben", CardState.REVOKED) == "revoked"
