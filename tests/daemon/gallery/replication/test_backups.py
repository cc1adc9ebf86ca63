import os

import pytest

from footfall.daemon.gallery import Gallery
from footfall.daemon.gallery.event_log import LOG_ENTRY_KINDS, EventLog, LogEntry
from footfall.daemon.gallery.replication import replicator
from footfall.daemon.gallery.replication.backups import create_backup, transfer_gallery
from footfall.daemon.gallery.replication.restore import RestoreReport, restore_backup
from footfall.drivers.errors import InputError

ASA, LI = "Åsa Ødegård", "李明"


@pytest.fixture
def backup_path(gallery, tmp_path):
    EventLog(gallery.path).add_entries(LogEntry(1, "door", ASA, "match"), LogEntry(2, "door", LI, "match"))
    assert create_backup(gallery.path, tmp_path / "backup") == 2
    return tmp_path / "backup"


def restore_confirmed(backup_path, gallery):
    return restore_backup(backup_path, gallery.path, lambda _: None)


def list_logged_people(gallery):
    return [entry.person for entry in EventLog(gallery.path).iter_entries()]


def test_backup_is_a_complete_gallery_with_private_permissions(gallery, backup_path, simulate_walks):
    copy = Gallery(backup_path)
    (probe,) = simulate_walks(2, 1, day=1)
    assert backup_path.stat().st_mode & 0o077 == 0
    assert copy.people() == gallery.people()
    assert copy.cascade().decide(probe) == gallery.cascade().decide(probe)
    assert list(EventLog(backup_path).iter_entries(kinds=LOG_ENTRY_KINDS)) == list(
        EventLog(gallery.path).iter_entries(kinds=LOG_ENTRY_KINDS)
    )


def test_restore_reports_changes_and_undoes_no_erasure_or_suspension(gallery, backup_path, simulate_walks):
    gallery.forget(ASA)
    gallery.rename(LI, "Li")
    gallery.suspend("Li")
    gallery.enroll({"Newer": simulate_walks(3, 2), "Li": simulate_walks(2, 1, day=1)})
    EventLog(gallery.path).add_entries(
        LogEntry(3, "door", "Li", "match"), LogEntry(4, "door", "Newer", "match")
    )
    confirmations = []
    assert restore_backup(backup_path, gallery.path, confirmations.append) == RestoreReport(
        people=1, forgotten=1, removed=["Newer"], reverted=["Li"], renamed={"Li": LI}
    )
    assert confirmations == [
        "The restore erases what the backup lacks: Newer; the later samples or cards of Li."
    ]
    assert gallery.people() == Gallery(backup_path).people()[1:]
    assert gallery.suspended() == {LI} and list_logged_people(gallery) == [LI, LI]
    assert restore_backup(backup_path, gallery.path) == RestoreReport(people=1, forgotten=1)
    assert list_logged_people(gallery) == [LI, LI]


def test_restore_does_not_take_a_new_person_for_a_forgotten_namesake(gallery, backup_path, simulate_walks):
    gallery.forget(ASA)
    gallery.enroll({ASA: simulate_walks(3, 2)})
    with pytest.raises(InputError, match=f"lacks: {ASA}. Nothing was changed"):
        restore_backup(backup_path, gallery.path)
    assert gallery.cascade().decide(simulate_walks(3, 1, day=1)[0]).person == ASA
    assert restore_confirmed(backup_path, gallery) == RestoreReport(people=1, forgotten=1, removed=[ASA])


def test_suspension_outlasts_a_restore_that_lacks_the_person(gallery, backup_path, simulate_walks, tmp_path):
    gallery.enroll({"Zed": simulate_walks(3, 2)})
    create_backup(gallery.path, later_path := tmp_path / "later")
    gallery.suspend("Zed")
    assert restore_confirmed(backup_path, gallery).removed == ["Zed"]
    assert restore_backup(later_path, gallery.path).suspended == ["Zed"] and gallery.suspended() == {"Zed"}
    gallery.resume("Zed")
    restore_confirmed(backup_path, gallery)
    assert restore_backup(later_path, gallery.path).brought_back == ["Zed"] and not gallery.suspended()


