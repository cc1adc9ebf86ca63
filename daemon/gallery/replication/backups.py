"""Online backup and transfer of a gallery: stations may keep running."""

from contextlib import suppress
from pathlib import Path

from footfall.daemon.definitions.gallery_location import GalleryLocation
from footfall.daemon.gallery.accounts import copy_accounts
from footfall.daemon.gallery.names import format_names
from footfall.daemon.gallery.replication import replicator
from footfall.daemon.gallery.storage.connection import open_database, open_transaction
from footfall.daemon.gallery.storage.database import Database
from footfall.daemon.gallery.storage.schema import PERSON_TOMBSTONE_KINDS, PersonRecord
from footfall.drivers.common.atomic import write_file_atomically
from footfall.drivers.errors import InputError


def create_backup(gallery: GalleryLocation, backup_path: Path) -> int:
    """Write the people and the event log to `backup_path`, and return the number of people.

    An earlier backup is replaced only if each of its people is in the gallery or was deleted from it.
    """
    earlier_records = _read_earlier_backup(backup_path, gallery) if backup_path.exists() else []
    with (
        open_database(gallery, include_legacy_log=True) as source,
        write_file_atomically(backup_path.resolve()) as temporary_path,
    ):
        with source.open_transaction():
            if not source.get_revision():  # a station recreates a deleted gallery for its log
                raise InputError(
                    f"there is no gallery at {gallery}, or it is empty. Check the path, or restore a backup."
                )
            if missing_names := _find_missing_names(source, earlier_records):
                raise InputError(
                    f"{backup_path} holds {format_names(missing_names)}, unknown to {gallery}. "
                    "Restore that backup if the gallery was lost, or choose another name."
                )
        with open_transaction(temporary_path, write=True) as target:
            replicator.copy_gallery(source, target)
            target.execute_statement("CREATE TABLE backup AS SELECT datetime('now') AS made")
            return len(target.list_person_records())


def transfer_gallery(gallery: GalleryLocation, destination: GalleryLocation) -> int:
    """Copy `gallery` atomically to `destination`, which never had people. Return the number of people."""
    with open_database(gallery, include_legacy_log=True) as source:
        check_not_empty(source, gallery)
        with open_transaction(destination, write=True) as target:
            has_people = target.list_person_records(include_log_only=True) or target.fetch_tombstones()
            if has_people or destination.resolve() == gallery.resolve():
                raise InputError(f"{destination} has or had people. Give a new file or an empty database.")
            replicator.copy_gallery(source, target)
            copy_accounts(source, target)
            return len(target.list_person_records())


def check_not_empty(db: Database, location: GalleryLocation) -> None:
    with db.open_transaction():
        if not (db.get_revision() or db.execute_statement("SELECT 1 FROM log LIMIT 1")):
            raise InputError(f"there is no gallery at {location}. Check the path.")


def _read_earlier_backup(path: Path, gallery: GalleryLocation) -> list[PersonRecord]:
    """Return the people of the backup at `path`. Raise `InputError` if it is any other file."""
    with suppress(InputError), open_transaction(path) as db:
        if db.execute_statement("SELECT * FROM backup") and path.resolve() != gallery.resolve():
            return db.list_person_records()
    raise InputError(f"{path} exists and is not an earlier backup. Choose another name.")


def _find_missing_names(db: Database, records: list[PersonRecord]) -> list[str]:
    """Return the names of the `records` that are neither in `db` nor recorded there as deleted."""
    uids = {record.uid for record in db.list_person_records()}
    uids |= {tombstone.uid for tombstone in db.fetch_tombstones() if tombstone.kind in PERSON_TOMBSTONE_KINDS}
    return [record.name for record in records if uids.isdisjoint(record.known_uids)]
