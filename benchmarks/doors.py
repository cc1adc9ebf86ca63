"""Twenty doors on 10,000 people in PostgreSQL, with the server stopped and started in the middle.

A door is a process with a station's gallery watcher and log writer, and no devices. The people repeat twenty
simulated ones' templates, and have a card and no steps, which doors don't read. It starts its own server.
"""

import argparse
import gc
import logging
import multiprocessing
import os
import runpy
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from recognition import simulate_walks

from footfall.daemon.definitions.settings import Config, SiteSettings
from footfall.daemon.gallery import Gallery, template_cache
from footfall.daemon.gallery.event_log import EventLog
from footfall.daemon.gallery.log_writer import LogWriter
from footfall.daemon.gallery.replication.replica_watcher import create_gallery_watcher
from footfall.daemon.gallery.storage.connection import open_transaction
from footfall.daemon.gallery.storage.schema import CredentialRow, PersonRecord

SERVER = runpy.run_path(str(Path(__file__).parents[1] / "tests/daemon/gallery/conftest.py"))
OFFLINE_S, WALK_COUNT, POLL_INTERVAL_S = 15.0, 50, 0.05


def populate_gallery(gallery, people):
    rows = [template_cache.build_template_row(simulate_walks(seed, 5), gallery.models) for seed in range(20)]
    with open_transaction(gallery.path, write=True) as db:
        for number in range(people):
            revision = db.advance_revision()
            db.put_person_record(PersonRecord.from_revision(revision, str(number)))
            db.append_person_rows("templates", revision, [rows[number % len(rows)]])
            db.put_credential_rows([CredentialRow(revision, f"{number:012x}", str(number + 1), time.time())])


def run_door(config, pipe):
    """Serve requests: ("admits", name, expected) is answered once it holds, and ("walks",) logs admits."""
    logging.disable()
    watcher = create_gallery_watcher(Gallery(config.gallery), config, ThreadPoolExecutor(1), live=True)
    writer, expectation = LogWriter(config), None
    gc.freeze()  # as a station's processes do
    pipe.send(time.monotonic())
    while True:
        watcher.poll_changes()
        if pipe.poll(POLL_INTERVAL_S):
            request, *expectation = pipe.recv()
            if request == "walks":
                for walk in range(WALK_COUNT):
                    writer.handle_event(
                        {"event": "admit", "person": str(100 + walk), "walk": walk, "direction": "in"}
                    )
            elif request == "cpu":
                pipe.send(time.process_time())
        if expectation and (not watcher.get_deny_reason(expectation[0])) == expectation[1]:
            expectation = None
            pipe.send(time.monotonic())


def send_to_all(pipes, *message):
    for pipe in pipes:
        pipe.send(message)


def get_mean_cpu_s(pipes):
    send_to_all(pipes, "cpu")
    return sum(pipe.recv() for pipe in pipes) / len(pipes)


def wait_until_idle(pipes):
    """Wait until every door has refitted its cascade. Return each door's idle fraction of a core."""
    while True:
        before_s = get_mean_cpu_s(pipes)
        time.sleep(2)
        if (cpu_fraction := (get_mean_cpu_s(pipes) - before_s) / 2) < 0.03:
            return cpu_fraction


def measure_propagation(label, pipes, name, admitted, change):
    """Print the delay from committing `change` until the last door applies it, and the CPU per door."""
    idle_fraction = wait_until_idle(pipes)
    before_s, start_s = get_mean_cpu_s(pipes), time.monotonic()
    send_to_all(pipes, "admits", name, admitted)
    saved_s = change() or time.monotonic()
    delay_s = max(pipe.recv() for pipe in pipes) - saved_s
    wait_until_idle(pipes)
    used_s = get_mean_cpu_s(pipes) - before_s - idle_fraction * (time.monotonic() - start_s)
    print(f"{label}: {delay_s:.2f} s, and {used_s:.2f} s of CPU at each door", flush=True)


def enrol_person(gallery, name, seed):
    """Return the commit time, which precedes the duplicate check that `enroll` runs afterwards."""
    walks, before = simulate_walks(seed, 5), gallery.get_revision()
    with ThreadPoolExecutor(1) as background:
        future = background.submit(gallery.enroll, {name: walks})
        while gallery.get_revision() == before and not future.done():
            time.sleep(0.02)
        saved_s = time.monotonic()
        future.result()
    return saved_s


def run_benchmark(server, doors, people):
    gallery, context, pipes, processes = Gallery(server.url), multiprocessing.get_context("spawn"), [], []
    populate_gallery(gallery, people)
    try:
        for number in range(doors):
            config = Config(name=f"door {number}", gallery=server.url, site=SiteSettings(offline_s=OFFLINE_S))
            (pipe, child_pipe), start_s = context.Pipe(), time.monotonic()
            processes.append(context.Process(target=run_door, args=(config, child_pipe)))
            processes[-1].start()
            pipes.append(pipe)
            first_s = pipe.recv() - start_s
        print(f"{doors} doors, {people:,} people, {os.cpu_count()} cores for them all and the server")
        print(f"a door's first start: {first_s:.1f} s; idle, it uses {wait_until_idle(pipes):.1%} of a core")
        measure_propagation("suspending holds at every door", pipes, "1", False, lambda: gallery.suspend("1"))
        measure_propagation("forgetting holds at every door", pipes, "2", False, lambda: gallery.forget("2"))
        measure_propagation(
            "enrolling holds at every door", pipes, "A", True, lambda: enrol_person(gallery, "A", 100)
        )

        wait_until_idle(pipes)
        server.stop()
        stopped_s = time.monotonic()
        send_to_all(pipes, "walks")
        send_to_all(pipes, "admits", "3", False)
        times_s = [pipe.recv() - stopped_s for pipe in pipes]
        print(f"server stopped: doors admit for {min(times_s):.1f} to {max(times_s):.1f} s of {OFFLINE_S:g}")
        send_to_all(pipes, "admits", "3", True)
        server.start()
        started_s = time.monotonic()
        print(f"server started: all admit again after {max(pipe.recv() for pipe in pipes) - started_s:.2f} s")
        while (count := len(list(EventLog(server.url).iter_entries(kinds=("admit",))))) < doors * WALK_COUNT:
            time.sleep(POLL_INTERVAL_S)
        print(f"{count} of {doors * WALK_COUNT} entries delivered after {time.monotonic() - started_s:.2f} s")

        for process in processes[1:]:
            process.kill()
        measure_propagation(
            "enrolling, with one door on this machine",
            pipes[:1],
            "B",
            True,
            lambda: enrol_person(gallery, "B", 101),
        )
    finally:
        for process in processes:
            process.kill()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--doors", type=int, default=20)
    parser.add_argument("--people", type=int, default=10_000)
    options = parser.parse_args()
    if not (binary_directory := SERVER["find_server_programs"]()):
        sys.exit("install a PostgreSQL server first.")
    with (
        tempfile.TemporaryDirectory() as data_directory,
        tempfile.TemporaryDirectory(dir="/tmp") as server_directory,
    ):
        os.environ["XDG_DATA_HOME"] = data_directory
        server = SERVER["PostgresServer"](binary_directory, Path(server_directory))
        try:
            run_benchmark(server, options.doors, options.people)
        finally:
            server.stop()
