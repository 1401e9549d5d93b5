"""The Probe page: what a model knows, measured on a whole test set."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtGui import QShowEvent

from app.engine.context import Context
from app.pages.probe.groups import GroupsView
from app.pages.probe.items import ItemsView
from app.pages.probe.scorer import Scorer
from app.pages.probe.set_panel import SetPanel
from app.pages.probe.through_time import ThroughTimeView
from app.widgets.cards import shares
from app.widgets.controls import ElidedLabel, button, column, empty_menu, holder, label, menu_button, row
from app.widgets.forms.choice_menus import fill_choices
from app.widgets.forms.file_dialogs import ask_where_to_save
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.forms.set_sources import as_files, source_of, stored_source, write_typed_set
from app.widgets.live_view import Tabs
from app.widgets.page import Page
from app.widgets.state import Fields, Value
from core.data.probe_sets.items import Item, SetKind
from core.jobs.errors import ClozelabError
from core.jobs.requests import Operation, Request
from core.lanes import Lane
from core.models.config import Head
from core.models.sources.catalogue import Need, hub_snapshots
from core.probing.passage import Passage
from core.probing.sets.contrast import contrast
from core.probing.sets.probe import ProbeRequest, ProbeSnapshotsRequest
from core.probing.sets.requests import Subject
from core.probing.sets.results import FILLS, SCORINGS, Fill, Scoring
from core.probing.sets.tables import SaveScoresRequest
from core.storage.runs import stored_runs
from core.text.quoting import quoted

_NEED = Need(head=Head.VOCABULARY, mask=True)
_SCORINGS: dict[Scoring, str] = {
    "word-l2r": "Each token, and the rest of its word (word-l2r)",
    "original": "Each token alone (original)",
}
_FILLS: dict[Fill, str] = {"zero": "Zero", "mean": "Its mean over the set"}


class ProbePage(Page):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.picker = ModelPicker(context, _NEED, "bert-base-uncased", "BERT-tiny")
        self.others = [
            ModelPicker(context, _NEED, name, unset="Add a model", optional=True, widest=150)
            for name in ("gpt2", "")
        ]
        for picker, name in zip(self.others, ("Second model", "Third model"), strict=True):
            picker.setAccessibleName(name)
        self._scoring: Scoring = "word-l2r"
        self._fill: Fill = "zero"
        self.set_panel, self.scorer = SetPanel(self), Scorer(self)
        self.groups, self.items = GroupsView(self.scorer), ItemsView(self.scorer)
        self.through_time = ThroughTimeView(self, lambda: (self.set_panel.probe_set, self._scoring))
        self.status, self._saving = ElidedLabel(role="small"), self.slot(Lane.DOWNLOADS)
        self.run_button = button(
            "Score", self._score_or_stop, "What is scored is kept if you stop.", "primary"
        )
        self.more = menu_button("More", tip="How items are scored, tables to save, and which heads matter.")
        self.more.menu().aboutToShow.connect(self._fill_menu)
        self._lay_out()
        self.scorer.changed.connect(self._show_progress)
        self.items.opened.connect(self._open_item)
        for signal in (
            self.set_panel.changed,
            self.tabs.changed,
            context.settings_changed,
            context.switches.changed,
            *(picker.changed for picker in self._pickers),
        ):
            signal.connect(self._ask)

    @property
    def _pickers(self) -> list[ModelPicker]:
        return [self.picker, *self.others]

    def _lay_out(self) -> None:
        second, third = self.others
        self._beside = holder(
            row(label("Beside", "muted"), second, third, self.status, self.run_button, stretch=self.status)
        )
        views = {
            "groups": ("Groups", self.groups),
            "items": ("Items", self.items),
            "through_time": ("Through time", self.through_time),
        }
        self.tabs = Tabs(views, self.more, shared=self._beside)
        body = shares((self.set_panel, 1), (self.tabs, 2))
        self.arrange(
            "Probe",
            "Does the model know agreement? Add a pair of your own, or drop a test set here.",
            [self.picker],
            column(second.banner, third.banner, body, stretch=body),
            picker=self.picker,
            ablated=self._pickers,
            settings=[self.more],
        )

    def fields(self) -> Fields:
        panel = self.set_panel
        return self.model_fields() | {
            "model": Value(lambda: self.picker.name, self._set_model),
            "second_model": self.others[0],
            "third_model": self.others[1],
            "set": Value(lambda: stored_source(panel.source), lambda stored: panel.open(source_of(stored))),
            "scoring": Value(lambda: self._scoring, self._set_scoring),
            "ablation": Value(lambda: self._fill, self._set_fill),
            "tab": self.tabs.field,
        }

    def _set_model(self, name: str) -> None:
        """A lesson cannot know the folder of the run that an earlier step started."""
        if name == "latest run":
            name = next((str(run.folder) for run in stored_runs() if run.snapshots), "")
        self.picker.propose(name)

    def _set_scoring(self, scoring: Scoring) -> None:
        self._scoring = SCORINGS[SCORINGS.index(scoring)]
        self._ask()

    def _set_fill(self, fill: Fill) -> None:
        self._fill = FILLS[FILLS.index(fill)]
        self._ask()

    def _subjects(self) -> dict[Subject, ModelPicker]:
        """A model with units off stands beside the intact one."""
        subjects: dict[Subject, ModelPicker] = {}
        for picker in self._pickers:
            if picker.model:
                subjects.setdefault(Subject(picker.model), picker)
                if off := self.context.switches.off(picker.name):
                    subjects.setdefault(Subject(picker.model, off, self._fill), picker)
        return subjects

    def _ask(self) -> None:
        in_sight = self.isVisible() and self.tabs.current is not self.through_time
        self._beside.setVisible(self.tabs.current is not self.through_time)
        self.scorer.ask(list(self._subjects()), self.set_panel.probe_set, self._scoring, now=in_sight)
        self.through_time.refresh()

    def showEvent(self, event: QShowEvent) -> None:
        self._ask()

    def start(self) -> bool:
        self.scorer.start()
        return bool(self.scorer.tallies)

    def _score_or_stop(self) -> None:
        (self.scorer.stop if self.scorer.busy else self.scorer.start)()

    def _show_progress(self) -> None:
        scorer = self.scorer
        done = min((len(each.scores) for each in scorer.tallies), default=0)
        count = f"{done:,} of {len(scorer.probe_set.items):,}" if scorer.probe_set else ""
        if scorer.is_waiting:
            self.status.setText("Starting, after any training that is under way…")
        else:
            state = "Scoring:" if scorer.busy else "Partial results:" if done else "Not scored yet:"
            self.status.setText(f"{state} {count}" * bool(scorer.remaining))
        self.run_button.setText("Stop" if scorer.busy else "Go on" if done and scorer.remaining else "Score")
        self.run_button.setEnabled(bool(scorer.remaining))

    def _fill_menu(self) -> None:
        menu, probe_set = self.more.menu(), self.scorer.probe_set
        empty_menu(menu)
        fill_choices(menu.addMenu("An encoder masks"), _SCORINGS, self._scoring, self._set_scoring)
        fill_choices(menu.addMenu("A head that is off gives"), _FILLS, self._fill, self._set_fill)
        menu.addSeparator()
        has_scores = any(each.scores for each in self.scorer.tallies)
        has_words = has_scores and probe_set is not None and probe_set.kind is not SetKind.CLOZE
        menu.addAction("Save the items' scores…", partial(self._save, by_word=False)).setEnabled(has_scores)
        menu.addAction("Save the words' surprisals…", partial(self._save, by_word=True)).setEnabled(has_words)
        menu.addSeparator()
        menu.addAction("Which heads does this set need?", self._rank_heads).setEnabled(probe_set is not None)

    def _save(self, *, by_word: bool) -> None:
        name = "surprisals.csv" if by_word else "scores.csv"
        path = ask_where_to_save(self, "Save a table", name, "Tables (*.csv *.tsv *.jsonl)")
        if path and self.scorer.probe_set:
            scores = [(each.name, dict(each.scores)) for each in self.scorer.tallies]
            self._saving.start(SaveScoresRequest(path, self.scorer.probe_set, scores, by_word=by_word))

    def _model_state(self, picker: ModelPicker) -> dict[str, Any]:
        return {"model": picker.name, "snapshot": self.snapshots.step if picker is self.picker else None}

    def _rank_heads(self) -> None:
        state = {
            "set": stored_source(self.set_panel.source),
            "scoring": self._scoring,
            "ablation": self._fill,
        }
        tabs = {"tab": "interventions", "intervention": "heads"}
        self.context.state_sent.emit("inside", self._model_state(self.picker) | state | tabs)

    def _open_item(self, page_id: str, model: int, item: Item) -> None:
        text, state = item.texts[0], self._model_state(list(self._subjects().values())[model])
        state |= {"text": text, "pair": False, "tab": "attention"}
        if page_id == "masking":
            state |= {"hidden": [], "tab": "predictions" if item.answers else "surprise"}
            words = item.answers
            if item.kind is SetKind.PAIRS:
                span, other = contrast(*item.texts)
                words = text[slice(*span)], other
                state |= {"hidden": Passage(text).hiding(span).stored_hidden(), "tab": "candidates"}
            state |= {"candidates": ", ".join(map(quoted, words))} if words else {}
        self.context.state_sent.emit(page_id, state)

    def open_files(self, paths: Sequence[Path]) -> bool:
        if any(path.is_dir() for path in paths):
            return False
        self.set_panel.open_files(paths)
        return True

    def operation(self) -> Operation:
        if self.set_panel.probe_set is None:
            raise ClozelabError("Type a set, or open one, first.")
        source = as_files(self.set_panel.source)
        if self.tabs.current is self.through_time:
            if not self.through_time.points:
                raise ClozelabError("Choose a model with snapshots first.")
            steps = sorted(self.through_time.points) if hub_snapshots(self.picker.name) else []
            return ProbeSnapshotsRequest(self.picker.name, source, tuple(steps), self._scoring, self.compute)
        self.chosen_model()
        first, *others = sorted(self._subjects(), key=lambda each: not each.ablate)
        if others and others[0].ablate:
            raise ClozelabError("The command switches heads off in one model only.")
        beside = tuple(each.model for each in others)
        return ProbeRequest(
            first.model, source, beside, self._scoring, first.ablate, first.fill, compute=self.compute
        )

    def shown_requests(self) -> list[Request]:
        with suppress(ClozelabError):  # the scores are cleared as soon as a setting changes
            return [self.operation()]
        return []

    def write_command_files(self) -> None:
        write_typed_set(self.set_panel.source)
