"""The station's stages, run sequentially in one process, for files and for the Python API."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from footfall.drivers.frames import Frame, MatFrames
from footfall.processing.access_control.actions import DoorResult
from footfall.processing.corrections import Correction
from footfall.processing.footstep_stage import FootstepStage
from footfall.processing.gait.clip import EncodedGaitCycle
from footfall.processing.gait.stage import GaitStage
from footfall.processing.recognition.cascade import Cascade
from footfall.processing.recognition.encoding.encoder import StepEncoder
from footfall.processing.recognition.models import DEFAULT_MODELS
from footfall.processing.recognition.settings import DEFAULT_WALK_GAP_S
from footfall.processing.recognition.types import Decision, EncodedStep, Walk, WalkUpdate
from footfall.processing.sample_problem import SampleProblem
from footfall.processing.steps.step import MatObject, Step
from footfall.processing.tracking.offline_tracking import find_concurrent_steps
from footfall.processing.tracking.stream_merger import StreamItem, StreamName, Watermark
from footfall.processing.tracking.walk_stage import WalkStage, WalkStageResult


def iter_stream_items(
    frames: Iterable[Frame], footstep_stage: FootstepStage
) -> Iterator[tuple[StreamName, StreamItem]]:
    """Yield the results and watermarks that the footstep and gait workers would publish for `frames`."""
    gait_stage = GaitStage()
    for frame in frames:
        if isinstance(frame, MatFrames):
            yield from (("mat", item) for item in footstep_stage.push(frame))
            yield "mat", Watermark(time_s=float(frame.time_s[-1]))
        else:
            yield "camera", Watermark(time_s=frame.time_s)
            _, cycles = gait_stage.push(frame)
            yield from (("camera", cycle) for cycle in cycles)
    yield from (("mat", item) for item in footstep_stage.flush())
    yield from (("camera", cycle) for cycle in gait_stage.flush())
    footstep_stage.corrector.check_all_applied()


def collect(
    frames: Iterable[Frame], encoder: StepEncoder | None = None, corrections: Sequence[Correction] = ()
) -> Walk:
    """Collect all steps and gait cycles in `frames` as the evidence of one person.

    Args:
        frames: Mat and video frames in time order, for example from `footfall.drivers.readers.stream`.
        encoder: Computes the step features. The default uses the shipped models.
        corrections: Manual corrections for this source.

    Returns:
        One walk. Steps that are concurrent with another walker's could be anyone's, so they have a `problem`
        and no features. If there are any such steps, the gait cycles are omitted.

    Raises:
        InputError: If a correction matches no step.
    """
    stage = FootstepStage(encoder or DEFAULT_MODELS.encoder, corrections, emit_snapshots=False)
    items = [item for _, item in iter_stream_items(frames, stage) if not isinstance(item, Watermark)]
    encoded_steps = [item for item in items if isinstance(item, EncodedStep)]
    concurrent_steps = find_concurrent_steps([encoded.step for encoded in encoded_steps])
    for index, encoded in enumerate(encoded_steps):
        if encoded.step in concurrent_steps:
            encoded_steps[index] = replace(
                encoded, features=None, problem=SampleProblem.CONCURRENT_WALKER_ON_MAT
            )
    cycles = [] if concurrent_steps else [item for item in items if isinstance(item, EncodedGaitCycle)]
    return Walk(encoded_steps, [cycle.reject_if_concurrent() for cycle in cycles])


def run_pipeline(
    frames: Iterable[Frame], stage: WalkStage, corrections: Sequence[Correction] = ()
) -> Iterator[WalkUpdate | MatObject | DoorResult]:
    """Yield the results that a station would produce or, if there are none, one final empty decision."""
    cascade = stage.identifier.cascade
    footstep_stage = FootstepStage(cascade.models.encoder, corrections)
    has_results = False
    for result in _run_walk_stage(iter_stream_items(frames, footstep_stage), stage):
        if not isinstance(result, Watermark):
            has_results |= not isinstance(result, DoorResult)
            yield result
    if not has_results:
        yield WalkUpdate(decision=replace(cascade.decide(Walk()), final=True), walk=Walk())


def walks(
    frames: Iterable[Frame],
    cascade: Cascade,
    corrections: Sequence[Correction] = (),
    *,
    walk_gap_s: float = DEFAULT_WALK_GAP_S,
    paired: bool = False,
) -> Iterator[Walk]:
    """Separate `frames` into the evidence of each walker.

    Args:
        frames: Mat and video frames in time order.
        cascade: The recogniser, whose step similarity helps to assign steps to walkers.
        corrections: Manual corrections for this source.
        walk_gap_s: A walk ends this long after its last step.
        paired: True for a pressure file and a video whose clocks may differ. Walks then stay open until the
            end of `frames`.

    Yields:
        Each walk when it ends, with the same number that `identify` gives it.

    Raises:
        InputError: If a correction matches no step.
    """
    for result in run_pipeline(frames, WalkStage(cascade, walk_gap_s=walk_gap_s, paired=paired), corrections):
        if isinstance(result, WalkUpdate) and result.decision.final and result.walk.number:
            yield result.walk


def identify(
    frames: Iterable[Frame], cascade: Cascade, *, walk_gap_s: float = DEFAULT_WALK_GAP_S
) -> Iterator[Step | Decision]:
    """Identify each walker in `frames`, as a station would.

    Args:
        frames: Mat and video frames in time order.
        cascade: The recogniser, for example from `Gallery.cascade()`.
        walk_gap_s: A walk ends this long after its last step.

    Yields:
        Each finished `Step` followed by the updated `Decision` on its walk, and a final `Decision` for each
        walk. If nothing is detected, there is one final decision with no person.
    """
    for result in run_pipeline(frames, WalkStage(cascade, walk_gap_s=walk_gap_s)):
        if not isinstance(result, WalkUpdate):
            continue
        if result.footprint is None:
            yield result.decision
        elif not result.footprint.step.down:
            yield result.footprint.step
            yield result.decision


def _run_walk_stage(
    items: Iterable[tuple[StreamName, StreamItem]], stage: WalkStage
) -> Iterator[WalkStageResult]:
    for stream, item in items:
        yield from stage.push(stream, item)
    yield from stage.flush()
