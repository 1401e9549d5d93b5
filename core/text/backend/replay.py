"""Works out a tokenizer's encoding of a word again, one step at a time, with the reason for each step."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Any

from core.jobs.errors import ClozelabError
from core.text.backend.tokenizer import Tokenizer
from core.text.spelling import piece_label
from core.text.tokens import well_formed

MAX_SYMBOLS = 400
_UNKNOWN_PENALTY = 10  # Unigram scores an unknown character this far below its rarest piece


@dataclass(frozen=True)
class EncodingStep:
    pieces: tuple[str, ...]  # as the vocabulary stores them
    reason: str
    fresh: int | None = None  # the piece that this step made
    waiting: int = 0  # how many pieces at the end have not been looked at yet


class Replay:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._model: dict[str, Any] = json.loads(tokenizer.backend.to_str())["model"]
        self.method: str = self._model["type"]
        self._ranks = {tuple(pair): rank for rank, pair in enumerate(self._model.get("merges", ()))}
        entries = self._model["vocab"]
        self._scores: dict[str, float] = dict(entries)  # Unigram's; for the others, only the keys matter
        unknown = self._model.get("unk_id")
        self._unknown: str | None = self._model.get("unk_token") if unknown is None else entries[unknown][0]
        added = tokenizer.backend.get_added_tokens_decoder().values()
        self._added = {token.content for token in added if not token.special}

    def steps(self, text: str) -> list[EncodingStep]:
        """The last step holds the tokens of `text`."""
        parts = list(self._parts(well_formed(text)))
        if sum(map(len, parts)) > MAX_SYMBOLS:
            raise ClozelabError(f"A word of more than {MAX_SYMBOLS} symbols is too long to step through.")
        rule = {"BPE": self._merges, "WordPiece": self._longest_matches, "Unigram": self._best_splits}
        steps = [EncodingStep(tuple(parts), "The word, normalised", None, len(parts))]
        done: tuple[str, ...] = ()
        for index, part in enumerate(parts):
            later = parts[index + 1 :]
            for step in (self._look_up if part in self._added else rule.get(self.method, self._look_up))(
                part
            ):
                fresh = None if step.fresh is None else len(done) + step.fresh
                steps.append(
                    EncodingStep((*done, *step.pieces, *later), step.reason, fresh, step.waiting + len(later))
                )
            done += step.pieces
        return steps

    def _parts(self, text: str) -> Iterator[str]:
        """What the tokenizer encodes separately."""
        backend = self._tokenizer.backend
        added = "|".join(map(re.escape, sorted(self._added, key=len, reverse=True)))
        for index, stretch in enumerate(re.split(f"({added})", text) if added else [text]):
            normalised = backend.normalizer.normalize_str(stretch) if backend.normalizer else stretch
            if index % 2:
                yield stretch
            elif normalised and backend.pre_tokenizer:
                yield from (part for part, _ in backend.pre_tokenizer.pre_tokenize_str(normalised))
            elif normalised:
                yield normalised

    def _shown(self, piece: str) -> str:
        return piece_label(piece, self._tokenizer.scheme)

    def _look_up(self, word: str) -> Iterator[EncodingStep]:
        if word in self._scores or word in self._added:
            yield EncodingStep((word,), f"{self._shown(word)} is an entry as it stands", 0)
        else:
            yield EncodingStep(self._unspellable(word), f"{self._shown(word)} is not in the dictionary", 0)

    def _unspellable(self, text: str) -> tuple[str, ...]:
        as_bytes = tuple(f"<0x{byte:02X}>" for byte in text.encode())
        if self._model.get("byte_fallback") and all(piece in self._scores for piece in as_bytes):
            return as_bytes
        return (self._unknown,) if self._unknown else ()

    def _longest_matches(self, word: str) -> Iterator[EncodingStep]:
        """WordPiece: take the longest entry that fits from the left, and go on with the rest."""
        prefix, limit = self._model["continuing_subword_prefix"], self._model["max_input_chars_per_word"]
        if len(word) > limit:
            yield EncodingStep(
                self._unspellable(word), f"It has over {limit} characters, so it is unknown", 0
            )
            return
        pieces: list[str] = []
        while word:
            tried = [(prefix if pieces else "") + word[:end] for end in range(len(word), 0, -1)]
            misses = next((count for count, piece in enumerate(tried) if piece in self._scores), None)
            if misses is None:
                yield EncodingStep(
                    self._unspellable(word), f"Not even {tried[-1]} is an entry, so all is unknown", 0
                )
                return
            pieces.append(tried[misses])
            word = word[len(word) - misses :]
            reason = f"Longest match: {pieces[-1]}" + (f" (no {tried[misses - 1]})" if misses else "")
            yield EncodingStep(
                (*pieces, word) if word else tuple(pieces), reason, len(pieces) - 1, int(bool(word))
            )

    def _merges(self, word: str) -> Iterator[EncodingStep]:
        """BPE: of all adjacent pairs, merge the one that training learned first."""
        if self._model.get("ignore_merges") and word in self._scores:
            yield from self._look_up(word)
            return
        prefix = self._model.get("continuing_subword_prefix") or ""
        symbols = [(prefix if index else "") + letter for index, letter in enumerate(word)]
        symbols[-1] += self._model.get("end_of_word_suffix") or ""
        pieces: list[str] = []
        for symbol in symbols:
            spelled = (symbol,) if symbol in self._scores else self._unspellable(symbol)
            if not (self._model.get("fuse_unk") and list(spelled) == pieces[-1:] == [self._unknown]):
                pieces += spelled
        yield EncodingStep(tuple(pieces), "Start from single symbols")
        while True:
            rank, place = min(
                (
                    (self._ranks[pair], index)
                    for index, pair in enumerate(pairwise(pieces))
                    if pair in self._ranks
                ),
                default=(-1, 0),
            )
            if rank < 0:
                return
            left, right = pieces[place : place + 2]
            pieces[place : place + 2] = [left + right.removeprefix(prefix)]
            yield EncodingStep(
                tuple(pieces), f"Merge {rank + 1:,}: {self._shown(left)} + {self._shown(right)}", place
            )

    def _best_splits(self, word: str) -> Iterator[EncodingStep]:
        """Unigram: the most probable split of each beginning of the word, built on the shorter ones."""
        unknown_score = min(self._scores.values()) - _UNKNOWN_PENALTY
        best: list[tuple[float, tuple[str, ...]]] = [(0.0, ())]
        for end in range(1, len(word) + 1):
            options = []
            for start, (score, pieces) in enumerate(best):
                piece = word[start:end]
                own = self._scores.get(piece, unknown_score if len(piece) == 1 else -math.inf)
                options.append((score + own, (*pieces, piece)))
            best.append(max(options, key=lambda option: option[0]))
            score, split = best[-1]
            known = self._with_unknowns(split)
            step = EncodingStep(
                known, f"Best split of {self._shown(word[:end])}: log p {score:.1f}", len(known) - 1
            )
            yield replace(step, pieces=(*known, word[end:]), waiting=1) if word[end:] else step

    def _with_unknowns(self, split: Sequence[str]) -> tuple[str, ...]:
        """Neighbouring unknown characters become one unknown token."""
        pieces: list[str] = []
        run = ""
        for piece in (*split, None):
            if piece is not None and piece not in self._scores:
                run += piece
                continue
            pieces += self._unspellable(run) if run else ()
            pieces += [piece] if piece else []
            run = ""
        return tuple(pieces)


@lru_cache(maxsize=6)
def replay_of(tokenizer: Tokenizer) -> Replay:
    return Replay(tokenizer)
