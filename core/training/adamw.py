"""AdamW (Loshchilov and Hutter, 2019), by torch's function.

torch's class of that name imports its compiler, which would delay the first step by over a second.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor
from torch.optim.adamw import adamw

# What an optimiser remembers of each parameter, under torch's names
States: TypeAlias = dict[Tensor, dict[str, Tensor]]


@dataclass(frozen=True)
class AdamW:
    parameters: Sequence[Tensor]
    weight_decay: float
    beta2: float
    factor: float  # of the learning rate

    @torch.no_grad()
    def step(self, rate: float, states: States) -> None:
        if not (gradients := {each: each.grad for each in self.parameters if each.grad is not None}):
            return
        device = self.parameters[0].device
        fused = device.type in ("cpu", "cuda")
        for each in (each for each in gradients if not states.get(each)):
            states[each] = {
                "step": torch.zeros((), device=device if fused else "cpu"),
                "exp_avg": torch.zeros_like(each),
                "exp_avg_sq": torch.zeros_like(each),
            }
        adamw(
            list(gradients),
            list(gradients.values()),
            exp_avgs=[states[each]["exp_avg"] for each in gradients],
            exp_avg_sqs=[states[each]["exp_avg_sq"] for each in gradients],
            max_exp_avg_sqs=[],
            state_steps=[states[each]["step"] for each in gradients],
            fused=fused,
            amsgrad=False,
            beta1=0.9,
            beta2=self.beta2,
            lr=rate * self.factor,
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )
