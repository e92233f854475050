"""Keys, and who gets in with them. Every socket here is one that the test has bound on loopback."""

import asyncio
import os
import shutil
import stat
import subprocess
import sys
import threading
import time
import tomllib
from contextlib import closing, contextmanager
from types import SimpleNamespace

import msgspec
import pytest
import zmq
from loopback import free_ports

from airwatch.client import AccessError, Client, StaleError, send_command
from airwatch.core.clock import SECOND, now_ns
from airwatch.core.errors import AirwatchError, InputError
from airwatch.core.keys import make_keys
from airwatch.core.messages import Health
from airwatch.core.messages.commands import Ping
from airwatch.core.settings.publish import PublishSettings
from airwatch.daemon.commands import command_socket, serve_commands
from airwatch.outputs.publisher import Publisher
from support import PATIENCE_S, ROOT, airwatch, assert_refused


@contextmanager
def serving(settings, clock_ns=0):
    """The daemon's two sockets, with nothing behind them. Gives the commands obeyed."""
    obeyed, stop, up = [], threading.Event(), threading.Event()

    async def obey(command):
        obeyed.append(command)
        return "done"

    async def serve():
        with command_socket(settings.command_bind, settings.for_commanders) as commands:
            answering = asyncio.create_task(serve_commands(commands, obey))
            up.set()
            while not stop.is_set():
                health = {"healthy": True, "sensors": [], "uptime_s": 0}
                publisher.send(
                    Health(t_ns=now_ns() + clock_ns, command_endpoint=settings.command_bind, **health)
                )
                await asyncio.sleep(0.01)
            answering.cancel()

    with closing(Publisher(settings.bind, settings.for_subscribers)) as publisher:
        (thread := threading.Thread(target=asyncio.run, args=(serve(),))).start()
        try:
            assert up.wait(PATIENCE_S)
            yield SimpleNamespace(obeyed=obeyed, publisher=publisher, **msgspec.structs.asdict(settings))
        finally:
            stop.set()
            thread.join()


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("AIRWATCH_KEY", raising=False)
    for folder, name in (("keys", "watcher"), ("keys", "pilot"), ("others", "stranger")):
        make_keys(tmp_path / folder, name, tmp_path / f"{name}.key", may_command=name != "watcher")
    return PublishSettings(
        bind=f"ipc://{tmp_path}/pub",
        command_bind=f"ipc://{tmp_path}/cmd",
        remote_bind=free_ports(),
        keys=tmp_path / "keys",
        remote_commands=True,
    )


@pytest.fixture
def daemon(settings):
    with serving(settings) as daemon:
        yield daemon


def outcome(client, expected):
    """Receive until a message comes or, if that is what is `expected`, a refusal."""
    deadline_s = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline_s:
        try:
            return client.receive(0.1).message
        except StaleError as error:
            if isinstance(error, expected):
                return error
    raise AssertionError("neither came")


def test_a_listed_key_is_admitted_and_local_subscribers_need_none(daemon, monkeypatch):
    monkeypatch.setenv("AIRWATCH_KEY", "watcher.key")
    for endpoint in (daemon.remote_bind, daemon.bind):
        with Client(endpoint) as client:
            assert isinstance(outcome(client, AccessError), Health)


@pytest.mark.parametrize(
    ("key", "words"), [(None, "needs a key"), ("stranger.key", "stranger.key is not a key for")]
)
def test_a_missing_or_foreign_key_is_told_why(daemon, key, words):
    with Client(daemon.remote_bind, key=key) as client:
        assert words in str(outcome(client, AccessError))


def test_a_key_never_falls_back_to_plain_text(settings):
    with (
        serving(PublishSettings(bind=settings.remote_bind, command_bind=settings.command_bind)) as daemon,
        Client(daemon.bind, key="watcher.key") as client,
    ):
        assert "remote_bind" in str(outcome(client, AccessError))


def test_keys_are_revoked_and_admitted_without_a_restart(daemon):
    listed = daemon.keys / "subscribers/watcher.pub"
    text = listed.read_text()
    listed.write_bytes(b"\xff damaged")
    with Client(daemon.remote_bind, key="watcher.key") as client:
        assert "does not admit watcher.key" in str(outcome(client, AccessError))
        assert daemon.publisher.counters["subscribers_refused"] >= 1
        listed.write_text(text)
        assert isinstance(outcome(client, ()), Health)


def test_plain_pyzmq_subscribes_as_the_manual_shows(daemon, tmp_path):
    key = tomllib.loads((tmp_path / "watcher.key").read_text())
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.curve_serverkey = key["daemon_public_key"].encode()
        subscriber.curve_publickey = key["public_key"].encode()
        subscriber.curve_secretkey = key["secret_key"].encode()
        subscriber.connect(daemon.remote_bind)
        subscriber.subscribe("health")
        assert subscriber.poll(PATIENCE_S * 1000)


