"""Options that override the config file. Each decorator passes its command one `config: Config`."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click
from msgspec.structs import replace

from footfall.daemon.config import load
from footfall.daemon.definitions.gallery_location import parse_gallery_location
from footfall.daemon.definitions.settings import Config
from footfall.daemon.logging_config import LOG_LEVELS, configure_logging
from footfall.drivers.mat.profiles import PROFILES
from footfall.processing.recognition.settings import RecognitionMethod

type Callback = Callable[..., Any]


def add_config_option(callback: Callback) -> Callback:
    """Add --config."""

    @click.option(
        "--config",
        "config_file",
        type=Path,
        metavar="FILE",
        help="The settings, in TOML. Options override them.",
    )
    @functools.wraps(callback)
    def load_config(*, config_file: Path | None, **options: Any) -> Any:
        return callback(config=load(config_file), **options)

    return load_config


def add_gallery_options(callback: Callback) -> Callback:
    """Add --config and --gallery."""

    @add_config_option
    @click.option("--gallery", metavar="PATH|URL", help="The enrolled people: a file, or a PostgreSQL URL.")
    @functools.wraps(callback)
    def apply_options(*, config: Config, gallery: str | None, **options: Any) -> Any:
        if gallery is not None:
            config = replace(config, gallery=parse_gallery_location(gallery, Path.cwd()))
        return callback(config=config, **options)

    return apply_options


def add_device_options(callback: Callback) -> Callback:
    """Add the options of `add_gallery_options`, and those of the mat and the camera."""
    return add_gallery_options(add_device_overrides(callback))


def add_device_overrides(callback: Callback) -> Callback:
    """Add the options of the mat and the camera. List this decorator below one that supplies `config`."""

    @click.option("--mat", metavar="PORT", help="The mat: a device or a pyserial URL.")
    @click.option("--mat-profile", metavar="NAME", help=f"The mat's protocol: {', '.join(PROFILES)}.")
    @click.option(
        "--mat-grid",
        metavar="ROWSxCOLUMNS",
        callback=parse_grid,
        help="The sensor grid, if the mat doesn't report it.",
    )
    @click.option("--mat-pitch", metavar="MM", type=click.FloatRange(0.5, 65), help="The sensor spacing.")
    @click.option("--camera", metavar="INDEX|DEVICE|FILE", help="The camera. A file loops at its own rate.")
    @functools.wraps(callback)
    def apply_options(
        *,
        config: Config,
        mat: str | None,
        mat_profile: str | None,
        mat_grid: tuple[int, int] | None,
        mat_pitch: float | None,
        camera: str | None,
        **options: Any,
    ) -> Any:
        rows, columns = mat_grid or (None, None)
        mat_overrides = _drop_none(
            port=mat, profile=mat_profile, rows=rows, columns=columns, pitch_mm=mat_pitch
        )
        mat_settings = replace(config.mat, **mat_overrides)
        camera_settings = replace(config.camera, **_drop_none(source=camera))
        return callback(config=replace(config, mat=mat_settings, camera=camera_settings), **options)

    return apply_options


def add_live_options(callback: Callback) -> Callback:
    """Add the options of a live station to those of `add_device_options`."""

    @add_device_options
    @click.option("--record", type=Path, metavar="DIR", help="Record every stream in DIR, as *.mcap.")
    @click.option(
        "--log-level",
        type=click.Choice(LOG_LEVELS, case_sensitive=False),
        default="info",
        show_default=True,
        help="The minimum level of the log lines on standard error.",
    )
    @add_method_option
    @functools.wraps(callback)
    def apply_options(*, config: Config, record: Path | None, log_level: str, **options: Any) -> Any:
        configure_logging("station", log_level)
        if record is not None:
            recording = replace(config.recording, folder=record.expanduser().absolute())
            config = replace(config, recording=recording)
        return callback(config=config, **options)

    return apply_options


def add_method_option(callback: Callback) -> Callback:
    """Add --method. List this decorator below `add_gallery_options`, which supplies `config`."""

    @click.option("--method", type=click.Choice(get_args(RecognitionMethod)), help="The recognition method.")
    @functools.wraps(callback)
    def apply_options(*, config: Config, method: str | None, **options: Any) -> Any:
        recognition = replace(config.recognition, **_drop_none(method=method))
        return callback(config=replace(config, recognition=recognition), **options)

    return apply_options


def parse_grid(_context: click.Context, _option: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"([1-9]\d{0,4}) *[x×] *([1-9]\d{0,4})", text.strip().lower())
    if not match:
        raise click.BadParameter("give rows and columns, as 64x40.")
    return int(match[1]), int(match[2])


def _drop_none(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}
