"""Input and output types of recognition: encoded steps, walks, candidates and decisions."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, Protocol, Self

import msgspec

from footfall.drivers.frames import Array
from footfall.processing.gait.clip import EncodedGaitCycle
from footfall.processing.recognition.covariates import StepPart
from footfall.processing.sample_problem import SampleProblem
from footfall.processing.steps.step import Step

EMBEDDING_SIZE = 128
"""A feature vector starts with a network embedding of this size."""
STANCE_TIME_INDEX, FORCE_INDEX = -2, -1
STANCE_TIME_WEIGHT, FORCE_WEIGHT = 27, 45
"""A feature vector ends with log stance time and log mean force, multiplied by these weights."""

Direction = Literal["in", "out"]
_INSUFFICIENT_EVIDENCE_PREFIX = "too little evidence: "


class DecisionReason(StrEnum):
    """Why a decision does or does not name a person.

    The values "too little evidence: <problems>" are pseudo-members, like the combinations of an `enum.Flag`.
    They have the name "INSUFFICIENT_EVIDENCE" and are not singletons, so compare reasons with `==`.
    """

    MATCH = "match"
    STRANGER = "stranger"
    AMBIGUOUS_MATCH = "two enrolled people fit alike"
    MULTIPLE_SUBJECTS = "the steps are not all one person's"
    MODALITY_CONFLICT = "feet and video disagree"
    EMPTY_GALLERY = "nobody is enrolled"
    NO_FOOT_REFERENCES = "nobody is enrolled on a mat"
    NO_GAIT_REFERENCES = "nobody is enrolled on video"
    UNIT_MISMATCH = "enrolled on a mat with other units"
    NO_LONGER_ENROLLED = "no longer enrolled"
    BASELINE_CONFLICT = "the default method names someone else"
    BASELINE_INSUFFICIENT_EVIDENCE = "too little evidence for this method"

    @classmethod
    def from_problems(cls, problems: Iterable[SampleProblem]) -> Self:
        """Return the reason for a walk with no usable sample, whose samples had these `problems`."""
        return cls(_INSUFFICIENT_EVIDENCE_PREFIX + (", ".join(problems) or "no step, and nobody in view"))

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        if not (isinstance(value, str) and value.startswith(_INSUFFICIENT_EVIDENCE_PREFIX)):
            return None
        reason = str.__new__(cls, value)
        reason._name_, reason._value_ = "INSUFFICIENT_EVIDENCE", value
        return reason


class VerificationResult(StrEnum):
    """The outcome of a one-to-one comparison of a walk with a claimed person."""

    MATCH = "match"
    MISMATCH = "mismatch"
    INCONCLUSIVE = "inconclusive"


class DenyReason(StrEnum):
    """Why a named walker or a presented card was not admitted."""

    SUSPENDED = "suspended"
    FORGOTTEN = "forgotten"
    """The person was erased, and the cascade has not been refitted yet."""
    OFFLINE = "offline"
    """The site's gallery has been unreachable for longer than `site.offline_s`."""
    REPEATED = "repeated"
    """The walk's frames repeat those of an earlier walk."""
    STALE = "stale"
    """When the name became certain, nothing showed that the walker was still there."""
    UNCERTAIN = "uncertain"
    EXPIRED = "expired"
    WRONG_DOOR = "wrong_door"
    WATCHLIST = "watchlist"
    """The person is marked "alert, don't open"."""
    DISPUTED = "disputed"
    """The learnt reference may be of someone else who used the person's card, so only the card admits."""
    WRONG_DIRECTION = "wrong_direction"
    NO_CARD = "no_card"
    """The door demands a card and none was presented, or its panel needs one and the person has none."""
    UNKNOWN_CARD = "unknown_card"
    REVOKED = "revoked"
    LOST = "lost"
    """The card was reported lost."""
    MISMATCH = "mismatch"
    """This and the following are why a valid card did not open a door that demands footsteps too."""
    INCONCLUSIVE = "inconclusive"
    NO_WALKER = "no_walker"
    SEVERAL_WALKERS = "several_walkers"
    OUTAGE = "outage"
    """The mat or the recogniser is down."""


