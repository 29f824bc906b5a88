"""Co-clustering of a sparse matrix (George and Merugu, ICDM 2005).

`tallies` is compiled, and only training loads it. Placing and the predictors are plain NumPy, so
that answering a query never waits for numba.
"""
