"""What all panels share: one task at a time, and the choice of a layer and its axes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from magicgui.widgets import ComboBox, Container, ProgressBar, PushButton, Widget
from napari.layers import Image, Layer
from napari.viewer import Viewer

from ...algorithms.core.jit import is_compiling
from ...pipeline.progress import Progress, ProgressCallback
from ..controls.axes_editor import AxesEditor
from ..controls.layout import dropdown, message_line, row, tooltip
from ..layers.outputs import Outputs, role_of
from .docks import open_panel
from .worker import Cancelled, Task


class TaskPanel(Container[Widget]):
    """Runs a task off the main thread. A subclass lays out the three controls that this makes."""

    def __init__(self) -> None:
        super().__init__(labels=False)
        self._task: Task | None = None
        self._closed = self._aside = self._silent = False
        self.cancel_button = PushButton(text="Cancel", tooltip="Stop the work.")
        self.progress = ProgressBar(max=1000)
        self.status = message_line()
        self.min_width = 300
        self.cancel_button.clicked.connect(self._cancel)
        self.native_parent_changed.connect(self._parent_changed)
        self.native.destroyed.connect(lambda: self._close())

    @property
    def running(self) -> bool:
        return self._task is not None and not self._aside

    def _refresh(self) -> None:
        """Enable what can be used now."""
        self.cancel_button.enabled = self._task is not None
        self.progress.visible = self._task is not None and not self._silent

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        """Show what is wrong with the form, instead of going on."""
        try:
            yield
        except (OSError, TypeError, ValueError) as error:
            self.status.value = str(error)

    def _launch(
        self,
        title: str,
        work: Callable[[ProgressCallback], Any],
        on_success: Callable[[Any], None],
        *,
        aside: bool = False,
        silent: bool = False,
    ) -> None:
        """A task `aside` leaves the controls enabled, and gives way to the next.

        A `silent` one shows no progress.
        """

        def end(outcome: Any) -> None:
            if self._task is task:
                self._end(on_success, outcome)

        self._abandon()
        self._task = task = Task(title, work, self._show_progress, end)
        self._aside, self._silent = aside, silent
        self._show_progress(Progress(0, "Starting"))
        self._refresh()
        task.start()

    def _abandon(self) -> None:
        """Drop a task that runs aside, with no word."""
        if self._task is not None and self._aside:
            self._task.cancel()
            self._task = None
            if not self._silent:
                self.status.value = ""
            self._refresh()

    def _show_progress(self, progress: Progress) -> None:
        if not self._silent:
            self.progress.value = round(1000 * progress)
            compiling = " (compiling, on first use only)" if is_compiling() else ""
            self.status.value = f"{progress.stage}{compiling}…"

    def _end(self, on_success: Callable[[Any], None], outcome: Any) -> None:
        self._task = None
        if not self._closed:
            (self._fail if isinstance(outcome, Exception) else on_success)(outcome)
            self._refresh()

    def _fail(self, error: Exception) -> None:
        if isinstance(error, Cancelled):
            self.status.value = "Cancelled."
        elif isinstance(error, MemoryError):
            self.status.value = f"Not enough memory: {str(error) or 'try a smaller tile size'}."
        else:
            self.status.value = f"Failed: {str(error) or type(error).__name__}"

    def _cancel(self) -> None:
        if self._task is not None:
            self._task.cancel()
            self.status.value = "Cancelling…"

    def _parent_changed(self) -> None:
        """Closing the dock takes the panel out of it."""
        if self._task is not None and self.native.parent() is None:
            self._task.cancel()

    def _close(self) -> None:
        self._closed = True
        if self._task is not None:
            self._task.cancel()


class LayerPanel(TaskPanel):
    """A panel that works on an image layer. A subclass lays out `_inputs`, then calls `_ready`."""

    def __init__(self, viewer: Viewer, label: str, purpose: str) -> None:
        # napari hands plugins a proxy, whose layers and arrays are proxies too.
        self._viewer = getattr(viewer, "__wrapped__", viewer)
        self._outputs = Outputs(self._viewer)
        self._outputs.uncover()
        self._choosers: list[ComboBox] = []
        self._layer_id: object = False
        super().__init__()
        self.layer = self._chooser(label, purpose)
        self.axes = AxesEditor()
        self._inputs: list[Widget] = [row(self.layer), self.axes]

    def take(self, layer: Image, axes: str) -> None:
        """Take up the layer and the axes of another panel."""
        self.layer.value = layer
        self.axes.letters = axes

    def _chooser(
        self, label: str, purpose: str, kind: type[Layer] = Image, *, optional: bool = False
    ) -> ComboBox:
        """A dropdown of the viewer's layers, without the pictures that we add beside results."""

        def choices(_: object) -> list[tuple[str, Layer | None]]:
            layers = (x for x in self._viewer.layers if role_of(x) in (None, "result"))
            return [("none", None)] * optional + [
                (x.name, x) for x in layers if isinstance(x, kind)
            ]

        self._choosers.append(dropdown(choices=choices, label=label, tooltip=tooltip(purpose)))
        return self._choosers[-1]

    def _reference_chooser(self) -> ComboBox:
        purpose = "A clean image in the same units, for PSNR and SSIM."
        return self._chooser("Reference", purpose, optional=True)

    def _ready(self) -> None:
        self.native.layout().addStretch(1)
        self.layer.changed.connect(self._layer_changed)
        self.axes.changed.connect(self._advise)
        for name in ("inserted", "removed", "renamed"):
            getattr(self._viewer.layers.events, name).connect(self._layers_changed)
        self._viewer.layers.selection.events.active.connect(self._selection_changed)
        self._layer_changed()
        self._selection_changed()

    def _layers_changed(self) -> None:
        if self._closed:
            return
        for chooser in self._choosers:
            chooser.reset_choices()
        self._layer_changed()  # A dropdown that loses its last entry reports no change.

    def _selection_changed(self) -> None:
        active = self._viewer.layers.selection.active
        if not (self._closed or self.running) and isinstance(active, Image):
            self._layers_changed()
            self._follow(active)

    def _follow(self, active: Image) -> None:
        """Take up the image that the user opens or clicks, but not one of our own."""
        if not role_of(active):
            self.layer.value = active

    def _layer_changed(self) -> None:
        # The dropdown also reports a change when its layer is renamed.
        current = getattr(self.layer.value, "unique_id", None)
        if current != self._layer_id:
            self._layer_id = current
            self.axes.follow(self.layer.value)
            self._advise()

    def _launch(self, *arguments: Any, **keywords: Any) -> None:
        self._outputs.uncover()
        super()._launch(*arguments, **keywords)

    def _advise(self) -> None:
        """Say what to do next, now that what was said of the last task no longer applies."""
        if not self.running:
            self.status.value = self._advice()
        self._refresh()

    def _advice(self) -> str:
        if self.layer.value is None:
            return "Open an image, or try File > Open Sample > Sparse denoise."
        if "Q" in self.axes.letters:
            return (
                f"If axis {self.axes.letters.index('Q')} is depth or time, say so above: "
                "the result is better and comes sooner."
            )
        return ""

    def _refresh(self) -> None:
        super()._refresh()
        for control in self._inputs:
            control.enabled = not self.running

    @property
    def _can_start(self) -> bool:
        return not self.running and self.layer.value is not None

    def _source(self) -> tuple[Image, str]:
        """The chosen layer and its axes, which may have changed since they were shown."""
        self.axes.follow(self.layer.value)
        return self.layer.value, self.axes.letters

    def _open(self, title: str) -> Any:
        """Another of our panels, brought to the front as a tab beside this one."""
        panel = open_panel(self._viewer, title)
        if panel.running:
            raise ValueError(f"{title} is still at work; wait for it, or cancel it.")
        return panel

    def _close(self) -> None:
        self._outputs.closed = True
        super()._close()
