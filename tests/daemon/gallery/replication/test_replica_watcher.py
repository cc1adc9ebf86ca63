"""Several doors on one PostgreSQL gallery."""

import os
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import pytest

from footfall.daemon.config import load
from footfall.daemon.definitions.gallery_location import DatabaseUrl, parse_gallery_location
from footfall.daemon.definitions.settings import Config, SiteSettings
from footfall.daemon.gallery import Gallery, door_access_list, log_writer
from footfall.daemon.gallery.access_list import AccessList
from footfall.daemon.gallery.credentials import CredentialRepository
from footfall.daemon.gallery.door_access_list import DoorAccessList
from footfall.daemon.gallery.event_log import LOG_ENTRY_KINDS, EventLog, LogEntry
from footfall.daemon.gallery.log_writer import LogWriter
from footfall.daemon.gallery.replication import replica_watcher
from footfall.daemon.gallery.replication.backups import transfer_gallery
from footfall.daemon.gallery.replication.local_replica import LocalReplica, suspend_with_fallback
from footfall.daemon.gallery.replication.replica_watcher import create_gallery_watcher
from footfall.daemon.gallery.storage import sqlite_backend
from footfall.daemon.gallery.storage.database import Database
from footfall.drivers.errors import InputError
from footfall.processing.recognition.types import DenyReason
lazy from footfall.daemon.gallery.storage.postgres_backend import build_connection_options

ASA, LI = "Åsa Ødegård", "李明"


@pytest.fixture
def site(postgres_server, two_person_gallery, monkeypatch):
    monkeypatch.setattr(replica_watcher, "POLL_INTERVAL_S", 0.03)
    monkeypatch.setattr(replica_watcher, "RETRY_INTERVAL_S", 0.03)
    monkeypatch.setattr(log_writer, "RETRY_INTERVAL_S", 0.03)
    url = postgres_server.reset_database()
    transfer_gallery(two_person_gallery, url)
    return Gallery(url)


def make_door_config(site, name):
    return Config(name=name, gallery=site.path, site=SiteSettings(offline_s=600))


@pytest.fixture
def start_door(site):
    with ExitStack() as stack:
        executor = stack.enter_context(ThreadPoolExecutor(1))
        yield lambda name: stack.enter_context(
            closing(create_gallery_watcher(site, make_door_config(site, name), executor, live=True))
        )


@contextmanager
def stop_temporarily(postgres_server):
    postgres_server.stop()
    try:
        yield
    finally:
        postgres_server.start()


def poll_and_check(condition, *doors):
    for watcher in doors:
        watcher.poll_changes()
    return all(map(condition, doors))


def test_changes_replicate_to_every_door(site, start_door, simulate_walks, read_all_bytes, wait_until):
    doors = start_door("north"), start_door("south")
    assert all(not watcher.get_deny_reason(LI) for watcher in doors)
    site.enroll({"Ann": simulate_walks(3)})
    site.suspend(LI)
    site.forget(ASA)
    wait_until(
        lambda: poll_and_check(
            lambda watcher: (
                not watcher.get_deny_reason("Ann")
                and watcher.get_deny_reason(LI)
                and watcher.get_deny_reason(ASA)
            ),
            *doors,
        )
    )
    assert doors[1].cascade.decide(simulate_walks(3, 1, day=1)[0]).person == "Ann"
    for old, new in ((LI, "spare"), ("Ann", LI), ("spare", "Ann")):
        site.rename(old, new)
    wait_until(
        lambda: poll_and_check(
            lambda watcher: (
                watcher.cascade.decide(simulate_walks(3, 1, day=1)[0]).person == LI
                and not watcher.get_deny_reason(LI)
            ),
            *doors,
        )
    )
    wait_until(lambda: ASA.encode() not in read_all_bytes(os.environ["XDG_DATA_HOME"]))


