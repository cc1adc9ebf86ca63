"""Multi-person tracking through occlusions, with suppression of reflections in glass."""

import itertools
import math
from collections.abc import Sequence

from footfall.processing.gait.detection.detector import PersonDetection
from footfall.processing.gait.detection.person_crop import PersonObservation, SceneFrame
from footfall.processing.gait.detection.track import PersonTrack, TrackedClip
from footfall.processing.gait.settings import GaitSettings


class PersonTracker:
    """Greedy nearest-neighbour tracker with a constant-velocity model.

    Args:
        frames: The stage's latest frames, which the caller keeps up to date.
        settings: The thresholds.
    """

    def __init__(self, frames: Sequence[SceneFrame], settings: GaitSettings) -> None:
        self._frames = frames
        self._settings = settings
        self._tracking = settings.tracking
        self.tracks: list[PersonTrack] = []
        self._pass_ids = itertools.count(1)

    @property
    def moving_tracks(self) -> list[PersonTrack]:
        """The tracks that are not stationary, oldest first."""
        return [track for track in self.tracks if not track.is_stationary]

    def update_tracks(self, detections: list[PersonDetection]) -> list[TrackedClip]:
        """Process the detections of the latest frame, and return the clips that they complete."""
        frame, thresholds = self._frames[-1], self._settings.detection
        observations = [self._build_observation(frame, detection) for detection in detections]
        assignments = self._assign_observations(observations)
        clips = self._close_tracks(
            [track for track in self.tracks if track not in assignments and self._is_lost(track, frame)]
        )
        for track, observation in assignments.items():
            if others := [other for other in assignments if other is not track]:
                track.is_reflection = any(self._is_reflection_of(track, other) for other in others)
            track.has_concurrent_walker |= any(
                other.has_travelled and not (other.is_reflection or other.is_stationary) for other in others
            )
            clips += track.add_observation(observation, is_occluded=self._is_occluded(track, frame.time_s))
        for observation in observations:
            detection = observation.detection
            is_new = observation not in assignments.values() and detection.motion >= thresholds.min_motion
            if is_new and detection.score >= thresholds.min_new_track_score:
                self.tracks.append(PersonTrack(observation, self._frames, self._pass_ids, self._settings))
        return clips

    def flush(self) -> list[TrackedClip]:
        """Close all tracks, and return their final clips."""
        return self._close_tracks(list(self.tracks))

    def _build_observation(self, frame: SceneFrame, detection: PersonDetection) -> PersonObservation:
        (row_count, column_count), centre, height = frame.image.shape, detection.centre, detection.height
        margin_x, margin_y = (
            self._tracking.half_stride * height,
            (0.5 - self._tracking.max_truncation) * height,
        )
        return PersonObservation(
            time_s=frame.time_s,
            detection=detection,
            centre=frame.to_scene.apply(centre),
            height=abs(frame.to_scene.gain) * height,
            floor_position=complex(centre.real - column_count / 2, max(row_count, column_count)) / height,
            is_whole=margin_x <= centre.real <= column_count - margin_x
            and margin_y <= centre.imag <= row_count - margin_y,
        )

    def _assign_observations(
        self, observations: list[PersonObservation]
    ) -> dict[PersonTrack, PersonObservation]:
        distances = {
            pair: self._compute_gating_distance(*pair)
            for pair in itertools.product(self.tracks, observations)
        }
        assignments: dict[PersonTrack, PersonObservation] = {}
        for track, observation in sorted(
            distances, key=lambda pair: (not pair[0].is_confirmed, distances[pair])
        ):
            if (
                distances[track, observation] < 1
                and track not in assignments
                and observation not in assignments.values()
            ):
                assignments[track] = observation
        return assignments

    def _compute_gating_distance(self, track: PersonTrack, observation: PersonObservation) -> float:
        """Return the distance of `observation` from the track's prediction, as a fraction of the gate."""
        settings, latest = self._tracking, track.latest
        elapsed_s = 0.0 if track.is_stationary else observation.time_s - latest.time_s
        if elapsed_s > settings.hidden_timeout_s:
            return math.inf
        offset = abs(observation.centre - track.predict_centre(observation.time_s)) / latest.height
        error = math.hypot(offset, math.log(observation.height / latest.height) / 2)
        return error / (settings.gate_size + settings.gate_growth_per_s * elapsed_s)

    def _is_occluded(self, track: PersonTrack, time_s: float) -> bool:
        return any(
            abs(track.predict_centre(time_s) - other.predict_centre(time_s))
            < self._tracking.occlusion_distance * max(track.latest.height, other.latest.height)
            for other in self.tracks
            if other is not track and other.has_travelled and not other.is_reflection
        )

    def _is_lost(self, track: PersonTrack, frame: SceneFrame) -> bool:
        settings = self._tracking
        column = frame.to_scene.invert().apply(track.predict_centre(frame.time_s)).real
        if not track.is_confirmed or not 0 < column < frame.image.shape[1]:
            timeout_s = settings.min_duration_s
        else:
            timeout_s = (
                settings.hidden_timeout_s
                if self._is_occluded(track, frame.time_s)
                else settings.lost_timeout_s
            )
        return frame.time_s - track.latest.time_s > timeout_s

    def _is_reflection_of(self, track: PersonTrack, other: PersonTrack) -> bool:
        """Return whether `track` is fainter than `other`, and steps in phase with it."""
        originals = {sample.time_s: sample.detection for sample in other.history}
        pairs = [
            (sample.detection, originals[sample.time_s])
            for sample in track.history
            if sample.time_s in originals
        ]
        products = [own.step_phasor * original.step_phasor.conjugate() for own, original in pairs]
        settings = self._tracking
        is_in_phase = sum(products).real > settings.min_reflection_phase_agreement * sum(map(abs, products))
        return (
            is_in_phase
            and sum(
                settings.max_reflection_motion_ratio * original.motion - own.motion for own, original in pairs
            )
            > 0
        )

    def _close_tracks(self, tracks: list[PersonTrack]) -> list[TrackedClip]:
        self.tracks = [track for track in self.tracks if track not in tracks]
        return [clip for track in tracks for clip in track.close()]
