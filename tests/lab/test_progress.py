import io
import sys

import pytest

from airwatch.lab import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("items", "share", "shown"),
    [("ab", None, ["50%", "100%"]), (iter("ab"), None, ["1", "2"]), (iter("ab"), lambda: 0.3, ["30%"] * 2)],
)
def test_a_log_gets_lines(monkeypatch, capsys, items, share, shown):
    monkeypatch.setattr(progress, "_LINE_PERIOD_S", 0)
    assert list(progress.progress(items, "Work", share)) == ["a", "b"]
    assert capsys.readouterr() == ("", "".join(f"Work: {words}\n" for words in shown))


def test_a_terminal_gets_a_bar_and_redirected_results_stay_redirected(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_BAR_PERIOD_S", 0)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    for item in progress.progress(iter(["result"] * 17), "Work"):
        print(item)
    assert capsys.readouterr().out == "result\n" * 17
    assert "Work" in terminal.getvalue() and " 17 " in terminal.getvalue()
