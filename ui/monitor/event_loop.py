"""The QApplication, signal handling and event loop that all the windows share."""

import signal
from collections.abc import Callable
from contextlib import ExitStack

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QWidget

from footfall.drivers.common.system import STOP_SIGNALS
from footfall.ui.monitor import theme

_STOP_POLL_INTERVAL_MS = 200


def create_application() -> QApplication:
    app = QApplication.instance() or QApplication(["footfall"])
    assert isinstance(app, QApplication)
    theme.apply_theme(app)
    return app


def run_event_loop(window: QWidget, *, should_stop: Callable[[], bool] | None = None) -> int:
    """Show `window` until it closes, a stop signal arrives or `should_stop` is true. Return the exit code."""
    with ExitStack() as cleanup:
        cleanup.callback(window.close)
        for signal_number in STOP_SIGNALS:
            if signal.getsignal(signal_number) != signal.SIG_IGN:
                previous_handler = signal.signal(
                    signal_number, lambda *_: QTimer.singleShot(0, QApplication.exit)
                )
                cleanup.callback(signal.signal, signal_number, previous_handler)
        # The timer also returns control to Python, which Qt would otherwise not do for a signal handler.
        stop_timer = QTimer(window, interval=_STOP_POLL_INTERVAL_MS)
        stop_timer.timeout.connect(lambda: should_stop and should_stop() and QApplication.exit())
        stop_timer.start()
        window.show()
        window.activateWindow()
        return QApplication.exec()
