"""Finds the process that makes the mat's frames too old to admit anyone."""

from collections.abc import Callable

from footfall.daemon.clock import MAX_FRAME_AGE_S
from footfall.daemon.definitions.problems import Problem, ProblemState

_ADMIT_PATH = "mat", "footsteps", "recogniser"
"""The processes through which a frame passes on its way to an admit, in order."""


class LagMonitor:
    """Names the first process that lags until none does, since those after it only inherit the lag."""

    def __init__(self, is_lagging: Callable[[str], bool]) -> None:
        self._is_lagging = is_lagging
        self._cause_name: str | None = None

    def list_problems(self) -> list[Problem]:
        first_name = next(filter(self._is_lagging, _ADMIT_PATH), None)
        self._cause_name = first_name and (self._cause_name or first_name)
        if not self._cause_name:
            return []
        detail = (
            f"The {self._cause_name} process is over {MAX_FRAME_AGE_S:g} s behind the mat, so footsteps "
            "admit nobody. Check the computer's load and the mat's connection."
        )
        return [Problem(f"{self._cause_name} process", ProblemState.BEHIND, detail)]
