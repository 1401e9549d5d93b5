"""A set as it is typed: one item or template on each line.

# Agreement                                a group
The keys are here. | The keys is here.     a pair, with the acceptable sentence first
The keys [are|is] here.                    the same
Bees make [MASK]. | honey | wax            a cloze item and its answers
thing = keys, books                        a word list
The {thing} [are|is] here.                 a template: one item for each word
land/city = Peru/Lima, Chad/Ndjamena       two lists that go in step
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from core.data.probe_sets.items import MASKS, MOST_ITEMS, Item
from core.jobs.errors import ClozelabError

_LIST = re.compile(r"(\w+(?: */ *\w+)*) *= *(.+)")
_SLOT = re.compile(r"\{(\w+)\}")
_CHOICE = re.compile(r"\[([^\[\]|]*)\|([^\[\]|]*)\]")


class _WordList(NamedTuple):
    names: tuple[str, ...]
    entries: tuple[tuple[str, ...], ...]  # each has a word for every name


def read_lines(lines: Sequence[str], file: str, group: str) -> Iterator[Item | tuple[int, str]]:
    """The items; and for a line that gives none, its number and why. `group` holds until a heading."""
    slots = {name for line in lines for name in _SLOT.findall(line)}
    lists: dict[str, _WordList] = {}
    defining = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        if (found := _LIST.fullmatch(line)) and slots.intersection(re.split(" */ *", found[1])):
            defining[number] = made = _word_list(found[1], found[2], f"{file}, line {number}")
            lists = dict.fromkeys(made.names, made) | lists
    count = 0
    for number, line in enumerate(map(str.strip, lines), 1):
        names = _SLOT.findall(line)
        if number in defining:  # a later list of the same name holds from here on
            lists |= dict.fromkeys(defining[number].names, defining[number])
        elif line.startswith("# "):
            group = line[2:].strip()
        elif missing := [name for name in names if name not in lists]:
            yield number, f"with no word list for {{{missing[0]}}}"
        elif line:
            used = list(dict.fromkeys(lists[name] for name in names))
            count += math.prod(len(each.entries) for each in used)
            if count > MOST_ITEMS:
                raise ClozelabError(
                    f"{file}, line {number}: a set may have {MOST_ITEMS:,} items, and this makes {count:,}."
                )
            for entries in product(*(each.entries for each in used)):
                pairs = (
                    zip(each.names, entry, strict=True) for each, entry in zip(used, entries, strict=True)
                )
                words = {name: word for each in pairs for name, word in each}
                yield _item(_filled(line, words))._replace(group=group, file=file, line=number)


def _word_list(named: str, listed: str, place: str) -> _WordList:
    names = tuple(re.split(" */ *", named))
    entries = [
        tuple(map(str.strip, each.split("/") if len(names) > 1 else [each]))
        for each in listed.split(",")
        if each.strip()
    ]
    if not entries:
        raise ClozelabError(f"{place}: the list “{named}” has no words.")
    if wrong := [each for each in entries if len(each) != len(names)]:
        raise ClozelabError(f"{place}: “{'/'.join(wrong[0])}” needs one word for each of {named}.")
    return _WordList(names, tuple(entries))


def _filled(line: str, words: Mapping[str, str]) -> str:
    return _SLOT.sub(lambda slot: words[slot[1]], line)


def both_choices(text: str) -> tuple[str, ...]:
    """The two sentences of `The keys [are|is] here.`; or else the text alone."""
    if not _CHOICE.search(text):
        return (text,)
    return tuple(" ".join(_CHOICE.sub(side, text).split()) for side in (r"\1", r"\2"))  # a side may be empty


def _item(line: str) -> Item:
    line = " | ".join(both_choices(line))
    first, *others = map(str.strip, line.split("|"))
    if MASKS.search(first) and not any(map(MASKS.search, others)):
        return Item((first,), tuple(filter(None, others)))
    return Item((first, *others))


def as_lines(items: Sequence[Item]) -> str:
    lines, group = [], None
    for item in items:
        if item.group != group:
            lines += [f"# {(group := item.group)}"]
        lines.append(" | ".join(item.texts + item.answers))
    return "\n".join(lines)
