"""Fit the smoke network. Needs the `train` extra."""

from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from airwatch.engines.smoke.tiles import BATCH, TILE_PX, network_input
from airwatch.lab.networks import fit, save_model
from airwatch.lab.smoke.examples import KNOWN_TO_SEARCH, OPACITY, ORIGIN, ORIGIN_KNOWN, SMOKE_KNOWN, Examples
from airwatch.lab.smoke.network import SmokeNetwork

_BATCH = 32
_WORST_CELLS = 6


def fit_network(network: SmokeNetwork, examples: Examples, steps: int, out: Path) -> None:
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    # Half the time of a step goes on these, for few of the weights.
    for name, layer in network.layers().items():
        layer.requires_grad_("dw_" not in name)
    alarms = np.full(len(examples.tiles), 0.3)  # each tile's false alarm, when it was last seen
    smoky = np.asarray(
        ((examples.truths[:, OPACITY] > 60) & (examples.truths[:, SMOKE_KNOWN] > 100)).any(axis=(1, 2))
    )

    def batch_loss() -> torch.Tensor:
        # Most backgrounds are soon easy, so those that were taken for smoke come up more often.
        drawn = rng.integers(len(alarms), size=4 * _BATCH)
        odds = np.clip(alarms[drawn], 0.05, 0.8) + 0.25 * smoky[drawn]
        chosen = rng.choice(drawn, _BATCH, replace=False, p=odds / odds.sum())
        tiles = _recoloured(torch.from_numpy(network_input(list(examples.tiles[chosen]))))
        truths = torch.from_numpy(examples.truths[chosen]) / 255
        if rng.random() < 0.5:
            tiles, truths = tiles.flip(3), truths.flip(3)
        each, false = _losses(network(tiles.contiguous(memory_format=torch.channels_last)).float(), truths)
        alarms[chosen] = false.detach().numpy()
        return each.mean()

    fit(network, batch_loss, steps, peak_rate=1.2e-3)
    save_model(network.settled(), (BATCH, 3, TILE_PX, TILE_PX), "smoke", out)


def _recoloured(tiles: torch.Tensor) -> torch.Tensor:
    """Another exposure, contrast, saturation and white balance."""
    count = len(tiles)
    saturation, contrast = torch.exp(0.22 * torch.randn(2, count, 1, 1))
    mixing = contrast * (saturation * torch.eye(3) + (1 - saturation) / 3) + 0.025 * torch.randn(count, 3, 3)
    shift = 0.25 * torch.randn(count, 1, 1) + 0.07 * torch.randn(count, 3, 1)
    return torch.baddbmm(shift, mixing, tiles.flatten(2)).clamp_(-2.1, 2.5).view_as(tiles)


def _losses(output: torch.Tensor, truths: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """For each tile: the whole loss, and its false alarm. The most smoke-like cells count the most."""
    (smoke, origin, worth), truth = output.flatten(2).unbind(1), truths.flatten(2)
    wanted, known = ((truth[:, OPACITY] - 0.06) / 0.24).clamp(0, 1), truth[:, SMOKE_KNOWN]
    judged = ((known - KNOWN_TO_SEARCH) / (1 - KNOWN_TO_SEARCH)).clamp(min=0)
    cells = functional.binary_cross_entropy_with_logits(smoke, wanted, reduction="none") * judged
    outline = cells.sum(1) / (2 * (wanted * judged).sum(1) + 60)

    near = functional.max_pool2d(truths[:, None, OPACITY], 5, 1, 2).flatten(1) > 0.03
    false = functional.softplus(smoke.masked_fill(near, -30).topk(_WORST_CELLS).values).mean(1)
    best = smoke.masked_fill((wanted < 0.5) | (judged < 0.7), -30).topk(_WORST_CELLS).values
    counted = best > -30
    missed = (functional.softplus(-best) * counted).sum(1) / counted.sum(1).clamp(min=1)

    # The search may be wrong often, but it must pass over nothing, however small.
    sought = (wanted > 0.6) * (known / KNOWN_TO_SEARCH).clamp(max=1)
    passed_over = (functional.softplus(-worth) * sought).sum(1) / (sought.sum(1) + 3)
    far = 1 + 2 * (sought * (1 - judged)).amax(1)
    wasted = (functional.softplus(worth) * (truth[:, OPACITY] < 0.02)).sum(1) / 50

    # Where the origin lies is a choice among cells; how much of it is in the tile sets its weight.
    heat = truth[:, ORIGIN] ** 2 * truth[:, ORIGIN_KNOWN]
    misplaced = -(heat * origin.log_softmax(1)).sum(1) / heat.sum(1).clamp(min=1.5)
    spread = -torch.xlogy(heat, heat / heat.sum(1, keepdim=True).clamp(min=1e-6)).sum(1)
    astray = misplaced - spread / heat.sum(1).clamp(min=1.5)
    return outline + 0.6 * false + 0.3 * missed + 0.12 * astray + 0.3 * (far * passed_over + wasted), false
