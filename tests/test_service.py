"""The installer and the unit. Every install goes into a mount namespace that is thrown away afterwards."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pytest

from support import PATIENCE_S, ROOT

UNIT = ROOT / "systemd/airwatch.service"
SERVICE_PYTHON = os.environ.get("SERVICE_PYTHON", "/usr/bin/python3")
PLACES = ("/etc", "/opt", "/var", "/usr/local")
INSTALLED = """/opt/airwatch /var/cache/airwatch /usr/local/bin/airwatch /etc/systemd/system/airwatch.service
    /etc/udev/rules.d/70-airwatch.rules /etc/modprobe.d/airwatch-blacklist.conf"""

# Stands in for Python, its virtual environment and the airwatch in it, so that an install takes a moment.
PYTHON = """#!/bin/bash
case $* in
    *"import tensorrt"*) [[ $TENSORRT ]] ;;
    *"-m venv --system-site-packages"*) mkdir "${!#}/bin"; cp "$0" "${!#}/bin/python"; cp "$0" "${!#}/bin/airwatch" ;;
    *"-m pip install"*)
        echo "${!#}" >"$(dirname "$0")/../asked"
        [[ $FAIL != interrupt ]] || kill -TERM $PPID
        [[ $FAIL != pip ]] ;;
    doctor*)
        ! grep -qs broken "$AIRWATCH_CONFIG" && mkdir -p "$NUMBA_CACHE_DIR" && id -Gn >"$NUMBA_CACHE_DIR/made-by" ;;
esac
"""
SYSTEMCTL = """#!/bin/bash
echo "$*" >>/var/calls
case $* in
    *ActiveState*) echo "${ACTIVE:-inactive}" ;;
    *MainPID*) [[ $FAIL == crash ]] && echo $$ || echo 7 ;;
    restart*) [[ $FAIL != start ]] ;;
