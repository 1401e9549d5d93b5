"""What a search considered: a few candidates for each step, and never a whole distribution."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

Fate: TypeAlias = Literal["kept", "pruned", "finished"]


class Node(NamedTuple):
    parent: int  # among the nodes of the step before
    id: int
    label: str
    log_probability: float
    score: float  # summed, with any penalties
    normalised: float
    fate: Fate
    group: int | None = None  # in diverse beam search, from 0
    bank: int | None = None  # in constrained beam search: how many of the required tokens it has


class Contrast(NamedTuple):
    """One candidate of contrastive search."""

    id: int
    label: str
    probability: float
    similarity: float  # its highest cosine with an earlier token
    score: float


class Drafted(NamedTuple):
    """One step of speculative decoding. With no label, the large model chose unaided."""

    round: int  # of drafting and checking, from 1
    label: str | None = None
    kept: bool = False
    draft_probability: float = 0.0  # q and p, after the filters
    probability: float = 0.0


class Alternative(NamedTuple):
    """A whole text that competed: a sample of minimum Bayes risk, or the best of a beam's group."""

    text: str
    score: float  # the mean chrF against the others, or the length-normalised score
    chosen: bool


class Reasons(NamedTuple):
    contrasts: tuple[tuple[Contrast, ...], ...] = ()  # for each token
    drafts: tuple[Drafted, ...] = ()  # for each token
    alternatives: tuple[Alternative, ...] = ()


@dataclass(frozen=True)
class BeamTree:
    steps: Sequence[Sequence[Node]]  # each best first
    leader: tuple[int, int]  # the step and node where the best sequence ends
    greedy_ids: Sequence[int]
    greedy_labels: Sequence[str]
    greedy_log_probabilities: Sequence[float]
    length_penalty: float

    def path(self, step: int, index: int) -> list[int]:
        """The node at each step on the way to this one."""
        path = [index]
        for nodes in self.steps[step:0:-1]:
            path.append(nodes[path[-1]].parent)
        return path[::-1]

    def captions(self, step: int) -> list[str]:
        """For each node, its last two tokens. If another ends alike, first the token where they part."""
        paths = [
            [nodes[index] for nodes, index in zip(self.steps, self.path(step, row), strict=False)]
            for row in range(len(self.steps[step]))
        ]
        labels, captions = [[node.label for node in path] for path in paths], []
        for own in labels:
            alike = (other for other in labels if other[-2:] == own[-2:] and other != own)
            partings = sorted({max(at for at in range(step) if other[at] != own[at]) for other in alike})
            shown = [*partings, *range(max(0, step - 1), step + 1)]
            gaps = (at - before > 1 for before, at in zip([shown[0], *shown], shown, strict=False))
            captions.append(" ".join("… " * gap + own[at] for gap, at in zip(gaps, shown, strict=True)))
        return captions

    def winner(self) -> list[Node]:
        return [nodes[index] for nodes, index in zip(self.steps, self.path(*self.leader), strict=False)]

    def against_greedy(self) -> tuple[int | None, int | None]:
        """The step where the winner leaves greedy's path, and the one from which it is more probable."""
        parts = ahead = None
        lead = 0.0
        pairs = zip(self.winner(), self.greedy_ids, self.greedy_log_probabilities, strict=False)
        for step, (node, greedy_id, log_probability) in enumerate(pairs):
            parts = step if parts is None and node.id != greedy_id else parts
            lead += node.log_probability - log_probability
            if parts is None or lead <= 0:
                ahead = None
            elif ahead is None:
                ahead = step
        return parts, ahead
