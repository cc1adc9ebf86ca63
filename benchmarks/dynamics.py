"""The simulator's force curves, centre-of-pressure paths and toe-out beside those of held-out real walkers.

With --fit, first rebuilds hardware_sim/models/dynamics.npz from the subjects outside the test split.
With --development, compares with those subjects instead.
"""

import sys
from dataclasses import replace

import numpy as np
from common import DATA

from footfall.drivers.frames import SIDES
from footfall.hardware_sim.datasets.dynamics_fitting import (
    find_contrasts,
    fit_dynamics_model,
    group_by_condition,
)
from footfall.hardware_sim.datasets.force_curves import RELATIVE_SPEEDS, ForceTrial, read_force_trials
from footfall.hardware_sim.feet import to_sole_coordinates
from footfall.hardware_sim.models.dynamics import (
    LATERAL,
    LOG_FORCE,
    MODEL_PATH,
    PHASE_ADVANCE,
    TOE_OUT,
    load_dynamics_model,
)
from footfall.hardware_sim.models.footwear import sample_footwear
from footfall.hardware_sim.models.step_placement import generate_placements
from footfall.hardware_sim.people import NORMAL_SLOWNESS, changed, person
from footfall.processing.recognition.evaluation.split import is_test_subject

PERSON_COUNT, TRIAL_COUNT, PITCH_MM, PLATE_THRESHOLD_N = 80, 4, 8.0, 25
MEASURES = {
    "force, % of weight": (LOG_FORCE, lambda values: 100 * np.exp(values[3:-3])),
    "progress, %": (PHASE_ADVANCE, lambda values: 100 * values[4:-6]),
    "lateral, % of foot": (LATERAL, lambda values: 100 * values[4:-6]),
    "toe-out, degrees": (slice(TOE_OUT, None), np.degrees),
}


def measure_step(placement, rng):
    """Return the force and the path of a simulated step, as a force plate would record them."""
    stance, phases, grid_mm = placement.stance, np.linspace(0, 1, 70), np.arange(-200, 200, PITCH_MM)
    x_mm = grid_mm[10:-10]
    pressure_kpa = stance.compute_pressure_kpa(
        phases, x_mm, grid_mm, heading_rad=placement.rotation_rad, pitch_mm=(PITCH_MM, PITCH_MM), rng=rng
    )
    totals = pressure_kpa.sum((1, 2)) + 1e-6
    force_n = totals * PITCH_MM**2 / 1000
    start = np.interp(PLATE_THRESHOLD_N, np.maximum.accumulate(force_n), phases)
    end = np.interp(PLATE_THRESHOLD_N, np.maximum.accumulate(force_n[::-1]), phases[::-1])
    path_mm = (
        stance.length_mm * np.tensordot(pressure_kpa, axis) / totals
        for axis in to_sole_coordinates(x_mm, grid_mm, 0, stance.length_mm, stance.side)
    )
    return [np.interp(np.linspace(start, end, 100), phases, curve) for curve in (force_n, *path_mm)]


def simulate_trials():
    rng = np.random.default_rng(0)
    for subject in range(PERSON_COUNT):
        walker = person(subject, height_mm=rng.normal(1730, 85))
        lab_speed_effect = -NORMAL_SLOWNESS * load_dynamics_model().slow_effect
        walker = replace(walker, dynamics={side: walker.dynamics[side] + lab_speed_effect for side in SIDES})
        occasions = [
            (subject, 1, False, "P", walker),
            (subject, 2, False, "S", changed(walker, rng, pace=RELATIVE_SPEEDS["S"])),
            (subject, 3, False, "F", changed(walker, rng, pace=RELATIVE_SPEEDS["F"])),
            (subject, 4, True, "P", changed(walker, rng, footwear=sample_footwear("trainers", rng))),
            # Another subject number keeps this pair out of the contrasts with the occasions above.
            (-1 - subject, 1, False, "P", walker),
            (-1 - subject, 2, False, "P", changed(walker, rng, new_session=True)),
        ]
        for *condition, variant in occasions:
            for _ in range(TRIAL_COUNT):
                steps = sorted(generate_placements(variant, rng, 2), key=lambda s: SIDES.index(s.stance.side))
                curves = np.array([measure_step(step, rng) for step in steps]).transpose(1, 0, 2)
                yield ForceTrial(*condition, walker.height_mm / 1000, walker.mass_kg, *curves)


def summarise_trials(trials):
    """Return {measure: {statistic: its value at each phase}}."""
    groups = group_by_condition(trials)
    summary = {}
    for name, (part, convert) in MEASURES.items():
        values = {key: convert(vectors[..., part].T).T for key, vectors in groups.items()}
        step_variance = np.mean([rows.var(0, ddof=1) for rows in values.values()], (0, 1))
        baseline = {key.subject: rows for key, rows in values.items() if key[2:] == (False, "P")}.values()
        samples = {"people": [(rows.mean(0), 1 / len(rows)) for rows in baseline], **find_contrasts(values)}
        statistics = {"SD steps": np.sqrt(step_variance)}
        for source, sample in samples.items():
            rows, noise_gains = map(np.array, zip(*sample, strict=True))
            statistics[f"mean {source}"] = rows.mean((0, 1))
            variance = rows.var(0, ddof=1).mean(0) - noise_gains.mean() * step_variance
            statistics[f"SD {source}"] = np.sqrt(variance.clip(0))
        summary[name] = statistics
    return summary


def print_comparison(simulated, real):
    def compute_rms(values):
        return np.sqrt(np.mean(np.square(values)))

    print(f"{'RMS over the stance, simulated / real':40}" + "".join(f"{name:>20}" for name in MEASURES))
    for statistic in ("SD people", "SD steps", "SD session", "SD slow", "SD fast", "SD shod"):
        pairs = [
            [compute_rms(summary[name][statistic]) for summary in (simulated, real)] for name in MEASURES
        ]
        print(f"{statistic:40}" + "".join(f"{a:13.2f} /{b:5.2f}" for a, b in pairs))
    for source in ("people", "slow", "fast", "shod"):
        gaps = [
            compute_rms(simulated[name][f"mean {source}"] - real[name][f"mean {source}"])
            / compute_rms(real[name]["SD people"])
            for name in MEASURES
        ]
        print(
            f"{f'Gap in the mean, in SDs of people: {source}':40}" + "".join(f"{gap:20.2f}" for gap in gaps)
        )


def main():
    data_sets = [read_force_trials(path) for path in sorted((DATA / "forces").glob("*.npz"))]
    if not data_sets:
        print("The force curves are not in ../shared/data: the comparison is skipped.")
        return
    if "--fit" in sys.argv:
        model = fit_dynamics_model(
            [[trial for trial in trials if not is_test_subject(trial.subject)] for trials in data_sets]
        )
        np.savez_compressed(MODEL_PATH, **{key: np.float32(value) for key, value in model._asdict().items()})
    use_test_split = "--development" not in sys.argv
    real = [
        trial for trials in data_sets for trial in trials if is_test_subject(trial.subject) == use_test_split
    ]
    print(f"{len({trial.subject for trial in real})} real subjects, {PERSON_COUNT} simulated")
    print_comparison(summarise_trials(simulate_trials()), summarise_trials(real))


if __name__ == "__main__":
    main()
