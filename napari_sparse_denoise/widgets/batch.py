"""The panel that denoises a whole folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from magicgui.types import FileDialogMode
from magicgui.widgets import Container, FileEdit, LineEdit, ProgressBar, PushButton, Widget
from qtpy.QtWidgets import QPlainTextEdit

from ..algorithms import METHODS
from ..io.batch import Recipe, Report, pair_up, run_batch
from ..io.formats import WRITTEN, Options
from ..pipeline.model import load_model
from ..pipeline.progress import Progress, ProgressCallback
from ..pipeline.settings import Settings, validated
from .controls import dropdown, group, message_line, row, tooltip
from .form import Form
from .worker import Cancelled, Task

_SAVED_MODEL = "a saved model"


@dataclass(frozen=True)
class _Request:
    """The form's values, captured on the main thread."""

    inputs: Path
    output: Path
    method: str | Path
    keywords: dict[str, Any]
    axes: str | None
    suffix: str | None
    options: Options


class BatchPanel(Container[Widget]):
    """Runs a method or a saved model over every image in a folder, as ``sparse-denoise run``."""

    def __init__(self) -> None:
        super().__init__(labels=False)
        self._task: Task | None = None
        self._closed = False
        self._reports: list[Report] = []
        self._build()
        self.method.changed.connect(self._method_changed)
        self.run_button.clicked.connect(self._start)
        self.cancel_button.clicked.connect(self._cancel)
        self.native_parent_changed.connect(self._parent_changed)
        self.native.destroyed.connect(lambda: self._close())
        self._method_changed()
        self._set_running(False)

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
            choices=[*((kind.title, name) for name, kind in METHODS.items()), (_SAVED_MODEL, "")],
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
        self.format = dropdown(
            choices=[("as the input", ""), *((suffix, suffix) for suffix in WRITTEN)],
            label="Format",
            tooltip="The format of the results.",
        )
        self.settings = Form({"strength": Settings.model_fields["strength"]})
        self.writing = Form(Options.model_fields)
        self.run_button = PushButton(text="Denoise", tooltip="Finished results are skipped.")
        self.cancel_button = PushButton(text="Cancel", tooltip="Stop. Finished results are kept.")
        self.progress = ProgressBar(max=1000)
        self.status = message_line()
        self.problems = QPlainTextEdit()
        self.problems.setReadOnly(True)
        self.problems.hide()

        self._model_row = row(self.model)
        first = map(row, (self.inputs, self.output, self.method))
        self._form = group(
            [*first, self._model_row, self.settings, row(self.axes), row(self.format), self.writing]
        )
        buttons = group([self.run_button, self.cancel_button], "horizontal")
        self.extend([self._form, buttons, self.progress, self.status])
        self.native.layout().addWidget(self.problems, 100)
        self.native.layout().addStretch(1)
        self.min_width = 300

    def _method_changed(self) -> None:
        self._model_row.visible = not self.method.value
        self.settings.visible = bool(self.method.value)

    def _set_running(self, running: bool) -> None:
        self._form.enabled = self.run_button.enabled = not running
        self.cancel_button.enabled = self.progress.visible = running

    def _start(self) -> None:
        try:
            request = _Request(
                _chosen(self.inputs),
                _chosen(self.output),
                self.method.value or _chosen(self.model),
                self.settings.values() if self.method.value else {},
                self.axes.value.strip() or None,
                self.format.value or None,
                validated(Options, self.writing.values()),
            )
        except ValueError as error:
            self.status.value = str(error)
            return
        reports = self._reports = []
        self._task = Task(
            "Batch denoising", lambda show: _work(request, reports, show), self._show, self._end
        )
        self._show(Progress(0, "Looking for images"))
        self._set_running(True)
        self._task.start()

    def _cancel(self) -> None:
        if self._task is not None:
            self._task.cancel()

    def _parent_changed(self) -> None:
        if self.native.parent() is None:
            self._cancel()

    def _close(self) -> None:
        self._closed = True
        self._cancel()

    def _show(self, progress: Progress) -> None:
        self.progress.value = round(1000 * progress)
        self.status.value = f"{progress.stage}…"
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

    def _end(self, outcome: Any) -> None:
        self._task = None
        if self._closed:
            return
        self._set_running(False)
        self._list_problems()
        statuses: list[str] = [report.status for report in self._reports]
        done, skipped, failed = map(statuses.count, ("done", "skipped", "failed"))
        summary = f"{done} denoised, {skipped} finished before, {failed} failed."
        if isinstance(outcome, Cancelled):
            summary = f"Cancelled. {summary}"
        elif isinstance(outcome, Exception):
            summary = str(outcome) or type(outcome).__name__
        self.status.value = summary


def _chosen(chooser: FileEdit) -> Path:
    if not (text := chooser.line_edit.value.strip()):
        raise ValueError(f"Choose the {chooser.label.lower()}.")
    return Path(text).expanduser()


def _work(request: _Request, reports: list[Report], show: ProgressCallback) -> None:
    method = load_model(request.method) if isinstance(request.method, Path) else request.method
    recipe = Recipe(method, request.keywords, request.axes)
    keep_type = request.options.keep_type
    pairs = pair_up(
        [request.inputs], request.output, request.suffix, keep_type=keep_type, folder=True
    )

    def progress(number: int, done: Progress) -> None:
        show(Progress(done, f"{number + 1} of {len(pairs)}, {pairs[number][0].name}: {done.stage}"))

    # One by one, so that the panel can list them as they come.
    for report in run_batch(pairs, recipe, request.options, progress):
        reports.append(report)
