"""Saving and opening experiments, and opening their models on other pages."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QMenu

from app.widgets.controls import as_caption, empty_menu, shortened
from app.widgets.page import Page
from core.experiments.blueprint import blueprint_of
from core.experiments.design import Design
from core.experiments.findings import Findings
from core.experiments.store import begun_designs
from core.jobs.wording import counted
from core.models.sources.catalogue import model_title
from core.tasks.spec import task_folder

_MOST_LISTED = 12


def list_begun(menu: QMenu, show: Callable[[Design], object]) -> None:
    menu.clear()
    for design in begun_designs()[:_MOST_LISTED]:
        aside = ", ".join([*map(model_title, design.models[:1]), counted(design.seeds, "seed")])
        menu.addAction(
            f"{as_caption(shortened(menu, design.title, 420))}\t{as_caption(aside)}", partial(show, design)
        )
    if menu.isEmpty():
        menu.addAction("None yet").setEnabled(False)


def list_models(menu: QMenu, page: Page, findings: Findings | None) -> None:
    empty_menu(menu)
    for stage in blueprint_of(findings.design).stages.values() if findings else ():
        assert findings
        state = findings.states.get((stage.key, findings.design.first_seed))
        if state is None or state.checkpoint is None:
            continue
        for number, phase in enumerate(stage.phases):
            folder: Path = task_folder(state.checkpoint, number) if number else state.folder
            own = menu.addMenu(as_caption(stage.name + f": the head for {phase}" * (len(stage.phases) > 1)))
            for title in (
                ("Inside", "Fine-tune") if stage.work == "finetune" else ("Masking", "Inside", "Fine-tune")
            ):
                own.addAction(title, partial(page.context.model_wanted.emit, title, folder))
