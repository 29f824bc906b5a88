"""Nearest neighbours, among items and among users."""
