"""The daemon: the pipeline in real time. The event loop only moves data and supervises."""

import asyncio
import gc
import hashlib
import logging
import secrets
import signal
import sys
import threading
from contextlib import ExitStack, closing

import uvloop

from airwatch.core.clock import SECOND, now_ns, utc_offset_ns
from airwatch.core.errors import AirwatchError, InputError
from airwatch.core.messages import Mode
from airwatch.core.messages.commands import AnyCommand, Ping, Reopen, Stop
from airwatch.core.ring import RingWriter, remove_abandoned_rings
from airwatch.daemon import systemd
from airwatch.daemon.commands import command_socket, default_command_endpoint, serve_commands
from airwatch.daemon.config import Config
from airwatch.daemon.head_start import compile_demodulator
from airwatch.daemon.logs import log_without_blocking
from airwatch.daemon.outputs import open_outputs
from airwatch.daemon.pipeline import Pipeline
from airwatch.daemon.shedding import Shedder
from airwatch.daemon.supervision import Inlet, describe, play, supervise
from airwatch.daemon.workers import EngineWorker, FusionWorker
from airwatch.drivers.base import DeviceSource, FileSource, run_blocking
from airwatch.drivers.paced import PacedDevice, SharedCamera

log = logging.getLogger(__name__)

_CHECK_S = 0.2
_ORDER_S = 1.5  # a client waits for two


def run_live(config: Config, mode: Mode = "live") -> None:
    """Run until told to stop, or until every source is a file that has ended."""
    for name, sensor in config.sensors.items():
        emulated = sensor.path is not None and sensor.path.is_relative_to("/dev/pts")
        if sensor.kind == "gimbal" and mode != "live" and not emulated:
            raise InputError(f"Gimbal {name} is real, and only `airwatch run` may move it.")
    sys.setswitchinterval(0.001)  # the default lets one Python loop hold up a frame for 5 ms
    with ExitStack() as held:
        held.callback(_await_engines)
        uvloop.run(_Daemon(config, mode, held).run())


def _await_engines() -> None:
    """A thread that comes out of native code while the interpreter shuts down aborts the process."""
    deadline_ns = now_ns() + SECOND // 2  # but one that hangs is not waited for
    for thread in threading.enumerate():
        if thread.name.endswith("-engine"):
            thread.join(max(deadline_ns - now_ns(), 0) / SECOND)


