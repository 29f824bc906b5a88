"""Errors, storage, ids, sparse rows, kernels and threads. Nothing here knows of recommending."""
