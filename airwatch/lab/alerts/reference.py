"""The well-clear geometry against a table of encounters with known answers."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from airwatch.core.errors import InputError
from airwatch.fusion import wellclear
from airwatch.lab.tables import read_table

TOLERANCE = 1e-3  # seconds or metres

_Number = Annotated[float, Meta(ge=-1e15, le=1e15)]  # and so not NaN


class Case(Struct, kw_only=True):
    """East, north and up. An empty time of entry or exit means that there is no conflict."""

    id: str = ""
    own_e_m: _Number
    own_n_m: _Number
    own_u_m: _Number
    own_ve_mps: _Number
    own_vn_mps: _Number
    own_vu_mps: _Number
    int_e_m: _Number
    int_n_m: _Number
    int_u_m: _Number
    int_ve_mps: _Number
    int_vn_mps: _Number
    int_vu_mps: _Number
    t_cpa_s: _Number
    h_cpa_m: _Number
    v_cpa_m: _Number
    t_cpa3d_s: _Number
    do365_t_in_s: _Number | None = None
    do365_t_out_s: _Number | None = None
    do365_prev_t_in_s: _Number | None = None
    do365_prev_t_out_s: _Number | None = None
    do365_alert: int
    suas_t_in_s: _Number | None = None
    suas_t_out_s: _Number | None = None
    nmac_t_in_s: _Number | None = None
    nmac_t_out_s: _Number | None = None
    suas_alert: int


def compare(path: Path) -> tuple[int, list[str]]:
    """The number of cases, and a line for each that disagrees."""
    cases = read_table(path, Case)
    if not cases:
        raise InputError(f"{path} has no encounters; add rows below the header.")
    faults = []
    for number, case in enumerate(cases, 1):
        given = msgspec.structs.asdict(case)
        for column, ours in _answers(case).items():
            theirs = given[column]
            if (ours is None) != (theirs is None) or abs((ours or 0) - (theirs or 0)) > TOLERANCE:
                faults.append(f"case {case.id or number}: {column} is {theirs} in the table, and {ours} here")
                break
    return len(cases), faults


def _answers(case: Case) -> dict[str, float | None]:
    offset_m = (case.int_e_m - case.own_e_m, case.int_n_m - case.own_n_m, case.int_u_m - case.own_u_m)
    velocity_mps = (
        case.int_ve_mps - case.own_ve_mps,
        case.int_vn_mps - case.own_vn_mps,
        case.int_vu_mps - case.own_vu_mps,
    )
    do_365, small = wellclear.STANDARDS["do-365"], wellclear.STANDARDS["astm-f3442"]
    approach = wellclear.closest_approach(offset_m, velocity_mps)
    answers: dict[str, float | None] = {
        "t_cpa_s": approach.time_s,
        "h_cpa_m": approach.horizontal_m,
        "v_cpa_m": abs(approach.vertical_m),
        "t_cpa3d_s": wellclear.time_of_least_distance_s(offset_m, velocity_mps),
        "do365_alert": wellclear.alert_level(do_365, offset_m, velocity_mps),
        "suas_alert": wellclear.alert_level(small, offset_m, velocity_mps),
    }
    volumes = {
        "do365": do_365.well_clear,
        "do365_prev": do_365.preventive.volume,
        "suas": small.well_clear,
        "nmac": wellclear.NEAR_COLLISION,
    }
    for name, volume in volumes.items():
        conflict = wellclear.conflict_s(volume, offset_m, velocity_mps)
        answers[f"{name}_t_in_s"], answers[f"{name}_t_out_s"] = conflict or (None, None)
    return answers
