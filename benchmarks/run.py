"""Measures every figure in docs/figures.md, one after the other. It takes about 80 minutes on two cores.

Name parts to run only those: `python benchmarks/run.py readers check-live`. Run it on an idle machine.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import FOOTFALL, SHARED

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent


def build_script_command(name, *options):
    return [sys.executable, BENCHMARK_DIRECTORY / f"{name}.py", *options]


def build_check_command(name):
    return [sys.executable, SHARED / "checks" / f"{name}.py"]


def build_evaluate_command(kind, data, *options):
    return [FOOTFALL, "evaluate", kind, SHARED / "data" / data, *options]


SCRIPTS = (
    "cards",
    "clinic",
    "clinical_change",
    "commands",
    "compare",
    "devices",
    "doors",
    "dynamics",
    "gait",
    "gallery",
    "monitor",
    "outputs",
    "readers",
    "recognition",
    "recognition_accuracy",
    "registration",
    "simulator",
    "single_subject",
    "station",
    "steps",
    "web",
    "zheng",
)
CHECKS = (
    "changes",
    "clinic",
    "credentials",
    "entrance",
    "exports",
    "feet",
    "gait",
    "live",
    "outside",
    "regions",
    "registration",
    "shoes",
)
PARTS = {
    **{name: build_script_command(name) for name in SCRIPTS},
    "soak": build_script_command("soak", "--hours", "24", "--minutes", "20"),
    **{f"check-{name}": build_check_command(name) for name in CHECKS},
    "train": [FOOTFALL, "train"],
    "xia": build_evaluate_command("registration", "cadwalk"),
    "real-feet": build_evaluate_command("recognition", "cadwalk"),
    "new-scene": build_evaluate_command("recognition", "kth", "--enrol", "d1_*", "--test", "d4_*"),
    "other-clothes": build_evaluate_command("recognition", "kth", "--enrol", "d1_*", "--test", "d3_*"),
}


def main(names):
    if unknown := set(names) - set(PARTS):
        sys.exit(f"no part is called {', '.join(unknown)}. Choose from {', '.join(PARTS)}.")
    failed = []
    for name in names or PARTS:
        print(f"\n== {name}", flush=True)
        if not SHARED.is_dir() and any(str(SHARED) in str(argument) for argument in PARTS[name]):
            print("skipped: it needs the real data in ../shared")
            continue
        start_s = time.monotonic()
        with tempfile.TemporaryDirectory() as working_directory:
            if subprocess.run(PARTS[name], cwd=working_directory).returncode:
                failed.append(name)
        print(f"({name} took {time.monotonic() - start_s:.0f} s)", flush=True)
    if failed:
        sys.exit(f"failed, or short of a target: {', '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
