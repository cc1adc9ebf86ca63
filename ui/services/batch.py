"""Maps a function over walks: in this process for small batches, else on all cores or a Dask cluster."""

import functools
import logging
import os
import signal
import sys
import threading
import time
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
lazy from concurrent.futures import BrokenExecutor

lazy import distributed
lazy import joblib

from footfall.drivers.common.atomic import remove_temporary_directories
from footfall.drivers.common.system import wait_for_parent
from footfall.drivers.errors import InputError, collect_log_records, require_extra
from footfall.drivers.readers.walk_discovery import WalkFiles

type WalkFunction[T] = Callable[[WalkFiles], T]
type ProgressTracker = Callable[[Iterable[Any], str, int], Iterable[Any]]
"""Takes items, a label and the item count, and yields the items while it displays the progress."""

WORKER_START_S = 1.0
"""The approximate time to start the worker processes, excluding the function's warm-up."""
MAX_WARM_UP_S = 3.0
"""The assumed upper bound on the time that a first call spends on imports and on loading models."""
MIN_TIMING_SAMPLE_S = 0.2
"""The minimum total time from which the time per walk can be estimated."""

log = logging.getLogger("footfall")


@dataclass(slots=True)
class WalkTaskResult[T]:
    """The outcome of the function on one walk."""

    results: list[T] = field(default_factory=list)
    """The return value as the only element, or empty if the function failed."""
    messages: list[tuple[int, str]] = field(default_factory=list)
    """The (level, text) pairs that the parent process has yet to log."""
    warnings: list[str] = field(default_factory=list)


@dataclass(slots=True, kw_only=True)
class BatchRunner:
    jobs: int | None = None
    """The number of processes. None uses all cores as soon as that is estimated to save time."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers must see the files under the same paths."""
    track_progress: ProgressTracker = field(default=lambda items, _label, _total: items)
    failed_walks: list[WalkFiles] = field(default_factory=list)
    messages_by_source: dict[str, list[str]] = field(default_factory=dict)
    """The warnings and errors that were logged for each source, such as a truncated or corrupt file."""

    def map_walks[T](
        self, function: WalkFunction[T], walks: Sequence[WalkFiles], label: str = "Reading"
    ) -> Iterator[tuple[WalkFiles, T]]:
        """Yield each walk with its result, in order.

        A walk that fails is logged, added to `failed_walks` and skipped. If all fail, the process exits with
        status 1. `function` must be importable, or a `functools.partial` of an importable function, and its
        results should be small, because they are sent between processes.
        """
        if self.scheduler:
            outcomes = _run_on_cluster(function, walks, self.scheduler)
        else:
            outcomes = _run_locally(function, walks, self.jobs)
        success_count = 0
        for outcome, walk in zip(self.track_progress(outcomes, label, len(walks)), walks, strict=True):
            for level, message in outcome.messages:
                log.log(level, "%s", message)
            errors = [message for level, message in outcome.messages if level >= logging.ERROR]
            if outcome.warnings or errors:
                self.messages_by_source[walk.source] = outcome.warnings + errors
            if outcome.results:
                success_count += 1
                yield walk, outcome.results[0]
            else:
                self.failed_walks.append(walk)
        if walks and not success_count:
            sys.exit(1)


def should_start_workers(first_s: float, later_s: float, completed_count: int, remaining_count: int) -> bool:
    """Return whether worker processes would finish the remaining walks sooner.

    `first_s` is the time of the first walk. It includes a warm-up that every worker would repeat. `later_s`
    is the total time of the other `completed_count - 1` walks.
    """
    if later_s > MIN_TIMING_SAMPLE_S:
        per_walk_s = later_s / (completed_count - 1)
    elif completed_count == 1:
        per_walk_s = first_s - MAX_WARM_UP_S
    else:
        return False
    serial_s = per_walk_s * remaining_count
    if remaining_count < 2 or serial_s < WORKER_START_S:
        return False
    saved_s = serial_s * (1 - 1 / min(joblib.cpu_count(), remaining_count))
    warm_up_s = min(max(first_s - per_walk_s, 0), MAX_WARM_UP_S)
    return bool(saved_s > WORKER_START_S + warm_up_s)


