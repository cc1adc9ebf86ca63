"""Integration tests of the window with real processes and sockets, and of `footfall monitor`."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from footfall.daemon.viewer import ViewerClient
from footfall.drivers import walk_file
from footfall.ui.monitor.state.connection import SUBSCRIPTIONS


def test_file_replays_through_real_station_without_daemon(
    create_driver, config, simulated_walk, footprints, tmp_path
):
    path = tmp_path / "walk.npz"
    loaded_indices = np.flatnonzero(simulated_walk.mat.pressure_kpa.any(axis=(1, 2)))
    walk_file.write(path, simulated_walk.mat[loaded_indices[0] - 5 : loaded_indices[-1] + 5])
    initial_children = set(psutil.Process().children())
    driver = create_driver(ViewerClient(config, SUBSCRIPTIONS))
    window = driver.window
    driver.click_widget(window.toolbar.open_file_button)
    driver.submit_text(str(path))
    driver.wait_until(lambda: any(not walk.is_open for walk in window.history.entries), timeout_s=120)
    assert len(window.history.entries[0].footprints) == len(footprints)
    driver.wait_until(lambda: "Unknown\nNobody is enrolled" in driver.get_visible_text())
    assert "walk.npz" in driver.get_visible_text(window.live_page.walkers_view)
    driver.wait_until(
        lambda: len(window.playback_controls.timeline_view.timeline.marks) == len(footprints) + 1
    )
    assert driver.get_bright_fraction(window.live_page.mat_view.ground_view) > 0.005

    driver.click_widget(window.toolbar.close_file_button)
    driver.wait_until(lambda: set(psutil.Process().children()) <= initial_children)
    driver.wait_until(lambda: not window.playback_controls.isVisible())


def test_command_waits_for_daemon_and_exits_cleanly_on_sigterm(footfall, qtbot):
    with subprocess.Popen([footfall.path, "monitor"], stderr=subprocess.PIPE, text=True) as process:
        try:
            qtbot.waitUntil(
                lambda: process.poll() is not None or has_sigterm_handler(process.pid), timeout=120_000
            )
        finally:
            process.terminate()
        assert (process.wait(60), process.stderr.read()) == (0, "")


def has_sigterm_handler(pid):
    if not (status := Path(f"/proc/{pid}/status")).exists():
        pytest.skip("needs /proc")
    signal_mask = status.read_text().partition("SigCgt:")[2].split()[0]
    return bool(int(signal_mask, 16) >> (signal.SIGTERM - 1) & 1)


@pytest.mark.parametrize(
    ("environment", "expected_text"),
    [({}, "there is no display"), ({"QT_QPA_PLATFORM": "no-such-platform"}, "Qt can't open")],
)
def test_display_error_is_one_line_without_abort(footfall, environment, expected_text):
    base_environment = {
        name: value for name, value in os.environ.items() if "DISPLAY" not in name and "QT_" not in name
    }
    result = footfall("monitor", env=base_environment | environment)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert expected_text in line


def test_high_dpi_screen_keeps_logical_layout(tmp_path):
    script = """
from PySide6.QtWidgets import QApplication
from footfall.daemon.config import Config
from footfall.ui.monitor.app import show_window

def print_metrics():
    (window,) = (widget for widget in app.topLevelWidgets() if widget.isVisible())
    window.resize(1280, 690)
    app.processEvents()
    headline = window.live_page.banner.headline
    pixel_ratio = headline.grab().devicePixelRatio()
    print(window.width(), window.height(), pixel_ratio, headline.compute_font_size_px())
    return True

app = QApplication([])
show_window(Config(), should_stop=print_metrics)
"""
    result = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"QT_SCALE_FACTOR": "2"},
        capture_output=True,
        text=True,
        cwd=tmp_path,
        timeout=120,
    )
    width, height, pixel_ratio, font_px = map(float, result.stdout.split()[:4])
    assert (width, height, pixel_ratio) == (1280, 690, 2)
    assert font_px > 50


@pytest.mark.skipif(sys.platform != "linux", reason="the packages are Debian's")
def test_error_names_missing_debian_package(footfall, tmp_path, monkeypatch):
    (tmp_path / "libxcb-cursor.so.0").touch()  # shadows the real library, if it is installed
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}")
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.delenv("DISPLAY", raising=False)
    assert "libxcb-cursor0" in footfall.run_failing("monitor").partition("sudo apt install")[2]
