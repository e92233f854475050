"""Hearing who speaks on a link. Nothing here writes to one."""

import asyncio
from contextlib import suppress
from typing import Literal, NamedTuple

from airwatch.core.clock import now_ns
from airwatch.core.errors import DeviceError
from airwatch.core.settings.ins import InsSettings
from airwatch.core.settings.links import parse_endpoint
from airwatch.drivers import sbg_ecom
from airwatch.drivers.mavlink import codec
from airwatch.drivers.mavlink.senders import SenderFilter
from airwatch.drivers.mavlink.transport import open_wire
from airwatch.drivers.streams import cause_of
from airwatch.lab.doctor.findings import Finding, explained, fault, ok

BAUDS = (115_200, 460_800, 921_600, 57_600, 230_400)
_HEARTBEAT_S = 1.2  # an autopilot that has not been asked for more sends one a second

_ASK_THE_DAEMON = "start the daemon, which speaks first, and run the doctor again beside it"


class Speaker(NamedTuple):
    protocol: Literal["sbg", "mavlink"]
    baud: int


async def identify(port: str) -> Speaker | None:
    """None for a port that is silent, in use, or speaks something else."""
    with suppress(DeviceError, OSError):
        for baud in BAUDS:
            sbg, mavlink, senders = sbg_ecom.Framer(), codec.Framer(), SenderFilter(None)
            with suppress(TimeoutError):
                async with open_wire(parse_endpoint(port), port, baud) as wire, asyncio.timeout(_HEARTBEAT_S):
                    while True:
                        data = await wire.read()
                        if list(sbg.feed(data)):
                            return Speaker("sbg", baud)
                        if any(senders.accepts(frame, now_ns()) for frame in mavlink.feed(data)):
                            return Speaker("mavlink", baud)
    return None


async def hear_autopilot(check: str, settings: InsSettings, patience_s: float) -> Finding:
    source, endpoint = settings.source, parse_endpoint(settings.source)
    if endpoint.scheme == "udpout":
        return fault(check, f"{source} answers only when spoken to, so it is unchecked", _ASK_THE_DAEMON)
    framer, senders = codec.Framer(), SenderFilter(settings.system_id)
    try:
        async with asyncio.timeout(patience_s), open_wire(endpoint, source, settings.baud) as wire:
            while not any(senders.accepts(frame, now_ns()) for frame in framer.feed(await wire.read())):
                pass
    except TimeoutError:
        fix = f"check its wiring, `baud` and `system_id`; if they are right, {_ASK_THE_DAEMON}"
        return fault(check, f"no autopilot is heard on {source}", fix)
    except DeviceError as error:
        return explained(check, error)
    except OSError as error:
        return fault(check, f"cannot listen on {source} ({cause_of(error)})", "check its cable or address")
    return ok(check, f"an autopilot's heartbeat is heard on {source}")
