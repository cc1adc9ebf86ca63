"""The display text for decisions, enrolments and station health."""

from pathlib import PurePath
from typing import NamedTuple

from footfall.daemon.definitions.messages import ProcessState, RecordingState, StationStatus
from footfall.daemon.definitions.problems import ProblemState
from footfall.drivers.common.device_status import DeviceState, DeviceStatus
from footfall.processing.recognition.types import Decision, DecisionReason
from footfall.processing.tracking.live_enrolment import EnrolmentProgress, EnrolmentState, SampleVerdict
from footfall.ui.monitor.door_text import describe_outcome
from footfall.ui.monitor.state.history import HistoryEntry
from footfall.ui.monitor.theme import ITEM_SEPARATOR, StatusTone
from footfall.ui.phrases import format_count, to_sentence_case


class StatusText(NamedTuple):
    tone: StatusTone
    headline: str
    detail: str = ""
    footnote: str = ""


_NO_STATION = StatusText(
    StatusTone.BAD,
    "No station",
    "Run “footfall daemon” with the same gallery, or open a file.",
    "This window connects by itself as soon as the station is up.",
)
_CONNECTING = StatusText(StatusTone.BUSY, "Connecting", "Looking for the station.")
_WALKING = StatusText(StatusTone.BUSY, "Walking", "Someone is on the walkway.")

_TEXT_BY_REASON = {
    DecisionReason.STRANGER: "not like anyone who is enrolled",
    DecisionReason.EMPTY_GALLERY: "nobody is enrolled yet. Click Enrol to begin.",
    DecisionReason.UNIT_MISMATCH: (
        "this mat and the gallery differ in units, kPa or raw counts. Calibrate alike, or enrol again."
    ),
}
_BLOCKING_STATES = ProblemState.BEHIND, ProblemState.EXPIRED
"""The states of a problem in which the station names people and admits nobody."""
_SETUP_HINT_BY_DEVICE = {
    "mat": "Start the station with --mat PORT. “footfall doctor” lists the ports.",
    "camera": "Start the station with --camera 0. “footfall doctor” lists the cameras.",
}


def format_duration(time_s: float) -> str:
    minutes, hundredths = divmod(round(max(time_s, 0) * 100), 6000)
    return f"{minutes}:{hundredths / 100:05.2f}"


def get_replay_file_name(status: StationStatus | None) -> str | None:
    return PurePath(status.source).name if status and status.replay else None


def describe_entry(entry: HistoryEntry) -> StatusText:
    if entry.objects:
        duration = f"{entry.objects[-1].end_s - entry.objects[0].start_s:.1f} s"
        footnote = ITEM_SEPARATOR.join([_format_origin(entry), duration])
        return StatusText(StatusTone.OBJECT, "Object", "Not a foot: a cane, wheels or a box, say", footnote)
    if entry.stored_walk:
        footnote = ITEM_SEPARATOR.join([entry.stored_walk.station, f"{entry.date:%Y-%m-%d %H:%M:%S}"])
        text = StatusText(StatusTone.UNKNOWN, "Unmatched", "Kept for review", footnote)
    elif entry.decision:
        text = _describe_decision(entry, entry.decision)._replace(
            footnote=_format_evidence(entry, entry.decision)
        )
    else:
        card_text = describe_outcome(entry.outcome, None)
        return (
            StatusText(*card_text, f"Card{ITEM_SEPARATOR}{_format_origin(entry)}") if card_text else _WALKING
        )
    if entry.assigned_name:
        detail = f"Added by hand. The station said: {text.headline}"
        return StatusText(
            StatusTone.ALERT if entry.has_alert else StatusTone.NAMED,
            entry.assigned_name,
            detail,
            text.footnote,
        )
    return text


