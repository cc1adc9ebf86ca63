"""`footfall report`: summarises each input file, and writes the report page."""

import functools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from footfall.drivers.errors import InputError
from footfall.drivers.readers import Hints
from footfall.drivers.readers.walk_discovery import WalkFiles
from footfall.processing.measures.balance import balance
from footfall.processing.measures.stance import StepMark
from footfall.processing.measures.standing import drop_frames_if_short
from footfall.processing.steps.step import Step
from footfall.ui.clinic.store import Visit, find_patient
from footfall.ui.corrections import iter_corrected_steps, read_corrections
from footfall.ui.report.document import check_document_suffix
from footfall.ui.report.key_frames import KeyFrame
from footfall.ui.report.page import ReportOptions, write_report_page
from footfall.ui.report.source_summary import SourceSummary, summarise_source
from footfall.ui.services.batch import BatchRunner
from footfall.ui.services.common_threshold import read_at_common_threshold
from footfall.ui.services.reference_group import ReferenceReader
from footfall.ui.services.visit_files import VisitFiles
from footfall.ui.services.walk_selection import WalkSelection
lazy from footfall.ui.clinic.visit_session import load_key_frames


def write_visit_report(
    output_path: Path,
    visits: Sequence[Visit],
    *,
    key_frames: Sequence[KeyFrame] = (),
    top_kpa: float | None = None,
    reference: ReferenceReader | None = None,
    measure_names: Sequence[str] = (),
) -> None:
    """Write or replace the report of one patient's stored visits, in the calling thread.

    Args:
        output_path: The HTML or PDF file.
        visits: The visits, oldest first.
        key_frames: Video frames of the last visit.
        top_kpa: The upper limit of the colour scale. If None, it is fitted to the data.
        reference: Reads the lab's reference group.
        measure_names: The measures of the trends, as in `MEASURES`. If empty, the default ones.

    Raises:
        InputError: No trial can be read, none has a step, or the file cannot be written.
    """
    batch = BatchRunner(jobs=1)
    try:
        write_gait_report(
            output_path,
            list(map(VisitFiles.from_stored, visits)),
            options=ReportOptions(top_kpa=top_kpa, measure_names=measure_names),
            selection=WalkSelection(one_person=True),
            force=True,
            hints=Hints(),
            batch=batch,
            key_frames=key_frames,
            reference=reference,
        )
    except SystemExit:  # `map_walks` exits if every walk fails
        raise InputError(batch.messages_by_source[batch.failed_walks[-1].source][-1]) from None


def write_gait_report(
    output_path: Path,
    visits: Sequence[VisitFiles],
    *,
    options: ReportOptions,
    selection: WalkSelection,
    force: bool,
    hints: Hints,
    batch: BatchRunner,
    key_frames: Sequence[KeyFrame] | None = None,
    reference: ReferenceReader | None = None,
) -> None:
    """Write a report on `visits`, which are in order. A stored visit without trials is skipped.

    If `key_frames` is None, they come from any video that was kept with the last visit.
    """
    if not (visits := [visit for visit in visits if visit.walks]):
        raise InputError("there is no trial to report on. Record or import one first.")
    options = _add_patient_fields(options, visits)
    if all(visit.stored for visit in visits):  # the operator has accepted these steps as the patient's
        selection = replace(selection, one_person=True)
    walk_sets = [visit.walks for visit in visits]
    all_walks = [walk for walks in walk_sets for walk in walks]
    selection.check_files(all_walks)
    _check_output_path(output_path, all_walks, force=force)
    common_parent = os.path.commonpath([Path(walk.source).absolute().parent for walk in all_walks])
    task = functools.partial(_summarise_file, hints=hints, common_parent=common_parent)
    summaries = read_at_common_threshold(
        task, walk_sets, lambda summary: summary.stances, selection=selection, batch=batch
    )
    summary_sets = [
        [
            replace(summaries[walk.source], warnings=_get_messages(batch, common_parent, walk))
            for walk in walks
            if walk.source in summaries
        ]
        for walks in walk_sets
    ]
    unreadable_files = {
        _get_display_name(common_parent, walk): _get_messages(batch, common_parent, walk)
        for walk in batch.failed_walks
    }
    if key_frames is None:
        key_frames = load_key_frames(visits[-1].stored) if visits[-1].stored else []
    group = None
    if reference:
        threshold_kpa = max(
            (stance.contact_threshold_kpa for summary in summaries.values() for stance in summary.stances),
            default=selection.contact_threshold_kpa,
        )
        thresholds = WalkSelection(True, (), threshold_kpa, selection.force_threshold_n)
        condition = visits[-1].details.condition
        group = reference.load_group(condition, hints=hints, selection=thresholds, batch=batch)
    write_report_page(
        output_path,
        [(visit.details, sources) for visit, sources in zip(visits, summary_sets, strict=True)],
        options=options,
        key_frames=key_frames,
        reference=group,
        unreadable_files=unreadable_files,
    )


