"""Validation of a reader's output: timestamp order, and detection of steps truncated at either end."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from footfall.drivers.errors import InputError
from footfall.drivers.frames import Array, Frame, MatFrames
from footfall.drivers.readers.byte_source import ByteSource
from footfall.drivers.readers.parsing.frame_converter import TruncatedFileError

MAX_FINAL_LOAD_FRACTION = 0.15
"""If a trimmed source's final load exceeds this fraction of its peak load, its last step is truncated."""
LOADING_WINDOW_S = 0.05
MAX_INITIAL_LOAD_FRACTION = 0.75
"""At initial contact, the first load or contact area is at most this fraction of its peak in the window.

The area is needed because at a low frame rate the first frame can fall on the heel-strike transient.
"""

log = logging.getLogger(__name__)


def validate_stream(frames: Iterator[Frame], source: ByteSource, name: str) -> Iterator[Frame]:
    """Yield `frames` with a delay of one block, so that `ends_early` can be set on the last block.

    Truncation of the file `name` is logged as a warning. Raises InputError if the timestamps do not increase
    or there is no complete frame.
    """
    pending: Frame | None = None
    frame_count = 0
    last_time_s = -np.inf
    peak_load = 0.0
    ends_early = False
    try:
        for frame in _verify_trimmed_flag(frames):
            time_s = np.atleast_1d(frame.time_s)
            _check_time_order(time_s, last_time_s)
            frame_count += len(time_s)
            last_time_s = time_s[-1]
            if isinstance(frame, MatFrames) and frame.trimmed and frame.timed:
                load = frame.pressure_kpa.sum(axis=(1, 2))
                peak_load = max(peak_load, load.max())
                ends_early = load[-1] > MAX_FINAL_LOAD_FRACTION * peak_load
            if pending is not None:
                yield pending
            pending = frame
        if source.truncated:
            raise TruncatedFileError
    except TruncatedFileError:
        if pending is None:
            raise InputError(
                "the file is cut off before its first complete frame. Copy or export it again."
            ) from None
        log.warning(
            "%s: cut off after frame %d, at %.3f s. The frames up to there were read.",
            name,
            frame_count,
            last_time_s,
        )
        ends_early = True
    if pending is None:
        raise InputError("it holds no frames. Export it again, with the raw pressure data.")
    if ends_early and isinstance(pending, MatFrames) and pending.timed:
        pending = replace(pending, ends_early=True)
    yield pending


def _verify_trimmed_flag(frames: Iterator[Frame]) -> Iterator[Frame]:
    """Clear `trimmed` unless the stream starts at an initial contact.

    A plate that triggers on first contact starts recording immediately if someone is already standing on it.
    """
    initial_blocks: list[MatFrames] = []
    trimmed = None
    try:
        for frame in frames:
            if not (isinstance(frame, MatFrames) and frame.trimmed and frame.timed):
                yield frame
            elif trimmed is not None:
                yield replace(frame, trimmed=trimmed)
            else:
                initial_blocks.append(frame)
                if frame.time_s[-1] > initial_blocks[0].time_s[0] + LOADING_WINDOW_S:
                    trimmed = _is_initial_contact(initial_blocks)
                    yield from (replace(block, trimmed=trimmed) for block in initial_blocks)
                    initial_blocks = []
    except TruncatedFileError:
        yield from initial_blocks
        raise
    yield from initial_blocks


def _is_initial_contact(blocks: list[MatFrames]) -> bool:
    time_s = np.concatenate([block.time_s for block in blocks])
    window_length = max(2, np.count_nonzero(time_s <= time_s[0] + LOADING_WINDOW_S))
    window_kpa = np.concatenate([block.pressure_kpa[:window_length] for block in blocks])[:window_length]
    curves = window_kpa.sum(axis=(1, 2)), np.count_nonzero(window_kpa, axis=(1, 2))
    return any(curve[0] <= MAX_INITIAL_LOAD_FRACTION * curve.max() for curve in curves)


def _check_time_order(time_s: Array, previous_s: float) -> None:
    if not (time_s[0] > previous_s and (time_s[1:] > time_s[:-1]).all() and np.isfinite(time_s[-1])):
        index = np.argmin(np.diff(time_s, prepend=previous_s) > 0)
        raise InputError(
            f"the frame at {time_s[index]:g} s is repeated or out of order. Export one recording per file."
        )
