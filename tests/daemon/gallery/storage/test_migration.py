"""Backward compatibility with gallery files of earlier releases. The files hold a simulated person."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
lazy import psycopg

from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery import Gallery
from footfall.daemon.gallery.event_log import LOG_ENTRY_KINDS, EventLog, LogEntry
from footfall.daemon.gallery.replication.local_replica import LocalReplica
from footfall.daemon.gallery.replication.replica_watcher import create_gallery_watcher
from footfall.daemon.gallery.replication.restore import restore_backup
from footfall.daemon.gallery.storage import migration
from footfall.daemon.gallery.storage.connection import open_transaction
from footfall.daemon.gallery.storage.schema import FORMAT_VERSION
from footfall.daemon.gallery.storage.tables import TABLES
from footfall.drivers.errors import InputError

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "galleries"
VERSIONS = sorted(path.name for path in FIXTURE_DIRECTORY.glob("*.gallery"))
EXPECTED_ENTRIES = [
    LogEntry(1_798_000_000.5, "door", "Zoë", "match", 9.5, 2, 0),
    LogEntry(1_798_003_600.5, "door", None, "stranger", -3.25, 2, 1),
    LogEntry(1_798_007_200.5, "back door", "Quillon", "match", 4.0, 2, 0),
    LogEntry(1_798_010_800.5, "door", "Zoë", "match", 7.0, 2, 1),
    LogEntry(1_798_014_400.5, "door", None, "nobody is enrolled", None, 2, 0),
]
"""Quillon is in the log but not enrolled, as after an interrupted `forget` in version 1."""


@pytest.fixture
def legacy_directory(tmp_path):
    return shutil.copytree(
        FIXTURE_DIRECTORY, tmp_path / "galleries", ignore=shutil.ignore_patterns("version-[!1]*")
    )


@pytest.fixture
def legacy_gallery(legacy_directory):
    return Gallery(legacy_directory / "version-1.gallery")


def assert_contents_intact(gallery):
    (person,) = gallery.people()
    walks = gallery.load_walks(person.name)
    assert (person.name, person.left, person.right) == ("Zoë", 2, 2)
    assert sum(len(walk.gaits) for walk in walks) == person.cycles > 0
    decision = gallery.cascade().decide(walks[0])
    assert (decision.person, decision.steps, decision.ignored) == ("Zoë", 2, ())
    assert set(gallery.load_mean_cfpis("Zoë")) == {"left", "right"}
    assert list(EventLog(gallery.path).iter_entries()) == EXPECTED_ENTRIES


@pytest.mark.parametrize("version", VERSIONS)
def test_each_released_format_opens_intact(version, tmp_path, location):
    gallery = Gallery(shutil.copytree(FIXTURE_DIRECTORY, tmp_path / "galleries") / version)
    restore_backup(gallery.path, location)
    assert_contents_intact(Gallery(location))
    assert_contents_intact(gallery)
    gallery.suspend("Zoë")
    assert_contents_intact(gallery)


def copy_fixture(version, path):
    return shutil.copy(FIXTURE_DIRECTORY / f"version-{version}.gallery", path)


def execute_unmigrated(path, script):
    """Edit a file as the release that wrote it would, without migrating it."""
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def create_version_2_site(url):
    """Copy the kept file of version 2 to PostgreSQL, in the tables that its release created there."""
    with (
        closing(
            sqlite3.connect(f"{(FIXTURE_DIRECTORY / 'version-2.gallery').as_uri()}?mode=ro", uri=True)
        ) as source,
        psycopg.connect(url.url) as target,
    ):
        target.execute("CREATE SCHEMA footfall; SET search_path = footfall")
        target.execute("CREATE TABLE format AS SELECT 2 AS version")
        query = "SELECT type, name, sql FROM sqlite_master WHERE sql IS NOT NULL"
        for kind, name, statement in source.execute(query).fetchall():
            statement = statement.replace("BLOB", "BYTEA").replace("INTEGER PRIMARY", "BIGINT PRIMARY")
            target.execute(
                statement.replace("( person", "(rowid BIGINT GENERATED ALWAYS AS IDENTITY, person")
            )
            if kind == "table":
                cursor = source.execute(f"SELECT * FROM {name}")
                columns = ", ".join(column[0] for column in cursor.description)
                with target.cursor().copy(f"COPY {name} ({columns}) FROM STDIN") as copy:
                    for row in cursor:
                        copy.write_row(row)


def describe_schema(location):
    with open_transaction(location, write=True) as db:
        return {table: db.list_columns(table) for table in (*TABLES, "forgotten")}


@pytest.mark.parametrize("version", [1, 2])
def test_migrated_file_has_the_columns_of_a_new_one(version, tmp_path):
    assert describe_schema(copy_fixture(version, tmp_path / "old")) == describe_schema(tmp_path / "new")


def test_kept_file_has_the_current_format(tmp_path):
    """A change to the schema needs a new `FORMAT_VERSION`, and a kept file of that version."""
    assert describe_schema(copy_fixture(FORMAT_VERSION, tmp_path / "kept")) == describe_schema(
        tmp_path / "new"
    )


def test_version_2_site_opens_intact_and_matches_its_old_backup(postgres_server):
    expected_schema = describe_schema(postgres_server.reset_database())
    create_version_2_site(url := postgres_server.reset_database())
    site = Gallery(url)
    assert_contents_intact(site)
    site.rename("Zoë", "Zoe")
    assert restore_backup(FIXTURE_DIRECTORY / "version-2.gallery", url).renamed == {"Zoe": "Zoë"}
    assert_contents_intact(site)
    assert describe_schema(url) == expected_schema


def test_version_2_replica_opens_and_keeps_its_undelivered_log(postgres_server, execute_sql):
    create_version_2_site(url := postgres_server.reset_database())
    config = Config(name="door", gallery=url)
    replica = LocalReplica(config)
    replica.path.parent.mkdir(parents=True)
    execute_unmigrated(
        copy_fixture(2, replica.path),
        "DELETE FROM measured; DELETE FROM log WHERE kind != 'admit'; UPDATE log SET serial = 7, walk = 99",
    )
    assert Gallery(replica.path).list_names() == ["Zoë"]
    with ThreadPoolExecutor(1) as executor:
        create_gallery_watcher(Gallery(url), config, executor, live=True).close()
    query = "SELECT * FROM people ORDER BY id"
    assert execute_sql(replica.path, query) == execute_sql(url, query)
    replica.deliver_log(lock_timeout_s=5)
    assert ("Zoë", 99) in [
        (entry.person, entry.walk) for entry in EventLog(url).iter_entries(kinds=("admit",))
    ]


@pytest.mark.parametrize("backup_version", [1, 2])
def test_person_forgotten_after_the_migration_stays_so_with_an_old_backup(backup_version, tmp_path):
    gallery = Gallery(copy_fixture(2, tmp_path / "gallery"))
    (batch,) = gallery.list_batches("Zoë")
    assert (batch.origin, batch.unix_s, batch.left, batch.right) == ("migrated", None, 2, 2)
    gallery.remove_batch("Zoë", batch.id)  # the UID must not depend on the samples that remain
    gallery.forget("Zoë")
    report = restore_backup(copy_fixture(backup_version, tmp_path / "backup"), gallery.path)
    assert (report.forgotten, gallery.list_names()) == (1, [])


@pytest.mark.parametrize("is_corrupt", [False, True])
def test_person_forgotten_in_version_2_stays_so(tmp_path, is_corrupt):
    path = copy_fixture(2, tmp_path / "gallery")
    execute_unmigrated(path, "INSERT INTO forgotten VALUES (1); DELETE FROM people WHERE id = 1")
    if is_corrupt:
        path.write_bytes(path.read_bytes()[:-4096])
    report = restore_backup(FIXTURE_DIRECTORY / "version-2.gallery", path, lambda _: None)
    assert (report.forgotten, report.unchecked, Gallery(path).list_names()) == (1, False, [])


def test_reused_version_1_id_and_name_are_not_the_same_person(tmp_path):
    gallery = Gallery(copy_fixture(1, tmp_path / "gallery"))
    execute_unmigrated(gallery.path, "UPDATE measured SET digest = randomblob(16)")
    gallery.suspend("Zoë")
    report = restore_backup(copy_fixture(1, tmp_path / "backup"), gallery.path, lambda _: None)
    assert report.removed == report.brought_back == ["Zoë"] and not gallery.suspended()


def test_version_2_keeps_admits_and_changes():
    log = EventLog(FIXTURE_DIRECTORY / "version-2.gallery")
    assert [entry.kind for entry in log.iter_entries(kinds=LOG_ENTRY_KINDS[1:])] == [
        "admit",
        "suspended",
        "resumed",
    ]
    assert log.list_occupants() == [
        LogEntry(1_798_020_000, "door", "Zoë", "", direction="in", walk=3, kind="admit")
    ]


def test_read_only_gallery_opens_intact_and_is_not_modified(
    legacy_gallery, legacy_directory, read_all_bytes, monkeypatch
):
    connect, before = sqlite3.connect, read_all_bytes(legacy_directory)
    monkeypatch.setattr(sqlite3, "connect", lambda name, **kw: connect(name.replace("=rw", "=ro"), **kw))
    assert_contents_intact(legacy_gallery)
    with pytest.raises(InputError, match="writable"):
        legacy_gallery.forget("Zoë")
    assert read_all_bytes(legacy_directory) == before


@pytest.mark.parametrize(
    ("owner", "attribute"), [(migration, "_import_legacy_log"), (Path, "rename"), (migration, "erase_file")]
)
def test_interrupted_migration_neither_loses_nor_duplicates_entries(
    legacy_gallery, legacy_directory, monkeypatch, owner, attribute
):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(owner, attribute, raise_interrupt)
        legacy_gallery.suspend("Zoë")
    assert (
        list(EventLog(legacy_gallery.path).iter_entries()) == EXPECTED_ENTRIES
        and not legacy_gallery.suspended()
    )
    legacy_gallery.suspend("Zoë")
    assert list(EventLog(legacy_gallery.path).iter_entries()) == EXPECTED_ENTRIES
    assert list(legacy_directory.iterdir()) == [legacy_gallery.path]


@pytest.mark.parametrize("name", ["Zoë", "Quillon"])
@pytest.mark.parametrize("log_beside_link", [False, True])
def test_forget_through_a_symlink_erases_the_legacy_log(
    legacy_gallery, tmp_path, read_all_bytes, name, log_beside_link
):
    link = tmp_path / "link"
    link.symlink_to(legacy_gallery.path)
    if log_beside_link:
        Path(f"{legacy_gallery.path}.log").rename(f"{link}.log")
    Gallery(link).forget(name)
    assert name.encode() not in read_all_bytes(tmp_path)
    assert list(EventLog(legacy_gallery.path).iter_entries()) == [
        entry for entry in EXPECTED_ENTRIES if entry.person != name
    ]


def test_legacy_log_is_read_without_its_gallery(legacy_gallery):
    legacy_gallery.path.unlink()
    assert (
        list(EventLog(legacy_gallery.path).iter_entries()) == EXPECTED_ENTRIES
        and legacy_gallery.list_names() == []
    )


def test_rename_to_a_log_only_name_merges_its_entries(legacy_gallery):
    legacy_gallery.rename("Zoë", "Quillon")
    assert len(list(EventLog(legacy_gallery.path).iter_entries(person="Quillon"))) == 3


def test_unrelated_file_at_the_legacy_log_path_is_unchanged(legacy_gallery):
    unrelated_file = Path(f"{legacy_gallery.path}.log")
    unrelated_file.write_text("my own notes\n" * 99)
    legacy_gallery.forget("Zoë")
    assert unrelated_file.read_text() == "my own notes\n" * 99


def test_documented_version_1_tables_remain_queryable(legacy_gallery):
    legacy_gallery.suspend("Zoë")
    with closing(sqlite3.connect(legacy_gallery.path)) as db:
        query = (
            "SELECT count(*) FROM people JOIN measured ON person = id WHERE name = 'Zoë' AND kind = 'left'"
        )
        assert db.execute(query).fetchone() == (2,)
