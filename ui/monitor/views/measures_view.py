"""A table of a walk's measures for the left and the right foot."""

from collections.abc import Sequence

from footfall.processing.measures import Measures, measure
from footfall.processing.measures.catalogue import MEASURE_GROUPS, MEASURES, MeasureDefinition
from footfall.processing.measures.summary import SampleStatistics
from footfall.processing.steps.step import Step
from footfall.ui.monitor.views.table import TextTable
from footfall.ui.monitor.views.widgets import Card


class MeasuresView(Card):
    def __init__(self) -> None:
        self.table = TextTable(("Measure", "Left", "Right"))
        self.table.setAlternatingRowColors(True)
        self.table.setSelectionMode(TextTable.SelectionMode.NoSelection)
        super().__init__("Measures", self.table)

    def show_steps(self, steps: Sequence[Step]) -> None:
        """Show the measures of `steps`. Regional measures appear only in the report."""
        self.show_measures(
            measure(steps), [name for name in MEASURES if name not in MEASURE_GROUPS["Regions"]]
        )

    def show_measures(self, measures: Measures, names: Sequence[str]) -> None:
        """Show those of `names` that have a value."""
        summary = measures.summary
        rows = []
        for name in names:
            definition = MEASURES[name]
            left, right = summary[name].left, summary[name].right
            if left.n or right.n:
                label = f"{definition.label}, {definition.unit}".rstrip(", ")
                rows.append((label, _format_cell(definition, left), _format_cell(definition, right)))
        self.table.set_rows(rows)
        for column in (1, 2):
            self.table.setColumnWidth(column, max(self.table.sizeHintForColumn(column) + 12, 64))
        if rows:
            self.note_label.setText("mean ± SD")
            self.show_body()
        else:
            self.show_placeholder("No measures", "They need a step that is wholly on the mat.")


def _format_cell(definition: MeasureDefinition, statistics: SampleStatistics) -> str:
    mean_text = definition.format_value(statistics.mean)
    if statistics.sd is None:
        return mean_text
    return f"{mean_text} ± {definition.format_value(statistics.sd)}"