esac
"""


def needs(*commands):
    return pytest.mark.skipif(not all(map(shutil.which, commands)), reason=f"needs {', '.join(commands)}")


@needs("shellcheck")
def test_the_scripts_pass_shellcheck():
    subprocess.run(["shellcheck", *ROOT.glob("systemd/*.sh"), *ROOT.glob("tests/*.sh")], check=True)


@needs("systemd-analyze")
def test_systemd_has_nothing_to_say_of_the_unit(tmp_path):
    # It insists that the program exists.
    (unit := tmp_path / UNIT.name).write_text(
        UNIT.read_text().replace("=/opt/airwatch/current/bin/airwatch", "=/bin/true")
    )
    result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True, check=False)
    assert (result.returncode, [line for line in result.stderr.splitlines() if "airwatch" in line]) == (0, [])


def test_the_hardening_leaves_devices_shared_memory_and_compiled_code_alone():
    keys = set(re.findall(r"^(\w+)=", UNIT.read_text(), re.MULTILINE))
    assert not keys & {
        "MemoryDenyWriteExecute",
        "PrivateDevices",
        "DeviceAllow",
        "ProtectClock",
        "ProcSubset",
    }
    assert not keys & {"PrivateUsers", "DynamicUser", "PrivateNetwork", "PrivateIPC"}


@pytest.fixture
def scratch(tmp_path):
    """Runs bash where /etc, /opt, /var and /usr/local are copies. `install` is the installer."""
    mounts = ["set -e", "mount -t tmpfs -o mode=755 run /run", "mkdir -p /run/systemd/system /run/bin"]
    for number, place in enumerate(PLACES):
        upper, work = tmp_path / f"upper{number}", tmp_path / f"work{number}"
        upper.mkdir(0o755), work.mkdir()
        mounts.append(f"mount -t overlay copy -o lowerdir={place},upperdir={upper},workdir={work} {place}")
    for name, text in {"python": PYTHON, "systemctl": SYSTEMCTL, "sync": "#!/bin/sh"}.items():
        (tmp_path / name).write_text(text)
        mounts.append(f"install {tmp_path / name} /run/bin")
    mounts.append(f"install() {{ '{ROOT}/systemd/install.sh' \"$@\"; }}")

    def run(script, check=True):
        environment = {
            "PATH": "/run/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            "AIRWATCH_TRIAL_S": "0",
        }
        command = [
            "unshare",
            "--mount",
            "--propagation",
            "private",
            "bash",
            "-c",
            "\n".join([*mounts, script]),
        ]
        result = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
        assert not check or result.returncode == 0, result.stderr
        return result

    if (
        os.geteuid()
        or not shutil.which("unshare")
        or Path("/opt/airwatch").exists()
        or run("", False).returncode
    ):
        pytest.skip("needs root and overlay mounts, on a machine without the service")
    return run


@pytest.fixture
def installed(scratch):
    scratch("umask 077; TENSORRT=yes install --python /run/bin/python --extras ouster")
    scratch("echo mine >/etc/airwatch/config.toml; echo flown >/etc/airwatch/flights/flight-00001.mcap")
    yield scratch
    assert scratch("cat /etc/airwatch/config.toml /var/lib/airwatch/flights/*").stdout == "mine\nflown\n"


def state_of(scratch):
    return scratch(f"readlink /opt/airwatch/current; find {' '.join(INSTALLED.split())} | sort").stdout


def test_an_install_builds_caches_as_the_service_and_an_upgrade_replaces_it_whole(installed):
    first = installed("readlink /opt/airwatch/current").stdout.strip()
    assert installed(f"cat {first}/asked").stdout.strip() == f"{ROOT}[gpu,ouster]"
    groups = installed('. /opt/airwatch/current/environment; cat "$NUMBA_CACHE_DIR/made-by"').stdout.split()
    assert {"airwatch", "video", "dialout", "plugdev"} <= set(groups) - {"root"}
    installed("rm /var/calls; ACTIVE=active install; airwatch doctor")
    assert Path(first).name not in state_of(installed)
    assert installed("cat /opt/airwatch/current/asked").stdout.strip() == f"{ROOT}[ouster]"
    calls = installed("cat /var/calls").stdout
    assert "restart airwatch" in calls
    assert "enable" not in calls  # its user may have disabled it


@pytest.mark.parametrize("step", ["pip", "interrupt", "config", "start", "crash"])
def test_a_failed_upgrade_leaves_the_old_install(installed, step):
    before = state_of(installed)
    installed(
        "cp /etc/airwatch/config.toml /var/kept"
        + "; echo broken >/etc/airwatch/config.toml" * (step == "config")
    )
    result = installed(f"FAIL={step} ACTIVE=active install", check=False)
    installed("cp /var/kept /etc/airwatch/config.toml")
    assert result.returncode != 0
    assert "The version from before is still in place" in result.stderr
    assert state_of(installed) == before
    # The old daemon runs on until the new one is ready to start, and is started again if that fails.
    assert installed("cat /var/calls").stdout.count("restart") == 2 * (step in ("start", "crash"))


def test_uninstalling_needs_no_clone_and_keeps_what_is_the_users(installed):
    installed("/opt/airwatch/current/systemd/install.sh --uninstall; install --uninstall")
    assert installed(f"ls -d {' '.join(INSTALLED.split())}", check=False).stdout == ""
    assert "stop airwatch" in installed("cat /var/calls").stdout


def test_a_jetson_without_tensorrt_is_refused_before_anything_changes(scratch):
    result = scratch("touch /etc/nv_tegra_release; install --python /run/bin/python", check=False)
    assert (result.returncode, "--cpu" in result.stderr) == (2, True)
    scratch("test ! -e /etc/airwatch; install --python /run/bin/python --cpu")


PAYLOAD = """
import os, pathlib, shutil, signal
from airwatch.core.ring import ring_path
from airwatch.sim.payload import emulate, render_signals
from airwatch.sim.scenarios import SCENARIOS
with emulate(render_signals(SCENARIOS["traffic"], 10, (320, 256))) as payload:
    for path, group in ((payload.ins.source, "dialout"), (ring_path(payload.camera.source[5:]), "video")):
        shutil.chown(path, group=group)
        os.chmod(path, 0o660)
    publish = '[publish]\\nremote_bind = "tcp://127.0.0.1:5557"\\nkeys = "keys"\\n[record]\\ndir = "flights"\\n'
    pathlib.Path("/etc/airwatch/config.toml").write_text(payload.sensor_tables + publish)
    signal.pause()
