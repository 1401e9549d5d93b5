"""One step under every strategy: the same distribution, and what each keeps of it."""

from dataclasses import replace

from app.pages.decoding.board import Board
from app.pages.decoding.kept_chart import KeptChart
from app.pages.decoding.options import details, main_setting, title
from app.widgets.cards import Card
from app.widgets.controls import line_edit, named
from app.widgets.live_view import LiveView
from core.decoding.requests import NextTokenRequest
from core.decoding.results import NextToken
from core.decoding.strategies import DEFAULT_STRATEGIES, NEWER_STRATEGIES, Strategy
from core.jobs.events import Event

_SHOWN = 90  # characters of the prefix


def _kind(strategy: Strategy) -> tuple[str, str | None]:
    return strategy.method, main_setting(strategy)


class ComparedView(LiveView):
    def __init__(self, board: Board) -> None:
        self._board = board
        self._prefix = ""
        self.prefix = line_edit(
            "After", "", tip="Type any text, or click a token to take the text before it."
        )
        self.chart = KeptChart()
        super().__init__(board.page, Card(self.chart), named(self.prefix))
        board.token_chosen.connect(self.prefix.clear)
        for signal in (board.chosen, board.written, self.prefix.textChanged):
            signal.connect(self.refresh)

    def request(self) -> NextTokenRequest | str:
        asked, written = self._board.current.asked, self._board.current.written
        if asked is None or written is None or written.problem:
            return "Run the columns first."
        place = max(0, min(self._board.step, len(written.ids) - 1))
        self._prefix = (
            asked.prompt
            + " → " * (not written.continues_prompt and place > 0)
            + "".join(written.texts[:place])
        )
        self.prefix.setPlaceholderText(
            "…" * (len(self._prefix) > _SHOWN) + " ".join(self._prefix[-_SHOWN:].split())
        )
        # The columns' strategies on this one model, and then those that no column has.
        own = [
            replace(each.strategy, model="", draft="", ablate=(), branch=())
            for each in self._board.columns
            if not each.problem
        ]
        others = [
            each for each in (*DEFAULT_STRATEGIES, *NEWER_STRATEGIES) if _kind(each) not in map(_kind, own)
        ]
        masks = asked.strategies[0].masks
        strategies = tuple(dict.fromkeys(replace(each, masks=masks) for each in (*own, *others)))
        typed, chats = self.prefix.text(), asked.chat and written.offers_chat
        return NextTokenRequest(
            asked.model,
            typed or asked.prompt,
            strategies,
            chats,
            asked.system * chats,
            asked.strategies[0].ablate,
            asked.compute,
            () if typed else written.ids[:place],
            asked.max_new_tokens,
            history=asked.history * chats,
        )

    def show_result(self, event: Event) -> None:
        assert isinstance(event, NextToken)
        named_by = [(each.strategy, main_setting(each.strategy)) for each in event.kept]
        self.chart.show_step(
            event, [" · ".join(filter(None, (title(*each), details(*each)))) for each in named_by]
        )
