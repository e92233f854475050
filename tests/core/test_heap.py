import subprocess
import sys

FRAMES = """
import resource, threading, numpy as np
from airwatch.core.heap import keep_freed_memory

keep_freed_memory()
def engine():
    for _ in range(50):
        sum(array[0, 0] for array in [np.ones((512, 640), np.float32) for _ in range(6)])
    print(resource.getrusage(resource.RUSAGE_THREAD).ru_minflt)
threading.Thread(target=engine).start()
"""


def test_an_engines_thread_faults_its_pages_in_once():
    faults = int(subprocess.check_output([sys.executable, "-c", FRAMES]))
    assert faults < 2 * 6 * 512 * 640 * 4 / 4096