def _describe_decision(walk: HistoryEntry, decision: Decision) -> StatusText:
    name = decision.person
    reason = to_sentence_case(_TEXT_BY_REASON.get(decision.reason, decision.reason))
    door_text = describe_outcome(walk.outcome, decision)
    if walk.enrolling_name and not (walk.outcome.admitted_name or walk.has_alert):
        return StatusText(StatusTone.IDLE, f"Enrolling {walk.enrolling_name}", "Walked during this enrolment")
    if door_text:
        return StatusText(*door_text)
    if not decision.final:
        detail = "Provisional: not admitted" if name else "Provisional: no name yet"
        return StatusText(StatusTone.PROVISIONAL, f"{name}?" if name else "Unknown so far", detail)
    if name:
        detail = "Recognised, not admitted" if decision.certain else "Not sure enough to admit"
        return StatusText(StatusTone.NAMED, name, detail)
    return StatusText(
        StatusTone.UNKNOWN, "Stranger" if decision.reason == DecisionReason.STRANGER else "Unknown", reason
    )


def _format_evidence(walk: HistoryEntry, decision: Decision) -> str:
    parts = [f"Walker {decision.walk}"]
    if walk.footprints:
        parts.append(format_count(len(walk.footprints), "step"))
    if decision.cycles:
        parts.append(format_count(decision.cycles, "gait cycle"))
    if decision.heading_deg is not None and not decision.direction:
        parts.append(f"heading {decision.heading_deg:.0f}°")
    parts.append(_format_origin(walk))
    if decision.final and decision.ignored:
        parts.append("not used: " + ", ".join(dict.fromkeys(decision.ignored)))
    return ITEM_SEPARATOR.join(parts)


def _format_origin(entry: HistoryEntry) -> str:
    return entry.file_name or f"{entry.date:%H:%M:%S}"


def describe_station(status: StationStatus | None, *, is_timed_out: bool) -> StatusText:
    """Return the banner text for when there is no walker. `is_timed_out` is whether the status is overdue."""
    if status is None:
        return _NO_STATION if is_timed_out else _CONNECTING
    states = {status.mat.state, status.camera.state}
    if not status.ready or (DeviceState.STARTING in states and DeviceState.OK not in states):
        return StatusText(StatusTone.BUSY, "Starting", "The station is getting ready.")
    if status.replay:
        return StatusText(StatusTone.IDLE, "Nobody is walking", "A decision follows each step.")
    if DeviceState.OK not in states:
        return StatusText(StatusTone.WARNING, "No devices", "Connect a mat or a camera, or open a file.")
    for problem in status.reported_problems:
        if problem.state in _BLOCKING_STATES:
            headline = "Admitting nobody" + (" by footsteps" if problem.state == ProblemState.BEHIND else "")
            return StatusText(StatusTone.BAD, headline, to_sentence_case(problem.summary))
    if not status.people:
        return StatusText(StatusTone.IDLE, "Nobody is enrolled", "Click Enrol, type a name and walk.")
    return StatusText(StatusTone.IDLE, "Ready", "Waiting for someone to walk.")


def describe_health(
    status: StationStatus | None, gallery_error: str | None, *, is_timed_out: bool
) -> list[StatusText]:
    if status is None:
        return [StatusText(StatusTone.BAD, "The station doesn't answer") if is_timed_out else _CONNECTING]
    texts = [
        _describe_processes(status, gallery_error),
        describe_device("mat", status.mat, replay=status.replay),
        describe_device("camera", status.camera, replay=status.replay),
    ]
    return texts if status.replay else [*texts, _describe_recording(status)]


def describe_device(device: str, health: DeviceStatus, *, replay: bool) -> StatusText:
    """Return the status text for `device`, which is "mat" or "camera"."""
    name = to_sentence_case(device)
    if health.state == DeviceState.OFF:
        hint = f"This file holds nothing from a {device}." if replay else _SETUP_HINT_BY_DEVICE[device]
        return StatusText(StatusTone.IDLE, f"No {device}", hint)
    if health.state == DeviceState.STARTING:
        return StatusText(StatusTone.BUSY, f"{name} starting", to_sentence_case(health.detail))
    if health.state == DeviceState.LOST:
        return StatusText(
            StatusTone.BAD,
            f"No signal from the {device}",
            to_sentence_case(health.detail) or "Check its cable and power.",
        )
    faults = [format_count(health.lost, "frame") + " lost"] if health.lost else []
    faults += [format_count(health.corrupt, "packet") + " damaged"] if health.corrupt else []
    headline = ", ".join([f"{name} from the file" if replay else f"{name} working", *faults])
    hint = "If these keep rising, check the cable and the computer's load." if faults and not replay else ""
    tone = StatusTone.WARNING if health.detail else StatusTone.GOOD
    return StatusText(tone, headline, to_sentence_case(health.detail) or hint)


