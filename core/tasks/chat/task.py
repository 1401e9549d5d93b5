"""A decoder reads a whole conversation, and learns only the assistant's turns and their end tokens."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from core.data.examples import Example
from core.data.forms.chats import Conversation
from core.jobs.errors import ClozelabError
from core.jobs.events import Notice, Progress, Steps
from core.jobs.mentions import flag, hint
from core.jobs.wording import counted
from core.tasks.results import Outcome
from core.tasks.shared.language_model import LanguageModel, perplexity
from core.tasks.shared.writing import write_all
from core.tasks.task import Item, Options, Scores
from core.text.tokens import common_prefix

_LONGEST_ANSWER = 256  # tokens


class Chat(LanguageModel):
    def _ids(self, conversation: Example, turns: int, *, prompting: bool) -> list[int]:
        assert isinstance(conversation, Conversation)
        if self.model.tokenizer.chat is None:
            raise ClozelabError(
                f"{self.model.name} has no chat template. Choose a chat model, such as "
                "SmolLM2-135M-Instruct; or give each question and its answer a row, for "
                f"{flag('task', 'seq2seq')}."
            )
        return self.model.tokenizer.conversation_ids(conversation.turns[:turns], prompting=prompting)

    def _sequences(self, conversation: Example) -> Iterator[tuple[list[int], list[int]]]:
        """The ids, and the places of the assistant's tokens among them.

        There is one sequence, unless the template rewrites earlier turns, as when it drops old reasoning.
        """
        assert isinstance(conversation, Conversation)
        ids, learned, ends = list[int](), list[int](), self.model.config.end_ids
        for number in (n for n, turn in enumerate(conversation.turns) if turn.role == "assistant" and n):
            whole = self._ids(conversation, number + 1, prompting=False)
            start = max(1, common_prefix(self._ids(conversation, number, prompting=True), whole))
            # What a template puts after the end token is never written by the model.
            end = next((place + 1 for place in range(start, len(whole)) if whole[place] in ends), None)
            whole = whole[:end] if end else [*whole, *ends[:1]]
            if whole[: len(ids)] != ids:
                yield ids, learned
                learned = []
            ids, learned = whole, [*learned, *range(start, len(whole))]
        yield ids, learned

    def encode(self, examples: Sequence[Example], options: Options, source: str) -> Steps[list[Item]]:
        items, cut = [], set[int]()
        for index, conversation in enumerate(examples):
            if index % 100 == 0:
                yield Progress("Tokenizing", index, len(examples))
            for ids, learned in self._sequences(conversation):
                cut |= {index} if len(ids) > options.max_length else set()
                if kept := [place for place in learned if place < options.max_length]:
                    targets = [ids[place] for place in kept]
                    items.append(Item(index, ids[: kept[-1] + 1], (), targets, [at - 1 for at in kept]))
        limit = f"the first {options.max_length:,} tokens"
        if not items:
            raise ClozelabError(
                f"{source} has no answer within {limit}. Raise the limit{hint('max_length')}."
            )
        if cut:
            lost = len(examples) - len({item.example for item in items})
            unused = f" {lost:,} of them had no answer there, and are not used." * bool(lost)
            yield Notice(f"{source}: only {limit} of {counted(len(cut), 'conversation')} were read.{unused}")
        return items

    def judge(
        self, examples: Sequence[Example], items: Sequence[Item], predictions: Sequence[float]
    ) -> Steps[Scores]:
        yield from ()
        totals, counts = defaultdict[int, float](float), defaultdict[int, int](int)
        for item, total in zip(items, predictions, strict=True):
            totals[item.example] += total
            counts[item.example] += len(item.targets)
        means = {index: total / counts[index] for index, total in totals.items()}
        outcomes = [
            Outcome(examples[index], f"perplexity {perplexity(mean):,.1f}", mean, False)
            for index, mean in means.items()
        ]
        loss = sum(predictions) / self.weight(items)
        return Scores(loss, {"perplexity": perplexity(loss)}, outcomes)

    def answer(self, examples: Sequence[Example], options: Options, source: str) -> Steps[Sequence[Outcome]]:
        """The assistant's next turn."""
        asked = [each.changed(label="") for each in examples]
        prompts = [self._ids(each, len(each.earlier) + 1, prompting=True) for each in asked]  # type: ignore[attr-defined]
        for example, ids in zip(asked, prompts, strict=True):
            if len(ids) >= self.model.config.max_tokens:
                raise ClozelabError(
                    f"{source}: the conversation that ends “{example.text[-40:]}” has {len(ids):,} tokens, "
                    f"and {self.model.name} holds {self.model.config.max_tokens:,}. Shorten it."
                )
        written = yield from write_all(self.model, prompts, _LONGEST_ANSWER)
        if cut := sum(each.cut for each in written):
            yield Notice(
                f"{counted(cut, 'answer')} did not end within {_LONGEST_ANSWER} tokens, or the context."
            )
        return [Outcome(example, each.text) for example, each in zip(asked, written, strict=True)]

    def shown(self, outcome: Outcome) -> Outcome:
        return outcome
