"""Formats settings as TOML, with comments."""

import re
import textwrap
from pathlib import Path

import msgspec
import tomli_w

_MULTILINE_NUMBER_ARRAY = re.compile(r"\[\n((?: +[-+.\w]+,\n)+) *\]")
_COMMENT_WIDTH = 100


def get_non_default_settings(settings: msgspec.Struct) -> dict[str, object]:
    return {
        field.name: _to_toml_value(value)
        for field in msgspec.structs.fields(settings)
        if (value := getattr(settings, field.name)) != field.default
    }


def _to_toml_value(value: object) -> object:
    if isinstance(value, msgspec.Struct):
        return get_non_default_settings(value)
    return str(value) if isinstance(value, Path) else value


def format_table(name: str, settings: msgspec.Struct) -> str:
    """Return the TOML table `name` with the non-default values of `settings`.

    tomli-w puts every array element on its own line. Arrays of numbers are joined into one line, so that a
    per-cell baseline takes a line per row instead of thousands of lines.
    """
    text = tomli_w.dumps({name: get_non_default_settings(settings)})
    return _MULTILINE_NUMBER_ARRAY.sub(_join_array_elements, text).rstrip("\n")


def format_assignment(key: str, value: str) -> str:
    return tomli_w.dumps({key: value}).rstrip("\n")


def format_comment(text: str) -> str:
    """Wrap `text` as TOML comment lines. Non-printable characters become spaces, so none ends the comment."""
    printable_text = "".join(character if character.isprintable() else " " for character in text)
    return textwrap.fill(
        printable_text, _COMMENT_WIDTH, initial_indent="# ", subsequent_indent="#   ", break_on_hyphens=False
    )


def _join_array_elements(match: re.Match[str]) -> str:
    return f"[{' '.join(match[1].split()).removesuffix(',')}]"
