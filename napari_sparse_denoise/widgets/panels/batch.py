"""The panel that denoises a whole folder, and checks the results."""

from functools import partial
from pathlib import Path
from typing import Any

from magicgui.types import FileDialogMode
from magicgui.widgets import CheckBox, FileEdit, LineEdit, PushButton
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QPlainTextEdit

from ...algorithms import METHODS, ImpulseFilter
from ...experiment.alike import Shared
from ...experiment.api import run_folder
from ...experiment.checking import FolderCheck, check_folder, table_paths
from ...experiment.matching import name_in, raw_images
from ...io.batch import Job, Report
from ...io.dataset import Dataset, without_values
from ...io.formats import WRITTEN, Options, options_for
from ...io.naming import pair_up, result_name
from ...io.sources import Source
from ...pipeline.model import load_model
from ...pipeline.progress import Progress, ProgressCallback
from ...pipeline.recipe import Recipe
from ...pipeline.settings import validated, with_camera
from ...utils.text import counted
from ..controls.axes_editor import AxisRows
from ..controls.form import Form, strength_box
from ..controls.layout import (
    EXPLAINED,
    add_collapsed,
    ask_where,
    dropdown,
    group,
    message_line,
    row,
    tooltip,
)
from ..controls.settings import MethodSettings, method_list
from .base import TaskPanel
from .worker import Cancelled

# A folder is searched once its name has stood for this long.
_TYPING_MS = 400


