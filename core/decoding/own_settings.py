"""The decoding settings that a model comes with, as a strategy and the rules that go with it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from core.decoding.strategies import OPTIONS, Strategy
from core.jobs.errors import ClozelabError
from core.jobs.wording import listed
from core.models.settings import SettingError, TokenIds, decoding_settings, read_settings, token_ids


class OwnSettings(Struct, kw_only=True):
    """The names and the defaults are those of `transformers`. A length counts the decoder's prompt."""

    do_sample: bool = False
    num_beams: Annotated[int, Meta(ge=1, le=int(OPTIONS["width"].highest))] = 1
    length_penalty: float = 1.0
    temperature: float = 1.0
    top_k: int = 50
    top_p: float = 1.0
    min_p: float = 0.0
    repetition_penalty: float = 1.0
    no_repeat_ngram_size: int = 0
    stop_strings: str | list[str] = []
    min_length: int = 0
    min_new_tokens: int | None = None
    max_length: int | None = None
    max_new_tokens: int | None = None
    forced_bos_token_id: int | None = None
    forced_eos_token_id: TokenIds = None
    bad_words_ids: list[list[int]] = []
    suppress_tokens: list[int] = []
    begin_suppress_tokens: list[int] = []
    renormalize_logits: bool = False
    early_stopping: bool | Literal["never"] = False


@dataclass(frozen=True)
class Rules:
    """The constraints of a model's generation config, which apply to any strategy."""

    first: tuple[int, ...] = ()  # forced at the first step
    last: tuple[int, ...] = ()  # forced at the token limit
    banned: tuple[tuple[int, ...], ...] = ()  # runs of tokens
    banned_at_start: tuple[int, ...] = ()
    renormalise: bool = False  # a beam's log-probabilities, after the penalties
    early_stopping: bool | Literal["never"] = False  # whether a beam ends once `width` texts have


def read_own_settings(stored: Mapping[str, Any], name: str) -> OwnSettings:
    given = {setting: value for setting, value in stored.items() if value is not None}
    lacking = [
        each for each in decoding_settings(given) if each.split()[0] not in OwnSettings.__struct_fields__
    ]
    try:
        own = read_settings(given, OwnSettings)
    except SettingError as error:
        raise ClozelabError(f"The decoding settings of {name} cannot be used: {error}.") from error
    lacking += ["do_sample with num_beams"] * (own.do_sample and own.num_beams > 1)
    if lacking:
        raise ClozelabError(
            f"The decoding settings of {name} include {listed(lacking, 6)}, which Clozelab does not have. "
            "Choose a strategy yourself."
        )
    return own


def resolved(strategy: Strategy, stored: Mapping[str, Any], name: str) -> Strategy:
    """The strategy `own` with this model's numbers filled in. Any other is returned as it is."""
    if not strategy.own:
        return strategy
    own = read_own_settings(stored, name)
    found = Strategy(
        repetition_penalty=own.repetition_penalty,
        no_repeat_ngram=own.no_repeat_ngram_size,
        stop=(own.stop_strings,) if isinstance(own.stop_strings, str) else tuple(own.stop_strings),
        model=strategy.model,
        ablate=strategy.ablate,
        branch=strategy.branch,
        own=True,
        own_rules=True,
    )
    if own.num_beams > 1:
        return replace(found, method="beam", width=own.num_beams, length_penalty=own.length_penalty)
    if own.do_sample:
        found = replace(found, method="sample", temperature=own.temperature)
        return replace(found, top_k=own.top_k, top_p=own.top_p, min_p=own.min_p)
    return found


def rules_of(own: OwnSettings, end_ids: tuple[int, ...], read: int) -> Rules:
    """The model's constraints. `read` is the length of the decoder's prompt."""
    banned = [tuple(run) for run in own.bad_words_ids if run and not (len(run) == 1 and run[0] in end_ids)]
    return Rules(
        token_ids(own.forced_bos_token_id) if read == 1 else (),
        token_ids(own.forced_eos_token_id),
        (*banned, *((token,) for token in own.suppress_tokens)),
        tuple(own.begin_suppress_tokens),
        own.renormalize_logits,
        own.early_stopping,
    )
