"""A trial's video on the clock of its mat frames, and its MP4 file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from footfall.drivers.camera.jpeg import JpegFrame
from footfall.drivers.common.atomic import write_file_atomically
from footfall.drivers.errors import InputError
from footfall.drivers.frames import Array, MatFrames, VideoFrame
from footfall.drivers.readers import stream
from footfall.drivers.readers.format_detection import translate_file_errors
from footfall.ui.clinic.store import Trial

MAX_TIME_SKEW_S = 0.1
"""An instant has no frame if the nearest one is further away, as after a fault of the camera."""
_MAX_BLANK_LEVEL = 24
"""A file has a constant frame rate, so it holds black frames where the camera gave none."""


class TrialVideo:
    def __init__(self, frames: Sequence[JpegFrame]) -> None:
        self._frames = frames
        self._time_s = np.array([frame.time_s for frame in frames])

    @classmethod
    def from_trial(cls, trial: Trial) -> TrialVideo:
        """Read the trial's video file."""
        start_s = _read_start_s(trial)
        return cls(
            [
                JpegFrame.from_video_frame(replace(frame, time_s=start_s + frame.time_s))
                for frame in stream(trial.video_path)
                if isinstance(frame, VideoFrame) and frame.image.max() > _MAX_BLANK_LEVEL
            ]
        )

    def decode_image(self, time_s: float) -> Array | None:
        """Return the greyscale frame that is nearest to `time_s`, or None if there is none."""
        skews_s = np.abs(self._time_s - time_s)
        if not self._frames or skews_s.min() > MAX_TIME_SKEW_S:
            return None
        return self._frames[int(skews_s.argmin())].decode_image()

    def write_file(self, trial: Trial) -> None:
        """Write the trial's video file, which starts at its first mat frame."""
        first_image = next(
            (image for frame in self._frames if (image := frame.decode_image()) is not None), None
        )
        if first_image is None or len(self._frames) < 2:
            return
        blank = np.zeros_like(first_image)
        # Frames can arrive in bursts, so the median interval would overestimate the rate.
        rate_hz = max(round((len(self._frames) - 1) / max(np.ptp(self._time_s), MAX_TIME_SKEW_S)), 1)
        size = blank.shape[1], blank.shape[0]
        with translate_file_errors(trial.video_path), write_file_atomically(trial.video_path) as path:
            writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), rate_hz, size, False)
            times_s = np.arange(_read_start_s(trial), self._time_s[-1] + 0.5 / rate_hz, 1 / rate_hz)
            try:
                for image in map(self.decode_image, times_s):
                    writer.write(blank if image is None else cv2.resize(image, size))
            finally:
                writer.release()
            if _count_frames(path) < len(times_s):  # `writer` reports no error, even for a full disk
                raise InputError(
                    "the video can't be written. Check the disk, or lower the camera's resolution."
                )


def _count_frames(path: Path) -> int:
    capture = cv2.VideoCapture(str(path))
    try:
        return int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    finally:
        capture.release()


def _read_start_s(trial: Trial) -> float:
    return next(float(block.time_s[0]) for block in stream(trial.path) if isinstance(block, MatFrames))