def test_only_a_commander_commands(settings, daemon):
    with pytest.raises(AccessError, match="may watch but not command"):
        send_command(Ping(), daemon.remote_bind, 1, key="watcher.key")
    with zmq.Context() as context, context.socket(zmq.REQ) as keyless:
        keyless.linger = 0
        keyless.connect(settings.for_commanders.endpoint)
        keyless.send(msgspec.msgpack.encode(Ping()))
        assert not keyless.poll(300)
    assert daemon.obeyed == []
    assert send_command(Ping(), daemon.remote_bind, PATIENCE_S, key="pilot.key") == "done"
    assert send_command(Ping(), daemon.bind, PATIENCE_S) == "done"


def test_remote_commands_are_off_unless_asked_for(settings):
    assert msgspec.structs.replace(settings, remote_commands=False).for_commanders is None
    assert not PublishSettings().remote_commands


def test_the_command_file_is_private_whatever_the_umask(settings, tmp_path):
    umask = os.umask(0)
    try:
        with serving(settings):
            assert stat.S_IMODE((tmp_path / "cmd").stat().st_mode) == 0o600
    finally:
        os.umask(umask)


def test_a_daemon_behind_a_tunnel_is_not_mistaken_for_this_machines(settings):
    with (
        serving(settings, clock_ns=3600 * SECOND) as daemon,
        pytest.raises(AccessError, match="another machine"),
    ):
        send_command(Ping(), daemon.bind, PATIENCE_S)
    assert daemon.obeyed == []


def test_binding_deletes_no_file(tmp_path):
    (tmp_path / "notes").write_text("kept")
    with pytest.raises(AirwatchError, match="not a socket"):
        Publisher(f"ipc://{tmp_path}/notes")
    assert (tmp_path / "notes").read_text() == "kept"


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"bind": "tcp://0.0.0.0:5556"}, "remote_bind"),
        ({"bind": "tcp://0.0.0.0:1@127.0.0.1:5556"}, "loopback"),
        ({"remote_bind": "tcp://*:5557"}, "needs `keys`"),
        ({"remote_bind": "tcp://drone:5557", "keys": "keys"}, "IP address"),
        ({"keys": "keys"}, "add that"),
        ({"command_bind": "tcp://127.0.0.1:5558"}, "remote_commands"),
    ],
)
def test_nothing_open_can_be_configured(table, words):
    with pytest.raises(ValueError, match=words):
        PublishSettings(**table)


def test_the_command_makes_private_files_and_overwrites_none(tmp_path):
    def files():
        return {str(p.relative_to(tmp_path)): p.read_text() for p in tmp_path.rglob("*") if p.is_file()}

    made = airwatch("keys", "laptop", cwd=tmp_path, umask=0)
    assert made.returncode == 0, made.stderr
    before = files()
    assert set(before) == {"laptop.key", "keys/daemon.key", "keys/subscribers/laptop.pub"}
    assert not any(path.stat().st_mode & 0o077 for path in tmp_path.rglob("*"))
    secret = tomllib.loads(before["laptop.key"])["secret_key"]
    assert secret not in made.stdout + before["keys/daemon.key"] + before["keys/subscribers/laptop.pub"]
    assert_refused(airwatch("keys", "laptop", "--command", cwd=tmp_path), "never overwritten")
    for name in ("../up", "daemon", ""):
        with pytest.raises(InputError, match="plain name"):
            make_keys(tmp_path / "keys", name, tmp_path / "out.key", may_command=False)
    assert files() == before


def test_a_key_file_may_be_saved_by_windows_but_not_damaged(daemon, settings, tmp_path):
    text, path = (tmp_path / "watcher.key").read_text(), tmp_path / "copy.key"
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    with Client(settings.remote_bind, key=path) as client:
        assert isinstance(outcome(client, AccessError), Health)
    secret = tomllib.loads(text)["secret_key"]
    for damaged in (
        text[:-20],
        text.replace(secret, "#" * 40),
        text.replace(secret, "0" * 40),
        (settings.keys / "daemon.key").read_text(),
    ):
        path.write_text(damaged)
        with pytest.raises(InputError, match="not a subscriber's key"):
            Client(settings.remote_bind, key=path)


REBOOT = """
import subprocess, time
from pathlib import Path
from airwatch.client import AccessError, Client
from airwatch.core.settings.publish import PublishSettings
from test_remote import outcome, serving
settings = PublishSettings(
    bind="ipc://pub", command_bind=f"ipc://{Path.cwd()}/cmd", remote_bind="tcp://127.0.0.1:5557", keys=Path("keys")
)
link = lambda state: subprocess.run(["ip", "link", "set", "lo", state], check=True)
link("up")
with Client(settings.remote_bind, key="watcher.key") as client:
    with serving(settings):
        outcome(client, AccessError)
        link("down")
    time.sleep(15)  # until the old connection has given up saying goodbye
    link("up")
    with serving(settings):
        outcome(client, ())
"""


@pytest.mark.soak
def test_a_subscriber_comes_back_after_the_aircraft_reboots_out_of_range(settings):
    if os.geteuid() or not shutil.which("ip"):
        pytest.skip("needs root and iproute2, for a network of its own")
    environment = os.environ | {"PYTHONPATH": f"{ROOT}:{ROOT / 'tests'}"}
    subprocess.run(["unshare", "--net", sys.executable, "-c", REBOOT], env=environment, check=True)
