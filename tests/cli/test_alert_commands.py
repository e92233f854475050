import pytest
from alerting import Judge, heard, own, seen
from rich.console import Console

from airwatch.cli.view import render
from airwatch.core.messages import Health, Tracks
from support import airwatch, assert_refused, json_lines, real_data

HEADER = (
    "id,own_e_m,own_n_m,own_u_m,own_ve_mps,own_vn_mps,own_vu_mps,int_e_m,int_n_m,int_u_m,int_ve_mps,int_vn_mps,"
    "int_vu_mps,t_cpa_s,h_cpa_m,v_cpa_m,t_cpa3d_s,do365_t_in_s,do365_t_out_s,do365_prev_t_in_s,do365_prev_t_out_s,"
    "do365_alert,suas_t_in_s,suas_t_out_s,nmac_t_in_s,nmac_t_out_s,suas_alert\n"
)
# Head on at 100 m/s from 3 km.
HEAD_ON = (
    "a,0,0,100,0,0,0,0,3000,100,0,-100,0,30,0,0,30,0,42.2232,0,42.2232,3,23.904,36.096,28.476,31.524,2\n"
)


def test_every_reference_encounter_agrees():
    result = airwatch("eval", "alerts", real_data("daa/encounters.csv"), "--json")
    assert json_lines(result) == [{"cases": 2000, "agree": 2000}]


def test_a_time_2_ms_out_or_a_missing_conflict_disagrees(tmp_path):
    table = tmp_path / "cases.csv"
    table.write_text(
        HEADER + HEAD_ON + HEAD_ON.replace("23.904", "23.906") + HEAD_ON.replace("28.476,31.524", ",")
    )
    result = airwatch("eval", "alerts", table, "--json")
    assert json_lines(result) == [{"cases": 3, "agree": 1}]
    assert "suas_t_in_s is 23.906" in result.stderr


@pytest.mark.parametrize(
    ("rows", "word"), [("", "no encounters"), (HEAD_ON.replace("3000", "nan"), "line 2")]
)
def test_a_bad_table_is_refused(tmp_path, rows, word):
    (table := tmp_path / "cases.csv").write_text(HEADER + rows)
    assert_refused(airwatch("eval", "alerts", table), word)


def view(*tracks, state=own()):  # noqa: B008
    message = Judge().at(0, *tracks, state=state)
    fields = {name: getattr(message, name) for name in ("alerting", "alerting_reasons", "alerts", "advice")}
    snapshot = Tracks(t_ns=0, tracks=list(tracks), coverage=[], ownship=state, **fields)
    console = Console(width=80)
    with console.capture() as shown:
        console.print(render(Health(t_ns=0, healthy=True, sensors=[], uptime_s=0), snapshot))
    return shown.get().splitlines()


def test_the_view_shows_alerts_and_advice_in_80_columns():
    lines = view(heard((3500, 0, 50), callsign="HB\x1bABC12", age_s=5))
    assert lines[1:3] == [
        "preventive  HB?ABC12  000°  3500 m  miss 0 m in 58 s  50 m below  STALE",
        "advice  fly 000° at 15 m/s, climb 1.0 m/s",
    ]
    lines = view(seen(12, azimuth_rate_radps=0.002))
    assert lines[1] == "WARNING  track 1  000°  no range  passes in 12 s"
    assert lines[2].startswith("NO CLEAR OPTION  safest: turn left to")
    assert "none can be given" in "".join(view(seen(12, frame="body"), state=None))
