"""Generated inputs, timing and printing, shared by the benchmarks."""

import time
from collections.abc import Callable

import numpy as np
import polars as pl


def generated_ratings(cells: int, users: int, items: int, seed: int = 0) -> pl.DataFrame:
    """Distinct cells with whole ratings from 1 to 5: biases, hidden tastes and skewed activity."""
    rng = np.random.default_rng(seed)

    def skewed(size: int, exponent: float) -> np.ndarray:
        weights = rng.permutation(1 / (np.arange(size) + 20) ** exponent)
        return rng.choice(size, 2 * cells, p=weights / weights.sum())

    pairs = pl.DataFrame({"user": skewed(users, 0.5), "item": skewed(items, 0.8)})
    pairs = pairs.unique(maintain_order=True).head(cells)
    user, item = pairs["user"].to_numpy(), pairs["item"].to_numpy()
    taste = rng.normal(0, 0.6, (12, 12))[user % 12, item % 12]
    biases = rng.normal(0, 0.4, users)[user] + rng.normal(0, 0.4, items)[item]
    ratings = np.rint(3.4 + biases + taste + rng.normal(0, 0.6, len(pairs))).clip(1, 5)
    return pairs.with_columns(value=ratings)


def best_of(repeats: int, work: Callable[[], object]) -> float:
    """The shortest of several runs, in seconds."""

    def timed() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(timed() for _ in range(repeats))


def report(rows: list[dict[str, object]]) -> None:
    with pl.Config(
        tbl_formatting="MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_rows=-1,
        tbl_cols=-1,
        tbl_width_chars=200,
        fmt_str_lengths=80,
        float_precision=4,
    ):
        print(pl.DataFrame(rows, infer_schema_length=None), flush=True)
