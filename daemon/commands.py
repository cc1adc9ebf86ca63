"""The commands that a client can send to a station. The lower-case class name is the tag on the wire."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

Speed = Annotated[float, Meta(ge=0.01)]
"""Playback speed relative to real time. Infinity plays as fast as the workers can process."""


class _Command(msgspec.Struct, frozen=True, tag=str.lower, tag_field="command", forbid_unknown_fields=True):
    pass


class Enrol(_Command, frozen=True, omit_defaults=True):
    """Enrol the next walker. `StationStatus.enrolment` reports the progress under the same `request_id`."""

    name: str
    request_id: str = msgspec.field(default="", name="ticket")
    actor: Annotated[str, Meta(max_length=255, pattern="^[^\\x00]*$")] = ""
    """Whom the client acts for. The event log has it before the client's own name."""


class CancelEnrolment(_Command, frozen=True):
    pass


class PresentCard(_Command, frozen=True):
    """Present a card at the door. The reply says only that it was received; the outcome is an event."""

    number: Annotated[str, Meta(max_length=100)]
    arrived_s: float | None = None
    """The station time at which the card was read. None means now."""

    def __repr__(self) -> str:
        return "PresentCard(...)"  # a card number is a secret


class People(_Command, frozen=True):
    """List the enrolled people.

    The reply's value has `revision` and, unless that equals `known`, `people` and `suspended`.
    """

    known: int | None = None


class Prints(_Command, frozen=True):
    """Fetch a person's mean footprints.

    The reply's value is the codec header and the zlib-compressed buffer.
    """

    name: str


class Rename(_Command, frozen=True):
    name: str
    new_name: str


class Forget(_Command, frozen=True):
    name: str


class Suspend(_Command, frozen=True):
    name: str
    suspended: bool = True


class Record(_Command, frozen=True):
    folder: Annotated[str, Meta(pattern="^[^\\x00]*$")] | None = None
    """A directory on the station's machine.

    Defaults to `recording.folder`, or else to the default recording directory.
    """


class StopRecording(_Command, frozen=True):
    pass


class GetTime(_Command, frozen=True):
    """Read the station's clock. The reply's value is the seconds since the station started."""


class Pause(_Command, frozen=True):
    paused: bool = True


class StepFrames(_Command, frozen=True):
    """Pause, and advance by `frames` frames. A negative count steps backwards."""

    frames: Annotated[int, Meta(ge=-1_000_000, le=1_000_000)] = 1


class Seek(_Command, frozen=True):
    time_s: Annotated[float, Meta(ge=-1e9, le=1e9)]


class SetSpeed(_Command, frozen=True):
    speed: Speed


class SetLoop(_Command, frozen=True):
    loop: bool = True


EnrolmentCommand = Enrol | CancelEnrolment
PlayerCommand = Pause | StepFrames | Seek | SetSpeed | SetLoop
PeopleCommand = People | Prints | Rename | Forget | Suspend
Command = EnrolmentCommand | PeopleCommand | PlayerCommand | PresentCard | Record | StopRecording | GetTime


class Reply(msgspec.Struct, frozen=True):
    """The response to a command. `error` is None if the command was accepted."""

    error: str | None = None
    value: Any = None
