"""The console's pages with 10,000 people and a million log entries, and whether they delay the door.

The people have a card and no steps. A third of them are inside, and 1,000 walks await review.
"""

import argparse
import contextlib
import os
import random
import re
import runpy
import socket
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import httpx
import psutil
from common import measure_call, print_row
from recognition import simulate_walks

from footfall.daemon import commands
from footfall.daemon.client import Client
from footfall.daemon.definitions.settings import Config
from footfall.daemon.definitions.web_settings import WebSettings
from footfall.daemon.gallery.accounts import AccountRepository, Role
from footfall.daemon.gallery.event_log import insert_log_rows
from footfall.daemon.gallery.review import ReviewStore
from footfall.daemon.gallery.storage.connection import open_database, open_transaction
from footfall.daemon.gallery.storage.schema import CredentialRow, LogRow, PersonRecord
from footfall.daemon.station import Station
from footfall.processing.access_control.settings import DoorMode, DoorSettings

SERVER = runpy.run_path(str(Path(__file__).resolve().parents[1] / "tests/daemon/gallery/conftest.py"))
PERSON_COUNT, ENTRY_COUNT, WALK_COUNT = 10_000, 1_000_000, 1000
TARGET_MS = 200
REPEAT_COUNT = 7
PASSWORD = "a long pass phrase"
KIND_WEIGHTS = {"decision": 480, "admit": 400, "verification": 90, "deny": 25, "alert": 5}
PAGES = (
    "/",
    "/inside",
    "/events",
    "/events?kind=admit",
    "/events?kind=outage",
    "/events?station=door+3",
    "/events?station=door+3&kind=alert&last_day={old_day}",
    "/events?person=5000+Müller&kind=deny",
    "/people",
    "/people?name=muller+12",
    "/people?offset=9950",
    "/people/{uid}",
    "/review",
)


def iter_log_rows(now_s):
    rng = random.Random(0)
    for index, kind in enumerate(rng.choices(list(KIND_WEIGHTS), KIND_WEIGHTS.values(), k=ENTRY_COUNT)):
        direction = rng.choice(("in", "out", "out")) if kind in ("decision", "admit") else None
        station, person_id = f"door {rng.randrange(10)}", rng.randint(1, PERSON_COUNT)
        unix_s = now_s - 8 * (ENTRY_COUNT - index)
        yield LogRow(unix_s, station, person_id, "match", direction=direction, kind=kind, serial=index)


def populate_gallery(location):
    now_s = time.time()
    steps = [footprint.step for footprint in simulate_walks(1, 1)[0].footprints]
    ReviewStore(location).add_walk(steps, "door 1", now_s, 7)
    with open_transaction(location, write=True) as db:
        for number in range(1, PERSON_COUNT + 1):
            db.put_person_record(PersonRecord.from_revision(number, f"Person {number} Müller"))
            db.put_credential_rows([CredentialRow(number, f"{number:012x}", str(number), now_s)])
        insert_log_rows(db, iter_log_rows(now_s))
        columns = "station, expires_s, kind, digest, header, buffer"
        statement = f"""INSERT INTO unassigned_samples (walk, unix_s, {columns})
            SELECT ?, ?, {columns} FROM unassigned_samples WHERE person IS NULL AND unix_s = ?"""
        db.execute_many(statement, [(index, now_s - index, now_s) for index in range(1, WALK_COUNT)])
        db.advance_revision()
    if not isinstance(location, Path):
        with open_database(location) as db:
            db.execute_statement(
                "VACUUM ANALYZE"
            )  # as autovacuum would have, and must not while pages are timed
    AccountRepository(location).add_user("admin", Role.ADMIN, PASSWORD)


def sign_in(browser):
    for _ in range(600):
        with contextlib.suppress(httpx.ConnectError):
            token = re.search(r'_csrf_token" value="(\w+)', browser.get("/login").text)[1]
            return browser.post("/login", data={"name": "admin", "password": PASSWORD, "_csrf_token": token})
        time.sleep(0.1)


