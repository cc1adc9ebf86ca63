"""Fits the prior of the stride vectors on steps that were rendered from measured force curves."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from footfall.drivers.errors import InputError
from footfall.drivers.frames import Array
from footfall.processing.recognition.covariates import DynamicsCovariate
from footfall.processing.recognition.encoding.dynamics import STEP_SIZE, STRIDE_SIZE

_MIRROR_INDICES = np.r_[STEP_SIZE : 2 * STEP_SIZE, :STEP_SIZE, 2 * STEP_SIZE : STRIDE_SIZE]
"""Exchanges the feet. Every statistic is averaged with its mirror image."""
_SPEED_COVARIATES = {"S": DynamicsCovariate.SLOWER, "F": DynamicsCovariate.FASTER}


class Recording(NamedTuple):
    """The conditions under which some strides of one subject were measured."""

    session: int
    shod: bool
    speed: str
    """"S" for slow, "P" for preferred or "F" for fast."""


def fit_dynamics_prior(subjects: Iterable[Mapping[Recording, Array]]) -> dict[str, Array]:
    """Return the arrays of `dynamics.npz`. Each recording has at least two stride vectors, without NaN."""
    residuals, changes = [], defaultdict(list)
    means: list[Array] = []
    for recordings in subjects:
        residuals += [(rows - rows.mean(0)) / np.sqrt(1 - 1 / len(rows)) for rows in recordings.values()]
        means += {key.shod: rows.mean(0) for key, rows in recordings.items() if key.speed == "P"}.values()
        for first, second in itertools.permutations(recordings, 2):
            if covariate := _find_covariate(first, second):
                changes[covariate].append(recordings[second].mean(0) - recordings[first].mean(0))
    measured = list(DynamicsCovariate)[1:-1]
    if missing := [name for name in measured if len(changes[name]) < 2]:
        raise InputError(
            f"the force curves have fewer than 2 subjects for these changes: {', '.join(missing)}. "
            "Give trials at three speeds, barefoot and shod, and from several sessions."
        )
    offsets = [_compute_mean(np.array(changes[name])) for name in measured]
    noises = [
        _compute_scatter(changes[name] - offset) for name, offset in zip(measured, offsets, strict=True)
    ]
    any_noise = np.mean([_compute_scatter(np.array(changes[name])) for name in measured], 0)
    mean = _compute_mean(np.array(means))
    arrays = {
        "mean": mean,
        "between": _compute_scatter(means - mean),
        "within": _compute_scatter(np.concatenate(residuals)),
        "offset": np.array([*offsets, np.zeros(STRIDE_SIZE)]),
        "noise": np.array([*noises, any_noise]),
    }
    return {name: array.astype(np.float32) for name, array in arrays.items()}


def _find_covariate(reference: Recording, probe: Recording) -> DynamicsCovariate | None:
    if reference.speed != "P":
        return None
    if probe.speed == "P":
        return DynamicsCovariate.SESSION if probe.shod == reference.shod else DynamicsCovariate.FOOTWEAR
    return _SPEED_COVARIATES[probe.speed] if probe.shod == reference.shod else None


def _compute_mean(rows: Array) -> Array:
    return np.asarray((rows + rows[:, _MIRROR_INDICES]).mean(0) / 2)


def _compute_scatter(rows: Array) -> Array:
    rows = np.concatenate([rows, rows[:, _MIRROR_INDICES]], dtype=float)
    return np.asarray(rows.T @ rows / len(rows))
