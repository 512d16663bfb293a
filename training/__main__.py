"""Train the network on a folder of clean images, and write it as ONNX."""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import examples, images
from .examples import Examples, Sources
from .export import export
from .model import UNet

_SIZE, _BATCH = 96, 6
_MUON, _ADAM = 0.005, 0.0016
_WARM_UP, _SAVE_EVERY = 100, 1000
# Errors far below this share of the noise's variance are not worth the network's capacity.
_FLOOR = 0.02


def errors(network: torch.nn.Module, batch: Examples) -> Tensor:
    """Each crop's mean squared error, as a share of the noise's variance."""
    slices, lags, change = map(torch.from_numpy, batch)
    return (network(slices, lags) - change).square().mean((1, 2, 3))


def held_out_examples(sources: Sources, **mix: Any) -> dict[str, Examples]:
    rng = np.random.default_rng(0)
    drawn = {
        kind: [examples.example(sources, kind, 128, rng, **mix) for _ in range(48)]
        for kind in examples.KINDS
    }
    return {k: Examples(*map(np.stack, zip(*rows, strict=True))) for k, rows in drawn.items()}


def validate(network: UNet, held_out: dict[str, Examples]) -> str:
    """The mean gain in decibels, for each kind of held-out image."""
    network.eval()
    with torch.no_grad():
        gains = {k: -10 * (errors(network, b) + 1e-3).log10().mean() for k, b in held_out.items()}
    network.train()
    each = ", ".join(f"{kind} {gain:.2f}" for kind, gain in gains.items())
    return f"{np.mean(list(gains.values())):.3f} dB ({each})"


def start_from(network: UNet, checkpoint: Path) -> None:
    """Take another run's weights. Inputs that it lacked start with no effect."""
    own = network.state_dict()
    for name, weights in torch.load(checkpoint)["network"].items():
        own[name].zero_()[tuple(map(slice, weights.shape))] = weights


def train(arguments: argparse.Namespace) -> None:
    steps, seed = arguments.steps, arguments.seed
    mix = {"stack": arguments.stack, "stretch": arguments.stretch}
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(seed)
    sources = images.load(arguments.images, held_out=False)
    held_out = held_out_examples(images.load(arguments.images, held_out=True), **mix)
    sample = held_out["simulated"]
    network = UNet(sample.slices.shape[1], sample.lags.shape[1])
    if arguments.start:
        start_from(network, arguments.start)

    hidden = ("down", "up", "shrink", "enlarge")
    named = dict(network.named_parameters())
    matrices = [
        named.pop(n) for n, p in list(named.items()) if n.startswith(hidden) and p.ndim == 2
    ]
    optimisers = {
        "muon": torch.optim.Muon(matrices, weight_decay=0.03),
        "adam": torch.optim.Adam(named.values(), betas=(0.9, 0.99), fused=True),
    }
    parts = {"network": network, **optimisers}
    checkpoint, done = arguments.output.with_suffix(".pt"), 0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        for name, part in parts.items():
            part.load_state_dict(saved[name])
        done = saved["step"]

    started = time.perf_counter()
    for step in range(done + 1, steps + 1):
        rate = arguments.rate * min(step / _WARM_UP, 1 - (step - 1) / steps)
        # Each step has a seed of its own, so a resumed run goes on as it would have.
        batch = examples.batch(sources, _BATCH, _SIZE, np.random.default_rng([seed, step]), **mix)
        (errors(network, batch) + _FLOOR).log().mean().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1, foreach=True)
        for optimiser, peak in zip(optimisers.values(), (_MUON, _ADAM), strict=True):
            optimiser.param_groups[0]["lr"] = peak * rate
            optimiser.step()
            optimiser.zero_grad()
        if step % _SAVE_EVERY == 0 or step == steps:
            saved = {"step": step} | {name: part.state_dict() for name, part in parts.items()}
            torch.save(saved, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
        if step % (4 * _SAVE_EVERY) == 0 or step == steps:
            minutes = (time.perf_counter() - started) / 60
            print(f"step {step}, {minutes:.1f} min: {validate(network, held_out)}", flush=True)
    export(network, sample, arguments.output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m training", description=__doc__)
    parser.add_argument("images", type=Path, help="the folder; the manual gives its layout")
    parser.add_argument("output", type=Path, help="the .onnx file. A .pt beside it resumes the run")
    parser.add_argument("--stack", action="store_true", help="give it neighbouring slices")
    parser.add_argument("--stretch", type=float, default=0, help="the share with finer slices")
    parser.add_argument("--start", type=Path, help="the .pt of a run to start from")
    parser.add_argument("--steps", type=int, default=46000)
    parser.add_argument("--rate", type=float, default=1, help="multiplies the learning rates")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=1)
    train(parser.parse_args())