def test_cards_are_looked_up_on_the_server_while_no_recogniser_updates_the_replica(
    site, start_door, postgres_server, monkeypatch
):
    monkeypatch.setattr(door_access_list, "_SERVER_TIMEOUT_S", 60)
    credentials, config = CredentialRepository(site.path), make_door_config(site, "north")
    credentials.add_card(LI, "1")
    credentials.add_card(ASA, "2")
    start_door("north").close()
    access_list, contact_path = DoorAccessList(config), LocalReplica(config).path.with_suffix(".contact")
    os.utime(contact_path, (time.time() - 10,) * 2)
    credentials.revoke_cards(LI)
    assert access_list.find_card("1").deny_reason == DenyReason.REVOKED
    with stop_temporarily(postgres_server):
        rights = access_list.find_card("2")
        assert not rights.deny_reason and access_list.find_card_number(rights.credential_id) == "2"
        assert access_list.find_card("1").deny_reason == DenyReason.REVOKED  # which the replica lacks
        suspend_with_fallback(config, ASA)
        os.utime(contact_path, (time.time() - 601,) * 2)
        with pytest.raises(InputError, match="out of reach"):
            access_list.find_card("2")
    assert access_list.find_card("2").deny_reason == DenyReason.SUSPENDED


def test_door_admits_offline_until_the_replica_expires(
    site, start_door, postgres_server, caplog, simulate_walks, wait_until
):
    running, replica = start_door("north"), LocalReplica(make_door_config(site, "north"))
    with stop_temporarily(postgres_server):
        wait_until(
            lambda: poll_and_check(lambda watcher: "last copy, for 600 s" in watcher.error_message, running)
        )
        running.close()
        restarted, new = start_door("north"), start_door("new")
        assert (
            not restarted.get_deny_reason(LI)
            and new.get_deny_reason(LI)
            and "admits nobody" in new.error_message
        )
        for shift_s in (-601, 3600):  # expired, and in the future after a clock change
            os.utime(replica.path.with_suffix(".contact"), (time.time() + shift_s,) * 2)
            restarted.poll_changes()
            assert restarted.get_deny_reason(LI) == "offline" and "admits nobody" in restarted.error_message
            assert [problem.summary for problem in restarted.problems] == ["the gallery is expired"]
        assert (
            restarted.filter_decision(restarted.cascade.decide(simulate_walks(2, 1, day=1)[0])).person == LI
        )
    wait_until(
        lambda: poll_and_check(
            lambda watcher: not watcher.get_deny_reason(LI) and not watcher.error_message, restarted, new
        )
    )
    assert "admits nobody" in caplog.text and "open-sesame" not in caplog.text


def test_buffered_log_is_delivered_once_without_forgotten_people(site, start_door, postgres_server):
    def log_admit(writer, person, direction):
        writer.handle_event({"event": "admit", "person": person, "direction": direction, "walk": 1})

    start_door("north").close()
    start_door("south").close()
    with stop_temporarily(postgres_server), closing(LogWriter(make_door_config(site, "north"))) as writer:
        log_admit(writer, ASA, "in")
        log_admit(writer, LI, "in")
    site.forget(ASA)
    log = EventLog(site.path)
    for _ in range(2):
        with closing(LogWriter(make_door_config(site, "north"))) as writer:
            writer.handle_event({"event": "step"})
        assert [(entry.person, entry.station) for entry in log.iter_entries(kinds=("admit",))] == [
            (LI, "north")
        ]
    assert [entry.person for entry in log.list_occupants()] == [LI]
    with closing(LogWriter(make_door_config(site, "south"))) as writer:
        log_admit(writer, LI, "out")
    assert log.list_occupants() == []


@contextmanager
def fail_sqlite_writes(monkeypatch):
    """Make every SQLite write transaction of this process fail as on a full disk."""

    def raise_disk_full(_):
        error = sqlite3.OperationalError("database or disk is full")
        error.sqlite_errorcode = sqlite3.SQLITE_FULL
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(replica_watcher, "WRITE_RETRY_INTERVAL_S", 0.1)
        patch.setattr(sqlite_backend, "_create_private_journal", raise_disk_full)
        yield


def list_problems(watcher):
    watcher.poll_changes()
    return [problem.summary for problem in watcher.problems]


