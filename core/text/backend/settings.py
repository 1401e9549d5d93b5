"""What tokenizer_config.json says, and which of `transformers`' tokenizer classes it stands for."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeAlias

import msgspec

from core.jobs.errors import ClozelabError
from core.storage.files import read_json

Style: TypeAlias = Literal[
    "bert", "gpt2", "roberta", "qwen2", "xlm-roberta", "camembert", "t5", "llama", "deberta", "marian"
]
# By the class's name, without “Tokenizer” and “Fast”
_STYLES: dict[str, Style] = {
    **dict.fromkeys(
        ("Bert", "DistilBert", "Electra", "MobileBert", "ConvBert", "SqueezeBert", "MPNet"), "bert"
    ),
    **dict.fromkeys(("LayoutLM", "Lxmert", "DPRContextEncoder", "DPRQuestionEncoder", "DPRReader"), "bert"),
    **dict.fromkeys(("Roberta", "Bart", "Longformer", "LED"), "roberta"),
    **dict.fromkeys(("GPT2", "GPTNeoX"), "gpt2"),
    "Qwen2": "qwen2",
    "XLMRoberta": "xlm-roberta",
    "Camembert": "camembert",
    **dict.fromkeys(("T5", "MT5"), "t5"),
    "DebertaV2": "deberta",
    "Marian": "marian",
    "Llama": "llama",
}
_BY_MODEL_TYPE: dict[str, Style] = {
    **{name.lower(): style for name, style in _STYLES.items()},
    "xlm-roberta": "xlm-roberta",
    "deberta-v2": "deberta",
    "qwen3": "qwen2",
    "gpt_neox": "gpt2",
    "gpt_neo": "gpt2",
    "gptj": "gpt2",
    "opt": "gpt2",
}
# They split words in Python, with a dictionary or rules that no tokenizer.json can hold.
_NEVER_IN_A_FILE = ("BertJapanese", "Bertweet", "Phobert", "RoFormer", "Bartpho", "Flaubert", "ByT5")


class Named(msgspec.Struct):
    content: str
    special: bool = False
    normalized: bool | None = None
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False


class NamedTemplate(msgspec.Struct):
    name: str
    template: str


class TokenizerSettings(msgspec.Struct, kw_only=True):
    """The defaults are those of `transformers`."""

    tokenizer_class: str | None = None
    do_lower_case: bool | None = None  # by default BERT's does, and DeBERTa's does not
    split_by_punct: bool = False
    extra_ids: int = 100
    separate_vocabs: bool = False
    strip_accents: bool | None = None
    tokenize_chinese_chars: bool = True
    add_prefix_space: bool | None = None
    add_bos_token: bool | None = None
    add_eos_token: bool | None = None
    legacy: bool | None = None
    truncation_side: Literal["left", "right"] = "right"
    chat_template: str | list[NamedTemplate] | None = None
    added_tokens_decoder: dict[str, Named] = {}
    bos_token: str | Named | None = None
    eos_token: str | Named | None = None
    unk_token: str | Named | None = None
    pad_token: str | Named | None = None
    cls_token: str | Named | None = None
    sep_token: str | Named | None = None
    mask_token: str | Named | None = None

    def token(self, role: str, default: str = "") -> str:
        value = getattr(self, f"{role}_token") or default
        return value.content if isinstance(value, Named) else str(value)


def tokenizer_settings(
    stored: Mapping[str, Any], source: object = "The tokenizer's settings"
) -> TokenizerSettings:
    try:
        return msgspec.convert(stored, TokenizerSettings, strict=False)
    except msgspec.ValidationError as error:
        raise ClozelabError(
            f"{source} cannot be used: a setting has the wrong kind of value ({error})."
        ) from error


def read_tokenizer_settings(folder: Path, *, has_json: bool) -> tuple[TokenizerSettings, Style | None]:
    special, own, config = (
        read_json(folder / name) if (folder / name).is_file() else {}
        for name in ("special_tokens_map.json", "tokenizer_config.json", "config.json")
    )
    settings = tokenizer_settings(special | own, folder / "tokenizer_config.json")
    if settings.separate_vocabs:
        raise ClozelabError(f"The tokenizer in {folder} has separate_vocabs, which is not supported.")
    return settings, style_of(settings, config, has_json=has_json, folder=folder)


def style_of(
    settings: TokenizerSettings, config: Mapping[str, Any], *, has_json: bool, folder: object
) -> Style | None:
    """None if tokenizer.json holds as it is, or if nothing names a class. `config` is the model's."""
    named, family = settings.tokenizer_class or config.get("tokenizer_class"), config.get("model_type")
    short = str(named or "").removesuffix("Fast").removesuffix("Tokenizer")
    style = _STYLES.get(short) if named else _BY_MODEL_TYPE.get(str(family))
    unknown = style is None and (named or family) and not has_json
    if unknown or short in _NEVER_IN_A_FILE or (not named and family == "roformer"):
        what = f"the tokenizer_class {named}" if named else f"the tokenizer of the architecture “{family}”"
        raise ClozelabError(
            f"{folder} needs {what}, which Clozelab does not have. Its vocabulary alone would give other "
            "tokens than the model was trained on."
        )
    return style
