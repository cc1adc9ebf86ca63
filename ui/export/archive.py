"""Writes the archive: a page to read, the same facts as JSON and CSV, and each sample as it was measured."""

import io
import json
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from footfall.daemon.definitions.gallery_location import GalleryLocation
from footfall.daemon.gallery import descriptions
from footfall.daemon.gallery.personal_data import PersonalData, PersonalDataReader
from footfall.daemon.gallery.sample_serialization import StoredStep, decode_sample
from footfall.daemon.gallery.storage.schema import SampleRow
from footfall.drivers.common.atomic import write_file_atomically
from footfall.drivers.errors import InputError
from footfall.drivers.frames import Array
from footfall.ui.csv_writer import write_csv
from footfall.ui.report.rendering import render_template

_TEMPLATE_PATH = Path(__file__).with_name("index.html")
_MAX_PAGE_ENTRY_COUNT = 200
"""The page shows this many of the newest log entries. `log.csv` has all."""
_CYCLE_IMAGE_COUNT = 8


def export_person(
    gallery: GalleryLocation, name: str, output_path: Path, *, actor: str | None = None
) -> None:
    """Write all that `gallery` stores about `name` to a new, private zip file, and log that `actor` did."""
    reader = PersonalDataReader(gallery, actor=actor)
    data = reader.read_personal_data(name)
    if output_path.exists():
        raise InputError(f"{output_path} exists. Delete it, or choose another file with --output.")
    with write_file_atomically(output_path) as temporary_path:
        temporary_path.write_bytes(build_archive(data))
        reader.log_export(name)


def build_archive(data: PersonalData) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for member_name, content in _iter_members(data):
            archive.writestr(member_name, content)
    return buffer.getvalue()


def _iter_members(data: PersonalData) -> Iterator[tuple[str, str | bytes]]:
    name = data.record.name
    batches = [descriptions.describe_batch(batch) for batch in data.batches]
    rows_by_directory = {
        f"batches/{batch.id}": [row for row in data.sample_rows if row.batch == batch.id]
        for batch in data.batches
    }
    pending_walks: list[dict[str, Any]] = []
    for number, walk in enumerate(data.pending_walks, 1):
        rows_by_directory[f"pending/{number}"] = list(walk.sample_rows)
        pending_walks.append(
            {
                "walk": number,
                "time": descriptions.format_time(walk.unix_s),
                "station": walk.station,
                "credential_id": walk.credential_id,
                "steps": len(walk.sample_rows),
                "mismatch": not walk.sample_rows,
            }
        )
    samples_by_directory: dict[str, list[str]] = {}
    for directory, rows in rows_by_directory.items():
        for number, row in enumerate(rows, 1):
            stem = f"{directory}/{number}-{row.kind}"
            samples_by_directory.setdefault(directory, []).append(stem)
            yield from _encode_sample(name, stem, row)
    for row_number, template_row in enumerate(data.template_rows, 1):
        yield f"template-{row_number}.msgpack", template_row.header
        yield f"template-{row_number}.bin", template_row.buffer

    entries = list(map(descriptions.describe_log_entry, data.log_entries))
    log_file = io.StringIO()
    write_csv(log_file, list(entries[0]) if entries else [], (entry.values() for entry in entries))
    yield "log.csv", log_file.getvalue()
    person = descriptions.describe_access(data.record) | {
        "uid": data.record.uid,
        "state": data.record.state,
        "consent_time": descriptions.format_time(data.record.consent_s),
        "exported": descriptions.format_time(time.time()),
        # A revoked number stays masked, because it may since have been issued to someone else.
        "cards": [
            descriptions.describe_card(card, show_number=card.row.revoked_s is None) for card in data.cards
        ],
        "batches": batches,
        "pending_walks": pending_walks,
    }
    yield "person.json", json.dumps(person, ensure_ascii=False, indent=2)
    page = render_template(
        _TEMPLATE_PATH,
        person=person,
        samples_by_directory=samples_by_directory,
        entries=entries[-_MAX_PAGE_ENTRY_COUNT:],
        entry_count=len(entries),
    )
    yield "index.html", page


def _encode_sample(name: str, stem: str, row: SampleRow) -> Iterator[tuple[str, bytes]]:
    """Yield an image of the sample, and its arrays. Those of a step are a walk file."""
    sample = decode_sample(name, row)
    arrays: dict[str, Any] = {"time_s": sample.time_s}
    if isinstance(sample, StoredStep):
        arrays["pressure_kpa" if sample.calibrated else "pressure_raw"] = sample.pressure_kpa
        arrays |= {"pitch_mm": sample.pitch_mm, "origin_mm": sample.origin_mm, "left": row.kind == "left"}
        arrays |= {"cropped": True, "trimmed": True}
        image = _render_peak_image(sample.pressure_kpa)
    else:
        arrays |= {"crops": sample.crops, "masks": sample.masks, "period_s": sample.period_s}
        image = np.hstack(list(sample.crops[:: max(len(sample.crops) // _CYCLE_IMAGE_COUNT, 1)]))
    array_file = io.BytesIO()
    np.savez(array_file, **arrays)
    yield f"{stem}.npz", array_file.getvalue()
    yield f"{stem}.png", cv2.imencode(".png", image)[1].tobytes()


def _render_peak_image(pressure: Array) -> Array:
    """Return each sensor's peak as a grey level, from white for none to black for the step's highest."""
    peaks = pressure.max(0)
    image: Array = (255 * (1 - np.sqrt(peaks / (peaks.max() or 1)))).astype(np.uint8)
    return image
