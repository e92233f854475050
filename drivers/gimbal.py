"""Choosing a gimbal's driver."""

from airwatch.core.errors import InputError
from airwatch.core.settings.gimbal import GimbalSettings
from airwatch.drivers.base import Source, is_device


def open_gimbal(settings: GimbalSettings) -> Source:
    """It touches nothing until it is read, which only a daemon in real time does."""
    if settings.path and not is_device(settings.path):
        raise InputError(f"{settings.path} is not a serial port; give the gimbal's, such as /dev/ttyACM0.")
    if settings.protocol == "maestro":
        from airwatch.drivers.maestro import Maestro

        return Maestro(settings)
    from airwatch.drivers.mavlink.gimbal import MavlinkGimbal  # pymavlink is slow to import

    return MavlinkGimbal(settings)
