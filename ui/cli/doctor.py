"""Find and test mats, cameras, card readers and panels, and suggest a config."""

import sys
from pathlib import Path

import click
from msgspec.structs import replace

from footfall.daemon.definitions.settings import Config
from footfall.drivers.camera.diagnostics import list_cameras
from footfall.drivers.common.atomic import write_file_atomically
from footfall.drivers.errors import InputError
from footfall.drivers.mat.diagnostics import list_ports
from footfall.ui.cli.common.config_options import add_device_options
from footfall.ui.cli.common.output import json_option, print_json
from footfall.ui.services.card_diagnosis import diagnose_cards
from footfall.ui.services.config_writer import (
    format_assignment,
    format_comment,
    format_table,
    get_non_default_settings,
)
from footfall.ui.services.device_diagnosis import (
    DeviceDiagnosis,
    diagnose_camera,
    diagnose_mat,
    redact_diagnosis,
)

_USAGE_HINTS = (
    "To test a device and get its config, name it: footfall doctor --mat PORT --camera DEVICE",
    "Without hardware, `footfall simulate` makes both.",
)


@click.command()
@add_device_options
@click.option("--baud", type=click.IntRange(300, 100_000_000), metavar="N", help="A baud rate to try first.")
@click.option(
    "--seconds", type=click.FloatRange(0.5, 600), default=3.0, help="The measurement time per device."
)
@click.option(
    "--walk/--no-walk",
    default=lambda: sys.stderr.isatty(),
    help="Ask for a walk, to measure a film mat's artifacts. The default in a terminal.",
)
@click.option(
    "--card/--no-card",
    default=lambda: sys.stderr.isatty(),
    help="Ask for a card, to check its format. The default in a terminal.",
)
@click.option(
    "-o", "--output", type=Path, metavar="FILE", help="Save the config to FILE, readable only by you."
)
@json_option
def command(
    *,
    config: Config,
    baud: int | None,
    seconds: float,
    walk: bool,
    card: bool,
    output: Path | None,
    as_json: bool,
) -> None:
    """Find and test mats, cameras, card readers and panels, and suggest a config.

    Only a device that is named, here or in the config, is opened. Keep the mat clear until you are asked
    to walk. The printed output is a valid config too, but URLs in it are reduced to their host.

    It can't detect the pitch, the calibration, a cell that is dead at 0, or whether 160 cells are 10 x 16.
    """
    if output and output.exists():
        raise InputError(f"{output} exists already. Remove it, or choose another name.")
    if output and not output.parent.is_dir():
        raise InputError(f"there is no directory {output.parent}. Create it first.")
    diagnoses = []
    if config.mat.port is not None:
        mat_settings = replace(config.mat, baud=baud or config.mat.baud)
        diagnoses.append(diagnose_mat(mat_settings, seconds, _request_walk if walk else None))
    if config.camera.source is not None:
        diagnoses.append(diagnose_camera(config.camera, seconds))
    if config.cards.reader or config.cards.panel:
        diagnoses.append(diagnose_cards(config.cards, seconds, _request_card if card else None))
    ports = list_ports()
    cameras = list_cameras()
    redacted_diagnoses = list(map(redact_diagnosis, diagnoses))
    if as_json:
        _print_events(ports, cameras, redacted_diagnoses)
    else:
        click.echo(_format_config(ports, cameras, redacted_diagnoses))
    if output:
        with write_file_atomically(output) as temporary_path:
            temporary_path.write_text(_format_config(ports, cameras, diagnoses) + "\n", "utf-8")
    errors = [problem for diagnosis in diagnoses if not diagnosis.works for problem in diagnosis.problems]
    if errors:
        sys.exit("\n".join(f"footfall: {error}" for error in errors))


def _request_walk() -> None:
    click.echo("Now walk once over the mat, and stay off it afterwards.", err=True)


def _request_card() -> None:
    click.echo("Now present a card at the reader.", err=True)


def _print_events(ports: dict[str, str], cameras: dict[str, str], diagnoses: list[DeviceDiagnosis]) -> None:
    print_json({"event": "devices", "ports": ports, "cameras": cameras})
    for diagnosis in diagnoses:
        print_json(
            {
                "event": diagnosis.device,
                "works": diagnosis.works,
                **diagnosis.measurements,
                "problems": diagnosis.problems,
                "to_do": diagnosis.manual_steps,
                "config": get_non_default_settings(diagnosis.settings),
            }
        )


def _format_config(ports: dict[str, str], cameras: dict[str, str], diagnoses: list[DeviceDiagnosis]) -> str:
    """Return a TOML config, with the available devices and the diagnoses as comments."""
    no_cameras_text = "none" if sys.platform == "linux" else "they are listed only on Linux; try --camera 0"
    lines = _format_device_list("Serial ports", ports, "none")
    lines += _format_device_list("Cameras", cameras, no_cameras_text)
    if not diagnoses:
        lines += map(format_comment, _USAGE_HINTS)
        for table, key, devices in (("mat", "port", ports), ("camera", "source", cameras)):
            example_address = next(iter(devices), "...")
            lines += ["", f"[{table}]", format_comment(format_assignment(key, example_address))]
    for diagnosis in diagnoses:
        comments = [diagnosis.summary]
        comments += [f"Problem: {problem}" for problem in diagnosis.problems]
        comments += [f"To do: {step}" for step in diagnosis.manual_steps]
        lines += ["", *map(format_comment, comments), format_table(diagnosis.device, diagnosis.settings)]
    return "\n".join(lines)


def _format_device_list(title: str, devices: dict[str, str], empty_text: str) -> list[str]:
    lines = [f"{title}:" if devices else f"{title}: {empty_text}"]
    lines += [f"  {device}  {description}" for device, description in devices.items()]
    return list(map(format_comment, lines))
