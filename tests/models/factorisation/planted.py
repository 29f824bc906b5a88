"""Generated tables with known structure. NaN is a missing cell."""

import numpy as np


def low_rank(seed, shape=(300, 200), density=0.3, taste=0.6):
    """A noisy, sparse table, and the whole one without noise."""
    random = np.random.default_rng(seed)
    rows, columns = (random.normal(size=(size, 3)) for size in shape)
    clean = 5 + taste * rows[:, 1:] @ columns[:, 1:].T + 0.5 * (rows[:, :1] + columns[:, 0])
    return observed(clean, density, random), clean


def observed(clean, density, random):
    noisy = (clean + random.normal(0, 0.5, clean.shape)).astype(np.float32).astype(np.float64)
    return np.where(random.random(clean.shape) < density, noisy, np.nan)


def rmse(values, truth):
    return np.sqrt(np.mean((values - truth) ** 2))
