"""`footfall steps` and `footfall balance`: the measures of input files."""

import functools
import logging
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from click import format_filename

from footfall.drivers.errors import InputError
from footfall.drivers.readers import Hints
from footfall.drivers.readers.walk_discovery import WalkFiles
from footfall.processing.events import build_step_event
from footfall.processing.measures import MEASURES, Measures
from footfall.processing.measures.stance import Stance
from footfall.processing.measures.standing import MIN_BOUT_DURATION_S
from footfall.processing.measures.table_rows import TableRow, build_metadata_row
from footfall.processing.measures.visit import DuplicateFilter, is_cropped_print, mark_truncated_prints
from footfall.processing.steps.step import TruncationReason
from footfall.ui.corrections import iter_corrected_steps
from footfall.ui.services.batch import BatchRunner
from footfall.ui.services.walk_selection import WalkSelection
lazy from footfall.processing.measures.balance import BalanceResult, balance

log = logging.getLogger(__name__)


def measure_files(
    walks: Sequence[WalkFiles], *, hints: Hints, selection: WalkSelection, batch: BatchRunner
) -> Iterator[tuple[WalkFiles, Measures]]:
    """Yield each file's measures in order, with duplicates and truncated prints marked.

    Consecutive files of one directory are a visit. From its first cropped print on, results are buffered
    until the visit ends.
    """
    duplicates = DuplicateFilter()
    results = batch.map_walks(functools.partial(read_stances, hints=hints, selection=selection), walks)
    for _, visit in groupby(results, key=lambda result: Path(result[0].source).parent):
        buffered_walks: list[WalkFiles] = []
        buffered_stances: list[list[Stance]] = []
        for walk, unmarked_stances in visit:
            stances = duplicates.mark_source(unmarked_stances)
            if buffered_walks or is_cropped_print(stances):
                buffered_walks.append(walk)
                buffered_stances.append(stances)
            else:
                yield walk, Measures(stances)
        yield from zip(buffered_walks, map(Measures, mark_truncated_prints(buffered_stances)), strict=True)


def read_stances(walk: WalkFiles, *, hints: Hints, selection: WalkSelection) -> list[Stance]:
    source = format_filename(walk.source)  # a name from an old archive may not be valid Unicode
    if not (stances := selection.select_stances(iter_corrected_steps(walk, hints), source)):
        log.info("%s: no step was found in it", walk.source)
    return stances


def build_step_records(measures: Measures) -> list[TableRow]:
    """Return a `step` event for each step, extended with its metadata and rounded measures."""
    records = []
    for stance, values in zip(measures.stances, measures.steps, strict=True):
        rounded_values = {name: MEASURES[name].round_value(value) for name, value in values.items()}
        step_event = dict(build_step_event(stance.step, stance.source or ""))
        records.append(build_metadata_row(stance) | rounded_values | step_event)
    return records


def measure_balance(walk: WalkFiles, *, hints: Hints) -> list[BalanceResult]:
    """Return a result for each bout of quiet standing. Raise `InputError` if there is none."""
    results = balance(iter_corrected_steps(walk, hints), walk.read_frames(hints, video=False))
    if not results:
        raise InputError(
            f"{walk.source}: it has no {MIN_BOUT_DURATION_S:g} s of one person standing still. "
            "For a walk, use `footfall steps`."
        )
    if any(TruncationReason.EDGE in foot.cuts for result in results for foot in result.bout.feet):
        log.warning("%s: a foot stands over the plate's edge, so its load is not known.", walk.source)
    if not all(result.bout.is_resolved for result in results):
        log.warning(
            "%s: the load cannot be divided into feet, so it is not measured. Clear and flatten the mat, "
            "and record again.",
            walk.source,
        )
    return results
