"""From pictures to a saved smoke model."""

from functools import partial
from pathlib import Path

from numpy.random import Generator

from airwatch.core.settings.smoke import Method
from airwatch.engines.backends import SHIPPED_MODELS
from airwatch.engines.smoke.forest import write_forest
from airwatch.lab.offline import image_inputs
from airwatch.lab.shards import in_shards
from airwatch.lab.smoke.examples import Examples, make_examples
from airwatch.lab.smoke.labelled import Labelled, read_labelled
from airwatch.lab.smoke.scenes import Scenes

_NETWORK_TILES, _FOREST_TILES = 66_000, 15_000


def train(
    folders: list[Path], clear: list[Path], method: Method, backbone: Path | None, out: Path, effort: float
) -> None:
    labelled = [picture for folder in folders for picture in read_labelled(folder)]
    backgrounds = image_inputs(clear) + [picture.path for picture in labelled if not picture.boxes]

    def examples(count: int) -> Examples:
        return Examples(*in_shards(partial(_shard, backgrounds, labelled, count), effort))

    if method == "radhog":
        from airwatch.lab.smoke.forest import fit_forest

        write_forest(fit_forest(examples(_FOREST_TILES)), out)
    else:
        from airwatch.lab.smoke.fitting import fit_network
        from airwatch.lab.smoke.network import from_backbone, from_model

        network = from_backbone(backbone) if backbone else from_model(SHIPPED_MODELS / "smoke.onnx")
        fit_network(network, examples(_NETWORK_TILES), effort, out)


def _shard(
    clear: list[Path], labelled: list[Labelled], count: int, effort: float, rng: Generator
) -> Examples:
    return make_examples(Scenes(clear, effort, rng), labelled, max(int(count * effort), 200))
