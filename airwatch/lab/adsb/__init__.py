"""Measuring the ADS-B demodulator."""
