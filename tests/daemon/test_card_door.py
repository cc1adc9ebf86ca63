"""Walks and cards through a live station to a virtual panel, also while the mat or the recogniser is down."""

import contextlib
import os
import signal
import time
from copy import replace
from dataclasses import dataclass, field

import numpy as np
import pytest

from footfall.daemon import commands, topics
from footfall.daemon.client import Client
from footfall.daemon.definitions.launch import ReplayOptions
from footfall.daemon.definitions.settings import Config, RecordingSettings, SupervisionSettings
from footfall.daemon.gallery import Gallery
from footfall.daemon.gallery.credentials import AccessChanges, CredentialRepository
from footfall.daemon.gallery.event_log import EventLog
from footfall.daemon.station import Station
from footfall.drivers.errors import InputError
from footfall.drivers.mat.settings import MatSettings
from footfall.hardware_sim.devices.transports import HAS_PTY
from footfall.hardware_sim.devices.virtual_access import SIMULATED_CARDS, VirtualCardReader, VirtualPanel
from footfall.hardware_sim.devices.virtual_mat import VirtualMat
from footfall.hardware_sim.people import person
from footfall.hardware_sim.walks import walk
from footfall.processing.access_control.settings import DoorMode, DoorSettings
from footfall.processing.pipeline import collect

from .stations import EventCollector, stream_frames

pytest.importorskip("osdp")
pytestmark = pytest.mark.skipif(not HAS_PTY, reason="the virtual reader and panel need pseudo-terminals")

PEOPLE = {"Ann": person(1), "Bob": person(2), "Eve": person(3)}
CARDS = {"Ann": "51871", "Bob": "52872", "Revoked": "53873", "Expired": "54874", "Suspended": "55875"}
MAT_SHAPE = (128, 48)
ATTEMPT_COUNT = 5
"""A loaded machine can make a step or a card stale, and the door then rightly stays shut."""
CARD_TIMEOUT_S = 5
"""Longer than any card lives: one second in the reader, and two from then to the panel."""
CARD_METHODS = ("credential", "both")


def get_detail(event):
    return event.get("reason", event["method"])


@dataclass
class Door:
    station: Station
    events: EventCollector
    reader: VirtualCardReader
    panel: VirtualPanel
    frame_queue: object
    wait_until: object
    min_frame_count: float = 0
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(1))

    def wait_until_healthy(self):
        self.wait_until(
            lambda: self.reader.is_online and self.panel.is_online and not self.station.status.problems
        )

    def wait_for_event(self, start_index, *kinds, **fields):
        """Return the first event after `start_index` that has one of `kinds`, and has `fields`."""
        return self.wait_until(
            lambda: next(
                (e for e in self.events[start_index:] if e["event"] in kinds and fields.items() <= e.items()),
                None,
            )
        )

    def cross_mat(self, name):
        """Return the events of a walk. The last walk has left the reader by the time that it starts."""
        self.wait_until(lambda: self.station.status.mat.frames > self.min_frame_count)
        self.wait_until_healthy()
        start_index = len(self.events)
        self.frame_queue.put(walk(PEOPLE[name], self.rng, shape=MAT_SHAPE).mat)
        self.wait_for_event(start_index, "identity", final=True)
        self.min_frame_count = self.station.status.mat.frames + 100 * self.station.config.door.pairing_s
        return self.events[start_index:]

    def wait_for_delivery(self, card_count):
        """Return whether the panel gets more than `card_count` cards before any card in transit expires."""
        deadline_s = time.monotonic() + CARD_TIMEOUT_S
        self.wait_until(lambda: self.panel.card_numbers[card_count:] or time.monotonic() > deadline_s)
        return len(self.panel.card_numbers) > card_count

    def try_card(self, name):
        """Return the card's deny event, its admit event once the panel has it, or None if it was lost."""
        self.wait_until(lambda: self.reader.is_online and self.panel.is_online)
        start_index, card_count = len(self.events), len(self.panel.card_numbers)
        deadline_s = time.monotonic() + CARD_TIMEOUT_S
        self.reader.present_card(CARDS.get(name, "56876"))

        def find_outcome():
            return next((e for e in self.events[start_index:] if e.get("method") in CARD_METHODS), None)

        self.wait_until(lambda: find_outcome() or time.monotonic() > deadline_s)
        outcome = find_outcome()
        if not outcome or outcome.get("reason") == "stale":
            return None
        return outcome if outcome["event"] == "deny" or self.wait_for_delivery(card_count) else None

    def present_card(self, name):
        """Present the card until it has an outcome. A link that load has interrupted discards its cards."""
        outcome = next(filter(None, (self.try_card(name) for _ in range(ATTEMPT_COUNT))), None)
        assert outcome, self.station.status
        return outcome

    def cross_with_card(self, walker_name, owner_name):
        """Return the outcome of a card that was paired with the walk before it."""
        for _ in range(ATTEMPT_COUNT):
            self.cross_mat(walker_name)
            outcome = self.present_card(owner_name)
            if outcome["walk"] and outcome.get("reason") != "outage":
                break
        assert outcome["walk"]
        return get_detail(outcome)

    @contextlib.contextmanager
    def stop_process(self, name):
        """Hang the process during the block, and then kill it."""
        pid = self.station.status.processes[name].pid
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGKILL)
        self.wait_until(lambda: self.station.status.processes[name].pid != pid)


@pytest.fixture(scope="module")
def enrolment_walks():
    rng = np.random.default_rng(0)
    return {name: [collect([walk(PEOPLE[name], rng).mat]) for _ in range(5)] for name in ("Ann", "Bob")}


