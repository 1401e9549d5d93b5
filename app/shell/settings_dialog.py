"""The settings. Each change takes effect at once."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QStandardItemModel
from PySide6.QtWidgets import QDialog, QFormLayout, QWidget

from app.engine.context import Context
from app.widgets.controls import button, check_box, choice, label, row
from core.storage.compute import DEVICES, PRECISIONS
from core.storage.paths import data_folder
from core.storage.settings import THEMES, ZOOMS, Settings

_DEVICE_NAMES = ("Automatic: a GPU if there is one", "CPU", "NVIDIA GPU (CUDA)", "Apple GPU (MPS)")


class SettingsDialog(QDialog):
    def __init__(self, context: Context, available_devices: Sequence[str], parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Settings")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._context, settings = context, context.settings
        self.device = choice(
            "Device", _DEVICE_NAMES, "Where models run. A job under way stays where it began."
        )
        self.theme = choice("Theme", ("As the system", "Light", "Dark"), "The window's colours.")
        self.zoom = choice("Zoom", (f"{zoom}%" for zoom in ZOOMS), "For a projector. Also Ctrl + and Ctrl −.")
        self.precision = choice(
            "Precision",
            ("Automatic: exact on a CPU", "Exact: float32", "Fast"),
            "Fast gives a CPU float16 weights to answer with, and lets a GPU train in bfloat16.",
        )
        self.packing = check_box(
            "Pack weights for speed",
            "On a CPU, a second copy of a model's weights is laid out for the processor.",
        )
        self.packing.setChecked(settings.packing)
        self.packing.toggled.connect(self._apply)
        items = self.device.model()
        assert isinstance(items, QStandardItemModel)
        for index, device in enumerate(DEVICES):
            if device not in ("auto", *available_devices):
                items.item(index).setEnabled(False)
                items.item(index).setText(f"{_DEVICE_NAMES[index]}: not found")

        form = QFormLayout(self)
        for box, index in (
            (self.device, DEVICES.index(settings.device)),
            (self.precision, PRECISIONS.index(settings.precision)),
            (self.theme, THEMES.index(settings.theme)),
            (self.zoom, ZOOMS.index(settings.zoom)),
        ):
            box.setCurrentIndex(index)
            box.currentIndexChanged.connect(self._apply)
            form.addRow(box.accessibleName(), box)
        form.insertRow(2, "", self.packing)
        folder = label(str(data_folder()), "muted")
        folder.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        form.addRow("Data folder", folder)
        form.addRow(row(None, button("Close", self.reject)))

    def _apply(self) -> None:
        self._context.change_settings(
            Settings(
                DEVICES[self.device.currentIndex()],
                THEMES[self.theme.currentIndex()],
                ZOOMS[self.zoom.currentIndex()],
                PRECISIONS[self.precision.currentIndex()],
                self.packing.isChecked(),
            )
        )
