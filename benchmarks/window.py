"""Jobs in the real window against the same jobs without it, and how promptly it answers meanwhile."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QEventLoop, QTimer

from app.pages.decoding.page import DecodingPage
from app.pages.finetune.page import FinetunePage
from app.widgets.plots.curve_plot import CurvePlot
from app.widgets.plots.plot import Series
from benchmarks.frames import frame_time
from benchmarks.inputs import reviews, reviews_file
from benchmarks.timing import Options, race, remark, report
from core.decoding.strategies import DEFAULT_STRATEGIES
from core.jobs.events import Job
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest
from scripts.stage import rest, staged_window


def _compare(
    work: str, start: Callable[[], object], busy: Callable[[], bool], job: Callable[[], Job], options: Options
) -> None:
    gaps: list[float] = []

    def in_the_window() -> None:
        ticks, loop, timer = [time.perf_counter()], QEventLoop(), QTimer(interval=10)
        timer.timeout.connect(lambda: ticks.append(time.perf_counter()) if busy() else loop.quit())
        timer.start()
        start()
        loop.exec()
        timer.stop()
        gaps.extend(1000 * np.diff(ticks))

    seconds = race({"window": in_the_window, "alone": lambda: deque(job(), 0)}, options)
    report(f"{work} in the window", "as a command", seconds["window"], seconds["alone"], 0.8)
    remark(
        f"Meanwhile 99% of event-loop gaps are under {np.percentile(gaps, 99):.0f} ms; the longest is "
        f"{max(gaps):.0f} ms"
    )


def window(options: Options) -> None:
    with staged_window("gpt2", "BERT-tiny", "distilbert-base-uncased") as shown:
        shown.resize(1920, 1080)
        decoding = shown.open_page("Decoding")
        assert isinstance(decoding, DecodingPage)
        rest(shown)
        asked = decoding.columns[0].asked
        assert asked
        same = replace(asked, strategies=DEFAULT_STRATEGIES)
        _compare(
            "Five strategies", decoding.run_button.click, lambda: decoding.writer.busy, same.run, options
        )

        tuning = shown.open_page("Fine-tune")
        assert isinstance(tuning, FinetunePage)
        rest(shown)
        rows = reviews_file(reviews(4000, options), "window")
        request = FinetuneRequest("BERT-tiny", rows, (), 0.05, recipe=Recipe(max_steps=200, batch_size=32))
        _compare(
            "Fine-tuning BERT-tiny",
            lambda: tuning.trainer.submit(request),
            lambda: tuning.trainer.job.busy,
            request.run,
            options,
        )

        plot, points = CurvePlot("Loss"), 1_000_000
        plot.resize(1600, 800)
        plot.show()
        plot.show_lines({Series("loss", 0): (np.arange(points), np.random.default_rng(0).random(points))})  # type: ignore[dict-item]
        frame = frame_time(lambda share: plot.set_x_range(share * points / 4, (3 + share) * points / 4))
        remark(f"Panning a plot of a million points takes {frame:.0f} ms a frame")
