"""Podcast downloads by listening app, polled from OP3 into files that are read like any others."""
