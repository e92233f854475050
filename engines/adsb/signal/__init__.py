"""The stages of the demodulator. docs/adsb-signal.md explains how they fit together.

Kernels index with `at(...)`, an unsigned cast: numba then drops its test for negative indices, and loops vectorise.
"""
