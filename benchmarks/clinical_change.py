"""False emphasis in the report, its normal ranges and the hallux angle, on CAD WALK.

Settings were chosen on the people with odd numbers, so the figures are of those with even numbers.
"""

import numpy as np
from common import CADWALK, print_row
from sklearn.metrics import roc_auc_score

from footfall.drivers.frames import SIDES
from footfall.processing.measures import MEASURES, measure
from footfall.processing.measures.catalogue import MEASURE_GROUPS
from footfall.processing.statistics.change import estimate_mean
from footfall.processing.statistics.reference import ReferenceGroup, ReferenceVisit, measure_change
from footfall.ui.corrections import load_steps

STEPS_PER_VISIT = 8


def load_people(parity):
    """Return the steady stances, in the order of the trials, of each person whose number has `parity`."""
    people = {}
    for directory in sorted(CADWALK.iterdir()):
        if int(directory.name[-1]) % 2 == parity:
            measures = measure({path.name: load_steps(path) for path in sorted(directory.iterdir())})
            people[directory.name] = [stance for stance in measures.stances if stance.is_steady]
    return people


def build_group(people):
    return ReferenceGroup([[ReferenceVisit(None, stances)] for stances in people])


def measure_false_emphasis(people, reference):
    """Compare the first with the last trials of each foot, which are of one day."""
    results = []
    for side in SIDES:
        feet = [[stance for stance in stances if stance.side == side] for stances in people.values()]
        for name in MEASURES:
            reliability = reference.estimate_reliability(name, side)
            for foot in feet:
                count = min(STEPS_PER_VISIT, len(foot) // 2)
                change, lab_change = (
                    measure_change(foot[:count], foot[-count:], name, side, source)
                    for source in (None, reliability)
                )
                if change and change.margin:
                    results.append(
                        (
                            abs(change.difference) > change.margin,
                            change.is_detectable,
                            lab_change.is_detectable,
                        )
                    )
    labels = "the confidence interval excludes 0", "emphasised", "emphasised, with a reference group's MDC"
    for label, rate in zip(labels, np.mean(results, 0), strict=True):
        print_row(f"first against last trials: {label}", f"{rate:.1%}", f"of {len(results)} changes")


def measure_coverage(people, reference):
    is_inside = [
        normal_range[0] <= estimate.mean <= normal_range[1]
        for name in MEASURES
        if (normal_range := reference.compute_normal_range(name)) is not None
        for stances in people
        for side in SIDES
        if (estimate := estimate_mean(stances, name, side))
    ]
    print_row("other healthy feet inside the normal range", f"{np.mean(is_inside):.1%}", "95% expected")


def measure_hallux_angle(people):
    """Take each person's larger angle, because the files do not say which foot is affected."""
    name = "hallux_angle_deg"
    angles_deg = np.array(
        [
            max(estimate.mean for side in SIDES if (estimate := estimate_mean(stances, name, side)))
            for stances in people.values()
        ]
    )
    is_patient = np.char.startswith(list(people), "HV")
    for label, values in (("controls", angles_deg[~is_patient]), ("patients", angles_deg[is_patient])):
        print_row(f"hallux angle of {len(values)} {label}", f"{values.mean():.1f} ± {values.std(ddof=1):.1f}")
    print_row("its area under the ROC curve", roc_auc_score(is_patient, angles_deg))
    has_angle = [stance.values.get(name) is not None for stances in people.values() for stance in stances]
    print_row("steps that have it", f"{np.mean(has_angle):.1%}")


def measure_reliability(people):
    group = build_group(people.values())
    for name in ("hallux_angle_deg", "peak_kpa", "cpei_pct", *MEASURE_GROUPS["Roll-over"]):
        for side in SIDES:
            reliability = group.estimate_reliability(name, side)
            icc_text = "ICC {:.2f} ({:.2f} to {:.2f})".format(*reliability.icc)
            print_row(f"same-day MDC of {name}, {side}", reliability.mdc, icc_text)


def main():
    if not CADWALK.is_dir():
        return print("../shared/data is absent, so nothing is measured")
    test_people, tuning_people = load_people(0), load_people(1)
    measure_false_emphasis(test_people, build_group(tuning_people.values()))
    test_controls, tuning_controls = (
        [stances for name, stances in people.items() if name.startswith("C")]
        for people in (test_people, tuning_people)
    )
    measure_coverage(test_controls, build_group(tuning_controls))
    measure_hallux_angle(test_people)
    measure_reliability(test_people)


if __name__ == "__main__":
    main()
