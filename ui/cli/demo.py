"""Run the whole station on simulated people and devices."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import click

from footfall.daemon.station import Station
from footfall.hardware_sim.datasets.demo_population import DemoPopulation
from footfall.processing.events import Event
from footfall.ui import monitor
from footfall.ui.cli.common.live import format_event, handle_stop_signals
from footfall.ui.cli.common.output import json_option, print_json
from footfall.ui.services.demo import WalkerEvent, enrol_population, open_demo_walkway, run_scenarios

log = logging.getLogger(__name__)

_ARRIVAL_TEXTS = {None: "comes along", "queue": "is next in the queue", "tailgater": "slips in behind"}


@click.command()
@click.option(
    "--walks", type=click.IntRange(1), metavar="N", help="End after N walks. Every third is a stranger's."
)
@click.option("--seed", type=click.IntRange(0), default=0, help="The random seed of the simulated people.")
@click.option("--headless", is_flag=True, help="Print only, even if there is a display.")
@json_option
def command(walks: int | None, seed: int, headless: bool, as_json: bool) -> None:
    """Run the whole station on simulated people and devices.

    Four people are enrolled in a temporary gallery, and then walk past among strangers: alone, in a
    queue, and with a tailgater. A newcomer presents a card and comes back hands-free, and a stranger
    borrows a card. Your own gallery, config and devices are not touched.
    """
    population = DemoPopulation(seed=seed)
    names = ", ".join(walker.name for walker in population.enrolled_people)
    log.info("Enrolling %s in a temporary gallery.", names)
    with (
        handle_stop_signals(),
        open_demo_walkway() as (walkway, config),
        ThreadPoolExecutor() as executor,
        Station(config) as station,
    ):
        enrol_population(station.config, population)
        events = run_scenarios(station, walkway, population, walks)
        if headless or not _can_open_window():
            _print_events(events, as_json)
            return
        printer_future = executor.submit(_print_events, events, as_json)
        monitor.run(station.config, should_stop=printer_future.done)
        station.stop()
        printer_future.result()


def _can_open_window() -> bool:
    if not monitor.has_display():
        return False
    if display_error := monitor.get_display_error():
        log.warning("%s Meanwhile the demo only prints.", display_error)
        return False
    return True


def _describe_walker(event: WalkerEvent) -> str:
    if event["card"] == event["person"]:
        return f"{event['person']}, who is not enrolled, presents a card for the third day running."
    name = event["person"] if event["enrolled"] else "A stranger"
    if event["card"]:
        return f"{name} presents {event['card']}'s card."
    return f"{name} {_ARRIVAL_TEXTS[event['follows']]}."


def _print_events(events: Iterator[Event | WalkerEvent], as_json: bool) -> None:
    for event in events:
        if as_json:
            print_json(event)
        elif event["event"] == "walker":
            click.echo(_describe_walker(event))
        elif line := format_event(event):
            click.echo(line)
