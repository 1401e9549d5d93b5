"""The Transfer page: experiments with a control, on the kinds of transfer and on single settings."""

import json
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QShowEvent

from app.engine.context import Context
from app.pages.transfer.curves import CurvesView
from app.pages.transfer.design_panel import DesignPanel
from app.pages.transfer.files_menu import list_begun, list_models
from app.pages.transfer.kind_map import KindMap
from app.pages.transfer.maps import MapsView
from app.pages.transfer.plan import PlanView
from app.pages.transfer.results import ResultsView
from app.widgets.cards import scrolling
from app.widgets.controls import ElidedLabel, button, choice, column, confirm, menu_button, row, set_options
from app.widgets.forms.file_dialogs import ask_for_file, ask_where_to_save
from app.widgets.live_view import Tabs
from app.widgets.notice_bar import Strip
from app.widgets.page import Page
from app.widgets.progress import describe
from app.widgets.state import Fields, Value
from app.widgets.theme import theme
from app.widgets.training.history import History
from app.widgets.training.run_queue import RunQueue
from core.data.catalogue import public_file, source_path
from core.experiments.design import (
    Design,
    design_of,
    is_design_file,
    preset_name,
    presets,
    read_design,
    save_design,
    write_design,
)
from core.experiments.findings import Findings
from core.experiments.kinds import KINDS, PRESET_TITLES
from core.experiments.requests import (
    CostRequest,
    ExperimentRequest,
    FetchSourcesRequest,
    LookUpRequest,
    StartOverRequest,
)
from core.experiments.results import Cost, CurvesRead, StageBegun
from core.experiments.store import DESIGN, Store
from core.jobs.errors import ClozelabError
from core.jobs.events import Delayed, Event, Notice
from core.jobs.requests import Operation
from core.jobs.wording import file_size, listed
from core.lanes import Failure, Lane
from core.storage.runs import Run
from core.training.events import Paused, StepDone, Validated


