"""The job that says what a model is made of."""

from collections import Counter
from collections.abc import Iterator

from torch import nn

from core.interpret.requests import Part, Shape, ShapeRequest, Stack
from core.jobs.events import Job
from core.models.config import Head, Kind
from core.models.model import Model
from core.models.shared import shared_model
from core.nn.blocks import Blocks
from core.nn.layers import Embedding, Norm

_EMBEDDINGS = {
    "tokens": "Token embeddings",
    "segments": "Segment embeddings",
    "positions": "Position embeddings",
    "distances": "Position biases",
}
_LAYERS = {
    "attention": "Self-attention",
    "cross_attention": "Cross-attention",
    "feed_forward": "Feed-forward",
}
_HEADS = {
    Head.VOCABULARY: "Word-prediction head",
    Head.NEXT_SENTENCE: "Next-sentence head",
    Head.CLASSIFIER: "Classification head",
    Head.TAGGER: "Tagging head",
    Head.SPAN: "Answer-span head",
    Head.BOUNDARY: "Span-boundary head",
}


def describe_shape(request: ShapeRequest) -> Job:
    model = yield from shared_model(request.model, request.compute)
    config = model.config
    embeddings = tuple(
        Part(_EMBEDDINGS[name], _count(table), " × ".join(f"{size:,}" for size in table.weight.shape))
        for name, table in model.body.named_children()
        if isinstance(table, Embedding)
    )
    heads = tuple(
        Part(_HEADS[Head(name)], _count(head), "reuses the token embeddings" if tied else "")
        for name, head in model.heads.items()
        for tied in [name == Head.VOCABULARY and config.tied]
    )
    totals: Counter[str] = Counter()
    for path, layer in model.body.named_modules():
        name = path.rpartition(".")[2]
        part = "Norms" if isinstance(layer, Norm) else (_EMBEDDINGS | _LAYERS).get(name)
        if part:
            totals[part] += _count(layer)
    parts = [*(Part(*total) for total in totals.items()), *(head for head in heads if head.parameters)]
    stacks = tuple(_stacks(model))
    facts = {
        "Kind": config.kind.capitalize(),
        "Parameters": f"{_count(model):,}",
        "Blocks": " + ".join(str(stack.blocks) for stack in stacks),
        "Width": f"{config.width:,}",
        "Heads": f"{config.heads} of width {config.head_width}",
        **({"Key and value heads": str(config.heads // config.head_group)} if config.head_group > 1 else {}),
        "Feed-forward width": f"{config.inner_width:,}",
        "Norm": "RMS" if config.rms_norm else "Layer",
        "Positions": "Learned"
        if hasattr(model.body, "positions")
        else "Relative"
        if config.decoder_blocks
        else "Rotary",
        "Vocabulary": f"{config.vocabulary:,}",
        "Longest input": f"{config.max_tokens:,} tokens",
    }
    parts.sort(key=lambda part: -part.parameters)
    yield Shape(tuple(facts.items()), tuple(parts), embeddings, stacks, heads)


def _count(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def _stacks(model: Model) -> Iterator[Stack]:
    config = model.config
    for blocks in (each for each in model.body.modules() if isinstance(each, Blocks)):
        layers = dict(blocks[0].named_children())
        decoder = config.kind is Kind.DECODER or "cross_attention" in layers
        details = {
            "attention": f"{config.heads} heads, {'backwards only' if decoder else 'both ways'}",
            "cross_attention": f"{config.heads} heads, to the encoder",
            "feed_forward": f"{config.width:,} → "
            f"{'gate × ' * config.gated}{config.inner_width:,} → {config.width:,}",
        }
        parts: list[Part] = []
        for name in (name for name in _LAYERS if name in layers):
            layer = Part(_LAYERS[name], _count(layers[name]), details[name])
            norm = _count(layers[f"{name}_norm"])
            if config.norm_first:
                parts.append(Part(f"Norm, {layer.name.lower()}, add", layer.parameters + norm, layer.detail))
            else:
                parts.append(Part(f"{layer.name}, add, norm", layer.parameters + norm, layer.detail))
        yield Stack("Decoder" if decoder else "Encoder", len(blocks), tuple(parts))
