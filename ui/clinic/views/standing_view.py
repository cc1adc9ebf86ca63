"""The load distribution and the sway of a bout of quiet standing."""

import numpy as np
import pyqtgraph as pg

from footfall.processing.measures.balance import BALANCE_MEASURES, BalanceResult
from footfall.ui.monitor import theme
from footfall.ui.monitor.views.table import TextTable
from footfall.ui.monitor.views.widgets import Card, create_column, create_panel

_MIN_SWAY_RANGE_MM = 10.0


class StandingView(Card):
    def __init__(self) -> None:
        self.table = TextTable(("Measure", "Value"))
        self.table.setAlternatingRowColors(True)
        self.table.setSelectionMode(TextTable.SelectionMode.NoSelection)
        self._plot = pg.PlotWidget(enableMenu=False)
        self._plot.setMouseEnabled(False, False)
        self._plot.hideButtons()
        self._plot.setAspectLocked()
        self._plot.setLabels(left="Forwards, mm", bottom="To the right, mm")
        self._path = self._plot.plot(pen=theme.create_plot_pen(theme.GREEN, 1))
        super().__init__("Quiet standing", create_panel(create_column((self._plot, 1), (self.table, 1))))

    def show_result(self, result: BalanceResult) -> None:
        forward_mm, right_mm = result.sway_mm.T
        limit_mm = max(float(np.abs(result.sway_mm).max()), _MIN_SWAY_RANGE_MM)
        self._path.setData(right_mm, forward_mm)
        self._plot.setRange(xRange=(-limit_mm, limit_mm), yRange=(-limit_mm, limit_mm))
        self._plot.setVisible(result.values["path_mm"] is not None)
        self.table.set_rows(
            [
                (f"{definition.label}, {definition.unit}", text)
                for name, definition in BALANCE_MEASURES.items()
                if (text := definition.format_value(result.values[name]))
            ]
        )
        self.note_label.setText("centre of pressure")
        self.show_body()
