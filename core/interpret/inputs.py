"""The job that takes a model's input vectors apart."""

from core.interpret.reading import read_within_limit
from core.interpret.requests import InputParts
from core.jobs.events import Job, Unavailable
from core.models.config import Kind
from core.models.shared import shared_model
from core.probing.requests import PassageRequest


def input_parts(request: PassageRequest) -> Job:
    model = yield from shared_model(request.model, request.compute)
    cloze = yield from read_within_limit(model, request.passage)
    if not cloze.tokens:
        yield Unavailable("This text has no tokens.")
        return
    tensors = model.body.input_parts(model.pad([cloze.input_ids])[0], model.pad([cloze.segments])[0])
    parts = {name: tensor[0].cpu().numpy() for name, tensor in tensors.items()}
    how = (
        "it adds a learned bias to attention, by the distance between two tokens"
        if model.config.kind is Kind.ENCODER_DECODER
        else "it rotates each query and key by an angle that grows with the position"
    )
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
