"""The `footfall` command. A command's module is imported only when it is run, to keep --help fast."""

import atexit
import contextlib
import gc
import importlib
import logging
import os
import pkgutil
import sys
from pathlib import Path

import click

from footfall.drivers.common.system import prepare_command
from footfall.drivers.errors import InputError, sanitize_text
lazy from footfall.ui.monitor import get_display_error
lazy from footfall.ui.monitor.dialogs import show_startup_error
lazy from footfall.ui.monitor.event_loop import create_application

COMMANDS = {
    module.name: module
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if module.name not in ("common", "main")
}
"""The command modules by name. The first line of a module's docstring is its summary in --help."""


class LazyCommandGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__package__}.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, _read_summary(name)) for name in COMMANDS])


def _read_summary(name: str) -> str:
    """Return the first line of the command's module docstring, without importing the module."""
    source_path = Path(__file__).parent / (f"{name}/__init__.py" if COMMANDS[name].ispkg else f"{name}.py")
    return source_path.read_text("utf-8").partition("\n")[0].strip('"')


class StderrHandler(logging.Handler):
    """Looks up `sys.stderr` for every record, because a progress bar temporarily replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):
            print(sanitize_text(self.format(record)), file=sys.stderr, flush=True)


@click.group(cls=LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="footfall")
def footfall() -> None:
    """Measure and recognise walkers from a pressure mat and a camera."""


def main() -> None:
    # The arrays are small, so extra BLAS threads would only busy-wait. Parallelism uses processes instead.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing Numba or loading a gallery allocates many live objects, so collect rarely, and not at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    prepare_command()
    logging.basicConfig(format="footfall: %(message)s", handlers=[StderrHandler()])
    logging.getLogger("footfall").setLevel(logging.INFO)
    try:
        footfall(prog_name="footfall")
    except InputError as error:
        message = " ".join([str(error), *getattr(error, "__notes__", ())])
        sys.exit(f"footfall: {sanitize_text(message)}")
    except OSError as error:
        prefix = f"{sanitize_text(str(error.filename))}: " if error.filename else ""
        sys.exit(
            f"footfall: {prefix}{error.strerror or error}. Check the path, its permissions and the disk."
        )


def run_clinic() -> None:
    """Run `footfall clinic` from a desktop's menu, where an error needs a dialog."""
    sys.argv.insert(1, "clinic")
    try:
        main()
    except SystemExit as exit_request:
        if isinstance(exit_request.code, str) and not get_display_error():
            create_application()
            show_startup_error(exit_request.code)
        raise
