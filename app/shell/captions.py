"""What the open page shows, in words. They come from the requests that made it, and not from the controls."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QTabBar

from app.shell.pages import PageStack
from app.widgets.forms.model_picker import ModelPicker
from app.widgets.forms.off_banner import OffBanner
from core.jobs.options import Parameter, arguments_of, parameters_of
from core.jobs.requests import Request, TrainingRequest
from core.models.sources.catalogue import model_title

_LONGEST = 160  # characters of one value
_ALWAYS_NAMED = ("seed",)
_NEVER_NAMED = ("device", "packing", "out")


def models_in_sight(pages: PageStack) -> list[str]:
    pickers = pages.current.findChildren(ModelPicker)
    names = [each.name for each in pickers if each.isVisible() and each.name]
    return list(dict.fromkeys(filter(None, [pages.own_model(), *names])))


def switched_off(pages: PageStack) -> list[str]:
    return [banner.text.text() for banner in pages.current.findChildren(OffBanner) if banner.isVisible()]


def _plain(value: object) -> str:
    parts = (
        each.name if isinstance(each, Path) else str(each)
        for each in (value if isinstance(value, tuple) else [value])
    )
    text = " ".join("; ".join(parts).split())
    return text if len(text) <= _LONGEST else text[:_LONGEST] + "…"


def _options(request: Request) -> Iterator[tuple[Parameter, Any]]:
    given = arguments_of(request)
    for name, parameter in parameters_of(type(request)).items():
        value = given.get(name, parameter.default)
        if (name in given or (name in _ALWAYS_NAMED and value is not None)) and name not in _NEVER_NAMED:
            yield parameter, value


def _sentences(request: Request) -> Iterator[str]:
    models, texts, settings = list[str](), list[str](), list[str]()
    for parameter, value in _options(request):
        name = parameter.name.replace("_", " ")
        if parameter.option.role == "model":
            models += map(model_title, value if isinstance(value, tuple) else [value])
        elif parameter.option.role == "text" or name == "ablate":
            texts.append(
                f"Off: {', '.join(value)}" if name == "ablate" else f"{name.capitalize()}: “{_plain(value)}”"
            )
        elif isinstance(request, TrainingRequest) and name == "file":
            continue  # an experiment's own file, which its title stands for
        elif _plain(value):
            settings.append(name if value is True else f"{name} {_plain(value)}")
    yield from [f"The run is {request.title}"] if isinstance(request, TrainingRequest) else ()
    yield from [f"Model{'s' * (len(models) > 1)}: {', '.join(models)}"] * bool(models)
    yield from [*texts, *[f"Settings: {', '.join(settings)}"] * bool(settings)]


def caption_of(pages: PageStack) -> str:
    page = pages.current
    tabs = [bar.tabText(bar.currentIndex()) for bar in page.findChildren(QTabBar) if bar.isVisible()]
    said = dict.fromkeys(sentence for request in page.shown_requests() for sentence in _sentences(request))
    return ". ".join([" › ".join([pages.entry.title, *tabs]), *said, *page.view_settings()]) + "."
