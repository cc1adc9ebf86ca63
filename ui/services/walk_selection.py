"""Selects the walks of a file that are averaged, and checks that they are one person's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from footfall.drivers.errors import InputError
from footfall.drivers.readers.walk_discovery import WalkFiles
from footfall.processing.measures.contact import DEFAULT_CONTACT_THRESHOLD_KPA
from footfall.processing.measures.single_subject_check import (
    MAX_SUBJECT_COUNT,
    SingleSubjectCheck,
    has_interleaved_walks,
)
from footfall.processing.measures.stance import Stance
from footfall.processing.measures.summary import measure_source
from footfall.processing.steps.step import Step

MAX_LISTED_WALKS = 6
"""The maximum number of walk numbers per person in an error message."""


@dataclass(frozen=True, slots=True)
class WalkSelection:
    """The measuring options. --one-person and --walk each disable the single-subject check."""

    one_person: bool
    walk_numbers: tuple[int, ...] = ()
    contact_threshold_kpa: float = DEFAULT_CONTACT_THRESHOLD_KPA
    force_threshold_n: float = 0.0

    def check_files(self, walks: Sequence[WalkFiles]) -> None:
        if self.walk_numbers and len(walks) > 1:
            raise InputError("--walk selects walks of one file. Give only that file.")

    def select_stances(self, steps: Iterable[Step], source: str) -> list[Stance]:
        """Measure `steps`, and return the stances of the selected walks.

        Raise `InputError` if a selected walk is missing, or if the single-subject check fails.
        """
        subject_check = SingleSubjectCheck()
        should_check = not (self.one_person or self.walk_numbers)
        on_step = subject_check.add_step if should_check else None
        stances = measure_source(
            steps,
            source,
            contact_threshold_kpa=self.contact_threshold_kpa,
            force_threshold_n=self.force_threshold_n,
            on_step=on_step,
        ).stances
        if missing_numbers := set(self.walk_numbers) - {stance.step.walk for stance in stances}:
            raise InputError(f"it has no walk {min(missing_numbers)}. `footfall steps` lists its walks.")
        if should_check:
            _check_single_subject(subject_check, stances)
        if self.walk_numbers:
            return [stance for stance in stances if stance.step.walk in self.walk_numbers]
        return list(stances)


def _check_single_subject(subject_check: SingleSubjectCheck, stances: Sequence[Stance]) -> None:
    if walk_groups := subject_check.group_walks_by_subject():
        cause = _describe_walk_groups(walk_groups)
    elif has_interleaved_walks(stances):
        cause = "several people walk in it at once"
    else:
        return
    raise InputError(
        f"{cause}. Choose with --walk in `report` and `steps`, or leave steps out in `review`. "
        "For one person, give --one-person."
    )


def _describe_walk_groups(walk_groups: list[list[int]]) -> str:
    formatted_groups = []
    for walk_numbers in walk_groups:
        ellipsis = ", …" if len(walk_numbers) > MAX_LISTED_WALKS else ""
        formatted_groups.append(", ".join(map(str, walk_numbers[:MAX_LISTED_WALKS])) + ellipsis)
    qualifier = " or more" if len(walk_groups) == MAX_SUBJECT_COUNT else ""
    walk_list = "; ".join(formatted_groups)
    return f"its walks look like those of {len(walk_groups)}{qualifier} people (walks {walk_list})"
