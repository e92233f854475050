"""Devices and files, turned into time-stamped samples."""
