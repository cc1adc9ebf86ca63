"""`footfall demo`: a station with simulated devices and a temporary gallery, and the walks that drive it."""

import itertools
import logging
import tempfile
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypedDict

from footfall.daemon.client import Client
from footfall.daemon.commands import PresentCard
from footfall.daemon.definitions.settings import Config, LearningSettings
from footfall.daemon.gallery import Gallery
from footfall.daemon.gallery.access_list import AccessList
from footfall.daemon.gallery.credentials import AccessChanges, CredentialRepository
from footfall.daemon.gallery.learning.learner import Learner
from footfall.daemon.station import Station
from footfall.drivers.camera import CameraSettings
from footfall.drivers.common.device_status import DeviceState
from footfall.drivers.errors import InputError
from footfall.drivers.mat.settings import MatSettings
from footfall.hardware_sim.datasets.demo_population import DemoPopulation, DemoScenario
from footfall.hardware_sim.devices.walkway_process import WalkwayProcess
from footfall.hardware_sim.people import SyntheticPerson
from footfall.processing.access_control.settings import DoorMode, DoorSettings
from footfall.processing.events import Event
from footfall.processing.learning import DAY_S, DEFAULT_LEARNING_RULES
from footfall.processing.pipeline import collect

log = logging.getLogger(__name__)

_STARTUP_TIMEOUT_S = 300
_WALK_TIMEOUT_S = 40
_OUTCOME_TIMEOUT_S = 10
"""The wait for an alert or a learnt walk, both of which follow the walk by `door.pairing_s`."""


class WalkerEvent(TypedDict):
    """The ground truth of a walk that is about to start."""

    event: Literal["walker"]
    person: str
    enrolled: bool
    follows: str | None
    """The scenario's name if this person walks behind another, and otherwise None."""
    card: str | None
    """The name of the person whose card they present, or None."""


@contextmanager
def open_demo_walkway() -> Iterator[tuple[WalkwayProcess, Config]]:
    """Start the virtual devices. Yield them and a config that names them and a temporary gallery."""
    with (
        tempfile.TemporaryDirectory(prefix="footfall-demo-") as directory,
        WalkwayProcess(Path(directory)) as walkway,
    ):
        config = Config(
            name="demo",
            gallery=Path(directory) / "gallery.sqlite",
            mat=MatSettings(port=walkway.port),
            camera=CameraSettings(source=walkway.camera_source),
            door=DoorSettings(mode=DoorMode.EITHER),
            learning=LearningSettings(enabled=True),
        )
        yield walkway, config


def enrol_population(config: Config, population: DemoPopulation) -> None:
    walks_by_person = {
        walker.name: list(map(collect, population.generate_enrolment_passes(walker)))
        for walker in population.enrolled_people
    }
    Gallery(config.gallery).enroll(walks_by_person)
    for walker in population.enrolled_people:
        CredentialRepository(config.gallery).add_card(walker.name, _get_card_number(walker))


def _get_card_number(owner: SyntheticPerson) -> str:
    return str(40_001 + owner.seed)


def _add_newcomer(config: Config, population: DemoPopulation, newcomer: SyntheticPerson) -> None:
    """Issue a card, and give the learner the walks of as many earlier days as leave it one day short."""
    gallery = Gallery(config.gallery)
    card_number = _get_card_number(newcomer)
    CredentialRepository(config.gallery).add_card(newcomer.name, card_number, AccessChanges(has_consent=True))
    rights = AccessList.from_location(config.gallery, config.name).find_card(card_number, time.time())
    assert rights
    learner, cascade, rules = Learner(gallery, config.name), gallery.cascade(), DEFAULT_LEARNING_RULES
    ages_days = sorted([*range(1, rules.min_day_count)] * rules.max_daily_walk_count, reverse=True)
    for pass_index, age_days in enumerate(ages_days):
        walk = collect(population.generate_earlier_pass(newcomer, pass_index))
        learner.learn_walk(walk, rights, time.time() - age_days * DAY_S, cascade)


def run_scenarios(
    station: Station, walkway: WalkwayProcess, population: DemoPopulation, walk_count: int | None
) -> Iterator[Event | WalkerEvent]:
    """Yield the station's events and a `walker` event per walk. A scenario starts after the last decision."""

    def is_ready(_: Event) -> bool:
        status = station.status
        return (
            status.ready
            and status.mat.state == status.camera.state == DeviceState.OK
            and status.people >= population.enrolled_count
        )

    has_started = yield from _iter_events_until(station, is_ready, _STARTUP_TIMEOUT_S)
    if not has_started and station.running:
        raise InputError(f"the station didn't start in {_STARTUP_TIMEOUT_S} s. See the messages above.")
    for scenario in itertools.takewhile(lambda _: station.running, population.generate_scenarios(walk_count)):
        if scenario.card_owner and scenario.card_owner in scenario.walkers:
            _add_newcomer(station.config, population, scenario.card_owner)
        yield from _run_scenario(station, walkway, scenario)


def _run_scenario(
    station: Station, walkway: WalkwayProcess, scenario: DemoScenario
) -> Iterator[Event | WalkerEvent]:
    owner, gallery = scenario.card_owner, Gallery(station.config.gallery)

    def has_enrolled_steps(walker: SyntheticPerson) -> bool:
        return walker.name in gallery.list_names() and bool(gallery.list_batches(walker.name))

    walkway.enqueue_scenario(scenario.name, scenario.walkers)
    for index, walker in enumerate(scenario.walkers):
        yield {
            "event": "walker",
            "person": walker.name,
            "enrolled": has_enrolled_steps(walker),
            "follows": scenario.name if index else None,
            "card": owner.name if owner else None,
        }
    if owner and (
        yield from _iter_events_until(station, lambda event: event["event"] == "step", _WALK_TIMEOUT_S)
    ):
        with Client(station.config, []) as client:
            client.command(PresentCard(_get_card_number(owner)), _OUTCOME_TIMEOUT_S)
    for _ in scenario.walkers:
        has_decision = yield from _iter_events_until(station, _is_final_decision, _WALK_TIMEOUT_S)
        if not has_decision and station.running:
            log.warning("The station gave no decision on a walk.")
    if owner and owner in scenario.walkers:
        yield from _iter_events_until(station, lambda _: has_enrolled_steps(owner), _OUTCOME_TIMEOUT_S)
    elif owner or scenario.name == "tailgater":
        yield from _iter_events_until(station, lambda event: event["event"] == "alert", _OUTCOME_TIMEOUT_S)


def _is_final_decision(event: Event) -> bool:
    return event["event"] == "identity" and event["final"] and event["steps"] > 0


def _iter_events_until(
    station: Station, predicate: Callable[[Event], bool], timeout_s: float
) -> Generator[Event, None, bool]:
    """Yield events up to the first that satisfies `predicate`. Return whether one arrived in `timeout_s`.

    The deadline is checked after each event, and the station sends a status event every second.
    """
    deadline_s = time.monotonic() + timeout_s
    for event in station.events():
        yield event
        if predicate(event):
            return True
        if time.monotonic() > deadline_s:
            break
    return False
