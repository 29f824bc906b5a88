"""Typed catalogue columns as the sparse inputs of a network."""
