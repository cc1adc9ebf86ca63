"""The population of the demo: a few enrolled people, newcomers with a card, and impostors."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from footfall.drivers.frames import Frame
from footfall.hardware_sim.devices.walkway import Walkway
from footfall.hardware_sim.people import SyntheticPerson, person
from footfall.hardware_sim.scene import Scene

_ENROLMENT_PASS_COUNT = 5


class DemoScenario(NamedTuple):
    name: str
    """A key of `scenarios.SCENARIOS`."""
    walkers: list[SyntheticPerson]
    card_owner: SyntheticPerson | None = None
    """Whose card the only walker presents. If it is their own, they are a newcomer who is not enrolled."""


@dataclass(frozen=True, slots=True, kw_only=True)
class DemoPopulation:
    seed: int = 0
    enrolled_count: int = 4

    @property
    def enrolled_people(self) -> list[SyntheticPerson]:
        return [person(self.seed + index) for index in range(self.enrolled_count)]

    def generate_enrolment_passes(self, walker: SyntheticPerson) -> Iterator[Iterator[Frame]]:
        """Yield the frames of each pass. Only the first has video, at 320 x 240, to shorten the start-up."""
        rng = np.random.default_rng([walker.seed, 1])
        for pass_index in range(_ENROLMENT_PASS_COUNT):
            walkway = Walkway(scene=Scene(size=(320, 240)) if pass_index == 0 else None)
            segment = walkway.simulate_walk(walker, rng)
            yield itertools.chain(segment.mat, segment.video)

    def generate_earlier_pass(self, walker: SyntheticPerson, pass_index: int) -> Iterable[Frame]:
        """Return the mat frames of a pass that a newcomer made before the demo."""
        return (
            Walkway(scene=None).simulate_walk(walker, np.random.default_rng([walker.seed, 2, pass_index])).mat
        )

    def generate_scenarios(self, walk_count: int | None = None) -> Iterator[DemoScenario]:
        """Yield scenarios until `walk_count` people have walked, or endlessly if it is None."""
        for scenario in self._generate_endless_scenarios():
            if walk_count is not None:
                if walk_count <= 0:
                    return
                if walk_count < len(scenario.walkers):
                    scenario = DemoScenario("queue", scenario.walkers[:walk_count])
                walk_count -= len(scenario.walkers)
            yield scenario

    def _generate_endless_scenarios(self) -> Iterator[DemoScenario]:
        """Every third walker is an impostor who has not come before."""
        enrolled = itertools.cycle(self.enrolled_people)
        others = map(person, itertools.count(self.seed + self.enrolled_count))
        while True:
            yield DemoScenario("queue", [next(enrolled)])
            yield DemoScenario("tailgater", [next(enrolled), next(others)])
            newcomer = next(others)
            yield DemoScenario("queue", [newcomer], card_owner=newcomer)
            yield DemoScenario("queue", [newcomer])
            yield DemoScenario("queue", [next(others)], card_owner=self.enrolled_people[0])
            yield DemoScenario("queue", [next(enrolled), next(enrolled)])
            yield DemoScenario("queue", [next(others)])
