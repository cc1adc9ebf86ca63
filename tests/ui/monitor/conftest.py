"""Fixtures for a monitor window on a fake viewer, which delivers queued messages and records commands."""

from copy import replace

import numpy as np
import pytest

pytest.importorskip("PySide6.QtWidgets", exc_type=ImportError)

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QImage
from PySide6.QtWidgets import QDialog, QLabel

from footfall.daemon import topics
from footfall.daemon.bus.sockets import Message
from footfall.daemon.commands import PeopleCommand
from footfall.daemon.definitions.messages import StationStatus
from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery.remote import execute_people_command
from footfall.drivers.common.device_status import DeviceStatus
from footfall.drivers.errors import InputError
from footfall.hardware_sim.people import person
from footfall.hardware_sim.walks import walk
from footfall.processing.recognition.models import DEFAULT_MODELS
from footfall.processing.recognition.types import Candidate, Decision, Walk, WalkUpdate
from footfall.processing.steps.segmenter import find_steps
from footfall.ui.monitor import theme
from footfall.ui.monitor.state.connection import StationConnection
from footfall.ui.monitor.window import MonitorWindow

DEVICE_OK = DeviceStatus(state="ok")


class FakeViewer:
    def __init__(self, config):
        self.config = config
        self.source_switch_count = 0
        self.pending_messages = []
        self.commands = []
        self.opened_replays = []
        self.queued_errors = []

    def newest(self):
        messages = self.pending_messages
        self.pending_messages = []
        return messages

    def command(self, command, timeout_s=None):
        if isinstance(command, PeopleCommand):
            return execute_people_command(command, self.config)
        self._raise_queued_error()
        self.commands.append(command)

    def open_replay(self, replay):
        self._raise_queued_error()
        self.opened_replays.append(replay)
        self.source_switch_count += 1

    def close_replay(self):
        self.source_switch_count += 1

    def close(self):
        pass

    def _raise_queued_error(self):
        if self.queued_errors:
            raise InputError(self.queued_errors.pop(0))


class WindowDriver:
    """Sends mouse and keyboard input to a window, and inspects its pixels and label text."""

    def __init__(self, qtbot, viewer):
        self.qtbot = qtbot
        self.viewer = viewer
        self.window = MonitorWindow(StationConnection(viewer))
        self.window.resize(1280, 690)  # the client area of a 1280 x 720 screen
        with qtbot.waitActive(self.window):
            self.window.show()

    def close(self):
        self.window.close()
        self.window.connection.close()
        self.window.deleteLater()

    def receive_message(self, topic, value, run=1, seq=0):
        self.viewer.pending_messages.append(Message(topic, value, run, seq))
        self.window.update_views()

    def receive_status(self, run=1, **overrides):
        gallery = str(self.viewer.config.gallery)
        status = StationStatus(
            source="door", gallery=gallery, mat=DEVICE_OK, camera=DEVICE_OK, ready=True, people=2
        )
        self.receive_message(topics.STATUS, replace(status, **overrides), run)

    def receive_step(self, footprint, decision, *actions):
        self.receive_message(topics.UPDATE, WalkUpdate(decision=decision, walk=Walk(), footprint=footprint))
        self.receive_actions(decision.walk, decision.person, *actions)

    def receive_final_update(self, footprints, decision, *actions):
        final = replace(decision, final=True)
        self.receive_message(topics.UPDATE, WalkUpdate(decision=final, walk=Walk(list(footprints))))
        self.receive_actions(decision.walk, decision.person, *actions)

    def receive_actions(self, walk, person, *actions):
        """Each of `actions` is a door event's own fields."""
        for fields in actions:
            self.receive_message(topics.EVENT, {"walk": walk, "person": person, "time_s": 1.0} | fields)

    def get_card_headlines(self):
        """Return the headlines of the visible walker cards, from left to right."""
        return [card.headline.text() for card in self.window.live_page.walkers_view.cards if card.isVisible()]

    def receive_walk(self, footprints, name, other_names=("Grace", "Alan")):
        candidates = tuple(
            Candidate(candidate_name, 9.0 - 7 * index)
            for index, candidate_name in enumerate(filter(None, (name, *other_names)))
        )
        decision = Decision(
            time_s=footprints[-1].step.end_s if footprints else 1.0,
            final=True,
            person=name,
            reason="match" if name else "stranger",
            candidates=candidates,
            foot_candidates=candidates[::-1],
            threshold=4.0 if name else 10.0,
        )
        for footprint in footprints:
            self.receive_step(footprint, replace(decision, final=False))
        self.receive_final_update(footprints, decision)

    def click_widget(self, widget, position=None):
        assert widget.isVisible()
        self.qtbot.mouseClick(widget, Qt.MouseButton.LeftButton, pos=position or widget.rect().center())

    def click_row(self, table, index):
        self.click_widget(table.viewport(), table.visualRect(table.model().index(index, 0)).center())

    def select_page(self, page):
        tabs = self.window.toolbar.tabs
        self.click_widget(
            tabs, tabs.tabRect([tabs.tabText(index) for index in range(tabs.count())].index(page)).center()
        )

    def wait_for_dialog(self):
        def find_visible_dialogs():
            return [dialog for dialog in self.window.findChildren(QDialog) if dialog.isVisible()]

        self.wait_until(find_visible_dialogs)
        return find_visible_dialogs()[0]

    def submit_text(self, text):
        dialog = self.wait_for_dialog()
        dialog.focusWidget().insert(text)
        self.qtbot.keyClick(dialog.focusWidget(), Qt.Key.Key_Return)

    def wait_until(self, condition, timeout_s=20):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=timeout_s * 1000)

    def get_visible_text(self, widget=None):
        labels = (widget or self.window).findChildren(QLabel)
        return "\n".join(label.text() for label in labels if label.isVisible())

    @staticmethod
    def read_pixels(widget):
        image = widget.grab().toImage().convertToFormat(QImage.Format.Format_RGBX8888)
        return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3].astype(int)

    def find_colour(self, widget, colour, tolerance=12):
        """Return the row and column indices of the pixels within `tolerance` of `colour`."""
        expected_rgb = QColor(colour).getRgb()[:3] if isinstance(colour, str) else colour[:3]
        return np.nonzero(np.abs(self.read_pixels(widget) - expected_rgb).max(axis=2) <= tolerance)

    def get_bright_fraction(self, widget):
        """Return the fraction of the pixels of `widget` that are brighter than every background colour."""
        return float((self.read_pixels(widget).max(axis=2) > 100).mean())


@pytest.fixture(scope="session")
def application_theme(qapp):
    theme.apply_theme(qapp)


@pytest.fixture
def config(tmp_path):
    return Config(gallery=tmp_path / "gallery.sqlite")


@pytest.fixture
def create_driver(application_theme, qtbot):
    drivers = []

    def create_driver(viewer):
        drivers.append(WindowDriver(qtbot, viewer))
        return drivers[-1]

    yield create_driver
    for driver in drivers:
        driver.close()


@pytest.fixture
def driver(create_driver, config):
    driver = create_driver(FakeViewer(config))
    driver.receive_status()
    return driver


@pytest.fixture(scope="session")
def simulated_walk():
    return walk(person(1), np.random.default_rng(1))


@pytest.fixture(scope="session")
def footprints(simulated_walk):
    return [DEFAULT_MODELS.encoder.encode_step(step) for step in find_steps(simulated_walk.mat)]
