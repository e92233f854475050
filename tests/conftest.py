import os
import sys

import pytest
from hypothesis import settings

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def forget_mavlink_links():
    """A process keeps one link for each endpoint, and a later test's pty can have an earlier one's name."""
    if module := sys.modules.get("airwatch.drivers.mavlink.link"):
        module._links.clear()
