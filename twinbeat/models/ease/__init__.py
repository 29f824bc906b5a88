"""EASE, and the ridge regression of each item on all the others."""