def _add_patient_fields(options: ReportOptions, visits: Sequence[VisitFiles]) -> ReportOptions:
    """Return `options` with the record of the patient whose stored visits these are, if any."""
    directories = {visit.stored.directory.resolve().parent for visit in visits if visit.stored}
    records = [patient.record for directory in directories if (patient := find_patient(directory))]
    if len(records) > 1:
        raise InputError("the visits belong to different patients. Write a report for each patient.")
    for record in records:
        options = replace(
            options,
            name=options.name or record.name,
            birth_date=str(record.birth_date or ""),
            record_number=record.record_number,
        )
    return options


def _summarise_file(
    selection: WalkSelection, walk: WalkFiles, *, hints: Hints, common_parent: str
) -> SourceSummary:
    retained_steps: list[Step] = []

    def iter_and_retain_steps() -> Iterator[Step]:
        for step in iter_corrected_steps(walk, hints):
            retained_steps.append(drop_frames_if_short(step))
            yield step

    name = _get_display_name(common_parent, walk)
    stances = selection.select_stances(iter_and_retain_steps(), name)
    standing_intervals_s = [
        (stance.step.start_s, stance.toe_off_s)
        for stance in stances
        if stance.mark == StepMark.STANDING or not stance.step.timed
    ]
    balances = balance(retained_steps, walk.read_frames(hints, video=False)) if standing_intervals_s else []
    if selection.walk_numbers:
        balances = [
            result
            for result in balances
            if any(start_s <= result.bout.start_s <= end_s for start_s, end_s in standing_intervals_s)
        ]
    correction_count = len(read_corrections(walk.pressure))
    return replace(summarise_source(name, stances), balances=balances, correction_count=correction_count)


def _get_messages(batch: BatchRunner, common_parent: str, walk: WalkFiles) -> list[str]:
    """Return the distinct warnings and errors of `walk`, with paths made relative to `common_parent`."""
    path_variants = {str(Path(walk.source).absolute()), walk.source, str(walk.pressure)}
    path_pattern = "|".join(map(re.escape, sorted(path_variants, key=len, reverse=True)))
    name = _get_display_name(common_parent, walk)
    messages = []
    for message in batch.messages_by_source.get(walk.source, []):
        message = re.sub(rf"^(?:{path_pattern}): ", "", message)
        message = re.sub(path_pattern, lambda _: name, message)
        messages.append(message.replace(common_parent + os.sep, ""))
    return list(dict.fromkeys(messages))


def _get_display_name(common_parent: str, walk: WalkFiles) -> str:
    """Return the path relative to `common_parent`, so that a distributed report reveals no private paths."""
    return str(Path(walk.source).absolute().relative_to(common_parent))


def _check_output_path(path: Path, walks: Sequence[WalkFiles], *, force: bool) -> None:
    check_document_suffix(path)
    if any(walk.pressure and walk.pressure.resolve() == path.resolve() for walk in walks):
        raise InputError(f"{path} is one of the inputs. Give another --output.")
    if path.exists() and not force:
        raise InputError(f"{path} exists. Give --force to replace it, or another --output.")
