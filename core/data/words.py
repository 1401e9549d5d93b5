"""A text's words and punctuation marks."""

from collections import Counter

import regex

# Scripts that are written without spaces count each character as a word.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
LETTER = rf"(?!{_UNSPACED})[\p{{L}}\p{{N}}]\p{{M}}*"
UNSPACED = regex.compile(_UNSPACED)
_WORD_OR_MARK = regex.compile(rf"(?:{LETTER})+|(?=\S)\X")


def count_words(text: str) -> int:
    """Each punctuation mark counts as a word, as it does in a word dictionary."""
    return sum(times * len(_WORD_OR_MARK.findall(run)) for run, times in Counter(text.split(" ")).items())


def split_words(text: str) -> list[tuple[int, int]]:
    """The start and end of each word that `count_words` counts."""
    return [match.span() for match in _WORD_OR_MARK.finditer(text)]
