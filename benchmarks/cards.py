"""A station between a virtual OSDP reader and a virtual panel: idle cost, and the time from card to panel."""

import queue
import statistics
import tempfile
import threading
import time
from collections import deque
from copy import replace
from pathlib import Path

import psutil
from common import print_row

from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery.credentials import CredentialRepository
from footfall.daemon.station import Station
from footfall.hardware_sim.devices.virtual_access import SIMULATED_CARDS, VirtualCardReader, VirtualPanel

CARD_COUNT, IDLE_S = 30, 15.0


def measure_idle_cost(station):
    processes = {name: psutil.Process(station.status.processes[name].pid) for name in ("reader", "panel")}
    for process in processes.values():
        process.cpu_percent()
    time.sleep(IDLE_S)
    for name, process in processes.items():
        print_row(f"idle {name} process, % of a core", process.cpu_percent())
        print_row(f"{name} process, MB of its own", process.memory_full_info().uss / 1e6)


def measure_latency(reader, arrivals):
    latencies_ms = []
    for number in range(1, CARD_COUNT + 1):
        time.sleep(0.3 + number / 100)  # at every phase of the two polling cycles
        start_s = time.monotonic()
        reader.present_card(str(number))
        latencies_ms.append(1000 * (arrivals.get(timeout=5) - start_s))
    print_row(f"card to panel, median of {CARD_COUNT}, ms", statistics.median(latencies_ms))
    print_row("card to panel, worst, ms", max(latencies_ms))


def main():
    arrivals = queue.SimpleQueue()
    with (
        tempfile.TemporaryDirectory() as directory,
        VirtualCardReader() as reader,
        VirtualPanel(on_card=lambda _: arrivals.put(time.monotonic())) as panel,
    ):
        gallery = Path(directory) / "gallery"
        for number in range(1, CARD_COUNT + 1):
            CredentialRepository(gallery).add_card(f"P{number}", str(number))
        cards = replace(SIMULATED_CARDS, reader=reader.settings, panel=panel.settings)
        with Station(Config(gallery=gallery, cards=cards)) as station:
            threading.Thread(target=deque, args=(station.events(), 0), daemon=True).start()
            while station.status.problems:
                time.sleep(0.1)
            measure_idle_cost(station)
            measure_latency(reader, arrivals)


if __name__ == "__main__":
    main()