def test_door_with_a_full_disk_applies_changes_in_memory(
    site, start_door, postgres_server, monkeypatch, simulate_walks, read_all_bytes, wait_until
):
    door = start_door("north")
    with fail_sqlite_writes(monkeypatch):
        site.suspend(LI)
        wait_until(lambda: door.get_deny_reason(LI) == DenyReason.SUSPENDED)
        site.forget(ASA)
        wait_until(lambda: door.get_deny_reason(ASA) == DenyReason.FORGOTTEN)
        site.enroll({"Ann": simulate_walks(3, 2)})
        wait_until(
            lambda: list_problems(door) == ["the gallery copy is failing"] and not door.get_deny_reason("Ann")
        )
        assert "disk is full" in door.problems[0].detail
        with closing(LogWriter(make_door_config(site, "north"))) as writer:
            writer.handle_event({"event": "admit", "person": "Ann", "walk": 1})
        assert [entry.person for entry in EventLog(site.path).iter_entries(kinds=("admit",))] == ["Ann"]

        with stop_temporarily(postgres_server):
            wait_until(lambda: "the gallery is offline" in list_problems(door))
            assert door.get_deny_reason(LI) == DenyReason.SUSPENDED and not door.get_deny_reason("Ann")
            with closing(start_door("north")) as restarted:
                assert restarted.get_deny_reason(ASA) == DenyReason.OFFLINE
        with closing(start_door("north")) as restarted:
            assert restarted.get_deny_reason(LI) == DenyReason.SUSPENDED and not restarted.get_deny_reason(
                "Ann"
            )
    wait_until(lambda: not list_problems(door))
    assert door.get_deny_reason(LI) == DenyReason.SUSPENDED and not door.get_deny_reason("Ann")
    assert ASA.encode() not in read_all_bytes(os.environ["XDG_DATA_HOME"])


def test_suspension_during_an_outage_holds_at_the_door_and_is_delivered(
    site, start_door, postgres_server, footfall, tmp_path, wait_until
):
    north, south = start_door("north"), start_door("south")
    (config_path := tmp_path / "north.toml").write_text(f'name = "north"\ngallery = "{site.path.url}"')
    with stop_temporarily(postgres_server):
        assert footfall.run_json("suspend", LI, "--config", config_path)[0]["delivered"] is False
        assert north.get_deny_reason(LI) == DenyReason.SUSPENDED and not south.get_deny_reason(LI)
        with pytest.raises(InputError, match="run this there"):
            suspend_with_fallback(make_door_config(site, "no door"), LI)
    wait_until(lambda: south.get_deny_reason(LI) == DenyReason.SUSPENDED)
    assert north.get_deny_reason(LI) == DenyReason.SUSPENDED and site.suspended() == {LI}
    assert [entry.person for entry in EventLog(site.path).iter_entries(kinds=("suspended",))] == [LI]
    site.resume(LI)
    wait_until(lambda: not north.get_deny_reason(LI))


def test_replica_does_not_keep_a_template_for_another_person_with_the_same_id(site, start_door, execute_sql):
    start_door("north").close()
    replica_path = LocalReplica(make_door_config(site, "north")).path
    execute_sql(replica_path, "UPDATE people SET uid = 'another person'")
    execute_sql(replica_path, "UPDATE templates SET header = ?", b"?")
    site.suspend(LI)
    assert start_door("north").cascade.names == [ASA, LI]


def test_door_rebuilds_templates_of_another_model_version(site, start_door, execute_sql):
    start_door("north").close()
    for path in (site.path, LocalReplica(make_door_config(site, "north")).path):
        execute_sql(path, "UPDATE templates SET version = 'old'")
    assert start_door("north").cascade.names == [ASA, LI]


def test_transfer_round_trip_preserves_all_rows(
    sqlite_gallery, postgres_server, tmp_path, footfall, execute_sql
):
    sqlite_gallery.suspend(LI)
    EventLog(sqlite_gallery.path).add_entries(LogEntry(1.25, "door", ASA, "match", 3.5, 2, 1, "in", 7))
    url = postgres_server.reset_database()
    result = footfall("transfer", url.url, "--gallery", sqlite_gallery.path)
    assert result.returncode == 0 and "open-sesame" not in result.stdout + result.stderr
    returned_path = tmp_path / "back"
    assert transfer_gallery(url, returned_path) == 2
    for table in ("people", "measured", "batches", "templates", "log"):
        query = f"SELECT * FROM {table} ORDER BY 1, 2, 3"
        assert execute_sql(returned_path, query) == execute_sql(sqlite_gallery.path, query)
    with pytest.raises(InputError, match="has or had people"):
        transfer_gallery(returned_path, url)
    assert len(list(EventLog(url).iter_entries(kinds=LOG_ENTRY_KINDS))) == 4


