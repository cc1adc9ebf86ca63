"""Connects the monitor window to a station, and runs it."""

from collections.abc import Callable
from contextlib import closing

from footfall.daemon.definitions.settings import Config
from footfall.daemon.viewer import ViewerClient
from footfall.ui.monitor.event_loop import create_application, run_event_loop
from footfall.ui.monitor.state.connection import SUBSCRIPTIONS, StationConnection
from footfall.ui.monitor.window import MonitorWindow


def show_window(config: Config, *, should_stop: Callable[[], bool] | None) -> int:
    create_application()
    with closing(StationConnection(ViewerClient(config, SUBSCRIPTIONS))) as connection:
        return run_event_loop(MonitorWindow(connection), should_stop=should_stop)
