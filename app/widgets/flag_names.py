"""The engine's messages name a command's flags. In the window they name the controls that do the same."""

import re

from core.tasks.registry import TASKS

_READ_AS = {
    "separator": "Separator",
    "skip-label": "Leave out a label",
    "whole-labels": "A label such as a|b is one class",
    "allow-skipping": "Go on even if most rows are skipped",
    "documents": "Texts",
}
_ELSEWHERE = {
    "alternate": "Read as › Pairs on alternate lines",
    "no-formula-guard": "Use › Escape spreadsheet formulas",
    "format": "Use › Export for transformers",
    "max-length": "Advanced › Max tokens",
}


def in_window_terms(message: str) -> str:
    def task(found: re.Match[str]) -> str:
        return f"the task “{TASKS[found[1]].title}”" if found[1] in TASKS else found[0]

    def control(found: re.Match[str]) -> str:
        if found[1] in _READ_AS:
            return f" (on Fine-tune: Read as › {_READ_AS[found[1]]})"
        if found[1] in _ELSEWHERE:
            return f" ({_ELSEWHERE[found[1]]})"
        return "" if found[1] in ("encoding", "epochs", "split") or found[1].endswith("-column") else found[0]

    message = re.sub(r"; a command takes it as --\w+-column", "", message)
    message = message.replace("give the second as --pair-column", "choose the second text too")
    return re.sub(r" \(--([a-z-]+)[^()]*\)", control, re.sub(r"--task (\w+)", task, message))
