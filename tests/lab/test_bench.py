"""That each suite runs. Whether it meets its targets depends on the machine, and is no test's business."""

import json
import math
import subprocess

import pytest

from airwatch.lab.bench import SUITES
from support import AIRWATCH, airwatch, assert_refused


@pytest.mark.parametrize(
    "suite", [pytest.param(suite, marks=() if suite == "alerts" else pytest.mark.soak) for suite in SUITES]
)
def test_a_suite_prints_figures_and_its_exit_status_follows_them(suite):
    result = subprocess.run([AIRWATCH, "bench", suite, "--quick", "--json"], capture_output=True, text=True)
    figures = [json.loads(line) for line in result.stdout.splitlines()]
    assert figures and all(math.isfinite(figure["value"]) for figure in figures), result.stderr
    assert result.returncode == any(figure["met"] is False for figure in figures)
    assert "Traceback" not in result.stderr


def test_an_unknown_suite_is_refused_with_the_known_ones():
    assert_refused(airwatch("bench", "sonar"), "sonar", "payload")
