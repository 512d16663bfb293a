"""The panel that every method shares."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from magicgui.widgets import PushButton
from napari.layers import Image
from napari.viewer import Viewer

from ...algorithms import ImpulseFilter, Method, describe
from ...algorithms.auto import Auto
from ...algorithms.network import Network
from ...algorithms.patchwise import PatchMethod
from ...io.naming import check_apart
from ...noise import NoiseModel
from ...pipeline.plan import Plan
from ...pipeline.running.sinks import fits_in_memory
from ...pipeline.settings import NOISE_KEYWORDS, with_camera
from ...pipeline.view.backing import files_behind
from ..controls.axis_question import AxisQuestion
from ..controls.clicks import on_click
from ..controls.form import Form, shared_fields, strength_box
from ..controls.layout import add_collapsed, ask_where, group, row
from ..controls.models import ModelControls
from ..controls.record import RecordButtons
from ..layers.origin import Origin, origin_of
from ..layers.outputs import role_of
from ..layers.source import finest, stated
from .base import LayerPanel
from .docks import open_panel
from .run import Outcome, Run

# napari needs the rest of the free memory to show a result.
_MEMORY_SHARE = 0.5
_NOISE = (*NOISE_KEYWORDS, "remove_stripes")
_GENERAL = ("seed", "tile_size", "threads")


class DenoisePanel(LayerPanel):
    """Pick a layer, say what its axes are, and preview or denoise it with `method`."""

    method: ClassVar[type[Method]]

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer, "Layer", "The image to denoise. It is never changed.")
        self._noise: dict[str, NoiseModel] = {}
        self._result: Image | None = None
        self._show_map: Callable[[], None] | None = None
        self._build()
        self.preview_button.clicked.connect(partial(self._start, preview=True))
        self.denoise_button.clicked.connect(partial(self._start, preview=False))
        self.check_button.clicked.connect(self._check)
        self.noise_button.clicked.connect(self._show_noise)
        self.map_button.clicked.connect(lambda: self._show_map and self._show_map())
        self.explore_button.clicked.connect(self._explore)
        self.models.save_requested.connect(self._save)
        self.models.reported.connect(self._model_reported)
        self._ready()

    def adopt(self, strength: float, settings: dict[str, Any]) -> None:
        """Use these shared settings, and the defaults for all else."""
        self.models.use(None)
        self.strength.value, self.training.value = strength, None
        self.advanced.reset(settings)
        self.status.value = "These are the settings that were compared. Press Denoise."

    def _build(self) -> None:
        self.strength = strength_box()
        self.preview_button = PushButton(
            text="Preview", tooltip="Try the settings on the part that is in view."
        )
        self.denoise_button = PushButton(
            text="Denoise", tooltip="Denoise the whole layer into a new one."
        )
        self.check_button = PushButton(
            text="Check the result", tooltip="Find out what the denoising did to your data."
        )
        self.noise_button = PushButton(
            text="Show the noise",
            tooltip="Plot what was measured, and the model that was fitted to it.",
        )
        self.map_button = PushButton(
            text="Show where the noise is stronger",
            tooltip="Add a layer with the noise's level in each place, slice and frame.",
        )
        self.explore_button = PushButton(
            text="Explore the dictionary",
            tooltip="Watch it being learned with these settings, and see where its atoms are used.",
        )
        self.question = AxisQuestion()
        self.record = RecordButtons(self._viewer)
        self.models = ModelControls()
        self.training = self._chooser(
            "Clean examples",
            "Another layer, of clean images like this one, to learn from instead.",
            optional=True,
        )

        # An impulse filter has no use for a noise level, a strength or examples.
        uses_noise = not issubclass(self.method, ImpulseFilter)
        time = () if self.method.series else ("span_time",)
        shared = (*(_NOISE if uses_noise else ()), *time, *_GENERAL)
        shared += ("device",) if self.method in (Auto, Network) else ()
        self.advanced = Form(self.method.model_fields | shared_fields(*shared))
        strength_rows = [row(self.strength)] if uses_noise else []
        if uses_noise and not self.method.series:
            self.advanced.insert(0, row(self.training))
        self._settings = [*strength_rows, self.advanced]
        self.extend(
            [
                *self._inputs,
                *strength_rows,
                group([self.preview_button, self.denoise_button, self.cancel_button], "horizontal"),
                self.question,
                self.progress,
                self.status,
                group([self.check_button, self.noise_button], "horizontal"),
                self.map_button,
                self.record,
                *[self.explore_button] * issubclass(self.method, PatchMethod),
                self.models,
            ]
        )
        self.advanced_toggle = add_collapsed(self, "Advanced", self.advanced)

    def _layers_changed(self) -> None:
        super()._layers_changed()
        if not self._closed and self._result and self._result not in self._viewer.layers:
            self._result = self._show_map = None
            self._refresh()

    def _follow(self, active: Image) -> None:
        """A result that is clicked can be checked, and its record copied."""
        super()._follow(active)
        if role_of(active) == "result" and origin_of(active):
            self._result = active
            self._refresh()

    def _advise(self) -> None:
        self._forget()
        self.question.drop()
        super()._advise()

    def _forget(self) -> None:
        self._noise, self._result, self._show_map = {}, None, None

    def _refresh(self) -> None:
        super()._refresh()
        fitting = not self.running and self.models.model is None
        self.models.enabled = not self.running
        for control in self._settings:
            control.enabled = fitting
        self.preview_button.enabled = self.denoise_button.enabled = self._can_start
        self.models.save_button.enabled = self._can_start
        self.explore_button.enabled = self._can_start and fitting
        self.noise_button.visible = bool(self._noise)
        self.map_button.visible = self._show_map is not None
        self.check_button.visible = self._result is not None
        self.record.follow(self._result)

    def _model_reported(self, message: str) -> None:
        self._advise()
        self.status.value = message

    def _plan(self) -> Plan:
        layer, axes = self._source()
        if model := self.models.model:
            check = self.models.check_noise.value
            return Plan(finest(layer), model, axes=axes, check_noise=check)
        return Plan(
            finest(layer),
            self.method.name,
            axes=axes,
            training=None if self.training.value is None else finest(self.training.value),
            strength=round(self.strength.value, 6),
            **stated(layer, axes) | with_camera(self.advanced.values()),
        )

    def _start(self, *, preview: bool) -> None:
        with self._refusals():
            layer, _ = self._source()
            if (axis := self.axes.open_question(layer)) is not None:
                self.question.ask(
                    axis, finest(layer).shape[axis], partial(self._go_on, axis, preview)
                )
                self.status.value = ""
                return
            plan, store = self._plan(), None
            if not preview and not fits_in_memory(plan.view.everything(), _MEMORY_SHARE):
                store = self._ask_for_store()
            run = Run(self._viewer, self.layer.value, plan, preview=preview, store=store)
            origin = Origin.of(self.layer.value, self.training.value, self.models.path)
            self._forget()
            self._launch(
                f"{describe(self.method).title} denoising",
                run.work,
                partial(self._show, run, origin),
            )

    def _go_on(self, axis: int, preview: bool, letter: str) -> None:
        self.axes.name_axis(axis, letter)
        self._start(preview=preview)

    def _ask_for_store(self) -> Path:
        title = "The result is too large for memory. Where should it go?"
        store = ask_where(self.native, title, "denoised", ".ome.zarr")
        if store is None:
            raise ValueError("The result is too large for memory, and no store was chosen.")
        shown = [Path(x.source.path) for x in self._viewer.layers if x.source.path]
        check_apart([*shown, *files_behind(finest(self.layer.value))], [store])
        return store

    def _save(self, path: Path) -> None:
        def saved(_: None) -> None:
            self.status.value = f"Saved the model as {path.name}."

        with self._refusals():
            fit = self._plan().fit
            self._launch("Fitting", lambda show: fit(show).save(path, overwrite=True), saved)

    def _show(self, run: Run, origin: Origin, outcome: Outcome) -> None:
        self._result, self.status.value = run.show(outcome, self._outputs, origin)
        self._noise = run.noise(outcome)
        if self._result and run.has_traces(outcome):
            self._result.mouse_drag_callbacks.append(partial(_trace_on_click, self._viewer))
        model = outcome.model
        if any(noise.level for noise in model.noise) or any(c.repeats for c in model.channels):
            self._show_map = run.map_adder(outcome, self._outputs)

    def _check(self) -> None:
        with self._refusals():
            self._open("Check").check_result(self._result)

    def _explore(self) -> None:
        with self._refusals():
            plan = self._plan()
            self._open("Dictionary explorer").explore(self.layer.value, plan)

    def _show_noise(self) -> None:
        # Importing matplotlib takes a second.
        from ...quality.plots import draw_noise
        from ..controls.plots import PlotWindow

        pages = {name: partial(draw_noise, model=model) for name, model in self._noise.items()}
        PlotWindow("Noise", (820, 400), pages, self._viewer, self.native).show()


def _trace_on_click(viewer: Viewer, result: Image, event: Any) -> Iterator[None]:
    yield from on_click(event, lambda at: open_panel(viewer, "Traces").show_result(result, at))
