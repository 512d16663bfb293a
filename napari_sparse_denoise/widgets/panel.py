"""The panel that every method shares."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from magicgui.widgets import Container, FloatSpinBox, ProgressBar, PushButton, Widget
from napari.layers import Image
from napari.viewer import Viewer

from ..algorithms import Method
from ..algorithms.core.jit import is_compiling
from ..io.batch import check_apart, files_behind
from ..noise import NoiseModel, PoissonGaussianNoise
from ..pipeline.plan import ModelPlan, Plan
from ..pipeline.progress import Progress, ProgressCallback
from ..pipeline.settings import CAMERA, Settings, with_camera
from ..pipeline.sinks import fits_in_memory
from .axes_editor import AxesEditor
from .controls import add_collapsed, ask_where, dropdown, group, message_line, row, tooltip
from .form import Form
from .model_controls import ModelControls
from .outputs import Outputs, role_of
from .run import Outcome, Run
from .source import finest, layer_spacing
from .worker import Cancelled, Task

_NOISE = ("noise", "sigma", *CAMERA)
# napari needs the rest of the free memory to show a result.
_MEMORY_SHARE = 0.5
_GENERAL = ("span_time", "seed", "tile_size", "threads")


class Panel(Container[Widget]):
    """Pick a layer, say what its axes are, and preview or denoise it with `method`."""

    method: ClassVar[type[Method]]

    def __init__(self, napari_viewer: Viewer) -> None:
        # napari hands plugins a proxy, whose layers and arrays are proxies too.
        self._viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self._outputs = Outputs(self._viewer)
        self._task: Task | None = None
        self._closed = False
        self._noise: dict[str, NoiseModel] = {}
        super().__init__(labels=False)
        self._build()
        self._connect()
        self._set_running(False)

    def _build(self) -> None:
        self.layer = dropdown(
            choices=self._images,
            label="Layer",
            tooltip="The image to denoise. It is never changed.",
        )
        self.axes = AxesEditor()
        strength = Settings.model_fields["strength"]
        self.strength = FloatSpinBox(
            value=strength.default,
            min=0.1,
            max=10,
            step=0.05,
            label=strength.title,
            tooltip=tooltip(strength.description or ""),
        )
        self.preview_button = PushButton(
            text="Preview", tooltip="Try the settings on the part that is in view."
        )
        self.denoise_button = PushButton(
            text="Denoise", tooltip="Denoise the whole layer into a new one."
        )
        self.cancel_button = PushButton(text="Cancel", tooltip="Stop the work and add nothing.")
        self.progress = ProgressBar(max=1000)
        self.status = message_line()
        self.noise_button = PushButton(
            text="Show the noise",
            tooltip="Plot what was measured, and the model that was fitted to it.",
            visible=False,
        )

        self.models = ModelControls()

        buttons = [self.preview_button, self.denoise_button, self.cancel_button]
        # A method that sees raw values has no use for a noise level, a strength or examples.
        uses_noise = not self.method.raw_values
        self._inputs = [row(self.layer), self.axes]
        strength_rows = [row(self.strength)] if uses_noise else []
        self.extend(
            [
                *self._inputs,
                *strength_rows,
                group(buttons, "horizontal"),
                self.progress,
                self.status,
                self.noise_button,
                self.models,
            ]
        )
        shared = Settings.model_fields | PoissonGaussianNoise.model_fields
        names = _NOISE + _GENERAL if uses_noise else _GENERAL
        self.advanced = Form(self.method.model_fields | {name: shared[name] for name in names})
        self.training = dropdown(
            choices=lambda _: [("none", None), *self._images()],
            label="Clean examples",
            tooltip=tooltip("Another layer, of clean images like this one, to learn from instead."),
        )
        if uses_noise:
            self.advanced.insert(0, row(self.training))
        self._settings = [*strength_rows, self.advanced]
        self.advanced_toggle = add_collapsed(self, "Advanced", self.advanced)
        self.native.layout().addStretch(1)
        self.min_width = 300

    def _connect(self) -> None:
        self.preview_button.clicked.connect(partial(self._start, preview=True))
        self.denoise_button.clicked.connect(partial(self._start, preview=False))
        self.cancel_button.clicked.connect(self._cancel)
        self.noise_button.clicked.connect(self._show_noise)
        self.models.save_requested.connect(self._save)
        self.models.reported.connect(self._model_reported)
        self.layer.changed.connect(self._layer_changed)
        self.axes.changed.connect(self._advise)
        for name in ("inserted", "removed", "renamed"):
            getattr(self._viewer.layers.events, name).connect(self._layers_changed)
        self._viewer.layers.selection.events.active.connect(self._follow_selection)
        self.native_parent_changed.connect(self._parent_changed)
        self.native.destroyed.connect(lambda: self._close())
        self._layer_changed()
        self._follow_selection()

    def _images(self, _: object = None) -> list[tuple[str, Image]]:
        return [
            (layer.name, layer)
            for layer in self._viewer.layers
            if isinstance(layer, Image) and role_of(layer) in (None, "result")
        ]

    def _layers_changed(self) -> None:
        if not self._closed:
            self.layer.reset_choices()
            self.training.reset_choices()

    def _follow_selection(self) -> None:
        """Take up the image that the user opens or clicks, but not one of our own results."""
        active = self._viewer.layers.selection.active
        if (
            not self._closed
            and self._task is None
            and isinstance(active, Image)
            and not role_of(active)
        ):
            self.layer.reset_choices()
            self.layer.value = active

    def _layer_changed(self) -> None:
        self.axes.follow(self.layer.value)
        self._set_running(self._task is not None)
        self._advise()

    def _advise(self) -> None:
        if self._task is not None:
            return
        self.noise_button.visible = False
        if self.layer.value is None:
            self.status.value = "Open an image, or try File > Open Sample > Sparse denoise."
        elif "Q" in self.axes.letters:
            self.status.value = (
                f"If axis {self.axes.letters.index('Q')} is depth or time, say so above: "
                "the result is better and comes sooner."
            )
        else:
            self.status.value = ""

    def _set_running(self, running: bool) -> None:
        for control in (*self._inputs, self.models):
            control.enabled = not running
        for control in self._settings:
            control.enabled = not running and self.models.model is None
        ready = not running and self.layer.value is not None
        self.models.save_button.enabled = ready
        self.preview_button.enabled = self.denoise_button.enabled = ready
        self.cancel_button.enabled = self.progress.visible = running

    def _model_reported(self, message: str) -> None:
        self._set_running(False)
        self.noise_button.visible = False
        self.status.value = message

    def _plan(self) -> Plan:
        layer = self.layer.value
        self.axes.follow(layer)
        axes = self.axes.letters
        if model := self.models.model:
            check = self.models.check_noise.value
            return ModelPlan(finest(layer), model, axes=axes, check_noise=check)
        return Plan(
            finest(layer),
            self.method.name,
            axes=axes,
            training=None if self.training.value is None else finest(self.training.value),
            spacing=layer_spacing(layer, axes),
            strength=round(self.strength.value, 6),
            **with_camera(self.advanced.values()),
        )

    def _start(self, *, preview: bool) -> None:
        try:
            plan, store = self._plan(), None
            if not preview and not fits_in_memory(plan.image.everything(), _MEMORY_SHARE):
                store = self._ask_for_store()
            run = Run(self._viewer, self.layer.value, plan, preview=preview, store=store)
        except (TypeError, ValueError) as error:
            self.status.value = str(error)
            return
        self._launch(run.work, partial(self._show_result, run))

    def _ask_for_store(self) -> Path:
        title = "The result is too large for memory. Where should it go?"
        store = ask_where(self.native, title, "denoised", ".ome.zarr")
        if store is None:
            raise ValueError("The result is too large for memory, and no store was chosen.")
        shown = [Path(x.source.path) for x in self._viewer.layers if x.source.path]
        check_apart([*shown, *files_behind(finest(self.layer.value))], [store])
        return store

    def _save(self, path: Path) -> None:
        try:
            plan = self._plan()
        except (TypeError, ValueError) as error:
            self.status.value = str(error)
            return

        def saved(_: None) -> None:
            self.status.value = f"Saved the model as {path.name}."

        self._launch(lambda progress: plan.fit(progress).save(path, overwrite=True), saved)

    def _launch(
        self, job: Callable[[ProgressCallback], Any], on_success: Callable[[Any], None]
    ) -> None:
        title = f"{self.method.title} denoising"
        self._task = Task(title, job, self._show_progress, partial(self._end, on_success))
        self._show_progress(Progress(0, "Starting"))
        self._set_running(True)
        self.noise_button.visible = False
        self._task.start()

    def _cancel(self) -> None:
        if self._task is not None:
            self._task.cancel()
            self.status.value = "Cancelling…"

    def _parent_changed(self) -> None:
        """Closing the dock takes the panel out of it."""
        if self._task is not None and self.native.parent() is None:
            self._task.cancel()

    def _close(self) -> None:
        self._closed = self._outputs.closed = True
        if self._task is not None:
            self._task.cancel()

    def _show_progress(self, progress: Progress) -> None:
        self.progress.value = round(1000 * progress)
        compiling = " (compiling, on first use only)" if is_compiling() else ""
        self.status.value = f"{progress.stage}{compiling}…"

    def _end(self, on_success: Callable[[Any], None], outcome: Any) -> None:
        self._task = None
        if self._closed:
            return
        self._set_running(False)
        if isinstance(outcome, Cancelled):
            self.status.value = "Cancelled."
        elif isinstance(outcome, MemoryError):
            self.status.value = f"Not enough memory: {str(outcome) or 'try a smaller tile size'}."
        elif isinstance(outcome, Exception):
            self.status.value = f"Failed: {str(outcome) or type(outcome).__name__}"
        else:
            on_success(outcome)

    def _show_result(self, run: Run, outcome: Outcome) -> None:
        self._noise = run.noise(outcome)
        self.status.value = run.show(outcome, self._outputs)
        self.noise_button.visible = True

    def _show_noise(self) -> None:
        from .noise_plot import NoiseDialog  # Importing matplotlib takes a second.

        NoiseDialog(self._noise, self._viewer.theme, self.native).show()
