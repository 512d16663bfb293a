"""Fitting one model on all the images of an experiment."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..io.batch import plan_for
from ..io.failures import attempts
from ..io.sources import Source
from ..noise import NoiseModel
from ..pipeline.fitting.measure import measure_blind
from ..pipeline.fitting.mismatch import MOST_RATIO, is_measured, mismatch
from ..pipeline.model import Model
from ..pipeline.plan import Plan
from ..pipeline.progress import Progress, ProgressCallback
from ..pipeline.recipe import Recipe
from ..pipeline.view.array import ArrayView
from ..utils.aliases import Values
from ..utils.text import counted
from .sample import Layout, Mosaic

# So many images, evenly spread, are tried as the typical one.
_TRIED = 24
_MEASURING_SHARE = 0.7
# Noise that differs by less than `MOST_RATIO` but more than this, as twice the gain does, is named.
_NOTABLE_RATIO = 1.3


class Shared(NamedTuple):
    """A model, the number of images that it was fitted on, and why each other was left out.

    `differing` says how some of those that it was fitted on differ from the rest.
    """

    model: Model
    images: int
    left_out: dict[Source, str]
    differing: dict[Source, str]

    @property
    def lines(self) -> list[str]:
        """What to tell the user."""
        odd = (f"Left out {source}: {reason}." for source, reason in self.left_out.items())
        return [
            f"Fitted one model on {counted(self.images, 'image')}.",
            *self.model.findings(),
            *odd,
            *(f"Kept {source}, though {reason}." for source, reason in self.differing.items()),
        ]

    def save_in(self, folder: Path) -> Path:
        """Under a name of its own, so that it never replaces the model of earlier results."""
        path = model_path(folder, self.model.digest)
        if not path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            self.model.save(path)
        return path


def model_path(folder: Path, digest: str) -> Path:
    return folder / f"model-{digest[:8]}.npz"


class _Seen(NamedTuple):
    source: Source
    layout: Layout
    extent: tuple[int, ...]
    noise: list[NoiseModel]


def fit_alike(
    sources: Sequence[Source], recipe: Recipe, axes: str | None, progress: ProgressCallback
) -> Shared:
    """On crops of every image whose axes and noise are those of most.

    An odd one is kept out, since the model would otherwise be bent to fit it too.
    """
    seen, left_out = _survey(sources, recipe, axes, progress)
    if not seen:
        source, reason = next(iter(left_out.items()))
        raise ValueError(f"{source}: {reason}")
    ((layout, _),) = Counter(image.layout for image in seen).most_common(1)
    for image in seen:
        if image.layout != layout:
            left_out[image.source] = f"it has {image.layout}, and the rest have {layout}"
    seen = [image for image in seen if image.layout == layout]
    # A blank or a mask has no noise, and would pass for a match with any.
    noisy = [image for image in seen if not all(n.is_noiseless for n in image.noise)] or seen
    typical = min(noisy[:: len(noisy) // _TRIED + 1], key=lambda one: len(_unlike(noisy, one)))
    odd = _unlike(noisy, typical)
    sampled = [image for image in noisy if image.source not in odd]

    def view(number: int) -> ArrayView:
        return plan_for(sampled[number].source.read(), recipe, axes).view

    def tick(_: float) -> None:
        progress(Progress(_MEASURING_SHARE, "Sampling the images"))

    mosaic = Mosaic(layout, [image.extent for image in sampled])
    sample = mosaic.of(map(view, mosaic.taken), recipe.settings.rng(8), tick)
    model = _plan(sample, plan_for(sampled[mosaic.taken[0]].source.read(), recipe, axes)).fit(
        lambda done: progress(
            Progress(_MEASURING_SHARE + (1 - _MEASURING_SHARE) * done, done.stage)
        )
    )
    return Shared(model, len(sampled), left_out | odd, _unlike(sampled, typical, _NOTABLE_RATIO))


def _survey(
    sources: Sequence[Source], recipe: Recipe, axes: str | None, progress: ProgressCallback
) -> tuple[list[_Seen], dict[Source, str]]:
    """The noise of each image by itself, and why any could not be read."""

    def measure(number: int, show: ProgressCallback) -> _Seen:
        plan = plan_for(sources[number].read(), recipe, axes)
        view, layout = plan.view, Layout.of(plan.view)
        with plan.execution.start(show) as workers:
            tick = workers.stage("Measuring", 0)
            noise = [
                model
                for channel in range(layout.channels)
                for model in measure_blind(view, channel, plan.settings, plan.span, tick)
            ]
        return _Seen(sources[number], layout, view.extent, noise)

    def report(number: int, _: Progress) -> None:
        stage = f"Measuring the noise of {number + 1} of {len(sources)}"
        progress(Progress(_MEASURING_SHARE * number / len(sources), stage))

    found = list(attempts(measure, len(sources), report))
    unread = {
        s: reason for s, reason in zip(sources, found, strict=True) if isinstance(reason, str)
    }
    return [image for image in found if isinstance(image, _Seen)], unread


def _unlike(seen: Sequence[_Seen], typical: _Seen, most: float = MOST_RATIO) -> dict[Source, str]:
    found = {}
    for image in seen:
        for number, (own, usual) in enumerate(zip(image.noise, typical.noise, strict=True)):
            reason = mismatch(own, [usual], "the others'", most)
            # A bright image says little of the noise in the dark, so either can vouch for both.
            if reason and (mismatch(usual, [own], most=most) or not is_measured(usual)):
                channel = number // image.layout.colours
                where = f"in channel {channel}, " if image.layout.channels > 1 else ""
                found[image.source] = where + reason
    return found


def _plan(sample: Values, first: Plan) -> Plan:
    """For the mosaic, with the voxels and the modality of the first image."""
    letters = "CSTZYX"
    kept = [i for i, size in enumerate(sample.shape) if size > 1]
    axes, spacing = "".join(letters[i] for i in kept), None
    if first.settings.spacing:
        steps = dict(zip(first.view.axes, first.settings.spacing, strict=True))
        spacing = [steps.get(letter, 1.0) for letter in axes]
    settings = first.settings.model_copy(update={"spacing": spacing})
    return Plan(sample.squeeze(), replace(first.recipe, settings=settings), axes=axes)
