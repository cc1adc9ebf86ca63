"""The biometric template of one enrolled person."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.gait import model as gait_model
from footfall.processing.recognition.scoring.foot_reference import FootReference
from footfall.processing.recognition.scoring.scorer import FootScorer
from footfall.processing.recognition.types import Walk


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class BiometricTemplate:
    """A foot reference and a gait template. Either is None if that modality is not enrolled."""

    feet: FootReference | None
    gait: Array | None

    @classmethod
    def from_walks(cls, walks: Sequence[Walk], scorer: FootScorer) -> Self:
        features_by_pass = defaultdict(list)  # a file is one walk, but may hold several passes
        for walk in walks:
            for gait in walk.gaits:
                if gait.features is not None:
                    features_by_pass[walk, gait.clip.track].append(gait.features)
        gait_features = list(map(np.array, features_by_pass.values()))
        return cls(
            feet=scorer.build_reference([walk.footprints for walk in walks]),
            gait=gait_model.build_gait_template(gait_features) if gait_features else None,
        )
