"""What the open page shows, in words: its view, its models, its text and its settings."""

import json

from PySide6.QtWidgets import QTabBar

from app.shell.pages import VIEW_FIELDS, PageStack
from app.widgets.forms.model_picker import ModelPicker
from core.models.sources.catalogue import model_title

_LONGEST = 160  # characters of one value


def _plain(value: object) -> str:
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        value = "; ".join(value)
    text = " ".join(value.split()) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST else text[:_LONGEST] + "…"


def models_in_sight(pages: PageStack) -> list[str]:
    pickers = pages.current.findChildren(ModelPicker)
    names = [each.name for each in pickers if each.isVisible() and each.name]
    return list(dict.fromkeys(filter(None, [pages.own_model(), *names])))


def caption_of(pages: PageStack) -> str:
    page, entry, state = pages.current, pages.entry, pages.state()
    tabs = [bar.tabText(bar.currentIndex()) for bar in page.findChildren(QTabBar) if bar.isVisible()]
    parts = [" › ".join([entry.title, *tabs])]
    if models := models_in_sight(pages):
        parts.append(f"Model{'s' * (len(models) > 1)}: {', '.join(map(model_title, models))}")
    texts = {name: state[name] for name in pages.text_fields()}
    parts += [
        f"{name.replace('_', ' ').capitalize()}: “{_plain(text)}”" for name, text in texts.items() if text
    ]
    changed = pages.changes() | {name: state[name] for name in entry.always_named}
    settings = [
        f"{name.replace('_', ' ')} {_plain(value)}"
        for name, value in changed.items()
        if name not in (*VIEW_FIELDS, *texts, "hidden") and not name.endswith(("model", "tokenizer"))
    ]
    settings += [f"precision {page.compute.precision}"] * (page.compute.precision != "auto")
    parts.append(f"Settings: {', '.join(settings)}" if settings else "Default settings")
    return ". ".join(parts) + "."
