"""Examples from text with no columns: one file of prose, or two that match line by line."""

import re
from pathlib import Path

from core.data.files.text import read_text
from core.data.forms.examples import UNKNOWN, Example, LabelledData, files_of, report_skipped
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps

_LONGEST = 4000  # characters; a longer text is divided, so that some of it can be held out


def from_wikitext(text: str) -> str:
    return re.sub(r" @(.)@ ", r"\1", text).replace("<unk>", UNKNOWN)


def read_plain(path: Path) -> Steps[LabelledData]:
    """Each paragraph is an example; or each line, if no empty line marks paragraphs."""
    text = yield from read_text(path)
    if re.search(r"^ = .* = $", text, re.MULTILINE):
        yield Notice(
            f"{path.name} is WikiText: <unk> is the unknown token, and @-@ is undone.", warning=False
        )
        text = from_wikitext(text)
    paragraph = r"(?:[^\n]*\S[^\n]*\n?)+" if re.search(r"\S\s*\n[^\S\n]*\n\s*\S", text) else r"[^\n]+"
    examples, line, counted_to = [], 1, 0
    for found in re.finditer(f"^{paragraph}", text, re.MULTILINE):
        line, counted_to = line + text.count("\n", counted_to, found.start()), found.start()
        parts = re.findall(rf"(?s).{{1,{_LONGEST}}}(?!\S)|.{{1,{_LONGEST}}}", found[0])
        examples += [Example(part.strip(), line=line) for part in parts if part.strip()]
    if not examples:
        raise ClozelabError(f"{path.name} is empty.")
    return LabelledData(path, "plain", tuple(examples))


def read_parallel(source: Path) -> Steps[LabelledData]:
    first, second = files_of(source)
    sources, targets = (
        (yield from read_text(first)).rstrip().split("\n"),
        (yield from read_text(second)).rstrip().split("\n"),
    )
    if len(sources) != len(targets):
        raise ClozelabError(
            f"{first.name} has {len(sources):,} lines and {second.name} has {len(targets):,}. "
            "Parallel files must match line by line."
        )
    pairs = enumerate(zip(sources, targets, strict=True), 1)
    read = [Example(text.strip(), target.strip(), line=line) for line, (text, target) in pairs]
    examples = tuple(each for each in read if each.text and each.label)
    if not examples:
        raise ClozelabError(f"{first.name} and {second.name} have no line with text in both.")
    yield from report_skipped(
        source, [each.line for each in read if bool(each.text) != bool(each.label)], "with one side empty"
    )
    return LabelledData(source, "texts", examples)
