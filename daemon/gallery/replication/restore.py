"""Online restore of a backup. People are matched by UID, and no erasure or restriction is undone."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from footfall.daemon.definitions.gallery_location import GalleryLocation
from footfall.daemon.gallery.event_log import get_default_actor
from footfall.daemon.gallery.replication.backups import check_not_empty
from footfall.daemon.gallery.replication.restore_plan import RestorePlan, RestoreReport
from footfall.daemon.gallery.storage.connection import open_database, open_transaction
from footfall.daemon.gallery.storage.database import Database
from footfall.daemon.gallery.storage.schema import (
    Tombstone,
    TombstoneKind,
    derive_legacy_uid,
)
from footfall.daemon.gallery.storage.secure_delete import erase_file
from footfall.daemon.gallery.storage.sqlite_backend import (
    CorruptDatabaseError,
    get_journal_path,
    query_corrupt_file,
)
from footfall.daemon.gallery.storage.upgrade import LEGACY_TOMBSTONE_QUERY
from footfall.drivers.common.atomic import write_file_atomically
from footfall.drivers.errors import InputError


def refuse_loss(description: str) -> None:
    raise InputError(f"{description} Nothing was changed. Back up the gallery first, and then give --yes.")


def restore_backup(
    backup_path: Path,
    gallery: GalleryLocation,
    confirm_loss: Callable[[str], object] = refuse_loss,
    *,
    actor: str | None = None,
) -> RestoreReport:
    """Replace the gallery's people with those of the backup, and merge the backup's log into the gallery's.

    Before anything that the backup lacks is erased, `confirm_loss` is called with a sentence that describes
    it, and may raise to abort. The changes are logged with `actor`, by default the operating system's user.
    """
    actor = actor or get_default_actor()
    if backup_path.resolve() == gallery.resolve():
        raise InputError(
            f"{backup_path} is the gallery itself. Name the backup, and the gallery with --gallery."
        )
    with open_database(backup_path, include_legacy_log=True) as source:
        check_not_empty(source, backup_path)
        with source.open_transaction():
            if source.is_corrupt():
                raise InputError(f"the backup {backup_path} is corrupt. Restore another.")
        confirmed_plan = _read_plan(source, gallery, actor)
        if confirmed_plan is None:
            assert isinstance(gallery, Path)
            confirm_loss(f"{gallery} is corrupt, and the restore erases it with any later enrolments.")
            return _replace_corrupt_gallery(source, gallery.resolve(), actor)
        if description := confirmed_plan.describe_loss():
            confirm_loss(description)
        with open_transaction(gallery, write=True) as target:
            plan = RestorePlan(source, target, actor)
            if not plan.lost_items <= confirmed_plan.lost_items:
                raise InputError(
                    "someone was enrolled during the restore. Nothing was changed. Run it again."
                )
            return plan.apply_changes(source, target)


def _read_plan(source: Database, gallery: GalleryLocation, actor: str) -> RestorePlan | None:
    """Return the plan for the gallery's current state, or None if the gallery is corrupt."""
    with suppress(CorruptDatabaseError), open_transaction(gallery) as target:
        if not target.is_corrupt():
            return RestorePlan(source, target, actor)
    return None


def _replace_corrupt_gallery(source: Database, gallery_path: Path, actor: str) -> RestoreReport:
    """Restore into a new file, with the tombstones and suspensions that the corrupt file still yields."""
    tombstones, is_complete = _salvage_tombstones(gallery_path)
    with write_file_atomically(gallery_path) as temporary_path:
        with open_transaction(temporary_path, write=True) as target:
            target.add_tombstones(tombstones)
            report = RestorePlan(source, target, actor).apply_changes(source, target)
            report.unchecked = not is_complete
        erase_file(get_journal_path(gallery_path))
        erase_file(gallery_path)
    return report


def _salvage_tombstones(path: Path) -> tuple[list[Tombstone], bool]:
    """Return a corrupt file's tombstones, one more for each suspension, and whether all were readable."""
    suspended_query = "SELECT {} FROM people WHERE state = 'suspended'"
    if query_corrupt_file(path, "PRAGMA user_version") == [(2,)]:
        queries = {
            TombstoneKind.FORGOTTEN: LEGACY_TOMBSTONE_QUERY,
            TombstoneKind.SUSPENDED: suspended_query.format("id"),
        }
        results = {kind: query_corrupt_file(path, query) for kind, query in queries.items()}
        tombstones = [
            Tombstone(derive_legacy_uid(person_id), kind)
            for kind, rows in results.items()
            for (person_id,) in rows or []
        ]
        return tombstones, None not in results.values()
    tables = [
        query_corrupt_file(path, query)
        for query in ("SELECT * FROM tombstones", suspended_query.format("uid, 'suspended'"))
    ]
    return [Tombstone(*row) for rows in tables for row in rows or []], None not in tables
