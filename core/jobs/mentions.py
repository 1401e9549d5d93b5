"""A message names an option as data, so that a command can show its flag, and the window its control.

    ClozelabError(f"The file has two splits. Choose one{hint('split')}.")

That error reads "… Choose one (--split).", and its `options` has the `Mention`.
"""

import re
from typing import NamedTuple

# Unicode keeps these characters for a program's own use. An error or a notice takes them out again.
_MARKED = re.compile("\ufdd0([a-z_]+)\ufdd1([^\ufdd0-\ufdd3]*)([\ufdd2\ufdd3])")


class Mention(NamedTuple):
    name: str  # as its flag is, with underscores
    value: str
    is_hint: bool  # it stands in brackets, after words that say the same

    def __str__(self) -> str:
        joint = "=" if self.value.startswith("-") else " "  # or the value would be taken for a flag
        spelled = f"--{self.name.replace('_', '-')}{joint}{self.value}".rstrip()
        return f" ({spelled})" if self.is_hint else spelled


def flag(name: str, value: object = "") -> str:
    """For an option that is a part of the sentence."""
    return f"\ufdd0{name}\ufdd1{value}\ufdd2"


def hint(name: str, value: object = "") -> str:
    return f"\ufdd0{name}\ufdd1{value}\ufdd3"


def take_mentions(message: str) -> tuple[str, tuple[Mention, ...]]:
    """The message as a command spells it, and the options that it names."""
    found: list[Mention] = []

    def spell(marked: re.Match[str]) -> str:
        found.append(Mention(marked[1], marked[2], marked[3] == "\ufdd3"))
        return str(found[-1])

    return _MARKED.sub(spell, message), tuple(found)
