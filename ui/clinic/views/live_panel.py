"""The mat and the camera as they are now."""

from PySide6.QtWidgets import QWidget

from footfall.drivers.camera.jpeg import JpegFrame
from footfall.drivers.common.device_status import DeviceState
from footfall.drivers.frames import MatFrames
from footfall.ui.clinic.devices import LiveDevices
from footfall.ui.monitor.views.camera_view import VideoCanvas
from footfall.ui.monitor.views.force_view import format_side_letter
from footfall.ui.monitor.views.mat_view import MatView
from footfall.ui.monitor.views.widgets import Card, create_row

_MAX_PRINT_COUNT = 6


class LivePanel(QWidget):
    def __init__(self, devices: LiveDevices) -> None:
        super().__init__()
        self._devices = devices
        self._shown_block: MatFrames | None = None
        self._shown_frame: JpegFrame | None = None
        self.mat_view = MatView()
        self._video_canvas = VideoCanvas()
        self.camera_card = Card("Camera", self._video_canvas)
        self.setLayout(create_row((self.mat_view, 2), (self.camera_card, 1)))

    def update_views(self) -> None:
        self._update_mat()
        self._update_camera()

    def _update_mat(self) -> None:
        status, block = self._devices.statuses["mat"], self._devices.latest_block
        if status.state is DeviceState.OFF:
            hint = "Choose a mat under Devices to record, or import the exports of another program."
            self.mat_view.show_placeholder("No mat is connected", hint)
        elif status.state is not DeviceState.OK or block is None:
            self.mat_view.show_placeholder("Waiting for the mat", status.detail)
        elif block is not self._shown_block:
            self._shown_block = block
            prints = self._devices.get_live_prints()
            self.mat_view.show_frames(block)
            steps = prints.steps[-_MAX_PRINT_COUNT:]
            self.mat_view.ground_view.show_steps({step: format_side_letter(step) for step in steps})
            self.mat_view.ground_view.show_partial_steps(prints.partial_steps)

    def _update_camera(self) -> None:
        status, encoded = self._devices.statuses["camera"], self._devices.latest_frame
        self.camera_card.setVisible(status.state is not DeviceState.OFF)
        if status.state is not DeviceState.OK or encoded is None:
            self.camera_card.show_placeholder("Waiting for the camera", status.detail)
        elif encoded is not self._shown_frame:
            self._shown_frame = encoded
            if frame := encoded.decode_frame(self._video_canvas.preferred_row_count):
                self._video_canvas.show_frame(frame)
                self.camera_card.show_body()
