"""Measures what fewer bits cost a model: the same text is read at that precision, and exactly."""

import math
from collections.abc import Sequence
from pathlib import Path

import psutil
import torch
from torch import Tensor
from torch.nn import functional

from core.data.files.text import read_text
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Progress, Steps
from core.models.checkpoints import Checkpoint, count_parameters
from core.models.config import Head, Kind
from core.models.likelihood import predicting_states
from core.models.model import Model
from core.models.sources.catalogue import cost_key, model_title
from core.models.sources.locating import locate
from core.storage.compute import Precision
from core.storage.precision_costs import PrecisionCost, store_cost
from resources import resource_path

_LENGTH, _TOKENS_AT_ONCE = 126, 512  # as in a batch, whose size may choose the kernel
_MOST_TOKENS, _MOST_ANSWERS = 4000, 2000  # it ends at either
_MOST_CLASSIFIED_TOKENS = 24_000  # 1,000 texts: with one answer a text, fewer cannot tell 99% from 98%
_FEWEST_ANSWERS = 100
_SHORT = 24  # tokens, for a model that gives one answer for a whole text
_STRIDE = 4  # an encoder predicts every fourth token
_ANSWERS = {
    Head.VOCABULARY: "top token",
    Head.TAGGER: "tag",
    Head.SPAN: "start of an answer",
    Head.CLASSIFIER: "class",
}


def measure_precision(name: str, precision: Precision, data: Path | None, encoding: str | None) -> Job:
    if data:
        text, source = (yield from read_text(data, encoding)).content[:200_000], data.name
    else:
        lines = resource_path("samples/topics.tsv").read_text(encoding="utf-8").splitlines()[1:]
        text, source = " ".join(line.split("\t")[0] for line in lines), "the sample of topics"
    found, title = [], model_title(name)
    compared: tuple[Precision, ...] = ("exact", precision)
    for each_precision in compared:  # one at a time, for a model that only just fits
        checkpoint = Checkpoint(locate(name), title)
        if 4 * count_parameters(checkpoint.folder, checkpoint.config) > psutil.virtual_memory().available:
            raise ClozelabError(f"The exact weights of {title} do not fit in the memory that is free.")
        model = yield from checkpoint.load_packed(each_precision)
        if model.precision != each_precision and each_precision != "exact":
            raise ClozelabError(f"{title} cannot be made {each_precision} on this computer.")
        head = next((each for each in _ANSWERS if each in model.heads), None)
        found.append(
            (yield from _answers(model, head, model.tokenizer.ids(text), f"Reading, {each_precision}"))
        )
        del model
    (exact, exact_loss), (other, loss) = found
    agreement, answer = float((exact == other).float().mean()), _ANSWERS[head] if head else "nearest text"
    perplexities = [math.exp(each) for each in (exact_loss, loss) if each is not None]
    cost = PrecisionCost(
        cost_key(name), title, precision, source, len(exact), answer, agreement, *perplexities
    )
    store_cost(cost)
    yield cost


def _answers(
    model: Model, head: Head | None, ids: Sequence[int], label: str
) -> Steps[tuple[Tensor, float | None]]:
    """The model's answer at each position, and its mean loss if it predicts tokens."""
    by_token = head in (Head.VOCABULARY, Head.TAGGER)
    length = min(_LENGTH if by_token else _SHORT, model.config.max_tokens - 2, len(ids) // 2)
    if length < 2 * _STRIDE:
        raise ClozelabError(f"The text has only {len(ids)} tokens, which is too few to measure on.")
    rows = [ids[start : start + length] for start in range(0, len(ids) - length + 1, length)]
    answers, losses = list[Tensor](), list[Tensor]()
    most_tokens = _MOST_CLASSIFIED_TOKENS if head is Head.CLASSIFIER else _MOST_TOKENS
    for start in range(0, len(rows), at_once := _TOKENS_AT_ONCE // length):
        done = max(start * length / most_tokens, sum(map(len, answers)) / _MOST_ANSWERS)
        if done >= 1:
            break
        yield Progress(label, int(100 * done), 100)
        scores, targets = _read(model, head, rows[start : start + at_once])
        if not scores.isfinite().all():
            raise model.damaged()
        answers.append(scores.argmax(1) if head else scores)
        if targets:
            losses.append(functional.cross_entropy(scores, torch.tensor(targets), reduction="none"))
    if len(joined := torch.cat(answers)) < _FEWEST_ANSWERS:
        raise ClozelabError(
            f"The text gives only {len(joined)} cases, which is too few to measure on. Give a longer one."
        )
    if head is None:
        joined = (joined @ joined.T).fill_diagonal_(-1).argmax(1)
    return joined, float(torch.cat(losses).mean()) if losses else None


@torch.inference_mode()
def _read(model: Model, head: Head | None, rows: Sequence[Sequence[int]]) -> tuple[Tensor, list[int]]:
    """[cases, options], and the right tokens if there are any. With no head, each text's unit vector."""
    wrap, kind = model.tokenizer.template.wrap, model.config.kind
    if head is Head.VOCABULARY and kind is not Kind.ENCODER:
        cut = 1 if kind is Kind.DECODER else len(rows[0]) // 2
        states = predicting_states(model, [wrap(row[:cut])[0] for row in rows], [row[cut:] for row in rows])
        return model.vocabulary_scores(states), [token for row in rows for token in row[cut:]]
    ids = torch.tensor([wrap(row)[0] for row in rows])
    if head is Head.VOCABULARY:
        chosen, masked = slice(2, -1, _STRIDE), ids.clone()
        masked[:, chosen] = model.tokenizer.mask_id or 0
        return model.vocabulary_scores(model.body(masked)[:, chosen]).flatten(0, 1), ids[
            :, chosen
        ].flatten().tolist()
    hidden = model.hidden_states(ids.tolist())
    if head is None:
        return functional.normalize(hidden.mean(1)), []
    if head is Head.CLASSIFIER:
        pooled = {"first": hidden[:, 0], "last": hidden[:, -1], "mean": hidden.mean(1)}
        return model.head(head)(pooled[model.pooling]), []
    scores = model.head(head)(hidden)
    return scores.flatten(0, 1) if head is Head.TAGGER else scores[..., 0], []
