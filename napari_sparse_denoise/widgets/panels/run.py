"""One press of Preview or Denoise: what it captures, computes and shows."""

import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image
from napari.viewer import ViewerModel
from numpy.typing import NDArray

from ...algorithms import ImpulseFilter, describe
from ...io.arrays import pieces
from ...io.formats import Options
from ...io.formats.ome_zarr import read_levels
from ...io.identity import stamp
from ...io.results import before_writing, open_result
from ...noise import NoiseModel
from ...pipeline.fitting.channel import ChannelModel
from ...pipeline.level_map import level_map
from ...pipeline.model import Model
from ...pipeline.plan import Plan
from ...pipeline.progress import Progress, ProgressCallback
from ...pipeline.recording import record_of_run
from ...pipeline.running.preview import frames_used
from ...pipeline.storing.record import Record
from ...pipeline.view.backing import files_behind
from ...pipeline.view.lazy import as_dask
from ...utils.text import at_most, channel_labels
from ..layers.calibration import dataset_of
from ..layers.mosaic import mosaic, with_courses
from ..layers.origin import Origin
from ..layers.outputs import Outputs
from ..layers.source import FILE_KEY, Appearance, channel_in_view, region_in_view

# As many as a small screen has room for: with Auto's choice, and without.
_EXPLAINED_CHANNELS, _LISTED_CHANNELS = 3, 6
_PIECE_ROWS = 1024


@dataclass(frozen=True)
class Outcome:
    """A run's result, its model and, for a method that changes only some pixels, which."""

    data: Any
    model: Model
    record: Record
    changed: NDArray[np.uint8] | None