@pytest.fixture
def open_door(tmp_path, enrolment_walks, wait_until):
    gallery = Gallery(tmp_path / "gallery")
    gallery.enroll(enrolment_walks)
    credentials = CredentialRepository(gallery.path)
    for name, number in CARDS.items():
        credentials.add_card(name, number)
    credentials.revoke_cards("Revoked")
    credentials.update_access("Expired", AccessChanges(expires_s=time.time() - 60))
    gallery.suspend("Suspended")
    sample = walk(PEOPLE["Ann"], np.random.default_rng(0), shape=MAT_SHAPE).mat[:1]

    @contextlib.contextmanager
    def open_door(**door_settings):
        with (
            VirtualMat() as mat,
            VirtualCardReader() as reader,
            VirtualPanel() as panel,
            stream_frames(mat, replace(sample, pressure_kpa=0 * sample.pressure_kpa)) as frame_queue,
        ):
            config = Config(
                gallery=gallery.path,
                mat=MatSettings(port=mat.port),
                cards=replace(SIMULATED_CARDS, reader=reader.settings, panel=panel.settings),
                door=DoorSettings(**door_settings),
                recording=RecordingSettings(folder=tmp_path / "recordings"),
                supervision=SupervisionSettings(restarts=100, hang_s=60),
            )
            with Station(config) as station:
                door = Door(station, EventCollector(station.events()), reader, panel, frame_queue, wait_until)
                door.wait_until_healthy()
                yield door

    return open_door


def summarise_card_events(events):
    return [
        (event["event"], event["person"], event.get("reason") or event.get("result"))
        for event in events
        if event["event"] == "verification" or event.get("method") == "credential"
        if event.get("reason") != "stale"  # a replay has no clock
    ]


def test_walks_and_cards_reach_the_panel_and_no_number_leaves_it(open_door, footfall, tmp_path):
    with open_door(pairing_s=4) as door, Client(door.station.config, topics.TOPICS.values()) as listener:
        messages = EventCollector(iter(lambda: door.station.running and listener.receive(0.2), False))
        for _ in range(ATTEMPT_COUNT):
            admits = [event for event in door.cross_mat("Ann") if event["event"] == "admit"]
            if admits and door.wait_for_delivery(0):
                break
        assert [(admit["person"], admit["method"]) for admit in admits] == [("Ann", "footsteps")]
        assert door.panel.card_numbers == [CARDS["Ann"]]

        assert door.cross_with_card("Eve", "Bob") == "credential"
        assert door.wait_for_event(0, "verification", person="Bob")["result"] == "mismatch"
        door.wait_for_event(0, "alert", kind="borrowed_card")
        assert [get_detail(door.present_card(name)) for name in ("Revoked", "Nobody")] == [
            "revoked",
            "unknown_card",
        ]
        assert set(door.panel.card_numbers) == {CARDS["Ann"], CARDS["Bob"]}
        config = door.station.config
        frame_count = door.station.status.mat.frames + 50
        door.wait_until(lambda: door.station.status.mat.frames > frame_count)
        door.station.stop()
        messages.reader_thread.join()

    entries = list(EventLog(config.gallery).iter_entries(kinds=("admit", "verification", "alert")))
    assert {entry.reason for entry in entries} >= {"footsteps", "credential", "mismatch", "borrowed_card"}
    assert any(message.topic is topics.CARD for message in messages if message)
    published = [repr(message.value) for message in messages if message and message.topic is not topics.MAT]
    assert not any(
        f":{number}'" in text or f"'{number}'" in text for number in CARDS.values() for text in published
    )

    identified = footfall.run_json("identify", "--gallery", config.gallery, tmp_path / "recordings")
    with Station(
        Config(gallery=config.gallery), replay=ReplayOptions(str(tmp_path / "recordings"), speed=np.inf)
    ) as replay:
        replayed = list(replay.events())
    assert summarise_card_events(identified) == summarise_card_events(replayed)
    assert set(summarise_card_events(replayed)) == set(summarise_card_events(door.events))


def test_valid_cards_pass_while_the_mat_or_the_recogniser_is_down(open_door):
    expected = {
        "Ann": "credential",
        "Revoked": "revoked",
        "Expired": "expired",
        "Suspended": "suspended",
        "Nobody": "unknown_card",
    }
    with open_door() as door:
        for process_name in ("mat", "recogniser"):
            with door.stop_process(process_name):
                assert {name: get_detail(door.present_card(name)) for name in expected} == expected
            assert get_detail(door.present_card("Bob")) == "credential"  # while its replacement starts
            door.wait_until_healthy()
        with door.stop_process("recogniser"):
            CredentialRepository(door.station.config.gallery).revoke_cards("Ann")
            assert get_detail(door.present_card("Ann")) == "revoked"
        with Client(door.station.config) as client, pytest.raises(InputError, match="Present it again"):
            client.command(commands.PresentCard(CARDS["Bob"], client.command(commands.GetTime()) - 5))
        assert door.panel.card_numbers == [CARDS["Ann"], CARDS["Bob"]] * 2


def test_door_that_demands_both_opens_only_for_the_owner_or_an_exempt_person(open_door):
    with open_door(mode=DoorMode.BOTH, pairing_s=4) as door:
        assert door.cross_with_card("Ann", "Ann") == "both"
        assert door.cross_with_card("Eve", "Bob") == "mismatch"
        CredentialRepository(door.station.config.gallery).update_access("Bob", AccessChanges(is_exempt=True))
        with door.stop_process("recogniser"):
            assert [get_detail(door.present_card(name)) for name in ("Ann", "Bob")] == [
                "outage",
                "credential",
            ]
        assert door.panel.card_numbers == [CARDS["Ann"], CARDS["Bob"]]
