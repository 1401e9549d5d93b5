"""One read-only tokenizer for every model, safe to share between threads."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, cycle, takewhile
from pathlib import Path

import tokenizers
from msgspec import structs

from core.data.examples import UNKNOWN
from core.text.chat import BREAK, ChatTemplate
from core.text.spelling import Scheme, TextStream, piece_bytes, piece_label
from core.text.tokens import Token, well_formed

_NEAR_CUT = 128  # tokens beside a cut, which the rest of the text might have changed
_MOST_SEARCHED = 500_000  # characters; a run of spaces, or one endless word, gives next to no tokens


def without_word_cache(backend: tokenizers.Tokenizer) -> tokenizers.Tokenizer:
    """BPE caches words in each thread, and never frees them: megabytes for every tokenizer ever used."""
    if isinstance(backend.model, tokenizers.models.BPE) and hasattr(backend.model, "_resize_cache"):
        backend.model._resize_cache(0)
    return backend


@dataclass(frozen=True)
class Template:
    """The special tokens around the text, as in `[CLS] A [SEP] B [SEP]`."""

    opening: tuple[int, ...] = ()
    closing: tuple[int, ...] = ()
    between: tuple[int, ...] = ()
    pair_closing: tuple[int, ...] = ()
    second_segment: int = 0  # the segment id of B

    def overhead(self, *, pair: bool) -> int:
        return len(self.opening + (self.between + self.pair_closing if pair else self.closing))

    def wrap(self, first: Sequence[int], second: Sequence[int] | None = None) -> tuple[list[int], list[int]]:
        """The ids of a whole input, and the segment of each."""
        if second is None:
            ids = [*self.opening, *first, *self.closing]
            return ids, [0] * len(ids)
        head, tail = [*self.opening, *first, *self.between], [*second, *self.pair_closing]
        return head + tail, [0] * len(head) + [self.second_segment] * len(tail)


@dataclass(frozen=True, eq=False)
class Tokenizer:
    """Special tokens typed in a text are plain text here: callers add real ones by id."""

    backend: tokenizers.Tokenizer
    scheme: Scheme
    template: Template
    special_ids: frozenset[int]
    mask_id: int | None
    unknown_id: int | None
    files: Mapping[str, bytes]  # what it was read from, to be saved beside a trained model
    chat: ChatTemplate | None = None
    cuts_start: bool = False  # a text that is too long loses its start, and not its end

    def encode(self, text: str, offset: int = 0) -> list[Token]:
        """The tokens of `text` alone, with `offset` added to their positions."""
        encoding = self.backend.encode(well_formed(text), add_special_tokens=False)
        tokens, labels = [], {token_id: self.label(token_id) for token_id in set(encoding.ids)}
        for token_id, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
            word = text[start:end].lstrip()
            first = end - len(word) if word else start  # a word's span leaves out the space before it
            tokens.append(Token(token_id, labels[token_id], offset + first, offset + end))
        return tokens

    def ids(self, text: str) -> list[int]:
        return list(self.backend.encode(well_formed(text), add_special_tokens=False).ids)

    def continuation_ids(self, ending: str) -> list[int]:
        """Subwords that continue a word, such as `##ed`, by longest match from the left."""
        rest, ids = well_formed(ending.lower() if self.lowercases else ending).encode(), list[int]()
        while rest:
            size = next((size for size in range(len(rest), 0, -1) if rest[:size] in self._by_spelling), 0)
            if not size:
                return [] if self.unknown_id is None else [self.unknown_id]
            ids.append(self._by_spelling[rest[:size]])
            rest = rest[size:]
        return ids

    @cached_property
    def _by_spelling(self) -> Mapping[bytes, int]:
        return {self.spell(token_id): token_id for token_id in self.ordinary_ids}

    def word_starts(self, text: str) -> list[bool]:
        """For each token, whether it begins a word, as the tokenizer itself divides a text into words."""
        encoding = self.backend.encode(well_formed(text), add_special_tokens=False)
        words, spans = encoding.word_ids, encoding.offsets
        # A tokenizer that does not divide still has a space between two words.
        return [
            not place or words[place] != words[place - 1] or text[spans[place - 1][1] : end][:1].isspace()
            for place, (_, end) in enumerate(spans)
        ]

    def chat_ids(self, message: str, system: str = "", history: Sequence[str] = ()) -> list[int]:
        """The user's message in the model's chat template, up to where the answer begins.

        `history` has the earlier turns: the user's first, and then the assistant's and the user's in turn.
        """
        turns = zip(cycle(("user", "assistant")), (*history, message), strict=False)
        return self.conversation_ids([*[("system", system)] * bool(system), *turns], prompting=True)

    def conversation_ids(self, turns: Sequence[tuple[str, str]], *, prompting: bool) -> list[int]:
        assert self.chat
        text = self.chat.render(turns, map(self.piece, self.special_ids), prompting=prompting)
        return list(self._chat_backend.encode(text, add_special_tokens=False).ids)

    @cached_property
    def _chat_backend(self) -> tokenizers.Tokenizer:
        """A copy that knows special tokens in a text. What follows one may be split otherwise than alone."""
        stored = json.loads(self.backend.to_str())
        for token in stored["added_tokens"]:
            token["normalized"] &= not token["special"]  # so that it is looked for before BREAK is removed
        mend = {"type": "Replace", "pattern": {"String": BREAK}, "content": ""}
        stored["normalizer"] = {
            "type": "Sequence",
            "normalizers": [mend, *filter(None, [stored["normalizer"]])],
        }
        return without_word_cache(tokenizers.Tokenizer.from_str(json.dumps(stored)))

    def ids_of_many(self, texts: Sequence[str]) -> list[list[int]]:
        encodings = self.backend.encode_batch_fast(list(map(well_formed, texts)), add_special_tokens=False)
        return [encoding.ids for encoding in encodings]

    def ids_within(self, texts: Sequence[str], limit: int, *, from_end: bool = False) -> list[list[int]]:
        """As `ids_of_many`, for a caller that keeps `limit` tokens. A longer text still gives more than that.

        Tokenizing takes over a hundred bytes for each character, so only as much is read as is needed.
        """
        wanted = limit + _NEAR_CUT
        rows, size, left = [list[int]() for _ in texts], 16 * wanted, list(range(len(texts)))
        while left:
            parts = [texts[at][-size:] if from_end else texts[at][:size] for at in left]
            for at, ids in zip(left, self.ids_of_many(parts), strict=True):
                rows[at] = ids
            left = [
                at for at in left if len(rows[at]) < wanted and size < min(len(texts[at]), _MOST_SEARCHED)
            ]
            size *= 2
        return rows

    def ids_of_prose(self, texts: Sequence[str], unknown: Sequence[int]) -> list[list[int]]:
        """As `ids_of_many`, with `unknown` wherever a corpus has marked a word as unknown."""
        divided = [text.split(UNKNOWN) for text in texts]
        encoded = iter(
            self.ids_of_many(
                [part for *early, last in divided for part in (*(each.rstrip(" ") for each in early), last)]
            )
        )
        rows = []
        for parts in divided:
            rows.append(next(encoded))
            for _ in parts[1:]:
                rows[-1] += [*unknown, *next(encoded)]
        return rows

    @property
    def for_output(self) -> "Tokenizer":
        """The tokenizer of what the model writes."""
        return self

    @property
    def size(self) -> int:
        return int(self.backend.get_vocab_size())

    @cached_property
    def fingerprint(self) -> int:
        """Equal for tokenizers whose entries have the same ids."""
        return hash(frozenset(self.backend.get_vocab().items()))

    @property
    def algorithm(self) -> str:
        """Such as Unigram or BPE."""
        return type(self.backend.model).__name__

    def id_of(self, piece: str) -> int | None:
        found: int | None = self.backend.token_to_id(piece)
        return found

    def piece(self, token_id: int) -> str:
        """The entry as the vocabulary stores it. A model may have more outputs than there are entries."""
        piece: str | None = self.backend.id_to_token(token_id)
        return f"<unused {token_id}>" if piece is None else piece

    def label(self, token_id: int) -> str:
        piece = self.piece(token_id)
        return piece if token_id in self.special_ids else piece_label(piece, self.scheme)

    def special_token(self, token_id: int) -> Token:
        return Token(token_id, self.piece(token_id), special=True)

    def spell(self, token_id: int) -> bytes:
        """The bytes that a token adds to a text. Special tokens add none."""
        piece = self.backend.id_to_token(token_id)
        return b"" if piece is None or token_id in self.special_ids else piece_bytes(piece, self.scheme)

    def stream(self, *, continues_text: bool) -> TextStream:
        # Byte-level tokens hold real spaces; the other schemes put one before the first word too.
        return TextStream(self.spell, trim_start=not continues_text and self.scheme is not Scheme.BYTE_LEVEL)

    def decode(self, ids: Sequence[int]) -> str:
        return "".join(self.stream(continues_text=False).update(ids))

    def decode_with_specials(self, ids: Sequence[int]) -> str:
        return str(self.backend.decode(list(ids), skip_special_tokens=False))

    @cached_property
    def ordinary_ids(self) -> Sequence[int]:
        """The entries that text can give: neither special, nor among BERT's spare `[unused…]` ones."""
        size = self.size
        return sorted(
            token_id
            for piece, token_id in self.backend.get_vocab().items()
            if token_id not in self.special_ids and not piece.startswith("[unused") and token_id < size
        )

    @cached_property
    def later_pieces(self) -> frozenset[int]:
        """The subwords that continue a word, such as `##ing`."""
        firsts = ((token_id, self.spell(token_id)[:1]) for token_id in self.ordinary_ids)
        return frozenset(token_id for token_id, first in firsts if first.isalnum() or not first.isascii())

    @cached_property
    def sentinels(self) -> Sequence[int]:
        """T5's `<extra_id_0>` and those after it. mT5's begin with a space."""
        space = "▁" * (self.id_of("<extra_id_0>") is None)
        found = (self.id_of(f"{space}<extra_id_{number}>") for number in count())
        return [each or 0 for each in takewhile(lambda token_id: token_id is not None, found)]

    @property
    def lowercases(self) -> bool:
        normalizer = self.backend.normalizer
        return normalizer is not None and normalizer.normalize_str("A") == "a"

    def save(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).write_bytes(content)


@dataclass(frozen=True, eq=False, kw_only=True)
class TranslationTokenizer(Tokenizer):
    """Marian's. Each language is split in its own way, and a piece past the shared `entries` is unknown."""

    entries: int
    target: Tokenizer | None = None

    @property
    def for_output(self) -> Tokenizer:
        return self.target or self

    @property
    def size(self) -> int:
        return self.entries

    def _known(self, token_id: int) -> int:
        return token_id if token_id < self.entries else self.unknown_id or 0

    def encode(self, text: str, offset: int = 0) -> list[Token]:
        tokens = [(each, self._known(each.id)) for each in super().encode(text, offset)]
        return [structs.replace(each, id=known, label=self.label(known)) for each, known in tokens]

    def ids(self, text: str) -> list[int]:
        return list(map(self._known, super().ids(text)))

    def ids_of_many(self, texts: Sequence[str]) -> list[list[int]]:
        return [list(map(self._known, ids)) for ids in super().ids_of_many(texts)]
