"""OpenCV captures for devices and videos. Motion JPEG frames are passed through without decoding."""

import os
import re
import sys
from pathlib import Path

import cv2

from footfall.drivers.common import h264
from footfall.drivers.errors import InputError

_MJPG = cv2.VideoWriter.fourcc(*"MJPG")
_JPEG_CODECS = {_MJPG, cv2.VideoWriter.fourcc(*"mjpg"), cv2.VideoWriter.fourcc(*"jpeg")}
_RAW_PACKET_FORMAT = -1
_STREAM_TIMEOUT_MS = 5000
_HEAD_BYTES = 2**16
_FFMPEG_LOG_LEVEL_QUIET = "-8"

# Callers report faults themselves, and these logs would include URLs with their passwords.
os.environ["OPENCV_FFMPEG_LOGLEVEL"] = _FFMPEG_LOG_LEVEL_QUIET
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
# Otherwise OpenCV holds a global lock while it opens a stream, and a silent camera blocks every video file.
os.environ["OPENCV_FFMPEG_IS_THREAD_SAFE"] = "1"


def check_video(source: str) -> None:
    """Raise InputError unless the first frame of the video file `source` can be read."""
    success, _ = open_video(source).read()
    if not success:
        raise InputError(f"{source} is not a video that can be read. Try an MP4 or AVI file.")


def open_video(
    source: str, *, live: bool = False, capture: cv2.VideoCapture | None = None, thread_count: int = 1
) -> cv2.VideoCapture:
    """Open a file or URL with FFmpeg, reusing `capture` if provided.

    `live` enables I/O timeouts. A `thread_count` of 0 decodes on all cores.
    """
    capture = capture or cv2.VideoCapture()
    options = [cv2.CAP_PROP_N_THREADS, thread_count]
    if live:
        options += [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _STREAM_TIMEOUT_MS]
        options += [cv2.CAP_PROP_READ_TIMEOUT_MSEC, _STREAM_TIMEOUT_MS]
    capture.open(source if "://" in source else str(Path(source).absolute()), cv2.CAP_FFMPEG, options)
    needs_rotation = capture.get(cv2.CAP_PROP_ORIENTATION_META)
    if not needs_rotation and int(capture.get(cv2.CAP_PROP_FOURCC)) in _JPEG_CODECS:
        capture.set(cv2.CAP_PROP_FORMAT, _RAW_PACKET_FORMAT)
    return capture


def read_frame_rate_hz(capture: cv2.VideoCapture, path: Path) -> float:
    """Return the frame rate that the file `path`, open in `capture`, declares, or 0 if it declares none."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if re.match(h264.BARE_STREAM_MAGIC, head):
        return h264.parse_frame_rate_hz(head) or 0.0
    return capture.get(cv2.CAP_PROP_FPS)


def open_device(source: str, width: int, height: int, rate_hz: float) -> cv2.VideoCapture:
    """Open a device by index or path, and request Motion JPEG at `width` x `height` and `rate_hz`."""
    capture = cv2.VideoCapture()
    is_linux = sys.platform == "linux"
    backend = cv2.CAP_V4L2 if is_linux else cv2.CAP_ANY
    opened = capture.open(int(source), backend) if source.isdecimal() else capture.open(source, backend)
    if opened:
        capture.set(cv2.CAP_PROP_FOURCC, _MJPG)
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, width)
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
        capture.set(cv2.CAP_PROP_FPS, rate_hz)
        if is_linux and int(capture.get(cv2.CAP_PROP_FOURCC)) == _MJPG:
            capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
    return capture