def _describe_processes(status: StationStatus, gallery_error: str | None) -> StatusText:
    for name, process in status.processes.items():
        if process.state in (ProcessState.RESTARTING, ProcessState.FAILED):
            has_failed = process.state == ProcessState.FAILED
            hint = "See the station's log." if has_failed else "It is being started again."
            headline = f"The {name} process {'keeps failing' if has_failed else 'stopped'}"
            return StatusText(
                StatusTone.BAD if has_failed else StatusTone.WARNING,
                headline,
                to_sentence_case(process.detail) or hint,
            )
    if not status.ready:
        return StatusText(StatusTone.BUSY, "Station starting")
    for problem in status.problems:
        if problem.component not in ("mat", "camera", "recording", "recorder process"):  # shown separately
            tone = StatusTone.BAD if problem.state in _BLOCKING_STATES else StatusTone.WARNING
            return StatusText(tone, to_sentence_case(problem.summary), to_sentence_case(problem.detail))
    if gallery_error:
        return StatusText(
            StatusTone.WARNING, "This window can't read the gallery", to_sentence_case(gallery_error)
        )
    people_text = format_count(status.people, "person", "people") if status.people else "nobody"
    return StatusText(StatusTone.GOOD, f"Station running, {people_text} enrolled")


def _describe_recording(status: StationStatus) -> StatusText:
    recording = status.recording
    if recording.state == RecordingState.FAILED:
        return StatusText(StatusTone.BAD, "Recording stopped", to_sentence_case(recording.detail))
    if recording.state == RecordingState.OFF:
        return StatusText(StatusTone.IDLE, "Not recording", "No frame or picture is being saved.")
    if recording.state == RecordingState.STARTING:
        return StatusText(StatusTone.BUSY, "Starting to record")
    return StatusText(StatusTone.RECORDING, f"Recording to {recording.folder}")


def describe_enrolment(enrolment: EnrolmentProgress) -> StatusText:
    name = enrolment.name
    detail = enrolment.detail if enrolment.detail.startswith(name) else to_sentence_case(enrolment.detail)
    if enrolment.state == EnrolmentState.DONE and enrolment.accepted < enrolment.needed:
        return StatusText(StatusTone.WARNING, f"{name} needs more walks", detail)
    if enrolment.state == EnrolmentState.DONE:
        return StatusText(
            StatusTone.GOOD, f"{name} is enrolled", detail or "The next walk will be recognised."
        )
    if enrolment.is_finished:
        return StatusText(StatusTone.BAD, f"{name} was not enrolled", detail)
    if enrolment.state == EnrolmentState.SAVING:
        hint = "Checking the walks, and saving them."
    elif enrolment.accepted >= enrolment.needed:
        hint = "Finish this walk and step aside."
    else:
        route = "across the mat" if enrolment.unit == "steps" else "past the camera"
        hint = f"Walk {route} as you usually do, alone, until the bar is full."
    return StatusText(StatusTone.BUSY, f"Enrolling {name}", detail or hint)


def describe_verdict(verdict: SampleVerdict, unit: str) -> StatusText:
    subject = to_sentence_case(f"{verdict.side or ''} {unit.removesuffix('s')}".strip())
    if verdict.problem:
        return StatusText(StatusTone.BAD, f"{subject} not used: {verdict.problem}")
    return StatusText(StatusTone.GOOD, f"{subject} accepted")
