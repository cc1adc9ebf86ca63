"""The recogniser worker, which turns encoded steps and gait cycles into decisions and public events."""

import math
import sys
import time
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from footfall.daemon import topics
from footfall.daemon.bus.sockets import Message, Publisher, Subscriber
from footfall.daemon.clock import MAX_FRAME_AGE_S
from footfall.daemon.commands import CancelEnrolment, Enrol
from footfall.daemon.definitions.launch import LaunchParameters
from footfall.daemon.definitions.messages import CardRequest
from footfall.daemon.gallery import Gallery
from footfall.daemon.gallery.entry_ledger import EntryLedger
from footfall.daemon.gallery.learning.background_learner import BackgroundLearner
from footfall.daemon.gallery.log_writer import is_logged_walk_event
from footfall.daemon.gallery.remote import get_client_actor
from footfall.daemon.gallery.repeat_detector import RepeatDetector
from footfall.daemon.gallery.replication.replica_watcher import create_gallery_watcher
from footfall.daemon.gallery.storage.schema import BatchOrigin
from footfall.daemon.workers.base import RECEIVE_TIMEOUT_S, Worker
from footfall.drivers.errors import InputError
from footfall.processing.access_control.access_rights import FORGOTTEN_PERSON, AccessRights
from footfall.processing.access_control.actions import (
    Admit,
    CardPresentation,
    ConfirmedWalk,
    DoorAction,
)
from footfall.processing.events import EventBuilder
from footfall.processing.recognition.enrolment import EnrolmentReport
from footfall.processing.recognition.models import RecognitionModels
from footfall.processing.recognition.types import DenyReason, EncodedStep, Walk, WalkUpdate
from footfall.processing.steps.step import MatObject
from footfall.processing.tracking.live_enrolment import EnrolmentState, LiveEnrolment
from footfall.processing.tracking.stream_merger import StreamName, Watermark
from footfall.processing.tracking.walk_stage import WalkStage, WalkStageResult
lazy from footfall.daemon.gallery.file_cards import load_replay_cards
lazy from footfall.daemon.gallery.review_collector import ReviewCollector

_MAX_WALK_RATE_HZ = 100
"""Upper bound on the walk rate. After a restart, numbering resumes beyond any number already used."""
_THREAD_SWITCH_INTERVAL_S = 0.0005
"""A short GIL switch interval, so that a background refit does not delay a decision."""


