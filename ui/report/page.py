"""Assembles and writes the report."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from footfall.drivers.errors import InputError
from footfall.processing.measures import MEASURES
from footfall.processing.measures.balance import BALANCE_MEASURES
from footfall.processing.measures.catalogue import (
    MEASURE_GROUPS,
    REGION_MEASURES,
    REGIONS,
    STEP_TABLE_HEADINGS,
    get_region_measure_name,
)
from footfall.processing.measures.contact import DEFAULT_CONTACT_THRESHOLD_KPA
from footfall.processing.measures.summary import measure_source
from footfall.processing.measures.visit import find_common_threshold_kpa, mark_groups
from footfall.processing.statistics.reference import ReferenceGroup
from footfall.processing.steps.step import Step
from footfall.ui.report import charts, figures, patient_summary
from footfall.ui.report.changes import ChangeAnalysis, build_standing_trends
from footfall.ui.report.document import write_document
from footfall.ui.report.key_frames import KeyFrame
from footfall.ui.report.mean_images import build_mean_images
from footfall.ui.report.rendering import render_template
from footfall.ui.report.session import ReportSession, VisitDetails, has_different_plates
from footfall.ui.report.source_summary import SourceSummary, summarise_source
from footfall.ui.report.svg import ColourScale, compute_axis_limit, compute_max_magnitude

DEFAULT_TITLE = "Gait report"
MAX_LISTED_STEP_COUNT = 200
MIN_BUTTERFLY_LIMIT_MM = 120.0
HEADLINE_MEASURES = (
    "speed_m_s",
    "cadence_per_min",
    "step_length_mm",
    "stance_s",
    "max_force_n",
    "peak_kpa",
    "contact_area_cm2",
    "arch_index",
    "foot_length_mm",
)
"""The first five of these that have a value are shown at the top of the page."""

StepsBySource = Mapping[str, Sequence[Step]]
VisitSources = tuple[VisitDetails, Sequence[SourceSummary]]


@dataclass(frozen=True, slots=True, kw_only=True)
class ReportOptions:
    """The report's header fields and display options."""

    title: str = DEFAULT_TITLE
    name: str = ""
    birth_date: str = ""
    record_number: str = ""
    date: str = ""
    note: str = ""
    mass_kg: float | None = None
    top_kpa: float | None = None
    top_kpa_s: float | None = None
    """Upper limits of the colour scales. If None, they are fitted to the data."""
    measure_names: Sequence[str] = ()
    """The measures of the trends. If empty, `DEFAULT_TREND_MEASURES`."""

    def __post_init__(self) -> None:
        values = {"mass_kg": self.mass_kg, "top_kpa": self.top_kpa, "top_kpa_s": self.top_kpa_s}
        for name, value in values.items():
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"{name} is {value}, which is not a number above 0. Give another value.")
        if unknown_names := [name for name in self.measure_names if name not in MEASURES]:
            raise InputError(f"{unknown_names[0]!r} is not a measure. Give a name that `MEASURES` has.")


def write_report(
    path: str | Path,
    walks: StepsBySource,
    after: StepsBySource | None = None,
    *,
    contact_threshold_kpa: float = DEFAULT_CONTACT_THRESHOLD_KPA,
    force_threshold_n: float = 0.0,
    **options: Any,
) -> None:
    """Write a self-contained report of one person's walks.

    Args:
        path: The output file, which is written atomically. It is a PDF if it ends in .pdf, else HTML.
        walks: The steps of each source, by source name.
        after: A second session. If given, the report compares `walks` (before) with it.
        contact_threshold_kpa: The lowest pressure that counts as contact. With `after`, it is raised to the
            higher floor of the two sessions.
        force_threshold_n: The lowest force between initial contact and toe-off.
        **options: Fields of `ReportOptions`: `title`, `name`, `date`, `note`, `mass_kg`, `top_kpa` and
            `top_kpa_s`.

    Raises:
        InputError: A session has no steps, calibrated and raw data are mixed, or an option is out of range.
    """
    inputs = [sources for sources in (walks, after) if sources is not None]
    sessions = [_summarise_sources(sources, contact_threshold_kpa, force_threshold_n) for sources in inputs]
    common_threshold_kpa = find_common_threshold_kpa(
        (stance for source in sources for stance in source.stances) for sources in sessions
    )
    if after is not None and common_threshold_kpa > contact_threshold_kpa:
        sessions = [
            _summarise_sources(sources, common_threshold_kpa, force_threshold_n) for sources in inputs
        ]
    visits = [
        (VisitDetails(name=name), sources)
        for name, sources in zip(("Before", "After"), sessions, strict=False)
    ]
    write_report_page(Path(path), visits, options=ReportOptions(**options))


def _summarise_sources(
    sources: StepsBySource, threshold_kpa: float, force_threshold_n: float
) -> list[SourceSummary]:
    summaries = []
    for name, steps in sources.items():
        ordered_steps = sorted(steps, key=lambda step: step.end_s)
        measures = measure_source(
            ordered_steps, name, contact_threshold_kpa=threshold_kpa, force_threshold_n=force_threshold_n
        )
        summaries.append(summarise_source(name, measures.stances))
    return summaries


