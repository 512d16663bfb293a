"""Controls made from pydantic fields."""

from collections.abc import Mapping
from typing import Any, Literal, get_args, get_origin

from magicgui.widgets import CheckBox, Container, LineEdit, Widget
from pydantic.fields import FieldInfo

from .controls import dropdown, row, tooltip


class Form(Container[Widget]):
    """One row for each field.

    Numbers are typed as text and parsed by their field: a spin box would round 3e-5 to zero,
    stop at its maximum, and has no way to say "automatic".
    """

    def __init__(self, fields: Mapping[str, FieldInfo]) -> None:
        controls = {name: _control(name, field) for name, field in fields.items()}
        rows = [c if isinstance(c, CheckBox) else row(c) for c in controls.values()]
        super().__init__(widgets=rows, labels=False)
        self.controls = controls
        self.margins = (0, 0, 0, 0)

    def values(self) -> dict[str, Any]:
        """The fields' values, without those that were left empty."""
        values = {name: control.value for name, control in self.controls.items()}
        texts = {name: value.strip() for name, value in values.items() if isinstance(value, str)}
        return {name: value for name, value in (values | texts).items() if value != ""}


def _control(name: str, field: FieldInfo) -> Any:
    common: dict[str, Any] = {
        "name": name,
        "label": field.title,
        "tooltip": tooltip(field.description or ""),
    }
    for kind in (field.annotation, *get_args(field.annotation)):
        if get_origin(kind) is Literal:
            choices = [("automatic", "")] * (field.default is None) + [
                (c, c) for c in get_args(kind)
            ]
            return dropdown(choices=choices, value=field.default or "", **common)
    if field.annotation is bool:
        return CheckBox(value=field.default, **common)
    default = None if field.is_required() else field.default
    line = LineEdit(value=str(default or ""), **common)
    line.native.setPlaceholderText("automatic" if default is None else str(default))
    return line
