"""Running a set of prompts through several strategies or models."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from app.pages.evaluate.state import EvaluationState
from app.pages.evaluate.systems_list import SystemsList
from app.widgets.cards import Card
from app.widgets.controls import (
    ElidedLabel,
    IdChoice,
    as_caption,
    button,
    column,
    label,
    line_edit,
    menu_button,
    named,
    row,
)
from app.widgets.forms.file_dialogs import ask_for_file, ask_for_files
from app.widgets.forms.parts import form
from app.widgets.option_controls import Controls
from app.widgets.progress import describe
from app.widgets.state import Value
from core.data.catalogue import DataFetched, FetchDataRequest, public_sets
from core.decoding.requests import GenerateRequest
from core.decoding.strategies import OPTIONS
from core.evaluation.writing.names import SWEPT, Sweep
from core.evaluation.writing.prompt_sets import PromptSet, ReadPromptsRequest
from core.evaluation.writing.requests import WriteRequest
from core.evaluation.writing.sweep import SweepRequest
from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Notice, Progress
from core.jobs.wording import counted
from core.lanes import Failure, Lane
from resources import resource_path

_OPENINGS = "samples/openings.txt"


class PromptsPanel(QWidget):
    def __init__(self, state: EvaluationState) -> None:
        super().__init__()
        self._state, page = state, state.page
        self._own: PromptSet | None = None  # if None, the inputs of the open texts
        self._files: tuple[Path, ...] = ()  # that of the prompts, then those of their references
        self._reading = page.slot(Lane.DOWNLOADS)
        self._fetching = page.slot(Lane.DOWNLOADS)
        self.job = page.slot(Lane.LONG)
        public = [
            (each.title, partial(self._fetch, each.name)) for each in public_sets() if "seq2seq" in each.tasks
        ]
        items = [
            ("A file of prompts…", self._ask_for_prompts),
            ("Files of references for them…", self._ask_for_references),
            ("The inputs of the open texts", self._use_open_inputs),
            ("Twenty model-written openings", lambda: self.read(resource_path(_OPENINGS))),
        ]
        self.sources = menu_button(
            "Choose", [*items, *public], "One prompt a line, a table, or a public set."
        )
        self.summary, self.status = ElidedLabel(role="muted"), ElidedLabel(role="small")
        self._controls = controls = Controls(SweepRequest)
        self.prefix, self.most = controls.line("prefix", "summarize: "), controls.whole("limit")
        self.length, self.seed = controls.whole("max_new_tokens", highest=8192), controls.whole("seed")
        self.chat = controls.switch("chat", True)
        self.systems = SystemsList(page.context)
        captions = {"": "No sweep"} | {name: f"Sweep {name}" for name in SWEPT}
        self.sweep = IdChoice(
            "Sweep", captions, "Run each strategy that has this setting at several values of it."
        )
        self.sweep.setSizeAdjustPolicy(IdChoice.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.sweep.setMinimumContentsLength(13)
        self.values = line_edit(
            "Values", "", tip="The values of the swept setting, with commas between them."
        )
        self.asked: WriteRequest | None = None
        self._was_stopped = False
        self.open_kept = button("Open them", self._open_kept, "Open the outputs that were finished.")
        self.run_button = button("Run", self._run_or_stop, "Write every output, in batches.", "primary")
        prompts = Card(
            row(label("Prompts", "heading"), None, self.sources), self.summary, form(self.prefix, self.most)
        )
        settings = Card(
            row(named(self.length), named(self.seed), None),
            row(self.sweep, self.values, stretch=self.values),
            row(self.chat, None, self.run_button),
            row(self.status, self.open_kept, stretch=self.status),
        )
        self.setLayout(column(prompts, self.systems, settings, None, spacing=6))
        self.seed.setMaximumWidth(self.length.sizeHint().width())
        self._fetching.received.connect(self._on_event)
        self._reading.received.connect(self._on_event)
        self.job.received.connect(self._on_event)
        self.job.received.connect(state.take)
        self.job.cancelled.connect(self._on_stop)
        for signal in (
            self.sweep.currentIndexChanged,
            self.job.started,
            self.job.ended,
            self.systems.changed,
            state.replaced,
        ):
            signal.connect(self._refresh)
        self._refresh()

    @property
    def prompts(self) -> PromptSet | None:
        if self._own or self._state.opened is None:
            return self._own
        items = [item for item in self._state.opened.comparison.items if item.input]
        return PromptSet(f"the inputs of {self._state.opened.comparison.name}"[:80], items) if items else None

    @property
    def field(self) -> Value:
        return Value(
            lambda: list(map(str, self._files)),
            lambda names: self.read(*map(Path, names)) if names else self._use_open_inputs(),
        )

    def read(self, source: Path, *references: Path) -> None:
        source = resource_path(_OPENINGS) if source == Path("openings") else source  # a lesson's short form
        self._files = (source, *references)
        self._reading.start(ReadPromptsRequest(source, references, self._state.encoding))

    def _ask_for_prompts(self) -> None:
        if path := ask_for_file(self, "Prompts: one a line, or a table"):
            self._state.page.notices.clear(self._fetching)
            self.read(path)

    def _ask_for_references(self) -> None:
        if self._files and (paths := ask_for_files(self, "References: one a line")):
            self.read(self._files[0], *paths)

    def _use_open_inputs(self) -> None:
        self._reading.cancel()
        self._own, self._files = None, ()
        self._refresh()

    def _fetch(self, name: str) -> None:
        self._fetching.start(FetchDataRequest(name))

    def _on_event(self, event: Event) -> None:
        if isinstance(event, DataFetched):
            self.prefix.setText(event.prefix)
            self._state.page.notices.add(self._fetching, Notice(event.credit, warning=False))
            self.read(event.validation or event.train)
        elif isinstance(event, PromptSet):
            self._own = event
            self._refresh()
        elif isinstance(event, Progress) and self.job.busy:
            self.status.setText(describe(event))

    def _refresh(self) -> None:
        prompts = self.prompts
        referenced = " with references" * bool(prompts and any(item.references for item in prompts.items))
        self.summary.setText(
            f"{counted(len(prompts.items), 'prompt')}{referenced}: {prompts.name}"
            if prompts
            else "None chosen yet"
        )
        self.sources.menu().actions()[1].setEnabled(bool(self._files))
        self.run_button.setText(as_caption("Stop" if self.job.busy else "Run"))
        self.run_button.setEnabled(self.job.busy or bool(prompts and self.systems.ready))
        self._was_stopped &= not self.job.busy
        self.status.setText(
            "Waiting for its turn…" if self.job.busy else "Finished outputs are kept. Run goes on."
        )
        self.status.setVisible(self.job.busy or self._was_stopped)
        self.open_kept.setVisible(self._was_stopped)
        swept = OPTIONS.get(self.sweep.currentData())
        self.values.setEnabled(swept is not None)
        self.values.setPlaceholderText(", ".join(f"{value:g}" for value in swept.sweep) if swept else "")

    def _on_stop(self) -> None:
        self._was_stopped = True
        self._refresh()

    def _open_kept(self) -> None:
        if self.asked:
            self.job.start(replace(self.asked, only_kept=True))

    def set_up_example(self) -> None:
        self.read(resource_path(_OPENINGS))
        self.systems.field.put([["gpt2", "sample"], ["", "sample:top-p=0.9"], ["", "greedy"]])
        self.sweep.setCurrentIndex(self.sweep.findData("temperature"))
        for box in (self.prefix, self.values):
            box.clear()
        self.most.setValue(0)
        self.length.setValue(48)

    def _sweep(self) -> Sweep:
        try:
            values = tuple(map(float, self.values.text().replace(",", " ").split()))
        except ValueError:
            raise ClozelabError(
                f"The values “{self.values.text()}” are not numbers. Write them like 0.5, 1, 1.5."
            ) from None
        return Sweep(self.sweep.currentData(), values)

    def operation(self) -> SweepRequest:
        strategies, judges = self.systems.strategies(), self._state.judges.chosen()
        if not self._files or not self.sweep.currentData() or not self.systems.ready:
            raise ClozelabError("The command sweeps a file of prompts. Choose one, and a sweep, under Texts.")
        model, sweep = strategies[0].model, self._sweep()
        return SweepRequest(
            model,
            tuple(self._files[:1]),
            sweep.setting,
            sweep.values,
            tuple(replace(each, model=each.model * (each.model != model)) for each in strategies),
            tuple(self._files[1:]),
            perplexity_model=judges.perplexity or None,
            after_input=judges.given_input,
            encoding=self._state.encoding,
            compute=self._state.page.compute,
            **self._controls.read(),
        )

    def start(self) -> bool:
        if not self.job.busy and self.systems.ready:
            self._run_or_stop()
        return self.job.busy

    def _run_or_stop(self) -> None:
        page, prompts = self._state.page, self.prompts
        page.notices.clear(self)
        if self.job.busy or prompts is None:
            self.job.cancel()
            return
        try:
            settings = GenerateRequest("", self.prefix.text(), self.systems.strategies(), self.length.value())
            sweep = self._sweep() if self.sweep.currentData() else None
        except ClozelabError as error:
            page.notices.add(self, Failure.of(error))
            return
        settings = replace(settings, seed=self.seed.value(), compute=page.compute, chat=self.chat.isChecked())
        self.asked = WriteRequest(prompts, settings, self.most.value() or None, sweep)
        self.job.start(self.asked)
