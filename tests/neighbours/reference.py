"""Dense twins of the neighbour kernels. NaN marks an absent cell."""

import numpy as np

from twinbeat.rows import Rows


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
