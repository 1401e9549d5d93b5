"""Fits a prompt and its continuation into a model's context."""

import re
from dataclasses import dataclass, replace

from core.decoding.own_settings import Rules, read_own_settings, rules_of
from core.decoding.strategies import Prompt, Strategy
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Steps
from core.models.config import PREFIX_KEY, SEPARATOR_KEY, Head, Kind
from core.models.model import Model
from core.text.backend.tokenizer import Tokenizer
from core.text.spelling import Scheme, TextStream
from core.text.tokens import common_prefix

_JOINS_A_WORD = re.compile(r"[.,;:!?%)\]}…”](?!\w)|['’](s|t|d|m|re|ve|ll)\b")


@dataclass(frozen=True)
class EncodedPrompt:
    """A prompt as one model reads it, and how far the model may write."""

    tokenizer: Tokenizer
    ids: tuple[int, ...]
    max_new_tokens: int
    min_new_tokens: int = 0
    end_ids: tuple[int, ...] = ()
    seen: tuple[int, ...] = ()  # what penalties count as written already
    continues: bool = False  # whether the output carries on from the prompt, and does not answer it
    rules: Rules = Rules()  # noqa: RUF009 - it is frozen
    required: tuple[tuple[int, ...], ...] = ()  # a beam's phrases

    def stream(self) -> TextStream:
        return self.tokenizer.stream(continues_text=self.continues)


