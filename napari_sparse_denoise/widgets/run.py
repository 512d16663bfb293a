"""One press of Preview or Denoise: what it captures, computes and shows."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Image
from napari.viewer import ViewerModel
from numpy.typing import NDArray

from ..algorithms.core.linalg import Floats
from ..noise import NoiseModel
from ..pipeline.model import Model
from ..pipeline.plan import ModelPlan, Plan
from ..pipeline.progress import ProgressCallback
from .outputs import Outputs
from .source import Appearance, channel_in_view, region_in_view

_LISTED_CHANNELS = 4


@dataclass(frozen=True)
class Outcome:
    """A run's result, its model and, for a method that changes only some pixels, which."""

    data: Floats
    model: Model
    changed: NDArray[np.uint8] | None


class Run:
    """Made on the main thread, where it captures all that it needs of the viewer."""

    def __init__(self, viewer: ViewerModel, layer: Image, plan: Plan, *, preview: bool) -> None:
        image = plan.image
        self._source, self._plan = layer, plan
        self._region = region_in_view(viewer, layer, image.axes) if preview else None
        self._look = Appearance.of(layer, self._region)
        self._channels = image.split(self._region or image.everything())[0]
        (self._channel_in_view,) = image.split(channel_in_view(viewer, layer, image.axes))[0]
        self._started = time.perf_counter()

    def work(self, progress: ProgressCallback) -> Outcome:
        """The part for the worker thread."""
        plan, region = self._plan, self._region
        data, model = plan.preview(region, progress) if region else plan.run(progress)
        return Outcome(data, model, plan.changes(data, region) if plan.method.raw_values else None)

    def show(self, outcome: Outcome, outputs: Outputs) -> str:
        """Add the layers, and say what was done and found."""
        seconds = time.perf_counter() - self._started
        record = self._record(outcome.model)
        outputs.title = outcome.model.method.title
        if self._region:
            outputs.add_preview(outcome.data, self._look, record)
            lazy = self._plan.image.is_lazy and not isinstance(self._plan, ModelPlan)
            done = "Previewed, learning from this part alone," if lazy else "Previewed"
        else:
            result = outputs.add_result(outcome.data, self._look, record, self._source)
            if (atoms := outcome.model.atoms(self._channel_in_view)) is not None:
                outputs.add_later(outputs.add_dictionary, atoms, self._look, result)
            if outcome.changed is not None:
                outputs.add_later(outputs.add_changes, outcome.changed, self._look, result)
            done = "Denoised"

        found = []
        colours = self._plan.image.n_colours
        for i, (name, noise) in enumerate(self.noise(outcome).items()):
            choice = outcome.model.explain(i // colours) if i % colours == colours - 1 else ""
            found.append(f"{name}{': ' * bool(name)}{noise}. {choice}".rstrip())
        if len(found) > _LISTED_CHANNELS:
            found[_LISTED_CHANNELS:] = [f"… and {len(found) - _LISTED_CHANNELS} more."]
        if outcome.changed is not None:
            count = np.count_nonzero(outcome.changed)
            found.insert(0, f"Replaced {count:,} pixels ({count / outcome.changed.size:.2%}).")
        return "\n".join([f"{done} in {seconds:.1f} s.", *found])

    def noise(self, outcome: Outcome) -> dict[str, NoiseModel]:
        """The noise of each channel, under names that tell them apart."""
        image = self._plan.image
        colours = ["red", "green", "blue"] if image.n_colours > 1 else [""]
        numbers = [f"channel {n}" for n in self._channels] if image.n_channels > 1 else [""]
        names = (f"{n} {colour}".strip().capitalize() for n in numbers for colour in colours)
        return dict(zip(names, outcome.model.noise, strict=True))

    def _record(self, model: Model) -> dict[str, Any]:
        plan = self._plan
        return {
            "method": plan.method.name,
            "parameters": plan.method.model_dump(),
            "choices": [model.explain(channel) for channel in range(len(model.channels))],
            "axes": plan.image.axes,
            **plan.settings.model_dump(exclude={"noise"}),
            "noise": [
                {"kind": type(noise).__name__, **noise.model_dump()} for noise in model.noise
            ],
        }
