"""What the open page shows, in words: its view, its models, its text and its settings."""

import json

from PySide6.QtWidgets import QTabBar

from app.shell.pages import VIEW_FIELDS, PageStack
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.forms.off_banner import OffBanner
from app.widgets.training.run_queue import RunQueue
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


def switched_off(pages: PageStack) -> list[str]:
    return [banner.text.text() for banner in pages.current.findChildren(OffBanner) if banner.isVisible()]


def _run_with_other_settings(pages: PageStack) -> str | None:
    """A page goes on showing a run while the next one is set up."""
    queue, ignored = (
        pages.current.findChild(RunQueue),
        {*VIEW_FIELDS, *pages.text_fields(), "try_text", "try_pair"},
    )
    if (
        queue
        and queue.present
        and any(value != queue.form.get(name) for name, value in pages.state().items() if name not in ignored)
    ):
        return queue.present.title
    return None


def caption_of(pages: PageStack) -> str:
    page, entry, state = pages.current, pages.entry, pages.state()
    tabs = [bar.tabText(bar.currentIndex()) for bar in page.findChildren(QTabBar) if bar.isVisible()]
    parts = [" › ".join([entry.title, *tabs])]
    if run := _run_with_other_settings(pages):
        return f"{parts[0]}. The run is {run}. The page has changed since, so its settings are on Runs."
    if models := models_in_sight(pages):
        parts.append(f"Model{'s' * (len(models) > 1)}: {', '.join(map(model_title, models))}")
    parts += switched_off(pages)
    texts = {name: state[name] for name in pages.text_fields()}
    parts += [f"{name.replace('_', ' ').capitalize()}: “{_plain(text)}”" for name, text in texts.items()]
    changed = pages.changes() | {name: state[name] for name in entry.always_named}
    settings = [
        f"{name.replace('_', ' ')} {_plain(value)}"
        for name, value in changed.items()
        if name not in (*VIEW_FIELDS, *texts, "hidden") and not name.endswith(("model", "tokenizer"))
    ]
    settings += [f"precision {page.compute.precision}"] * (page.compute.precision != "auto")
    parts.append(f"Settings: {', '.join(settings)}" if settings else "Default settings")
    return ". ".join(parts) + "."
