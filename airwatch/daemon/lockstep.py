"""Files through the pipeline, in order of time: nothing is dropped, and every run gives the same output."""

import hashlib
import heapq
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import NamedTuple

import msgspec

from airwatch.core.errors import InputError
from airwatch.core.messages import Mode
from airwatch.core.observations.base import Observation
from airwatch.core.samples import Sample
from airwatch.daemon.config import Config
from airwatch.daemon.pipeline import Channel, Pipeline
from airwatch.drivers.base import FileSource
from airwatch.outputs.base import Output


class Step(NamedTuple):
    sensor: str
    sample: Sample
    observation: Observation


def run_lockstep(
    config: Config, outputs: Sequence[Output] = (), mode: Mode = "replay"
) -> Generator[Step, None, None]:
    run_id = hashlib.sha256(msgspec.msgpack.encode(config, enc_hook=str)).hexdigest()[:16]
    pipeline = Pipeline(config, outputs, mode, run_id, in_real_time=False)
    files = {name: _file_of(channel) for name, channel in pipeline.channels.items()}
    unfinished = {name for name, channel in pipeline.channels.items() if channel.recorded}
    streams = [_timed(pipeline.channels[name], file) for name, file in files.items()]
    with ExitStack() as held:
        engines = {
            name: held.enter_context(closing(c.make_engine())) for name, c in pipeline.channels.items()
        }
        now_ns = 0
        try:
            for now_ns, name, sample in heapq.merge(*streams, key=lambda event: event[:2]):
                if not unfinished:
                    break
                while pipeline.next_tick_ns < now_ns:
                    pipeline.tick(pipeline.next_tick_ns)
                monitor = pipeline.channels[name].monitor
                if sample is None:
                    monitor.ended = True
                    unfinished.remove(name)
                    continue
                monitor.received(now_ns)
                if pipeline.recorder:
                    pipeline.recorder.sampled(name, sample, now_ns)
                observation = engines[name].observe(sample, pipeline.cue_for(name))
                pipeline.fuse(name, observation, now_ns)
                yield Step(name, sample, observation)
        finally:
            pipeline.finish(now_ns)


def _file_of(channel: Channel) -> FileSource:
    if not isinstance(channel.source, FileSource):
        raise InputError(f"Sensor {channel.name} is a device, which cannot run flat out; give files only.")
    return channel.source


def _timed(channel: Channel, file: FileSource) -> Iterator[tuple[int, str, Sample | None]]:
    """Each sample at the time that it would have arrived, and then None."""
    arrival_ns = channel.offset_ns
    for sample in file.samples():
        arrival_ns = sample.t_ns + channel.offset_ns
        yield arrival_ns, channel.name, sample._replace(t_ns=arrival_ns - channel.latency_ns)
    yield arrival_ns + file.period_ns, channel.name, None
