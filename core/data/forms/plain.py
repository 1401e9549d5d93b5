"""Text with no labels: one file of prose, or a table's column."""

import re
from dataclasses import replace
from typing import Any

from core.data.examples import UNKNOWN, Example, LabelledData
from core.data.files.sources import is_table_name
from core.data.files.table import Row, Table, text_in
from core.data.files.text import Text
from core.data.forms.columns import CLASS_NAMES, TEXT_NAMES, Chosen, with_guessed_text, with_named_text
from core.data.forms.form import Captions, DataForm, Reading
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.jobs.mentions import flag, hint

_LONGEST = 4000  # characters; a longer text is divided, so that some of it can be held out
_PARAGRAPH, _LINE = r"^(?:[^\S\n]*\S[^\n]*\n?)+", r"^[^\n]+"
# Unicode's other line breaks. BERT's tokenizer would drop some, and so join the words on their two sides.
_OTHER_BREAKS = re.compile("[\v\f\x1c-\x1e\x85\u2028\u2029]")


def from_wikitext(text: str) -> str:
    return re.sub(r" @(.)@ ", r"\1", text).replace("<unk>", UNKNOWN)


class Plain(DataForm):
    name, task, captions = "plain", "causal", Captions("Text", None, None)
    own_options, sources = ("documents",), ("sample",)

    def read_text(self, text: Text, reading: Reading) -> Steps[LabelledData]:
        path, options = reading.path, reading.options
        if not options.documents and (is_table_name(path) or options.text or options.separator):
            return (yield from super().read_text(text, reading))
        content = _OTHER_BREAKS.sub(" ", text.content)
        if re.search(r"^ = .* = $", content, re.MULTILINE):
            yield Notice(
                f"{path.name} is WikiText: <unk> is the unknown token, and @-@ is undone.", warning=False
            )
            content = from_wikitext(content)
        breaks = options.documents or (yield from _guess_breaks(path.name, content))
        examples, line, counted_to = [], 1, 0
        for found in re.finditer(_PARAGRAPH if breaks == "blank" else _LINE, content, re.MULTILINE):
            line, counted_to = line + content.count("\n", counted_to, found.start()), found.start()
            parts = re.findall(rf"(?s).{{1,{_LONGEST}}}(?!\S)|.{{1,{_LONGEST}}}", found[0])
            examples += [Example(part.strip(), line=line) for part in parts if part.strip()]
        if not examples:
            raise ClozelabError(f"{path.name} is empty.")
        guessed = replace(options, encoding=text.encoding, documents=breaks)
        return LabelledData(path, tuple(examples), guessed, "plain text")

    def choose_columns(self, table: Table, given: Chosen, *, labelled: bool) -> Chosen:
        label = next(
            (at for at in table.named(CLASS_NAMES, given.others(table)) if table.profile(at).words < 3), None
        )
        chosen = with_named_text(table, replace(given, label=label), TEXT_NAMES, pairs=False)
        if chosen.text is None and table.named(["instruction"]):
            raise ClozelabError(
                f"{table.name} has no one column with the whole text. Choose one{hint('text_column')}."
            )
        if (
            given.text is None
            and table.named(("completion", "response"))
            and table.named(["prompt"], [chosen.text or 0])
        ):
            raise ClozelabError(
                f"{table.name} has prompts and their answers, which {flag('task', 'seq2seq')} takes. "
                "To learn from only "
                f"one of its columns, choose it{hint('text_column')}."
            )
        return replace(with_guessed_text(table, chosen, pairs=False), label=None)

    def example(self, table: Table, row: Row, chosen: Chosen) -> Example | str:
        assert chosen.text is not None
        text = _OTHER_BREAKS.sub(" ", text_in(table, row, chosen.text))
        return Example(text, line=row.line) if text else "with no text"

    def preview(self, example: Example) -> dict[str, Any]:
        return {"text": example.text.replace(UNKNOWN, "<unk>")}

    def write(self, example: Example) -> dict[str, Any]:
        return {"text": example.text}


def _guess_breaks(name: str, text: str) -> Steps[str]:
    """Empty lines divide the texts, unless they are so few that they look like strays."""
    paragraphs = len(re.findall(_PARAGRAPH, text, re.MULTILINE))
    lines = sum(not line.isspace() for line in re.findall(_LINE, text, re.MULTILINE))
    if paragraphs < 2:
        return "line"
    if lines <= (3 if paragraphs <= 3 else 50) * paragraphs:
        return "blank"
    yield Notice(
        f"{name} has few empty lines, so each of its {lines:,} lines is a text. If they mark its "
        f"{paragraphs:,} texts, say so{hint('documents', 'blank')}.",
        warning=False,
    )
    return "line"


PLAIN = Plain()
