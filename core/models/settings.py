"""A checkpoint's settings as typed values. One that changes the answers is honoured, or refused by name."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeAlias, TypeVar

import msgspec

Size: TypeAlias = Annotated[int, msgspec.Meta(gt=0)]
Share: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=1)]
TokenId: TypeAlias = int | None
TokenIds: TypeAlias = int | list[int] | None
Settings = TypeVar("Settings", bound=msgspec.Struct)

# What `transformers` applies even to greedy search, with the value at which each does nothing
_DECODING_SETTINGS: dict[str, object] = {
    "repetition_penalty": 1,
    "encoder_repetition_penalty": 1,
    "no_repeat_ngram_size": 0,
    "encoder_no_repeat_ngram_size": 0,
    "min_length": 0,
    "min_new_tokens": 0,
    "length_penalty": 1,
    "early_stopping": False,
    "guidance_scale": 1,
    "token_healing": False,
    **dict.fromkeys(("bad_words_ids", "suppress_tokens", "begin_suppress_tokens", "sequence_bias"), ()),
    **dict.fromkeys(("forced_bos_token_id", "forced_eos_token_id", "exponential_decay_length_penalty")),
    **dict.fromkeys(("stop_strings", "watermarking_config", "force_words_ids")),
    # And what chooses or shapes the strategy
    "num_beams": 1,
    "do_sample": False,
    "temperature": 1,
    "top_k": 50,
    "top_p": 1,
    "typical_p": 1,
    **dict.fromkeys(("min_p", "epsilon_cutoff", "eta_cutoff", "penalty_alpha", "diversity_penalty"), 0),
    "num_beam_groups": 1,
    **dict.fromkeys(("top_h", "dola_layers", "constraints")),
}


class SettingError(Exception):
    """A setting that is missing, of the wrong type, or not supported. The caller knows in which file."""


class UnsupportedError(SettingError):
    """The file is sound, and asks for something that Clozelab does not have."""


class Common(msgspec.Struct, kw_only=True):
    """What any architecture's config.json may have."""

    architectures: list[str] | None = None
    id2label: dict[str, str | int] | None = None
    num_labels: Size = 2
    problem_type: str | None = None
    auto_map: dict[str, Any] | None = None


class Generation(msgspec.Struct, kw_only=True):
    """The tokens that generation_config.json names. They overrule config.json's."""

    bos_token_id: TokenId = None
    eos_token_id: TokenIds = None
    decoder_start_token_id: TokenId = None


def read_settings(stored: Mapping[str, Any], kind: type[Settings]) -> Settings:
    for field in msgspec.structs.fields(kind):
        if field.required and field.name not in stored:
            raise SettingError(f"it lacks the setting {field.name!r}")
    try:
        return msgspec.convert(stored, kind, strict=False)
    except msgspec.ValidationError as error:
        raise SettingError(f"a setting has the wrong kind of value ({error})") from error


def token_ids(value: TokenIds) -> tuple[int, ...]:
    if value is None:
        return ()
    return (value,) if isinstance(value, int) else tuple(value)


def refuse_variants(stored: Mapping[str, Any], **supported: object) -> None:
    """Options that change the maths must not be ignored."""
    for option, value in supported.items():
        if stored.get(option, value) not in (value, None):
            raise UnsupportedError(f"{option} = {str(stored[option])[:60]} is not supported")


def read_common(stored: Mapping[str, Any]) -> Common:
    common = read_settings(stored, Common)
    refuse_variants(stored, quantization_config={}, pruned_heads={}, add_cross_attention=False)
    if own_code := [name for name in common.auto_map or () if name.startswith("AutoModel")]:
        raise UnsupportedError(
            f"its auto_map gives {own_code[0]} code of its own, which Clozelab does not run. If the usual "
            "architecture is right for it, remove auto_map"
        )
    if not all(key.lstrip("-").isdecimal() for key in common.id2label or ()):
        raise SettingError("the keys of id2label must be numbers")
    return common


def labels_of(common: Common) -> tuple[str, ...]:
    if names := common.id2label:
        return tuple(str(names[key]) for key in sorted(names, key=int))
    return tuple(f"LABEL_{index}" for index in range(common.num_labels))


def decoding_settings(generation: Mapping[str, Any]) -> list[str]:
    """Those that would make `transformers` decode otherwise than it is asked to, as `name = value`."""
    return [
        f"{name} = {str(generation[name])[:30]}"
        for name, idle in _DECODING_SETTINGS.items()
        if generation.get(name) not in (None, idle, [])
    ]
