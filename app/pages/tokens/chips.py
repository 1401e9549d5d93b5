"""How the Tokens page shows a tokenized text."""

from app.widgets.text.token_strip import Chip
from core.jobs.wording import counted
from core.tokenizing.results import Tokenized

MOST_SHOWN = 5000


def token_chips(result: Tokenized) -> list[Chip]:
    return [
        Chip(
            token.label,
            "marked" if token.id == result.unknown_id else "plain",
            f"“{result.text[token.start : token.end][:200]}” is stored as {piece}, with id {token.id}.",
            (str(token.id),),
        )
        for token, piece in zip(result.encoded[:MOST_SHOWN], result.pieces, strict=False)
    ]


def counts(result: Tokenized) -> str:
    count = len(result.encoded)
    parts = [counted(count, "token") + (f" (the first {MOST_SHOWN:,} shown)" if count > MOST_SHOWN else "")]
    parts += [f"{count / result.words:.2f} a word"] if result.words else []
    return " · ".join([*parts, f"{result.unknown:,} unknown", f"vocabulary of {result.vocabulary_size:,}"])
