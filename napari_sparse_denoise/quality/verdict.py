"""From the measurements of one channel to a grade, and plain words.

Each test gives notes. A note of something that went wrong carries a grade, and the worst of those
is the channel's. So nothing is reported as harm under the heading "Good".
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import stats

from ..noise import PoissonGaussianNoise
from ..noise.evidence import MATERIAL, SIGNIFICANT
from ..utils.aliases import Values
from ..utils.text import counted, format_number, labelled
from .bias import REGION, Bias
from .intensity_fit import sorting_noise
from .left_out import LeftOut
from .peaks import Peaks
from .residual import WEAK, Residual
from .spots import Spots
from .survey import Findings

Grade = Literal[
    "incomplete",
    "noisier",
    "biased",
    "untouched",
    "over-smoothed",
    "weak",
    "doubtful",
    "unknown",
    "good",
]
#: The first words for each grade, from the worst to the best.
HEADLINES: dict[Grade, str] = {
    "incomplete": "Incomplete.",
    "noisier": "Noisier than the raw image.",
    "over-smoothed": "Over-smoothed.",
    "biased": "Biased.",
    "untouched": "Untouched.",
    "weak": "Only partly denoised.",
    "doubtful": "Doubtful.",
    "unknown": "Cannot be judged.",
    "good": "Good.",
}

# The share of the noise's variance below which hardly anything was removed.
_UNTOUCHED = 0.05
# The shares of the area with removed detail, and with noise left, that are too much.
_MOST_STRUCTURE, _MOST_LEFT = 0.004, 0.08
# The share of the noise's power that may stay in the residual from frame to frame.
_MOST_PERSISTENT = 0.08
# A mean has moved if it is beyond chance, and by these shares of the noise and of the contrast.
_OF_NOISE, _OF_CONTRAST = 0.05, 0.02
# A smaller band holds a few small objects, which is a matter for the spots and the labels.
_LEAST_BAND = 0.02
# The share of their light that objects may gain or lose: all together, and any one.
_OF_ALL_OBJECTS, _OF_AN_OBJECT = 0.05, 0.1
_WELL_KEPT = 0.8
# An event is found partly by the luck of its noise, which no denoiser keeps.
_EVENTS_KEPT = 0.5
_LEAST_PEAKS = 5
# Below so many photons a pixel, an object that the noise hides can be twice its background.
_DIM = 0.1
# Below this correlation, the result explains less than a quarter of the raw image's broad pattern.
_ALIKE = 0.5


class Note(NamedTuple):
    """A sentence, and the grade that it earns."""

    text: str
    grade: Grade = "good"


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
        return labelled(self.name, HEADLINES[self.grade])

    def __repr__(self) -> str:
        return " ".join([self.headline, *self.lines])


def judge(name: str, found: Findings, spots: Spots | None, untested: str) -> ChannelCheck:
    """`untested` is why there are no `spots`, if the user would expect them."""
    if found.likeness is not None and found.likeness < _ALIKE:
        lines = [
            "The result's bright and dark areas are not those of the raw image: they correlate by "
            f"{found.likeness:.2f}. Is it of another image, or was it moved, flipped or inverted?"
        ]
        return ChannelCheck(**vars(found), name=name, grade="biased", lines=lines, spots=None)
    notes = _on_left_out(found.left_out)
    is_lower_bound = bool(found.noise.measurements and found.noise.measurements.is_lower_bound)
    if found.residual:
        notes += _on_residual(found.residual, is_lower_bound=is_lower_bound)
    elif found.noise.is_noiseless or not notes:
        text = "No noise can be measured in the raw image, to compare what was removed with."
        notes.append(Note(text, "unknown"))
    if found.persistence:
        notes.append(_on_persistence(*found.persistence))
    if found.events and found.events.count >= _LEAST_PEAKS:
        notes.append(_on_events(found.events))
    if len(found.bands.labels):
        notes.append(_on_means(found))
    if found.residual and not is_lower_bound:
        notes += _on_contrast(found)
    if found.floor_removed:
        notes.append(
            Note("The MRI's noise floor was taken off, as it should be; that is allowed for.")
        )
    if found.peaks:
        notes += _on_peaks(found.peaks)
    if found.objects is not None:
        notes.append(_on_objects(found.objects, found.bands))
    if found.score and found.raw_score:
        (psnr, ssim), before = found.score, found.raw_score
        words = [f"PSNR goes from {before.psnr:.1f} to {psnr:.1f} dB"]
        if math.isfinite(ssim):
            words.append(f"SSIM from {before.ssim:.3f} to {ssim:.3f}")
        notes.append(Note(f"Against the reference, {' and '.join(words)}."))
    spots = spots if found.residual else None
    notes += _on_spots(spots, in_series=bool(found.persistence)) if spots else []
    if untested:
        notes.append(Note(f"Spots were not tested: {untested}."))
    if any(note.grade == "doubtful" for note in notes):
        # These are measured against a noise that may be too low.
        notes = [n._replace(grade="doubtful") if n.grade == "over-smoothed" else n for n in notes]
    notes.sort(key=lambda note: list(HEADLINES).index(note.grade))
    grade, lines = notes[0].grade, [note.text for note in notes]
    return ChannelCheck(**vars(found), name=name, grade=grade, lines=lines, spots=spots)


def _on_left_out(left: LeftOut) -> list[Note]:
    notes = []
    if left.missing:
        notes.append(Note(f"Pixels with no value in the result: {left.missing:,}.", "incomplete"))
    # Any filter blurs the rim of a flat area, so only a change to much of it is a fault.
    if 3 * left.altered > left.flat:
        text = f"Saturated or padded pixels that were changed: {left.altered:,}."
        notes.append(Note(text, "biased"))
    if left.mended:
        notes.append(Note(f"Hot pixels that were replaced: {left.mended:,}."))
    return notes


def _on_residual(residual: Residual, *, is_lower_bound: bool) -> list[Note]:
    if residual.roughness > 1.2:
        return [Note("It is rougher than the raw image. Are the two swapped?", "noisier")]
    share = f"{residual.variance:.0%}"
    if residual.variance < _UNTOUCHED:
        text = f"Next to no ordinary noise was removed: {share} of its variance."
        return [Note(text, "untouched")]
    notes = []
    beyond = residual.power - SIGNIFICANT * residual.power_error
    if beyond.max() > MATERIAL or residual.structure > _MOST_STRUCTURE:
        lines = ["Detail was removed with the noise; lower the strength, or try another method."]
        if is_lower_bound:
            lines = [
                "More was removed than the noise that can be told from the specimen here. It may "
                "be detail; look at raw minus denoised, or give the noise if you know it."
            ]
        if beyond.max() > MATERIAL:
            scale = int(beyond.argmax())
            size, power = ("fine", "middle", "broad")[scale], residual.power[scale]
            lines.append(f"What was removed has {power:.1f}× the noise's power at {size} scales.")
        if residual.structure:
            lines.append(
                f"The map shows where: in {_rough(100 * residual.structure)}% of the area."
            )
        notes = [Note(line, "doubtful" if is_lower_bound else "over-smoothed") for line in lines]
    if residual.variance < WEAK:
        notes.append(Note(f"Only {share} of the noise's variance was removed.", "weak"))
    elif residual.left > _MOST_LEFT:
        notes.append(
            Note(f"Most of the noise is still there in {residual.left:.0%} of the area.", "weak")
        )
    if residual.variance > MATERIAL:
        share = "about all"  # The rest is in a few bright pixels, which the objects' test judges.
    return notes or [
        Note(
            f"Within a plane, raw minus denoised looks like noise, and has {share} of its variance."
        )
    ]


def _on_persistence(share: float, error: float) -> Note:
    if share - SIGNIFICANT * error <= _MOST_PERSISTENT:
        return Note("What was removed is new in each frame, as noise is.")
    return Note(
        f"Detail was removed that stays from frame to frame, with {share:.0%} of the noise's "
        "power: still structure was blurred, or events were drawn out in time.",
        "over-smoothed",
    )


def _on_events(events: Peaks) -> Note:
    text = (
        f"Sudden changes keep {events.typical:.0%} of their height in their own frame; eight in "
        f"ten keep {events.low:z.0%} to {events.high:z.0%}."
    )
    return Note(text, "good" if events.typical > _EVENTS_KEPT else "over-smoothed")


def _on_means(found: Findings) -> Note:
    """On the overall mean, those of the bands, and those of the regions."""
    bands, regions = found.bands, found.regions
    shares = bands.pixels / bands.pixels.sum()
    black = found.noise.offset if isinstance(found.noise, PoissonGaussianNoise) else 0

    def allowed(means: Bias) -> Values:
        contrast = np.abs(means.raw - bands.raw.min()) + np.ptp(bands.raw) / 4
        # In a dim image a small share of the noise is a large one of the light.
        trifle = np.minimum(_OF_NOISE * means.noise, _OF_CONTRAST * np.abs(means.raw - black))
        # The last term is rounding, for an image with no noise.
        return np.maximum(trifle, _OF_CONTRAST * contrast) + 1e-6 * abs(means.raw)

    change, chance = shares @ bands.change, math.hypot(*(shares * bands.error))
    if abs(change) > shares @ allowed(bands) / 2 + SIGNIFICANT * chance:
        return Note(f"The mean intensity is {_moved(change, shares @ bands.raw)}.", "biased")

    # The darkest band is also where the noise happened to be low, and rightly comes back up.
    limits = np.maximum(allowed(bands), sorting_noise(found.noise) * bands.noise)
    common = shares >= _LEAST_BAND
    excess = np.where(common, np.abs(bands.change) - SIGNIFICANT * bands.error - limits, -np.inf)
    if excess.max() > 0:
        level, change = bands.raw[excess.argmax()], bands.change[excess.argmax()]
        return Note(
            f"Areas of {format_number(level)} grey levels are {_moved(change, level)}.", "biased"
        )

    excess = np.abs(regions.change) - _beyond(bands.pixels.sum() / REGION**2) * regions.error
    excess -= allowed(regions)
    if excess.max() > 0:
        moved = _moved(regions.change[excess.argmax()], regions.raw[excess.argmax()])
        return Note(
            f"Intensity was moved: a square of {REGION} × {REGION} pixels is {moved}.", "biased"
        )
    most = _rough(np.maximum(np.abs(bands.change), bands.error)[common].max())
    return Note(f"Areas of every common brightness keep their mean, to within {most} grey levels.")


def _on_contrast(found: Findings) -> list[Note]:
    kept, noise, bands = found.contrast, found.noise, found.bands
    is_dim = (
        isinstance(noise, PoissonGaussianNoise)
        and np.average(bands.raw, weights=bands.pixels) - noise.offset < _DIM * noise.gain
    )
    # In a series, what stays from frame to frame shows such a loss.
    if kept is None and is_dim and not found.persistence:
        text = (
            "There is too little light to tell whether objects keep their intensity; measure it on "
            "the raw image."
        )
        return [Note(text, "unknown")]
    if kept is None:
        return [Note("Little stands out of the raw noise, and faint areas may be evened out.")]
    if kept >= _WELL_KEPT:
        return []
    text = (
        f"Broad structures keep only about {kept:.0%} of their contrast: bright areas are dimmer, "
        "and dark ones brighter. Measure intensities on the raw image."
    )
    return [Note(text, "biased")]


def _on_peaks(peaks: Peaks) -> list[Note]:
    notes = []
    if peaks.lost:
        text = f"Bright objects that lost over half of their contrast: {peaks.lost:,}."
        notes.append(Note(text, "over-smoothed"))
    if peaks.invented:
        notes.append(
            Note(f"Bright objects that the raw image lacks: {peaks.invented:,}.", "over-smoothed")
        )
    if peaks.count >= _LEAST_PEAKS:
        text = (
            f"Objects that stand out plainly keep {peaks.typical:.0%} of their contrast; eight in "
            f"ten keep {peaks.low:z.0%} to {peaks.high:z.0%}."
        )
        notes.append(
            Note(text, "good" if _WELL_KEPT < peaks.typical < 1 / _WELL_KEPT else "biased")
        )
    return notes


def object_light(objects: Bias, bands: Bias) -> Values:
    """What each one's mean has over the darkest band, or at least thrice its noise."""
    light = np.abs(objects.raw - bands.raw.min()) + 1e-6 * np.abs(objects.raw) + 1e-300
    return np.maximum(light, SIGNIFICANT * objects.error)


