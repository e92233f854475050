"""`airwatch`, with engines that obey a file: `sabotaged.py FOLDER ARGUMENT...`.

While FOLDER/KIND.order exists, that kind's engine does what the file says.
The GPU is a stand-in, which FOLDER/gpu.order breaks.
"""

import sys
import threading
import time
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace

import fake_gpu
from airwatch.cli import main
from airwatch.daemon.pipeline import Channel

folder = Path(sys.argv.pop(1))
make_engine = Channel.make_engine


def make_faulty_engine(channel):
    engine, order = make_engine(channel), folder / f"{channel.settings.kind}.order"
    observe = engine.observe

    def observe_badly(sample, cue):
        match order.exists() and order.read_text():
            case "hangs":
                threading.Event().wait()
            case "raises":
                raise ValueError(f"no good at frame {sample.seq}")
            case "is slow":
                time.sleep(2 * channel.source.period_ns / 1e9)
        return observe(sample, cue)

    engine.observe = observe_badly
    return engine


class Failing:
    def __contains__(self, step):
        return step == "execute" and (folder / "gpu.order").exists()


gpu = fake_gpu.Gpu()
gpu.failing = Failing()
driver, tensorrt = fake_gpu.pycuda_driver(gpu), fake_gpu.tensorrt(gpu, "10.3.0")
tensorrt.__spec__ = ModuleSpec("tensorrt", None)
sys.modules |= {"tensorrt": tensorrt, "pycuda": SimpleNamespace(driver=driver), "pycuda.driver": driver}
Channel.make_engine = make_faulty_engine
main()
