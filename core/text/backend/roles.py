"""Gives any tokenizer the special tokens and the template that a new model of some kind needs."""

import json
from typing import TypeAlias

import tokenizers
from tokenizers import processors

from core.text.backend.loading import prepare
from core.text.backend.settings import tokenizer_settings
from core.text.backend.tokenizer import Tokenizer

Role: TypeAlias = str  # "encoder", "decoder" or "encoder-decoder"
SENTINELS = 100
# The names under which tokenizers have each special token. A missing one is added under the first.
_NAMES = {
    "pad": ("[PAD]", "<pad>"),
    "cls": ("[CLS]", "<s>"),
    "sep": ("[SEP]", "</s>"),
    "mask": ("[MASK]", "<mask>"),
    "eos": ("</s>", "<|endoftext|>"),
}
_NEEDS = {"encoder": ("pad", "cls", "sep", "mask"), "decoder": ("eos",), "encoder-decoder": ("pad", "eos")}


def special_id(tokenizer: Tokenizer, role: str) -> int | None:
    found = (tokenizer.backend.token_to_id(name) for name in _NAMES[role])
    return next((each for each in found if each in tokenizer.special_ids), None)


def for_role(source: Tokenizer, role: Role) -> Tokenizer:
    """The tokenizer with that role's special tokens and template. Ordinary text keeps its ids."""
    backend, names = tokenizers.Tokenizer.from_str(source.backend.to_str()), {}
    for need in _NEEDS[role]:
        found = special_id(source, need)
        names[need] = _NAMES[need][0] if found is None else source.piece(found)
    sentinels = [f"<extra_id_{number}>" for number in range(SENTINELS)] * (role == "encoder-decoder")
    backend.add_special_tokens([*names.values(), *sentinels])
    marked = {need: (name, backend.token_to_id(name) or 0) for need, name in names.items()}
    if role == "encoder":
        backend.post_processor = processors.BertProcessing(marked["sep"], marked["cls"])
    elif role == "encoder-decoder":
        end = names["eos"]
        backend.post_processor = processors.TemplateProcessing(
            single=["$A", end], pair=["$A", end, "$B", end], special_tokens=[marked["eos"]]
        )
    else:
        names |= {"bos": names["eos"], "pad": names["eos"]}
    if source.unknown_id is not None:
        names["unk"] = source.piece(source.unknown_id)
    settings = {f"{need}_token": name for need, name in names.items()} | {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_input_names": ["input_ids", *["token_type_ids"] * (role == "encoder"), "attention_mask"],
    }
    files = {"tokenizer.json": backend.to_str(), "tokenizer_config.json": json.dumps(settings, indent=2)}
    return prepare(
        backend, tokenizer_settings(settings), {name: text.encode() for name, text in files.items()}
    )
