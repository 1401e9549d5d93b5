"""A set as a table: which column holds what."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from core.data.files.table import Row, Table, plain_name, text_in, texts_in
from core.data.probe_sets.items import MASKS, OTHER_BLANKS, Item
from core.data.probe_sets.lines import both_choices
from core.data.probe_sets.word_rows import WORD_ROW_NAMES, word_columns
from core.data.words import UNSPACED
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.jobs.mentions import hint

_GOOD = ("good", "acceptable", "grammatical", "correct", "gram")
_BAD = ("bad", "unacceptable", "ungrammatical", "incorrect", "wrong", "ungram")
_FORMS = ("sentence{}", "{}sentence", "sent{}", "sen{}", "{}sent", "{}text", "{}")
_NAMES = {
    "good": tuple(form.format(word) for word in _GOOD for form in _FORMS),
    "bad": tuple(form.format(word) for word in _BAD for form in _FORMS),
    "text": ("maskedsentence", "maskedsentences", "cloze", "text", "sentence", "sentences", "prompt"),
    "answer": ("answers", "answer", "objlabel", "target", "gold", "expected", "label"),
    "group": ("group", "uid", "paradigm", "phenomenon", "condition", "relation", "predicateid", "category"),
}
_FRAMES = ("prefix", "context", "preamble", "prompt", "frame", "sentence")  # that a good or bad word ends
_VERDICTS = {"yes", "no", "y", "n", "good", "bad", "ok", "*", "right", *_GOOD, *_BAD}
_CONTEXTS = ("context", "prefix", "preamble", "frame", "stem")
_ENDINGS = ("expected", "nextword", "answers", "answer", "completion", "continuation", "target", "gold")
_ENDED = re.compile("[.?!。？！][\"'”’]*$")
KNOWN_NAMES = frozenset(chain(*_NAMES.values(), WORD_ROW_NAMES, ["context"]))


def choose_columns(table: Table, given: Mapping[str, str]) -> Steps[dict[str, int]]:
    """By role: good and bad, perhaps with a frame that they go into; text and answer; text; or word."""
    chosen = {role: table.find(name) for role, name in given.items()}
    kinds = [
        roles
        for roles in ({"good", "bad"}, {"context", "text", "answer"}, {"word", "item"})
        if roles & {*chosen}
    ]
    if len(set(chosen.values())) < len(chosen) or len(kinds) > 1:
        raise ClozelabError(
            "Choose a column each for good and bad, for the text and its answer, or for the word and its "
            "item, and none of them twice."
        )

    def free() -> list[int]:
        return [index for index in range(len(table.names)) if index not in chosen.values()]

    def sentences() -> list[int]:
        profiles = ((index, table.profile(index)) for index in free())
        return [index for index, each in profiles if each.holds_text and each.words >= 2]

    def take(role: str, found: list[int]) -> None:
        if found and role not in chosen:
            chosen[role] = found[0]

    take("group", table.named(_NAMES["group"], free()))
    has_pairs = all(table.named(_NAMES[role]) for role in ("good", "bad")) and not {"word", "item"} & {
        *chosen
    }
    if (
        {*chosen} <= {"word", "item", "group"}
        and not has_pairs
        and (words := (yield from word_columns(table, chosen)))
    ):
        return words
    if not {"context", "text", "answer"} & {*chosen}:
        for role in ("good", "bad"):
            take(
                role, table.named(_NAMES[role], [each for each in free() if not _holds_verdicts(table, each)])
            )
    if {"good", "bad"} <= {*chosen} and max(
        table.profile(chosen[role]).words for role in ("good", "bad")
    ) < 3:
        masked = [index for index in free() if _holds_masks(table, index)]
        take("frame", masked or table.named(_FRAMES, free()))
    elif "good" in chosen and "bad" not in chosen and any(_holds_masks(table, at) for at in free()):
        chosen["answer"] = chosen.pop("good")  # “correct” is then the mask's answer
    if not {"good", "bad"} & {*chosen}:
        take("text", [index for index in free() if _holds_masks(table, index)])
        if not ("text" in chosen and _holds_masks(table, chosen["text"])):
            chosen |= _open_ended(table, chosen, free())
        if "answer" in chosen or len(sentences()) != 2:
            take("text", table.named(_NAMES["text"], free()))
        elif "text" not in chosen and (named := table.named(_NAMES["text"], sentences())):
            take("text", named)
        if "text" in chosen and ("answer" in chosen or _holds_masks(table, chosen["text"])):
            take("answer", table.named(_NAMES["answer"], free()) or free()[: len(free()) == 1])
            if "answer" not in chosen:
                raise ClozelabError(
                    f"{table.name} has masks. Choose the column of answers{hint('answer_column')}."
                )
    if "text" not in chosen and {"context", "answer"} & {*chosen}:
        raise ClozelabError(f"{table.name}: choose the column with the text too{hint('text_column')}.")
    if "text" not in chosen:
        yield from _guess_sentences(table, chosen, sentences())
    labels = [index for index in free() if table.profile(index).holds_text and table.profile(index).repeats]
    take("group", labels[: len(labels) == 1 and not table.has_header])
    # BLiMP's own prefixes repeat parts of its sentences.
    unused = [
        each
        for each in sentences()
        if table.profile(each).holds_prose and "_prefix_" not in table.names[each]
    ]
    if "text" in chosen and "answer" not in chosen:
        unused += table.named(_NAMES["answer"][:3], free())
    if unused:
        yield Notice(f"{table.name}: the text in {table.quoted(unused)} is not used.")
    return chosen


def _open_ended(table: Table, chosen: Mapping[str, int], free: Sequence[int]) -> dict[str, int]:
    """With no mask: the text, perhaps a context before it, and the word that is expected after them."""
    # “target” or “answer” may be a sentence's label, so they count only after a column named as a context.
    has_context = any(plain_name(name).startswith(_CONTEXTS) for name in table.names)
    named = [
        at
        for at in table.named(_ENDINGS if has_context else _ENDINGS[:2], free)
        if (has_context and plain_name(table.names[at]) in _ENDINGS[:2])
        or (table.profile(at).words < 3 and table.profile(at).holds_text and not _holds_verdicts(table, at))
    ]
    answer = chosen.get("answer", next(iter(named), None))
    given = [chosen[role] for role in ("context", "text") if role in chosen]
    texts = [
        at for at in free if at != answer and table.profile(at).holds_text and table.profile(at).words >= 2
    ]
    known = [at for at in texts if plain_name(table.names[at]).startswith((*_CONTEXTS, *_NAMES["text"]))]
    texts = given if "text" in chosen else (given + (known or texts))
    if answer is None or not texts:
        return {}
    texts = texts if given else sorted(texts, key=lambda at: not _holds_whole_sentences(table, at))
    # Beside whole sentences or questions, a column “target” or “answer” is something else.
    is_context = plain_name(table.names[texts[-1]]).startswith(_CONTEXTS) and table.named(["expected"])
    if "answer" not in chosen and not is_context and _holds_whole_sentences(table, texts[-1]):
        return {}
    if len(texts) > 2 or (len(texts) == 2 and _are_rivals(table, *texts) and not given):
        raise ClozelabError(
            f"{table.name}: it is not clear which of {table.quoted(texts)} come before the answer. Choose "
            f"the text{hint('text_column')}, and any context that comes before it{hint('context_column')}."
        )
    return dict(zip(("answer", "text", "context"), (answer, *reversed(texts)), strict=False))


def _holds_whole_sentences(table: Table, index: int) -> bool:
    cells = table.profile(index).cells
    return sum(bool(_ENDED.search(cell)) for cell in cells) > len(cells) / 2


def _are_rivals(table: Table, first: int, second: int) -> bool:
    """Whether two columns are versions of one context, as “A robin is a” and “A robin is not a” are."""
    starts = [[row.cells[at].split()[:2] for at in (first, second)] for row in table.rows[:200]]
    return sum(one == other for one, other in starts) > 0.9 * len(starts)


def _guess_sentences(table: Table, chosen: dict[str, int], columns: list[int]) -> Steps[None]:
    missing = [role for role in ("good", "bad") if role not in chosen]
    if len(columns) > len(missing):  # the names of groups may be of several words too
        columns = [each for each in columns if not table.profile(each).repeats]
    if len(missing) == 2 and (len(columns) == 1 or len(table.names) == 1):
        chosen["text"] = next(iter(columns), 0)
    elif missing and len(columns) != len(missing):
        raise ClozelabError(
            f"{table.name}: it is not clear which of {table.quoted(range(len(table.names)))} hold the "
            f"sentences. Choose the acceptable one{hint('good_column')} and the "
            f"other{hint('bad_column')}, or the text"
            f"{hint('text_column')}."
        )
    elif missing:
        chosen.update(zip(missing, columns, strict=True))
        yield Notice(
            f"{table.name}: “{table.names[chosen['good']]}” is taken for the acceptable sentence, and "
            f"“{table.names[chosen['bad']]}” for the other.",
            warning=table.has_header,
        )


def _holds_verdicts(table: Table, index: int) -> bool:
    """Whether a column holds acceptability judgements, such as ones and zeros."""
    profile = table.profile(index)
    is_said = {cell.casefold() for cell in profile.cells} <= _VERDICTS  # or the column is empty
    return profile.holds_numbers or profile.holds_flags or is_said


def _holds_masks(table: Table, index: int) -> bool:
    cells = table.profile(index).cells
    return sum(bool(MASKS.search(cell)) for cell in cells) > len(cells) / 2


def read_rows(table: Table, chosen: Mapping[str, int], group: str) -> Iterator[Item | tuple[int, str]]:
    """The items; and for a row that gives none, its line and why. `group` is for rows that name none."""
    name, is_open = table.name, "answer" in chosen and not _holds_masks(table, chosen["text"])
    for row in table.rows:
        if row.cells[0].startswith("# ") and not any(row.cells[1:]):  # a heading, as in the editor
            group = row.cells[0][2:].strip()
            continue
        try:
            texts = tuple(
                text_in(table, row, chosen[role]) for role in ("good", "bad", "text") if role in chosen
            )
            if "context" in chosen and all(texts):
                texts = (_spaced(text_in(table, row, chosen["context"]), texts[0]),)
            if is_open:
                texts = (_with_gap(texts[0]),)
            elif "frame" in chosen:
                frame = text_in(table, row, chosen["frame"])
                texts = tuple(_completed(frame, word) for word in texts)
            elif len(texts) == 1:
                texts = both_choices(texts[0])
            answers = _answers(table, row, chosen["answer"]) if "answer" in chosen else ()
            own = text_in(table, row, chosen["group"]) if "group" in chosen else ""
        except ClozelabError:
            yield row.line, "with a list or an object in place of a text"
        else:
            yield Item(texts, answers, own or group, name, row.line)


def _spaced(before: str, after: str) -> str:
    is_unspaced = UNSPACED.search(before[-2:]) and " " not in before
    return before + " " * bool(before and not is_unspaced) + after


def _with_gap(context: str) -> str:
    """A full stop follows it, or an encoder would fill the gap with one (Ettinger 2020)."""
    if not context or MASKS.search(context) or OTHER_BLANKS.search(context):
        return context
    return _spaced(context, "[MASK]") + ("。" if UNSPACED.match(context[-1]) else ".")


def _completed(frame: str, word: str) -> str:
    if not (frame and word):
        return ""
    return MASKS.sub(lambda _: word, frame, 1) if MASKS.search(frame) else f"{frame} {word}"


def _answers(table: Table, row: Row, index: int) -> tuple[str, ...]:
    parts = (part.strip() for text in texts_in(table, row, index) for part in text.split("|"))
    return tuple(filter(None, parts))
