"""NumPy `.npz` archives: the walk file, and StepUP-P150's `trial.npz`, which has no metadata."""

import contextlib
import math
import tokenize
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from footfall.drivers.errors import InputError
from footfall.drivers.frames import Array, MatFrames, Side
from footfall.drivers.readers import limits
from footfall.drivers.readers.archives import list_members, open_member
from footfall.drivers.readers.byte_source import ByteSource
from footfall.drivers.readers.hints import FileHints, Hints
from footfall.drivers.readers.parsing.binary_arrays import read_array_blocks
from footfall.drivers.readers.parsing.frame_converter import FrameConverter, require_rate_hz

UNIT_BY_KEY = {"pressure_kpa": "kPa", "pressure_raw": "raw", "arr_0": None}
FLAG_KEYS = ("timed", "cropped", "trimmed", "insole_pair")
SIDE_SIGNS: dict[Side | None, int] = {"left": -1, None: 0, "right": 1}
MAX_TEXT_BYTES = 1024
STEPUP_GRID = (720, 240)


def read_frames(source: ByteSource, hints: FileHints) -> Iterator[MatFrames]:
    with source.as_local_file() as path, path.open("rb") as archive:
        metadata = MetadataReader(archive)
        key = next((key for key in UNIT_BY_KEY if key in metadata.members), None)
        if key is None:
            raise InputError("the file has no `pressure_kpa`. Save that array with `pitch_mm` and `rate_hz`.")
        pressure_source = open_member(archive, metadata.members[key])
        shape, fortran_order, dtype = _read_npy_header(pressure_source)
        if len(shape) != 3:
            raise InputError(f"`{key}` has the shape {shape}. Save it as (frames, rows, columns).")
        limits.check_shape(*shape)
        frame_count = shape[0]
        if key == "arr_0" and shape[1:] == STEPUP_GRID:
            hints = replace(hints, fixed=Hints(pitch_mm=5.0, unit="kPa"), defaults=Hints(rate_hz=100.0))
        converter = _create_converter(metadata, UNIT_BY_KEY[key], hints)
        if converter.insole_pair and shape[2] % 2:
            raise InputError("`insole_pair` needs an even number of columns. Save the file again.")
        time_s = _read_time_s(metadata, frame_count, hints)
        belt_mm = metadata.read_array("belt_mm", (frame_count, 2))
        ends_early = bool(metadata.read_array("ends_early", ()))
        side_signs = metadata.read_array("sides", (frame_count,))
        if fortran_order:
            pressure_source = _convert_to_c_order(pressure_source, dtype, shape)
        for frame_slice, values in read_array_blocks(pressure_source, dtype, shape):
            block_belt_mm = None if belt_mm is None else belt_mm[frame_slice]
            block = converter.convert_block(time_s[frame_slice], values, block_belt_mm)
            blocks = (
                [block] if side_signs is None else _split_by_side(block, np.sign(side_signs[frame_slice]))
            )
            yield from blocks[:-1]
            yield replace(blocks[-1], ends_early=ends_early and frame_slice.stop == frame_count)


def _split_by_side(block: MatFrames, signs: Array) -> list[MatFrames]:
    side_by_sign = {sign: side for side, sign in SIDE_SIGNS.items()}
    boundaries = [0, *np.flatnonzero(np.diff(signs)) + 1, len(signs)]
    return [
        replace(block[start:stop], side=side_by_sign[signs[start]]) for start, stop in pairwise(boundaries)
    ]


class MetadataReader:
    """Reads the small arrays that accompany the pressures."""

    def __init__(self, archive: BinaryIO) -> None:
        self._archive = archive
        self.members = {info.filename.removesuffix(".npy"): info for info in list_members(archive)}

    def read_array(self, key: str, expected_shape: tuple[int, ...]) -> Array | None:
        """Return the array `key` as float64, broadcasting a scalar to `expected_shape`, or None if absent."""
        if key not in self.members:
            return None
        member = open_member(self._archive, self.members[key])
        shape, fortran_order, dtype = _read_npy_header(member)
        size, expected_size = math.prod(shape), math.prod(expected_shape)
        if dtype.kind in "biuf" and size in (1, expected_size):
            data = member.read(size * dtype.itemsize)
            if len(data) == size * dtype.itemsize:
                values = np.resize(np.frombuffer(data, dtype).astype(np.float64), expected_size)
                if np.isfinite(values).all():
                    return values.reshape(expected_shape, order="F" if fortran_order else "C")
        raise InputError(f"`{key}` should be {expected_size} finite number(s). Save it again.")

    def read_text(self, key: str) -> str | None:
        """Return the string `key`, or None if it is absent. An integer is returned as its digits."""
        if key not in self.members:
            return None
        member = open_member(self._archive, self.members[key])
        shape, _, dtype = _read_npy_header(member)
        if dtype.kind in "USiu" and math.prod(shape) == 1 and dtype.itemsize <= MAX_TEXT_BYTES:
            with contextlib.suppress(ValueError, IndexError):
                return str(np.frombuffer(member.read(dtype.itemsize), dtype).astype(str)[0]).strip()
        raise InputError(f"`{key}` should be one short string. Save it again.")


def _read_npy_header(source: ByteSource) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Consume an NPY header, and return (shape, Fortran order, dtype)."""
    file: Any = source
    try:
        major_version, _ = npy.read_magic(file)
        return (npy.read_array_header_1_0 if major_version == 1 else npy.read_array_header_2_0)(file)
    except (ValueError, SyntaxError, TypeError, tokenize.TokenError) as error:
        raise InputError("an array header is damaged. Copy or save the file again.") from error


def _create_converter(metadata: MetadataReader, unit: str | None, hints: FileHints) -> FrameConverter:
    pitch = metadata.read_array("pitch_mm", (2,))
    pitch_mm = None if pitch is None else (pitch[0], pitch[1])
    flags = {key: bool(flag) for key in FLAG_KEYS if (flag := metadata.read_array(key, ())) is not None}
    is_left = metadata.read_array("left", ())
    side: Side | None = None
    if is_left is not None:
        side = "left" if is_left else "right"
    return FrameConverter.from_header(hints, pitch_mm=pitch_mm, unit=unit, side=side, **flags)


def _read_time_s(metadata: MetadataReader, frame_count: int, hints: FileHints) -> Array:
    time_s = metadata.read_array("time_s", (frame_count,))
    if time_s is not None:
        return time_s
    rate_hz = metadata.read_array("rate_hz", ())
    return np.arange(frame_count) / require_rate_hz(None if rate_hz is None else float(rate_hz), hints)


def _convert_to_c_order(source: ByteSource, dtype: np.dtype[Any], shape: tuple[int, ...]) -> ByteSource:
    """Buffer a Fortran-order array, which cannot be streamed because its frames are interleaved."""
    size = math.prod(shape) * dtype.itemsize
    limits.check_bytes(size, limits.MAX_BUFFERED_BYTES)
    data = source.read(size)
    if len(data) < size or dtype.kind not in "biuf":
        return ByteSource.from_bytes(b"")
    return ByteSource.from_bytes(np.frombuffer(data, dtype).reshape(shape, order="F").tobytes())
