"""Minimum Bayes risk: draw n samples, and take the one with the highest mean chrF against the others."""

from collections.abc import Sequence
from statistics import fmean

import torch
from torch import Tensor

from core.decoding.prompts import EncodedPrompt
from core.decoding.searches.base import Search
from core.decoding.searches.single_path import SinglePath
from core.decoding.strategies import Strategy
from core.decoding.trace import Alternative, Reasons


def agreements(texts: Sequence[str]) -> list[float]:
    from sacrebleu.metrics.chrf import CHRF

    chrf = CHRF()
    # `sentence_score` would count every reference's n-grams n times over.
    references = [chrf._extract_reference_info([text]) for text in texts]
    return [
        fmean(
            chrf._compute_f_score(chrf._compute_segment_statistics(text, reference))
            for other, reference in enumerate(references)
            if other != index
        )
        for index, text in enumerate(texts)
    ]


class MinimumBayesRisk(Search):
    def __init__(self, strategy: Strategy, prompt: EncodedPrompt, seed: int) -> None:
        super().__init__(strategy, prompt)
        # Not seed + 1, + 2 and so on, or neighbouring seeds would share most of their samples.
        seeds = torch.randint(2**62, (strategy.samples,), generator=torch.Generator().manual_seed(seed))
        self._samplers = [SinglePath(strategy, prompt, each) for each in seeds.tolist()]
        self._alternatives: tuple[Alternative, ...] = ()
        self.running = [sampler.best for sampler in self._samplers]

    def advance(self, logits: Sequence[Tensor], log_probabilities: Sequence[Tensor]) -> None:
        for row, sampler in enumerate([each for each in self._samplers if each.running]):
            sampler.advance([logits[row]], [log_probabilities[row]])
        self.running = [sampler.best for sampler in self._samplers if sampler.running]
        if self.running:
            self.best = self.running[0]  # shown until all the samples have ended
            return
        texts = [self._text(sampler.best) for sampler in self._samplers]
        scores = agreements(texts)
        order = sorted(range(len(texts)), key=lambda index: -scores[index])
        self.best = self._samplers[order[0]].best
        self._alternatives = tuple(
            Alternative(texts[index], scores[index], index == order[0]) for index in order
        )

    def reasons(self) -> Reasons:
        return Reasons(alternatives=self._alternatives)
