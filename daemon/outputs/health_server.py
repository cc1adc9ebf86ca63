"""Serves `/healthz`, and `/metrics` for Prometheus."""

import math
import socket
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import override

import msgspec
from prometheus_client import CollectorRegistry
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import choose_encoder

from footfall.daemon import topics
from footfall.daemon.bus.sockets import Message, Publisher, Subscriber
from footfall.daemon.definitions.launch import LaunchParameters
from footfall.daemon.definitions.messages import ProcessState, ProcessStatus, StationStatus
from footfall.daemon.outputs.base import OutputWorker
from footfall.daemon.outputs.health import summarise_health
from footfall.drivers.common.device_status import DeviceState, DeviceStatus
from footfall.drivers.errors import InputError

STATUS_TIMEOUT_S = 5 * topics.STATUS.period_s
"""The station is reported unhealthy if the supervisor has published no status for this long."""
REQUEST_TIMEOUT_S = 5.0
_COUNTED_EVENT_KINDS = (
    "step",
    "object",
    "admit",
    "deny",
    "alert",
    "card",
    "verification",
    "named",
    "unknown",
)
_DEVICE_COUNTERS = {"frames": "Frames analysed.", "lost": "Frames lost.", "corrupt": "Packets rejected."}
_PROCESS_COUNTERS = {"restarts": "Restarts.", "lost": "Messages missed or not delivered."}
"""Both map a status field to the help text of its metric."""


class HealthOutput(OutputWorker):
    def __init__(self, launch: LaunchParameters, publisher: Publisher, subscriber: Subscriber) -> None:
        super().__init__(launch, publisher, subscriber)
        settings = launch.config.outputs.health
        assert settings
        self._latest_status: tuple[float, StationStatus | None] = -math.inf, None
        self._event_counts = Counter(dict.fromkeys(_COUNTED_EVENT_KINDS, 0))
        self.registry = CollectorRegistry()
        self.registry.register(self)
        try:
            address_family, *_ = socket.getaddrinfo(settings.host, settings.port)[0]
            _HealthServer.address_family = address_family
            server = _HealthServer((settings.host, settings.port), _HealthRequestHandler)
        except (OSError, UnicodeError) as error:
            raise InputError(
                f"can't serve the health on {settings.host} port {settings.port}: {error}. "
                "Choose another `host` or `port` under [outputs.health]."
            ) from None
        server.output = self
        threading.Thread(target=server.serve_forever, daemon=True).start()

    @property
    def status(self) -> StationStatus | None:
        received_s, status = self._latest_status
        return status if time.monotonic() - received_s < STATUS_TIMEOUT_S else None

    def handle_message(self, message: Message) -> None:
        if message.topic is topics.STATUS:
            self._latest_status = time.monotonic(), message.value
        elif (event := message.value).get("final"):
            self._event_counts["named" if event["person"] else "unknown"] += 1
        elif event["event"] in _COUNTED_EVENT_KINDS:
            self._event_counts[event["event"]] += 1

    def collect(self) -> Iterator[Metric]:
        """Yield the metrics. prometheus_client calls this on each scrape."""
        status = self.status
        is_healthy = status is not None and not status.problems
        yield GaugeMetricFamily("footfall_healthy", "1 if all is well.", int(is_healthy))
        yield _build_metric_family(
            CounterMetricFamily, "events", "Events; a walk is named or unknown.", "kind", self._event_counts
        )
        if status is None:
            return
        yield GaugeMetricFamily("footfall_people", "The people who are enrolled.", status.people)
        yield CounterMetricFamily("footfall_log_lost", "Entries that never reached the log.", status.log.lost)
        devices = {"mat": status.mat, "camera": status.camera}
        enabled_devices = {
            name: device for name, device in devices.items() if device.state != DeviceState.OFF
        }
        yield from _build_component_metrics("device", enabled_devices, _DEVICE_COUNTERS)
        yield from _build_component_metrics("process", status.processes, _PROCESS_COUNTERS)


def _build_component_metrics(
    label: str, statuses: Mapping[str, DeviceStatus | ProcessStatus], counters: Mapping[str, str]
) -> Iterator[Metric]:
    """Yield the `up` gauge and each of `counters`, with one sample for each device or process."""
    is_up = {name: status.state in (DeviceState.OK, ProcessState.OK) for name, status in statuses.items()}
    yield _build_metric_family(GaugeMetricFamily, f"{label}_up", "1 if it works.", label, is_up)
    for field, help_text in counters.items():
        values = {name: getattr(status, field) for name, status in statuses.items()}
        yield _build_metric_family(CounterMetricFamily, f"{label}_{field}", help_text, label, values)


def _build_metric_family(
    family_class: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    help_text: str,
    label: str,
    values: Mapping[str, int],
) -> Metric:
    family = family_class(f"footfall_{name}", help_text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


class _HealthServer(ThreadingHTTPServer):
    output: HealthOutput

    @override
    def server_bind(self) -> None:
        """Bind without the host name lookup that HTTPServer performs."""
        TCPServer.server_bind(self)

    def handle_error(self, *_: object) -> None:
        """Ignore request errors, such as a client that disconnects."""


class _HealthRequestHandler(BaseHTTPRequestHandler):
    server: _HealthServer
    timeout = REQUEST_TIMEOUT_S

    def do_GET(self) -> None:
        output = self.server.output
        path = self.path.partition("?")[0]
        status_code = HTTPStatus.OK
        if path == "/metrics":
            encode, content_type = choose_encoder(self.headers.get("Accept", ""))
            body = encode(output.registry)
        elif path == "/healthz":
            status = output.status
            health = (
                summarise_health(status)
                if status
                else {"healthy": False, "problems": ["the station gives no status"]}
            )
            body = msgspec.json.encode(health)
            content_type = "application/json"
            if not health["healthy"]:
                status_code = HTTPStatus.SERVICE_UNAVAILABLE
        else:
            return self.send_error(HTTPStatus.NOT_FOUND, "Ask for /healthz or /metrics")
        self.send_response(status_code)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass
