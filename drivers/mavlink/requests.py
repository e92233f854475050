"""Asking an autopilot for the messages that a pose needs, with no I/O."""

from collections import Counter

from airwatch.core.clock import SECOND
from airwatch.drivers.mavlink.codec import Packet, dialect

_ATTITUDE_HZ = 50.0
_ATTITUDE_BITS = 400  # one frame on a serial line
_WINDOW_NS = 2 * SECOND
_PROMPT_TRIES, _SLOW_RETRY_WINDOWS = 3, 15


class StreamRequests:
    """Asks only for what comes too slowly, so that a faster rate that another program set is kept."""

    def __init__(self, baud: int | None) -> None:
        self._attitude_hz = min(_ATTITUDE_HZ, 0.4 * baud / _ATTITUDE_BITS) if baud else _ATTITUDE_HZ
        self._seen, self._short = Counter[int](), Counter[int]()  # messages, and windows with too few
        self._since_ns: int | None = None

    def note(self, message_id: int) -> None:
        self._seen[message_id] += 1

    def due(self, t_ns: int, autopilot: tuple[int, int], firmware: int) -> list[Packet]:
        if self._since_ns is None:
            self._since_ns = t_ns
        # Listen first, but not for long: until it is asked, an autopilot may send only heartbeats.
        if t_ns - self._since_ns < (_WINDOW_NS if self._short else _WINDOW_NS // 4):
            return []
        window_s, self._since_ns = (t_ns - self._since_ns) / SECOND, t_ns
        requests = []
        for message_id, rate_hz in self._wanted(firmware).items():
            enough = self._seen[message_id] >= 0.7 * rate_hz * window_s
            self._short[message_id] = tries = 0 if enough else self._short[message_id] + 1
            if tries and (tries <= _PROMPT_TRIES or tries % _SLOW_RETRY_WINDOWS == 0):
                parameters = (message_id, 1e6 / rate_hz, 0, 0, 0, 0, 0)
                command = dialect.MAV_CMD_SET_MESSAGE_INTERVAL
                requests.append(dialect.MAVLink_command_long_message(*autopilot, command, 0, *parameters))
        self._seen.clear()
        return requests

    def _wanted(self, firmware: int) -> dict[int, float]:
        ardupilot = firmware == dialect.MAV_AUTOPILOT_ARDUPILOTMEGA
        status = (
            dialect.MAVLINK_MSG_ID_EKF_STATUS_REPORT if ardupilot else dialect.MAVLINK_MSG_ID_ESTIMATOR_STATUS
        )
        return {
            dialect.MAVLINK_MSG_ID_ATTITUDE: self._attitude_hz,
            dialect.MAVLINK_MSG_ID_GLOBAL_POSITION_INT: min(10, self._attitude_hz),
            dialect.MAVLINK_MSG_ID_GPS_RAW_INT: 2,
            dialect.MAVLINK_MSG_ID_SCALED_PRESSURE: 2,
            status: 2,
        }
