"""Weight initialisation for a new model.

From the textbook start, a small model spends minutes finding out which tokens are common and which are near.
The quick start builds both in: its output begins as the corpus's token frequencies, and its heads begin by
looking at the neighbouring tokens. It knows nothing of which tokens go together.
"""

import math

import torch
from torch import Tensor

from core.models.families.bert import BertEncoder
from core.models.families.gpt2 import Gpt2Decoder
from core.models.families.t5 import T5Body
from core.models.heads import BoundaryHead, MaskedWordHead
from core.models.model import Model
from core.nn.attention import Attention
from core.nn.blocks import Block, FeedForward
from core.nn.layers import initialise

_TOKEN_SCALE = 0.04
_WAVES = 8  # pairs of dimensions that hold only the position


@torch.no_grad()
def start_textbook(model: Model, generator: torch.Generator) -> None:
    """Normal with σ = 0.02; for T5, which scales nothing in its layers, σ = 1 / √inputs."""
    initialise(model, generator)
    if not isinstance(model.body, T5Body):
        return
    config = model.config
    model.body.tokens.weight.normal_(0, 1, generator=generator)
    for name, weight in model.body.named_parameters():
        if weight.ndim == 2 and name != "tokens.weight":
            inputs = config.width if "distances" in name else weight.shape[1]
            weight.normal_(
                0, (inputs * (config.head_width if "query" in name else 1)) ** -0.5, generator=generator
            )


@torch.no_grad()
def start_quick(model: Model, generator: torch.Generator, log_frequencies: Tensor) -> None:
    initialise(model, generator)
    body, centred = model.body, log_frequencies - log_frequencies.mean()
    body.tokens.weight.normal_(0, _TOKEN_SCALE, generator=generator)
    for head in model.heads.values():
        if isinstance(head, MaskedWordHead | BoundaryHead):
            head.bias.copy_(log_frequencies)
    if isinstance(body, BertEncoder | Gpt2Decoder):
        _look_at_neighbours(body, generator)
    if isinstance(body, Gpt2Decoder):
        # GPT-2's head has no bias, so the first dimension of the embeddings is made to act as one.
        assert body.final_norm.bias is not None
        body.tokens.weight[:, 0] = centred / 20
        body.final_norm.weight[0], body.final_norm.bias[0] = 0, 20
        _forget_own_token(body.final_norm.weight)
    if isinstance(body, T5Body):
        _start_t5(body, generator, centred)


def _offset(head: int, *, both_ways: bool) -> int:
    """The relative position that a head attends to at initialisation."""
    return (-1, 1, -2, 2)[head % 4] if both_ways else -1 - head % 4


def _forget_own_token(final_scales: Tensor) -> None:
    """A tied head would begin by predicting its own input. With half the signs turned, that cancels."""
    final_scales[1::2] *= -1


def _look_at_neighbours(body: BertEncoder | Gpt2Decoder, generator: torch.Generator) -> None:
    """Positions are sinusoids. A key copies them, and a query turns them by its head's offset."""
    config, both_ways = body.config, isinstance(body, BertEncoder)
    waves = min(_WAVES, config.head_width // 2, config.width // 4)
    if not waves:
        return
    own, speeds = slice(-2 * waves, None), torch.logspace(0, -5, waves, base=2) * math.pi / 2
    angles = torch.arange(len(body.positions.weight))[:, None] * speeds
    body.positions.weight.zero_()[:, own] = 3 * _TOKEN_SCALE * torch.cat([angles.sin(), angles.cos()], 1)
    body.tokens.weight[:, own] = 0
    for index, block in enumerate(body.blocks):
        assert isinstance(block, Block)
        attention, sharpness = block.attention, (0.85 if index else 1.4) * (config.head_width / 32) ** 0.25
        for head in range(config.heads):
            turn = _offset(head, both_ways=both_ways) * speeds
            cosines, sines = turn.cos().diag(), turn.sin().diag()
            rows = slice(head * config.head_width, head * config.head_width + 2 * waves)
            rotation = torch.cat([torch.cat([cosines, sines], 1), torch.cat([-sines, cosines], 1)])
            attention.query.weight[rows, own] = sharpness * rotation
            attention.key.weight[rows, own] = sharpness * torch.eye(2 * waves)
        if index == 0:  # what the first block finds must be about as strong as the token itself
            strength = 1 if both_ways else 4 * _TOKEN_SCALE
            attention.value.weight.normal_(0, config.width**-0.5, generator=generator)[:, own] = 0
            attention.output.weight.normal_(0, strength * config.width**-0.5, generator=generator)[own] = 0


def _start_t5(body: T5Body, generator: torch.Generator, centred: Tensor) -> None:
    config, scale = body.config, body.config.width**-0.5
    # T5 has no bias at all. A first dimension that is nearly constant takes its place.
    steady, slope = 0.7 / scale, 0.1
    body.tokens.weight[:, 0] = _TOKEN_SCALE * (steady + slope * centred)
    final_scales = body.decoder.final_norm.weight.fill_(1 / scale)
    final_scales[0] /= 0.8 * steady * slope * _TOKEN_SCALE
    _forget_own_token(final_scales)
    for layer in body.modules():
        if isinstance(layer, Attention):
            layer.value.weight.normal_(0, scale, generator=generator)[:, 0] = 0
            layer.output.weight.normal_(0, _TOKEN_SCALE * scale, generator=generator)
        elif isinstance(layer, FeedForward):
            layer.up.weight.normal_(0, scale, generator=generator)
            layer.down.weight.normal_(0, _TOKEN_SCALE * scale / 2, generator=generator)
    for block in body.decoder.blocks:
        # With equal queries and keys, a sentinel in the decoder finds the same one in the encoder.
        assert isinstance(block, Block)
        assert block.cross_attention
        query = block.cross_attention.query.weight.normal_(0, scale / 2, generator=generator)
        query[:, 0] = 0
        block.cross_attention.key.weight.copy_(query)
    offsets = torch.arange(-200, 201)
    for stack in (body.encoder, body.decoder):
        for head in range(config.heads):
            away = (
                (offsets - _offset(head, both_ways=stack.bias.both_ways) - int(not stack.bias.both_ways))
                .abs()
                .clamp(max=4)
            )
            stack.distances.weight[stack.bias.bucket(offsets), head] = -1.5 * away
