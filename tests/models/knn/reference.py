"""Dense twins of the neighbour kernels. NaN marks an absent cell."""

from itertools import permutations

import numpy as np

from twinbeat.core.rows import Rows


def sparse(matrix):
    present = ~np.isnan(matrix)
    return Rows.of_lengths(present.sum(axis=1), np.nonzero(present)[1], matrix[present])


def dense(rows, width):
    matrix = np.zeros((rows.height, width))
    np.add.at(matrix, (rows.owners, rows.columns), rows.values)
    return matrix


def random_ratings(seed, height, width, density):
    """Skewed, so that some columns meet every other and some meet few."""
    random = np.random.default_rng(seed)
    present = random.random((height, width)) < density * random.exponential(size=width)
    return np.where(present, random.integers(1, 11, (height, width)) / 2, np.nan)


def positive_cosines(matrix, shrinkage):
    present = (~np.isnan(matrix)).astype(float)
    values = np.nan_to_num(matrix)
    norms = np.maximum(np.linalg.norm(values, axis=0), 1e-30)
    cosines = values.T @ values / np.outer(norms, norms)
    common = present.T @ present
    np.fill_diagonal(cosines, 0)
    return np.where(cosines > 1e-6, cosines * common / np.maximum(common + shrinkage, 1), 0)


def row_similarities(matrix, similarity, shrinkage=0, min_support=1):
    """Between rows, pair by pair, as one would in a spreadsheet."""
    if similarity == "adjusted-cosine":
        matrix = matrix - np.nanmean(matrix, axis=1, keepdims=True)
    table = np.zeros((len(matrix), len(matrix)))
    for one, other in permutations(range(len(matrix)), 2):
        x, y = matrix[one], matrix[other]
        both = ~np.isnan(x + y)
        if both.sum() < min_support:
            continue
        if similarity == "pearson":
            x, y = x[both] - x[both].mean(), y[both] - y[both].mean()
        if lengths := np.sqrt(np.nansum(x * x) * np.nansum(y * y)):
            table[one, other] = np.nansum(x * y) / lengths * both.sum() / (both.sum() + shrinkage)
    return np.where(np.abs(table) > 1e-7, table.round(12), 0)
