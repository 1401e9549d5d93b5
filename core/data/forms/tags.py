"""A tag for each word: from a word on each line, from lists of words and tags, or from character spans."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, cast

from core.data.examples import Example, LabelledData, TableRead
from core.data.files.cells import cell_of, structure_of, untrimmed
from core.data.files.conll import conll_table
from core.data.files.sources import suffix_of
from core.data.files.table import Row, Table, plain_name, text_in
from core.data.files.text import Text
from core.data.forms.classes import check_classes
from core.data.forms.columns import TEXT_NAMES, Chosen, is_note, with_guessed_text, with_named_text
from core.data.forms.form import Captions, DataForm, Reading
from core.data.forms.spans import CUT, Span, Tagged, spans_of, tag_words
from core.data.forms.word_rows import (
    Sentence,
    conll_columns,
    has_word_rows,
    sentence,
    sentences_of,
    starts_of,
)
from core.data.labels.doubts import report_near_matches
from core.data.labels.entities import are_entity_tags, as_iob2, tidy_tag
from core.data.labels.names import counts_in_order
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.jobs.mentions import hint
from core.jobs.wording import counted, listed

_WORD_NAMES = ("tokens", "words", "token", "word")
_TAG_NAMES = ("nertags", "tags", "labels", "upos", "tag", "label", "ner")
_SPAN_NAMES = ("entities", "spans", "label", "labels", "annotations", "ner", "ents", "mentions")
_SENTENCE_NAMES = ("text", "sentence")


class Tags(DataForm):
    name, task, captions = "tags", "tagging", Captions("Words", None, "Tags")
    known_names = frozenset((*_WORD_NAMES, *_SENTENCE_NAMES, *_TAG_NAMES, *_SPAN_NAMES))
    sources, parallel_names = ("parallel",), ("words", "tags")

    def read_text(self, text: Text, reading: Reading) -> Steps[LabelledData]:
        if text.raw.startswith("#FORMAT=WebAnno"):
            raise ClozelabError(
                f"{reading.path.name} is WebAnno TSV, which is not read. Export it as CoNLL 2002."
            )
        has_commas = suffix_of(reading.path) == ".csv" and all("," in line for line in text.lines[:3])
        if reading.options.separator not in (None, "space") or has_commas or _is_table(text.content):
            return (yield from super().read_text(text, reading))
        if reading.labelled or _is_in_columns(text.content):
            return (yield from self._read_conll(text, reading))
        examples = [
            Sentence(line.rstrip(), line=number) for number, line in enumerate(text.lines, 1) if line.strip()
        ]
        if not examples:
            raise ClozelabError(f"{reading.path.name} has no sentences.")
        found = replace(reading.options, encoding=text.encoding)
        return LabelledData(reading.path, tuple(examples), found, "a sentence on each line")

    def _read_conll(self, text: Text, reading: Reading) -> Steps[LabelledData]:
        table, starts = conll_table(reading.path, text)
        first = {plain_name(cell) for row in table.rows[:1] for cell in row.cells}
        if reading.options.header or (
            reading.options.header is None and first & set(_WORD_NAMES) and first & set(_TAG_NAMES)
        ):
            table = replace(table, rows=table.rows[1:])
        if not table.rows:
            raise ClozelabError(f"{table.name} has no sentences.")
        yield TableRead(table)
        given = Chosen.given(table, replace(reading.options, pair=None))
        chosen, left_out = yield from conll_columns(table, given, labelled=reading.labelled)
        return (yield from self._from_word_rows(table, reading, chosen, starts, left_out))

    def read_table(self, table: Table, reading: Reading) -> Steps[LabelledData]:
        given = Chosen.given(table, reading.options) if not reading.borrowed else Chosen()
        words = table.named(_WORD_NAMES) if given.text is None else [given.text]
        if not words or not has_word_rows(table, words[0]):
            return (yield from super().read_table(table, reading))
        yield TableRead(table)
        chosen = self.choose_columns(table, given, labelled=reading.labelled)
        return (yield from self._from_word_rows(table, reading, chosen, starts_of(table, chosen), set()))

    def _from_word_rows(
        self, table: Table, reading: Reading, chosen: Chosen, starts: set[int], left_out: set[int]
    ) -> Steps[LabelledData]:
        examples = yield from sentences_of(table, chosen, starts, left_out)
        data = replace(self.data_of(table, reading, chosen, examples), table=None, unused=())
        return (yield from self.finish(data, chosen)) if reading.labelled else data

    def choose_columns(self, table: Table, given: Chosen, *, labelled: bool) -> Chosen:
        chosen, outputs = replace(given, pair=None), given.outputs(table)
        unnamed = ("column1", "column2") if len(table.names) <= 2 else ()
        if chosen.label is None and labelled:
            spans = [at for at in outputs if _holds_spans(table, at)]
            lists = table.named((*_TAG_NAMES, *unnamed[1:]), [at for at in outputs if at not in spans])
            has_words = given.text is not None or table.named(_WORD_NAMES, given.inputs(table))
            by_spans = table.named(_SPAN_NAMES, spans) or spans
            found = (lists + by_spans if has_words else by_spans + lists) or [
                at for at in outputs if _holds_entity_tags(table, at)
            ]
            if not found:
                raise ClozelabError(
                    f"{table.name}: no column holds tags or spans ({listed(table.names)}). Choose one"
                    f"{hint('label_column')}."
                )
            chosen = replace(chosen, label=found[0])
        by_offsets = chosen.label is not None and _holds_spans(table, chosen.label)
        names = TEXT_NAMES if by_offsets else (*_WORD_NAMES, *TEXT_NAMES, *unnamed[:1])
        chosen = with_named_text(table, chosen, names, pairs=False)
        if chosen.text is None and by_offsets and table.named(_WORD_NAMES):
            raise ClozelabError(
                f"{table.name} has spans and a list of words, but no text whose characters the spans count. "
                "Give a tag for each word."
            )
        lists = [at for at in chosen.inputs(table) if table.profile(at).structures and not is_note(table, at)]
        if chosen.text is None and len(lists) == 1 and not by_offsets and labelled:
            return replace(chosen, text=lists[0], guessed=True)
        return with_guessed_text(table, chosen, pairs=False)

    def check_text_column(self, table: Table, index: int | None) -> None:
        """A list of words is what is wanted."""

    def example(self, table: Table, row: Row, chosen: Chosen) -> Example | str:
        assert chosen.text is not None
        if not row.cells[chosen.text]:
            return "with no text"
        if chosen.label is not None and _holds_spans(table, chosen.label):
            tagged = _from_spans(table, row, chosen)
            return sentence(tagged.words, tagged.tags, row.line) if tagged.words else "with no text"
        if (
            chosen.label is None
            and not table.profile(chosen.text).structures
            and not table.named(_WORD_NAMES, [chosen.text])
        ):
            return Sentence(_own_text(table, row, chosen.text), line=row.line)
        words = _items(table, row, chosen.text)
        tags = [] if chosen.label is None else [tag.strip() for tag in _items(table, row, chosen.label)]
        if chosen.label is not None and len(tags) != len(words):
            raise table.fault(row.line, f"{counted(len(words), 'word')}, but {counted(len(tags), 'tag')}.")
        if "" in tags:
            raise table.fault(row.line, f"the word “{words[tags.index('')]}” has no tag.")
        if chosen.label is None and words == row.cells[chosen.text].split():
            return sentence(words, tags, row.line).changed(text=_own_text(table, row, chosen.text))
        return sentence(words, tags, row.line) if words else "with no text"

    def finish(self, data: LabelledData, chosen: Chosen) -> Steps[LabelledData]:
        name, examples = data.path.name, cast("tuple[Sentence, ...]", data.examples)
        if data.table and chosen.label is not None and _holds_spans(data.table, chosen.label):
            yield from _report_repairs(data.table, chosen, examples)
        spelling = {tag: tidy_tag(tag) for tag in {tag for each in examples for tag in each.tags}}
        if are_entity_tags(spelling.values()):
            tidied = tuple(
                each.changed(tags=as_iob2([spelling[tag] for tag in each.tags])) for each in examples
            )
            if tidied != examples:
                yield Notice(
                    f"{name}: the entity tags were rewritten as IOB2, where each begins with B-.", False
                )
            examples = tidied
        elif all(re.fullmatch(r"-?\d+", tag) for tag in spelling):
            yield Notice(
                f"{name}: the tags are numbers, so entities cannot be told from them, and each word is "
                "scored by itself. For entity F1, save the tags by name, such as B-PER."
            )
        elif (odd := _not_entity_tags(spelling.values())) and len(odd) < len(spelling) / 2:
            line = next(each.line for each in examples if odd[0] in map(spelling.get, each.tags))
            yield Notice(
                f"{name}: the sentence at {data.table.places([line]) if data.table else f'line {line}'} has "
                f"the tag “{odd[0]}”, which does not begin with B- or I-. So each word is scored by itself, "
                "and not by entity."
            )
        counts = Counter(tag for each in examples for tag in each.tags)
        if are_entity_tags(counts):
            types = Counter({tag[2:]: count for tag, count in counts.items() if tag.startswith("B-")})
            yield from report_near_matches(name, types, "entity types")
        return replace(data, examples=examples, label_counts=counts_in_order(counts))

    def recognises(self, table: Table) -> str | None:
        columns = range(len(table.names))
        if any(_holds_spans(table, at) and any(table.profile(at).structures) for at in columns):
            return "spans of text with their types"
        lists = any(table.profile(at).structures for at in table.named(_WORD_NAMES))
        return (
            "a tag for each word" if lists or any(_holds_entity_tags(table, at) for at in columns) else None
        )

    def check(self, data: LabelledData) -> None:
        check_classes(data)

    def trimmed(self, text: str) -> str:
        return text  # offsets count its spaces

    def unlabelled(self, text: str, pair: str | None = None) -> Sentence:
        return Sentence(text)

    def preview(self, example: Example) -> dict[str, Any]:
        assert isinstance(example, Sentence)
        return {"words": example.words, "tags": example.tags}

    def write(self, example: Example) -> dict[str, Any]:
        assert isinstance(example, Sentence)
        return {"tokens": example.words, "tags": example.tags}


def _is_table(text: str) -> bool:
    """Whether it is a table and not CoNLL: a sentence in each row, or commas between columns."""
    lines = [line for line in text[:100_000].split("\n") if line.strip() and not line.startswith("#")]
    if not lines:
        return False
    named = [
        any(plain_name(cell) in (*_WORD_NAMES, *_SENTENCE_NAMES) for cell in re.split(marks, lines[0]))
        for marks in ("[,;]", "\t")
    ]
    lists = (
        sum(
            "\t" in line
            and " " in line.rpartition("\t")[2].strip()
            and not re.search(r"\t[BI]-[^\t-]+$", line)
            for line in lines
        )
        > len(lines) / 2
    )
    spaced = any(" " in line.strip() for line in lines[1:]) or lines[0].count("\t") > 1
    return lists or (named[0] and bool(re.search("[,;]", lines[0]) or spaced)) or (named[1] and spaced)


def _is_in_columns(text: str) -> bool:
    """Whether it has a word on each line, and not a sentence."""
    widths = {
        len(line.split())
        for line in text.split("\n")
        if line.strip() and not line.startswith(("#", "-DOCSTART-"))
    }
    return bool(re.search(r"\S *\t", text)) or (
        len(widths) == 1 and "\n\n" in text.strip() and max(widths) <= 4
    )


def _holds_spans(table: Table, index: int) -> bool:
    """A column of only empty lists has spans if it is named for them."""
    profile = table.profile(index)
    return profile.holds(spans_of) and (any(profile.structures) or not table.named(_WORD_NAMES))


def _holds_entity_tags(table: Table, index: int) -> bool:
    """Whether each cell ends in an entity tag, as a list of tags or a line of CoNLL does."""
    ends = [(re.findall(r"[\w-]+", cell[-60:]) or [""])[-1] for cell in table.profile(index).cells[:200]]
    like = [tag for tag in ends if re.fullmatch(r"O|[BI]-.+", tag)]
    return len(like) > 0.8 * len(ends) and ("O" in like or len(like) == len(ends))


def _not_entity_tags(tags: Iterable[str]) -> list[str]:
    return sorted(tag for tag in tags if tag != "O" and not are_entity_tags([tag]))


def _items(table: Table, row: Row, index: int) -> list[str]:
    """A list; or words with spaces between them."""
    cell = row.cells[index]
    value = structure_of(cell)
    if value is None and re.fullmatch(r"\[['\"].*['\"]\s+\.\.\.\s+['\"].*['\"]\]", cell, re.DOTALL):
        raise table.fault(
            row.line,
            f"numpy has left out the middle of the list ({cell[:60]}). Save the table as JSON Lines.",
        )
    if (
        value is None
        and not (table.profile(index).structures and cell.startswith("["))
        and not re.fullmatch(r"\[\S+,( \S+,)* \S+\]", cell)
    ):
        return cell.split()
    if not isinstance(value, list) or any(isinstance(each, list | dict) for each in value):
        raise table.fault(
            row.line, f"“{table.names[index]}” holds {cell[:60]}, which is not a list of words or tags."
        )
    return [each if isinstance(each, str) else cell_of(each) for each in value]


def _own_text(table: Table, row: Row, index: int) -> str:
    """The text with the white space that character offsets count."""
    text = text_in(table, row, index)
    return untrimmed(row.cells[index]) if text == row.cells[index] else text


def _from_spans(table: Table, row: Row, chosen: Chosen) -> Tagged:
    assert chosen.text is not None
    assert chosen.label is not None
    cell = row.cells[chosen.label]
    spans = spans_of(structure_of(cell)) if cell else []
    if spans is None:
        raise table.fault(
            row.line, f"{cell[:60]} is not a list of spans, each with a start, an end and one type."
        )
    text = _own_text(table, row, chosen.text)
    tagged = tag_words(text, spans)
    if isinstance(tagged, Span):
        raise table.fault(
            row.line,
            f"the span from {tagged.start} to {tagged.end} ({tagged.kind}) covers no word of its text, which "
            f"has {counted(len(text), 'character')}.",
        )
    return tagged


def _report_repairs(table: Table, chosen: Chosen, examples: Sequence[Sentence]) -> Steps[None]:
    used, repaired = {each.line for each in examples}, defaultdict[str, list[int]](list)
    for row in (row for row in table.rows if row.line in used):
        for repair in sorted(_from_spans(table, row, chosen).repairs):
            repaired[repair].append(row.line)
    empty = [each.line for each in examples if set(each.tags) == {"O"}]
    if len(repaired[CUT]) > max(0 if table.named(_WORD_NAMES) else 4, (len(examples) - len(empty)) / 2):
        raise ClozelabError(
            f"{table.name}: most spans begin or end inside a word ({table.places(repaired[CUT])}). Offsets "
            "must count characters from 0, not words, and an end must be just after a span's last character."
        )
    for repair, lines in repaired.items():
        if lines:
            yield Notice(f"{table.name}: in {counted(len(lines), 'row')}, {repair} ({table.places(lines)}).")
    if len(empty) > len(examples) / 2:
        yield Notice(
            f"{table.name}: {len(empty):,} of {len(examples):,} texts have no span, and are learned as "
            "having no entity. If they were never annotated, remove them."
        )


TAGS = Tags()
