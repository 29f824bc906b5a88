"""Exact nearest neighbours among the columns of a sparse matrix, whatever they stand for."""
