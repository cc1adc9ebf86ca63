"""Online identification: combines each walk track with its gait cycles, and scores it with the cascade."""

import math
from dataclasses import replace

from footfall.processing.foot_pose.laterality import assign_laterality
from footfall.processing.gait.clip import EncodedGaitCycle
from footfall.processing.recognition.cascade import Cascade
from footfall.processing.recognition.settings import DEFAULT_WALK_GAP_S
from footfall.processing.recognition.types import EncodedStep, Walk, WalkUpdate
from footfall.processing.steps.step import MatObject, Step
from footfall.processing.tracking.association_cost import FootPlacement, estimate_heading_deg
from footfall.processing.tracking.camera_mat_association import CameraMatAssociator
from footfall.processing.tracking.settings import (
    DEFAULT_CAMERA_ASSOCIATION_SETTINGS,
    DEFAULT_TRACKING_SETTINGS,
    CameraAssociationSettings,
    TrackingSettings,
)
from footfall.processing.tracking.walk_tracker import WalkTrack, WalkTracker

LATERALITY_STEP_COUNT = 4
"""Number of the latest steps from which a new step's side is refined."""


class WalkIdentifier:
    """Consumes evidence in time order, and returns provisional and final decisions for each walker.

    Args:
        cascade: The recogniser. The attribute may be replaced at any time.
        walk_gap_s: A walk ends this long after its last step or, if it has no steps, its last gait cycle.
            The camera therefore neither prolongs a walk on the mat nor joins two of them.
        paired: True for a pressure file and a video whose clocks may differ. Walks then stay open until
            `flush`.
        first_walk_number: Number of the first walk.
        tracking_settings: Thresholds for assigning steps to walkers.
        camera_settings: Thresholds for assigning camera tracks to walkers.
    """

    def __init__(
        self,
        cascade: Cascade,
        *,
        walk_gap_s: float = DEFAULT_WALK_GAP_S,
        paired: bool = False,
        first_walk_number: int = 1,
        tracking_settings: TrackingSettings = DEFAULT_TRACKING_SETTINGS,
        camera_settings: CameraAssociationSettings = DEFAULT_CAMERA_ASSOCIATION_SETTINGS,
    ) -> None:
        self.cascade = cascade
        self._tracker: WalkTracker[EncodedStep] = WalkTracker(
            walk_gap_s=walk_gap_s,
            keep_tracks_open=paired,
            first_walk_number=first_walk_number,
            settings=tracking_settings,
        )
        self._camera_associator = CameraMatAssociator(self._tracker.timeout_s, camera_settings)

    @property
    def has_open_walks(self) -> bool:
        return bool(self._tracker.tracks or self._camera_associator.pending_tracks)

    def handle_initial_contact(self, step: Step) -> list[WalkUpdate]:
        """Keep open each walk that an early snapshot may belong to. It is too incomplete to be assigned."""
        updates = self.advance_time(step.end_s)
        self._tracker.keep_candidates_open(FootPlacement.from_step(step))
        return updates

    def handle_encoded_step(self, encoded: EncodedStep) -> list[WalkUpdate]:
        """Add a step or snapshot to its walk, replacing earlier snapshots of the same contact.

        The last update returned is the decision on that walk. Any others close other walks.
        """
        step = encoded.step
        placement = FootPlacement.from_step(step)
        updates = self.advance_time(step.end_s)
        track = self._tracker.remove_snapshots(step) or self._tracker.associate_placement(
            placement, lambda track: self.cascade.compute_log_likelihood_ratio(track.payloads, encoded)
        )
        numbered = replace(encoded, step=replace(step, walk=track.number))
        self._tracker.add_observation(track, placement, numbered)
        updates += self._close_tracks(self._tracker.find_surplus_tracks())
        self._tracker.mark_concurrent_tracks(track)
        return [*updates, self._build_update(track, _refine_laterality(numbered, track.payloads))]

    def handle_object(self, mat_object: MatObject) -> list[WalkUpdate]:
        """Remove the snapshots of a contact that was reclassified as an object, and close emptied tracks."""
        self._tracker.remove_snapshots(mat_object)
        return self._close_tracks(self._tracker.find_surplus_tracks())

    def handle_gait(self, cycle: EncodedGaitCycle) -> list[WalkUpdate]:
        updates = self.advance_time(cycle.clip.start_s)
        self._camera_associator.add_gait(cycle)
        return updates

    def advance_time(self, time_s: float) -> list[WalkUpdate]:
        """Close the walks that have ended, given that all evidence up to `time_s` has been handled."""
        updates = self._close_tracks(self._tracker.find_expired_tracks(time_s))
        open_passages = [track.passage for track in self._tracker.tracks]
        for cycles, bypass_s in self._camera_associator.pop_unmatched_gaits(time_s, open_passages):
            walk = Walk(
                gaits=cycles,
                number=self._tracker.allocate_walk_number(),
                has_concurrent_walker=any(cycle.clip.has_concurrent_walker for cycle in cycles),
            )
            end_s = round(cycles[-1].clip.end_s, 4)
            decision = replace(self.cascade.decide(walk), walk=walk.number, time_s=end_s, final=True)
            updates.append(WalkUpdate(decision=decision, walk=walk, bypass_s=bypass_s))
        return updates

    def flush(self) -> list[WalkUpdate]:
        """Close every walk."""
        return self.advance_time(math.inf)

    def _close_tracks(self, tracks: list[WalkTrack[EncodedStep]]) -> list[WalkUpdate]:
        updates = []
        for track in sorted(tracks, key=lambda track: track.passage.last_s):
            update = self._build_update(track, None)
            updates.append(update)
            self._tracker.close_track(track)
            if track.observations:
                self._camera_associator.close_passage(track.passage, update.walk.gaits)
        return updates

    def _build_update(self, track: WalkTrack[EncodedStep], encoded: EncodedStep | None) -> WalkUpdate:
        """Return the provisional decision after `encoded`, or the final decision if it is None."""
        other_passages = [other.passage for other in self._tracker.tracks if other is not track]
        cycles = (
            self._camera_associator.find_gaits(track.passage, other_passages) if track.observations else []
        )
        walk = Walk(track.payloads, cycles, track.number, track.has_concurrent_walker)
        decision = replace(
            self.cascade.decide(walk),
            walk=track.number,
            time_s=round(encoded.step.end_s if encoded else track.passage.last_s, 4),
            final=encoded is None,
            heading_deg=estimate_heading_deg(track.placements, self._tracker.settings.gait_model),
        )
        return WalkUpdate(decision=decision, walk=walk, footprint=encoded)


def _refine_laterality(encoded: EncodedStep, history: list[EncodedStep]) -> EncodedStep:
    """Return `encoded` with the side and heading that the latest finished steps of `history` imply."""
    steps = [entry.step for entry in history[-LATERALITY_STEP_COUNT:] if not entry.step.down]
    refined_steps = dict(zip(steps, assign_laterality(steps), strict=True))
    step = refined_steps.get(encoded.step, encoded.step)
    return encoded if step is encoded.step else replace(encoded, step=step)
