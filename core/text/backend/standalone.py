"""A tokenizer.json that gives a model's whole input: with its special tokens, cut and padded."""

from collections.abc import Sequence
from pathlib import Path

import tokenizers
from tokenizers.processors import TemplateProcessing

from core.text.backend.tokenizer import Tokenizer


def save_standalone(tokenizer: Tokenizer, path: Path, max_tokens: int, padding_id: int) -> None:
    copy, template = tokenizers.Tokenizer.from_str(tokenizer.backend.to_str()), tokenizer.template

    def named(ids: Sequence[int], segment: int = 0) -> list[str]:
        return [f"token-{each}:{segment}" for each in ids]

    used = sorted({*template.opening, *template.closing, *template.between, *template.pair_closing})
    first, second = [*named(template.opening), "$A:0"], template.second_segment
    copy.post_processor = TemplateProcessing(
        single=[*first, *named(template.closing)],
        pair=[*first, *named(template.between), f"$B:{second}", *named(template.pair_closing, second)],
        special_tokens=[
            {"id": f"token-{each}", "ids": [each], "tokens": [tokenizer.piece(each)]} for each in used
        ],
    )
    copy.enable_truncation(max_tokens, direction="left" if tokenizer.cuts_start else "right")
    copy.enable_padding(pad_id=padding_id, pad_token=tokenizer.piece(padding_id))
    path.write_text(copy.to_str(), encoding="utf-8")


def encode_with(path: Path, texts: Sequence[tuple[str, str | None]]) -> dict[str, list[list[int]]]:
    """Texts or pairs, as another program would read them with that file."""
    inputs = [text if pair is None else (text, pair) for text, pair in texts]
    encoded = tokenizers.Tokenizer.from_file(str(path)).encode_batch(inputs)
    return {
        "input_ids": [each.ids for each in encoded],
        "attention_mask": [each.attention_mask for each in encoded],
        "token_type_ids": [each.type_ids for each in encoded],
    }
