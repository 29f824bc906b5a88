"""The default: an ensemble that orders the candidates of the models."""
