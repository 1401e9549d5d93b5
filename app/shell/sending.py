"""Sends the open page's text or model to another page."""

from functools import partial

from PySide6.QtWidgets import QMenu

from app.shell.pages import PageStack
from app.shell.sidebar import PAGES
from app.widgets.controls import as_caption
from core.models.config import Kind
from core.models.sources.catalogue import find_preset, model_title


def fill_with_text_targets(pages: PageStack, menu: QMenu) -> None:
    for name in pages.text_fields()[:1]:
        text = pages.state()[name]
        for entry in (each for each in PAGES if each.text_field and each is not pages.entry):
            state = {entry.text_field: text} | ({"tab": entry.text_tab} if entry.text_tab else {})
            menu.addAction(entry.title, partial(pages.open_with, entry.id, state))
        if pages.current_id != "probe":
            menu.addAction("Probe", partial(pages.open_with, "probe", {"set": {"text": text}}))


def fill_with_model_targets(pages: PageStack, menu: QMenu) -> None:
    if not (model := pages.own_model()):
        return
    preset = find_preset(model)
    for entry in (each for each in PAGES if each.model_field and each is not pages.entry):
        action = menu.addAction(
            as_caption(f"{entry.title}\t{model_title(model)}"),
            partial(pages.open_with, entry.id, {entry.model_field: model}),
        )
        action.setEnabled(not (entry.id == "decoding" and preset and preset.kind is Kind.ENCODER))
