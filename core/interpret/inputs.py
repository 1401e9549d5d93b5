"""Takes a model's input vectors apart."""

from core.interpret.reading import read_within_limit
from core.interpret.results import InputParts
from core.jobs.events import Job, Unavailable
from core.models.model import Model
from core.probing.passage import Passage


def input_parts(model: Model, passage: Passage) -> Job:
    cloze = yield from read_within_limit(model, passage)
    if not cloze.tokens:
        yield Unavailable("This text has no tokens.")
        return
    tensors = model.body.input_parts(model.pad([cloze.input_ids])[0], model.pad([cloze.segments])[0])
    parts = {name: tensor[0].cpu().numpy() for name, tensor in tensors.items()}
    how = model.body.first_block.attention.positions.explanation
    reasons = {
        "segment": f"{model.name} has no segment embeddings: it was not pre-trained on pairs of sentences.",
        "position": f"{model.name} has no position embeddings: {how}.",
    }
    first, *others = parts.values()
    yield InputParts(
        tuple(token.label for token in cloze.tokens),
        parts,
        {name: reason for name, reason in reasons.items() if name not in parts},
        sum(others, first),
    )
