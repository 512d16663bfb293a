"""A fitted model, which can denoise any number of like images."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..algorithms import Method, describe
from ..algorithms.network import Network
from ..noise import NoiseModel
from ..utils.aliases import Floats
from ..utils.text import at_most, channel_labels, labelled
from .fitting.channel import ChannelModel
from .progress import ProgressCallback
from .settings import Execution, Settings
from .storing import model_file


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """The noise of an image and what a method learned from it. See `fit` or `load_model`.

    Attributes
    ----------
    method
        The method, with its automatic parameters settled.
    settings
        The shared settings that it was fitted with.
    channels
        What was fitted for each channel.
    execution
        The tile size, threads and device that it was fitted with, which `apply` uses. They are
        not saved.
    """

    method: Method
    settings: Settings
    channels: tuple[ChannelModel, ...]
    execution: Execution = field(default_factory=Execution)

    def __repr__(self) -> str:
        return f"<Model {self.method!r}; {'; '.join(map(str, self.noise))}>"

    @property
    def noise(self) -> list[NoiseModel]:
        """One noise model for each channel, as `estimate_noise` gives them."""
        return [model for channel in self.channels for model in channel.stabiliser.noise]

    @cached_property
    def digest(self) -> str:
        """The same for two models only if they compute the same."""
        return model_file.digest(self.method, self.settings, self.channels)

    @property
    def methods(self) -> list[Method]:
        """All that are run on any channel, the parts of blends among them."""
        stages = [c.denoiser for c in self.channels] + [c.impulse_filter for c in self.channels]
        return [part for stage in stages if stage for part in stage.method.parts()]

    @property
    def weights(self) -> list[str]:
        """The digests of the pretrained weights that it uses, if any."""
        return sorted({m.weights for m in self.methods if isinstance(m, Network) and m.weights})

    @property
    def spans_time_as_depth(self) -> bool:
        """Whether its patches span frames in place of slices."""
        return bool(self.settings.span_time) and not any(c.is_series for c in self.channels)

    def explain(self, channel: int = 0) -> str:
        """What Auto chose for a channel, and why. Other methods have nothing to say."""
        first, second = self.channels[channel].impulse_filter, self.channels[channel].denoiser
        filtered = "Replaced hot pixels first." if first and first.method != self.method else ""
        chosen = describe(second.method).explain(second.method) if second else ""
        is_movie = self.channels[channel].along == "Z"
        taken = "Took the slices for the frames of a movie." if is_movie else ""
        return " ".join(filter(None, [filtered, taken, chosen]))

    def findings(self, numbers: Sequence[int] | None = None, most: int | None = None) -> list[str]:
        """A line for each channel and colour, up to `most`. `numbers` name the channels."""
        colours = len(self.channels[0].stabiliser.noise)
        every = range(len(self.channels)) if len(self.channels) > 1 else None
        labels, lines = channel_labels(numbers or every, colours), []
        for i, (label, noise) in enumerate(zip(labels, self.noise, strict=True)):
            choice = self.explain(i // colours) if i % colours == colours - 1 else ""
            lines.append(f"{labelled(label, noise)}. {choice}".rstrip())
        return at_most(lines, most or len(lines))

    def atoms(self, channel: int = 0) -> Floats | None:
        """A channel's dictionary, most used atoms first, or None if it has none.

        The axes are (atom, Z, Y, X), and for a colour image (atom, Z, Y, X, RGB) with the atoms
        of luminance before those of chroma.
        """
        model = self.channels[channel]
        atoms = describe(model.denoiser.method).atoms(*model.denoiser) if model.denoiser else None
        if atoms is None:
            return None
        if len(model.stabiliser.noise) == 1 or model.is_series:
            return atoms.reshape(atoms.shape[1:]).copy()
        colours = np.zeros((len(atoms), 3), np.float32)
        colours[:, model.stabiliser.colours] = model.components.unmixing.T
        colours /= np.linalg.norm(colours, axis=1, keepdims=True)
        return np.concatenate(
            [np.multiply.outer(*pair) for pair in zip(atoms, colours, strict=True)]
        )

    def courses(self, channel: int = 0) -> Floats | None:
        """For the series method, the time course of each of the `atoms`, one to a row."""
        fitted = self.channels[channel].denoiser
        return describe(fitted.method).courses(fitted.state) if fitted else None

    def apply(
        self,
        image: Any,
        *,
        axes: str | None = None,
        tile_size: int | None = None,
        threads: int | None = None,
        device: str | None = None,
        check_noise: bool = True,
        progress: ProgressCallback | None = None,
    ) -> Floats:
        """Denoise an image with the same channels and noise as the one that was fitted.

        Nothing is learned anew. A model of one channel also serves for every image of a stack
        whose other axes are not marked as channels. The other keywords and the result are those
        of `denoise`.

        Raises
        ------
        ValueError
            If the image's axes do not fit the model or, with `check_noise`, if its noise is
            clearly another.
        """
        from .plan import Plan  # A plan makes models, and takes them.

        how = {"tile_size": tile_size, "threads": threads, "device": device}
        plan = Plan(image, self, axes=axes, check_noise=check_noise, **how)
        return plan.view.masked(plan.run(progress)[0])

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model as one NPZ file, for `load_model`.

        An earlier model at `path` is replaced. Any other file is only with `overwrite`.
        """
        path = Path(path)
        if not overwrite and path.exists() and path.stat().st_size:
            try:
                model_file.read(path)
            except ValueError:
                raise FileExistsError(
                    f"{path}: is no model that this release opens; "
                    "choose another name, or overwrite=True"
                ) from None
        model_file.write(path, self.method, self.settings, self.channels)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote. Nothing in the file is run as code.

    Raises
    ------
    ValueError
        If the file is damaged, too large, no model, or from a newer release.
    """
    return Model(*model_file.read(Path(path)))
