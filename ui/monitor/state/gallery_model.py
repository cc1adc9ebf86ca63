"""The window's cached view of the gallery. All gallery reads and writes run outside the GUI thread."""

from collections.abc import Callable, Mapping
from pathlib import Path

from footfall.daemon.definitions.gallery_location import DatabaseUrl, parse_gallery_location
from footfall.daemon.gallery import Gallery
from footfall.daemon.gallery.names import normalise_name
from footfall.daemon.gallery.remote import RemoteGallery
from footfall.daemon.gallery.review import assign_steps
from footfall.drivers.frames import Array, Side
from footfall.processing.recognition.enrolment import EnrolmentReport, EnrolmentSummary
from footfall.processing.recognition.models import RecognitionModels
from footfall.ui.monitor.state.background_jobs import BackgroundJobs, ErrorHandler
from footfall.ui.monitor.state.connection import StationConnection
from footfall.ui.monitor.state.history import HistoryEntry, WalkHistory
from footfall.ui.monitor.state.stored_walks import StoredWalkLoader

_MAX_CACHED_PERSON_COUNT = 500
_REMOTE_GALLERY_ERROR = (
    "Nothing was changed, since this window can't open the gallery itself. Use a monitor on the station's "
    "machine, or give this one a site's PostgreSQL URL as its gallery."
)

CfpiBySide = Mapping[Side, Array]
_Listing = tuple[list[EnrolmentSummary], set[str]]
"""The enrolled people, and the names of the suspended ones."""


