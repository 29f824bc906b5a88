"""S = G(G + λI)⁻¹ without an inverse, where the ridge outweighs all but a few eigenvalues of G.

S has g / (g + λ) where G has the eigenvalue g. For a small g that is nearly a straight line, so
only the largest eigenvalues need to be found. With f the least of those found,

    S ≈ G / (f + λ) - HHᵀ

where H corrects the line for them. They come from power iteration and a Nyström approximation
(Halko, Martinsson and Tropp, SIAM Review 2011).
"""

from typing import NamedTuple

import numpy as np

from twinbeat.core.kernels import in_threads, spans
from twinbeat.core.rows import Doubles, Floats, Rows
from twinbeat.core.threads import one_blas_thread
from twinbeat.models.factorisation.power_iteration import multiply_by_gram, transform

ROUNDS = 2
LARGEST_LEFT = 0.4
"""In ridges. If the eigenvalues that are left out may be larger, lists get worse."""
ROUNDING = 1e-6
ROWS_A_JOB = 1024


class Spectrum(NamedTuple):
    slope: float
    """1 / (f + λ)"""
    correction: Floats
    """H"""

    @staticmethod
    def of(rows: Rows, width: int, ridge: float, rank: int) -> "Spectrum | None":
        """From the `rank` largest eigenvalues of G = XᵀX, or None if those are too few."""
        basis = np.random.default_rng(0).random((width, rank), np.float32) - np.float32(0.5)
        with one_blas_thread():
            for _ in range(ROUNDS):
                multiply_by_gram(rows, basis)
                transform(basis, _inverse_root(_products(basis, basis), ROUNDING**2))
            factor = basis.copy()
            multiply_by_gram(rows, factor)
            try:
                root = _inverse_root(_products(basis, factor), ROUNDING)
            except np.linalg.LinAlgError:
                return None
            values, vectors = np.linalg.eigh(root.T @ _products(factor, factor) @ root)
            if values[0] > LARGEST_LEFT * ridge:
                return None
            values = np.maximum(values, 0)
            shares = 1 / (values + ridge)
            transform(factor, root @ vectors * np.sqrt(shares[0] - shares))
        return Spectrum(float(shares[0]), factor)


def _products(one: Floats, other: Floats) -> Doubles:
    """oneᵀ·other, in double precision, since it squares the range of the eigenvalues."""

    def product(block: slice) -> Doubles:
        doubles = one[block].astype(np.float64)
        return doubles.T @ (doubles if other is one else other[block].astype(np.float64))

    return np.asarray(sum(in_threads(product, spans(len(one), ROWS_A_JOB))))


def _inverse_root(square: Doubles, noise: float) -> Doubles:
    """L⁻ᵀ, where LLᵀ is the matrix, lifted clear of its rounding errors."""
    lifted = square + noise * square.trace() * np.eye(len(square))
    return np.asarray(np.linalg.inv(np.linalg.cholesky(lifted)).T, np.float64)
