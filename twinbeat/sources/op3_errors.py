"""What can go wrong with a whole poll, and with one show."""

from twinbeat.core.errors import GateError


class Op3Error(GateError):
    """The poll cannot go on. Like a refused file, it fails the ingest run and not the beat."""


class ShowError(Exception):
    """One show cannot be read now."""


class UnknownShowError(ShowError):
    """Asking again soon will not help."""
