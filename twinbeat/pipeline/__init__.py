"""A workspace from its settings to its live release."""