class TransferPage(Page):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.design: Design | None = None
        self.findings: Findings | None = None
        self._cost: Cost | str = ""
        self._stage: StageBegun | None = None  # that is being trained
        self._last_of_kind: dict[str, Design] = {}
        self._histories = defaultdict[str, dict[tuple[str, int], History]](
            dict
        )  # by the design's fingerprint
        self.kinds, self.panel, self.queue = KindMap(), DesignPanel(context), RunQueue(self, "transfer")
        self.plan, self.curves, self.results, self.maps = (
            PlanView(),
            CurvesView(),
            ResultsView(),
            MapsView(self),
        )
        self.preset = choice("Preset", (), "Each ends within eight minutes on two cores.")
        self.start_button = button("Start", self.start, "Run whatever is left of this experiment.", "primary")
        self.status = ElidedLabel(role="muted")
        self._looking, self._fetching = self.slot(Lane.DOWNLOADS), self.slot(Lane.DOWNLOADS)
        self._deleting, self._estimating = self.slot(Lane.DOWNLOADS), self.slot()
        self.data_banner = Strip(button("Download", self._fetch, role="primary"))
        self._lay_out()

        self.kinds.chosen.connect(self._on_kind)
        self.preset.activated.connect(self._on_preset)
        for signal in (self.panel.changed, self._fetching.ended, context.settings_changed):
            signal.connect(self._on_design)
        for slot in (self._looking, self._deleting, self._estimating):
            slot.received.connect(self._on_result)
        self._estimating.failed.connect(lambda: self._set_cost("This cannot run yet: see the message above."))
        self.queue.job.received.connect(self._on_training)
        self.queue.job.started.connect(self._on_start)
        self.queue.job.cancelled.connect(lambda: self.status.setText("Cancelled. Start goes on with it."))
        self.queue.job.failed.connect(lambda: self.status.setText("It failed. What was done is kept."))
        self.queue.changed.connect(self._on_queue)
        self.show_design(presets()["sequential"])

    def _lay_out(self) -> None:
        self.queue.stop_button.hide()
        items = [
            ("Open…", self._ask_to_open),
            ("Save…", self._ask_to_save),
            ("Start over…", self._start_over),
        ]
        self.files = menu_button("Experiment", items, "An experiment is a small file, which can be shared.")
        begun = self.files.menu().addMenu("Begun earlier")
        begun.aboutToShow.connect(lambda: list_begun(begun, self.show_design))
        self.open_button = menu_button("Open a model on", tip="The first seed's models, on another page.")
        self.open_button.menu().aboutToShow.connect(
            lambda: list_models(self.open_button.menu(), self, self.findings)
        )
        views = {
            "plan": ("Plan", self.plan),
            "curves": ("Curves", self.curves),
            "results": ("Results", self.results),
            "map": ("Map", self.maps),
        }
        self.tabs = Tabs(views, self.status, self.open_button)
        self._side = scrolling(self.panel)
        self._side.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        halves = row(self._side, self.tabs, stretch=self.tabs, spacing=12)
        self.arrange(
            "Transfer",
            "Choose an experiment, guess how it will turn out, and press Start.",
            [self.preset, self.files, self.queue, self.start_button],
            column(self.kinds, self.panel.banners, self.data_banner, halves, stretch=halves, spacing=6),
            settings=[self._side, self.kinds, self.files],
        )

    def show_design(self, design: Design) -> None:
        with QSignalBlocker(self.kinds):
            self.kinds.buttons[design.kind].setChecked(True)
        self.panel.show_design(design)

    def fields(self) -> Fields:
        def stored() -> object:
            kind = self.panel.kind.name
            design = self._last_of_kind.get(kind) or presets()[kind]
            return json.loads(json.dumps(design.stored()))

        def restore(given: dict[str, Any]) -> None:
            self.show_design(presets()[given["preset"]] if "preset" in given else design_of(given))

        return {"experiment": Value(stored, restore), "tab": self.tabs.field}

    def operation(self) -> Operation:
        return ExperimentRequest(self.panel.design(), self.compute)

    def view_settings(self) -> list[str]:
        said = [f"Stage: {self.curves.phase.currentText()}", "Faint lines are other seeds"]
        return (
            said * self.curves.phase.isVisible()
            + [f"Arm: {self.maps.arm.currentText()}"] * self.maps.arm.isVisible()
        )

    def write_command_files(self) -> None:
        design = self.panel.design()
        if not preset_name(design):
            write_design(design, Store(design).folder / DESIGN)

    def open_file(self, path: Path) -> bool:
        if is_design_file(path):
            self._attempt(lambda: self.show_design(read_design(path)))
        else:
            slots = [slot for slot in self.panel.slots if slot.isVisibleTo(self.panel)]
            public = (slot for slot in slots if slot.dataset is None or public_file(slot.dataset.train[0]))
            if not slots:
                self.panel.set_corpus(str(path.absolute()))
                return True
            slot = next(public, slots[-1])
            slot.take_file(path)
            self.notices.add(
                self, Notice(f"{path.name} is now the data for “{slot.role.text()}”.", warning=False)
            )
        return True

    def open_model(self, folder: Path) -> None:
        if self.panel.kind.models:
            self.panel.pickers[0].choose(str(folder))
        else:
            self.notices.add(self, Notice("This experiment pre-trains its own models, so it takes none."))

    def take_run(self, folder: Path, *, resume: bool) -> None:
        def take() -> None:
            self.show_design(read_design(Path(Run.open(folder).record["experiment"]["file"])))
            if resume:
                self.start()

        self._attempt(take)

    def _attempt(self, act: Callable[[], object]) -> None:
        self.notices.clear(self)
        try:
            act()
        except (ClozelabError, OSError) as error:
            self.notices.add(self, Failure.of(error))

    @staticmethod
    def _presets_beside(kind: str) -> dict[str, Design]:
        """By title, those that one button of the map offers."""
        alike = {name: each for name, each in presets().items() if each.about.title == KINDS[kind].title}
        return {PRESET_TITLES.get(name, "The preset"): each for name, each in alike.items()}

    def _on_kind(self, kind: str) -> None:
        self.show_design(self._last_of_kind.get(kind) or next(iter(self._presets_beside(kind).values())))

    def _on_preset(self) -> None:
        if design := self._presets_beside(self.panel.kind.name).get(self.preset.currentText()):
            self.show_design(design)

    def _on_design(self) -> None:
        self._side.setFixedWidth(theme().px(300))
        earlier, self.design = self.design, None
        self._estimating.cancel()
        self.notices.clear(self._estimating)
        self._attempt(self._read_panel)
        if self.design != earlier:
            self._show_findings(None)
            if self.design:
                self._looking.start(LookUpRequest(self.design))
        self._refresh()

    def _read_panel(self) -> None:
        design = self.panel.design()
        missing = [
            found
            for each in design.sources
            if (found := public_file(each)) and not source_path(each).is_file()
        ]
        self.design = self._last_of_kind[design.kind] = design
        offered = self._presets_beside(design.kind)
        named = [title for title, each in offered.items() if each == design]
        set_options(self.preset, [*offered, *["Your own"] * (not named)])
        self.preset.setCurrentText(next(iter(named), "Your own"))
        credits = listed(dict.fromkeys(f"{known.credit}, {known.licence}" for known, _ in missing))
        size = file_size(sum(file.bytes for _, file in missing))
        self.data_banner.say(
            "info", f"The public data ({size}) is not on this computer yet. Credit: {credits}."
        )
        self.data_banner.setVisible(bool(missing))
        ready = self.panel.has_models and not missing
        self._cost = (
            "Estimating the time…"
            if ready
            else "The time can be estimated once the models and data are here."
        )
        if ready and self.isVisible():
            self._estimating.start(CostRequest(ExperimentRequest(design, self.compute)))

    def _set_cost(self, cost: Cost | str) -> None:
        self._cost = cost
        for slot, (training, validation, test) in zip(
            self.panel.slots, cost.sizes if isinstance(cost, Cost) else (), strict=False
        ):
            parts = {"to train" if validation else "unlabelled": training, "to test": test}
            slot.show_sizes(", ".join(f"{count:,} {name}" for name, count in parts.items() if count))
        self._refresh()

    def _on_result(self, event: Event) -> None:
        if isinstance(event, Cost):
            self._set_cost(event)
        elif isinstance(event, Findings) and event.design == self.design:
            self._show_findings(event)
        elif isinstance(event, CurvesRead):
            known, running = self._histories[event.design.fingerprint], self._running
            live = dict(known) if running and running.fingerprint == event.design.fingerprint else {}
            known.clear()
            known |= {key: History(rows) for key, rows in event.histories.items()} | live
            self._refresh()

    def _show_findings(self, findings: Findings | None) -> None:
        self.findings = findings
        self.results.show_findings(findings)
        self.maps.show_findings(findings)
        self._refresh()

    @property
    def _running(self) -> Design | None:
        present = self.queue.present
        return present.design if isinstance(present, ExperimentRequest) and self.queue.job.busy else None

    def _refresh(self) -> None:
        design, found = self.design, self.findings
        queued = design == self._running or any(
            isinstance(each, ExperimentRequest) and each.design == design for each in self.queue.waiting
        )
        complete = found is not None and found.complete
        self.start_button.setEnabled(
            design is not None and self.panel.has_models and not (complete or queued)
        )
        self.start_button.setText("Add to queue" if self._running and not queued else "Start")
        self.open_button.setEnabled(bool(found and any(each.checkpoint for each in found.states.values())))
        self.tabs.setEnabled(design is not None)
        self.maps.set_training(self._running is not None)
        if design:
            stage = self._stage.stage if self._stage and design == self._running else ""
            self.plan.show_plan(design, found, self._cost, stage)
            self.curves.show_histories(design, self._histories[design.fingerprint], stage)

    def start(self) -> bool:
        if self.design and self.start_button.isEnabled():
            self.queue.submit(ExperimentRequest(self.design, self.compute))
            self.tabs.open(self.curves if self.design == self._running else self.plan)
        # One that is queued or complete needs no starting.
        return self.design is not None and self.panel.has_models

    def _on_start(self) -> None:
        self._stage = None
        self.status.setText("Preparing…")

    def _on_queue(self) -> None:
        if self.design and not self._running:
            self._looking.start(LookUpRequest(self.design))
        self._refresh()

    def _on_training(self, event: Event) -> None:
        running, stage = self._running, self._stage
        assert running
        histories = self._histories[running.fingerprint]
        if isinstance(event, StageBegun):
            self._stage, histories[event.stage, event.seed] = event, History(event.history)
            self.status.setText(event.title)
            self.data_banner.setVisible(self.data_banner.isVisible() and running != self.design)
            self.queue.mark_begun()
        elif isinstance(event, StepDone | Validated) and stage:
            histories[stage.stage, stage.seed].add_event(event)
            self.status.setText(stage.title)
            self.curves.redraw_soon()
        elif isinstance(event, Delayed):
            self.status.setText(describe(event))
        elif isinstance(event, Paused):
            self.queue.mark_paused(self.queue.present)
            self.status.setText("Paused. It can be resumed at any time.")
        elif isinstance(event, Findings):
            self._on_result(event)
            if event.complete:
                self.status.setText("")
                if running == self.design and self.tabs.current is self.curves:
                    self.tabs.open(self.results)

    def _fetch(self) -> None:
        if self.design:
            self._fetching.start(FetchSourcesRequest(self.design))

    def _ask_to_open(self) -> None:
        if path := ask_for_file(self, "An experiment's file"):
            self._attempt(lambda: self.show_design(read_design(path)))

    def _ask_to_save(self) -> None:
        if (design := self.design) and (
            path := ask_where_to_save(self, "Save the experiment", f"{design.kind}.json")
        ):
            self._attempt(lambda: save_design(design, path))

    def _start_over(self) -> None:
        if design := self.design:
            question = f"Delete the runs, models and scores of “{design.title}”? Its settings stay."
            confirm(self, question, "Delete", lambda: self._deleting.start(StartOverRequest(design)))

    def showEvent(self, event: QShowEvent) -> None:
        self._on_design()
        self._on_queue()  # its files and runs may have changed meanwhile
