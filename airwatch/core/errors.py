"""Errors meant for the user. Each message is one sentence that names the cause and the fix."""


class AirwatchError(Exception):
    """Something failed at run time."""

    exit_status = 1


class InputError(AirwatchError):
    """The command line, the configuration or an input file is wrong."""

    exit_status = 2


class DeviceError(AirwatchError):
    """A device is missing or has stopped. The daemon reports it and tries again."""
