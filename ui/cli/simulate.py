"""Put a virtual mat on a serial port."""

import itertools
import logging
import shlex
import tempfile
import threading
from contextlib import ExitStack, suppress
from copy import replace
from functools import partial
from pathlib import Path

import click
import numpy as np

from footfall.drivers.camera import CameraSettings
from footfall.drivers.card_number import normalise_card_number
from footfall.drivers.cards.settings import CardSettings, ReaderProtocol
from footfall.drivers.common.system import WINDOWS
from footfall.drivers.errors import InputError
from footfall.drivers.mat.profiles import PROFILES
from footfall.drivers.mat.protocols.base import Grid
from footfall.drivers.mat.settings import MatSettings
from footfall.drivers.readers import Hints
from footfall.hardware_sim.devices.faults import FAULTS, QUIRKS
from footfall.hardware_sim.devices.player import DevicePlayer, FaultChange
from footfall.hardware_sim.devices.timeline import (
    SegmentStart,
    add_sensor_noise,
    apply_film_artifacts,
    build_timeline,
)
from footfall.hardware_sim.devices.transports import HAS_PTY
from footfall.hardware_sim.devices.virtual_access import SIMULATED_CARDS, VirtualCardReader, VirtualPanel
from footfall.hardware_sim.devices.virtual_camera import VirtualCamera
from footfall.hardware_sim.devices.virtual_mat import VirtualMat
from footfall.hardware_sim.scenarios import SCENARIOS
from footfall.ui.cli.common.config_options import parse_grid
from footfall.ui.cli.common.input_options import add_hint_options
from footfall.ui.cli.common.live import handle_stop_signals
from footfall.ui.cli.common.output import json_option, print_json
from footfall.ui.services.config_writer import format_table
from footfall.ui.services.simulation import build_fault_schedule, create_segment_source, probe_segment

log = logging.getLogger(__name__)

_HELP_EPILOG = "\n\n".join(
    f"\b\n{title}:\n" + "\n".join(f"  {name:15} {effect}" for name, effect in table.items())
    for title, table in (("Faults", FAULTS), ("Quirks", QUIRKS))
)


