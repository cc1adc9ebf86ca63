"""`footfall doctor`: tests a mat or a camera, and derives its table of the config."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

import msgspec

from footfall.drivers.camera import CameraSettings
from footfall.drivers.camera.diagnostics import measure_camera
from footfall.drivers.cards.settings import CardSettings
from footfall.drivers.common.redaction import redact_address
from footfall.drivers.errors import InputError
from footfall.drivers.mat.diagnostics import MatDiagnostics, measure_mat
from footfall.drivers.mat.serial_port import validate_port_name
from footfall.drivers.mat.settings import MatSettings
lazy from footfall.ui.services import trial_walk  # step segmentation takes a second to import

type DeviceName = Literal["mat", "camera", "cards"]

ADDRESS_KEYS: dict[DeviceName, str] = {"mat": "port", "camera": "source"}
"""The config key that holds the address of each device that may be a URL."""


@dataclass(kw_only=True)
class DeviceDiagnosis:
    device: DeviceName
    """Also the name of the config table."""
    settings: MatSettings | CameraSettings | CardSettings
    works: bool = True
    summary: str = ""
    measurements: dict[str, object] = field(default_factory=dict)
    """The keys are those of `footfall doctor --json`."""
    problems: list[str] = field(default_factory=list)
    manual_steps: list[str] = field(default_factory=list)
    """Instructions for the settings that cannot be measured."""


def diagnose_mat(
    settings: MatSettings, duration_s: float, request_walk: Callable[[], None] | None
) -> DeviceDiagnosis:
    """Measure the unloaded mat for `duration_s`, and then a trial walk if `request_walk` is not None."""
    try:
        validate_port_name(settings.port or "")
        diagnostics = measure_mat(settings, duration_s=duration_s)
        diagnosis = _build_mat_diagnosis(diagnostics, settings)
        if request_walk and diagnostics.pitch_mm:
            artifacts, invert = trial_walk.measure_trial_walk(diagnostics, request_walk)
            diagnosis.settings = msgspec.structs.replace(diagnostics.settings, invert=invert)
            diagnosis.summary += f" {trial_walk.summarise_artifacts(artifacts)}"
            diagnosis.measurements["walk"] = asdict(artifacts)
            diagnosis.problems += trial_walk.list_mat_problems(artifacts)
        elif not diagnostics.calibrated:
            diagnosis.manual_steps.append(
                "Measure ghosts, lingering and dead lines, and check whether counts fall under load "
                "(invert), with --walk, which needs the pitch."
            )
    except InputError as error:
        return _build_failure("mat", settings, error)
    return diagnosis


def diagnose_camera(settings: CameraSettings, duration_s: float) -> DeviceDiagnosis:
    try:
        diagnostics = measure_camera(settings, duration_s=duration_s)
    except InputError as error:
        return _build_failure("camera", settings, error)
    return DeviceDiagnosis(
        device="camera",
        settings=settings,
        summary=f"The camera gives {diagnostics.width} x {diagnostics.height} pixels, "
        f"{diagnostics.rate_hz:.1f} frames a second, noise {diagnostics.noise_sd_grey:.1f} and "
        f"brightness {diagnostics.mean_grey:.0f} of 255.",
        measurements={
            "width": diagnostics.width,
            "height": diagnostics.height,
            "rate_hz": diagnostics.rate_hz,
            "lost": diagnostics.lost_count,
            "mean_grey": diagnostics.mean_grey,
            "noise_greys": diagnostics.noise_sd_grey,
        },
        problems=diagnostics.error_messages,
    )


def redact_diagnosis(diagnosis: DeviceDiagnosis) -> DeviceDiagnosis:
    """Return `diagnosis` without the parts of the device's address that may contain a password."""
    if not (key := ADDRESS_KEYS.get(diagnosis.device)):
        return diagnosis
    address = str(getattr(diagnosis.settings, key))
    redacted_address = redact_address(address)
    if redacted_address == address:
        return diagnosis
    reminder = f"Complete {key}, which may hold a password. With --output it is saved whole."
    return replace(
        diagnosis,
        settings=msgspec.structs.replace(diagnosis.settings, **{key: redacted_address}),
        manual_steps=[*diagnosis.manual_steps, reminder],
    )


def _build_failure(
    device: DeviceName, settings: MatSettings | CameraSettings, error: InputError
) -> DeviceDiagnosis:
    summary = f"The {device} doesn't work."
    return DeviceDiagnosis(
        device=device, settings=settings, works=False, summary=summary, problems=[str(error)]
    )


def _build_mat_diagnosis(diagnostics: MatDiagnostics, user_settings: MatSettings) -> DeviceDiagnosis:
    rows, columns = diagnostics.grid
    return DeviceDiagnosis(
        device="mat",
        settings=diagnostics.settings,
        summary=f"The mat speaks {diagnostics.settings.profile} at {diagnostics.baud:,} baud: "
        f"{rows} x {columns} cells, {diagnostics.rate_hz:.1f} frames a second, "
        f"noise {diagnostics.noise_counts:.2f} counts, "
        f"{diagnostics.lost_count} lost, {diagnostics.corrupt_count} corrupt.",
        measurements={
            "grid": diagnostics.grid,
            "pitch_mm": diagnostics.pitch_mm,
            "calibrated": diagnostics.calibrated,
            "baud": diagnostics.baud,
            "rate_hz": diagnostics.rate_hz,
            "lost": diagnostics.lost_count,
            "corrupt": diagnostics.corrupt_count,
            "longest_wait_s": diagnostics.max_arrival_gap_s,
            "noise_counts": diagnostics.noise_counts,
        },
        problems=diagnostics.error_messages,
        manual_steps=_list_manual_steps(diagnostics, user_settings),
    )


def _list_manual_steps(diagnostics: MatDiagnostics, user_settings: MatSettings) -> list[str]:
    is_self_describing = diagnostics.settings.protocol_profile.self_describing
    steps = []
    if not is_self_describing and diagnostics.settings.grid != (user_settings.rows, user_settings.columns):
        steps.append("Check rows and columns: this mat doesn't state how its cells are laid out.")
    if diagnostics.pitch_mm is None:
        steps.append("Add pitch_mm, the distance from the centre of one cell to the next.")
    if not diagnostics.calibrated:
        steps.append("Add calibration = [[count, kPa], ...]. Without it, no kPa or newtons are reported.")
    if not is_self_describing:
        steps.append("If the monitor shows your left foot as a right one, add mirror = true.")
    return steps
