"""Failures that a user can act on. The command line shows their message and no traceback."""


class TwinbeatError(Exception):
    """The message names the cause and, where there is one, the remedy."""


class SettingsError(TwinbeatError):
    """`twinbeat.toml`, an option or an argument is wrong."""


class UnreachableError(SettingsError):
    """A worker of the cluster cannot reach what it needs."""


class SourceError(TwinbeatError):
    """A file cannot be read as its source describes it."""


class GateError(TwinbeatError):
    """An expectation suite refused what it was shown."""

    def __init__(self, message: str, report: object = None) -> None:
        super().__init__(message)
        self.report = report
        """What the step would have returned, for the run's artifact."""


class NotFoundError(TwinbeatError, LookupError):
    """An item, model or release that was asked for does not exist."""


class DamagedError(TwinbeatError):
    """Stored state is not as it was written."""
