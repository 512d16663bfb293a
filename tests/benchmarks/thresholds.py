"""Whether any trial hangs on the very value of a threshold in `noise/`."""

import hashlib
import json
import pkgutil
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from multiprocessing import get_context
from unittest import mock

import numpy as np

import napari_sparse_denoise as nsd
from napari_sparse_denoise import noise
from napari_sparse_denoise.pipeline.fitting.measure import measure
from napari_sparse_denoise.pipeline.plan import Plan
from tests.benchmarks.common import report
from tests.trials import TRIALS, shortfalls

MODULES = [
    import_module(f"{noise.__name__}.{m.name}") for m in pkgutil.iter_modules(noise.__path__)
]
# The sizes of arrays, windows and frequency bands, and counts of rounds.
SIZES = {"SIZE", "WINDOW", "REACH", "MOST_COILS", "_BACKGROUND", "_ROUNDS", "_FIRST", "_CELL"}
SIZES |= {"_STRIPE_LAGS", "_SLOW", "FAST", "FASTEST", "CORNER", "_LAG", "_BLUR"}
SIZES |= {"FRAMES", "_PIXEL_FRAMES", "_POOLED"}
# A ratio of 1 is no difference at all, so it is its logarithm that moves.
RATIOS = {"MATERIAL", "_PLAIN", "_UNEVEN", "_ABOVE_BELL"}
# These act on each tile too, and not only on the model.
IN_TILES = ("impulses", "level")
_results = {}


def thresholds():
    """Each name and value, with the modules that use it."""
    found = {}
    for module in MODULES:
        for name, value in vars(module).items():
            if name.isupper() and name not in SIZES and type(value) in (int, float):
                found.setdefault((name, value), []).append(module.__name__)
    return found


def denoise(moved, image, axes=None, **keywords):
    """As `nsd.denoise`, but an image whose noise model is the same to 3% is not done again."""
    plan = Plan(image, "auto", axes=axes, threads=1, **keywords)
    measured = measure(plan.view, 0, plan.settings, plan.span, lambda _: None)
    invalid, (model,) = measured.invalid, measured.noise
    fields = model.model_dump(mode="json", exclude={"correlation", "corrections"})
    rounded = json.loads(
        json.dumps(fields), parse_float=lambda x: round(np.arcsinh(20 * float(x)) / 0.03)
    )
    tiles = [moved for part in IN_TILES if getattr(model, part) and f".{part}" in str(moved)]
    key = repr((keywords, invalid, rounded, str(model.correlation), tiles)).encode()
    key = hashlib.sha256(np.asarray(image).tobytes() + key).digest()
    if key not in _results:
        _results[key] = nsd.denoise(image, axes=axes, threads=1, **keywords)
    return _results[key]


def broken(trial):
    """The trial's shortfalls, for each threshold that is moved."""
    if found := shortfalls(trial, partial(denoise, None)):
        return found
    for (name, value), modules in thresholds().items():
        for factor in 0.8, 1.2:
            moved = value**factor if name in RATIOS else factor * value
            with ExitStack() as patches:
                for module in modules:
                    patches.enter_context(mock.patch(f"{module}.{name}", moved))
                texts = shortfalls(trial, partial(denoise, (modules, name, factor)))
            found += [f"{name} × {factor}, {text}" for text in texts]
    _results.clear()
    print(f"{trial.__name__}: {len(found)} shortfalls", file=sys.stderr)
    return found


def run(data):
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        found = [text for texts in pool.map(broken, TRIALS) for text in texts]
    what = f"Shortfalls in {len(TRIALS)} trials, with each of {len(thresholds())} thresholds ±20%"
    report(what, len(found), at_most=0, digits=0, note="; ".join(found))
