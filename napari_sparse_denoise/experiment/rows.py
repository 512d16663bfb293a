"""What is kept of each file's check: a few numbers for each channel."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

from ..noise import PoissonGaussianNoise
from ..pipeline.storing.record import Record
from ..quality.bias import Bias
from ..quality.spots import Spots
from ..quality.verdict import HEADLINES, ChannelCheck, object_light

#: The grade of a file that has no result, or that could not be read.
FAILED = "not checked"
_ORDER = [FAILED, *HEADLINES]


@dataclass(frozen=True)
class Row:
    """One channel of one file. A figure that could not be measured is NaN.

    Attributes
    ----------
    file, group, channel
        Its path within the raw folder, the subfolder that it is in, and the channel's name.
    grade, verdict
        As for `check`; or ``"not checked"``, and why.
    noise, choice
        The raw image's noise, and what Auto chose, in words.
    raw_mean, denoised_mean
        In the image's units.
    mean_change
        Their difference, as a share of the raw mean above the camera's offset.
    noise_removed
        The variance of raw minus denoised, as a share of the noise's.
    contrast_kept
        The share of its contrast that a typical bright object keeps.
    light_kept
        The share of their intensity that the labelled objects keep together.
    gain
        That of the raw image's photon noise.
    objects
        Each labelled object's mean before and after.
    spots
        What became of planted spots, in the one file of each group that gets them.
    record
        How the result was made, if that is known.
    """

    file: str
    group: str
    channel: str
    grade: str
    verdict: str
    noise: str = ""
    choice: str = ""
    raw_mean: float = math.nan
    denoised_mean: float = math.nan
    mean_change: float = math.nan
    noise_removed: float = math.nan
    contrast_kept: float = math.nan
    light_kept: float = math.nan
    gain: float = math.nan
    objects: Bias | None = field(default=None, repr=False)
    spots: Spots | None = field(default=None, repr=False)
    record: Record | None = field(default=None, repr=False)

    @classmethod
    def of(
        cls, file: str, group: str, found: ChannelCheck, record: Record | None, choice: str
    ) -> Self:
        bands, objects, figures = found.bands, found.objects, dict[str, Any]()
        if bands.pixels.sum():
            shares = bands.pixels / bands.pixels.sum()
            raw, denoised = float(shares @ bands.raw), float(shares @ bands.denoised)
            black = found.noise.offset if isinstance(found.noise, PoissonGaussianNoise) else 0
            # Near zero, as in CT or with the background taken off, the noise is the yardstick.
            light = max(abs(raw - black), float(shares @ bands.noise)) or 1
            figures = {"raw_mean": raw, "denoised_mean": denoised}
            figures["mean_change"] = (denoised - raw) / light
        if isinstance(found.noise, PoissonGaussianNoise):
            figures["gain"] = found.noise.gain
        if found.residual:
            figures["noise_removed"] = float(found.residual.variance)
        if found.peaks and found.peaks.count:
            figures["contrast_kept"] = found.peaks.typical
        if objects is not None and len(objects.labels):
            light = float(objects.pixels @ object_light(objects, bands))
            figures["light_kept"] = 1 + float(objects.pixels @ objects.change) / light
        words = found.name, found.grade, " ".join(found.lines), str(found.noise), choice
        return cls(
            file, group, *words, **figures, objects=objects, spots=found.spots, record=record
        )

    @property
    def rank(self) -> tuple[int, float]:
        """Sorts the worst first: by grade, and then by the contrast that objects keep."""
        return _ORDER.index(self.grade), 1 if math.isnan(self.contrast_kept) else self.contrast_kept