class BatchPanel(TaskPanel):
    """Does for a folder what ``sparse-denoise run`` and ``check`` do."""

    def __init__(self) -> None:
        super().__init__()
        self._reports: list[Report] = []
        self._lines: list[str] = []
        self._sources: list[Source] = []
        self._denoising, self._denoised_folder = False, Path()
        self._build()
        self._typing = QTimer(self.native)
        self._typing.setSingleShot(True)
        self._typing.timeout.connect(self._look)
        for control in self.inputs.line_edit, self.dataset:
            control.changed.connect(self._folder_changed)
        for choice in self.method, self.format, self.axes:
            choice.changed.connect(self._refresh)
        self.run_button.clicked.connect(self._start)
        self.check_button.clicked.connect(self._check)
        self._folder_changed()

    def _build(self) -> None:
        self.alike = CheckBox(
            text="Treat all images alike",
            tooltip=tooltip(
                "Fit one model on a sample of all the images, and apply that to each. Tick it for "
                "images that you will compare. Any whose noise does not fit the rest is named."
            ),
        )
        self.inputs = _folder("Input folder", "Its images are read, and never changed.")
        self.output = _folder("Output folder", "Where the results go.")
        self.objects = _folder(
            "Labels folder", "For the check: a segmentation of each image, under the same name."
        )
        self.objects.line_edit.native.setPlaceholderText("optional")
        self.model = _tidied(
            FileEdit(filter="*.npz", label="Model", tooltip="A saved model's file.")
        )
        self.method = method_list((f"A saved model{EXPLAINED}one that you fitted before", ""))
        self.found, self.axes, self.strength = message_line(), AxisRows(), strength_box()
        self.dataset = LineEdit(
            label="HDF5 dataset", tooltip="The array's name, if an HDF5 file holds several."
        )
        self.dataset.native.setPlaceholderText("the only image")
        self.format = dropdown(
            choices=[("as the input", ""), *((suffix, suffix) for suffix in WRITTEN)],
            label="Format",
            tooltip="The format of the results. DICOM (dcm) carries its source's patient tags.",
        )
        self.advanced = MethodSettings(METHODS[self.method.value])
        self.writing = Form(Options.model_fields)
        self.run_button = PushButton(text="Denoise", tooltip="Finished results are skipped.")
        self.check_button = PushButton(
            text="Check…",
            tooltip=tooltip(
                "Check every result, and compare the subfolders. It writes a report and a table."
            ),
        )
        self.cancel_button.tooltip = "Stop. Finished results are kept."
        self.log = QPlainTextEdit()
        self.log.setReadOnly(True)

        self._model_row, self._strength_row = row(self.model), row(self.strength)
        self._form = group(
            [
                self.alike,
                *map(row, (self.inputs, self.output)),
                self.found,
                self.axes,
                self.advanced.time,
                row(self.method),
                self._model_row,
                self._strength_row,
                row(self.format),
                self.writing,
                row(self.objects),
            ]
        )
        buttons = group([self.run_button, self.check_button, self.cancel_button], "horizontal")
        self.extend([self._form, buttons, self.progress, self.status])
        self.native.layout().addWidget(self.log, 100)
        self._more = group([row(self.dataset), self.advanced])
        self.advanced_toggle = add_collapsed(self, "Advanced", self._more)
        self.native.layout().addStretch(1)

    def _refresh(self) -> None:
        super()._refresh()
        for control in self._form, self._more, self.run_button, self.check_button:
            control.enabled = not self.running
        kind, time = METHODS.get(self.method.value), self.advanced.time
        self._model_row.visible = not kind
        self.alike.enabled = self.advanced.visible = bool(kind)
        self._strength_row.visible = bool(kind and not issubclass(kind, ImpulseFilter))
        time.visible = bool(kind and ({"T", "L", "Z"} & set(self.axes.letters) or time.values()))
        if kind:
            self.advanced.take(kind)
        suffix = self.format.value or None
        names = {result_name(source, suffix, False) for source in self._sources}
        self.writing.only(
            options_for(Path(name) for name in ([f"x.{suffix}"] if suffix else names))
        )
        self._show_log()

    def _folder_changed(self) -> None:
        self._abandon()
        self._show_found(([], None))
        self.status.value = ""
        self._typing.start(_TYPING_MS)

    def _look(self) -> None:
        """Find the images, and the axes of the first."""

        def look(_: ProgressCallback) -> tuple[list[Source], Dataset | None]:
            sources = raw_images(folder, [], dataset)
            readable = [source for source in sources if source.format and not source.error]
            first = without_values(readable[0].read().relettered(None)) if readable else None
            return sources, first

        folder, dataset = Path(self.inputs.line_edit.value.strip()).expanduser(), self._dataset
        if self.inputs.line_edit.value.strip() and folder.is_dir() and not self.running:
            self._launch("Searching", look, self._show_found, aside=True, silent=True)

    def _show_found(self, found: tuple[list[Source], Dataset | None]) -> None:
        self._sources, first = found
        self.axes.fill(*((first.data.shape, first.letters) if first else ((), "")))
        self.found.visible = bool(self._sources)
        self.found.value = f"{counted(len(self._sources), 'image')}."
        if first:
            self.found.value += f" The first is {' × '.join(map(str, first.data.shape))}."
            if len(first.letters) > 2:
                self.found.value += " Each keeps its own axes, unless you change them here."
        self._refresh()

    @property
    def _dataset(self) -> str | None:
        return self.dataset.value.strip() or None

    @property
    def _axes(self) -> str | None:
        return self.axes.letters if self.axes.is_edited else None

    def _start(self) -> None:
        def fitted(shared: Shared, path: Path) -> None:
            lines.extend([*shared.lines, f"Saved it as {path.name}."])

        def work(show: ProgressCallback) -> None:
            job = Job(Recipe.of(name or load_model(model), **keywords), options, axes)
            pairs = find()
            # One by one, so that the panel can list them as they come.
            for report in run_folder(pairs, job, output if alike else None, show, fitted):
                reports.append(report)

        with self._refusals():
            folder, output = _chosen(self.inputs), _chosen(self.output)
            name, axes = self.method.value, self._axes
            model, alike = Path() if name else _chosen(self.model), name and self.alike.value
            keywords: dict[str, Any] = with_camera(self.advanced.values()) if name else {}
            keywords |= {"strength": round(self.strength.value, 6)} if name else {}
            options = validated(Options, self.writing.values())
            find = partial(
                pair_up,
                [folder],
                output,
                self.format.value or None,
                keep_type=options.keep_type,
                folder=True,
                dataset=self._dataset,
            )
            reports, lines = self._reports, self._lines = list[Report](), list[str]()
            self._denoising, self._denoised_folder = True, folder
            self._launch("Batch denoising", work, self._sum_up)

    def _check(self) -> None:
        def work(show: ProgressCallback) -> FolderCheck:
            assert report
            outcome = run(progress=show)
            outcome.save_report(report, title=f"{output.name}, from {raw.name}", overwrite=True)
            outcome.save_table(report.with_suffix(".csv"), overwrite=True)
            return outcome

        def done(outcome: FolderCheck) -> None:
            self._reports, self._lines = [], outcome.lines
            self.status.value = f"Wrote {', '.join(path.name for path in written)}."

        with self._refusals():
            raw, output = _chosen(self.inputs), _chosen(self.output)
            labels = _chosen(self.objects) if self.objects.line_edit.value.strip() else None
            model = None if self.method.value else load_model(_chosen(self.model))
            if not (
                report := ask_where(self.native, "Save report", str(output / "check"), ".html")
            ):
                return
            written = [report, *table_paths(report.with_suffix(".csv"), bool(labels))]
            # The dialog has asked about replacing the report, whose tables go with it.
            for path in written:
                if path.exists() and not report.exists():
                    raise ValueError(f"{path.name} exists; choose another name")
            given: dict[str, Any] = {
                "labels": labels,
                "model": model,
                "axes": self._axes,
                "dataset": self._dataset,
            }
            run = partial(check_folder, raw, output, **given)
            self._launch("Checking", work, done)

    def _show_progress(self, progress: Progress) -> None:
        super()._show_progress(progress)
        self._show_log()

    def _show_log(self) -> None:
        """Failures first. What was said of a shared model is not repeated for each file."""
        failed, others = [], []
        for source, _, status, message, findings in list(self._reports):
            name = name_in(source, self._denoised_folder)
            if status == "failed":
                failed.append(f"Failed: {name}: {message}")
            elif findings:
                own = " ".join(line for line in findings if line not in self._lines)
                others.append(f"{name}: {own} Note: {message}." if message else f"{name}: {own}")
        text = "\n\n".join([*failed, *self._lines, *others])
        if text != self.log.toPlainText():
            self.log.setPlainText(text)
        self.log.setVisible(bool(text))

    def _sum_up(self, prefix: str | None) -> None:
        self._denoising = False
        statuses: list[str] = [report.status for report in self._reports]
        done, skipped, failed = map(statuses.count, ("done", "skipped", "failed"))
        self.status.value = (
            f"{prefix or ''}{done} denoised, {skipped} finished before, {failed} failed."
        )

    def _fail(self, error: Exception) -> None:
        if isinstance(error, Cancelled) and self._denoising:
            self._sum_up("Cancelled. ")
        else:
            self._denoising = False
            super()._fail(error)


def _folder(label: str, purpose: str) -> FileEdit:
    return _tidied(FileEdit(mode=FileDialogMode.EXISTING_DIRECTORY, label=label, tooltip=purpose))


def _tidied(chooser: FileEdit) -> FileEdit:
    chooser.choose_btn.text = "…"
    chooser.line_edit.value = ""
    chooser.line_edit.min_width = 60
    return chooser


def _chosen(chooser: FileEdit) -> Path:
    if not (text := chooser.line_edit.value.strip()):
        raise ValueError(f"Choose the {chooser.label.lower()}.")
    return Path(text).expanduser()
