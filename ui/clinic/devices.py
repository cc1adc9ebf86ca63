"""The mat and the camera, each polled by a thread of the window's own process.

No station runs, so no gallery, log, output or socket is opened.
"""

import queue
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import platformdirs

from footfall.drivers.camera import CameraDriver, CameraSettings, JpegFrame
from footfall.drivers.common.atomic import write_file_atomically
from footfall.drivers.common.device_status import DeviceState, DeviceStatus
from footfall.drivers.common.system import create_private_directory
from footfall.drivers.errors import InputError
from footfall.drivers.frames import MatFrames
from footfall.drivers.mat.driver import MatDriver
from footfall.drivers.mat.settings import MatSettings
from footfall.drivers.readers.format_detection import translate_file_errors
from footfall.processing.steps.step import PartialPressureIntegral, Step
from footfall.ui.clinic.recorder import RecordedTrial, TrialRecorder
from footfall.ui.monitor.state.background_jobs import format_error


class DeviceChoice(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The settings that were changed in the window, by key. They override the tables of the config."""

    mat: dict[str, object] = {}
    camera: dict[str, object] = {}


def get_choice_path() -> Path:
    return platformdirs.user_config_path("footfall") / "clinic-devices.json"


def read_device_choice() -> DeviceChoice:
    try:
        return msgspec.json.decode(get_choice_path().read_bytes(), type=DeviceChoice)
    except OSError, msgspec.DecodeError:  # the devices can be chosen again
        return DeviceChoice()


def write_device_choice(choice: DeviceChoice) -> None:
    with translate_file_errors(path := get_choice_path()):
        create_private_directory(path.parent)
        with write_file_atomically(path) as temporary_path:
            temporary_path.write_bytes(msgspec.json.encode(choice))


def apply_overrides[T: msgspec.Struct](settings: T, overrides: dict[str, object]) -> T:
    """Return `settings` with the values of `overrides`. Raise `InputError` if one is invalid."""
    try:
        return msgspec.convert(msgspec.to_builtins(settings) | overrides, type(settings))
    except msgspec.ValidationError as error:
        raise InputError(f"{str(error).replace('`$.', '`')}. Correct it under Devices.") from None


@dataclass(frozen=True, slots=True)
class LivePrints:
    steps: Sequence[Step] = ()
    partial_steps: Sequence[PartialPressureIntegral] = ()


class LiveDevices:
    """Call its methods from one thread. Recorded trials accumulate in `trials`."""

    def __init__(self) -> None:
        self.mat_settings = MatSettings()
        self.camera_settings = CameraSettings()
        self.statuses = {"mat": DeviceStatus(), "camera": DeviceStatus()}
        self.latest_block: MatFrames | None = None
        self.latest_frame: JpegFrame | None = None
        self.recorder: TrialRecorder | None = None
        self.trials: queue.SimpleQueue[RecordedTrial] = queue.SimpleQueue()
        self._recorder_lock = threading.Lock()
        self._stop_event = threading.Event()
        self._threads: list[threading.Thread] = []

    def open_devices(self, mat_settings: MatSettings, camera_settings: CameraSettings) -> None:
        """Replace the devices. For invalid settings, raise `InputError` and keep the current ones."""
        mat = MatDriver(mat_settings) if mat_settings.port else None
        camera = CameraDriver(camera_settings) if camera_settings.source is not None else None
        self.close()
        self.mat_settings, self.camera_settings = mat_settings, camera_settings
        self._stop_event.clear()
        if mat:
            self._start_thread("mat", mat, lambda: self._handle_blocks(mat.poll_frames()))
        if camera:
            camera.poll_frames()  # opens the camera, which macOS allows only on the main thread
            self._start_thread("camera", camera, lambda: self._handle_frames(camera.poll_frames()))

    def start_recording(self, recorder: TrialRecorder) -> None:
        self.stop_recording()
        self.recorder = recorder

    def stop_recording(self) -> None:
        with self._recorder_lock:
            recorder, self.recorder = self.recorder, None
            if recorder and (trial := recorder.finish_trial()):
                self.trials.put(trial)

    def get_live_prints(self) -> LivePrints:
        with self._recorder_lock:
            if recorder := self.recorder:
                return LivePrints(list(recorder.recent_steps), recorder.segmenter.get_partial_integrals())
        return LivePrints()

    def close(self) -> None:
        self._stop_event.set()
        while self._threads:
            self._threads.pop().join()
        self.stop_recording()
        self.statuses = dict.fromkeys(self.statuses, DeviceStatus())
        self.latest_block = self.latest_frame = None

    def _start_thread(self, name: str, driver: MatDriver | CameraDriver, poll: Callable[[], None]) -> None:
        def poll_until_stopped() -> None:
            try:
                while not self._stop_event.is_set():
                    poll()
                    self.statuses[name] = driver.health
            except Exception as error:
                self.statuses[name] = DeviceStatus(state=DeviceState.LOST, detail=format_error(error))
            finally:
                driver.close()

        self.statuses[name] = driver.health
        self._threads.append(threading.Thread(target=poll_until_stopped, name=name, daemon=True))
        self._threads[-1].start()

    def _handle_blocks(self, blocks: list[MatFrames]) -> None:
        with self._recorder_lock:
            for block in blocks:
                self.latest_block = block
                if self.recorder and (trial := self.recorder.push_mat(block)):
                    self.trials.put(trial)
            is_lost = not blocks and self.statuses["mat"].state is DeviceState.LOST
            if is_lost and self.recorder and (trial := self.recorder.finish_trial()):
                self.trials.put(trial)

    def _handle_frames(self, frames: list[JpegFrame]) -> None:
        with self._recorder_lock:
            if frames:
                self.latest_frame = frames[-1]
            if self.recorder:
                self.recorder.push_video(frames)
