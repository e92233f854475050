"""The flights that `airwatch demo` can show."""

import math

import numpy as np

from airwatch.sim.world import Aircraft, Flight, World

_SPEED_MPS = 15.0
_HEIGHT_M = 120.0
_WAVE_S = 90.0


def swaying_north(t_s: float, period_s: float = 8.0) -> Flight:
    """Straight and level, rocked by gusts. The rocking repeats exactly."""
    phase = math.tau * t_s / period_s
    euler_deg = (8 * math.sin(phase), 2 + 1.0 * math.sin(2 * phase), 2.5 * math.cos(phase))
    roll, pitch, yaw = map(math.radians, euler_deg)
    return Flight(
        np.array([_SPEED_MPS * t_s, 0, -_HEIGHT_M]), np.array([_SPEED_MPS, 0, 0]), (roll, pitch, yaw)
    )


def _traffic(t_s: float) -> list[Aircraft]:
    """A new wave of aircraft every minute and a half, placed from where own-ship is then."""
    wave = int(t_s // _WAVE_S)
    start_s = wave * _WAVE_S

    def aircraft(
        offset_m: tuple[int, ...], velocity: tuple[int, int, int], span_m: float, callsign: str = ""
    ) -> Aircraft:
        north, east, down = swaying_north(start_s).position_ned_m + offset_m - start_s * np.array(velocity)
        icao = 0x4B0000 + wave % 256 * 256 + sum(callsign.encode()) % 256 if callsign else None
        return Aircraft((north, east, down), velocity, span_m, icao, callsign)

    return [
        aircraft((3200, 520, -330), (-25, -12, 0), 16, "DEMO01"),  # seen and heard
        aircraft((3000, -260, -70), (-35, 3, 0), 11),  # seen only, and passing close
        aircraft((-6000, 9000, -2800), (60, -150, 0), 35, "DEMO22"),  # heard only
    ]


SCENARIOS = {"traffic": World(swaying_north, _traffic)}
