"""Asks where a model is to be exported."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QMenu, QWidget

from app.widgets.forms.file_dialogs import ask_where_to_save
from core.shipping.requests import ExportRequest

_WAYS = {
    "Export to ONNX…": ("onnx", "auto"),
    "Export to ONNX in 8 bits…": ("onnx", "compact"),
    "Export for transformers…": ("transformers", "auto"),
}


def ask_for_export(parent: QWidget, model: str, format: str, precision: str = "auto") -> ExportRequest | None:
    name = f"{Path(model).name}-{format}{'-8-bit' * (precision == 'compact')}".replace(".", "-")
    folder = ask_where_to_save(parent, "A name for the new folder", name)
    return ExportRequest(model, folder, format, precision) if folder else None


def add_exports(
    menu: QMenu, parent: QWidget, model: str, start: Callable[[ExportRequest], object], *, has_onnx: bool
) -> None:
    def export(format: str, precision: str) -> None:
        if request := ask_for_export(parent, model, format, precision):
            start(request)

    for caption, (format, precision) in _WAYS.items():
        if has_onnx or format != "onnx":
            menu.addAction(caption, partial(export, format, precision)).setEnabled(bool(model))
