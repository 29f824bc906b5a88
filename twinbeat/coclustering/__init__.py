"""Co-clustering of a sparse matrix (George and Merugu, ICDM 2005).

`training` and `tallies` are compiled. The other modules are plain NumPy, so that answering a
query never waits for numba.
"""
