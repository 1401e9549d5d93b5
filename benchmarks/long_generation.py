"""Eight GPT-2 columns of 900 tokens in the window: how long it is ever kept from answering.

The peer is the same job without the window.
"""

import pickle
import time
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QTimer

from app.pages.decoding.page import DecodingPage
from core.decoding.results import Generated
from core.decoding.strategies import Strategy
from scripts.stage import rest, staged_window, wait_until

_TOKENS = 900
# Strategies that seldom reach the end token
_STRATEGIES = (
    Strategy(),
    Strategy("beam", width=4),
    *(Strategy("sample", top_k=k, temperature=0.7) for k in (2, 3, 5)),
    *(Strategy("sample", top_p=p, temperature=0.6) for p in (0.3, 0.6)),
    Strategy("sample", min_p=0.3),
)


def main() -> None:
    with staged_window("gpt2") as window:
        window.resize(1920, 1080)
        page = window.open_page("Decoding")
        assert isinstance(page, DecodingPage)
        rest(window)
        page.length.setValue(_TOKENS)
        ticks: list[float] = []
        timer = QTimer(interval=5)
        timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
        timer.start()
        page.board.replace_all([(each, None) for each in _STRATEGIES])
        wait_until(lambda: not page.writer.busy)
        timer.stop()

        written = [column.written for column in page.columns if column.written]
        gaps = 1000 * np.diff(ticks)
        print("Tokens written:", *(len(each.ids) for each in written))
        print(f"Event-loop gaps: 99% under {np.percentile(gaps, 99):.0f} ms, the longest {gaps.max():.0f} ms")
        print(f"The whole trace: {len(pickle.dumps(written)) / 1e6:.2f} MB")
        asked = page.columns[0].asked
        assert asked
        alone = 0.0
        for event in replace(asked, strategies=_STRATEGIES).run():
            alone = event.seconds if isinstance(event, Generated) else alone
        shown = ticks[-1] - ticks[0]
        print(f"{shown:.0f} s in the window and {alone:.0f} s without it: {alone / shown:.2f}× the speed")


if __name__ == "__main__":
    main()
