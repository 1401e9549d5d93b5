"""The files that make up a tokenizer in a model's folder."""

from collections.abc import Collection

TOKENIZER_FILES = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "tokenizer.json",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
)


def has_tokenizer(names: Collection[str]) -> bool:
    return "tokenizer.json" in names or "vocab.txt" in names or {"vocab.json", "merges.txt"} <= set(names)
