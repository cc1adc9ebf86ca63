"""Open the clinic's window: patients, visits, recording and reports."""

import sys
from pathlib import Path

import click

from footfall.daemon.definitions.settings import Config
from footfall.drivers.errors import InputError
from footfall.ui.cli.common.config_options import add_config_option, add_device_overrides
from footfall.ui.clinic.launcher import install_launcher
from footfall.ui.monitor import get_display_error
lazy from footfall.ui.clinic.devices import DeviceChoice, read_device_choice
lazy from footfall.ui.clinic.store import PatientStore
lazy from footfall.ui.clinic.window import ClinicWindow
lazy from footfall.ui.monitor.event_loop import create_application, run_event_loop


@click.command()
@click.option(
    "--patients",
    type=Path,
    metavar="DIR",
    help="The directory of the patients, instead of the one in your user data.",
)
@click.option(
    "--reference",
    type=Path,
    metavar="DIR",
    help="The lab's own normal data, for the bands in each report.",
)
@click.option(
    "--add-to-menu", is_flag=True, help="Add the window to the desktop's menu with these options, and exit."
)
@add_config_option
@add_device_overrides
def command(config: Config, patients: Path | None, reference: Path | None, add_to_menu: bool) -> None:
    """Find or add a patient, record or import a visit, review its steps, and save the report as a PDF.

    The mat and the camera can be chosen in the window. Of the config, only [mat] and [camera] are used.
    """
    options = click.get_current_context().params
    if add_to_menu:
        paths = {"--patients": patients, "--reference": reference, "--config": options["config_file"]}
        if any(value for name, value in options.items() if name.startswith(("mat", "camera"))):
            raise click.UsageError(
                "--add-to-menu takes no device. Choose it in the window, which remembers it."
            )
        click.echo(
            install_launcher([f"{option}={path.absolute()}" for option, path in paths.items() if path])
        )
        return
    if get_display_error():
        raise InputError("the clinic needs a screen, and none can be opened here. Run it on a desktop.")
    saved = read_device_choice()
    has_mat_option = any(value for name, value in options.items() if name.startswith("mat"))
    choice = DeviceChoice({} if has_mat_option else saved.mat, {} if options["camera"] else saved.camera)
    store = PatientStore(patients.absolute()) if patients else PatientStore()
    create_application()
    sys.exit(
        run_event_loop(ClinicWindow(store, config.mat, config.camera, choice=choice, reference=reference))
    )
