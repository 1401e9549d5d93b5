"""The one model picker: presets with their sizes, the user's runs, any Hub name or folder."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QMenu, QPushButton

from app.engine.context import Context
from app.widgets.controls import (
    as_caption,
    as_tooltip,
    ask_for_text,
    button,
    described,
    empty_menu,
    shortened,
)
from app.widgets.forms.hub_token import TokenButton
from app.widgets.notice_bar import Strip
from app.widgets.progress import ProgressBar, describe
from core.jobs.events import Event, Progress
from core.jobs.wording import file_size
from core.lanes import Failure, Lane
from core.models.inspection import FetchEachRequest, LookUpModelRequest, ModelFacts
from core.models.sources.catalogue import AUTOMATIC, ModelEntry, Need, find_preset, model_title
from core.models.sources.listing import Shelf
from core.models.sources.locating import FetchModelRequest, FindModelRequest, downloaded
from core.storage.hub_connection import TOKEN_ADVICE

_RUNS_LISTED, _START = 8, " (start here)"


class ModelPicker(QPushButton):
    """`model` is None until the chosen model is on disk; meanwhile `banner` shows its download."""

    changed = Signal()
    chosen = Signal(str)  # a name, which may still have to be downloaded

    def __init__(
        self,
        context: Context,
        need: Need,
        default: str = "",
        quick: str | None = None,
        *,
        unset: str = "Choose a model",
        optional: bool = False,
        automatic: bool = False,
        widest: int = 230,
    ) -> None:
        """The default is not downloaded unasked. `quick` is a small model to offer beside it."""
        super().__init__()
        self._context, self._need, self._quick = context, need, quick
        self.name, self._unset, self._widest = default, unset, widest
        self.model: str | None = None
        self._default = default
        self._at_hand = (AUTOMATIC,) * automatic  # names that need no files
        self._optional, self._snapshot = optional, ("", "")  # a run, and the folder that stands in for it
        self._own: dict[str, None] = {}  # names that the user gave and that worked, in order
        self._failure: Failure | None = None
        self._facts: ModelFacts | None = None  # of a Hub model that waits for a click on Download
        self._revisions: set[str] = set()  # snapshots on the Hub that are known to be here
        self._fetch = context.slot(self, Lane.DOWNLOADS)
        self._fetch.received.connect(self._on_event)
        self._fetch.finished.connect(self._on_fetched)
        self._fetch.failed.connect(self._on_failed)
        self._fetch.cancelled.connect(self._refresh)

        self._progress = ProgressBar()
        self._download = button("Download", self._on_download, role="primary")
        self._try_quick = button("Try a small model", lambda: self.choose(quick or ""))
        self._cancel = button("Cancel", self._fetch.cancel)
        self._token = TokenButton(context)
        self._token.signing.finished.connect(self._on_download)
        self._token.signing.failed.connect(self._on_failed)
        self.banner = Strip(self._progress, self._token, self._download, self._try_quick, self._cancel)

        described(self, "Model", "Choose a model: a preset, one of your runs, a Hub name or a folder.")
        self.setProperty("role", "menu")
        self.setMenu(QMenu(self, toolTipsVisible=True))
        self.menu().aboutToShow.connect(self._fill_menu)
        context.models_changed.connect(self._refresh)
        context.models_removed.connect(self._on_removal)
        self.banner.hide()
        self._refresh()

    @property
    def _shelf(self) -> Shelf:
        return self._context.tokenizers if self._need.tokenizer_only else self._context.models

    def choose(self, name: str) -> None:
        preset = find_preset(name)
        self.name, self._failure, self._snapshot = preset.name if preset else name, None, ("", "")
        self._facts, alone, precision = None, self._need.tokenizer_only, self._context.settings.precision
        if not self.name or self.name in self._shelf.on_disk or self.name in self._at_hand:
            self._fetch.cancel()
        else:
            self._own.pop(self.name, None)
            # A preset's size was in the menu. Of any other model, the user first sees what it would cost.
            fetch = (
                FetchModelRequest(self.name, tokenizer_only=alone)
                if preset or alone
                else LookUpModelRequest(name, precision)
            )
            self._fetch.start(fetch)
        self.chosen.emit(self.name)
        self._refresh()

    def use_snapshot(self, snapshot: str) -> None:
        """A folder of the chosen run, or a Hub revision, in its place. Nothing is downloaded unasked."""
        if self._snapshot != (self.name, snapshot):
            if self._revision:
                self._fetch.cancel()
                self._failure = None
            self._snapshot = self.name, snapshot
            if self._revision and downloaded(snapshot):
                self._revisions.add(snapshot)
        self._refresh()

    @property
    def _revision(self) -> str:
        name, snapshot = self._snapshot
        return snapshot if name == self.name and snapshot.startswith(f"{name}@") else ""

    def _on_download(self) -> None:
        if self._revision or self._facts:
            self._failure = self._facts = None
            self._fetch.start(
                FetchEachRequest([self._revision or self.name], self._context.settings.precision)
            )
            self._refresh()
        else:
            self.choose(self.name)

    def set_need(self, need: Need, default: str = "") -> None:
        """A listed model that no longer suits gives way to the default."""
        self._need = need
        present = next((entry for entry in self._shelf.entries if entry.name == self.name), None)
        if present and not need.met_by(present):
            self.propose(default)
        self._refresh()

    def propose(self, name: str) -> None:
        """As `choose`, but nothing is downloaded unasked."""
        preset = find_preset(name)
        self.name, self._failure, self._snapshot = preset.name if preset else name, None, ("", "")
        self._facts = None
        self._fetch.cancel()
        if name and not preset and name not in self._shelf.on_disk and name not in self._at_hand:
            self._fetch.start(FindModelRequest(name, tokenizer_only=self._need.tokenizer_only))
        self._refresh()

    def _on_removal(self) -> None:
        self._own.clear()
        self._revisions.clear()
        self.propose(self.name)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, ModelFacts):
            self._facts = event
        elif isinstance(event, Progress):
            self._refresh()

    def _on_fetched(self) -> None:
        if self._revision and (self._context.settings.host or downloaded(self._revision)):
            self._revisions.add(self._revision)
        elif not self._facts:
            self._own[self.name] = None
        self._refresh()
        self._context.refresh_models()

    def _on_failed(self, failure: Failure) -> None:
        self._failure = failure
        self._refresh()

    def _refresh(self) -> None:
        ready = self.name in self._shelf.on_disk or self.name in (*self._own, *self._at_hand)
        ready = self._revision in self._revisions if self._revision else ready
        title = model_title(self.name) if self.name else self._unset
        self.setText(as_caption(shortened(self, title, self._widest)))
        progress, preset = self._fetch.progress, find_preset(self.name)
        if progress:
            self.banner.say("info", describe(progress))
            self._progress.show_progress(progress)
        elif self._failure:
            self.banner.say("error", self._failure.message)
            self._download.setText("Retry")
        elif self._facts and not self._revision:
            self.banner.say("info" if self._facts.fits else "warning", self._facts.sentence)
            self._download.setText(f"Download ({file_size(self._facts.download_bytes)})")
        else:
            alone = self._need.tokenizer_only
            wanted = (
                f"The tokenizer of {title}"
                if alone
                else model_title(self._revision)
                if self._revision
                else title
            )
            self.banner.say(
                "info", f"{wanted} is not on this computer yet. Once downloaded, it works offline."
            )
            size = preset and file_size(preset.tokenizer_bytes if alone else preset.download_bytes)
            self._download.setText(f"Download ({size})" if size else "Download")
        quick = find_preset(self._quick) if self._quick else None
        if quick:
            self._try_quick.setText(f"Try {quick.title} ({self._availability(quick)})")
        for widget in (self._progress, self._cancel):
            widget.setVisible(progress is not None)
        self._download.setVisible(progress is None)
        self._token.setVisible(
            not progress and TOKEN_ADVICE in (self._failure.message if self._failure else "")
        )
        self._try_quick.setVisible(
            progress is None and quick is not None and quick is not preset and self._need.met_by(quick)
        )
        waiting = not self._context.models_known or (self._fetch.busy and progress is None)
        self.banner.setVisible(bool(self.name) and not ready and not waiting)

        model = (self._snapshot[0] == self.name and self._snapshot[1]) or self.name if ready else None
        if model != self.model:
            self.model = model
            self.changed.emit()

    def _availability(self, entry: ModelEntry) -> str:
        size = file_size(entry.download_bytes)
        return f"{size}, on disk" if entry.name in self._shelf.on_disk else f"{size} download"

    def _fill_menu(self) -> None:
        menu = self.menu()
        empty_menu(menu)
        if self._optional:
            self._add(menu, "", self._unset, "", "")
        for name in self._at_hand:
            self._add(menu, name, model_title(name) + _START, "", "Compares some models, and keeps the best.")
            menu.addSeparator()
        listed = self._shelf.entries
        suitable = [entry for entry in listed if self._need.met_by(entry)]
        offered = [entry for entry in suitable if entry.repo]
        first = next(
            (each for each in offered if each.name == self._default), offered[0] if offered else None
        )
        for purpose in sorted(
            dict.fromkeys(each.purpose for each in offered),
            key=lambda each: not first or each != first.purpose,
        ):
            menu.addAction(purpose).setEnabled(False)
            for entry in (each for each in offered if each.purpose == purpose):
                title = entry.title + _START * (entry is first and not self._at_hand)
                self._add(menu, entry.name, title, self._availability(entry), entry.about)
        menu.addSeparator()
        runs = [entry for entry in suitable if not entry.repo]
        older = QMenu("Older runs", menu, toolTipsVisible=True)
        for index, entry in enumerate(runs):
            self._add(
                menu if index < _RUNS_LISTED else older, entry.name, entry.title, entry.about, entry.name
            )
        if not older.isEmpty():
            menu.addMenu(older)
        for name in self._own.keys() - {entry.name for entry in listed}:
            self._add(menu, name, model_title(name), "", name)
        menu.addSeparator()
        menu.addAction("Hub model by name…", self._ask_for_name)
        menu.addAction("Model or run folder…", self._ask_for_folder)
        self._context.refresh_models()  # for next time, in case another program has added some

    def _add(self, menu: QMenu, name: str, title: str, aside: str, tip: str) -> None:
        action = menu.addAction(f"{as_caption(title)}\t{aside}", partial(self.choose, name))
        action.setToolTip(as_tooltip(tip))
        action.setCheckable(True)
        action.setChecked(name == self.name)

    def _ask_for_name(self) -> None:
        question = "Its name on the Hugging Face Hub, such as google-bert/bert-base-cased, or name@revision:"
        ask_for_text(
            self, "Hub model", question, lambda name: self.choose(name.strip()) if name.strip() else None
        )

    def _ask_for_folder(self) -> None:
        folder = QFileDialog.getExistingDirectory(self, "A folder with config.json, an adapter's or a run's")
        if folder:
            self.choose(folder)
