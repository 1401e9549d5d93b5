"""Records every head's attention, and measures what each head does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from core.decoding.lockstep import lockstep
from core.decoding.prompts import EncodedPrompt
from core.decoding.searches import start_search
from core.decoding.strategies import Strategy
from core.interpret.induction import induction_scores
from core.interpret.reading import MAX_TOKENS, read_within_limit, run_first_stack, with_sentinels
from core.interpret.results import Attended, AttentionMap, Habit
from core.jobs.events import Job, Notice, Progress, Steps, Unavailable
from core.models.ablation import Part, parts_of
from core.models.bodies import EncoderDecoder
from core.models.model import Model
from core.nn.hooks import Hook, Recorder, Site
from core.probing.cloze import Cloze
from core.probing.passage import Passage
from core.text.tokens import Token
from core.text.words import pieces_of, shown_text, word_spans

_THUMBNAIL_CELLS = 48
_ANSWER_TOKENS = 32


@dataclass(frozen=True)
class _Units:
    """The rows or columns of a map: tokens, or words."""

    labels: tuple[str, ...]
    members: Tensor | None  # [units, tokens]: 1 where a token is part of a word
    separators: list[int]


def attend(
    model: Model, passage: Passage, output: str = "", *, by_word: bool = False, mean_of_heads: bool = False
) -> Job:
    """`output` is what an encoder-decoder's decoder reads; by default, its own greedy answer."""
    recorder, first = Recorder(Site.WEIGHTS, Site.CROSS_WEIGHTS), next(iter(model.body.stacks))
    texts = yield from run_watched(model, recorder, passage, output)
    if not texts:
        yield Unavailable("This text has no tokens.")
        return
    read, *written = (_units(text, tokens, by_word) for text, tokens in texts)
    sides = [(first, Site.WEIGHTS, read, read)]
    for units in written:
        sides += [("decoder", Site.WEIGHTS, units, units), ("decoder", Site.CROSS_WEIGHTS, units, read)]
    maps = []
    for part, (stack, site, queries, keys) in zip(parts_of(model), sides, strict=True):
        made = yield from _map(part, recorder[stack, site], queries, keys, mean_of_heads)
        if site is Site.WEIGHTS and not mean_of_heads:
            made = replace(
                made, habits=made.habits | {Habit.INDUCTION: induction_scores(model)[stack].numpy()}
            )
        maps.append(made)
    yield Attended(model.name, tuple(maps))


def run_watched(
    model: Model, hook: Hook, passage: Passage, output: str
) -> Steps[list[tuple[str, Sequence[Token]]]]:
    """One pass under the hook. Returns the text and the tokens that each stack has read, if there are any."""
    cloze = yield from read_within_limit(model, passage)
    if not cloze.tokens:
        return []
    watched = model.hooked(hook)
    memory = run_first_stack(watched, cloze)
    if not isinstance(watched.body, EncoderDecoder):
        return [(cloze.passage.text, cloze.tokens)]
    text, tokens = yield from _decoder_input(model, cloze, output)
    with torch.inference_mode():
        watched.body.decode(model.pad([[token.id for token in tokens]])[0], memory)
    return [(cloze.passage.text, cloze.tokens), (text, tokens)]


def _decoder_input(model: Model, cloze: Cloze, output: str) -> Steps[tuple[str, list[Token]]]:
    tokenizer, limit = model.tokenizer, min(MAX_TOKENS, model.config.max_tokens)
    text, tokens = "", [tokenizer.special_token(model.config.start_id or 0)]
    if output.strip():
        typed = with_sentinels(tokenizer.for_output, output)
        text = typed.passage.text
        tokens += typed.tokens[: len(typed.tokens) - len(tokenizer.template.closing)]
    else:
        encoded = EncodedPrompt(
            tokenizer, tuple(cloze.input_ids), min(_ANSWER_TOKENS, limit), end_ids=model.config.end_ids
        )
        search = start_search(Strategy(), encoded, 0)
        for _ in lockstep(model, [search]):
            yield Progress("Writing the answer")
        # The end token is written, but never read.
        ids = search.best.ids[:-1] if search.best.ending == "end token" else search.best.ids
        for token_id, added in zip(ids, encoded.stream().update(ids), strict=True):
            start = len(text) + (added.startswith(" ") and len(added) > 1)
            text += added
            special = token_id in tokenizer.special_ids
            tokens.append(Token(token_id, tokenizer.label(token_id), start, len(text), special))
    if len(tokens) > limit:
        yield Notice(f"The output has {len(tokens):,} tokens. Only the first {limit} are read and shown.")
    return text, tokens[:limit]


