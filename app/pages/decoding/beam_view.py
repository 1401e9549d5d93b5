"""The beam tree with its sliders, and how its winner compares with greedy."""

import math
from collections.abc import Callable

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from app.pages.decoding.board import Board
from app.pages.decoding.column import Column
from app.pages.decoding.tree_canvas import TreeCanvas
from app.widgets.cards import Card, Results
from app.widgets.controls import ElidedLabel, column, named, row, slider
from app.widgets.theme import theme
from core.decoding.trace import BeamTree

_KEY = (
    "A box has a path's last tokens and summed score. Solid: leads. Tinted: kept. Dashed: pruned. "
    "∎: finished, scored by length."
)


class BeamView(QWidget):
    def __init__(self, board: Board, is_writing: Callable[[Column], bool]) -> None:
        super().__init__()
        self._board, self._is_writing = board, is_writing
        self.canvas, self.summary = TreeCanvas(), ElidedLabel()
        self._key, self._name, self._outcome = ElidedLabel(role="small"), "", ""
        self.step = slider("Step", "Replay the search.")
        self.zoom = slider("Zoom", "Or turn the wheel with Ctrl held.", 10)
        self.zoom.setMinimum(-25)
        self.zoom.setPageStep(5)
        self.zoom.setFixedWidth(theme().px(110))
        self.step.setFixedWidth(theme().px(200))
        tools = row(self.summary, named(self.step), named(self.zoom), stretch=self.summary, spacing=12)
        card = Card(tools, self.canvas, self._key, stretch=self.canvas)
        self.results = Results(card, "")
        self.setLayout(column(self.results))
        for signal in (board.written, board.chosen):
            signal.connect(self._refresh)
        self.step.valueChanged.connect(self._on_step)
        self.zoom.valueChanged.connect(lambda level: self.canvas.set_zoom(2 ** (level / 10)))
        self.canvas.zoom_asked.connect(lambda notches: self.zoom.setValue(self.zoom.value() + 2 * notches))

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        beams = (each for each in (self._board.current, *self._board.columns) if _has_searched(each))
        beam = next(beams, None)
        if beam is None or beam.written is None or beam.written.tree is None:
            self.results.show_hint(
                f"{beam.result_name}: {beam.problem}"
                if beam
                else "Add a beam search column and run it, and its tree grows here."
            )
            return
        self.results.show_view()
        tree, ended = beam.written.tree, beam.written.ending is not None
        unfinished = "searching…" if self._is_writing(beam) else "stopped before the end."
        self._name = beam.result_name
        self._outcome = beam.problem or (_verdict(tree) if ended else unfinished)
        node = tree.steps[0][0]
        tags = " G: group." * (node.group is not None) + " B: required tokens so far." * (
            node.bank is not None
        )
        self._key.setText(_KEY + tags + " Only the beam's scores have penalties." * _is_penalised(tree))
        if tree is self.canvas.tree:
            self._summarise()
            return
        at_end = self.step.value() == self.step.maximum()
        with QSignalBlocker(self.step):
            self.step.setRange(1, len(tree.steps))
            self.step.setValue(len(tree.steps) if at_end else self.step.value())
        self.canvas.show_tree(tree, self.step.value())
        self._summarise()
        if at_end:
            parts, ahead = tree.against_greedy()
            self.canvas.show_step((ahead or parts or 0) if ended else len(tree.steps) - 1)

    def _on_step(self, steps: int) -> None:
        if self.canvas.tree:
            self.canvas.show_tree(self.canvas.tree, steps)
            self.canvas.show_step(steps - 1)
            self._summarise()

    def _summarise(self) -> None:
        step, last = self.step.value(), self.step.maximum()
        state = self._outcome if step == last else f"step {step} of {last}. The path that leads may yet lose."
        self.summary.setText(f"{self._name}: {state}")


def _has_searched(each: Column) -> bool:
    failed = each.problem and each.asked and each.asked.strategies[0].method == "beam"
    return bool(failed or (each.written and each.written.tree))


def _is_penalised(tree: BeamTree) -> bool:
    winner = tree.winner()
    return not math.isclose(winner[-1].score, sum(node.log_probability for node in winner), abs_tol=5e-3)


def _verdict(tree: BeamTree) -> str:
    (parts, ahead), winner = tree.against_greedy(), tree.winner()
    if parts is None:
        return "the same text as greedy with these settings."
    ours, greedy = (
        sum(values) / len(values) ** tree.length_penalty
        for values in ([node.log_probability for node in winner], tree.greedy_log_probabilities)
    )
    passes = "" if ahead is None else f" and passes it at {ahead + 1}"
    scores = f"scores {ours:.2f} against greedy's {greedy:.2f}{', before penalties' * _is_penalised(tree)}"
    return f"{scores}. It leaves greedy at step {parts + 1}{passes}."
