"""The statements of the report's first page, in everyday words. Each is omitted if the data lacks it."""

from collections.abc import Iterator

from footfall.drivers.frames import SIDES
from footfall.processing.measures.catalogue import get_region_measure_name
from footfall.processing.statistics.change import RetestInterval, estimate_change, estimate_mean
from footfall.ui.report.changes import ChangeAnalysis
from footfall.ui.report.session import ReportSession

KEY_FIGURES = {
    "speed_m_s": ("Walking speed", 3.6, "{:.1f} km/h"),
    "cadence_per_min": ("Steps a minute", 1, "{:.0f}"),
    "step_length_mm": ("Length of a step", 0.1, "{:.0f} cm"),
    "stance_s": ("Time on the ground, each step", 1, "{:.2f} seconds"),
}
"""The label, the factor to an everyday unit, and the format."""
REGION_LABELS = {
    "medial heel": "the heel",
    "lateral heel": "the heel",
    "medial midfoot": "the arch",
    "lateral midfoot": "the outer edge",
    "metatarsal 1": "the ball of the foot, behind the big toe",
    "metatarsal 2": "the ball of the foot, behind the second toe",
    "metatarsal 3": "the ball of the foot, behind the middle toe",
    "metatarsal 4": "the ball of the foot, behind the fourth toe",
    "metatarsal 5": "the ball of the foot, behind the little toe",
    "hallux": "the big toe",
    "lesser toes": "the small toes",
}
ZONE_LABELS = {"heel": "the heel", "midfoot": "the middle of the foot", "forefoot": "the front of the foot"}
CHANGE_TEMPLATES = {
    "heel_peak_kpa": ("The pressure under your {side} heel is {change}.", "lower", "higher"),
    "forefoot_peak_kpa": ("The pressure under the front of your {side} foot is {change}.", "lower", "higher"),
    "step_length_mm": ("Your {side} step is {change}.", "shorter", "longer"),
    "stance_s": ("The time that your {side} foot stays on the ground is {change}.", "shorter", "longer"),
}
"""The sentence, and the words for a decrease and an increase."""


def list_key_figures(session: ReportSession) -> list[tuple[str, str]]:
    return [
        (label, template.format(mean * factor))
        for name, (label, factor, template) in KEY_FIGURES.items()
        if (mean := session.measures.summary[name].both.mean) is not None
    ]


def list_findings(analysis: ChangeAnalysis, latest_session: ReportSession) -> list[str]:
    """Describe the last walking visit of `analysis`, and any standing in `latest_session`."""
    session = analysis.sessions[-1]
    findings = [*_describe_peak_pressures(session, analysis), *_describe_symmetry(session)]
    for result in latest_session.balances[-1:]:
        if (left_pct := result.values["left_load_pct"]) is not None:
            findings.append(
                f"When you stand, your left foot carries {round(left_pct)}% of your weight, "
                f"and your right foot {100 - round(left_pct)}%."
            )
    return findings


def list_changes(analysis: ChangeAnalysis) -> list[str]:
    """Describe the changes from the first visit to the last that exceed the MDC."""
    changes = {
        (name, side): change
        for name in CHANGE_TEMPLATES
        for side in SIDES
        if (change := analysis.measure_change(name, side)) and change.margin
    }
    if not changes:
        return ["There were too few steps to tell whether anything has changed."]
    statements = []
    for (name, side), change in changes.items():
        if change.is_detectable:
            template, *words = CHANGE_TEMPLATES[name]
            baseline = getattr(analysis.sessions[0].measures.summary[name], side).mean
            amount = f"{abs(change.difference) / baseline:.0%} " if baseline > 0 else ""
            statements.append(template.format(side=side, change=amount + words[change.difference > 0]))
    if not statements:
        return ["The main measurements have not clearly changed. Two measurements always differ a little."]
    if len({analysis.sessions[index].details.condition for index in (0, -1)} - {None}) > 1:
        statements.append("You had different footwear at the two visits, which also changes these results.")
    if analysis.may_span_days and any(
        change.mdc_interval is RetestInterval.SAME_DAY for change in changes.values()
    ):
        statements.append("Walking also varies from day to day, which may explain a small change.")
    return statements


def _describe_peak_pressures(session: ReportSession, analysis: ChangeAnalysis) -> Iterator[str]:
    for side in SIDES:
        for labels in (REGION_LABELS, ZONE_LABELS):
            names = {area: get_region_measure_name(area, "peak_kpa") for area in labels}
            means_kpa = {
                area: getattr(session.measures.summary[name], side).mean for area, name in names.items()
            }
            if None in means_kpa.values():
                continue
            area = max(means_kpa, key=means_kpa.__getitem__)
            statement = f"Your {side} foot presses hardest under {labels[area]}."
            if (normal_range := analysis.find_normal_range(names[area])) is not None:
                is_high = means_kpa[area] > normal_range[1]
                statement += f" The pressure there is {'' if is_high else 'no '}higher than is usual."
            yield statement
            break


def _describe_symmetry(session: ReportSession) -> Iterator[str]:
    left, right = (estimate_mean(session.stances, "stance_s", side) for side in SIDES)
    if left and right and (change := estimate_change(left, right)).margin:
        if change.is_detectable:
            side, excess_s = SIDES[change.difference > 0], abs(change.difference)
            yield f"Your {side} foot stays on the ground {excess_s:.2f} seconds longer than the other."
        else:
            yield "There is no clear difference in how long your left and right feet stay on the ground."
