"""The Transformer's decoder, in which a token attends only to those before it."""

import torch
from torch import Tensor

from core.models.architecture import Body
from core.models.config import ModelConfig
from core.nn.blocks import Blocks, Pass, Rotation, causal_mask
from core.nn.cache import KeyValueCache
from core.nn.hooks import Capture
from core.nn.layers import Norm


class Decoder(Body):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.blocks = Blocks(config, config.blocks)
        self.final_norm = Norm(config)

    def embed(self, ids: Tensor, positions: Tensor) -> tuple[Tensor, Rotation | None]:
        """The input vectors. Position enters either here, or by the rotation."""
        raise NotImplementedError

    def forward(
        self,
        ids: Tensor,
        real: Tensor | None = None,
        cache: KeyValueCache | None = None,
        capture: Capture | None = None,
    ) -> Tensor:
        """[batch, new] -> [batch, new, width]. `real` is False at padding, and covers cached tokens too."""
        new = ids.shape[1]
        total = new + (cache.length if cache else 0)
        if real is None:
            positions = torch.arange(total - new, total, device=ids.device)[None]
        else:
            positions = (real.cumsum(1)[:, -new:] - 1).clamp(min=0)
        x, rotation = self.embed(ids, positions)
        shared = Pass("decoder", causal_mask(new, total, real, ids.device), capture, cache, rotation=rotation)
        hidden: Tensor = self.final_norm(self.blocks(x, shared))
        return hidden
