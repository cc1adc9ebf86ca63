"""Checks that the walks of one source belong to one subject, so that their measures can be averaged.

It uses the footstep recognition model without a gallery. That model tolerates changes of speed and footwear,
so it misses some pairs of similar subjects. It cannot score a partial footprint or a peak pressure image.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from footfall.processing.measures.stance import Stance
from footfall.processing.steps.step import Step, StepVerdict
lazy from footfall.processing.recognition.models import DEFAULT_MODELS
lazy from footfall.processing.recognition.scoring.single_subject import (
    SingleSubjectSettings,
    compare_groups,
    find_non_mated_groups,
)
lazy from footfall.processing.recognition.types import EncodedStep

MAX_STEPS_PER_WALK, MAX_STEPS_PER_SUBJECT = 4, 12
"""Limits on the steps that are compared. More steps add little accuracy."""
MIN_NON_MATED_STEP_COUNT = 2
"""A rejection refuses the whole source, so one atypical step must not cause it."""
MAX_SUBJECT_COUNT = 8
"""Walks are no longer clustered once this many subjects have been found."""


class SingleSubjectCheck:
    """Collects a source's tracked steps, with frames. Nothing is encoded until a second walk appears."""

    def __init__(self) -> None:
        self._walks: dict[int, list[EncodedStep]] = {}
        self._pending_steps: list[Step] = []

    def add_step(self, step: Step) -> None:
        if step.verdict is StepVerdict.REJECTED:
            return
        walk_steps = self._walks.setdefault(step.walk, [])
        if step.complete and step.human and len(walk_steps) + len(self._pending_steps) < MAX_STEPS_PER_WALK:
            self._pending_steps.append(step)
        if len(self._walks) > 1 and self._pending_steps:
            for pending_step in self._pending_steps:
                encoded = DEFAULT_MODELS.encoder.encode_step(pending_step)
                if encoded.is_complete:
                    self._walks[pending_step.walk].append(replace(encoded, step=encoded.step.drop_frames()))
            self._pending_steps = []

    def group_walks_by_subject(self) -> list[list[int]]:
        """Return each subject's walk numbers, or an empty list if there is only one subject."""
        return cluster_walks_by_subject(self._walks) if len(self._walks) > 1 else []


def cluster_walks_by_subject(walks: Mapping[int, list[EncodedStep]]) -> list[list[int]]:
    """Return clusters of the walk numbers in `walks`, or an empty list unless a cluster is non-mated.

    Each walk joins the cluster with the highest log-likelihood ratio, or starts a new one.
    """
    scorer = DEFAULT_MODELS.scorer
    settings = SingleSubjectSettings(min_probe_count=MIN_NON_MATED_STEP_COUNT)
    cluster_walks: list[list[int]] = []
    cluster_steps: list[list[EncodedStep]] = []
    for number, walk_steps in walks.items():
        if walk_steps and len(cluster_walks) < MAX_SUBJECT_COUNT:
            log_ratios = [compare_groups(walk_steps, steps, scorer)[0] for steps in cluster_steps]
            best_index = int(np.argmax([*log_ratios, 0]))
            if best_index == len(cluster_walks):
                cluster_walks.append([])
                cluster_steps.append([])
            cluster_walks[best_index].append(number)
            cluster_steps[best_index] = (cluster_steps[best_index] + walk_steps)[:MAX_STEPS_PER_SUBJECT]
    non_mated_indices = find_non_mated_groups(cluster_steps, [], scorer, settings)
    return cluster_walks if non_mated_indices else []


def has_interleaved_walks(stances: Sequence[Stance]) -> bool:
    """Return whether the steps of two walks are interleaved, which means that two people walk at once."""
    walk_numbers = [
        number for number, _ in groupby(stance.step.walk for stance in stances if stance.is_steady)
    ]
    return len(walk_numbers) > len(set(walk_numbers))