class GalleryModel:
    """A person who is deleted from the gallery, by any client, is also removed from `history`."""

    def __init__(self, connection: StationConnection, history: WalkHistory, on_error: ErrorHandler) -> None:
        self.people: dict[str, EnrolmentSummary] = {}
        self.suspended_names: set[str] = set()
        self.error_message: str | None = None
        """The error from the last failed read, or None."""
        self.change_count = 0
        self._history = history
        self._on_error = on_error
        self._jobs = BackgroundJobs()
        self._connection = connection
        self._models = RecognitionModels(connection.config.recognition.models)
        self._gallery: Gallery | RemoteGallery = Gallery(connection.config.gallery, self._models)
        self._stored_walks = StoredWalkLoader(history)
        self._version: object = None
        self._cfpi_cache: dict[str, CfpiBySide] = {}

    def poll_gallery(self) -> None:
        """Reload the station's gallery if its revision has changed. Cheap enough to call twice a second."""
        if (status := self._connection.status) and status.ready:
            location = parse_gallery_location(status.gallery)
            is_local = isinstance(location, Path) and (location.exists() or not status.people)
            if is_local and (status.replay or not self._connection.config.bus.host):
                self._gallery = Gallery(location, self._models)
            elif not isinstance(self._gallery, RemoteGallery) or self._gallery.path != status.gallery:
                self._gallery = RemoteGallery(status.gallery, self._connection.execute_command)
        if not self._jobs and (status or isinstance(self._gallery, Gallery)):
            self._submit_refresh()
        if gallery := self._find_direct_gallery():
            self._stored_walks.poll_store(gallery)

    def dispatch_results(self) -> None:
        self._jobs.dispatch_results()
        self._stored_walks.jobs.dispatch_results()

    def get_mean_cfpis(self, name: str) -> CfpiBySide:
        """Return the mean CFPIs of `name`.

        The result is empty until a background job has loaded them and incremented `change_count`.
        """
        if name not in self._cfpi_cache and name in self.people:
            if len(self._cfpi_cache) >= _MAX_CACHED_PERSON_COUNT:
                self._cfpi_cache.clear()
            cache = self._cfpi_cache
            gallery = self._gallery
            cache[name] = {}

            def store_cfpis(cfpis: CfpiBySide) -> None:
                cache[name] = cfpis
                self.change_count += 1

            def on_error(error_message: str) -> None:
                # Otherwise the person was deleted, or the health bar shows an outage for as long as it lasts.
                if name in self.people and not self.error_message:
                    self._on_error(f"The enrolled footprints can't be shown: {error_message}")

            self._submit_refresh()
            self._jobs.submit_job(
                lambda: gallery.load_mean_cfpis(name), on_success=store_cfpis, on_error=on_error
            )
        return self._cfpi_cache.get(name, {})

    def rename_person(self, old_name: str, new_name: str, on_success: Callable[[], object]) -> None:
        def on_renamed(_: object) -> None:
            self._history.rename_person(old_name, normalise_name(new_name))
            on_success()

        gallery = self._gallery
        self._jobs.submit_job(
            lambda: gallery.rename(old_name, new_name), on_success=on_renamed, on_error=self._on_error
        )
        self._submit_refresh()

    def delete_person(self, name: str, on_success: Callable[[], object]) -> None:
        gallery = self._gallery
        self._jobs.submit_job(
            lambda: gallery.forget(name), on_success=lambda _: on_success(), on_error=self._on_error
        )
        self._submit_refresh()

    def set_suspended(self, name: str, suspended: bool, on_success: Callable[[], object]) -> None:
        set_suspension = self._gallery.suspend if suspended else self._gallery.resume
        self._jobs.submit_job(
            lambda: set_suspension(name), on_success=lambda _: on_success(), on_error=self._on_error
        )
        self._submit_refresh()

    def add_walk(
        self, name: str, walk: HistoryEntry, on_success: Callable[[EnrolmentReport], object]
    ) -> None:
        """Enrol the steps of `walk` under `name`. The gallery rejects steps that are clearly non-mated."""
        steps = walk.steps
        status = self._connection.status
        station_name = status.source if status and not walk.file_name else None
        station_name = walk.stored_walk.station if walk.stored_walk else station_name
        if not (gallery := self._open_direct_gallery()):
            return

        def on_added(report: EnrolmentReport) -> None:
            self._history.assign_walk(walk, name, report.batch_id)
            on_success(report)

        self._jobs.submit_job(
            lambda: assign_steps(gallery, name, steps, station_name),
            on_success=on_added,
            on_error=self._on_error,
        )
        self._submit_refresh()

    def remove_walk(self, walk: HistoryEntry, on_success: Callable[[], object]) -> None:
        """Remove the batch that `add_walk` stored for `walk`."""

        def on_removed(_: object) -> None:
            self._history.assign_walk(walk, None, None)
            on_success()

        name, batch_id = walk.assigned_name, walk.assigned_batch_id
        if name and batch_id and (gallery := self._open_direct_gallery()):
            self._jobs.submit_job(
                lambda: gallery.remove_batch(name, batch_id), on_success=on_removed, on_error=self._on_error
            )
            self._submit_refresh()

    def close(self) -> None:
        self._jobs.close()
        self._stored_walks.jobs.close(cancel_pending=True)

    def _open_direct_gallery(self) -> Gallery | None:
        """Return the station's gallery if this process can open it. Otherwise report an error."""
        if not (gallery := self._find_direct_gallery()):
            self._on_error(_REMOTE_GALLERY_ERROR)
        return gallery

    def _find_direct_gallery(self) -> Gallery | None:
        if isinstance(self._gallery, Gallery):
            return self._gallery
        location = self._connection.config.gallery
        if isinstance(location, DatabaseUrl) and str(location) == self._gallery.path:
            return Gallery(location, self._models)
        return None

    def _submit_refresh(self) -> None:
        gallery = self._gallery
        known_version = self._version

        def read_listing() -> tuple[object, _Listing | None]:
            version = gallery.path, gallery.get_revision()
            if version == known_version:
                return version, None
            return version, (gallery.people(), gallery.suspended())

        self._jobs.submit_job(
            read_listing, on_success=lambda result: self._apply_listing(*result), on_error=self._set_error
        )

    def _apply_listing(self, version: object, listing: _Listing | None) -> None:
        if listing is None:
            return
        people, self.suspended_names = listing
        previous_people = self.people
        self.people = {person.name: person for person in people}
        self._history.remove_people(previous_people.keys() - self.people.keys())
        self._version = version
        self.error_message = None
        self._cfpi_cache = {}
        self.change_count += 1

    def _set_error(self, error_message: str) -> None:
        if error_message != self.error_message:
            self.change_count += 1
        self._version = None
        self.error_message = error_message
