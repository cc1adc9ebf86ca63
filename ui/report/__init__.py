"""The printable gait report."""

from footfall.ui.report.page import write_report

__all__ = ["write_report"]
