"""`forget` and `rename` leave no residual data in an SQLite gallery, even after a crash or a full disk."""

import itertools
import os
import random
import re
import signal
import sqlite3

import pytest

from footfall.daemon.gallery.event_log import EventLog, LogEntry
from footfall.daemon.gallery.person_repository import PersonRepository
from footfall.daemon.gallery.storage import sqlite_backend
from footfall.daemon.gallery.storage.connection import open_transaction
from footfall.daemon.gallery.storage.database import compute_digest
from footfall.daemon.gallery.storage.schema import BatchRow, PersonRecord, SampleRow, TemplateRow
from footfall.drivers.errors import InputError

resource = pytest.importorskip("resource", reason="it limits and kills forked processes")
OPERATIONS = {
    "forget": lambda repository: repository.forget("<name 1>"),
    "rename": lambda repository: repository.rename("<name 1>", "New"),
}


def add_marked_person(db, number, rng):
    """Add a person whose name and data consist of searchable markers that contain `number`."""

    def make_marked_bytes(max_repeats):
        return f"<data {number}>".encode() * rng.randrange(1, max_repeats)

    record = db.find_person_record(f"<name {number}>") or PersonRecord.from_revision(
        db.advance_revision(), f"<name {number}>"
    )
    db.put_person_record(record)
    buffers = [make_marked_bytes(rng.choice([30, 900])) + rng.randbytes(8) for _ in range(3)]
    db.append_person_rows(
        "measured",
        record.id,
        [SampleRow(0, "left", compute_digest(item), make_marked_bytes(5), item, "b") for item in buffers],
    )
    db.delete_person_rows("templates", record.id)
    db.append_person_rows(
        "templates",
        record.id,
        [
            TemplateRow(
                "v", make_marked_bytes(5), make_marked_bytes(300), make_marked_bytes(5), make_marked_bytes(50)
            )
        ],
    )


@pytest.fixture
def repository(tmp_path):
    directory = tmp_path / "gallery_directory"
    directory.mkdir()
    with open_transaction(directory / "gallery", write=True) as db:
        for number in range(3):
            add_marked_person(db, number, random.Random(number))
    EventLog(directory / "gallery").add_entries(
        *(LogEntry(n, "door", f"<name {n % 3}>", "match") for n in range(6))
    )
    return PersonRepository(directory / "gallery")


def read_state(repository):
    return repository.list_names(), [entry.person for entry in EventLog(repository.path).iter_entries()]


def test_random_edits_leave_no_residual_data(tmp_path, read_all_bytes):
    rng = random.Random(0)
    repository = PersonRepository(tmp_path / "gallery")
    enrolled = set()
    for batch in range(8):
        with open_transaction(repository.path, write=True) as db:
            for number in [*range(100 * batch, 100 * batch + 100), *rng.sample(sorted(enrolled), 5 * batch)]:
                add_marked_person(db, number, rng)
                enrolled.add(number)
        with open_transaction(repository.path, write=True) as db:
            for number in rng.sample(sorted(enrolled), 60):
                db.erase_person(db.find_person_record(f"<name {number}>").id)
                enrolled.remove(number)
            db.erase_old_names()
        disk_bytes = read_all_bytes(tmp_path)
        for part in (b"name", b"data"):
            assert set(map(int, re.findall(b"<" + part + rb" (\d+)>", disk_bytes))) == enrolled


def test_removed_batch_leaves_no_residual_data(repository, read_all_bytes):
    with open_transaction(repository.path, write=True) as db:
        db.append_person_rows("batches", db.find_person_record("<name 1>").id, [BatchRow("b", "files")])
    repository.remove_batch("<name 1>", "b")
    assert set(re.findall(rb"<data (\d)>", read_all_bytes(repository.path.parent))) == {b"0", b"2"}


def test_name_index_keeps_no_deleted_name(tmp_path, add_names):
    rng, repository = random.Random(0), PersonRepository(tmp_path / "gallery")
    names = [f"<{rng.random()}>" + "x" * rng.randrange(170) for _ in range(3000)]
    add_names(repository.path, *names)
    rng.shuffle(names)
    with open_transaction(repository.path, write=True) as db:
        for name in names[::2]:
            db.erase_person(db.find_person_record(name).id)
    repository.forget(names[1])
    names_on_disk = set(re.findall(rb"<0\.\d+>", repository.path.read_bytes()))
    assert names_on_disk <= {name.rstrip("x").encode() for name in names[3::2]}


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_erasure_through_a_link_updates_the_log(repository, tmp_path, read_all_bytes, link, operation):
    link(repository.path, tmp_path / "link")
    OPERATIONS[operation](PersonRepository(tmp_path / "link"))
    assert b"<name 1>" not in read_all_bytes(tmp_path) and "<name 1>" not in read_state(repository)[1]


def test_journal_is_zeroed_before_deletion(repository, tmp_path, monkeypatch):
    journal, snapshots = sqlite_backend.get_journal_path(repository.path), []
    journal.touch()
    os.link(journal, journal_link := tmp_path / "blocks")
    monkeypatch.setattr(os, "fsync", lambda _: snapshots.append(journal_link.read_bytes()))
    repository.forget("<name 1>")
    assert len(snapshots[-1]) > 4096 and not any(snapshots[-1]) and not journal.exists()


def run_in_child_process(function):
    if not (child_pid := os.fork()):
        try:
            function()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1])


@pytest.mark.parametrize("operation", OPERATIONS)
def test_edit_is_atomic_when_killed_at_any_statement(repository, read_all_bytes, operation):
    def kill_at_statement(statement):
        connect, count = sqlite3.connect, itertools.count()

        def count_statement(_):
            if next(count) == statement:
                os.kill(os.getpid(), signal.SIGKILL)

        def connect_traced(*args, **options):
            connection = connect(*args, **options)
            connection.execute("PRAGMA cache_size = 1")  # spills uncommitted pages to the file
            connection.set_trace_callback(count_statement)
            return connection

        sqlite3.connect = connect_traced
        sqlite_backend._SPILL_PAGE_COUNT = 1
        OPERATIONS[operation](repository)

    original = repository.path.read_bytes()
    before = read_state(repository)
    outcomes = []
    for statement in itertools.count(20):
        repository.path.write_bytes(original)
        if (exit_code := run_in_child_process(lambda: kill_at_statement(statement))) == 0:  # noqa: B023
            break
        assert exit_code == -signal.SIGKILL
        outcomes.append(read_state(repository))
        assert (outcomes[-1] == before) == (b"<name 1>" in read_all_bytes(repository.path.parent))
        assert list(repository.path.parent.iterdir()) == [repository.path]
    assert {str(item) for item in outcomes} == {str(before), str(read_state(repository))}


@pytest.mark.parametrize("operation", OPERATIONS)
def test_full_disk_raises_and_changes_nothing(repository, operation):
    def run_with_size_limit(size):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        with pytest.raises(InputError, match="Nothing was changed"):
            OPERATIONS[operation](repository)

    before = read_state(repository)
    for size in (0, 5000, 10_000):
        assert run_in_child_process(lambda: run_with_size_limit(size)) == 0  # noqa: B023
        assert read_state(repository) == before


def test_forget_command_imports_no_model_libraries(repository, footfall):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    result = footfall("forget", "<name 1>", "--gallery", repository.path, env=environment)
    assert result.returncode == 0 and not re.search("numba|onnx|scipy|cv2", result.stderr)
