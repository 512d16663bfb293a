"""A fitted model, which can denoise any number of like images."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..algorithms import Method
from ..algorithms.core.linalg import Floats
from ..noise import NoiseModel
from .channel import Channel
from .image import Image
from .job import Job, allocate
from .progress import ProgressCallback
from .settings import Settings, validated


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """The noise of an image and what a method learned from it. Get one from `fit`.

    Attributes
    ----------
    method
        The method, with its automatic parameters settled.
    settings
        The shared settings that it was fitted with.
    channels
        What was fitted for each channel.
    """

    method: Method
    settings: Settings
    channels: tuple[Channel, ...]

    def __repr__(self) -> str:
        return f"<Model {self.method!r}; {'; '.join(map(str, self.noise))}>"

    @property
    def noise(self) -> list[NoiseModel]:
        """One noise model for each channel, as `estimate_noise` gives them."""
        return [model for channel in self.channels for model in channel.stabiliser.noise]

    def explain(self, channel: int = 0) -> str:
        """What Auto chose for a channel, and why. Other methods have nothing to say."""
        fitted = self.channels[channel]
        mended = "Mended the impulses first." * bool(fitted.mender)
        return f"{mended} {self.method.explain(fitted.state) if fitted.state else ''}".strip()

    def atoms(self, channel: int = 0) -> Floats | None:
        """A channel's dictionary, most used atoms first, or None if it has none.

        The axes are (atom, Z, Y, X), and for a colour image (atom, Z, Y, X, RGB) with the atoms
        of luminance before those of chroma.
        """
        fitted = self.channels[channel]
        atoms = self.method.atoms(fitted.state) if fitted.state else None
        if atoms is None:
            return None
        stabiliser = fitted.stabiliser
        if len(stabiliser.noise) == 1:
            return atoms.reshape(atoms.shape[1:]).copy()
        colours = np.zeros((len(atoms), 3), np.float32)
        colours[:, stabiliser.colours] = stabiliser.unmixing.T
        colours /= np.linalg.norm(colours, axis=1, keepdims=True)
        return np.concatenate(
            [np.multiply.outer(*pair) for pair in zip(atoms, colours, strict=True)]
        )

    def apply(
        self,
        image: Any,
        *,
        axes: str | None = None,
        tile_size: int | None = None,
        threads: int | None = None,
        progress: ProgressCallback | None = None,
    ) -> Floats:
        """Denoise an image with the same channels and noise as the one that was fitted.

        Nothing is measured or learned anew. A model of one channel also serves for every image
        of a stack whose other axes are not marked as channels. The keywords and the result are
        those of `denoise`.
        """
        run = {"tile_size": tile_size, "threads": threads}
        given = {name: value for name, value in run.items() if value is not None}
        settings = validated(Settings, dict(self.settings) | given)
        arranged = Image(image, axes, span_time=settings.span_time)
        fitted = dict(enumerate(self._channels_for(arranged)))
        result = allocate(arranged.everything())
        with Job.start(settings, progress) as job:
            job.apply(self.method, fitted, arranged, arranged.everything(), result)
        return arranged.masked(result)

    def _channels_for(self, image: Image) -> tuple[Channel, ...]:
        if len(self.channels[0].stabiliser.noise) != image.n_colours:
            kind = "a grey" if image.n_colours > 1 else "an RGB"
            raise ValueError(f"axes: the model was fitted on {kind} image; check S, or fit anew")
        if self.method.halo()[0] and image.extent[0] == 1:
            raise ValueError(
                f"axes: the model's patches span slices, but {image.axes!r} with shape "
                f"{image.shape} has no depth; mark its Z axis, or fit anew"
            )
        if len(self.channels) == image.n_channels:
            return self.channels
        if len(self.channels) == 1 and "C" not in image.axes:
            return self.channels * image.n_channels
        raise ValueError(
            f"axes: the model has {len(self.channels)} channel(s), but {image.axes!r} with shape "
            f"{image.shape} has {image.n_channels}; mark the axes as when fitting, or fit anew"
        )