def write_report_page(
    path: Path,
    visits: Sequence[VisitSources],
    *,
    options: ReportOptions,
    key_frames: Sequence[KeyFrame] = (),
    reference: ReferenceGroup | None = None,
    unreadable_files: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Write the report of `visits`, which are in order.

    Args:
        path: The HTML or PDF file.
        visits: Every visit is in the trends. The first and the last that have steps are shown in detail.
        options: The header fields and the scales.
        key_frames: Video frames of the last visit.
        reference: The source of the normal ranges and of the MDC.
        unreadable_files: Error messages by file name.
    """
    all_sessions = _build_sessions(visits, options.mass_kg)
    walking_sessions = [session for session in all_sessions if session.has_steady_steps]
    compared = walking_sessions or all_sessions[-1:]
    sessions = list(dict.fromkeys([compared[0], compared[-1]]))
    calibrated = _check_calibration(all_sessions)
    unit = "kPa" if calibrated else "counts"
    drawn_steps = [
        stance.step
        for session in sessions
        for source in session.drawn_sources
        for stance in figures.select_drawn_stances(source)
    ]
    is_relative = calibrated and all(session.weight_n for session in sessions)
    forces = [
        force_n / session.get_force_unit_n(is_relative)
        for session in sessions
        for foot in session.sides.values()
        for force_n in foot.forces_n
    ]
    loop_extents_mm = [np.abs(loop).max() for session in sessions for loop in session.measures.butterfly_mm]
    analysis = ChangeAnalysis(compared, reference)
    trend_names = options.measure_names or charts.DEFAULT_TREND_MEASURES
    peaks = build_mean_images(sessions, "peak", unit, options.top_kpa)
    visit_maps = build_mean_images(compared, "peak", unit, options.top_kpa) if len(compared) > 2 else None
    if peaks and visit_maps:
        peaks = peaks._replace(scale=visit_maps.scale)
    reference_stances = (
        [stance for visits in reference.people for stance in visits[0].stances] if reference else []
    )
    max_peak_kpa = compute_max_magnitude(step.peak_kpa for step in drawn_steps)
    html = render_template(
        Path(__file__).with_name("report.html"),
        options=options,
        unreadable_files=unreadable_files or {},
        all_sessions=all_sessions,
        sessions=sessions,
        key_frames=key_frames,
        calibrated=calibrated,
        headlines=[
            name
            for name in HEADLINE_MEASURES
            if all(session.measures.summary[name].both.n for session in sessions)
        ][:5],
        unit=unit,
        contact_threshold_kpa=sessions[0].stances[0].contact_threshold_kpa,
        top_kpa=options.top_kpa,
        plate_scale=ColourScale(options.top_kpa or compute_axis_limit(max_peak_kpa), unit),
        peaks=peaks,
        visit_maps=visit_maps,
        analysis=analysis,
        trends=list(filter(None, (charts.build_trend_chart(analysis, name) for name in trend_names))),
        standing_trends=build_standing_trends(all_sessions),
        plates_differ=has_different_plates(session.stances for session in compared),
        reference_plate_differs=bool(reference)
        and has_different_plates([compared[-1].stances, reference_stances]),
        cfpis=build_mean_images(sessions, "integral", f"{unit}·s", options.top_kpa_s),
        is_relative=is_relative,
        force_limit=compute_axis_limit(compute_max_magnitude(forces)) if forces else None,
        butterfly_limit_mm=max(MIN_BUTTERFLY_LIMIT_MM, *loop_extents_mm) * 1.05 if loop_extents_mm else None,
        figures=figures,
        charts=charts,
        patient_summary=patient_summary,
        MEASURES=MEASURES,
        MEASURE_GROUPS=MEASURE_GROUPS,
        STEP_TABLE_HEADINGS=STEP_TABLE_HEADINGS,
        BALANCE_MEASURES=BALANCE_MEASURES,
        REGIONS=REGIONS,
        REGION_MEASURES=REGION_MEASURES,
        get_region_measure_name=get_region_measure_name,
        MAX_LISTED_STEP_COUNT=MAX_LISTED_STEP_COUNT,
    )
    write_document(path, html)


def _build_sessions(visits: Sequence[VisitSources], mass_kg: float | None) -> list[ReportSession]:
    """Return a session for each visit, in which a step that repeats an earlier one is marked."""
    labels = _label_visits([details for details, _ in visits])
    marked_groups = mark_groups([[source.stances for source in sources]] for _, sources in visits)
    return [
        ReportSession(
            label,
            list(map(SourceSummary.apply_marks, sources, marked, strict=True)),
            replace(details, mass_kg=mass_kg or details.mass_kg),
        )
        for label, (details, sources), (marked,) in zip(labels, visits, marked_groups, strict=True)
    ]


def _label_visits(visits: Sequence[VisitDetails]) -> list[str]:
    """Return distinct labels: the names, with the conditions if they differ, and numbers if still needed."""
    if len(visits) == 1:
        return [""]
    labels = [visit.name for visit in visits]
    if len({visit.condition for visit in visits}) > 1:
        labels = [f"{visit.name} {visit.condition or ''}".strip() for visit in visits]
    return [
        f"{label} ({labels[: index + 1].count(label)})" if labels.count(label) > 1 else label
        for index, label in enumerate(labels)
    ]


def _check_calibration(sessions: Sequence[ReportSession]) -> bool:
    calibration_states = {stance.step.calibrated for session in sessions for stance in session.stances}
    if len(calibration_states) > 1:
        raise InputError(
            "Some walks are in kPa and others in raw counts. Write a separate report for each unit."
        )
    return calibration_states.pop()