def test_empty_database_reads_as_empty_and_newer_format_is_rejected(postgres_server, execute_sql):
    gallery = Gallery(postgres_server.reset_database())
    assert (gallery.people(), gallery.cascade().names, gallery.get_revision()) == ([], [], None)
    execute_sql(gallery.path, "UPDATE format SET version = 99")
    with pytest.raises(InputError, match="newer footfall"):
        gallery.list_names()


@pytest.mark.parametrize(
    "password", ["wrong-sesame", "sesame%zz", "a@sesame", "a/sesame", "sesame?a", "sesame#a"]
)
def test_error_messages_omit_the_password(postgres_server, password):
    with pytest.raises(InputError) as raised:
        Gallery(postgres_server.url.url.replace("open-sesame", password)).list_names()
    assert "sesame" not in str(raised.value) and "\n" not in str(raised.value)


def test_config_accepts_a_url_and_redacts_its_password(tmp_path):
    url = "postgres://door:sesame@db.example:5433/site?password=sesame"
    path = tmp_path / "config.toml"
    path.write_text(f'gallery = "{url}"')
    config = load(path)
    assert config.gallery == DatabaseUrl(url) and str(config.gallery) == "postgresql://db.example:5433/site"
    assert "sesame" not in repr(config) + os.fspath(config.gallery.resolve())
    with pytest.raises(InputError, match="postgresql://"):
        parse_gallery_location("mysql://db.example/site")


def test_remote_hosts_default_to_certificate_verification():
    pytest.importorskip("psycopg", reason="the extra `postgres` is not installed")
    addresses = "db.example/site", "db.example/site?sslmode=require", "localhost/site", "/site?host=/run"
    modes = [
        build_connection_options(DatabaseUrl(f"postgresql://{address}")).get("sslmode")
        for address in addresses
    ]
    assert modes == ["verify-full", "require", None, None]
    assert (
        build_connection_options(DatabaseUrl("postgresql://db.example/site?sslrootcert=ca.pem"))[
            "sslrootcert"
        ]
        == "ca.pem"
    )


def test_missing_psycopg_error_names_the_extra(tmp_path):
    # A new process is needed, because this one may already have resolved the lazy import of the backend.
    code = "import sys; sys.modules['psycopg'] = None; from footfall.ui.cli.main import main; main()"
    arguments = "forget", "Ann", "--gallery", f"postgresql:///site?host={tmp_path}"
    result = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and ".[postgres]" in line


def test_a_door_keeps_its_cards_and_revocations_while_offline(site, postgres_server, start_door, wait_until):
    def find_deny_reason(number):
        access_list = AccessList.from_location(LocalReplica(make_door_config(site, "north")).path, "north")
        return (rights := access_list.find_card(number, time.time())) and (rights.deny_reason or "none")

    cards = CredentialRepository(site.path)
    valid_card = cards.add_card(LI, "1")
    for name, number in ((LI, "2"), ("Ann", "3"), ("Ben", "4")):
        cards.add_card(name, number)
    door = start_door("north")
    cards.revoke_cards(LI, "2")
    cards.forget("Ben")
    wait_until(lambda: find_deny_reason("4") is None)
    with stop_temporarily(postgres_server):
        assert list(map(find_deny_reason, "123")) == ["none", DenyReason.REVOKED, "none"]
        assert door.find_person(LI).credential_id == valid_card.row.id


def test_new_samples_reach_a_door_without_a_listing_of_everyone(
    site, start_door, simulate_walks, wait_until, monkeypatch
):
    door = start_door("north")
    unchanged_template, old_template = door.cascade.templates[ASA], door.cascade.templates[LI]
    listing_threads = set()
    list_person_records = Database.list_person_records

    def record_listing(db, **options):
        listing_threads.add(threading.current_thread())
        return list_person_records(db, **options)

    monkeypatch.setattr(Database, "list_person_records", record_listing)
    with ThreadPoolExecutor(1) as executor:
        enrolling_thread = executor.submit(threading.current_thread).result()
        executor.submit(site.enroll, {"Ann": simulate_walks(3), LI: simulate_walks(2, 1, day=1)}).result()
    wait_until(lambda: poll_and_check(lambda watcher: "Ann" in watcher.cascade.names, door))
    assert (
        door.cascade.templates[ASA] is unchanged_template and door.cascade.templates[LI] is not old_template
    )
    assert listing_threads == {enrolling_thread}
