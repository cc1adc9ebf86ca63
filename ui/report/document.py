"""Writes a rendered page as HTML, or lays out the same page as a PDF."""

from pathlib import Path

lazy import plutoprint

from footfall.drivers.common.atomic import write_file_atomically
from footfall.drivers.errors import InputError
from footfall.drivers.readers.format_detection import translate_file_errors

DOCUMENT_SUFFIXES = (".html", ".htm", ".pdf")


def check_document_suffix(path: Path) -> None:
    if path.suffix.lower() not in DOCUMENT_SUFFIXES:
        raise InputError(f"{path}: the report is a web page or a PDF. End its name in .html or .pdf.")


def write_document(path: Path, html: str) -> None:
    """Replace `path` atomically: with a PDF of `html` if its suffix is .pdf, and otherwise with `html`."""
    data = html.encode("utf-8", "replace")
    with translate_file_errors(path), write_file_atomically(path) as temporary_path:
        if path.suffix.lower() == ".pdf":
            book = plutoprint.Book(plutoprint.PAGE_SIZE_A4)
            book.load_html(data.decode())
            with temporary_path.open("wb") as file:
                book.write_to_pdf_stream(file)
        else:
            temporary_path.write_bytes(data)
