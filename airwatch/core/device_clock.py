"""A device's own time stamps, mapped onto ours."""

_DRIFT = 200e-6  # twice what a poor crystal does
_STEP_NS = 250_000_000
_STEP_HOLD_NS = 1_000_000_000


class DeviceClock:
    """Follows the least delay seen between a device's stamp and its arrival.

    Transport only ever adds delay, so the quickest message is the best estimate of the offset.
    The estimate creeps up to follow drift, and starts again if the device's clock has stepped.
    """

    def __init__(self) -> None:
        self._offset_ns: int | None = None
        self._device_ns = 0
        self._on_time_ns = 0

    def map(self, device_ns: int, arrival_ns: int) -> int:
        """Our time for `device_ns`, never later than `arrival_ns`."""
        offset_ns, elapsed_ns = arrival_ns - device_ns, device_ns - self._device_ns
        # A backlog clears within moments, but a step leaves every message late.
        stepped = elapsed_ns < -_STEP_NS or arrival_ns - self._on_time_ns > _STEP_HOLD_NS
        if self._offset_ns is None or stepped:
            self._offset_ns = offset_ns
        self._offset_ns = min(offset_ns, self._offset_ns + int(max(elapsed_ns, 0) * _DRIFT))
        if offset_ns - self._offset_ns < _STEP_NS:
            self._on_time_ns = arrival_ns
        self._device_ns = device_ns
        return device_ns + self._offset_ns
