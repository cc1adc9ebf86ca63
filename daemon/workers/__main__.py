"""Entry point of the supervisor's child processes.

A child reads its length-prefixed `LaunchParameters` from standard input, and shuts down when that pipe
closes. If it raises InputError, it writes the message to its standard output and exits.
"""

import contextlib
import gc
import importlib
import logging
import os
import signal
import threading
import time
from typing import BinaryIO

from footfall.daemon.bus.network import Network
from footfall.daemon.bus.sockets import Publisher, Subscriber
from footfall.daemon.definitions.launch import LaunchParameters
from footfall.daemon.definitions.processes import PROCESSES, SUPERVISOR
from footfall.daemon.logging_config import configure_logging
from footfall.daemon.topics import HEARTBEAT, TOPICS
from footfall.daemon.workers.base import RECEIVE_TIMEOUT_S, Worker
from footfall.drivers.common.system import detach_stdin, outlive_parent, prepare_child
from footfall.drivers.errors import InputError

log = logging.getLogger("footfall.daemon.workers")  # __name__ is "__main__" here

_SHUTDOWN_TIMEOUT_S = 5.0
_DRAIN_TIMEOUT_S = 1.0


def run_worker(launch: LaunchParameters, stop_event: threading.Event) -> None:
    process = PROCESSES[launch.process_name]
    network = Network(launch.config)
    publisher = Publisher(network, process.name, backlog=process.backlog)
    subscriptions = [TOPICS[name] for name in process.subscriptions]
    subscriber = Subscriber(network, subscriptions, name=process.name, backlog=process.backlog)
    module_name, class_name = process.worker_class_path.rsplit(".", 1)
    worker_class = getattr(importlib.import_module(f"footfall.{module_name}"), class_name)
    worker: Worker = worker_class(launch, publisher, subscriber)
    gc.freeze()  # a full garbage collection of the imported modules would delay a decision
    _wait_for_subscribers(worker, stop_event)
    subscriber.connect_to_publishers([*launch.peer_names, SUPERVISOR.name])
    log.debug("ready, with subscribers %s.", sorted(publisher.subscriber_names))
    worker.ready = True
    heartbeat_due_s = 0.0
    while not stop_event.is_set():
        if (now_s := time.monotonic()) >= heartbeat_due_s:
            heartbeat_due_s = now_s + HEARTBEAT.period_s
            worker.send_heartbeat()
        worker.run_once()
    deadline_s = time.monotonic() + _DRAIN_TIMEOUT_S
    while time.monotonic() < deadline_s and (message := subscriber.receive_message(0.02)):
        worker.handle_message(message)
    worker.close()
    worker.send_heartbeat()
    network.close()
    log.debug("stopped.")


def _wait_for_subscribers(worker: Worker, stop_event: threading.Event) -> None:
    """Send heartbeats until the required subscribers have connected, or the timeout has elapsed.

    A worker connects upstream only after this, so a driver's subscribers imply that the entire chain is
    ready.
    """
    deadline_s = time.monotonic() + worker.launch.subscriber_timeout_s
    while not stop_event.is_set() and time.monotonic() < deadline_s:
        worker.send_heartbeat()
        if worker.publisher.subscriber_names.issuperset(worker.launch.required_subscribers):
            return
        worker.publisher.socket.poll(round(RECEIVE_TIMEOUT_S * 1000))


def _watch_control_pipe(control_pipe: BinaryIO, stop_event: threading.Event) -> None:
    """Request shutdown when `control_pipe` closes, and force an exit after `_SHUTDOWN_TIMEOUT_S`."""
    control_pipe.read()
    stop_event.set()
    time.sleep(_SHUTDOWN_TIMEOUT_S)
    os._exit(1)


def main() -> None:
    prepare_child()
    error_pipe = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
    os.dup2(2, 1)
    control_pipe = detach_stdin()
    byte_count = int.from_bytes(control_pipe.read(4))
    launch = LaunchParameters.from_bytes(control_pipe.read(byte_count))
    configure_logging(launch.process_name, launch.log_level)
    if PROCESSES[launch.process_name].fail_safe:
        outlive_parent()
    stop_event = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop_event.set())
    threading.Thread(target=_watch_control_pipe, args=(control_pipe, stop_event), daemon=True).start()
    try:
        run_worker(launch, stop_event)
    except InputError as error:
        with contextlib.suppress(OSError), error_pipe:
            error_pipe.write(str(error)[:2000])
    except Exception:
        log.exception("unhandled exception in the %s process", launch.process_name)
        os._exit(1)
    os._exit(0)  # do not wait for threads: one may be blocked in a camera driver


if __name__ == "__main__":
    main()
