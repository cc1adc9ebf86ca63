"""`footfall compare`: reads visits or groups, compares them, and writes the result directory."""

import functools
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import cast

from click import format_filename

from footfall.drivers.errors import InputError
from footfall.drivers.readers import Hints
from footfall.drivers.readers.walk_discovery import WalkFiles
from footfall.processing.measures.catalogue import MEASURES
from footfall.processing.measures.stance import Stance, StepMark
from footfall.processing.measures.visit import mark_groups
from footfall.ui.compare.design import (
    CONDITION_LABELS,
    WalksByPerson,
    check_disjoint_paths,
    find_pressure_walks,
    format_name_list,
    group_walks_by_person,
    resolve_pairing,
)
from footfall.ui.corrections import iter_corrected_steps, read_corrections
from footfall.ui.services.batch import BatchRunner
from footfall.ui.services.common_threshold import read_at_common_threshold
from footfall.ui.services.walk_selection import WalkSelection
lazy from footfall.processing.statistics.comparison import (
    PressureComparison,
    PressureQuantity,
    StudyDesign,
    compare_pair,
)
lazy from footfall.processing.statistics.study import MASS_COVARIATE, Study, compare_conditions
lazy from footfall.ui.compare.covariates import ValuesByUnit, read_covariate_table, read_recorded_masses
lazy from footfall.ui.compare.export import write_arrays, write_study_files, write_tables
lazy from footfall.ui.compare.page import write_comparison_page, write_study_page
lazy from footfall.ui.services.peak_images import open_output_directory
lazy from footfall.ui.services.visit_files import group_walks_by_visit

PAGE_NAME = "comparison.html"
_UNNAMED_PERSON = ""
"""The only key of a `WalksByPerson` that holds one visit."""


def write_comparison(
    paths: Sequence[Path],
    output_directory: Path,
    *,
    paired: bool | None,
    as_visits: bool,
    quantity: str,
    covariate_names: Sequence[str],
    covariate_table: Path | None,
    permutations: int,
    selection: WalkSelection,
    force: bool,
    hints: Hints,
    batch: BatchRunner,
) -> tuple[PressureComparison | Study, list[str]]:
    """Compare the walks under `paths`, and write the page, arrays and tables to `output_directory`.

    Two conditions' images with no covariate get a t test, and anything else an F test. Return the result and
    its caveats, which are also on the page.
    """
    groups = [
        {_UNNAMED_PERSON: find_pressure_walks(path)} if as_visits else group_walks_by_person(path)
        for path in paths
    ]
    paired = resolve_pairing(groups, paired)
    all_walks = [walk for group in groups for walks in group.values() for walk in walks]
    check_disjoint_paths(all_walks, paths, output_directory)
    external_covariates = _read_external_covariates(covariate_table, covariate_names, groups, paths, paired)
    common_parent = next(
        (
            parent
            for parent in paths[0].absolute().parents
            if all(parent in path.absolute().parents for path in paths)
        ),
        Path(),
    )
    with open_output_directory(output_directory, force=force, inputs=all_walks) as temporary_directory:
        task = functools.partial(_read_stances, hints=hints, common_parent=common_parent)
        visits = [walks for group in groups for walks in group.values()]
        stances_by_source = read_at_common_threshold(task, visits, list, selection=selection, batch=batch)
        conditions = _group_stances(groups, stances_by_source)
        design = StudyDesign.PAIRED_GROUPS if paired else StudyDesign.GROUPS
        if _UNNAMED_PERSON in groups[0]:
            design = StudyDesign.VISITS
            person = paths[0].name if paths[0].name == paths[1].name else common_parent.name
            conditions = [{person: people[_UNNAMED_PERSON]} for people in conditions]
        comparison: PressureComparison | Study
        if len(paths) == 2 and quantity in ("peak", "integral") and not covariate_names:
            comparison = compare_pair(conditions, design, cast("PressureQuantity", quantity), permutations)
        else:
            comparison = compare_conditions(
                conditions,
                design,
                quantity=quantity,
                covariate_names=covariate_names,
                external_covariates=external_covariates,
                permutations=permutations,
            )
        loaded_walks = [walk for walk in all_walks if walk.source in stances_by_source]
        caveats = _list_caveats(comparison, groups, loaded_walks, batch, common_parent)
        caveats += _list_marked_sources(conditions)
        caveats += _list_covariate_caveats(comparison, external_covariates)
        if (comparison.contact_threshold_kpa or 0) > selection.contact_threshold_kpa:
            caveats.append(
                f"The contact threshold was raised to {comparison.contact_threshold_kpa:g} kPa, the highest "
                "floor of the sensors, in all images and measures."
            )
        names = [_get_display_name(path, common_parent) for path in paths]
        if isinstance(comparison, Study):
            write_study_page(temporary_directory / PAGE_NAME, comparison, names, caveats)
            write_study_files(temporary_directory, comparison)
        else:
            write_comparison_page(temporary_directory / PAGE_NAME, comparison, names, caveats)
            write_arrays(temporary_directory / "arrays.npz", comparison)
            write_tables(temporary_directory, comparison)
    return comparison, caveats


