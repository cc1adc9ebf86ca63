"""The main window. It polls the connection on a timer, and updates only the views whose data changed."""

import math
import time
from pathlib import Path
from typing import Any, override

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QMainWindow

from footfall.daemon import topics
from footfall.daemon.commands import CancelEnrolment
from footfall.daemon.definitions.messages import Timeline
from footfall.daemon.topics import Topic
from footfall.processing.tracking.live_enrolment import EnrolmentProgress, EnrolmentState
from footfall.processing.tracking.stream_merger import BarrierKind
from footfall.ui.monitor import dialogs, status_text, theme
from footfall.ui.monitor.actions import OperatorActions
from footfall.ui.monitor.pages.history_page import HistoryPage
from footfall.ui.monitor.pages.live_page import DEVICE_BY_STREAM, LivePage
from footfall.ui.monitor.pages.people_page import PeoplePage
from footfall.ui.monitor.state.connection import StationConnection
from footfall.ui.monitor.state.gallery_model import GalleryModel
from footfall.ui.monitor.state.history import WalkHistory
from footfall.ui.monitor.state.live_state import LiveState
from footfall.ui.monitor.views.health_view import HealthBar, NotificationBar
from footfall.ui.monitor.views.playback_controls import PlaybackControls
from footfall.ui.monitor.views.toolbar import Toolbar
from footfall.ui.monitor.views.widgets import create_column, create_panel, create_stack

FRAME_INTERVAL_MS = 15
IDLE_FRAME_INTERVAL_MS = 50
"""Used while there is no playback, foot contact or person in view."""
_GALLERY_POLL_INTERVAL_MS = 500


