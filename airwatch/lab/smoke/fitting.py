"""Fit the smoke network. Needs the `train` extra."""

from functools import partial
from pathlib import Path

import torch
from torch.nn import functional

from airwatch.engines.smoke.tiles import BATCH, MEAN, SPREAD, TILE_PX
from airwatch.lab.networks import DEVICE, fit, save_model, schedule
from airwatch.lab.smoke.examples import KNOWN_TO_SEARCH, OPACITY, ORIGIN, ORIGIN_KNOWN, SMOKE_KNOWN, Examples
from airwatch.lab.smoke.network import SmokeNetwork

_STEPS, _BATCH = 15_000, 32
_WORST_CELLS = 6


def fit_network(network: SmokeNetwork, examples: Examples, effort: float, out: Path) -> None:
    torch.manual_seed(0)
    steps, batch_size = schedule(_STEPS, _BATCH, effort)
    # Half the time of a step goes on these, for few of the weights.
    for name, layer in network.to(DEVICE).layers().items():
        layer.requires_grad_("dw_" not in name)
    all_tiles, all_truths, mean = (torch.from_numpy(array).to(DEVICE) for array in (*examples, MEAN))
    smoky = ((all_truths[:, OPACITY] > 60) & (all_truths[:, SMOKE_KNOWN] > 100)).any(dim=(1, 2))
    alarms = torch.full(smoky.shape, 0.3, device=DEVICE)  # each tile's false alarm, when it was last seen

    def batch_loss() -> torch.Tensor:
        # Most backgrounds are soon easy, so those that were taken for smoke come up more often.
        drawn = torch.randint(len(alarms), (4 * batch_size,), device=DEVICE)
        chosen = drawn[torch.multinomial(alarms[drawn].clamp(0.05, 0.8) + 0.25 * smoky[drawn], batch_size)]
        tiles = _recoloured((all_tiles[chosen].permute(0, 3, 1, 2).flip(1) - mean) / SPREAD)
        truths = all_truths[chosen] / 255
        if torch.rand(()) < 0.5:
            tiles, truths = tiles.flip(3), truths.flip(3)
        each, false = _losses(network(tiles.contiguous(memory_format=torch.channels_last)).float(), truths)
        alarms[chosen] = false.detach()
        return each.mean()

    fit(network, batch_loss, steps, peak_rate=1.2e-3)
    save_model(network.settled(), (BATCH, 3, TILE_PX, TILE_PX), "smoke", out)


def _recoloured(tiles: torch.Tensor) -> torch.Tensor:
    """Another exposure, contrast, saturation and white balance."""
    count, noise, keep = len(tiles), partial(torch.randn, device=DEVICE), torch.eye(3, device=DEVICE)
    saturation, contrast = torch.exp(0.22 * noise(2, count, 1, 1))
    mixing = contrast * (saturation * keep + (1 - saturation) / 3) + 0.025 * noise(count, 3, 3)
    shift = 0.25 * noise(count, 1, 1) + 0.07 * noise(count, 3, 1)
    return torch.baddbmm(shift, mixing, tiles.flatten(2)).clamp_(-2.1, 2.5).view(tiles.shape)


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
