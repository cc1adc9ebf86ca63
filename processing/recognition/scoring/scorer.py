"""One-to-one comparison of walks with references."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.recognition.scoring.calibration import ScoreCalibration
from footfall.processing.recognition.scoring.evidence import PopulationPrior, SiteModel
from footfall.processing.recognition.scoring.foot_reference import (
    FOOTWEAR_CLUSTER_DISTANCE,
    FootReference,
    cluster_steps,
)
from footfall.processing.recognition.scoring.probes import ProbeBatch, select_probe_steps
from footfall.processing.recognition.scoring.reference_matrix import ReferenceMatrix
from footfall.processing.recognition.types import EncodedStep


class LogLikelihoodRatios(NamedTuple):
    """Natural logarithms, with -inf where nothing is comparable."""

    walks: Array
    """(walks, subjects), from all the evidence."""
    steps: Array
    """(steps, subjects), from each step's images alone."""


@dataclass(frozen=True, eq=False)
class FootScorer:
    """The gallery-independent part of the model."""

    prior: PopulationPrior
    calibration: ScoreCalibration

    def cluster_steps(
        self, footprints: Sequence[EncodedStep], max_distance: float = FOOTWEAR_CLUSTER_DISTANCE
    ) -> list[list[EncodedStep]]:
        return cluster_steps(footprints, self.prior.image.whitening, max_distance)

    def build_reference(self, walks: Sequence[Sequence[EncodedStep]]) -> FootReference | None:
        """Return the reference of the complete steps in `walks`, or None if there is none."""
        return FootReference.from_walks(walks, self.prior.image.whitening)

    def score_probes(
        self, probes: ProbeBatch, references: ReferenceMatrix, site: SiteModel
    ) -> LogLikelihoodRatios:
        probes = references.normalise_probes(probes)
        steps = self.calibration.image.compute_log_ratios(site.compare_images(probes, references))
        dynamics = self.calibration.dynamics.compute_log_ratios(site.compare_dynamics(probes, references))
        walks = self.calibration.fusion.compute_log_ratios(site.combine_terms(probes, steps, dynamics))
        return LogLikelihoodRatios(walks, steps)

    def compare_steps(
        self,
        reference: FootReference | None,
        footprints: Sequence[EncodedStep],
        site: SiteModel | None = None,
    ) -> float | None:
        """Return the log-likelihood ratio that `footprints` are of `reference`, or None if incomparable.

        A gallery's `site` discriminates better than the default, which is the prior alone.
        """
        steps = select_probe_steps(footprints)
        if not (reference and steps):
            return None
        site = site or self._prior_site
        references = ReferenceMatrix.from_references([reference], site.raw_force_offset)
        ratio = self.score_probes(ProbeBatch.from_walks([steps]), references, site).walks.item()
        return round(ratio, 3) if np.isfinite(ratio) else None

    @functools.cached_property
    def _prior_site(self) -> SiteModel:
        return SiteModel(self.prior, [])
