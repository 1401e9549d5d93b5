"""How the window names and edits a strategy's settings."""

from dataclasses import replace
from typing import Any, TypeAlias

from PySide6.QtWidgets import QDoubleSpinBox, QSpinBox

from app.widgets.controls import number, whole_number
from core.decoding.strategies import OPTIONS, Method, Strategy
from core.jobs.wording import counted
from core.models.sources.catalogue import model_title
from core.models.units import without

Box: TypeAlias = QSpinBox | QDoubleSpinBox

ABOUT: dict[Method, str] = {
    "greedy": "Takes the most probable token at every step. It cannot undo a mistake.",
    "beam": "Keeps the best few partial texts by summed log-probability, and returns the best finished one.",
    "sample": "Applies penalties, temperature, top-k, top-p and min-p in that order, and then draws.",
}
ABOUT_OWN = "The strategy and the rules in the model's generation_config.json, which transformers would use."

FILTERS = tuple(name for name, option in OPTIONS.items() if option.methods == ("sample",))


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


def value_of(strategy: Strategy, name: str) -> Any:
    return getattr(strategy, OPTIONS[name].field)


def with_setting(strategy: Strategy, name: str, value: float) -> Strategy:
    """The strategy with that setting, turned into a method that has it if need be."""
    option = OPTIONS[name]
    method = strategy.method if strategy.method in option.methods else option.methods[0]
    changes: dict[str, Any] = {option.field: int(value) if option.whole else value}
    return replace(strategy, method=method, own=False, **changes)


def main_setting(strategy: Strategy) -> str | None:
    """The one that a column shows beside its title."""
    if strategy.own:
        return None
    if strategy.method != "sample":
        return "width" if strategy.method == "beam" else None
    return next((name for name in (*FILTERS[1:], FILTERS[0]) if name in strategy.settings()), FILTERS[0])


def title(strategy: Strategy, main: str | None) -> str:
    if main is None:
        return "Own settings" if strategy.own else "Greedy"
    setting, value = OPTIONS[main], value_of(strategy, main)
    return f"{setting.short} {setting.off if setting.off and not value else format(value, 'g')}"


def details(strategy: Strategy, main: str | None) -> str:
    """Whatever the title leaves out."""
    parts = [model_title(strategy.model)] if strategy.model else []
    if strategy.method != "beam" and (strategy.own or (main and len(OPTIONS[main].methods) > 1)):
        parts.append(strategy.method)
    parts += [title(strategy, name) for name in strategy.settings() if name != main]
    parts += [counted(len(strategy.stop), "stop string")] if strategy.stop else []
    parts += ["own rules"] * (strategy.own_rules and not strategy.own)
    parts = [without("", strategy.ablate).strip()] * bool(strategy.ablate) + parts
    parts += [f"branch at {len(strategy.branch)}"] if strategy.branch else []
    return " · ".join(parts)
