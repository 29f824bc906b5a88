"""Heat maps of the sweep and of the clustered matrix."""

from itertools import pairwise

import numpy as np
from matplotlib import colormaps
from matplotlib.axis import Axis
from matplotlib.colors import ListedColormap

from twinbeat.analysis.findings import Comparison, HeatMap
from twinbeat.reports.blocks import Picture
from twinbeat.reports.plots import HEAT, WARM, finish, new_axes

NARROWEST_LABELLED = 0.045
PALE = ListedColormap(colormaps["Blues_r"](np.linspace(0.45, 0.95, 256)))
"""Light enough for black figures on every cell."""


def sweep_map(sweep: Comparison) -> Picture:
    """The scale takes in the other two models, so that a flat sweep looks flat."""
    across, up = (
        sorted({cell[side] for cell in sweep.cells}) for side in ("item_clusters", "user_clusters")
    )
    axes, errors = (
        new_axes("item clusters", "user clusters"),
        np.full((len(up), len(across)), np.nan),
    )
    for cell in sweep.cells:
        row, column = up.index(cell["user_clusters"]), across.index(cell["item_clusters"])
        errors[row, column] = cell["mae"]
        weight = "bold" if cell["mae"] == sweep.best_mae else "normal"
        size = min(9, 48 / len(across))
        axes.text(
            column, row, f"{cell['mae']:.4g}", ha="center", va="center", weight=weight, size=size
        )
    scores = [sweep.best_mae, sweep.worst_mae, *sweep.yardsticks.values()]
    image = axes.imshow(errors, cmap=PALE, vmin=min(scores), vmax=max(scores), aspect="auto")
    bar = axes.figure.colorbar(image)
    bar.set_ticks(list(sweep.yardsticks.values()), labels=list(sweep.yardsticks))
    axes.set_xticks(range(len(across)), map(str, across))
    axes.set_yticks(range(len(up)), map(str, up))
    return finish(axes, "c5: held-out MAE (lower is better)")


def matrix_map(matrix: HeatMap, unit: str) -> Picture:
    axes = new_axes("items, by cluster", "users, by cluster", height=4.2)
    low, high = np.nanquantile(matrix.values, [0.01, 0.99])
    extent = 0, matrix.item_edges[-1], matrix.user_edges[-1], 0
    image = axes.imshow(
        matrix.values,
        HEAT,
        vmin=low,
        vmax=high,
        extent=extent,
        aspect="auto",
        interpolation="nearest",
    )
    axes.figure.colorbar(image, label=unit, location="bottom", aspect=40)
    axes.vlines(matrix.item_edges[1:-1], 0, matrix.user_edges[-1], WARM, linewidth=0.8)
    axes.hlines(matrix.user_edges[1:-1], 0, matrix.item_edges[-1], WARM, linewidth=0.8)
    _number_clusters(axes.xaxis, matrix.item_edges)
    _number_clusters(axes.yaxis, matrix.user_edges)
    return finish(axes, "The matrix, reordered by cluster")


def _number_clusters(axis: Axis, edges: list[int]) -> None:
    middles = {
        str(number): (start + stop) / 2
        for number, (start, stop) in enumerate(pairwise(edges))
        if stop - start >= NARROWEST_LABELLED * edges[-1]
    }
    axis.set_ticks(list(middles.values()), list(middles))
