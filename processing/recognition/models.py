"""Loads the step encoder and the foot scorer from a model directory."""

import functools
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import msgspec
import numpy as np
from zlib_ng import zlib_ng

from footfall.drivers.errors import InputError
from footfall.drivers.frames import Array
from footfall.processing.gait.features import descriptor as gait_features
from footfall.processing.onnx_network import OnnxNetwork
from footfall.processing.recognition.covariates import (
    COVARIATE_ARRAY_KEYS,
    LEARNED_COVARIATES,
    CovariateModel,
    DynamicsCovariate,
)
from footfall.processing.recognition.encoding.encoder import StepEncoder
from footfall.processing.recognition.scoring.calibration import ScoreCalibration
from footfall.processing.recognition.scoring.evidence import PopulationPrior
from footfall.processing.recognition.scoring.plda import (
    DYNAMICS_SETTINGS,
    IMAGE_SETTINGS,
    PldaPrior,
    PldaSettings,
)
from footfall.processing.recognition.scoring.scorer import FootScorer

SHIPPED_MODEL_DIRECTORY = Path(__file__).with_name("shipped")
LOCATOR_FILE = "locator.onnx"
EMBEDDER_FILE = "embedder.onnx"
BASIS_FILE = "basis.npz"
PRIOR_FILE = "prior.npz"
DYNAMICS_FILE = "dynamics.npz"
CALIBRATION_FILE = "calibration.json"
FEATURES_VERSION = 7
"""Increment on any change to the step features or to `FootReference`, so that galleries rebuild templates."""


@dataclass(frozen=True)
class RecognitionModels:
    """A handle on a model directory. Files are loaded on first use, so it is cheap to create and to
    pickle."""

    directory: Path | None = None
    """None selects the shipped models."""

    @property
    def encoder(self) -> StepEncoder:
        return _load_encoder(self.directory or SHIPPED_MODEL_DIRECTORY)

    @property
    def scorer(self) -> FootScorer:
        return _load_scorer(self.directory or SHIPPED_MODEL_DIRECTORY)

    @property
    def version(self) -> str:
        """Cache key of templates. A template of another version must be rebuilt from the stored samples."""
        checksum = _compute_checksum(self.directory or SHIPPED_MODEL_DIRECTORY)
        return f"{FEATURES_VERSION}.{checksum:x}.{gait_features.DESCRIPTOR_VERSION}"


DEFAULT_MODELS = RecognitionModels()


@functools.cache
def _load_encoder(directory: Path) -> StepEncoder:
    locator = _load_network(directory / LOCATOR_FILE)
    embedder = _load_network(directory / EMBEDDER_FILE)
    with _translate_load_errors(directory / BASIS_FILE):
        arrays = _load_arrays(directory / BASIS_FILE)
        return StepEncoder(
            locator=locator,
            embedder=embedder,
            pixel_indices=arrays["used"],
            mean=arrays["mean"].astype(np.float32),
            basis=arrays["basis"].astype(np.float32),
        )


def build_plda_prior(
    arrays: Mapping[str, Array], covariates: Sequence[str], settings: PldaSettings
) -> PldaPrior:
    """Convert the arrays of `prior.npz` or `dynamics.npz`, which have a model for each of `covariates`."""
    columns = [arrays.get(key, [None] * len(covariates)) for key in COVARIATE_ARRAY_KEYS]
    return PldaPrior(
        mean=arrays["mean"].astype(np.float32),
        between=arrays["between"].astype(np.float32),
        within=arrays["within"].astype(np.float32),
        covariate_models={
            name: CovariateModel(*row) for name, *row in zip(covariates, *columns, strict=True)
        },
        settings=settings,
    )


def build_dynamics_prior(arrays: Mapping[str, Array]) -> PldaPrior:
    return build_plda_prior(arrays, list(DynamicsCovariate)[1:], DYNAMICS_SETTINGS)


def load_prior(directory: Path) -> PopulationPrior:
    with _translate_load_errors(directory / PRIOR_FILE):
        arrays = _load_arrays(directory / PRIOR_FILE)
        image, sole_weights = build_plda_prior(arrays, LEARNED_COVARIATES, IMAGE_SETTINGS), arrays["soles"]
    with _translate_load_errors(directory / DYNAMICS_FILE):
        dynamics = build_dynamics_prior(_load_arrays(directory / DYNAMICS_FILE))
    return PopulationPrior(image=image, dynamics=dynamics, sole_weights=sole_weights)


@functools.cache
def _load_scorer(directory: Path) -> FootScorer:
    prior = load_prior(directory)
    with _translate_load_errors(directory / CALIBRATION_FILE):
        calibration = msgspec.json.decode((directory / CALIBRATION_FILE).read_bytes(), type=ScoreCalibration)
    return FootScorer(prior, calibration)


@functools.cache
def _compute_checksum(directory: Path) -> int:
    """Return the CRC-32 of the files that templates depend on, which exclude the calibration."""
    checksum = 0
    for name in (LOCATOR_FILE, EMBEDDER_FILE, BASIS_FILE, PRIOR_FILE):
        with _translate_load_errors(directory / name):
            checksum = zlib_ng.crc32((directory / name).read_bytes(), checksum)
    return checksum


def _load_network(path: Path) -> OnnxNetwork:
    with _translate_load_errors(path):
        return OnnxNetwork(path.read_bytes())


def _load_arrays(path: Path) -> dict[str, Array]:
    with np.load(path) as file:
        return dict(file)


@contextmanager
def _translate_load_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile, cv2.error) as error:
        # OpenCV's messages have several lines.
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise InputError(
            f"cannot load {path}: {cause}. "
            "Set recognition.models to an output directory of `footfall train`, or leave it out."
        ) from error
