"""Matching and enrolling in a large gallery of simulated people, beside a nearest-neighbour search.

Building the gallery takes most of the time, about 15 minutes of one core for 10,000 people. --keep PATH keeps
it for the next run. --timing-only takes seconds: it times a gallery that repeats a few simulated people.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from common import FOOTFALL, measure_call, measure_cpu_s
from joblib import Parallel, delayed

from footfall.daemon.gallery import Gallery
from footfall.drivers import walk_file
from footfall.drivers.frames import SIDES
from footfall.hardware_sim.datasets.footstep_dataset import simulate_measured_step
from footfall.hardware_sim.people import person
from footfall.hardware_sim.walks import walk
from footfall.processing.recognition.cascade import Cascade
from footfall.processing.recognition.models import DEFAULT_MODELS
from footfall.processing.recognition.types import Walk

PROBE_COUNT, BATCH_SIZE = 2000, 500
REPEATED_PERSON_COUNT = 100


def simulate_walks(seed, count, day=0):
    rng, walker = np.random.default_rng([seed, day]), person(seed)
    return [
        Walk(
            [DEFAULT_MODELS.encoder.encode_step(simulate_measured_step(walker, side, rng)) for side in SIDES]
        )
        for _ in range(count)
    ]


def populate_gallery(gallery, people):
    for start in range(len(gallery.list_names()), people, BATCH_SIZE):
        seeds = range(start, min(start + BATCH_SIZE, people))
        walks = Parallel(-1)(delayed(simulate_walks)(seed, 5) for seed in seeds)
        gallery.enroll(dict(zip(map(str, seeds), walks, strict=True)), strict=False)


def measure_command(*args):
    return measure_call(lambda: subprocess.run([FOOTFALL, *args], check=True, capture_output=True))[0]


def measure_nearest_neighbour_ms(people, probes):
    """Time a brute-force search of ten registered CFPIs per person. The cost is independent of values."""
    images = [probe.footprints[0].cfpi_kpa_s.ravel() for probe in probes]
    enrolled = np.resize(np.array(images), (10 * people, len(images[0])))
    norms = (enrolled**2).sum(1)
    return 1e3 * np.median(
        [measure_call(lambda x: (norms - 2 * (enrolled @ x)).argmin(), x)[0] for x in images[:50]]
    )


def print_matching_times(people):
    seeds = range(REPEATED_PERSON_COUNT)
    templates = list(Cascade.fit({str(seed): simulate_walks(seed, 5) for seed in seeds}).templates.values())
    steps = [step for seed in seeds for step in simulate_walks(seed, 1, day=1)[0].footprints]
    for count in (10, people):
        cascade = Cascade(
            {str(index): templates[index % len(templates)] for index in range(count)}, DEFAULT_MODELS
        )
        cascade.warm_up()
        seconds = [measure_cpu_s(cascade.decide, Walk([step])) for step in steps]
        print(f"matching a step among {count:,}: {1e3 * np.median(seconds):.2f} ms of CPU time")


def run_benchmark(gallery, people, directory):
    load_s, cascade = measure_call(gallery.cascade)
    cascade.warm_up()
    mated_seeds = np.linspace(0, people - 1, PROBE_COUNT).astype(int)
    seeds = [*mated_seeds.tolist(), *range(10**6, 10**6 + PROBE_COUNT)]
    probes = [Walk([simulate_walks(seed, 1, day=1 + i)[0].footprints[i % 2]]) for i, seed in enumerate(seeds)]
    seconds, decisions = zip(*(measure_call(cascade.decide, probe) for probe in probes), strict=True)
    correct = np.array(
        [decision.person == str(seed) for decision, seed in zip(decisions, seeds, strict=True)]
    )
    named = np.array([decision.person is not None for decision in decisions])
    print(
        f"{people:,} simulated people, {gallery.path.stat().st_size / 1e6:.0f} MB, loaded in {load_s:.2f} s"
    )
    print(f"matching a step: {1e3 * np.median(seconds):.2f} ms", end="; ")
    print(f"nearest neighbour: {measure_nearest_neighbour_ms(people, probes):.2f} ms")
    certain = np.array([decision.certain for decision in decisions])[PROBE_COUNT:]
    print(
        f"one step: {named[PROBE_COUNT:].mean():.2%} of strangers named, {certain.mean():.2%} certain",
        end=", ",
    )
    print(f"{100 * (~correct)[:PROBE_COUNT].mean():.1f}% of the enrolled missed", end=", ")
    print(f"{100 * (named & ~correct)[:PROBE_COUNT].mean():.1f}% misnamed")

    rng, files = np.random.default_rng(0), [directory / f"{number}.npz" for number in range(5)]
    for file in files:
        walk_file.write(file, walk(person(10**7), rng).mat)
    option = "--gallery", gallery.path
    enrol_s, _ = measure_call(gallery.enroll, {"New": simulate_walks(10**7 + 1, 5)})
    print(f"one more person, in Python: {enrol_s:.2f} s")
    print(f"footfall enroll: {measure_command('enroll', *option, 'Newer', *files):.2f} s")
    print(f"footfall identify: {measure_command('identify', *option, files[0]):.2f} s")
    print(f"footfall people: {measure_command('people', *option):.2f} s")
    print(f"footfall forget: {measure_command('forget', *option, 'Newer'):.2f} s")
    gallery.forget("New")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=10_000)
    parser.add_argument("--keep", type=Path, metavar="PATH")
    parser.add_argument("--timing-only", action="store_true")
    options = parser.parse_args()
    if options.timing_only:
        print_matching_times(options.people)
        parser.exit()
    with tempfile.TemporaryDirectory() as temporary_directory:
        large_gallery = Gallery(options.keep or Path(temporary_directory) / "gallery")
        populate_gallery(large_gallery, options.people)
        run_benchmark(large_gallery, options.people, Path(temporary_directory))
