"""Small pieces of layout that keep a panel narrow and tidy."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from magicgui.widgets import ComboBox, Container, Label, PushButton, Widget
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import (
    QComboBox,
    QFileDialog,
    QFrame,
    QScrollArea,
    QSizePolicy,
    QStyle,
    QStyleOptionComboBox,
    QStylePainter,
    QToolButton,
)

#: Parts a choice from its explanation, which is shown only while the list is open.
EXPLAINED = ":  "
_LONGEST_LABEL = "Learning rounds  "


def tooltip(text: str) -> str:
    return textwrap.fill(text, 60)


def group(widgets: Sequence[Widget], layout: str = "vertical") -> Container[Widget]:
    container: Container[Widget] = Container(widgets=widgets, layout=layout, labels=False)
    container.margins = (0, 0, 0, 0)
    return container


def row(control: Widget) -> Container[Widget]:
    """A control beside its label. magicgui aligns labels only within one container."""
    label = Label(value=control.label, tooltip=control.tooltip)
    label.min_width = label.native.fontMetrics().horizontalAdvance(_LONGEST_LABEL)
    control.min_width = 60
    control.native.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    return group([label, control], "horizontal")


class _Eliding(QObject):
    """Shortens a dropdown's text in the middle: a result's name differs only at its end."""

    def eventFilter(self, box: Any, event: Any) -> bool:
        if event.type() != QEvent.Type.Paint:
            return False
        look, kind = QStyleOptionComboBox(), QStyle.ComplexControl.CC_ComboBox
        box.initStyleOption(look)
        room = box.style().subControlRect(kind, look, QStyle.SubControl.SC_ComboBoxEditField, box)
        if box.property("explained"):
            look.currentText = str(look.currentText).partition(EXPLAINED)[0]
        look.currentText = box.fontMetrics().elidedText(
            look.currentText, Qt.TextElideMode.ElideMiddle, room.width()
        )
        painter = QStylePainter(box)
        painter.drawComplexControl(kind, look)
        painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, look)
        painter.end()
        return True


def dropdown(**options: Any) -> ComboBox:
    """A dropdown that a long entry cannot widen."""
    box = ComboBox(**options)
    box.native.installEventFilter(_Eliding(box.native))
    box.native.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.native.setMinimumContentsLength(8)
    return box


def toggle_button(text: str, purpose: str) -> PushButton:
    """A button that stays down. Its `native` has the state."""
    button = PushButton(text=text, tooltip=tooltip(purpose))
    button.native.setCheckable(True)
    button.native.setStyleSheet("QPushButton:checked { background: #0078d7; color: white }")
    return button


def message_line() -> Label:
    """A label that wraps, and shows names such as ``<b>`` as they are written."""
    label = Label()
    label.native.setTextFormat(Qt.TextFormat.PlainText)
    label.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    label.native.setWordWrap(True)
    return label


def add_collapsed(parent: Container[Widget], title: str, content: Widget) -> QToolButton:
    """Add a section that scrolls when open, so that it never pushes the window off the screen."""
    area = QScrollArea()
    area.setWidget(content.native)
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.hide()
    toggle = QToolButton()
    toggle.setText(title)
    toggle.setCheckable(True)
    toggle.setArrowType(Qt.ArrowType.RightArrow)
    toggle.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)

    def show(visible: bool) -> None:
        area.setVisible(visible)
        toggle.setArrowType(Qt.ArrowType.DownArrow if visible else Qt.ArrowType.RightArrow)

    toggle.toggled.connect(show)
    parent.native.layout().addWidget(toggle)
    parent.native.layout().addWidget(area, 100)
    return toggle


def ask_where(parent: Any, title: str, name: str, *suffixes: str) -> Path | None:
    """A path to write to, that is free or that the user agreed to replace.

    It has one of the `suffixes`, of which the first is offered.
    """
    filters = ";;".join(f"*{suffix}" for suffix in suffixes)
    typed, chosen = QFileDialog.getSaveFileName(parent, title, name + suffixes[0], filters)
    if not typed:
        return None
    ends = typed.lower().endswith(tuple(Path(f"x{suffix}").suffix for suffix in suffixes))
    path = Path(typed if ends else typed + (chosen[1:] or suffixes[0]))
    # The dialog has asked about replacing only a file of the very name that was typed.
    if path.is_dir() or (path != Path(typed) and path.exists()):
        raise ValueError(f"{path.name} exists; choose another name")
    return path
