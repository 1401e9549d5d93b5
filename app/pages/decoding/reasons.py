"""Why a column took a token: in a sentence, in a line of detail, and as a table of what it weighed."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from app.widgets.pointer_hints import pointer_hint
from core.decoding.results import Continuation, Filtered
from core.decoding.strategies import SAMPLING, Strategy
from core.jobs.wording import counted, ordinal, percent

_SAME_NOISE = (
    "Samplers with one seed get the same random numbers, so they start alike until a filter differs."
)


class Weighed(NamedTuple):
    names: Sequence[str]
    rows: Sequence[Sequence[str]]
    chosen: int  # a row
    wide: int  # a column


def lead(strategy: Strategy, written: Continuation, place: int, filtered: Filtered, *, altered: bool) -> str:
    """`altered` says that the filters are no longer the column's own."""
    rank = int((filtered.scores.order == written.ids[place]).argmax())
    first, last = filtered.stages[0], filtered.stages[-1]
    word = written.texts[place].strip() or written.labels[place]
    fact = f"“{word}” was {ordinal(rank + 1)}, p = {percent(float(first.probabilities[rank]))}"
    is_cut = math.isnan(last.probabilities[rank])
    if altered:
        return f"{fact}. These settings would keep {last.kept:,}, {'but not' if is_cut else 'with'} this one."
    if place < len(strategy.branch):
        return f"{fact}. " + (
            "You chose it." if place == len(strategy.branch) - 1 else "It leads to your branch."
        )
    if strategy.method in SAMPLING:
        return f"{fact}, " + ("the only one kept." if last.kept == 1 else f"one of {last.kept:,} kept.")
    if strategy.method == "greedy":
        return f"{fact}, the most probable{' after penalties' * bool(rank)}."
    if strategy.method == "contrastive":
        return f"{fact}, and scored best among {counted(len(written.reasons.contrasts[place]), 'candidate')}."
    if written.ending == "phrases missing":
        return f"{fact}, on a path that never got every phrase."
    return f"{fact}, on the path that {'won' if written.ending else 'leads'}."


def detail(strategy: Strategy, written: Continuation, place: int) -> str:
    if drafts := written.reasons.drafts:
        step, proposed = drafts[place], sum(each.label is not None for each in drafts)
        outcome = (
            "This was kept from the draft"
            if step.kept
            else "The large model chose this unaided"
            if step.label is None
            else f"The draft, {step.label}, was refused"
        )
        return (
            f"{outcome}. In all, {sum(each.kept for each in drafts)} of {proposed} drafts were kept, so "
            f"{counted(len(drafts), 'token')} would need {drafts[-1].round} passes of the large model."
        )
    if strategy.method == "contrastive":
        alpha = strategy.alpha
        return f"Score = {1 - alpha:g} × probability − {alpha:g} × the highest cosine with an earlier token."
    if strategy.method == "mbr" and not written.reasons.alternatives:
        return "This is just one of the samples. They are compared once all have ended."
    if strategy.method == "mbr":
        return f"Of {strategy.samples} samples, the one with the highest mean chrF against the others wins."
    if written.tree and place < len(written.tree.steps):
        nodes = written.tree.steps[place]
        score = nodes[written.tree.path(*written.tree.leader)[place]].score
        rank = 1 + sum(node.score > score for node in nodes)
        return f"With it, the text had come {ordinal(rank)} by score. See the beam tree."
    return _SAME_NOISE if strategy.method == "sample" else pointer_hint("Click another token to branch.")


def weighed(strategy: Strategy, written: Continuation, place: int) -> Weighed | None:
    contrasts, drafts, alternatives = written.reasons
    rows: list[Sequence[str]]
    if contrasts:
        alpha, own = strategy.alpha, contrasts[place]
        rows = [
            (
                each.label,
                f"{(1 - alpha) * each.probability:.3f}",
                f"{-alpha * each.similarity:.3f}",
                f"{each.score:.3f}",
            )
            for each in own
        ]
        chosen = [each.id for each in own].index(written.ids[place])
        return Weighed(("Candidate", "Probability term", "Similarity term", "Score"), rows, chosen, 0)
    if drafts:
        rows = [
            (str(each.round), "–", "–", "–", label)
            if each.label is None
            else (
                str(each.round),
                each.label,
                percent(each.draft_probability),
                percent(each.probability),
                "✓ kept" if each.kept else f"✗ refused, for {label}",
            )
            for each, label in zip(drafts, written.labels, strict=True)
        ]
        return Weighed(("Round", "Drafted", "Small q", "Large p", "Outcome"), rows, place, 4)
    if alternatives:
        names = (
            ("Sample", "Agreement", "Text")
            if strategy.method == "mbr"
            else ("Group", "Score", "Its best text")
        )
        rows = [
            (str(number), f"{each.score:.2f}", each.text.strip())
            for number, each in enumerate(alternatives, 1)
        ]
        return Weighed(names, rows, [each.chosen for each in alternatives].index(True), 2)
    return None
