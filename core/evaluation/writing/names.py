"""What a strategy is called as a system of an evaluation, and as a point of a sweep."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from core.decoding.strategies import OPTIONS, Strategy
from core.jobs.errors import ClozelabError
from core.jobs.wording import distinct_names
from core.models.sources.catalogue import model_title
from core.models.units import without

SWEPT = tuple(name for name, option in OPTIONS.items() if option.sweep)
MOST_VALUES = 12


def system_names(strategies: Sequence[Strategy], leaving_out: str = "") -> list[str]:
    """The model is named only if there are several. `leaving_out` is a setting."""
    names, several = [], len({strategy.model for strategy in strategies}) > 1
    for strategy in strategies:
        settings = {name: value for name, value in strategy.settings().items() if name != leaving_out}
        parts = [f"{name} {value:g}" for name, value in settings.items()]
        if strategy.own:
            parts = ["own settings"]
        elif "width" in settings:
            parts[0] = f"beam {strategy.width}"
        elif strategy.method != "sample" or not parts:
            parts.insert(0, strategy.method)
        parts += ["stop strings"] * bool(strategy.stop) + ["branched"] * bool(strategy.branch)
        parts += ["own rules"] * (strategy.own_rules and not strategy.own)
        parts += ["required phrases"] * bool(strategy.require) + ["drafted"] * bool(strategy.draft)
        name = without(", ".join(parts), strategy.ablate)
        names.append(f"{model_title(strategy.model)}: {name}" if several else name)
    return distinct_names(names)


@dataclass(frozen=True)
class Sweep:
    setting: str
    values: tuple[float, ...] = ()  # by default, the setting's usual ones

    def __post_init__(self) -> None:
        if len(self.values) > MOST_VALUES:
            raise ClozelabError(f"A sweep takes up to {MOST_VALUES} values.")
        if OPTIONS[self.setting].whole and any(value % 1 for value in self.values):
            raise ClozelabError(f"{self.setting} needs whole numbers.")

    def systems(self, strategies: Sequence[Strategy]) -> dict[str, Strategy]:
        """A strategy that has the setting becomes one system for each value. The others stay one."""
        option, systems = OPTIONS[self.setting], {}
        # Those that differ only in the swept setting would give the same curve.
        strategies = list(
            dict.fromkeys(
                replace(each, **{option.field: getattr(Strategy, option.field)}) for each in strategies
            )
        )
        for name, strategy in zip(system_names(strategies, self.setting), strategies, strict=True):
            if strategy.method in option.methods and not strategy.own:
                for value in sorted(self.values or option.sweep, key=option.place_of):
                    systems[f"{name} @ {self.setting} {value:g}"] = strategy.with_setting(self.setting, value)
            else:
                systems[name] = strategy
        for each in systems.values():
            each.check_groups()
        if not any(map(swept_value, systems)):
            raise ClozelabError(
                f"No strategy has {self.setting}. Add {option.methods[0]}, or sweep another setting."
            )
        return systems


def swept_value(system: str) -> tuple[str, str, float] | None:
    """The strategy, the setting and its value, from a name that a sweep gave."""
    found = re.fullmatch(r"(.+) @ ([a-z-]+) (-?\d+(?:\.\d+)?(?:e[-+]\d+)?)", system)
    return (found[1], found[2], float(found[3])) if found else None
