"""Each strategy as a search, in a file of its own."""

from core.decoding.prompts import EncodedPrompt
from core.decoding.searches.base import Search
from core.decoding.searches.beam import Beam
from core.decoding.searches.constrained import ConstrainedBeam
from core.decoding.searches.contrastive import Contrastive
from core.decoding.searches.mbr import MinimumBayesRisk
from core.decoding.searches.single_path import SinglePath
from core.decoding.searches.speculative import Speculative
from core.decoding.strategies import Strategy


def start_search(strategy: Strategy, prompt: EncodedPrompt, seed: int) -> Search:
    if strategy.method == "beam":
        return (ConstrainedBeam if strategy.require else Beam)(strategy, prompt)
    if strategy.method == "contrastive":
        return Contrastive(strategy, prompt)
    if strategy.method == "mbr":
        return MinimumBayesRisk(strategy, prompt, seed)
    return (Speculative if strategy.draft else SinglePath)(strategy, prompt, seed)
