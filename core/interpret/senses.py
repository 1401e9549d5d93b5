"""Follows one word through the layers, in several sentences."""

from collections.abc import Sequence

import regex
import torch
from torch import Tensor
from torch.nn import functional

from core.interpret.reading import hidden_states, read_within_limit
from core.interpret.results import Senses
from core.jobs.errors import ClozelabError
from core.jobs.events import Job, Notice, Progress, Unavailable
from core.jobs.wording import listed
from core.models.config import Kind
from core.models.model import Model
from core.probing.cloze import Cloze
from core.probing.passage import Passage
from core.text.tokens import Span
from core.text.words import word_spans

MAX_USES = 60
_NEIGHBOURS = 12
_CONTEXT_WORDS = 3
_ALL_ALIKE = 0.95


def compare_senses(model: Model, word: str, text: str) -> Job:
    """`text` has a sentence on each line."""
    word, lines = word.strip(), text.split("\n")
    contexts: list[str] = []
    vectors, spellings, lacking = [], [], []
    for number, line in enumerate(lines, 1):
        cloze = yield from read_within_limit(model, Passage(line))
        uses = {
            span: positions
            for span in _uses(line, word)
            if (positions := [index for index, token in enumerate(cloze.tokens) if token.overlaps(span)])
        }
        if not uses:
            lacking += [number] if line.strip() else []
            continue
        if len(contexts) + len(uses) > MAX_USES:
            raise ClozelabError(f"“{word}” is used more than {MAX_USES} times. Keep fewer sentences.")
        stages = _stages(model, cloze)
        for span, positions in uses.items():
            contexts.append(_context(line, span))
            vectors.append(stages[:, positions].mean(1))
            spellings.append(tuple(cloze.tokens[position].id for position in positions))
        yield Progress("Reading sentences", number, len(lines))
    if len(contexts) < 2:
        yield Unavailable(f"Write at least two sentences with “{word}” in them, one on each line.")
        return
    if lacking:
        yield Notice(f"These lines do not have “{word}”, and are left out: {listed(lacking)}.")
    if len(set(spellings)) > 1:
        ways = (" ".join(map(model.tokenizer.label, ids)) for ids in dict.fromkeys(spellings))
        yield Notice(f"The word is tokenized in several ways ({listed(ways)}), so its static vectors differ.")
    if model.config.kind is Kind.DECODER:
        yield Notice("A decoder's vector for a word knows only the words before it.", warning=False)

    stacked = torch.stack(vectors, 1)
    unit = functional.normalize(stacked, dim=-1)
    points, explained = _flatten(unit)
    if (unit[-1] @ unit[-1].T).min() > _ALL_ALIKE:
        yield Notice(
            "These uses all look alike at the last layer. In some models a few huge dimensions, shared by "
            "every word, swamp the cosine there: move the slider back.",
            warning=False,
        )
    yield Senses(
        tuple(contexts),
        stacked.numpy(),
        (unit @ unit.mT).numpy(),
        (unit * unit[0]).sum(-1).numpy(),
        points.numpy(),
        explained.numpy(),
        _neighbours(model, stacked[0, 0], spellings[0]),
    )


def _uses(line: str, word: str) -> list[Span]:
    """The occurrences of the word: whole words only, whatever their case."""
    words = word_spans(line)
    starts, ends = {start for start, _ in words}, {end for _, end in words}
    return [
        match.span()
        for match in regex.finditer(regex.escape(word), line, regex.IGNORECASE)
        if word and match.start() in starts and (match.end() in ends or line[match.end() :][:1] in "'’")
    ]


def _context(line: str, span: Span) -> str:
    before, after = line[: span[0]].split(" "), line[span[1] :].split(" ")
    reach = _CONTEXT_WORDS + 1
    left = "…" * (len(before) > reach) + " ".join(before[-reach:])
    return left + line[slice(*span)] + " ".join(after[:reach]) + "…" * (len(after) > reach)


@torch.inference_mode()
def _stages(model: Model, cloze: Cloze) -> Tensor:
    """[stages, tokens, width]. The last is the model's output, after any final norm."""
    static = model.body.token_vectors(model.pad([cloze.input_ids])[0]).cpu()
    return torch.cat([static, hidden_states(model, cloze)])


def _flatten(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """Each stage's two principal components, turned to lie close to the next stage's."""
    exact = vectors.double()
    left, sizes, _ = torch.linalg.svd(exact - exact.mean(1, keepdim=True), full_matrices=False)
    points = left[:, :, :2] * sizes[:, None, :2]
    for stage in reversed(range(len(points) - 1)):
        first, _, second = torch.linalg.svd(points[stage].T @ points[stage + 1])
        points[stage] = points[stage] @ first @ second
    variance = sizes.square()
    explained = torch.where(variance.sum(1) > 1e-12, variance[:, :2].sum(1) / variance.sum(1), 1)
    return points.float(), explained.float()


def _neighbours(model: Model, vector: Tensor, own: Sequence[int]) -> tuple[tuple[str, float], ...]:
    # The direction of the table's mean tells only how rare a token is, and would swamp the rest.
    table = model.body.token_vectors(torch.arange(model.config.vocabulary, device=model.device))
    common, vector = functional.normalize(table.mean(0), dim=0), vector.to(table.device)
    target = functional.normalize(vector - (vector @ common) * common, dim=0)
    lengths = (table.norm(dim=1).square() - (table @ common).square()).clamp(min=1e-12).sqrt()
    cosines = (table @ target / lengths).cpu()
    ids = [token_id for token_id in model.tokenizer.ordinary_ids if token_id not in own]
    values, places = cosines[ids].topk(min(_NEIGHBOURS, len(ids)))
    labels = (model.tokenizer.label(ids[place]) for place in places.tolist())
    return tuple(zip(labels, values.tolist(), strict=True))