@dataclass(frozen=True, slots=True, weakref_slot=True, kw_only=True, eq=False)
class EncodedStep:
    """A step with its canonical CFPI and its feature vector."""

    step: Step
    cfpi_kpa_s: Array | None = None
    """The CFPI rotated toes up, neither scaled nor mirrored, on a grid of `ZEBRIS_PITCH_MM`."""
    features: Array | None = None
    """The features of the pressure images."""
    dynamics: Array | None = None
    """The features of the force and the centre of pressure. Only a complete step has them."""
    problem: SampleProblem | None = None
    """Why the step failed the quality check. If it is set, `features` is None."""
    part: StepPart = StepPart.COMPLETE
    """The part of the step that `features` encodes."""
    arrived_s: float | None = None
    """Live, the station time at which the step's last frame reached the computer."""
    digests: tuple[bytes, ...] = ()
    """Live, digests of some of its raw frames, by which a replayed step is detected."""

    @property
    def is_complete(self) -> bool:
        return self.features is not None and self.part == StepPart.COMPLETE

    @property
    def exclusion_reason(self) -> SampleProblem | None:
        """Why the step cannot be enrolled, or None. A partial step can be a probe, but not a reference."""
        if self.problem or self.part == StepPart.COMPLETE:
            return self.problem
        return SampleProblem.STANDING_STILL if self.step.complete else SampleProblem.PARTIAL_STEP


class Walk(msgspec.Struct, eq=False):
    """The steps and gait cycles of one person's pass."""

    footprints: list[EncodedStep] = msgspec.field(default_factory=list)
    gaits: list[EncodedGaitCycle] = msgspec.field(default_factory=list)
    number: int = 0
    """Sequence number of the walk within its source, from 1."""
    has_concurrent_walker: bool = msgspec.field(default=False, name="company")
    """Another person was on the mat at the same time."""


@dataclass(frozen=True, slots=True)
class Candidate:
    person: str
    score: float


@dataclass(frozen=True, slots=True)
class Verification:
    result: VerificationResult
    log_likelihood_ratio: float | None = None
    """Natural logarithm; positive favours the claimed person. None without a usable step or a reference."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    """The identification result for a walk, from the samples received so far."""

    walk: int = 0
    """Sequence number of the walk within its source, from 1."""
    time_s: float = 0.0
    final: bool = False
    """The walk has ended, so no later decision replaces this one."""
    heading_deg: float | None = None
    """The walker's latest direction of travel, clockwise from the direction towards row 0."""
    direction: Direction | None = None
    person: str | None
    """The identified person, or None; `reason` says why."""
    reason: DecisionReason
    certain: bool = False
    """The foot score reaches the stricter threshold of `recognition.door_fpir`, so a door may open."""
    candidates: tuple[Candidate, ...] = ()
    """The top ten after both stages of the cascade, by descending score."""
    foot_candidates: tuple[Candidate, ...] = ()
    """The top ten after the foot stage."""
    threshold: float | None = None
    """Minimum score for an identification. None if the candidates have no log-odds scores."""
    steps: int = 0
    """Number of usable steps."""
    cycles: int = 0
    """Number of usable gait cycles."""
    ignored: tuple[SampleProblem, ...] = ()
    """The distinct problems of the samples that were excluded."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class WalkUpdate:
    """A decision together with the walk that it was computed from."""

    decision: Decision
    walk: Walk
    footprint: EncodedStep | None = None
    """The step that was just added to the walk. It may still be in stance."""
    bypass_s: tuple[float, float] | None = None
    """The first and last time in view, if the camera saw this person pass beside a walker on the mat."""


class Ranker(Protocol):
    """A closed-set method: it ranks the enrolled people, but cannot reject a non-mated walk."""

    def rank_candidates(self, walk: Walk) -> list[Candidate]:
        """Return candidates by descending score, or an empty list if `walk` lacks the required modality."""
