"""Card look-ups for the processes that must keep working while the recogniser is down."""

import math
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from footfall.daemon.definitions.gallery_location import DatabaseUrl, GalleryLocation
from footfall.daemon.definitions.settings import Config
from footfall.daemon.gallery.access_list import AccessList
from footfall.daemon.gallery.replication.local_replica import LocalReplica
from footfall.daemon.gallery.storage.connection import open_transaction
from footfall.drivers.errors import InputError
from footfall.processing.access_control.access_rights import UNKNOWN_CARD, AccessRights
from footfall.processing.recognition.types import DenyReason

_LOCK_TIMEOUT_S = 0.8
_MAX_CURRENT_REPLICA_AGE_S = 2.0
"""The recogniser updates the replica. If it is older than this, the site's server is asked directly."""
_SERVER_TIMEOUT_S = 0.5


class DoorAccessList:
    """Rereads the gallery at a look-up if its revision has changed. Use it from one thread."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._replica = LocalReplica(config) if isinstance(config.gallery, DatabaseUrl) else None
        self._cache: dict[GalleryLocation, AccessList] = {}
        self._server_read_s = -math.inf
        self._server_executor = ThreadPoolExecutor(1)
        self._server_future: Future[AccessList] | None = None

    def find_card(self, card_number: str) -> AccessRights:
        """Return the rights of a normalised number. Raise InputError if the gallery is unreadable."""
        facility_code = self._config.cards.facility_code
        rights, *replica_rights = (
            access_list.find_card(card_number, time.time(), facility_code) or UNKNOWN_CARD
            for access_list in self.load_access_lists()
        )
        # A suspension that was made while the server was unreachable is in the replica only.
        if not rights.deny_reason and any(r.deny_reason is DenyReason.SUSPENDED for r in replica_rights):
            return replace(rights, deny_reason=DenyReason.SUSPENDED)
        return rights

    def find_card_number(self, credential_id: str) -> str | None:
        """Return the number of a card that was just admitted, or None if it has been revoked or erased."""
        try:
            access_list = self.load_access_lists()[0]
        except InputError:
            if not self._cache:
                raise
            access_list = max(self._cache.values(), key=lambda cached: cached.revision)
        return access_list.find_card_number(credential_id)

    def load_access_lists(self) -> list[AccessList]:
        """Return the current list first and, if that came from a site's server, then the replica's."""
        if not self._replica:
            return [self._read_list(self._config.gallery)]
        age_s = self._replica.get_age_s()
        if age_s <= _MAX_CURRENT_REPLICA_AGE_S:
            return [self._read_list(self._replica.path)]
        server_list = self._fetch_from_server()
        if not server_list and age_s > self._config.site.offline_s:
            raise InputError(f"the gallery {self._config.gallery} has been out of reach for too long.")
        if server_list:
            self._server_read_s = time.monotonic()
        elif time.monotonic() - self._server_read_s < age_s:  # newer than the replica, so it is not undone
            server_list = self._cache.get(self._config.gallery)
        if not server_list:
            return [self._read_list(self._replica.path)]
        with suppress(InputError):
            return [server_list, self._read_list(self._replica.path)]
        return [server_list]

    def _fetch_from_server(self) -> AccessList | None:
        """Return None if the server fails or is slow. A hung request blocks further ones until it ends."""
        if self._server_future is None or self._server_future.done():
            self._server_future = self._server_executor.submit(self._read_list, self._config.gallery)
            with suppress(InputError, TimeoutError):
                return self._server_future.result(_SERVER_TIMEOUT_S)
        return None

    def _read_list(self, location: GalleryLocation) -> AccessList:
        with open_transaction(location, lock_timeout_s=_LOCK_TIMEOUT_S) as db:
            cached = self._cache.get(location)
            if cached is None or cached.revision != db.get_revision():
                self._cache[location] = AccessList.from_database(db, self._config.name, cached)
        return self._cache[location]
