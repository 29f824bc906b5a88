"""C5 on a dense table, written the slow and obvious way. NaN is a missing cell."""

import numpy as np

from twinbeat.rows import Rows


def sparse(table):
    present = ~np.isnan(table)
    return Rows.of_lengths(present.sum(axis=1), np.nonzero(present)[1], table[present])


def random_table(seed, shape=(40, 30), density=0.4, clicks=False):
    """Every row and column has a cell."""
    random = np.random.default_rng(seed)
    values = np.ones(shape) if clicks else random.uniform(0.1, 0.9, shape).astype(np.float32)
    present = random.random(shape) < density
    steps = np.arange(max(shape))
    present[steps % shape[0], steps % shape[1]] = True
    return np.where(present, values.astype(np.float64), np.nan)


def interactions(table, rows, columns, shape):
    terms = np.zeros(shape)
    for g, h in np.ndindex(shape):
        block = table[rows == g][:, columns == h]
        if not np.isnan(block).all():
            sides = np.nanmean(table[rows == g]) + np.nanmean(table[:, columns == h])
            terms[g, h] = np.nanmean(block) - sides + np.nanmean(table)
    return terms


def biases(table):
    return np.nanmean(table, axis=1)[:, None] + np.nanmean(table, axis=0) - np.nanmean(table)


def predictions(table, rows, columns, shape):
    """A cluster past `shape` is transitional."""
    terms = np.pad(interactions(table, rows, columns, shape), (0, 1))
    return biases(table) + terms[rows][:, columns]


def errors(table, terms, columns):
    """Each row's squared error in each cluster."""
    residuals = table - biases(table)
    return np.nansum((residuals[:, None, :] - terms[:, columns]) ** 2, axis=2)


def objectives(table, rows, columns, shape, iterations):
    for _ in range(iterations + 1):
        yield np.nanmean((table - predictions(table, rows, columns, shape)) ** 2)
        terms = interactions(table, rows, columns, shape)
        rows = errors(table, terms, columns).argmin(axis=1)
        columns = errors(table.T, terms.T, rows).argmin(axis=1)
