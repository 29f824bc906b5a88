"""The models: their interface in `base`, and each family beside its mathematics."""
