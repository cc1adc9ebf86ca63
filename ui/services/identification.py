"""`footfall identify`: runs the station's pipeline on files, and optionally learns from their cards."""

import functools
import time
from collections.abc import Callable, Iterable, Iterator

from click import format_filename

from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery import Gallery
from footfall.daemon.gallery.access_list import AccessList
from footfall.daemon.gallery.file_cards import look_up_stored_cards
from footfall.drivers.errors import InputError
from footfall.drivers.readers import Hints
from footfall.drivers.readers.stored_cards import StoredCards, read_stored_cards
from footfall.drivers.readers.walk_discovery import WalkFiles, find_walks
from footfall.processing import pipeline
from footfall.processing.access_control.access_rights import FORGOTTEN_PERSON
from footfall.processing.access_control.actions import ConfirmedWalk
from footfall.processing.events import Event, EventBuilder
from footfall.processing.recognition.cascade import Cascade
from footfall.processing.recognition.models import RecognitionModels
from footfall.processing.tracking.walk_stage import WalkStage
from footfall.ui.corrections import read_corrections
from footfall.ui.services.batch import BatchRunner
lazy from footfall.daemon.gallery.learning.learner import Learner, LearningOutcome


def identify_files(
    paths: Iterable[str], config: Config, hints: Hints, batch: BatchRunner, *, learn: bool = False
) -> Iterator[Event]:
    """Yield the events that a station would emit for each file under `paths`.

    With `learn` the files are processed one at a time, each with what the earlier ones taught the gallery.
    """
    gallery = Gallery(config.gallery)
    if not gallery.list_names():
        raise InputError(f"nobody is enrolled in {gallery.path}. Run `footfall enroll`, or check --gallery.")
    task: Callable[[WalkFiles], list[Event]]
    if learn:
        batch.jobs, batch.scheduler = 1, None
        task = _LearningDoor(config, hints).process_file
    else:
        revision = gallery.get_revision()
        _load_gallery(config, revision)  # reports a gallery error once, instead of once per file
        task = functools.partial(_identify_file, config=config, revision=revision, hints=hints)
    for _, events in batch.map_walks(task, find_walks(paths), "Identifying"):
        yield from events


class _LearningDoor:
    def __init__(self, config: Config, hints: Hints) -> None:
        self._config = config
        self._hints = hints
        self._gallery = Gallery(config.gallery, RecognitionModels(config.recognition.models))
        self._learner = Learner(self._gallery, config.name)
        self._fitted = self._gallery.fit_cascade(config.recognition, None)
        self._access_list = AccessList.from_location(config.gallery, config.name)

    def process_file(self, walk: WalkFiles) -> list[Event]:
        return _run_door(
            walk, self._config, self._hints, self._fitted.cascade, self._access_list, self._learn_walk
        )

    def _learn_walk(self, confirmed: ConfirmedWalk, start_unix_s: float) -> Cascade:
        unix_s = start_unix_s + confirmed.time_s
        outcome = self._learner.learn_walk(confirmed.walk, confirmed.rights, unix_s, self._fitted.cascade)
        if outcome == LearningOutcome.LEARNT:
            self._fitted = self._gallery.fit_cascade(self._config.recognition, self._fitted)
        elif outcome == LearningOutcome.DISPUTED:
            self._access_list = AccessList.from_location(self._config.gallery, self._config.name)
        return self._fitted.cascade


@functools.lru_cache(1)
def _load_gallery(config: Config, _revision: int | None) -> tuple[Cascade, AccessList]:
    """Return the cascade and the access list, cached per process. `_revision` is only a cache key."""
    gallery = Gallery(config.gallery, RecognitionModels(config.recognition.models))
    return gallery.cascade(config.recognition), AccessList.from_location(config.gallery, config.name)


def _identify_file(walk: WalkFiles, *, config: Config, revision: int | None, hints: Hints) -> list[Event]:
    return _run_door(walk, config, hints, *_load_gallery(config, revision))


def _run_door(
    walk: WalkFiles,
    config: Config,
    hints: Hints,
    cascade: Cascade,
    access_list: AccessList,
    learn_walk: Callable[[ConfirmedWalk, float], Cascade] | None = None,
) -> list[Event]:
    """Return the events of one file. `learn_walk` takes the file's Unix time, and returns the new cascade."""
    stored, cards = StoredCards(), []
    if walk.pressure:
        stored = read_stored_cards([walk.pressure, *walk.later_segments])
        cards = look_up_stored_cards(stored, walk.read_frames(hints, video=False), access_list, config)
    start_unix_s = stored.start_unix_s or time.time()
    stage = WalkStage(
        cascade,
        walk_gap_s=config.recognition.walk_gap_s,
        door=config.resolve_door(has_cards=bool(cards)),
        find_rights=lambda name: access_list.find_person(name, start_unix_s) or FORGOTTEN_PERSON,
        cards=cards,
        paired=walk.paired,
    )
    event_builder = EventBuilder(format_filename(walk.source))
    events = []
    for result in pipeline.run_pipeline(walk.read_frames(hints), stage, read_corrections(walk.pressure)):
        if not isinstance(result, ConfirmedWalk):
            events += event_builder.build_events(result)
        elif learn_walk:
            stage.identifier.cascade = learn_walk(result, start_unix_s)
    return events
