"""Measuring noise from the frames of a series, which repeat the specimen but not its noise.

One frame cannot tell noise from anatomy that is as fine. Several can.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy  # Its `stats` is slow to load, and so loads only when used.

from ..utils.aliases import Values
from ..utils.smoothing import cell_sums, local_mean
from .estimate import estimate
from .evidence import MATERIAL, Reasons
from .invalid import InvalidPixels
from .known import Known
from .models import NoiseModel
from .repeat_level import variance_ratios
from .rician import RicianNoise

# Noise of which a frame shares more than this with the next was averaged or copied between them.
_SHARED = 0.2
# Far enough apart for such noise to have been renewed.
_LAG = 4
_CELL, _LEAST_CELLS = 16, 8
# The radius of the blur that takes the fine anatomy out of the mean frame.
_BLUR = 2


def are_independent(runs: Sequence[Values], reasons: Reasons) -> bool:
    """Whether each frame of these (T, Z, Y, X) runs has noise of its own. NaN is left out.

    A specimen that moves also makes near frames alike, but not in every place as a filter does.
    """
    shares = []
    for run in runs:
        fine = np.diff(np.diff(run, 2, axis=-1), 2, axis=-2)
        lag = min(_LAG, len(run) - 1)
        changes = ((fine[k:] - fine[:-k])[: len(run) - lag] for k in (1, lag))
        near, far = (cell_sums(np.nansum(change**2, axis=0), _CELL) for change in changes)
        shares.append(1 - near[far > 0] / far[far > 0])
    found = np.concatenate(shares)
    shared = max(0, np.quantile(found, 0.25)) if len(found) else 1
    evidence = f"in calm places a frame shares {shared:.0%} of its noise with the next"
    return reasons.add("Has each frame noise of its own", shared < _SHARED, evidence)


def were_interpolated(model: NoiseModel, runs: Sequence[Values], reasons: Reasons) -> bool:
    """Whether some frames' finest noise lies far below the level that their slow noise has.

    Registration does that, to each frame by another amount, so that they are no like repeats.
    """
    if not model.level or isinstance(model, RicianNoise):
        return False
    free = model.model_copy(update={"level": model.level.model_copy(update={"lowest": 1e-6})})
    hidden = max(_span_of_levels(free, run) / _span_of_levels(model, run) for run in runs)
    evidence = f"their finest noise differs by {hidden:.2g}× as much as their level"
    return reasons.add("Were the frames interpolated unequally", hidden > MATERIAL, evidence)


def refine(model: NoiseModel, runs: Sequence[Values], known: Known, reasons: Reasons) -> NoiseModel:
    """The `model` that single frames gave, or a better one, if the repeats show it to be wrong."""
    if model.level and not isinstance(model, RicianNoise):
        # Mixing such frames would give one level for all.
        span = max(_span_of_levels(model, run) for run in runs)
        if reasons.add("Do the frames differ in level", span > MATERIAL, f"by up to {span:.2g}×"):
            return model
    question = "Do the repeats bear out the noise of single frames"
    ratio = _ratio(model, runs)
    doubted = bool(model.measurements and model.measurements.is_lower_bound)
    # Repeats show too much where things move, so single frames count unless they saw too little.
    higher = doubted or isinstance(model, RicianNoise)
    is_wrong = ratio < MATERIAL**-0.5 or (higher and ratio > MATERIAL**0.5)
    if reasons.add(question, not is_wrong, f"they show {ratio:.2f}× its variance"):
        return model
    if isinstance(model, RicianNoise):
        # The air gives σ best. More noise in the tissue is a level, which each segment measures.
        for _ in range(2 * (ratio < 1)):
            model = _scaled(model, _ratio(model, runs))
        return model

    blocks = [frame for run in runs for frame in _without_specimen(run, model)]
    found = estimate(blocks, replace(known, modality="other"), InvalidPixels())
    error = abs(np.log(_ratio(found, runs))) if not found.is_noiseless else np.inf
    unsure = not found.measurements or found.measurements.is_lower_bound
    if error > abs(np.log(ratio)) or (unsure and ratio > 1):
        reasons.add("Can it be measured from them", False, "they hold too little plain noise")
        return model
    reasons += [f"In the repeats: {reason}" for reason in found.reasons if "lone" not in reason]
    return found.model_copy(update={"impulses": model.impulses})


def _span_of_levels(model: NoiseModel, run: Values) -> float:
    levels = np.median(model.level_map(run), axis=(1, 2, 3))
    return float(levels.max() / levels.min())


def _scaled(model: RicianNoise, ratio: float) -> RicianNoise:
    """With this ratio of variance, and the same map of its level."""
    level = model.level and model.level.model_copy(update={"scale": model.level.scale / ratio})
    return model.model_copy(update={"sigma": model.sigma * ratio**0.5, "level": level})


def _ratio(model: NoiseModel, runs: Sequence[Values]) -> float:
    """The variance that repeats show in a typical place, over the model's. 1 if they show none."""
    ratios = []
    for run in runs:
        level = np.median(model.level_map(run[:: -(-len(run) // 3)]), axis=0)
        ratios.append(
            variance_ratios(model.stabilise(model.at_unit_level(run, level)), model).ravel()
        )
    found = np.concatenate(ratios)
    return float(np.median(found[found > 0])) if np.sum(found > 0) >= _LEAST_CELLS else 1.0


def _without_specimen(run: Values, model: NoiseModel) -> Values:
    """Frames that have the run's noise and its shading, but none of its detail.

    They are mixtures of its frames at right angles to the strongest third of its time courses.
    """
    whole = ~np.isnan(run).any(axis=0)
    count = len(run) - 1 - len(run) // 3
    frames = np.where(whole, run - run.mean(axis=0), 0).reshape(len(run), -1)
    weighed = model.stabilise(run[:, whole])
    weighed -= weighed.mean(axis=0)
    # The mean over time, which is gone, has the least eigenvalue of all.
    weakest = np.linalg.eigh(weighed @ weighed.T)[1][:, 1 : 1 + count]
    mixing = scipy.stats.ortho_group.rvs(count, random_state=0) if count > 1 else np.ones((1, 1))
    noise = (mixing @ weakest.T @ frames).reshape(count, *whole.shape)
    return np.where(whole, local_mean(run.mean(axis=0), _BLUR) + noise, np.nan)
