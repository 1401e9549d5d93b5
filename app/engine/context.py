"""What every page shares: the engine, the settings and the list of models."""

from PySide6.QtCore import QObject, Signal

from app.engine.engine import Engine, JobSlot
from app.engine.switches import Switches
from core.jobs.events import Event
from core.lanes import Lane
from core.models.sources.catalogue import presets
from core.models.sources.listing import ListModelsRequest, ModelsListed, Shelf
from core.storage.settings import Settings


class Context(QObject):
    settings_changed = Signal()
    models_changed = Signal()
    models_removed = Signal()
    about_to_edit = Signal()  # what follows is a step of its own for Undo
    # The page that trains it, a run's folder, and whether to resume it and not only show its settings
    run_wanted = Signal(str, object, bool)
    outputs_sent = Signal(object)  # a comparison, for the Evaluate page
    model_wanted = Signal(str, object)  # a page, and the folder of a model to open there
    state_sent = Signal(str, object)  # a page's id, and values for some of its fields
    notice_sent = Signal(object)  # for the page that has just been opened that way

    def __init__(self, engine: Engine, settings: Settings, window: QObject) -> None:
        super().__init__(window)  # or what is connected to it would keep a closed window's pages alive
        self.engine = engine
        self.settings, engine.host = settings, settings.host
        self.switches = Switches(self)
        self.models = self.tokenizers = Shelf(presets(), frozenset())
        self.models_known = False
        self.listing = self.slot(self, Lane.DOWNLOADS)
        self.listing.received.connect(self._on_listing)

    def slot(self, owner: QObject, lane: Lane = Lane.INTERACTIVE) -> JobSlot:
        return JobSlot(self.engine, lane, owner)

    def change_settings(self, settings: Settings) -> None:
        has_moved = settings.host != self.settings.host
        self.settings, self.engine.host = settings, settings.host
        self.settings_changed.emit()
        if has_moved:  # a model may have been downloaded on only one of the two
            self.refresh_models()
            self.models_removed.emit()

    def refresh_models(self) -> None:
        self.listing.start(ListModelsRequest())

    def _on_listing(self, event: Event) -> None:
        if isinstance(event, ModelsListed):
            self.models, self.tokenizers, self.models_known = event.models, event.tokenizers, True
            self.models_changed.emit()
