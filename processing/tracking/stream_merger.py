"""Event-time merge of the mat and camera streams, driven by watermarks and, in a replay, barriers."""

import math
from collections import deque
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple

import msgspec

from footfall.processing.gait.clip import EncodedGaitCycle
from footfall.processing.recognition.types import EncodedStep
from footfall.processing.steps.step import MatObject, Step

DEVICE_TIMEOUT_S = 1.5
"""After a live device has sent nothing for this long, its current step or camera track is closed."""
STREAM_TIMEOUT_S = {"mat": DEVICE_TIMEOUT_S + 0.5, "camera": 1.0}
"""Timeout for a silent stream. The last active stream gets the mat's, so that its worker can flush first."""
MAX_CAMERA_LAG_S = 3.0
"""Maximum lag for which the mat waits for the camera. A lagging mat is always awaited, because its walks
would otherwise be closed between steps."""
MAX_CLOCK_REGRESSION_S = 1.0
"""A larger backward jump in time is a discontinuity, as after a restart of a driver whose mat ran ahead."""

StreamName = Literal["mat", "camera"]


class BarrierKind(StrEnum):
    TICK = "tick"
    JUMP = "jump"
    LAP = "lap"
    END = "end"


@dataclass(frozen=True, slots=True, kw_only=True)
class Barrier:
    """A marker that a player inserts into both streams. Each stage forwards it after its earlier results."""

    serial: int
    time_s: float
    kind: BarrierKind = BarrierKind.TICK
    """Every kind but TICK resets the stages. At LAP and END they flush first."""

    @property
    def requires_flush(self) -> bool:
        return self.kind in (BarrierKind.LAP, BarrierKind.END)


class Watermark(msgspec.Struct, frozen=True, kw_only=True):
    """Asserts that the sender has published all its results up to `time_s`."""

    time_s: float
    busy: bool = False
    """True if a foot is in stance or a person is in view; from the walk stage, if a walk may be open."""
    barrier: Barrier | None = msgspec.field(default=None, name="cue")
    arrived_s: float | None = None
    """Live, the station time at which the mat frame of `time_s` reached the computer."""


MatItem = EncodedStep | Step | MatObject
"""A plain `Step` is an early snapshot, which is not evidence yet."""
StreamItem = MatItem | EncodedGaitCycle | Watermark


class _StreamPosition(NamedTuple):
    """The sort key of an item."""

    barrier_count: int
    time_s: float


_START_POSITION = _StreamPosition(0, -math.inf)


@dataclass
class _StreamQueue:
    items: deque[tuple[_StreamPosition, StreamItem]] = field(default_factory=deque)
    position: _StreamPosition | None = None
    """The latest position received, or None while the stream is inactive."""
    last_received_s: float = 0.0
    busy: bool = False
    barrier_serial: int = -1

    @property
    def head_position(self) -> _StreamPosition:
        return self.items[0][0]

    def mark_inactive(self) -> None:
        self.position = None
        self.busy = False


class StreamMerger:
    """Buffers each item until the other stream has reached its time. Output watermarks cover both streams.

    With `use_barriers`, as in a replay, every item is buffered, so the output order does not depend on which
    stream is faster. Otherwise mat results pass through immediately, and an inactive stream blocks nothing.
    """

    def __init__(self, *, use_barriers: bool = False) -> None:
        self._use_barriers = use_barriers
        start_position = _START_POSITION if use_barriers else None
        self._queues: dict[StreamName, _StreamQueue] = {
            "mat": _StreamQueue(position=start_position),
            "camera": _StreamQueue(position=start_position),
        }

    @property
    def is_camera_busy(self) -> bool:
        return self._queues["camera"].busy

    def push(self, stream: StreamName, item: StreamItem, now_s: float = 0.0) -> list[StreamItem]:
        """Add `item`, and return the released items. `now_s` is its arrival time; see `expire_streams`."""
        if isinstance(item, MatItem) and not self._use_barriers:
            return [item]
        queue = self._queues[stream]
        barrier_count, time_s = queue.position or _START_POSITION
        released: list[StreamItem] = []
        is_clock_reset = isinstance(item, Watermark) and item.time_s < time_s - MAX_CLOCK_REGRESSION_S
        if is_clock_reset and not self._use_barriers:
            released = self.flush()
            time_s = -math.inf
        if isinstance(item, Watermark) and item.barrier:
            queue.items.append((_StreamPosition(barrier_count, math.inf), item))
            queue.position = _StreamPosition(barrier_count + 1, -math.inf)
        else:
            queue.position = _StreamPosition(barrier_count, max(time_s, get_event_time_s(item)))
            queue.items.append((queue.position, item))
        queue.last_received_s = now_s
        return released + self._release_items()

    def expire_streams(self, now_s: float) -> list[StreamItem]:
        """Stop waiting for streams that have timed out. `now_s` is on the same clock as in `push`."""
        active = {stream: queue for stream, queue in self._queues.items() if queue.position}
        if not self._use_barriers:
            for stream, queue in active.items():
                timeout_s = STREAM_TIMEOUT_S[stream if len(active) > 1 else "mat"]
                if now_s - queue.last_received_s > timeout_s:
                    queue.mark_inactive()
        if active and not any(queue.position for queue in active.values()):
            return self.flush()
        return self._release_items()

    def flush(self) -> list[StreamItem]:
        """Return all buffered items, followed by a watermark at infinity."""
        for queue in self._queues.values():
            queue.mark_inactive()
        return [*self._release_items(), Watermark(time_s=math.inf)]

    def _release_items(self) -> list[StreamItem]:
        released: list[StreamItem] = []
        mat, camera = self._queues["mat"], self._queues["camera"]
        while mat.items or camera.items:
            is_mat_next = not camera.items or (mat.items and mat.head_position <= camera.head_position)
            queue, other = (mat, camera) if is_mat_next else (camera, mat)
            if self._is_blocked(queue, other):
                break
            _, item = queue.items.popleft()
            if not isinstance(item, Watermark):
                released.append(item)
                continue
            queue.busy = item.busy and queue.position is not None
            if item.barrier:
                queue.barrier_serial = item.barrier.serial
            if not item.barrier or other.barrier_serial == queue.barrier_serial:
                released.append(Watermark(time_s=item.time_s, busy=mat.busy, barrier=item.barrier))
        return released

    def _is_blocked(self, queue: _StreamQueue, other: _StreamQueue) -> bool:
        """Return whether the first item of `queue` must wait for the `other` stream."""
        if other.position is None or other.position >= queue.head_position:
            return False
        if self._use_barriers or queue is self._queues["camera"] or queue.position is None:
            return True
        return queue.position.time_s - other.position.time_s <= MAX_CAMERA_LAG_S


def get_event_time_s(item: StreamItem) -> float:
    if isinstance(item, Watermark):
        return item.time_s
    if isinstance(item, EncodedGaitCycle):
        return item.clip.end_s
    return item.step.end_s if isinstance(item, EncodedStep) else item.end_s
