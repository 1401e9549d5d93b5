"""A page's inputs as plain values by id, which is what workspaces and lessons hold.

Users' files have these ids, so changing one needs a new format and a migration. Captions are free to change.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QLineEdit, QSlider, QSpinBox, QWidget

from app.widgets.controls import IdChoice
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.text.text_box import TextBox
from core.jobs.errors import ClozelabError
from core.storage.workspaces import PageState


class Value(NamedTuple):
    """How to read and set an input that is not a single control."""

    get: Callable[[], Any]
    put: Callable[[Any], object]


Fields: TypeAlias = dict[str, QWidget | Value]  # in the order in which they must be set


def _choose(box: IdChoice, option_id: str) -> None:
    index = box.findData(option_id)
    if index < 0:
        raise ValueError(option_id)
    box.setCurrentIndex(index)
    box.activated.emit(index)


def _set_number(box: QSpinBox | QDoubleSpinBox | QSlider, value: Any) -> None:
    if not box.minimum() <= value <= box.maximum() or (value % 1 and not isinstance(box, QDoubleSpinBox)):
        raise ValueError(value)
    box.setValue(value if isinstance(box, QDoubleSpinBox) else int(value))


def _type(box: QLineEdit, text: str) -> None:
    box.setText(text)
    box.editingFinished.emit()


def as_value(field: QWidget | Value) -> Value:
    if isinstance(field, Value):
        return field
    if isinstance(field, ModelPicker):
        return Value(lambda: field.name, field.propose)
    if isinstance(field, TextBox):
        return Value(field.text, field.set_text)
    if isinstance(field, QLineEdit):
        return Value(field.text, lambda text: _type(field, text))
    if isinstance(field, QCheckBox):
        return Value(field.isChecked, field.setChecked)
    if isinstance(field, IdChoice):
        return Value(field.currentData, lambda option_id: _choose(field, option_id))
    assert isinstance(field, QSpinBox | QDoubleSpinBox | QSlider)
    return Value(field.value, lambda value: _set_number(field, value))


def read_state(fields: Fields) -> dict[str, Any]:
    return {name: as_value(field).get() for name, field in fields.items()}


def _kind(value: object) -> type:
    return float if type(value) is int else type(value)


def apply_state(fields: Fields, state: PageState) -> Mapping[str, Any]:
    """Returns whatever could not be set."""
    refused = {name: value for name, value in state.items() if name not in fields}
    for name, field in fields.items():
        get, put = as_value(field)
        if name not in state or state[name] == (present := get()):
            continue
        try:
            if None not in (present, state[name]) and _kind(state[name]) is not _kind(present):
                raise TypeError(name)
            put(state[name])
        except (TypeError, ValueError, LookupError, AttributeError, OverflowError, ClozelabError):
            refused[name] = state[name]
    return refused
