import shutil
from types import SimpleNamespace

import pytest
from flights import record_offline, record_table, write_flight


@pytest.fixture(scope="session")
def flown(tmp_path_factory):
    """One flight, recorded twice. Its inputs are then gone, as on another machine."""
    inputs, folder = tmp_path_factory.mktemp("inputs"), tmp_path_factory.mktemp("flown")
    tables = write_flight(inputs)
    plain, published = record_offline(
        folder, tables + record_table("alert_margin_s = 0.3\nalert_mb_per_s = 0.3")
    )
    raw, _ = record_offline(folder, tables + record_table('raw = ["nose", "radio"]'))
    lens = (inputs / "lens.toml").read_text()
    shutil.rmtree(inputs)
    return SimpleNamespace(plain=plain, raw=raw, published=published, lens=lens)
