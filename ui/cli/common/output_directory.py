"""The type of an `--output` option that names a directory."""

import re
from pathlib import Path

import click

from footfall.drivers.errors import InputError

_FILE_NAME = re.compile(r".*[^/\\.](\.[a-z][a-z0-9]{1,4})", re.IGNORECASE)


class OutputDirectory(click.ParamType[Path]):
    """Rejects a new name with a file suffix, such as `walk.csv`, so that no directory gets that name.

    Args:
        contents: What the command writes, for the error message.
        file_suffixes: The suffixes of the files that the command can write instead of a directory.
    """

    name = "path"

    def __init__(self, contents: str, file_suffixes: tuple[str, ...] = ()) -> None:
        self._contents = contents
        self._file_suffixes = file_suffixes

    def convert(self, value: str | Path, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        match = _FILE_NAME.fullmatch(str(value))
        if match and match[1].lower() not in self._file_suffixes and not Path(value).is_dir():
            raise InputError(
                f"{value}: this command writes {self._contents}, not {match[1]} files. "
                "Give another --output, or end a directory's name with /."
            )
        return Path(value)
