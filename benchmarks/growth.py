"""Time and memory at ten times the usual size. Growing no faster than the work means a ratio of 1 or more."""

import ctypes
import gc
import platform
import shutil
import tracemalloc
from collections import deque
from collections.abc import Callable
from functools import partial

import psutil

from benchmarks.inputs import PROMPT, model_name, reviews, reviews_file
from benchmarks.timing import Options, race, report
from core.data.words import split_words
from core.decoding.requests import GenerateRequest
from core.decoding.strategies import Strategy
from core.evaluation.comparison import Comparison, Item
from core.evaluation.requests import MeasureRequest
from core.jobs.events import Job
from core.probing.passage import Passage
from core.probing.requests import FillMaskRequest
from core.storage.compute import Compute
from core.storage.paths import runs_folder
from core.storage.runs import Run
from core.tasks.requests import InspectDataRequest
from core.training.library import list_runs
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest


def _allocated(job: Job) -> float:
    """The peak of Python's and numpy's memory."""
    tracemalloc.start()
    deque(job, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def _resident(job: Job) -> float:
    """The growth of the process, since Python does not see torch's memory."""
    process = psutil.Process()
    if platform.libc_ver()[0] == "glibc":  # or a small job would fit unseen into memory that was freed
        ctypes.CDLL("libc.so.6").malloc_trim(0)
    before: int = process.memory_info().rss
    return max(int(process.memory_info().rss) - before for _ in job)


def _compare(
    work: str,
    usual: int,
    make: Callable[[int], Callable[[], Job]],
    options: Options,
    measure: Callable[[Job], float] = _allocated,
) -> None:
    seconds, held = [], []
    for size in (usual, 10 * usual):
        job = make(size)
        if size == usual:
            deque(job(), 0)
            gc.freeze()  # as the window does; or only the large job would meet a sweep of every library
        seconds.append(race({"": partial(lambda job: deque(job(), 0), job)}, options)[""])
        held.append([measure(job()) / 1e6])
    name, peer = work.format(10 * usual), f"10 × {usual:,}"
    report(name, peer, seconds[1], [10 * each for each in seconds[0]], 1)
    report(f"{name}: memory", peer, held[1], [10 * each for each in held[0]], 1, " MB")


def growth(options: Options) -> None:
    def reading(count: int) -> Callable[[], Job]:
        return InspectDataRequest(
            (reviews_file(reviews(count, options), f"rows-{count}"),), "classification"
        ).run

    def scoring(count: int) -> Callable[[], Job]:
        texts = [text for text, _ in reviews(count + 1, options)]
        return MeasureRequest(Comparison("", [Item("", (text,)) for text in texts[1:]], {"": texts[:-1]})).run

    def writing(tokens: int) -> Callable[[], Job]:
        return GenerateRequest(
            model_name("gpt2", options),
            PROMPT,
            (Strategy(),),
            tokens,
            tokens,
            compute=Compute(options.device),
        ).run

    def masking(count: int) -> Callable[[], Job]:
        text = " ".join(text for text, _ in reviews(count, options))
        passage = Passage(text).corrupted(split_words(text), seed=0)
        return FillMaskRequest(model_name("BERT-tiny", options), passage, Compute(options.device)).run

    def classifying(count: int) -> Callable[[], Job]:
        rows = [(text, number // 2) for number, (text, _) in enumerate(reviews(2 * count, options))]
        path, recipe = reviews_file(rows, f"classes-{count}"), Recipe(max_steps=1)
        return FinetuneRequest(
            model_name("BERT-tiny", options), path, recipe=recipe, compute=Compute(options.device)
        ).run

    def listing(count: int) -> Callable[[], Job]:
        shutil.rmtree(runs_folder(), ignore_errors=True)
        record = {
            "task": "mlm",
            "status": "finished",
            "model": {"base": ""},
            "settings": {},
            "data": [{"file": "a", "examples": 1}],
        }
        for number in range(count):
            with Run.create(str(number), record):
                pass
        return list_runs

    _compare("Reading {:,} rows", 6000, reading, options)
    _compare("Scoring {:,} outputs", 500, scoring, options)
    _compare("Writing {:,} tokens, GPT-2", 32, writing, options, _resident)
    _compare("Masking 15% of {:,} sentences", 400, masking, options)
    _compare("One step and a validation with {:,} classes", 2000, classifying, options)
    _compare("Listing {:,} runs", 50, listing, options)
