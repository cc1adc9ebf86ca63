"""Streaming writer for the walk file, an `.npz` archive that `numpy.load` opens."""

import io
import math
import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from zlib_ng import zlib_ng

from footfall.drivers.common.atomic import write_file_atomically
from footfall.drivers.errors import InputError
from footfall.drivers.frames import Frame, MatFrames
from footfall.drivers.readers.formats.numpy_archive import SIDE_SIGNS
from footfall.drivers.readers.in_memory import MetadataAccumulator

MAX_SPOOLED_BYTES = 2**24
_FLAG_DEFAULTS = {
    "timed": True,
    "cropped": False,
    "trimmed": False,
    "ends_early": False,
    "insole_pair": False,
}


def write(path: str | Path, frames: MatFrames | Iterable[Frame]) -> None:
    """Write mat frames to a walk file atomically, with owner-only permissions.

    Args:
        path: The output file, usually `*.npz`. An existing file is replaced.
        frames: One block of frames, or a stream of blocks. A stream is not held in memory, and its video
            frames are ignored.

    Raises:
        InputError: `frames` has no mat frames, its grid changes, the parent directory of `path` does not
            exist, or `path` cannot be replaced.
    """
    with write_file_atomically(Path(path)) as temporary_path:
        write_archive(temporary_path, frames)


def write_archive(path: Path, frames: MatFrames | Iterable[Frame], start_unix_s: float | None = None) -> None:
    """Write a walk file directly to `path`, for a caller that already has a temporary path from `atomic`."""
    # An NPY header holds the array's length, so the compressed pressures are spooled until it is known.
    with tempfile.SpooledTemporaryFile(MAX_SPOOLED_BYTES, dir=str(path.parent)) as spool:
        blocks = [frames] if isinstance(frames, MatFrames) else frames
        accumulator, checksum = _compress_pressures(blocks, spool)
        metadata = accumulator.merge_blocks()
        arrays = _build_metadata_arrays(metadata, accumulator.blocks)
        if start_unix_s is not None:
            arrays["recorded_at"] = datetime.fromtimestamp(start_unix_s).astimezone().isoformat()
        with path.open("wb") as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for key, value in arrays.items():
                with archive.open(f"{key}.npy", "w") as member:
                    npy.write_array(member, np.asarray(value), allow_pickle=False)
            _write_pressure_member(archive, file, metadata, spool, checksum)


def _compress_pressures(frames: Iterable[Frame], spool: IO[bytes]) -> tuple[MetadataAccumulator, int]:
    """Deflate the pressures into `spool`. Return the frames' metadata and the CRC-32 of the pressures."""
    accumulator = MetadataAccumulator()
    compressor = _create_compressor()
    checksum = 0
    for block in frames:
        if isinstance(block, MatFrames):
            accumulator.add_block(block)
            data = np.ascontiguousarray(block.pressure_kpa, "<f4").data
            checksum = zlib_ng.crc32(data, checksum)
            spool.write(compressor.compress(data))
    if not accumulator.blocks:
        raise InputError("the file has no pressure frames. Give a file from a mat.")
    spool.write(compressor.flush())
    return accumulator, checksum


def _write_pressure_member(
    archive: zipfile.ZipFile, file: IO[bytes], metadata: MatFrames, spool: IO[bytes], checksum: int
) -> None:
    """Copy the deflated data in `spool` into `archive` as a stored member, then mark the member as deflated.

    This bypasses zipfile's own compression, which is much slower than zlib-ng.
    """
    shape = (len(metadata), *metadata.pressure_kpa.shape[1:])
    header = io.BytesIO()
    npy.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": shape})
    compressor = _create_compressor()
    info = zipfile.ZipInfo("pressure_kpa.npy" if metadata.calibrated else "pressure_raw.npy")
    with archive.open(info, "w", force_zip64=True) as member:
        member.write(compressor.compress(header.getvalue()) + compressor.flush(zlib_ng.Z_SYNC_FLUSH))
        spool.seek(0)
        shutil.copyfileobj(spool, member)
    data_bytes = 4 * math.prod(shape)
    info.compress_type = zipfile.ZIP_DEFLATED
    info.file_size = header.tell() + data_bytes
    info.CRC = zlib_ng.crc32_combine(zlib_ng.crc32(header.getvalue()), checksum, data_bytes)
    file.seek(info.header_offset)
    file.write(info.FileHeader(zip64=True))
    file.seek(0, io.SEEK_END)


def _create_compressor() -> Any:
    return zlib_ng.compressobj(wbits=-zlib_ng.MAX_WBITS)


def _build_metadata_arrays(metadata: MatFrames, blocks: list[MatFrames]) -> dict[str, object]:
    """Return `pitch_mm`, `rate_hz` and every optional array whose value differs from its default."""
    rate_hz = round(metadata.rate_hz or 1.0, 6)
    arrays: dict[str, object] = {"pitch_mm": metadata.pitch_mm, "rate_hz": rate_hz}
    if not np.allclose(metadata.time_s, np.arange(len(metadata)) / rate_hz, rtol=0, atol=1e-7):
        arrays["time_s"] = metadata.time_s
    if metadata.belt_mm is not None:
        arrays["belt_mm"] = metadata.belt_mm
    if metadata.side:
        arrays["left"] = metadata.side == "left"
    elif any(block.side for block in blocks):
        arrays["sides"] = np.concatenate([[SIDE_SIGNS[block.side]] * len(block) for block in blocks])
    for flag, default in _FLAG_DEFAULTS.items():
        if getattr(metadata, flag) != default:
            arrays[flag] = not default
    return arrays
