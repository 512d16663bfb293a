"""The denoising panel: with a list of methods, or for just one."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from magicgui.widgets import PushButton
from napari.layers import Image
from napari.viewer import Viewer

from ...algorithms import METHODS, ImpulseFilter, Method, describe
from ...algorithms.patchwise import PatchMethod
from ...io.naming import check_apart
from ...noise import NoiseModel
from ...pipeline.api import DEFAULT_METHOD
from ...pipeline.plan import Plan
from ...pipeline.progress import Progress, ProgressCallback
from ...pipeline.running.sinks import fits_in_memory
from ...pipeline.settings import with_camera
from ...pipeline.view.backing import files_behind
from ..controls.axis_question import AxisQuestion
from ..controls.clicks import on_click
from ..controls.form import strength_box
from ..controls.layout import add_collapsed, ask_where, group, message_line, row, toggle_button
from ..controls.models import ModelControls
from ..controls.result import ResultButtons
from ..controls.settings import MethodSettings, method_list
from ..files import save_layer, suggested_file
from ..layers.origin import Origin, origin_of, source_of
from ..layers.outputs import role_of
from ..layers.source import finest, stated, voxel_size
from .base import LayerPanel
from .docks import open_panel
from .live import LivePreview
from .run import Outcome, Run

# napari needs the rest of the free memory to show a result.
_MEMORY_SHARE = 0.5


class DenoisePanel(LayerPanel):
    """Pick a layer, say what its axes are, and preview or denoise it.

    A subclass that names its `only_method` has no list to choose from.
    """

    only_method: type[Method] | None = None

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer, "Layer", "The image to denoise. It is never changed.")
        self.method = self.only_method or METHODS[DEFAULT_METHOD]
        self._noise: dict[str, NoiseModel] = {}
        self._result: Image | None = None
        self._show_map: Callable[[], object] | None = None
        self._saw_movie = self._gives_way = False
        self._live = LivePreview(self._viewer, self.native, self._update_preview)
        self._build()
        self.method_list.changed.connect(self._method_changed)
        self.preview_button.native.toggled.connect(self._switch_preview)
        self.denoise_button.clicked.connect(self._denoise)
        self.outcome.check_button.clicked.connect(self._check)
        self.outcome.save_button.clicked.connect(self._save_result)
        self.noise_button.clicked.connect(self._show_noise)
        self.map_button.clicked.connect(self._map_noise)
        self.explore_button.clicked.connect(self._explore)
        self.models.save_requested.connect(self._save_model)
        self.models.reported.connect(self._model_reported)
        for control in self._settings:
            control.changed.connect(self._live.changed)
        self._ready()

    def adopt(self, strength: float, settings: dict[str, Any]) -> None:
        """Use these shared settings, and the defaults for all else."""
        self.models.use(None)
        self.strength.value, self.training.value = strength, None
        self.advanced.reset(settings)
        self.status.value = "These are the settings that were compared. Press Denoise."

    def _build(self) -> None:
        self.method_list, self.hint, self.voxels = method_list(), message_line(), message_line()
        self.strength = strength_box()
        self.preview_button = toggle_button(
            "Preview", "Try the settings on the part in view. While it is on, it follows both."
        )
        self.denoise_button = PushButton(
            text="Denoise", tooltip="Denoise the whole layer into a new one."
        )
        self.noise_button = PushButton(
            text="Show the noise",
            tooltip="Plot what was measured, and the model that was fitted to it.",
        )
        self.map_button = PushButton(
            text="Map the noise",
            tooltip="Add a layer with the noise's level in each place, slice and frame.",
        )
        self.explore_button = PushButton(
            text="Explore the dictionary",
            tooltip="Watch it being learned with these settings, and see where its atoms are used.",
        )
        self.question, self.models = AxisQuestion(), ModelControls()
        self.outcome = ResultButtons(self._viewer)
        self.training = self._chooser(
            "Clean examples",
            "Another layer, of clean images like this one, to learn from instead.",
            optional=True,
        )
        self.advanced = MethodSettings(self.method)
        self._training_row, self._strength_row = row(self.training), row(self.strength)
        self.advanced.insert(0, self._training_row)
        self._choice = group([row(self.method_list), self.hint])
        self._choice.visible = not self.only_method
        self._settings = [self._choice, self._strength_row, self.advanced.time, self.advanced]
        self.extend(
            [
                *self._inputs,
                self.voxels,
                self.advanced.time,
                self._choice,
                self._strength_row,
                group([self.preview_button, self.denoise_button, self.cancel_button], "horizontal"),
                self.question,
                self.progress,
                self.status,
                self.outcome,
                group([self.noise_button, self.map_button], "horizontal"),
                self.explore_button,
                self.models,
            ]
        )
        self.advanced_toggle = add_collapsed(self, "Advanced", self.advanced)

    def _method_changed(self) -> None:
        self._outputs.hide("preview")
        self.method = METHODS[self.method_list.value]
        self.advanced.take(self.method)
        self._refresh()

    def _layers_changed(self) -> None:
        super()._layers_changed()
        if self._closed:
            return
        if self._result is not None and self._result not in self._viewer.layers:
            self._advise()
        if self._live.is_on and self._task is None and not self._outputs.has("preview"):
            self.preview_button.native.setChecked(False)
        self._refresh()

    def _follow(self, active: Image) -> None:
        """A result that is clicked can be checked and saved, and its record copied."""
        super()._follow(active)
        if role_of(active) == "result" and origin_of(active):
            self._result = active
            self._refresh()

    def _advise(self) -> None:
        self._forget()
        self.question.drop()
        self._live.changed()
        super()._advise()

    def _forget(self) -> None:
        self._noise, self._result, self._show_map = {}, None, None

    def _refresh(self) -> None:
        super()._refresh()
        kind, layer, axes = self.method, self.layer.value, self.axes.letters
        fitting = not self.running and self.models.model is None
        self.models.enabled = self.outcome.enabled = not self.running
        for control in self._settings:
            control.enabled = fitting
        self.preview_button.enabled = self.denoise_button.enabled = self._can_start
        self.models.save_button.enabled = self._can_start
        self.explore_button.enabled = self._can_start and fitting

        self.hint.value = f"{describe(kind).hint[:1].upper()}{describe(kind).hint[1:]}."
        self.voxels.value = "" if layer is None else voxel_size(layer, axes)
        self.voxels.visible = bool(self.voxels.value)
        time = self.advanced.time
        time.visible = bool({"T", "L"} & set(axes) or self._saw_movie or time.values())
        self._strength_row.visible = not issubclass(kind, ImpulseFilter)
        self._training_row.visible = kind.takes_examples()
        self.explore_button.visible = issubclass(kind, PatchMethod)
        self.noise_button.visible = bool(self._noise)
        self.map_button.visible = self._show_map is not None
        self.outcome.follow(self._result)

    def _model_reported(self, message: str) -> None:
        self._advise()
        self.status.value = message

    def _examples(self) -> Image | None:
        return self.training.value if self.method.takes_examples() else None

    def _plan(self) -> Plan:
        (layer, axes), typed = self._source(), self.advanced.values()
        if model := self.models.model:
            check = self.models.check_noise.value
            return Plan(
                finest(layer), model, axes=axes, check_noise=check, device=typed.get("device")
            )
        examples = self._examples()
        return Plan(
            finest(layer),
            self.method.name,
            axes=axes,
            training=None if examples is None else finest(examples),
            strength=round(self.strength.value, 6),
            **stated(layer, axes) | with_camera(typed),
        )

    def _asks_first(self, then: Callable[[], None]) -> bool:
        """Whether the user must first say what an axis is."""

        def answered(letter: str) -> None:
            assert axis is not None
            self.axes.name_axis(axis, letter)
            then()

        layer, _ = self._source()
        if (axis := self.axes.open_question(layer)) is not None:
            self.question.ask(axis, finest(layer).shape[axis], answered)
            self.status.value = ""
        return axis is not None

    def _switch_preview(self, on: bool) -> None:
        if on and self._asks_first(self.preview_button.native.toggle):
            self.preview_button.native.setChecked(False)
            return
        self._live.switch(on)
        if on:
            self._update_preview(True)
        else:
            self._abandon()
            self._outputs.hide("preview")

    def _update_preview(self, exact: bool) -> None:
        # A quick one is let finish, so that a view that keeps moving is still followed.
        if self._closed or not self._can_start or (self._task and not self._gives_way):
            return
        with self._refusals():
            if self.axes.open_question(self._source()[0]) is not None:
                self.preview_button.native.setChecked(False)
                return
            self.layer.value.events.data.connect(self._live.forget)
            run = Run(self._viewer, self.layer.value, self._plan(), preview=True)
            is_due = self._live.prepare(run, exact=exact)
            is_slow = exact or run.fitted is None
            if is_due and not (self._task and is_slow):
                self._gives_way = is_slow
                self._begin(run)

    def _denoise(self) -> None:
        with self._refusals():
            if self._asks_first(self._denoise):
                return
            plan, store = self._plan(), None
            if not fits_in_memory(plan.view.everything(), _MEMORY_SHARE):
                store = self._ask_for_store()
            self.preview_button.native.setChecked(False)
            self._begin(Run(self._viewer, self.layer.value, plan, preview=False, store=store))

    def _begin(self, run: Run) -> None:
        self.outcome.stop_wiping()
        origin = Origin.of(self.layer.value, self._examples(), self.models.path)
        if not run.fitted:
            self._forget()
        title, show = f"{describe(self.method).title} denoising", partial(self._show, run, origin)
        self._launch(title, run.work, show, aside=bool(run.region), silent=bool(run.fitted))

    def _fail(self, error: Exception) -> None:
        self.preview_button.native.setChecked(False)
        super()._fail(error)

    def _open_files(self) -> list[Path]:
        layers = self._viewer.layers
        behind = [path for x in layers if isinstance(x, Image) for path in files_behind(finest(x))]
        return [Path(x.source.path) for x in layers if x.source.path] + behind

    def _ask_for_store(self) -> Path:
        title = "The result is too large for memory. Where should it go?"
        store = ask_where(self.native, title, "denoised", ".ome.zarr")
        if store is None:
            raise ValueError("The result is too large for memory, and no store was chosen.")
        check_apart(self._open_files(), [store])
        return store

    def _save_model(self, path: Path) -> None:
        def saved(_: None) -> None:
            self.status.value = f"Saved the model as {path.name}."

        with self._refusals():
            fit = self._plan().fit
            self._launch("Fitting", lambda show: fit(show).save(path, overwrite=True), saved)

    def _save_result(self) -> None:
        def save(show: ProgressCallback) -> str:
            def tick(done: float) -> None:
                show(Progress(done, "Writing"))

            assert path
            return save_layer(path, data, attributes, tick)

        def saved(note: str) -> None:
            assert path
            remark = f"; {note}" if note else ""
            self.status.value = f"Saved {path.name}, with its calibration and record{remark}."

        assert self._result
        name, suffixes = suggested_file(self._result, source_of(self._result))
        with self._refusals():
            if path := ask_where(self.native, "Save the result", name, *suffixes):
                check_apart(self._open_files(), [path])
                data, attributes, _ = self._result.as_layer_data_tuple()
                self._launch("Saving", save, saved)

    def _show(self, run: Run, origin: Origin, outcome: Outcome) -> None:
        self._result, self.status.value = run.show(outcome, self._outputs, origin)
        self._noise, model = run.noise(outcome), outcome.model
        self._saw_movie = any(channel.along == "Z" for channel in model.channels)
        if run.region:
            self._live.remember(run, outcome)
        if self._result and run.has_traces(outcome):
            self._result.mouse_drag_callbacks.append(partial(_trace_on_click, self._viewer))
        if any(noise.level for noise in model.noise) or any(c.repeats for c in model.channels):
            self._show_map = run.map_adder(outcome, self._outputs)

    def _check(self) -> None:
        with self._refusals():
            self.outcome.stop_wiping()
            self._open("Check").check_result(self._result)

    def _explore(self) -> None:
        with self._refusals():
            plan = self._plan()
            self._open("Dictionary explorer").explore(self.layer.value, plan)

    def _map_noise(self) -> None:
        assert self._show_map
        self._show_map()

    def _show_noise(self) -> None:
        # Importing matplotlib takes a second.
        from ...quality.plots import draw_noise
        from ..controls.plots import PlotWindow

        pages = {name: partial(draw_noise, model=model) for name, model in self._noise.items()}
        PlotWindow("Noise", (820, 400), pages, self._viewer, self.native).show()

    def _parent_changed(self) -> None:
        super()._parent_changed()
        if self.native.parent() is None:
            self.preview_button.native.setChecked(False)
            self.outcome.stop_wiping()

    def _close(self) -> None:
        self._live.switch(False)
        super()._close()


def _trace_on_click(viewer: Viewer, result: Image, event: Any) -> Iterator[None]:
    yield from on_click(event, lambda at: open_panel(viewer, "Traces").show_result(result, at))
