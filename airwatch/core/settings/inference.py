from pathlib import Path
from typing import Literal

from airwatch.core.settings.base import Table


class InferenceSettings(Table, kw_only=True, frozen=True):
    backend: Literal["auto", "tensorrt", "onnxruntime"] = "auto"
    precision: Literal["fp16", "fp32"] = "fp16"
    cache_dir: Path | None = None
