"""From the measurements of one channel to a grade, and plain words."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..utils.text import counted, format_number, labelled
from .bias import Bias
from .intensity_fit import sorting_noise
from .left_out import LeftOut
from .residual import Residual
from .spots import Spots
from .survey import Findings

Grade = Literal[
    "incomplete", "noisier", "biased", "untouched", "over-smoothed", "weak", "unknown", "good"
]
#: The first words for each grade, from the worst to the best.
HEADLINES: dict[Grade, str] = {
    "incomplete": "Incomplete.",
    "noisier": "Noisier than the raw image.",
    "over-smoothed": "Over-smoothed.",
    "biased": "Biased.",
    "untouched": "Untouched.",
    "weak": "Only partly denoised.",
    "unknown": "Cannot be judged.",
    "good": "Good.",
}

# Shares of the noise's variance below which hardly anything, or not most of it, was removed.
_UNTOUCHED, _WEAK = 0.05, 0.3
# The noise's power at each scale is known to about this factor.
_MOST_POWER = 1.3
# Shares of the area with removed detail: worth a word, and too much.
_SOME_STRUCTURE, _MOST_STRUCTURE = 0.001, 0.005
# A mean has moved if it is beyond chance, and by these shares of the noise and of the contrast.
_STANDARD_ERRORS, _OF_NOISE, _OF_CONTRAST = 3, 0.05, 0.02
# A smaller band holds a few small objects, which is a matter for the spots and the labels.
_LEAST_BAND = 0.02
_WELL_KEPT = 0.8


@dataclass(frozen=True, repr=False)
class ChannelCheck(Findings):
    """The `Findings` for one channel, or one colour of it, and what they mean.

    Attributes
    ----------
    name
        Such as ``"Channel 1"``; empty for an image's only channel.
    grade, lines
        One word, and the sentences that explain it.
    spots
        What the model does to planted spots, if they were tested.
    """

    name: str
    grade: Grade
    lines: list[str]
    spots: Spots | None

    @property
    def headline(self) -> str:
        dimmed = self.grade == "good" and self.spots and self.spots.kept[-1] < _WELL_KEPT
        words = "Good, but not for small spots." if dimmed else HEADLINES[self.grade]
        return labelled(self.name, words)

    def __repr__(self) -> str:
        return " ".join([self.headline, *self.lines])


def judge(name: str, found: Findings, spots: Spots | None, untested: str) -> ChannelCheck:
    """`untested` is why there are no `spots`, if the user would expect them."""
    residual, bands = found.residual, found.bands
    faults, lines = _on_left_out(found.left_out)
    if residual is None:
        if found.noise.is_noiseless or not faults:
            lines.append("No noise can be measured in the raw image, to compare the residual with.")
        grade: Grade = "unknown"
    else:
        grade, words = _on_residual(residual)
        lines += words
    if len(bands.labels):
        moved, sentence = _on_bands(bands, sorting_noise(found.noise))
        if moved:
            faults.append("biased")
        lines.insert(0 if moved and grade != "over-smoothed" else len(lines), sentence)
    if found.floor_removed:
        lines.append("The MRI's noise floor was taken off, as it should be; that is allowed for.")
    if found.objects is not None:
        lines.append(_on_objects(found.objects))
    if found.score and found.raw_score:
        (psnr, ssim), before = found.score, found.raw_score
        words = [f"PSNR goes from {before.psnr:.1f} to {psnr:.1f} dB"]
        if math.isfinite(ssim):
            words.append(f"SSIM from {before.ssim:.3f} to {ssim:.3f}")
        lines.append(f"Against the reference, {' and '.join(words)}.")
    spots = spots if residual else None
    lines += _on_spots(spots) if spots else []
    if untested:
        lines.append(f"Spots were not tested: {untested}.")
    grade = min([grade, *faults], key=list(HEADLINES).index)
    return ChannelCheck(**vars(found), name=name, grade=grade, lines=lines, spots=spots)


def _on_left_out(left: LeftOut) -> tuple[list[Grade], list[str]]:
    # Any filter blurs the rim of a flat area, so only a change to most of it is a fault.
    faults: dict[Grade, bool] = {
        "incomplete": left.missing > 0,
        "biased": 2 * left.altered > left.flat,
    }
    counts = {
        "Pixels with no value in the result": left.missing,
        "Saturated or padded pixels that were changed": left.altered,
        "Impulses that were replaced": left.mended,
    }
    lines = [f"{what}: {count:,}." for what, count in counts.items() if count]
    return [grade for grade, found in faults.items() if found], lines


def _on_residual(residual: Residual) -> tuple[Grade, list[str]]:
    share = f"{residual.variance:.0%} of the noise's variance"
    if residual.roughness > 1.2:
        return "noisier", ["It is rougher than the raw image. Are the two swapped?"]
    if residual.variance < _UNTOUCHED:
        return "untouched", [
            f"Next to no ordinary noise was removed: {residual.variance:.0%} of its variance."
        ]
    area = f"{format_number(round(100 * residual.structure, 1))}% of the area"
    beyond = residual.power - _STANDARD_ERRORS * residual.power_error
    if beyond.max() > _MOST_POWER or residual.structure > _MOST_STRUCTURE:
        scale = int(beyond.argmax())
        lines = ["Detail was removed with the noise; lower the strength, or try another method."]
        if beyond[scale] > _MOST_POWER:
            size = ("fine", "middle-sized", "broad")[scale]
            power = residual.power[scale]
            lines.append(f"The residual's {size} grain has {power:.1f}× the power of the noise's.")
        if residual.structure > _SOME_STRUCTURE:
            lines.append(f"The map shows where: in {area}.")
        return "over-smoothed", lines
    has_structure = residual.structure > _SOME_STRUCTURE
    places = [f"Some detail went too, in {area}; see the map."] if has_structure else []
    if residual.variance < _WEAK:
        return "weak", [f"Only {share} was removed.", *places]
    return "good", [f"What was removed looks like noise, and has {share}.", *places]


def _on_bands(bands: Bias, sorting: float) -> tuple[bool, str]:
    """Whether the overall mean or that of a band has moved, and a sentence."""
    shares = bands.pixels / bands.pixels.sum()
    contrast = bands.raw - bands.raw.min() + np.ptp(bands.raw) / 4
    # The last term is rounding, for an image with no noise.
    allowed = np.maximum(_OF_NOISE * bands.noise, _OF_CONTRAST * contrast) + 1e-6 * abs(bands.raw)
    change, level = shares @ bands.change, shares @ bands.raw
    chance = math.hypot(*(shares * bands.error))
    if abs(change) > shares @ allowed / 2 + _STANDARD_ERRORS * chance:
        return True, f"The mean intensity is {_moved(change, level)}."

    # The darkest band is also where the noise happened to be low, and rightly comes back up.
    allowed = np.maximum(allowed, sorting * bands.noise)
    common = shares >= _LEAST_BAND
    excess = (np.abs(bands.change) - _STANDARD_ERRORS * bands.error - allowed)[common]
    if excess.max() > 0:
        band = np.flatnonzero(common)[excess.argmax()]
        moved = _moved(bands.change[band], bands.raw[band])
        return True, f"Areas of brightness {format_number(bands.raw[band])} are {moved}."
    most = _rough(np.abs(bands.change[common]).max())
    return False, f"Areas of every common brightness keep their mean, to within {most}."


def _on_objects(objects: Bias) -> str:
    if not len(objects.labels):
        return "The labels mark no measured pixel."
    change, count = objects.change, len(objects.labels)
    beyond = np.abs(change) > _STANDARD_ERRORS * objects.error + 1e-6 * np.abs(objects.raw)
    middle = np.argsort(change)[count // 2]
    sentence = (
        f"Of {counted(count, 'labelled object')}, a typical one's mean is "
        f"{_moved(change[middle], objects.raw[middle])}."
    )
    if not beyond.any():
        return f"{sentence} None moved by more than its noise explains."
    worst = np.flatnonzero(beyond)[np.abs(change[beyond]).argmax()]
    return (
        f"{sentence} In {beyond.sum():,} the change is more than noise explains, most of all label "
        f"{objects.labels[worst]}: {_moved(change[worst], objects.raw[worst])}."
    )


def _on_spots(spots: Spots) -> list[str]:
    # The least that is kept of any spot from each height upward.
    least = np.minimum.accumulate(spots.kept[::-1])[::-1].clip(0, 1)
    if least[-1] < _WELL_KEPT:
        kept = (
            f"Even spots {spots.peaks[-1]:g}× the noise keep only {least[-1]:.0%} of their "
            "intensity; measure spots on the raw image."
        )
    else:
        first = np.argmax(least >= _WELL_KEPT)
        kept = (
            f"Spots brighter than {spots.peaks[first]:g}× the noise keep {least[first]:.0%} of "
            "their intensity; measure fainter ones on the raw image."
        )
    return [
        kept,
        f"In {spots.control_pixels:,} pixels of noise alone it leaves "
        f"{counted(spots.false_spots, 'false spot')}, "
        f"where the raw noise has {spots.raw_false_spots:,}.",
    ]


def _moved(change: float, level: float) -> str:
    """In the image's units, and in per cent where the level is far enough from zero for that."""
    share = f" ({_rough(100 * abs(change) / level)}%)" if level >= abs(change) and level else ""
    return f"{'higher' if change > 0 else 'lower'} by {_rough(abs(change))}{share}"


def _rough(value: float) -> str:
    return format_number(float(f"{value:.2g}"))
