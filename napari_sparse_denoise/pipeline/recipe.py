"""What to do to an image, whichever image it is."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from ..algorithms import Method
from ..noise.saved import to_saved
from .model import Model
from .settings import Execution, Settings, parse, take


@dataclass(frozen=True)
class Recipe:
    """A method with its settings and any clean examples, or else those of a fitted `model`."""

    method: Method
    settings: Settings
    execution: Execution
    examples: tuple[Any, ...] = ()
    model: Model | None = None

    @classmethod
    def of(cls, method: str | Model, *, training: Any = None, **keywords: Any) -> Self:
        """From the arguments of `denoise`, or of `Model.apply`."""
        if isinstance(method, Model):
            given = {name: value for name, value in keywords.items() if value is not None}
            rest = dict(method.execution) | given | ({} if training is None else {"training": 0})
            execution = take(Execution, rest)
            if rest:
                raise ValueError(f"{min(rest)}: is settled by the model; leave it out")
            return cls(method.method, method.settings, execution, model=method)
        chosen, settings, execution = parse(method, keywords)
        if training is None:
            return cls(chosen, settings, execution)
        chosen.check_training()
        examples = tuple(training) if isinstance(training, Sequence) else (training,)
        if not examples:
            raise ValueError("training: holds no images; give at least one, or leave it out")
        return cls(chosen, settings, execution, examples)

    @property
    def learned_from(self) -> Literal["image", "training", "model"]:
        return "model" if self.model else "training" if self.examples else "image"

    @cached_property
    def digest(self) -> str:
        """The same for two recipes only if they compute the same."""
        if self.model:
            return self.model.digest
        noise = self.settings.noise
        given = [] if isinstance(noise, str) else noise if isinstance(noise, list) else [noise]
        parts = (
            self.method.name,
            self.method.model_dump(),
            dict(self.settings),
            [*map(to_saved, given)],
        )
        total = hashlib.sha256(repr(parts).encode())
        for example in self.examples:
            array = example if hasattr(example, "shape") else np.asarray(example)
            total.update(f"{array.shape} {array.dtype}".encode())
            for index in np.ndindex(*array.shape[:-2]):
                total.update(np.asarray(array[index]).tobytes())
        return total.hexdigest()