@click.command(epilog=_HELP_EPILOG)
@click.argument("file", required=False)
@click.option(
    "--mat-profile",
    "profile",
    type=click.Choice(PROFILES, case_sensitive=False),
    default="native",
    help="The protocol.",
)
@click.option("--mat-grid", "grid", metavar="ROWSxCOLUMNS", callback=parse_grid, help="The mat's size.")
@click.option("--people", type=click.IntRange(1, 10_000), default=4, help="The number of synthetic people.")
@click.option(
    "--scenario", type=click.Choice(SCENARIOS), help="The traffic scenario. By default one walker at a time."
)
@click.option("--seed", type=click.IntRange(0), default=0, help="The first person's seed.")
@click.option(
    "--walks", type=click.IntRange(1), metavar="N", help="Stop after N passes. By default it never does."
)
@click.option(
    "--rest",
    type=click.FloatRange(0, 3600),
    metavar="SECONDS",
    help="The idle time before and after each pass.",
)
@click.option(
    "--fault",
    "faults",
    multiple=True,
    metavar="NAME[@START][+SECONDS]",
    help="Inject a fault, by default from 5 s for 5 s; or `random`. May be repeated.",
)
@click.option(
    "--quirk",
    "quirks",
    multiple=True,
    type=click.Choice(QUIRKS),
    metavar="NAME",
    help="Behave like some real devices, such as `film` for a cheap mat. May be repeated.",
)
@click.option(
    "--link", type=Path, metavar="PATH", help="Give the port this name, and the camera PATH-camera."
)
@click.option("--socket", is_flag=True, help="Serve on loopback, as socket:// and tcp://, to any user here.")
@click.option("--no-camera", is_flag=True, help="Simulate the mat alone.")
@click.option(
    "--reader",
    "reader_protocol",
    type=click.Choice(["osdp", "lines"], case_sensitive=False),
    help="Add a card reader, which presents each number that you type.",
)
@click.option(
    "--panel", "has_panel", is_flag=True, help="Add an OSDP panel, which prints the cards it receives."
)
@add_hint_options
@json_option
def command(
    *,
    file: str | None,
    profile: str,
    grid: Grid | None,
    people: int,
    scenario: str | None,
    seed: int,
    walks: int | None,
    rest: float | None,
    faults: tuple[str, ...],
    quirks: tuple[str, ...],
    link: Path | None,
    socket: bool,
    no_camera: bool,
    reader_protocol: ReaderProtocol | None,
    has_panel: bool,
    hints: Hints,
    as_json: bool,
) -> None:
    """Put a virtual mat on a serial port and print its name, and then that of a synchronised camera.

    Synthetic people walk past, or FILE plays in a loop: any recording, export or video, or a directory of
    them. Without a FILE, --pitch and --rate are those of the mat.
    """
    if file and not (socket or HAS_PTY):
        raise InputError(
            "this system has no private port, so any user of the computer could read the file's walks. "
            "Add --socket to accept that, or use `footfall replay`."
        )
    socket = socket or not HAS_PTY
    if link and socket:
        raise InputError("a socket has no path. Omit --link or --socket.")
    source = create_segment_source(
        file, profile=profile, grid=grid, hints=hints, seeds=range(seed, seed + people), scenario=scenario
    )
    segments = (
        replace(
            segment,
            padding_s=segment.padding_s if rest is None else rest,
            video=() if no_camera else segment.video,
        )
        for segment in itertools.islice(source, walks)
    )
    is_film_mat = "film" in quirks
    with handle_stop_signals(), ExitStack() as stack:
        first_segment, first_frames, has_video = probe_segment(next(segments))
        mat = camera = None
        mat_settings = MatSettings()
        if first_frames:
            mat = stack.enter_context(
                VirtualMat(profile, link=link, socket=socket, seed=seed, quirks=set(quirks))
            )
            if is_film_mat:
                first_frames = replace(first_frames, calibrated=False)
            mat_settings = mat.build_settings(first_frames)
        if has_video:
            camera = stack.enter_context(
                VirtualCamera(link=link and Path(f"{link}-camera"), socket=socket, quirks=set(quirks))
            )
        schedule = build_fault_schedule(
            faults, has_mat=mat is not None, has_camera=has_video, uses_socket=socket, seed=seed
        )
        config_directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="footfall-"))
        camera_settings = CameraSettings(source=camera.source if camera else None)
        cards, reader = SIMULATED_CARDS, None
        if reader_protocol:
            reader = stack.enter_context(VirtualCardReader(protocol=reader_protocol))
            cards = replace(cards, reader=reader.settings)
        if has_panel:
            panel = stack.enter_context(VirtualPanel(on_card=partial(_report_card, as_json=as_json)))
            cards = replace(cards, panel=panel.settings)
        _publish_devices(
            mat_settings, camera_settings, cards, Path(config_directory) / "station.toml", as_json
        )
        if reader:
            threading.Thread(target=_present_typed_cards, args=(reader,), daemon=True).start()
        timeline = build_timeline(itertools.chain([first_segment], segments))
        if "exact" not in quirks:  # not seeded, since a station also remembers the walks of an earlier run
            timeline = add_sensor_noise(timeline, np.random.default_rng())
        if is_film_mat:
            timeline = apply_film_artifacts(timeline, np.random.default_rng(seed))
        on_event = _print_event if as_json else _log_event
        DevicePlayer(mat, camera, faults=schedule, on_event=on_event).play_timeline(timeline)


def _publish_devices(
    mat: MatSettings, camera: CameraSettings, cards: CardSettings, config_path: Path, as_json: bool
) -> None:
    """Write a station config for the virtual devices to `config_path`, and print their addresses."""
    tables = [format_table("mat", mat), format_table("camera", camera)]
    if cards.reader or cards.panel:
        tables.append(format_table("cards", cards))
    config_path.write_text("\n\n".join(tables) + "\n", "utf-8")
    if as_json:
        print_json({"event": "devices", "mat": mat.port, "camera": camera.source, "config": str(config_path)})
    else:
        click.echo("\n".join(str(address) for address in (mat.port, camera.source) if address))
        quoted_path = f'"{config_path}"' if WINDOWS else shlex.quote(str(config_path))
        log.info("In another terminal: footfall station --config %s", quoted_path)


def _present_typed_cards(reader: VirtualCardReader) -> None:
    log.info("Type a card number, such as 40001, and press Enter to present it.")
    # Unbuffered, because a thread that holds the lock of sys.stdin aborts the interpreter's shutdown.
    with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as lines:
        for line in filter(bytes.strip, lines):
            try:
                reader.present_card(normalise_card_number(line.decode(errors="replace")))
            except InputError as error:
                log.warning("%s", error)


def _report_card(card_number: str, *, as_json: bool) -> None:
    if as_json:
        print_json({"event": "panel", "card": card_number})
    else:
        log.info("The panel received card %s.", card_number)


def _log_event(event: SegmentStart | FaultChange) -> None:
    if isinstance(event, SegmentStart):
        log.info("%7.1f s  %s", event.time_s, event.title)
    else:
        log.info("%7.1f s  faults: %s", event.time_s, ", ".join(sorted(event.faults)) or "none")


def _print_event(event: SegmentStart | FaultChange) -> None:
    if isinstance(event, SegmentStart):
        print_json({"event": "pass", "time_s": round(event.time_s, 3), "title": event.title})
    else:
        print_json({"event": "faults", "time_s": round(event.time_s, 3), "faults": sorted(event.faults)})