class Run:
    """Made on the main thread, where it captures all that it needs of the viewer.

    With a `store`, the result goes to that OME-Zarr and is shown from there.
    """

    def __init__(
        self,
        viewer: ViewerModel,
        layer: Image,
        plan: Plan,
        *,
        preview: bool,
        store: Path | None = None,
    ) -> None:
        view = plan.view
        self._source, self._plan = layer, plan
        self.region = region_in_view(viewer, layer, view.axes) if preview else None
        self._look = Appearance.of(layer)
        self.channels = view.split(self.region or view.everything())[0]
        self._channels = self.channels if view.n_channels > 1 else None
        self.strength = plan.settings.strength
        self.fits_at_strength = plan.settings.fit_hangs_on_strength(plan.method)
        #: The same for two runs that would fit the same, their strengths aside.
        self.fit_key = (
            id(view.data),
            view.axes,
            plan.method,
            dict(plan.settings) | {"strength": None},
            plan.execution,
            [id(each) for each in (plan.recipe.model, *plan.recipe.examples)],
        )
        #: Models of the `channels` that a preview is to use, in place of fitting them.
        self.fitted: list[ChannelModel] | None = None
        #: Whether those are quicker stand-ins.
        self.is_draft = False
        self._channel_in_view = channel_in_view(viewer, layer, view.axes)
        self._store = store
        self._dataset = None
        if store is not None:
            attributes = self._look.geometry() | {"rgb": layer.rgb}
            attributes["metadata"] = {FILE_KEY: self._look.file}
            self._dataset = dataset_of(view.data, attributes, view.axes)
        self._started = time.perf_counter()

    def work(self, progress: ProgressCallback) -> Outcome:
        """The part for the worker thread."""
        plan, region = self._plan, self.region
        before = self._state(progress)

        def check_unchanged() -> None:
            if self._state(lambda _: progress(Progress(1, "Finishing"))) != before:
                raise ValueError("the layer was changed while it was being denoised; run it again")

        if self._store and self._dataset:
            with open_result(plan.view, None, self._dataset, self._store, Options()) as file:
                model = plan.run_into(file, before_writing(progress))
                check_unchanged()
                file.finish(record := record_of_run(plan, model), None, progress)
            return Outcome(_levels(self._store, self._dataset.letters), model, record, None)
        data, model = plan.preview(region, progress, self.fitted) if region else plan.run(progress)
        check_unchanged()
        changed = plan.changes(data, region) if isinstance(plan.method, ImpulseFilter) else None
        return Outcome(data, model, record_of_run(plan, model, region), changed)

    def _state(self, progress: ProgressCallback) -> object:
        """What changes if the layer is edited in place. A copy might not fit in memory."""
        data = self._plan.view.data
        if hasattr(data, "dask"):
            return stamp(files_behind(data))
        part, checksum = data[self.region] if self.region else data, 0
        for piece in pieces(part, [_PIECE_ROWS, *part.shape[-1 - self._look.display["rgb"] :]]):
            progress(Progress(0, "Reading"))
            checksum = zlib.crc32(piece.data, checksum)
        return checksum

    def show(self, outcome: Outcome, outputs: Outputs, origin: Origin) -> tuple[Image | None, str]:
        """Add the layers. Returns the result, unless it is a preview, and what was found."""
        seconds = time.perf_counter() - self._started
        record = outcome.record.model_dump()
        result = None
        outputs.title = describe(outcome.model.method).title
        if self.region:
            origin.attach(outputs.add_preview(outcome.data, self._look, record), outcome.model)
            local = self._plan.previews_locally
            done = "Previewed, learning from this part alone," if local else "Previewed"
            done = "Drafted, until you pause," if self.is_draft else done
        else:
            name = outputs.result_name(self._look, outcome.record, self._source)
            result = outputs.add_result(outcome.data, self._look, record, self._source, name)
            origin.attach(result, outcome.model)
            if (atoms := outcome.model.atoms(self._channel_in_view)) is not None:
                courses = outcome.model.courses(self._channel_in_view)
                picture = mosaic(atoms) if courses is None else with_courses(atoms, courses)
                outputs.add_later(outputs.add_dictionary, picture, self._look, result)
            if outcome.changed is not None:
                outputs.add_later(outputs.add_changes, outcome.changed, self._look, result)
            done = f"Denoised into {self._store.name}" if self._store else "Denoised"

        found = outcome.model.findings(self._channels)
        if len(found) > _EXPLAINED_CHANNELS:
            found = [f"{name}: {noise}." for name, noise in self.noise(outcome).items()]
        found = at_most(found, _LISTED_CHANNELS)
        if self.region and not self._plan.previews_locally:
            window = self._plan.view.split(self.region)[1]
            counts = (frames_used(c, self._plan.view, window) for c in outcome.model.channels)
            if frames := min(filter(None, counts), default=None):
                found.insert(0, f"It used only the nearest {frames} frames; Denoise does better.")
        if result and self.has_traces(outcome):
            found.append("Click the result to plot a trace.")
        if outcome.changed is not None:
            count = np.count_nonzero(outcome.changed)
            found.insert(0, f"Replaced {count:,} pixels ({count / outcome.changed.size:.2%}).")
        return result, "\n".join([f"{done} in {seconds:.1f} s.", *found])

    def has_traces(self, outcome: Outcome) -> bool:
        return self._plan.view.size("T") > 1 or any(c.is_series for c in outcome.model.channels)

    def noise(self, outcome: Outcome) -> dict[str, NoiseModel]:
        """The noise of each channel, under names that tell them apart."""
        names = channel_labels(self._channels, self._plan.view.n_colours)
        return dict(zip(names, outcome.model.noise, strict=True))

    def map_adder(self, outcome: Outcome, outputs: Outputs) -> Callable[[], object]:
        """What adds the layer of the noise's level."""
        look, model = self._look, outcome.model
        noise = dict(zip(self._channels or [0], model.channels, strict=True))
        data = level_map(self._plan.view, noise)
        highest = max(n.level.highest if n.level else 2 for n in model.noise)
        display = {"colormap": "viridis", "contrast_limits": (0, highest)}
        name = f"{look.name} noise level"
        return partial(outputs.add_overlay, data, "noise", name, look.geometry() | display)


def _levels(store: Path, axes: str) -> list[Any]:
    return [as_dask(level.ordered(axes).data, axes) for level in read_levels(store)]