def _on_objects(objects: Bias, bands: Bias) -> Note:
    if not len(objects.labels):
        return Note("The labels mark no measured pixel.")
    change, count, pixels = objects.change, len(objects.labels), objects.pixels
    light = object_light(objects, bands)
    low, typical, high = np.quantile(1 + change / light, [0.1, 0.5, 0.9])
    text = f"Of {counted(count, 'labelled object')}, a typical one "
    text += f"keeps {typical:.0%} of its intensity"
    text += f"; eight in ten keep {low:z.0%} to {high:z.0%}." if count >= _LEAST_PEAKS else "."

    total, chance = pixels @ change, np.linalg.norm(pixels * objects.error)
    if abs(total) > max(SIGNIFICANT * chance, _OF_ALL_OBJECTS * pixels @ light):
        share = f"{abs(total) / (pixels @ light):.0%} {'brighter' if total > 0 else 'dimmer'}"
        return Note(f"The labelled objects are {share}. {text}", "biased")
    moved = np.abs(change) > np.maximum(_beyond(count) * objects.error, _OF_AN_OBJECT * light)
    if not moved.any():
        return Note(text)
    worst = np.flatnonzero(moved)[np.abs(change / light)[moved].argmax()]
    return Note(
        f"{text} In {moved.sum():,} the change is more than noise explains, most of all label "
        f"{objects.labels[worst]}: {_moved(change[worst], objects.raw[worst])}.",
        "biased",
    )