def _run_locally[T](
    function: WalkFunction[T], walks: Sequence[WalkFiles], jobs: int | None
) -> Iterator[WalkTaskResult[T]]:
    """Run serially, and switch to worker processes when `jobs` or the measured times call for it."""
    first_s = later_s = 0.0
    for index, walk in enumerate(walks):
        remaining_count = len(walks) - index
        if jobs is None:
            use_workers = should_start_workers(first_s, later_s, index, remaining_count)
        else:
            use_workers = min(jobs, remaining_count) > 1
        if use_workers:
            yield from _run_on_workers(function, walks[index:], jobs)
            return
        start_s = time.perf_counter()
        outcome = _run_task(function, walk)
        elapsed_s = time.perf_counter() - start_s
        if index == 0:
            first_s = elapsed_s
        else:
            later_s += elapsed_s
        yield outcome


def _run_on_workers[T](
    function: WalkFunction[T], walks: Sequence[WalkFiles], jobs: int | None
) -> Iterator[WalkTaskResult[T]]:
    # joblib warns about unfinished tasks if the consumer stops early, as on Ctrl-C or a closed pipe.
    warnings.filterwarnings("ignore", ".*adjusting the input task iterator")
    parallel = joblib.Parallel(
        min(jobs or joblib.cpu_count(), len(walks)),
        return_as="generator",
        max_nbytes=None,  # disables memory mapping, which would write large arguments to disk
        initializer=_initialize_worker,
        initargs=(os.getpid(), Path.cwd()),  # joblib reuses its workers only while these are equal
    )
    try:
        yield from parallel(joblib.delayed(_run_remote_task)(function, walk) for walk in walks)
    except BrokenExecutor as error:
        raise InputError("a worker was killed, perhaps for lack of memory. Try --jobs 1.") from error


def _initialize_worker(parent_pid: int, working_directory: Path) -> None:
    """Make this worker ignore SIGINT, and exit when its parent exits for any reason."""
    os.chdir(working_directory)

    def watch_parent() -> None:
        wait_for_parent(parent_pid)
        remove_temporary_directories()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch_parent, daemon=True).start()


def _run_on_cluster[T](
    function: WalkFunction[T], walks: Sequence[WalkFiles], address: str
) -> Iterator[WalkTaskResult[T]]:
    require_extra("distributed", extra="dask", feature="--scheduler")
    try:
        client = distributed.Client(address, timeout=5, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler responds at {address}. Check the address.") from error
    with client:
        if not client.nthreads():
            log.warning("the Dask cluster has no workers yet. Waiting for one.")
        # As a future, the function is transferred once per worker instead of once per walk.
        function_future = client.submit(functools.partial, function, pure=False)
        futures = deque(
            client.submit(_run_remote_task, function_future, _make_paths_absolute(walk), pure=False)
            for walk in walks
        )
        for walk in walks:
            try:
                yield futures.popleft().result()
            except distributed.KilledWorker:
                message = f"{walk.source}: its worker died. Give it more memory."
                yield WalkTaskResult(messages=[(logging.ERROR, message)])


def _make_paths_absolute(walk: WalkFiles) -> WalkFiles:
    return replace(
        walk,
        pressure=walk.pressure and walk.pressure.absolute(),
        video=walk.video and walk.video.absolute(),
        later_segments=tuple(path.absolute() for path in walk.later_segments),
    )


def _run_task[T](function: WalkFunction[T], walk: WalkFiles) -> WalkTaskResult[T]:
    outcome = WalkTaskResult[T]()
    with collect_log_records() as records:
        try:
            outcome.results.append(function(walk))
        except Exception as error:  # one malformed file must not abort a long batch
            outcome.messages.append((logging.ERROR, _format_error(error, walk)))
    outcome.warnings = [record.getMessage() for record in records if record.levelno >= logging.WARNING]
    return outcome


def _run_remote_task[T](function: WalkFunction[T], walk: WalkFiles) -> WalkTaskResult[T]:
    """Run a task in a worker, and return its warnings as messages so that the parent logs them in order."""
    outcome = _run_task(function, walk)
    warning_messages = [(logging.WARNING, message) for message in outcome.warnings]
    return replace(outcome, messages=warning_messages + outcome.messages)


def _format_error(error: Exception, walk: WalkFiles) -> str:
    """Return a one-line message that names the file."""
    if isinstance(error, InputError):
        names_file = any(path and path.name in str(error) for path in (walk.pressure, walk.video))
        return str(error) if names_file else f"{walk.source}: {error}"
    if isinstance(error, OSError):
        return f"{error.filename or walk.source}: {error.strerror or error}. Check the path and the disk."
    frame = traceback.extract_tb(error.__traceback__)[-1]
    location = f"{Path(frame.filename).name}:{frame.lineno}"
    return f"{walk.source}: footfall failed on it ({error!r:.200} at {location}). Please report this."
