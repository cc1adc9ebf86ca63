"""The walk stage, which turns evidence into decisions for the live station, replay and file commands."""

import functools
import math
from collections.abc import Iterable

from footfall.processing.access_control.access_controller import (
    AccessController,
    RightsLookup,
    StepCheck,
    grant_all_rights,
)
from footfall.processing.access_control.actions import CardPresentation, DoorResult
from footfall.processing.access_control.card_schedule import CardSchedule
from footfall.processing.access_control.settings import (
    DEFAULT_ACCESS_RULE_SETTINGS,
    AccessRuleSettings,
    DoorSettings,
)
from footfall.processing.gait.clip import EncodedGaitCycle
from footfall.processing.recognition.cascade import Cascade
from footfall.processing.recognition.settings import DEFAULT_WALK_GAP_S
from footfall.processing.recognition.types import EncodedStep, WalkUpdate
from footfall.processing.steps.step import MatObject, Step
from footfall.processing.tracking.live_enrolment import LiveEnrolment
from footfall.processing.tracking.settings import (
    DEFAULT_CAMERA_ASSOCIATION_SETTINGS,
    DEFAULT_TRACKING_SETTINGS,
    CameraAssociationSettings,
    TrackingSettings,
)
from footfall.processing.tracking.stream_merger import (
    BarrierKind,
    StreamItem,
    StreamMerger,
    StreamName,
    Watermark,
    get_event_time_s,
)
from footfall.processing.tracking.walk_identifier import WalkIdentifier

WalkStageResult = WalkUpdate | MatObject | DoorResult | Watermark


class WalkStage:
    """Chains a `StreamMerger`, a `WalkIdentifier`, an optional `LiveEnrolment` and an `AccessController`.

    `use_barriers` configures the merger, and `door`, `find_rights`, `check_step` and `access_settings`
    the access controller. `cards` are those of a file; a live card goes straight to `access_controller`.
    The other arguments are passed to the identifier.
    """

    def __init__(
        self,
        cascade: Cascade,
        *,
        walk_gap_s: float = DEFAULT_WALK_GAP_S,
        door: DoorSettings | None = None,
        find_rights: RightsLookup = grant_all_rights,
        check_step: StepCheck = lambda _: None,
        cards: Iterable[CardPresentation] = (),
        paired: bool = False,
        first_walk_number: int = 1,
        use_barriers: bool = False,
        tracking_settings: TrackingSettings = DEFAULT_TRACKING_SETTINGS,
        camera_settings: CameraAssociationSettings = DEFAULT_CAMERA_ASSOCIATION_SETTINGS,
        access_settings: AccessRuleSettings = DEFAULT_ACCESS_RULE_SETTINGS,
    ) -> None:
        self._create_identifier = functools.partial(
            WalkIdentifier,
            walk_gap_s=walk_gap_s,
            paired=paired,
            first_walk_number=first_walk_number,
            tracking_settings=tracking_settings,
            camera_settings=camera_settings,
        )
        self.identifier = self._create_identifier(cascade)
        self.access_controller = AccessController(
            door or DoorSettings(),
            find_rights,
            access_settings,
            check_step,
            lambda walk, name: self.identifier.cascade.verify(walk, name),
        )
        self.enrolment: LiveEnrolment | None = None
        self._merger = StreamMerger(use_barriers=use_barriers)
        self._card_schedule = CardSchedule(cards, is_seekable=use_barriers)
        self._busy = False

    def push(self, stream: StreamName, item: StreamItem, now_s: float = 0.0) -> list[WalkStageResult]:
        """Process one item. The results include a `Watermark` for each barrier and each change of `busy`."""
        return self._dispatch_items(self._merger.push(stream, item, now_s), now_s)

    def check_timeouts(self, now_s: float) -> list[WalkStageResult]:
        """Expire silent streams and an idle enrolment. A live station must call it periodically."""
        results = self._dispatch_items(self._merger.expire_streams(now_s), now_s)
        if self.enrolment:
            if self.enrolment.has_excess_samples:
                results += self._process_updates(self.identifier.flush(), now_s)
            self.enrolment.check_limits(now_s)
        return results

    def flush(self) -> list[WalkStageResult]:
        return self._dispatch_items(self._merger.flush(), 0.0)

    def start_enrolment(self, enrolment: LiveEnrolment) -> list[WalkStageResult]:
        """Close the open walks, which belong to other people, and send later walks to `enrolment`."""
        self.enrolment = None
        results = self._process_updates(self.identifier.flush(), 0.0)
        self.enrolment = enrolment
        return results

    def _dispatch_items(self, items: list[StreamItem], now_s: float) -> list[WalkStageResult]:
        results: list[WalkStageResult] = []
        for item in items:
            results += self._present_due_cards(get_event_time_s(item), now_s)
            match item:
                case Step():
                    results += self._process_updates(self.identifier.handle_initial_contact(item), now_s)
                case EncodedStep():
                    results += self._process_updates(self.identifier.handle_encoded_step(item), now_s)
                case MatObject():
                    results += self._process_updates(self.identifier.handle_object(item), now_s)
                    results.append(item)
                case EncodedGaitCycle():
                    results += self._process_updates(self.identifier.handle_gait(item), now_s)
                case Watermark():
                    results += self._handle_watermark(item, now_s)
        return results

    def _handle_watermark(self, watermark: Watermark, now_s: float) -> list[WalkStageResult]:
        barrier = watermark.barrier
        if barrier and barrier.kind != BarrierKind.TICK:
            results = []
            if barrier.requires_flush:
                results = self._present_due_cards(math.inf, now_s) + self._advance_time(math.inf, now_s)
            self._card_schedule.rewind()
            self.identifier = self._create_identifier(self.identifier.cascade)
            self.access_controller.reset_passages()
        else:
            results = self._advance_time(watermark.time_s, now_s)
        was_busy = self._busy
        self._busy = self.identifier.has_open_walks or watermark.busy or self._merger.is_camera_busy
        if barrier or self._busy != was_busy:
            results.append(Watermark(time_s=watermark.time_s, busy=self._busy, barrier=barrier))
        return results

    def _advance_time(self, time_s: float, now_s: float) -> list[WalkStageResult]:
        results = self._process_updates(self.identifier.advance_time(time_s), now_s)
        return [*results, *self.access_controller.advance_time(time_s)]

    def _present_due_cards(self, time_s: float, now_s: float) -> list[WalkStageResult]:
        results = []
        for card in self._card_schedule.pop_due_cards(time_s):
            results += self._advance_time(card.time_s, now_s)
            results += self.access_controller.present_card(card)
        return results

    def _process_updates(self, updates: list[WalkUpdate], now_s: float) -> list[WalkStageResult]:
        """Record `updates` in the current enrolment, and return each followed by its door results."""
        if self.enrolment:
            for update in updates:
                self.enrolment.record_update(update, now_s)
        return [result for update in updates for result in self.access_controller.apply_rules(update)]
