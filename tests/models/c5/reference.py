"""C5 on a dense table, written the slow and obvious way. NaN is a missing cell."""

from functools import cache

import numpy as np
from scipy.special import kl_div

from twinbeat.core.rows import Rows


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


def family(table, rows, columns, basis, loss, strength):
    """The prediction for row u and column v, were they in the clusters g and h."""
    multiplies, overall = loss == "i-divergence", np.nanmean(table)

    def shifted(level, up, down):
        return level * up / down if multiplies else level + up - down

    def mean(cells, prior=overall):
        count = np.sum(~np.isnan(cells))
        return (np.nansum(cells) + strength * prior) / (count + strength) if count else prior

    by_row, by_column = [mean(row) for row in table], [mean(column) for column in table.T]
    by_g = cache(lambda g: mean(table[rows == g]))
    by_h = cache(lambda h: mean(table[:, columns == h]))

    @cache
    def block(g, h):
        return mean(table[rows == g][:, columns == h], shifted(by_g(g), by_h(h), overall))

    @cache
    def across(u, h):
        return mean(table[u, columns == h], shifted(block(rows[u], h), by_row[u], by_g(rows[u])))

    @cache
    def down(g, v):
        h = columns[v]
        return mean(table[rows == g, v], shifted(block(g, h), by_column[v], by_h(h)))

    def prediction(u, v, g, h):
        if basis == "C5":
            return shifted(shifted(block(g, h), by_row[u], by_g(g)), by_column[v], by_h(h))
        return shifted(across(u, h), down(g, v), block(g, h)) if basis == "C6" else block(g, h)

    return prediction


def family_table(prediction, rows, columns):
    return np.array(
        [[prediction(u, v, g, h) for v, h in enumerate(columns)] for u, g in enumerate(rows)]
    )


def family_objectives(table, rows, columns, shape, basis, loss, strength):
    def losses(prediction, rows, columns):
        guesses = family_table(prediction, rows, columns)
        return (table - guesses) ** 2 if loss == "squared" else kl_div(table, guesses)

    while True:
        fixed = family(table, rows, columns, basis, loss, strength)
        yield np.nanmean(losses(fixed, rows, columns))
        tried = [losses(fixed, np.full_like(rows, g), columns) for g in range(shape[0])]
        rows = np.nansum(tried, axis=2).argmin(axis=0)
        tried = [losses(fixed, rows, np.full_like(columns, h)) for h in range(shape[1])]
        columns = np.nansum(tried, axis=1).argmin(axis=0)
