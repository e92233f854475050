import os
import subprocess
import sys
import zipfile

from support import ROOT


def test_the_wheel_built_from_the_source_package_holds_one_whole_package(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, ROOT],
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    expected = {
        os.path.relpath(f"{folder}/{name}", ROOT)
        for folder, _, files in os.walk(ROOT / "airwatch", followlinks=True)
        for name in files
        if "__pycache__" not in folder
    }
    assert names == expected >= {"airwatch/engines/models/thermal.onnx", "airwatch/drivers/sbg.py"}
    script = "from airwatch.engines.backends import SHIPPED_MODELS; print(SHIPPED_MODELS)"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path / "site", text=True)
    assert printed.strip() == str(tmp_path / "site/airwatch/engines/models")
