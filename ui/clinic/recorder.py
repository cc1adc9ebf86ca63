"""Divides the live streams of the mat and the camera into trials."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace

from footfall.drivers.camera.jpeg import JpegFrame
from footfall.drivers.frames import MatFrames
from footfall.processing.steps.segmenter import StepSegmenter
from footfall.processing.steps.step import Step
from footfall.ui.clinic.store import TrialKind

MARGIN_S = 1.0
"""A trial ends when the mat has been unloaded for this long. A walk also keeps this much before its steps."""
MAX_WALK_S = 20.0
"""A longer walk, as on a treadmill, is divided, which bounds both memory use and the loss in a crash."""
SETTLING_S = 2.0
"""Quiet standing begins this long after the patient steps on the mat."""
MIN_STANDING_S = 5.0
"""Quiet standing that is interrupted is saved if it lasted this long."""


@dataclass(frozen=True, slots=True)
class RecordedTrial:
    """Both streams are on one clock, which is 0 at the first mat frame."""

    kind: TrialKind
    mat: list[MatFrames]
    video: list[JpegFrame]


class TrialRecorder:
    """Records one trial for each pass over the mat, or one trial of `standing_s` seconds. Not thread-safe."""

    def __init__(self, kind: TrialKind, standing_s: float = 0.0) -> None:
        self.kind = kind
        self.standing_s = standing_s
        self.segmenter = StepSegmenter()
        self.recent_steps: list[Step] = []
        """The finished steps of the current pass, or else of the previous one."""
        self.is_finished = False
        self._blocks: deque[MatFrames] = deque()
        self._video: deque[JpegFrame] = deque()
        self._start_s: float | None = None
        """The start of the current trial, or None between trials."""
        self._last_load_s = self._now_s = -math.inf

    @property
    def elapsed_s(self) -> float | None:
        """The duration of the current trial, which is negative while the patient settles."""
        return None if self._start_s is None else self._now_s - self._start_s

    def push_video(self, frames: Iterable[JpegFrame]) -> None:
        self._video.extend(frames)
        max_duration_s = max(MAX_WALK_S, self.standing_s) + SETTLING_S
        while self._video and self._video[0].time_s < self._video[-1].time_s - max_duration_s:
            self._video.popleft()

    def push_mat(self, block: MatFrames) -> RecordedTrial | None:
        """Return the trial that ends with or before `block`, if there is one."""
        interrupted_trial = None
        if self._blocks and not _is_continuation(self._blocks[-1], block):
            interrupted_trial = self.finish_trial()
            self._blocks.clear()
        if self.is_finished:
            return interrupted_trial
        self._blocks.append(block)
        self._now_s = float(block.time_s[-1])
        # After an outage, the segmenter first closes the steps of the trial that it interrupted.
        steps = [step for step in self.segmenter.push(block) if step.end_s > block.time_s[0] - MARGIN_S]
        if steps or self.segmenter.loaded:
            self._last_load_s = self._now_s
            if self._start_s is None:
                self._start_s = float(block.time_s[0]) + (SETTLING_S if self._is_standing else -MARGIN_S)
                self.recent_steps = []
            self.recent_steps += steps
        if self._start_s is None:
            self._discard_blocks(self._now_s - MARGIN_S)
        elif self._now_s - self._last_load_s > MARGIN_S or self._now_s - self._start_s >= (
            self.standing_s if self._is_standing else MAX_WALK_S
        ):
            return self.finish_trial()
        return interrupted_trial

    def finish_trial(self) -> RecordedTrial | None:
        """End the current trial now. Return None if there is none, or if it is too short to be measured."""
        start_s, self._start_s = self._start_s, None
        if start_s is None:
            return None
        self._discard_blocks(start_s)
        blocks = list(self._blocks)
        self._discard_blocks(math.nextafter(self._last_load_s, math.inf))
        if self._is_standing:
            self.is_finished = self._last_load_s - start_s >= MIN_STANDING_S
        if not (self.is_finished if self._is_standing else self.recent_steps):
            return None
        origin_s = float(blocks[0].time_s[0])
        return RecordedTrial(
            self.kind,
            [replace(block, time_s=block.time_s - origin_s, arrived_s=None) for block in blocks],
            [
                replace(frame, time_s=frame.time_s - origin_s)
                for frame in self._video
                if origin_s <= frame.time_s <= self._now_s
            ],
        )

    @property
    def _is_standing(self) -> bool:
        return self.kind is TrialKind.STANDING

    def _discard_blocks(self, before_s: float) -> None:
        while self._blocks and self._blocks[0].time_s[-1] < before_s:
            self._blocks.popleft()


def _is_continuation(previous: MatFrames, block: MatFrames) -> bool:
    """Return whether both blocks can be in one file: the same sensors, and no outage between them."""
    previous_layout, layout = (
        (frames.pressure_kpa.shape[1:], frames.pitch_mm, frames.calibrated, frames.belt_mm is None)
        for frames in (previous, block)
    )
    return previous_layout == layout and bool(0 < block.time_s[0] - previous.time_s[-1] < MARGIN_S)
