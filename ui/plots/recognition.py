"""The curves of `footfall evaluate recognition`."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from footfall.drivers.frames import Array
from footfall.processing.recognition.evaluation.comparison import (
    MethodComparison,
    MethodResult,
    RetrievalResult,
)
from footfall.processing.recognition.evaluation.metrics import MAX_RANK, RECALLS, DetCurve

RATE_TICKS = np.array([0.1, 1, 5, 20, 50, 80, 95])
LINE_STYLES = ("-", "--", "-.", ":")
RETRIEVAL_LABELS = {"foot": "gait cycles from a step", "gait": "steps from a gait cycle"}

_probit = np.vectorize(NormalDist().inv_cdf)


def plot_recognition_curves(comparison: MethodComparison, title: str) -> Figure:
    panel_count = 4 if comparison.retrieval else 3
    figure = Figure(figsize=(4.4 * panel_count, 5.2), layout="constrained")
    figure.suptitle(title, parse_math=False)
    axes = figure.subplots(1, panel_count)
    _plot_cmc(axes[0], comparison.methods)
    _plot_det_curves(axes[1], comparison.methods, lambda result: result.verification)
    axes[1].set(title="Verification DET", xlabel="FAR, %", ylabel="FRR, %")
    _plot_det_curves(axes[2], comparison.methods, lambda result: result.identification)
    axes[2].set(
        title=f"Identification DET, N = {comparison.gallery_size}, R = 1", xlabel="FPIR, %", ylabel="FNIR, %"
    )
    if comparison.retrieval:
        _plot_retrieval(axes[3], comparison.retrieval)
    for panel in axes:
        panel.grid(alpha=0.3)
    figure.legend(handles=axes[0].lines, loc="outside lower center", ncols=5, frameon=False, handlelength=3)
    return figure


def _plot_cmc(axes: Axes, results: list[MethodResult]) -> None:
    for index, result in enumerate(results):
        axes.plot(
            range(1, MAX_RANK + 1),
            100 * result.cmc,
            LINE_STYLES[index % len(LINE_STYLES)],
            label=result.method,
        )
    axes.set(title="CMC", xlabel="Rank", ylabel="Identification rate, %", xticks=range(1, MAX_RANK + 1))
    axes.set_ylim(top=min(axes.get_ylim()[1], 101))


def _plot_det_curves(
    axes: Axes, results: list[MethodResult], get_curve: Callable[[MethodResult], DetCurve]
) -> None:
    for index, result in enumerate(results):
        axes.plot(
            *map(_to_probit_scale, get_curve(result)[:2]),
            LINE_STYLES[index % len(LINE_STYLES)],
            drawstyle="steps-post",
        )
    ticks, labels = _to_probit_scale(RATE_TICKS / 100), [f"{tick:g}" for tick in RATE_TICKS]
    axes.set_xticks(ticks, labels)
    axes.set_yticks(ticks, labels)
    axes.set(xlim=(-3.4, 2.1), ylim=(-3.4, 2.1))


def _to_probit_scale(rates: Array) -> Array:
    """Return the probit of `rates`, clipped so that a rate of 0 is inside the axes."""
    deviates: Array = _probit(np.clip(rates, 0.0005, 0.9995))
    return deviates


def _plot_retrieval(axes: Axes, results: list[RetrievalResult]) -> None:
    for result, line_style in zip(results, LINE_STYLES, strict=False):
        label = f"{RETRIEVAL_LABELS[result.query]}, {result.descriptor}"
        axes.plot(100 * RECALLS, 100 * result.precision, line_style, color="0.2", label=label)
    axes.set(title="Retrieval", xlabel="Recall, %", ylabel="Precision, %", ylim=(0, 102))
    axes.legend(loc="lower left", fontsize="small")