"""


@pytest.fixture
def booted(tmp_path):
    """Runs bash under a systemd of its own, with no network. The wheels are fetched beforehand."""
    if os.geteuid() or not Path("/usr/lib/systemd/systemd").exists() or Path("/opt/airwatch").exists():
        pytest.skip("needs root and systemd, on a machine without the service")
    if subprocess.run([SERVICE_PYTHON, "-c", "import sys; sys.exit(sys.version_info < (3, 12))"]).returncode:
        pytest.skip("set SERVICE_PYTHON to a Python 3.12 or newer that every user can run")
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "--python",
            SERVICE_PYTHON,
            "download",
            "-qqd",
            tmp_path / "wheels",
            "hatchling",
            *needed,
        ],
        check=True,
    )
    (tmp_path / "payload.py").write_text(PAYLOAD)
    (tmp_path / "root").mkdir()
    environment = {
        "PATH": "/usr/local/bin:/usr/sbin:/usr/bin",
        "PIP_CONFIG_FILE": "/dev/null",
        "PIP_NO_INDEX": "1",
    }
    environment |= {"PIP_FIND_LINKS": str(tmp_path / "wheels"), "HERE": str(tmp_path), "CLONE": str(ROOT)}

    def run(script):
        command = ["nsenter", "--all", "--target", str(init), "bash", "-ec", script]
        result = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.strip()

    with subprocess.Popen([ROOT / "tests/boot_systemd.sh", tmp_path / "root"]) as boot:
        while not (init := next((p for p in descendants(boot.pid) if has_booted(p)), None)):
            assert boot.poll() is None
            time.sleep(0.1)
        try:
            yield run
        finally:
            os.kill(init, signal.SIGKILL)


def descendants(pid):
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, check=False).stdout.split()
    return [found for child in map(int, children) for found in (child, *descendants(child))]


def has_booted(pid):
    root = Path(f"/proc/{pid}/root")
    named = subprocess.run(
        ["ps", "-o", "comm=", str(pid)], capture_output=True, text=True, check=False
    ).stdout
    return named.strip() == "systemd" and (root / "run/systemd/private").exists()


@pytest.mark.soak
def test_the_real_installer_and_unit_under_a_real_systemd(booted):
    def eventually(condition):
        booted(f"timeout {PATIENCE_S} bash -c 'until {condition}; do sleep 1; done'")

    seeing = 'airwatch status --json | grep -Eq "alerting.:.(full|degraded)"'
    main_pid = "systemctl show --value --property MainPID airwatch"
    booted(
        'mkdir /srv/clone; cd "$CLONE"; cp -a airwatch drivers engines docs systemd *.toml README.md /srv/clone'
    )
    booted(install := f"/srv/clone/systemd/install.sh --python {SERVICE_PYTHON}")
    assert booted("systemd-analyze verify /etc/systemd/system/airwatch.service 2>&1") == ""
    kernels = booted("find /var/cache/airwatch -name '*.nbc' | sort")
    booted('cd /srv; airwatch keys laptop; systemd-run /opt/airwatch/current/bin/python "$HERE/payload.py"')
    eventually("test -s /etc/airwatch/config.toml")
    booted("systemctl start airwatch")
    eventually(seeing)
    eventually("test -s /var/lib/airwatch/flights/flight-00001.mcap")
    assert "tracks" in booted(
        "AIRWATCH_KEY=/srv/laptop.key airwatch status --json --connect tcp://127.0.0.1:5557 || true"
    )
    assert booted("find /var/cache/airwatch -name '*.nbc' | sort") == kernels != ""

    stranger = "setpriv --reuid nobody --regid nogroup"
    assert "closed to this user" in booted(f"! {stranger} --clear-groups airwatch ctl ping 2>&1")
    assert "running" in booted(f"{stranger} --groups airwatch airwatch ctl ping")

    hung = booted(main_pid)
    booted(f"kill -STOP {hung}")
    eventually(f"! test -e /proc/{hung} && {seeing}")
    assert "Watchdog timeout" in booted("journalctl --unit airwatch")

    release = booted("readlink /opt/airwatch/current")
    booted("echo 'def run_live(*_): raise SystemExit(1)' >>/srv/clone/airwatch/daemon/live.py")
    assert "still in place" in booted(f"! {install} 2>&1")
    assert booted("ls -d /opt/airwatch/releases/*") == release
    eventually(seeing)

    booted("/opt/airwatch/current/systemd/install.sh --uninstall")
    booted("test -s /etc/airwatch/config.toml; test -s /var/lib/airwatch/flights/flight-00001.mcap")
    assert booted("pgrep --uid airwatch || ls /dev/shm | grep -v sim || true") == ""
