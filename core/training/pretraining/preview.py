"""The jobs that show what each objective draws. They use the objectives that training uses."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from functools import lru_cache

import numpy as np

from core.data.corpora.paragraphs import Paragraph
from core.jobs.events import Job, Notice, Steps, Unavailable
from core.tasks.objectives.objective import Objective, PretrainingExample
from core.tasks.objectives.registry import OBJECTIVE_CLASSES
from core.tasks.objectives.specs import OBJECTIVES
from core.tasks.objectives.t5 import MEAN_SPAN
from core.text.backend.roles import for_role, special_id
from core.text.backend.tokenizer import Tokenizer
from core.text.corpus_cache import NewTokenizer
from core.text.corruption import Corruption, Shown
from core.text.masking import MOST_WORDS, word_count_odds
from core.text.token_store import Passages, TokenStore
from core.text.tokens import well_formed
from core.training.pretraining.results import PASSAGE, Previewed, Seen, SharesMeasured, Sketch

_MOST_SHOWN = 128  # tokens
_MEASURED_LENGTH = 512
_DRAWS = sorted({round(1.35**power) for power in range(23)} | {1000})


@lru_cache(maxsize=1)
def _tokenizers(corpus: tuple[Paragraph, ...]) -> dict[str, Tokenizer]:
    """One vocabulary for all five, so that they can be compared. It knows the opening passage's words."""
    shared = NewTokenizer(4096, "encoder").train([*(text for text, _ in corpus), *[PASSAGE] * 10])
    return {name: for_role(shared, spec.kind.value) for name, spec in OBJECTIVES.items()}


@lru_cache(maxsize=1)
def _store(corpus: tuple[Paragraph, ...]) -> TokenStore:
    return TokenStore.in_memory(_tokenizers(corpus)["bert"], corpus)


def _objective(
    opening: tuple[Paragraph, ...], corruption: Corruption, draw: int, name: str, length: int
) -> Objective:
    tokenizer = _tokenizers(opening)[name]
    return OBJECTIVE_CLASSES[name](tokenizer, length, corruption, draw, special_id(tokenizer, "eos"))


def preview(opening: tuple[Paragraph, ...], corruption: Corruption, draw: int, text: str = "") -> Job:
    text, corpus = " ".join(well_formed(text).split()), _store(opening)
    own = TokenStore.in_memory(_tokenizers(opening)["bert"], [Paragraph(text, True)])
    if not len(own):
        yield Unavailable("Type two sentences above.")
        return
    if len(own) > _MOST_SHOWN:
        yield Notice(
            f"The passage has {len(own):,} tokens. Only sentences within the first {_MOST_SHOWN} are shown."
        )
    if len(own.sentences) == 1:
        yield Notice("With one sentence, a pair can only be NotNext.", warning=False)
    # The passage is the first document, and the corpus gives the NotNext sentences.
    store = TokenStore(
        np.append(own.tokens, corpus.tokens),
        np.append(own.sentences, corpus.sentences + len(own)),
        np.append(own.documents, corpus.documents + len(own)),
    )
    sketches = {}
    for number, name in enumerate(OBJECTIVES):
        overhead = _MOST_SHOWN - _objective(opening, corruption, draw, name, _MOST_SHOWN).room
        objective = _objective(opening, corruption, draw, name, max(8, min(len(own), _MOST_SHOWN)) + overhead)
        passages = yield from Passages.cut(store, objective.room)
        generator = np.random.default_rng([draw, number])
        sketches[name] = _sketch(objective, objective.draw(passages, 0, 0, generator), name)
    yield Previewed(sketches)


def _sketch(objective: Objective, example: PretrainingExample, name: str) -> Sketch:
    tokenizer, spec = objective.tokenizer, OBJECTIVES[name]
    numbers = {token: f"<{number}>" for number, token in enumerate(tokenizer.sentinels)}

    def label(token: int) -> str:
        return numbers.get(token) or tokenizer.label(token)

    def plain(token: int) -> Seen:
        return Seen(
            label(token), Shown.MASK if token in numbers else None, special=token in tokenizer.special_ids
        )

    seen, written = list(map(plain, example.ids)), []
    if numbers:
        written = list(map(plain, example.targets))
    else:
        for place, target, how in zip(example.places, example.targets, example.shown, strict=True):
            seen[place] = Seen(seen[place].label, Shown(how) if spec.settings else None, label(target))
    for place, segment in enumerate(example.segments):
        seen[place] = replace(seen[place], second=bool(segment))
    return Sketch(seen, written, objective.allowed(example).numpy(), example.is_next)


def asked_shares(objective: Objective, name: str) -> dict[str, float]:
    corruption, settings = objective.corruption, OBJECTIVES[name].settings
    asked = {"chosen": corruption.rate if "rate" in settings else 1.0}
    if "shares" in settings:
        asked |= dict(zip(("masked", "random", "kept"), corruption.shares, strict=True))
    if objective.draws_pairs:
        asked["IsNext"] = 0.5
    if "span" in settings:
        usual = (
            float(word_count_odds(None) @ np.arange(1, MOST_WORDS + 1)) if "shares" in settings else MEAN_SPAN
        )
        asked["span length"] = corruption.span or usual
    return asked


class Tally:
    def __init__(self) -> None:
        self._counts = Counter[object]()

    def add(self, example: PretrainingExample) -> None:
        self._counts.update(example.shown)
        self._counts.update(
            {"chosen": example.chosen, "tokens": example.out_of, f"pair {example.is_next}": 1}
        )
        self._counts.update({"spans": len(example.span_lengths), "length": sum(example.span_lengths)})

    def shares(self) -> dict[str, float]:
        counts = self._counts
        ratios = {
            "chosen": (counts["chosen"], counts["tokens"]),
            **{
                name: (counts[how], counts["chosen"])
                for name, how in zip(("masked", "random", "kept"), Shown, strict=True)
            },
            "IsNext": (counts["pair True"], counts["pair True"] + counts["pair False"]),
            "span length": (counts["length"], counts["spans"]),
        }
        return {name: part / whole if whole else math.nan for name, (part, whole) in ratios.items()}


def _cut_for(objectives: dict[str, Objective], store: TokenStore) -> Steps[dict[str, Passages]]:
    passages = {}
    for name, objective in objectives.items():
        passages[name] = yield from Passages.cut(store, objective.room)
    return passages


def measure_shares(opening: tuple[Paragraph, ...], corruption: Corruption, draw: int) -> Job:
    if not len(_store(opening)):
        yield Unavailable("The corpus has no tokens.")
        return
    objectives = {name: _objective(opening, corruption, draw, name, _MEASURED_LENGTH) for name in OBJECTIVES}
    passages = yield from _cut_for(objectives, _store(opening))
    asked = {name: asked_shares(objective, name) for name, objective in objectives.items()}
    tallies, generator = defaultdict[str, Tally](Tally), np.random.default_rng(draw)
    measured: dict[str, dict[str, tuple[float, ...]]] = {
        name: dict.fromkeys(asked[name], ()) for name in asked
    }
    for reached, draws in enumerate(_DRAWS):
        for name, objective in objectives.items():
            for draw in range(_DRAWS[reached - 1] if reached else 0, draws):
                epoch, index = divmod(draw, len(passages[name]))
                tallies[name].add(objective.draw(passages[name], index, epoch, generator))
            shares = tallies[name].shares()
            measured[name] = {what: (*earlier, shares[what]) for what, earlier in measured[name].items()}
        yield SharesMeasured(_DRAWS[: reached + 1], dict(measured), asked)
