"""Adds the clinic window to the desktop's menu of applications."""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import platformdirs

from footfall.drivers.errors import InputError

TITLE = "footfall clinic"
_EXECUTABLE_NAME = "footfall-clinic"
"""The `gui-scripts` entry point, which opens no console."""


def install_launcher(arguments: list[str]) -> Path:
    """Create a menu entry that starts the window with `arguments`, and return its path."""
    executable = Path(sysconfig.get_path("scripts")) / _EXECUTABLE_NAME
    if sys.platform == "win32":
        import win32com.client

        path = Path(os.environ["APPDATA"], "Microsoft", "Windows", "Start Menu", "Programs", f"{TITLE}.lnk")
        path.parent.mkdir(parents=True, exist_ok=True)
        shortcut = win32com.client.Dispatch("WScript.Shell").CreateShortcut(str(path))
        shortcut.TargetPath = f"{executable}.exe"
        shortcut.Arguments = subprocess.list2cmdline(arguments)
        shortcut.Save()
        return path
    if sys.platform == "darwin":
        raise InputError(f"macOS has no such menu. Drag {executable} to the Dock instead.")
    path = platformdirs.user_data_path("applications") / f"{_EXECUTABLE_NAME}.desktop"
    entries = {
        "Type": "Application",
        "Name": TITLE,
        "Comment": "Record and report plantar pressure and gait",
        "Exec": " ".join(map(_format_exec_argument, [os.fspath(executable), *arguments])),
        "Terminal": "false",
        "Categories": "Science;MedicalSoftware;",
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        "[Desktop Entry]\n" + "".join(f"{key}={value}\n" for key, value in entries.items()), "utf-8"
    )
    return path


def _format_exec_argument(argument: str) -> str:
    """Apply the Desktop Entry Specification's quoting of an argument, and then its escaping of a string."""
    quoted = '"' + re.sub(r'["`$\\]', r"\\\g<0>", argument) + '"'
    return quoted.replace("\\", "\\\\").replace("\n", "\\n").replace("%", "%%")
