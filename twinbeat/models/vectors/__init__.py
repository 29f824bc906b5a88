"""Finding the item vectors with the largest dot product."""
