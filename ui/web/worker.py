"""The process that serves the console. It only listens to the bus, so no other process waits for it."""

import math
import os
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor

lazy import uvicorn
lazy from litestar.concurrency import set_asyncio_executor

from footfall.daemon import topics
from footfall.daemon.bus.sockets import Message, Publisher, Subscriber
from footfall.daemon.definitions.gallery_location import DatabaseUrl
from footfall.daemon.definitions.launch import LaunchParameters
from footfall.daemon.definitions.messages import StationStatus
from footfall.daemon.definitions.web_settings import WebSettings
from footfall.daemon.outputs.base import OutputWorker, log
from footfall.drivers.errors import InputError
lazy from footfall.ui.web.app import create_app

_STATUS_TIMEOUT_S = 5 * topics.STATUS.period_s
_RETRY_INTERVAL_S = 5.0
_SITE_THREAD_COUNT = 2
_NICENESS = 5
_MAX_CONNECTION_COUNT = 200


class WebWorker(OutputWorker):
    """A port or a certificate that cannot be used is a problem in the status, and not a reason to exit."""

    def __init__(self, launch: LaunchParameters, publisher: Publisher, subscriber: Subscriber) -> None:
        super().__init__(launch, publisher, subscriber)
        self._latest_status: tuple[float, StationStatus | None] = -math.inf, None
        threading.Thread(target=self._serve_forever, name="web server", daemon=True).start()

    def get_status(self) -> StationStatus | None:
        received_s, status = self._latest_status
        return status if time.monotonic() - received_s < _STATUS_TIMEOUT_S else None

    def handle_message(self, message: Message) -> None:
        self._latest_status = time.monotonic(), message.value

    def _serve_forever(self) -> None:
        if hasattr(os, "nice"):
            os.nice(_NICENESS)
        # Overlapping readers in one process would never release SQLite's shared lock to a writer.
        is_site = isinstance(self.launch.config.gallery, DatabaseUrl)
        set_asyncio_executor(ThreadPoolExecutor(_SITE_THREAD_COUNT if is_site else 1))
        while True:
            try:
                self._run_server()
            except (InputError, OSError) as error:
                self.report_error(str(error))
            except Exception:
                log.exception("unhandled exception in the web server")
                self.report_error("the web server failed. This is a bug; see the station's log.")
            time.sleep(_RETRY_INTERVAL_S)

    def _run_server(self) -> None:
        config = self.launch.config
        assert config.web
        tls_context = _create_tls_context(config.web)
        with _open_listener(config.web) as listener:
            server_config = uvicorn.Config(
                create_app(config, self.get_status),
                ssl_context_factory=(lambda *_: tls_context) if tls_context else None,
                log_config=None,
                log_level="error",
                access_log=False,
                proxy_headers=False,
                server_header=False,
                ws="none",
                lifespan="off",
                limit_concurrency=_MAX_CONNECTION_COUNT,
            )
            self.report_error("")
            log.info("the console is at %s. `footfall user add` creates its accounts.", config.web.url)
            uvicorn.Server(server_config).run([listener])


def _create_tls_context(settings: WebSettings) -> ssl.SSLContext | None:
    if not settings.certificate_file:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.certificate_file, settings.key_file, password="")
    except OSError as error:
        raise InputError(
            f"can't load {settings.certificate_file} and {settings.key_file}: {error}. Under [web], give a "
            "readable certificate and its key in PEM format, with no passphrase."
        ) from None
    return context


def _open_listener(settings: WebSettings) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(settings.host, settings.port)[0]
        listener = socket.create_server(address, family=family)
    except OSError as error:
        raise InputError(
            f"can't serve {settings.url}: {error}. Choose another `host` or `port` under [web]."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # accepted sockets inherit it
    return listener
