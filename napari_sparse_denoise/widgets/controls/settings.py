"""The choice of a method, and the form of all that it can be told."""

from collections.abc import Mapping
from typing import Any

from magicgui.widgets import ComboBox, Container, Label, Widget

from ...algorithms import METHODS, ImpulseFilter, Method, describe
from ...algorithms.auto import Auto
from ...algorithms.network import Network
from ...pipeline.settings import NOISE_KEYWORDS
from .form import Form, shared_fields
from .layout import EXPLAINED, dropdown, group, tooltip

_NOISE = (*NOISE_KEYWORDS, "remove_stripes")
_GENERAL = ("seed", "tile_size", "threads")


def method_list(*more: tuple[str, str]) -> ComboBox:
    """Each method's name under its title and a line on what it is for, and any `more` choices."""
    about = {name: describe(kind) for name, kind in METHODS.items()}
    choices = [(f"{a.title}{EXPLAINED}{a.hint}", name) for name, a in about.items()]
    box = dropdown(
        choices=[*choices, *more],
        label="Method",
        tooltip=tooltip("Auto suits nearly every image. Compare ranks the others on yours."),
    )
    box.native.setProperty("explained", True)
    box.native.setMaxVisibleItems(len(box.choices))
    box.native.view().setMinimumWidth(box.native.view().sizeHintForColumn(0) + 24)
    return box


class MethodSettings(Container[Widget]):
    """A method's own parameters and the shared settings. Its owner lays out `time` elsewhere."""

    def __init__(self, kind: type[Method]) -> None:
        super().__init__(labels=False)
        self.margins = (0, 0, 0, 0)
        self.time = Form(shared_fields("span_time"))
        self._shared = Form(shared_fields(*_NOISE, *_GENERAL, "device"))
        self._own, self._published = group([]), group([])
        self._heading = Label(
            value="<b>As published</b>", tooltip="These serve only to reproduce a paper's recipe."
        )
        self.extend([self._own, self._shared, self._heading, self._published])
        # Forms are hidden and never dropped, so a method that comes back has what was typed for it.
        self._forms: dict[type[Method], tuple[Form, Form]] = {}
        self.take(kind)

    def take(self, kind: type[Method]) -> None:
        if kind not in self._forms:
            fields = dict(kind.model_fields)
            published = Form({name: fields.pop(name) for name in kind.as_published})
            self._forms[kind] = Form(fields), published
            self._own.append(self._forms[kind][0])
            self._published.append(published)
        for other, forms in self._forms.items():
            for form in forms:
                form.visible = other is kind
        self._kind, self._heading.visible = kind, bool(kind.as_published)
        noise = () if issubclass(kind, ImpulseFilter) else _NOISE
        self._shared.only([*noise, *_GENERAL, *(["device"] if kind in (Auto, Network) else [])])
        self.time.only([] if kind.series else ["span_time"])

    @property
    def controls(self) -> dict[str, Any]:
        return {name: form.controls[name] for form in self._current for name in form.names}

    def values(self) -> dict[str, Any]:
        return {name: value for form in self._current for name, value in form.values().items()}

    def reset(self, values: Mapping[str, Any]) -> None:
        """Show these values, and the default in every other field."""
        for form in self._current:
            form.reset(values)

    @property
    def _current(self) -> list[Form]:
        return [*self._forms[self._kind], self._shared, self.time]
