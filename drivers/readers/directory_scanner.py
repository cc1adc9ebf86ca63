"""Recursive search of a directory or an archive for the files that hold pressures or video."""

import contextlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from footfall.drivers.errors import InputError
from footfall.drivers.readers import frame_series, input_tree
from footfall.drivers.readers.format_detection import MAX_NESTING, detect_reader_name, translate_file_errors
from footfall.drivers.readers.formats.registry import EXCLUSIVE_SUFFIXES, RECORDING, SUFFIXES

STEPUP_TRIAL = "trial.npz"
STEPUP_DERIVED = re.compile(r"(pipeline_\w+|preprocessed)\.npz")
"""Files of extracted footsteps, which StepUP-P150 stores next to each trial."""
CORRECTIONS_SUFFIX = ".corrections.txt"
"""Suffix of the sidecar file that holds a walk's manual corrections."""
PATIENT_FILE_NAME, VISIT_FILE_NAME = "patient.json", "visit.json"
"""The records of `footfall clinic`."""
_METADATA_SUFFIXES = (CORRECTIONS_SUFFIX, PATIENT_FILE_NAME, VISIT_FILE_NAME)
UNREADABLE = "unreadable"
"""The result of `probe_file` for a file that raises an error."""


@dataclass(slots=True)
class DirectoryScanner:
    root: Path
    skipped_sources: list[str] = field(default_factory=list)
    """The files that hold neither pressures nor video."""
    _link_targets: list[Path] = field(default_factory=list)

    def scan_path(self, source: str, archive_depth: int = 0) -> list[str] | None:
        """Return the inputs under a directory or an archive, or None if `source` is to be read as a file."""
        path = Path(source)
        is_file = input_tree.is_file(path)
        if is_file and (has_exclusive_suffix(path) or archive_depth == MAX_NESTING - 1):
            return None
        try:
            names = input_tree.list_directory(path)
        except OSError as error:
            raise InputError(f"{source}: {error.strerror}. Check the directory's permissions.") from None
        if names is None:
            return None
        if not is_file:
            return self._scan_entries(source, names, archive_depth)
        # An archive of one export is read as a compressed file.
        if len(names) == 1 and input_tree.is_file(path / names[0]):
            return self.scan_path(f"{source}/{names[0]}", archive_depth + 1)
        skipped_count = len(self.skipped_sources)
        sources = self._scan_entries(source, names, archive_depth + 1)
        if len(sources) > 1 or (sources and probe_file(path) in (None, UNREADABLE)):
            return sources
        del self.skipped_sources[skipped_count:]
        return None

    def _scan_entries(self, directory: str, names: list[str], archive_depth: int) -> list[str]:
        """Return the inputs in `directory`, and then those in its subdirectories."""
        frame_names = set(frame_series.find_frame_names(Path(directory), names))
        sources = [directory] if frame_names else []
        nested_sources = []
        has_stepup_trial = STEPUP_TRIAL in names
        for name in names:
            is_derived = has_stepup_trial and STEPUP_DERIVED.fullmatch(name)
            if is_derived or name in frame_names or name.endswith(_METADATA_SUFFIXES):
                continue
            # Strings keep the user's spelling of the path.
            source = f"{directory}/{name}" if archive_depth else os.path.join(directory, name)  # noqa: PTH118
            path = Path(source)
            if path.is_symlink() and path.is_dir() and not self._register_link(path):
                continue
            if (inner_sources := self.scan_path(source, archive_depth)) is not None:
                nested_sources += inner_sources
            elif _is_empty_segment(path):
                continue
            elif has_exclusive_suffix(path) or probe_file(path) is not None:
                sources.append(source)
            else:
                self.skipped_sources.append(source)
        return sources + nested_sources

    def _register_link(self, link: Path) -> bool:
        """Return whether to follow `link`: its target must overlap neither `root` nor an earlier target."""
        target = link.resolve()
        scanned = (self.root.resolve(), *self._link_targets)
        if any(target.is_relative_to(other) or other.is_relative_to(target) for other in scanned):
            return False
        self._link_targets.append(target)
        return True


def _is_empty_segment(path: Path) -> bool:
    """Return whether `path` is a recording segment of a station that was killed just after creating it."""
    if path.suffix == RECORDING.suffixes and input_tree.is_file(path):
        with contextlib.suppress(InputError), translate_file_errors(path), contextlib.ExitStack() as stack:
            return not input_tree.open_source(path, stack).head
    return False


def has_exclusive_suffix(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(EXCLUSIVE_SUFFIXES)


def probe_file(path: Path) -> str | None:
    """Return the reader's name, or None to skip the file.

    An unreadable file with a plausible suffix is kept, so that its error is reported when it is read.
    """
    try:
        return detect_reader_name(path) if path.is_file() or not path.exists() else None
    except InputError:
        return UNREADABLE if path.suffix.lower() in ("", *SUFFIXES) else None
