"""Where a command's message has an option's flag, the window's has its control."""

from collections.abc import Sequence

from core.jobs.mentions import Mention
from core.tasks.registry import TASKS

_READ_AS = {
    "separator": "Separator",
    "skip_label": "Leave out a label",
    "whole_labels": "A label such as a|b is one class",
    "allow_skipping": "Go on even if most rows are skipped",
    "documents": "Texts",
}
_ELSEWHERE = {
    "alternate": "Read as › Pairs on alternate lines",
    "no_formula_guard": "Use › Escape spreadsheet formulas",
    "format": "Use › Export for transformers",
    "max_length": "Advanced › Max tokens",
}


def _in_window(mention: Mention) -> str:
    if mention.name == "task" and mention.value in TASKS:
        return f"the task “{TASKS[mention.value].title}”"
    if not mention.is_hint:
        return f"“{mention.name.replace('_', ' ')} {mention.value}".rstrip() + "”"
    if mention.name in _READ_AS:
        return f" (on Fine-tune: Read as › {_READ_AS[mention.name]})"
    return f" ({_ELSEWHERE[mention.name]})" if mention.name in _ELSEWHERE else ""  # the sentence names it


def in_window_terms(message: str, options: Sequence[Mention]) -> str:
    for mention in sorted(options, key=lambda each: -len(str(each))):  # one spelling may hold another
        message = message.replace(str(mention), _in_window(mention))
    return message
