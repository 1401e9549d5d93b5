"""The settings. Each change takes effect at once."""

from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QStandardItemModel
from PySide6.QtWidgets import QDialog, QFormLayout, QWidget

from app.engine.context import Context
from app.shell.host_dialog import HostDialog
from app.widgets.controls import button, check_box, choice, column, label, row
from app.widgets.forms.hub_token import TokenButton
from app.widgets.notice_bar import NoticeBar
from app.widgets.progress import describe
from app.widgets.theme import theme
from core.evaluation.requests import PrecisionRequest
from core.jobs.errors import ClozelabError
from core.jobs.events import Event
from core.lanes import Failure
from core.models.sources.catalogue import cost_key, model_title
from core.storage.compute import DEVICES, PRECISIONS
from core.storage.hosts import Host, known_hosts
from core.storage.paths import data_folder
from core.storage.precision_costs import PrecisionCost, stored_costs
from core.storage.settings import THEMES, ZOOMS, Settings

_DEVICE_NAMES = ("Automatic: a GPU if there is one", "CPU", "NVIDIA GPU (CUDA)", "Apple GPU (MPS)")


class SettingsDialog(QDialog):
    def __init__(
        self, context: Context, available_devices: Sequence[str], model: str | None, parent: QWidget
    ) -> None:
        """`model` is the open page's."""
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
            (
                "Automatic: exact on a CPU",
                "Exact: 32-bit weights",
                "Fast: 16-bit",
                "Compact: 8-bit, on a CPU",
            ),
            "Fewer bits need less memory and answer sooner, and change the answers a little. Fast and "
            "compact also train in bfloat16, where the hardware has it.",
        )
        self.notices, self.cost = NoticeBar(), label(role="muted", wrap=True)
        self.cost.setFixedSize(theme().px(400), theme().px(66))
        self.cost.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.measure = button(
            "Measure the cost", self._measure, "Compare this page's model with its exact self."
        )
        self._model, self._measuring, self._stored_as = model, context.slot(self), model and cost_key(model)
        self.notices.follow(self._measuring)
        self._measured = list[PrecisionCost]()  # a host keeps its own
        self._measuring.received.connect(self._on_measuring)
        self._measuring.ended.connect(self._show_cost)
        self.finished.connect(self._measuring.cancel)
        self.packing = check_box(
            "Pack weights for speed",
            "On a CPU, a model's weights are laid out for the processor as it loads.",
        )
        self.packing.setChecked(settings.packing)
        self.packing.toggled.connect(self._apply)
        self._available, self._hosts = available_devices, tuple[Host, ...]()
        self.host_button = button(
            "Another computer…",
            self._open_host,
            "Set up a server or a cluster, or change the chosen one's settings.",
        )
        self._list_devices()
        context.settings_changed.connect(self._list_devices)
        self.device.currentIndexChanged.connect(self._apply)

        form = QFormLayout(self)
        form.addRow("Device", row(self.device, self.host_button, stretch=self.device))
        for box, index in (
            (self.precision, PRECISIONS.index(settings.precision)),
            (self.theme, THEMES.index(settings.theme)),
            (self.zoom, ZOOMS.index(settings.zoom)),
        ):
            box.setCurrentIndex(index)
            box.currentIndexChanged.connect(self._apply)
            form.addRow(box.accessibleName(), box)
        form.insertRow(0, self.notices)
        form.insertRow(3, "", row(self.cost, column(self.measure, None)))
        form.insertRow(4, "", self.packing)
        self._show_cost()
        token = TokenButton(context)
        self.notices.follow(token.signing)
        form.addRow("Hugging Face Hub", row(token, None))
        folder = label(str(data_folder()), "muted")
        folder.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        form.addRow("Data folder", folder)
        form.addRow(row(None, button("Close", self.reject)))

    def _list_devices(self) -> None:
        """This computer's devices, and then the hosts."""
        settings = self._context.settings
        try:
            self._hosts = known_hosts()
        except (ClozelabError, OSError) as error:
            self.notices.add(self, Failure.of(error))
        self._names = list(dict.fromkeys(filter(None, [*(each.name for each in self._hosts), settings.host])))
        with QSignalBlocker(self.device):
            self.device.clear()
            self.device.addItems([*_DEVICE_NAMES, *(f"{name}, by ssh" for name in self._names)])
            items = self.device.model()
            assert isinstance(items, QStandardItemModel)
            for index, device in enumerate(DEVICES):
                if device not in ("auto", *self._available):
                    items.item(index).setEnabled(False)
                    items.item(index).setText(f"{_DEVICE_NAMES[index]}: not found")
            self.device.setCurrentIndex(
                len(DEVICES) + self._names.index(settings.host)
                if settings.host
                else DEVICES.index(settings.device)
            )

    def _open_host(self) -> None:
        chosen = next((each for each in self._hosts if each.name == self._context.settings.host), None)
        HostDialog(self._context, chosen, self).open()

    def _measure(self) -> None:
        is_fast = self._context.settings.precision == "fast"
        self._measuring.start(PrecisionRequest(self._model or "", "fast" if is_fast else "compact"))
        self._show_cost()

    def _on_measuring(self, event: Event) -> None:
        if isinstance(event, PrecisionCost):
            self._measured.insert(0, event)
        self._show_cost()

    def _show_cost(self) -> None:
        precision, model = self._context.settings.precision, self._model
        has_cost, progress = precision in ("fast", "compact"), self._measuring.progress
        if self._measuring.busy:
            text = describe(progress) if progress else "Measuring…"
        elif not has_cost:
            text = "The answers are those of transformers."
        elif not model:
            text = "Open a page that has a model, to measure what this costs it."
        else:
            known = (
                each
                for each in (self._measured if self._context.settings.host else stored_costs())
                if (each.model, each.precision) == (self._stored_as, precision)
            )
            text = next(
                (each.sentence for each in known),
                f"What this costs {model_title(model)} has not been measured.",
            )
        self.cost.setText(text)
        self.measure.setEnabled(has_cost and bool(model) and not self._measuring.busy)

    def _apply(self) -> None:
        at = self.device.currentIndex()
        self._context.change_settings(
            Settings(
                DEVICES[at] if at < len(DEVICES) else "auto",
                THEMES[self.theme.currentIndex()],
                ZOOMS[self.zoom.currentIndex()],
                PRECISIONS[self.precision.currentIndex()],
                self.packing.isChecked(),
                "" if at < len(DEVICES) else self._names[at - len(DEVICES)],
            )
        )
        self._show_cost()
