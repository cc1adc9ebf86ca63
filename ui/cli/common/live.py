"""Event printing and clean shutdown for the commands that run a station."""

import contextlib
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator

import click

from footfall.drivers.common.system import INTERRUPT_POLL_INTERVAL_S, STOP_SIGNALS
from footfall.drivers.errors import InputError
from footfall.processing.events import DoorEvent, Event
from footfall.ui.cli.common.output import print_json
lazy from footfall.daemon.station import Station
lazy from footfall.ui import monitor

log = logging.getLogger(__name__)

_METHOD_TEXTS = {"footsteps": "hands-free", "credential": "by card", "both": "by card and footsteps"}
_SHUTDOWN_TIMEOUT_S = 2.0
"""The maximum time to wait for the remaining events to be printed after the station has stopped."""


@contextlib.contextmanager
def handle_stop_signals() -> Iterator[None]:
    """Exit the block without an error on the first SIGTERM, SIGHUP or SIGINT, and ignore any further ones."""
    handled_signals = [signum for signum in STOP_SIGNALS if signal.getsignal(signum) != signal.SIG_IGN]

    def raise_interrupt(*_: object) -> None:
        for signum in handled_signals:
            signal.signal(signum, signal.SIG_IGN)
        raise KeyboardInterrupt

    previous_handlers = {signum: signal.signal(signum, raise_interrupt) for signum in handled_signals}
    try:
        with contextlib.suppress(KeyboardInterrupt):
            yield
    finally:
        for signum, handler in previous_handlers.items():
            signal.signal(signum, handler)


def print_events(events: Iterable[Event], *, as_json: bool) -> None:
    """Print `events` as JSON lines or as text. Raise `OSError` if standard output is closed."""
    for event in events:
        if as_json:
            print_json(event)
        elif line := format_event(event):
            click.echo(line)


def format_event(event: Event) -> str | None:
    """Return a line of text for `event`, or None for a status or a provisional identity."""
    if event["event"] == "step":
        start = "" if event["start_s"] is None else f"{event['start_s']:9.2f} s"
        peak = "" if event["peak_kpa"] is None else f", peak {event['peak_kpa']:.0f} kPa"
        return f"{start:11}  {event['side'] or 'a'} step{peak}{'' if event['complete'] else ', incomplete'}"
    if event["event"] == "identity" and event["final"]:
        prefix = f"{event['time_s']:9.2f} s  walk {event['walk']}"
        if not event["person"]:
            return f"{prefix}: unknown ({event['reason']})"
        confidence_note = "" if event["certain"] else ", not sure enough to admit"
        return f"{prefix}: {event['person']}, score {event['candidates'][0]['score']:.1f}{confidence_note}"
    if event["event"] in ("admit", "deny", "alert", "verification"):
        subject = "card" if event["walk"] is None else f"walk {event['walk']}"
        return f"{event['time_s']:9.2f} s  {subject}: {format_door_event(event)}"
    if event["event"] == "object":
        return f"{event['start_s']:9.2f} s  an object"
    return None


def format_door_event(event: DoorEvent) -> str:
    name = event["person"] or "unknown"
    if event["event"] == "admit":
        return f"admit {name} ({_METHOD_TEXTS[event['method']]})"
    if event["event"] == "deny":
        return f"deny {name} ({event['reason'].replace('_', ' ')})"
    if event["event"] == "alert":
        return f"ALERT, {event['kind'].replace('_', ' ')}" + (f" ({name})" if event["person"] else "")
    return f"card of {name}" + (f", {event['result']}" if event["event"] == "verification" else "")


def run_station(station: Station, *, as_json: bool, window: bool) -> None:
    """Run `station` until a stop signal arrives, the window closes or the replay ends.

    Events are printed on a separate thread, so a blocked standard output cannot delay the shutdown.
    """
    printer_thread = threading.Thread(target=_print_station_events, args=(station, as_json), daemon=True)
    with handle_stop_signals(), station:
        printer_thread.start()
        if window:
            monitor.run(station.config, should_stop=lambda: not station.running)
        else:
            station.wait_until_stopped()
            while printer_thread.is_alive():
                printer_thread.join(INTERRUPT_POLL_INTERVAL_S)
    if printer_thread.is_alive():
        printer_thread.join(_SHUTDOWN_TIMEOUT_S)
    if printer_thread.is_alive():
        os._exit(0)  # a normal exit would block forever, flushing a pipe that has no reader
    station.raise_if_failed()


def _print_station_events(station: Station, as_json: bool) -> None:
    try:
        print_events(station.events(), as_json=as_json)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if station.status.replay:
            station.request_stop()
        else:
            log.warning("standard output has closed. The station goes on; `footfall log` has its decisions.")
    except InputError:
        pass  # `run_station` raises it on the main thread
