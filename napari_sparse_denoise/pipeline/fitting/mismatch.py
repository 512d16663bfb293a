"""Whether a model's noise is that of another image."""

from collections.abc import Sequence

import numpy as np

from ...noise import NoiseModel

#: Estimates of one detector's noise from different specimens differ by less than this.
MOST_RATIO = 1.5
_MOST_CORRELATION_GAP = 0.3


def mismatch(
    found: NoiseModel,
    fitted: Sequence[NoiseModel],
    whose: str = "the model's",
    most: float = MOST_RATIO,
) -> str:
    """How the noise `found` in an image differs from all of a model's; empty if one agrees.

    An image too small or too plain to be measured by intensity is held to agree.
    """
    if not is_measured(found):
        return ""
    reasons = [_difference(found, model, whose, most) for model in fitted]
    return reasons[0] if all(reasons) else ""


def is_measured(model: NoiseModel) -> bool:
    """Whether its variance was measured by intensity."""
    return bool(model.measurements and model.measurements.levels)


def _difference(found: NoiseModel, fitted: NoiseModel, whose: str, most: float) -> str:
    assert found.measurements
    if fitted.is_noiseless:
        return f"the image is noisy, but {whose} noise is none"
    levels = np.array(found.measurements.levels)
    least = 1e-6 * found.variance(levels).max()
    variances = (np.maximum(model.variance(levels), least) for model in (found, fitted))
    ratio = np.sqrt(np.median(np.divide(*variances)))
    # Where either level varies, it is enough that their ranges meet.
    (least_found, most_found), (low, high) = map(_range, (found, fitted))
    if not low / most_found / most < ratio < high / least_found * most:
        return f"the image's noise is {ratio:.2g} times {whose}"
    new, old = (max(model.correlation.neighbours[1:]) for model in (found, fitted))
    if abs(new - old) > _MOST_CORRELATION_GAP:
        return f"the noise's correlation is {new:.2f} in the image, and {whose} is {old:.2f}"
    return ""


def _range(model: NoiseModel) -> tuple[float, float]:
    return (model.level.lowest, model.level.highest) if model.level else (1, 1)