class MonitorWindow(QMainWindow):
    def __init__(self, connection: StationConnection) -> None:
        super().__init__()
        self.connection = connection
        self.history = WalkHistory()
        self.notification_bar = NotificationBar()
        self.gallery = GalleryModel(connection, self.history, self.notification_bar.show_error)
        self._live_state = LiveState(self.history)
        self._actions = OperatorActions(self, connection, self.gallery, self.notification_bar)
        self._last_values: dict[str, object] = {}
        self._build_layout()
        QShortcut(QKeySequence("Ctrl+Q"), self, self.close)
        QShortcut(QKeySequence("F11"), self, self._toggle_full_screen)
        self._frame_timer = QTimer(self, interval=FRAME_INTERVAL_MS, timerType=Qt.TimerType.PreciseTimer)
        self._frame_timer.timeout.connect(self.update_views)
        self._gallery_timer = QTimer(self, interval=_GALLERY_POLL_INTERVAL_MS)
        self._gallery_timer.timeout.connect(self.gallery.poll_gallery)
        self.gallery.poll_gallery()
        self.update_views()
        self._frame_timer.start()
        self._gallery_timer.start()

    def _build_layout(self) -> None:
        self.toolbar = Toolbar(
            on_enrol=self._actions.start_enrolment,
            on_record=self._actions.toggle_recording,
            on_open_file=self._actions.choose_file,
            on_close_file=self._actions.close_file,
            on_show_shortcuts=lambda: dialogs.show_shortcuts(self),
        )
        self.live_page = LivePage(self._cancel_or_dismiss_enrolment)
        self.history_page = HistoryPage(
            self.history,
            self.gallery,
            on_save=self._actions.save_report,
            on_add=self._actions.add_walk,
            on_undo=self._actions.undo_assignment,
        )
        self.people_page = PeoplePage(self.gallery, self.notification_bar.show_message)
        self.playback_controls = PlaybackControls(self._actions.send_command)
        self.health_bar = HealthBar()
        self._pages = create_stack(self.live_page, self.history_page, self.people_page)
        self.toolbar.tabs.currentChanged.connect(self._select_page)
        layout = create_column(
            self.toolbar, self.notification_bar, (self._pages, 1), self.playback_controls, self.health_bar
        )
        layout.setContentsMargins(10, 8, 10, 8)
        self.setCentralWidget(create_panel(layout))
        self.setStyleSheet(theme.load_style_sheet())  # set last: Qt restyles on each reparenting
        self.setWindowTitle("footfall")
        self.setAcceptDrops(True)
        self.setMinimumSize(1000, 600)
        screen_size = self.screen().availableSize()
        self.resize(min(screen_size.width(), 1440), min(screen_size.height() - 40, 860))
        self.setFocus()

    def update_views(self) -> None:
        messages = self.connection.poll_messages()
        self.gallery.dispatch_results()
        self._actions.report_jobs.dispatch_results()
        if self._has_changed("sources", self.connection.source_generation):
            self.history.reset_walks()
            self.history.timeline = Timeline()
            self.live_page.clear_streams()
        if any(message.topic is topics.GROWING and message.value for message in messages):
            self.history.hide_finished_walks()
        for message in messages:
            self._handle_message(message.topic, message.value)
        if not self.connection.has_backlog:
            self._show_status()
            self._show_page()
        is_active = (
            self.connection.has_backlog
            or self.playback_controls.is_playing
            or self.live_page.has_foot_contact
            or self.live_page.has_person_in_view
        )
        if self._has_changed("active", is_active):
            self._frame_timer.setInterval(FRAME_INTERVAL_MS if is_active else IDLE_FRAME_INTERVAL_MS)

    def _handle_message(self, topic: Topic[Any], value: Any) -> None:
        received_s = -math.inf if self.connection.is_catching_up else time.monotonic()
        if topic in DEVICE_BY_STREAM:
            self.live_page.store_stream_value(topic, value)
        elif topic is topics.UPDATE:
            self.history.add_update(value, received_s)
            self._live_state.handle_walk_update()
        elif topic is topics.EVENT and value["event"] in ("admit", "deny", "alert", "verification"):
            self.history.add_door_event(value, received_s)
        elif topic is topics.OBJECT:
            self.history.add_object(value)
        elif topic is topics.DECIDED and value.barrier and value.barrier.kind == BarrierKind.JUMP:
            self.history.reset_walks()  # the barrier follows the last update from before the seek
        elif topic is topics.PLAYBACK:
            self.playback_controls.show_playback(value)
            if self._has_changed("seek", (value.seek_epoch, value.ended)):
                self.live_page.clear_streams()
        elif topic is topics.TIMELINE:
            self.history.timeline = value

    def _show_status(self) -> None:
        status = self.connection.status
        is_timed_out = self.connection.is_timed_out
        is_file_open = self.connection.is_file_open
        is_replay = status is not None and status.replay
        if self._has_changed("file", is_replay or is_file_open) and not (is_replay or is_file_open):
            self.notification_bar.hide()  # its message referred to the closed file
        if self._has_changed("status", (status, is_timed_out, is_file_open, self.gallery.error_message)):
            self.toolbar.show_status(
                status, is_file_open=is_file_open, is_enrolling=bool(self.connection.enrolment)
            )
            self.playback_controls.setVisible(is_replay)
            self.live_page.show_devices(status)
            if status:
                self.live_page.force_view.setVisible(not status.is_door)
                self.history_page.show_measures(not status.is_door)
            self.history.file_name = status_text.get_replay_file_name(status)
            self.health_bar.show_text(
                status_text.describe_health(status, self.gallery.error_message, is_timed_out=is_timed_out)
            )
        enrolment = self._live_state.select_enrolment(status)
        if self._has_changed("enrolment", enrolment):
            self._show_enrolment(enrolment)

    def _show_enrolment(self, enrolment: EnrolmentProgress | None) -> None:
        self.live_page.show_enrolment(enrolment)
        self.history.enrolling_name = (
            enrolment.name if enrolment and enrolment.state == EnrolmentState.WALKING else None
        )
        if self._has_changed("enrolment_request", enrolment and enrolment.request_id) and enrolment:
            self.toolbar.tabs.setCurrentIndex(0)

    def _show_page(self) -> None:
        if self.isMinimized():
            return
        page = self._pages.currentWidget()
        change_counts = (self.history.change_count, self.gallery.change_count)
        if self.history.file_name and self._has_changed("timeline", (self.history.timeline, change_counts)):
            played_walks = [walk for walk in self.history.entries if walk.file_name == self.history.file_name]
            self.playback_controls.show_timeline(self.history.timeline, played_walks, self.gallery.people)
        if page is self.live_page:
            self._show_live_page(change_counts)
        elif page is self.history_page and self._has_changed("history", change_counts):
            self.history_page.refresh_page()
        elif page is self.people_page and self._has_changed("people", self.gallery.change_count):
            self.people_page.refresh_page()

    def _show_live_page(self, change_counts: object) -> None:
        live_page = self.live_page
        status = self.connection.status
        live_page.draw_streams()
        live_page.banner.show_text(
            status_text.describe_station(status, is_timed_out=self.connection.is_timed_out)
        )
        walks = self._live_state.select_walks(
            status,
            has_foot_contact=live_page.has_foot_contact,
            has_person_in_view=live_page.has_person_in_view,
        )
        if self._has_changed("walkers", (walks, change_counts)):
            live_page.show_walkers(walks)
        selected_walk = live_page.walkers_view.selected_walk
        # Without a selected decision, the footprints of the latest walk stay visible.
        footprint_walk = self.history.latest_walk
        if selected_walk and selected_walk.decision:
            footprint_walk = selected_walk
        if self._has_changed("decision", (selected_walk, change_counts)):
            live_page.show_candidates(selected_walk)
            live_page.footprints_view.show_reference(footprint_walk, self.gallery.get_mean_cfpis)
        footprints = footprint_walk and footprint_walk.footprints
        if self._has_changed("steps", (footprint_walk, footprints, live_page.mat_view.ground_view.rotated)):
            live_page.show_steps(footprint_walk)

    def _has_changed(self, name: str, value: object) -> bool:
        has_changed = name not in self._last_values or self._last_values[name] != value
        self._last_values[name] = value
        return has_changed

    def _select_page(self, page_index: int) -> None:
        self._pages.setCurrentIndex(page_index)
        self._show_page()
        self.setFocus()

    def _cancel_or_dismiss_enrolment(self) -> None:
        if self.connection.enrolment:
            self._actions.send_command(CancelEnrolment())
        else:
            self._live_state.hide_enrolment()

    def _toggle_full_screen(self) -> None:
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)

    @override
    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _get_dropped_path(event):
            event.acceptProposedAction()

    @override
    def dropEvent(self, event: QDropEvent) -> None:
        if path := _get_dropped_path(event):
            self._actions.open_file(path)

    @override
    def closeEvent(self, event: QCloseEvent) -> None:
        self._frame_timer.stop()
        self._gallery_timer.stop()
        self.gallery.close()
        self._actions.report_jobs.close()


def _get_dropped_path(event: QDropEvent) -> Path | None:
    return next((Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()), None)