def measure_pages(backend, browser, process):
    """Return the slowest page's median time in milliseconds."""
    uid = re.search(r"/people/(\w{32})", browser.get("/people").text)[1]
    old_day = time.strftime("%Y-%m-%d", time.localtime(time.time() - 60 * 86_400))
    medians_ms = []
    for page in PAGES:
        url = page.format(uid=uid, old_day=old_day)
        browser.get(url).raise_for_status()
        start_s = sum(process.cpu_times()[:2])
        medians_ms.append(
            1000 * statistics.median(measure_call(browser.get, url)[0] for _ in range(REPEAT_COUNT))
        )
        cpu_ms = 1000 * (sum(process.cpu_times()[:2]) - start_s) / REPEAT_COUNT
        print_row(f"{backend} {page}, ms", medians_ms[-1], f"{cpu_ms:.0f} ms of the console's CPU")
    return max(medians_ms)


def measure_card_latency_ms(config):
    latencies_s = []
    with Client(config) as client:
        events = client.events(60)
        next(events)
        for number in range(1, 31):
            time.sleep(0.1)
            start_s = time.monotonic()
            client.command(commands.PresentCard(str(number)))
            next(event for event in events if event["event"] in ("admit", "deny"))
            latencies_s.append(time.monotonic() - start_s)
    return f"{1000 * statistics.median(latencies_s):.0f}; {1000 * max(latencies_s):.0f}"


def measure_interference(backend, browser, config):
    def request_pages():
        while not stop_event.is_set():
            browser.get("/")

    print_row(
        f"{backend} card to admit with an idle console, median; worst ms", measure_card_latency_ms(config)
    )
    stop_event = threading.Event()
    threads = [threading.Thread(target=request_pages) for _ in range(4)]
    for thread in threads:
        thread.start()
    try:
        print_row(
            f"{backend} the same while four clients reload Today without pause",
            measure_card_latency_ms(config),
        )
    finally:
        stop_event.set()
        for thread in threads:
            thread.join()


def run_benchmark(backend, location):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        web = WebSettings(port=listener.getsockname()[1])
    config = Config(gallery=location, web=web, door=DoorSettings(mode=DoorMode.EITHER))
    with Station(config) as station, httpx.Client(base_url=web.url, timeout=60, trust_env=False) as browser:
        while not station.status.ready:
            time.sleep(0.1)
        if station.status.processes["web"].detail:
            sys.exit(station.status.processes["web"].detail)
        sign_in(browser)
        process = psutil.Process(station.status.processes["web"].pid)
        slowest_ms = measure_pages(backend, browser, process)
        print_row(f"{backend} the console's process, MB of its own", process.memory_full_info().uss / 1e6)
        measure_interference(backend, browser, config)
    return slowest_ms


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backends", nargs="*", choices=("sqlite", "postgres"))
    slowest_ms = 0
    for backend in parser.parse_args().backends or ("sqlite", "postgres"):
        with tempfile.TemporaryDirectory(dir="/tmp") as directory, contextlib.ExitStack() as stack:
            location = Path(directory) / "gallery"
            if backend == "postgres":
                if not (binary_directory := SERVER["find_server_programs"]()):
                    sys.exit("install a PostgreSQL server first.")
                server = SERVER["PostgresServer"](binary_directory, Path(directory))
                stack.callback(server.stop)
                location = server.url
            os.environ["XDG_DATA_HOME"] = os.environ["XDG_STATE_HOME"] = directory
            populate_gallery(location)
            slowest_ms = max(slowest_ms, run_benchmark(backend, location))
    if slowest_ms > TARGET_MS:
        sys.exit(f"the slowest page took {slowest_ms:.0f} ms, and the target is {TARGET_MS} ms.")


if __name__ == "__main__":
    main()
