"""The process table, which supervision, health reporting and socket addressing all read.

Topics are given by their names in `footfall.daemon.topics`, which is in a higher layer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from footfall.daemon.definitions.settings import Config

StationPart = Literal["all", "drivers", "workers"]

COMMAND_SOCKET_NAME = "commands"
"""Name of the supervisor's command socket. Over TCP its port is `bus.port`."""


class ShutdownOrder(IntEnum):
    """Position in the data flow. Lower values are stopped first, so that downstream processes can drain."""

    SOURCE = 0
    ANALYSIS = 1
    DECISION = 2
    OUTPUT = 3


@dataclass(frozen=True, kw_only=True)
class ProcessDefinition:
    name: str
    worker_class_path: str = ""
    """Dotted path of the worker class, relative to `footfall`. Empty for the supervisor."""
    shutdown_order: ShutdownOrder
    port_offset: int
    """Over TCP, the process binds `bus.port` plus this offset."""
    subscriptions: tuple[str, ...] = ()
    publications: tuple[str, ...] = ()
    """Topics that the process publishes, in addition to `heartbeat`."""
    should_run_live: Callable[[Config], object] = lambda _: False
    """Returns a true value if a live station with the given config runs the process."""
    runs_in_replay: bool = False
    slow_to_start: bool = False
    """Slow processes are started first."""
    required: bool = True
    """If False, no publisher waits for the process, and the station can be ready without it."""
    fail_safe: bool = False
    """Whether it restores a safe state at start and at stop, so that it must always get to do so.

    It is exempt from `supervision.restarts`, and shuts down in order if the supervisor is killed.
    """
    optional_dependency: str = ""
    """A module that the process imports, installed by the extra that has the process's name."""
    backlog: int = 5000
    """ZeroMQ high-water mark of each of its connections, in messages."""


def _has_mat(config: Config) -> bool:
    return config.mat.port is not None


def _has_camera(config: Config) -> bool:
    return config.camera.source is not None


