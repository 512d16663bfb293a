"""The panel that says what denoising did to an image."""

import html
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import PushButton
from napari.layers import Image, Labels
from napari.utils import Colormap
from napari.viewer import Viewer
from qtpy.QtWidgets import QTextBrowser

from ...pipeline.progress import ProgressCallback
from ...pipeline.settings import NOISE_KEYWORDS, with_camera
from ...quality.check import Check, CheckOptions, check
from ...quality.residual import CELL
from ..controls.form import Form, shared_fields
from ..controls.layout import add_collapsed, ask_where, group, row, toggle_button
from ..controls.record import RecordButtons
from ..layers.origin import origin_of, record_of
from ..layers.outputs import role_of
from ..layers.source import Appearance, channel_in_view, finest, stated
from .pair import PairPanel

_HOW_TO_READ = "White is untouched, and specks are noise. A red or blue shape is lost detail."
_MARKED = "Yellow to green squares mark where detail was removed."
# These read well on the light theme and the dark one.
_GRADE_COLOURS = {"good": "#37a24d", "unknown": "#868e96"}
_FAULT_COLOUR = "#e8590c"
# Clear up to 1, where removed detail starts; then from yellow to green, which the residual lacks.
_MARKS = Colormap(
    [(1, 1, 0, 0), (1, 1, 0, 0), (1, 0.9, 0, 0.5), (0, 0.7, 0, 0.7)],
    name="removed detail",
    controls=[0, 0.33, 0.34, 1],
)


