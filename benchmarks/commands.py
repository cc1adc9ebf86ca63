"""Each file command as a whole, on small, typical and tenfold inputs from the simulator.

The figures are wall-clock seconds and the peak RSS of the largest process. `commands.py DIRECTORY` caches
the inputs there, and further arguments select the commands.
"""

import compileall
import functools
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from copy import replace
from pathlib import Path

import numpy as np
from common import FOOTFALL

from footfall.drivers import walk_file
from footfall.drivers.frames import ZEBRIS_PITCH_MM, MatFrames
from footfall.hardware_sim.feet import peak_image
from footfall.hardware_sim.people import person
from footfall.hardware_sim.walks import walk

PERSON_COUNT, WALK_COUNT = 40, 3
GALLERY = "--gallery", "out/gallery"
SINGLE_WALK = "walks/40/0/0.npz"
# A child inherits its parent's peak RSS, so a small intermediate process takes the measurement.
MEASURE_SCRIPT = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)"""
REVIEW_SCRIPT = """import sys, time
from PySide6.QtWidgets import QApplication
from footfall.drivers.readers.hints import NO_HINTS
from footfall.drivers.readers.walk_discovery import find_walks
from footfall.ui.review.window import ReviewWindow
app, window = QApplication(["", "-platform", "offscreen"]), ReviewWindow(find_walks(sys.argv[1:]), NO_HINTS)
window.show()
for button in ("Turn round", "Undo"):
    app.processEvents()
    start = time.perf_counter()
    window.editor.buttons[button].click()
print(f"    {sys.argv[1]}: a correction takes {time.perf_counter() - start:.2f} s", file=sys.stderr)"""


def join_blocks(blocks):
    start_s, belt_mm = 0.0, 0.0
    for block in blocks:
        belt = None if block.belt_mm is None else block.belt_mm + belt_mm
        yield replace(block, time_s=block.time_s + start_s, belt_mm=belt)
        start_s, belt_mm = start_s + block.time_s[-1] + 0.01, 0 if belt is None else belt[-1]


def simulate_standing(rng):
    """Return 10 s of quiet standing with a sinusoidal sway."""
    feet = np.hstack([peak_image(person(7), side, rng, shape=(64, 20)) for side in ("left", "right")])
    time_s = np.arange(1000) / 100
    kpa = feet / 5 * (1 + np.sin(0.2 * np.pi * time_s)[:, None, None] * np.linspace(-0.3, 0.3, 64)[:, None])
    return MatFrames(time_s=time_s, pressure_kpa=kpa.round().astype("f"), pitch_mm=(ZEBRIS_PITCH_MM,) * 2)


def make_inputs():
    rng = np.random.default_rng(0)
    for seed, number in itertools.product(range(PERSON_COUNT), range(WALK_COUNT)):
        Path(f"walks/40/{seed}").mkdir(parents=True, exist_ok=True)
        walk_file.write(f"walks/40/{seed}/{number}.npz", walk(person(5000 + seed), rng).mat)
    for count in (2, 10, 100):
        for seed in range(2 * count):
            shutil.copytree(f"walks/40/{seed % PERSON_COUNT}", f"groups/{count}/{'AB'[seed % 2]}/{seed}")
    for count in (1, 12, 120):
        Path(f"walks/{count}").mkdir()
        for number in range(count):
            shutil.copy(f"walks/40/0/{number % WALK_COUNT}.npz", f"walks/{count}/{number}.npz")
    passes = [walk(person(5000), rng).mat for _ in range(4)]
    belt, stand = walk(person(5000), rng, shape=(128, 56), treadmill_s=30).mat, simulate_standing(rng)
    for name, blocks, counts in (
        ("passes", passes, (1, 12, 120)),
        ("treadmill", [belt[:1000]], (1,)),
        ("treadmill", [belt], (2, 20)),
        ("stand", [stand], (1, 6, 60)),
    ):
        for count in counts:
            walk_file.write(
                f"{name}-{count}.npz", join_blocks(itertools.islice(itertools.cycle(blocks), count))
            )


def measure_command(*arguments):
    start = time.perf_counter()
    process = subprocess.run(
        [sys.executable, "-c", MEASURE_SCRIPT, *arguments], capture_output=True, text=True
    )
    if process.returncode:
        sys.exit(process.stderr)
    if "correction" in process.stderr:
        print(process.stderr.splitlines()[-1])
    return time.perf_counter() - start, int(process.stdout)


def main(selected_commands):
    for package in ("daemon", "drivers", "processing", "ui"):  # as pip does
        compileall.compile_dir(Path(__file__).resolve().parents[1] / package, quiet=1)
    if not Path("stand-60.npz").exists():
        make_inputs()
    measure_command(
        FOOTFALL, "register", "--mean", SINGLE_WALK, "--force"
    )  # the first use after an install compiles
    inputs = {
        "1, 12, 120 walks in a file each": [[f"walks/{count}"] for count in (1, 12, 120)],
        "1, 12, 120 walks in one file": [[f"passes-{count}.npz"] for count in (1, 12, 120)],
        "10 s, 1, 10 min on a treadmill": [[f"treadmill-{count}.npz"] for count in (1, 2, 20)],
        "10 s, 1, 10 min of standing": [[f"stand-{count}.npz"] for count in (1, 6, 60)],
        "2, 10, 100 people a group": [[f"groups/{count}/A", f"groups/{count}/B"] for count in (2, 10, 100)],
        "1 walk, 40 people's 120": [[SINGLE_WALK], ["walks/40"]],
    }
    files, passes, treadmill, stand, groups, archive = inputs
    for command, kinds in (
        ("steps", (files, passes, treadmill)),
        ("report -o out/page.html --force", (files, passes, treadmill, stand)),
        ("balance", (stand,)),
        ("compare -o out/compared --force", (groups,)),
        ("convert -o out/converted --force", (files, treadmill)),
        ("register --mean -o out/registered --force", (files,)),
        ("review", (treadmill,)),
        ("identify --gallery out/gallery", (archive,)),
    ):
        name = command.split()[0]
        if selected_commands and name not in selected_commands:
            continue
        if name == "identify":
            enrol_s, _ = measure_command(FOOTFALL, "enroll", *GALLERY, "--from", "walks/40")
            print(f"enroll, 120 walks: {enrol_s:.1f} s")
        arguments = (
            (sys.executable, "-c", REVIEW_SCRIPT) if name == "review" else (FOOTFALL, *command.split())
        )
        for kind in kinds:
            cells = [
                "{:6.2f} s {:5} MB".format(*measure_command(*arguments, *paths)) for paths in inputs[kind]
            ]
            print(f"{name:9} {kind:32}", *cells, flush=True)
    if not selected_commands or "identify" in selected_commands:
        pair = (FOOTFALL, "identify", *GALLERY, SINGLE_WALK), (sys.executable, "-c", "import numpy, cv2")
        jobs = [functools.partial(subprocess.run, arguments, capture_output=True) for arguments in pair]
        times = [[timeit.timeit(job, number=1) for job in jobs] for _ in range(9)]
        print(f"identify on one walk, over importing numpy and cv2: {np.divide(*np.median(times, 0)):.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.chdir(sys.argv[1] if sys.argv[1:] else temporary_directory)
        shutil.rmtree("out", ignore_errors=True)
        Path("out").mkdir()
        main(sys.argv[2:])
