"""Learning how to order the candidates of several models."""
