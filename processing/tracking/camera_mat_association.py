"""Association of camera tracks with the walkers on the mat."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from footfall.processing.gait.clip import EncodedGaitCycle, WalkerPath
from footfall.processing.gait.heel_strikes import score_heel_strike_agreement
from footfall.processing.tracking.passage_counter import find_passing_tracks
from footfall.processing.tracking.settings import (
    DEFAULT_CAMERA_ASSOCIATION_SETTINGS,
    CameraAssociationSettings,
)
from footfall.processing.tracking.walk_tracker import MatPassage, TimeInterval


@dataclass(eq=False)
class _CameraTrack(TimeInterval):
    cycles: list[EncodedGaitCycle] = field(default_factory=list)
    """Permanently empty once the track has been part of a final decision."""
    has_concurrent_track: bool = False
    path: WalkerPath | None = None
    has_bypassed_mat: bool = False


class UnmatchedPass(NamedTuple):
    """A camera track that matched no walker on the mat."""

    cycles: list[EncodedGaitCycle]
    bypass_s: tuple[float, float] | None
    """Its first and last time, if more people passed the mat than walked on it, and this is one of them."""


class CameraMatAssociator:
    """Associates a single camera track with a single concurrent walker, and otherwise by heel-strike timing.

    Args:
        margin_s: A walker may be in view this long before and after their time on the mat.
        settings: The association thresholds.
    """

    def __init__(
        self, margin_s: float, settings: CameraAssociationSettings = DEFAULT_CAMERA_ASSOCIATION_SETTINGS
    ) -> None:
        self._margin_s = margin_s
        self._settings = settings
        self._tracks: dict[int, _CameraTrack] = {}
        self._closed_passages: list[MatPassage] = []

    @property
    def pending_tracks(self) -> list[_CameraTrack]:
        return [track for track in self._tracks.values() if track.cycles]

    def add_gait(self, cycle: EncodedGaitCycle) -> None:
        clip = cycle.clip
        is_new_track = clip.track not in self._tracks
        first_s = cycle.path.start_s if cycle.path and clip.problem else clip.start_s
        track = self._tracks.setdefault(clip.track, _CameraTrack(first_s))
        track.last_s, track.path = clip.end_s, cycle.path
        if track.cycles or is_new_track:
            track.cycles = [*track.cycles, cycle][-self._settings.max_cycle_count :]
        for other in self._tracks.values():
            if other is not track and other.has_overlap(track):
                other.has_concurrent_track = track.has_concurrent_track = True

    def find_gaits(self, passage: MatPassage, other_passages: Sequence[MatPassage]) -> list[EncodedGaitCycle]:
        """Return the latest cycles of the camera tracks that match `passage` and not `other_passages`."""
        competing_passages = [*other_passages, *self._closed_passages]
        cycles = []
        for track in self.pending_tracks:
            if self._is_match(track, passage, competing_passages):
                cycles += track.cycles
        return cycles[-self._settings.max_cycle_count :]

    def close_passage(self, passage: MatPassage, cycles: Sequence[EncodedGaitCycle]) -> None:
        """Record that `passage` has ended, and consume the camera tracks that `cycles` came from."""
        for track_id in {cycle.clip.track for cycle in cycles}:
            track = self._tracks[track_id]
            track.cycles = []
            passage.camera_tracks.append(track)
        cutoff_s = passage.last_s - self._settings.retention_s
        self._closed_passages = [closed for closed in self._closed_passages if closed.last_s > cutoff_s]
        self._closed_passages.append(passage)

    def pop_unmatched_gaits(
        self, time_s: float, open_passages: Sequence[MatPassage]
    ) -> Iterator[UnmatchedPass]:
        """Yield each camera track that has ended without matching a walker on the mat."""
        for track_id, track in list(self._tracks.items()):
            idle_s = time_s - track.last_s
            if idle_s < self._margin_s:
                continue
            # Old tracks are deleted even if they overlap an open walk, which may last all day.
            if self._settings.retention_s < idle_s < math.inf:
                del self._tracks[track_id]
            if any(track.has_overlap(passage, self._margin_s) for passage in open_passages):
                continue
            cycles = track.cycles
            track.cycles = []
            if cycles and track.path and self._is_surplus(track, open_passages):
                track.has_bypassed_mat = True
                yield UnmatchedPass(cycles, (track.path.start_s, track.path.end_s))
            elif cycles and not self._is_possible_duplicate(track):
                yield UnmatchedPass(cycles, None)

    def _find_passing_tracks(self, passage: MatPassage) -> list[_CameraTrack]:
        paths = {track: track.path for track in self._tracks.values() if track.path}
        return find_passing_tracks(paths, (passage.first_s + passage.last_s) / 2, self._settings)

    def _is_surplus(self, track: _CameraTrack, open_passages: Sequence[MatPassage]) -> bool:
        """Return whether `track` is in a group with more people than there are walks on the mat."""
        passages = [*self._closed_passages, *open_passages]
        for passage in self._closed_passages:
            is_recent = track.has_overlap(passage, self._settings.max_following_s)
            group = self._find_passing_tracks(passage) if is_recent else []
            walk_count = sum(
                any(member.has_overlap(other, self._margin_s) for member in group) for other in passages
            )
            if track in group and sum(not member.has_bypassed_mat for member in group) > max(walk_count, 1):
                return True
        return False

    def _is_possible_duplicate(self, track: _CameraTrack) -> bool:
        """Return whether `track` may be a walker from the mat who was re-detected while leaving.

        That is ruled out for a walker whose own camera track was visible at the same time.
        """
        return any(
            track.has_overlap(passage, 2 * self._margin_s)
            and not any(map(track.has_overlap, passage.camera_tracks))
            for passage in self._closed_passages
        )

    def _is_match(
        self, track: _CameraTrack, passage: MatPassage, other_passages: Sequence[MatPassage]
    ) -> bool:
        if not track.has_overlap(passage, self._margin_s):
            return False
        overlapping_passages = [other for other in other_passages if track.has_overlap(other, self._margin_s)]
        if (
            not overlapping_passages
            and not track.has_concurrent_track
            and len(self._find_passing_tracks(passage)) < 2
        ):
            return True
        competing_scores = [_score_agreement(track, other) for other in overlapping_passages]
        competing_scores += [
            _score_agreement(other, passage)
            for other in self.pending_tracks
            if other is not track and other.has_overlap(track)
        ]
        min_score = self._settings.min_agreement_margin + max([0.0, *competing_scores])
        return _score_agreement(track, passage) >= min_score


def _score_agreement(track: _CameraTrack, passage: MatPassage) -> float:
    return score_heel_strike_agreement([cycle.clip for cycle in track.cycles], passage.heel_strikes_s)
