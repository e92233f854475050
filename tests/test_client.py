import asyncio
import subprocess
import sys
import time
from contextlib import closing, suppress

import pytest

from airwatch.client import AsyncClient, Client, StaleError
from airwatch.core.clock import SECOND, now_ns
from airwatch.core.errors import AirwatchError
from airwatch.core.messages import Health, Ownship
from airwatch.outputs.publisher import Publisher

OTHER_CLOCK_NS = 10**15  # the daemon may be on another machine


def ownship(seq, run_id="a", age_s=0, **fields):
    return Ownship(
        t_ns=now_ns() + OTHER_CLOCK_NS - age_s * SECOND, seq=seq, run_id=run_id, state=None, **fields
    )


@pytest.fixture
def publisher(tmp_path):
    with closing(Publisher(f"ipc://{tmp_path}/pub")) as publisher:
        publisher.endpoint = f"ipc://{tmp_path}/pub"
        yield publisher


@pytest.fixture
def client(publisher):
    """Connected, and last given `seq` 0."""
    with Client(publisher.endpoint, ["ownship"], stale_after_s=30) as client:
        while True:
            publisher.send(ownship(0))
            with suppress(StaleError):
                client.newest(Ownship, 0.1)
                break
        yield client


def test_gaps_and_restarts_are_told(publisher, client):
    for message in (ownship(1), ownship(5), ownship(2, run_id="b")):
        publisher.send(message)
    updates = [client.receive() for _ in range(3)]
    assert [(u.message.seq, u.missed, u.restarted) for u in updates] == [
        (1, 0, False),
        (5, 3, False),
        (2, 2, True),
    ]


def test_an_offline_run_that_is_repeated_is_a_new_run_though_it_has_the_same_id(publisher, client):
    for message in (ownship(7), ownship(2, age_s=60)):  # its times start again too
        publisher.send(message)
    updates = [client.receive(2) for _ in range(2)]
    assert [(u.message.seq, u.restarted, u.age_s < 30) for u in updates] == [
        (7, False, True),
        (2, True, True),
    ]


def test_messages_that_have_waited_too_long_are_skipped_and_counted(publisher, client):
    for message in (ownship(1, age_s=60), ownship(2, age_s=5)):
        publisher.send(message)
    update = client.receive()
    assert (update.message.seq, update.missed) == (2, 1)
    assert update.age_s >= 4


def test_a_replay_may_fall_behind_its_own_clock_and_is_still_the_same_run(publisher, client):
    publisher.send(ownship(1, age_s=60, mode="replay"))
    update = client.receive(5)
    assert (update.message.seq, update.restarted, update.age_s < 30) == (1, False, True)


def test_a_client_that_wakes_late_does_not_take_its_backlog_for_news(publisher):
    with (
        Client(publisher.endpoint, ["ownship"], stale_after_s=0.3) as late,
        Client(publisher.endpoint) as witness,
    ):
        while True:
            publisher.send(ownship(0))
            with suppress(StaleError):
                witness.receive(0.1)
                break
        time.sleep(0.6)
        with pytest.raises(StaleError):
            late.receive()


def test_newest_skips_to_the_end_of_the_queue(publisher, client):
    for seq in range(1, 11):
        publisher.send(ownship(seq))
    accounted = 0
    while accounted < 10:
        time.sleep(0.05)
        update = client.newest(Ownship)
        accounted += update.missed + 1
    assert (update.message.seq, accounted) == (10, 10)


def test_silence_raises_and_the_client_carries_on(publisher, client):
    with pytest.raises(StaleError, match="check that the daemon is running"):
        client.receive(0.05)
    publisher.send(Health(t_ns=now_ns() + OTHER_CLOCK_NS, run_id="a", healthy=True, sensors=[], uptime_s=0))
    publisher.send(ownship(1))
    assert next(iter(client)).message.seq == 1


def test_another_wire_format_is_refused(publisher, client):
    publisher.send(ownship(1, v=2))
    with pytest.raises(AirwatchError, match="wire format 2"):
        client.receive()


def test_the_async_client_receives_without_blocking_its_loop(publisher):
    async def publish():
        for seq in range(100_000):
            publisher.send(ownship(seq))
            await asyncio.sleep(0.01)

    async def subscribe():
        async with AsyncClient(publisher.endpoint, ["ownship"], stale_after_s=30) as client:
            sending = asyncio.create_task(publish())
            first = await client.newest(Ownship)
            second = await anext(aiter(client))
            sending.cancel()
            with pytest.raises(StaleError):
                while True:
                    await client.receive(0.05)
        return second.message.seq - first.message.seq

    assert asyncio.run(subscribe()) == 1


def test_subscribing_loads_nothing_heavy():
    loaded = subprocess.check_output(
        [sys.executable, "-c", "import sys, airwatch.client; print(*sys.modules)"], text=True
    )
    assert not {"numpy", "numba", "cv2", "onnxruntime"} & set(loaded.split())
