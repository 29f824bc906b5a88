"""Explaining a sparse matrix of values by biases and hidden factors.

`holdout` and `biases` are plain NumPy, because C5 uses them and answers without numba.
"""
