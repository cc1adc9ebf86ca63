"""The stance player: the force curve of one step, and a slider over its frames."""

import pyqtgraph as pg
from PySide6.QtCore import QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QGridLayout, QLabel, QPushButton, QSlider, QWidget

from footfall.processing.steps.step import Step
from footfall.ui.monitor import theme
from footfall.ui.monitor.views.widgets import create_button
from footfall.ui.review.ground_canvas import SIDE_COLOURS

TICK_INTERVAL_MS = 30
TICKS_PER_STEP = 80
"""Approximate number of timer ticks to play any step. A walking step plays at a third of real time."""


class StancePlayer(QWidget):
    frame_changed = Signal(object)
    """Emits the frame index, or None for the peak image."""

    def __init__(self) -> None:
        super().__init__()
        self._step: Step | None = None
        self.play_button = QPushButton("Play", self)
        self.play_button.setCheckable(True)
        self.play_button.setShortcut("Space")
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self._label = QLabel()
        self._label.setMinimumWidth(80)
        self._plot = pg.PlotWidget(enableMenu=False)
        self._plot.setMouseEnabled(False, False)
        self._plot.hideButtons()
        self._plot.getPlotItem().layout.setContentsMargins(0, 7, 0, 0)  # for the highest tick label
        for axis in ("left", "bottom"):
            self._plot.getAxis(axis).enableAutoSIPrefix(False)
        self._curve = self._plot.plot()
        self._cursor = self._plot.addLine(x=0, pen=theme.create_plot_pen(theme.GREEN, 1))
        self._timer = QTimer(self, interval=TICK_INTERVAL_MS)
        self._timer.timeout.connect(self._advance_frame)
        self.play_button.toggled.connect(
            lambda is_checked: self._timer.start() if is_checked else self._timer.stop()
        )
        self.slider.valueChanged.connect(self._on_slider_moved)
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        self.back_button = self._create_frame_button("‹", ",", -1)
        self.forward_button = self._create_frame_button("›", ".", 1)
        controls = self.play_button, self.back_button, self.forward_button, self.slider, self._label
        layout.addWidget(self._plot, 0, 0, 1, len(controls))
        for column, widget in enumerate(controls):
            layout.addWidget(widget, 1, column)

    @property
    def time_s(self) -> float | None:
        """The time of the displayed frame, or None while the peak image is shown."""
        return (
            float(self._step.time_s[self.slider.value()]) if self._step and self.slider.value() >= 0 else None
        )

    def show_step(self, step: Step | None) -> None:
        self._step = step if step and step.timed else None
        self.play_button.setChecked(False)
        self.setEnabled(self._step is not None)
        with QSignalBlocker(self.slider):
            self.slider.setRange(-1, len(self._step.time_s) - 1 if self._step else -1)
            self.slider.setValue(-1)
        self._curve.clear()
        if step := self._step:
            self._curve.setData(
                step.time_s, step.force_n, pen=theme.create_plot_pen(SIDE_COLOURS[step.side], 2)
            )
            self._plot.setLabels(left="Force, N" if step.calibrated else "Load", bottom="Time, s")
            self._plot.getAxis("left").setStyle(showValues=step.calibrated)
        self._on_slider_moved(-1)

    def _create_frame_button(self, text: str, key: str, frame_offset: int) -> QPushButton:
        def step_frame() -> None:
            self.play_button.setChecked(False)
            self.slider.setValue(self.slider.value() + frame_offset)

        direction = "forward" if frame_offset > 0 else "back"
        button = create_button(text, step_frame, tooltip=f"One frame {direction} ( {key} )")
        button.setAutoRepeat(True)
        QShortcut(QKeySequence(key), button).activated.connect(step_frame)
        return button

    def _advance_frame(self) -> None:
        """Advance the slider by one tick. After the last frame, stop and show the peak image."""
        frame_index = self.slider.value() + max(1, self.slider.maximum() // TICKS_PER_STEP)
        self.play_button.setChecked(frame_index <= self.slider.maximum())
        self.slider.setValue(frame_index if self.play_button.isChecked() else -1)

    def _on_slider_moved(self, frame_index: int) -> None:
        time_s = self.time_s
        self._cursor.setVisible(time_s is not None)
        self._cursor.setValue(time_s or 0)
        self._label.setText("Peak image" if time_s is None else f"{time_s:.3f} s")
        self.frame_changed.emit(None if time_s is None else frame_index)
