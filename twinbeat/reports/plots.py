"""Plots as PNG. Figures are made without pyplot, whose global state is not safe in threads.

A Prefect artifact cannot choose a picture by theme, so each has no background, and colours that
show on white and on near-black alike. They are narrow, so that their text can be read on a phone.
"""

from collections.abc import Mapping, Sequence
from io import BytesIO

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from twinbeat.evaluation.results import Decay, Estimate
from twinbeat.reports.blocks import Picture

INK, FAINT, WARM, TEXT = "#3b7ddd", "#8b95a566", "#d4661a", "#757d8a"
WIDTH = 5.0
"""Inches."""
HEAT = ListedColormap(colormaps["viridis"](np.linspace(0.2, 0.95, 256)))
"""Without the ends, which would pass for blank on a dark or a light page."""


def convergence(model: str, runs: Sequence[Sequence[float]]) -> Picture:
    """The objective of each run by iteration, with the best run in colour."""
    axes, best = new_axes("iteration", "objective"), min(runs, key=min)
    for run in runs:
        axes.plot(range(1, len(run) + 1), run, color=FAINT, linewidth=1)
    axes.plot(range(1, len(best) + 1), best, color=INK, linewidth=2, marker=".")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return finish(axes, f"{model}: convergence")


def block_map(model: str, means: Sequence[Sequence[float | None]]) -> Picture:
    """An empty block is left blank, and an empty cluster is left out."""
    axes = new_axes("item cluster", "user cluster")
    table = np.array(means, float)
    filled = np.isfinite(table) if np.isfinite(table).any() else np.ones(table.shape, bool)
    rows, columns = np.flatnonzero(filled.any(axis=1)), np.flatnonzero(filled.any(axis=0))
    image = axes.imshow(table[np.ix_(rows, columns)], cmap=HEAT, aspect="auto")
    axes.figure.colorbar(image, label="mean")
    for axis, numbers in ((axes.xaxis, columns), (axes.yaxis, rows)):
        places = np.arange(0, len(numbers), len(numbers) // 13 + 1)
        axis.set_ticks(places, numbers[places].astype(str))
    return finish(axes, f"{model}: block means")


def model_scores(
    title: str, metric: str, scores: Mapping[str, Estimate], best: str | None
) -> Picture:
    """A bar and an interval for each model, with the best in colour."""
    axes = new_axes(metric, "", height=1.0 + 0.25 * len(scores))
    for name, score in scores.items():
        axes.barh(name, score.value, height=0.6, color=INK if name == best else FAINT)
        axes.plot([score.low, score.high], [name, name], color=TEXT, linewidth=1)
    axes.invert_yaxis()
    return finish(axes, f"{title}: {metric} by model")


def decay(title: str, decays: Sequence[Decay]) -> Picture:
    axes = new_axes("days since the retrain", "share of a new model's score")
    days = [0, *(each.days for each in decays)]
    for label, colour, kept in (
        ("with refresh", INK, [each.refreshed for each in decays]),
        ("without", WARM, [each.unrefreshed for each in decays]),
    ):
        value, low, high = np.array([(1, 1, 1), *((k.value, k.low, k.high) for k in kept)]).T
        axes.plot(days, value, color=colour, marker="o", label=label)
        axes.fill_between(days, low, high, color=colour, alpha=0.15, linewidth=0)
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False, loc="lower left", labelcolor=TEXT)
    return finish(axes, f"{title}: quality between retrains")


def new_axes(across: str, up: str, height: float = 3.0) -> Axes:
    axes: Axes = Figure(figsize=(WIDTH, height), dpi=128, layout="constrained").subplots()
    axes.set(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def finish(axes: Axes, title: str) -> Picture:
    figure, png = axes.get_figure(root=True), BytesIO()
    assert figure is not None
    figure.suptitle(title, x=0.01, ha="left", color=TEXT, parse_math=False)
    for each in figure.axes:  # A colour bar has axes of its own.
        each.tick_params(colors=TEXT)
        each.spines[:].set_color(TEXT)
        for axis in (each.xaxis, each.yaxis):
            axis.label.set_color(TEXT)
            axis.get_offset_text().set_color(TEXT)
    figure.savefig(png, format="png", transparent=True)
    return Picture(title, png.getvalue())
