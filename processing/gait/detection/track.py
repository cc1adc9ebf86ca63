"""The track of one person, which consists of passes: walks in one direction, without a stop."""

import math
import statistics
from collections import deque
from collections.abc import Iterator, Sequence
from copy import replace
from typing import NamedTuple

from footfall.processing.gait.clip import GaitClip, WalkerPath
from footfall.processing.gait.detection.cycle_segmenter import CycleSegmenter
from footfall.processing.gait.detection.person_crop import PersonObservation, SceneFrame, extract_clip
from footfall.processing.gait.settings import GaitSettings
from footfall.processing.sample_problem import SampleProblem

HISTORY_LENGTH = 32
"""Observations kept, which span the stage's frame history."""
HEIGHT_MEDIAN_LENGTH = 5
MAX_RESOLVED_DEPTH = 2.5
"""Caps the distance from the camera, in body heights, which multiplies the noise of the height."""


class TrackedClip(NamedTuple):
    clip: GaitClip
    path: WalkerPath | None


class PersonTrack:
    """Yields the gait cycles of each pass, or one clip with the `problem` if there are none.

    Args:
        observation: The first observation.
        frames: The stage's latest frames, which the caller keeps up to date.
        pass_ids: The source of `GaitClip.track`.
        settings: The thresholds.
    """

    def __init__(
        self,
        observation: PersonObservation,
        frames: Sequence[SceneFrame],
        pass_ids: Iterator[int],
        settings: GaitSettings,
    ) -> None:
        self.history = deque([observation], maxlen=HISTORY_LENGTH)
        self.has_concurrent_walker = False
        self.is_reflection = False
        self.has_travelled = False
        """Whether it ever covered `min_person_travel`, which no fixture that resembles a person does."""
        self._frames = frames
        self._pass_ids = pass_ids
        self._settings = settings.tracking
        self._segmenter = CycleSegmenter(frames, self.history, settings.cycles)
        self._first_s = observation.time_s
        self._last_movement = observation
        self._has_clip = False
        self._pass_end: PersonObservation
        self._pass_start: PersonObservation
        self._pass_distance: float
        self._start_pass(observation)

    @property
    def latest(self) -> PersonObservation:
        return self.history[-1]

    @property
    def is_confirmed(self) -> bool:
        return self.latest.time_s - self._first_s >= self._settings.min_duration_s and len(self.history) > 2

    @property
    def is_stationary(self) -> bool:
        return self.latest.time_s - self._last_movement.time_s > self._settings.stationary_timeout_s

    def predict_centre(self, time_s: float) -> complex:
        """Extrapolate the centre to `time_s` at its recent horizontal velocity."""
        latest, window_s = self.latest, self._settings.velocity_window_s
        oldest = next(sample for sample in self.history if latest.time_s - sample.time_s <= window_s)
        velocity = (latest.centre - oldest.centre).real / max(latest.time_s - oldest.time_s, window_s / 4)
        return latest.centre + velocity * min(time_s - latest.time_s, self._settings.hidden_timeout_s)

    def add_observation(self, observation: PersonObservation, *, is_occluded: bool) -> list[TrackedClip]:
        """Return the clips that `observation` completes. `is_occluded` is true if another person is close."""
        interval_s = min(observation.time_s - self.latest.time_s, self._settings.min_duration_s)
        self.history.append(observation)
        median_height = statistics.median(
            sample.height for sample in list(self.history)[-HEIGHT_MEDIAN_LENGTH:]
        )
        clips = self._follow_pass(observation, median_height)
        self._occluded_s += interval_s * is_occluded
        self._whole_s += interval_s * observation.is_whole
        if observation.is_whole and not is_occluded and not self.is_stationary:
            return clips + self._label_clip(self._segmenter.add_observation(observation))
        return clips + self._label_clip(self._segmenter.end_run())

    def close(self) -> list[TrackedClip]:
        return self._label_clip(self._segmenter.end_run()) + self._end_pass(is_final=True)

    def _follow_pass(self, observation: PersonObservation, height: float) -> list[TrackedClip]:
        """Extend the pass to `observation` at the smoothed `height`, and end it at a turn or a stop."""
        settings, observation = self._settings, _replace_height(observation, height)
        if len(self.history) <= HEIGHT_MEDIAN_LENGTH:
            self._pass_start, self._pass_distance = _replace_height(self._pass_start, height), 0.0
        if _measure_distance(observation, self._last_movement) > settings.max_sway:
            self._last_movement = observation
        distance = _measure_distance(observation, self._pass_start)
        if distance > self._pass_distance:
            self._pass_end, self._pass_distance = observation, distance
        self.has_travelled |= distance >= settings.min_person_travel
        # Only the motion across the view is precise enough to show a turn.
        outward, latest = (
            (end.centre - start.centre).real / height
            for start, end in ((self._pass_start, self._pass_end), (self._pass_end, observation))
        )
        has_turned = outward * latest < 0 and abs(latest) > settings.min_travel
        if not (has_turned or self.is_stationary):
            return []
        clips = self._end_pass(is_final=False)
        if has_turned or self._pass_id:
            self._start_pass(self._pass_end if has_turned else observation)
        else:  # A distant walker approaches too slowly to count as moving, so the start position is kept.
            start_s = observation.time_s - settings.stationary_timeout_s
            self._pass_start = replace(self._pass_start, time_s=start_s)
            self._pass_end, self._pass_distance = observation, distance
        return clips

    def _start_pass(self, observation: PersonObservation) -> None:
        self._pass_id: int | None = None
        self._segmenter.rejection_reason = SampleProblem.INCOMPLETE_CYCLE
        self._pass_start = self._pass_end = observation
        self._pass_distance = self._occluded_s = self._whole_s = 0.0

    def _end_pass(self, *, is_final: bool) -> list[TrackedClip]:
        """Report a pass that ends occluded, or has no cycle and is a passage or the only one."""
        settings = self._settings
        is_only_pass = (
            is_final and not self._has_clip and (self.has_travelled or not self.has_concurrent_walker)
        )
        is_visible = self._whole_s >= settings.min_duration_s or self.is_stationary
        is_frontal = self._segmenter.rejection_reason is SampleProblem.NOT_SIDE_VIEW
        is_passage = self._pass_distance >= (1 if is_frontal else 2) * settings.min_travel
        if self._pass_id:  # its last cycle carried the path only as far as the occlusion
            is_reported = self._occluded_s > settings.lost_timeout_s
        else:
            is_reported = self.is_confirmed and (is_passage or (is_only_pass and is_visible))
        if not is_reported:
            return []
        frame = min(self._frames, key=lambda frame: abs(frame.time_s - self.latest.time_s))
        clip = extract_clip([frame], [self.latest], self._frames, self.history)
        return self._label_clip(replace(clip, problem=self._classify_problem()))

    def _classify_problem(self) -> SampleProblem:
        settings, duration_s = self._settings, self.latest.time_s - self._pass_start.time_s
        if not self.has_travelled and self.latest.time_s - self._first_s > settings.stationary_timeout_s:
            return SampleProblem.STANDING_STILL
        if self._occluded_s >= settings.min_duration_s:
            return SampleProblem.CONCURRENT_WALKER_IN_VIEW
        if (
            self._segmenter.rejection_reason is SampleProblem.INCOMPLETE_CYCLE
            and self._whole_s < duration_s / 3
        ):
            return SampleProblem.PARTLY_OUT_OF_VIEW
        return self._segmenter.rejection_reason

    def _label_clip(self, clip: GaitClip | None) -> list[TrackedClip]:
        if clip is None or self.is_reflection:
            return []
        self._pass_id = self._pass_id or next(self._pass_ids)
        self._has_clip, self._occluded_s = True, 0.0
        start, end = self._pass_start, self._pass_end
        path = None
        if self._pass_distance >= self._settings.min_travel:
            first, last = (
                (sample.floor_position.real, sample.floor_position.imag) for sample in (start, end)
            )
            path = WalkerPath(start.time_s, end.time_s, first, last)
        return [
            TrackedClip(
                replace(clip, track=self._pass_id, has_concurrent_walker=self.has_concurrent_walker), path
            )
        ]


def _replace_height(observation: PersonObservation, height: float) -> PersonObservation:
    return replace(
        observation, height=height, floor_position=observation.floor_position * observation.height / height
    )


def _measure_distance(first: PersonObservation, second: PersonObservation) -> float:
    """Return the distance in body heights, across the line of sight and along it."""
    across = (first.centre - second.centre).real / ((first.height + second.height) / 2)
    depth = min((first.floor_position.imag + second.floor_position.imag) / 2, MAX_RESOLVED_DEPTH)
    return math.hypot(across, depth * math.log(first.height / second.height))