class CheckPanel(PairPanel):
    """Compares a raw layer with a denoised one, as ``sparse-denoise check`` does."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self._outputs.title = "Check"
        self.outcome: Check | None = None
        self._title = ""
        self._residual: Image | None = None
        self._checked: list[object] = []
        self._build()
        self.check_button.clicked.connect(self._start)
        self.plots_button.clicked.connect(self._show_plots)
        self.residual_button.native.toggled.connect(self._show_residual)
        self.report_button.clicked.connect(self._save_report)
        self._ready()

    def check_result(self, result: Image) -> None:
        self.denoised.value = result
        self._denoised_changed()
        self._start()

    def _build(self) -> None:
        self.objects = self._chooser(
            "Objects", "A Labels layer, to compare the mean of each object.", Labels, optional=True
        )
        self.reference = self._reference_chooser()
        fields = CheckOptions.model_fields
        self.spots = Form({"spot_width": fields["spot_width"]})
        self.advanced = Form({"peak": fields["peak"]} | shared_fields(*NOISE_KEYWORDS))
        self.advanced.insert(0, self.axes)
        self._inputs[1:] = [*map(row, (self.denoised, self.objects, self.reference)), self.spots]
        self.check_button = PushButton(text="Check", tooltip="Nothing is changed.")
        self.plots_button = PushButton(text="Show the plots", tooltip="The evidence, in a window.")
        self.report_button = PushButton(
            text="Save report…", tooltip="One HTML file with the verdict and the plots."
        )
        self.residual_button = toggle_button(
            "Show raw minus denoised", "Lay what was removed over the image."
        )
        buttons = group([self.plots_button, self.report_button], "horizontal")
        self._evidence = group([self.residual_button, buttons])
        self.record = RecordButtons(self._viewer)
        self.verdict = QTextBrowser()
        buttons = group([self.check_button, self.cancel_button], "horizontal")
        self.extend(
            [*self._inputs, buttons, self.progress, self.status, self._evidence, self.record]
        )
        layout = self.native.layout()
        layout.insertWidget(layout.indexOf(self._evidence.native), self.verdict, 200)
        self._inputs.append(self.advanced)
        add_collapsed(self, "Axes and noise", self.advanced)

    def _layers_changed(self) -> None:
        super()._layers_changed()
        if self._residual is not None and self._residual not in self._viewer.layers:
            self._residual = None
        if not self._closed:
            self._refresh()

    def _follow(self, active: Image) -> None:
        if role_of(active) in (None, "result") and record_of(active):
            self.denoised.value = active
            self._denoised_changed()
        elif not role_of(active) and self.denoised.value is self.layer.value:
            self.denoised.value = active

    def _advice(self) -> str:
        if self.denoised.value is self.layer.value:
            return "Choose a raw layer and a denoised one. The result may be any tool's."
        return ""

    def _refresh(self) -> None:
        super()._refresh()
        self.check_button.enabled = self._has_pair
        # A verdict must never stand under the names of other layers.
        current = self.outcome is not None and self._checked == self._pair()
        self._evidence.visible = current
        self._evidence.enabled = not self.running
        self.residual_button.visible = self._residual is not None
        self.verdict.setVisible(current)
        self.record.follow(self.denoised.value)

    def _pair(self) -> list[object]:
        return [getattr(box.value, "unique_id", None) for box in (self.layer, self.denoised)]

    def _start(self) -> None:
        with self._refusals():
            (raw, axes), result = self._source(), self.denoised.value
            if raw is result:
                raise ValueError(self._advice())
            record, origin = record_of(result), origin_of(result)
            optional = {"labels": self.objects.value, "reference": self.reference.value}
            keywords = {name: finest(x) for name, x in optional.items() if x is not None}
            keywords["modality"] = None if record else stated(raw, axes)["modality"]
            keywords |= with_camera(self.spots.values() | self.advanced.values())
            keywords["model"] = origin.model if origin and origin.source() is raw else record
            run = partial(check, finest(raw), finest(result), axes=axes, **keywords)

            def work(progress: ProgressCallback) -> tuple[Check, Any]:
                from ...quality import plots  # noqa: F401  Here its slow import stalls nothing.

                outcome = run(progress=progress).with_record(record)
                return outcome, outcome.residual

            look, channel = Appearance.of(raw), channel_in_view(self._viewer, raw, axes)
            self._title, self.outcome = f"{result.name}, from {raw.name}", None
            self._checked, result.visible = self._pair(), True
            self._launch("Checking", work, partial(self._show, look, result.name, axes, channel))

    def _show(
        self, look: Appearance, name: str, axes: str, channel: int, done: tuple[Check, Any]
    ) -> None:
        from ...quality.plots import RESIDUAL

        if self._checked[1] not in [layer.unique_id for layer in self._viewer.layers]:
            self.status.value = "The result was removed while it was being checked."
            return
        self.outcome, residual = done
        colours = min(residual.shape[-1], 3) if "S" in axes else 1
        if "S" in axes:
            residual = residual[..., :colours].mean(axis=-1)
        limit = self.outcome.channels[channel * colours].residual_limit
        display = {"colormap": RESIDUAL, "contrast_limits": (-limit, limit)}
        keywords = look.geometry() | display | {"visible": False}
        self._residual = self._outputs.add_overlay(
            residual, "residual", f"{name}: raw minus denoised", keywords
        )
        self._residual.events.visible.connect(self._residual_switched)
        self._residual_switched()
        steps = np.array([CELL if letter in "YX" else 1 for letter in axes if letter != "S"])
        display = {"colormap": _MARKS, "contrast_limits": (0, 3)}
        placed = look.geometry((steps - 1) / 2, steps)
        self._outputs.add_overlay(
            self.outcome.map, "map", f"{name}: removed detail", placed | display
        )
        self.status.value = _MARKED if self.outcome.map.max() > 1 else ""
        self.verdict.setHtml(_as_html(self.outcome, self._title))

    def _show_residual(self, on: bool) -> None:
        if self._residual is not None and self._residual in self._viewer.layers:
            self._residual.visible = on
            self.status.value = _HOW_TO_READ if on else ""

    def _residual_switched(self, *_: object) -> None:
        if not self._closed and self._residual is not None:
            self.residual_button.native.setChecked(self._residual.visible)

    def _show_plots(self) -> None:
        from ...quality.plots import draw_check
        from ..controls.plots import PlotWindow

        assert self.outcome
        pages = {
            channel.headline: partial(draw_check, found=channel, spots=channel.spots)
            for channel in self.outcome.listed
        }
        PlotWindow("Check", (1200, 620), pages, self._viewer, self.native).show()

    def _save_report(self) -> None:
        def saved(path: Path, _: None) -> None:
            self.status.value = f"Saved the report as {path.name}."

        assert self.outcome
        save = partial(self.outcome.save_report, title=self._title, overwrite=True)
        with self._refusals():
            if path := ask_where(self.native, "Save report", "check", ".html"):
                self._launch("Writing a report", lambda _: save(path), partial(saved, path))


def _as_html(outcome: Check, title: str) -> str:
    parts = []
    for channel in outcome.listed:
        colour = _GRADE_COLOURS.get(channel.grade, _FAULT_COLOUR)
        parts.append(f'<p style="color: {colour}"><b>{html.escape(channel.headline)}</b></p>')
        parts += [f'<p style="margin: 4px 0">{html.escape(line)}</p>' for line in channel.lines]
    return "".join([*parts, f"<p><i>{html.escape(outcome.remainder)} {html.escape(title)}</i></p>"])
