"""Serialisation of steps and gait cycles to and from rows of the table `measured`."""

import zlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import msgspec

from footfall.daemon.gallery.storage.database import compute_digest, make_corrupt_person_error
from footfall.daemon.gallery.storage.schema import SampleKind, SampleRow
from footfall.drivers.common import codec
from footfall.drivers.frames import Array, Pitch, Side
from footfall.processing.gait.clip import GaitClip
from footfall.processing.gait.features import descriptor as gait_features
from footfall.processing.recognition.models import RecognitionModels
from footfall.processing.recognition.types import Walk
from footfall.processing.steps.step import Step, TruncationReason
from footfall.processing.steps.step_builder import build_step

_ZLIB_LEVEL = 3
"""Higher compression levels are slower and barely reduce the size."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class StoredStep:
    """The measured fields of a `Step`. These field names, and those of `GaitClip`, are part of the format."""

    time_s: Array
    """Relative to the step's start."""
    pressure_kpa: Array
    pitch_mm: Pitch
    calibrated: bool
    origin_mm: tuple[float, float] = (0.0, 0.0)
    plate_mm: tuple[float, float] | None = None
    complete: bool = True
    cuts: frozenset[TruncationReason] = frozenset()
    pinned: bool = False
    heading_rad: float | None = None
    """Estimated from the complete walk, since one step can be ambiguous. None in format version 1."""

    @staticmethod
    def from_step(step: Step) -> StoredStep:
        return StoredStep(
            time_s=step.time_s - step.start_s,
            pressure_kpa=step.pressure_kpa,
            pitch_mm=step.pitch_mm,
            calibrated=step.calibrated,
            origin_mm=step.origin_mm,
            plate_mm=step.plate_mm,
            complete=step.complete,
            cuts=step.cuts,
            pinned=step.pinned,
            heading_rad=step.heading_rad,
        )

    def to_step(self, side: Side) -> Step:
        step = build_step(
            self.time_s,
            self.pressure_kpa,
            self.pitch_mm,
            origin_mm=self.origin_mm,
            complete=self.complete,
            cuts=self.cuts,
            calibrated=self.calibrated,
        )
        heading_rad = step.heading_rad if self.heading_rad is None else self.heading_rad
        return replace(step, side=side, heading_rad=heading_rad, plate_mm=self.plate_mm, pinned=self.pinned)


def encode_compressed(value: object) -> tuple[bytes, bytes]:
    """Return the codec's header for `value`, and its array buffer compressed with zlib."""
    header, buffer = codec.encode_value(value)
    return header, zlib.compress(buffer, _ZLIB_LEVEL)


def decode_compressed[T](header: bytes, buffer: bytes, value_type: type[T]) -> T:
    return codec.decode_value(header, zlib.decompress(buffer), value_type)


def encode_sample_row(walk_index: int, sample: Step | GaitClip, batch_id: str) -> SampleRow:
    """Encode a gait clip, or a step whose side is known."""
    kind: SampleKind
    if isinstance(sample, Step):
        assert sample.side is not None
        kind = sample.side
        header, buffer = encode_compressed(StoredStep.from_step(sample))
    else:
        kind = "cycle"
        header, buffer = encode_compressed(sample)
    return SampleRow(walk_index, kind, compute_digest(buffer), header, buffer, batch_id)


def decode_sample(name: str, row: SampleRow) -> StoredStep | GaitClip:
    """Decode a row of the person `name`. Raise `InputError` if it is corrupt."""
    try:
        if row.kind == "cycle":
            return decode_compressed(row.header, row.buffer, GaitClip)
        return decode_compressed(row.header, row.buffer, StoredStep)
    except (zlib.error, msgspec.DecodeError) as error:
        raise make_corrupt_person_error(name) from error


def decode_walks(name: str, rows: Iterable[SampleRow], models: RecognitionModels) -> list[Walk]:
    """Decode the rows of the person `name` into walks, and compute their features with `models`."""
    walks: dict[int, Walk] = defaultdict(Walk)
    for row in rows:
        sample = decode_sample(name, row)
        if isinstance(sample, GaitClip):
            walks[row.walk].gaits.append(gait_features.encode_clip(sample))
        elif row.kind != "cycle":
            walks[row.walk].footprints.append(models.encoder.encode_step(sample.to_step(row.kind)))
    return list(walks.values())
