"""The `[recognition]` table of the config."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec

from footfall.processing.recognition.scoring.tail import convert_fpir_to_threshold

RecognitionMethod = Literal["default", "cascade", "gait", "concatenation", "cca"]
Rate = Annotated[float, msgspec.Meta(ge=1e-9, le=0.1)]

DEFAULT_FPIR, DEFAULT_DOOR_FPIR = 0.003, 0.0002
DEFAULT_THRESHOLD = convert_fpir_to_threshold(DEFAULT_FPIR)
DEFAULT_CERTAIN_THRESHOLD = convert_fpir_to_threshold(DEFAULT_DOOR_FPIR)
DEFAULT_WALK_GAP_S = 1.5


class RecognitionSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    method: RecognitionMethod = "default"
    fpir: Rate = DEFAULT_FPIR
    """The accepted false-positive identification rate: the fraction of strangers' walks that get a name."""
    door_fpir: Rate = DEFAULT_DOOR_FPIR
    """The accepted fraction of strangers' walks that get a `certain` name, which opens a door."""
    threshold: Annotated[float, msgspec.Meta(ge=-100, le=100)] | None = None
    """Minimum score for an identification. If it is set, it replaces `fpir`."""
    walk_gap_s: Annotated[float, msgspec.Meta(gt=0)] = DEFAULT_WALK_GAP_S
    """A gap of this duration between samples ends a walk."""
    models: Path | None = None
    """An output directory of `footfall train`. None selects the shipped models."""

    @property
    def match_threshold(self) -> float:
        return convert_fpir_to_threshold(self.fpir) if self.threshold is None else self.threshold

    @property
    def certain_threshold(self) -> float:
        """A configured `threshold` above the default also makes the door stricter by the same amount."""
        increase = 0 if self.threshold is None else max(self.threshold - DEFAULT_THRESHOLD, 0)
        return max(convert_fpir_to_threshold(self.door_fpir) + increase, self.match_threshold)

    @property
    def uses_baseline(self) -> bool:
        """Whether `method` is one of Zheng et al.'s, which need the enrolled steps and registered CFPIs."""
        return self.method != "default"
