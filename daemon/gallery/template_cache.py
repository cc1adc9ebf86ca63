"""The table `templates`: a cache of each person's biometric template, keyed by the models' version."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec
import numpy as np

from footfall.daemon.definitions.gallery_location import GalleryLocation
from footfall.daemon.gallery.sample_serialization import decode_compressed, decode_walks, encode_compressed
from footfall.daemon.gallery.storage.connection import open_transaction
from footfall.daemon.gallery.storage.database import (
    Database,
    format_placeholders,
    make_corrupt_person_error,
    split_chunks,
)
from footfall.daemon.gallery.storage.schema import PersonRecord, TemplateRow
from footfall.drivers.common import codec
from footfall.drivers.errors import InputError
from footfall.drivers.frames import Array, Side
from footfall.processing.recognition.models import RecognitionModels
from footfall.processing.recognition.template import BiometricTemplate
from footfall.processing.recognition.types import Walk


def build_template_row(walks: Sequence[Walk], models: RecognitionModels) -> TemplateRow:
    """Compute and encode the template of `walks`, and the mean registered CFPI of each foot."""
    cfpis_by_side = defaultdict(list)
    for walk in walks:
        for footprint in walk.footprints:
            if footprint.cfpi_kpa_s is not None and footprint.step.complete:
                cfpis_by_side[footprint.step.side].append(footprint.cfpi_kpa_s)
    mean_cfpis = {side: np.mean(cfpis, 0) for side, cfpis in cfpis_by_side.items()}
    header, buffer = codec.encode_value(BiometricTemplate.from_walks(walks, models.scorer))
    return TemplateRow(models.version, header, buffer, *encode_compressed(mean_cfpis))


def decode_template(name: str, row: TemplateRow) -> BiometricTemplate:
    try:
        return codec.decode_value(row.header, row.buffer, BiometricTemplate)
    except msgspec.DecodeError as error:
        raise make_corrupt_person_error(name) from error


def decode_mean_cfpis(name: str, header: bytes, buffer: bytes) -> dict[Side, Array]:
    try:
        return decode_compressed(header, buffer, dict[Side, Array])
    except (zlib.error, msgspec.DecodeError) as error:
        raise make_corrupt_person_error(name) from error


def save_template(db: Database, person_id: int, row: TemplateRow) -> None:
    db.delete_person_rows("templates", person_id)
    db.append_person_rows("templates", person_id, [row])


def load_templates(
    db: Database, location: GalleryLocation, records: Sequence[PersonRecord], models: RecognitionModels
) -> Iterator[tuple[PersonRecord, TemplateRow]]:
    """Yield each person's template for `models`, omitting people who are forgotten concurrently.

    On a cache miss the template is rebuilt from the samples, and saved if `location` is writable.
    """
    for chunk in split_chunks(records):
        with db.open_transaction():
            rows_by_id = _fetch_cached_templates(db, chunk, models.version)
            uncached_records = [record for record in chunk if record.id not in rows_by_id]
            uncached_samples = {
                record: db.fetch_sample_rows(record.id)
                for record in _filter_people_with_samples(db, uncached_records)
            }
        rebuilt_rows = {
            record: build_template_row(decode_walks(record.name, sample_rows, models), models)
            for record, sample_rows in uncached_samples.items()
        }
        if rebuilt_rows:
            with suppress(InputError, OSError), open_transaction(location, write=True) as writer:
                for record, row in rebuilt_rows.items():
                    if writer.find_person_record(record.name) == record:
                        save_template(writer, record.id, row)
        rows_by_id |= {record.id: row for record, row in rebuilt_rows.items()}
        yield from ((record, rows_by_id[record.id]) for record in chunk if record.id in rows_by_id)


def _filter_people_with_samples(db: Database, records: Sequence[PersonRecord]) -> list[PersonRecord]:
    """Use one query, because a site may have thousands of people who have only a card."""
    if not records:
        return []
    query = f"SELECT DISTINCT person FROM measured WHERE person IN ({format_placeholders(len(records))})"
    person_ids = {
        person_id for (person_id,) in db.execute_statement(query, *(record.id for record in records))
    }
    return [record for record in records if record.id in person_ids]


def _fetch_cached_templates(
    db: Database, records: Sequence[PersonRecord], version: str
) -> dict[int, TemplateRow]:
    query = f"""SELECT person, {", ".join(TemplateRow._fields)} FROM templates
        WHERE version = ? AND person IN ({format_placeholders(len(records))})"""
    rows = db.execute_statement(query, version, *(record.id for record in records))
    return {person_id: TemplateRow(*columns) for person_id, *columns in rows}
