"""Reads a set of prompts, with any references."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from core.data.files.opening import read_table
from core.data.files.skipping import report_skipped
from core.data.files.sources import files_of, is_table_name, source_name
from core.data.files.table import text_in, texts_in
from core.data.layouts.conversations import refuse_conversations
from core.data.layouts.known import apply_layouts
from core.data.options import ReadOptions
from core.evaluation.comparison import Item
from core.evaluation.line_files import items_of, read_lines
from core.evaluation.roles import KNOWN_NAMES, Role, detect_roles, report_unused
from core.jobs.errors import ClozelabError
from core.jobs.events import Event, Job, Notice, Steps
from core.jobs.requests import request_for
from core.jobs.wording import counted, listed


@dataclass(frozen=True, eq=False)
class PromptSet(Event):
    name: str
    items: Sequence[Item]


def read_prompts(source: Path, references: Sequence[Path] = (), encoding: str | None = None) -> Job:
    """One prompt a line; parallel text as SOURCE,TARGET; or a table, perhaps with a row a reference."""
    if is_table_name(source) and len(files_of(source)) == 1:
        if references:
            raise ClozelabError(f"{source.name} is a table, so its references must be columns of it.")
        items = yield from _from_table(source, encoding)
    else:
        inputs, *others = yield from read_lines([*files_of(source), *references], encoding)
        items = items_of(inputs, others)
        if empty := [line for line, text in enumerate(inputs, 1) if not text]:
            yield Notice(
                f"{source_name(source)}: skipped {counted(len(empty), 'row')} with no prompt (line "
                f"{listed(empty)})."
            )
    if not any(item.input for item in items):
        raise ClozelabError(f"{source_name(source)} has no prompts.")
    yield PromptSet(source_name(source), [item for item in items if item.input])


def _from_table(path: Path, encoding: str | None) -> Steps[list[Item]]:
    table = yield from read_table(path, KNOWN_NAMES, ReadOptions(encoding=encoding), one_column=True)
    table = yield from apply_layouts(table, "texts", labelled=False)
    refuse_conversations(table)
    roles = detect_roles(table)
    texts = [index for index, role in enumerate(roles) if role is Role.OUTPUT]
    prompts = (
        [table.source]
        if table.source is not None
        else [at for at, role in enumerate(roles) if role is Role.INPUT]
    )
    if not prompts and not texts:
        raise ClozelabError(f"{path.name} has no column of prompts. Call one “input”.")
    prompt = (prompts or texts)[0]
    texts = [index for index in texts if index != prompt and index not in table.bookkeeping]
    wanted = [index for index, role in enumerate(roles) if role is Role.REFERENCE] or texts
    names = listed(f"“{table.names[index]}”" for index in wanted)
    yield Notice(
        f"The prompts are “{table.names[prompt]}”" + (f", and the references {names}." if names else "."),
        False,
    )
    empty = [row.line for row in table.rows if not row.cells[prompt]]
    yield from report_skipped(table, {"with no prompt": empty}, len(table.rows) - len(empty))
    yield from report_unused(table, {prompt, *wanted, *table.bookkeeping})
    references = defaultdict[str, dict[str, None]](dict)
    for row in table.rows:
        given = (text for index in wanted for text in texts_in(table, row, index))
        references[text_in(table, row, prompt)] |= dict.fromkeys(given)
    return [Item(text, tuple(own)) for text, own in references.items()]


ReadPromptsRequest = request_for(read_prompts)