def _on_spots(spots: Spots, *, in_series: bool) -> list[Note]:
    def height(number: int) -> str:
        peak = spots.peaks[number]
        return f"{peak:g}× the noise (about {_rough(peak * spots.noise)} grey levels)"

    # The least that is kept of any spot from each height upward.
    least = np.minimum.accumulate(spots.kept[::-1])[::-1].clip(0, 1)
    if least[-1] < _WELL_KEPT:
        kept = Note(
            f"Even spots {height(-1)} keep only {least[-1]:.0%} of their "
            "intensity; measure spots on the raw image.",
            "biased",
        )
    else:
        first = int(np.argmax(least >= _WELL_KEPT))
        kept = Note(
            f"Spots brighter than {height(first)} keep "
            f"{least[first]:.0%} of their intensity (eight in ten of the faintest: "
            f"{spots.low[first]:z.0%} to {spots.high[first]:z.0%}); measure fainter ones on the "
            "raw image."
        )
    false = Note(
        f"In {spots.control_pixels:,} pixels of noise alone it leaves "
        f"{counted(spots.false_spots, 'false spot')}, "
        f"where the raw noise has {spots.raw_false_spots:,}."
    )
    return [kept._replace(text=f"{kept.text} These last one frame.") if in_series else kept, false]


def _beyond(count: float) -> float:
    """The standard errors that are as far beyond chance for the worst of so many as for one."""
    return float(stats.norm.isf(stats.norm.sf(SIGNIFICANT) / max(1, count)))


def _moved(change: float, level: float) -> str:
    """In the image's units, and in per cent where the level is far enough from zero for that."""
    share = f" ({_rough(100 * abs(change) / level)}%)" if level >= abs(change) and level else ""
    return f"{'higher' if change > 0 else 'lower'} by {_rough(abs(change))} grey levels{share}"


def _rough(value: float) -> str:
    return format_number(float(f"{value:.2g}"))
