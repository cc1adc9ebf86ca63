"""Stores and expires a live station's walks in a thread, so that no decision waits for the gallery."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery.learning.pending_walks import expire_pending_walks
from footfall.daemon.gallery.people import Gallery
from footfall.daemon.gallery.review import expire_walks
from footfall.daemon.gallery.storage.connection import open_database
from footfall.drivers.errors import InputError
from footfall.processing.access_control.access_rights import AccessRights
from footfall.processing.learning import DEFAULT_LEARNING_RULES
from footfall.processing.recognition.cascade import Cascade
from footfall.processing.recognition.types import Walk
lazy from footfall.daemon.gallery.learning.learner import Learner

log = logging.getLogger(__name__)

_MAX_QUEUED_WALK_COUNT = 32
_EXPIRY_INTERVAL_S = 3600.0
_SHUTDOWN_TIMEOUT_S = 2.0


class BackgroundLearner:
    """Learns only if `learning.enabled` is set. Pending and unmatched walks expire in either case."""

    def __init__(self, gallery: Gallery, config: Config) -> None:
        self._gallery = gallery
        self._config = config
        self._learner = Learner(gallery, config.name) if config.learning.enabled else None
        self._tasks: queue.Queue[Callable[[], object]] = queue.Queue(_MAX_QUEUED_WALK_COUNT)
        self._thread = threading.Thread(target=self._run_tasks, name="learner", daemon=True)
        self._thread.start()

    def submit_walk(self, walk: Walk, rights: AccessRights, unix_s: float, cascade: Cascade) -> None:
        if self._learner:
            self.submit_task(partial(self._learner.learn_walk, walk, rights, unix_s, cascade))

    def submit_task(self, store_walk: Callable[[], object]) -> None:
        """Queue `store_walk`. It is dropped if the queue is full: there will be other walks."""
        with suppress(queue.Full):
            self._tasks.put_nowait(store_walk)

    def close(self) -> None:
        """Finish the queued walks, unless the gallery does not respond."""
        self._tasks.shutdown()
        self._thread.join(_SHUTDOWN_TIMEOUT_S)

    def _run_tasks(self) -> None:
        next_expiry_s = 0.0
        last_error_message = ""
        while True:
            try:
                if time.monotonic() >= next_expiry_s:
                    next_expiry_s = time.monotonic() + _EXPIRY_INTERVAL_S
                    self._expire_pending_walks()
                self._tasks.get(timeout=max(next_expiry_s - time.monotonic(), 0))()
                last_error_message = ""
            except queue.Empty:
                pass
            except queue.ShutDown:
                return
            except (InputError, OSError) as error:
                if str(error) != last_error_message:
                    last_error_message = str(error)
                    log.warning("a walk was not stored: %s", error)
            except Exception:  # the door works without learning, so one walk must not end the thread
                log.exception("a walk was not stored.")

    def _expire_pending_walks(self) -> None:
        # The watcher reports an unusable gallery. This connection neither creates nor migrates a file.
        with suppress(InputError, OSError), open_database(self._gallery.path) as db:
            expire_pending_walks(db, time.time() - DEFAULT_LEARNING_RULES.pending_retention_s)
            expire_walks(db, self._config.name, self._config.review.max_days)
