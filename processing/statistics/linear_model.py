"""A permutation F test of several conditions at each point of an image or a curve, with covariates.

The residuals of the model without the conditions are permuted (Freedman and Lane), and the largest F of each
permutation controls the family-wise error (Nichols and Holmes).
"""

from typing import NamedTuple

import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.statistics.permutation import (
    DEFAULT_PERMUTATION_COUNT,
    PERMUTATION_BATCH_SIZE,
    TIE_TOLERANCE,
)

RANK_TOLERANCE = 1e-8
"""A standardised column with a smaller norm, after projection, is a combination of the others."""


class FTestResult(NamedTuple):
    f: Array
    p: Array
    """Corrected for all points."""
    min_attainable_p: float


class LinearModel:
    """Values as the sum of a block's mean, linear effects of the covariates and the effect of a condition.

    Args:
        conditions: Each unit's condition, from 0. Every condition must occur.
        blocks: Each unit's block, from 0: its person for repeated measures, and otherwise 0.
        covariates: (units, covariates)
    """

    def __init__(self, conditions: Array, blocks: Array, covariates: Array) -> None:
        self._conditions, self._blocks = conditions, blocks
        self._indicators = np.eye(conditions.max() + 1)[conditions]
        self._covariates = self._subtract_block_means(
            covariates / (np.abs(covariates).max(0) + RANK_TOLERANCE)
        )
        self._nuisance_basis = _compute_basis(self._covariates)
        self._effect_basis = _compute_basis(self._remove_nuisance(self._indicators))
        self.effect_df = self._effect_basis.shape[1]
        self.error_df = len(blocks) - len(np.unique(blocks)) - self._nuisance_basis.shape[1] - self.effect_df

    @property
    def is_confounded(self) -> bool:
        """Whether the covariates or the blocks alone can explain a difference between conditions."""
        return bool(self.effect_df < self._conditions.max())

    def compute_adjusted_means(self, values: Array) -> Array:
        """Return the (conditions, points) means of (units, points) `values`, at the covariates' means."""
        design = np.column_stack([self._subtract_block_means(self._indicators[:, 1:]), self._covariates])
        effects = np.linalg.lstsq(design, self._subtract_block_means(values), rcond=RANK_TOLERANCE)[0]
        offsets = self._indicators.mean(0)[1:] - np.eye(self._indicators.shape[1])[:, 1:]
        return np.asarray(values.mean(0) - offsets @ effects[: offsets.shape[1]])

    def run_f_test(
        self,
        values: Array,
        *,
        sd_floor: float = 1e-6,
        design_effect: float = 1.0,
        permutations: int = DEFAULT_PERMUTATION_COUNT,
    ) -> FTestResult:
        """Test (units, points) `values`. `sd_floor` and `design_effect` are as in `PixelSample`."""
        rng = np.random.default_rng(0)
        orders = np.tile(np.arange(len(values)), (permutations + 1, 1))
        for block in np.unique(self._blocks):
            orders[1:, self._blocks == block] = rng.permuted(orders[1:, self._blocks == block], axis=1)
        residuals = self._remove_nuisance(values).astype(np.float32)
        total_squares = np.square(residuals).sum(0)
        basis = np.column_stack([self._effect_basis, self._nuisance_basis]).T.astype(np.float32)

        def compute_f(batch: Array) -> Array:
            squares = np.square(basis[:, batch] @ residuals)
            error_variance = (total_squares - squares.sum(0)).clip(0) / self.error_df + sd_floor**2
            return np.asarray(squares[: self.effect_df].sum(0) / self.effect_df / error_variance)

        batches = np.array_split(orders, -(-len(orders) // PERMUTATION_BATCH_SIZE))
        null_distribution = np.sort(np.concatenate([compute_f(batch).max(1) for batch in batches]))
        f = compute_f(orders[:1])[0] / design_effect
        p = 1 - null_distribution.searchsorted(f * (1 - TIE_TOLERANCE)) / len(orders)
        # A permutation that only renames the conditions gives the observed F again.
        overlaps = np.einsum("puc,ud->pcd", self._indicators[orders], self._indicators, optimize=True)
        is_renaming = (overlaps > 0).sum((1, 2)) == self._indicators.shape[1]
        return FTestResult(f, p, float(is_renaming.mean()))

    def _subtract_block_means(self, values: Array) -> Array:
        membership = self._blocks[:, None] == np.unique(self._blocks)
        return np.asarray(values - membership @ (membership.T / membership.sum(0)[:, None] @ values))

    def _remove_nuisance(self, values: Array) -> Array:
        centred = self._subtract_block_means(values)
        return np.asarray(centred - self._nuisance_basis @ (self._nuisance_basis.T @ centred))


def _compute_basis(columns: Array) -> Array:
    """Return orthonormal columns that span `columns`."""
    vectors, singular_values, _ = np.linalg.svd(columns, full_matrices=False)
    return np.asarray(vectors[:, singular_values > RANK_TOLERANCE])
