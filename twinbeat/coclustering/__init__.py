"""Co-clustering of a sparse matrix (George and Merugu, ICDM 2005).

`tallies` is compiled, and only `training` and `shrinking` load it. The rest is plain NumPy, so that
answering a query never waits for numba.
"""