def _units(text: str, tokens: Sequence[Token], by_word: bool) -> _Units:
    named = [
        ([position], token.label) for position, token in enumerate(tokens) if token.special or not by_word
    ]
    members = None
    if by_word:
        words = word_spans(text, tokens)
        pieces = zip(words, pieces_of(words, tokens), strict=True)
        named = sorted(named + [(group, shown_text(text[slice(*word)])) for word, group in pieces if group])
        members = torch.zeros(len(named), len(tokens))
        for unit, (group, _) in enumerate(named):
            members[unit, group] = 1
    separators = [
        unit
        for unit, (group, _) in enumerate(named)
        if unit and tokens[group[0]].special and "<extra_id" not in tokens[group[0]].label
    ]
    return _Units(tuple(label for _, label in named), members, separators)


def _map(part: Part, layers: list[Tensor], queries: _Units, keys: _Units, mean: bool) -> Steps[AttentionMap]:
    causal, count = part.title == "Decoder", len(layers)
    sizes = len(queries.labels), len(keys.labels)
    weights = torch.empty(count, 1 if mean else layers[0].shape[1], *sizes)
    habits, thumbnails = [], []
    for index in range(count):
        layer = layers.pop(0)[0].cpu()  # let go of each layer, so that all of it is never held twice
        layer = layer.mean(0, keepdim=True) if mean else layer
        if queries.members is not None and keys.members is not None:
            # Sum over a word's keys and average over its queries, so each row still sums to 1.
            layer = functional.normalize(queries.members, p=1) @ layer @ keys.members.T
        weights[index] = layer
        habits.append(_habits(layer, keys.separators, causal=causal, square=queries is keys))
        shrunk = (min(sizes[0], _THUMBNAIL_CELLS), min(sizes[1], _THUMBNAIL_CELLS))
        thumbnails.append(functional.adaptive_max_pool2d(layer, shrunk))
        yield Progress("Measuring heads", index, count)
    by_habit = {habit: torch.stack([each[habit] for each in habits]).numpy() for habit in habits[0]}
    return AttentionMap(
        part.title,
        queries.labels,
        keys.labels,
        causal,
        weights.numpy(),
        torch.stack(thumbnails).numpy(),
        by_habit,
        part.name,
    )


def _habits(layer: Tensor, separators: list[int], *, causal: bool, square: bool) -> dict[Habit, Tensor]:
    """[heads, queries, keys] -> each head's mean weight on each attention pattern that applies."""
    habits = {}
    if square and layer.shape[1] > 1:
        offsets = {Habit.PREVIOUS: -1, Habit.NEXT: 1, Habit.ITSELF: 0}
        habits = {
            habit: layer.diagonal(offset, 1, 2).mean(1)
            for habit, offset in offsets.items()
            if offset <= 0 or not causal
        }
    habits[Habit.FIRST] = layer[:, :, 0].mean(1)
    if separators:
        habits[Habit.SEPARATOR] = layer[:, :, separators].sum(2).mean(1)
    # Entropy, as a share of what even attention over the allowed keys would have
    allowed = torch.arange(1, layer.shape[1] + 1) if causal else torch.full(layer.shape[1:2], layer.shape[2])
    habits[Habit.SPREAD] = torch.special.entr(layer).sum((1, 2)) / allowed.log().sum().clamp(min=1e-9)
    return habits