_FOOTSTEP_TOPICS = "landing", "down", "footprint", "object", "stepped"
SUPERVISOR = ProcessDefinition(
    name="station",
    shutdown_order=ShutdownOrder.OUTPUT,
    port_offset=1,
    publications=("event", "status", "command", "card", "retained"),
)
_DEFINITIONS = (
    ProcessDefinition(
        name="mat",
        worker_class_path="daemon.workers.devices.MatWorker",
        shutdown_order=ShutdownOrder.SOURCE,
        port_offset=2,
        publications=("mat",),
        should_run_live=_has_mat,
        backlog=1000,
    ),
    ProcessDefinition(
        name="camera",
        worker_class_path="daemon.workers.devices.CameraWorker",
        shutdown_order=ShutdownOrder.SOURCE,
        port_offset=3,
        publications=("camera",),
        should_run_live=_has_camera,
        backlog=60,
    ),
    ProcessDefinition(
        name="player",
        worker_class_path="daemon.workers.player.PlayerWorker",
        shutdown_order=ShutdownOrder.SOURCE,
        port_offset=8,
        subscriptions=("command", "decided"),
        publications=("mat", "camera", "cue", "playback", "timeline"),
        runs_in_replay=True,
        backlog=384,
    ),
    ProcessDefinition(
        name="footsteps",
        worker_class_path="daemon.workers.footsteps.FootstepWorker",
        shutdown_order=ShutdownOrder.ANALYSIS,
        port_offset=4,
        subscriptions=("mat", "cue"),
        publications=("growing", *_FOOTSTEP_TOPICS),
        should_run_live=_has_mat,
        runs_in_replay=True,
        slow_to_start=True,
        backlog=1000,
    ),
    ProcessDefinition(
        name="gait",
        worker_class_path="daemon.workers.gait.GaitWorker",
        shutdown_order=ShutdownOrder.ANALYSIS,
        port_offset=5,
        subscriptions=("camera", "cue"),
        publications=("sighting", "gait", "watched"),
        should_run_live=_has_camera,
        runs_in_replay=True,
        backlog=256,
    ),
    ProcessDefinition(
        name="recogniser",
        worker_class_path="daemon.workers.recogniser.RecogniserWorker",
        shutdown_order=ShutdownOrder.DECISION,
        port_offset=6,
        subscriptions=(*_FOOTSTEP_TOPICS, "gait", "watched", "command", "card"),
        publications=("event", "decision", "walk", "update", "decided"),
        should_run_live=lambda _: True,
        runs_in_replay=True,
        slow_to_start=True,
    ),
    ProcessDefinition(
        name="recorder",
        worker_class_path="daemon.workers.recorder.RecorderWorker",
        shutdown_order=ShutdownOrder.OUTPUT,
        port_offset=7,
        subscriptions=("mat", "camera", "event", "decided"),
        should_run_live=lambda config: config.recording.folder,
        backlog=1000,
    ),
    ProcessDefinition(
        name="mqtt",
        worker_class_path="daemon.outputs.mqtt.MqttOutput",
        shutdown_order=ShutdownOrder.OUTPUT,
        port_offset=9,
        required=False,
        subscriptions=("event", "status", "retained"),
        should_run_live=lambda config: config.outputs.mqtt,
        optional_dependency="paho",
    ),
    ProcessDefinition(
        name="webhook",
        worker_class_path="daemon.outputs.webhook.WebhookOutput",
        shutdown_order=ShutdownOrder.OUTPUT,
        port_offset=10,
        required=False,
        subscriptions=("event", "retained"),
        should_run_live=lambda config: config.outputs.webhook,
    ),
    ProcessDefinition(
        name="command",
        worker_class_path="daemon.outputs.command.CommandOutput",
        shutdown_order=ShutdownOrder.OUTPUT,
        port_offset=11,
        required=False,
        subscriptions=("event",),
        should_run_live=lambda config: config.outputs.command,
    ),
    ProcessDefinition(
        name="lsl",
        worker_class_path="daemon.outputs.lsl.LslOutput",
        shutdown_order=ShutdownOrder.OUTPUT,
        port_offset=12,
        required=False,
        subscriptions=("mat", "event"),
        should_run_live=lambda config: config.outputs.lsl,
        optional_dependency="pylsl",
        backlog=1000,
    ),
    ProcessDefinition(
        name="health",
        worker_class_path="daemon.outputs.health_server.HealthOutput",
        shutdown_order=ShutdownOrder.OUTPUT,
        port_offset=13,
        required=False,
        subscriptions=("event", "status"),
        should_run_live=lambda config: config.outputs.health,
        optional_dependency="prometheus_client",
    ),
    ProcessDefinition(
        name="relay",
        worker_class_path="daemon.outputs.relay.RelayOutput",
        shutdown_order=ShutdownOrder.OUTPUT,
        port_offset=14,
        required=False,
        fail_safe=True,
        subscriptions=("event",),
        should_run_live=lambda config: config.outputs.relay,
    ),
    ProcessDefinition(
        name="reader",
        worker_class_path="daemon.workers.card_reader.CardReaderWorker",
        shutdown_order=ShutdownOrder.SOURCE,
        port_offset=15,
        subscriptions=("event", "indicator"),
        should_run_live=lambda config: config.cards.reader,
    ),
    ProcessDefinition(
        name="panel",
        worker_class_path="daemon.outputs.panel.PanelOutput",
        shutdown_order=ShutdownOrder.OUTPUT,
        port_offset=16,
        required=False,
        subscriptions=("event",),
        publications=("indicator",),
        should_run_live=lambda config: config.cards.panel,
    ),
    ProcessDefinition(
        name="web",
        worker_class_path="ui.web.worker.WebWorker",
        shutdown_order=ShutdownOrder.OUTPUT,
        port_offset=17,
        required=False,
        subscriptions=("status",),
        should_run_live=lambda config: config.web,
        optional_dependency="litestar",
    ),
)
PROCESSES = {process.name: process for process in _DEFINITIONS}
PORT_OFFSETS = {COMMAND_SOCKET_NAME: 0} | {
    process.name: process.port_offset for process in (SUPERVISOR, *_DEFINITIONS)
}
ANALYSER_BY_DEVICE = {
    device.name: analyser.name
    for device in _DEFINITIONS
    for analyser in _DEFINITIONS
    if (device.shutdown_order, analyser.shutdown_order) == (ShutdownOrder.SOURCE, ShutdownOrder.ANALYSIS)
    and not device.runs_in_replay
    and device.name in analyser.subscriptions
}
"""Maps the name of each device process to that of the process that analyses its frames."""


def get_publisher_names(topic_name: str) -> list[str]:
    if topic_name == "heartbeat":
        return list(PROCESSES)
    return [process.name for process in (SUPERVISOR, *_DEFINITIONS) if topic_name in process.publications]


def select_process_names(config: Config, *, replay: bool) -> list[str]:
    """Return the names of all processes that the station needs, on any of its machines."""
    return [
        process.name
        for process in _DEFINITIONS
        if (process.runs_in_replay if replay else process.should_run_live(config))
    ]


def is_in_part(name: str, part: StationPart) -> bool:
    return part == "all" or (name in ANALYSER_BY_DEVICE) == (part == "drivers")


def get_required_subscribers(name: str, candidate_names: list[str]) -> list[str]:
    """Return the required downstream subscribers that process `name` waits for before it publishes."""
    publisher = PROCESSES[name]
    candidates = [PROCESSES[candidate_name] for candidate_name in candidate_names]
    return [
        candidate.name
        for candidate in candidates
        if candidate.required
        and candidate.shutdown_order > publisher.shutdown_order
        and set(candidate.subscriptions) & set(publisher.publications)
    ]
