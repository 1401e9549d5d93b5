"""Texts that a tokenizer turns into unknown tokens. To the model they all look alike."""

from collections.abc import Sequence

from core.jobs.wording import counted, listed
from core.text.backend.tokenizer import Tokenizer

_SAMPLE = 2000  # characters


def is_unreadable(tokenizer: Tokenizer, text: str, ids: Sequence[int]) -> bool:
    """Whether at least half of its tokens, or of its characters, are unknown. `ids` are the text's."""
    if tokenizer.unknown_id not in ids:
        return False
    sizes = [
        (token.id, len(text[token.start : token.end].strip())) for token in tokenizer.encode(text[:_SAMPLE])
    ]
    known = [size for token_id, size in sizes if size and token_id != tokenizer.unknown_id]
    unknown = [size for token_id, size in sizes if token_id == tokenizer.unknown_id]
    return len(unknown) >= len(known) or sum(unknown) >= sum(known)


def describe_unreadable(model: str, texts: Sequence[str], instead: str) -> str:
    """`instead` is a multilingual model for the same purpose."""
    named = listed(f"“{' '.join(text[:20].split())}{'…' * (len(text) > 20)}”" for text in texts)
    offer = f" For other scripts and for emoji, try {instead}." * (not model.endswith(instead))
    count = counted(len(texts), "text")
    return f"{model} cannot read {count}, which it sees mostly as unknown tokens: {named}.{offer}"
