"""A set of prompts, run through several strategies or models in batches."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from core.data.files.opening import read_table
from core.data.files.skipping import report_skipped
from core.data.files.sources import files_of, is_table_name, source_name
from core.data.files.table import text_in, texts_in
from core.data.layouts.conversations import refuse_conversations
from core.data.layouts.known import apply_layouts
from core.data.options import ReadOptions
from core.decoding.requests import GenerateRequest
from core.decoding.strategies import Strategy
from core.evaluation.comparison import Comparison, Item
from core.evaluation.line_files import items_of, read_lines
from core.evaluation.roles import KNOWN_NAMES, Role, detect_roles, report_unused
from core.jobs.errors import MAX_SEED, ClozelabError
from core.jobs.events import Event, Job, Notice, Progress, Steps, T
from core.jobs.wording import counted, distinct_names, listed
from core.models.sources.catalogue import model_title
from core.models.units import without

_MOST_ROWS = 96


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


def system_names(strategies: Sequence[Strategy]) -> list[str]:
    """The model is named only if there are several."""
    names, several = [], len({strategy.model for strategy in strategies}) > 1
    for strategy in strategies:
        parts = [f"{name} {value:g}" for name, value in strategy.settings().items()]
        if strategy.own:
            parts = ["own settings"]
        elif strategy.method == "beam":
            parts[0] = f"beam {strategy.width}"
        elif strategy.method == "greedy" or not parts:
            parts.insert(0, strategy.method)
        parts += ["stop strings"] * bool(strategy.stop) + ["branched"] * bool(strategy.branch)
        parts += ["own rules"] * (strategy.own_rules and not strategy.own)
        name = without(", ".join(parts), strategy.ablate)
        names.append(f"{model_title(strategy.model)}: {name}" if several else name)
    return distinct_names(names)


@dataclass(frozen=True)
class WriteRequest:
    """Prompt i gets what the Decoding page writes for it with the seed raised by i."""

    prompts: PromptSet
    settings: GenerateRequest  # its prompt goes before each of the set's, and each strategy names its model
    most: int | None = None

    def write(self) -> Steps[Comparison]:
        from core.decoding.generate import Writer
        from core.decoding.lockstep import batches_of, lockstep
        from core.decoding.prompts import encode_prompt
        from core.decoding.searches import start_search

        items, strategies, prefix = (
            self.prompts.items[: self.most],
            self.settings.strategies,
            self.settings.prompt,
        )
        prefix += " " * prefix.endswith(":")
        names = system_names(strategies)
        outputs, done = {name: [""] * len(items) for name in names}, 0
        for name, given in zip(names, strategies, strict=True):
            model, _, strategy = yield from replace(self.settings, strategies=(given,)).open_column()
            searches, said = [], defaultdict[str, list[int]](list)
            for index, item in enumerate(items):
                encoding = encode_prompt(
                    model, replace(self.settings.as_prompt(), text=prefix + item.input), strategy
                )
                encoded = yield from _collecting(encoding, said, index + 1)
                searches.append(
                    start_search(strategy, encoded, (self.settings.seed + index) % (MAX_SEED + 1))
                )
            if not strategy.own_rules:
                yield from model.report_own_decoding(" The strategy “own” uses them.")
            for batch in batches_of(searches, _MOST_ROWS):
                running = [searches[index] for index in batch]
                for _ in lockstep(model, running):
                    ended = sum(not search.running for search in running)
                    yield Progress("Writing outputs", done + ended, len(items) * len(names))
                done += len(batch)
            outputs[name] = [Writer(each.prompt).continuation(each.best).text for each in searches]
            cut = sum(each.best.ending == "token limit" for each in searches)
            for text, numbers in list(said.items())[:1]:
                others = {number for own in said.values() for number in own} - {numbers[0]}
                yield Notice(
                    f"Prompt {numbers[0]}: {text}"
                    + f" The like holds for {len(others):,} more." * bool(others)
                )
            if cut:
                yield Notice(f"{name}: {counted(cut, 'output')} stopped at the token limit.", warning=False)
        models = listed(dict.fromkeys(model_title(strategy.model) for strategy in strategies), 3)
        return Comparison(f"{models} on {self.prompts.name}", items, outputs)


def _collecting(steps: Steps[T], said: dict[str, list[int]], number: int) -> Steps[T]:
    """A notice about one prompt would come again for hundreds, so they are gathered."""
    yield Progress("Reading the prompts")
    try:
        while True:
            event = next(steps)
            if isinstance(event, Notice):
                said[event.text].append(number)
            else:
                yield event
    except StopIteration as end:
        value: T = end.value
        return value
