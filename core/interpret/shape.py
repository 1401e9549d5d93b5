"""Says what a model is made of."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from torch import nn

from core.interpret.results import Part, Shape, StackShape
from core.jobs.events import Job
from core.models.config import Head
from core.models.model import Model
from core.nn.attention import LocalAttention
from core.nn.blocks import ParallelBlock
from core.nn.layers import Embedding, Norm, RmsNorm

_EMBEDDINGS = {
    "tokens": "Token embeddings",
    "segments": "Segment embeddings",
    "positions": "Position embeddings",
    "distances": "Position biases",
    "relative": "Relative position embeddings",
    "projection": "Embedding projection",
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
    Head.DISCRIMINATOR: "Replaced-token head",
}


def describe_shape(model: Model) -> Job:
    config = model.config
    tables: defaultdict[str, list[Embedding]] = defaultdict(
        list
    )  # each of BART's stacks has its own positions
    for path, table in model.body.named_modules():
        if isinstance(table, Embedding) and (path.count(".") == 0 or path.endswith(".positions")):
            tables[path.rpartition(".")[2]].append(table)
    embeddings = tuple(
        Part(
            _EMBEDDINGS[name],
            sum(map(_count, own)),
            " × ".join(f"{size:,}" for size in own[0].weight.shape) + ", for each stack" * (len(own) > 1),
        )
        for name, own in tables.items()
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
        if part and ".attention." not in path:  # Qwen3's attention has norms of its own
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
        "Norm": "RMS" if any(isinstance(each, RmsNorm) for each in model.body.modules()) else "Layer",
        "Positions": model.body.first_block.attention.positions.name,
        "Vocabulary": f"{config.vocabulary:,}",
        "Longest input": f"{config.max_tokens:,} tokens",
    }
    parts.sort(key=lambda part: -part.parameters)
    yield Shape(tuple(facts.items()), tuple(parts), embeddings, stacks, heads, model.architecture.about)


def _count(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def _stacks(model: Model) -> Iterator[StackShape]:
    config = model.config
    for title, stack in model.body.stacks.items():
        block, decoder = stack.first_block, title == "decoder"
        layers = dict(block.named_children())
        local = [each for each in stack.modules() if isinstance(each, LocalAttention)]
        reach = f"; in {len(local)} blocks only {local[0].reach} tokens each way" if local else ""
        details = {
            "attention": f"{config.heads} heads, {'backwards only' if decoder else 'both ways'}{reach}",
            "cross_attention": f"{config.heads} heads, to the encoder",
            "feed_forward": f"{config.width:,} → "
            f"{'gate × ' * config.gated}{config.inner_width:,} → {config.width:,}",
        }
        parts: list[Part] = []
        for name in (name for name in _LAYERS if name in layers):
            layer = Part(_LAYERS[name], _count(layers[name]), details[name])
            norm = _count(layers[f"{name}_norm"])
            if block.norm_first:
                parts.append(Part(f"Norm, {layer.name.lower()}, add", layer.parameters + norm, layer.detail))
            else:
                parts.append(Part(f"{layer.name}, add, norm", layer.parameters + norm, layer.detail))
        yield StackShape(
            title.capitalize(), len(stack.blocks), tuple(parts), isinstance(block, ParallelBlock)
        )
