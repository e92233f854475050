from pathlib import Path
from typing import Annotated

from airwatch.cli.text import Several, TrainingEffort
from airwatch.cli.train import training
from airwatch.core.errors import InputError
from airwatch.core.settings.smoke import Method


def train(
    folders: list[Path] | None = None,
    /,
    *,
    clear: Annotated[list[Path] | None, Several] = None,
    method: Method = "network",
    backbone: Path | None = None,
    out: Path | None = None,
    effort: TrainingEffort = 0.15,
) -> None:
    """Train the smoke detector on your own pictures, mixed with rendered plumes.

    Parameters
    ----------
    folders
        Each holds labels.csv, with the columns image, x, y, w and h. An empty box marks a picture without smoke.
    clear
        More videos, pictures or folders without smoke. Plumes are rendered over them.
    method
        The network, or the paper's RadHoG forest.
    backbone
        Start from timm's mobilenetv4_conv_small, as model.safetensors, and not from the shipped network.
    out
        Where the model goes: by default smoke.onnx, or smoke-radhog.npz.
    effort
        Scales the number of examples and of steps. The shipped network took 1.
    """
    default = Path("smoke.onnx" if method == "network" else "smoke-radhog.npz")
    out = out or default
    if not folders and not clear:
        raise InputError("There is nothing to train on; give a labelled folder, or --clear pictures.")
    if out.suffix != default.suffix:
        raise InputError(f"{out} is no name for a {method} model; end --out in {default.suffix}.")
    with training(out):
        from airwatch.lab.smoke.train import train

        train(folders or [], clear or [], method, backbone, out, effort)
