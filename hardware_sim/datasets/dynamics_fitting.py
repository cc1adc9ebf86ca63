"""Fits `DynamicsModel` to force-plate trials, with moment estimates of the variance components."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from footfall.drivers.frames import Array
from footfall.hardware_sim.datasets.force_curves import ForceTrial
from footfall.hardware_sim.models.dynamics import (
    PHASE_ADVANCE,
    PHASES,
    DynamicsModel,
    decompose_path,
)
from footfall.hardware_sim.people import FOOT_LENGTH_RATIO, GRAVITY_M_S2

FACTOR_COUNT = 28
MIN_TRIAL_COUNT = 3
PLATE_STANCE_FRACTION = 0.97
"""A force plate's stance ends at about 25 N. A pressure mat also registers the toes' last contact."""
MIN_FORCE = 0.02
"""In body weights: the force at both ends of the stance."""


class Condition(NamedTuple):
    """The trials of one subject in one session, footwear and speed."""

    subject: int
    session: int
    shod: bool
    speed: str


class Contrast(NamedTuple):
    """A mean of trials, or a difference of two."""

    values: Array
    """(2 feet, vector)."""
    noise_gain: float
    """Its sampling variance, as a multiple of the variance between steps."""


def measure_dynamics(trial: ForceTrial) -> Array:
    """Return the dynamics vectors of both feet, with the progress in place of the phase advance."""
    plate_phases = np.linspace(0, PLATE_STANCE_FRACTION, trial.force_n.shape[1])
    paths_mm = trial.cop_forward_mm.astype(float) + 1j * trial.cop_lateral_mm
    vectors = []
    for force_n, path_mm in zip(trial.force_n, paths_mm, strict=True):
        force = force_n / (trial.mass_kg * GRAVITY_M_S2)
        force = np.interp(PHASES, [*plate_phases, 1], [0, *force[1:], 0]).clip(MIN_FORCE)
        path = np.interp(PHASES, plate_phases, path_mm) / (1000 * FOOT_LENGTH_RATIO * trial.height_m)
        vectors.append(np.hstack([np.log(force), *decompose_path(path)]))
    return np.array(vectors)


def group_by_condition(trials: Iterable[ForceTrial]) -> dict[Condition, Array]:
    """Return (trials, 2 feet, vector) for each condition that has at least `MIN_TRIAL_COUNT` trials."""
    groups = defaultdict(list)
    for trial in trials:
        groups[Condition(trial.subject, trial.session, trial.shod, trial.speed)].append(
            measure_dynamics(trial)
        )
    return {key: np.array(groups[key]) for key in sorted(groups) if len(groups[key]) >= MIN_TRIAL_COUNT}


def find_contrasts(groups: dict[Condition, Array]) -> dict[str, list[Contrast]]:
    """Return the differences within subjects: "slow", "fast", "shod" and "session"."""
    contrasts: dict[str, list[Contrast]] = {name: [] for name in ("slow", "fast", "shod", "session")}
    for _, subject_conditions in itertools.groupby(groups, lambda condition: condition.subject):
        conditions = list(subject_conditions)
        pairs = [("session", a, b) for a, b in itertools.pairwise(conditions) if a[2:] == b[2:]]
        for a, b in itertools.permutations(conditions, 2):
            if a.shod == b.shod and a.speed == "P" != b.speed:
                pairs.append(("fast" if b.speed == "F" else "slow", a, b))
            elif a.speed == b.speed and b.shod and not a.shod:
                pairs.append(("shod", a, b))
        for name, a, b in pairs:
            difference = groups[b].mean(0) - groups[a].mean(0)
            contrasts[name].append(Contrast(difference, 1 / len(groups[a]) + 1 / len(groups[b])))
    return contrasts


def fit_dynamics_model(data_sets: Sequence[Sequence[ForceTrial]]) -> DynamicsModel:
    """Fit the model. Each data set is centred on its own mean, and has equal weight in the model's mean."""
    set_groups = [group_by_condition(trials) for trials in data_sets]
    mean_progress = _average_sets(_get_first_means(groups, shod=False) for groups in set_groups)[
        PHASE_ADVANCE
    ]
    for vectors in itertools.chain.from_iterable(groups.values() for groups in set_groups):
        vectors[..., PHASE_ADVANCE] = np.interp(vectors[..., PHASE_ADVANCE], mean_progress, PHASES) - PHASES
    barefoot, shod = (
        [_get_first_means(groups, shod=shod) for groups in set_groups] for shod in (False, True)
    )

    all_groups = {condition: vectors for groups in set_groups for condition, vectors in groups.items()}
    residuals = np.concatenate([vectors - vectors.mean(0) for vectors in all_groups.values()])
    step = _sum_products(residuals) / (len(residuals) - len(all_groups))
    contrasts = find_contrasts(all_groups)

    def estimate_covariance(*samples: Sequence[Contrast]) -> Array:
        """Pool the covariances of `samples` about their own means, less the sampling variance."""
        values = [np.array([contrast.values for contrast in sample]) for sample in samples if sample]
        centred = np.concatenate([rows - rows.mean((0, 1)) for rows in values])
        noise_gain = np.mean([contrast.noise_gain for contrast in itertools.chain(*samples)])
        return np.asarray(_sum_products(centred) / (len(centred) - len(values)) - noise_gain * step)

    covariances = (  # In the order of VariationSource.
        estimate_covariance(*barefoot, *shod),
        step,
        estimate_covariance(contrasts["session"]),
        estimate_covariance(contrasts["slow"], contrasts["fast"]),
        estimate_covariance(contrasts["shod"]),
    )
    scales = np.sqrt(step.sum(0).diagonal())
    scales = np.where(scales > 1e-9, scales, np.inf)
    return DynamicsModel(
        mean=_average_sets(barefoot),
        mean_progress=mean_progress,
        slow_effect=_average_sets([contrasts["slow"]]),
        fast_effect=_average_sets([contrasts["fast"]]),
        shod_effect=_average_sets([contrasts["shod"]]),
        loadings=np.array(
            [[_compute_loadings(part, scales) for part in covariance] for covariance in covariances]
        ),
    )


def _get_first_means(groups: dict[Condition, Array], *, shod: bool) -> list[Contrast]:
    """Return each subject's mean of their first session at the preferred speed."""
    means: dict[int, Contrast] = {}
    for condition, vectors in groups.items():
        if condition.shod == shod and condition.speed == "P":
            means.setdefault(condition.subject, Contrast(vectors.mean(0), 1 / len(vectors)))
    return list(means.values())


def _average_sets(samples: Iterable[Sequence[Contrast]]) -> Array:
    means = [np.mean([contrast.values for contrast in sample], (0, 1)) for sample in samples if sample]
    return np.asarray(np.mean(means, 0))


def _sum_products(values: Array) -> Array:
    """Return the scatter matrices of the shared and the unilateral part of (rows, 2 feet, vector)."""
    left, right = values.transpose(1, 0, 2)
    return np.array([(left.T @ right + right.T @ left) / 2, (left - right).T @ (left - right) / 2])


def _compute_loadings(covariance: Array, scales: Array) -> Array:
    """Return (factors, vector) loadings of the largest non-negative components, in units of `scales`."""
    variances, axes = np.linalg.eigh(covariance / np.outer(scales, scales))
    axes *= np.sign(axes.sum(0))  # The sign of an eigenvector differs between LAPACK builds.
    loadings = (axes * np.sqrt(variances.clip(0))).T[: -FACTOR_COUNT - 1 : -1]
    return np.asarray(loadings * np.nan_to_num(scales, posinf=0))