def test_erasure_outlasts_the_loss_of_the_gallery_through_a_later_backup(gallery, backup_path, tmp_path):
    gallery.forget(ASA)
    create_backup(gallery.path, later_path := tmp_path / "later")
    assert ASA.encode() not in later_path.read_bytes()
    replacement = Gallery(tmp_path / "replacement")
    for path in (later_path, backup_path):
        restore_backup(path, replacement.path)
    assert replacement.list_names() == list_logged_people(replacement) == [LI]


def test_restore_does_not_bring_back_a_removed_batch(gallery, backup_path, simulate_walks):
    (probe,) = simulate_walks(2, 1, day=3)
    before = gallery.cascade().decide(probe)
    (report,) = gallery.enroll({LI: simulate_walks(2, 1, day=1)})
    create_backup(gallery.path, backup_path)
    gallery.remove_batch(LI, report.batch_id)
    restore_backup(backup_path, gallery.path)
    assert len(gallery.list_batches(LI)) == 1 and gallery.cascade().decide(probe) == before


def test_restore_aborts_if_someone_is_enrolled_during_the_confirmation(gallery, backup_path, simulate_walks):
    gallery.enroll({"Ann": simulate_walks(3, 1)})
    with pytest.raises(InputError, match="during the restore"):
        restore_backup(backup_path, gallery.path, lambda _: gallery.enroll({"Bo": simulate_walks(4, 1)}))
    assert gallery.list_names() == [ASA, LI, "Ann", "Bo"]


def test_backup_of_a_deleted_gallery_replaces_no_earlier_backup(sqlite_gallery, tmp_path, simulate_walks):
    create_backup(sqlite_gallery.path, backup_path := tmp_path / "backup")
    before = backup_path.read_bytes()
    sqlite_gallery.path.unlink()
    EventLog(sqlite_gallery.path).add_entries(LogEntry(1, "door", None, "nobody is enrolled"))
    with pytest.raises(InputError, match="no gallery"):
        create_backup(sqlite_gallery.path, backup_path)
    sqlite_gallery.enroll({ASA: simulate_walks(3, 1)})
    with pytest.raises(InputError, match=f"holds {ASA}, {LI}, unknown to"):
        create_backup(sqlite_gallery.path, backup_path)
    assert backup_path.read_bytes() == before


def test_backup_replaces_an_earlier_one_after_deliberate_erasures(
    gallery, backup_path, simulate_walks, tmp_path
):
    gallery.enroll({"Ann": simulate_walks(3, 1)})
    create_backup(gallery.path, later_path := tmp_path / "later")
    restore_confirmed(backup_path, gallery)
    gallery.forget(ASA)
    assert create_backup(gallery.path, later_path) == 1


def test_transfer_refuses_a_destination_whose_people_were_forgotten(gallery, backup_path):
    gallery.forget(ASA)
    gallery.forget(LI)
    with pytest.raises(InputError, match="has or had people"):
        transfer_gallery(backup_path, gallery.path)


def test_restore_repairs_a_corrupt_template_and_keeps_a_newer_version(gallery, backup_path, execute_sql):
    execute_sql(
        backup_path, "UPDATE templates SET version = 'old' WHERE person = (SELECT min(id) FROM people)"
    )
    execute_sql(
        gallery.path, "UPDATE templates SET header = ? WHERE person = (SELECT max(id) FROM people)", b"?"
    )
    with pytest.raises(InputError, match=f"{LI} is corrupt"):
        gallery.cascade()
    restore_backup(backup_path, gallery.path)
    assert not execute_sql(gallery.path, "SELECT 1 FROM templates WHERE version = 'old'")
    assert gallery.cascade().names == [ASA, LI]


