"""How one head makes one score: query · key, scaled, plus any bias for their positions; then the softmax."""

from torch import Tensor

from core.interpret.attention import run_watched
from core.interpret.results import QueryAndKey
from core.jobs.events import Job, Unavailable, quietly
from core.models.ablation import Part, parts_of
from core.models.model import Model
from core.models.units import Unit
from core.nn.hooks import Hook, Site, StackName
from core.probing.passage import Passage

_INNER = Site.QUERIES, Site.KEYS, Site.SCORES


class _OneHead(Hook):
    """Records one head's queries, keys and scores. The weights' site tells self- from cross-attention."""

    sites = (*_INNER, Site.WEIGHTS, Site.CROSS_WEIGHTS)

    def __init__(self, part: Part, layer: int, head: int) -> None:
        self._last = part.stack, Site.CROSS_WEIGHTS if part.name == "cross" else Site.WEIGHTS, layer
        self._head, self._latest = head, dict[Site, Tensor]()
        self.found: list[Tensor] = []

    def __call__(self, stack: StackName, site: Site, layer: int, x: Tensor) -> Tensor:
        self._latest[site] = x
        if (stack, site, layer) == self._last and self._head < x.shape[1]:
            self.found = [self._latest[each][0, self._head].cpu() for each in (*_INNER, site)]
        return x


def query_and_key(model: Model, passage: Passage, output: str, head: Unit, query: int, key: int) -> Job:
    """`query` and `key` are places among the tokens."""
    part = next((each for each in parts_of(model) if each.name == head.part), None)
    hook = _OneHead(part, head.layer, head.head or 0) if part else None
    if hook:
        yield from quietly(run_watched(model, hook, passage, output))
    if not hook or not part or not hook.found or query >= len(hook.found[0]) or key >= len(hook.found[1]):
        yield Unavailable("Click a token on each side of the arcs.")
        return
    queries, keys, scores, weights = hook.found
    scale = model.body.stacks[part.stack].first_block.attention.scale
    yield QueryAndKey(
        queries[query].numpy(),
        keys[key].numpy(),
        scale,
        float(scores[query, key]),
        float(weights[query, key]),
        int(scores[query].isfinite().sum()),
    )
