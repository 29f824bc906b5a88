"""Plots as PNG. Figures are made without pyplot, whose global state is not safe in threads."""

from collections.abc import Sequence
from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from twinbeat.reports.blocks import Picture

INK, FAINT = "#1f5fbf", "#b4bcc8"


def convergence(model: str, runs: Sequence[Sequence[float]]) -> Picture:
    """The objective of each run by iteration, with the best run in colour."""
    axes, best = new_axes("iteration", "objective"), min(runs, key=min)
    for run in runs:
        axes.plot(range(1, len(run) + 1), run, color=FAINT, linewidth=1)
    axes.plot(range(1, len(best) + 1), best, color=INK, linewidth=2, marker=".")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return finish(axes, f"{model}: convergence")


def block_map(model: str, means: Sequence[Sequence[float | None]]) -> Picture:
    """An empty block is left blank."""
    axes = new_axes("item cluster", "user cluster")
    image = axes.imshow(np.array(means, float), aspect="auto")
    axes.figure.colorbar(image, label="mean")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(16, integer=True))
    return finish(axes, f"{model}: block means")


def new_axes(across: str, up: str, height: float = 3.4) -> Axes:
    axes: Axes = Figure(figsize=(6.4, height), dpi=100, layout="constrained").subplots()
    axes.set(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def finish(axes: Axes, title: str) -> Picture:
    axes.set_title(title, loc="left", parse_math=False)
    figure, png = axes.get_figure(root=True), BytesIO()
    assert figure is not None
    figure.savefig(png, format="png")
    return Picture(title, png.getvalue())