def _read_external_covariates(
    table: Path | None,
    names: Sequence[str],
    groups: Sequence[WalksByPerson],
    paths: Sequence[Path],
    paired: bool,
) -> dict[str, ValuesByUnit]:
    """Return the columns of `table`, and the visits' recorded masses unless it has a column of masses."""
    if _UNNAMED_PERSON in groups[0]:
        if table:
            raise InputError("--covariate-table describes people. Give groups, with a directory for each.")
        return {}
    covariates = {}
    if table:
        covariates = read_covariate_table(
            table, names, groups, [path.absolute().name for path in paths], paired
        )
        if unknown_names := [name for name in names if name not in {*covariates, *MEASURES, MASS_COVARIATE}]:
            raise InputError(f"{unknown_names[0]!r} is no measure, and no column of {table}. Correct it.")
    if MASS_COVARIATE in names and MASS_COVARIATE not in covariates:
        covariates[MASS_COVARIATE] = read_recorded_masses(groups, paired)
    return covariates


def _list_covariate_caveats(
    comparison: PressureComparison | Study, covariates: Mapping[str, ValuesByUnit]
) -> list[str]:
    if not isinstance(comparison, Study):
        return []
    units = [unit for side in comparison.sides.values() for unit in side.units]
    caveats = []
    for index, name in enumerate(comparison.covariate_names):
        values = {(unit.person, unit.covariates[index]) for unit in units}
        if comparison.design is not StudyDesign.GROUPS and len(values) == len(dict(values)):
            caveats.append(f"Each person is compared with themselves, so their {name} has no effect.")
        elif (
            name == MASS_COVARIATE
            and (masses_kg := covariates.get(name))
            and (people := {unit.person for unit in units if (unit.condition, unit.person) not in masses_kg})
        ):
            caveats.append(f"No recorded mass, so it was estimated: {format_name_list(people)}.")
    return caveats


def _read_stances(
    selection: WalkSelection, walk: WalkFiles, *, hints: Hints, common_parent: Path
) -> list[Stance]:
    source = _get_display_name(walk.source, common_parent)
    return selection.select_stances(iter_corrected_steps(walk, hints), source)


def _group_stances(
    groups: Sequence[WalksByPerson], stances_by_source: Mapping[str, list[Stance]]
) -> list[dict[str, list[Stance]]]:
    """Return each group's stances by person, with duplicates and truncated prints marked."""
    marked_groups = mark_groups(
        [[stances_by_source.get(walk.source, []) for walk in walks] for walks in group.values()]
        for group in groups
    )
    return [
        {name: list(chain.from_iterable(visit)) for name, visit in zip(group, visits, strict=True)}
        for group, visits in zip(groups, marked_groups, strict=True)
    ]


def _list_marked_sources(groups: Sequence[Mapping[str, Sequence[Stance]]]) -> list[str]:
    stances = [stance for group in groups for visit in group.values() for stance in visit]
    return [
        f"Left out as {mark} steps: {format_name_list(sources)}."
        for mark in (StepMark.DUPLICATE, StepMark.TRUNCATED)
        if (sources := {stance.source or "" for stance in stances if stance.mark is mark})
    ]


def _get_display_name(path: str | Path, common_parent: Path) -> str:
    """Return `path` relative to `common_parent`, so that distributed results reveal no private paths."""
    relative_parts = Path(path).absolute().parts[len(common_parent.parts) :]
    return format_filename(Path(*relative_parts))


def _list_caveats(
    comparison: PressureComparison | Study,
    groups: Sequence[WalksByPerson],
    loaded_walks: Sequence[WalkFiles],
    batch: BatchRunner,
    common_parent: Path,
) -> list[str]:
    def list_names(walks: Sequence[WalkFiles]) -> list[str]:
        return [_get_display_name(walk.source, common_parent) for walk in walks]

    excluded_people = [
        f"{name} in {label}"
        for label, group, included in zip(CONDITION_LABELS, groups, comparison.included_stances, strict=False)
        for name in group
        if name != _UNNAMED_PERSON and name not in included
    ]
    walks_with_warnings = [walk for walk in loaded_walks if batch.messages_by_source.get(walk.source)]
    untested_feet = [f"the {side} foot" for side, maps in comparison.sides.items() if not maps.tested.any()]
    corrected_walks = [walk for walk in loaded_walks if read_corrections(walk.pressure)]
    pooled_people = {
        f"{name or 'the visits'} in {label}"
        for label, group in zip(CONDITION_LABELS, groups, strict=False)
        for name, walks in group.items()
        if len({visit.details.condition for visit in group_walks_by_visit(walks)} - {None}) > 1
    }
    names_by_heading = {
        "Pooled over different footwear": sorted(pooled_people),
        "Could not be read": list_names(batch.failed_walks),
        "Read with a warning": list_names(walks_with_warnings),
        "Left out, with nothing to compare": excluded_people,
        "Too few to test": untested_feet,
        "Corrected by hand": list_names(corrected_walks),
    }
    caveats = [
        f"{heading}: {format_name_list(names)}." for heading, names in names_by_heading.items() if names
    ]
    if comparison.plates_differ:
        caveats.append(
            "The plates differ. Coarser sensors read lower peaks, so a difference may be the plates'."
        )
    if not comparison.calibrated:
        caveats.append("The mat is not calibrated: loads are raw counts.")
    return caveats
