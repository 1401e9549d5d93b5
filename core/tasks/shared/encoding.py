"""Texts and pairs as model inputs of bounded length."""

from collections.abc import Sequence

from core.data.examples import Example
from core.jobs.events import Notice, Progress, Steps
from core.text.backend.tokenizer import Tokenizer

_CHUNK = 2000


def encode_examples(
    tokenizer: Tokenizer, examples: Sequence[Example], max_length: int, source: str
) -> Steps[list[tuple[list[int], list[int]]]]:
    """The ids and segments of each example."""
    encoded: list[tuple[list[int], list[int]]] = []
    cut = 0
    for start in range(0, len(examples), _CHUNK):
        yield Progress("Tokenizing", start, len(examples))
        chunk = examples[start : start + _CHUNK]
        firsts, seconds = (
            tokenizer.ids_within(texts, max_length, from_end=tokenizer.cuts_start)
            for texts in ([each.text for each in chunk], [each.pair or "" for each in chunk])
        )
        for example, first, second in zip(chunk, firsts, seconds, strict=True):
            is_pair = example.pair is not None
            room = max_length - tokenizer.template.overhead(pair=is_pair)
            cut += len(first) + len(second) > room
            first_kept, second_kept = _share(room, len(first), len(second))
            first, second = _kept(tokenizer, first, first_kept), _kept(tokenizer, second, second_kept)
            encoded.append(tokenizer.template.wrap(first, second if is_pair else None))
    if cut:
        which = f"{cut:,} of {len(examples):,} examples" if len(examples) > 1 else "the text"
        yield Notice(
            f"{source}: {which} had more than {max_length:,} tokens, and only the "
            f"{'last' if tokenizer.cuts_start else 'first'} {max_length:,} were read."
        )
    return encoded


def _kept(tokenizer: Tokenizer, ids: list[int], count: int) -> list[int]:
    return ids[max(0, len(ids) - count) :] if tokenizer.cuts_start else ids[:count]


def _share(room: int, first: int, second: int) -> tuple[int, int]:
    """How many tokens of each text fit. The longer one is cut first."""
    shorter = min(first, second, room // 2)
    return (room - shorter, shorter) if first > second else (shorter, room - shorter)
