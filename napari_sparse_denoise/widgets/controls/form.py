"""Controls made from pydantic fields."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args, get_origin

from magicgui.widgets import CheckBox, Container, FloatSpinBox, LineEdit, Widget
from pydantic.fields import FieldInfo

from ...noise import PoissonGaussianNoise
from ...pipeline.settings import Execution, Settings
from .layout import dropdown, row, tooltip


class Form(Container[Widget]):
    """One row for each field.

    Numbers are typed as text and parsed by their field: a spin box would round 3e-5 to zero,
    stop at its maximum, and has no way to say "automatic".
    """

    def __init__(self, fields: Mapping[str, FieldInfo]) -> None:
        controls = {name: _control(name, field) for name, field in fields.items()}
        rows = [c if isinstance(c, CheckBox) else row(c) for c in controls.values()]
        super().__init__(widgets=rows, labels=False)
        self.controls, self.names = controls, list(controls)
        self._defaults = {name: control.value for name, control in controls.items()}
        self.margins = (0, 0, 0, 0)

    def only(self, names: Sequence[str]) -> None:
        """Hide the other fields, and leave them out of the `values`."""
        self.names = list(names)
        for name, line in zip(self.controls, self, strict=True):
            line.visible = name in names

    def values(self) -> dict[str, Any]:
        """The fields' values, without those that were left empty."""
        values = {name: self.controls[name].value for name in self.names}
        texts = {name: value.strip() for name, value in values.items() if isinstance(value, str)}
        return {name: value for name, value in (values | texts).items() if value != ""}

    def reset(self, values: Mapping[str, Any]) -> None:
        """Show these values, and the default in every other field."""
        for name, control in self.controls.items():
            control.value = values.get(name, self._defaults[name])


def shared_fields(*names: str) -> dict[str, FieldInfo]:
    """Some of the settings that all methods share, or of a camera's numbers."""
    fields = Settings.model_fields | Execution.model_fields | PoissonGaussianNoise.model_fields
    return {name: fields[name] for name in names}


def strength_box() -> FloatSpinBox:
    field = Settings.model_fields["strength"]
    help_text = tooltip(field.description or "")
    return FloatSpinBox(
        value=field.default, min=0.1, max=10, step=0.05, label=field.title, tooltip=help_text
    )


def _control(name: str, field: FieldInfo) -> Any:
    common: dict[str, Any] = {
        "name": name,
        "label": field.title,
        "tooltip": tooltip(field.description or ""),
    }
    for kind in (field.annotation, *get_args(field.annotation)):
        if get_origin(kind) is Literal:
            choices = [(c, c) for c in get_args(kind)]
            if field.default is None:
                choices.insert(0, ("automatic", ""))
            return dropdown(choices=choices, value=field.default or "", **common)
    if field.annotation == bool | None:
        return dropdown(
            choices=[("automatic", ""), ("yes", True), ("no", False)], value="", **common
        )
    if field.annotation is bool:
        return CheckBox(value=field.default, **common)
    default = None if field.is_required() else field.default
    line = LineEdit(value=str(default or ""), **common)
    line.native.setPlaceholderText("automatic" if default is None else str(default))
    return line
