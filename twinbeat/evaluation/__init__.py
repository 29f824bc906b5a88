"""Measuring models on events that they have not seen."""
