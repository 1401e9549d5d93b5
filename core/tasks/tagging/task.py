"""A tag for each word. A word is labelled and scored at its first piece."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from statistics import fmean

from torch import Tensor
from torch.nn import functional

from core.data.files.cells import cell_of
from core.data.forms.word_rows import Sentence
from core.data.labels.entities import are_entity_tags, entities
from core.data.labels.names import in_order, match_by_name
from core.data.words import split_words
from core.evaluation.metrics.classification import accuracy, macro_f1
from core.evaluation.metrics.scores import entity_scores
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Progress, Steps
from core.jobs.wording import listed
from core.models.config import Head
from core.tasks.results import Outcome
from core.tasks.task import IGNORED, Item, Options, Scores, Task, hidden_states, places_of
from core.text.spelling import Scheme
from core.text.tokens import Span


class Tagging(Task[Sentence, list[tuple[int, float]]]):
    @staticmethod
    def output_labels(examples: Sequence[Sentence]) -> tuple[str, ...]:
        return in_order(tag for each in examples for tag in each.tags)

    def encode(self, examples: Sequence[Sentence], options: Options, source: str) -> Steps[list[Item]]:
        tokenizer, labels, tags = self.model.tokenizer, self.model.config.labels, self.output_labels(examples)
        classes = {label: index for index, label in reversed(list(enumerate(labels)))}
        classes = match_by_name(tags, labels) | {tag: classes[tag] for tag in tags if tag in classes}
        if tags and not classes.keys() - {"O"} and set(tags) != {"O"}:
            raise ClozelabError(
                f"The tags of {source} ({listed(tags)}) do not match the model's ({listed(labels)})."
            )
        if unknown := [tag for tag in tags if tag not in classes]:
            yield Notice(f"The model has no class for {listed(unknown)}, so those words count as errors.")
        room, items = options.max_length - tokenizer.template.overhead(pair=False), list[Item]()
        for index, example in enumerate(examples):
            if index % 500 == 0:
                yield Progress("Tokenizing", index, len(examples))
            # A long sentence is divided between words, so that every word is still tagged.
            parts: list[tuple[list[int], list[int], list[int]]] = [([], [], [])]
            for number, whole in enumerate(self._pieces(example)):
                if not (pieces := whole[:room]):
                    continue
                parts += [([], [], [])] if len(parts[-1][0]) + len(pieces) > room else []
                ids, targets, places = parts[-1]
                places.append(len(tokenizer.template.opening) + len(ids))
                targets.append(classes.get(example.tags[number], IGNORED) if example.tags else IGNORED)
                ids += pieces
            items += [
                Item(index, tokenizer.template.wrap(ids)[0], (), targets, places)
                for ids, targets, places in parts
                if ids
            ]
        if not items:
            raise ClozelabError(
                f"{self.model.name} finds no token in {'the text' if len(examples) == 1 else source}."
            )
        return items

    def _pieces(self, example: Sentence) -> list[list[int]]:
        """The ids of each word. White space has none, and so has a word that the tokenizer drops."""
        words = (example.text[slice(*span)] for span in _word_places(example))
        return [self._ids_of_word(word) if word.strip() else [] for word in words]

    @cached_property
    def _ids_of_word(self) -> Callable[[str], list[int]]:
        tokenizer = self.model.tokenizer
        space = " " * (tokenizer.scheme is Scheme.BYTE_LEVEL)
        return lru_cache(100_000)(lambda word: tokenizer.ids(space + word))

    def _scores(self, batch: Sequence[Item]) -> tuple[Tensor, Tensor]:
        """[words, tags], and each word's target."""
        hidden = hidden_states(self.model, batch, places_of(batch))
        targets = self.tensor([target for item in batch for target in item.targets]).long()
        return self.model.head(Head.TAGGER)(hidden), targets

    def weight(self, batch: Sequence[Item]) -> float:
        return self.weight_of_classes(batch)

    def loss(self, batch: Sequence[Item]) -> Tensor:
        return functional.cross_entropy(*self._scores(batch), self.class_weights)

    def predict(self, batch: Sequence[Item]) -> list[list[tuple[int, float]]]:
        """Each word's tag and loss."""
        scores, targets = self._scores(batch)
        losses = (
            functional.cross_entropy(scores, targets, reduction="none") + 0 * scores[:, 0]
        )  # so that NaN shows
        words = iter(zip(scores.argmax(1).tolist(), losses.tolist(), strict=True))
        return [[next(words) for _ in item.places] for item in batch]

    def judge(
        self,
        examples: Sequence[Sentence],
        items: Sequence[Item],
        predictions: Sequence[list[tuple[int, float]]],
    ) -> Steps[Scores]:
        labels, by_example = self.model.config.labels, defaultdict[int, list[tuple[int, float]]](list)
        for item, words in zip(items, predictions, strict=True):
            by_example[item.example] += words
        tags = self.output_labels(examples)
        in_file = set(tags)
        spelling = {
            index: tag for tag, index in match_by_name(tags, labels).items() if labels[index] not in in_file
        }
        found = []
        for index, example in enumerate(examples):
            given = (spelling.get(tag, labels[tag]) for tag, _ in by_example[index])
            found.append([next(given) if pieces else "O" for pieces in self._pieces(example)])
        named = are_entity_tags(labels)
        outcomes = [
            _outcome(example, tags, sum(loss for _, loss in by_example[index]), named)
            for index, (example, tags) in enumerate(zip(examples, found, strict=True))
        ]
        known = sum(target != IGNORED for item in items for target in item.targets)
        loss = sum(outcome.badness for outcome in outcomes) / max(1, known)
        if not tags:
            return Scores(loss, {}, outcomes)
        truth, guesses = (
            [tag for sentence in side for tag in sentence]
            for side in ([each.tags for each in examples], found)
        )
        if not named:
            return Scores(
                loss, {"accuracy": accuracy(truth, guesses), "f1": macro_f1(truth, guesses)}, outcomes
            )
        if extra := sorted({tag[2:] for tag in guesses} - {tag[2:] for tag in truth} - {""}):
            yield Notice(
                f"The model finds entities of a type that the file lacks ({listed(extra)}). They "
                "count as errors."
            )
        metrics = entity_scores([each.tags for each in examples], found)
        return Scores(loss, metrics | {"accuracy": fmean(map(str.__eq__, truth, guesses))}, outcomes)

    def cells(self, outcome: Outcome) -> dict[str, str | float | None]:
        text = outcome.example.text
        assert isinstance(outcome.example, Sentence)
        words = [
            {"word": text[start:end], "tag": tag, "start": start, "end": end}
            for (start, end), tag in zip(_word_places(outcome.example), outcome.labels or (), strict=True)
        ]
        spans = [
            {"text": text[start:end], "label": kind, "start": start, "end": end}
            for start, end, kind in outcome.spans
        ]
        return {
            "prediction": outcome.predicted,
            "entities": "; ".join(f"{each['text']} ({each['label']})" for each in spans),
            "tagged_words": cell_of(words),
            "entity_spans": cell_of(spans),
        }


def _word_places(example: Sentence) -> list[Span]:
    if not example.words:
        return split_words(example.text)
    places, start = [], 0
    for word in example.words:
        start = example.text.index(word, start)
        places.append((start, start + len(word)))
        start += len(word) + 1
    return places


def _outcome(example: Sentence, tags: Sequence[str], loss: float, named: bool) -> Outcome:
    places = _word_places(example)
    groups = entities(tags) if named else [(index, index + 1, tag) for index, tag in enumerate(tags)]
    spans = [(places[start][0], places[end - 1][1], kind) for start, end, kind in groups]
    pairs = [
        (expected[2:] or expected, got[2:] or got) if named else (expected, got)
        for expected, got in zip(example.tags, tags, strict=False)
    ]
    right = entities(tags) == entities(example.tags) if named else tuple(tags) == example.tags
    wrong = [each for each in zip(example.words, example.tags, tags, strict=False) if each[1] != each[2]]
    expected, got = (" ".join(f"{each[0]}/{each[side]}" for each in wrong) for side in (1, 2))
    return Outcome(
        example,
        " ".join(tags),
        loss,
        right,
        spans=spans,
        confusions=pairs,
        labels=tags,
        differences=(expected, got),
    )