def test_backup_excludes_a_concurrently_forgotten_person(gallery, backup_path, monkeypatch):
    fetch_person_data = replicator.fetch_person_data

    def fetch_then_forget(source, records):
        yield from fetch_person_data(source, records)
        gallery.forget(ASA)

    monkeypatch.setattr(replicator, "fetch_person_data", fetch_then_forget)
    assert create_backup(gallery.path, backup_path) == 1
    assert ASA.encode() not in backup_path.read_bytes() and list_logged_people(Gallery(backup_path)) == [LI]


@pytest.mark.parametrize("retained_fraction", [0, 0.5])
def test_restore_replaces_a_truncated_gallery(sqlite_gallery, two_person_gallery, retained_fraction):
    content = sqlite_gallery.path.read_bytes()
    sqlite_gallery.path.write_bytes(content[: int(len(content) * retained_fraction)])
    assert restore_confirmed(two_person_gallery, sqlite_gallery).brought_back == [ASA, LI]
    assert sqlite_gallery.people() == Gallery(two_person_gallery).people() and not sqlite_gallery.suspended()


@pytest.mark.parametrize(("end_offset", "is_salvaged"), [(-4096, True), (4096, False), (0, False)])
def test_restore_salvages_tombstones_or_reports_unchecked(
    sqlite_gallery, two_person_gallery, end_offset, is_salvaged
):
    sqlite_gallery.forget(ASA)
    sqlite_gallery.suspend(LI)
    sqlite_gallery.path.write_bytes(sqlite_gallery.path.read_bytes()[:end_offset])
    if end_offset:
        with pytest.raises(InputError, match=r"is corrupt.*--yes"):
            restore_backup(two_person_gallery, sqlite_gallery.path)
    report = restore_confirmed(two_person_gallery, sqlite_gallery)
    assert set(report.suspended) == sqlite_gallery.suspended() == ({LI} if is_salvaged else set())
    assert report.brought_back == ([LI] if is_salvaged else [ASA, LI]) and report.unchecked != is_salvaged


def test_restoring_a_corrupt_backup_changes_nothing(gallery, backup_path, execute_sql):
    execute_sql(
        backup_path, "UPDATE measured SET buffer = x'00' WHERE rowid = (SELECT max(rowid) FROM measured)"
    )
    gallery.rename(ASA, "Åsa")
    with pytest.raises(InputError, match=f"{LI} is corrupt"):
        restore_backup(backup_path, gallery.path)
    assert gallery.list_names() == ["Åsa", LI]


def test_backup_and_restore_reject_files_that_are_not_backups(sqlite_gallery, two_person_gallery, tmp_path):
    unrelated_file = tmp_path / "thesis"
    unrelated_file.write_text("my thesis\n" * 99)
    for file in (unrelated_file, sqlite_gallery.path, two_person_gallery):
        with pytest.raises(InputError, match="not an earlier backup"):
            create_backup(sqlite_gallery.path, file)
    with pytest.raises(InputError, match="not a database"):
        restore_backup(two_person_gallery, unrelated_file)
    with pytest.raises(InputError, match="no gallery"):
        restore_backup(tmp_path / "missing", sqlite_gallery.path)
    assert unrelated_file.read_text() == "my thesis\n" * 99 and len(sqlite_gallery.list_names()) == 2


def test_backup_restore_suspend_and_resume_commands(gallery, tmp_path, footfall, simulate_walks):
    gallery_option = "--gallery", os.fspath(gallery.path)
    assert footfall.run_json("backup", tmp_path / "backup", *gallery_option)[0]["people"] == 2
    for name in (ASA, LI):
        assert footfall.run_json("suspend", name, *gallery_option) == [
            {"event": "suspended", "person": name, "delivered": True}
        ]
    gallery.enroll({"Ann": simulate_walks(3, 1)})
    restore_command = "restore", tmp_path / "backup", *gallery_option
    refused = footfall(*restore_command, input="")
    assert refused.returncode == 1 and "--yes" in refused.stderr and "Ann" in gallery.list_names()
    assert "doesn't hold them:\n  Ann\n" in footfall(*restore_command, "--yes").stdout
    assert footfall("resume", ASA, *gallery_option).returncode == 0
    assert [event["suspended"] for event in footfall.run_json("people", *gallery_option)] == [False, True]
