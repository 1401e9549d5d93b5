"""What every page has: a title, a sentence on what to try, and a notice bar."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QLayout, QSizePolicy, QWidget

from app.engine.context import Context
from app.engine.engine import JobSlot
from app.widgets.controls import column, holder, label, row
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.forms.off_banner import OffBanner
from app.widgets.forms.snapshot_slider import SnapshotSlider
from app.widgets.header_notices import HeaderNotices
from app.widgets.state import Fields, Value
from app.widgets.theme import theme
from core.evaluation.comparison import Comparison
from core.jobs.errors import ClozelabError
from core.jobs.requests import Operation, Request
from core.lanes import Lane
from core.models.units import Units
from core.storage.compute import Compute


class Page(QWidget):
    picker: ModelPicker

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context
        self.notices = HeaderNotices(self)
        self._hidden_in_presenting: list[QWidget] = []
        self._model_picker: ModelPicker | None = None

    @property
    def compute(self) -> Compute:
        return self.context.settings.compute

    @property
    def off(self) -> Units:
        """What is switched off in the page's model."""
        return self.context.switches.off(self.picker.name)

    def slot(self, lane: Lane = Lane.INTERACTIVE) -> JobSlot:
        """A place to run jobs, whose notices and failures appear on this page."""
        slot = self.context.slot(self, lane)
        self.notices.follow(slot)
        return slot

    def arrange(
        self,
        title: str,
        hint: str,
        tools: list[QWidget | QLayout],
        body: QLayout,
        *,
        picker: ModelPicker | None = None,
        ablated: Sequence[ModelPicker] = (),
        settings: Sequence[QWidget] = (),
    ) -> None:
        """With a `picker`, its download banner and its snapshot slider go under the header.

        The page follows what is switched off in the `ablated` models, and says so. Presenting hides the
        `settings`.
        """
        self.hint = sentence = label(hint, "muted", wrap=True)
        sentence.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        place = holder(row(sentence))
        self.notices.changed.connect(lambda: place.setVisible(not self.notices.text))
        advice = row(place, stretch=place)
        if ablated:
            self.off_banner = OffBanner(self.context, ablated, sentence)
            self.off_banner.changed.connect(lambda off: advice.setStretchFactor(place, int(not off)))
            advice.addWidget(self.off_banner, 1)
        advice.addWidget(self.notices, 2)
        advice.addStrut(theme().px(34))  # two lines of a hint or a message
        self._hidden_in_presenting = list(settings)
        header = row(label(title, "title"), advice, *tools, stretch=advice, spacing=12)
        banners: list[QWidget] = []
        self._model_picker = picker
        if picker is not None:
            self.snapshots = SnapshotSlider(self.context, picker)
            banners.append(self.snapshots)  # first, so that a banner never moves it under the pointer
            if not picker.banner.parent():  # the page may have placed it elsewhere
                banners.append(picker.banner)
        layout = column(header, *banners, body, stretch=body)
        layout.setContentsMargins(14, 4, 14, 4)
        layout.setSpacing(6)
        self.setLayout(layout)
        if ablated:
            self.off_banner.refresh()

    def heightForWidth(self, width: int) -> int:
        # A scroll area takes this as the least height, and Qt would give it the preferred one.
        layout = self.layout()
        return layout.minimumHeightForWidth(width) if layout else 0

    def fields(self) -> Fields:
        """The inputs that a workspace keeps, and that a lesson may set."""
        return {}

    def model_fields(self) -> Fields:
        return {"model": self.picker, "snapshot": Value(lambda: self.snapshots.step, self.snapshots.move_to)}

    def present(self, presenting: bool) -> None:
        for each in self._hidden_in_presenting:
            each.setVisible(not presenting)

    def undo(self) -> bool:
        """Take back something that is no input of the page, such as a rating. False if there is none."""
        return False

    def restored(self) -> None:
        """Called after a workspace or a lesson has set the fields."""

    def start(self) -> bool:
        """Do what the page's main button does. Returns False, and shows why, if it cannot."""
        return True

    def operation(self) -> Operation:
        """What a command or a call must ask, to give what the page shows."""
        shown = [each for each in self.shown_requests() if isinstance(each, Operation)]
        if not shown:
            raise ClozelabError("No command gives what this view shows.")
        return shown[0]

    def shown_requests(self) -> list[Request]:
        """Those that made the results in sight. Captions come from them."""
        views = (view for view in self.findChildren(QWidget) if view.isVisible())
        return [request for view in views if (request := getattr(view, "answered_request", None))]

    def view_settings(self) -> list[str]:
        """For a caption: what part of a result is shown, which no request says."""
        return []

    def write_command_files(self) -> None:
        """Whatever the command reads that is not yet on disk."""

    def model_in_use(self) -> str | None:
        """None for a page with no one model, or whose model is not here yet."""
        return self._model_picker.model if self._model_picker else None

    def chosen_model(self) -> str:
        if self.picker.model is None:
            raise ClozelabError("Choose or download a model first.")
        return self.picker.model

    def open_model(self, folder: Path) -> None:
        self.picker.choose(str(folder))

    def take_run(self, folder: Path, *, resume: bool) -> None:
        """For a page that trains: go on with a run, or show its settings to change."""
        raise NotImplementedError

    def take_outputs(self, comparison: Comparison) -> None:
        """For the Evaluate page: open texts that another page has generated."""
        raise NotImplementedError

    def open_files(self, paths: Sequence[Path]) -> bool:
        """Take all that was dropped, files or folders, if the page reads several at once."""
        return False

    def open_file(self, path: Path) -> bool:
        """Take a dropped file, if the page has a use for it."""
        return False
