"""Keeps the history in step with the review store."""

import time
from datetime import datetime

from footfall.daemon.gallery import Gallery
from footfall.daemon.gallery.review import ReviewStore
from footfall.ui.monitor.state.background_jobs import BackgroundJobs
from footfall.ui.monitor.state.history import HistoryEntry, WalkHistory

POLL_INTERVAL_S = 3.0
MAX_WALK_COUNT = 100
"""Only the newest walks are loaded, because each step must be encoded again."""


class StoredWalkLoader:
    """Loads the walks from before the window opened, since the later ones arrive on the bus."""

    def __init__(self, history: WalkHistory) -> None:
        self.jobs = BackgroundJobs()
        self._history = history
        self._opened_unix_s = time.time()
        self._loaded_ids: set[int] = set()
        self._due_s = 0.0

    def poll_store(self, gallery: Gallery) -> None:
        if not self.jobs and time.monotonic() >= self._due_s:
            self._due_s = time.monotonic() + POLL_INTERVAL_S
            # The gallery model reports an unreadable gallery, and the next poll tries again.
            self.jobs.submit_job(
                lambda: self._read_store(gallery), on_success=self._apply_result, on_error=lambda _: None
            )

    def _read_store(self, gallery: Gallery) -> tuple[set[int], list[HistoryEntry]]:
        """Return the IDs of the walks to list, and an entry for each that is not loaded yet."""
        store = ReviewStore(gallery.path)
        walks = [walk for walk in store.list_walks() if walk.unix_s < self._opened_unix_s]
        walks = walks[:MAX_WALK_COUNT]
        new_entries = [
            HistoryEntry(
                footprints=[gallery.models.encoder.encode_step(step) for step in store.load_walk(walk.id)[1]],
                stored_walk=walk,
                date=datetime.fromtimestamp(walk.unix_s),
            )
            for walk in walks
            if walk.id not in self._loaded_ids
        ]
        return {walk.id for walk in walks}, new_entries

    def _apply_result(self, result: tuple[set[int], list[HistoryEntry]]) -> None:
        if result[0] != self._loaded_ids:
            self._loaded_ids = result[0]
            self._history.update_stored_walks(*result)
