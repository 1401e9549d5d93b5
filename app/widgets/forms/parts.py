"""Parts of the panels that hold a run's settings."""

from collections.abc import Callable
from typing import Any

from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QLayout,
    QLineEdit,
    QSpinBox,
    QToolButton,
    QWidget,
)

from app.widgets.controls import column, described, holder, label
from core.jobs.errors import ClozelabError

_CHANGES = (
    (QSpinBox, "valueChanged"),
    (QDoubleSpinBox, "valueChanged"),
    (QComboBox, "activated"),
    (QCheckBox, "toggled"),
    (QLineEdit, "editingFinished"),
)


def form(*controls: QWidget) -> QFormLayout:
    layout = QFormLayout(verticalSpacing=4)
    layout.setContentsMargins(0, 0, 0, 0)
    for control in controls:
        if isinstance(control, QCheckBox):
            layout.addRow(control)
        else:
            layout.addRow(label(control.accessibleName(), "muted"), control)
    return layout


def on_any_change(panel: QWidget, act: Callable[[], object]) -> None:
    for kind, signal in _CHANGES:
        for control in panel.findChildren(kind):
            getattr(control, signal).connect(lambda *_: act())


def typed_number(name: str, text: str, kind: type = float) -> Any:
    try:
        return kind(text.replace(",", "."))
    except ValueError:
        like = "12" if kind is int else "5e-5"
        raise ClozelabError(
            f"The {name.lower()} “{text.strip()}” is not a number. Write it like {like}, or leave it empty."
        ) from None


class Folded(QWidget):
    def __init__(self, content: QLayout) -> None:
        super().__init__()
        inside = holder(content)
        self.button = described(QToolButton(checkable=True, text="▸ Advanced"), "Advanced settings")  # type: ignore[call-arg]
        self.button.toggled.connect(inside.setVisible)
        self.button.toggled.connect(
            lambda shown: self.button.setText("▾ Advanced" if shown else "▸ Advanced")
        )
        self.setLayout(column(self.button, inside, spacing=6))
        inside.hide()
