"""How the window names and edits a strategy's settings."""

from typing import TypeAlias

from PySide6.QtWidgets import QDoubleSpinBox, QSpinBox

from app.widgets.controls import number, whole_number
from core.decoding.strategies import FILTERS, OPTIONS, Method, Strategy
from core.jobs.wording import counted
from core.models.sources.catalogue import model_title
from core.models.units import without

Box: TypeAlias = QSpinBox | QDoubleSpinBox

ABOUT: dict[Method, str] = {
    "greedy": "Takes the most probable token at every step. It cannot undo a mistake.",
    "beam": "Keeps the best few partial texts by summed log-probability, and returns the best finished one.",
    "sample": "Applies the penalties, the temperature and each truncation in turn, and then draws.",
    "contrastive": "Of the few most probable tokens, takes one that is also unlike those before it.",
    "mbr": "Draws several texts, and returns the one that agrees most with the others.",
}
ABOUT_OWN = "The strategy and the rules in the model's generation_config.json, which transformers would use."

_ABOUT_MORE = {
    "groups": "Runs the beam's groups in turn, and each avoids the tokens that the earlier ones took.",
    "require": "Keeps beams in banks by how much of the phrases they have, so the result has them all.",
    "draft": "A small model drafts, and this one keeps or refuses each token. Its distribution is unchanged.",
}
_MAIN = {"beam": "width", "contrastive": "alpha", "mbr": "samples"}


def about(strategy: Strategy) -> str:
    """In one line."""
    if strategy.own:
        return ABOUT_OWN
    uses = {
        "groups": strategy.method == "beam" and strategy.groups > 1,
        "require": strategy.require,
        "draft": strategy.draft,
    }
    return " ".join(text for name, text in _ABOUT_MORE.items() if uses[name]) or ABOUT[strategy.method]


def setting_box(name: str) -> Box:
    setting = OPTIONS[name]
    box: Box
    if setting.whole:
        box = whole_number(setting.caption, int(setting.lowest), int(setting.highest), 0, setting.tip)
        box.setSingleStep(int(setting.step))
    else:
        box = number(setting.caption, setting.lowest, setting.highest, 0, setting.tip, setting.step)
    box.setSpecialValueText(setting.off)
    return box


def main_setting(strategy: Strategy) -> str | None:
    """The one that a column shows beside its title."""
    if strategy.own:
        return None
    if strategy.method != "sample":
        return _MAIN.get(strategy.method)
    return next((name for name in (*FILTERS[1:], FILTERS[0]) if name in strategy.settings()), FILTERS[0])


def title(strategy: Strategy, main: str | None) -> str:
    if main is None:
        return "Own settings" if strategy.own else "Greedy"
    setting, value = OPTIONS[main], strategy.value_of(main)
    return f"{setting.short} {setting.off if setting.off and not value else format(value, 'g')}"


def details(strategy: Strategy, main: str | None) -> str:
    """Whatever the title leaves out."""
    parts = [model_title(strategy.model)] if strategy.model else []
    if strategy.method in ("greedy", "sample") and (strategy.own or (main and main not in FILTERS)):
        parts.append(strategy.method)
    parts += [f"drafts by {model_title(strategy.draft)}"] if strategy.draft else []
    parts += [f"with “{phrase}”" for phrase in strategy.require]
    parts += [title(strategy, name) for name in strategy.settings() if name != main]
    parts += [counted(len(strategy.stop), "stop string")] if strategy.stop else []
    parts += ["own rules"] * (strategy.own_rules and not strategy.own)
    parts = [without("", strategy.ablate).strip()] * bool(strategy.ablate) + parts
    parts += [f"branch at {len(strategy.branch)}"] if strategy.branch else []
    return " · ".join(parts)
