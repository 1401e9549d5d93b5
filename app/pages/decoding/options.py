"""How the window names, explains and edits a strategy's settings."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from PySide6.QtWidgets import QDoubleSpinBox, QSpinBox

from app.widgets.controls import number, whole_number
from core.decoding.strategies import OPTIONS, Method, Strategy
from core.jobs.wording import counted
from core.models.sources.catalogue import model_title

Box: TypeAlias = QSpinBox | QDoubleSpinBox

ABOUT: dict[Method, str] = {
    "greedy": "Takes the most probable token at every step. It cannot undo a mistake.",
    "beam": "Keeps the best few partial texts by summed log-probability, and returns the best finished one.",
    "sample": "Applies penalties, temperature, top-k, top-p and min-p in that order, and then draws.",
}


@dataclass(frozen=True)
class Setting:
    caption: str
    short: str
    lowest: float
    highest: float
    step: float
    tip: str
    sweep: tuple[float, ...] = ()
    off: str = ""  # what the lowest value is called


SETTINGS = {
    "width": Setting("Beam width", "Beam", 1, 16, 1, "How many partial texts are kept.", (1, 2, 4, 8)),
    "length-penalty": Setting(
        "Length penalty",
        "Length",
        -10,
        10,
        0.5,
        "A finished text scores its summed log-probability ÷ length^penalty. Higher favours longer texts.",
        (0, 0.5, 1, 2),
    ),
    "temperature": Setting(
        "Temperature",
        "τ",
        0,
        10,
        0.1,
        "P(w) ∝ exp(score / τ). Below 1 it is safer, and above 1 wilder. 0 is greedy.",
        (0.3, 0.7, 1, 1.3, 1.8),
    ),
    "top-k": Setting(
        "Top-k",
        "Top-k",
        0,
        999_999,
        5,
        "Keep only the k most probable tokens. A larger k is more diverse and riskier.",
        (2, 5, 20, 100, 1000),
        "off",
    ),
    "top-p": Setting(
        "Top-p",
        "Top-p",
        0,
        1,
        0.05,
        "Keep the smallest set of most probable tokens whose mass reaches p.",
        (0.3, 0.6, 0.8, 0.9, 0.99),
    ),
    "min-p": Setting(
        "Min-p",
        "Min-p",
        0,
        1,
        0.01,
        "Keep the tokens whose probability is at least this share of the best one's.",
        (0.5, 0.2, 0.1, 0.05, 0.01),
        "off",
    ),
    "repetition-penalty": Setting(
        "Repetition penalty",
        "Penalty",
        0.1,
        10,
        0.1,
        "The score of a token that is already there is divided by this, or multiplied if it is negative.",
        (1, 1.1, 1.3, 1.6, 2),
    ),
    "no-repeat-ngram": Setting(
        "N-gram ban", "Ban", 0, 100, 1, "No run of this many tokens may occur twice.", (0, 4, 3, 2, 1), "off"
    ),
    "masks": Setting(
        "Appended masks",
        "Masks",
        1,
        32,
        1,
        "For an encoder: how many masks stand between the text and [SEP]. The first of them is filled. "
        "With one, the model knows that the text is about to end.",
    ),
}
FILTERS = ("temperature", "top-k", "top-p", "min-p")


def setting_box(name: str) -> Box:
    setting = SETTINGS[name]
    box: Box
    if OPTIONS[name].whole:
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
    return replace(strategy, method=method, **changes)


def main_setting(strategy: Strategy) -> str | None:
    """The one that a column shows beside its title."""
    if strategy.method != "sample":
        return "width" if strategy.method == "beam" else None
    return next((name for name in (*FILTERS[1:], FILTERS[0]) if name in strategy.settings()), FILTERS[0])


def title(strategy: Strategy, main: str | None) -> str:
    if main is None:
        return "Greedy"
    setting, value = SETTINGS[main], value_of(strategy, main)
    return f"{setting.short} {setting.off if setting.off and not value else format(value, 'g')}"


def details(strategy: Strategy, main: str | None) -> str:
    """Whatever the title leaves out."""
    parts = [model_title(strategy.model)] if strategy.model else []
    if main and len(OPTIONS[main].methods) > 1 and strategy.method != "beam":
        parts.append(strategy.method)
    parts += [title(strategy, name) for name in strategy.settings() if name != main]
    parts += [counted(len(strategy.stop), "stop string")] if strategy.stop else []
    parts += [f"branch at {len(strategy.branch)}"] if strategy.branch else []
    return " · ".join(parts)