class _Daemon:
    def __init__(self, config: Config, mode: Mode, held: ExitStack) -> None:
        self._held, self._stop = held, asyncio.Event()
        await_demodulator = held.enter_context(compile_demodulator(config))
        outputs = open_outputs(config, held, flying=mode == "live")
        self._pipeline = pipeline = Pipeline(config, outputs, mode, secrets.token_hex(8))
        held.enter_context(log_without_blocking(pipeline.counters))
        # Only one daemon can hold the publisher's address, so that names everything else that it owns.
        instance = "airwatch-" + hashlib.sha256(config.publish.bind.encode()).hexdigest()[:8]
        self._command_endpoint = config.publish.command_bind or default_command_endpoint(instance)
        pipeline.command_endpoint, pipeline.utc_offset_ns = self._command_endpoint, utc_offset_ns
        remove_abandoned_rings("airwatch-*")
        self._commanders = config.publish.for_commanders
        self._fusion = FusionWorker(pipeline)
        self._inlets: dict[str, Inlet] = {}
        self._workers: dict[str, EngineWorker] = {}
        self._file_error: AirwatchError | None = None
        for name, channel in sorted(pipeline.channels.items(), key=lambda c: c[1].settings.kind == "adsb"):
            if channel.settings.kind == "adsb":
                await_demodulator()
            ring = RingWriter(
                f"{instance}-{name}", slot_bytes=channel.source.slot_bytes, slots=channel.kind.slots
            )
            channel.monitor.ring = ring.path.name
            self._inlets[name] = inlet = held.enter_context(closing(Inlet(channel, pipeline, ring)))
            self._workers[name] = EngineWorker(inlet, channel.make_engine(), self._fusion)
            held.callback(self._workers[name].stop)
        for channel in pipeline.channels.values():
            if owner := channel.settings.camera_owner:
                source = channel.source
                assert isinstance(source, PacedDevice) and isinstance(source.camera, SharedCamera)
                self._inlets[owner].sharers.append(source.camera)
        if config.web:
            from airwatch.outputs.web.process import serve_in_child

            log.info("The page is at %s", held.enter_context(serve_in_child(config.web, config.publish.bind)))
        gc.freeze()  # or each full collection walks numba's objects, for tens of milliseconds
        log.info("Publishing on %s.", config.publish.bind)

    async def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stop.set)
        with command_socket(self._command_endpoint, self._commanders) as socket:
            fusing = asyncio.create_task(run_blocking(self._fusion.run, "fusion"))
            jobs = (
                self._stop.wait(),
                self._read_sensors(),
                self._watch(),
                serve_commands(socket, self._obey),
            )
            tasks = [asyncio.create_task(job) for job in jobs]
            systemd.notify("READY=1")
            finished, _ = await asyncio.wait([fusing, *tasks], return_when=asyncio.FIRST_COMPLETED)
            systemd.notify("STOPPING=1")
            for task in tasks:
                task.cancel()
            self._fusion.finish()
            await asyncio.wait([fusing, *tasks], timeout=0.8)
        for task in finished:
            task.result()
        if self._file_error:
            raise self._file_error

    async def _read_sensors(self) -> None:
        """Returns once there is nothing left to read."""
        start_ns = now_ns()
        async with asyncio.TaskGroup() as group:
            tasks = {inlet: group.create_task(self._read(inlet, start_ns)) for inlet in self._inlets.values()}
            endless = [task for inlet, task in tasks.items() if inlet.channel.source.endless]
            await asyncio.wait([task for task in tasks.values() if task not in endless] or endless)
            for task in endless:
                task.cancel()

    async def _read(self, inlet: Inlet, start_ns: int) -> None:
        source, monitor = inlet.channel.source, inlet.channel.monitor
        if isinstance(source, DeviceSource):
            return await supervise(inlet, source)
        assert isinstance(source, FileSource)
        try:
            await play(inlet, source, start_ns)
        except Exception as error:  # the other sensors go on; the exit status will tell
            monitor.device_fault = describe(error)
            log.error("%s: %s", monitor.name, monitor.device_fault)
            self._file_error = InputError(
                f"Sensor {monitor.name} stopped before the end of its file, as logged above."
            )
            return None
        while not self._workers[monitor.name].idle:  # noqa: ASYNC110 - once, for a few milliseconds
            await asyncio.sleep(0.01)
        monitor.ended = True
        return None

    async def _watch(self) -> None:
        """Feed systemd's watchdog only while fusion advances and every engine can be kept alive."""
        shedder = Shedder(channel.monitor for channel in self._pipeline.channels.values())
        while True:
            await asyncio.sleep(_CHECK_S)
            shedder.check(now_ns())
            for worker in self._workers.values():
                worker.check()
            if now_ns() - self._fusion.advanced_ns < SECOND and not any(
                w.given_up for w in self._workers.values()
            ):
                systemd.notify("WATCHDOG=1")

    async def _obey(self, command: AnyCommand) -> str:
        match command:
            case Ping():
                return "The daemon is running."
            case Stop():
                self._pipeline.note(command, now_ns())
                self._stop.set()
                return "The daemon is stopping."
            case Reopen(sensor):
                devices = [
                    name for name, i in self._inlets.items() if isinstance(i.channel.source, DeviceSource)
                ]
                if sensor not in devices:
                    raise InputError(
                        f"No device is called {sensor!r}; the devices are: {', '.join(devices) or 'none'}."
                    )
                self._pipeline.note(command, now_ns())
                self._inlets[sensor].reopen.set()
                return f"Reopening {sensor}."
            case _:
                try:
                    answer = await asyncio.wait_for(
                        asyncio.wrap_future(self._fusion.order(command)), _ORDER_S
                    )
                except TimeoutError:
                    raise AirwatchError("Fusion did not take the command in time; give it again.") from None
                log.info("%s", answer)
                return answer