class RecogniserWorker(Worker):
    def __init__(self, launch: LaunchParameters, publisher: Publisher, subscriber: Subscriber) -> None:
        super().__init__(launch, publisher, subscriber)
        sys.setswitchinterval(_THREAD_SWITCH_INTERVAL_S)
        settings = launch.config.recognition
        self._executor = ThreadPoolExecutor(1)
        self._gallery = Gallery(
            launch.config.gallery, RecognitionModels(settings.models), actor=get_client_actor(launch.config)
        )
        self._watcher = create_gallery_watcher(
            self._gallery, launch.config, self._executor, live=not launch.replay
        )
        cards = load_replay_cards(launch.replay, launch.config) if launch.replay else []
        self._learner = None if launch.replay else BackgroundLearner(self._gallery, launch.config)
        self._review_collector = None
        if self._learner and launch.config.review.max_days:
            self._review_collector = ReviewCollector(launch.config, self._learner.submit_task)
        self._stage = WalkStage(
            self._watcher.cascade,
            walk_gap_s=settings.walk_gap_s,
            door=launch.config.resolve_door(has_cards=bool(cards)),
            find_rights=self._find_rights,
            check_step=self._check_step,
            cards=cards,
            paired=bool(launch.replay and launch.replay.paired),
            first_walk_number=1 + round(launch.started_s * _MAX_WALK_RATE_HZ),
            use_barriers=bool(launch.replay),
        )
        self._entry_ledger = EntryLedger(launch.config)
        self._event_builder = EventBuilder(launch.source)
        self._repeat_detector = RepeatDetector(launch.config, self.clock)
        if not launch.replay:
            self._repeat_detector.start()
        self._recent_admits = dict(self.previous_heartbeat.recent_admits)
        self._last_mat_message_s = -math.inf
        self._last_mat_watermark = Watermark(time_s=0.0)
        self._save_future: Future[list[EnrolmentReport]] | None = None
        self._reported_fields = self.get_heartbeat_fields()

    def run_once(self) -> None:
        """Drain the queue before checking timeouts, so that a backlog is not mistaken for a silent stream."""
        deadline_s = time.monotonic() + RECEIVE_TIMEOUT_S
        timeout_s = RECEIVE_TIMEOUT_S
        while message := self.subscriber.receive_message(timeout_s):
            self.handle_message(message)
            if time.monotonic() > deadline_s:
                return
            timeout_s = 0.0
        self.run_periodic_tasks()

    def handle_message(self, message: Message) -> None:
        now_s = time.monotonic()
        value = message.value
        if message.topic is topics.CARD:
            self._present_card(value)
        elif message.topic is not topics.COMMAND:
            stream: StreamName = "camera" if message.topic in (topics.GAIT, topics.WATCHED) else "mat"
            if stream == "mat" and not self.launch.replay:
                self._monitor_mat_stream(message, now_s)
            self._publish_results(self._stage.push(stream, value, now_s))
        elif isinstance(value, Enrol):
            self._gallery.actor = ", ".join(filter(None, [value.actor, get_client_actor(self.launch.config)]))
            has_mat = "mat" in self.launch.peer_names
            enrolment = LiveEnrolment(value.name, value.request_id, has_mat=has_mat, now_s=now_s)
            self._publish_results(self._stage.start_enrolment(enrolment))
        elif isinstance(value, CancelEnrolment) and self._stage.enrolment:
            self._stage.enrolment.cancel_collection()

    def run_periodic_tasks(self) -> None:
        self._watcher.poll_changes()
        self._stage.identifier.cascade = self._watcher.cascade
        self._publish_results(self._stage.check_timeouts(time.monotonic()))
        if self._review_collector:
            self._review_collector.submit_due_walks()
        if (enrolment := self._stage.enrolment) and enrolment.progress.state == EnrolmentState.SAVING:
            self._save_enrolment(enrolment)
        if (fields := self.get_heartbeat_fields()) != self._reported_fields:
            self._reported_fields = fields
            self.send_heartbeat()

    def close(self) -> None:
        if not self.launch.replay:
            self._publish_results(self._stage.flush())
        if self._learner:
            self._learner.close()

    def get_heartbeat_fields(self) -> dict[str, Any]:
        enrolment = self._stage.enrolment and self._stage.enrolment.progress
        return {
            "people": self._watcher.person_count,
            "problems": self._watcher.problems,
            "enrolment": enrolment,
            "recent_admits": self._recent_admits,
        }

    def _monitor_mat_stream(self, message: Message, now_s: float) -> None:
        if now_s - self._last_mat_message_s > MAX_FRAME_AGE_S:
            self._stage.access_controller.resume_admits(self._recent_admits)
        self._last_mat_message_s = now_s
        if message.topic is topics.LANDING:  # early enough for the result to precede the step's decision
            self._repeat_detector.request_synchronisation(write=False)
        elif isinstance(watermark := message.value, Watermark):
            if watermark.arrived_s is not None:
                self._last_mat_watermark = watermark
                self.check_frame_age(watermark.arrived_s)
            min_time_s = watermark.time_s - self.launch.config.door.open_s
            self._recent_admits = {
                name: time_s for name, time_s in self._recent_admits.items() if time_s > min_time_s
            }

    def _present_card(self, request: CardRequest) -> None:
        is_late = self.clock.get_time_s() > request.deadline_s  # so the supervisor decides it
        watermark = self._last_mat_watermark
        mat_clock_offset_s = watermark.time_s - (watermark.arrived_s or 0.0)
        card = CardPresentation(
            rights=request.rights,
            time_s=round(request.arrived_s + mat_clock_offset_s, 4),
            arrived_s=request.arrived_s,
            is_mat_available=not (is_late or self.clock.is_stale(watermark.arrived_s)),
            was_reported=is_late,
        )
        self._publish_results(self._stage.access_controller.present_card(card))

    def _find_rights(self, name: str) -> AccessRights:
        rights = self._watcher.find_person(name) or FORGOTTEN_PERSON
        if self.launch.config.cards.panel and not (rights.credential_id or rights.deny_reason):
            return replace(rights, deny_reason=DenyReason.NO_CARD)
        return rights

    def _check_step(self, encoded: EncodedStep) -> DenyReason | None:
        if self.launch.replay:
            return None
        if self._repeat_detector.register_step(encoded):
            return DenyReason.REPEATED
        return DenyReason.STALE if self.clock.is_stale(encoded.arrived_s) else None

    def _save_enrolment(self, enrolment: LiveEnrolment) -> None:
        self._save_future = self._save_future or self._executor.submit(
            self._gallery.enroll,
            {enrolment.progress.name: enrolment.walks},
            strict=False,
            require_sufficient=enrolment.requires_sufficient,
            origin=BatchOrigin.LIVE,
            station=self.launch.config.name,
        )
        if self._save_future.done():
            try:
                enrolment.apply_report(self._save_future.result()[0], time.monotonic())
            except (InputError, OSError) as error:
                enrolment.mark_failed(EnrolmentState.REFUSED, str(error))
            self._save_future = None

    def _publish_results(self, results: Iterable[WalkStageResult]) -> None:
        for result in results:
            if isinstance(result, Watermark):
                self.publisher.send_message(topics.DECIDED, result)
            elif isinstance(result, MatObject):
                self._send_events(result, result.end_s)
            elif isinstance(result, DoorAction):
                self._publish_action(result)
            elif isinstance(result, ConfirmedWalk):
                if self._learner:
                    self._learner.submit_walk(result.walk, result.rights, time.time(), self._watcher.cascade)
            else:
                self._publish_update(replace(result, decision=self._watcher.filter_decision(result.decision)))

    def _publish_action(self, action: DoorAction) -> None:
        is_live_admit = isinstance(action, Admit) and not self.launch.replay
        if is_live_admit and action.person:
            self._recent_admits = self._recent_admits | {action.person: action.time_s}
            self.send_heartbeat()  # before the event, so that no replacement process repeats it
        self._send_events(action, action.arrived_s or self.clock.get_time_s())
        if is_live_admit:  # when the event log writes to the gallery too
            self._repeat_detector.request_synchronisation(write=True)
        if self._review_collector:
            self._review_collector.handle_action(action)

    def _send_events(self, result: WalkUpdate | MatObject | DoorAction, time_s: float) -> None:
        for event in self._event_builder.build_events(result):
            if not self.launch.replay:
                event["time"] = self.clock.to_timestamp(time_s)
            self.publisher.send_message(topics.EVENT, event)
            if not self.launch.replay and is_logged_walk_event(event):
                self._entry_ledger.count_published_event()

    def _publish_update(self, update: WalkUpdate) -> None:
        final = update.decision.final
        step = update.footprint or max(
            update.walk.footprints, key=lambda encoded: encoded.step.end_s, default=None
        )
        self._send_events(update, (step and step.arrived_s) or update.decision.time_s)
        self.publisher.send_message(topics.DECISION, update.decision)
        if final and self.publisher.has_subscribers(topics.WALK):
            self.publisher.send_message(topics.WALK, update)
        if self.publisher.has_subscribers(topics.UPDATE):
            walk = Walk(update.walk.footprints if final else [])
            self.publisher.send_message(topics.UPDATE, replace(update, walk=walk))
        if self._review_collector:
            enrolment = self._stage.enrolment
            is_enrolling = enrolment is not None and not enrolment.progress.is_finished
            self._review_collector.handle_update(update, is_enrolling=is_enrolling)
        if final:
            self._repeat_detector.request_synchronisation(write=True)
