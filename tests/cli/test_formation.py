import cv2
from msgspec.structs import replace

from airwatch.cli.formation_view import formation_line
from airwatch.core.messages import Gimbal, Leader
from airwatch.lab.leader.loop import Loop
from airwatch.lab.leader.plot import plot_flight
from airwatch.sim.formation import Plan
from support import airwatch, assert_refused, json_lines


def test_the_formation_closes_through_rendered_images_and_is_plotted(tmp_path):
    loop = Loop(Plan())
    assert loop.start()
    loop.fly(5)
    row = loop.log.rows[-1]
    assert row.message.command == "follow" and 3 < row.separation_m < 9 and row.follower_m[0] > 0
    plot_flight(loop.log.rows, tmp_path / "flight.png")
    assert cv2.imread(str(tmp_path / "flight.png")).std() > 5


def test_the_demo_runs_the_daemon_on_an_emulated_camera_ins_and_gimbal():
    messages = json_lines(airwatch("demo", "formation", "--json", "--duration", 5))
    assert {message["mode"] for message in messages} == {"demo"}
    assert any(m["topic"] == "gimbal" and m["pointing"] == "leader" for m in messages)
    assert any(m["topic"] == "leader" and 6 < (m["range_m"] or 0) < 10 for m in messages)


def test_bad_requests_are_refused_before_anything_flies(tmp_path):
    assert_refused(airwatch("demo", "--plot", tmp_path / "a.png"), "formation")
    assert_refused(airwatch("eval", "leader", tmp_path), "multirotor_smooth_30hz.csv")


def test_the_view_says_why_it_holds():
    leader = Leader(t_ns=0, state="coasting", following=True, reason="the leader is not in sight")
    assert formation_line(leader).plain == "leader  coasting  HOLD: the leader is not in sight"
    flying = replace(leader, command="follow", range_m=6.04, range_source="depth", station_ned_m=(0.3, 0, 0))
    assert formation_line(flying).plain.endswith("6.0 m by depth  0.3 m off station  FOLLOW")
    assert "angles unknown" in formation_line(Gimbal(t_ns=0, sensor="head", pointing="park")).plain
