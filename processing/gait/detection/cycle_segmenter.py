"""Segmentation of one person's observations into gait cycles."""

import math
from collections import deque
from collections.abc import Sequence
from copy import replace

import numpy as np

from footfall.processing.gait.clip import MAX_CLIP_FRAME_COUNT, GaitClip
from footfall.processing.gait.cycle import StepRhythm, fit_step_rhythm
from footfall.processing.gait.detection.person_crop import PersonObservation, SceneFrame, extract_clip
from footfall.processing.gait.settings import CycleSettings
from footfall.processing.sample_problem import SampleProblem


class CycleSegmenter:
    """Cuts each run of unobstructed observations into consecutive cycles, and a final one that may overlap.

    Args:
        frames: The stage's latest frames, which the caller keeps up to date.
        history: All of the track's latest observations, likewise.
        settings: The thresholds.
    """

    def __init__(
        self, frames: Sequence[SceneFrame], history: Sequence[PersonObservation], settings: CycleSettings
    ) -> None:
        self.rejection_reason = SampleProblem.INCOMPLETE_CYCLE
        """Why the latest candidate was no cycle."""
        self._frames = frames
        self._history = history
        self._settings = settings
        self._run: deque[PersonObservation] = deque()
        self._start_s = self._last_cycle_end_s = -math.inf

    def add_observation(self, observation: PersonObservation) -> GaitClip | None:
        """Return the cycle that `observation` completes, if any."""
        run, settings = self._run, self._settings
        clip = self.end_run() if run and observation.time_s - run[-1].time_s > settings.max_gap_s else None
        run.append(observation)
        while observation.time_s - run[0].time_s > settings.history_s:
            run.popleft()
        self._start_s = max(self._start_s, run[0].time_s)
        if observation.time_s < max(
            self._start_s + 2 * settings.min_step_time_s, run[0].time_s + settings.min_observed_s
        ):
            return clip
        rhythm = self._fit_rhythm()
        if observation.time_s - self._start_s < rhythm.period_s:
            return None
        clip = self._extract_cycle(self._start_s, rhythm)
        next_observation_s = next(sample.time_s for sample in run if sample.time_s > self._start_s)
        self._start_s = self._last_cycle_end_s if clip else next_observation_s
        return clip

    def end_run(self) -> GaitClip | None:
        """Return the cycle that ends with the run, if enough of it is new."""
        run, settings, clip = self._run, self._settings, None
        if len(run) > 2:
            rhythm, end_s = self._fit_rhythm(), run[-1].time_s
            is_observed = end_s - run[0].time_s >= settings.final_min_observed_fraction * max(
                rhythm.period_s, settings.min_observed_s
            )
            if (
                is_observed
                and end_s - self._last_cycle_end_s >= settings.final_min_new_fraction * rhythm.period_s
            ):
                clip = self._extract_cycle(max(end_s - rhythm.period_s, run[0].time_s), rhythm)
        run.clear()
        return clip

    def _fit_rhythm(self) -> StepRhythm:
        time_s = np.array([sample.time_s for sample in self._run])
        return fit_step_rhythm(
            time_s, np.array([sample.detection.step_phasor for sample in self._run]), self._settings
        )

    def _extract_cycle(self, start_s: float, rhythm: StepRhythm) -> GaitClip | None:
        settings, end_s = self._settings, min(start_s + rhythm.period_s, self._run[-1].time_s)
        frames = [frame for frame in self._frames if start_s <= frame.time_s <= end_s]
        margin_s = settings.max_gap_s / 3
        observations = [
            sample for sample in self._run if start_s - margin_s <= sample.time_s <= end_s + margin_s
        ]
        if len(frames) < settings.min_frame_count or len(observations) < 3:
            self.rejection_reason = SampleProblem.FRAME_RATE_TOO_LOW
            return None
        if (
            rhythm.amplitude < settings.min_amplitude
            or _measure_step_advance(observations, rhythm) < settings.min_step_advance
        ):
            self.rejection_reason = SampleProblem.NOT_SIDE_VIEW
            return None
        self._last_cycle_end_s = end_s
        indices = np.linspace(0, len(frames), min(len(frames), MAX_CLIP_FRAME_COUNT), endpoint=False)
        frames = [frames[int(index + 0.5)] for index in indices]
        clip = extract_clip(frames, observations, self._frames, self._history)
        return replace(clip, period_s=rhythm.period_s)


def _measure_step_advance(observations: list[PersonObservation], rhythm: StepRhythm) -> float:
    """Return the body heights per step across the view in a cycle's slower half; negative in a turn."""
    first, middle, last = observations[0], observations[len(observations) // 2], observations[-1]
    velocities = [
        (end.centre - start.centre).real / max(end.time_s - start.time_s, 1e-3)
        for start, end in ((first, middle), (middle, last))
    ]
    direction = math.copysign(1, velocities[0])
    return min(direction * velocity for velocity in velocities) / middle.height * rhythm.period_s / 2
