"""What a beam search considered: a few nodes for each step, and never a whole distribution."""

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
