"""One real daemon for each backend, which all tests of the console share."""

import contextlib
import json
import os
import shutil
import socket
from copy import replace
from dataclasses import dataclass

import numpy as np
import pytest
lazy import httpx

from footfall.daemon import commands
from footfall.daemon.client import Client
from footfall.daemon.config import load
from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery import Gallery
from footfall.daemon.gallery.accounts import AccountRepository, Role
from footfall.hardware_sim.devices.virtual_mat import VirtualMat
from footfall.hardware_sim.people import person
from footfall.hardware_sim.walks import walk
from footfall.processing.pipeline import collect

from ...daemon.gallery.conftest import postgres_server  # noqa: F401 (a fixture)
from ...daemon.stations import EventCollector, run_daemon, stream_frames

PASSWORD = "a long pass phrase"
MAT_SHAPE = (255, 48)
TIMEOUT_MS = 120_000
CONFIG = """
name = "front door"
gallery = {gallery}
mat.port = {mat_port}
door = {{ mode = "either", pairing_s = 1, in_deg = 0 }}
review.max_days = 7
supervision.hang_s = 120
web.port = {port}
"""


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@dataclass
class Site:
    config: Config
    environment: dict
    events: EventCollector
    frame_queue: object
    tokens: dict
    password: str = PASSWORD

    def cross_mat(self, seed):
        self.frame_queue.put(walk(person(seed), np.random.default_rng(), shape=MAT_SHAPE).mat)

    def present_card(self, number):
        with Client(self.config, []) as client:
            client.command(commands.PresentCard(number), 60)

    def open_api(self, role=Role.ADMIN):
        headers = {"Authorization": f"Bearer {self.tokens[role]}"}
        return httpx.Client(
            base_url=f"{self.config.web.url}api/v1", headers=headers, timeout=120, trust_env=False
        )


@pytest.fixture(scope="session")
def enrolment_walks():
    rng = np.random.default_rng(0)
    return {"Ann Lee": [collect([walk(person(1), rng).mat]) for _ in range(5)]}


@pytest.fixture(scope="session", params=["file", "postgres"])
def running_site(request, tmp_path_factory, footfall, enrolment_walks, wait_until):
    pytest.importorskip("litestar", reason="the extra `web` is not installed")
    directory = tmp_path_factory.mktemp("web")
    location = directory / "gallery"
    if request.param == "postgres":
        location = request.getfixturevalue("postgres_server").reset_database()
    Gallery(location).enroll(enrolment_walks)
    accounts = AccountRepository(location)
    for role in Role:
        accounts.add_user(role, role, PASSWORD)
    tokens = {role: accounts.create_token(role, role) for role in Role}
    names = "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR", "WIN_PD_OVERRIDE_LOCAL_APPDATA"
    environment = dict.fromkeys(names, str(tmp_path_factory.mktemp("x")))
    sample = walk(person(1), np.random.default_rng(0), shape=MAT_SHAPE).mat[:1]
    with (
        VirtualMat() as mat,
        stream_frames(mat, replace(sample, pressure_kpa=0 * sample.pressure_kpa), speed=3) as frame_queue,
    ):
        values = {"gallery": os.fspath(location), "mat_port": mat.port, "port": find_free_port()}
        config_path = directory / "config.toml"
        config_path.write_text(CONFIG.format(**{key: json.dumps(value) for key, value in values.items()}))
        with run_daemon(footfall, "--config", config_path, env=os.environ | environment) as process:
            site = Site(
                load(config_path),
                environment,
                EventCollector(map(json.loads, process.stdout)),
                frame_queue,
                tokens,
            )

            def is_healthy():
                assert process.poll() is None
                for status in site.events.get_events("status")[-1:]:
                    assert "can't serve" not in status["processes"]["web"]["detail"]
                    with contextlib.suppress(httpx.TransportError), site.open_api() as api:
                        return status["ready"] and api.get("/doors").json()[0]["healthy"]

            wait_until(is_healthy)
            yield site


@pytest.fixture
def site(running_site, private_home, monkeypatch):
    for name, value in running_site.environment.items():
        monkeypatch.setenv(name, value)
    return running_site


@pytest.fixture(scope="session")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api")
    if not (executable_path := shutil.which("chromium")):
        pytest.skip("`chromium` is not on PATH")
    sync_api.expect.set_options(timeout=TIMEOUT_MS)
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path, args=["--disable-quic"])


@pytest.fixture
def sign_in(browser, site):
    """`sign_in(name)` returns a page at a phone's width. A script error or a foreign URL fails the test."""
    contexts, problems = [], []

    def open_page(name, password=PASSWORD):
        contexts.append(
            browser.new_context(base_url=site.config.web.url, viewport={"width": 375, "height": 720})
        )
        page = contexts[-1].new_page()
        page.set_default_timeout(TIMEOUT_MS)
        page.on(
            "dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else problems.append(dialog)
        )
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "console", lambda message: "Content Security" in message.text and problems.append(message.text)
        )
        page.on("request", lambda sent: sent.url.startswith(site.config.web.url) or problems.append(sent.url))
        page.goto("/")
        page.get_by_label("Name").fill(name)
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_load_state()
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []
