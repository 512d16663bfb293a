"""The panel that denoises a whole folder."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from magicgui.types import FileDialogMode
from magicgui.widgets import FileEdit, LineEdit, PushButton
from qtpy.QtWidgets import QPlainTextEdit

from ...algorithms import METHODS, describe
from ...io.batch import Job, Report, run_batch
from ...io.formats import WRITTEN, Options
from ...io.naming import pair_up
from ...pipeline.model import load_model
from ...pipeline.progress import Progress, ProgressCallback
from ...pipeline.recipe import Recipe
from ...pipeline.settings import validated
from ..controls.form import Form, shared_fields
from ..controls.layout import dropdown, group, row, tooltip
from .base import TaskPanel
from .worker import Cancelled

_SAVED_MODEL = "a saved model"


@dataclass(frozen=True)
class _Request:
    """The form's values, captured on the main thread."""

    inputs: Path
    output: Path
    method: str | Path
    keywords: dict[str, Any]
    axes: str | None
    dataset: str | None
    suffix: str | None
    options: Options


class BatchPanel(TaskPanel):
    """Runs a method or a saved model over every image in a folder, as ``sparse-denoise run``."""

    def __init__(self) -> None:
        super().__init__()
        self._reports: list[Report] = []
        self._build()
        self.method.changed.connect(self._method_changed)
        self.run_button.clicked.connect(self._start)
        self._method_changed()
        self._refresh()

    def _build(self) -> None:
        self.inputs = FileEdit(
            mode=FileDialogMode.EXISTING_DIRECTORY,
            label="Input folder",
            tooltip="Its images are read, and never changed.",
        )
        self.output = FileEdit(
            mode=FileDialogMode.EXISTING_DIRECTORY,
            label="Output folder",
            tooltip="Where the results go.",
        )
        self.method = dropdown(
            choices=[
                *((describe(kind).title, name) for name, kind in METHODS.items()),
                (_SAVED_MODEL, ""),
            ],
            label="Method",
            tooltip=tooltip(
                "A method learns from each image anew. A model, saved from a method's panel, "
                "treats all of them alike."
            ),
        )
        self.model = FileEdit(filter="*.npz", label="Model", tooltip="A saved model's file.")
        for chooser in (self.inputs, self.output, self.model):
            chooser.choose_btn.text = "…"
            chooser.line_edit.value = ""
            chooser.line_edit.min_width = 60
        self.axes = LineEdit(
            label="Axes", tooltip="A letter for each axis, such as TZCYX, if the files do not say."
        )
        self.axes.native.setPlaceholderText("as each file says")
        self.dataset = LineEdit(
            label="HDF5 dataset", tooltip="The array's name, if an HDF5 file holds several."
        )
        self.dataset.native.setPlaceholderText("the only image")
        self.format = dropdown(
            choices=[("as the input", ""), *((suffix, suffix) for suffix in WRITTEN)],
            label="Format",
            tooltip="The format of the results. DICOM (dcm) carries its source's patient tags.",
        )
        self.settings = Form(shared_fields("strength"))
        self.writing = Form(Options.model_fields)
        self.run_button = PushButton(text="Denoise", tooltip="Finished results are skipped.")
        self.cancel_button.tooltip = "Stop. Finished results are kept."
        self.problems = QPlainTextEdit()
        self.problems.setReadOnly(True)
        self.problems.hide()

        self._model_row = row(self.model)
        first = map(row, (self.inputs, self.output, self.method))
        self._form = group(
            [
                *first,
                self._model_row,
                self.settings,
                *map(row, (self.axes, self.dataset, self.format)),
                self.writing,
            ]
        )
        buttons = group([self.run_button, self.cancel_button], "horizontal")
        self.extend([self._form, buttons, self.progress, self.status])
        self.native.layout().addWidget(self.problems, 100)
        self.native.layout().addStretch(1)

    def _method_changed(self) -> None:
        self._model_row.visible = not self.method.value
        self.settings.visible = bool(self.method.value)

    def _refresh(self) -> None:
        super()._refresh()
        self._form.enabled = self.run_button.enabled = not self.running

    def _start(self) -> None:
        with self._refusals():
            request = _Request(
                _chosen(self.inputs),
                _chosen(self.output),
                self.method.value or _chosen(self.model),
                self.settings.values() if self.method.value else {},
                self.axes.value.strip() or None,
                self.dataset.value.strip() or None,
                self.format.value or None,
                validated(Options, self.writing.values()),
            )
            self._reports = []
            self._launch("Batch denoising", partial(_work, request, self._reports), self._sum_up)

    def _show_progress(self, progress: Progress) -> None:
        super()._show_progress(progress)
        self._list_problems()

    def _list_problems(self) -> None:
        reports = sorted(self._reports, key=lambda report: report.status != "failed")
        text = "\n\n".join(
            f"{'Failed' if status == 'failed' else 'Note'}: {source.name}: {message}"
            for source, _, status, message in reports
            if message
        )
        if text != self.problems.toPlainText():
            self.problems.setPlainText(text)
        self.problems.setVisible(bool(text))

    def _sum_up(self, prefix: str | None) -> None:
        self._list_problems()
        statuses: list[str] = [report.status for report in self._reports]
        done, skipped, failed = map(statuses.count, ("done", "skipped", "failed"))
        self.status.value = (
            f"{prefix or ''}{done} denoised, {skipped} finished before, {failed} failed."
        )

    def _fail(self, error: Exception) -> None:
        if isinstance(error, Cancelled):
            self._sum_up("Cancelled. ")
        else:
            super()._fail(error)


def _chosen(chooser: FileEdit) -> Path:
    if not (text := chooser.line_edit.value.strip()):
        raise ValueError(f"Choose the {chooser.label.lower()}.")
    return Path(text).expanduser()


def _work(request: _Request, reports: list[Report], show: ProgressCallback) -> None:
    method = load_model(request.method) if isinstance(request.method, Path) else request.method
    job = Job(Recipe.of(method, **request.keywords), request.options, request.axes)
    keep_type = request.options.keep_type
    pairs = pair_up(
        [request.inputs],
        request.output,
        request.suffix,
        keep_type=keep_type,
        folder=True,
        dataset=request.dataset,
    )

    def progress(number: int, done: Progress) -> None:
        show(Progress(done, f"{number + 1} of {len(pairs)}, {pairs[number][0].name}: {done.stage}"))

    # One by one, so that the panel can list them as they come.
    for report in run_batch(pairs, job, progress):
        reports.append(report)