def encode_prompt(model: Model, prompt: Prompt, strategy: Strategy) -> Steps[EncodedPrompt]:
    model.head(Head.VOCABULARY)
    strategy.check_groups()
    config, tokenizer = model.config, model.tokenizer
    if any(token >= config.vocabulary for token in strategy.branch):
        raise ClozelabError(f"This branch was made with another model than {model.name}. Remove the column.")
    if strategy.method == "contrastive" or strategy.draft:
        model.require(
            "A draft" if strategy.draft else "Contrastive search", Kind.DECODER, Kind.ENCODER_DECODER
        )
    before, ids, after = yield from _parts(model, prompt, strategy)
    context, overhead = config.max_tokens, len(before) + len(after)
    if overhead >= context // 2:
        raise ClozelabError(
            f"The template or the masks leave too little of {model.name}'s context for a text."
        )
    if config.kind is Kind.ENCODER_DECODER:
        if len(ids) + overhead > context:
            yield Notice(
                f"The input has {len(ids):,} tokens; only the first {context - overhead:,} are read."
            )
        # Contrastive search reads its last token too, after the start token.
        ids, room = ids[: context - overhead], context - (strategy.method == "contrastive")
    else:
        if len(ids) + overhead >= context:
            kept = context - overhead - min(prompt.max_new_tokens, context // 2)
            yield Notice(
                f"The prompt has {len(ids):,} tokens and {model.name} holds {context:,}, "
                f"so only the last {kept:,} are read."
            )
            ids = ids[-kept:]
        if not ids and not overhead:
            if config.start_id is None:
                raise ClozelabError(
                    f"The prompt is empty, and {model.name} has no start token to begin from."
                )
            ids = [config.start_id]
        room = context - overhead - len(ids)
    if prompt.max_new_tokens > room:
        yield Notice(f"{model.name} holds {context:,} tokens, so the output stops after {room:,} new ones.")

    whole = (*before, *ids, *after)
    end_ids = tokenizer.template.closing if config.kind is Kind.ENCODER else config.end_ids
    seen = {Kind.DECODER: whole, Kind.ENCODER: tuple(ids), Kind.ENCODER_DECODER: (config.start_id or 0,)}
    answers = config.kind is Kind.ENCODER_DECODER or _chats(model, prompt) or SEPARATOR_KEY in config.stored
    encoded = EncodedPrompt(
        tokenizer,
        whole,
        min(prompt.max_new_tokens, room),
        prompt.min_new_tokens,
        tuple(token for token in end_ids if token < config.vocabulary),
        seen[config.kind],
        continues=bool(prompt.text) and not answers,
        required=tuple(dict.fromkeys(_phrase_ids(model, phrase) for phrase in strategy.require)),
    )
    return (yield from _with_own_rules(model, encoded, strategy)) if strategy.own_rules else encoded


def _phrase_ids(model: Model, phrase: str) -> tuple[int, ...]:
    """A phrase's ids in the middle of a text: after a space, unless it is closing punctuation."""
    tokenizer, phrase = model.tokenizer.for_output, phrase.strip()
    word, joined = tokenizer.ids("the"), tokenizer.ids(f"the{phrase}")
    if _JOINS_A_WORD.match(phrase) and joined[: len(word)] == word:
        ids = joined[len(word) :]
    else:  # the other schemes add the space themselves
        ids = tokenizer.ids(" " * (tokenizer.scheme is Scheme.BYTE_LEVEL) + phrase)
    if not ids or tokenizer.unknown_id in ids:
        raise ClozelabError(
            f"{model.name} cannot write “{phrase}”: its vocabulary lacks some of the characters."
        )
    return tuple(ids)


def check_draft(model: Model, draft: Model, prompt: EncodedPrompt) -> None:
    """A draft model reads the same ids as the large one, and scores the same tokens."""
    draft.require("A draft for this model", model.config.kind)
    draft.head(Head.VOCABULARY)
    ours, theirs = ((each.config.vocabulary, each.tokenizer.fingerprint) for each in (model, draft))
    if ours != theirs:
        raise ClozelabError(
            f"{draft.name} cannot draft for {model.name}, since their vocabularies differ. Choose a smaller "
            "model with the same tokenizer, as distilgpt2 is for gpt2."
        )
    needed = len(prompt.seen) + prompt.max_new_tokens - 1
    if max(needed, len(prompt.ids)) > draft.config.max_tokens:
        raise ClozelabError(
            f"The draft model {draft.name} holds only {draft.config.max_tokens:,} tokens. Shorten the "
            "prompt, or ask for fewer."
        )


def _with_own_rules(model: Model, encoded: EncodedPrompt, strategy: Strategy) -> Steps[EncodedPrompt]:
    own, read = read_own_settings(model.config.decoding, model.name), len(encoded.seen)
    rules = rules_of(own, encoded.end_ids, read)
    named = (
        *rules.first,
        *rules.last,
        *rules.banned_at_start,
        *(each for run in rules.banned for each in run),
    )
    if any(token not in range(model.config.vocabulary) for token in named):
        raise ClozelabError(f"The decoding settings of {model.name} name a token that it does not have.")
    most = own.max_new_tokens or (own.max_length or 0) - read
    if strategy.own and most > 0 and most != encoded.max_new_tokens:
        yield Notice(
            f"By its own settings {model.name} writes up to {most:,} tokens. Here the limit is "
            f"{encoded.max_new_tokens:,}.",
            warning=False,
        )
    least = own.min_length - read if own.min_new_tokens is None else own.min_new_tokens
    return replace(encoded, min_new_tokens=max(least, encoded.min_new_tokens), rules=rules)


def _chats(model: Model, prompt: Prompt) -> bool:
    config = model.config
    has_template = model.tokenizer.chat is not None and SEPARATOR_KEY not in config.stored
    return prompt.chat and has_template and config.kind is Kind.DECODER


def with_prefix(prefix: str, text: str) -> str:
    return prefix.rstrip() + " " * bool(prefix.strip()) + text


def _history_that_fits(model: Model, prompt: Prompt) -> Steps[tuple[str, ...]]:
    """The latest exchanges that leave half of the context for the new message and its answer."""
    history, room = prompt.history, model.config.max_tokens // 2
    while history and len(model.tokenizer.chat_ids("", prompt.system, history)) >= room:
        history = history[2:]
    if dropped := len(prompt.history) - len(history):
        yield Notice(
            f"The conversation is too long for {model.name}: its first {dropped} turns are not read."
        )
    return history


def _parts(model: Model, prompt: Prompt, strategy: Strategy) -> Steps[tuple[list[int], list[int], list[int]]]:
    """What must come first, the prompt's own tokens, which may be cut, and what must come last."""
    tokenizer = model.tokenizer
    if _chats(model, prompt):
        history = yield from _history_that_fits(model, prompt)
        ids, bare = (tokenizer.chat_ids(message, prompt.system, history) for message in (prompt.text, ""))
        start = common_prefix(ids, bare)
        end = len(ids) - common_prefix(ids[start:][::-1], bare[start:][::-1])
        return ids[:start], ids[start:end], ids[end:]
    if prompt.history:
        yield Notice(f"{model.name} does not read the earlier turns, since it uses no chat template here.")
    if isinstance(separator := model.config.stored.get(SEPARATOR_KEY), str):
        prefix = str(model.config.stored.get(PREFIX_KEY, ""))
        form = with_prefix(prefix, "PROMPT") + separator
        yield Notice(f"{model.name} was tuned to answer a text, so it reads {form!r}.", warning=False)
        text = with_prefix(prefix, prompt.text.strip())
        return list(tokenizer.template.opening), tokenizer.ids(text), tokenizer.ids(separator)
    masks = []
    if model.config.kind is Kind.ENCODER:
        if tokenizer.mask_id is None:
            raise ClozelabError(f"The tokenizer of {model.name} has no mask token. Choose another model.")
        masks = [tokenizer.mask_id] * strategy.masks
        yield Notice(
            f"{model.name} is an encoder. It writes by filling appended masks, and was not trained to.",
            warning=False,
        )
    return (
        list(tokenizer.template.opening),
        tokenizer.ids(prompt.text),
        [*masks, *tokenizer.template.closing],
    )
