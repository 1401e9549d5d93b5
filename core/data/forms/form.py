"""What a form of data must do: read examples, check them, show one, and write one."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from core.data.examples import Example, LabelledData, TableRead, count_duplicates
from core.data.files.cells import Unlabelled, is_nested
from core.data.files.delimited import delimited_table
from core.data.files.opening import open_file
from core.data.files.parallel import labelled_table
from core.data.files.skipping import report_skipped
from core.data.files.sources import Source, parts_of, source_name
from core.data.files.table import Row, Table
from core.data.files.text import Text
from core.data.forms.columns import KNOWN_NAMES, Chosen, unused_texts
from core.data.layouts.conversations import conversation_column, refuse_conversations
from core.data.layouts.known import apply_layouts
from core.data.options import ReadOptions
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Progress, Steps
from core.jobs.mentions import flag, hint


class Captions(NamedTuple):
    """What a form calls its three columns. None for one that it does not have."""

    text: str
    pair: str | None
    label: str | None


@dataclass(frozen=True)
class Reading:
    """One request to read a file."""

    path: Path
    options: ReadOptions = field(default_factory=ReadOptions)
    labelled: bool = True
    borrowed: bool = False  # the columns were chosen for another file, so this one may lack them
    more: tuple[Path, ...] = ()  # files to read after `path`

    @classmethod
    def of(cls, source: Source, options: ReadOptions, *, borrowed: bool = False) -> Self:
        first, *more = parts_of(source)
        return cls(first, options, borrowed=borrowed, more=tuple(more))

    @property
    def source(self) -> Source:
        return (self.path, *self.more)


class DataForm(ABC):
    name: str
    task: str  # that takes it, for advice
    captions = Captions("Text", "Second text", "Label")
    known_names: Collection[str] = KNOWN_NAMES
    label_is_text = False
    needs_pair = takes_conversations = False
    own_options: Collection[str] = ()  # the fields of ReadOptions that only some forms use
    sources: Collection[str] = ()  # what it reads besides a file: "sample", "folder" or "parallel"
    parallel_names = ("text", "label")  # of the columns that two parallel files give

    def read(self, reading: Reading) -> Steps[LabelledData]:
        labelled = reading.labelled and self.captions.label is not None
        reading = replace(reading, labelled=labelled)
        opened = yield from open_file(reading.path, self.known_names, reading.options, labelled=labelled)
        if isinstance(opened, Text):
            return (yield from self.read_text(opened, reading))
        return (yield from self.read_table(opened, reading))

    def read_parallel(self, reading: Reading) -> Steps[LabelledData]:
        name = source_name(reading.path)
        if "parallel" not in self.sources:
            raise ClozelabError(
                f"Two files ({name}) are parallel text, which {flag('task', self.task)} does not take."
            )
        table = yield from labelled_table(
            reading.path, self.parallel_names, self.known_names, reading.options
        )
        return (yield from self.read_table(table, reading))

    def read_text(self, text: Text, reading: Reading) -> Steps[LabelledData]:
        table = yield from delimited_table(
            reading.path, text, self.known_names, reading.options, one_column=not reading.labelled
        )
        return (yield from self.read_table(table, reading))

    def read_table(self, table: Table, reading: Reading) -> Steps[LabelledData]:
        table = yield from apply_layouts(table, self.name, labelled=reading.labelled)
        yield TableRead(table)
        chosen = yield from self._columns(table, reading)
        examples, skipped = list[Example](), defaultdict[str, list[int]](list)
        for done, row in enumerate(table.rows):
            if done % 20_000 == 0:
                yield Progress(f"Reading {table.name}", done, len(table.rows))
            cell = "" if chosen.label is None else row.cells[chosen.label]
            found = cell.why if isinstance(cell, Unlabelled) else self.example(table, row, chosen)
            if isinstance(found, str):
                skipped[found].append(row.line)
            else:
                examples.append(found)
        advice = f"Check the columns; or, if that is meant, allow it{hint('allow_skipping')}."
        yield from report_skipped(
            table,
            skipped,
            len(examples),
            allowed=reading.options.allow_skipping or not reading.labelled,
            advice=advice,
        )
        data = self.data_of(table, reading, chosen, examples)
        if data.unused:
            unused = list(map(table.names.index, data.unused))
            may_pair = (
                self.captions.pair
                and chosen.pair is None
                and any(table.profile(at).holds_prose for at in unused)
            )
            second = f" If one is a second text, choose it{hint('pair_column')}." * bool(may_pair)
            names = table.quoted(unused)
            yield Notice(f"{table.name}: the text in {names} is not used.{second}")
        return (yield from self.finish(data, chosen)) if reading.labelled else data

    def _columns(self, table: Table, reading: Reading) -> Steps[Chosen]:
        options = reading.options if reading.labelled else replace(reading.options, label=None)
        try:
            chosen = self._choose(table, options, reading.labelled)
        except ClozelabError:
            if not reading.borrowed:
                raise
            guessing = replace(options, text=None, pair="" if options.pair == "" else None, label=None)
            chosen = self._choose(table, guessing, reading.labelled)
            yield Notice(f"{table.name} has other columns, so {self._roles(table, chosen)}.")
        else:
            if chosen.rivals and chosen.label is not None:
                yield Notice(
                    f"{table.name}: its {str(self.captions.label).lower()} is taken from "
                    f"{table.quoted([chosen.label])}, and not from {table.quoted(chosen.rivals)}. Choose the "
                    f"column if that is wrong{hint('label_column')}."
                )
            # Of two columns, only the direction between two named texts is a real guess.
            if chosen.guessed and (len(table.names) > 2 or (table.has_header and self.label_is_text)):
                yield Notice(
                    f"{table.name}: going by the columns' contents, {self._roles(table, chosen)}.", False
                )
        return chosen

    def _choose(self, table: Table, options: ReadOptions, labelled: bool) -> Chosen:
        given = Chosen.given(table, options)
        if given.text is None and not table.named(["text"]):
            columns = range(len(table.names))
            if not self.takes_conversations or conversation_column(table, columns) is None:
                refuse_conversations(table)
        chosen = self.choose_columns(table, given, labelled=labelled)
        for index in {chosen.text, chosen.pair} - {given.text, given.pair, None}:
            self.check_text_column(table, index)
        return chosen

    def _roles(self, table: Table, chosen: Chosen) -> str:
        roles = zip(self.captions, (chosen.text, chosen.pair, chosen.label), strict=True)
        first, *rest = [(role.lower(), table.names[at]) for role, at in roles if role and at is not None]
        verb = "are" if first[0].endswith("s") else "is"
        others = (f"its {role} from “{name}”" for role, name in rest)
        return ", ".join([f"its {first[0]} {verb} taken from “{first[1]}”", *others])

    def data_of(
        self, table: Table, reading: Reading, chosen: Chosen, examples: Sequence[Example]
    ) -> LabelledData:
        text, pair, label = (
            None if at is None else table.names[at] for at in (chosen.text, chosen.pair, chosen.label)
        )
        found = replace(
            reading.options,
            text=text,
            pair=pair or "",
            label=label,
            header=table.has_header,
            encoding=table.encoding,
            separator=table.separator,
        )
        # A file to predict for may have its labels too, and all its columns are written out again.
        unused = (
            tuple(table.names[index] for index in unused_texts(table, chosen, categories=self.label_is_text))
            if reading.labelled or not self.captions.label
            else ()
        )
        return LabelledData(reading.path, tuple(examples), found, table.format, table=table, unused=unused)

    def check_text_column(self, table: Table, index: int | None) -> None:
        """For a column that was guessed. The user may choose one whose texts only look like lists."""
        assert index is not None
        if any(map(is_nested, table.profile(index).cells)) or not table.profile(index).structures:
            return  # `text_in` knows a real list, and names its row
        raise ClozelabError(
            f"{table.name}: “{table.names[index]}” holds lists or objects, not text. Choose the column with "
            f"the text{hint('text_column')}; choose this one if it is meant as it is written."
        )

    @abstractmethod
    def choose_columns(self, table: Table, given: Chosen, *, labelled: bool) -> Chosen: ...

    @abstractmethod
    def example(self, table: Table, row: Row, chosen: Chosen) -> Example | str:
        """A row's example; or why it has none, worded to follow “3 rows”."""

    def finish(self, data: LabelledData, chosen: Chosen) -> Steps[LabelledData]:
        """A last pass over the examples, for whatever needs all the labels."""
        yield from ()
        return data

    def reconciled(self, data: LabelledData) -> LabelledData:
        """The examples of several files, with one spelling for each label."""
        return data

    def recognises(self, table: Table) -> str | None:
        """What the table holds, if it is plainly of this form. A refusal then points to this task."""
        return None

    def check(self, data: LabelledData) -> None:  # noqa: B027 - most forms need no check
        """Refuse data that nothing can be learned from."""

    def trimmed(self, text: str) -> str:
        """A typed text, as it would be read from a file."""
        return text.strip()

    def unlabelled(self, text: str, pair: str | None = None) -> Example:
        """An example to predict for."""
        return Example(text, pair=pair)

    def preview(self, example: Example) -> dict[str, Any]:
        """An example's parts, by the names that `inspect-data` gives them."""
        pair = {} if example.pair is None else {"pair": example.pair}
        return {"text": example.text, **pair, "label": example.label}

    def write(self, example: Example) -> dict[str, Any]:
        """A record that `read` gives this example for."""
        texts = (
            {"text": example.text} if example.pair is None else {"text1": example.text, "text2": example.pair}
        )
        return texts | {"label": example.label}

    def duplicates(self, examples: Sequence[Example]) -> tuple[int, int]:
        """How many examples repeat an earlier one's text, and how many of those contradict it."""
        return count_duplicates(examples)

    def split_key(self, example: Example) -> tuple[str, str]:
        """Examples with one key stay on one side of a split."""
        shared = self.context(example)
        return (
            (example.text.casefold(), (example.pair or "").casefold())
            if shared is None
            else ("", shared.casefold())
        )

    def context(self, example: Example) -> str | None:
        """A text that several examples share, so that they are not independent."""
        return None

    def stratum(self, example: Example) -> str:
        """Its class for a stratified split."""
        return ""
