"""Failures that a user can act on. Each message says what went wrong and what to try."""


class TinsmithError(Exception):
    """The root of every error that is shown as a message, without a traceback."""


class ModelError(TinsmithError):
    """A model cannot be read, run or deployed."""


class DataError(TinsmithError):
    """Samples cannot be read or do not suit the model."""


class ProjectError(TinsmithError):
    """A project or board file cannot be read."""


class BuildError(TinsmithError):
    """Firmware cannot be built."""


class DeviceError(TinsmithError):
    """A board cannot be reached, or misbehaves."""


class UnsupportedError(ModelError):
    """One layer is outside what Tinsmith handles. The message is the bare reason."""
